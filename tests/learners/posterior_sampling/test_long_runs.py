"""The bonus and the reset that PSRL's draws get after 10^6 steps."""

import numpy as np
import pytest
from logged_statistics import logged, started

import cesaro
from cesaro.learners import Problem
from cesaro.learners.posterior_sampling import psrl

N_STATES, CURRENT = 30, 7


def draw(spec, visits):
    """One draw's laws and rewards, where pair k has `visits[k]` visits."""
    state_ptr, counts = np.arange(0, 2 * N_STATES + 1, 2), np.zeros((2 * N_STATES, N_STATES))
    counts[:, 0] = visits
    statistics = logged(state_ptr, counts, 0.5)
    statistics = statistics._replace(clock=np.array([visits.sum(), CURRENT, statistics.clock[2]]))
    assert (statistics.time, statistics.state) == (visits.sum(), CURRENT)
    learner = started(spec, Problem(state_ptr))
    learner.plan(statistics, np.random.default_rng(0))
    rows = learner.sample.rows
    return learner.sample.matrix(rows.probability).toarray(), rows.reward_high


@pytest.mark.parametrize(
    ("spec", "time", "changed"),
    [
        ("psrl", 10**9, True),
        ("psrl:alpha=1", 10**9, True),
        ("psrl:alpha=1e-6", 10**7, True),
        ("tsde", 10**9, True),
        ("psrl", 10**6, False),
        ("psrl:untried=flat", 10**9, False),
    ],
)
def test_a_draw_changes_by_the_documented_formulas(spec, time, changed, monkeypatch):
    visits = np.arange(2 * N_STATES)
    visits[-1] += time - visits.sum()
    laws, rewards = draw(spec, visits)
    monkeypatch.setattr(psrl, "LONG_RUN", time)
    plain_laws, plain_rewards = draw(spec, visits)

    bonus = changed * np.minimum(np.log(time / 1e6) / (visits + 1), 1)
    reset = changed / (time**0.4 * (visits + 1))
    expected = plain_laws * (1 - reset[:, None])
    expected[:, CURRENT] += reset
    assert laws == pytest.approx(expected, abs=1e-15)
    assert rewards == pytest.approx(plain_rewards + bonus, abs=1e-15)


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_best_of_five_nearly_perfect_arms(seed):
    mdp = cesaro.envs.bandit(1 - 1e-5 * np.arange(5, 0, -1))
    run = cesaro.simulate(mdp, "psrl", 10**10, seed, checkpoints=[5 * 10**9], bulk=True)
    # To stay with the second best would lose 50,000 in the second half.
    assert np.ptp(run.pseudo_regret) < 500
