"""Extended value iteration (Jaksch, Ortner and Auer, JMLR 2010, section 3.1): the compiled loop.

With u the `values` and C(s, a) a pair's confidence set of transition laws, one *sweep* computes

    score(s, a) = reward_high(s, a) + max over q in C(s, a) of  sum q(s') u(s')
    backup(s)   = max over a of score(s, a)

and moves u towards the backup. The highest gain of any plausible MDP lies between the least and
the greatest entry of ``backup - u``, so the loop stops when those two are within the precision.
Given a finite `span`, each backup is first lowered to at most ``min(backup) + span``.

Only the inner maximum over q depends on the shape of the sets. `compile_evi` binds it to the loop.
"""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf, specialize
from cesaro.confidence.evi.tie_breaking import greedy_policy

Indices = NDArray[np.uint32]
"""Indices are unsigned, so that Numba does not test each one for being negative."""

ROUNDING = 2.0**-48
"""The rounding error of a sweep, relative to the size of the values."""

_UNDAMPED_SWEEPS = 3
_DAMPED_STEP = 0.85


class ConfidenceRows(NamedTuple):
    """Each pair's empirical transition law, and the size of its confidence sets.

    Attributes:
        state_ptr: State s owns the pairs ``state_ptr[s]:state_ptr[s + 1]``.
        indptr, successors, probability: The estimate in CSR form. An unplayed pair has no entries.
        visits: The observations of each pair.
        reward_low, reward_high: The ends of each pair's interval of mean rewards.
        radius: The radius of each pair's ball. For a box, the highest plausible probability of
            each successor that the pair has never reached.
        order: Each row's entries, as last sorted by the value of their successors.
        mass: The probability of each entry under the law q that attained the latest inner
            maximum. The rest of q lies on states of high value.
    """

    state_ptr: Ints
    indptr: Indices
    successors: Indices
    probability: Floats
    visits: Floats
    reward_low: Floats
    reward_high: Floats
    radius: Floats
    order: Indices
    mass: Floats


class EVIState(NamedTuple):
    """The arrays that each sweep updates.

    Attributes:
        values: u, whose maximum is 0.
        backup: Each state's best score, before any truncation.
        greedy: For each state, a pair with that best score.
        score: Each pair's highest reward plus its highest expectation of u.
        weights: The greedy policy, as a probability for each pair.
    """

    values: Floats
    backup: Floats
    greedy: Indices
    score: Floats
    weights: Floats


def compile_evi(prepare: Callable[..., Any], maximize: Callable[..., float]) -> Callable[..., Any]:
    """Compile the loop `_sweep` around the two `leaf` kernels of one shape of confidence set.

    Args:
        prepare: ``prepare(values, extra, sweep, full)`` runs at the start of each sweep, and
            returns a result that all pairs share, such as the state of highest value.
        maximize: ``maximize(rows, pair, values, extra, prepared)`` returns the highest expectation
            of the values over one pair's set, and writes the maximizing law in ``rows.mass``.
            Only a `full` sweep, which compares all actions, can end the iteration, so the result
            may be approximate in the other sweeps.
    """
    return specialize(_sweep, prepare=prepare, maximize=maximize)


prepare: Callable[..., Any]
maximize: Callable[..., float]


def _sweep(
    rows: ConfidenceRows,
    iterate: EVIState,
    extra: Any,
    precision: float,
    span: float,
    first_sweep: int,
    last_sweep: int,
    period: int,
) -> tuple[float, float, int, bool]:
    """Sweep until the changes lie within `precision` of each other, or up to `last_sweep`.

    One sweep in `period` compares all actions, and the others back up the greedy ones alone. The
    last always compares all, and leaves the values as it found them.

    Returns:
        The least and the greatest change, the number of the last sweep, and whether it converged.
    """
    values, backup, greedy, score, weights = iterate
    sweep, next_full = first_sweep, first_sweep
    while True:
        full = sweep >= min(next_full, last_sweep)
        prepared = prepare(values, extra, sweep, full)  # noqa: F821
        least, most = inf, -inf
        for state in range(len(values)):
            first = np.uint32(rows.state_ptr[state]) if full else greedy[state]
            stop = np.uint32(rows.state_ptr[state + 1] if full else first + 1)
            best, chosen = -inf, first
            for pair in range(first, stop):
                ahead = maximize(rows, pair, values, extra, prepared)  # noqa: F821
                score[pair] = total = rows.reward_high[pair] + ahead
                if total > best:
                    best, chosen = total, np.uint32(pair)
            backup[state], greedy[state] = best, chosen
            least, most = min(least, best), max(most, best)

        ceiling, noise = least + span, ROUNDING * (1 + abs(most) + abs(least))
        low, high = inf, -inf
        for state in range(len(values)):
            change = min(backup[state], ceiling) - values[state]
            low, high = min(low, change), max(high, change)
        settled = high - low <= max(precision, noise)
        if full and (settled or sweep >= last_sweep):
            greedy_policy(rows.state_ptr, score, rows.visits, 16 * noise, weights)
            return low, high, sweep, settled
        if settled or sweep < _UNDAMPED_SWEEPS:
            next_full = sweep + 1
        elif full:
            next_full = sweep + period

        # Damping (a step below 1) makes periodic models converge, to the same fixed point.
        step, top = 1.0 if sweep < _UNDAMPED_SWEEPS else _DAMPED_STEP, -inf
        for state in range(len(values)):
            values[state] += step * (min(backup[state], ceiling) - values[state])
            top = max(top, values[state])
        for state in range(len(values)):
            values[state] -= top
        sweep += 1


@leaf
def best_state(values: Floats, extra: Any, sweep: int, full: bool) -> int:
    """A state of highest value: the `prepare` kernel of L1 and KL balls."""
    best = 0
    for state in range(len(values)):
        if values[state] > values[best]:
            best = state
    return best


@leaf
def sort_by(order: Indices, start: int, stop: int, owner: Indices, key: Floats) -> None:
    """Sort ``order[start:stop]`` by increasing ``key[owner[item]]``.

    This is Shell sort, which allocates nothing and is quick on the previous sweep's order.
    """
    start, stop, gap = int(np.int64(start)), int(np.int64(stop)), 1
    while 9 * gap < stop - start:
        gap = 3 * gap + 1
    while gap > 0:
        for place in range(start + gap, stop):
            item, hole = order[np.uint32(place)], place
            rank = key[owner[item]]
            while hole - gap >= start and key[owner[order[np.uint32(hole - gap)]]] > rank:
                order[np.uint32(hole)] = order[np.uint32(hole - gap)]
                hole -= gap
            order[np.uint32(hole)] = item
        gap //= 3
