"""Array types, and the few operations on ragged rows that every layer needs."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]

_Array = TypeVar("_Array", bound=NDArray[Any])


def frozen(array: _Array) -> _Array:
    """Make `array` read-only, and return it."""
    array.flags.writeable = False
    return array


def sizes_to_indptr(sizes: Ints | Bools) -> Ints:
    """Where each of consecutive rows of these sizes starts, and where the last one ends."""
    pointer = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=pointer[1:])
    return pointer


def row_indices(pointer: Ints) -> Ints:
    """The row of each entry, when row i owns the entries ``pointer[i]:pointer[i + 1]``."""
    return np.repeat(np.arange(len(pointer) - 1), np.diff(pointer))


def index_in_row(pointer: Ints) -> Ints:
    """The place of each entry within its row."""
    return np.arange(pointer[-1]) - np.repeat(pointer[:-1], np.diff(pointer))


def tabulate(values: NDArray[Any], state_ptr: Ints, actions: Ints, fill: float) -> Floats:
    """Arrange one value per pair as ``table[state, action]``, with `fill` in the empty cells."""
    table = np.full((len(state_ptr) - 1, int(actions.max()) + 1), fill, np.float64)
    table[row_indices(state_ptr), actions] = values
    return table
