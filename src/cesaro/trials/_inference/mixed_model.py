"""The posterior of the treatments' effects in a Bayesian linear mixed model of a series of trials.

This is the analysis of groups of experiments of Yates and Cochran (1938). A treatment j is a
state-action pair, and a cell holds its outcomes in one season t. The cell's mean is::

    mean[t, j] = season[t] + effect[j] + interaction[t, j] + noise of variance[j] / count[t, j]

- ``season[t]`` is free, so adding a constant to a season's outcomes changes nothing.
- ``interaction[t]`` is a Gaussian first-order autoregression, as wet and dry years may come in
  runs. A part is shared by the treatments of one state, a part by those of one action, and the rest
  is the cell's own. A treatment that varies more than the others from season to season gets a
  further variance (Shukla, 1972).
- ``effect[j]`` is its state's level plus a Gaussian deviation. Under the *pooled* prior, the size
  of the deviations is learnt from the data. Under the *wide* prior, it is large and fixed.
- Outcomes that may be confounded form treatments of their own, whose effect is the pair's effect
  plus a Gaussian bias.

The sizes of the interaction and of the deviations have half-Cauchy priors (Gelman, 2006), on
grids. Given a point of the grids the posterior is Gaussian, so draws are exact and independent.
Values are in units of their standard deviation within a season and state.
"""

from statistics import median
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.trials._inference.data import antithetic_normal, stratified_choice

WIDE = 2.5
"""The standard deviation of an action's effect under the wide prior."""

_LEVEL = 4.0
"""The prior standard deviation of a state's level."""

INTERACTIONS, _INTERACTION_SCALE = 8.0 / 2.4 ** np.arange(8), 0.17
"""The grid of the interaction's standard deviation, and the scale of its prior."""

_LEAST_CAUTION = 0.1
_DEVIATIONS, _DEVIATION_SCALE = 2.0 / 2.0 ** np.arange(7), 0.4

_INTERACTION_PARTS = np.array([[0.5, 0.5, 0.5], [1.0, 0.02, 0.02], [0.1, 1.0, 0.05]])
"""Three ways to share the interaction's variance among the state, the action and the cell."""

_PERSISTENCE, _PERSISTENCE_PRIOR = np.array([0, 0.6, 0.88]), np.array([0.73, 0.25, 0.02])
"""The correlation between the interactions of consecutive seasons."""

_SHARED_BY_ACTION = 0.3
"""The prior correlation between the deviations of one action in two states."""

_CORRELATIONS, _CORRELATION_PRIOR = np.array([0, 0.3, 0.6, 0.8]), np.array([0.4, 0.3, 0.2, 0.1])
"""The correlation between the effects of consecutive seasons."""

_SWEEPS = 4
_RUN, _RUNS_AT_ONCE = 32, 8
"""Runs of this many seasons are taken to be independent, and are filtered side by side."""


class Cells(NamedTuple):
    """The data of the model. The first treatments are the pairs, in order.

    Attributes:
        pair: The pair of each treatment.
        state, action: The state and the action of each pair.
        mean: ``mean[t, j]``, which is 0 for an empty cell.
        precision: ``count[t, j] / variance[j]``.
        bias: The variance of a confounded treatment's bias, under the pooled and the wide prior.
        free_seasons: False if the seasons' effects have been subtracted already.
    """

    pair: Ints
    state: Ints
    action: Ints
    mean: Floats
    precision: Floats
    bias: tuple[float, float]
    free_seasons: bool


def sample_effects(cells: Cells, caution: float, n_draws: int, rng: np.random.Generator) -> Floats:
    """Draws of the pairs' effects, as ``[prior, draw, pair]``: the pooled prior, then the wide.

    A `Design.caution` below 1 expects a smaller interaction, which the outcomes can still overrule.
    """
    n_pairs, pair = len(cells.state), cells.pair
    state, action, own = (
        np.equal.outer(key, key) * 1.0 for key in (cells.state[pair], cells.action[pair], pair)
    )
    parts = np.eye(3)[2:] if state.all() else _INTERACTION_PARTS
    # Persistent interactions are tried with the first way of sharing only.
    persistence = np.append(np.zeros(len(parts)), _PERSISTENCE[1:])
    weights = np.append([_PERSISTENCE_PRIOR[0] / len(parts)] * len(parts), _PERSISTENCE_PRIOR[1:])
    parts = np.vstack([parts, *[parts[0]] * len(_PERSISTENCE[1:])])
    shapes = np.tensordot(parts, [state, action, own], 1)
    interactions = np.multiply.outer(INTERACTIONS**2, shapes).reshape(-1, *own.shape)
    interactions += np.diag(_excess_interaction(cells.mean, cells.precision))
    persistence = np.tile(persistence, len(INTERACTIONS))
    information, score, constant = _likelihood(cells, interactions, persistence)

    # The last of the priors is the wide one.
    deviation = _SHARED_BY_ACTION * action + (1 - _SHARED_BY_ACTION) * own
    priors = _LEVEL**2 * state + np.multiply.outer(np.append(_DEVIATIONS, WIDE) ** 2, deviation)
    confounded = np.diag(np.arange(len(pair)) >= n_pairs)
    priors += np.multiply.outer(np.repeat(cells.bias, [len(_DEVIATIONS), 1]), confounded)
    # A border makes the Cholesky factor's last row the whitened score, with no further solve.
    bordered = np.full((len(score), len(priors), len(pair) + 1, len(pair) + 1), 1e300)
    bordered[..., :-1, :-1] = information[:, None] + np.linalg.inv(priors)
    bordered[..., -1, :-1] = bordered[..., :-1, -1] = score[:, None]
    factor = np.linalg.cholesky(bordered)
    factor, whitened = factor[..., :-1, :-1], factor[..., -1, :-1]
    log_weights = constant[:, None] + (whitened**2).sum(axis=-1) / 2
    log_weights -= np.log(factor.diagonal(0, -1, -2)).sum(axis=-1) + _log_det(priors) / 2
    log_weights += np.add.outer(interaction_prior(caution), np.log(weights)).reshape(-1, 1)
    log_weights[:, :-1] += _log_half_cauchy(_DEVIATIONS, _DEVIATION_SCALE)

    normal = antithetic_normal(n_draws, len(pair), rng).reshape(-1, 2, len(pair))
    draws, offset = [], rng.random()
    for chosen in slice(-1), slice(-1, None):
        logs = log_weights[:, chosen]
        flat, which = np.unique(stratified_choice(logs, len(normal), offset), return_inverse=True)
        point = np.unravel_index(flat, logs.shape)
        root = np.linalg.inv(factor[:, chosen][point])[..., :n_pairs]
        draws.append((whitened[:, chosen][point][which, None] + normal) @ root[which])
    return np.reshape(draws, (2, -1, n_pairs))


def interaction_prior(caution: float) -> Floats:
    """The logarithm of the prior's weight on each of `INTERACTIONS`, less a constant."""
    return _log_half_cauchy(INTERACTIONS, _INTERACTION_SCALE * min(max(caution, _LEAST_CAUTION), 1))


def _excess_interaction(mean: Floats, precision: Floats) -> Floats:
    """By how much each treatment's interaction variance exceeds the median treatment's.

    Each cell is compared with the rest of its season. The variance of that difference over the
    seasons, beyond what noise explains, is estimated as by DerSimonian and Laird (1986). The
    excess is taken less one standard error, since small cells would often show one by chance.
    """
    variance, effect, typical = np.zeros(mean.shape[1]), np.zeros(mean.shape[1]), 1.0
    for _ in range(_SWEEPS):
        weight = precision / (1 + precision * (typical + variance))
        rest = weight.sum(axis=1, keepdims=True) - weight
        usable = (precision > 0) & (rest > 1e-9 * weight)
        rest = np.where(usable, rest, 1)
        scores, noises = weight * (mean - effect), weight**2 / np.where(weight > 0, precision, 1)
        difference = mean - (scores.sum(axis=1, keepdims=True) - scores) / rest
        noise = (noises.sum(axis=1, keepdims=True) - noises) / rest**2
        weight = usable * precision / (1 + precision * (noise + typical))
        total, degrees = weight.sum(axis=0).clip(1e-300), usable.sum(axis=0) - 1
        centre = (weight * difference).sum(axis=0) / total
        effect, share = (effect + centre) / 2, weight / total
        noise = noise + 1 / np.where(usable, precision, 1)
        excess = (share * ((difference - centre) ** 2 - (1 - share) * noise)).sum(axis=0)
        if not (degrees > 0).any():
            break
        found = (degrees > 0) * excess.clip(0) / (1 - (share**2).sum(axis=0)).clip(1e-9)
        typical = median(found[degrees > 0].tolist())
        error = np.sqrt(2 * ((share * (noise + typical)) ** 2).sum(axis=0))
        variance = (found - typical - error).clip(0)
    return variance


def _likelihood(
    cells: Cells, interactions: Floats, persistence: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each covariance and persistence of the interaction, the log-likelihood of the effects.

    It is ``constant + score @ effect - effect @ information @ effect / 2``, with the interaction
    and the seasons' effects integrated out. This is the augmented Kalman filter (de Jong, 1991):
    the predicted interaction and the innovation are matrices that multiply ``[effect, 1]``.
    """
    n_seasons, size = cells.mean.shape
    padding = np.zeros((-n_seasons % min(max(n_seasons, 1), _RUN), size))
    means, roots = (
        np.vstack([it, padding]).reshape(-1, min(max(n_seasons, 1), _RUN), 1, size)
        for it in (cells.mean, np.sqrt(cells.precision))
    )
    rho, identity = persistence[:, None, None], np.eye(size)
    quadratic, logs = np.zeros((len(rho), size + 1, size + 1)), np.zeros(len(rho))
    for first in range(0, len(means), _RUNS_AT_ONCE):
        runs = slice(first, first + _RUNS_AT_ONCE)
        variance, predicted = interactions, np.zeros((len(means[runs]), len(rho), size, size + 1))
        for mean, root in zip(means[runs].swapaxes(0, 1), roots[runs].swapaxes(0, 1), strict=True):
            scale = root[..., None] * root[..., None, :]
            covariance = identity + scale * variance
            weight = scale * np.linalg.inv(covariance)
            logs += _log_det(covariance).sum(axis=0)
            if cells.free_seasons:
                sums = weight.sum(axis=-1)
                total = sums.sum(axis=-1, keepdims=True) + ~root.any(axis=-1, keepdims=True)
                weight -= sums[..., None] * (sums / total)[..., None, :]
                logs += np.log(total).sum(axis=(0, 2))
            innovation = -predicted
            innovation[..., :-1] -= identity
            innovation[..., -1] += mean
            weighted = weight @ innovation
            quadratic += (innovation.swapaxes(-1, -2) @ weighted).sum(axis=0)
            predicted = rho * (predicted + variance @ weighted)
            variance = interactions + rho**2 * (
                variance - variance @ weight @ variance - interactions
            )
    return quadratic[:, :-1, :-1], -quadratic[:, :-1, -1], -(logs + quadratic[:, -1, -1]) / 2


def sample_mean_error(levels: Floats, least: float, scale: float, draws: Floats) -> Floats:
    """Draws of the seasons' long-run mean less the mean of the observed `levels`.

    The levels are a Gaussian first-order autoregression, as good and bad years may come in runs.
    Their standard deviation is at least `least`, and has a half-Cauchy prior of the given `scale`,
    so one season gives a wide answer. `draws` are standard normal.
    """
    sizes = np.hypot(least, np.geomspace(scale / 100, 4 * scale + 4 * levels.std(), 40))
    n, rho, centred = len(levels), _CORRELATIONS[:, None], levels - levels.mean()
    innovations = (centred[1:] - rho * centred[:-1]) / np.sqrt(1 - rho**2)
    squares = centred[0] ** 2 + (innovations**2).sum(axis=1, keepdims=True)
    effective = 1 + (n - 1) * (1 - rho) / (1 + rho)  # The worth of the seasons, if independent.
    logs = _log_half_cauchy(sizes, scale) + np.log(_CORRELATION_PRIOR[:, None] / np.sqrt(effective))
    logs -= (n - 1) * np.log(sizes * np.sqrt(1 - rho**2)) + squares / (2 * sizes**2)
    chosen = stratified_choice(logs, len(draws), 0.5)
    errors: Floats = draws * (sizes / np.sqrt(effective)).ravel()[chosen]
    return errors


def _log_half_cauchy(sizes: Floats, scale: float) -> Floats:
    """The logarithm of a half-Cauchy prior's weights on a geometric grid, less a constant."""
    return np.log(sizes / (scale**2 + sizes**2))


def _log_det(matrices: Floats) -> Floats:
    """The log-determinants of positive definite matrices."""
    logs: Floats = 2 * np.log(np.linalg.cholesky(matrices).diagonal(0, -1, -2)).sum(axis=-1)
    return logs
