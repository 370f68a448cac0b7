"""Each pair's empirical law of rewards, in bounded memory."""

from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf

ATOMS = 16
"""The most distinct rewards that are stored for a pair, 0 and 1 included."""


class RewardHistograms(NamedTuple):
    """Pair i owns `sizes[i]` atoms, from the entry ``i * ATOMS`` on.

    A law is exact until its atoms run out. After that, a new value is shared between the two
    nearest atoms so as to keep its mean. That can only lower its K_inf, and so errs
    on the side of exploring.
    """

    values: Floats
    weights: Floats
    sizes: Ints


def empty_histograms(n_pairs: int) -> RewardHistograms:
    """Histograms that hold no reward yet."""
    values, weights = np.zeros((2, n_pairs * ATOMS))
    return RewardHistograms(values, weights, np.zeros(n_pairs, np.int64))


@leaf
def add_reward(laws: RewardHistograms, pair: int, reward: float) -> None:
    """Count one reward in [0, 1]."""
    start = pair * ATOMS
    stop = start + laws.sizes[pair]
    low, high, n_inside = 0.0, 1.0, 0
    for atom in range(start, stop):
        value = laws.values[atom]
        if value == reward:
            laws.weights[atom] += 1
            return
        n_inside += 0 < value < 1
        low = value if low < value < reward else low
        high = value if reward < value < high else high
    if n_inside < ATOMS - 2:
        _add_mass(laws, pair, reward, 1.0)
    else:
        share = min(max((reward - low) / (high - low), 0.0), 1.0)
        _add_mass(laws, pair, low, 1 - share)
        _add_mass(laws, pair, high, share)


@leaf
def _add_mass(laws: RewardHistograms, pair: int, value: float, mass: float) -> None:
    value = min(max(value, 0.0), 1.0)
    atom, stop = pair * ATOMS, pair * ATOMS + laws.sizes[pair]
    while atom < stop and laws.values[atom] != value:
        atom += 1
    if atom == stop:
        laws.values[atom] = value
        laws.sizes[pair] += 1
    laws.weights[atom] += mass
