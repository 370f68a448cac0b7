"""The arguments and results that the methods behind `solve` share."""

from typing import NamedTuple

import numpy as np

from cesaro._numerics.double_double import DoubleDouble
from cesaro._numerics.precision import Precision
from cesaro._numerics.scaling import Scale
from cesaro._util.arrays import Bools, Floats, Ints

SMALL = 64
"""Models with at most this many states are solved to full precision, since that costs little."""
LARGE = 1000
"""Past this many states, iterative shortcuts are worth their overhead."""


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
    """Per state: the gain, a bias and the pair to play, for rewards in the units of `scale`."""

    gain: Floats
    bias: DoubleDouble
    pairs: Ints
    error: float
    """A bound on the error of every state's gain."""
    precision: Precision
    scale: Scale = Scale(0.0, 1.0, 0.0)
    gaps: Floats | None = None
    """Each pair's gap. It is given only if `bias` is the policy's own bias."""
    keeps: Bools | None = None
    """Whether each pair keeps the optimal gain. It is given together with `gaps`."""
    errors: Floats | None = None
    """Per state, a bound on the gain's error that includes rounding, if these bounds differ."""

    def in_reward_units(self) -> tuple[Floats, float]:
        """The gain, and an error bound that includes the rounding of the gain itself."""
        origin, unit, spread = self.scale
        gain = origin + unit * self.gain.astype(np.float64, copy=False)
        rounds = spread and self.errors is None
        rounding = 2.0**-52 * float(np.abs(gain).max()) if rounds else 0.0
        return gain, unit * float(self.error) + rounding

    def state_errors(self) -> Floats:
        """A bound on the error of each state's gain, in units of reward."""
        if self.errors is None:
            return np.full(len(self.gain), self.in_reward_units()[1])
        return self.scale.unit * self.errors
