import itertools

import numpy as np
import pytest
from rule_models import maintenance, mm1k, mm1k_law, server

import cesaro
from cesaro import MDP, ModelError, bounds, chains, planning
from cesaro.model import per_unit_time


def semi_markov():
    """The server, with its own P[s, a, s'], rewards and durations by action number."""
    mdp, outcomes = server()
    P, r, tau = np.zeros((6, 3, 6)), np.zeros((6, 3)), np.zeros((6, 3))
    for s, a, label in zip(mdp.pair_state, mdp.actions, mdp.pair_actions, strict=True):
        for p, to, reward, duration in outcomes(mdp.states[s], label):
            P[s, a, mdp.states.index(to)] += p
            r[s, a] += p * reward
            tau[s, a] += p * duration
    return mdp, P, r, tau


@pytest.mark.parametrize(("arrival", "service"), [(2, 3), (5, 0.5), (1e-9, 1e6), (3e7, 2e7)])
def test_the_closed_forms_of_mm1k(arrival, service):
    mdp, law = mm1k(arrival, service, 6), mm1k_law(arrival, service, 6)
    assert cesaro.stationary(mdp) == pytest.approx(law, rel=1e-9, abs=0)
    assert cesaro.solve(mdp).gain == pytest.approx(arrival * (1 - law[-1]), rel=1e-6, abs=0)
    assert cesaro.long_run_mean(mdp, None, lambda n, _: n) == pytest.approx(law @ range(7), 1e-9, 0)
    up = (law.cumsum() / (arrival * law))[:-1].sum()
    down = (law[::-1].cumsum()[::-1] / (service * law))[1:].sum()
    assert chains.hitting_times(chains.induced_chain(mdp), 6)[0] == pytest.approx(up, 1e-9, 0)
    assert cesaro.diameter(mdp) == pytest.approx(max(up, down), 1e-9, 0)


def test_the_bias_of_a_chain_with_rates_solves_its_own_equation():
    mdp = mm1k(2, 3, 4)
    Q = 2 * np.eye(5, k=1) + 3 * np.eye(5, k=-1)
    Q -= np.diag(Q.sum(axis=1))
    gain, bias = cesaro.evaluate(mdp)
    assert 3 * (np.arange(5) > 0) + Q @ bias == pytest.approx(gain)
    assert mm1k_law(2, 3, 4) @ bias == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("solver", [cesaro.solve, planning.bias_optimal, planning.policy_iteration])
def test_bias_and_gaps_solve_the_semi_markov_optimality_equation(solver):
    mdp, P, r, tau = semi_markov()
    best = solver(mdp)
    gaps = best.gain[0] * tau + best.bias[:, None] - r - P @ best.bias
    assert best.gaps == pytest.approx(gaps, abs=1e-9)
    assert gaps.min(axis=1) == pytest.approx(0, abs=1e-9)
    assert best.frame["gap"].tolist() == pytest.approx(np.sort(gaps)[:, 1], abs=1e-9)


def test_a_randomized_policy_is_drawn_once_for_each_decision():
    mdp, P, r, tau = semi_markov()
    policy = np.random.default_rng(1).dirichlet(np.ones(3), 6)
    embedded = np.einsum("sa,sat->st", policy, P)
    visits = np.linalg.matrix_power(embedded, 999)[0][:, None] * policy
    time = (visits * tau).sum()
    gain, bias = cesaro.evaluate(mdp, policy)
    assert gain == pytest.approx((visits * r).sum() / time)
    assert bias == pytest.approx((policy * (r - gain[0] * tau)).sum(axis=1) + embedded @ bias)
    assert cesaro.stationary(mdp, policy) == pytest.approx((visits * tau).sum(axis=1) / time)
    assert cesaro.long_run_mean(mdp, policy, r) == pytest.approx((visits * tau * r).sum() / time)
    assert cesaro.long_run_mean(mdp, policy, per_unit_time(mdp, r)) == pytest.approx(gain[0])


def test_a_randomized_policy_mixes_rates():
    mdp = mm1k(2, 3, 4, ["admit", "reject"])
    thinned = cesaro.stationary(mdp, lambda n: {"admit": 0.25, "reject": 0.75})
    assert thinned == pytest.approx(mm1k_law(0.5, 3, 4))


def test_the_diameter_is_the_least_expected_time():
    mdp, P, _, tau = semi_markov()
    times = np.zeros((6, 6))
    for _ in range(2000):
        times = (tau[:, :, None] + P @ times).min(axis=1) * (1 - np.eye(6))
    found = cesaro.analyze(mdp)
    assert found.diameter == pytest.approx(times.max())
    assert f"count steps of {tau.min():g} units of time" in " ".join(str(found).split())


def test_self_rates_pay_and_absorbing_states_stay():
    def rates(state, action):
        return [(1e9, "up", 1e-9), (0.5, "down", 4)] if state == "up" else []

    mdp = MDP.from_rates("up", ["wait"], rates, lambda state, _: -1 if state == "down" else 0)
    assert mdp.time_step == 2
    assert np.ravel(cesaro.evaluate(mdp)) == pytest.approx([-1, -1, 2 * (1 + 1) + 4, 0])
    assert cesaro.solve(MDP.from_rates(0, [0], lambda *_: [], lambda *_: 7)).gain == 7


@pytest.mark.parametrize(("duration", "message"), [(0, "no time"), (-1, "-1"), (np.inf, "inf")])
def test_an_impossible_duration_is_refused(duration, message):
    with pytest.raises(ModelError, match=f"state 1, action go.*{message}"):
        MDP.from_rules(0, ["go"], lambda s, _: [(1, 1 - s, 0, duration if s else 1)])
    assert MDP.from_rules(0, [0], lambda *_: [(0.5, 0, 3, 0), (0.5, 0, 0, 1)]).reward == 3


@pytest.mark.parametrize(
    "count",
    [
        cesaro.mixing_time,
        chains.pseudo_spectral_gap,
        chains.contraction_coefficient,
        planning.t_mix,
        lambda mdp: chains.discounted_value(mdp, discount=0.5),
        lambda mdp: chains.average_value(mdp, horizon=3),
        lambda mdp: chains.step_kernel(mdp, steps=3),
        lambda mdp: planning.discounted(mdp, 0.5),
        lambda mdp: planning.finite_horizon(mdp, 3),
        lambda mdp: planning.expected_regret(mdp, [[0] * 3]),
    ],
)
def test_what_counts_steps_is_refused(count):
    with pytest.raises(ModelError, match=r"counts steps.*mdp\.reduced.*0\.2 units"):
        count(mm1k(2, 3, 2))


def test_runs_and_their_bounds_are_of_the_reduced_model():
    mdp, _ = server()
    run, plain = (cesaro.simulate(it, "ucrl2", 500) for it in (mdp, mdp.reduced))
    assert run.pseudo_regret.tolist() == plain.pseudo_regret.tolist()
    assert (run.time_step, plain.time_step) == (mdp.time_step, None)
    assert "a step lasts 0.65 units of time" in repr(run)
    assert bounds.ucrl2(mdp).curve([99]) == bounds.ucrl2(mdp.reduced).curve([99])


def test_minimizing_in_a_run_and_a_study(tmp_path):
    mdp = maintenance()
    run = cesaro.simulate(mdp, "ucrl2", 2000, minimize=True, record=True)
    assert run.gain == pytest.approx(0.433790, abs=5e-7)
    assert run.rewards.min() == 0
    assert run.regret[-1] == pytest.approx(run.rewards.sum() - 2000 * run.gain)
    gaps = planning.bias_optimal(mdp.reduced, minimize=True).pair_gaps
    assert run.pseudo_regret[-1] == pytest.approx(run.visits[mdp.pair_state, mdp.actions] @ gaps)
    for minimize, _ in itertools.product([True, False], range(2)):
        study = cesaro.compare(mdp, ["ucrl2"], 2000, 1, out=tmp_path, workers=1, minimize=minimize)
        own = cesaro.simulate(mdp, "ucrl2", 2000, minimize=minimize)
        assert study.frame["regret"].iloc[-1] == own.regret[-1]
        assert any("a step lasts 1 units" in note for note in study.notes())


def test_plots_of_regret_say_what_a_step_is():
    mdp = MDP.from_rates(0, ["go"], lambda n, _: [(4, 1 - n, n)])
    results = cesaro.compare(mdp, ["uniform"], 10, seeds=2)
    for ax in results.plot(), results.plot_final():
        assert "A step lasts 0.25 units of time" in " ".join(it.get_text() for it in ax.texts)


def test_an_estimate_draws_its_policies_once_for_each_decision():
    mdp = MDP.from_rules(0, ["short", "long"], lambda _, a: [(1, 0, 1, 1 if a == "short" else 9)])
    found = cesaro.estimate(cesaro.simulate(mdp, "uniform", 40, record=True), like=mdp)
    coin = [[0.5, 0.5]]
    assert found.improve(coin).baseline == pytest.approx(np.array(coin))
    assert cesaro.evaluate(found.mdp, coin).gain == pytest.approx(1 / 5)
    with pytest.raises(ModelError, match="a log counts steps"):
        cesaro.estimate(
            {"state": [0], "action": ["long"], "reward": [1], "next_state": [0]}, like=mdp
        )
