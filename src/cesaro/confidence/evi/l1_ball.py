"""Confidence sets that are balls in the L1 norm, as in UCRL2.

The set of a pair is ``{q : |q - probability|_1 <= radius}``. The inner maximization is Figure 2 of
Jaksch, Ortner and Auer (JMLR 2010).
"""

from typing import Any

from cesaro._util.arrays import Floats
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_mdp import SLACK, ExtendedMDP
from cesaro.confidence.evi.extended_value_iteration import (
    ConfidenceRows,
    best_state,
    compile_evi,
    sort_by,
)


@leaf
def maximize_l1(rows: ConfidenceRows, pair: int, values: Floats, extra: Any, best: int) -> float:
    """Move a probability of radius/2 from the successors of lowest value to the state `best`."""
    start, stop = rows.indptr[pair], rows.indptr[pair + 1]
    moved = rows.radius[pair] / 2
    if moved >= 1 or start == stop:
        for entry in range(start, stop):
            rows.mass[entry] = 0.0
        return float(values[best])
    sort_by(rows.order, start, stop, rows.successors, values)
    total = moved * values[best]
    for place in range(start, stop):
        entry = rows.order[place]
        taken = min(moved, rows.probability[entry])
        moved -= taken
        rows.mass[entry] = kept = rows.probability[entry] - taken
        total += kept * values[rows.successors[entry]]
    return float(total)


class L1Balls(ExtendedMDP):
    """For each pair, the laws q with ``|q - p|_1 <= radius``, where p is the empirical law."""

    sweep = compile_evi(best_state, maximize_l1)

    def _contains_transitions(self, transitions: Any) -> bool:
        distance = abs(transitions - self.matrix(self.rows.probability)).sum(axis=1)
        return bool(((distance <= self.rows.radius + SLACK) | (self.rows.visits == 0)).all())
