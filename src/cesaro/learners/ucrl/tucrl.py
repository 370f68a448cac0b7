"""TUCRL (Fruit, Pirotta and Lazaric, NeurIPS 2018)."""

from dataclasses import dataclass
from math import log, sqrt
from typing import Any, NamedTuple

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints, row_indices
from cesaro.compiling import leaf
from cesaro.confidence.evi.box import Boxes
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows, compile_evi
from cesaro.confidence.evi.l1_ball import L1Balls, maximize_l1
from cesaro.learners.base import Plan
from cesaro.learners.statistics import SLOTS, Statistics, reward_moments
from cesaro.learners.ucrl.base import UCRL, bound_reward, estimate
from cesaro.learners.ucrl.scal import scal_constants, scal_radii


class _Reach(NamedTuple):
    """The states seen, and the pairs that may lead to no others."""

    seen: Bools
    confined: Bools


@leaf
def _best_states(values: Floats, reach: _Reach, sweep: int, full: bool) -> tuple[int, int]:
    """The best state, and the best of those seen."""
    best, best_seen = 0, -1
    for state in range(len(values)):
        if values[state] > values[best]:
            best = state
        if reach.seen[state] and (best_seen < 0 or values[state] > values[best_seen]):
            best_seen = state
    return best, best_seen


@leaf
def _maximize(
    rows: ConfidenceRows, pair: int, values: Floats, reach: _Reach, best: tuple[int, int]
) -> float:
    return maximize_l1(rows, pair, values, None, best[1] if reach.confined[pair] else best[0])


class _TruncatedBalls(L1Balls):
    """L1 balls, some of which hold only laws on the states seen."""

    sweep = compile_evi(_best_states, _maximize)

    def __init__(self, state_ptr: Ints) -> None:
        super().__init__(state_ptr)
        self.extra = _Reach(np.zeros(self.n_states, bool), np.zeros(self.n_pairs, bool))

    def _targets(self, pairs: Ints) -> Ints:
        best, best_seen = _best_states(self.iterate.values, self.extra, 0, True)
        return np.where(self.extra.confined[pairs], best_seen, best)

    def _holds(self, transitions: Any) -> bool:
        seen, confined = self.extra
        escapes = (transitions @ ~seen > 0) & confined & seen[row_indices(self.state_ptr)]
        return not escapes.any() and super()._holds(transitions)


@dataclass
class TUCRL(UCRL):
    """Optimism that gives up on the states which well-tried actions have never reached."""

    name = "tucrl"
    revision = 1
    assumes = "weakly communicating"
    shape = _TruncatedBalls

    def plan(self, statistics: Statistics, rng: np.random.Generator) -> Plan:
        if isinstance(self.sets, Boxes):
            return super().plan(statistics, rng)
        seen, state = self.sets.extra.seen, self.problem.pair_state
        seen[state[statistics.visits > 0]] = seen[statistics.state] = True
        seen[statistics.slot_state[: statistics.clock[SLOTS]]] = True
        if seen.all():
            self.sets = Boxes(self.problem.state_ptr)
        plan = super().plan(statistics, rng)
        # With no budget there, entering a new state ends the episode.
        return plan._replace(budget=np.where(seen[state], plan.budget, 0.0))  # type: ignore[arg-type]

    def bound(self, statistics: Statistics, time: float) -> None:
        radii = scal_radii if isinstance(self.sets, Boxes) else _truncated_radii
        radii(self.sets.rows, self.sets.extra, statistics, time, self.delta)


@leaf
def _truncated_radii(
    rows: ConfidenceRows, reach: Any, statistics: Statistics, time: float, delta: float
) -> None:
    """Sum SCAL's radii into one, and confine the pairs with ``max(1, N - 1) > sqrt(t/(SA))``."""
    n_states, n_pairs = len(reach.seen), len(rows.visits)
    level, enough = log(2 * n_pairs * time / delta), sqrt(time / n_pairs)
    end, all_confined = 0, True
    for state in range(n_states):
        for pair in range(rows.state_ptr[state], rows.state_ptr[state + 1]):
            end, _ = estimate(rows, statistics, pair, end)
            slope, base = scal_constants(rows.visits[pair], level)
            mean, variance = reward_moments(statistics, pair)
            bound_reward(rows, pair, mean, sqrt(slope * variance) + base)
            rows.radius[pair] = n_states * base
            for entry in range(rows.indptr[pair], end):
                chance = rows.probability[entry]
                rows.radius[pair] += sqrt(slope * max(chance * (1 - chance), 0.0))
            reach.confined[pair] = reach.seen[state] and max(rows.visits[pair] - 1, 1.0) > enough
            all_confined = all_confined and (reach.confined[pair] or not reach.seen[state])
    if all_confined:  # Unseen states then lead to seen ones too, and so leave the gain alone.
        for pair in range(n_pairs):
            reach.confined[pair] = True
