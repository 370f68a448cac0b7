"""A live trial."""

import math
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cesaro._util import options
from cesaro._util.files import AnyPath
from cesaro._util.options import Finite
from cesaro.errors import ModelError
from cesaro.formats._tabular.reader import Table, clean, read_table
from cesaro.model import MDP
from cesaro.trials import recommend, record, sheets
from cesaro.trials._storage import database
from cesaro.trials._storage.log import TrialLog, named
from cesaro.trials.labels import Choices
from cesaro.trials.old_allocation import check_trial_learner
from cesaro.trials.record import Receipt
from cesaro.trials.status import Status, status_of

if TYPE_CHECKING:
    import pandas as pd

MAX_PAIRS = 100_000
"""The most state-action pairs that a trial may have."""


class Trial:
    """Decisions for many units, season after season, kept in one SQLite file.

    The object holds nothing but the path, so any number of them may use one file. A table is a
    CSV file, a data frame, a dict of columns or a list of dicts. Each call takes effect whole or,
    if it raises, not at all.

    Args:
        path: A file that `Trial.create` or ``cesaro trial init`` made.
    """

    def __init__(self, path: AnyPath) -> None:
        with database.opened(Path(path)):
            self.path = Path(path).absolute()

    def __repr__(self) -> str:
        return f"Trial({str(self.path)!r})"

    @classmethod
    def create(
        cls,
        path: AnyPath,
        choices: Any = None,
        *,
        states: Iterable[object] | None = None,
        actions: Iterable[object] | None = None,
        reward_range: Sequence[float] | None = None,
        learner: str = "default",
        seed: int = 0,
        encoding: str = "utf-8",
    ) -> Self:
        """Start a trial in a new file. An existing file is never overwritten.

        Args:
            path: The file to make.
            choices: A table with the columns `state` and `action`, with a row for each action
                open in each state; or an `MDP`, of which only the labels and range are used.
            states, actions: In place of `choices`, when every action is open in every state.
            reward_range: The lowest and the highest reward that one unit can get in one season.
            learner: The name and options of a learner that needs only `Statistics`.
            seed: Fixes the random draws.
            encoding: That of a CSV file.
        """
        if reward_range is None and not isinstance(choices, MDP):
            raise ModelError(
                "a trial needs the lowest and the highest reward that a unit can get in a season, "
                "as in --reward-range 0 12 (in Python, reward_range=(0, 12))"
            )
        ends = _range(choices.reward_range if reward_range is None else reward_range)
        known = Choices(_pairs(choices, states, actions, encoding))
        known.refuse_lookalikes()
        check_trial_learner(options.check("learner", learner, str), known.problem(ends))
        seed = options.check("seed", seed, options.Whole)
        with database.creating(Path(path)) as connection:
            _configure(connection, "init", learner, seed, ends, known.pairs)
        return cls(path)

    def amend(
        self,
        choices: Any = None,
        *,
        reward_range: Sequence[float] | None = None,
        learner: str | None = None,
        encoding: str = "utf-8",
    ) -> None:
        """Add states or actions from a table, or change the reward range or the learner."""
        added = [] if choices is None else _pairs(choices, None, None, encoding)
        with database.opened(self.path, write=True) as connection:
            log = TrialLog(connection)
            low, high = ends = log.reward_range if reward_range is None else _range(reward_range)
            for key, decision in log.decisions.items():
                if decision.reward is not None and not low <= decision.reward <= high:
                    raise ModelError(
                        f"that range leaves out the reward {decision.reward:.15g} of {named(key)}"
                    )
            learner = options.check("learner", learner, str | None) or log.learner
            known = Choices([*log.choices.pairs, *added])
            known.refuse_lookalikes()
            check_trial_learner(learner, known.problem(ends))
            new = [pair for pair in known.pairs if pair not in log.choices.pairs]
            _configure(connection, "amend", learner, log.seed, ends, new)

    def recommend(
        self, units: Any, season: object = None, *, correct: bool = False, encoding: str = "utf-8"
    ) -> "pd.DataFrame":
        """An action for each unit. Asking again for a unit and season gives the stored one.

        Args:
            units: A table with the columns `unit` and `state`, and perhaps `cohort` and `season`.
                A blank or absent state is the one in which the unit's last season left it.
            season: Any label, for a table that has no such column.
            correct: Let this table's states and cohorts replace those on file.
            encoding: That of a CSV file.

        Returns:
            The rows of `units` with their `action`, and `reward` and `next_state` left blank:
            filled in, it is a table for `record`.
        """
        import pandas as pd

        return pd.DataFrame(self.advise(units, season, correct=correct, encoding=encoding).columns)

    def advise(
        self, units: Any, season: object = None, *, correct: bool = False, encoding: str = "utf-8"
    ) -> "Advice":
        """`recommend` without pandas, which also tells how many recommendations are new."""
        watched = "state", "cohort"
        table = read_table(units, ("unit",), (*watched, "season"), encoding, watched)
        with database.opened(self.path, write=True) as connection:
            log = TrialLog(connection)
            sheet = sheets.Sheet(table, season, log)
            n_new = recommend.recommend(log, sheet, correct)
            log.save("recommend", _source(table))
        columns: dict[str, list[Any]] = {
            "unit": [unit for unit, _ in sheet.keys],
            "cohort": [log.cohorts[unit] for unit, _ in sheet.keys],
            "season": [season for _, season in sheet.keys],
            "state": [log.recommendations[key].state for key in sheet.keys],
            "action": [log.recommendations[key].action for key in sheet.keys],
        }
        if not any(columns["cohort"]):
            del columns["cohort"]
        blanks = {"reward": [None] * len(table), "next_state": [None] * len(table)}
        return Advice(columns | blanks, n_new)

    def record(
        self,
        outcomes: Any,
        season: object = None,
        *,
        correct: bool = False,
        encoding: str = "utf-8",
    ) -> Receipt:
        """Take in outcomes, in any order. A row that is known already counts once.

        Args:
            outcomes: A table with the column `unit`, and some of `season`, `cohort`, `state`,
                `action`, `reward` and `next_state`. A blank state or action is the one on file. A
                blank reward or next state can be given later.
            season: Any label, for a table that has no such column.
            correct: Let rows replace entries that they contradict, which stay in `history`.
            encoding: That of a CSV file.
        """
        optional = "season", "cohort", "state", "action", "reward", "next_state"
        table = read_table(outcomes, ("unit",), optional, encoding, ("action", "cohort"))
        if "reward" not in table and "next_state" not in table:
            raise ModelError(
                f"{table.name} has no column 'reward' and no column 'next_state', so no outcomes"
            )
        with database.opened(self.path, write=True) as connection:
            log = TrialLog(connection)
            receipt = record.record(log, sheets.Sheet(table, season, log), correct)
            log.save("record", _source(table))
        return receipt

    def withdraw(self, units: Iterable[object], season: object) -> int:
        """Stop counting these units' season, whether pending or recorded. Return how many.

        This is for a crop that was lost, or an outcome entered under the wrong name. The entries
        stay in `history`, and recording with ``correct=True`` brings one back.
        """
        table = read_table({"unit": _labels("units", units)}, ("unit",))
        with database.opened(self.path, write=True) as connection:
            log = TrialLog(connection)
            keys = [it for it in sheets.Sheet(table, season, log).keys if it not in log.withdrawn]
            for key in dict.fromkeys(keys):
                if key not in log.decisions:
                    raise ModelError(f"the trial has nothing on {named(key)}")
                log.add("withdrawn", key, log.decisions[key])
            log.save("withdraw", "")
        return len(set(keys))

    def status(self) -> Status:
        """The best policy so far, what is uncertain and what is pending. Print it."""
        with database.opened(self.path) as connection:
            log = TrialLog(connection)
        return status_of(log)

    def history(self) -> "pd.DataFrame":
        """Every entry ever made, oldest first, with its time, its kind and its source file."""
        import pandas as pd

        with database.opened(self.path) as connection:
            return pd.read_sql_query(
                "SELECT time, kind, unit, season, state, action, reward, next_state, source "
                "FROM entries JOIN batches USING (batch) ORDER BY id",
                connection,
            )


@dataclass(frozen=True)
class Advice:
    """The columns of `Trial.recommend`'s table, and how many of its rows were not stored before."""

    columns: Mapping[str, list[Any]]
    n_new: int


def _source(table: Table) -> str:
    return Path(table.name).name.encode(errors="replace").decode() if table.delimiter else ""


def _range(reward_range: Sequence[float]) -> tuple[float, float]:
    low, high = options.check("the reward range", reward_range, tuple[Finite, Finite])
    if not 0 < high - low < math.inf:
        raise ModelError(
            f"the reward range is {low:g} to {high:g}, but should have the lowest reward first, "
            "and then a higher one"
        )
    return low, high


def _labels(name: str, labels: Iterable[object]) -> list[str]:
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise ModelError(f"{name} is {labels!r:.60}, but should be a list of names")
    cleaned = [clean(str(label)) for label in labels]
    if not cleaned or not all(cleaned):
        raise ModelError(f"{name} should list at least one name, and no blank ones")
    return cleaned


def _pairs(
    choices: Any, states: Iterable[object] | None, actions: Iterable[object] | None, encoding: str
) -> list[tuple[str, str]]:
    """The (state, action) labels, from any of the ways in which `Trial.create` takes them."""
    if choices is None and states is not None and actions is not None:
        states, actions = _labels("states", states), _labels("actions", actions)
        _check_size(len(states) * len(actions))
        return list(product(states, actions))
    if choices is None or states is not None or actions is not None:
        raise ModelError("give either a table of states and actions, or both states and actions")
    if isinstance(choices, MDP):
        _check_size(choices.n_pairs)
        choices = {
            "state": list(map(choices.state_label, choices.pair_state.tolist())),
            "action": list(map(choices.action_label, range(choices.n_pairs))),
        }
    table = read_table(choices, ("state", "action"), (), encoding)
    pairs = list(dict.fromkeys(zip(table.text("state"), table.text("action"), strict=True)))
    _check_size(len(pairs))
    return pairs


def _check_size(n_pairs: int) -> None:
    if n_pairs > MAX_PAIRS:
        raise ModelError(
            f"{n_pairs:,} state-action pairs are past a trial's limit of {MAX_PAIRS:,}"
        )


def _configure(
    connection: sqlite3.Connection,
    command: str,
    learner: str,
    seed: int,
    reward_range: tuple[float, float],
    pairs: Iterable[tuple[str, str]],
) -> None:
    batch = database.start_batch(connection, command)
    settings = batch, learner, str(seed), *reward_range
    connection.execute("INSERT INTO settings VALUES (?, ?, ?, ?, ?)", settings)
    connection.executemany(f"INSERT INTO choices VALUES (NULL, {batch}, ?, ?)", pairs)
