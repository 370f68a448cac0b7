"""Numbering the elements of a finite Gymnasium space from 0, in mixed radix."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from cesaro.errors import ModelError


class Numbering(NamedTuple):
    """A finite space, with its elements numbered from 0."""

    size: int
    number: Callable[[Any], int]
    element: Callable[[int], Any]


def number_space(space: spaces.Space[Any]) -> Numbering:
    """The numbering of a discrete space, or of a product of such spaces."""
    if isinstance(space, spaces.Discrete):
        return _interval(int(space.start), int(space.n))
    if isinstance(space, spaces.Tuple):
        return _product(list(map(number_space, space.spaces)), lambda it: it, tuple)
    if isinstance(space, spaces.Dict):
        keys = list(space.keys())
        return _product(
            list(map(number_space, space.values())),
            lambda it: [it[key] for key in keys],
            lambda parts: dict(zip(keys, parts, strict=True)),
        )
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        low = np.broadcast_to(getattr(space, "start", 0), space.shape).astype(object)
        high = low + np.broadcast_to(getattr(space, "nvec", 2), space.shape).astype(object) - 1
    elif isinstance(space, spaces.Box) and space.dtype.kind in "iub" and space.is_bounded():
        low, high = space.low, space.high
    else:
        raise ModelError(
            f"a learner needs discrete spaces, not {type(space).__name__}; "
            "a Box will do if it holds bounded integers"
        )
    ends = zip(np.ravel(low).tolist(), np.ravel(high).tolist(), strict=True)
    return _product(
        [_interval(int(first), int(last) - int(first) + 1) for first, last in ends],
        lambda it: np.ravel(it).tolist(),
        lambda parts: np.array(parts, space.dtype).reshape(space.shape),
    )


def _interval(first: int, size: int) -> Numbering:
    """Number consecutive integers, in Python's own: NumPy's narrow ones would overflow."""

    def number(element: Any) -> int:
        if type(element) is int and 0 <= element - first < size:
            return element - first
        value = element.item() if hasattr(element, "item") else element
        if not (0 <= value - first < size and value == int(value)):
            raise ModelError(f"the observation {element!r} is outside its declared space")
        return int(value) - first

    return Numbering(size, number, lambda number: number + first)


def _product(
    parts: Sequence[Numbering],
    split: Callable[[Any], Sequence[Any]],
    join: Callable[[list[Any]], Any],
) -> Numbering:
    """Number a product of spaces, with the last one varying fastest."""
    if sum(math.log2(it.size) for it in parts) > 62:
        raise ModelError("the space has more than 2^62 elements, far too many for a learner")
    strides = [math.prod(it.size for it in parts[at + 1 :]) for at in range(len(parts))]
    digits = list(zip(parts, strides, strict=True))

    def number(element: Any) -> int:
        values = zip(digits, split(element), strict=True)
        return sum(part.number(value) * stride for (part, stride), value in values)

    def element(number: int) -> Any:
        return join([part.element(number // stride % part.size) for part, stride in digits])

    return Numbering(math.prod(it.size for it in parts), number, element)
