import numpy as np
import pytest
from confusing_models import observed_divergence
from scipy import optimize, special

import cesaro
from cesaro import MDP, ModelError, bounds, envs


def kl(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def ergodic(seed, noise, low=0.0, high=1.0, per_transition=False, sparse=False):
    rng = np.random.default_rng(seed)
    P = rng.dirichlet(np.ones(3), (3, 2))
    if sparse:
        P[np.arange(3), :, np.arange(3) - 1] = 0
        P /= P.sum(axis=2, keepdims=True)
    R = low + (high - low) * rng.random((3, 2, 3) if per_transition else (3, 2))
    if noise == "exact":
        R = low + (R - low) * np.array([0.1, 0.5, 1]).reshape(3, *[1] * (R.ndim - 1))
    deviation = 0.7 * (high - low) if noise == "gaussian" else None
    return MDP(P, R, noise=noise, reward_range=(low, high), deviation=deviation)


@pytest.mark.parametrize("bound", [bounds.lai_robbins, bounds.burnetas_katehakis])
def test_one_state_gives_lai_and_robbins_formula(bound):
    means = np.array([0.0, 0.3, 0.8, 0.8, 0.7999])
    gaps, worse = 0.8 - means, means < 0.8
    expected = (gaps[worse] / kl(means[worse], 0.8)).sum()
    P = np.ones((1, 5, 1))
    assert bound(MDP(P, [means], noise="bernoulli")).constant == pytest.approx(expected)
    moved = MDP(P, [5 * means - 2], noise="bernoulli", reward_range=(-2, 3))
    assert bound(moved).constant == pytest.approx(5 * expected)
    assert bound(moved, rewards="bounded").constant == pytest.approx(5 * expected)
    gaussian = MDP(P, [10 * means], noise="gaussian", deviation=3)
    assert bound(gaussian).constant == pytest.approx((18 / (10 * gaps[worse])).sum())
    assert bound(MDP(P, [means])).constant == 0
    exact = (gaps[worse] / np.log((1 - means[worse]) / 0.2)).sum()
    assert bound(MDP(P, [means]), rewards="bounded").constant == pytest.approx(exact)


def test_no_arm_can_be_confused_with_a_sure_win():
    assert bounds.lai_robbins(envs.bandit([0.1, 0.7, 1.0])).critical == ()


CASES = [
    (noise, rewards, per_transition, sparse)
    for noise, rewards, per_transition in [
        ("exact", None, False),
        ("exact", None, True),
        ("exact", "bounded", False),
        ("bernoulli", None, False),
        ("bernoulli", None, True),
        ("bernoulli", "bounded", False),
        ("gaussian", None, False),
    ]
    for sparse in (False, True)
]


@pytest.mark.parametrize(("noise", "rewards", "per_transition", "sparse"), CASES)
def test_in_a_confusing_instance_the_action_is_optimal(noise, rewards, per_transition, sparse):
    n_critical = 0
    for seed in range(6):
        mdp = ergodic(seed, noise, -3, 4, per_transition, sparse)
        gain = cesaro.solve(mdp).gain
        for it in bounds.burnetas_katehakis(mdp, rewards=rewards).critical:
            n_critical += 1
            other, pair = it.confusing_instance(), 2 * it.state + it.action
            solution = cesaro.solve(other)
            assert solution.gaps[it.state, it.action] == pytest.approx(0, abs=1e-8)
            assert solution.gain == pytest.approx(gain)
            divergences = [observed_divergence(mdp, other, each) for each in range(6)]
            assert divergences == pytest.approx(it.divergence * np.eye(6)[pair], abs=1e-10)
            better = cesaro.solve(it.confusing_instance(margin=1e-5))
            assert better.policy[it.state] == it.action
            assert better.gain[0] > gain[0]
            cesaro.simulate(other, "uniform", 10)
    assert n_critical >= 4


@pytest.mark.parametrize("noise", ["exact", "bernoulli", "gaussian"])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_no_nearer_law_makes_the_action_optimal(noise, sparse, seed):
    mdp = ergodic(seed, noise, sparse=sparse)
    best, P = cesaro.solve(mdp), mdp.transitions.toarray()
    found = {2 * it.state + it.action: it for it in bounds.burnetas_katehakis(mdp).critical}
    for pair in np.flatnonzero(best.gaps.ravel() > 0):
        r, goal = mdp.reward[pair], best.gain[0] + best.bias[pair // 2]
        limits = {"exact": (r, r), "bernoulli": (r, 1 - 1e-7), "gaussian": (r, 99)}[noise]
        assert (pair in found) == (limits[1] + best.bias.max() > goal + 1e-9)
        if pair not in found:
            continue

        def cost(x, pair=pair, r=r):
            paid = (x[3] - r) ** 2 / 0.98 if noise == "gaussian" else kl(r, x[3])
            return special.rel_entr(P[pair], x[:3]).sum() + paid

        primal = optimize.minimize(
            cost,
            [*(0.9 * P[pair] + 0.1 / 3), (r + min(limits[1], 1)) / 2],
            method="SLSQP",
            bounds=[(1e-12, 1)] * 3 + [limits],
            constraints=[
                {"type": "eq", "fun": lambda x: x[:3].sum() - 1},
                {"type": "ineq", "fun": lambda x, goal=goal: x[3] + x[:3] @ best.bias - goal},
            ],
            tol=1e-13,
        )
        assert found[pair].divergence == pytest.approx(primal.fun, rel=1e-4)


@pytest.mark.parametrize("noise", ["exact", "bernoulli", "gaussian"])
def test_the_constant_is_in_reward_units(noise):
    unit, moved = (
        bounds.burnetas_katehakis(ergodic(1, noise, *ends)) for ends in [(0, 1), (90, 97)]
    )
    assert moved.constant == pytest.approx(7 * unit.constant)
    assert moved.curve([0, 1, np.e]) == pytest.approx([0, 0, moved.constant])
    assert moved.holds


def test_knowing_more_lowers_the_constant():
    mdps = [ergodic(seed, "bernoulli", sparse=True) for seed in range(8)]
    known, plain, bounded = (
        np.array([bounds.burnetas_katehakis(mdp, **given).constant for mdp in mdps])
        for given in [{"known_support": True}, {}, {"rewards": "bounded"}]
    )
    assert (known / plain).max() == pytest.approx(1)
    assert (known / plain).min() < 0.99
    assert (plain < bounded).all()
    for mdp in mdps:
        for it in bounds.burnetas_katehakis(mdp, known_support=True).critical:
            assert (it.confusing_instance().indices == mdp.indices).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.burnetas_katehakis(envs.riverswim()), "not ergodic.*boone_maillard"),
        (lambda: bounds.burnetas_katehakis("riverswim"), "not an MDP"),
        (lambda: bounds.lai_robbins(ergodic(0, "exact")), "one state"),
        (lambda: bounds.lai_robbins(envs.bandit(noise="beta")), "Beta"),
        (lambda: bounds.lai_robbins(envs.bandit(), rewards="exact"), "leaves out this model"),
        (lambda: bounds.lai_robbins(envs.bandit(), rewards="normal"), "should be"),
        (lambda: bounds.burnetas_katehakis(ergodic(0, "gaussian", 0, 1, True)), "successor"),
        (lambda: bounds.lai_robbins(envs.bandit()).critical[0].confusing_instance(5), "margin"),
        (lambda: bounds.lai_robbins(envs.bandit()).curve([-1]), "negative"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ModelError, match=message):
        call()
