"""Relative value iteration (White, 1963), with Hastings's elimination of actions (1976).

Each step computes, and then applies with a `damping` factor::

    residual(s) = max over actions of (reward + drift of bias)
    bias += damping * (residual - gain)

The optimal gain lies between the least and the greatest residual, and `gain` is their midpoint.
The method is abandoned as soon as its observed rate of convergence predicts too many steps.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from cesaro._numerics.bellman_residuals import drift
from cesaro._numerics.double_double import DoubleDouble
from cesaro._numerics.precision import Precision
from cesaro._numerics.sparse_rows import SparseRows, argmax_per_row, outflows, unsigned
from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import INTERPRETED, leaf
from cesaro.planning._solver.types import SMALL, GainBounds, Tolerance

_MOST_STEPS = 400
_FEW_STEPS = 50
"""If fewer steps than this are allowed, the method runs only from a warm start, and undamped."""
_EARLY_STEPS = 48
"""For this many steps, progress is judged by the residuals' standard deviation, not their span."""
_DAMPING = 0.7
_WARM_UP_STEPS = 30


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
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
def _bellman_step(
    rows: SparseRows, reward: Floats, bias: Floats, upper_value: Floats, rise: float, choice: Ints,
    residual: Floats,
) -> None:  # fmt: skip
    """Write each state's residual and greedy pair, skipping the pairs that cannot be greedy.

    `rise` is the sum, over the steps so far, of the largest increase of `bias`. A pair's value
    ``reward + P bias`` is therefore at most its entry of `upper_value` plus `rise`.
    """
    scattered = len(rows.data) > 8 * len(bias)
    for state in range(len(bias)):
        if scattered and not INTERPRETED:
            coming = choice[min(state + 12, len(bias) - 1)]
            first, last = rows.indptr[unsigned(coming)], rows.indptr[unsigned(coming + 1)] - 1
            prefetch(rows.indices, first)
            prefetch(rows.indices, last)
            prefetch(rows.data, first)
            prefetch(rows.data, (first + last) >> 1)
            prefetch(rows.data, last)
        old_pair = choice[state]
        best = reward[unsigned(old_pair)] + drift(rows, old_pair, bias, state)[0]
        offset = bias[state] - rise
        upper_value[unsigned(old_pair)] = best + offset
        for pair in range(rows.state_ptr[state], rows.state_ptr[state + 1]):
            if upper_value[unsigned(pair)] > best + offset:
                value = reward[unsigned(pair)] + drift(rows, pair, bias, state)[0]
                upper_value[unsigned(pair)] = value + offset
                if value > best:
                    best, choice[state] = value, pair
        residual[state] = best


def relative_value_iteration(
    rows: SparseRows, reward: Floats, bounds: Ints, tolerance: Tolerance, precision: Precision,
    guess: Floats | None = None, persist: bool = False, policy: Ints | None = None,
    hopeless: Callable[[], bool] | None = None,
) -> GainBounds | None:  # fmt: skip
    """Solve each closed group of states ``bounds[i]:bounds[i + 1]``, or return None if too slow.

    The bounds on the gain hold on any model, so a model that mixes quickly needs no graph analysis.
    `guess` is a bias to start from. `persist` allows more steps, for when elimination has failed.
    If the array `policy` is given, some damped steps are taken whatever their progress, and it
    receives their greedy pairs. `hopeless` is asked when the bounds stall, and may end the run.
    """
    # Elimination is costlier when rows are long, so more steps are then worth trying first.
    n, length = rows.n_states, len(rows.data) / len(reward)
    allowed = _MOST_STEPS if persist else min(15 * length**2, _MOST_STEPS)
    cold_start = guess is None and policy is None
    if n <= SMALL or precision.digits or (cold_start and allowed < _FEW_STEPS):
        return None
    choice, sizes = argmax_per_row(reward, rows.state_ptr), bounds[1:] - bounds[:-1]
    least_steps, damping = 6 if persist else 1, 1.0
    if policy is not None:
        policy[:], choice = choice, policy
        least_steps, damping, allowed = _WARM_UP_STEPS, 0.85, _FEW_STEPS
    if guess is None:
        bias, upper_value, residual = np.zeros(n), reward.copy(), reward[choice]
    else:
        bias, upper_value, residual = guess.copy(), np.full(len(reward), np.inf), np.empty(n)
        _bellman_step(rows, reward, bias, upper_value, 0.0, choice, residual)
    rise, widths, deviations = 0.0, [], []
    for steps in range(1, 4 * _MOST_STEPS):
        lower, upper = _extremes(residual, bounds)
        gain = (lower + upper) / 2
        widths.append(width := float((upper - lower).max()))
        if width <= tolerance.goal:
            terms = int((rows.indptr[1:] - rows.indptr[:-1]).max()) + 4 * steps
            noise = precision.eps * terms * (2 * np.abs(bias).max() + rise + 4)
            if width + 2 * noise <= tolerance.limit:
                exact_bias = DoubleDouble(bias, 0 * bias)
                return GainBounds(gain, lower - noise, upper + noise, exact_bias, choice)
            if not 4 * noise < tolerance.limit:
                return None
        residual -= gain if len(gain) == 1 else gain.repeat(sizes)
        if len(widths) <= _EARLY_STEPS:
            # Early on, a few states dominate the span, so the deviation predicts the rate better.
            variance = np.einsum("i,i", residual, residual) / n - (residual.sum() / n) ** 2
            deviations.append(math.sqrt(max(variance, 0)))
        else:
            allowed = _MOST_STEPS
        progress = deviations if len(widths) <= _EARLY_STEPS else widths
        factor = max(width / tolerance.goal, 1)
        if hopeless and len(widths) > 2 and width > 0.75 * widths[-2] and hopeless():
            return None
        if len(widths) > least_steps and _steps_left(progress, factor) > allowed:
            if damping != 1 or allowed < _FEW_STEPS:
                return None
            # The model may be periodic, which calls for shorter steps, or lazy, for longer ones.
            damping = _DAMPING / (outflows(rows).max() if persist else 1)
            widths, deviations = widths[-1:], deviations[-1:] if progress is deviations else [width]
        bias += residual if damping == 1 else damping * residual
        rise += damping * width / 2
        _bellman_step(rows, reward, bias, upper_value, rise, choice, residual)
    return None


def _extremes(values: Floats, bounds: Ints) -> tuple[Floats, Floats]:
    """The least and the greatest value of each group. For one group, `min` and `max` are faster."""
    if len(bounds) == 2:
        return values.min(keepdims=True), values.max(keepdims=True)
    return np.minimum.reduceat(values, bounds[:-1]), np.maximum.reduceat(values, bounds[:-1])


def _steps_left(sizes: list[float], factor: float) -> float:
    """Predict the steps until `sizes` shrinks by `factor`, from its rate over its second half."""
    steps = len(sizes) // 2
    before, now = sizes[-1 - steps], sizes[-1]
    if not 0 < now < before:
        return math.inf
    return steps * math.log(factor) / math.log(before / now)
