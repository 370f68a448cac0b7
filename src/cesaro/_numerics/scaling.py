"""Exact scaling of rewards to order one, so that tolerances need no units.

Rewards of very different magnitudes, such as a penalty of -1e30 beside rewards near 1, have no
common scale. They are split into *bands* of similar magnitude, which sum to the rewards. A policy's
gain and bias are linear in the rewards, so each band can be evaluated at its own scale.
"""

import math
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints

_BAND_BITS = 12
"""The magnitudes within a band of outliers differ by at most two to this power."""


class Scale(NamedTuple):
    """Rewards are ``origin + unit * scaled``, exactly, where `scaled` is of order one."""

    origin: float
    unit: float
    spread: float
    """The spread of the scaled rewards."""


def power_of_two_at_most(size: float) -> float:
    """The largest power of two up to `size`, or 1/2 for 0. Dividing by it does not round."""
    return math.ldexp(0.5, math.frexp(size)[1])


def rescale(reward: Floats) -> tuple[Floats, Scale]:
    """Subtract a common offset from the rewards, and divide them by a power of two.

    Neither step rounds: an offset is subtracted only if all rewards are within a factor of two of
    each other (Sterbenz's lemma).
    """
    least, most = float(reward.min()), float(reward.max())
    origin = least if 0 < most / 2 <= least else most if most <= least / 2 < 0 else 0.0
    size = max(most - origin, origin - least)
    unit = power_of_two_at_most(size) if size else 1.0
    return (reward - origin) / unit, Scale(origin, unit, most / unit - least / unit)


def least_magnitude(reward: Floats) -> float:
    """The smallest absolute value of a reward that is not 0, or 0 if there is none."""
    magnitudes = np.abs(reward[reward != 0])
    return float(magnitudes.min()) if len(magnitudes) else 0.0


def magnitude_classes(values: Floats) -> Ints:
    """Number the values so that those with one number are of similar magnitude."""
    exponents = np.frexp(values)[1]
    classes: Ints = (exponents.max() - exponents) // _BAND_BITS
    return classes


def split_into_bands(reward: Floats, ordinary: Bools) -> list[tuple[Floats, Scale]]:
    """Scaled reward vectors, each with its scale, that sum to `reward`.

    The first band holds the `ordinary` rewards and any offset that they share. The other rewards
    are grouped by magnitude. Each pair's scaled reward is 0 in all bands but one.
    """
    if ordinary.all() or not ordinary.any():
        return [rescale(reward)]
    first = np.zeros(len(reward))
    first[ordinary], scale = rescale(reward[ordinary])
    bands, outliers = [(first, scale)], np.flatnonzero(~ordinary)
    excess = reward[outliers] - scale.origin
    classes = magnitude_classes(excess)
    for number in np.unique(classes)[::-1]:
        band = np.zeros(len(reward))
        band[outliers] = np.where(classes == number, excess, 0)
        bands.append(rescale(band))
    return bands
