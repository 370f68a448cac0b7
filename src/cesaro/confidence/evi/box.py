"""An interval for each transition probability, as in UCRL2B, UCRL3 and SCAL."""

from math import ceil, inf
from typing import Any, NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints, index_in_row, row_indices, sizes_to_indptr
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_mdp import SLACK, Arcs, ExtendedMDP, entries
from cesaro.confidence.evi.extended_value_iteration import (
    ConfidenceRows,
    Indices,
    compile_evi,
    sort_by,
)

_FREE_SWEEPS = 30
"""From this sweep on, near-optimistic supports only grow, since they need not settle otherwise."""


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
def _sum_from(box: BoxEnds, first: float, count: float) -> float:
    """The sum of `count` values from the rank `first` down. The count may be fractional."""
    start, whole = np.uint32(first), np.uint32(count)
    stop = start + whole
    return float(box.running[stop] - box.running[start] + (count - whole) * box.ranked[stop])


@leaf
def _fill(
    rows: ConfidenceRows, pair: int, values: Floats, box: BoxEnds, most: float
) -> tuple[float, float]:
    """Start at the lower ends, and spend the rest on the best states, of which `most` unseen.

    Unseen states share one upper end, so each run of them between two seen ones is one sum.
    Returns the expectation, and how many unseen states were filled. The row must be sorted.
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
        total += cap * _sum_from(box, reached, run)
        left -= run * cap
        given = min(left, box.upper[entry] - box.lower[entry])
        rows.mass[entry] += given
        total += given * values[state]
        left, filled, reached = left - given, filled + run, box.rank[state] + 1
    if left > 0 and cap > 0:
        run = min(left / cap, len(values) - reached, most - filled)
        total, filled = total + cap * _sum_from(box, reached, run), filled + run
    return total, filled


@leaf
def maximize_box(
    rows: ConfidenceRows, pair: int, values: Floats, box: BoxEnds, sweep: int
) -> float:
    """The highest expectation over the whole box."""
    sort_by(rows.order, rows.indptr[pair], rows.indptr[pair + 1], rows.successors, box.rank)
    return _fill(rows, pair, values, box, inf)[0]


class Boxes(ExtendedMDP):
    """The laws with each entry in its interval. For an unseen successor, that is [0, radius]."""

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

    def _spill(self, pairs: Ints, mass: Floats) -> list[Arcs]:
        seen = self.matrix(np.ones(len(self.rows.mass)))[pairs]
        cap = self.rows.radius[pairs]
        filled = np.ceil(mass / np.where(cap > 0, cap, np.inf))
        reach = np.minimum(filled + np.diff(seen.indptr), self.n_states)
        indptr = sizes_to_indptr(reach.astype(np.int64))
        row, state = (
            row_indices(indptr),
            self.ends.rising[::-1][index_in_row(indptr)].astype(np.int64),
        )
        unseen = 1 - entries(seen, row, state)
        before = np.cumsum(unseen) - unseen
        room = mass[row] - cap[row] * (before - before[indptr[row]])
        given = unseen * np.clip(room, 0, cap[row])
        return [(row, state, given)]

    def _holds(self, transitions: Any) -> bool:
        chance, (lower, upper) = self._at_entries(transitions), self.ends[:2]
        inside = (lower[: len(chance)] - SLACK <= chance) & (chance <= upper[: len(chance)] + SLACK)
        unseen = (transitions - self.matrix(chance)).tocoo()
        return bool(inside.all() and (unseen.data <= self.rows.radius[unseen.row] + SLACK).all())


class Supports(NamedTuple):
    """What `NearOptimisticBoxes` add.

    Attributes:
        tolerance: One number: kappa, per unit of span and per successor seen.
        admitted: How many unseen states each pair's support last held.
        grows: Whether a support may hold more than the successors seen and the best state.
    """

    box: BoxEnds
    tolerance: Floats
    admitted: Floats
    grows: bool


@leaf
def _rank_for_supports(values: Floats, supports: Supports, sweep: int, full: bool) -> int:
    return rank_states(values, supports.box, sweep, full)


@leaf
def _left_out(rows: ConfidenceRows, pair: int, box: BoxEnds, admitted: float) -> float:
    """The most that the states outside a support could add, above the lowest value."""
    n_states, cap = len(box.rank), rows.radius[pair]
    lowest = box.ranked[n_states - 1]
    first, last, total = admitted, admitted + 1 / cap, 0.0
    for place in range(rows.indptr[pair], rows.indptr[pair + 1]):
        rank = box.rank[rows.successors[rows.order[place]]]
        if first <= rank < last:
            total -= box.ranked[np.uint32(rank)] - lowest
        first, last = first + (rank < first), last + (rank < last)
    count = min(last, n_states) - first
    return float(cap * (total + _sum_from(box, first, count) - count * lowest))


@leaf
def maximize_near(
    rows: ConfidenceRows, pair: int, values: Floats, supports: Supports, sweep: int
) -> float:
    """UCRL3's near-optimistic support selection.

    The support holds the successors seen and the best state. The next best joins it while those
    left out could add kappa, or as much as it is worth. Both tests are monotone in its size, so
    bisection finds where they stop.
    """
    box, start, stop = supports.box, rows.indptr[pair], rows.indptr[pair + 1]
    sort_by(rows.order, start, stop, rows.successors, box.rank)
    lowest = box.ranked[len(values) - 1]
    kappa = supports.tolerance[0] * (box.ranked[0] - lowest) * (stop - start)
    fewest = 0.0 if start < stop and box.rank[rows.successors[rows.order[start]]] == 0 else 1.0
    if sweep >= _FREE_SWEEPS:
        fewest = max(fewest, supports.admitted[pair])

    size = enough = inf if supports.grows else fewest
    while True:
        total, filled = _fill(rows, pair, values, box, size)
        if size == inf:  # More states than the whole box fills would change nothing.
            enough = max(float(ceil(filled)), fewest)
            if fewest == enough or _left_out(rows, pair, box, enough - 1) >= kappa:
                break
        elif fewest == enough:
            break
        elif _left_out(rows, pair, box, size) >= min(kappa, total - lowest):
            fewest = size + 1
        else:
            enough = size
        size = (fewest + enough) // 2
    supports.admitted[pair] = enough
    return total


class NearOptimisticBoxes(Boxes):
    """Boxes whose maximization leaves out the unseen states that would add little."""

    sweep = compile_evi(_rank_for_supports, maximize_near)
    grows = True

    def allocate(self, n_entries: int) -> None:
        super().allocate(n_entries)
        self.extra = Supports(self.ends, np.zeros(1), np.zeros(self.n_pairs), self.grows)


class MinimalBoxes(NearOptimisticBoxes):
    """Boxes whose maximization keeps to the successors seen and the best state."""

    grows = False
