"""A policy's kernels and values, against exact fractions and closed forms."""

from fractions import Fraction

import numpy as np
import pytest
from exact_planning import exact_rows, exact_values, small_model
from large_models import birth_death, random_rows, slippery_grid

import cesaro
from cesaro import ModelError, chains


def randomized(seed, tiny=()):
    """A model, a policy in halves, and its chain in fractions."""
    mdp, rng = small_model(seed, tiny), np.random.default_rng(seed)
    weights = np.concatenate([rng.multinomial(2, np.ones(k) / k) / 2 for k in mdp.n_actions])
    mix = np.vectorize(Fraction)(weights * (mdp.pair_state == np.arange(mdp.n_states)[:, None]))
    reward = mix @ np.vectorize(Fraction)(mdp.reward)
    return mdp, mdp.table(weights, 0), mix @ np.array(exact_rows(mdp)), reward


@pytest.mark.parametrize("tiny", [(), (1e-7, 1e-13), (1e-20, 1e-60)])
def test_gain_bias_and_limit_against_fractions(tiny):
    for seed in range(30):
        mdp, policy, kernel, reward = randomized(seed, tiny)
        gain, bias = (np.array(part, float) for part in exact_values(kernel, reward))
        found = cesaro.evaluate(mdp, policy)
        assert found.gain == pytest.approx(gain, abs=1e-14)
        assert np.abs(found.bias - bias).max() <= 1e-9 * np.abs(bias).max() + 1e-15
        limit = chains.limit_kernel(mdp, policy)
        column = np.array(exact_values(kernel, np.eye(len(kernel))[-1])[0], float)
        assert limit[:, -1] == pytest.approx(column, rel=1e-12, abs=0)
        firsts = [members[0] for members in chains.induced_chain(mdp, policy).closed_classes]
        assert chains.stationary_laws(mdp, policy) == pytest.approx(limit[firsts], rel=1e-12, abs=0)


@pytest.mark.parametrize("seed", range(10))
def test_finite_and_discounted_values_follow_their_definitions(seed):
    mdp, policy, kernel, reward = randomized(seed)
    kernel, reward = kernel.astype(float), reward.astype(float)
    powers = np.array([np.linalg.matrix_power(kernel, t) for t in range(200)])
    for horizon in 1, 2, 7, 199:
        mean = powers[:horizon].mean(axis=0)
        assert chains.step_kernel(mdp, policy, steps=horizon) == pytest.approx(powers[horizon])
        assert chains.average_kernel(mdp, policy, horizon=horizon) == pytest.approx(mean)
        assert chains.average_value(mdp, policy, horizon=horizon) == pytest.approx(mean @ reward)
    for discount in 0, 0.8:
        series = np.tensordot(discount ** np.arange(200), powers, 1)
        found = chains.discounted_kernel(mdp, policy, discount=discount)
        assert found == pytest.approx((1 - discount) * series)
        assert chains.discounted_value(mdp, policy, discount=discount) == pytest.approx(
            series @ reward
        )
    gain, bias = cesaro.evaluate(mdp, policy)
    patient = chains.discounted_value(mdp, policy, discount=1 - 1e-12, scaled=True)
    assert patient == pytest.approx(gain, abs=1e-9)
    assert chains.average_value(mdp, policy, horizon=10**15) == pytest.approx(gain, abs=1e-9)
    total = 7 * gain + bias - powers[7] @ bias
    assert chains.cumulated_value(mdp, policy, horizon=7) == pytest.approx(total)


def test_classes_and_periods():
    successors = [[1, 3], [2], [1], [4], [5], [3], [6, 7], [6]]
    kernel = np.array([np.eye(8)[row].mean(axis=0) for row in successors])
    mdp = cesaro.MDP(kernel[:, None], np.zeros((8, 1)), state_labels=list("abcdefgh"))
    chain = chains.induced_chain(mdp)
    assert [members.tolist() for members in chain.classes] == [[0], [1, 2], [3, 4, 5], [6, 7]]
    assert [members.tolist() for members in chain.closed_classes] == [[1, 2], [3, 4, 5], [6, 7]]
    assert (chain.transient.tolist(), chain.periods) == ([0], [2, 3, 1])
    assert chains.hitting_times(chain, [2, 7]).tolist() == [np.inf, 1, 0, *[np.inf] * 3, 2, 0]
    with pytest.raises(ModelError, match=r"3 closed classes \(states b and d .*stationary_laws"):
        cesaro.stationary(mdp)


@pytest.mark.parametrize("n", [30, 300, 3000])
def test_a_steep_chain_keeps_its_tiny_masses_and_huge_times(n):
    mdp = birth_death(n, [(0.5, 0.125)], [np.zeros(n)])
    law = 0.25 ** np.arange(n)[::-1]
    assert cesaro.stationary(mdp) == pytest.approx(law / law.sum(), rel=1e-12, abs=1e-250)
    time = sum(Fraction(8 * (4 ** (k + 1) - 1), 3) for k in range(n - 1))
    expected = float(time) if time < 1e308 else np.inf
    assert chains.hitting_times(chains.induced_chain(mdp), 0)[-1] == pytest.approx(expected, 1e-12)


def test_two_wells_behind_a_barrier_that_float64_cannot_hold():
    n = 1400
    up = np.where(np.arange(n) < n // 2, 0.125, 0.5)
    law = cesaro.stationary(birth_death(n, [(up, up[::-1])], [np.zeros(n)]))
    assert law[[0, -1]] == pytest.approx([0.375, 0.375], rel=1e-12)


@pytest.mark.parametrize(
    "build",
    [
        lambda: slippery_grid(70, reward="random"),
        lambda: random_rows(4000),
        lambda: random_rows(900, coupling=1e-6),
    ],
)
def test_large_chains_satisfy_the_poisson_equation(build):
    mdp = build()
    policy = mdp.table(1 / mdp.n_actions[mdp.pair_state])
    chain, law = chains.induced_chain(mdp, policy), cesaro.stationary(mdp, policy)
    gain, bias = cesaro.evaluate(mdp, policy)
    assert law @ chain.transitions == pytest.approx(law, rel=1e-9, abs=1e-15)
    assert chain.reward + chain.transitions @ bias - bias == pytest.approx(gain, abs=1e-9)
    assert (law.sum(), law @ bias) == pytest.approx((1, 0), abs=1e-9)


def test_bad_requests_are_refused():
    mdp = cesaro.envs.riverswim(6)
    with pytest.raises(ModelError, match="a policy is needed"):
        cesaro.evaluate(mdp)
    with pytest.raises(ModelError, match="discount"):
        chains.discounted_value(mdp, [1] * 6, discount=1)
    with pytest.raises(ModelError, match="targets"):
        chains.hitting_times(chains.induced_chain(mdp, [1] * 6), 6)
    with pytest.raises(ModelError, match="a table of"):
        chains.limit_kernel(birth_death(20_000, [(0.5, 0.5)], [0]))
