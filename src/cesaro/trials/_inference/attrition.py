"""A pattern-mixture model (Little, 1993) for outcomes that never came, with a sensitivity prior.

If a share ``q`` of a pair's outcomes is lost, and those are worse than the rest by ``gap``, the
pair's true mean is ``q * gap`` below the observed one. No data show ``gap``, so it has a prior.

- Losses that a state's actions share are no sign that an action selects its outcomes. They have one
  Laplace gap of about half a standard deviation, which moves the level and no comparison, and each
  pair's own gap is a fifth of that.
- A pair's excess over the rest of its state is caused by its action, so the gap may be large. The
  excess is the Mantel-Haenszel risk difference over seasons, with a spike-and-slab prior. The gap's
  median is Lee's (2009) bound, at which the lost outcomes were the worst of a Gaussian sample. Once
  an excess is more likely than not, it reaches to Manski's (1990) bounds, at which they lay at an
  end of the reward range. They are three times as likely to have been worse as better.
- A season that lost most of its outcomes may have been a disaster, and no outcome shows how each
  action bore it. Each falls short there by its own exponential amount, whose mean is a third of the
  way to the least reward.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

from cesaro._util.arrays import Floats, Ints
from cesaro.trials._inference.data import (
    Design,
    Lost,
    Outcomes,
    antithetic_normal,
    group_means,
    log_bayes_factor,
    renumbered,
)

_EXCESS_PRIOR, _EXCESS_SCALE = 0.2, 0.15
"""The prior chance that a pair's share of losses differs, and the likely size of the difference."""

_SHARED_GAP, _OWN_GAP = 0.5, 0.1
_QUANTILES = np.array([0, 0.1, 0.25, 0.5, 1])
"""Where the gap's prior reaches the best case, Lee's best case, 0, Lee's worst, and the worst."""


class Attrition(NamedTuple):
    """Draws of what lost outcomes add to each pair's effect, as ``[draw, pair]``.

    Attributes:
        excess, shared: The parts due to a pair's excess of losses, and to the rest of them.
        chance: The chance that each pair loses more outcomes than the rest of its state.
    """

    excess: Floats
    shared: Floats
    chance: Floats


def missing_seasons(outcomes: Outcomes, lost: Lost) -> tuple[Ints, float]:
    """The seasons that are mostly `lost`, and their lost part as a share of all the seasons.

    Losses count beyond those of the median season that has outcomes. In the latest such season,
    only withdrawals count, since its sheets may come in parts.
    """
    kept = outcomes.season[outcomes.drawn >= 0]
    settled = lost.season[(lost.season < kept.max()) | (lost.withdrawn > 0)]
    size = max(kept.max(), lost.season.max()) + 1
    seen, gone = (np.bincount(it, minlength=size) for it in (kept, settled))
    rate = gone / (seen + gone).clip(1)
    usual = np.median(rate[seen > 0])
    excess = (rate - usual) / (1 - usual)
    seasons = np.flatnonzero(excess > 0.5)
    return seasons, float(excess[seasons].sum() / np.count_nonzero(seen + gone))


def sample_shortfalls(
    design: Design, outcomes: Outcomes, scale: float, n_draws: int, rng: np.random.Generator
) -> Floats:
    """Draws of what a missing season adds to each pair's effect in that season."""
    action = renumbered(design.action)
    size = max((outcomes.reward.mean() - design.reward_range[0]) / 3, scale)
    return -rng.exponential(size, (n_draws, action.max() + 1))[:, action]


def sample_attrition(
    design: Design,
    outcomes: Outcomes,
    lost: Lost,
    scale: float,
    n_draws: int,
    rng: np.random.Generator,
) -> Attrition:
    """Draw the biases, given the standard deviation `scale` of one outcome."""
    n_pairs, kept = design.n_pairs, outcomes.select(outcomes.drawn >= 0)
    season, pair = np.append(lost.season, kept.season), np.append(lost.pair, kept.drawn)
    cells, cell = np.unique(season * n_pairs + pair, return_inverse=True)
    drawn, gone = np.bincount(cell), np.bincount(cell[: len(lost.pair)], minlength=len(cells))
    season, pair = np.divmod(cells, n_pairs)
    block = renumbered(season * design.n_states + design.state[pair])
    size = np.bincount(block, drawn)[block]
    rate, weight = np.bincount(block, gone)[block] / size, drawn * (1 - drawn / size)
    parts = gone - drawn * rate, weight * rate * (1 - rate) * size / (size - 1).clip(1), weight
    sums = np.array([np.bincount(pair, part, n_pairs) for part in parts])

    def difference(score: Floats, variance: Floats, total: Floats) -> tuple[Floats, ...]:
        """The excess, its variance, and the log Bayes factor for there being one."""
        total = total.clip(1e-9)
        mean, variance = score / total, np.where(variance > 0, variance / total**2, 1e9)
        return mean, variance, log_bayes_factor(mean, variance, _EXCESS_SCALE**2)

    # An action may lose outcomes in one state, or in all.
    by_action = np.array([np.bincount(design.action, it) for it in sums], np.float64)
    mean, variance, own = difference(*sums)
    overall = difference(*by_action[:, design.action])[2]
    differs = expit(np.logaddexp(own, overall) - np.log(2) + logit(_EXCESS_PRIOR))
    shrinkage = _EXCESS_SCALE**2 / (variance + _EXCESS_SCALE**2)
    share = np.bincount(pair, gone, n_pairs) / np.bincount(pair, drawn, n_pairs).clip(1)
    errors = np.sqrt(shrinkage * variance) * antithetic_normal(n_draws, n_pairs, rng)
    excess = (shrinkage * mean + errors).clip(0, share) * (rng.random(errors.shape) < differs)

    typical = np.minimum(mean, share).clip(0.01, 0.9)
    lee = scale * np.exp(-(ndtri(typical) ** 2) / 2) / np.sqrt(2 * np.pi) / typical / (1 - typical)
    reward = group_means(outcomes.pair, outcomes.reward, n_pairs)
    ends = abs(reward - np.array(design.reward_range)[:, None])
    worst, best = np.maximum(ends * (differs > 0.5), lee)
    quantiles = (rng.permutation(n_draws) + 0.5) / n_draws
    weights = np.column_stack([np.interp(quantiles, _QUANTILES, it) for it in np.eye(5)])
    gap = weights @ np.array([-best, -lee, 0 * lee, lee, worst])
    common = design.state_totals(np.bincount(pair, gone, n_pairs))
    common /= design.state_totals(np.bincount(pair, drawn, n_pairs)).clip(1)
    gaps = _SHARED_GAP * rng.laplace(size=(n_draws, 1)) + _OWN_GAP * rng.laplace(size=errors.shape)
    shared = common * scale * gaps
    return Attrition(-excess * gap, shared, differs * (mean > 0))
