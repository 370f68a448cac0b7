"""What a trial reports: the best policy, how sure it is, and what stopping now would cost.

Three safeguards keep these figures honest.

- Estimates come from the pooled prior, which shrinks the lead of an action that was merely lucky
  (the winner's curse).
- Pooling can also shrink a lead that is real. So an interval spans those of the pooled and the
  wide prior, and the loss from stopping is the larger of the two.
- Two actions that are equal will at some time look different to a user who looks after every
  season. So a chance allows for the hypothesis that a state's two leading actions are tied. Its
  Bayes factor is the normal-mixture martingale of Robbins (1970), which seldom grows large under a
  tie, however often it is consulted. With a lead of mean ``m`` and variance ``v``, and a prior
  variance ``w``::

      bayes_factor = sqrt(v / (v + w)) * exp(m**2 / v * w / (v + w) / 2)
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cesaro._util.arrays import Floats, Ints
from cesaro.trials._inference.data import Design, first_maximum
from cesaro.trials._inference.posterior import POOLED, WIDE, Posterior

SURE = 0.95
"""The chance from which a claim is made: that an action is the best, or a policy good enough."""

_TAILS = 0.05, 0.95
_ODDS_AGAINST_TIE = 2.0
_LEAD_SCALE = 0.4
"""The prior standard deviation of a lead, in standard deviations of one outcome."""


class Conclusions(NamedTuple):
    """Estimates in reward units. An interval is (low, estimate, high), with a 90% chance.

    An advantage is the extra reward, in this season and all later ones, of taking one action once
    in place of another, and the best policy afterwards.

    Attributes:
        best, runner_up: For each state, its two likeliest best pairs of those tested, or -1.
        chance: For each pair, the chance that it is the best of its state in the long run.
        over_runner_up: For each state, the interval of the best pair's advantage, or NaN.
        over_control: For each pair, the interval of its advantage over the control, or NaN.
        behind_best: For each pair, the interval of its advantage over the best pair, or NaN.
        long_run_reward: The interval of the policy's gain, or NaN while units have reached a
            state that has no outcome.
        losses: Draws of the optimal gain less the policy's, as ``[prior, draw]``.
        n_seasons: The number of seasons that have randomized outcomes.
    """

    best: Ints
    runner_up: Ints
    chance: Floats
    over_runner_up: Floats
    over_control: Floats
    behind_best: Floats
    long_run_reward: Floats
    losses: Floats
    n_seasons: int

    @property
    def expected_loss(self) -> float:
        """The long-run reward per unit and season that adopting the policy is expected to lose."""
        return float(self.losses.mean(axis=1).max())

    @property
    def loss_bound(self) -> float:
        """The least margin that the policy is within, with a chance of `SURE`."""
        return float(np.quantile(self.losses, SURE, axis=1, method="higher").max())

    def chance_within(self, margin: float) -> float:
        """The chance that the policy's gain is within `margin` of the optimal gain."""
        return float((self.losses <= margin).mean(axis=1).min())

    def can_stop(self, margin: float) -> bool:
        """Whether the policy is surely within `margin`, on at least two randomized seasons.

        One season cannot show how much the differences between actions depend on the season.
        """
        known = self.n_seasons > 1 and not np.isnan(self.long_run_reward[1])
        return known and self.chance_within(margin) >= SURE


def conclude(design: Design, posterior: Posterior) -> Conclusions:
    """Summarize a posterior, in the numbers of the whole trial's `design`."""
    part, tested = posterior.design, posterior.tested
    values = np.array([posterior.optimum(prior).action_value for prior in (POOLED, WIDE)])
    chance = posterior.chances.copy()
    mean = values[WIDE].mean(axis=0)
    # The mean value breaks ties between chances, as among actions that never win a draw.
    rank = chance + 1e-9 * (mean - mean.min()) / (np.ptp(mean) or 1)
    best = first_maximum(np.where(tested, rank, part.offered - 2.0), part.state_ptr)
    rivals = tested & (np.arange(part.n_pairs) != best[part.state])
    runner_up = first_maximum(np.where(rivals, rank, -1.0), part.state_ptr)
    lead = values[..., best] - values[..., runner_up]

    contested = rivals[runner_up]
    tie = _chance_of_tie(lead[WIDE][:, contested], _LEAD_SCALE * posterior.scale)
    moved = tie * (chance[best] - chance[runner_up])[contested] / 2
    chance[best[contested]] -= moved
    chance[runner_up[contested]] += moved

    is_control = tested & (part.action == part.control)
    control = first_maximum(is_control * 1.0, part.state_ptr)[part.state]
    gains = np.array([posterior.gains(prior, best) for prior in (POOLED, WIDE)])
    optimal = np.array([posterior.optimum(prior).gain for prior in (POOLED, WIDE)])
    levels = np.array([posterior.level(prior) for prior in (POOLED, WIDE)])
    long_run = _interval(gains + levels).clip(*design.reward_range)

    def spread(found: Floats | Ints, known: object, fill: float, by_state: bool = False) -> Floats:
        """Place the model's entries among the trial's, with `fill` for those not known."""
        places = design.state[posterior.pairs[best]] if by_state else posterior.pairs
        whole = np.full((design.n_states if by_state else design.n_pairs, *found.shape[1:]), fill)
        whole[places[known]] = found[known]  # type: ignore[call-overload]
        return whole

    return Conclusions(
        best=spread(posterior.pairs[best], tested[best], -1, True).astype(np.int64),
        runner_up=spread(posterior.pairs[runner_up], contested, -1, True).astype(np.int64),
        chance=spread(chance, posterior.compared, np.nan),
        over_runner_up=spread(_interval(lead), contested, np.nan, True),
        over_control=spread(
            _interval(values - values[..., control]), tested & is_control[control], np.nan
        ),
        behind_best=spread(_interval(values - values[..., best[part.state]]), tested, np.nan),
        long_run_reward=long_run if posterior.compared.all() else np.full(3, np.nan),
        losses=(optimal - gains).clip(0, design.reward_range[1] - design.reward_range[0]),
        n_seasons=posterior.n_seasons,
    )


def _interval(draws: Floats) -> Floats:
    """The intervals of draws ``[prior, draw, ...]``, along a last axis of length 3."""
    ordered, last = np.sort(draws, axis=1), draws.shape[1] - 1
    low = ordered[:, int(_TAILS[0] * last)].min(axis=0)
    high = ordered[:, last - int((1 - _TAILS[1]) * last)].max(axis=0)
    pooled, wide = ordered[:, [last // 2, (last + 1) // 2]].mean(axis=1)
    # Pooling may shrink a difference to 0, but not reverse it.
    return np.stack([low, np.where(pooled * wide > 0, pooled, 0).clip(low, high), high], -1)


def _chance_of_tie(lead: Floats, prior_deviation: float) -> Floats:
    """The posterior chance that each lead is exactly 0, from its draws under the wide prior."""
    mean, variance = lead.mean(axis=0).clip(0), lead.var(axis=0)
    shrinkage = variance / (variance + prior_deviation**2)
    log_factor = (np.log(shrinkage) + mean**2 / variance * (1 - shrinkage)) / 2
    chance: Floats = expit(-log_factor - np.log(_ODDS_AGAINST_TIE))
    return chance
