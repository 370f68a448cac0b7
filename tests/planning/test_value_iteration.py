"""Value iteration and its lemmas, and the finite-horizon and discounted optima."""

from itertools import product

import numpy as np
import pytest
from exact_planning import small_model

import cesaro
from cesaro import ConvergenceError, chains, envs
from cesaro.planning import discounted, finite_horizon, solve, value_iteration

CYCLE = cesaro.MDP(np.roll(np.eye(3), 1, axis=1)[:, None], [[1], [0], [0]])


def backup(mdp, values):
    return mdp.table(mdp.reward + mdp.transitions @ values, -np.inf).max(axis=1)


@pytest.mark.parametrize("seed", range(15))
def test_the_iterates_and_the_sandwich_bounds(seed):
    mdp = small_model(seed)
    run, best = value_iteration(mdp, sweeps=8), solve(mdp)
    assert not run.iterates[0].any()
    for n, policy in enumerate(run.policies):
        change = run.iterates[n + 1] - run.iterates[n]
        assert run.iterates[n + 1] == pytest.approx(backup(mdp, run.iterates[n]))
        assert (run.lower[n], run.upper[n]) == (change.min(), change.max())
        below, above = (chains.limit_kernel(mdp, it) @ change for it in (policy, best.policy))
        sandwich = [below, cesaro.evaluate(mdp, policy).gain, best.gain, above]
        assert np.diff(sandwich, axis=0).min() >= -1e-12


@pytest.mark.parametrize("seed", range(5))
def test_the_stopping_rule_and_the_span_of_the_iterates(seed):
    mdp = envs.random(6, 2, seed)
    run, best = value_iteration(mdp, 1e-4), solve(mdp)
    widths, bound = run.upper - run.lower, np.ptp(mdp.reward) * cesaro.diameter(mdp)
    assert widths[-1] == run.error <= 1e-4 < widths[:-1].min()
    assert (best.gain - cesaro.evaluate(mdp, run.policy).gain).max() <= run.error
    assert max(np.ptp(run.iterates, axis=1).max(), np.ptp(best.bias)) <= bound


def test_a_greedy_policys_span_can_exceed_the_diameter():
    mdp = cesaro.MDP([[[0.999, 0.001], [0, 1]], [[0, 1], [1, 0]]], [[0.1, 0], [1, 0]])
    first = value_iteration(mdp, sweeps=1).policy
    assert np.ptp(cesaro.evaluate(mdp, first).bias) == pytest.approx(900)


def test_a_periodic_model_is_damped():
    run = value_iteration(CYCLE)
    assert (run.damping, run.gain) == (0.5, pytest.approx(1 / 3, abs=1e-6))
    with pytest.raises(ConvergenceError, match="damping below 1"):
        value_iteration(CYCLE, damping=1)


def test_bounds_that_do_not_meet_raise():
    with pytest.raises(ConvergenceError, match="differs by state"):
        value_iteration(cesaro.MDP(np.eye(2)[:, None], [[0], [1]]))
    slow = cesaro.MDP([[[1 - 1e-7, 1e-7]], [[1e-7, 1 - 1e-7]]], [[0], [1]])
    with pytest.raises(ConvergenceError, match="apart"):
        value_iteration(slow, budget=0.01)


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_other_optima_against_every_policy(seed, minimize):
    mdp, pick = small_model(seed, most_states=3), np.min if minimize else np.max
    played = [chains.induced_chain(mdp, policy) for policy in product(*map(range, mdp.n_actions))]

    def total(sequence):
        value = np.zeros(mdp.n_states)
        for chain in reversed(sequence):
            value = chain.reward + chain.transitions @ value
        return value

    found = finite_horizon(mdp, 2, minimize=minimize)
    assert found.value == pytest.approx(pick([total(it) for it in product(played, repeat=2)], 0))
    assert total([chains.induced_chain(mdp, it) for it in found.policies]) == pytest.approx(
        found.value
    )
    for discount in 0, 0.5, 0.99999:
        eye = np.eye(mdp.n_states)
        values = [
            np.linalg.solve(eye - discount * it.transitions.toarray(), it.reward) for it in played
        ]
        value, policy, error = discounted(mdp, discount, minimize=minimize)
        assert np.abs(value - pick(values, 0)).max() <= error + 1e-9 * np.abs(value).max()
        assert chains.discounted_value(mdp, policy, discount=discount) == pytest.approx(
            value, abs=1e-9
        )
