import sys
import time
from collections import Counter, defaultdict
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import cesaro
from cesaro import MDP, ModelError, Plan, envs
from cesaro.simulation._engine.bulk import leaps

LEVEL = 1e-4


class Fixed(cesaro.EpisodicLearner):
    """Repeats one plan, and keeps the statistics."""

    bounded_rewards = False

    def __init__(self, *plan):
        self.fixed, self.seen = Plan(*plan), []

    def __deepcopy__(self, memo):
        return Fixed(*self.fixed)

    def plan(self, statistics, rng):
        sums = statistics.visits, statistics.reward_sum, statistics.reward_squares
        self.seen.append((statistics.time, statistics.state, *map(np.array, sums)))
        return self.fixed


@pytest.fixture(autouse=True)
def leap_times(monkeypatch):
    """The time of each leap. A test that took none has tested nothing."""
    times, leap = [], leaps.Leaper._leap

    def noted(self, accumulator):
        times.append(self._driver.statistics.time)
        leap(self, accumulator)

    monkeypatch.setattr(leaps.Leaper, "_leap", noted)
    yield times
    assert times


def chain(P, reward=None, **settings):
    P = np.array(P, float)
    reward = np.linspace(0, 1, len(P)) if reward is None else np.array(reward)
    return MDP(P[:, None], reward[:, None], **settings)


def runs(mdp, learner, horizon, n, bulk=True, **options):
    return [cesaro.simulate(mdp, learner, horizon, seed, bulk=bulk, **options) for seed in range(n)]


def assert_law(draws, law):
    counts = Counter(draws)
    assert counts.keys() <= law.keys()
    common = [key for key in law if law[key] * len(draws) >= 5]
    observed, expected = [counts[key] for key in common], [law[key] * len(draws) for key in common]
    if (rest := len(draws) - sum(expected)) > 1e-6:
        observed, expected = [*observed, len(draws) - sum(observed)], [*expected, rest]
    assert stats.chisquare(observed, expected).pvalue > LEVEL


@pytest.mark.parametrize(
    "P",
    [
        [[0.2, 0.5, 0.3], [0.6, 0.1, 0.3], [0.3, 0.3, 0.4]],
        [[0.5, 0.2, 0.3, 0], [0, 1, 0, 0], [0, 0, 0.3, 0.7], [0, 0, 0.8, 0.2]],
    ],
    ids=["ergodic", "multichain"],
)
def test_checkpoints_at_every_step_show_a_path_of_the_chain(P):
    mdp, horizon = chain(P), 6
    law = {(0,): 1.0}
    for _ in range(horizon - 1):
        law = {(*it, to): p * q for it, p in law.items() for to, q in enumerate(P[it[-1]]) if q}
    paths = []
    for run in runs(mdp, "uniform", horizon, 1500, checkpoints=horizon):
        states = (run.gain - np.diff(run.regret, prepend=0)) * (len(P) - 1)
        paths.append(tuple(np.rint(states).astype(int).tolist()))
        assert np.array_equal(np.bincount(paths[-1], minlength=len(P)), run.visits[:, 0])
    assert_law(paths, law)


def test_an_episode_with_budgets_and_a_length_ends_with_its_exact_law():
    P = np.array([[[0.3, 0.7], [0.9, 0.1]], [[0.5, 0.5], [0.2, 0.8]]])
    means, weights, budget = [0.3, 0, 1, 0], [0.6, 0.4, 0.75, 0.25], [3, 2.5, np.inf, 1]
    law, alive = defaultdict(float), {(0, (0, 0, 0, 0), 0): 1.0}
    for _ in range(8):
        following = defaultdict(float)
        for (state, visits, ones), p in alive.items():
            for pair in (2 * state, 2 * state + 1):
                if visits[pair] + 1 > budget[pair]:
                    law[state, visits, ones] += p * weights[pair]
                    continue
                more = tuple(n + (at == pair) for at, n in enumerate(visits))
                for to, one in np.ndindex(2, 2):
                    chance = P[state, pair % 2, to] * (means[pair] if one else 1 - means[pair])
                    if chance:
                        following[to, more, ones + one] += p * weights[pair] * chance
        alive = following
    for key, p in alive.items():
        law[key] += p
    mdp = MDP(P, np.reshape(means, (2, 2)), noise="bernoulli")
    found = runs(mdp, Fixed(weights, budget, 8), 9, 2000, checkpoints=[9])
    ends = [run.learner.seen[1] for run in found]
    assert_law([(state, tuple(n), sum(ones)) for _, state, n, ones, _ in ends], law)


def random_model(noise):
    rng = np.random.default_rng(0)
    return MDP(
        rng.dirichlet(np.ones(5), (5, 2)),
        rng.uniform(-1, 3, (5, 2, 5)),
        noise=noise,
        reward_range=(-1, 3),
    )


MODELS = {
    "periodic": chain([[0, 0.3, 0.7, 0], [0, 0, 0, 1], [0, 0, 0, 1], [1, 0, 0, 0]]),
    "sticky": chain(
        [[0.5, 0.5, 0, 0], [0.996, 0, 0.004, 0], [0, 0, 0.2, 0.8], [0.003, 0, 0.997, 0]]
    ),
    "transient, two classes": chain(
        [
            [0.3, 0.7, 0, 0, 0],
            [0.995, 0, 0.002, 0.003, 0],
            [0, 0, 1, 0, 0],
            [0, 0, 0, 0.5, 0.5],
            [0, 0, 0, 1, 0],
        ],
        noise="bernoulli",
    ),
    "rewards by outcome": random_model("exact"),
    "Bernoulli by outcome": random_model("bernoulli"),
    "Gaussian by outcome": random_model("gaussian"),
}


@pytest.mark.parametrize("name", MODELS)
def test_leaps_agree_with_stepping(name):
    mdp = MODELS[name]
    learner = Fixed(1 / mdp.n_actions[mdp.pair_state], np.arange(mdp.n_pairs) * 20 + 150, 900)

    def figures(run):
        end, state, *sums = run.learner.seen[1]
        inside = np.diff(run.regret, prepend=0), np.diff(run.pseudo_regret, prepend=0)
        return np.concatenate([[end, state, run.n_episodes], *sums, *inside, run.visits.ravel()])

    both = [
        np.round(
            [figures(it) for it in runs(mdp, learner, 1500, 400, bulk, checkpoints=[99, 170])], 6
        )
        for bulk in (True, False)
    ]
    assert stats.ks_2samp(*both, method="asymp").pvalue.min() > LEVEL


@pytest.mark.parametrize("exit_chance", [1e-11, 1e-13])
def test_the_time_to_leave_a_sticky_set_of_states_is_exponential(exit_chance):
    P = [[0.5, 0.5, 0, 0], [1 - exit_chance, 0, exit_chance, 0], [0, 0, 0.5, 0.5], [1e-30, 0, 1, 0]]
    found = runs(chain(P), "uniform", 10**15, 300, checkpoints=[1])
    stays = [run.visits[1, 0] * exit_chance for run in found]
    assert stats.kstest(stays, "expon").pvalue > LEVEL


def test_excursions_too_long_for_any_integer_leave_the_start_of_them_exact():
    """A walk that drifts away from state 0, to which it would return after 9^400 steps."""
    size, P = 400, np.zeros((400, 400))
    for state in range(size):
        P[state, max(state - 1, 0)], P[state, min(state + 1, size - 1)] = 0.1, 0.9
    visits = np.array(
        [it.visits[:, 0] for it in runs(chain(P), "uniform", 10**15, 20, checkpoints=[1])]
    )
    assert visits[:, -1] / 1e15 == pytest.approx(8 / 9, rel=1e-6)
    assert visits[:, 50:350].mean() == pytest.approx(1 / 0.8, rel=0.04)


def test_a_state_that_is_rarely_seen_still_ends_the_episode_on_its_budget():
    mdp = chain([[1 - 1e-10, 1e-10], [1, 0]])
    found = runs(mdp, Fixed([0, 0], [np.inf, 4]), 10**12, 200, checkpoints=[1])
    ends = [run.learner.seen[1] for run in found]
    assert {(state, visits[1]) for _, state, visits, *_ in ends} == {(1, 4)}
    assert stats.kstest([it[0] * 1e-10 for it in ends], stats.gamma(5).cdf).pvalue > LEVEL


def test_gaussian_checkpoints_agree_with_the_squares_that_the_learner_sees():
    mdp = MDP([[[1.0]]], [[1.0]], noise="gaussian", deviation=3, reward_range=(0, 2))
    found = runs(mdp, Fixed([0], None, 7), 8, 300, checkpoints=8)
    noise = np.array([-np.diff(run.regret, prepend=0)[:7] for run in found])
    sums = np.array([run.learner.seen[1][3:] for run in found])[:, :, 0]
    scaled = (1 + noise) / 2
    assert sums == pytest.approx(np.c_[scaled.sum(axis=1), (scaled**2).sum(axis=1)])
    assert stats.kstest(noise.ravel() / 3, "norm").pvalue > LEVEL


@pytest.mark.parametrize(("noise", "variance"), [("bernoulli", 0.21), ("gaussian", 1)])
def test_the_regret_of_a_quadrillion_steps_has_independent_normal_increments(noise, variance):
    times = np.array([10**9, 3 * 10**14, 3 * 10**14 + 10**6, 10**15])
    found = runs(MDP([[[1.0]]], [[0.3]], noise=noise), "uniform", 10**15, 600, checkpoints=times)
    steps = np.diff([run.regret for run in found], prepend=0)
    steps /= np.sqrt(variance * np.diff(times, prepend=0))
    assert stats.kstest(steps, "norm").pvalue.min() > LEVEL
    assert np.abs(np.corrcoef(steps.T) - np.eye(4)).max() < 4 / np.sqrt(600)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_a_small_regret_keeps_its_digits_over_a_quadrillion_steps(offset):
    cycle = chain(np.roll(np.eye(3), 1, axis=1), offset + np.array([0, 0, 1]))
    run = cesaro.simulate(cycle, "oracle", 10**15)
    assert run.regret == pytest.approx(run.times % 3 / 3, abs=1e-6 if offset else 1e-9)
    assert not run.pseudo_regret.any()


def test_a_penalty_that_is_never_paid_leaves_the_regret_alone():
    mdp = MDP.from_outcomes([0, 2], [0, 1, 1], [0, 0, 0], [1, 1 - 1e-22, 1e-22], [0.5, 0.25, -1e45])
    run = cesaro.simulate(mdp, Fixed([1]), 10**12)
    assert run.regret == pytest.approx(0.25 * run.times, rel=1e-12)


@pytest.mark.parametrize("noise", ["exact", "bernoulli", "gaussian"])
def test_numbers_depend_neither_on_the_checkpoints_nor_on_the_pauses(noise, monkeypatch):
    mdp = envs.riverswim(5).replace(noise=noise)
    plain = cesaro.simulate(mdp, "psrl", 10**12, 3)
    slow = SimpleNamespace(perf_counter=lambda: time.perf_counter() * 3000)
    monkeypatch.setattr(sys.modules["cesaro.simulation.simulate"], "time", slow)
    times = np.r_[plain.times[::7], plain.times[:-1:5] + 1]
    other = cesaro.simulate(mdp, "psrl", 10**12, 3, checkpoints=times, diagnose=True)
    _, here, there = np.intersect1d(plain.times, other.times, return_indices=True)
    assert plain.regret[here].tolist() == other.regret[there].tolist()
    assert plain.pseudo_regret[here].tolist() == other.pseudo_regret[there].tolist()
    assert np.array_equal(plain.visits, other.visits)
    assert plain.bulk
    assert plain.n_episodes == len(other.episodes)


def test_the_statistics_are_those_of_one_path():
    mdp = MODELS["rewards by outcome"]
    simulation = cesaro.simulation.Simulation(mdp, "ucrl2", 10**15)
    run, statistics = simulation.run(), simulation.statistics
    counts = statistics.transition_counts.toarray().astype(np.int64)
    assert statistics.time == counts.sum() == run.visits.sum() == 10**15
    assert np.array_equal(counts.sum(axis=1), run.visits.ravel())
    balance = counts.sum(axis=0) - run.visits.sum(axis=1)
    assert np.array_equal(balance, np.eye(5)[statistics.state] - np.eye(5)[0])
    scaled = (mdp.outcomes.reward.reshape(10, 5) + 1) / 4
    assert statistics.reward_sum == pytest.approx((counts * scaled).sum(axis=1), rel=1e-12)
    assert statistics.reward_squares == pytest.approx((counts * scaled**2).sum(axis=1), rel=1e-12)
    gaps = cesaro.planning.bias_optimal(mdp).gaps
    assert run.pseudo_regret[-1] == pytest.approx((gaps * run.visits).sum(), rel=1e-12)


def test_every_episode_is_a_path_that_ends_where_its_plan_says():
    """Random sparse models, whose probabilities and budgets span many decades."""
    rng = np.random.default_rng(0)
    for seed in range(40):
        n = rng.integers(1, 12)
        P = 10 ** (-rng.choice([1, 15, 200]) * rng.random((n, 2, n)))
        P *= rng.random(P.shape) < 0.3
        P[np.arange(n), :, rng.integers(n, size=n)] += 10 ** (-12 * rng.random((n, 1)))
        mdp = MDP(P / P.sum(axis=2, keepdims=True), np.zeros((n, 2)))
        budget = np.floor(10 ** rng.uniform(13.3, 15, 2 * n))
        first = rng.choice([0, 1e-13, 0.5, 1], n)
        weights = np.c_[first, 1 - first].ravel()
        simulation = cesaro.simulation.Simulation(
            mdp, Fixed(weights, budget, 4 * 10**14), 10**15, seed, 2
        )
        run, statistics = simulation.run(), simulation.statistics
        counts = statistics.transition_counts.toarray().astype(np.int64)
        assert not counts[(P.reshape(-1, n) * weights[:, None]) == 0].any()
        balance = counts.sum(axis=0) - run.visits.sum(axis=1)
        assert np.array_equal(balance, np.eye(n)[statistics.state] - np.eye(n)[0])
        for before, after in pairwise(run.learner.seen):
            left = (budget - after[2] + before[2]).reshape(n, 2)
            assert left.min() >= 0
            assert after[0] - before[0] == 4 * 10**14 or left[after[1]].min() == 0


def test_short_episodes_are_stepped(leap_times):
    mdp = envs.riverswim(4)
    simulation = cesaro.simulation.Simulation(mdp, Fixed([1] * 4, 2500), 10**12)

    def stop(steps):
        if steps > 2e7:
            raise StopIteration

    with pytest.raises(StopIteration):
        simulation.run(stop)
    assert len(leap_times) < 0.4 * len(simulation.learner.seen)


def test_a_model_too_large_to_leap_is_stepped_or_refused(monkeypatch):
    monkeypatch.setattr(leaps, "MAX_NODES", 300)
    mdp = chain(np.full((20, 20), 0.05))
    bulk, stepped = (cesaro.simulate(mdp, "uniform", 10**5, bulk=it) for it in (True, False))
    assert np.array_equal(bulk.regret, stepped.regret)
    with pytest.raises(ModelError, match=r"days or more.*too large"):
        cesaro.simulate(mdp, "uniform", 10**15)
