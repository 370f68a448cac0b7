"""UCRL3 (Bourel, Maillard and Talebi, ICML 2020)."""

from dataclasses import dataclass

import numpy as np

from cesaro.compiling import leaf
from cesaro.confidence.bernoulli import plausible_end
from cesaro.confidence.evi.box import MinimalBoxes, NearOptimisticBoxes, Supports
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows
from cesaro.confidence.inequalities import laplace, peeling_empirical_bernstein, peeling_rate
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics, reward_moments
from cesaro.learners.ucrl.base import UCRL, bound_reward, estimate
from cesaro.model.mdp import MDP


@dataclass
class UCRL3(UCRL):
    """Optimism over time-uniform Bernoulli intervals, on supports that are nearly optimistic.

    Its options reproduce statisticalrl's code and the published curves, and void the guarantee.

    Attributes:
        certain_moves: Raise to ``(1/2)^(1/n)`` the lower end of a move that was seen n times out
            of n. That is a bound with a confidence of one half.
        minimal_supports: Never add to a support more than the successors seen and the best state.
    """

    name = "ucrl3"
    revision = 1
    shape = NearOptimisticBoxes

    certain_moves: bool = False
    minimal_supports: bool = False

    def start(self, problem: Problem, rng: np.random.Generator) -> None:
        super().start(problem, rng)
        if self.minimal_supports:
            self.sets = MinimalBoxes(problem.state_ptr)

    def bound(self, statistics: Statistics, time: float) -> None:
        level = self.delta / (self.problem.n_pairs * (3 + 3 * self.problem.n_states))
        _intervals(self.sets.rows, self.sets.extra, statistics, level, self.certain_moves)

    def caveats(self, mdp: MDP) -> list[str]:
        narrowing = [it for it in ("certain_moves", "minimal_supports") if getattr(self, it)]
        return [f"the option {option} narrows its confidence sets" for option in narrowing]


@leaf
def _intervals(
    rows: ConfidenceRows,
    supports: Supports,
    statistics: Statistics,
    level: float,
    certain_moves: bool,
) -> None:
    box, end, most_visits = supports.box, 0, 1.0
    for pair in range(len(rows.visits)):
        end, changed = estimate(rows, statistics, pair, end)
        n = max(rows.visits[pair], 1.0)
        most_visits = max(most_visits, n)
        if not changed:
            continue
        rate, radius = peeling_rate(n, level), laplace(n, level)
        mean, variance = reward_moments(statistics, pair)
        bound_reward(rows, pair, mean, min(radius, peeling_empirical_bernstein(n, level, variance)))
        known = rows.visits[pair] >= 1
        rows.radius[pair] = plausible_end(0.0, rate, 2 * radius, 1.0) if known else 1.0
        for entry in range(rows.indptr[pair], end):
            chance = rows.probability[entry]
            box.lower[entry] = plausible_end(chance, rate, 2 * radius, -1.0) if known else 0.0
            box.upper[entry] = plausible_end(chance, rate, 2 * radius, 1.0) if known else 1.0
            if certain_moves and known and chance == 1:
                box.lower[entry] = max(box.lower[entry], 0.5 ** (1 / n))
    supports.tolerance[0] = 10 / most_visits ** (2 / 3)
