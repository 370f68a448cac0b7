"""A live trial: the public methods, each of which is one transaction on the trial's file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cesaro._util import options
from cesaro._util.files import AnyPath
from cesaro.errors import ModelError
from cesaro.formats._tabular.headings import Columns
from cesaro.formats._tabular.reader import Table
from cesaro.formats.loss import warn_of_loss
from cesaro.model import MDP
from cesaro.trials import plans, recommend, record, settings, withdrawal
from cesaro.trials._inference.data import SEASON_RISK
from cesaro.trials._storage import database
from cesaro.trials._storage.log import Decision, Settings, TrialLog
from cesaro.trials.choices import Choices, read_pairs
from cesaro.trials.plans import Advice
from cesaro.trials.record import Receipt
from cesaro.trials.sheet_form import Reading, SheetForm
from cesaro.trials.sheets import TrialSheet
from cesaro.trials.status import Status, status_of

if TYPE_CHECKING:
    import pandas as pd


class Trial:
    """A randomized trial on many units, season after season, kept in one SQLite file.

    The object holds nothing but the path, so any number of them may use one file. Each call takes
    effect whole or, if it raises, not at all.

    A table is a CSV file, an .xlsx workbook, a data frame, a dict of columns or a list of dicts.
    Methods that read one take `encoding`, that of a CSV file; `columns`, the table's own headings,
    as in ``{"unit": "Field", "notes": None}``, where None ignores a column; and `sheet`, the name
    of a workbook's sheet. The trial keeps the headings, so each has to be named only once.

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
        control: object = None,
        control_share: float = 0.1,
        margin: float | None = None,
        columns: Columns = None,
        sheet: str | None = None,
        season_risk: float = SEASON_RISK,
    ) -> Self:
        """Start a trial in a new file. An existing file is never overwritten.

        Args:
            path: The file to make.
            choices: A table with the columns `state` and `action`, with a row for each action
                open in each state; or an `MDP`, of which only the labels and range are used.
            states, actions: In place of `choices`, when every action is open in every state.
                With `actions` alone, the trial has one state, ``all``.
            reward_range: The lowest and the highest reward that one unit can get in one season.
            learner: ``default`` for the trial's own rule, ``uniform`` for a plain randomized
                trial, or the name and options of a registered learner that needs only `Statistics`.
            seed: Fixes the random draws.
            control: The usual practice. Other actions are compared with it.
            control_share: The least share of each state's units that gets the control.
            margin: The loss in long-run reward, per unit and season, that would not matter.
            season_risk: How often, in trials like yours, later seasons reverse what the first few
                show: by a kind of season not yet seen, or an effect that builds up slowly. The
                default suits open fields, and a verdict then takes about eight seasons. Give 0
                where all seasons are alike, as in a greenhouse, and two can be enough.
        """
        if reward_range is None and not isinstance(choices, MDP):
            raise ModelError(
                "a trial needs the lowest and the highest reward that a unit can get in a season, "
                "as in --reward-range 0 12 (in Python, reward_range=(0, 12))"
            )
        ends = settings.check_range(choices.reward_range if reward_range is None else reward_range)
        form = SheetForm()
        read = _choices_reader(form, choices, encoding, columns, sheet)
        pairs = read_pairs(choices, states, actions, read)
        known, seed = Choices(pairs), options.check("seed", seed, options.Whole)
        name = None if control is None else str(control)
        given = Settings(learner, str(seed), *ends, name, control_share, margin, season_risk)
        given = settings.checked(given, known, set())
        with database.creating(Path(path)) as connection:
            settings.store(connection, "init", given, known.pairs)
            form.save(connection, "init")
        return cls(path)

    def amend(
        self,
        choices: Any = None,
        *,
        reward_range: Sequence[float] | None = None,
        learner: str | None = None,
        encoding: str = "utf-8",
        control: object = None,
        control_share: float | None = None,
        margin: float | None = None,
        retire: Any = None,
        restore: Any = None,
        columns: Columns = None,
        sheet: str | None = None,
        season_risk: float | None = None,
        actions: Iterable[object] | None = None,
    ) -> None:
        """Add states or actions from a table, retire actions, or change a setting of `create`.

        Args:
            control: The new control, or empty text for none.
            retire: An action that is no longer to be recommended, or a list of actions and of
                (state, action) tuples. Its outcomes stay, and can still be recorded.
            restore: Likewise, retired actions that are to be recommended again.
            actions: In place of `choices`, new actions that are open in every state.
        """
        changes = {"control": control, "control_share": control_share, "margin": margin}
        changes["season_risk"] = season_risk
        with database.opened(self.path, write=True) as connection:
            form, added = SheetForm(connection), []
            read = _choices_reader(form, choices, encoding, columns, sheet)
            if choices is not None or actions is not None:
                states = None if actions is None else TrialLog(connection).choices.states
                added = read_pairs(choices, states, actions, read)
            settings.amend(
                connection, added, reward_range, retire, restore, learner=learner, **changes
            )
            form.save(connection, "amend")

    def recommend(
        self,
        units: Any,
        season: object = None,
        *,
        correct: bool = False,
        encoding: str = "utf-8",
        limits: Mapping[Any, int | None] | None = None,
        out: AnyPath | None = None,
        columns: Columns = None,
        sheet: str | None = None,
    ) -> "pd.DataFrame":
        """Draw an action for each unit. Asking again for a unit and season gives the stored one.

        Args:
            units: A table with the columns `unit` and `state`, and perhaps `cohort` and `season`.
                A blank or absent state is the one in which the unit's last season left it.
            season: Any label, for a table that has no such column.
            correct: Let this table's states and cohorts replace those on file.
            limits: The most units, of all cohorts, that may get an action in the season, as in
                ``{"compost": 30}``. It holds for later calls about that season; None lifts it.
            out: A new .csv, .tsv or .xlsx file, for the plan in the form in which the table came.

        Returns:
            The plan: the rows of `units` with their `action`, and `reward` and `next_state` left
            blank. Filled in, it is a table for `record`.
        """
        if out is not None:
            plans.check_new_table(out)
        reading = Reading(encoding=encoding, columns=columns, sheet=sheet)
        advice = self.advise(units, season, correct=correct, limits=limits, **reading)
        if out is not None:
            advice.write(out)
        return advice.frame()

    def advise(
        self,
        units: Any,
        season: object = None,
        *,
        correct: bool = False,
        encoding: str = "utf-8",
        limits: Mapping[Any, int | None] | None = None,
        dry_run: bool = False,
        columns: Columns = None,
        sheet: str | None = None,
    ) -> Advice:
        """As `recommend`, but the result also tells what is new and what a correction changed.

        Args:
            dry_run: Store nothing.
        """
        reading = Reading(encoding=encoding, columns=columns, sheet=sheet)
        watched, to_add = ("state", "cohort"), ("season", "action", *plans.RESULTS)
        with database.opened(self.path, write=True) as connection:
            log, form = TrialLog(connection), SheetForm(connection)
            table = form.read(units, ("unit",), (*watched, *to_add), watched, to_add, **reading)
            rows = TrialSheet(table, season, log)
            n_new, changes = recommend.recommend(log, rows, correct, limits)
            table.warn_unused()
            if any(table.filled(column).any() for column in plans.RESULTS):
                warn_of_loss(f"{table.name}: not used: its outcomes, which 'record' takes in")
            if not dry_run:
                log.save("recommend", _source(table))
                form.save(connection, "recommend", _source(table))
        plan, one_state = plans.plan_columns(log, rows), bool(log.choices.only_state)
        return Advice(plan, n_new, tuple(changes), table, form, one_state)

    def record(
        self,
        outcomes: Any,
        season: object = None,
        *,
        correct: bool = False,
        encoding: str = "utf-8",
        dry_run: bool = False,
        columns: Columns = None,
        sheet: str | None = None,
    ) -> Receipt:
        """Take in outcomes, in any order. A row that is known already counts once.

        Args:
            outcomes: A table with the column `unit`, and some of `season`, `cohort`, `state`,
                `action`, `reward` and `next_state`. A blank state or action is the one on file. A
                blank reward or next state can be given later.
            season: Any label, for a table that has no such column.
            correct: Let rows replace entries that they contradict, which stay in `history`.
            dry_run: Store nothing, and return the receipt that recording would give.
        """
        reading = Reading(encoding=encoding, columns=columns, sheet=sheet)
        optional = "season", "cohort", "state", "action", *plans.RESULTS
        with database.opened(self.path, write=True) as connection:
            log, form = TrialLog(connection), SheetForm(connection)
            table = form.read(outcomes, ("unit",), optional, ("action", "cohort"), **reading)
            if not any(column in table for column in plans.RESULTS):
                raise ModelError(
                    f"{table.name} has no column 'reward' and no column 'next_state', so no "
                    "outcomes; name your own heading with columns=reward:HEADING"
                )
            record.refuse_other_actions(log, table, form.named.get("action"))
            receipt = record.record(log, TrialSheet(table, season, log), correct)
            table.warn_unused()
            if not dry_run:
                log.save("record", _source(table))
                form.save(connection, "record", _source(table))
        return replace(receipt, dry_run=dry_run)

    def withdraw(
        self, units: Iterable[object] | None, season: object, *, unrelated: bool = False
    ) -> int:
        """Stop counting these units' season, whether pending or recorded. Return how many.

        This is for a sample that was lost, or an outcome entered under the wrong name. The entries
        stay in `history`, and recording with ``correct=True`` brings one back.

        Args:
            units: Their names, or None for all units of the season.
            unrelated: Whether the loss had nothing to do with the actions or their outcomes. Only
                then does it add no doubt. It may also be said of an earlier withdrawal.
        """
        with database.opened(self.path, write=True) as connection:
            log = TrialLog(connection)
            count = withdrawal.withdraw(log, units, season, unrelated)
            log.save("withdraw", "")
        return count

    def status(self, margin: float | None = None) -> Status:
        """The best policy so far, how sure it is, whether to stop, and what is pending. Print it.

        Args:
            margin: The loss that would not matter, in place of the trial's own margin.
        """
        log, margin = self._log(), settings.check_margin(margin)
        return status_of(log, log.settings.margin if margin is None else margin)

    def export(self, out: AnyPath | None = None) -> "pd.DataFrame":
        """The data as corrected: one row for each unit and season, without the withdrawn ones.

        `randomized` says whether the action is the one that the trial drew, and `probability` is
        then the probability with which it was drawn, given the unit's last action.

        Args:
            out: A new .csv, .tsv or .xlsx file for the table, which gets your own headings and the
                separator of your last CSV file.
        """
        import pandas as pd

        log, rows = self._log(), []
        for cohort, keys in sorted(log.by_cohort().items()):
            for key in keys:
                drawn = log.is_randomized(key)
                probability = log.probabilities[key] if drawn else None
                rows.append((key[0], cohort, key[1], *log.decisions[key], drawn, probability))
        heads = ["unit", "cohort", "season", *Decision._fields, "randomized", "probability"]
        frame = pd.DataFrame(rows, columns=heads).astype({"reward": float, "probability": float})
        return self._put(frame if any(log.cohorts.values()) else frame.drop(columns="cohort"), out)

    def history(self, out: AnyPath | None = None) -> "pd.DataFrame":
        """Every entry ever made, oldest first, with its time, its kind and its source file.

        Args:
            out: As for `export`.
        """
        return self._query(
            "SELECT time, kind, unit, season, state, action, reward, next_state, source, "
            "probability FROM entries JOIN batches USING (batch) ORDER BY id",
            out,
        )

    def probabilities(self, out: AnyPath | None = None) -> "pd.DataFrame":
        """For each draw of actions, every action's share and the units that it got.

        Args:
            out: As for `export`.
        """
        return self._query(
            "SELECT time, season, cohort, state, action, probability, units "
            "FROM probabilities JOIN batches USING (batch) ORDER BY id",
            out,
        )

    def _log(self) -> TrialLog:
        with database.opened(self.path) as connection:
            return TrialLog(connection)

    def _query(self, statement: str, out: AnyPath | None) -> "pd.DataFrame":
        import pandas as pd

        with database.opened(self.path) as connection:
            frame = pd.read_sql_query(statement, connection)
        return self._put(frame, out)

    def _put(self, frame: "pd.DataFrame", out: AnyPath | None) -> "pd.DataFrame":
        if out is not None:
            plans.check_new_table(out)
            SheetForm.of(self.path).write(frame, out)
        return frame


def _choices_reader(
    form: SheetForm, choices: Any, encoding: str, columns: Columns, sheet: str | None
) -> "partial[Table]":
    """The reader of a table of choices. Headings that it cannot have are kept for later tables."""
    in_table = () if choices is None or isinstance(choices, MDP) else ("state", "action")
    return partial(
        form.read, encoding=encoding, columns=form.declare(columns, in_table), sheet=sheet
    )


def _source(table: Table) -> str:
    """The name of the table's file, for the history."""
    path = table.sheet.path
    return path.name.encode(errors="replace").decode() if path else ""
