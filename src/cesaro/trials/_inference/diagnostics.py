"""Checks of the model's assumptions, and the uncertainty that a violation adds to a pair's value.

- **Carry-over.** The state may not hold all that matters of a unit's past. Actions are drawn anew
  each season, so an effect of last season's action shows in this season's residuals, as in a
  crossover trial.
- **Attrition.** If one action loses more of its outcomes than the others, those that remain are
  not a fair sample. The worst case is Lee's (2009): the lost share ``q`` were the most extreme,
  which for Gaussian outcomes moves the mean by ``pdf(quantile(q)) / (1 - q)`` standard deviations.
  If the excess is highly significant, it is Manski's (1990): they had the lowest possible reward.
- **Unseen events.** Where rewards take few values, or transitions have few successors, a sample
  may lack the rare outcome that decides the mean, and show no variance to warn of it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri

from cesaro._util.arrays import Floats, Ints
from cesaro.trials._inference.additive_model import fit_additive
from cesaro.trials._inference.data import Design, Outcomes, group_means, renumbered

_CARRY_OVER_LEVEL = 0.002
_ATTRITION_ERRORS, _FAILURE_ERRORS = 2.0, 3.0
"""The standard errors of excess loss from which Lee's bound applies, and Manski's."""

_WIDE_RANGE = 100
"""A range that reaches this many standard deviations from the mean warns of disasters."""

_LEAST_TIES = 0.4
"""Rewards are discrete if two of one season and pair are equal with at least this chance."""


class CarryOver(NamedTuple):
    """For each action's number, its effect on the next season's value, and the standard error."""

    effect: Floats
    error: Floats


def carry_over(design: Design, outcomes: Outcomes, value: Floats) -> CarryOver | None:
    """The actions' effects on the next season that the states do not explain, if significant."""
    order = np.lexsort((outcomes.season, outcomes.unit))
    order = order[outcomes.randomized[order]]
    follows = (np.diff(outcomes.unit[order]) == 0) & (np.diff(outcomes.season[order]) == 1)
    before, after = order[:-1][follows], order[1:][follows]
    if len(after) < 20:
        return None
    cell = renumbered(outcomes.season[after] * design.n_pairs + outcomes.pair[after])
    residual = value[after] - group_means(cell, value[after])[cell]
    # Within a season and state, the earlier action was drawn at random.
    block = renumbered(
        outcomes.season[before] * design.n_states + design.state[outcomes.pair[before]]
    )
    action, n_actions = design.action[outcomes.pair[before]], design.action.max() + 1
    effect = fit_additive(block, action, residual, n_actions).treatment
    residual -= group_means(block, residual)[block]
    within = renumbered(block * n_actions + action)
    share = np.bincount(within)[within] / np.bincount(block)[block]
    information = np.bincount(action, 1 - share, n_actions)
    degrees, explained = np.count_nonzero(information) - 1, residual @ effect[action]
    # The score test, with the variance of the rarer actions' own residuals if that is larger.
    pooled = residual @ residual / max(len(after) - block.max() - 1, 1)
    own = np.bincount(action, (1 - share) * residual**2, n_actions) / information.clip(1e-9)
    variance = max(pooled, own[information > 0].mean()) if degrees > 0 else 0
    if (
        not variance > 1e-18 * value.var()
        or chdtrc(degrees, explained / variance) > _CARRY_OVER_LEVEL
    ):
        return None
    return CarryOver(effect, np.sqrt(variance / information.clip(1) * degrees / (degrees + 1)))


def attrition_bias(design: Design, outcomes: Outcomes, lost: Ints, scale: float) -> Floats:
    """For each pair, the worst bias from lost outcomes, whose standard deviation is `scale`.

    `lost` counts the units that drew each pair and then took another action or gave no outcome.
    The bias is 0 unless the pair lost a significantly larger share than the rest of its state.
    """
    drawn = lost + np.bincount(outcomes.pair[outcomes.randomized], minlength=design.n_pairs)
    rest = design.state_totals(drawn) - drawn
    excess = lost / drawn.clip(1) - (design.state_totals(lost) - lost) / rest.clip(1)
    overall = design.state_totals(lost) / (drawn + rest).clip(1)
    error = np.sqrt(overall * (1 - overall) * (1 / drawn.clip(1) + 1 / rest.clip(1)))
    share = np.where((excess > _ATTRITION_ERRORS * error) & (rest > 0), excess, 0)
    gaussian = scale * np.exp(-(ndtri(share) ** 2) / 2) / np.sqrt(2 * np.pi) / (1 - share)
    failure = group_means(outcomes.pair, outcomes.reward, design.n_pairs) - design.reward_range[0]
    bias: Floats = np.maximum(gaussian, (excess > _FAILURE_ERRORS * error) * share * failure)
    return bias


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
