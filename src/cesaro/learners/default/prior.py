"""An empirical Bayes prior for the mean rewards: a one-way random-effects model.

A pair's mean reward is taken to be an overall mean, plus an effect of its state, plus an effect of
its own. The variances of these, and of the noise, are estimated by moments. Each sum starts from
a mild prior guess, so that the first few observations do not decide it.
"""

from math import log
from typing import NamedTuple

from cesaro._util.arrays import Floats
from cesaro.compiling import leaf
from cesaro.learners.statistics import Statistics, reward_moments, state_visits

_STRONGEST_PRIOR = 12.0
"""The prior weighs as much as this many visits at most, since any one pair may be an outlier."""

_STATE_EFFECT_BOOST = 3.0
_LARGEST_STATE_SHARE = 0.9
_MOST_SIBLING_VISITS = 50.0


class Pooled(NamedTuple):
    """Averages over the pairs played.

    Attributes:
        mean: The mean reward of a pair.
        noise: The variance of a reward around its pair's mean.
        state_effect, own_effect: The two parts of the variance between the pairs' means.
        reward_sparsity: The variance of a pair's reward over its mean, which is 0 for exact
            rewards and near 1 for rare Bernoulli ones.
        impurity: The Gini impurity of successors: the chance that two visits to a pair lead to
            different states.
    """

    mean: float
    noise: float
    state_effect: float
    own_effect: float
    reward_sparsity: float
    impurity: float


class RewardPosterior(NamedTuple):
    """The posterior of each pair's mean reward.

    Attributes:
        weight: The pair's visits, plus the weight of its prior in visits.
        sibling_visits: The visits to the state's other actions, times the share of the variance
            between pairs that is due to their states.
    """

    mean: Floats
    variance: Floats
    weight: Floats
    sibling_visits: Floats


@leaf
def pool(statistics: Statistics, known_noise: float) -> Pooled:
    """The pooled averages. `known_noise` is the variance of Gaussian rewards, or else 0."""
    mean, mean_weight, noise, noise_weight = 0.5, 1.0, 0.05, 0.5
    reward_sparsity, sparsity_weight, impurity, impurity_weight = 0.25, 0.5, 0.5, 1.0
    for pair in range(len(statistics.visits)):
        n = statistics.visits[pair]
        average, spread = reward_moments(statistics, pair)
        mean, mean_weight = mean + average * n / (n + 1), mean_weight + n / (n + 1)
        if n <= 1:
            continue
        weight, spread = (n - 1) / (n + 2), spread * n / (n - 1)
        noise, noise_weight = noise + weight * spread, noise_weight + weight
        impurity += weight * (1 - _coincidences(statistics, pair) / (n * (n - 1)))
        impurity_weight += weight
        if average > 0:
            reward_sparsity += log(n) * min(spread / average, 1.0)
            sparsity_weight += log(n)
    mean, noise = mean / mean_weight, known_noise or noise / noise_weight

    between, covariance, covariance_weight = 0.08, 0.0, 2.0
    for state in range(len(statistics.state_ptr) - 1):
        first, stop = statistics.state_ptr[state], statistics.state_ptr[state + 1]
        total, squares, weights, weight_squares = 0.0, 0.0, 0.0, 0.0
        for pair in range(first, stop):
            n = statistics.visits[pair]
            if n > 0:
                weight, offset = n / (n + 1), statistics.reward_sum[pair] / n - mean
                between += weight * (offset * offset - noise / n)
                total, squares = total + weight * offset, squares + (weight * offset) ** 2
                weights, weight_squares = weights + weight, weight_squares + weight * weight
        siblings = max(stop - first - 1, 1)
        covariance += (total * total - squares) / siblings
        covariance_weight += (weights * weights - weight_squares) / siblings
    between = max(between / mean_weight, noise / _STRONGEST_PRIOR, 1e-9)
    shared = max(_STATE_EFFECT_BOOST * covariance / covariance_weight, 1e-12)
    shared = min(shared, _LARGEST_STATE_SHARE * between)
    reward_sparsity = 1.0 if known_noise else reward_sparsity / sparsity_weight
    impurity /= impurity_weight
    return Pooled(mean, noise, shared, between - shared, reward_sparsity, impurity)


@leaf
def _coincidences(statistics: Statistics, pair: int) -> float:
    """The number of ordered couples of a pair's visits that led to one state."""
    total, slot = 0.0, statistics.first_slot[pair]
    while slot >= 0:
        total += statistics.slot_count[slot] * max(statistics.slot_count[slot] - 1, 0.0)
        slot = statistics.next_slot[slot]
    return total


@leaf
def update_posterior(
    posterior: RewardPosterior, statistics: Statistics, pooled: Pooled, known_noise: float
) -> None:
    """Fill `posterior`. A pair's prior comes from `pooled` and from its state's other actions."""
    share = pooled.state_effect / (pooled.state_effect + pooled.own_effect)
    for state in range(len(statistics.state_ptr) - 1):
        first, stop = statistics.state_ptr[state], statistics.state_ptr[state + 1]
        precision, evidence = 1 / pooled.state_effect, 0.0
        all_visits = state_visits(statistics, state)
        for pair in range(first, stop):
            own_precision, own_evidence = _state_effect_evidence(statistics, pooled, pair)
            precision, evidence = precision + own_precision, evidence + own_evidence
        for pair in range(first, stop):
            own_precision, own_evidence = _state_effect_evidence(statistics, pooled, pair)
            others = 1 / (precision - own_precision)
            prior_mean = min(max(pooled.mean + (evidence - own_evidence) * others, 0.0), 1.0)
            prior_variance = pooled.own_effect + others
            prior_weight = min(pooled.noise / prior_variance, _STRONGEST_PRIOR) + 1e-6

            n = statistics.visits[pair]
            weight = n + prior_weight
            mean = (statistics.reward_sum[pair] + prior_weight * prior_mean) / weight
            prior_square = min(prior_mean**2 + prior_variance + pooled.noise, prior_mean)
            square = (statistics.reward_squares[pair] + prior_weight * prior_square) / weight
            spread = max(square - mean * mean, 0.0) / (weight + 1)
            posterior.mean[pair], posterior.weight[pair] = mean, weight
            posterior.variance[pair] = known_noise / weight if known_noise else spread
            siblings = min(all_visits - n, _MOST_SIBLING_VISITS)
            posterior.sibling_visits[pair] = share * siblings


@leaf
def _state_effect_evidence(
    statistics: Statistics, pooled: Pooled, pair: int
) -> tuple[float, float]:
    """The precision of one pair's estimate of its state's effect, and precision times estimate."""
    n = statistics.visits[pair]
    per_visit = 1 / (n * pooled.own_effect + pooled.noise)
    return n * per_visit, (statistics.reward_sum[pair] - n * pooled.mean) * per_visit
