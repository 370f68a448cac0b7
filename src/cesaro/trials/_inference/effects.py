"""From outcomes to draws of each pair's effect: the steps around the mixed model.

They set apart the outcomes that may be confounded, take out the units' lasting differences, and
estimate each treatment's noise variance. That variance is moderated towards the variance pooled
over treatments (Smyth, 2004), since a treatment with few outcomes says little about its own.
"""

from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.trials._inference.additive_model import (
    AdditiveFit,
    covariance_within,
    fit_additive,
    predict_unit_effects,
)
from cesaro.trials._inference.data import (
    Design,
    Outcomes,
    antithetic_normal,
    group_means,
    renumbered,
)
from cesaro.trials._inference.mixed_model import Cells, sample_effects

_PRIOR_DEGREES = 4
"""The degrees of freedom of the pooled variance, when it moderates a treatment's own."""

_LEAST_NOISE = 0.5
"""`Effects.noise` is at least this share of `Effects.scale`."""

_PAIRS_AT_ONCE = 48
"""Larger trials are fitted in groups of this many pairs, given the seasons' effects."""


class Effects(NamedTuple):
    """What `sample_pair_effects` finds.

    Attributes:
        draws: The pairs' effects, as ``[prior, draw, pair]``.
        scale: The outcomes' standard deviation within a season.
        noise: The same, without the lasting differences between units.
        unit: For each outcome, the lasting effect of its unit.
    """

    draws: Floats
    scale: float
    noise: float
    unit: Floats


def treatments(design: Design, outcomes: Outcomes) -> Ints:
    """Each outcome's pair, plus the number of pairs if the outcome may be confounded.

    An outcome that was not randomized is called doubted once its state has randomized outcomes of
    two actions. Until then it is the only evidence, and is taken at face value.
    """
    live = np.bincount(outcomes.pair[outcomes.randomized], minlength=design.n_pairs) > 0
    doubted = ~outcomes.randomized & (design.state_totals(live) > 1)[outcomes.pair]
    treatment: Ints = outcomes.pair + design.n_pairs * doubted
    return treatment


def sample_pair_effects(
    design: Design,
    outcomes: Outcomes,
    value: Floats,
    least: Floats,
    n_draws: int,
    rng: np.random.Generator,
) -> Effects:
    """Draws of the mean of `value` for each pair, up to a constant that all pairs share.

    `least` is the least sum of squares to assume for each pair.
    """
    n_pairs, season, treatment = design.n_pairs, outcomes.season, treatments(design, outcomes)
    fit = fit_additive(season, treatment, value, 2 * n_pairs)
    state = design.state[outcomes.pair]

    squares, degrees = _within(season * design.n_states + state, value)
    if degrees < len(value) / 4:  # Few units share a state, so compare across states too.
        squares, degrees = _within(season, value)
    guess = design.width**2 * 4.0 ** -(degrees + 2) + 1e-20
    scale = np.sqrt((max(squares, least[outcomes.pair].mean()) + guess) / max(degrees, 1))
    bias = _bias_variances(design, outcomes, treatment, value, fit) / scale**2
    bias = bias.clip(1e-3, 1e6)  # Rewards without noise would make the prior singular.

    first_state = state[np.unique(outcomes.unit, return_index=True)[1]][renumbered(outcomes.unit)]
    centred = (value - fit.season[season]) / scale
    order = outcomes.pair.argsort(kind="stable")
    draws, unit_effect = np.empty((2, n_draws, n_pairs)), np.zeros(len(value))
    for first in range(0, n_pairs, _PAIRS_AT_ONCE):
        pairs = np.arange(first, min(first + _PAIRS_AT_ONCE, n_pairs))
        rows = order[slice(*outcomes.pair.searchsorted([first, pairs[-1] + 1], sorter=order))]
        kept = np.union1d(pairs, treatment[rows])
        own, values = kept.searchsorted(treatment[rows]), centred[rows]
        units = None
        if len(rows):
            units = predict_unit_effects(
                outcomes.unit[rows], own, first_state[rows], values, len(kept)
            )
        values = values - units.effect if units else values
        inflation = len(rows) / (len(rows) - units.leverage) if units else 1.0
        mean, precision = _cell_means(
            renumbered(season[rows]), own, values, inflation, least[kept % n_pairs] / scale**2
        )
        labels = kept % n_pairs - first, design.state[pairs], design.action[pairs]
        cells = Cells(*labels, mean, precision, (bias[0], bias[1]), len(pairs) == n_pairs)
        draws[..., pairs] = sample_effects(cells, design.caution, n_draws, rng)
        if units:
            unit_effect[rows] = units.effect
            errors = antithetic_normal(n_draws, len(kept), rng)
            draws[..., pairs] += errors @ units.root[: len(pairs)].T
    between, errors = _lasting_parts(n_pairs, outcomes, centred)
    draws += errors * antithetic_normal(n_draws, n_pairs, rng)
    noise = scale * np.sqrt(max(1 - between, _LEAST_NOISE**2))
    return Effects(draws * scale, scale, noise, unit_effect * scale)


def _lasting_parts(n_pairs: int, outcomes: Outcomes, value: Floats) -> tuple[float, Floats]:
    """The variance between units, and each pair's error from units that respond in their own ways.

    If they do, two outcomes of one unit agree more if they are of one pair. That excess counts in
    so far as a pair's outcomes come from the same units. Both are taken less one standard error.
    """
    cell = renumbered(outcomes.season * n_pairs + outcomes.pair)
    residual, unit = value - group_means(cell, value)[cell], renumbered(outcomes.unit)
    repeat = renumbered(unit * n_pairs + outcomes.pair)
    (same, error), (either, doubt) = (covariance_within(it, residual) for it in (repeat, unit))
    others, all_others = (np.bincount(it)[it] - 1 for it in (repeat, unit))
    differing = all_others.sum() - others.sum()
    across = (either * all_others.sum() - same * others.sum()) / max(differing, 1)
    excess = max(same - max(across, 0) - error, 0)
    counts = np.bincount(outcomes.pair, minlength=n_pairs).clip(1)
    errors = np.sqrt(excess * np.bincount(outcomes.pair, others, n_pairs)) / counts
    return max(either - doubt, 0), errors


def _within(group: Ints, value: Floats) -> tuple[float, int]:
    """The sum of squares within groups, and its degrees of freedom."""
    group = renumbered(group)
    residual = value - group_means(group, value)[group]
    return float(residual @ residual), len(value) - int(group.max()) - 1


def _cell_means(
    season: Ints, treatment: Ints, value: Floats, inflation: float, least: Floats
) -> tuple[Floats, Floats]:
    """The mean of each cell ``[season, treatment]``, and the precision of that mean.

    Sums of squares are multiplied by `inflation`, and each treatment's is at least `least`.
    """
    size = len(least)
    cell, n_cells = season * size + treatment, (season.max(initial=-1) + 1) * size
    count = np.bincount(cell, minlength=n_cells).reshape(-1, size)
    mean = group_means(cell, value, n_cells)
    squares = np.bincount(treatment, (value - mean[cell]) ** 2, size) * inflation
    degrees = (count - 1).clip(0).sum(axis=0)

    # Where cells hold one outcome each, only the additive model's residuals show the noise.
    residual = value - group_means(treatment, value)[treatment]
    free = max(len(value) - len(count) - int(np.count_nonzero(count.sum(axis=0))) + 1, 0)
    additive = (residual @ residual * inflation + 2) / (free + 2)
    pooled = (squares.sum() + _PRIOR_DEGREES * additive) / (degrees.sum() + _PRIOR_DEGREES)
    variance = np.maximum(squares + _PRIOR_DEGREES * pooled, least) / (degrees + _PRIOR_DEGREES - 1)
    return mean.reshape(-1, size), count / np.maximum(variance, pooled / 2)


def _bias_variances(
    design: Design, outcomes: Outcomes, treatment: Ints, value: Floats, fit: AdditiveFit
) -> Floats:
    """The variance of the bias in doubted outcomes, under the pooled and the wide prior.

    A bias may be twice as large as the differences between actions, and half as large as the
    noise, so that any number of doubted outcomes weighs less than four randomized ones. The pooled
    prior allows for this in the rewards alone. It trusts the transitions of doubted outcomes,
    except in so far as the randomized outcomes disagree with them.
    """
    count = np.bincount(treatment, minlength=2 * design.n_pairs).reshape(2, -1)
    if not count[1].any():
        return np.ones(2)

    def centred(effect: Floats, seen: Bools) -> Floats:
        """The effects of the pairs that were seen, less their mean within each state."""
        state = design.state[seen]
        return effect[seen] - group_means(state, effect[seen])[state]

    def variances(value: Floats, fit: AdditiveFit) -> tuple[float, float]:
        """The variance of the noise, and that of a bias."""
        noise = (value - fit.season[outcomes.season] - fit.treatment[treatment]).var()
        parts = map(centred, fit.treatment.reshape(2, -1), count > 0)
        return noise, noise / 4 + 4 * max(np.mean(part**2) for part in parts)

    noise, in_value = variances(value, fit)
    reward_fit = fit_additive(outcomes.season, treatment, outcomes.reward, count.size)
    in_reward, both = variances(outcomes.reward, reward_fit)[1], count.min(axis=0) > 0
    gaps = centred(np.subtract(*fit.treatment.reshape(2, -1)), both)
    excess = (gaps**2 - noise / count[0, both] / 2).sum() / max(len(gaps), 1)
    return np.array([in_reward + 4 * max(excess, 0), in_reward + in_value])
