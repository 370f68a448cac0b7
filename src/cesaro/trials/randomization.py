"""Restricted randomization: drawing each unit's action, within limits on the number of units.

A *group* holds the units of one cohort and state, and an *entry* is one action of one group.

Limits lower the probabilities of an action in every group by one factor, found by iterative
proportional fitting. The expected number of units of each entry is then rounded by the dependent
rounding of Gandhi, Khuller, Parthasarathy and Srinivasan (2006): up or down at random, without
bias, and so that each group keeps its size and each action's total is rounded up or down too.
So a limit is never passed, and each unit gets each action with exactly the stated probability.

Effects that take years show only on units that have had one action for years. So a unit whose state
has not changed keeps its action with probability `PERSISTENCE`, or less in proportion if the action
is due to fewer of these units than had it. The rest are drawn from what remains of the shares. So
among these units, as among the others, each action still gets its share.
"""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.errors import ModelError

PERSISTENCE = 0.75

_MOST_PERSISTENT = 32
"""A group with more actions than this is drawn anew, as the work grows with their square."""

_TOLERANCE = 1e-9
_MAX_SWEEPS = 300


def within_limits(
    probability: Floats, group: Ints, action: Ints, sizes: Ints, limits: Floats
) -> Floats:
    """Probabilities near the given ones, under which no action expects more than its limit.

    Args:
        probability, group, action: Parallel arrays, one item per entry. A probability of 0 stays 0.
        sizes: The number of units of each group.
        limits: The most units that each action may get, or infinity.
    """
    factor, units = np.ones(len(limits)), sizes[group]
    for _ in range(_MAX_SWEEPS):
        weight = probability * factor[action]
        fitted: Floats = weight / np.bincount(group, weight).clip(1e-300)[group]
        totals = np.bincount(action, fitted * units, len(limits))
        if (totals <= limits + _TOLERANCE).all() and abs(fitted.sum() - len(sizes)) < 0.5:
            return fitted
        factor *= np.minimum(limits / totals.clip(_TOLERANCE), 1, where=totals > 0, out=totals)
    return _nearest_feasible(fitted, probability > 0, group, action, units, limits)


def _nearest_feasible(
    start: Floats, allowed: Bools, group: Ints, action: Ints, units: Ints, limits: Floats
) -> Floats:
    """A linear program for limits so tight that proportional fitting does not converge."""
    from scipy import optimize, sparse

    entries, limited = np.arange(len(start)), np.flatnonzero(np.isfinite(limits))
    by_group = sparse.csr_array((np.ones(len(start)), (group, entries)))
    by_action = sparse.csr_array((units, (action, entries)), (len(limits), len(start)))[limited]
    # Each probability is the sum of a part up to its start, which is free, and a part above it.
    found = optimize.linprog(
        np.repeat([0, 1], len(start)),
        sparse.hstack([by_action] * 2),
        limits[limited],
        sparse.hstack([by_group] * 2),
        np.ones(by_group.shape[0]),
        np.column_stack([np.zeros(2 * len(start)), np.append(start, allowed)]),
    )
    if not found.success:
        raise ModelError("the limits leave some units with no action; raise a limit, or drop one")
    fitted: Floats = found.x.reshape(2, -1).sum(axis=0)
    return fitted


def draw_entries(
    probability: Floats,
    group: Ints,
    action: Ints,
    unit_group: Ints,
    previous: Ints,
    rng: np.random.Generator,
) -> tuple[Ints, Floats]:
    """The entry of each unit, and the probability that it had of getting that entry.

    Args:
        probability, group, action: As for `within_limits`, in order of group.
        unit_group: The group of each unit.
        previous: The entry of its group that each unit had last, or -1 if it is to be drawn anew.
        rng: The source of the draws.
    """
    n_entries, widths = len(group), np.bincount(group)
    stays = (previous >= 0) & (widths[unit_group] <= _MOST_PERSISTENT)
    had = np.bincount(previous[stays], minlength=n_entries)
    due = probability * np.bincount(group, had)[group]
    kept = PERSISTENCE * np.minimum(had, due)
    refill = (due - kept) / np.bincount(group, due - kept).clip(1e-300)[group]

    # A stratum holds the units of a group that had one entry, or else those that are drawn anew.
    keys = np.where(stays, previous, n_entries + unit_group)
    strata, first, unit_stratum, sizes = np.unique(keys, True, True, True)
    own = unit_group[first]
    stratum = np.arange(len(strata)).repeat(widths[own])
    entry = np.arange(len(stratum)) + (widths.cumsum()[own] - widths[own].cumsum())[stratum]
    last = strata[stratum]
    keeps = (kept / had.clip(1)).take(last, mode="clip")
    chance = keeps * (entry == last) + (1 - keeps) * refill[entry]
    chance = np.where(last < n_entries, chance, probability[entry])

    # Each entry passes its units on to its action, so the totals of both are rounded too.
    expected = chance * sizes[stratum]
    counts = _dependent_rounding(
        np.append(expected, -np.bincount(entry, expected)),
        np.append(stratum, len(strata) + action),
        np.append(entry, np.arange(n_entries)),
        rng,
    )[: len(entry)]
    shuffled, drawn = rng.permutation(len(keys)), np.empty(len(keys), np.int64)
    places = shuffled[unit_stratum[shuffled].argsort(kind="stable")]
    drawn[places] = np.arange(len(counts)).repeat(counts)
    return entry[drawn], chance[drawn]


def _dependent_rounding(
    expected: Floats, left: Ints, right: Ints, rng: np.random.Generator
) -> Ints:
    """Round the values on a bipartite graph's edges, which join the nodes `left` and `right`."""
    counts = np.floor(expected + _TOLERANCE)
    fraction = (expected - counts).tolist()
    # The right nodes become -1, -2, ...
    edges: dict[int, dict[int, int]] = defaultdict(dict)
    ends = list(zip(left.tolist(), (~right).tolist(), strict=True))
    for entry, (one, other) in enumerate(ends):
        if fraction[entry] > _TOLERANCE:
            edges[one][other] = edges[other][one] = entry
    for node in list(edges):
        while edges[node]:
            walk = _cycle_or_maximal_path(edges, node)
            entries = [edges[one][other] for one, other in pairwise(walk)]
            signs = [(-1) ** place for place in range(len(entries))]
            room = [
                1 - fraction[entry] if sign > 0 else fraction[entry]
                for entry, sign in zip(entries, signs, strict=True)
            ]
            up, down = min(room), 1 - max(room)
            step = up if rng.random() * (up + down) < down else -down
            for entry, sign in zip(entries, signs, strict=True):
                fraction[entry] += sign * step
                if not _TOLERANCE < fraction[entry] < 1 - _TOLERANCE:
                    one, other = ends[entry]
                    del edges[one][other], edges[other][one]
    rounded: Ints = (counts + np.round(fraction)).astype(np.int64)
    return rounded


def _cycle_or_maximal_path(edges: dict[int, dict[int, int]], start: int) -> list[int]:
    """The nodes of a cycle, with the first repeated, or of a path between two dead ends."""
    walk = [start]
    for _ in range(2):  # Walk to a dead end, and from there to another.
        walk, place = walk[-1:], {walk[-1]: 0}
        while True:
            back = walk[-2] if len(walk) > 1 else None
            node = next((it for it in edges[walk[-1]] if it != back), None)
            if node is None:
                break
            if node in place:
                return [*walk[place[node] :], node]
            place[node] = len(walk)
            walk.append(node)
    return walk
