"""UCRL2 (Jaksch, Ortner and Auer, JMLR 2010)."""

from dataclasses import dataclass
from math import log, sqrt
from typing import Literal

from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows
from cesaro.confidence.evi.l1_ball import L1Balls
from cesaro.confidence.inequalities import laplace, laplace_weissman
from cesaro.learners.statistics import Statistics
from cesaro.learners.ucrl.base import UCRL, bound_reward, estimate


@dataclass
class UCRL2(UCRL):
    """Optimism over Hoeffding intervals for rewards and L1 balls for transitions.

    Attributes:
        radii: The paper's, or the much tighter time-uniform ones known as UCRL2-L.
    """

    name = "ucrl2"
    revision = 1
    shape = L1Balls

    radii: Literal["published", "laplace"] = "published"

    def bound(self, statistics: Statistics, time: float) -> None:
        if self.radii == "published":
            _published(self.sets.rows, statistics, time, self.delta)
        else:
            _time_uniform(self.sets.rows, statistics, self.delta)


@leaf
def _published(rows: ConfidenceRows, statistics: Statistics, time: float, delta: float) -> None:
    """Rewards: ``sqrt(3.5 ln(2SAt/delta) / n)``. Transitions: ``sqrt(14 S ln(2At/delta) / n)``."""
    n_states, n_pairs = len(rows.state_ptr) - 1, len(rows.visits)
    reward_width = sqrt(3.5 * log(2 * n_pairs * time / delta))
    width = sqrt(14 * n_states * log(2 * n_pairs / n_states * time / delta))
    end = 0
    for pair in range(n_pairs):
        end, _ = estimate(rows, statistics, pair, end)
        n = max(rows.visits[pair], 1.0)
        shrink = 1 / sqrt(n)
        bound_reward(rows, pair, statistics.reward_sum[pair] / n, reward_width * shrink)
        rows.radius[pair] = width * shrink


@leaf
def _time_uniform(rows: ConfidenceRows, statistics: Statistics, delta: float) -> None:
    """Laplace's radii at the level ``delta / (2SA)``, which is halved again for rewards."""
    n_states, n_pairs = len(rows.state_ptr) - 1, len(rows.visits)
    level, end = delta / (2 * n_pairs), 0
    for pair in range(n_pairs):
        end, changed = estimate(rows, statistics, pair, end)
        if changed:
            n = max(rows.visits[pair], 1.0)
            bound_reward(rows, pair, statistics.reward_sum[pair] / n, laplace(n, level / 2))
            rows.radius[pair] = laplace_weissman(n, level, float(n_states))
