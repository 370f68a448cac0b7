"""Upper bounds on the constant in polynomial time, from rates that satisfy every cut.

Suppose that a model's policy gathers information under 1. Give each node n a `share` b_n that
exceeds the information of its pair, with the shares summing to 1. If some potential w has

    rate_z k_z(w) >= b_n    for each node n, and each of its pairs z,

then no pair of that policy is raised by its slack, so the policy's gain is not above the optimum.

With one w for all the shares, this asks for ``rate_z >= 1 / k_z(w)``. It asks for much less if w
follows the shares, as an affine decision rule (Ben-Tal et al., 2004): ``w = sum of b_n w_n``, where
w_n gives more slack to the pairs of node n.
"""

import numpy as np

from cesaro._util.arrays import Floats
from cesaro._util.budget import sweep_cost
from cesaro.bounds._program.minor import Minor

_N_SHARES = 12


def affine_rule_cost(minor: Minor) -> float:
    """About how many seconds `affine_rule_rates` spends."""
    per_point = 600 * len(minor.rows.data) + 15 * minor.n_nodes * len(minor.node)
    return sweep_cost(_N_SHARES * minor.n_nodes * per_point)


def affine_rule_rates(minor: Minor, potentials: Floats) -> Floats:
    """Each pair's least sufficient rate, when ``potentials[n]`` is w_n. It is inf if none is found.

    `Minor.minorants` are concave in w for a fixed multiplier. So for b_n within an interval, it is
    enough to check the interval's ends, with the rest of the shares on each other node in turn.
    """
    n_nodes, rates = minor.n_nodes, np.empty(len(minor.pairs))
    shares = np.append(0, np.geomspace(0.25 / n_nodes, 1, _N_SHARES - 1))[:, None, None]
    for node in range(n_nodes):
        pairs = slice(*minor.node_ptr[node : node + 2])
        points = shares * potentials[node] + (1 - shares) * np.delete(potentials, node, axis=0)
        points = points.reshape(-1, n_nodes)
        slacks = (minor.gaps[pairs] + (minor.drift[pairs] @ points.T).T).clip(1e-300)
        found = minor.divergences(points, slacks, pairs)
        shape = _N_SHARES, n_nodes - 1, -1  # [share, other node, pair]
        multipliers = np.minimum(found.multiplier, 1e6 / slacks).reshape(shape)
        worst = found.divergence.reshape(shape).argmin(axis=1, keepdims=True)
        at_worst = np.take_along_axis(multipliers, worst, axis=1)
        # Each interval may use whichever of two multipliers asks for the lower rate.
        needs = []
        for choice in ((at_worst[:-1] + at_worst[1:]) / 2, multipliers[:-1].min(1, keepdims=True)):
            shared = choice.repeat(n_nodes - 1, axis=1).reshape(-1, choice.shape[2])
            low_ends = shares[:-1], slice(len(shared))
            high_ends = shares[1:], slice(n_nodes - 1, None)
            at_ends = []
            for ends, rows in (low_ends, high_ends):
                minorants = minor.minorants(points[rows], slacks[rows], shared, pairs)
                least = minorants.reshape(len(ends), n_nodes - 1, -1).min(axis=1)
                at_ends.append(np.where(least > 0, ends[:, 0] / least.clip(1e-300), np.inf))
            needs.append(np.maximum(*at_ends))
        rates[pairs] = np.minimum(*needs).max(axis=0)
    return rates
