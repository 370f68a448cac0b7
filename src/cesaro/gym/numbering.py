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
    if isinstance(space, spaces.Discrete):
        first = int(space.start)
        return Numbering(int(space.n), lambda it: it - first, lambda number: number + first)
    if isinstance(space, spaces.Tuple):
        return _product(space.spaces, lambda it: it, tuple)
    if isinstance(space, spaces.Dict):
        keys = list(space.keys())
        return _product(
            list(space.values()),
            lambda it: [it[key] for key in keys],
            lambda parts: dict(zip(keys, parts, strict=True)),
        )
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        sizes = np.broadcast_to(getattr(space, "nvec", 2), space.shape).ravel()
        firsts = np.broadcast_to(getattr(space, "start", 0), space.shape).ravel()
        return _product(
            [spaces.Discrete(int(n), start=int(at)) for n, at in zip(sizes, firsts, strict=True)],
            lambda it: np.ravel(it).tolist(),
            lambda parts: np.array(parts, space.dtype).reshape(space.shape),
        )
    raise ModelError(f"a learner needs discrete spaces, not {type(space).__name__}")


def _product(
    factors: Sequence[spaces.Space[Any]],
    split: Callable[[Any], Sequence[Any]],
    join: Callable[[list[Any]], Any],
) -> Numbering:
    """Number a product of spaces, with the last one varying fastest."""
    parts = [number_space(factor) for factor in factors]
    strides = [math.prod(it.size for it in parts[at + 1 :]) for at in range(len(parts))]
    digits = list(zip(parts, strides, strict=True))

    def number(element: Any) -> int:
        total = 0
        for (part, stride), value in zip(digits, split(element), strict=True):
            if not 0 <= (digit := part.number(value)) < part.size:
                raise ModelError(f"the observation {element!r} is outside its declared space")
            total += digit * stride
        return total

    def element(number: int) -> Any:
        return join([part.element(number // stride % part.size) for part, stride in digits])

    return Numbering(math.prod(it.size for it in parts), number, element)
