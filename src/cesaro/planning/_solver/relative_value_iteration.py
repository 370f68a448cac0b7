"""Relative value iteration, for as long as it shrinks the bounds on the gain quickly."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from cesaro._numerics.precision import Precision
from cesaro._numerics.sparse_rows import (
    DoubleDouble,
    SparseRows,
    argmax_per_row,
    outflows,
    unsigned,
)
from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf
from cesaro.planning._solver.gauss_seidel import drift
from cesaro.planning._solver.types import SMALL, GainBounds, Tolerance

_MOST_STEPS = 400
_BRIEF = 50
"""With less patience than this, only a guess is worth a try, and there is none with damping."""
_EARLY = 48
_DAMPED = 0.7


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask the processor to fetch ``array[index]`` ahead of its use. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # Read, keep near, as data.
        kind = cgutils.ir.FunctionType(
            cgutils.ir.VoidType(), [address.type, *(flag.type for flag in flags)]
        )
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [address, *flags])
        return context.get_dummy_value()

    return types.void(array, types.int64), emit


@leaf
def _back_up(
    rows: SparseRows, reward: Floats, bias: Floats, ceiling: Floats, rise: float, choice: Ints,
    residual: Floats,
) -> None:  # fmt: skip
    """One step of value iteration, which skips the pairs that cannot be best (Hastings, 1976).

    `rise` sums the largest increase of `bias` over the steps so far, so ``ceiling + rise`` bounds
    each pair's value from above.
    """
    scattered = len(rows.data) > 8 * len(bias)
    for state in range(len(bias)):
        if scattered:
            coming = choice[min(state + 12, len(bias) - 1)]
            first, last = rows.indptr[unsigned(coming)], rows.indptr[unsigned(coming + 1)] - 1
            _prefetch(rows.indices, first)
            _prefetch(rows.indices, last)
            _prefetch(rows.data, first)
            _prefetch(rows.data, (first + last) >> 1)
            _prefetch(rows.data, last)
        held = choice[state]
        best = reward[unsigned(held)] + drift(rows, held, bias, state)[0]
        offset = bias[state] - rise
        ceiling[unsigned(held)] = best + offset
        for pair in range(rows.state_ptr[state], rows.state_ptr[state + 1]):
            if ceiling[unsigned(pair)] > best + offset:
                value = reward[unsigned(pair)] + drift(rows, pair, bias, state)[0]
                ceiling[unsigned(pair)] = value + offset
                if value > best:
                    best, choice[state] = value, pair
        residual[state] = best


def relative_value_iteration(
    rows: SparseRows, reward: Floats, bounds: Ints, target: Tolerance, precision: Precision,
    guess: Floats | None = None, patient: bool = False,
) -> GainBounds | None:  # fmt: skip
    """Certify the gain of each closed group of states, or give up as soon as that looks slow.

    The bounds hold on any model, so one that mixes quickly needs no look at its graph.
    """
    # The other methods cost the more steps, the longer the rows that they must eliminate.
    n, length = rows.n_states, len(rows.data) / len(reward)
    patience = _MOST_STEPS if patient else min(15 * length**2, _MOST_STEPS)
    if n <= SMALL or precision.digits or (patience < _BRIEF and guess is None):
        return None
    choice, sizes = argmax_per_row(reward, rows.state_ptr), bounds[1:] - bounds[:-1]
    if guess is None:
        bias, ceiling, residual = np.zeros(n), reward.copy(), reward[choice]
    else:
        bias, ceiling, residual = guess.copy(), np.full(len(reward), np.inf), np.empty(n)
        _back_up(rows, reward, bias, ceiling, 0.0, choice, residual)
    rise, damping, widths, bulks = 0.0, 1.0, [], []
    for steps in range(1, 4 * _MOST_STEPS):
        lower, upper = _extremes(residual, bounds)
        gain = (lower + upper) / 2
        widths.append(width := float((upper - lower).max()))
        if width <= target.aim:
            terms = int((rows.indptr[1:] - rows.indptr[:-1]).max()) + 4 * steps
            noise = precision.eps * terms * (2 * np.abs(bias).max() + rise + 4)
            if width + 2 * noise <= target.need:
                return GainBounds(
                    gain, lower - noise, upper + noise, DoubleDouble(bias, 0 * bias), choice
                )
            if not 4 * noise < target.need:
                return None
        residual -= gain if len(gain) == 1 else gain.repeat(sizes)
        if len(widths) <= _EARLY:
            # At first a few extreme states hold the bounds apart, and the bulk tells more.
            variance = np.einsum("i,i", residual, residual) / n - (residual.sum() / n) ** 2
            bulks.append(math.sqrt(max(variance, 0)))
        else:
            patience = _MOST_STEPS
        progress, factor = bulks if len(widths) <= _EARLY else widths, max(width / target.aim, 1)
        if len(widths) > (6 if patient else 1) and _steps_left(progress, factor) > patience:
            if damping != 1 or patience < _BRIEF:
                return None
            # The model may be periodic, which calls for shorter steps, or lazy, for longer ones.
            damping = _DAMPED / (outflows(rows).max() if patient else 1)
            widths, bulks = widths[-1:], bulks[-1:] if progress is bulks else [width]
        bias += residual if damping == 1 else damping * residual
        rise += damping * width / 2
        _back_up(rows, reward, bias, ceiling, rise, choice, residual)
    return None


def _extremes(values: Floats, bounds: Ints) -> tuple[Floats, Floats]:
    """The least and the greatest value of each group. A plain reduction is much the faster."""
    if len(bounds) == 2:
        return values.min(keepdims=True), values.max(keepdims=True)
    return np.minimum.reduceat(values, bounds[:-1]), np.maximum.reduceat(values, bounds[:-1])


def _steps_left(sizes: list[float], factor: float) -> float:
    """The steps that it takes to shrink by `factor`, at the rate seen over the last half."""
    steps = len(sizes) // 2
    before, now = sizes[-1 - steps], sizes[-1]
    if not 0 < now < before:
        return math.inf
    return steps * math.log(factor) / math.log(before / now)
