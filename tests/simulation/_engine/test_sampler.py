import numpy as np
import pytest
from scipy import stats

import cesaro
from cesaro.simulation._engine.streams import Purpose, draw_uniform, draw_word, generator, stream


def test_the_inlined_stream_is_numpys():
    words, rng = stream(5, Purpose.TRANSITIONS), generator(5, Purpose.TRANSITIONS)
    assert [draw_word(words) for _ in range(20)] == rng.bit_generator.random_raw(20).tolist()
    assert [draw_uniform(words) for _ in range(20)] == rng.random(20).tolist()


@pytest.mark.parametrize("n_states", [2, 3, 8, 21])
def test_transition_frequencies_are_the_models(n_states):
    rng = np.random.default_rng(n_states)
    P = rng.random((n_states, 2, n_states)) * (rng.random((n_states, 2, n_states)) < 0.7)
    P[np.arange(n_states), :, (np.arange(n_states) + 1) % n_states] += 0.2
    P /= P.sum(axis=2, keepdims=True)
    run = cesaro.simulate(cesaro.MDP(P, np.zeros((n_states, 2))), "uniform", 10**6, record=True)
    counts = np.zeros(P.shape)
    np.add.at(counts, (run.states[:-1], run.actions, run.states[1:]), 1)
    assert not counts[P == 0].any()
    expected = P * counts.sum(axis=2, keepdims=True)
    test = stats.chisquare(counts[P > 0], expected[P > 0], ddof=2 * n_states - 1)
    assert test.pvalue > 1e-3
    assert np.array_equal(run.visits, counts.sum(axis=2))


def rewards_of(mean, **law):
    mdp = cesaro.MDP([[[1.0]]], [[mean]], reward_range=(-2, 6), **law)
    return cesaro.simulate(mdp, "uniform", 400_000, record=True).rewards


def test_bernoulli_rewards_take_the_ends_of_the_range():
    rewards = rewards_of(0.0, noise="bernoulli")
    assert set(rewards) == {-2, 6}
    assert stats.binomtest(int(np.sum(rewards == 6)), len(rewards), 0.25).pvalue > 1e-3


@pytest.mark.parametrize(
    ("law", "truth"),
    [
        ({"noise": "gaussian", "deviation": 3}, stats.norm(0, 3)),
        ({"noise": "beta", "concentration": 8}, stats.beta(2, 6, loc=-2, scale=8)),
    ],
)
def test_continuous_rewards_follow_their_law(law, truth):
    assert stats.kstest(rewards_of(0.0, **law), truth.cdf).pvalue > 1e-3


@pytest.mark.parametrize("noise", ["exact", "bernoulli", "beta"])
@pytest.mark.parametrize("mean", [-2.0, 6.0])
def test_a_mean_at_an_end_of_the_range_is_certain(noise, mean):
    assert set(rewards_of(mean, noise=noise)) == {mean}


def test_one_successor_can_come_with_two_rewards():
    mdp = cesaro.MDP.from_outcomes([0, 1], [0, 0], [0, 0], [0.75, 0.25], [0, 1])
    rewards = cesaro.simulate(mdp, "uniform", 20_000, record=True).rewards
    assert set(rewards) == {0, 1}
    assert stats.binomtest(int(rewards.sum()), len(rewards), 0.25).pvalue > 1e-3


def test_the_first_state_follows_the_start_distribution():
    mdp = cesaro.MDP(np.eye(3)[:, None], [[0.0], [0.5], [1.0]], start=[0.25, 0, 0.75])
    gains = [cesaro.simulate(mdp, "uniform", 1, seed).gain for seed in range(400)]
    assert set(gains) == {0, 1}
    assert stats.binomtest(int(sum(gains)), 400, 0.75).pvalue > 1e-3
