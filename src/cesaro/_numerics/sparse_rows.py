"""Raw transition rows, and the Bellman residual to twice the working precision.

Every computation reads a row's self-loop as one minus its exits, and so works with the *drift*
``sum of p (h(s') - h(s))``. An exit of 1e-20 then counts, though the self-loop rounds to 1.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from cesaro._numerics.precision import Precision, interpreted
from cesaro._util.arrays import Floats, Ints, frozen, row_indices
from cesaro.compiling import leaf

unsigned = cast(Callable[[int], int], np.uint64)
"""An index of this type spares Numba its test for negative ones, in the hottest loops."""


class PolicyRows(NamedTuple):
    """One row per state: the entries ``begin[s]:end[s]``. An empty row stops the chain."""

    begin: Ints
    end: Ints
    indices: Ints
    data: Floats


class SparseRows(NamedTuple):
    """One CSR row per pair, in read-only arrays of the types that `MDP` stores."""

    state_ptr: Ints
    indptr: Ints
    indices: Ints
    data: Floats

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.state_ptr) - 1

    def moves(self, pairs: Ints, stops: Ints | None = None) -> PolicyRows:
        """The chain that plays these pairs, stopped in the states `stops`."""
        begin, end = self.indptr[pairs], self.indptr[1:][pairs]
        if stops is not None:
            end[stops] = begin[stops]
        return PolicyRows(begin, end, self.indices, self.data)

    def at(self, precision: Precision) -> "SparseRows":
        """The same rows in another arithmetic."""
        return self._replace(data=precision.array(self.data)) if precision.digits else self


def read_only_rows(*parts: Any) -> SparseRows:
    """Rows from new arrays that already have the right types."""
    return SparseRows(*map(frozen, parts))


def sparse_rows(state_ptr: Ints, indptr: Ints, indices: Ints, data: Floats) -> SparseRows:
    """Read-only views of CSR arrays, so that each kernel is compiled for one signature."""
    return SparseRows(
        frozen(np.ascontiguousarray(state_ptr, np.int64).view()),
        frozen(np.ascontiguousarray(indptr, np.int64).view()),
        frozen(np.ascontiguousarray(indices, np.int32).view()),
        frozen(np.ascontiguousarray(data, np.float64).view()),
    )


class Scale(NamedTuple):
    """Rewards are ``origin + unit * scaled``, exactly, where `scaled` is of order one."""

    origin: float
    unit: float
    spread: float
    """The spread of the scaled rewards."""


def rescale(reward: Floats) -> tuple[Floats, Scale]:
    """Take out a common offset and a power of two, neither of which rounds (Sterbenz's lemma)."""
    least, most = float(reward.min()), float(reward.max())
    origin = least if 0 < most / 2 <= least else most if most <= least / 2 < 0 else 0.0
    size = max(most - origin, origin - least)
    unit = math.ldexp(0.5, math.frexp(size)[1]) if size else 1.0
    return (reward - origin) / unit, Scale(origin, unit, most / unit - least / unit)


class DoubleDouble(NamedTuple):
    """A vector held as the unrounded sum ``high + low``."""

    high: Floats
    low: Floats

    def plus(self, change: Floats) -> "DoubleDouble":
        """The sum with an ordinary vector."""
        high, error = _two_sum.py_func(self.high, change)  # type: ignore[attr-defined]
        return DoubleDouble(*_two_sum.py_func(high, self.low + error))  # type: ignore[attr-defined]


@leaf
def _two_sum(a: float, b: float) -> tuple[float, float]:
    """Knuth's error-free sum."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@leaf
def _two_product(a: float, b: float) -> tuple[float, float]:
    """Dekker's error-free product."""
    a_high, b_high = a * 134217729, b * 134217729
    a_high, b_high = a_high - (a_high - a), b_high - (b_high - b)
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


@leaf
def _advantages(
    rows: SparseRows,
    reward: Floats,
    gain: Floats,
    bias: DoubleDouble,
    out: Floats,
    variation: Floats,
) -> None:
    state_ptr, indptr, indices, data = rows
    high, low = bias
    for state in range(len(high)):
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            total, rest = _two_sum(reward[pair], -gain[state])
            size = rest - rest
            for entry in range(unsigned(indptr[pair]), unsigned(indptr[pair + 1])):
                target = unsigned(indices[entry])
                step, step_error = _two_sum(high[target], -high[state])
                fine, fine_error = _two_sum(low[target], -low[state])
                step, join_error = _two_sum(step, fine)
                term, term_error = _two_product(data[entry], step)
                total, sum_error = _two_sum(total, term)
                small = step_error + fine_error + join_error
                rest += sum_error + term_error + data[entry] * small
                size += abs(term)
            out[pair] = total + rest
            variation[pair] = size


def advantages(
    rows: SparseRows, reward: Floats, gain: Floats, bias: DoubleDouble, precision: Precision
) -> tuple[Floats, Floats]:
    """For each pair, ``r - g(s) + drift of h`` and the variation ``sum of p |h(s') - h(s)|``.

    The first is also the reward of a model with the same policies, whose gain is less by g and
    whose bias is less by h. Solving that one refines an answer.
    """
    out, variation = np.empty_like(reward), np.empty_like(reward)
    precision.run(_advantages)(rows, reward, gain, bias, out, variation)
    return out, variation


@leaf
def _largest(values: Floats, bounds: Ints, places: Ints) -> None:
    for run in range(len(places)):
        best = bounds[run]
        for place in range(best + 1, bounds[run + 1]):
            best = place if values[unsigned(place)] > values[unsigned(best)] else best
        places[run] = best


def argmax_per_row(values: Floats, bounds: Ints) -> Ints:
    """The place of the first maximum within each run ``bounds[i]:bounds[i + 1]``."""
    if len(bounds) == 2:
        return np.array([values.argmax()])
    places = np.empty(len(bounds) - 1, np.int64)
    find = interpreted(_largest) if values.dtype == object else _largest
    find(frozen(values.view()), frozen(bounds.view()), places)
    return places


def outflows(rows: SparseRows) -> Floats:
    """The probability that each pair changes the state."""
    moves = rows.indices != row_indices(rows.indptr[rows.state_ptr])
    return np.add.reduceat(np.where(moves, rows.data, 0), rows.indptr[:-1])
