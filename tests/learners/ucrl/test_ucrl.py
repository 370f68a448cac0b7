"""The UCRL family: its radii, its episodes, its coverage, and hard models."""

import copy

import numpy as np
import pytest
from logged_statistics import logged, started

import cesaro
from cesaro import confidence, envs
from cesaro.learners import Problem, make
from cesaro.learners.episodes import episode_budget

OPTIMISTS = ["ucrl2", "ucrl2:radii=laplace", "kl-ucrl", "ucrl2b", "ucrl3", "scal", "tucrl"]
ALL = [*OPTIMISTS, "psrl", "tsde"]


def planned(spec, horizon=None):
    """Three states, two actions. Pair 0 has 40,000 visits of 100,000, and a variance of 0.12."""
    counts = [[10_000, 30_000, 0], [0, 0, 60_000], *np.zeros((4, 3))]
    statistics = logged([0, 2, 4, 6], counts, mean=0.4, variance=0.12)
    learner = started(spec, Problem(statistics.state_ptr, horizon=horizon))
    learner.plan(statistics, None)
    return learner.sets


# Worked out from the papers' formulas at 40 digits, with delta = 0.05 and t = 100,001.
@pytest.mark.parametrize(
    ("spec", "reward", "radius", "entry"),
    [
        ("ucrl2", 0.0385608319279, 0.129188661285, None),
        ("ucrl2:radii=laplace", 0.0119751841182, 0.0250709418722, None),
        ("kl-ucrl", 0.0105141553414, 0.000957127388159, None),
        ("ucrl2b", 0.0169329364943, 0.00257638289177, 0.0205220748949),
        ("ucrl3", 0.0115618334756, 0.00120251517559, None),
        ("scal", 0.0336549443881, 0.00693921635562, 0.0403338763963),
        ("tucrl", 0.0336549443881, 0.00693921635562, 0.0403338763963),
    ],
)
def test_radii(spec, reward, radius, entry):
    sets = planned(spec, horizon=10**6)
    assert sets.rows.reward_high[0] - 0.4 == pytest.approx(reward, rel=1e-9)
    assert 0.4 - sets.rows.reward_low[0] == pytest.approx(reward, rel=1e-9)
    assert sets.rows.radius[0] == pytest.approx(radius, rel=1e-9)
    assert (sets.rows.reward_high[2:] == 1).all()
    if entry:
        assert sets.matrix(sets.ends.upper)[0, 0] - 0.25 == pytest.approx(entry, rel=1e-9)
        assert 0.75 - sets.matrix(sets.ends.lower)[0, 1] == pytest.approx(entry, rel=1e-9)


def test_ucrl3_takes_the_bernoulli_intervals():
    sets, level = planned("ucrl3"), 0.05 / (6 * 12)
    ends = [sets.matrix(end)[0, 0] for end in sets.ends[:2]]
    assert ends == pytest.approx(confidence.bernoulli_interval(0.25, 40_000, level))
    assert sets.extra.tolerance[0] == pytest.approx(10 / 60_000 ** (2 / 3))
    certain = planned("ucrl3:certain_moves=true")
    assert certain.matrix(certain.ends.lower)[1, 2] == pytest.approx(0.5 ** (1 / 60_000), rel=1e-12)


def test_kl_ucrl_doubles_a_horizon_that_it_is_not_told_and_shares_delta_among_the_guesses():
    told = planned(f"kl-ucrl:delta={0.05 / (17 * 18)}", 2**17)
    assert planned("kl-ucrl").rows.radius[0] == told.rows.radius[0]


@pytest.mark.parametrize("rule", ["doubling", "vanishing"])
def test_episodes_end_as_the_papers_say(rule):
    run = cesaro.simulate(envs.random(3, 2), f"psrl:episodes={rule}", 1500, record=True)
    visits, episodes = np.zeros((3, 2)), {it.start: it.policy for it in run.episodes}
    at_start, policy, began = visits.copy(), episodes[0], 1
    for time, state in enumerate(run.states[:-1]):
        now, then = visits[state, policy[state]], at_start[state, policy[state]]
        if rule == "doubling":
            over = now - then >= max(1, then)
        else:
            over = now > (1 + np.sqrt(np.log(1 + began) / began)) * max(1, then)
        assert (time in episodes) == (over or time == 0)
        if over:
            at_start, policy, began = visits.copy(), episodes[time], time + 1
        visits[state, policy[state]] += 1


def test_fractional_visits_leave_a_step_to_play():
    for rule in ("doubling", "vanishing"):
        assert (episode_budget(rule, np.array([0, 0.2, 1.5]), 10**9) >= 1).all()


def test_ucrl2_keeps_to_its_number_of_episodes():
    run = cesaro.simulate(envs.riverswim(6), "ucrl2", 10**5)
    assert run.n_episodes <= 12 * np.log2(8 * 10**5 / 12)


@pytest.mark.parametrize("spec", OPTIMISTS)
def test_the_truth_stays_plausible_and_the_plan_optimistic(spec):
    mdp = envs.random(3, 2, seed=2, noise="bernoulli")
    runs = [cesaro.simulate(mdp, spec, 20_000, seed, diagnose=True) for seed in range(8)]
    for run in runs:
        # TUCRL rules out, on purpose, the states that it has yet to see.
        episodes = [it for it in run.episodes if spec != "tucrl" or it.start > 100]
        assert all(it.covered for it in episodes)
        assert all(it.gain >= run.gain - 1 / np.sqrt(it.start + 1) for it in episodes)


@pytest.mark.parametrize("spec", OPTIMISTS)
def test_a_distant_model_is_not_plausible(spec):
    run = cesaro.simulate(envs.riverswim(2), spec, 10**5)
    assert run.learner.sets.contains(envs.riverswim(2))
    assert not run.learner.sets.contains(envs.riverswim(2, "coded", left_reward=0.05))


@pytest.mark.parametrize("spec", ALL)
def test_it_learns_the_river(spec):
    run = cesaro.simulate(envs.riverswim(4), spec, 10**6 if spec == "tsde" else 10**7)
    assert run.pseudo_regret[-1] < 0.02 * run.times[-1] * run.gain


def hard_models():
    ring = np.roll(np.eye(12), 1, axis=1)
    ragged = [[0, 1, 0], [1, 0, 0], [0, 0, 1], [0, 1, 0], [0.5, 0, 0.5], [1, 0, 0]]
    return {
        "one state": cesaro.MDP(np.ones((1, 1, 1)), [[0.3]]),
        "periodic": cesaro.MDP(np.stack([ring, ring], axis=1), np.eye(12, 2)),
        "traps": cesaro.MDP(np.eye(4)[[[1, 2], [1, 1], [2, 2], [3, 0]]], np.eye(4, 2)[::-1] / 2),
        "ragged": cesaro.MDP.from_pairs(ragged, [-3, 0, 7, 2, 1, 0], [0, 1, 4, 6]),
        "long river": envs.riverswim(40),
    }


@pytest.mark.parametrize("spec", ALL)
@pytest.mark.parametrize("name", hard_models())
def test_hard_models_are_planned(spec, name):
    mdp = hard_models()[name]
    run = cesaro.simulate(mdp, spec, 30_000 if spec == "tsde" else 300_000)
    assert np.isfinite(run.regret).all()
    if spec in OPTIMISTS:
        sets, (low, high, values, _, _) = run.learner.sets, run.learner.solve(1e6)
        score = sets.rows.reward_high + sets.maximize(values)
        backup = np.maximum.reduceat(score, mdp.state_ptr[:-1])
        assert high - low <= 1e-3
        assert spec == "scal" or np.ptp(backup - values) <= 1.01e-3


@pytest.mark.parametrize("spec", OPTIMISTS)
def test_relabelling_actions_relabels_the_plan(spec):
    rng = np.random.default_rng(0)
    counts = rng.integers(2, size=(9, 3)) * rng.choice([0, 1, 10**5], size=(9, 1))
    mean, order = rng.choice([0.2, 0.7], 9), [2, 0, 1, 4, 5, 3, 8, 7, 6]
    problem = Problem(np.array([0, 3, 6, 9]))
    plain = started(spec, problem).plan(logged(problem.state_ptr, counts, mean), None)
    moved = started(spec, problem).plan(logged(problem.state_ptr, counts[order], mean[order]), None)
    assert moved.policy == pytest.approx(plain.policy[order])
    assert started(spec, problem).plan(logged([0, 3, 6, 9], 0 * counts), None).policy == (
        pytest.approx(np.full(9, 1 / 3))
    )


@pytest.mark.parametrize("spec", OPTIMISTS)
def test_a_fresh_copy_has_the_same_sets(spec):
    compared = []

    class Twice(type(make(spec))):
        def plan(self, statistics, rng):
            plan = super().plan(statistics, rng)
            fresh = started(spec, self.problem)
            again = fresh.plan(copy.deepcopy(statistics), rng)
            values = np.sin(np.arange(6))
            assert fresh.sets.maximize(values) == pytest.approx(self.sets.maximize(values))
            assert again.gain == pytest.approx(plan.gain, abs=1 / np.sqrt(statistics.time + 1))
            compared.append(statistics.time)
            return plan

    cesaro.simulate(envs.random(6, 2), Twice(**make(spec).resolved()), 20_000)
    assert len(compared) > 20


@pytest.mark.parametrize("spec", [*OPTIMISTS, "psrl"])
def test_weighted_counts(spec):
    statistics = logged([0, 2, 4], [[0.3, 1e-9], [0, 0], [2.5, 0.5], [1e-300, 0]], mean=0.5)
    plan = started(spec, Problem(statistics.state_ptr)).plan(statistics, np.random.default_rng(0))
    assert 0 <= plan.gain <= 1 + 1e-9
    assert spec == "psrl" or plan.gain == pytest.approx(1, abs=0.25)


def with_an_unreachable_state():
    kernel = np.zeros((3, 2, 3))
    kernel[:2, 0, 0] = kernel[:2, 1, 1] = kernel[2, :, 0] = 1
    return cesaro.MDP(kernel, [[0.1, 0], [0, 0.6], [0, 0]])


@pytest.mark.parametrize("spec", ["tucrl", "scal:span=1"])
def test_unreachable_states_cost_ucrl2_alone_a_linear_regret(spec):
    def late_loss(learner):
        run = cesaro.simulate(with_an_unreachable_state(), learner, 2**22, checkpoints=[2**20])
        return np.diff(run.pseudo_regret)[0] / (3 * 2**20)

    assert late_loss(spec) < 0.01 < 0.1 < late_loss("ucrl2")


def test_tucrl_plans_on_entering_a_new_state():
    run = cesaro.simulate(envs.riverswim(5), "tucrl", 20_000, record=True)
    states, first_visits = np.unique(run.states, return_index=True)
    assert len(states) == 5
    assert set(first_visits) <= {episode.start for episode in run.episodes}


def test_scal_mixes_actions_to_meet_its_span():
    river = envs.riverswim(6)
    statistics = logged(river.state_ptr, 1e8 * river.transitions.toarray(), river.reward, 0)
    plan = started("scal:span=5", Problem(river.state_ptr)).plan(statistics, None)
    assert 0 < plan.policy[-1] < 1
    assert plan.gain < 3 / 7 - 0.01
    assert cesaro.evaluate(river, river.table(plan.policy)).gain[0] >= plan.gain - 0.01


def test_scal_says_when_its_span_is_too_small():
    assert "bias span is 6.31" in cesaro.simulate(envs.riverswim(6), "scal:span=2", 10).caveats[0]
    assert cesaro.simulate(envs.riverswim(6), "scal:span=7", 10).caveats == []
    assert "needs the option span" in cesaro.simulate(envs.riverswim(6), "scal", 10**4).caveats[0]


@pytest.mark.parametrize("lingering", [0, 0.999])
def test_tucrl_gives_up_on_a_transient_start(lingering):
    """Two states, which pay the most, lead to a loop whose best gain is 0.6."""
    kernel = np.zeros((4, 2, 4))
    kernel[0, :, 1] = kernel[2:, 0, 2] = kernel[2:, 1, 3] = 1
    kernel[1, :, 0], kernel[1, :, 2] = lingering, 1 - lingering
    mdp = cesaro.MDP(kernel, [[1, 1], [1, 1], [0.1, 0], [0, 0.6]])
    run = cesaro.simulate(mdp, "tucrl", 2**22, checkpoints=[2**20])
    assert np.diff(run.pseudo_regret)[0] < 0.01 * 3 * 2**20
    assert "leaves for good" in run.caveats[0]
    assert not cesaro.simulate(mdp.replace(start=2), "tucrl", 10).caveats
