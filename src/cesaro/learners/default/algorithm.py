"""The default learner: optimism whose size is set by an empirical Bayes prior.

It has no paper; docs/default-learner.md gives the reasons for its design. Each episode follows the
optimal policy of one optimistic MDP, in which a pair with n visits has

    level  = ln(1 + steps_per_pair / n)
    bonus  = sqrt(2 level (variance of the mean reward + successor_level * variance of the mean
             value of the successor))
    reward = posterior mean (see `prior`) + part of the bonus
             + paying / (weight + paying) * (1 - posterior mean).

`paying` is a pseudo-count of visits that pay the top reward. Another, `jumping`, counts visits that
lead to the state of highest value. The rest of the bonus is local: it counts when actions are
compared, but does not enter the values. Last, each pair resets to the most visited state with
probability ``1 / (1 + reset_steps (n + 1))``, so that a few lucky self-loops do not pass for a
reward that lasts for ever.
"""

from dataclasses import dataclass
from math import floor, log1p, sqrt
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows
from cesaro.confidence.evi.tie_breaking import greedy_policy
from cesaro.learners.base import EpisodicLearner, Plan
from cesaro.learners.default.optimistic_model import Adjustments, OptimisticMDP
from cesaro.learners.default.prior import Pooled, RewardPosterior, pool, update_posterior
from cesaro.learners.default.unseen_states import MOST_SEEN, lump_unseen
from cesaro.learners.estimates import Estimates, blank_estimates, update_estimates
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import STATE, TIME, Statistics, state_visits

# Fitted on the training part of benchmarks/population.py, and rounded.
_FUTURE_SHARE, _FREQUENCY_WEIGHT = 0.14, 0.4
_SUCCESSOR_LEVEL = 0.25
_PROPAGATED_REWARD_LEVEL, _MOST_PROPAGATED_SUCCESSOR_LEVEL = 0.7, 0.12
_REWARD_COUNT, _REWARD_COUNT_IF_SPARSE, _REWARD_COUNT_DECAY = 0.005, 0.45, 1.4
_JUMP_COUNT, _JUMP_COUNT_IF_RANDOM, _LARGEST_JUMP = 0.01, 0.25, 3.0
_DISCOVERY_COUNT, _DISCOVERY_JUMP_SHARE, _DISCOVERY_HALF_LIFE = 0.85, 0.02, 80.0
_RESET_STEPS, _RESET_STEPS_PER_STATE, _RESET_STEPS_PER_ROOT_TIME = 8.0, 0.7, 0.006

# Set so that long runs do not stick to a wrong action.
_LONG_RUN_TIME = 1000.0
_PAST_SHARE, _LONG_RUN_REWARD_COUNT, _LONG_RUN_JUMP_COUNT = 0.3, 0.15, 0.01

# Set so that the higher levels of long runs do not chase states that are nearly out of reach.
_MOST_JUMP_LEVEL, _LONG_RUN_RESET_CUT = 2.75, 0.6


@dataclass
class Default(EpisodicLearner):
    """Plans in an optimistic model, whose bonuses are sized from the data of all pairs together.

    It has no options. Its regret is measured, not proven.
    """

    name = "default"
    revision = 2
    bounded_rewards = False
    statistics_only = True

    def start(self, problem: Problem, rng: np.random.Generator) -> None:
        super().start(problem, rng)
        self._noise = problem.scaled_deviation**2
        self._warm, self._number = False, np.arange(problem.n_states, dtype=np.int32)
        self._allocate(problem.state_ptr)

    def _allocate(self, state_ptr: Ints) -> None:
        self._model, self._budget = OptimisticMDP(state_ptr), np.zeros(state_ptr[-1])
        self._posterior = RewardPosterior(*np.zeros((4, state_ptr[-1])))

    def plan(self, statistics: Statistics, rng: np.random.Generator) -> Plan:
        problem = self.problem
        if problem.n_states <= MOST_SEEN:
            return self._plan(statistics)
        smaller, states, pairs, number = lump_unseen(statistics, problem)
        if not np.array_equal(number, self._number):
            values, self._number = self._model.iterate.values[self._number[states]], number
            self._allocate(smaller.state_ptr)
            self._model.iterate.values[:] = values - values.max()
        plan = self._plan(smaller)
        policy, budget = 1 / problem.n_actions[problem.pair_state], np.zeros(problem.n_pairs)
        policy[pairs], budget[pairs] = plan.policy, plan.budget
        return plan._replace(policy=policy, budget=budget)

    def _plan(self, statistics: Statistics) -> Plan:
        model, time, n_pairs = self._model, statistics.time, self.problem.n_pairs
        if len(model.rows.mass) < len(statistics.slot_count):
            model.allocate(len(statistics.slot_count))
            self._estimates = blank_estimates(model.rows)
        remaining = (self.problem.horizon or 0) - time
        remaining = remaining if remaining > 0 else 2 * time + 200 * n_pairs
        known = self.problem.n_states, n_pairs, float(remaining), self._noise

        # The model's bonuses depend on its own values. Those of the last plan are close enough.
        for _ in range(1 if self._warm else 3):
            arrays = model.rows, self._estimates, model.extra, model.iterate.values, self._posterior
            _build_optimistic_model(*arrays, statistics, *known)
            best = model.solve(0.05 / sqrt(time + n_pairs))
        self._warm = True
        # Counts may grow by 15% in an episode, and by more in a large model, whose plans cost more.
        growth = min(max(n_pairs / 3000, 0.15), 1.0)
        iterate, local_bonus = model.iterate, model.extra.local_bonus
        _set_policy_and_budget(
            iterate.score, local_bonus, statistics, growth, iterate.weights, self._budget
        )
        return Plan(iterate.weights, self._budget, None, best.gain)


class ExplorationParameters(NamedTuple):
    """The parameters of one plan's optimistic MDP that all pairs share.

    Attributes:
        steps_per_pair: The number of steps that could profit from what is learned now, divided by
            the number of pairs. A pair with n visits has the level ``ln(1 + steps_per_pair / n)``.
        successor_level: The level of the bonus for transitions, as a share of that for rewards.
        reward_count, long_run_reward_count: Two pseudo-counts, per unit of level, of visits that
            pay the top reward. The first falls as the state's other actions are tried.
        jump_count: The pseudo-count, per unit of level, of visits that lead to the best state.
        discovery_count: A further pseudo-count, which applies while some state is unseen.
        discovery_half_life: The visits to a pair after which its `discovery_count` has halved.
        reset_steps: Each visit to a pair adds this many steps to the mean time before it resets.
    """

    steps_per_pair: float
    successor_level: float
    reward_count: float
    long_run_reward_count: float
    jump_count: float
    discovery_count: float
    discovery_half_life: float
    reset_steps: float


@leaf
def _exploration_parameters(
    statistics: Statistics,
    pooled: Pooled,
    remaining: float,
    n_seen: int,
    n_states: int,
    n_pairs: int,
) -> ExplorationParameters:
    time, earned = statistics.clock[TIME], 0.0
    for total in statistics.reward_sum:
        earned += total / (time + 1)
    # This rises from 0 to 1 with the length of the run. A long run explores more, since a wrong
    # action would be played for longer.
    long_run = (time + remaining) / (time + remaining + _LONG_RUN_TIME * (100 + n_pairs))
    steps_per_pair = (_FUTURE_SHARE * remaining + _PAST_SHARE * long_run * time) / n_pairs
    discovery = _DISCOVERY_COUNT * log1p(steps_per_pair / _FUTURE_SHARE) * (n_seen < n_states)
    return ExplorationParameters(
        steps_per_pair,
        _SUCCESSOR_LEVEL + (1 - _SUCCESSOR_LEVEL) * long_run,
        _REWARD_COUNT_IF_SPARSE * pooled.reward_sparsity,
        _LONG_RUN_REWARD_COUNT * long_run,
        _JUMP_COUNT + _JUMP_COUNT_IF_RANDOM * pooled.impurity + _LONG_RUN_JUMP_COUNT * long_run,
        discovery * min(max(1 - earned, 0.0), 1.0),
        (_DISCOVERY_HALF_LIFE + sqrt(time / n_pairs)) * (0.1 + pooled.impurity),
        (_RESET_STEPS + _RESET_STEPS_PER_STATE * n_states) * (1 - _LONG_RUN_RESET_CUT * long_run)
        + _RESET_STEPS_PER_ROOT_TIME * sqrt(time),
    )


@leaf
def _build_optimistic_model(
    rows: ConfidenceRows,
    estimates: Estimates,
    extra: Adjustments,
    values: Floats,
    posterior: RewardPosterior,
    statistics: Statistics,
    n_states: int,
    n_pairs: int,
    remaining: float,
    known_noise: float,
) -> None:
    """Write the optimistic MDP in `rows` and `extra`. The sizes count the lumped states too."""
    update_estimates(estimates, rows.visits, rows.order, statistics)
    n_seen, most = 0, -1.0
    for state in range(len(values)):
        n_seen += _is_seen(statistics, state)
        visits = state_visits(statistics, state) + (state == statistics.clock[STATE]) / 2
        if visits > most:
            extra.reset_state[0], most = state, visits
    pooled = pool(statistics, known_noise)
    update_posterior(posterior, statistics, pooled, known_noise)
    parameters = _exploration_parameters(statistics, pooled, remaining, n_seen, n_states, n_pairs)

    for state in range(len(values)):
        seen = _is_seen(statistics, state)
        frequency = state_visits(statistics, state) * n_states / (statistics.clock[TIME] + 1)
        steps_per_pair = parameters.steps_per_pair * (1 + _FREQUENCY_WEIGHT * (frequency - 1))
        for pair in range(rows.state_ptr[state], rows.state_ptr[state + 1]):
            start, end, n = rows.indptr[pair], rows.indptr[pair + 1], statistics.visits[pair]
            extra.reset_probability[pair] = 1 / (1 + parameters.reset_steps * (n + 1))
            if n == 0:  # An untried pair pays the top reward, unless its state is unseen too.
                rows.reward_high[pair] = 1.0 * seen
                continue

            # How far the successor's value lies below the best state's, and the variance of that.
            value_gap, square = 0.0, 0.0
            for entry in range(start, end):
                below = -values[rows.successors[entry]]
                value_gap += rows.probability[entry] * below
                square += rows.probability[entry] * below * below
            of_successor = max(square - value_gap * value_gap, 0.0) / (n + 1)

            # The bonus is sqrt(2 level variance). Along a path, whole bonuses would add up to far
            # more than can be true at once, so only a part of each enters the values.
            level, mean = log1p(steps_per_pair / n), posterior.mean[pair]
            of_reward = 2 * level * posterior.variance[pair]
            of_reward *= 1.0 if known_noise else _variance_shrinkage(mean, sqrt(of_reward))
            whole = sqrt(of_reward + 2 * level * parameters.successor_level * of_successor)
            of_reward *= _PROPAGATED_REWARD_LEVEL
            of_successor *= 2 * min(_SUCCESSOR_LEVEL * level, _MOST_PROPAGATED_SUCCESSOR_LEVEL)
            propagated = sqrt(of_reward + of_successor) + 1e-150

            # Pseudo-counts stand for outcomes never seen: the top reward, and the best state.
            paying, jumping = _pseudo_counts(parameters, posterior, pair, n, level)
            unseen_reward = paying / (posterior.weight[pair] + paying) * (1 - mean)
            reward = min(max(mean + of_reward / propagated + unseen_reward, 0.0), 1.0)
            jump = jumping / (n + jumping)
            lift = of_successor / propagated + jump * min(value_gap, _LARGEST_JUMP)

            # Moving this share of the transitions to the best state raises their value by `lift`.
            moved = min(lift / value_gap, 1.0) if value_gap > 0 else jump
            rows.reward_high[pair], kept = reward, (1 - extra.reset_probability[pair]) * (1 - moved)
            for entry in range(start, end):
                rows.mass[entry] = kept * rows.probability[entry]
            extra.local_bonus[pair] = min(whole - propagated, 1 - reward + (1 - moved) * value_gap)


@leaf
def _pseudo_counts(
    parameters: ExplorationParameters, posterior: RewardPosterior, pair: int, n: float, level: float
) -> tuple[float, float]:
    """A pair's pseudo-counts of visits that pay the top reward, and that lead to the best state."""
    discovery = parameters.discovery_count / (1 + (n / parameters.discovery_half_life) ** 2)
    weight = posterior.weight[pair]
    count = parameters.reward_count * weight / (weight + posterior.sibling_visits[pair])
    count += parameters.long_run_reward_count
    count *= max(1 - _REWARD_COUNT_DECAY * posterior.mean[pair], 0.0)
    jumping = min(level, _MOST_JUMP_LEVEL) * parameters.jump_count
    return level * (_REWARD_COUNT + count) + discovery, jumping + _DISCOVERY_JUMP_SHARE * discovery


@leaf
def _variance_shrinkage(mean: float, bonus: float) -> float:
    """The Bernoulli variance near ``mean + bonus`` over the variance at `mean`, or 1 if less.

    Taking the variance two thirds of the way up matches the Bernoulli divergence to third order.
    """
    higher = min(mean + 2 / 3 * bonus, (1 + mean) / 2)
    return min(higher * (1 - higher) / (mean * (1 - mean) + 1e-12), 1.0) if mean < 1 else 1.0


@leaf
def _set_policy_and_budget(
    score: Floats,
    local_bonus: Floats,
    statistics: Statistics,
    growth: float,
    policy: Floats,
    budget: Floats,
) -> None:
    """Write the greedy policy, local bonuses included, and the visits that end the episode."""
    for state in range(len(statistics.state_ptr) - 1):
        seen = _is_seen(statistics, state)
        for pair in range(statistics.state_ptr[state], statistics.state_ptr[state + 1]):
            score[pair] += local_bonus[pair]
            budget[pair] = max(floor(growth * statistics.visits[pair]), 1.0) * seen
    greedy_policy(statistics.state_ptr, score, statistics.visits, 1e-12, policy)


@leaf
def _is_seen(statistics: Statistics, state: int) -> bool:
    return bool(state == statistics.clock[STATE] or state_visits(statistics, state) > 0)
