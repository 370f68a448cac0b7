"""PSRL's and TSDE's draws, in law, and their episodes."""

import numpy as np
import pytest
from logged_statistics import logged, started
from scipy import stats

import cesaro
from cesaro import ModelError, envs
from cesaro.learners import PSRL, Problem
from cesaro.learners.posterior_sampling.imagined_returns import imagined_returns

N_DRAWS = 3000


def drawn(spec, row, mean=0.0, variance=None, **problem):
    """One draw for many pairs with the same observations: their transitions and their rewards."""
    state_ptr = np.linspace(0, N_DRAWS, len(row) + 1).astype(int)
    learner = started(spec, Problem(state_ptr, **problem))
    statistics = logged(state_ptr, np.tile(row, (N_DRAWS, 1)), mean, variance)
    learner.plan(statistics, np.random.default_rng(1))
    rows = learner.sample.rows
    return learner.sample.matrix(rows.probability).toarray(), rows.reward_high


def follows(sample, law):
    return stats.kstest(sample, law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("alpha", [None, 0.01, 0.1, 0.3, 1])
@pytest.mark.parametrize("seen", [(0, 0), (1, 0), (5, 0.5)])
def test_transitions_are_dirichlet(alpha, seen):
    row = np.pad(seen, (0, 28))
    laws, _ = drawn(f"psrl:alpha={alpha}" if alpha else "psrl", row)
    shapes = row + (alpha or 1 / 30)
    assert laws.sum(axis=1) == pytest.approx(1, abs=1e-14)
    for part in (slice(1), slice(1, 2), slice(2, 3), slice(2, 16), slice(0, None, 2)):
        law = stats.beta(shapes[part].sum(), shapes.sum() - shapes[part].sum())
        for level in (1e-12, 1e-4, 0.05, 0.3, 0.7, 0.99):
            below = int((laws[:, part].sum(axis=1) <= level).sum())
            assert stats.binomtest(below, N_DRAWS, law.cdf(level)).pvalue > 1e-5


@pytest.mark.parametrize(("options", "returns"), [("", 9), ("alpha=1", 9), ("untried=flat", 0)])
def test_only_untried_pairs_get_the_weight_of_staying(options, returns):
    """With 75, 0, 1 and 0 visits in turn, t / SA is 19, and the mean of 1/N^2 about 1/2."""
    state_ptr, counts = np.arange(0, N_DRAWS + 1, 100), np.zeros((N_DRAWS, 30))
    counts[::4, 0], counts[2::4, 0] = 75, 1
    learner = started(f"psrl:{options}", Problem(state_ptr))
    learner.plan(logged(state_ptr, counts, 0.5), np.random.default_rng(1))
    laws = learner.sample.matrix(learner.sample.rows.probability).toarray()
    stays, alpha = laws[np.arange(N_DRAWS), np.arange(N_DRAWS) // 100], learner.resolved()["alpha"]
    median = stats.beta(alpha + returns, 29 * alpha).median()
    assert stats.binomtest(int((stays[1::2] < median).sum()), N_DRAWS // 2).pvalue > 1e-3
    assert follows(laws[::4, 0], stats.beta(75 + alpha, 29 * alpha))


def test_imagined_returns_fade_with_visits_and_skip_states_that_were_left_for_good():
    counts = np.zeros((6, 3))
    counts[0, 1], counts[2, 1], counts[3, 2], counts[4, 1] = 1, 10**8 - 8, 5, 2
    statistics, returns = logged([0, 2, 4, 6], counts, 0.5), np.zeros(6)
    imagined_returns(statistics, returns)
    assert returns.tolist() == [10**4, 10**4, 0, 16, 625, 10**4]
    counts[2, 1], counts[3, 2], counts[4, 1] = 10**8 - 1501, 500, 1000
    imagined_returns(
        logged([0, 2, 4, 6], counts, 0.5)._replace(clock=np.array([10**8, 1, 4])), returns
    )
    # 10^8 / 6 times the mean of 1/500^2, 1/1000^2 and nearly 0.
    assert returns.tolist() == [0, 27, 0, 0, 0, 27]


@pytest.mark.parametrize("alpha", [1, 0.05])
def test_imagined_returns_add_to_the_real_ones_and_pay_the_top_reward(alpha):
    state_ptr, counts = np.array([0, N_DRAWS + 1, N_DRAWS + 2]), np.ones((N_DRAWS + 2, 2))
    counts[-2, 0] = 10**6  # So a pair with 2 visits has 6 returns.
    learner = started(f"psrl:alpha={alpha}", Problem(state_ptr))
    learner.plan(logged(state_ptr, counts, 0.5), np.random.default_rng(1))
    rows = learner.sample.rows
    stays = learner.sample.matrix(rows.probability).toarray()[:N_DRAWS, 0]
    assert follows(stays, stats.beta(alpha + 7, alpha + 1))
    assert follows(rows.reward_high[:N_DRAWS], stats.beta(2, 2, loc=2 / 3, scale=1 / 3))


def test_a_settled_run_keeps_drawing():
    def late_draws(spec):
        run = cesaro.simulate(envs.bandit([0.1, 0.9]), spec, 2**21, diagnose=True)
        return sum(episode.start >= 2**20 for episode in run.episodes)

    assert late_draws("psrl:episodes=doubling") <= 3
    assert late_draws("psrl") >= 43


def test_a_vanishing_prior_still_gives_laws():
    laws, _ = drawn("psrl:alpha=1e-12", [0, 0, 0])
    assert laws.sum(axis=1) == pytest.approx(1)
    assert laws.mean(axis=0) == pytest.approx(1 / 3, abs=0.04)


@pytest.mark.parametrize(("n", "ones"), [(0, 0), (4, 0), (4, 4), (40, 10)])
def test_binary_rewards_get_the_beta_posterior(n, ones):
    _, rewards = drawn("psrl", [n], ones / max(n, 1))
    assert follows(rewards, stats.beta(1 + ones, 1 + n - ones))


def test_the_beta_option_ignores_the_variance():
    assert follows(drawn("psrl:rewards=beta", [20], 0.3, 0)[1], stats.beta(7, 15))


@pytest.mark.parametrize("seen", [np.full(20, 0.3), np.linspace(0.5, 0.9, 30), np.array([0.8])])
def test_other_rewards_get_the_bootstrap(seen):
    weights = np.random.default_rng(0).dirichlet(np.ones(len(seen) + 2), 20_000)
    _, rewards = drawn("psrl", [len(seen)], seen.mean(), seen.var())
    assert stats.ks_2samp(rewards, weights @ [0, 1, *seen]).pvalue > 1e-3


def test_gaussian_rewards_get_the_conjugate_posterior():
    _, rewards = drawn("psrl", [9], 1.4, 1, reward_range=(0, 2), deviation=3.0)
    precision = 1 / 0.5**2 + 9 / 1.5**2
    mean = (0.5 / 0.5**2 + 9 * 1.4 / 1.5**2) / precision
    assert follows(rewards, stats.norm(mean, precision**-0.5))


def test_gaussian_rewards_that_vary_far_more_than_their_noise_widen_the_posterior():
    _, rewards = drawn("psrl", [99], 0.5, 0.25, deviation=0.01)
    assert follows(rewards, stats.norm(0.5, 0.05))


def test_it_learns_a_gaussian_model():
    mdp = envs.riverswim(4, noise="gaussian", deviation=2)
    run = cesaro.simulate(mdp, "psrl", 10**5)
    assert run.pseudo_regret[-1] < 0.05 * 10**5 * run.gain
    chosen = {"alpha": 0.25, "rewards": "gaussian", "episodes": "capped", "untried": "staying"}
    assert run.learner.resolved().items() >= chosen.items()
    with pytest.raises(ModelError, match="cannot fit Gaussian"):
        cesaro.simulate(mdp, "psrl:rewards=beta", 10)


@pytest.mark.parametrize("visits", [3, 1e9])
def test_the_plan_is_optimal_for_the_draw(visits):
    """With many visits the draw is nearly two classes, which value iteration cannot settle."""
    counts = visits * np.eye(4)[[1, 2, 1, 1, 3, 2, 2, 3]]
    statistics = logged([0, 2, 4, 6, 8], counts, np.linspace(0.9, 0.1, 8))
    learner, rng = started("psrl", Problem(statistics.state_ptr)), np.random.default_rng(0)
    for _ in range(5):
        plan, rows = learner.plan(statistics, rng), learner.sample.rows
        kernel = learner.sample.matrix(rows.probability)
        sample = cesaro.MDP.from_pairs(kernel, rows.reward_high, rows.state_ptr)
        policy = plan.policy if len(plan.policy) == 4 else sample.table(plan.policy)
        best = cesaro.solve(sample, 1e-6).gain[0]
        assert cesaro.evaluate(sample, policy).gain[0] == pytest.approx(best, abs=1e-3)
        assert plan.gain == pytest.approx(best, abs=1e-3)


def test_it_learns_frozen_lake():
    pytest.importorskip("gymnasium")
    run = cesaro.simulate(cesaro.load("gym:FrozenLake-v1"), "psrl", 200_000, checkpoints=[100_000])
    assert np.diff(run.pseudo_regret)[0] < 0.1 * 100_000 * run.gain


def test_a_draw_too_large_for_memory_is_refused():
    with pytest.raises(ModelError, match="past the limit"):
        started("psrl:alpha=1", Problem(np.arange(0, 200_001, 2)))


@pytest.mark.parametrize("mdp", [envs.riverswim(3), envs.random(4, 3)], ids=repr)
def test_tsde_draws_when_the_paper_does(mdp, monkeypatch):
    draws, plan = [], PSRL.plan
    monkeypatch.setattr(PSRL, "plan", lambda *it: draws.append(it[1].time) or plan(*it))
    run = cesaro.simulate(mdp, "tsde", 3000, record=True)
    visits, at_start, starts, previous = np.zeros(mdp.n_pairs), 0, [0], 1
    for time, pair in enumerate(mdp.state_ptr[run.states[:-1]] + run.actions):
        if time > starts[-1] + previous or (visits > 2 * at_start).any():
            at_start, previous = visits.copy(), time - starts[-1]
            starts.append(time)
        visits[pair] += 1
    assert draws == starts


@pytest.mark.parametrize("weight", [0.1, 1, 20])
def test_a_large_models_truncated_prior_keeps_the_mean_and_variance(weight):
    row, values = np.pad([2.0], (0, 299)), np.sin(np.arange(300))
    expectations = drawn(f"psrl:alpha={weight / 300}", row)[0] @ values
    shapes = row + weight / 300
    mean = np.average(values, weights=shapes)
    variance = np.average((values - mean) ** 2, weights=shapes) / (shapes.sum() + 1)
    for power, expected in (1, 0), (2, variance):
        assert stats.ttest_1samp((expectations - mean) ** power, expected).pvalue > 1e-3


@pytest.mark.parametrize("visits", [2, 300, 1e14])
@pytest.mark.parametrize("mdp", [envs.grid(size=17), envs.riverswim(8), envs.garnet(300)], ids=repr)
def test_the_plan_meets_its_precision_at_any_size_and_count(mdp, visits):
    statistics = logged(mdp.state_ptr, visits * mdp.transitions.toarray(), mdp.reward)
    learner = started("psrl", Problem(statistics.state_ptr))
    plan, rows = learner.plan(statistics, np.random.default_rng(0)), learner.sample.rows
    kernel = learner.sample.matrix(rows.probability)
    sample = cesaro.MDP.from_pairs(kernel, rows.reward_high, rows.state_ptr)
    policy = plan.policy if len(plan.policy) == mdp.n_states else sample.table(plan.policy)
    loss = cesaro.solve(sample).gain[0] - cesaro.evaluate(sample, policy).gain[0]
    assert loss <= min(statistics.time ** (-0.5 if mdp.n_states > 256 else -1), 0.01) + 1e-9
