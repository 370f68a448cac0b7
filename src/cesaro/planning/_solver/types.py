"""What the planner's methods are asked for, and what they hand back."""

from typing import NamedTuple

import numpy as np

from cesaro._numerics.precision import Precision
from cesaro._numerics.sparse_rows import DoubleDouble
from cesaro._util.arrays import Floats, Ints

SMALL = 64
"""Up to this many states, exact evaluation is cheap enough to go for every digit."""


class Tolerance(NamedTuple):
    """Widths of the bounds on the gain: one to aim for, and one to accept if rounding forbids."""

    aim: float
    need: float


class GainBounds(NamedTuple):
    """Per group, a gain between bounds. Per state, a bias and the pair to play."""

    gain: Floats
    lower: Floats
    upper: Floats
    bias: DoubleDouble
    choice: Ints
    time: Floats = np.empty(0)
    """A guess at the expected time to the anchor, which nothing vouches for."""

    @property
    def width(self) -> float:
        """The largest distance between a group's bounds."""
        return (self.upper - self.lower).max()  # type: ignore[no-any-return]


class ScaledSolution(NamedTuple):
    """Per state: the gain, a bias and the pair to play. `error` bounds the gain's error."""

    gain: Floats
    bias: DoubleDouble
    pairs: Ints
    error: float
    precision: Precision
    gaps: Floats | None = None
    """Known only when the bias is the policy's own."""
