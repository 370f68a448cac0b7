"""One action for each of many units, when outcomes come only later.

Asked once, a learner would send every unit in a state to the same action. So it plans again after
each unit, on a scratch copy of the statistics in which every pending decision counts as a visit
with its pair's average outcome. That narrows the pair's uncertainty and moves no estimate.
"""

import hashlib
from collections.abc import Callable

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.errors import ModelError
from cesaro.learners.base import Learner
from cesaro.learners.problem import Problem
from cesaro.learners.registry import LEARNERS, learner_class
from cesaro.learners.statistics import STATE, TIME, slot_for
from cesaro.simulation._engine.drivers import (
    EpisodicDriver,
    LiveDriver,
    StepwiseDriver,
    clone,
    start_driver,
)
from cesaro.trials.counts import CohortCounts

_STALE = 0.02
"""A plan is kept until some pair's count has grown by this share: for one unit, below 50."""


def check_trial_learner(learner: str | Learner, problem: Problem) -> Learner:
    """A copy of the learner, or a `ModelError` if it cannot run a trial on this problem."""
    own = clone(learner)
    if not isinstance(own, Learner) or not own.statistics_only:
        able = [name for name in LEARNERS if learner_class(name).statistics_only]
        raise ModelError(
            f"the learner {getattr(own, 'name', own)} cannot be rebuilt from outcomes that arrive "
            f"in any order, so it cannot run a trial; these can: {', '.join(able)}"
        )
    start_driver(own, problem, 0)
    return own


def round_seed(seed: int, cohort: str, n_earlier: int) -> int:
    """The seed of a cohort's next recommendations, after `n_earlier` of them."""
    return int.from_bytes(hashlib.sha256(f"{seed} {n_earlier} {cohort}".encode()).digest()[:8])


def allocate(
    learner: Learner,
    evidence: CohortCounts,
    pending: Ints,
    states: Ints,
    seed: int,
    report: Callable[[float], None] = lambda done: None,
) -> Ints:
    """The pair that each unit should play.

    Units are served in random order, so that an action does not go with a place in the table.

    Args:
        learner: A `check_trial_learner` learner, which is left unchanged.
        evidence: The cohort's outcomes.
        pending: For each pair, the decisions whose outcomes are still awaited.
        states: The state of each unit.
        seed: Fixes the order and the learner's draws.
        report: Is told how many units have been served.
    """
    season = _Season(learner, evidence, pending, states, seed)
    order = np.random.default_rng(seed).permutation(len(states)) if len(states) > 1 else [0]
    pairs = np.empty(len(states), np.int64)
    for done, unit in enumerate(order):
        if done:
            season.expect(int(pairs[order[done - 1]]), 1)
        pairs[unit] = season.choose(int(states[unit]))
        report(done)
    return pairs


class _Season:
    """A learner at work on statistics that count pending decisions."""

    def __init__(
        self, learner: Learner, evidence: CohortCounts, pending: Ints, states: Ints, seed: int
    ) -> None:
        self.evidence, self.problem = evidence, evidence.problem
        player = start_driver(learner, self.problem, seed)
        assert isinstance(player, LiveDriver)
        player.load_statistics(evidence.statistics())
        self.player, self.stale, self.planned_at = player, True, evidence.visits
        self.slots: dict[int, slice] = {}
        self.best: Ints | None = None
        self.units = np.add.reduceat(pending, self.problem.state_ptr[:-1])
        self.units += np.bincount(states, minlength=self.problem.n_states)
        for pair in np.flatnonzero(pending).tolist():
            self.expect(pair, int(pending[pair]))

    def choose(self, state: int) -> int:
        """The pair for one more unit."""
        player = self.player
        if self.stale:
            player.statistics.clock[STATE] = state
            if isinstance(player, EpisodicDriver):
                player.replan()
            elif isinstance(player, StepwiseDriver):
                player.memory = player.learner.memory(player.rng)
            self.stale, self.planned_at = False, player.statistics.visits.copy()
        pair = player.act(state)
        return pair if self.evidence.visits[pair] else self._rationed(state, pair)

    def _rationed(self, state: int, wanted: int) -> int:
        """Untested actions take turns, and none gets more than an equal share of the state."""
        first, end = self.problem.state_ptr[state : state + 2]
        untested = first + np.flatnonzero(self.evidence.visits[first:end] == 0)
        pending = self.player.statistics.visits
        if pending[wanted] > (fewest := pending[untested].min()):
            wanted = int(untested[pending[untested].argmin()])
        if fewest * (end - first) < self.units[state]:
            return wanted
        if self.best is None:
            self.best = self.evidence.best_pairs()
        return int(self.best[state])

    def expect(self, pair: int, count: int) -> None:
        """Count pending decisions as visits."""
        if self.player.statistics.visits[pair] == 0:
            self._stand_in(pair)
            added = count - 1
        else:
            added = count
        statistics = self.player.statistics
        visits = statistics.visits[pair]
        slots = self.slots.get(pair) or slice(*self.evidence.indptr[pair : pair + 2])
        growth = (visits + added) / visits
        statistics.slot_count[slots] *= growth
        statistics.reward_sum[pair] *= growth
        statistics.reward_squares[pair] *= growth
        statistics.visits[pair] += added
        statistics.clock[TIME] += count
        self.stale |= bool(visits + added >= (1 + _STALE) * self.planned_at[pair])

    def _stand_in(self, pair: int) -> None:
        """Give an untested pair one visit with the average outcome of its state's tested pairs.

        That average is never better than the best of them, so only doubt speaks for the pair. If
        the state has none, the visit stays in the state and pays the cohort's average reward.
        """
        evidence, state = self.evidence, int(self.problem.pair_state[pair])
        first, end = self.problem.state_ptr[state : state + 2]
        entries = slice(evidence.indptr[first], evidence.indptr[end])
        successors, place = np.unique(evidence.successors[entries], return_inverse=True)
        counts: Floats = np.bincount(place, evidence.counts[entries]).astype(np.float64)
        peers = slice(first, end)
        if not len(successors):
            successors, counts, peers = np.array([state]), np.ones(1), slice(None)

        for successor, share in zip(successors.tolist(), counts / counts.sum(), strict=True):
            slot = slot_for(self.player.statistics, pair, successor)
            self.player.statistics.slot_count[slot] = share
            self.player.make_room()
        self.slots[pair] = slice(slot + 1 - len(successors), slot + 1)
        statistics, visits = self.player.statistics, evidence.visits[peers].sum()
        statistics.visits[pair] = 1
        # With no outcome at all, the moments are those of a fair coin, the most doubtful reward.
        statistics.reward_sum[pair] = evidence.reward_sum[peers].sum() / visits if visits else 0.5
        statistics.reward_squares[pair] = (
            evidence.reward_squares[peers].sum() / visits if visits else 0.5
        )
