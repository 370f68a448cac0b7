"""The luck of a chosen policy, against closed forms and against the true gain."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cesaro import estimate
from cesaro.estimation.delta_method import evaluate_policy
from cesaro.estimation.optimism import optimism
from cesaro.estimation.proposals import Proposer, Rule


def cycle(reward_of, n_states=200, rounds=100):
    """The states are visited in turn, and each plays its two actions equally often."""
    row = np.arange(n_states * rounds)
    state, action = row % n_states, row // n_states % 2
    columns = {"state": state, "action": action, "reward": reward_of(state, action)}
    log = pd.DataFrame(columns | {"next_state": (state + 1) % n_states})
    return log.sample(frac=1, random_state=0)


def optimism_of_the_optimum(log):
    sample, rule = estimate(log)._adjusted, Rule(lambda it: 0 * it.variance, 1, narrow=False)
    logged = sample.logged_policy
    proposer = Proposer(sample, logged, evaluate_policy(sample, logged))
    best = evaluate_policy(sample, proposer.propose(rule))
    return optimism(proposer, rule, best, 0) * sample.unit


def test_equal_actions_have_the_optimism_of_a_normal_maximum():
    """The larger of two means of 50 rows has the mean 1 / sqrt(50 pi)."""
    log = cycle(lambda state, _: np.random.default_rng(0).standard_normal(len(state)), 600)
    assert optimism_of_the_optimum(log) == pytest.approx((1.25 / 50 / np.pi) ** 0.5, rel=0.15)


def test_a_choice_that_follows_single_wins_has_the_optimism_of_a_poisson_maximum():
    log = cycle(lambda state, _: 1.0 * (np.random.default_rng(0).random(len(state)) < 0.004), 600)
    larger = sum(1 - stats.poisson.cdf(count, 0.2) ** 2 for count in range(9))
    assert optimism_of_the_optimum(log) == pytest.approx((larger - 0.2) / 50, rel=0.2)


def test_a_clear_choice_has_no_optimism():
    log = cycle(lambda state, action: np.random.default_rng(0).normal(action, 0.1), 20)
    assert optimism_of_the_optimum(log) == pytest.approx(0, abs=1e-9)


def test_states_with_equal_actions_do_not_drown_a_lead_elsewhere():
    rng = np.random.default_rng(0)
    better = estimate(cycle(lambda state, action: rng.normal(2 * action * (state == 7)))).improve()
    assert better.policy[7].tolist() == [0, 1]
    assert 0 < better.low < 1 / 200 < better.high
