"""UCRL3's support rule: near-optimistic support selection (NOSS).

Source: Bourel, Maillard and Talebi (ICML 2020), section 3.2.

Shift the values u so that the lowest is 0. For a set X of states, let F(X) be the highest sum of
q(s') u(s') over X, with each q(s') in its interval and a total of 1 at most. The support X of a
pair starts as its successors seen and the state of highest value. The next best state joins while

    F(states outside X) >= min(kappa, F(X)),
    kappa = tolerance * span(u) * (number of successors seen),

and the pair is then backed up with F(X) in place of the maximum over its whole box.
"""

from math import ceil, inf
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.compiling import leaf
from cesaro.confidence.evi.box import BoxEnds, Boxes, fill_box, rank_states, sum_of_ranked
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows, compile_evi, sort_by

_FREE_SWEEPS = 30
"""From this sweep on, supports only grow. Otherwise the iteration might never converge."""


class Supports(NamedTuple):
    """The boxes, with the state of the support rule.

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
    """F of the states outside a support that holds the `admitted` best unseen states."""
    n_states, cap = len(box.rank), rows.radius[pair]
    lowest = box.ranked[n_states - 1]
    first, last, total = admitted, admitted + 1 / cap, 0.0
    for place in range(rows.indptr[pair], rows.indptr[pair + 1]):
        rank = box.rank[rows.successors[rows.order[place]]]
        if first <= rank < last:
            total -= box.ranked[np.uint32(rank)] - lowest
        first, last = first + (rank < first), last + (rank < last)
    count = min(last, n_states) - first
    return float(cap * (total + sum_of_ranked(box, first, count) - count * lowest))


@leaf
def maximize_near(
    rows: ConfidenceRows, pair: int, values: Floats, supports: Supports, sweep: int
) -> float:
    """The highest expectation of the values over a pair's near-optimistic support.

    The condition for adding a state is monotone in the size of the support, so bisection on the
    number of unseen states finds the size at which the paper's loop would stop.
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
        total, filled = fill_box(rows, pair, values, box, size)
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
