"""Confidence sets with an interval for each transition probability, as in UCRL2B, UCRL3 and SCAL.

The set of a pair is ``{q : lower(s') <= q(s') <= upper(s')}``. The successors that it has never
reached share the interval [0, radius]. The inner maximization (Dann and Brunskill, NeurIPS 2015)
starts each q(s') at its lower end, and gives the remaining probability to the states in order of
decreasing value, each up to its upper end.
"""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints, index_in_row, row_indices, sizes_to_indptr
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_mdp import SLACK, ExtendedMDP, Transitions, entries
from cesaro.confidence.evi.extended_value_iteration import (
    ConfidenceRows,
    Indices,
    compile_evi,
    sort_by,
)


class BoxEnds(NamedTuple):
    """The intervals of the transitions seen, and one sweep's ranking of the states.

    Attributes:
        lower, upper: The ends of each entry's interval.
        states: 0, 1, 2, ...
        rising: The states by increasing value.
        rank: Each state's place, counted from the best.
        ranked: The values from the best down, and one more for padding.
        running: ``running[k]`` is the sum of the k best values.
    """

    lower: Floats
    upper: Floats
    states: Indices
    rising: Indices
    rank: Floats
    ranked: Floats
    running: Floats


@leaf
def rank_states(values: Floats, box: BoxEnds, sweep: int, full: bool) -> int:
    """Sort the states, and sum their values from the best down."""
    n_states = len(values)
    sort_by(box.rising, 0, n_states, box.states, values)
    for place in range(n_states):
        state = box.rising[n_states - 1 - place]
        box.rank[state], box.ranked[place] = place, values[state]
        box.running[place + 1] = box.running[place] + values[state]
    return sweep


@leaf
def sum_of_ranked(box: BoxEnds, first: float, count: float) -> float:
    """The sum of `count` values from the rank `first` down. The count may be fractional."""
    start, whole = np.uint32(first), np.uint32(count)
    stop = start + whole
    return float(box.running[stop] - box.running[start] + (count - whole) * box.ranked[stop])


@leaf
def fill_box(
    rows: ConfidenceRows, pair: int, values: Floats, box: BoxEnds, most: float
) -> tuple[float, float]:
    """The inner maximization, giving probability to `most` unseen successors at most.

    The pair's entries must be sorted by rank. Unseen successors share one upper end, so those
    ranked between two seen successors are handled together, by a difference of running sums.

    Returns:
        The expectation of the values, and the number of unseen successors that were filled.
    """
    start, stop, cap = rows.indptr[pair], rows.indptr[pair + 1], rows.radius[pair]
    left, total = 1.0, 0.0
    for entry in range(start, stop):
        rows.mass[entry] = box.lower[entry]
        left -= box.lower[entry]
        total += box.lower[entry] * values[rows.successors[entry]]
    reached = filled = 0.0
    for place in range(start, stop):
        entry = rows.order[place]
        state = rows.successors[entry]
        run = min(box.rank[state] - reached, most - filled)
        if run * cap >= left:
            break
        total += cap * sum_of_ranked(box, reached, run)
        left -= run * cap
        given = min(left, box.upper[entry] - box.lower[entry])
        rows.mass[entry] += given
        total += given * values[state]
        left, filled, reached = left - given, filled + run, box.rank[state] + 1
    if left > 0 and cap > 0:
        run = min(left / cap, len(values) - reached, most - filled)
        total, filled = total + cap * sum_of_ranked(box, reached, run), filled + run
    return total, filled


@leaf
def maximize_box(
    rows: ConfidenceRows, pair: int, values: Floats, box: BoxEnds, sweep: int
) -> float:
    """The highest expectation over the whole box."""
    sort_by(rows.order, rows.indptr[pair], rows.indptr[pair + 1], rows.successors, box.rank)
    return fill_box(rows, pair, values, box, inf)[0]


class Boxes(ExtendedMDP):
    """For each pair, the laws whose probabilities each lie in an interval."""

    sweep = compile_evi(rank_states, maximize_box)

    def allocate(self, n_entries: int) -> None:
        super().allocate(n_entries)
        n = self.n_states
        self.extra = self.ends = BoxEnds(
            lower=np.zeros(n_entries),
            upper=np.ones(n_entries),
            states=np.arange(n, dtype=np.uint32),
            rising=np.arange(n, dtype=np.uint32),
            rank=np.zeros(n),
            ranked=np.zeros(n + 1),
            running=np.zeros(n + 1),
        )

    def _unseen_transitions(self, pairs: Ints, mass: Floats) -> list[Transitions]:
        seen = self.matrix(np.ones(len(self.rows.mass)))[pairs]
        cap = self.rows.radius[pairs]
        filled = np.ceil(mass / np.where(cap > 0, cap, np.inf))
        reach = np.minimum(filled + np.diff(seen.indptr), self.n_states)
        indptr = sizes_to_indptr(reach.astype(np.int64))
        row, best_first = row_indices(indptr), self.ends.rising[::-1]
        state = best_first[index_in_row(indptr)].astype(np.int64)
        unseen = 1 - entries(seen, row, state)
        before = np.cumsum(unseen) - unseen
        room = mass[row] - cap[row] * (before - before[indptr[row]])
        given = unseen * np.clip(room, 0, cap[row])
        return [(row, state, given)]

    def _contains_transitions(self, transitions: Any) -> bool:
        chance, (lower, upper) = self._at_seen_transitions(transitions), self.ends[:2]
        inside = (lower[: len(chance)] - SLACK <= chance) & (chance <= upper[: len(chance)] + SLACK)
        unseen = (transitions - self.matrix(chance)).tocoo()
        return bool(inside.all() and (unseen.data <= self.rows.radius[unseen.row] + SLACK).all())
