import numpy as np
import pytest

import cesaro
from cesaro import envs
from cesaro.learners.default import algorithm
from cesaro.learners.default.prior import pool


def lost_share(mdp, horizon, seed=0, **settings):
    """The pseudo-regret of the second half, over what `uniform` loses in as many steps."""
    half = [horizon // 2]
    runs = [
        cesaro.simulate(mdp, name, horizon, seed, checkpoints=half, **settings)
        for name in ("default", "uniform")
    ]
    ours, uniform = (np.diff(run.pseudo_regret)[0] for run in runs)
    return ours / uniform


@pytest.mark.parametrize("hide_horizon", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        "riverswim:n=12,noise=bernoulli",
        "four-rooms",
        "lock:n=12,actions=3",
        "random:states=8",
        "random:states=8,noise=gaussian",
        "inventory",
        "crop-rotation",
        "bandit",
        "gym:FrozenLake-v1",
    ],
)
def test_it_ends_near_the_optimum(model, hide_horizon):
    assert lost_share(cesaro.load(model), 200_000, hide_horizon=hide_horizon) < 0.1


def test_a_start_that_is_never_seen_again_stops_luring_it():
    P, R = np.zeros((3, 4, 3)), np.zeros((3, 4))
    P[0, :, 1] = P[1, 0, 1] = P[1, 1:, 2] = P[2, 0, 1] = P[2, 1:, 2] = 1
    R[1, 0], R[2, 1] = 0.2, 0.5
    assert lost_share(cesaro.MDP(P, R, noise="bernoulli"), 100_000) < 0.02


def test_it_never_gives_up_on_a_noisy_river():
    river = envs.riverswim(8, left_reward=0.1, right_reward=0.7, noise="bernoulli")
    assert max(lost_share(river, 20_000, seed) for seed in range(40)) < 0.2


def test_its_plan_solves_its_optimistic_model():
    run = cesaro.simulate(envs.riverswim(5, noise="bernoulli"), "default", 3000, diagnose=True)
    model = run.learner._model
    P = model.matrix(model.rows.mass).toarray()
    P[:, model.extra.reset_state[0]] += model.extra.reset_probability
    P[:, model.iterate.values.argmax()] += 1 - P.sum(axis=1)
    exact = cesaro.solve(cesaro.MDP.from_pairs(P, model.rows.reward_high, model.state_ptr))
    assert run.episodes[-1].gain == pytest.approx(exact.gain[0], abs=1e-3)


@pytest.mark.parametrize("noise", ["exact", "bernoulli"])
def test_pooling_recovers_the_moments_of_the_model(noise):
    rng = np.random.default_rng(0)
    R = 0.5 + rng.uniform(-0.3, 0.3, (100, 4))
    mdp = cesaro.MDP(np.full((100, 4, 100), 0.01), R, noise=noise)
    run, agent = (
        cesaro.simulate(mdp, "uniform", 20_000, record=True),
        cesaro.Agent("uniform", 100, 4),
    )
    for step in zip(run.states[:-1], run.actions, run.rewards, run.states[1:], strict=True):
        agent.observe(*step)
    pooled, noisy = pool(agent.statistics, 0.0), noise == "bernoulli"
    assert pooled.mean == pytest.approx(R.mean(), abs=0.01)
    assert pooled.noise == pytest.approx(noisy * np.mean(R * (1 - R)), abs=0.005)
    assert pooled.state_effect + pooled.own_effect == pytest.approx(R.var(), abs=0.004)
    assert pooled.reward_sparsity == pytest.approx(noisy * (1 - R.mean()), abs=0.02)
    assert pooled.impurity == pytest.approx(0.99, abs=0.005)


@pytest.mark.parametrize("model", ["riverswim:n=12,noise=bernoulli", "garnet:states=30"])
def test_lumping_the_unseen_states_changes_no_action(model, monkeypatch):
    whole = cesaro.simulate(cesaro.load(model), "default", 400, record=True)
    monkeypatch.setattr(algorithm, "MOST_SEEN", 0)
    lumped = cesaro.simulate(cesaro.load(model), "default", 400, record=True)
    assert np.array_equal(whole.actions, lumped.actions)
