import numpy as np
import pytest

import cesaro
from cesaro import envs
from cesaro.learners.default import algorithm
from cesaro.learners.default.prior import fit_prior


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


@pytest.mark.parametrize("learner", ["default", "psrl"])
def test_a_start_that_is_never_seen_again_costs_a_vanishing_share(learner):
    P, R = np.zeros((2, 6, 2)), np.tile(np.linspace(0.1, 0.6, 6), (2, 1))
    P[:, :, 1] = 1
    mdp = cesaro.MDP(P, R, start=0, noise="bernoulli")
    short, long = (
        cesaro.simulate(mdp, learner, 10**k, bulk=True).pseudo_regret[-1] for k in (7, 11)
    )
    assert long < min(10**3 * short, 10**7)


def test_noise_in_the_state_does_not_end_its_doubt():
    # A boat stays or moves along a coast, under six kinds of weather that change nothing.
    moves = np.eye(8)[np.clip(np.arange(8)[:, None] + [0, -1, 1], 0, 7)]
    P, R = moves.repeat(6, 0).repeat(6, 2) / 6, np.zeros((48, 3))
    R[:, 0] = np.repeat([0.5, *[0.3] * 6, 0.6], 6)
    mdp = cesaro.MDP(P, R, start=0, noise="gaussian", reward_range=(0, 1))
    assert (
        max(cesaro.simulate(mdp, "default", 10**6, k).pseudo_regret[-1] for k in range(20)) < 20_000
    )


def test_it_never_gives_up_on_a_noisy_river():
    river = envs.riverswim(8, left_reward=0.1, right_reward=0.7, noise="bernoulli")
    assert max(lost_share(river, 20_000, seed) for seed in range(40)) < 0.2


@pytest.mark.parametrize("model", ["sixarms", "jaksch:advantage=0.02"])
def test_no_long_run_sticks_on_the_published_hard_models(model):
    for seed in range(5):
        run = cesaro.simulate(model, "default", 10**10, seed, checkpoints=[5 * 10**9])
        assert np.diff(run.pseudo_regret)[0] < 1e-4 * 5e9 * run.gain


def test_states_that_cannot_be_reached_do_not_end_the_search_early():
    P, R = np.zeros((2000, 2, 2000)), np.zeros((2000, 2))
    P[:, :, 0], P[0, 1, :2], P[1, 1, :2] = 1, (0.9, 0.1), (0, 1)
    R[0, 0], R[1, 1] = 0.2, 1
    mdp = cesaro.MDP(P, R, start=0)
    assert max(cesaro.simulate(mdp, "default", 5000, k).pseudo_regret[-1] for k in range(5)) < 500


def test_one_lottery_among_exact_rewards_is_not_dropped():
    # A ring of sure rewards, in which staying at state 0 pays 0.2, and at state 4 pays 1 or 0.
    rows = [(2 * s, (s + 1) % 8, 1.0, 0.1) for s in range(8)]
    rows += [(2 * s + 1, s, 1.0, 0.1 if s else 0.2) for s in range(8) if s != 4]
    rows += [(9, 4, 0.3, 1.0), (9, 4, 0.7, 0.0)]
    columns = map(np.array, zip(*sorted(rows), strict=True))
    mdp = cesaro.MDP.from_outcomes(np.arange(0, 17, 2), *columns, start=0)
    assert max(lost_share(mdp, 10**6, seed) for seed in range(20)) < 0.01


def test_it_pays_for_a_door_when_all_else_pays_the_same():
    P, R = np.zeros((21, 4, 21)), np.full((21, 4), 0.5)
    P[np.arange(20), :, np.arange(1, 21) % 20] = P[20, 0, 20] = P[20, 1:, 0] = 1
    P[10, 3, [10, 11, 20]], R[10, 3], R[20, 0] = (0.9, 0, 0.1), 0, 1
    assert max(lost_share(cesaro.MDP(P, R, start=0), 10**5, seed) for seed in range(5)) < 0.01


def test_pairs_that_share_their_dynamics_are_learned_together():
    river = envs.riverswim(20, noise="bernoulli")
    alone, pooled = (
        np.mean([cesaro.simulate(river, it, 50_000, k).pseudo_regret[-1] for k in range(4)])
        for it in ("default", "default:classes=model")
    )
    assert pooled < 0.6 * alone


@pytest.mark.parametrize("noise", ["exact", "bernoulli"])
def test_the_prior_recovers_the_moments_of_the_model(noise):
    rng = np.random.default_rng(0)
    R = 0.5 + rng.uniform(-0.3, 0.3, (100, 4))
    mdp = cesaro.MDP(np.full((100, 4, 100), 0.01), R, noise=noise)
    run, agent = (
        cesaro.simulate(mdp, "uniform", 20_000, record=True),
        cesaro.Agent("uniform", 100, 4),
    )
    for step in zip(run.states[:-1], run.actions, run.rewards, run.states[1:], strict=True):
        agent.observe(*step)
    prior, noisy = fit_prior(agent.statistics, 0.5, 0.0), noise == "bernoulli"
    assert prior.mean == pytest.approx(R.mean(), abs=0.01)
    assert prior.noise == pytest.approx(noisy * np.mean(R * (1 - R)), abs=0.005)
    assert prior.between == pytest.approx(R.var() + prior.noise / 50, abs=0.004)
    assert prior.cost == pytest.approx(np.maximum(0.5 - R, 0).mean(), abs=0.01)


@pytest.mark.parametrize("model", ["riverswim:n=12,noise=bernoulli", "garnet:states=30"])
def test_lumping_the_unseen_states_changes_no_action(model, monkeypatch):
    whole = cesaro.simulate(cesaro.load(model), "default", 400, record=True)
    monkeypatch.setattr(algorithm, "MOST_SEEN", 0)
    lumped = cesaro.simulate(cesaro.load(model), "default", 400, record=True)
    assert np.array_equal(whole.actions, lumped.actions)
