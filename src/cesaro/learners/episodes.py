"""When an episode ends."""

from math import log1p, sqrt
from typing import Literal

import numpy as np

from cesaro._util.arrays import Floats

EpisodeRule = Literal["doubling", "vanishing"]


def episode_budget(rule: EpisodeRule, visits: Floats, time: int) -> Floats:
    """How many more times each pair may be played in an episode that starts after `time` steps.

    With N a pair's visits so far, ``"doubling"`` allows ``max(1, N)`` (Jaksch, Ortner and Auer,
    2010). ``"vanishing"`` plays a pair until its visits exceed ``(1 + f) max(1, N)``, where
    ``f = sqrt(ln(1 + t) / t)`` (Boone and Gaujal, 2025).
    """
    floor = np.maximum(visits, 1.0)
    if rule == "doubling":
        return floor
    return (1 + sqrt(log1p(time + 1) / (time + 1))) * floor + 1 - visits
