"""What depends on the horizon T: the option ``delta=1/T``, and guessing T by doubling."""

from typing import Annotated, Literal

from pydantic import GetPydanticSchema

from cesaro._util.options import Level
from cesaro.errors import ModelError

Delta = Annotated[float, GetPydanticSchema(lambda _, schema: schema(Level | Literal["1/T"]))]
"""A learner's confidence level. The text ``1/T`` is accepted, until `resolve_delta` replaces it."""


def resolve_delta(learner: str, delta: float | str, horizon: int | None) -> float:
    """The option delta as a number. ``1/T`` is one over the horizon, and 1/2 at most."""
    if not isinstance(delta, str):
        return delta
    if not horizon:
        raise ModelError(
            f"{learner}'s delta=1/T needs the horizon T, which is hidden or was not given; "
            "give the horizon, or give delta a number"
        )
    return 1 / max(horizon, 2)


def delta_of_guess(delta: float, number: int) -> float:
    """The share ``delta / (j (j + 1))`` of the j-th guess of the horizon. These sum to delta."""
    return delta / (number * (number + 1))


def horizon_and_delta(horizon: int | None, delta: float, time: int) -> tuple[int, float]:
    """The horizon and the confidence level to use at a time that counts from 1.

    If the horizon is unknown or has passed, its j-th guess is 2^j, times the horizon if any.
    """
    if horizon and time <= horizon:
        return horizon, delta
    doublings = max((time - 1) // (horizon or 1), 1).bit_length()
    return (horizon or 1) << doublings, delta_of_guess(delta, doublings)
