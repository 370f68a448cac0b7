"""A trial's current state, replayed from the rows of its file, and the rows to be added to it."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Ints
from cesaro.errors import ModelError
from cesaro.trials._inference.data import Lost, Outcomes
from cesaro.trials._storage import database
from cesaro.trials.choices import Choices
from cesaro.trials.seasons import Calendar, calendar

Key = tuple[str, str]
"""A unit and a season, which together identify one decision."""

HOW_TO_CORRECT = "add --correct (in Python, correct=True)"


class Settings(NamedTuple):
    """A row of the table `settings`. The seed is text, as it may not fit an SQLite integer."""

    learner: str
    seed: str
    reward_low: float
    reward_high: float
    control: str | None
    control_share: float
    margin: float | None
    season_risk: float

    def save(self, connection: sqlite3.Connection, command: str) -> int:
        """Make these the trial's settings, and return the number of the new batch."""
        batch = database.start_batch(connection, command)
        connection.execute(f"INSERT INTO settings VALUES (?{', ?' * len(self)})", (batch, *self))
        return batch


class Decision(NamedTuple):
    """What is known of one unit's season. None stands for what has not been recorded yet."""

    state: str
    action: str
    reward: float | None = None
    next_state: str | None = None

    @property
    def complete(self) -> bool:
        """Whether it has its whole outcome, and so counts in the analysis."""
        return self.reward is not None and self.next_state is not None


class TrialLog:
    """The settings, and the latest entry on every decision. Changes reach the file with `save`.

    Attributes:
        retired: The pairs that are no longer recommended.
        limits: For a season and an action, the most units that may get the action, or None.
        cohorts: The cohort of each unit, which is empty text if it was given none.
        recommendations: What was recommended, in order of time.
        probabilities: The probability with which each recommendation was drawn, where stored.
        decisions: What was done, and its outcome. Until that is recorded, the recommendation.
        reported: The decisions on which the user has recorded something.
        withdrawn: The decisions that no longer count.
        excused: Those of them that were lost for a reason unrelated to their outcome.
        carried: For a decision whose state followed a correction of the season before, the states
            that it had earlier.
        superseded: The earlier versions of each decision that was corrected.
        n_recommended: The number of recommendations ever made.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, select = connection, connection.execute
        latest = select(f"SELECT {', '.join(Settings._fields)} FROM settings ORDER BY batch DESC")
        self.settings = settings = Settings(*latest.fetchall()[0])
        self.seed = int(settings.seed)
        self.reward_range = settings.reward_low, settings.reward_high
        self.choices = Choices(select("SELECT state, action FROM choices ORDER BY id"))
        retirements = select("SELECT state, action, retired FROM retirements ORDER BY id")
        self.retired = {pair for pair, it in {it[:2]: it[2] for it in retirements}.items() if it}
        self.design = self.choices.design(
            self.reward_range,
            settings.control,
            settings.control_share,
            self.retired,
            settings.season_risk,
        )
        limits = select("SELECT season, action, units FROM limits ORDER BY id")
        self.limits: dict[tuple[str, str], int | None] = {it[:2]: it[2] for it in limits}
        self.cohorts: dict[str, str] = dict(select("SELECT unit, cohort FROM units ORDER BY id"))
        self.recommendations: dict[Key, Decision] = {}
        self.probabilities: dict[Key, float | None] = {}
        self.decisions: dict[Key, Decision] = {}
        self.reported: set[Key] = set()
        self.withdrawn: set[Key] = set()
        self.excused: set[Key] = set()
        self.carried: dict[Key, set[str]] = defaultdict(set)
        self.superseded: dict[Key, list[Decision]] = defaultdict(list)
        self.n_recommended = 0
        self._seasons: dict[str, dict[str, None]] = defaultdict(dict)
        columns = f"kind, unit, season, probability, {', '.join(Decision._fields)}"
        for kind, unit, season, probability, *decision in select(
            f"SELECT {columns} FROM entries ORDER BY id"
        ):
            self._apply(kind, (unit, season), Decision(*decision), probability)
        self._new_rows: dict[str, list[tuple[object, ...]]] = defaultdict(list)

    def _apply(self, kind: str, key: Key, decision: Decision, probability: float | None) -> None:
        if decision.next_state is None and decision.reward is not None:
            decision = decision._replace(next_state=self.choices.only_state)
        if kind == "carried":
            self.carried[key].add(self.decisions[key].state)
        elif kind == "corrected" and key in self.decisions:
            self.superseded[key].append(self.decisions[key])
        self.decisions[key], self._seasons[key[0]][key[1]] = decision, None
        self.withdrawn.discard(key)
        self.excused.discard(key)
        if kind == "recommended":
            self.recommendations[key], self.probabilities[key] = decision, probability
            self.n_recommended += 1
        elif kind in ("withdrawn", "excused"):
            del self.decisions[key]
            self.reported.discard(key)
            self.withdrawn.add(key)
            if kind == "excused":
                self.excused.add(key)
        elif kind != "carried":
            self.reported.add(key)

    def add(
        self, kind: str, key: Key, decision: Decision, probability: float | None = None
    ) -> None:
        """Add an entry, which supersedes the earlier entries for its unit and season."""
        self._apply(kind, key, decision, probability)
        vars(self).pop("positions", None)
        self.add_row("entries", kind, *key, *decision, probability)

    def add_row(self, table: str, *cells: object) -> None:
        """Add a row to a table of the file, without its first two columns `id` and `batch`."""
        self._new_rows[table].append(cells)

    def enrol(self, unit: str, cohort: str, correct: bool) -> None:
        """Check or set a unit's cohort. A blank cohort leaves a known unit where it is."""
        known = self.cohorts.get(unit)
        if known is not None and cohort in ("", known):
            return
        if known is not None and not correct:
            raise ModelError(
                f"unit {unit!r} is in {f'the cohort {known!r}' if known else 'no cohort'}, not in "
                f"{cohort!r}; to move it, with all its seasons, {HOW_TO_CORRECT}"
            )
        self.cohorts[unit] = cohort
        vars(self).pop("_places", None)
        self.add_row("units", unit, cohort)

    def save(self, command: str, source: str) -> None:
        """Write the new rows, if there are any, within the open transaction."""
        if self._new_rows:
            batch = database.start_batch(self._connection, command, source)
            for table, rows in self._new_rows.items():
                statement = f"INSERT INTO {table} VALUES (NULL, {batch}{', ?' * len(rows[0])})"
                self._connection.executemany(statement, rows)

    def seasons_of(self, unit: str) -> dict[str, Decision]:
        """A unit's decisions, by season."""
        keys = ((unit, season) for season in self._seasons[unit])
        return {key[1]: self.decisions[key] for key in keys if key in self.decisions}

    def is_randomized(self, key: Key) -> bool:
        """Whether the action that was taken is one that the trial drew."""
        drawn = self.recommendations.get(key)
        return drawn is not None and drawn.action == self.decisions[key].action

    def calendar(self, asked: Iterable[str] = ()) -> Calendar:
        """The order of the seasons on file, and of those for which recommendations are `asked`."""
        recommended = dict.fromkeys([*(season for _, season in self.recommendations), *asked])
        return calendar(list(recommended), {it for _, it in (*self.decisions, *self.withdrawn)})

    @cached_property
    def positions(self) -> dict[str, int]:
        """The number of each season on file, in order of time."""
        return self.calendar().position

    @cached_property
    def _places(self) -> dict[str, int]:
        """The number of each unit, in the order in which they were first listed."""
        return {unit: place for place, unit in enumerate(self.cohorts)}

    def drawn_before(self, key: Key, position: dict[str, int]) -> int:
        """The pair that a unit drew last before a season, or -1. `position` orders the seasons."""
        unit, now = key[0], position[key[1]]
        drawn = (it for it in self._seasons[unit] if (unit, it) in self.recommendations)
        last = max(
            (it for it in drawn if position[it] < now), key=position.__getitem__, default=None
        )
        return -1 if last is None else self.choices.pairs[self.recommendations[unit, last][:2]]

    def by_cohort(self) -> dict[str, list[Key]]:
        """Each cohort's decisions, by season and then unit, whatever order they were entered in."""
        groups: dict[str, list[Key]] = defaultdict(list)
        position = self.positions
        for key in sorted(self.decisions, key=lambda key: (position[key[1]], key[0])):
            groups[self.cohorts[key[0]]].append(key)
        return groups

    def outcomes(self, keys: list[Key]) -> tuple[Outcomes, Ints]:
        """The outcomes of a cohort's decisions, and the number still pending for each pair."""
        decisions = [self.decisions[key] for key in keys]
        pairs = np.array([self.choices.pairs[it[:2]] for it in decisions], np.int64)
        complete = np.array([it.complete for it in decisions], bool)
        places, positions = self._places, self.positions
        outcomes = Outcomes(
            np.array([places[unit] for unit, _ in keys], np.int64),
            np.array([positions[season] for _, season in keys], np.int64),
            pairs,
            np.array([it.reward for it in decisions], np.float64),
            np.array([self.choices.states.get(it.next_state or "", -1) for it in decisions], int),
            np.array(list(map(self._drawn, keys)), np.int64),
        )
        return outcomes.select(complete), np.bincount(pairs[~complete], None, self.design.n_pairs)

    def _drawn(self, key: Key) -> int:
        """The pair of the drawn action in the unit's true state, or -1 if there is none."""
        drawn = self.recommendations.get(key)
        return (
            self.choices.pairs.get((self.decisions[key].state, drawn.action), -1) if drawn else -1
        )

    def lost(self) -> dict[str, Lost]:
        """Each cohort's draws that were withdrawn or are pending."""
        draws = defaultdict(list)
        for key, it in self.recommendations.items():
            if key not in self.decisions or not self.decisions[key].complete:
                numbers = self._places[key[0]], self.positions[key[1]], self.choices.pairs[it[:2]]
                flags = key in self.withdrawn, key in self.excused
                draws[self.cohorts[key[0]]].append((*numbers, *flags))
        return {cohort: Lost.of(draws[cohort]) for cohort in set(self.cohorts.values())}


def named(key: Key) -> str:
    """A unit and a season, for a message."""
    return f"unit {key[0]!r} in season {key[1]!r}"
