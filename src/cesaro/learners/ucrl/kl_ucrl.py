"""KL-UCRL (Filippi, Cappe and Garivier, Allerton 2010)."""

from dataclasses import dataclass
from math import ceil, e, log, log2, sqrt

from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows
from cesaro.confidence.evi.kl_ball import KLBalls
from cesaro.learners.statistics import Statistics
from cesaro.learners.ucrl.base import UCRL, bound_reward, estimate


@dataclass
class KLUCRL(UCRL):
    """Optimism over Kullback-Leibler balls, which leave little room for successors never seen.

    Its radii depend on the horizon. Not told it, or past it, it takes the next power of two.
    """

    name = "kl-ucrl"
    revision = 1
    shape = KLBalls

    def bound(self, statistics: Statistics, time: float) -> None:
        horizon = self.problem.horizon or 0
        if horizon < time:
            horizon = 2 ** ceil(log2(time))
        _radii(self.sets.rows, statistics, log(max(horizon, 2)), self.delta)


@leaf
def _radii(rows: ConfidenceRows, statistics: Statistics, log_horizon: float, delta: float) -> None:
    """The constants of the paper's Theorem 1.

    Rewards: ``sqrt(ln(4 S A ln(T)/delta) / (1.99 n))``. Transitions:
    ``S (B + (1 + 1/F) ln F) / n``, with ``B = ln(2e S^2 A ln(T)/delta)`` and ``F = B + 1/ln T``.
    """
    n_states, n_pairs = len(rows.state_ptr) - 1, len(rows.visits)
    level = log(2 * e * n_states * n_pairs * log_horizon / delta)
    raised = level + 1 / log_horizon
    width = n_states * (level + (1 + 1 / raised) * log(raised))
    reward_width = log(4 * n_pairs * log_horizon / delta) / 1.99
    end = 0
    for pair in range(n_pairs):
        end, _ = estimate(rows, statistics, pair, end)
        n = max(rows.visits[pair], 1.0)
        bound_reward(rows, pair, statistics.reward_sum[pair] / n, sqrt(reward_width / n))
        rows.radius[pair] = width / n
