"""Error bounds for an optimal gain that differs from state to state.

From below, the gain is bounded by evaluating a policy. From above, it is bounded by any *excessive*
function u (Dynkin, 1963), which is one that satisfies::

    u >= P u for every action,    u >= the gain of each end component, on that component

The computed gain meets these inequalities only up to rounding, so it is perturbed until they hold.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from cesaro._numerics.bellman_residuals import drifts
from cesaro._numerics.precision import DOUBLE, Precision, PrecisionLost
from cesaro._numerics.sparse_rows import SparseRows
from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.chains.poisson import stopped_equations, times_to_stop
from cesaro.planning._solver.communicating import solve_shortest_path
from cesaro.planning._solver.gauss_seidel import SolverIterate, bound_gains, level_drifts
from cesaro.planning._solver.quotient import Nodes, StoppingModel, terminal_payoff_model
from cesaro.planning._solver.types import LARGE, SMALL, GainBounds, Tolerance
from cesaro.planning.structure.end_components import decompose

_QUICK_ABSORPTION = 1000
"""If the best policy stops within this many steps, near-optimal ones probably stop soon too."""


def _level_maxima(values: Floats, precision: Precision) -> Floats:
    """Group values that are equal up to rounding into *levels*, and return each level's maximum."""
    ranked = np.sort(values)
    is_last: Bools = np.append(ranked[1:] - ranked[:-1] > precision.power(-0.8), True)
    return ranked[is_last]


def gain_drifts(
    rows: SparseRows, gain: Floats, precision: Precision, relative: bool = False
) -> tuple[Floats, Floats]:
    """Each pair's expected change of gain, and the size below which that change counts as a tie.

    In float64 that size is 1e-12, or if `relative` that share of the gains concerned. But where
    the changes run continuously through it, as when gains span many decades, small losses at many
    steps would add up. On all but small models, only a few rounding errors then count as a tie.
    """
    slope, noise = np.empty((2, len(rows.indptr) - 1), rows.data.dtype)
    tie, compute = precision.power(-0.75), precision.run(level_drifts)
    compute(rows, gain, tie * (not relative), tie * relative, slope, noise)
    if rows.n_states > SMALL and ((slope < -noise) & (slope > -30 * noise)).any():
        compute(rows, gain, 0 * tie, 32 * precision.eps, slope, noise)
    return slope, noise


def keeps_gain(rows: SparseRows, gain: Floats, precision: Precision) -> Bools:
    """Which pairs do not lower the expected gain."""
    if gain.min() == gain.max():
        return np.ones(len(rows.indptr) - 1, np.bool_)
    slope, noise = gain_drifts(rows, gain, precision)
    return slope >= -noise


def policy_gain(
    rows: SparseRows, pairs: Ints, stays: Bools, gain: Floats, time: Floats, allowed: float,
    precision: Precision,
) -> tuple[Floats, float]:  # fmt: skip
    """The gain of a policy that is absorbed in the states `stays`, and a bound on its error.

    The estimate `gain` is exact in those states. Elsewhere its error is at most its largest drift
    times the expected time to absorption. The estimate `time` bounds that time if it has a negative
    drift everywhere. If the resulting error exceeds `allowed`, the policy is evaluated exactly.
    """
    moving, time = np.flatnonzero(~stays), np.where(stays, 0, time)
    if not len(moving):
        return gain, 0
    longest, rounding = np.abs(time).max(), 32 * precision.eps
    descent = -drifts(rows, moving, pairs, time, precision).max() - rounding * longest
    loss = np.abs(drifts(rows, moving, pairs, gain, precision)).max() + rounding
    if time.min() >= 0 and loss * longest < allowed * descent:
        return gain, loss * longest / descent
    equations = stopped_equations(rows.moves(pairs, np.flatnonzero(stays)), precision)
    if not stays[equations.blocks.closed[equations.blocks.label]].all():
        raise PrecisionLost("the best policy is hidden by rounding")
    longest = times_to_stop(equations).max()
    steps = min(longest, len(pairs)) if equations.factors else 100 * longest
    return equations.solve(np.where(stays, gain, 0)), 8 * precision.eps * (1 + steps)


def _excessive_majorant(
    model: StoppingModel, bonus: float, precision: Precision, near: GainBounds | None
) -> Floats:
    """An upper bound on any policy's payoff from each state, in a model with no end component.

    An advantage below the rounding error can add up over many steps. So every step is paid a
    `bonus` that exceeds the rounding error, and the optimal value of that problem is excessive.
    `near` is the solution without the bonus, to start from.
    """
    reward = np.where(model.origin < 0, model.reward, 2 * bonus)
    problem = model.rows, reward, Tolerance(bonus, bonus), precision
    start, guess = (near.choice, near.bias.high) if near else (model.start, None)
    found = solve_shortest_path(*problem, start, end=0, bounds=model.bounds, guess=guess)
    return found.bias.high[model.node] + bonus


def _merge_levels(
    rows: SparseRows, level: Ints, payoff: Floats, precision: Precision
) -> StoppingModel:
    """The quotient that merges the states of each level, which can only raise their values.

    It is often tiny, and it has none of the long walks among states of equal gain.
    """
    keep, least, size = np.ones(len(rows.indptr) - 1, np.bool_), payoff.min(), level.max() + 1
    while True:
        best = precision.zeros(size) + least
        np.maximum.at(best, level, payoff)
        nodes = Nodes(level + 1, np.arange(1, size + 1), size + 1, None)
        model = terminal_payoff_model(rows, keep, nodes, best, precision)
        count, loop, _ = decompose(*model.rows[:3], model.origin >= 0)
        if not count:
            return model
        alone = loop[1:] < 0
        level = np.where(alone, count + alone.cumsum() - 1, loop[1:])[level]
        size = count + np.count_nonzero(alone)


def _concave_majorant(
    model: StoppingModel, level: Ints, maxima: Floats, margin: float
) -> Floats | None:
    """Try to make the gain excessive by adding a concave function of it, at most `margin` in size.

    Under optimal actions the gain is a martingale, up to rounding. By Jensen's inequality a concave
    function of it has a negative drift, which exceeds the rounding error if the levels are far
    enough apart. The curvature is greatest at both ends, where levels lie closest. `maxima` holds
    the gain of each level. The result is checked on every row, and None is returned if the check
    fails.
    """
    crowded = margin * (maxima[1:] - maxima[:-1]).min(initial=1) < DOUBLE.eps
    if crowded:
        return None
    concave = 1 + (maxima - maxima[0]) ** 0.25 + (maxima[-1] - maxima) ** 0.25
    bias = np.zeros(len(model.start))
    bias[model.node] = (maxima + margin / 4 * concave)[level]
    return bias[model.node] if _is_excessive(model, bias) else None


def _is_excessive(model: StoppingModel, values: Floats) -> bool:
    """Whether no row of the model has a positive ``reward + drift``, allowing for rounding."""
    group, bounds = np.zeros(len(values), np.int64), np.zeros((2, 1))
    now = SolverIterate(group, group, values, values, values, model.start)
    bound_gains(model.rows, model.reward, now, DOUBLE.eps, bounds[0], bounds[1])
    # The check would not see a product that underflows.
    return bool(bounds[1, 0] <= 0 and model.rows.data.min() >= 1e-200)


def _majorants(
    rows: SparseRows, gain: Floats, payoff: Floats, model: StoppingModel, best: GainBounds,
    margin: float, precision: Precision,
) -> Iterator[Floats | None]:  # fmt: skip
    """Excessive functions that may be within `margin` of the gain, cheapest first."""

    def with_bonus(model: StoppingModel, exponent: float, near: GainBounds | None) -> Floats | None:
        bonus = precision.power(max(exponent, -0.85) if precision.digits else exponent)
        with suppress(PrecisionLost):
            return _excessive_majorant(model, bonus, precision, near)
        return None

    maxima, large = _level_maxima(gain, precision), rows.n_states > LARGE and not precision.digits
    # With few levels, merging them gives a tiny model, which is the cheapest to solve.
    many_levels = large and 4 * len(maxima) > rows.n_states
    if many_levels and (longest := best.time.max()) < _QUICK_ABSORPTION:
        # Under the best policy the time left falls by 1 a step, which outweighs rounding.
        values = best.bias.high + min(margin / longest, 1e-12) * best.time
        yield values[model.node] if _is_excessive(model, values) else None
        yield with_bonus(model, -0.8, best)
    level = maxima.searchsorted(gain)
    if not precision.digits:
        yield _concave_majorant(model, level, maxima, margin)
    if many_levels:
        yield with_bonus(model, -1.5, best)
    merged = _merge_levels(rows, level, payoff, precision)
    yield with_bonus(merged, -0.85, None)
    yield with_bonus(merged, -1.5, None)
    if not many_levels:
        yield with_bonus(model, -1.5, best if large else None)


def optimality_gap_bound(
    rows: SparseRows, gain: Floats, payoff: Floats, model: StoppingModel, best: GainBounds,
    tolerance: Tolerance, precision: Precision,
) -> float:  # fmt: skip
    """A bound on how much any policy's gain exceeds `gain`.

    `payoff` is the reward for stopping in each state, `model` the stopping problem with only the
    end components merged, and `best` its solution. If no bound is within `tolerance`, raise
    `PrecisionLost`.
    """
    for majorant in _majorants(rows, gain, payoff, model, best, tolerance.goal / 2, precision):
        if majorant is not None and (excess := (majorant - gain).max()) <= tolerance.limit:
            return max(excess, 0)
    raise PrecisionLost("a better policy cannot be ruled out")
