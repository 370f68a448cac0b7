"""UCRL2B (Fruit, Pirotta and Lazaric, 2020)."""

from dataclasses import dataclass
from math import log, sqrt

from cesaro.compiling import leaf
from cesaro.confidence.evi.box import BoxEnds, Boxes
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows
from cesaro.learners.statistics import Statistics, reward_moments
from cesaro.learners.ucrl.base import UCRL, bound_reward, estimate


@dataclass
class UCRL2B(UCRL):
    """Optimism over an empirical Bernstein interval for each reward and each transition."""

    name = "ucrl2b"
    revision = 1
    shape = Boxes

    def bound(self, statistics: Statistics, time: float) -> None:
        _radii(self.sets.rows, self.sets.extra, statistics, self.delta)


@leaf
def _radii(rows: ConfidenceRows, box: BoxEnds, statistics: Statistics, delta: float) -> None:
    """``2 sqrt(v L/n) + 6 L/n``, with ``L = ln(6 S A n/delta)`` and v the empirical variance."""
    n_pairs, end = len(rows.visits), 0
    for pair in range(n_pairs):
        end, changed = estimate(rows, statistics, pair, end)
        if changed:
            n = max(rows.visits[pair], 1.0)
            rate = log(6 * n_pairs * n / delta) / n
            bernstein_box(rows, box, statistics, pair, end, 4 * rate, 6 * rate)


@leaf
def bernstein_box(
    rows: ConfidenceRows,
    box: BoxEnds,
    statistics: Statistics,
    pair: int,
    end: int,
    slope: float,
    base: float,
) -> None:
    """Give a pair's reward and its entries, up to `end`, the radius ``sqrt(slope v) + base``."""
    mean, variance = reward_moments(statistics, pair)
    bound_reward(rows, pair, mean, sqrt(slope * variance) + base)
    rows.radius[pair] = min(base, 1.0)
    for entry in range(rows.indptr[pair], end):
        chance = rows.probability[entry]
        radius = sqrt(slope * max(chance * (1 - chance), 0.0)) + base
        box.lower[entry], box.upper[entry] = max(chance - radius, 0.0), min(chance + radius, 1.0)
