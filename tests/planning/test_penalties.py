"""Huge rewards, offsets and near ties do not cost accuracy in any planning function."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from exact_planning import OUTLIERS, all_policies, exact_optimum, exact_rows, with_outliers
from large_models import birth_death, random_rows, slippery_grid, two_equal_corners
from scipy import sparse

import cesaro
from cesaro import MDP, ModelError, envs
from cesaro._numerics.scaling import least_magnitude
from cesaro.planning import (
    bias_optimal,
    discounted,
    expected_regret,
    finite_horizon,
    is_optimal,
    optimal_actions,
    policy_iteration,
    solve,
    solve_rows,
    value_iteration,
)

SOLVERS = [solve, policy_iteration, bias_optimal]
PENALTIES = [1e6, 1e10, 1e30, np.finfo(float).max]


@cache
def solved(kind):
    models = [with_outliers(seed, kind) for seed in range(32)]
    return [(mdp, all_policies(mdp)) for mdp in models if np.prod(mdp.n_actions) <= 12]


def with_rewards(mdp, reward):
    return MDP.from_pairs(mdp.transitions, reward, mdp.state_ptr)


def with_forbidden_jumps(mdp, rewards, n_new=0):
    """Give each state a last action that jumps at random, and add `n_new` states that have two."""
    rng, n = np.random.default_rng(0), mdp.n_states + n_new
    owners = np.append(np.arange(n), np.arange(mdp.n_states, n))
    targets = np.where(owners < mdp.n_states, n, mdp.n_states)
    jumps = sparse.eye_array(n, format="csr")[rng.integers(targets)]
    kernel = sparse.hstack([mdp.transitions, sparse.csr_array((mdp.n_pairs, n_new))])
    state = np.append(mdp.pair_state, owners)
    order = state.argsort(kind="stable")
    reward = np.append(mdp.reward, rng.choice(rewards, len(owners)))[order]
    state_ptr = np.append(0, np.bincount(state).cumsum())
    larger = MDP.from_pairs(sparse.vstack([kernel, jumps], format="csr")[order], reward, state_ptr)
    return larger, order < mdp.n_pairs


@pytest.mark.parametrize("kind", OUTLIERS)
@pytest.mark.parametrize("solver", SOLVERS)
def test_each_gain_is_accurate_to_its_own_size(solver, kind):
    for mdp, values in solved(kind):
        best, gain = solver(mdp), exact_optimum(values)[0]
        earned = values[tuple(best.policy)][0]
        for found, own, exact, error in zip(best.gain, earned, gain, best.gain_errors, strict=True):
            assert max(abs(Fraction(found) - exact), exact - own) <= error <= best.error
            assert error <= 1e-10 * max(abs(exact), 1, least_magnitude(mdp.reward))


@pytest.mark.parametrize("kind", OUTLIERS)
def test_biases_and_gaps_against_exact_fractions(kind):
    for mdp, values in solved(kind):
        best, (gain, bias) = bias_optimal(mdp), map(np.array, exact_optimum(values))
        after = np.vectorize(Fraction)(mdp.reward) + np.array(exact_rows(mdp)) @ bias
        gaps = ((gain + bias)[mdp.pair_state] - after).astype(float)
        slack = 1e-11 * np.maximum(np.abs(best.gain), 1)
        assert (abs(best.bias - bias.astype(float)) <= 1e-9 * abs(best.bias) + slack).all()
        assert (abs(best.pair_gaps - gaps) <= 1e-9 * abs(gaps) + slack[mdp.pair_state]).all()


@pytest.mark.parametrize("kind", ["pairs", "states", "bonus"])
def test_is_optimal_and_evaluate_against_exact_fractions(kind):
    for mdp, values in solved(kind):
        gain = np.array(exact_optimum(values)[0], float)
        for policy, (earned, _) in list(values.items())[:3]:
            earned = np.array(earned, float)
            assert cesaro.evaluate(mdp, policy).gain == pytest.approx(earned, rel=1e-12, abs=1e-12)
            assert is_optimal(mdp, policy) == np.allclose(earned, gain, 1e-9, 1e-9)


MODELS = {
    "river": lambda: envs.riverswim(6),
    "grid": lambda: slippery_grid(12, reward="random"),
    "Garnet": lambda: random_rows(3000),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("rewards", [*([-it] for it in PENALTIES), [-1e7, -1e15, -1e30]])
@pytest.mark.parametrize("sign", [1, -1])
def test_forbidden_actions_change_nothing(name, rewards, sign):
    masked = MODELS[name]()
    mdp, original = with_forbidden_jumps(masked, rewards)
    masked, mdp = (with_rewards(it, sign * it.reward) for it in (masked, mdp))
    for solver in SOLVERS if name != "Garnet" else [solve]:
        best, expected = solver(mdp, minimize=sign < 0), solver(masked, minimize=sign < 0)
        assert best.gain == pytest.approx(expected.gain, abs=1e-14)
        assert best.error <= 2 * expected.error
        assert (best.policy == expected.policy).all()
        assert best.pair_gaps[original] == pytest.approx(expected.pair_gaps, abs=1e-10)
        assert best.pair_gaps[~original] == pytest.approx(abs(mdp.reward[~original]), rel=1e-4)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("rewards", [[-1e10], [-1e7, -1e15, -1e30]])
def test_states_with_only_penalties_change_nothing_elsewhere(name, rewards):
    masked = MODELS[name]()
    (mdp, original), n = with_forbidden_jumps(masked, rewards, n_new=5), masked.n_states
    exact = bias_optimal(masked)
    for solver in solve, bias_optimal:
        best = solver(mdp)
        assert abs(best.gain - exact.gain[0]).max() <= best.error + exact.error
        assert best.error <= max(10 * solver(masked).error, 1e-12)
        assert best.bias[:n] == pytest.approx(exact.bias, abs=1e-8)
        assert best.pair_gaps[original] == pytest.approx(exact.pair_gaps, abs=1e-8)


@pytest.mark.parametrize("penalty", PENALTIES[:3])
@pytest.mark.parametrize("n_new", [0, 3])
def test_the_other_planners_give_the_masked_answer(penalty, n_new):
    masked = envs.riverswim(6)
    mdp, left = with_forbidden_jumps(masked, [-penalty], n_new)[0], [0] * (6 + n_new)
    rows = solve_rows(mdp.state_ptr, mdp.indptr, mdp.indices, mdp.data, mdp.reward)
    assert abs(rows.gain - solve(masked).gain[0]).max() <= rows.error + 1e-15 <= 1e-12
    assert optimal_actions(mdp)[:6] == [[1]] * 6
    assert not is_optimal(mdp, left, 0)
    run, expected = value_iteration(mdp), value_iteration(masked)
    assert run.gain == pytest.approx(expected.gain, abs=1e-6)
    assert (finite_horizon(mdp, 30).value[:6] == finite_horizon(masked, 30).value).all()
    value, _, error = discounted(mdp, 0.99)
    assert value[:6] == pytest.approx(discounted(masked, 0.99).value, abs=1e-11)
    assert error <= max(1e-11, 1e-12 * abs(value).max())
    regret = expected_regret(masked, [left[:6]], 1000).regret
    assert expected_regret(mdp, [left], 1000).regret == pytest.approx(regret, rel=1e-12)


def test_a_shared_penalty_does_not_hide_the_better_action():
    moves = np.eye(3)[[1, 2, 1, 2, 2]]
    mdp = MDP.from_pairs(moves, [-1e30, -1e30, 0.25, 0.25, 1], [0, 2, 4, 5])
    for solver in SOLVERS:
        assert solver(mdp).pair_gaps == pytest.approx([0.75, 0, 0.75, 0, 0])
    assert discounted(mdp, 0.5).policy[0] == finite_horizon(mdp, 3).policies[0, 0] == 1
    assert discounted(mdp, 0.5).value[1:] == pytest.approx([1.25, 2], abs=1e-14)


def test_a_penalty_is_paid_once_if_that_raises_the_gain():
    mdp = MDP.from_pairs(np.eye(2)[[0, 1, 1]], [1, -1e30, 2], [0, 2, 3])
    for solver in SOLVERS:
        best = solver(mdp)
        assert (best.gain.tolist(), best.policy[0], best.bias[0]) == ([2, 2], 1, -1e30)
        assert best.error < 1e-14


def test_a_trap_is_avoided_however_small_the_risk():
    moves = [[0, 1 - 1e-20, 0, 1e-20], [0, 0, 1, 0], *np.eye(4)[1:]]
    mdp = MDP.from_pairs(moves, [0, 0, 1, 0.5, -1e30], [0, 2, 3, 4, 5])
    for solver in SOLVERS:
        assert solver(mdp).gain.tolist() == [0.5, 1, 0.5, -1e30]
        assert solver(mdp).gain_errors[:3].max() < 1e-14


def test_a_penalty_for_an_overflow_that_almost_never_happens():
    n = 400
    cost = np.append(np.arange(n - 1), 1e30)
    best = solve(birth_death(n, [(0.2, 0.4), (0.2, 0.6)], [cost, cost + 2]), minimize=True)
    masked = solve(
        birth_death(n, [(0.2, 0.4), (0.2, 0.6)], np.add.outer([0, 2], np.arange(n))), minimize=True
    )
    assert abs(best.gain - masked.gain).max() <= best.error + masked.error <= 1e-9


def test_costs_that_grow_over_many_decades():
    n = 20_000
    best = solve(birth_death(n, [(0.25, 0.5)], [np.arange(n) ** 3.0]), minimize=True)
    assert abs(best.gain - 13).max() <= best.error <= 1e-7  # The third moment of a geometric law.


@pytest.mark.parametrize("offset", [1e9, 1e12])
def test_a_shared_offset_changes_only_the_gain(offset):
    kernel = [[[0.001, 0.999], [0.001, 0.999]], [[1 - 1e-7, 1e-7], [1, 0]]]
    for mdp in MDP(kernel, [[3, 0], [2, 2]]), cesaro.load("two-rooms"):
        shifted = with_rewards(mdp, mdp.reward + offset)
        plain = with_rewards(mdp, shifted.reward - offset)
        assert optimal_actions(shifted) == optimal_actions(plain)
        run, expected = (value_iteration(it, sweeps=500) for it in (shifted, plain))
        assert abs(run.gain - offset - expected.gain) <= 1e-15 * offset + expected.error
        assert (finite_horizon(shifted, 99).policies == finite_horizon(plain, 99).policies).all()
        assert bias_optimal(shifted).bias == pytest.approx(bias_optimal(plain).bias, abs=1e-9)


@pytest.mark.parametrize(("side", "slip"), [(4, 1e-9), (12, 0.01), (20, 0.1), (30, 0.001)])
def test_each_half_of_a_symmetric_grid_goes_to_its_own_corner(side, slip):
    best = bias_optimal(two_equal_corners(side, slip))
    assert best.bias == pytest.approx(best.bias[::-1], abs=1e-6)
    assert best.pair_gaps.min() == 0


def test_the_discounted_error_includes_rounding():
    for reward in 1e9 + 0.1, 1 / 3:
        value, _, error = discounted(MDP([[[1.0]]], [[reward]]), 0.9)
        assert abs(Fraction(value[0]) - Fraction(reward) / (1 - Fraction(0.9))) <= error


def test_one_state_with_very_many_actions_needs_no_table():
    n, most = 20_000, 20_000
    targets = np.append(np.arange(most) % n, np.zeros(n - 1, int))
    moves = sparse.eye_array(n, format="csr")[targets]
    mdp = MDP.from_pairs(moves, targets == 7, np.append(0, most + np.arange(n)))
    assert expected_regret(mdp, [[0] * n], 10).pair_visits[0] == 10
    with pytest.raises(ModelError, match="pair_gaps"):
        solve(mdp).gaps  # noqa: B018
