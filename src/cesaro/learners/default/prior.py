"""An empirical Bayes prior for the default learner: what all pairs together say of each one.

Each average starts from one imagined pair, so that the first few observations do not decide it.
That pair's mean is uniform on [0, 1]: it has the expectation 1/2 and the variance 1/12.
"""

from typing import NamedTuple

from cesaro.compiling import leaf
from cesaro.learners.statistics import Statistics, reward_moments

_UNIFORM_VARIANCE = 1 / 12


class Prior(NamedTuple):
    """Averages over the pairs played, in the symbols of docs/explanation/default-learner.md.

    Attributes:
        mean: m, the mean reward of a pair.
        between: tau^2, the variance of the pairs' empirical means.
        noise: sigma^2, the variance of a reward around its pair's mean.
        cost: d, how much less a pair pays than the mean reward earned, or 0 if it pays more.
    """

    mean: float
    between: float
    noise: float
    cost: float


@leaf
def fit_prior(statistics: Statistics, earned: float, known_noise: float) -> Prior:
    """The prior, by the method of moments.

    Args:
        statistics: The evidence on rewards.
        earned: g, the mean reward of all steps so far.
        known_noise: The variance of Gaussian rewards, or else 0.
    """
    played, total, noise, degrees = 1.0, 0.5, _UNIFORM_VARIANCE, 1.0
    for pair in range(len(statistics.visits)):
        n = statistics.visits[pair]
        average, variance = reward_moments(statistics, pair)
        played, total = played + (n > 0), total + average
        if n > 1:
            noise, degrees = noise + variance, degrees + 1 - 1 / n

    mean, between, cost = clip(total / played), _UNIFORM_VARIANCE, 0.0
    for pair in range(len(statistics.visits)):
        if statistics.visits[pair] > 0:
            average = statistics.reward_sum[pair] / statistics.visits[pair]
            between, cost = between + (average - mean) ** 2, cost + max(earned - average, 0.0)
    return Prior(mean, between / played, known_noise or noise / degrees, cost / played)


@leaf
def reward_posterior(
    statistics: Statistics, pair: int, prior: Prior, known_noise: float
) -> tuple[float, float]:
    """The posterior mean and variance of a pair's mean reward.

    The prior counts as ``noise / between`` visits. The variance has the form of a Beta law's.
    """
    prior_visits = prior.noise / prior.between
    weight = statistics.visits[pair] + prior_visits
    mean = (statistics.reward_sum[pair] + prior_visits * prior.mean) / weight
    if known_noise:
        return clip(mean), max(known_noise, reward_moments(statistics, pair)[1]) / weight
    prior_square = min(prior.mean**2 + prior.between + prior.noise, prior.mean)
    square = (statistics.reward_squares[pair] + prior_visits * prior_square) / weight
    return mean, max(square - mean * mean, 0.0) / (weight + 1)


@leaf
def reward_skew(mean: float, variance: float) -> float:
    """The third central moment of a mean reward over its variance, if positive, or else 0.

    It has the form of the mean of n Bernoulli rewards, for which it is ``(1 - 2 mean) / n``.
    """
    return variance * (1 - 2 * mean) / (mean * (1 - mean)) if 0 < mean < 0.5 else 0.0


@leaf
def clip(value: float) -> float:
    """The nearest number in [0, 1]."""
    return min(max(value, 0.0), 1.0)
