"""Predictive priors for what a trial has not met yet: a kind of season, a setback, a rare reward.

**Seasons.** The seasons are a sample of ``n`` from a Dirichlet process (Ferguson, 1973) whose prior
is worth one season. So kinds that have not been seen have a mean share ``1 / (n + 1)`` of the long
run or, with another `Design.season_risk` than the default, ``caution / (n + caution)``. As it is in
doubt, ``w`` is a fifth more. Such a season harms each action by an exponential amount, whose mean
is the `stakes`::

    long-run effect = effect in the seasons seen - w * stakes * (Exponential(1) - 1)

This doubt falls as ``1 / n``, and more units do not lessen it. An action that was never randomized
has ``n = 0`` and ``w = 1``, so records alone prove nothing.

No prior suits every climate, so there is also a bound for the least favourable case that is still
common: one season in five is bad enough to reverse the lead. For a small lead, that has the prior
chance `season_risk`. A larger lead takes a larger harm, whose prior density falls linearly to 0 at
the width of the reward range. Each season without one multiplies the odds by 0.8. A small lead can
also be reversed by a milder season, which costs less and is up to four times as likely.

**Setbacks.** A declared state that has no outcome may be a lasting one that pays the least reward.
Each pair leads there at a rate with a gamma posterior, and the stay has an exponential prior.
The state may also be out of reach, which becomes likely once hundreds of outcomes have missed it.

**Rare outcomes.** Where rewards take few values, or transitions have few successors, a sample may
lack the rare outcome that decides the mean, and show no variance to warn of it.
"""

import math
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.trials._inference.data import (
    Design,
    Outcomes,
    antithetic_normal,
    first_maximum,
    group_means,
    renumbered,
)
from cesaro.trials._inference.ranking import SURE

RARE_SEASON, _UNLIKELY_ODDS = 0.2, (1 - SURE) / SURE
"""The share of a rare kind of season, and the odds below which it no longer bars a verdict."""

_SHARE_DOUBT = 1.2
_NOISE_SHARE, _SMALL_LEAD = 2 / 3, 0.28
"""The stakes, and the lead below which they shrink, as shares of one outcome's deviation."""

_UNPROVEN_LEADS = 1.5
"""The least stakes of a lead that only records show, as a multiple of that lead."""

_FIRM_LEAD = 0.4
"""A milder season could reverse a lead of less than this share of one outcome's deviation."""

_OUTCOMES_TO_REACH = 500
"""A state that this many outcomes from every other have missed is as likely as not out of reach."""

_SETBACK_SEASONS = 15.0
"""The prior mean of the stay in a state that has no outcome."""

_DETOUR_SEASONS = 2.0
"""The length of a brief visit to such a state."""

_WIDE_RANGE = 100
"""A range that reaches this many standard deviations from the mean warns of disasters."""

_LEAST_TIES = 0.4
"""Rewards are discrete if two of one season and pair are equal with at least this chance."""


def stakes(design: Design, tested: Bools, compared: Bools, effects: Floats, scale: float) -> Floats:
    """For each pair, the likely size of an effect that the outcomes do not show.

    It is two thirds of `scale`, the standard deviation of one outcome, or if more the geometric
    mean of `scale` and the lead of the state's best action over the next: actions that differ by
    much can differ by more in another season. Actions that have been alike are likely to stay so,
    and below a small lead it falls as the lead's square. Where the two were never `compared` by
    lot, the whole lead may be bias, and it is at least 1.5 times the lead. `effects` are
    ``[draw, pair]``.
    """
    mean = np.where(tested, effects.mean(axis=0), -np.inf)
    best = first_maximum(mean, design.state_ptr)
    mean[best] = -np.inf
    second = first_maximum(mean, design.state_ptr)
    lead = np.sqrt(np.mean((effects[:, best] - effects[:, second]) ** 2, axis=0))
    size = np.maximum(_NOISE_SHARE * scale, np.sqrt(lead * scale))
    size *= (lead / (_SMALL_LEAD * scale)).clip(max=1) ** 2
    size = np.maximum(size, _UNPROVEN_LEADS * lead * ~(compared[best] & compared[second]))
    size = np.where(np.isfinite(mean[second]), size, scale)
    return size.clip(max=design.width)[design.state]


def seasons_compared(design: Design, outcomes: Outcomes, season: Ints) -> Ints:
    """For each pair, the number of seasons in which it was drawn beside some other pair.

    `outcomes.season` holds the blocks within which pairs are compared, and `season` the seasons.
    """
    rows = outcomes.randomized
    block, pair = outcomes.season[rows], outcomes.pair[rows]
    cell = renumbered(block * design.n_pairs + pair)
    beside = np.bincount(cell)[cell] < np.bincount(block)[block]
    cells = np.unique((season[rows] * design.n_pairs + pair)[beside])
    return np.bincount(cells % design.n_pairs, minlength=design.n_pairs)


class Reversal(NamedTuple):
    """For each state, a rare kind of season that has not been seen and would reverse the lead.

    Attributes:
        loss: What the leader would then lose in the long run, as ``[severity, state]``: to a harsh
            season, and to one that is at least mild.
        odds: The odds that there is such a kind, likewise.
        n_seasons: The seasons in which the leader was compared.
    """

    loss: Floats
    odds: Floats
    n_seasons: Ints

    @property
    def chance(self) -> Floats:
        """The chance that each state's lead is reversed at all."""
        chance: Floats = self.odds[1] / (1 + self.odds[1])
        return chance

    @property
    def loss_bound(self) -> float:
        """The largest loss that is not yet unlikely."""
        return float(self.loss[self.odds > _UNLIKELY_ODDS].max(initial=0))

    def chance_within(self, margin: float) -> float:
        """The chance of no loss above `margin`, which counts as 1 once such a loss is unlikely."""
        odds = self.odds[self.loss > margin].max(initial=0)
        return float(1 / (1 + odds)) if odds > _UNLIKELY_ODDS else 1.0

    def seasons_short(self, margin: float) -> int:
        """The further seasons that it takes to make a loss of more than `margin` unlikely."""
        odds = self.odds[self.loss > margin].max(initial=_UNLIKELY_ODDS)
        return math.ceil(math.log(_UNLIKELY_ODDS / odds, 1 - RARE_SEASON))


def reversal(
    design: Design, lead: Floats, scale: float, compared: Ints, n_seasons: int
) -> Reversal:
    """The reversal of each `lead`, whose action was `compared` in some of the trial's `n_seasons`.

    Averaged over the long run, a mild season's harm is twice the lead, and a harsh one's is at
    least one outcome's deviation `scale`, in so far as the reward range allows. The seasons before
    a late action show the climate but not how the action bears it, so they count half, and for one
    season at most.
    """
    most = RARE_SEASON * (design.width + lead)
    loss = (np.maximum(2 * lead, scale).clip(max=most) - lead).clip(0)
    seen = compared + ((n_seasons - compared) / 2).clip(max=1) * (compared > 0)
    prior = design.season_risk / (1 - design.season_risk) * (1 - lead / most).clip(0) ** 2
    odds = prior * (1 - RARE_SEASON) ** seen
    with_milder = odds / (lead / (_FIRM_LEAD * scale)).clip(0.5, 1) ** 2
    return Reversal(
        np.array([loss, np.minimum(lead, loss)]), np.array([odds, with_milder]), compared
    )


def season_shares(design: Design, n_seasons: Ints) -> Floats:
    """``w``, given the number of seasons seen for each entry."""
    share = _SHARE_DOUBT * design.caution / (n_seasons.clip(1) + design.caution)
    return np.where(n_seasons > 0, share.clip(max=1), 1.0)


def sample_seasons(
    design: Design, n_seasons: Ints, size: Floats, n_draws: int, rng: np.random.Generator
) -> Floats:
    """Draws of what unseen kinds of season add to each pair's effect. `size` is the `stakes`."""
    action = renumbered(design.action)
    harm = rng.standard_exponential((n_draws, action.max() + 1))[:, action]
    return season_shares(design, n_seasons) * size * (1 - harm)


def sample_reachable(
    design: Design, outcomes: Outcomes, n_draws: int, rng: np.random.Generator
) -> Bools:
    """Draws of whether units can get to a state that has no outcome, as ``[draw, 1]``."""
    visits = np.bincount(design.state[outcomes.pair], minlength=design.n_states)
    # The way there may lead through the least seen state.
    missed = visits[outcomes.next_state].min() and visits[visits > 0].min()
    chance = 1 / (1 + (missed / _OUTCOMES_TO_REACH) ** 4)
    reachable: Bools = rng.permutation(n_draws)[:, None] < chance * n_draws
    return reachable


def sample_setbacks(
    design: Design, outcomes: Outcomes, n_draws: int, rng: np.random.Generator
) -> Floats:
    """Draws of what stays in states with no outcome add to each pair's effect."""
    visits = np.bincount(outcomes.pair, minlength=design.n_pairs)
    unknown = np.bincount(design.state, visits) == 0
    entries = np.bincount(outcomes.pair, unknown[outcomes.next_state], design.n_pairs)
    # A pair that has not led there is as likely as not to be unable to.
    shape = entries + (rng.random((n_draws, design.n_pairs)) < 0.5)
    rate = rng.standard_gamma(shape) / (visits + 2) * (visits > 0)
    stay = rng.exponential(_SETBACK_SEASONS, (n_draws, 1))
    fall = max(outcomes.reward.mean() - design.reward_range[0], 0)
    added: Floats = -fall * rate * stay
    return added


def sample_detours(
    design: Design, outcomes: Outcomes, n_draws: int, rng: np.random.Generator
) -> Floats:
    """Draws of what brief visits to states with no outcome add to each pair's effect.

    A visit gains or loses the whole reward range for two seasons. Its chance is one in the outcomes
    of the pair or, if fewer, in those of the least seen state.
    """
    visits = np.bincount(outcomes.pair, minlength=design.n_pairs)
    totals = design.state_totals(visits)
    error = _DETOUR_SEASONS * design.width / (np.minimum(visits, totals[totals > 0].min()) + 2)
    added: Floats = error * antithetic_normal(n_draws, design.n_pairs, rng)
    return added


def least_variation(design: Design, outcomes: Outcomes, bias: Floats) -> Floats:
    """For each pair, the least sum of squares to assume for its values, given the states' `bias`.

    It allows for one transition to the least expected state and, if rewards are discrete or their
    range is very wide, for two rewards at its farther end, as Agresti and Coull (1998) do.
    """

    def farthest(observed: Floats, low: float, high: float) -> Floats:
        mean = group_means(outcomes.pair, observed, design.n_pairs)
        return np.maximum(mean - low, high - mean)

    cell = renumbered(outcomes.season * design.n_pairs + outcomes.pair)
    sizes = np.bincount(cell)
    equal = np.bincount(renumbered(cell * len(cell) + renumbered(outcomes.reward)))
    discrete = equal @ (equal - 1) > _LEAST_TIES * (sizes @ (sizes - 1))
    discrete |= np.isin(outcomes.reward, design.reward_range).all()
    reward = farthest(outcomes.reward, *design.reward_range)
    residual = outcomes.reward - group_means(cell, outcomes.reward)[cell]
    noise = np.sqrt(residual @ residual / (len(cell) - len(sizes))) if sizes.max() > 3 else np.inf
    reward *= discrete or reward[outcomes.pair].mean() > _WIDE_RANGE * noise
    return 2 * reward**2 + farthest(bias[outcomes.next_state], bias.min(), bias.max()) ** 2
