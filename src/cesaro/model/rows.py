"""Checking transition rows, and putting them in one canonical sparse form."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cesaro._util.arrays import Floats, Ints, row_indices, sizes_to_indptr
from cesaro.errors import ModelError

ROW_TOLERANCE = 2e-6
"""How far from 1 a row's sum may be and still count as rounding noise, float32's included."""

_NOT_RATES = "if these are rates, do not scale them: use MDP.from_rates, or a table's column rate"

Describe = Callable[[int], str]
"""Names a pair in a message."""


class Outcomes(NamedTuple):
    """What can follow each pair: pair i owns the entries ``indptr[i]:indptr[i + 1]``.

    A successor stands more than once in a row when it can come with different rewards.
    """

    indptr: Ints
    next_state: Ints
    probability: Floats
    reward: Floats


def numbers(name: str, values: ArrayLike) -> NDArray[Any]:
    """`values` as an array of real numbers, in its own precision."""
    try:
        if np.ma.is_masked(values):
            values = np.ma.filled(np.ma.asarray(values, np.float64), np.nan)
        array = np.asarray(values)
        return array if array.dtype.kind in "fiub" else array.astype(object).astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"{name} is not a rectangular array of real numbers: {error}") from None


def whole_numbers(name: str, values: ArrayLike) -> Ints:
    """A copy of `values` as a vector of integers."""
    array = numbers(name, values)
    if array.ndim == 1 and array.dtype.kind == "i":
        return array.astype(np.int64)
    if array.ndim != 1 or not np.all((np.abs(array) < 2.0**63) & (array == np.trunc(array * 1.0))):
        raise ModelError(f"{name} should be a vector of whole numbers")
    return array.astype(np.int64)


def row_of(indptr: Ints, entry: int) -> int:
    """The CSR row in which an entry lies."""
    return int(np.searchsorted(indptr, entry, side="right")) - 1


def clean_probabilities(indptr: Ints, values: NDArray[Any], describe: Describe) -> Floats:
    """A float64 copy in which the tiny negatives left by ``1 - sum(others)`` are zero."""
    noise = 4 * np.finfo(np.float32 if values.dtype == np.float32 else np.float64).eps
    bad = ~((values >= -noise) & np.isfinite(values))
    if bad.any():
        entry = int(bad.argmax())
        where = describe(row_of(indptr, entry))
        row = values[slice(*indptr[row_of(indptr, entry) :][:2])]
        is_generator = abs(row.sum()) <= ROW_TOLERANCE * abs(row).sum() < np.inf
        hint = f"; {_NOT_RATES}" * bool(is_generator)
        raise ModelError(f"row ({where}) holds the probability {values[entry]:.10g}{hint}")
    return np.maximum(values, 0, dtype=np.float64)  # type: ignore[no-any-return]


def normalize(
    indptr: Ints, probability: Floats, describe: Describe, hint: str, renormalize: bool
) -> None:
    """Scale rows in place to sum to 1. Rows within rounding of 1 are left unchanged."""
    sizes = np.diff(indptr)
    sums = np.add.reduceat(probability, indptr[:-1])
    excess = np.abs(sums - 1)
    if not renormalize and (excess > ROW_TOLERANCE).any():
        row = int((excess > ROW_TOLERANCE).argmax())
        advice = hint or sum_advice(sums, "the option renormalize=True")
        raise ModelError(f"row ({describe(row)}) sums to {sums[row]:.10g}; {advice}")
    inexact = excess > (2 + np.log2(sizes)) * np.finfo(np.float64).eps
    if inexact.any():
        probability /= np.repeat(np.where(inexact, sums, 1.0), sizes)


def sum_advice(sums: Floats, option: str) -> str:
    """What to do about rows that do not sum to 1. Scaling is advised only for rounded ones."""
    if any(np.all(np.abs(sums / total - 1) <= 0.05) for total in (1, 100)):
        return f"to scale every row to 1, use {option}"
    return f"probabilities should sum to 1; {_NOT_RATES}"


def merge(
    indptr: Ints, next_state: Ints, probability: Floats, reward: Floats | None
) -> tuple[Ints, Ints, Floats, Floats | None]:
    """Sort each row, drop its zeros, and add up the entries that differ only in probability."""
    ascending = np.append(next_state[1:] > next_state[:-1], True)
    ascending[indptr[1:] - 1] = True
    if ascending.all() and probability.all():
        return indptr, next_state, probability, reward
    rows = row_indices(indptr)
    key = rows * (int(next_state.max()) + 1) + next_state
    order = np.argsort(key, kind="stable")
    if not probability.all():
        order = order[probability[order] > 0]
    is_first = np.diff(key[order], prepend=-1) != 0
    if reward is not None and not is_first.all():
        repeated = ~(is_first & np.append(is_first[1:], True))
        entries = order[repeated]
        order[repeated] = entries[np.lexsort((reward[entries], key[entries]))]
        is_first[1:] |= np.diff(reward[order]) != 0
    firsts = order[is_first]
    summed = probability[order]
    return (
        sizes_to_indptr(np.bincount(rows[firsts], minlength=len(indptr) - 1)),
        next_state[firsts],
        summed if is_first.all() else np.add.reduceat(summed, np.flatnonzero(is_first)),
        None if reward is None else reward[firsts],
    )
