"""Bayesian model averaging (Hoeting and others, 1999) over effects that are probably absent.

Each candidate is a Gaussian linear model with coefficients ``b``. Its log-likelihood, against the
model that has none, is::

    score @ b - b @ information @ b / 2

The coefficients have a centred Gaussian prior of one of several sizes. Draws come from each model
in proportion to its posterior chance. So an effect that is still too small to be significant
already counts as a doubt, and one that the outcomes rule out costs nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.trials._inference.data import antithetic_normal, stratified_choice

_SIZE_PRIOR = np.array([0.15, 0.8, 0.05])


class Candidate(NamedTuple):
    """One model of an effect.

    Attributes:
        log_odds: Its prior odds against there being no effect, as a logarithm.
        score, information: Its likelihood.
        credit: What each coefficient adds to each pair's long-run value, ``[coefficient, pair]``.
    """

    log_odds: float
    score: Floats
    information: Floats
    credit: Floats


class Averaged(NamedTuple):
    """The posterior over some candidates.

    Attributes:
        draws: What the effect adds to each pair's long-run value, as ``[draw, pair]``.
        chance: The chance that there is an effect.
        means: The posterior mean of each candidate's coefficients, which are 0 in other models.
        models: The candidate of each draw, or their number for no effect.
    """

    draws: Floats
    chance: float
    means: list[Floats]
    models: Ints

    def of(self, first: int, last: int) -> "Averaged":
        """The part that is due to the candidates from `first`, up to but not including `last`."""
        own = (first <= self.models) & (self.models < last)
        return self._replace(draws=self.draws * own[:, None], chance=float(own.mean()))


def effect_sizes(stakes: float, scale: float) -> Floats:
    """The prior's standard deviations. The largest is at least `scale`, that of one outcome."""
    return np.array([0.5 * stakes, 1.15 * stakes, max(5 * stakes, scale)]).clip(1e-9 * scale)


def average(
    candidates: Sequence[Candidate], sizes: Floats, n_draws: int, rng: np.random.Generator
) -> Averaged:
    """Average over the candidates, of which there is at least one, and over `effect_sizes`."""
    prior, logs, posteriors = sizes[:, None] ** 2, [], []
    for it in candidates:
        values, vectors = np.linalg.eigh(it.information)
        rotated, variance = it.score @ vectors, prior / (1 + prior * values.clip(0))
        logs.append(it.log_odds + (variance * rotated**2 + np.log(variance / prior)).sum(1) / 2)
        posteriors.append((vectors, variance * rotated, np.sqrt(variance)))
    weights = np.append(logs + np.log(_SIZE_PRIOR), 0)
    model = rng.permutation(stratified_choice(weights, n_draws // 2, rng.random())).repeat(2)
    weights = np.exp(weights - np.logaddexp.reduce(weights))
    chances, (which, size) = weights[:-1].reshape(-1, len(sizes)), np.divmod(model, len(sizes))
    normal = antithetic_normal(n_draws, max(len(it.score) for it in candidates), rng)
    draws = np.zeros((n_draws, candidates[0].credit.shape[1]))
    for number in np.unique(which[which < len(candidates)]).tolist():
        (vectors, mean, deviation), rows = posteriors[number], np.flatnonzero(which == number)
        # Rotating the noise too makes the draws independent of the eigenvectors' signs.
        drawn = mean[size[rows]] + deviation[size[rows]] * (normal[rows, : len(vectors)] @ vectors)
        draws[rows] = drawn @ vectors.T @ candidates[number].credit
    means = [it[0] @ (chance @ it[1]) for it, chance in zip(posteriors, chances, strict=True)]
    return Averaged(draws, float(1 - weights[-1]), means, which)
