"""A lead that fades or grows: a random-effects meta-regression of the seasons' comparisons on time.

With ``time`` in lengths of the trial, each action's effect in season t is::

    effect[a] + change[a] * time[t] + interaction[t, a]

The interaction is Gaussian, and its size is averaged over a grid. `model_averaging` weighs this
against there being no change. No data tell a trend that will last from a long spell that will pass.
So each draw follows the fitted line from the middle of the trial for a uniformly random time, at
most until the trial has lasted as long again.

Outcomes that come late may differ from the prompt ones, and then the latest seasons mislead. So a
rival model has, in place of time, the share of a season's outcomes that every action lacks. Its
line is followed to the share that the earliest seasons lack.
"""

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.trials._inference.data import (
    Design,
    Lost,
    Outcomes,
    action_groups,
    group_means,
    renumbered,
)
from cesaro.trials._inference.mixed_model import INTERACTIONS, interaction_prior
from cesaro.trials._inference.model_averaging import Averaged, Candidate, average

_ODDS = 0.1
"""The prior odds of a trend. They follow `Design.lasting_caution`."""

_LATE_ODDS, _LATE_GAP = 0.25, 2.0
"""The prior odds that late outcomes differ, and their likely gap as a multiple of an effect."""

_LEAST_LATE = 0.02
"""A smaller share of late outcomes is ignored."""

_REACH = 1.5
_SHORTEST, _MOST_PERIODS = 8, 24
"""A shorter trial is taken to be this long, and a longer one is cut into this many periods."""


def sample_trend(
    design: Design,
    outcomes: Outcomes,
    lost: Lost,
    residual: Floats,
    scale: float,
    sizes: Floats,
    n_draws: int,
    rng: np.random.Generator,
) -> tuple[Averaged | None, Averaged | None]:
    """Draw what trends add to each pair's long-run value, and what late outcomes will.

    Both are None before the third season.

    Args:
        design, outcomes: The trial, with each outcome under the pair that it drew.
        lost: The draws whose outcome is overdue.
        residual: Each outcome's value, less the effects of its pair and its unit.
        scale: The standard deviation of one outcome.
        sizes, n_draws, rng: As for `average`.
    """
    rows = outcomes.drawn >= 0
    season, pair = renumbered(outcomes.season[rows]), outcomes.pair[rows]
    if (n_seasons := season.max(initial=0) + 1) < 3:
        return None, None
    group, n_periods = action_groups(design, pair), min(n_seasons, _MOST_PERIODS)
    size, block = group.max() + 1, renumbered(season * design.n_states + design.state[pair])
    residual = (residual[rows] - group_means(block, residual[rows])[block]) / scale
    own, members = group[pair], np.bincount(block)[block]
    degrees = np.bincount(own, 1 - 1 / members, size)
    if not degrees.any():
        return None, None
    pooled = residual @ residual / degrees.sum() + 1e-6
    precision = (degrees + 8) / (np.bincount(own, residual**2, size) + 8 * pooled)

    # Each period's score and information for the actions' effects, from comparisons within blocks.
    cell, n_cells = block * size + own, (block.max() + 1) * size
    weight = np.bincount(cell, minlength=n_cells).reshape(-1, size) * precision
    sums = np.bincount(cell, residual, n_cells).reshape(-1, size) * precision
    share = weight / weight.sum(axis=1, keepdims=True)
    period = group_means(block, season * n_periods // n_seasons).round()
    starts = period.searchsorted(np.arange(n_periods))
    score = np.add.reduceat(sums - share * sums.sum(axis=1, keepdims=True), starts)
    parts = zip(np.split(weight, starts[1:]), np.split(share, starts[1:]), strict=True)
    values, vectors = np.linalg.eigh([np.diag(w.sum(axis=0)) - w.T @ s for w, s in parts])

    # The interactions are integrated out, and then the mean effects, which have a wide prior.
    variance, rotated = INTERACTIONS[:, None, None] ** 2, np.einsum("tab,ta->tb", vectors, score)
    kept = 1 / (1 + variance * values.clip(0))
    logs = (variance * kept * rotated**2 + np.log(kept)).sum(axis=(1, 2)) / 2
    information = (vectors * (kept * values)[:, :, None, :]) @ vectors.swapaxes(1, 2)

    def lines(covariate: Floats, odds: float, to_zero: bool) -> list[Candidate]:
        """A candidate for each interaction. It credits the slope, or the way `to_zero`."""
        powers = covariate ** np.arange(3)[:, None]
        level, slope = np.einsum("kt,tab,itb->kia", powers[:2], vectors, kept * rotated)
        of_level, mixed, of_slope = np.tensordot(powers, information, (1, 1))
        inverse = np.linalg.inv(of_level + 0.01 * np.eye(size))
        fitted = np.einsum("iab,ib->ia", inverse, level)
        priors = logs + ((fitted * level).sum(axis=1) + np.linalg.slogdet(inverse)[1]) / 2
        priors += interaction_prior(design.caution)
        priors += np.log(odds) - np.logaddexp.reduce(priors)
        slope -= np.einsum("iab,ib->ia", mixed, fitted)
        of_slope -= mixed @ inverse @ mixed
        credits = -mixed @ inverse if to_zero else np.broadcast_to(np.eye(size), mixed.shape)
        parts = priors, slope / scale, of_slope / scale**2, credits[..., group]
        return list(map(Candidate, *parts))

    time = (np.arange(n_periods) - (n_periods - 1) / 2) * n_seasons / n_periods
    odds = _ODDS * design.lasting_caution(n_seasons)
    trends = lines(time / max(n_seasons, _SHORTEST), odds, to_zero=False)
    late = _late_shares(outcomes.season[rows], own, lost, group)
    late = group_means(np.arange(n_seasons) * n_periods // n_seasons, late)
    rivals = lines(_LATE_GAP * late, _LATE_ODDS, to_zero=True) if late.mean() > _LEAST_LATE else []
    found = average(trends + rivals, sizes, n_draws, rng)
    trend = found.of(0, len(trends)) if rivals else found
    reach = _REACH * (rng.permutation(n_draws // 2).repeat(2) + 0.5) / (n_draws // 2)
    trend = trend._replace(draws=trend.draws * reach[:, None])
    return trend, found.of(len(trends), 2 * len(trends)) if rivals else None


def _late_shares(season: Ints, action: Ints, lost: Lost, group: Ints) -> Floats:
    """For each season, the share of outcomes that every action lacks, less that of the earliest.

    `season` and `action` are of the outcomes, and `group` is the action of each pair. What one
    action lacks beyond the others is left to `attrition`. So are actions with few draws, whose
    share is too often 0 by chance.
    """
    seasons, size = np.unique(season), group.max() + 1
    lost = lost.select(np.isin(lost.season, seasons))
    seen, gone = (
        np.bincount(seasons.searchsorted(at) * size + of, minlength=len(seasons) * size)
        for at, of in ((season, action), (lost.season, group[lost.pair]))
    )
    drawn, gone = (seen + gone).reshape(-1, size), gone.reshape(-1, size)
    counted = 5 * drawn >= drawn.max(axis=1, keepdims=True)
    share = np.where(counted, gone / drawn.clip(1), 1).min(axis=1)
    late: Floats = share - np.median(share[: len(seasons) // 3])
    return late
