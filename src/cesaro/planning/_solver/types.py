"""The arguments and results that the methods behind `solve` share."""

from typing import NamedTuple

import numpy as np

from cesaro._numerics.double_double import DoubleDouble
from cesaro._numerics.precision import Precision
from cesaro._util.arrays import Floats, Ints

SMALL = 64
"""Models with at most this many states are solved to full precision, since that costs little."""


class Tolerance(NamedTuple):
    """Two widths for the bounds on the gain.

    A method iterates towards `goal`. If rounding prevents that, any width up to `limit` is
    accepted.
    """

    goal: float
    limit: float


class GainBounds(NamedTuple):
    """The solution of a model whose states form closed groups, each with one optimal gain.

    `gain`, and its proved bounds `lower` and `upper`, have an entry per group. `bias`, and the pair
    `choice` that the policy plays, have an entry per state.
    """

    gain: Floats
    lower: Floats
    upper: Floats
    bias: DoubleDouble
    choice: Ints
    time: Floats = np.empty(0)
    """An unchecked estimate of each state's expected time to its group's reference state."""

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
    """Each pair's gap. It is given only if `bias` is the policy's own bias."""
