"""The optimal gain where it differs by state: which pairs keep it, and proofs of its value."""

from contextlib import suppress

import numpy as np

from cesaro._numerics.precision import DOUBLE, Precision, PrecisionLost
from cesaro._numerics.sparse_rows import SparseRows
from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.chains.poisson import stopped_equations, times_to_stop
from cesaro.planning._solver.communicating import solve_shortest_path
from cesaro.planning._solver.gauss_seidel import SolverIterate, bound_gains, drifts, level_drifts
from cesaro.planning._solver.quotient import Nodes, StoppingModel, terminal_payoff_model
from cesaro.planning._solver.types import Tolerance
from cesaro.planning.structure.end_components import decompose


def gain_levels(values: Floats, precision: Precision) -> tuple[Ints, Floats]:
    """Sort values of order one into levels that rounding cannot blur; give each level's top."""
    ranked = np.sort(values)
    tops = ranked[np.append(ranked[1:] - ranked[:-1] > precision.power(-0.8), True)]
    return tops.searchsorted(values), tops


def gain_drifts(rows: SparseRows, gain: Floats, precision: Precision) -> tuple[Floats, Floats]:
    """Each pair's expected change of gain, and how much of that rounding could explain."""
    slope, crossing = np.empty((2, len(rows.indptr) - 1), rows.data.dtype)
    precision.run(level_drifts)(rows, gain, precision.power(-0.8), slope, crossing)
    return slope, crossing * precision.power(-0.75)


def keeps_gain(rows: SparseRows, gain: Floats, precision: Precision) -> tuple[Bools, Bools]:
    """Which pairs lose no gain in expectation, and which raise it."""
    slope, noise = gain_drifts(rows, gain, precision)
    return slope >= -noise, slope > noise


def policy_gain(
    rows: SparseRows, pairs: Ints, stays: Bools, gain: Floats, time: Floats, allowed: float,
    precision: Precision,
) -> tuple[Floats, float]:  # fmt: skip
    """The gain of a policy that ends in the states `stays`, and a bound on its error.

    The guess `gain` is exact in those states. It is off by at most its largest drift times the
    time to get there, which the guess `time` bounds if it falls at every step. Where that is more
    than `allowed`, the policy is evaluated afresh.
    """
    moving, time = np.flatnonzero(~stays), np.where(stays, 0, time)
    if not len(moving):
        return gain, 0
    longest, rounding = np.abs(time).max(), 32 * precision.eps
    pace = -drifts(rows, moving, pairs, time, precision).max() - rounding * longest
    loss = np.abs(drifts(rows, moving, pairs, gain, precision)).max() + rounding
    if time.min() >= 0 and loss * longest < allowed * pace:
        return gain, loss * longest / pace
    equations = stopped_equations(rows.moves(pairs, np.flatnonzero(stays)), precision)
    if not stays[equations.blocks.closed[equations.blocks.label]].all():
        raise PrecisionLost("the best policy is hidden by rounding")
    longest = times_to_stop(equations).max()
    steps = min(longest, len(pairs)) if equations.tape else 100 * longest
    return equations.solve(np.where(stays, gain, 0)), 8 * precision.eps * (1 + steps)


def _ceiling(model: StoppingModel, bonus: float, precision: Precision) -> Floats:
    """For each state, a bound on the payoff of any policy, in a model with no end component.

    An advantage too small to see can add up over a long wait. So each move is paid a bonus that
    outweighs rounding. The value of that problem is excessive, and hence an upper bound.
    """
    reward = np.where(model.origin < 0, model.reward, 2 * bonus)
    problem = model.rows, reward, Tolerance(bonus, bonus), precision, model.start
    return solve_shortest_path(*problem, end=0, bounds=model.bounds).bias.high[model.node] + bonus


def _merge_levels(
    rows: SparseRows, level: Ints, payoff: Floats, precision: Precision
) -> StoppingModel:
    """The model in which states of one level are one node, which can only raise their values.

    It is often tiny, and the long waits among states that are equally good are gone from it.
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
    model: StoppingModel, level: Ints, tops: Floats, room: float
) -> Floats | None:
    """An excessive function at most `room` above the levels' `tops`, if a concave bend gives one.

    Under the best pairs the gain is a martingale, up to rounding. A concave function of it falls
    on average (Jensen), by more than rounding if the levels are far enough apart. The bend is
    sharpest at the ends, where rare events crowd them. Only the check of each row is trusted.
    """
    crowded = room * (tops[1:] - tops[:-1]).min(initial=1) < DOUBLE.eps
    # The check would not see a product that underflows.
    if crowded or model.rows.data.min() < 1e-200:
        return None
    bend = 1 + (tops - tops[0]) ** 0.25 + (tops[-1] - tops) ** 0.25
    bias = np.zeros(len(model.start))
    bias[model.node] = (tops + room / 4 * bend)[level]
    group, bounds = np.zeros(len(bias), np.int64), np.zeros((2, 1))
    now = SolverIterate(group, group, bias, bias, bias, model.start)
    bound_gains(model.rows, model.reward, now, DOUBLE.eps, bounds[0], bounds[1])
    return bias[model.node] if bounds[1, 0] <= 0 else None


def optimality_gap_bound(
    rows: SparseRows, gain: Floats, payoff: Floats, unmerged: StoppingModel, target: Tolerance,
    precision: Precision,
) -> float:  # fmt: skip
    """A bound, within `target`, on what any policy earns above `gain`. Cheap proofs come first."""
    level, tops = gain_levels(gain, precision)
    ceiling = None if precision.digits else _concave_majorant(unmerged, level, tops, target.aim / 2)
    if ceiling is not None and (found := (ceiling - gain).max()) <= target.aim:
        return max(found, 0)
    merged = _merge_levels(rows, level, payoff, precision)
    for model, exponent in (merged, -0.85), (merged, -1.5), (unmerged, -1.5):
        if exponent < -1 and precision.digits:
            exponent = -0.85
        with suppress(PrecisionLost):
            found = (_ceiling(model, precision.power(exponent), precision) - gain).max()
            if found <= target.need:
                return max(found, 0)
    raise PrecisionLost("a better policy cannot be ruled out")
