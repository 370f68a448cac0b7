import numpy as np
import pytest
from confusing_models import Program, observed_divergence
from scipy import special

import cesaro
from cesaro import MDP, ModelError, bounds, envs, planning
from cesaro.bounds._program import cutting_planes

STAY_OR_CROSS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]]])


def kl(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def crossing(stay=0.5, **settings):
    return MDP(STAY_OR_CROSS, [[0.6, 0.2], [stay, 0.2]], **{"noise": "bernoulli", **settings})


def needs_travel(seed, n_states, noise, per_transition=False):
    """A communicating model whose optimal pairs do not connect its states. Odd seeds have ties."""
    rng = np.random.default_rng(seed)
    while True:
        P = np.zeros((n_states, 2, n_states))
        for row in P.reshape(-1, n_states):
            size = rng.integers(1, 3)
            row[rng.choice(n_states, size, replace=False)] = rng.dirichlet(np.full(size, 2))
        R = 0.9 * rng.random(P.shape if per_transition else P.shape[:2])
        mdp = MDP(P, np.floor(5 * R) / 5 if seed % 2 else R, noise=noise)
        if planning.verdict(mdp, "communicating").holds:
            tied = planning.bias_optimal(mdp).pair_gaps == 0
            if planning.end_components(
                mdp.state_ptr, mdp.indptr, mdp.indices, tied
            ).component.any():
                return mdp


def check_rates_and_instance(mdp, bound):
    rates, gain = bound.pair_rates, cesaro.solve(mdp).gain[0]
    explored = np.isfinite(rates)
    gaps = planning.bias_optimal(mdp).pair_gaps
    assert rates[explored] @ gaps[explored] == pytest.approx(bound.upper)
    other = bound.confusing_instance()
    divergences = np.array([observed_divergence(mdp, other, pair) for pair in range(mdp.n_pairs)])
    assert divergences[~explored] == pytest.approx(0, abs=1e-14)
    information = rates[explored] @ divergences[explored]
    assert 1 - 1e-9 < information < (1.001 if bound.exact else np.inf)
    assert cesaro.solve(other).gain[0] == pytest.approx(gain, abs=1e-8)
    assert cesaro.solve(bound.confusing_instance(margin=1e-6)).gain[0] > gain + 1e-12


@pytest.mark.parametrize(("n_states", "expected"), [(3, 4.124088), (6, 22.255843), (25, 438.53814)])
def test_on_riverswim_it_is_the_limit_of_the_ergodic_constant(n_states, expected):
    river = envs.riverswim(n_states).replace(noise="bernoulli")
    bound = bounds.boone_maillard(river)
    assert bound.exact
    assert bound.constant == bound.upper == pytest.approx(expected, rel=2e-7)
    P = river.transitions.toarray().reshape(n_states, 2, -1)
    noisy = MDP(P + 1e-12, river.reward.reshape(-1, 2), noise="bernoulli")
    assert bounds.burnetas_katehakis(noisy).constant == pytest.approx(bound.constant, rel=1e-7)
    if n_states < 25:  # There, a margin at the far end raises the gain by less than rounding.
        check_rates_and_instance(river, bound)


@pytest.mark.parametrize("known_support", [False, True])
def test_two_crossings_are_confused_together(known_support):
    bound = bounds.boone_maillard(crossing(), known_support=known_support)
    loop, cross = 1 / kl(0.5, 0.6), 1 / (2 * kl(0.2, 0.6))
    assert bound.exact
    assert bound.constant <= (0.1 * loop + 0.8 * cross) * (1 + 1e-12) <= bound.upper
    assert bound.rates == pytest.approx(np.array([[np.inf, cross], [loop, cross]]), rel=1e-5)


def test_two_optimal_components_still_need_the_crossings_explored():
    bound = bounds.boone_maillard(crossing(stay=0.6))
    assert bound.constant == pytest.approx(0.4 / kl(0.2, 0.6))
    assert bound.confusing_instance().reward == pytest.approx([0.6] * 4, abs=1e-4)


@pytest.mark.parametrize("length", [2, 3, 4])
def test_a_gaussian_cycle_shares_its_gap_evenly(length):
    """A loop pays 1, and a cycle through it pays 0: each pair needs ``2 deviation^2 / length``."""
    pairs, successors = np.arange(length + 1), np.arange(length + 1) % length
    state_ptr, rewards = np.append(0, np.arange(2, length + 2)), 1.0 * (pairs == 0)
    mdp = MDP.from_outcomes(
        state_ptr, pairs, successors, np.ones(length + 1), rewards, noise="gaussian", deviation=3
    )
    bound = bounds.boone_maillard(mdp, known_support=True)
    assert bound.exact
    assert bound.constant == pytest.approx(18)
    assert bound.pair_rates[1:] == pytest.approx(18 / length, rel=1e-5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("seed", "n_states", "noise", "known_support"),
    [
        (0, 2, "bernoulli", False),
        (1, 2, "gaussian", False),
        (2, 2, "gaussian", True),
        (3, 3, "bernoulli", True),
        (4, 3, "bernoulli", False),
    ],
)
def test_against_brute_force_over_the_confusing_models(seed, n_states, noise, known_support):
    mdp, rng = needs_travel(seed, n_states, noise), np.random.default_rng(0)
    bound, program = (
        bounds.boone_maillard(mdp, known_support=known_support),
        Program(mdp, known_support),
    )
    assert bound.exact
    assert (np.isinf(bound.pair_rates) == program.optimal).all()
    assert program.least_information(bound.pair_rates, rng) == pytest.approx(1, abs=1e-5)
    assert program.constant(rng) == pytest.approx(bound.constant, rel=1e-4)
    check_rates_and_instance(mdp, bound)


@pytest.mark.parametrize(
    ("noise", "rewards", "per_transition"),
    [("bernoulli", "bounded", False), ("bernoulli", None, True), ("exact", "bounded", True)],
)
def test_the_other_classes_close_too(noise, rewards, per_transition):
    for seed in range(2):
        mdp = needs_travel(seed, 3, noise, per_transition)
        bound = bounds.boone_maillard(mdp, rewards=rewards)
        assert bound.exact
        check_rates_and_instance(mdp, bound)


def test_a_smaller_budget_gives_a_wider_bracket_around_the_same_value():
    mdp = needs_travel(4, 3, "bernoulli")
    rough, finer, exact = (bounds.boone_maillard(mdp, budget=it) for it in (0.03, 0.15, 5))
    assert rough.constant <= finer.constant <= exact.constant <= exact.upper
    assert exact.upper <= finer.upper <= rough.upper
    assert not rough.exact
    assert "best constant ≤" in rough.label
    check_rates_and_instance(mdp, rough)


@pytest.mark.parametrize("seed", [3, 4, 5])
def test_the_methods_for_many_nodes_bracket_the_exact_value(seed, monkeypatch):
    mdp = needs_travel(seed, 3, "bernoulli")
    exact = bounds.boone_maillard(mdp)
    monkeypatch.setattr(cutting_planes, "MOST_NODES", 1)
    monkeypatch.setattr(cutting_planes, "_FEW_NODES", 1)
    bracket = bounds.boone_maillard(mdp)
    assert 0.99 * exact.constant < bracket.constant <= exact.upper
    assert exact.constant <= bracket.upper < 2 * exact.upper
    rng = np.random.default_rng(0)
    assert Program(mdp, False).least_information(bracket.pair_rates, rng) > 1 - 1e-6


def test_a_large_model_gets_a_bracket():
    mdp = envs.two_rooms().replace(noise="bernoulli")
    bound = bounds.by_name("boone-maillard:budget=1", mdp)
    assert 179.75 < bound.constant < bound.upper < 200
    assert bound.curve(np.e) == pytest.approx(bound.constant)
    check_rates_and_instance(mdp, bound)


@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e6)])
def test_the_constant_is_in_reward_units(unit, offset):
    means = unit * crossing().reward + offset
    mdp = crossing().replace(reward=means, reward_range=(offset, offset + unit))
    assert bounds.boone_maillard(mdp).constant == pytest.approx(6.0940796 * unit, rel=1e-6, abs=0)


@pytest.mark.parametrize("penalty", [1e10, 1e30])
@pytest.mark.parametrize("noise", ["exact", "gaussian"])
def test_a_penalty_on_unplayed_pairs_changes_no_constant(noise, penalty):
    for mdp in (envs.random(states=3, actions=2, seed=1), needs_travel(4, 3, noise)):
        P, R = mdp.transitions.toarray().reshape(3, 2, 3), mdp.reward.reshape(3, 2)
        masked = MDP(P, R, noise=noise)
        penalized = MDP(P[:, [0, 1, 1]], np.column_stack([R, np.full(3, -penalty)]), noise=noise)
        expected, found = map(bounds.boone_maillard, (masked, penalized))
        assert found.exact
        assert found.constant == pytest.approx(expected.constant, rel=1e-6)
        if planning.verdict(mdp, "ergodic").holds:
            assert bounds.burnetas_katehakis(penalized).constant == pytest.approx(found.constant)


def test_what_one_play_reveals_needs_no_exploring():
    bound = bounds.boone_maillard(crossing(noise="exact"))
    assert (bound.constant, bound.upper, bound.exact) == (0, 0, True)
    with pytest.raises(ModelError, match="no confusing model"):
        bound.confusing_instance()


def test_nothing_beats_the_top_of_the_reward_range():
    bound = bounds.boone_maillard(envs.lock().replace(noise="bernoulli"))
    assert (bound.constant, bound.upper, bound.exact) == (0, 0, True)


def test_a_model_that_can_only_tie_is_not_confusing():
    """Each pair of a cycle may be made to stay where it is, and the best of them pays `best`."""

    def bound(best):
        rewards = [0.6, 0.1, 0.2, best, 0.3]
        mdp = MDP.from_outcomes([0, 2, 3, 4, 5], range(5), [0, 1, 2, 3, 0], np.ones(5), rewards)
        return bounds.boone_maillard(mdp, budget=0.2)

    assert bound(0.6).upper == 0 < bound(0.61).constant


def behind_a_door(chance):
    """A loop pays 1. Each try opens the way, with this chance, to a cycle of two that pays 0.9."""
    P = np.zeros((3, 2, 3))
    P[0, 0, 0] = P[1, 0, 2] = P[2, 0, 1] = P[1:, 1, 0] = 1
    P[0, 1, :2] = 1 - chance, chance
    return MDP(P, [[1, 0], [0.9, 0], [0.9, 0]], noise="gaussian")


def test_rounding_widens_the_bracket_or_is_refused():
    assert bounds.boone_maillard(behind_a_door(1e-2)).exact
    far = bounds.boone_maillard(behind_a_door(1e-5), budget=0.5)
    assert far.constant * (1 + 1e-7) < far.upper < 2 * far.constant
    with pytest.raises(cesaro.ConvergenceError, match="lost in rounding"):
        bounds.boone_maillard(behind_a_door(1e-14))


def test_refusals():
    with pytest.raises(ModelError, match=r"not communicating.*reachable_part"):
        bounds.boone_maillard(cesaro.load("trap"))
    with pytest.raises(bounds.BudgetError, match="budget"):
        bounds.boone_maillard(crossing(), budget=1e-4)
    with pytest.raises(ModelError, match="Beta"):
        bounds.boone_maillard(crossing(noise="beta"))
