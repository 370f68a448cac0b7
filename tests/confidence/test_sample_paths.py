"""The public Algorithm 2."""

import math

import numpy as np
import pytest
from literal_osp import construct_path

from cesaro import MDP, ModelError, evaluate, mixing_time, simulate
from cesaro.confidence.sample_paths import sample_path


@pytest.mark.parametrize("seed", range(20))
def test_the_path_is_the_papers(seed):
    rng = np.random.default_rng(seed)
    n_states, size = rng.integers(1, 6), rng.integers(0, 200)
    labels = np.array([0, 7, 10**9])
    states, targets = rng.integers(n_states, size=(2, size))
    actions, rewards = labels[rng.integers(1 + states % 3)], rng.random(size)
    policy, start = labels[rng.integers(1 + np.arange(n_states) % 3)], rng.integers(n_states)
    path = sample_path(policy, states, actions, rewards, targets, start=start)
    steps = construct_path(list(zip(states, actions, rewards, targets, strict=True)), policy, start)
    assert path.steps.tolist() == steps
    assert path.states.tolist() == [start, *targets[steps]]
    assert path.rewards.tolist() == rewards[steps].tolist()


def test_a_trajectory_needs_no_next_states_and_starts_the_path():
    log = [1, 0, 1, 1, 0], [0, 0, 1, 0], [0.1, 0.2, 0.3, 0.4]
    path = sample_path([0, 0], *log)
    assert path.steps.tolist() == sample_path([[1, 0], [1, 0]], *log).steps.tolist() == [0, 1, 3]
    assert path.interval(2, 0.1).radius == pytest.approx(math.sqrt(16 * math.log(160) / 3))
    assert sample_path([1, 0], *log, start=0).interval(2)[1:] == (math.inf, 0, 1)


@pytest.mark.parametrize("policy", [[0, 1], [[0.8, 0.2], [0.3, 0.7]]])
def test_intervals_cover_a_policy_that_was_never_played(policy):
    P = [[[0.99, 0.01], [0.95, 0.05]], [[0.1, 0.9], [0.01, 0.99]]]
    mdp = MDP(P, [[0.1, 0.0], [0.3, 0.9]], noise="bernoulli")
    gain, t_mix = evaluate(mdp, policy).gain[0], mixing_time(mdp, policy)
    intervals = []
    for seed in range(30):
        run = simulate(mdp, "uniform", 10**5, seed, record=True)
        path = sample_path(policy, run.states, run.actions, run.rewards, seed=seed)
        intervals.append(path.interval(t_mix))
    estimates, radii, lows, highs = np.transpose(intervals)
    assert radii.max() < 0.5
    assert np.mean((lows <= gain) & (gain <= highs)) >= 0.95
    assert abs(estimates.mean() - gain) < 4 * estimates.std() / math.sqrt(30)


@pytest.mark.parametrize(
    ("policy", "log", "message"),
    [
        ([0], ([0, 1], [0], [0.5]), "states holds 1, but the states are 0 to 0"),
        ([0], ([0], [0], [0.5]), "give next_states"),
        ([0], ([0, 0], [0], [0.5, 0.5]), "rewards has shape"),
        ([0], ([0, 0], [0], [math.nan]), "observation 0"),
        ([0.5], ([0, 0], [0], [0.5]), "whole numbers"),
        ([[0.5, 0.4]], ([0, 0], [0], [0.5]), "sums to 0.9"),
        ([], ([0, 0], [0], [0.5]), "policy has shape"),
    ],
)
def test_bad_input_is_refused(policy, log, message):
    with pytest.raises(ModelError, match=message):
        sample_path(policy, *log)
