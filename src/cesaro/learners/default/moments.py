"""What the default learner believes of each pair: the mean and variance of its two estimates."""

from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows
from cesaro.learners.default.prior import Prior, reward_posterior
from cesaro.learners.statistics import Statistics


class Moments(NamedTuple):
    """Estimates for the pairs tried, in the symbols of docs/explanation/default-learner.md.

    Attributes:
        reward, reward_variance: mu and v, the posterior moments of a pair's mean reward.
        shortfall, value_variance: G, by which the mean value of a pair's successor falls short of
            the best state's, and u, the variance of that estimate.
        state_variance: For each state, w: v + u of its most visited pair, or 0 if none is tried.
    """

    reward: Floats
    reward_variance: Floats
    shortfall: Floats
    value_variance: Floats
    state_variance: Floats


def blank_moments(state_ptr: Ints) -> Moments:
    """Room for the moments of a model with these pairs."""
    return Moments._make([*np.zeros((4, state_ptr[-1])), np.zeros(len(state_ptr) - 1)])


@leaf
def update_moments(
    moments: Moments,
    rows: ConfidenceRows,
    values: Floats,
    moves: Statistics,
    rewards: Statistics,
    prior: Prior,
    known_noise: float,
) -> None:
    """Write the moments, from the empirical laws in `rows` and the last plan's `values`."""
    for state in range(len(values)):
        most, moments.state_variance[state] = 0.0, 0.0
        for pair in range(rows.state_ptr[state], rows.state_ptr[state + 1]):
            n = min(moves.visits[pair], rewards.visits[pair])
            if n == 0:
                continue
            shortfall, square = 0.0, 0.0
            for entry in range(rows.indptr[pair], rows.indptr[pair + 1]):
                chance, below = rows.probability[entry], -values[rows.successors[entry]]
                shortfall, square = shortfall + chance * below, square + chance * below * below
            value_variance = max(square - shortfall * shortfall, 0.0) / (moves.visits[pair] + 1)
            mean, variance = reward_posterior(rewards, pair, prior, known_noise)
            moments.reward[pair], moments.reward_variance[pair] = mean, variance
            moments.shortfall[pair], moments.value_variance[pair] = shortfall, value_variance
            if n > most:
                most, moments.state_variance[state] = n, variance + value_variance
