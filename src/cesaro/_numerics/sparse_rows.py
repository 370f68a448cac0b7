"""Transition probabilities in compressed sparse row (CSR) form, as the kernels take them.

Every computation reads a row's self-loop probability as one minus the row's other entries. A
transition of probability 1e-20 then counts, although the stored self-loop rounds to 1.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from cesaro._numerics.precision import Precision, interpreted
from cesaro._util.arrays import Floats, Ints, frozen, row_indices
from cesaro.compiling import leaf

unsigned = cast(Callable[[int], int], np.uint64)
"""Cast an array index to unsigned, which spares Numba its test for a negative index."""


class PolicyRows(NamedTuple):
    """The transition matrix of one deterministic policy, as a view of the model's arrays.

    State s moves to ``indices[k]`` with probability ``data[k]``, for k in ``begin[s]:end[s]``. The
    chain stops in a state whose row is empty.
    """

    begin: Ints
    end: Ints
    indices: Ints
    data: Floats


class SparseRows(NamedTuple):
    """One CSR row per state-action pair, in read-only arrays of the types that `MDP` stores.

    State s owns the pairs ``state_ptr[s]:state_ptr[s + 1]``. Pair i moves to ``indices[k]`` with
    probability ``data[k]``, for k in ``indptr[i]:indptr[i + 1]``.
    """

    state_ptr: Ints
    indptr: Ints
    indices: Ints
    data: Floats

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.state_ptr) - 1

    def moves(self, pairs: Ints, stops: Ints | None = None) -> PolicyRows:
        """The chain of the policy that plays ``pairs[s]`` in state s, stopped in `stops`."""
        begin, end = self.indptr[pairs], self.indptr[1:][pairs]
        if stops is not None:
            end[stops] = begin[stops]
        return PolicyRows(begin, end, self.indices, self.data)

    def at(self, precision: Precision) -> "SparseRows":
        """The same rows, with the probabilities converted to the number type of `precision`."""
        return self._replace(data=precision.array(self.data)) if precision.digits else self


def read_only_rows(*parts: Any) -> SparseRows:
    """Wrap newly made CSR arrays, which already have the right types, and make them read-only."""
    return SparseRows(*map(frozen, parts))


def sparse_rows(state_ptr: Ints, indptr: Ints, indices: Ints, data: Floats) -> SparseRows:
    """Read-only views of CSR arrays, so that each kernel is compiled for one signature."""
    return SparseRows(
        frozen(np.ascontiguousarray(state_ptr, np.int64).view()),
        frozen(np.ascontiguousarray(indptr, np.int64).view()),
        frozen(np.ascontiguousarray(indices, np.int32).view()),
        frozen(np.ascontiguousarray(data, np.float64).view()),
    )


@leaf
def _argmax_per_row(values: Floats, bounds: Ints, places: Ints) -> None:
    for run in range(len(places)):
        best = bounds[run]
        for place in range(best + 1, bounds[run + 1]):
            best = place if values[unsigned(place)] > values[unsigned(best)] else best
        places[run] = best


def argmax_per_row(values: Floats, bounds: Ints) -> Ints:
    """The index in `values` of the first maximum of each row ``bounds[i]:bounds[i + 1]``."""
    if len(bounds) == 2:
        return np.array([values.argmax()])
    places = np.empty(len(bounds) - 1, np.int64)
    find = interpreted(_argmax_per_row) if values.dtype == object else _argmax_per_row
    find(frozen(values.view()), frozen(bounds.view()), places)
    return places


def outflows(rows: SparseRows) -> Floats:
    """The probability that each pair changes the state."""
    moves = rows.indices != row_indices(rows.indptr[rows.state_ptr])
    return np.add.reduceat(np.where(moves, rows.data, 0), rows.indptr[:-1])
