"""SCAL (Fruit, Pirotta, Lazaric and Ortner, ICML 2018)."""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from cesaro import planning
from cesaro._util.options import Positive
from cesaro.compiling import leaf
from cesaro.confidence.evi.box import BoxEnds, Boxes
from cesaro.confidence.evi.extended_mdp import Optimism
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows
from cesaro.confidence.evi.tie_breaking import greedy_policy
from cesaro.learners.statistics import Statistics
from cesaro.learners.ucrl.base import UCRL, estimate
from cesaro.learners.ucrl.ucrl2b import bernstein_box
from cesaro.model.mdp import MDP


@dataclass
class SCAL(UCRL):
    """Optimism among the plausible MDPs whose bias has a small span.

    Attributes:
        span: A bound on the span of the optimal bias, in the model's reward units. Too small a
            bound can make the regret linear. Left unset, it grows as ``t^(1/4)`` reward ranges.
    """

    name = "scal"
    revision = 1
    assumes = "weakly communicating"
    shape = Boxes

    span: Positive | None = None

    def bound(self, statistics: Statistics, time: float) -> None:
        scal_radii(self.sets.rows, self.sets.extra, statistics, time, self.delta)

    def solve(self, time: float) -> Optimism:
        """ScOpt: truncate every sweep, and mix two actions in each state that was truncated."""
        sets, state, span = self.sets, self.problem.pair_state, self._scaled_span(time)
        found = sets.solve(1 / sqrt(time), span)
        highest = sets.iterate.backup
        ceiling = highest.min() + span
        if highest.max() <= ceiling:
            return found
        # Every action may also pay 0, so a pair's lowest score is its lowest expectation.
        lowest, pessimistic = -sets.maximize(-found.values), np.empty(sets.n_pairs)
        greedy_policy(sets.state_ptr, -lowest, sets.rows.visits, 1e-12 * (1 + span), pessimistic)
        floor = np.minimum.reduceat(lowest, sets.state_ptr[:-1])
        weight = np.clip((ceiling - floor) / np.maximum(highest - floor, 1e-300), 0, 1)
        weight = np.where(highest > ceiling, weight, 1)[state]
        return found._replace(policy=weight * found.policy + (1 - weight) * pessimistic)

    def _scaled_span(self, time: float) -> float:
        return self.span / self.problem.reward_width if self.span else sqrt(sqrt(time))

    def caveats(self, mdp: MDP) -> list[str]:
        span = float(np.ptp(mdp.derived(planning.bias_optimal).bias))
        bound = self._scaled_span(self.problem.horizon or np.inf) * self.problem.reward_width
        if span <= bound * (1 + 1e-6):
            return []
        return [f"the bias span is {span:.6g}, above its bound of {bound:.6g} (the option span)"]


@leaf
def scal_radii(
    rows: ConfidenceRows, box: BoxEnds, statistics: Statistics, time: float, delta: float
) -> None:
    """``sqrt(14 v L/n) + 49 L / (3 max(1, n - 1))``, with ``L = ln(2 S A t/delta)``."""
    level, end = log(2 * len(rows.visits) * time / delta), 0
    for pair in range(len(rows.visits)):
        end, _ = estimate(rows, statistics, pair, end)
        slope, base = scal_constants(rows.visits[pair], level)
        bernstein_box(rows, box, statistics, pair, end, slope, base)


@leaf
def scal_constants(visits: float, level: float) -> tuple[float, float]:
    """The slope and the base of the radius ``sqrt(slope v) + base``."""
    return 14 * level / max(visits, 1.0), 49 * level / (3 * max(visits - 1, 1.0))
