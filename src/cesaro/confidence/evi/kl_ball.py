"""Confidence sets that are balls in the Kullback-Leibler divergence, as in KL-UCRL.

The set of a pair is ``{q : KL(probability, q) <= radius}``. The inner maximization is MaxKL, from
Filippi, Cappe and Garivier (Allerton 2010).
"""

from math import exp, expm1, inf, log, log1p, sqrt
from typing import Any

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_mdp import SLACK, ExtendedMDP
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows, best_state, compile_evi

_TOLERANCE = 1e-5
"""The relative error allowed in the divergence. That in the maximum is about its square."""


@leaf
def maximize_kl(rows: ConfidenceRows, pair: int, values: Floats, roots: Floats, best: int) -> float:
    """MaxKL (Filippi, Cappe and Garivier, 2010), through its dual.

    The maximum is the least ``x - exp(sum p ln(x - u) - radius)`` over x above every value.
    Newton's method finds ``gap = x - top``, top being the best successor seen, on a logarithmic
    scale. `roots` keeps each pair's gap, over the spread of its successors' values, as the next
    sweep's first guess.
    """
    start, stop, radius = rows.indptr[pair], rows.indptr[pair + 1], rows.radius[pair]
    top, bottom = -inf, inf
    for entry in range(start, stop):
        value = values[rows.successors[entry]]
        top, bottom = max(top, value), min(bottom, value)
    spread = top - bottom
    if start == stop:
        return float(values[best])
    if spread < 1e-100 or radius == inf:
        kept = exp(-radius)
        for entry in range(start, stop):
            rows.mass[entry] = kept * rows.probability[entry]
        return float(values[best] - kept * (values[best] - top))

    if radius == 0:
        total = 0.0
        for entry in range(start, stop):
            rows.mass[entry] = rows.probability[entry]
            total += rows.probability[entry] * values[rows.successors[entry]]
        return total

    floor = max(values[best] - top, 1e-16 * spread)
    guess, below, above = max(roots[pair] * spread, floor), 0.0, inf
    gap = logs = share = excess = 0.0
    for _ in range(100):
        gap, logs, share, mean_lost, mean_square = guess, 0.0, 0.0, 0.0, 0.0
        for entry in range(start, stop):
            chance, drop = rows.probability[entry], top - values[rows.successors[entry]]
            if drop > 0:
                lost = drop / (gap + drop)
                logs += chance * _log1p(drop / gap)
                mean_lost += chance * lost
                mean_square += chance * lost * lost
                chance *= gap / (gap + drop)
            rows.mass[entry] = chance
            share += chance
        divergence = logs + (log1p(-mean_lost) if mean_lost < 1e-3 else log(share))
        excess = divergence - radius
        if abs(excess) <= _TOLERANCE * radius or (excess < 0 and gap <= floor):
            break
        below, above = (gap, above) if excess > 0 else (below, gap)
        step = log(divergence / radius) * divergence * share / (mean_square - mean_lost * mean_lost)
        guess = max(gap * exp(min(step, 20.0)), floor)
        if not below < guess < above:
            guess = sqrt(max(below, floor) * above) if above < inf else 16 * gap
    roots[pair] = gap / spread

    growth = expm1(logs - radius)
    scale = 1 + growth if excess < 0 and gap <= floor else 1 / share
    for entry in range(start, stop):
        rows.mass[entry] *= scale
    return float(min(top - gap * growth, values[best]))


@leaf
def _log1p(x: float) -> float:
    """``ln(1 + x)``, by the plain logarithm where that is accurate: it takes half the time."""
    return log1p(x) if x < 1e-3 else log(1 + x)


class KLBalls(ExtendedMDP):
    """For each pair, the laws q with ``KL(p, q) <= radius``, where p is the empirical law."""

    sweep = compile_evi(best_state, maximize_kl)

    def __init__(self, state_ptr: Ints) -> None:
        super().__init__(state_ptr)
        self.extra = np.ones(self.n_pairs)

    def _contains_transitions(self, transitions: Any) -> bool:
        estimate = self.rows.probability[: self.rows.indptr[-1]]
        with np.errstate(divide="ignore"):
            terms = estimate * np.log(estimate / self._at_seen_transitions(transitions))
        return bool((self.matrix(terms).sum(axis=1) <= self.rows.radius + SLACK).all())
