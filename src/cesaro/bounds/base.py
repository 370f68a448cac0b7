"""The base class of the regret bounds: a curve in the horizon T, with its assumptions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from cesaro._util.arrays import Floats
from cesaro.errors import ModelError
from cesaro.model.rows import numbers


@dataclass(frozen=True, eq=False, repr=False)
class Bound(ABC):
    """A bound from the literature, evaluated for one model.

    Attributes:
        side: ``"upper"`` or ``"lower"``.
        broken: Each assumption that the model breaks, or that could not be verified.
        min_horizon: The least horizon that the theorem allows.
        horizon: The horizon to compare with `min_horizon`, if one was given.
    """

    side: ClassVar[Literal["upper", "lower"]]

    broken: tuple[str, ...]
    min_horizon: float
    horizon: int | None

    @property
    @abstractmethod
    def title(self) -> str:
        """The bound's name, with its main parameter."""

    @abstractmethod
    def _values(self, times: Floats) -> Floats:
        """The formula, at times of 1 or more."""

    @property
    def caveats(self) -> list[str]:
        """Each reason why the theorem does not apply to this model and horizon."""
        if self.horizon is None or not self.horizon < self.min_horizon < np.inf:
            return list(self.broken)
        return [*self.broken, f"it needs a horizon of {self.min_horizon:.3g}, not {self.horizon:,}"]

    @property
    def holds(self) -> bool:
        """Whether the assumptions are known to hold, and any `horizon` is long enough."""
        return not self.caveats

    @property
    def label(self) -> str:
        """Text for a legend, which says so if the theorem does not apply."""
        if self.broken:
            return f"{self.title} (assumptions not met)"
        if self.min_horizon > (self.horizon or 1):
            return f"{self.title} (only for T ≥ {self.min_horizon:.2g})"
        return self.title

    def curve(self, times: ArrayLike) -> Floats:
        """The bound for each of these horizons, whether or not the theorem applies there."""
        steps = numbers("times", times).astype(np.float64)
        if not (np.isfinite(steps) & (steps >= 0)).all():
            raise ModelError("times should be finite, and not negative")
        return np.where(steps > 0, self._values(np.maximum(steps, 1)), 0.0)

    def __repr__(self) -> str:
        value = f": {self.curve(self.horizon):.4g} at T = {self.horizon:,}" if self.horizon else ""
        return "\n  ".join([f"{self.label}{value}", *self.caveats])
