"""A lead that fades or grows: a random-effects meta-regression of the seasons' comparisons on time.

With ``time`` in lengths of the trial, each action's effect in season t is::

    effect[a] + change[a] * time[t] + interaction[t, a]

The interaction is Gaussian, and its size is averaged over a grid. `model_averaging` weighs this
against there being no change. No data tell a trend that will last from a long spell that will pass.
So each draw follows the fitted line from the middle of the trial for a uniformly random time, at
most until the trial has lasted as long again.
"""

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.trials._inference.data import Design, Outcomes, action_groups, group_means, renumbered
from cesaro.trials._inference.mixed_model import INTERACTIONS, interaction_prior
from cesaro.trials._inference.model_averaging import Averaged, Candidate, average

_ODDS = 0.1
"""The prior odds of a trend. They follow `Design.lasting_caution`."""

_REACH = 1.5
_SHORTEST, _MOST_PERIODS = 8, 24
"""A shorter trial is taken to be this long, and a longer one is cut into this many periods."""


def sample_trend(
    design: Design,
    outcomes: Outcomes,
    residual: Floats,
    scale: float,
    sizes: Floats,
    n_draws: int,
    rng: np.random.Generator,
) -> Averaged | None:
    """Draw what trends add to each pair's long-run value, or None before the third season.

    Args:
        design, outcomes: The trial, with each outcome under the pair that it drew.
        residual: Each outcome's value, less the effects of its pair and its unit.
        scale: The standard deviation of one outcome.
        sizes, n_draws, rng: As for `average`.
    """
    rows = outcomes.drawn >= 0
    season, pair = renumbered(outcomes.season[rows]), outcomes.pair[rows]
    if (n_seasons := season.max(initial=0) + 1) < 3:
        return None
    group, n_periods = action_groups(design, pair), min(n_seasons, _MOST_PERIODS)
    size, block = group.max() + 1, renumbered(season * design.n_states + design.state[pair])
    residual = (residual[rows] - group_means(block, residual[rows])[block]) / scale
    own, members = group[pair], np.bincount(block)[block]
    degrees = np.bincount(own, 1 - 1 / members, size)
    if not degrees.any():
        return None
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
    time = (np.arange(n_periods) - (n_periods - 1) / 2) * n_seasons / n_periods
    powers = (time / max(n_seasons, _SHORTEST)) ** np.arange(3)[:, None]
    level, slope = np.einsum("kt,tab,itb->kia", powers[:2], vectors, kept * rotated)
    information = (vectors * (kept * values)[:, :, None, :]) @ vectors.swapaxes(1, 2)
    of_level, mixed, of_slope = np.tensordot(powers, information, (1, 1))
    inverse = np.linalg.inv(of_level + 0.01 * np.eye(size))
    fitted = np.einsum("iab,ib->ia", inverse, level)
    logs += ((fitted * level).sum(axis=1) + np.linalg.slogdet(inverse)[1]) / 2
    logs += interaction_prior(design.caution)
    logs += np.log(_ODDS * design.lasting_caution(n_seasons)) - np.logaddexp.reduce(logs)
    slope, of_slope = (
        slope - np.einsum("iab,ib->ia", mixed, fitted),
        of_slope - mixed @ inverse @ mixed,
    )

    credit = np.eye(size)[:, group]
    candidates = [
        Candidate(odds, one / scale, other / scale**2, credit)
        for odds, one, other in zip(logs, slope, of_slope, strict=True)
    ]
    found = average(candidates, sizes, n_draws, rng)
    reach = _REACH * (rng.permutation(n_draws // 2).repeat(2) + 0.5) / (n_draws // 2)
    return found._replace(draws=found.draws * reach[:, None])
