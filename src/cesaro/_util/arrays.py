"""Array types, and operations on rows of unequal length, kept as in a CSR matrix."""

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
    """The CSR index pointer of rows of these sizes: where each starts, and where the last ends."""
    indptr = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=indptr[1:])
    return indptr


def row_indices(indptr: Ints) -> Ints:
    """The row of each entry, when row i owns the entries ``indptr[i]:indptr[i + 1]``."""
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


def index_in_row(indptr: Ints) -> Ints:
    """The index of each entry within its row."""
    return np.arange(indptr[-1]) - np.repeat(indptr[:-1], np.diff(indptr))


def row_entries(begin: Ints, end: Ints) -> tuple[Ints, Ints]:
    """The row and the index of each entry, when row i owns the entries ``begin[i]:end[i]``."""
    indptr = sizes_to_indptr(end - begin)
    row = row_indices(indptr)
    return row, begin[row] + index_in_row(indptr)


def tabulate(values: NDArray[Any], state_ptr: Ints, actions: Ints, fill: float) -> Floats:
    """Arrange one value per pair as ``table[state, action]``, with `fill` in the empty cells."""
    table = np.full((len(state_ptr) - 1, int(actions.max()) + 1), fill, np.float64)
    table[row_indices(state_ptr), actions] = values
    return table
