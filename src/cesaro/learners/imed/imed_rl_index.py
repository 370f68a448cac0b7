"""IMED-RL's index of a pair, given the bias h of the skeleton:

    index = N K_inf(law of reward + h(successor), best) + ln N.

The reward and the successor are independent, with the pair's empirical laws. `best` is the highest
mean of that sum among the state's actions, and the sum is at most ``top = 1 + max h``.

The pair's pseudo-observation has a uniform successor, which gives the law an atom for every state.
Two laws of few atoms bracket the index, and usually decide between the actions: moving that
successor's h to its two extremes lowers K_inf, and moving it to its mean raises K_inf.
"""

import math
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.compiling import leaf
from cesaro.confidence.kinf import kinf
from cesaro.learners.imed.imed_rl_local_updates import LocalUpdates
from cesaro.learners.imed.imed_rl_skeleton import MEAN, PRIOR_REWARD, TOP, Skeleton, bias_of
from cesaro.learners.imed.reward_histogram import ATOMS, RewardHistograms
from cesaro.learners.statistics import Statistics

EXACT, LOWER_BOUND, UPPER_BOUND = np.arange(3)
"""What `pair_index` computes. Numba would compile it once for each plain Python integer."""


class IMEDRLMemory(NamedTuple):
    """The memory of IMED-RL.

    Attributes:
        local: None in a small model, for which the local updates are then never compiled.
        laws: Each pair's empirical law of rewards.
        means, scores: Working space, with one entry for each pair.
        values, weights: Working space for the atoms of one law.
        released: Whether to compute statisticalrl's index in place of the paper's.
    """

    skeleton: Skeleton
    local: LocalUpdates | None
    laws: RewardHistograms
    means: Floats
    scores: Floats
    values: Floats
    weights: Floats
    released: bool
    precision: float


@leaf
def pair_index(
    memory: IMEDRLMemory, statistics: Statistics, pair: int, best: float, kind: np.integer
) -> float:
    """The index ``N K_inf + ln N`` of a pair whose mean is below `best`.

    `kind` is `EXACT` for the index itself, or `LOWER_BOUND` or `UPPER_BOUND` for a cheaper bound.
    """
    top = 1 + memory.skeleton.summary[TOP]
    if memory.released:  # statisticalrl's search for the multiplier stops 0.01 short of its end.
        top = best + (top - best) / (1 - 0.01 * (top - best) / top)
    first, n_atoms = statistics.state_ptr[0], _write_law(memory, statistics, pair, kind)
    divergence, _ = kinf(memory.values, memory.weights, first, n_atoms, best, top)
    return float(statistics.visits[pair] * divergence + index_floor(memory, statistics, pair))


@leaf
def index_floor(memory: IMEDRLMemory, statistics: Statistics, pair: int) -> float:
    """The index without its term in K_inf: ln N, to which statisticalrl adds ``N ln(top)``."""
    visits, top = statistics.visits[pair], 1 + memory.skeleton.summary[TOP]
    return float(math.log(visits) + (visits * math.log(top) if memory.released else 0.0))


@leaf
def _write_law(memory: IMEDRLMemory, statistics: Statistics, pair: int, kind: np.integer) -> int:
    """Write the law of ``reward + h(successor)``, and return its number of atoms."""
    values, weights, laws = memory.values, memory.weights, memory.laws
    bias = memory.skeleton.iterate.bias
    n_successors, slot = _write_uniform_successor(memory, kind), statistics.first_slot[pair]
    while slot >= 0:
        successor, count = statistics.slot_state[slot], statistics.slot_count[slot]
        if kind == EXACT:
            weights[successor] += count
        else:
            values[n_successors], weights[n_successors] = bias[successor], count
            n_successors += 1
        slot = statistics.next_slot[slot]

    n_atoms = n_successors
    for reward in range(pair * ATOMS, pair * ATOMS + laws.sizes[pair]):
        for atom in range(n_successors):
            values[n_atoms] = values[atom] + laws.values[reward]
            weights[n_atoms] = weights[atom] * laws.weights[reward]
            n_atoms += 1
    for atom in range(n_successors):
        values[atom] += PRIOR_REWARD
    return n_atoms


@leaf
def _write_uniform_successor(memory: IMEDRLMemory, kind: np.integer) -> int:
    """Write the law of h at the pseudo-observation's successor. Return its number of atoms."""
    values, weights, bias = memory.values, memory.weights, memory.skeleton.iterate.bias
    mean, top = memory.skeleton.summary[MEAN], memory.skeleton.summary[TOP]
    if kind == UPPER_BOUND:
        values[0], weights[0] = mean, 1.0
        return 1
    if kind == LOWER_BOUND:
        share = mean / top if top > 0 else 0.0
        values[0], weights[0], values[1], weights[1] = 0.0, 1 - share, top, share
        return 2
    for state in range(len(bias)):
        values[state], weights[state] = bias_of(memory.skeleton, state), 1 / len(bias)
    return len(bias)
