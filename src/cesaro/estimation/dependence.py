"""Making a log's rows as good as independent draws from an MDP, or refusing the log.

Copied rows are dropped. The effects of seasons, units and drift are fitted to the two parts of an
outcome, and both are subtracted from the rewards. With h the bias of the logged policy, they are

    reward, given the transition      and      mean reward of the transition + h[next_state].

A transition decides the states of the rows that follow, so effects that are fitted to it in groups
of T rows have a bias of order 1 / T (Nickell 1981). So the second part takes large groups only.
A long stay, such as an outage, lies in the very group that its entry makes look bad, however large
that is. So those effects only correct the comparison of actions within each state.

In an MDP, what then remains of an outcome cannot be predicted from earlier rows. Tests check
this, for what no interval can allow for: a cycle, the carry-over of actions, and a confounder.
Dependence that fades with the distance between rows is left to the intervals, unless the actions
follow it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft, special

from cesaro._numerics.scaling import power_of_two_at_most
from cesaro._util.arrays import Floats, Ints
from cesaro.chains.chain import chain_of
from cesaro.chains.evaluation import chain_values
from cesaro.errors import ModelError
from cesaro.estimation.carry_over import Steps, actions_react, refuse_carry_over, refuse_reaction
from cesaro.estimation.confounders import refuse_confounder, refuse_small_groups
from cesaro.estimation.copies import original_rows
from cesaro.estimation.delta_method import completed_model
from cesaro.estimation.dropouts import dropped_rows
from cesaro.estimation.effects import (
    STRETCH_ROWS,
    Fit,
    centred,
    fit_effects,
    numbered,
    season_stretches,
    stretches,
)
from cesaro.estimation.gaps import missing_rows
from cesaro.estimation.logs import TransitionLog
from cesaro.estimation.sample import AdjustedSample
from cesaro.estimation.unseen import assumed_stay

_FALSE_ALARM = 2e-4
"""The chance that one test refuses the log of an MDP."""
_BATCHES = 100
_PERIODS = 10


def scaled(log: TransitionLog) -> AdjustedSample:
    """The whole log, with rewards near 1 in size, and no other adjustment."""
    least, most = log.reward_range or (float(log.reward.min()), float(log.reward.max()))
    unit = power_of_two_at_most(max(abs(least), abs(most)))
    rows = log.pair, log.reward / unit, log.next_state
    ends, bounded = (least / unit, most / unit), log.reward_range is not None
    return AdjustedSample(log.spaces, *rows, unit, log.start, ends, bounded)


class Assumptions(NamedTuple):
    """What the user says that the log cannot show. `estimate` explains each."""

    unseen_stay: float | None
    delayed_effects: bool
    missing_at_random: bool


def adjusted(log: TransitionLog, assumed: Assumptions) -> AdjustedSample:
    """The log without copied rows, and net of the effects of its seasons, units and drift.

    Raises:
        ModelError: If its rows depend on each other in a way that cannot be allowed for.
    """
    kept = original_rows(log.pair, log.reward, log.next_state)
    sample = scaled(log).rows(kept)
    seasons, units = (
        [numbered(it[kept]) for it in columns] for columns in (log.seasons, log.units)
    )
    pair, position = sample.pair, np.arange(len(sample.pair))
    in_order = not _sorted_by_outcome(pair, sample.reward, sample.next_state)
    stretch = stretches(position * in_order)
    groupings = [it for it in seasons + units if 2 * it.max() < len(pair)] + [stretch]
    for season in seasons:  # Dates and times are also grouped in stretches, for drift.
        if season.max() > stretches(position)[-1]:
            groupings.append(season_stretches(season))

    bias = _logged_bias(sample)
    fits = _fit_outcomes(sample, bias, groupings)
    effects = [it.effects for it in fits if it.effects is not None]
    state = log.spaces.pair_state[pair]
    of_rewards, of_moves = (it.effects.of_row if it.effects else np.zeros(len(pair)) for it in fits)
    net_reward = sample.reward - of_rewards - centred(state, of_moves)
    orders = [position] * in_order + [np.argsort(it, kind="stable") for it in units * in_order]
    orders += [np.lexsort([season, unit]) for season in seasons for unit in units or [season]]
    for heading, cells in log.unused.items():
        refuse_confounder(heading, cells.take(np.flatnonzero(kept)), sample, fits, _FALSE_ALARM)
    for kind, columns in ("seasons", seasons), ("units", units):
        for group in columns:
            refuse_small_groups(kind, group, sample, fits, _FALSE_ALARM)
    for fit in fits * in_order:
        _refuse_cycle(fit.residuals)
    # The steps were taken in an order in which most rows start where the last one ended.
    steps = [_oldest_first(it, state, sample.next_state) for it in orders]
    most = max((it.linked.sum() for it in steps), default=0)
    steps = [it for it in steps if it.linked.any() and it.linked.sum() >= 0.8 * most]
    action = log.spaces.actions[pair]
    for it in steps:
        refuse_reaction(pair, state, action, fits, it, _FALSE_ALARM)
    for it in steps:
        refuse_carry_over(pair, action, fits, it, _FALSE_ALARM)
    # Where few rows follow on, they do so by chance, and their order says nothing.
    played = {it.order.tobytes(): it.order for it in steps if it.linked.mean() > 0.4}
    sure = [it for it in played.values() if _dated(it, seasons, units)]
    residuals = centred(pair, net_reward + bias[sample.next_state])
    unfitted = [(it, _unfitted_errors(it, fits)) for it in seasons + units]
    if played and stretch.any():  # Drift may be too weak for a test, too.
        periods = stretch * min(_PERIODS, stretch.max() + 1) // (stretch.max() + 1)
        periods = periods[np.argsort(sure[0])] if sure else periods
        unfitted.append((periods, _unfitted_errors(stretch, fits)))
    levelled = [it for it in units if any(it is each for fit in fits for each in fit.groupings)]
    reacts = bool(levelled) and any(actions_react(state, action, fits, it) for it in steps)
    stay, taken = assumed_stay(sample), sample.reward - net_reward
    return replace(
        sample,
        reward=net_reward,
        stretch=stretch,
        groupings=groupings,
        effects=effects,
        unfitted=unfitted,
        sequences=[
            (it, residuals[it]) for it in sure[:1] or played.values() if assumed.delayed_effects
        ],
        missing=None if assumed.missing_at_random else missing_rows(log, kept, sample, steps),
        dropped=None if assumed.missing_at_random else dropped_rows(log, kept, sample),
        unit_levels=[taken - centred(it, taken) for it in levelled * reacts],
        unseen_stay=assumed.unseen_stay if stay and assumed.unseen_stay is not None else stay,
    )


def _unfitted_errors(group: Ints, fits: list[Fit]) -> Floats:
    """The sum of the errors of those fits that have no effects for this grouping."""
    errors = (fit.errors for fit in fits if not any(it is group for it in fit.groupings))
    return sum(errors, np.zeros(len(group)))


def _oldest_first(order: Ints, state: Ints, next_state: Ints) -> Steps:
    """The rows in this order, or backwards if far fewer then break off, as in many exports."""
    forward, backward = (
        Steps(it, next_state[it[:-1]] == state[it[1:]]) for it in (order, order[::-1])
    )
    return backward if 2 * np.sum(~backward.linked) < np.sum(~forward.linked) else forward


def _dated(order: Ints, seasons: list[Ints], units: list[Ints]) -> bool:
    """Whether a column of seasons rises with each row, except where the unit changes."""
    new_unit = np.zeros(len(order) - 1, bool)
    for unit in units:
        new_unit |= np.diff(unit[order]) != 0
    rises = (((np.diff(it[order]) > 0) | new_unit).all() for it in seasons)
    return bool(new_unit.mean() < 0.9) and any(rises)


def _logged_bias(sample: AdjustedSample) -> Floats:
    """The bias of the logged policy."""
    rows, reward, _ = completed_model(sample, sample.logged_policy)
    mix = sample.mixing_matrix(sample.logged_policy)
    return chain_values(chain_of(mix @ rows, mix @ reward)).bias


def _fit_outcomes(sample: AdjustedSample, bias: Floats, groupings: list[Ints]) -> list[Fit]:
    """The effects of the groups on the rewards, and those on the transitions."""
    pair, spaces = sample.pair, sample.spaces
    state, large = (
        spaces.pair_state[pair],
        [it for it in groupings if STRETCH_ROWS * it.max() < len(pair)],
    )
    stratum = numbered(pair * spaces.n_states + sample.next_state)
    if 5 * stratum.max() > len(pair):  # Too few rows share a transition.
        stratum = pair
    of_rewards = fit_effects(state, stratum, sample.reward, groupings)
    net = sample.reward - (of_rewards.effects.of_row if of_rewards.effects else 0)
    worth = net - centred(stratum, net) + bias[sample.next_state]
    return [of_rewards, fit_effects(state, pair, worth, large)]


def _sorted_by_outcome(pair: Ints, reward: Floats, next_state: Ints) -> bool:
    """Whether each pair's equal successors are adjacent, or its rewards are in order."""
    order = np.argsort(pair.astype(np.min_scalar_type(pair.max())), kind="stable")
    pair, next_state, step = pair[order], next_state[order], np.diff(reward[order])
    same_pair = pair[1:] == pair[:-1]
    same_transition = same_pair & (next_state[1:] == next_state[:-1])
    transitions = pair * (int(next_state.max()) + 1) + next_state
    runs = np.sort(transitions[np.append(True, ~same_transition)])
    if len(runs) > len(pair) - same_pair.sum() and np.diff(runs).all():
        return True
    return bool((step[same_pair] > 0).any() != (step[same_pair] < 0).any())


def _refuse_cycle(residuals: Floats) -> None:
    """Refuse residuals whose autocorrelation falls and then rises again.

    The lag with the largest rise is tested twice, with Bonferroni's correction for its choice: as
    if the rows had one variance, and by a t-test over batches, which needs no such assumption.
    """
    n_rows = len(residuals)
    if n_rows < 2 * _BATCHES or not residuals.any():
        return
    size, lags = fft.next_fast_len(2 * n_rows, real=True), np.arange(1, n_rows // 2)
    sums = fft.irfft(np.abs(fft.rfft(residuals, size)) ** 2, size)[lags]
    covariance = sums / (n_rows - lags)
    floor = np.maximum(np.minimum.accumulate(covariance), 0)
    z = (covariance - floor) * np.sqrt(n_rows - lags) / residuals.var()
    best, level = int(z.argmax()), _FALSE_ALARM / len(lags)
    if z[best] < -special.ndtri(level):
        return
    products = residuals[lags[best] :] * residuals[: -lags[best]] - floor[best]
    means = np.array([it.mean() for it in np.array_split(products, _BATCHES)])
    if means.mean() * _BATCHES**0.5 > -special.stdtrit(_BATCHES - 1, level) * means.std(ddof=1):
        raise ModelError(
            f"rows that lie {lags[np.argmax(z > 0.8 * z[best])]:,} apart in the log have like "
            "outcomes, beyond what their states and actions explain, so an action could get the "
            "credit for a good season or unit. Add the column that such rows share, such as the "
            "year, the hour or the machine, under the heading season or unit (or name it with "
            "columns=season:HEADING). If the rows are copies, remove them"
        )
