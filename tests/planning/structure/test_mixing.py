import math

import numpy as np
import pytest
from hardness_models import (
    chain_model,
    drifting_chain,
    exact_law,
    kernel_of,
    literal_mixing_time,
    policies,
    small_model,
    stiff_model,
)

from cesaro import MDP, envs, mixing_time, stationary
from cesaro._util.budget import Budget
from cesaro.planning import mu_min, t_mix, verdict
from cesaro.planning.structure.coupling import coupling_time


def least_mass(P):
    return float(min(mass for mass in exact_law(P) if mass))


def test_t_mix_against_brute_force():
    bounded = 0
    for seed in range(80):
        mdp = small_model(seed, most_states=4)
        expected = max(literal_mixing_time(kernel_of(mdp, it), 600) for it in policies(mdp))
        found = t_mix(mdp)
        assert found.lower == found.upper == expected == mixing_time(mdp, found.policy), seed
        coupled = coupling_time(mdp, Budget("t_mix", 1))
        assert coupled >= expected
        bounded += coupled <= 3 * expected < math.inf
    assert bounded > 20


def test_mu_min_against_fractions():
    models = [small_model(seed, most_states=4) for seed in range(60)]
    models += [stiff_model(seed, most_states=4) for seed in range(40)]
    ergodic = 0
    for mdp in filter(lambda it: verdict(it, "unichain").holds, models):
        expected = min(least_mass(kernel_of(mdp, policy)) for policy in policies(mdp))
        found = mu_min(mdp)
        assert found.exact
        assert found.lower == pytest.approx(expected, rel=1e-9, abs=0)
        assert least_mass(kernel_of(mdp, found.policy)) == pytest.approx(expected, rel=1e-9, abs=0)
        starved = mu_min(mdp, budget=1e-9)
        assert starved.lower <= expected <= starved.upper
        ergodic += verdict(mdp, "ergodic").holds
    assert ergodic > 10


def test_mu_min_takes_each_closed_class_by_itself():
    P = np.zeros((3, 1, 3))
    P[:, 0] = [0.5, 0.5, 0], [0.1, 0.9, 0], [0, 0, 1]
    assert mu_min(MDP(P, np.zeros((3, 1)))).lower == pytest.approx(1 / 6)


def test_a_mass_below_the_range_of_floats_is_not_called_zero():
    found = mu_min(chain_model(drifting_chain(5, up=1e-90)))
    assert found.lower == 0 < found.upper < 1e-200


def test_riverswim_mixes_slowest_when_it_goes_left_only_in_the_first_state():
    found = t_mix(envs.riverswim(6))
    assert (found.lower, found.upper, found.policy.tolist()) == (22624, 22624, [0, 1, 1, 1, 1, 1])


def test_brackets_hold_the_enumerated_value():
    for mdp in (envs.riverswim(13), envs.random(9, 3, branching=3)):
        for quantity in (t_mix, mu_min):
            whole, quick = quantity(mdp, budget=30), quantity(mdp, budget=0.04)
            assert whole.exact
            assert quick.lower <= whole.lower * (1 + 1e-9)
            assert whole.upper <= quick.upper * (1 + 1e-9)
        assert not t_mix(mdp, budget=0.04).exact


def test_far_too_many_policies_still_give_useful_answers():
    mdp = envs.random(20, 3)
    slowest, rarest = t_mix(mdp), mu_min(mdp)
    assert mixing_time(mdp, slowest.policy) == slowest.lower <= slowest.upper <= 4 * slowest.lower
    assert rarest.exact
    assert stationary(mdp, rarest.policy).min() == pytest.approx(rarest.lower, rel=1e-9)
