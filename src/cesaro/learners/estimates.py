"""The empirical MDP, copied from the statistics into the sparse rows that value iteration reads."""

from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows, Indices
from cesaro.learners.statistics import Statistics, reward_moments


class Estimates(NamedTuple):
    """The empirical MDP, as read-only arrays. Rewards are scaled to [0, 1].

    Attributes:
        n: For each pair, ``max(1, N(s, a))``.
        reward_mean, reward_variance: For each pair, the moments of its rewards, or 0 if it has
            none. The variance is the biased one.
        changed: For each pair, whether its estimates, or the indices of its transitions, have
            changed since the previous plan.
        indptr: Pair i owns the transitions ``indptr[i]:indptr[i + 1]``.
        pair, successor, probability: For each transition seen, its pair, its next state, and
            ``N(s, a, s') / N(s, a)``.
    """

    n: Floats
    reward_mean: Floats
    reward_variance: Floats
    changed: Bools
    indptr: Indices
    pair: Ints
    successor: Indices
    probability: Floats


def blank_estimates(rows: ConfidenceRows) -> Estimates:
    """Writable estimates that share their transitions with `rows`, spare entries included."""
    n_pairs, pair = len(rows.visits), np.zeros(len(rows.successors), np.int64)
    per_pair = np.ones(n_pairs), np.zeros(n_pairs), np.zeros(n_pairs), np.ones(n_pairs, bool)
    return Estimates(*per_pair, rows.indptr, pair, rows.successors, rows.probability)


@leaf
def update_estimates(
    estimates: Estimates, counted: Floats, order: Indices, statistics: Statistics
) -> int:
    """Bring the estimates up to date, and return the number of transitions seen.

    `counted` and `order` are the `visits` and `order` of the rows, which are updated too.
    """
    end, indptr = 0, estimates.indptr
    for pair in range(len(counted)):
        visits = statistics.visits[pair]
        estimates.changed[pair] = counted[pair] != visits or indptr[pair] != end
        if not estimates.changed[pair]:
            end = int(np.int64(indptr[pair + 1]))
            continue
        counted[pair], indptr[pair], estimates.n[pair] = visits, end, max(visits, 1.0)
        mean, variance = reward_moments(statistics, pair)
        estimates.reward_mean[pair], estimates.reward_variance[pair] = mean, variance
        slot = statistics.first_slot[pair]
        while slot >= 0:
            if statistics.slot_count[slot] > 0:
                estimates.pair[end], estimates.successor[end] = pair, statistics.slot_state[slot]
                estimates.probability[end], order[end] = statistics.slot_count[slot] / visits, end
                end += 1
            slot = statistics.next_slot[slot]
    indptr[len(counted)] = end
    return end
