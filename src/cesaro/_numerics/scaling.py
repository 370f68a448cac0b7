"""Exact scaling of rewards to order one, so that tolerances need no units."""

import math
from typing import NamedTuple

from cesaro._util.arrays import Floats


class Scale(NamedTuple):
    """Rewards are ``origin + unit * scaled``, exactly, where `scaled` is of order one."""

    origin: float
    unit: float
    spread: float
    """The spread of the scaled rewards."""


def rescale(reward: Floats) -> tuple[Floats, Scale]:
    """Subtract a common offset from the rewards, and divide them by a power of two.

    Neither step rounds: an offset is subtracted only if all rewards are within a factor of two of
    each other (Sterbenz's lemma).
    """
    least, most = float(reward.min()), float(reward.max())
    origin = least if 0 < most / 2 <= least else most if most <= least / 2 < 0 else 0.0
    size = max(most - origin, origin - least)
    unit = math.ldexp(0.5, math.frexp(size)[1]) if size else 1.0
    return (reward - origin) / unit, Scale(origin, unit, most / unit - least / unit)
