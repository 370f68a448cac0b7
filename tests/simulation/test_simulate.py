import _thread
import threading
import tracemalloc

import numpy as np
import pytest

import cesaro
from cesaro import ModelError, Plan

RIVER = cesaro.envs.riverswim(6).replace(noise="bernoulli")
RIGHT = np.ones(6, int)


class Scripted(cesaro.EpisodicLearner):
    def __init__(self, script):
        self.script = script

    def plan(self, statistics, rng):
        return self.script(statistics, rng)


def wandering(statistics, rng):
    return Plan(rng.dirichlet([1, 2], 6), np.maximum(statistics.visits, 1), max_length=700)


def test_regret_and_pseudo_regret_are_their_definitions():
    run = cesaro.simulate(RIVER, Scripted(wandering), 200_000, record=True)
    best = cesaro.solve(RIVER)
    assert len(run.states) == len(run.rewards) + 1 == run.times[-1] + 1 == 200_001
    regret = run.times * best.gain[0] - np.cumsum(run.rewards)[run.times - 1]
    gaps = np.cumsum(best.gaps[run.states[:-1], run.actions])[run.times - 1]
    assert run.regret == pytest.approx(regret, abs=1e-3)
    assert run.pseudo_regret == pytest.approx(gaps, abs=1e-3)


def test_the_two_regrets_have_one_mean_up_to_the_span():
    runs = [cesaro.simulate(RIVER, Scripted(wandering), 500, seed) for seed in range(300)]
    differences = np.array([run.regret[-1] - run.pseudo_regret[-1] for run in runs])
    error = differences.std() / np.sqrt(len(runs))
    assert abs(differences.mean()) <= np.ptp(cesaro.solve(RIVER).bias) + 3 * error


def test_a_trap_shows_in_the_pseudo_regret():
    P = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    trap = cesaro.MDP(P, [[0.9, 1.0], [0.2, 0.2]])
    run = cesaro.simulate(trap, Scripted(lambda *_: Plan([1, 0])), 1000)
    assert run.pseudo_regret[-1] == pytest.approx(-0.1 + 999 * 0.7)
    assert run.regret[-1] == pytest.approx(run.pseudo_regret[-1])


@pytest.mark.parametrize("noise", ["bernoulli", "beta"])
def test_numbers_depend_on_the_seed_alone(noise):
    mdp, learner = RIVER.replace(noise=noise), Scripted(wandering)
    plain = cesaro.simulate(mdp, learner, 100_000, 3)
    other = cesaro.simulate(mdp, learner, 100_000, 3, checkpoints=[7, 1000], record=True)
    assert other.times.tolist() == [7, 1000, 100_000]
    shared = np.isin(plain.times, [1000, 100_000])
    assert plain.regret[shared].tolist() == other.regret[1:].tolist()
    assert plain.pseudo_regret[shared].tolist() == other.pseudo_regret[1:].tolist()
    assert cesaro.simulate(mdp, learner, 100_000, 4).regret[-1] != plain.regret[-1]


def test_the_model_does_not_share_the_learners_stream():
    def wasteful(statistics, rng):
        rng.random(5)
        return Plan(RIGHT, max_length=10)

    runs = [cesaro.simulate(RIVER, it, 1000, record=True) for it in ("oracle", Scripted(wasteful))]
    assert np.array_equal(runs[0].states, runs[1].states)


def test_an_episode_ends_just_before_a_budget_is_exceeded():
    learner = Scripted(lambda statistics, _: Plan(RIGHT, np.maximum(statistics.visits, 1)))
    run = cesaro.simulate(RIVER, learner, 5000, record=True)
    starts, before, within = [0], np.zeros(6), np.zeros(6)
    for time, state in enumerate(run.states[:-1]):
        if within[state] >= max(before[state], 1):
            starts.append(time)
            before, within = before + within, np.zeros(6)
        within[state] += 1
    assert [episode.start for episode in run.episodes] == starts
    assert run.n_episodes == len(starts)


@pytest.mark.parametrize("rule", [{"budget": 0}, {"max_length": 0}, {"max_length": 1}])
def test_every_plan_gets_one_step(rule):
    assert cesaro.simulate(RIVER, Scripted(lambda *_: Plan(RIGHT, **rule)), 50).n_episodes == 50


def test_a_learner_sees_exactly_the_scaled_observations():
    class Spy(cesaro.EpisodicLearner):
        keeps_observations = True

        def start(self, problem, rng):
            self.seen = []

        def remember(self, pairs, rewards, next_states):
            self.seen += zip(pairs.tolist(), rewards.tolist(), next_states.tolist(), strict=True)

        def plan(self, statistics, rng):
            assert len(self.seen) == statistics.time
            self.statistics = statistics
            return Plan(np.full((9, 2), 0.5), max_length=69_999)

    rng = np.random.default_rng(0)
    P, R = rng.dirichlet(np.ones(9), (9, 2)), rng.uniform(-10, 20, (9, 2, 9))
    run = cesaro.simulate(cesaro.MDP(P, R, reward_range=(-10, 20)), Spy(), 70_000, record=True)
    pairs, scaled = 2 * run.states[:-1] + run.actions, (run.rewards + 10) / 30
    assert np.array_equal(run.rewards, R[run.states[:-1], run.actions, run.states[1:]])
    assert np.array_equal(run.learner.seen, np.column_stack([pairs, scaled, run.states[1:]]))
    statistics = run.learner.statistics
    counts = np.bincount(9 * pairs + run.states[1:], minlength=162).reshape(18, 9)
    assert np.array_equal(statistics.transition_counts.toarray(), counts)
    assert statistics.reward_sum == pytest.approx(np.bincount(pairs, scaled))
    assert statistics.reward_squares == pytest.approx(np.bincount(pairs, scaled**2))


def test_actions_keep_the_callers_numbers():
    mdp = cesaro.MDP([[[0.0], [1.0], [1.0]]], [[9, 0.2, 0.7]], available=[[False, True, True]])
    run = cesaro.simulate(mdp, "oracle", 10, record=True)
    assert set(run.actions) == {2}
    assert run.episodes[0].policy.tolist() == [2]
    assert run.visits.tolist() == [[0, 0, 10]]
    uniform = cesaro.simulate(mdp, "uniform", 10, diagnose=True)
    assert uniform.episodes[0].policy.tolist() == [[0, 0.5, 0.5]]


def test_a_plain_object_runs_on_a_copy():
    class Rightward:
        total = 0.0

        def act(self, state):
            return 1

        def observe(self, state, action, reward, next_state):
            self.total += reward

    mine = Rightward()
    run, oracle = (cesaro.simulate(RIVER, it, 2000, record=True) for it in (mine, "oracle"))
    assert np.array_equal(run.regret, oracle.regret)
    assert (mine.total, run.learner.total) == (0, oracle.rewards.sum())


def test_the_horizon_can_be_hidden():
    assert cesaro.simulate(RIVER, "uniform", 10).learner.problem.horizon == 10
    assert cesaro.simulate(RIVER, "uniform", 10, hide_horizon=True).learner.problem.horizon is None


def test_memory_does_not_grow_with_the_horizon():
    cesaro.simulate(RIVER, "uniform", 10)
    tracemalloc.start()
    cesaro.simulate(RIVER, "uniform", 3 * 10**6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000


def test_an_endless_run_can_be_interrupted():
    cesaro.simulate(RIVER, "uniform", 10)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        cesaro.simulate(RIVER, "uniform", 10**12, bulk=False)


def test_regret_sums_stay_accurate_over_a_long_stepped_run():
    bandit = cesaro.MDP([[[1.0], [1.0]]], [[0.0, 0.1]])
    run = cesaro.simulate(bandit, Scripted(lambda *_: Plan([0])), 10**8 + 1, bulk=False)
    for regret in run.regret, run.pseudo_regret:  # One running sum is off by 2e-9.
        assert regret == pytest.approx(0.1 * run.times, rel=5e-11)


def test_visits_take_memory_in_proportion_to_the_pairs():
    sizes = np.r_[5000, np.ones(1999, int)]
    pairs = np.arange(sizes.sum())
    mdp = cesaro.MDP.from_outcomes(
        np.r_[0, sizes.cumsum()], pairs, (pairs + 1) % 2000, np.ones(len(pairs)), pairs % 2
    )
    cesaro.simulate(mdp, "uniform", 1)
    tracemalloc.start()
    run = cesaro.simulate(mdp, "uniform", 10, record=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    assert (run.visits.shape, run.visits.sum()) == ((2000, 5000), 10)
    assert run.visits[0, run.actions[0]] >= 1


def test_any_details_reach_the_diagnostics():
    def frame(details):
        learner = Scripted(lambda it, _: Plan(RIGHT, max_length=4, details=details(it)))
        return cesaro.simulate(RIVER, learner, 10, diagnose=True).diagnostics()

    assert frame(lambda _: 3.0)["details"].tolist() == [3, 3, 3]
    table = frame(lambda it: {"length": -1, "visits": it.visits})
    assert table["length"].tolist() == [4, 4, 2]
    assert table["details_length"].tolist() == [-1, -1, -1]
    assert [it.sum() for it in table["visits"]] == [0, 4, 8]


def test_a_learner_may_hold_a_module_but_not_a_lock():
    learner = Scripted(wandering)
    learner.tool = np
    assert cesaro.simulate(RIVER, learner, 10).learner.tool is np
    learner.tool = threading.Lock()
    with pytest.raises(ModelError, match="cannot be copied"):
        cesaro.simulate(RIVER, learner, 10)


def test_a_broken_assumption_is_named():
    class Trusting(Scripted):
        assumes = "ergodic"

    with pytest.warns(cesaro.GuaranteeWarning, match="Trusting does not apply.*not ergodic"):
        assert cesaro.simulate(RIVER, Trusting(wandering), 10).caveats


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (Plan(RIGHT * 2), "plays 2 in state 0"),
        (Plan(-RIGHT), "plays -1 in state 0"),
        (Plan(np.ones(6)), "6 integers, one per state"),
        (Plan(np.ones((6, 2))), "state 0 are not a distribution"),
        (Plan(np.full(12, np.nan)), "not a distribution"),
        (Plan(RIGHT, np.ones(6)), r"budget has shape \(6,\)"),
        (Plan(RIGHT, np.nan), "negative number or NaN"),
        (Plan(RIGHT, max_length=-1), "max_length is -1"),
        (RIGHT, "should return a Plan"),
    ],
)
def test_a_bad_plan_is_refused(plan, message):
    with pytest.raises(ModelError, match=message):
        cesaro.simulate(RIVER, Scripted(lambda *_: plan), 10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"horizon": 0}, "horizon is 0"),
        ({"horizon": 2.5}, "horizon is 2.5"),
        ({"seed": -1}, "seed is -1"),
        ({"checkpoints": [11]}, "past the horizon"),
        ({"horizon": 10**12, "record": True}, "steps at most"),
        ({"learner": "unifrom"}, "did you mean 'uniform'"),
        ({"learner": Scripted}, "pass an instance"),
        ({"learner": 3}, "not a learner"),
        ({"learner": Scripted(wandering), "mdp": RIVER.replace(noise="gaussian")}, "bounded"),
    ],
)
def test_a_bad_request_is_refused(arguments, message):
    with pytest.raises(ModelError, match=message):
        cesaro.simulate(**{"mdp": RIVER, "learner": "uniform", "horizon": 10} | arguments)


@pytest.mark.filterwarnings("ignore::cesaro.GuaranteeWarning")
@pytest.mark.parametrize("name", ["optimistic-q", "imed-kd", "psrl"])
def test_a_learner_that_has_run_chooses_its_defaults_afresh(name):
    used = cesaro.simulate(cesaro.envs.riverswim(3), name, 10).learner
    other = cesaro.envs.riverswim(4, right_reward=7)
    again, fresh = (cesaro.simulate(other, it, 10).learner for it in (used, name))
    assert again.resolved() == fresh.resolved()
