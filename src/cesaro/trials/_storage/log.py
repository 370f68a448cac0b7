"""A trial as it stands, replayed from its file, and the rules for adding to it."""

import sqlite3
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Ints
from cesaro.errors import ModelError
from cesaro.trials._storage import database
from cesaro.trials.counts import CohortCounts
from cesaro.trials.labels import Choices

Key = tuple[str, str]
"""A unit and a season. Each has one decision at most."""

HOW_TO_CORRECT = "add --correct (in Python, correct=True)"


class Decision(NamedTuple):
    """What is known of one unit's season. None stands for what has not come in yet."""

    state: str
    action: str
    reward: float | None = None
    next_state: str | None = None

    @property
    def complete(self) -> bool:
        """Whether the learner can use it."""
        return self.reward is not None and self.next_state is not None


class TrialLog:
    """The settings and the latest word on every decision. Changes reach the file with `save`.

    Attributes:
        cohorts: The cohort of each unit, which is empty text if it was given none.
        recommendations: What was recommended.
        decisions: What was done and what came of it. Until the user says, it is the recommendation.
        reported: The decisions that the user has said something about.
        withdrawn: The decisions that no longer count.
        n_recommended: How many recommendations each cohort has had.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, select = connection, connection.execute
        self.learner, seed, low, high = select(
            "SELECT learner, seed, reward_low, reward_high FROM settings ORDER BY batch DESC"
        ).fetchone()
        self.seed, self.reward_range = int(seed), (low, high)
        self.choices = Choices(select("SELECT state, action FROM choices ORDER BY id"))
        self.problem = self.choices.problem(self.reward_range)
        self.cohorts: dict[str, str] = dict(select("SELECT unit, cohort FROM units ORDER BY id"))
        self.recommendations: dict[Key, Decision] = {}
        self.decisions: dict[Key, Decision] = {}
        self.reported: set[Key] = set()
        self.withdrawn: set[Key] = set()
        self.n_recommended: Counter[str] = Counter()
        for kind, unit, season, *decision in select(
            "SELECT kind, unit, season, state, action, reward, next_state FROM entries ORDER BY id"
        ):
            self._apply(kind, (unit, season), Decision(*decision))
        self._new_units: list[tuple[str, str]] = []
        self._new_entries: list[tuple[object, ...]] = []

    def _apply(self, kind: str, key: Key, decision: Decision) -> None:
        self.decisions[key] = decision
        self.withdrawn.discard(key)
        if kind == "recommended":
            self.recommendations[key] = decision
            self.n_recommended[self.cohorts[key[0]]] += 1
        elif kind == "withdrawn":
            del self.decisions[key]
            self.reported.discard(key)
            self.withdrawn.add(key)
        else:
            self.reported.add(key)

    def add(self, kind: str, key: Key, decision: Decision) -> None:
        """Add an entry, which supersedes the earlier ones for its unit and season."""
        self._apply(kind, key, decision)
        self._new_entries.append((kind, *key, *decision))

    def enrol(self, unit: str, cohort: str, correct: bool) -> bool:
        """Check or set a unit's cohort, where blank means unchanged. Return whether it moved."""
        known = self.cohorts.get(unit)
        if known is not None and cohort in ("", known):
            return False
        if known is not None and not correct:
            raise ModelError(
                f"unit {unit!r} is in {f'the cohort {known!r}' if known else 'no cohort'}, not in "
                f"{cohort!r}; to move it, with all its seasons, {HOW_TO_CORRECT}"
            )
        self.cohorts[unit] = cohort
        self._new_units.append((unit, cohort))
        return known is not None

    def save(self, command: str, source: str) -> None:
        """Write the changes, if there are any, within the open transaction."""
        if self._new_units or self._new_entries:
            batch = database.start_batch(self._connection, command, source)
            insert = self._connection.executemany
            insert(f"INSERT INTO units VALUES (NULL, {batch}, ?, ?)", self._new_units)
            insert(f"INSERT INTO entries VALUES (NULL, {batch}{', ?' * 7})", self._new_entries)

    def by_cohort(self) -> dict[str, list[Decision]]:
        """Each cohort's decisions. The list is empty for a cohort that has none."""
        groups: dict[str, list[Decision]] = defaultdict(list)
        for (unit, _), decision in self.decisions.items():
            groups[self.cohorts[unit]].append(decision)
        return groups

    def knowledge(self, decisions: list[Decision]) -> tuple[CohortCounts, Ints]:
        """The evidence in some decisions, and how many are pending for each pair."""
        pairs = np.array([self.choices.pairs[it[:2]] for it in decisions], np.int64)
        complete = np.array([it.complete for it in decisions], bool)
        outcomes = [it for it in decisions if it.complete]
        evidence = CohortCounts(self.problem)
        evidence.add(
            pairs[complete],
            np.array([it.reward for it in outcomes], np.float64),
            np.array([self.choices.states[str(it.next_state)] for it in outcomes], np.int64),
        )
        return evidence, np.bincount(pairs[~complete], minlength=self.problem.n_pairs)


def named(key: Key) -> str:
    """A unit and a season, for a message."""
    return f"unit {key[0]!r} in season {key[1]!r}"
