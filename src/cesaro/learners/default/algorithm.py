"""The default learner: optimism at small confidence levels, all of which grow with the horizon.

It has no paper. docs/explanation/default-learner.md gives its equations, and the
reason for each constant. Each episode follows the optimal policy of one optimistic MDP. In it, a
pair that has n visits, with H steps ahead and K pairs in the states seen,

- gains a Bernstein bonus in its reward and in its successor's value, at a level of the form
  ``ln(1 + share H / (K n))``, which it splits with the uncertain pairs that follow it;
- pays the top reward, or leads to a better state, with the highest probability that n visits could
  have missed at such a level, where a state counts as better by at most ``S + sqrt(H / K)``;
- while some state is unseen, has C further imagined visits that pay the top reward and stay put,
  where C grows as ``H ** 0.75``;
- resets to the most visited state with probability ``1 / (1 + (S + b H / K) (n + 1))``.

When actions are compared, each also gets a local bonus, which does not enter the values.
"""

from dataclasses import dataclass
from math import expm1, floor, inf, log1p, sqrt

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows
from cesaro.confidence.evi.tie_breaking import greedy_policy
from cesaro.learners.base import EpisodicLearner, Plan
from cesaro.learners.default.moments import Moments, blank_moments, update_moments
from cesaro.learners.default.optimistic_model import Adjustments, OptimisticMDP
from cesaro.learners.default.prior import clip, fit_prior, reward_skew
from cesaro.learners.default.unseen_states import MOST_SEEN, lump_unseen
from cesaro.learners.estimates import Estimates, blank_estimates, update_estimates
from cesaro.learners.optimism import Optimist
from cesaro.learners.pooling import PoolingLearner
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import STATE, TIME, Statistics, state_visits

LOOKAHEAD = 30
"""H is at most this many times the steps played."""

LOCAL_SHARE, BONUS_SHARE, SURPRISE_SHARE = 0.25, 0.07, 0.002
"""a, b and c: the shares of H for the local bonus, the other bonuses, and outcomes never seen."""

ONWARD_STEPS = 2.0
"""A pair splits its level with this many further steps, each as uncertain as the next one."""

DISCOVERY_SCALE, DISCOVERY_POWER = 2.0, 0.75
"""The search for unseen states costs about ``DISCOVERY_SCALE * H ** DISCOVERY_POWER`` steps."""

LEAST_GROWTH, PAIRS_FOR_DOUBLING = 0.15, 3000
"""A count may grow by ``Z / PAIRS_FOR_DOUBLING`` of itself in an episode, from this share to 1."""

PRECISION = 0.5
"""Plans have the precision ``PRECISION * sqrt(last gain / (t + Z))``, with Z pairs in all."""

_ROUNDING = 1e-9
"""A smaller difference of values is a tie."""


@dataclass
class Default(Optimist, PoolingLearner, EpisodicLearner):
    """Plans in an optimistic model, whose bonuses are sized from the data of all pairs together.

    Every limit on its optimism lifts as the horizon grows. Its regret is measured, not proven.

    Attributes:
        scale: Multiplies its bonuses. Any value but 1 voids its guarantee, which here is only
            the measured figures.
        classes, relabel, share_rewards: Pairs known to share their dynamics, as for ``c-ucrl``.
    """

    name = "default"
    revision = 4
    bounded_rewards = False
    statistics_only = True

    def start(self, problem: Problem, rng: np.random.Generator) -> None:
        super().start(problem, rng)
        self._warm, self._number = False, np.arange(problem.n_states, dtype=np.int32)
        self._gain = 1.0
        self._allocate(problem.state_ptr)

    def _allocate(self, state_ptr: Ints) -> None:
        self._model, self._budget = OptimisticMDP(state_ptr), np.zeros(state_ptr[-1])
        self._moments = blank_moments(state_ptr)

    def plan(self, statistics: Statistics, rng: np.random.Generator) -> Plan:
        problem = self.problem
        if problem.n_states <= MOST_SEEN or self.classes is not None:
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
        model, problem, time = self._model, self.problem, statistics.time
        moves, rewards = self.pooled(statistics)
        if len(model.rows.mass) < len(moves.slot_count):
            model.allocate(len(moves.slot_count))
            self._estimates = blank_estimates(model.rows)
        ahead = float(steps_ahead(time, problem.horizon, problem.n_pairs))
        known = problem.n_states, ahead, problem.scaled_deviation**2, self.scale

        # The bonuses need values, which come from the last plan. So the first plan is made twice.
        for _ in range(1 if self._warm else 2):
            arrays = model.rows, self._estimates, self._moments, model.extra, model.iterate.values
            _build_optimistic_model(*arrays, statistics, moves, rewards, *known)
            best = model.solve(PRECISION * sqrt(self._gain / (time + problem.n_pairs)))
            self._gain = best.upper
        self._warm = True
        growth = min(max(problem.n_pairs / PAIRS_FOR_DOUBLING, LEAST_GROWTH), 1.0)
        policy, score = model.iterate.weights, model.iterate.score
        counts = model.state_ptr, model.rows.visits, model.extra, statistics.visits
        _set_policy_and_budget(score, *counts, growth, policy, self._budget)
        return Plan(policy, self._budget, None, best.gain)


def steps_ahead(time: int, horizon: int | None, n_pairs: int) -> int:
    """H, the number of steps that could profit from what is learned now."""
    if horizon is None or horizon <= time:
        return time + LOOKAHEAD * n_pairs
    return min(horizon - time, LOOKAHEAD * (time + n_pairs))


@leaf
def _build_optimistic_model(
    rows: ConfidenceRows,
    estimates: Estimates,
    moments: Moments,
    extra: Adjustments,
    values: Floats,
    statistics: Statistics,
    moves: Statistics,
    rewards: Statistics,
    n_states: int,
    ahead: float,
    known_noise: float,
    scale: float,
) -> None:
    """Write the optimistic MDP in `rows` and `extra`. `n_states` counts the lumped states too.

    `moves` and `rewards` are the evidence on each. Unless pairs are pooled, both are `statistics`.
    """
    time, earned, most = statistics.clock[TIME], 0.0, -1.0
    for entry in range(update_estimates(estimates, rows.visits, rows.order, moves)):
        extra.seen[rows.successors[entry]] = True
    for total in statistics.reward_sum:
        earned += total
    earned, n_seen, n_pairs = clip(earned / max(time, 1)), 0, 0
    for state in range(len(values)):
        visits = state_visits(statistics, state) + (state == statistics.clock[STATE]) / 2
        extra.seen[state] |= visits > 0
        n_seen += extra.seen[state]
        n_pairs += extra.seen[state] * (rows.state_ptr[state + 1] - rows.state_ptr[state])
        if visits > most:
            extra.reset_state[0], most = state, visits
    prior, per_pair = fit_prior(rewards, earned, known_noise), ahead / n_pairs
    trust = n_states + BONUS_SHARE * per_pair
    # A state that is left for good keeps an optimistic value in proportion to `trust`. Without
    # this cap, so would be the cost of the search for a way back to it.
    most_lift = n_states + sqrt(per_pair)
    tries = DISCOVERY_SCALE * ahead**DISCOVERY_POWER / n_pairs * (n_seen < n_states)
    update_moments(moments, rows, values, moves, rewards, prior, known_noise)

    for state in range(len(values)):
        first, stop = rows.state_ptr[state], rows.state_ptr[state + 1]
        choices_ahead = ahead * state_visits(statistics, state) / ((time + 1) * (stop - first))
        nearby = inf  # The least shortfall of a state that some action here has reached.
        for entry in range(rows.indptr[first], rows.indptr[stop]):
            nearby = min(nearby, -values[rows.successors[entry]])
        for pair in range(first, stop):
            start, end = rows.indptr[pair], rows.indptr[pair + 1]
            n_moves, n_rewards = moves.visits[pair], rewards.visits[pair]
            n = min(n_moves, n_rewards)
            reset = 1 / (1 + trust * (n + 1))
            if n == 0:  # An untried pair stays put at the top reward until it resets.
                rows.reward_high[pair] = extra.seen[state] * (1 - reset * (1 - prior.mean))
                extra.stay_probability[pair] = extra.seen[state] * (1 - reset)
                extra.reset_probability[pair] = reset
                for entry in range(start, end):
                    rows.mass[entry] = 0.0
                continue

            mean, variance = moments.reward[pair], moments.reward_variance[pair]
            shortfall, value_variance = moments.shortfall[pair], moments.value_variance[pair]
            skew = 0.0 if known_noise else reward_skew(mean, variance)
            staying, repeating, onward = 0.0, 0.0, 0.0
            for entry in range(start, end):
                chance, successor = rows.probability[entry], rows.successors[entry]
                repeating += chance * chance
                if successor == state:
                    staying = chance
                else:
                    onward += chance * moments.state_variance[successor]

            # The estimates along a path are not all wrong at once, so they split one level.
            own = variance + value_variance
            part = repeating * own / (own + ONWARD_STEPS * onward) if own else 0.0
            per_reward, per_move = per_pair / n_rewards, per_pair / n_moves
            reward_bonus = _bonus(part * log1p(BONUS_SHARE * per_reward), variance, skew)
            value_bonus = _bonus(part * log1p(BONUS_SHARE * per_move), value_variance, 0.0)

            # Outcomes never seen: the top reward, the best state, and the best state nearby.
            # A pair that stays put is a whole path by itself, and so gets the larger share.
            jumping = _unseen_chance(SURPRISE_SHARE * per_move, n_moves / scale)
            paying = stepping = jumping
            if staying or n_rewards != n_moves:
                share = SURPRISE_SHARE * (BONUS_SHARE / SURPRISE_SHARE) ** staying
                paying = _unseen_chance(share * per_reward, n_rewards / scale)
                stepping = _unseen_chance(share * per_move, n_moves / scale)
            reward = clip(mean + scale * reward_bonus + paying * (1 - mean))
            near, far = min(shortfall - nearby, most_lift), min(shortfall, most_lift)
            lift = max(scale * value_bonus, stepping * near, jumping * far)
            jump = clip(lift / shortfall) if shortfall > _ROUNDING else jumping

            # The state as a bandit. Only what exceeds the bonuses above is added.
            level = log1p(LOCAL_SHARE * choices_ahead / n)
            local = scale * _bonus(level, own, skew * variance / own) if own else 0.0
            surprise = _unseen_chance(SURPRISE_SHARE * choices_ahead / n, n / scale)
            local = max(local, surprise * (1 - mean + near))
            local = max(min(local + mean, 1 + shortfall) - reward - jump * shortfall, 0.0)

            imagined = tries * (max(prior.cost, earned - mean) + 1 / sqrt(time + 1))
            real = (n_moves + 1) / (n_moves + 1 + imagined)
            rows.reward_high[pair], extra.local_bonus[pair] = 1 - real * (1 - reward), real * local
            extra.stay_probability[pair], extra.reset_probability[pair] = 1 - real, real * reset
            for entry in range(start, end):
                rows.mass[entry] = real * (1 - reset) * (1 - jump) * rows.probability[entry]


@leaf
def _bonus(level: float, variance: float, skew: float) -> float:
    """Bernstein's upper deviation, at this level, of an estimate of this variance and skew."""
    return sqrt(2 * level * variance) + level * skew / 3


@leaf
def _unseen_chance(ratio: float, n: float) -> float:
    """The probability of an outcome that n trials all miss with the chance ``1 / (1 + ratio)``."""
    return -expm1(-log1p(ratio) / n)


@leaf
def _set_policy_and_budget(
    score: Floats,
    state_ptr: Ints,
    evidence: Floats,
    extra: Adjustments,
    visits: Floats,
    growth: float,
    policy: Floats,
    budget: Floats,
) -> None:
    """Write the greedy policy, local bonuses included, and the visits that end the episode."""
    for state in range(len(extra.seen)):
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            score[pair] += extra.local_bonus[pair]
            budget[pair] = max(floor(growth * visits[pair]), 1.0) * extra.seen[state]
    greedy_policy(state_ptr, score, evidence, 1e-12, policy)
