"""The settings of a model: all that is not its rows."""

from collections.abc import Sequence
from typing import Any, TypedDict

from cesaro.model.durations import Timing


class Settings(TypedDict, total=False):
    """The keywords that every constructor of `MDP` takes."""

    start: Any
    noise: str | None
    deviation: float | None
    concentration: float | None
    reward_range: Sequence[float] | None
    state_labels: Sequence[object] | None
    action_labels: Sequence[Any] | None
    renormalize: bool
    name: str
    grid_map: Sequence[str] | None
    timing: Timing | None
