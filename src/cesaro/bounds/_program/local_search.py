"""A local search for the confusing model about which given rates gather the least information.

It iterates the optimality conditions of the problem for a fixed policy. If `occupancy` is the
policy's stationary law in the confusing model, then each pair is tilted by the multiplier

    price * occupancy / rate,

with one `price` for all pairs, set so that ``occupancy @ rises = occupancy @ slacks``. The next
potential is the bias of the tilted model. If transitions cannot change, one step is exact.
"""

import numpy as np
from scipy import optimize

from cesaro._util.arrays import Floats, Ints
from cesaro._util.budget import product_cost
from cesaro.bounds._program.minor import Cut, Minor

_LEAK = 2e-14
"""The chance of stopping at each step, which keeps the equations of any chain solvable."""

_MOST_STEPS = 20
_STEP_LENGTHS = np.array([1, 0.4, 0.1, 0.01])


def cheapest_cut(minor: Minor, potential: Floats, divergences: Floats, rates: Floats) -> Cut:
    """The cut at a potential that takes, in each node, the pair of the least information."""
    pairs = np.lexsort((rates * divergences, minor.pair_node))[minor.node_ptr[:-1]]
    return Cut(potential, pairs, divergences[pairs])


def information(cut: Cut, rates: Floats) -> float:
    """The left side of the cut, which is inf if its model does not exist."""
    return float(rates[cut.pairs] @ cut.divergences)


def descend(minor: Minor, routes: Ints, cut: Cut, rates: Floats, tolerance: float) -> Cut:
    """Improve a cut that has a pair for each node, while that lowers its information.

    Args:
        minor: The minor.
        routes: ``[target, node]``, the pair that each node plays on the cheapest way to a target.
        cut: Where to start.
        rates: A positive rate for each pair.
        tolerance: The accuracy to which it matters whether the information is under 1.
    """
    for _ in range(_MOST_STEPS):
        target = _step(minor, routes, cut, rates)
        potentials = cut.potential + np.outer(_STEP_LENGTHS, target - cut.potential)
        if not np.isfinite(potentials).all():
            break
        divergences = minor.divergences(potentials, minor.slacks(potentials)).divergence
        totals = np.minimum.reduceat(rates * divergences, minor.node_ptr[:-1], axis=1).sum(axis=1)
        best, before = totals.argmin(), information(cut, rates)
        if not totals[best] < before:
            break
        cut = cheapest_cut(minor, potentials[best], divergences[best], rates)
        if before - totals[best] < max(tolerance / 100, abs(1 - totals[best]) / 20):
            break
    return cut


def _step(minor: Minor, routes: Ints, cut: Cut, rates: Floats) -> Floats:
    """The potential that one round of the optimality conditions leads to."""
    n_nodes, pairs = minor.n_nodes, cut.pairs
    minor.budget.spend(1e-3 + 2 * product_cost(n_nodes, n_nodes) + 3e-5 * n_nodes)
    potential, identity = cut.potential[None], np.eye(n_nodes)
    values, slacks = minor.state_potentials(potential), minor.slacks(potential)[0]
    multipliers = minor.divergences(potential, slacks[None, pairs], pairs).multiplier[0]
    # A pair that cannot rise by its slack is tilted strongly, and one with no slack is left alone.
    multipliers = np.minimum(multipliers, 1e3 / slacks[pairs].clip(1e-300)) * (slacks[pairs] > 0)
    tilted = minor.alternatives.tilt(minor.pairs[pairs], values, multipliers[None])
    costliest = (rates[pairs] * cut.divergences).argmax()
    equations = identity - (1 - _LEAK) * minor.tilted_transitions(pairs, tilted)
    occupancy = np.linalg.solve(equations.T, identity[costliest])
    occupancy = np.where(occupancy > 1e-10 * occupancy.max(), occupancy / occupancy.max(), 0)
    needed = occupancy @ slacks[pairs]
    if not needed > 0:
        return cut.potential
    # The root's equation is left out, so that the pair with the most to do absorbs any error.
    root = (occupancy * slacks[pairs]).argmax()
    pairs = np.where(occupancy > 0, pairs, routes[root])
    shares = occupancy / rates[pairs]

    def shortfall(log_price: float) -> float:
        nonlocal tilted
        multipliers = np.minimum(np.exp(log_price) * shares, 1e6 / needed)
        tilted = minor.alternatives.tilt(minor.pairs[pairs], values, multipliers[None])
        return float(1 - occupancy @ tilted.rise[0] / needed)

    low = high = np.log(max(multipliers[root], 1e-9 / needed) / shares[root])
    for reach in 0.1 * 4.0 ** np.arange(6):
        if shortfall(low - reach) > 0 > shortfall(high + reach):
            shortfall(optimize.brentq(shortfall, low - reach, high + reach, xtol=1e-10))
            break
    equations = identity - (1 - _LEAK) * minor.tilted_transitions(pairs, tilted)
    surplus = tilted.rise[0] - (minor.gaps + minor.drift @ cut.potential)[pairs]
    equations[root], surplus[root] = identity[root], 0
    moved: Floats = cut.potential + np.linalg.solve(equations, surplus)
    return moved - moved[0]  # type: ignore[no-any-return]
