"""Optimism sized by an empirical Bayes prior. The manual's page on it gives the reasons."""

from dataclasses import dataclass
from math import floor, log1p, sqrt
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows, EVIState
from cesaro.confidence.evi.tie_breaking import greedy_policy
from cesaro.learners.base import EpisodicLearner, Plan
from cesaro.learners.default.optimistic_model import Adjustments, OptimisticMDP
from cesaro.learners.default.prior import Pooled, RewardPosterior, pool, update_posterior
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import STATE, TIME, Statistics, state_visits
from cesaro.learners.ucrl.base import estimate

# Fitted on the training part of benchmarks/population.py, and rounded.
_STAKE, _STAKE_BY_FREQUENCY = 0.14, 0.4
_SUCCESSOR_LEVEL = 0.25
_SPREAD_REWARD_LEVEL, _MOST_SPREAD_SUCCESSOR_LEVEL = 0.7, 0.12
_WINDFALL, _WINDFALL_IF_HIDING, _WINDFALL_FADE = 0.005, 0.45, 1.4
_SHORTCUT, _SHORTCUT_IF_SCATTERED, _LONGEST_SHORTCUT = 0.01, 0.25, 3.0
_HOPE, _HOPE_OF_SHORTCUT, _PATIENCE = 0.85, 0.02, 80.0
_STAY, _STAY_PER_STATE, _STAY_PER_ROOT_TIME = 8.0, 0.7, 0.006

# Set so that long runs do not stick to a wrong action.
_CAUTION_TIME = 1000.0
_CAUTIOUS_STAKE, _CAUTIOUS_WINDFALL, _CAUTIOUS_SHORTCUT = 0.3, 0.15, 0.01

# Set so that the higher levels of long runs do not chase states that are nearly out of reach.
_MOST_SHORTCUT_LEVEL, _STAY_LOST_TO_CAUTION = 2.75, 0.6


@dataclass
class Default(EpisodicLearner):
    """Plans in a hopeful model, with as much optimism as the data pooled over pairs call for.

    It has no options. Its regret is measured, not proven.
    """

    name = "default"
    revision = 1
    bounded_rewards = False
    statistics_only = True

    def start(self, problem: Problem, rng: np.random.Generator) -> None:
        super().start(problem, rng)
        self._model, self._warm = OptimisticMDP(problem.state_ptr), False
        self._beliefs = RewardPosterior(*np.zeros((len(RewardPosterior._fields), problem.n_pairs)))
        self._budget = np.zeros(problem.n_pairs)
        self._noise = ((problem.deviation or 0.0) / problem.reward_width) ** 2

    def plan(self, statistics: Statistics, rng: np.random.Generator) -> Plan:
        model, time, n_pairs = self._model, statistics.time, self.problem.n_pairs
        if len(model.rows.mass) < len(statistics.slot_count):
            model.allocate(len(statistics.slot_count))
        remaining = (self.problem.horizon or 0) - time
        remaining = remaining if remaining > 0 else 2 * time + 200 * n_pairs

        # The hopeful model depends on its own values, which the last plan gives closely enough.
        for _ in range(1 if self._warm else 3):
            hopeful = model.rows, model.extra, model.iterate.values
            _build_optimistic_model(
                *hopeful, self._beliefs, statistics, float(remaining), self._noise
            )
            best = model.solve(0.05 / sqrt(time + n_pairs))
        self._warm = True
        _decide(model.iterate, model.extra.local_bonus, statistics, self._budget)
        return Plan(model.iterate.weights, self._budget, None, best.gain)


class ExplorationParameters(NamedTuple):
    """How much to explore in this plan.

    Attributes:
        stake: The steps per pair that better knowledge would serve. A pair with n visits has the
            confidence level ``ln(1 + stake / n)``.
        successor_level: The share of that level that is spent on successors.
        windfall, cautious_windfall, shortcut: Per unit of level, the imagined visits that pay the
            top reward, and those that jump to the best state.
        hope: More imagined visits, while some state is unseen.
        patience: The visits after which that hope has halved.
        stay: The steps for which each visit of a pair is trusted to keep the run away from home.
    """

    stake: float
    successor_level: float
    windfall: float
    cautious_windfall: float
    shortcut: float
    hope: float
    patience: float
    stay: float


@leaf
def _exploration_parameters(
    statistics: Statistics, pooled: Pooled, remaining: float, n_seen: int
) -> ExplorationParameters:
    n_states, n_pairs = len(statistics.state_ptr) - 1, len(statistics.visits)
    time, earned = statistics.clock[TIME], 0.0
    for pair in range(n_pairs):
        earned += statistics.reward_sum[pair] / (time + 1)
    # Caution rises from 0 to 1 with the length of the run, since a mistake then lasts longer.
    caution = (time + remaining) / (time + remaining + _CAUTION_TIME * (100 + n_pairs))
    stake = (_STAKE * remaining + _CAUTIOUS_STAKE * caution * time) / n_pairs
    return ExplorationParameters(
        stake,
        _SUCCESSOR_LEVEL + (1 - _SUCCESSOR_LEVEL) * caution,
        _WINDFALL_IF_HIDING * pooled.hiding,
        _CAUTIOUS_WINDFALL * caution,
        _SHORTCUT + _SHORTCUT_IF_SCATTERED * pooled.scatter + _CAUTIOUS_SHORTCUT * caution,
        _HOPE * log1p(stake / _STAKE) * min(max(1 - earned, 0.0), 1.0) * (n_seen < n_states),
        (_PATIENCE + sqrt(time / n_pairs)) * (0.1 + pooled.scatter),
        (_STAY + _STAY_PER_STATE * n_states) * (1 - _STAY_LOST_TO_CAUTION * caution)
        + _STAY_PER_ROOT_TIME * sqrt(time),
    )


@leaf
def _build_optimistic_model(
    rows: ConfidenceRows,
    extra: Adjustments,
    values: Floats,
    beliefs: RewardPosterior,
    statistics: Statistics,
    remaining: float,
    known_noise: float,
) -> None:
    """Write the hopeful model in `rows` and `extra`."""
    n_seen, most = 0, -1.0
    for state in range(len(values)):
        n_seen += _is_seen(statistics, state)
        visits = state_visits(statistics, state) + (state == statistics.clock[STATE]) / 2
        if visits > most:
            extra.home[0], most = state, visits
    pooled = pool(statistics, known_noise)
    update_posterior(beliefs, statistics, pooled, known_noise)
    appetite = _exploration_parameters(statistics, pooled, remaining, n_seen)

    end = 0
    for state in range(len(values)):
        seen = _is_seen(statistics, state)
        frequency = state_visits(statistics, state) * len(values) / (statistics.clock[TIME] + 1)
        stake = appetite.stake * (1 + _STAKE_BY_FREQUENCY * (frequency - 1))
        for pair in range(rows.state_ptr[state], rows.state_ptr[state + 1]):
            start, n = end, statistics.visits[pair]
            end, _ = estimate(rows, statistics, pair, start)
            extra.leak[pair] = 1 / (1 + appetite.stay * (n + 1))
            if n == 0:  # An untried pair pays the top reward, unless its state is unseen too.
                rows.reward_high[pair] = 1.0 * seen
                continue

            # How far the successor's value lies below the best state's, and the variance of that.
            room, square = 0.0, 0.0
            for entry in range(start, end):
                below = -values[rows.successors[entry]]
                room += rows.probability[entry] * below
                square += rows.probability[entry] * below * below
            of_successor = max(square - room * room, 0.0) / (n + 1)

            # The bonus is sqrt(2 level variance). Along a path, whole bonuses would add up to far
            # more than can be true at once, so only a part of each spreads through the values.
            level, mean, weight = log1p(stake / n), beliefs.mean[pair], beliefs.weight[pair]
            of_reward = 2 * level * beliefs.variance[pair]
            of_reward *= 1.0 if known_noise else _narrowing(mean, sqrt(of_reward))
            whole = sqrt(of_reward + 2 * level * appetite.successor_level * of_successor)
            of_reward *= _SPREAD_REWARD_LEVEL
            of_successor *= 2 * min(_SUCCESSOR_LEVEL * level, _MOST_SPREAD_SUCCESSOR_LEVEL)
            spread = sqrt(of_reward + of_successor) + 1e-150

            # Imagined visits stand for what was never seen: a top reward, and a jump to the top.
            hope = appetite.hope / (1 + (n / appetite.patience) ** 2)
            windfall = appetite.windfall * weight / (weight + beliefs.borrowed[pair])
            windfall = (windfall + appetite.cautious_windfall) * max(1 - _WINDFALL_FADE * mean, 0.0)
            paying = level * (_WINDFALL + windfall) + hope
            jumping = min(level, _MOST_SHORTCUT_LEVEL) * appetite.shortcut
            jumping += _HOPE_OF_SHORTCUT * hope

            reward = mean + of_reward / spread + paying / (weight + paying) * (1 - mean)
            rows.reward_high[pair] = reward = min(max(reward, 0.0), 1.0)
            lift = of_successor / spread + jumping / (n + jumping) * min(room, _LONGEST_SHORTCUT)
            moved = min(lift / room, 1.0) if room > 0 else jumping / (n + jumping)
            for entry in range(start, end):
                rows.mass[entry] = (1 - extra.leak[pair]) * (1 - moved) * rows.probability[entry]
            extra.local_bonus[pair] = min(whole - spread, 1 - reward + (1 - moved) * room)


@leaf
def _narrowing(mean: float, bonus: float) -> float:
    """How much less a bounded reward can vary near its upper bound than at its estimate.

    Taking the variance two thirds of the way up matches the Bernoulli divergence to third order.
    """
    higher = min(mean + 2 / 3 * bonus, (1 + mean) / 2)
    return min(higher * (1 - higher) / (mean * (1 - mean) + 1e-12), 1.0) if mean < 1 else 1.0


@leaf
def _decide(iterate: EVIState, local_bonus: Floats, statistics: Statistics, budget: Floats) -> None:
    """Write the policy and the budget. Plans cost more in a large model, so they last longer."""
    growth = min(max(len(budget) / 3000, 0.15), 1.0)
    for state in range(len(iterate.values)):
        seen = _is_seen(statistics, state)
        for pair in range(statistics.state_ptr[state], statistics.state_ptr[state + 1]):
            iterate.score[pair] += local_bonus[pair]
            budget[pair] = max(floor(growth * statistics.visits[pair]), 1.0) * seen
    greedy_policy(statistics.state_ptr, iterate.score, statistics.visits, 1e-12, iterate.weights)


@leaf
def _is_seen(statistics: Statistics, state: int) -> bool:
    return bool(state == statistics.clock[STATE] or state_visits(statistics, state) > 0)
