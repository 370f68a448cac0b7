from math import inf, log, sqrt

import numpy as np
import pytest

from cesaro import MDP, ModelError, bounds, envs

COINS = MDP(np.full((2, 2, 2), 0.5), [[0.1, 0.2], [0.3, 0.4]])
"""Its t_mix is 1, its mu_min 1/2 and its diameter 2."""


def test_ortners_bound_and_its_horizon():
    bound = bounds.ortner(COINS, 10**6)
    assert (bound.t_mix, bound.mu_min) == pytest.approx((1, 0.5))
    assert bound.curve(10**6) == pytest.approx(10 * log(16e12 / 0.05) * 2000)
    least = bound.min_horizon
    assert least == pytest.approx(16 * (152 * 4 * log(16 * least**2 / 0.05)) ** 2)
    assert least == pytest.approx(1.7e10, rel=0.03)
    assert not bound.holds
    assert "1.7e+10" in bound.label
    assert bounds.ortner(COINS, 10**11).holds
    assert bounds.osp_phases(COINS).curve([4, 4 * (4 / 3) ** 5]) == pytest.approx([0, 20])


@pytest.mark.parametrize(
    ("mdp", "given", "reason"),
    [
        (envs.riverswim(3), {}, "not ergodic"),
        (envs.trap(), {}, "not uniformly ergodic"),
        (envs.riverswim(3, "ergodic"), {"t_mix": 1}, "at least"),
        (COINS.replace(noise="gaussian"), {}, "Gaussian"),
    ],
)
def test_ortners_bound_names_what_is_broken(mdp, given, reason):
    bound = bounds.ortner(mdp, **given)
    assert not bound.holds
    assert reason in repr(bound)
    assert "not met" in bound.label
    assert not np.isnan(bound.curve([0, 1, 100])).any()


def test_ucrl2s_bound():
    bound = bounds.ucrl2(COINS, delta=0.1)
    assert bound.holds
    assert bound.curve([1000]) == pytest.approx([34 * 2 * 2 * sqrt(2 * 1000 * log(10_000))])
    assert bounds.ucrl2(envs.bandit()).curve(100) > 100
    assert bounds.ucrl2(envs.trap()).curve(100) == inf
    assert not bounds.ucrl2(envs.trap()).holds


def test_the_minimax_rate_and_its_conditions():
    assert bounds.minimax(COINS).curve(200) == pytest.approx(0.015 * 40)
    assert "10 states" in bounds.minimax(COINS).caveats[0]
    hard = envs.jaksch(10, 11, 200)
    bound = bounds.minimax(hard, 10**6)
    assert bound.holds
    assert not bounds.minimax(hard, 100).holds
    proved = bounds.minimax(hard, form="proved").curve(4)
    assert proved == pytest.approx(0.015 * sqrt(bound.diameter * 25))
    assert "diameter" in bounds.minimax(envs.jaksch(10, 11, 12)).caveats[0]


@pytest.mark.parametrize("name", bounds.BOUNDS)
def test_every_bound_is_in_reward_units(name):
    unit = envs.bandit() if name == "lai-robbins" else COINS.replace(noise="bernoulli")
    moved = unit.replace(reward=3 * unit.reward - 1, reward_range=(-1, 2))
    curves = [bounds.by_name(name, mdp, 100).curve([10, 100]) for mdp in (unit, moved)]
    assert 0 < curves[0][0] < curves[0][1]
    assert curves[1] == pytest.approx(3 * curves[0])


def test_names_take_options():
    assert bounds.by_name("ortner:delta=0.1,t_mix=3", COINS).t_mix == 3
    for spec, message in [
        ("ortnr", "ortner"),
        ("ucrl2:delta=2", "delta"),
        ("ucrl2:mdp=1", "delta"),
    ]:
        with pytest.raises(ModelError, match=message):
            bounds.by_name(spec, COINS)


@pytest.mark.parametrize("name", ["ortner", "ucrl2"])
def test_delta_may_be_one_over_the_horizon(name):
    def at(delta, time):
        return bounds.by_name(f"{name}:delta={delta}", COINS).curve(time).tolist()

    fixed = bounds.by_name(f"{name}:delta=1/T", COINS, 10**6)
    assert fixed.curve([100, 10**6]) == pytest.approx(at(1e-6, [100, 10**6]))
    assert at("1/T", [100, 10**6]) == pytest.approx([at(0.01, 100), at(1e-6, 10**6)])
