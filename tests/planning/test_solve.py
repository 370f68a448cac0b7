"""`solve` against brute force in exact fractions, closed forms, and its own certificate."""

import pickle
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from exact_planning import all_policies, exact_optimum, small_model
from large_models import (
    birth_death,
    from_moves,
    frozen_lake,
    gamblers_ruin,
    layers,
    random_rows,
    slippery_grid,
)
from scipy import sparse

import cesaro
from cesaro import ConvergenceError, ModelError, envs
from cesaro.chains.chain import rows_of
from cesaro.planning import (
    bias_optimal,
    end_components,
    is_optimal,
    optimal_actions,
    policy_iteration,
    solve,
    solve_rows,
)
from cesaro.planning._solver import gain_bounds
from cesaro.planning._solver.gauss_seidel import WITH_BIAS, SolverIterate, sweep

KINDS = [(), (1e-7, 1e-13), (1e-20,), (1e-9, 1e-20, 1e-60)]
# The last few need the unmerged proof, or decimal arithmetic.
SEEDS = [*range(25), 84, 93, 129, 208, 236, 260, 323]


@cache
def solved(seed, tiny):
    mdp = small_model(seed, tiny)
    values = all_policies(mdp)
    return mdp, values, *exact_optimum(values)


def floats(fractions):
    return np.array(fractions, float)


def assert_same_bias(found, exact):
    assert np.abs(found - exact).max() <= 1e-9 * np.abs(exact).max() + 1e-15


@pytest.mark.parametrize("tiny", KINDS)
@pytest.mark.parametrize("solver", [solve, policy_iteration, bias_optimal])
def test_the_error_bounds_the_gain_and_the_policy(solver, tiny):
    for seed in SEEDS:
        mdp, values, gain, _ = solved(seed, tiny)
        best = solver(mdp)
        earned = values[tuple(best.policy)][0]
        assert best.error <= 1e-9 * np.ptp(mdp.reward)
        for found, own, exact in zip(best.gain, earned, gain, strict=True):
            assert max(abs(Fraction(found) - exact), exact - own) <= best.error


@pytest.mark.parametrize("tiny", KINDS)
def test_the_bias_is_the_policys_own_when_that_has_one_class(tiny):
    for seed in SEEDS:
        mdp, values, *_ = solved(seed, tiny)
        best = solve(mdp)
        assert (best.gaps[np.arange(mdp.n_states), best.policy] == 0).all()
        if len(cesaro.chains.induced_chain(mdp, best.policy).closed_classes) == 1:
            assert_same_bias(best.bias, floats(values[tuple(best.policy)][1]))
            assert best.gaps.min() >= 0


def test_bias_optimal_has_the_best_bias_and_exact_ties():
    for seed in range(60):
        mdp, values, gain, bias = solved(seed, ())
        best = bias_optimal(mdp)
        assert_same_bias(best.bias, floats(bias))
        assert_same_bias(best.bias, floats(values[tuple(best.policy)][1]))
        kernel = np.vectorize(Fraction)(mdp.transitions.toarray())
        gain, bias = np.array(gain), np.array(bias)
        gaps = (gain + bias)[mdp.pair_state] - np.vectorize(Fraction)(mdp.reward) - kernel @ bias
        assert ((gaps == 0) == (best.pair_gaps == 0)).all()
        assert best.pair_gaps == pytest.approx(floats(gaps), abs=1e-9)
        optimal = (gaps == 0) & (kernel @ gain == gain[mdp.pair_state])
        assert sum(optimal_actions(mdp), []) == mdp.actions[optimal].tolist()  # noqa: RUF017


@pytest.mark.parametrize(
    ("kernel", "reward", "state_ptr"),
    [
        ([[1 - 1e-15, 1e-15], [1, 0], [1e-16, 1 - 1e-16]], [3, 1, 3], [0, 2, 3]),
        ([[1e-14, 1, 1e-16], [0, 0.85, 0.15], [1, 0, 0], [0, 0, 1]], [3, 2, 1, 2], [0, 2, 3, 4]),
    ],
)
def test_long_waits_do_not_magnify_rounding_into_the_bias(kernel, reward, state_ptr):
    mdp = cesaro.MDP.from_pairs(kernel, reward, state_ptr)
    best, bias = bias_optimal(mdp), floats(exact_optimum(all_policies(mdp))[1])
    assert_same_bias(best.bias, bias)
    assert_same_bias(cesaro.evaluate(mdp, best.policy).bias, bias)


def test_is_optimal_from_one_state_or_from_all():
    for seed in range(12):
        mdp, values, gain, _ = solved(seed, ())
        for policy, (earned, _) in list(values.items())[:6]:
            assert is_optimal(mdp, policy) == (earned == gain)
            assert is_optimal(mdp, policy, 0) == (earned[0] == gain[0])


def test_the_red_state_is_reached_soonest():
    mdp = envs.lecture_grid(absorbing=True)
    best, goal = bias_optimal(mdp), int(mdp.pair_state[mdp.reward.argmax()])
    links = sparse.csr_array((mdp.data, mdp.indices, mdp.indptr[mdp.state_ptr]))
    steps = sparse.csgraph.shortest_path(links.T, indices=goal, unweighted=True)
    assert (best.gain == 1).all()
    assert best.bias == pytest.approx(-steps / 0.9)


@pytest.mark.parametrize("seed", range(12))
def test_relabelling_shifting_scaling_and_minimizing(seed):
    mdp, _, gain, bias = solved(seed, ())
    rng = np.random.default_rng(seed)
    states = rng.permutation(mdp.n_states)
    pairs = np.concatenate([rng.permutation(np.flatnonzero(mdp.pair_state == s)) for s in states])
    kernel, state_ptr = (
        mdp.transitions[pairs][:, states],
        np.append(0, mdp.n_actions[states].cumsum()),
    )
    for scale, shift in (1e-200, 0), (3, -7), (1, 1e6), (-1e250, 0):
        changed = cesaro.MDP.from_pairs(kernel, scale * mdp.reward[pairs] + shift, state_ptr)
        for solver in solve, bias_optimal:
            best = solver(changed, minimize=scale < 0)
            assert (best.gain - shift) / scale == pytest.approx(floats(gain)[states], abs=1e-9)
        assert best.bias / scale == pytest.approx(floats(bias)[states], abs=1e-7)


def test_the_usual_river():
    best = solve(envs.riverswim(6))
    assert best.gain == pytest.approx([0.4286224338] * 6, abs=1e-10)
    assert np.ptp(best.bias) == pytest.approx(6.3103243082, abs=1e-10)
    assert best.policy.tolist() == [1] * 6
    assert pickle.loads(pickle.dumps(best)).gaps.tolist() == best.gaps.tolist()


@pytest.mark.parametrize("coupling", [1e-13, 1e-20, 1e-40, 1e-200])
def test_weakly_coupled_blocks(coupling):
    kernel = np.kron(np.eye(2), np.full((2, 2), 0.5))
    kernel[1, 1:3] += -coupling, coupling
    kernel[3, [3, 0]] += -3 * coupling, 3 * coupling
    best = solve(cesaro.MDP(kernel[:, None], [[1], [1], [0], [0]]))
    assert best.gain == pytest.approx([0.75] * 4, rel=1e-9)
    assert np.ptp(best.bias) == pytest.approx(0.5 / coupling, rel=1e-9)


def test_a_retry_that_succeeds_once_in_1e20_is_still_taken():
    kernel = [[0, 0, 1, 0, 0], [0, 1, 0, 0, 0], [1, 0, 0, 1e-20, 1e-20], *np.eye(5)[2:]]
    best = solve(cesaro.MDP.from_pairs(kernel, [0, 0, 0, 0.5, 1, 0.2], [0, 2, 3, 4, 5, 6]))
    assert best.gain == pytest.approx([0.6, 0.6, 0.5, 1, 0.2])
    assert best.policy[0] == 1


@pytest.mark.parametrize("n", [60, 400])
def test_a_reward_that_takes_astronomically_long_to_reach(n):
    river = birth_death(n, [(0.05, 0.35), (0, 0)], [0, np.arange(n) == n - 1])
    best = solve(river)
    assert best.gain == pytest.approx(np.ones(n), abs=1e-9)
    assert best.policy.tolist() == [0] * (n - 1) + [1]
    assert best.bias[0] < -(7.0**58)


def test_a_long_queue_has_the_gain_of_its_best_threshold():
    n, arrival, service, holding = 20_000, 0.45, 0.5, 0.002
    cost = holding * np.arange(n)
    mdp = birth_death(n, [(arrival, service), (0, service)], [arrival - cost, -cost])
    weight = (arrival / service) ** np.arange(500)
    gains = (
        arrival * (weight.cumsum() - weight) - (weight * cost[:500]).cumsum()
    ) / weight.cumsum()
    best = solve(mdp, 1e-12)
    assert abs(best.gain - gains.max()).max() <= best.error + 1e-15
    own = cesaro.evaluate(mdp, best.policy).bias
    assert best.bias == pytest.approx(own, rel=1e-9, abs=1e-9)


LARGE = {
    "grid": lambda: envs.four_rooms(60),
    "grid with rewards everywhere": lambda: slippery_grid(45, reward="random"),
    "grid with holes": lambda: slippery_grid(40, holes=0.01),
    "Garnet": lambda: envs.garnet(2000),
    "periodic": lambda: random_rows(2000, layers=5),
    "lazy": lambda: random_rows(2000, stay=0.999),
    "two blocks": lambda: random_rows(3000, coupling=1e-5),
    "deterministic": lambda: random_rows(2000, successors=1),
    "large and deterministic": lambda: random_rows(5000, successors=1),
    "narrow layers": lambda: layers(150, 12, 1),
    "wide layers": lambda: layers(3, 1500, 2),
    "frozen lake": lambda: frozen_lake(50),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_models_satisfy_the_optimality_equations(name):
    mdp = LARGE[name]()
    best, kernel, spread = solve(mdp, 1e-8), mdp.transitions, np.ptp(mdp.reward)
    slope = kernel @ best.gain - best.gain[mdp.pair_state]
    gaps = (best.gain + best.bias)[mdp.pair_state] - mdp.reward - kernel @ best.bias
    assert best.error <= 1e-8 * spread
    assert slope.max() <= 1e-12
    assert gaps[best.optimal_pairs | (np.ptp(best.gain) == 0)].min() >= -2e-8 * spread
    assert np.abs(gaps[cesaro.model.policy_pairs(mdp, best.policy)]).max() <= 2e-8 * spread
    assert np.abs(cesaro.evaluate(mdp, best.policy).gain - best.gain).max() <= best.error + 1e-12


def test_raw_rows_may_hold_zeros_and_start_warm():
    mdp = envs.riverswim(100)
    dense = mdp.transitions.toarray()
    rows = mdp.state_ptr, np.arange(201) * 100, np.tile(np.arange(100), 200), dense.ravel()
    cold = solve_rows(*rows, mdp.reward)
    for guess in cold.bias, -cold.bias, np.full(100, np.nan):
        warm = solve_rows(*rows, mdp.reward, bias=guess)
        assert warm.gain == pytest.approx(np.full(100, 3 / 7))
        assert (warm.pairs == mdp.state_ptr[:-1] + 1).all()


def test_end_components_against_every_set_of_states():
    for seed in range(80):
        mdp = small_model(seed, most_states=6)
        allowed = np.random.default_rng(seed).random(mdp.n_pairs) < 0.85
        support, inside = mdp.transitions.toarray() > 0, np.zeros(mdp.n_pairs, bool)
        together = np.zeros((mdp.n_states,) * 2, bool)
        for bits in range(1, 2**mdp.n_states):
            states = bits >> np.arange(mdp.n_states) & 1 > 0
            pairs = allowed & states[mdp.pair_state] & ~support[:, ~states].any(axis=1)
            links = np.logical_or.reduceat(support & pairs[:, None], mdp.state_ptr[:-1])
            links = links[states][:, states]
            reach = np.linalg.matrix_power(links + np.eye(len(links)), len(links))
            if links.any(axis=1).all() and reach.all():
                inside |= pairs
                together |= np.outer(states, states)
        found = end_components(mdp.state_ptr, mdp.indptr, mdp.indices, allowed)
        label = found.component
        assert (found.inside == inside).all()
        assert (((label == label[:, None]) & (label >= 0)) == together).all()
        assert found.n_components == len(set(label) - {-1})


@pytest.mark.parametrize("tol", [0, -1, np.nan, np.inf, "1e-6", None, True])
def test_a_bad_tolerance_is_refused(tol):
    with pytest.raises(ModelError, match="tol is"):
        solve(envs.riverswim(6), tol)


def test_an_accuracy_out_of_reach_raises():
    with pytest.raises(ConvergenceError, match="float64"):
        solve(envs.riverswim(6), 1e-30)


def test_a_distant_threshold_is_found():
    best = solve(envs.queue(3000, holding=1e-4))
    weight, cost = 0.9 ** np.arange(1000), 1e-4 * np.arange(1000)
    gains = (0.45 * (weight.cumsum() - weight) - (weight * cost).cumsum()) / weight.cumsum()
    assert best.gain == pytest.approx(np.full(3001, gains.max()), abs=1e-12)


def ruin(n):
    """A fair walk between two absorbing ends, with a tie, and a move that leans to the worse."""
    states = np.arange(n)
    inner = (states > 0) & (states < n - 1)
    down, up = states - inner, states + inner
    fair, lazy = [(down, 0.5), (up, 0.5)], [(down, 0.3), (up, 0.3), (states, 0.4)]
    return from_moves(n, [[(down, 0.6), (up, 0.4)], lazy, fair], [1.0 * (states == n - 1)] * 3)


@pytest.mark.parametrize("tol", [1e-2, 1e-6, 1e-11])
def test_a_fair_walk_ends_well_in_proportion_to_its_start(tol):
    best = solve(ruin(101), tol)
    assert np.abs(best.gain - np.arange(101) / 100).max() <= best.error <= tol
    assert (best.policy[1:-1] == 2).all()


@pytest.mark.parametrize("solver", [solve, bias_optimal])
def test_gains_that_span_many_decades_need_no_more_digits(solver):
    timid = solver(gamblers_ruin(4001, 0.51))
    exact = np.expm1(np.arange(4001) * np.log(0.49 / 0.51)) / np.expm1(4000 * np.log(0.49 / 0.51))
    assert np.abs(timid.gain - exact).max() <= timid.error + 1e-13 <= 1e-9
    bold = solver(gamblers_ruin(5001, 0.49))
    stakes_of_ten = np.exp((np.arange(501) - 500) * np.log(0.51 / 0.49))
    lower = (stakes_of_ten - stakes_of_ten[0]) / (1 - stakes_of_ten[0])
    assert (bold.gain[::10] >= lower - bold.error - 1e-13).all()
    assert bold.error <= 1e-9
    assert not timid._answer.precision.digits
    assert not bold._answer.precision.digits


def test_a_state_that_escapes_from_a_trap_gets_an_exact_bias():
    mdp = cesaro.MDP.from_pairs(np.eye(3)[[0, 0, 1, 0]], [0, 0.25, -1, 0.5], [0, 1, 3, 4])
    bias, zeros = np.array([0, -1.2345e34, 0.5]), np.zeros(3, np.int64)
    now = SolverIterate(zeros, zeros[:1], np.zeros(1), bias, np.zeros(3), np.array([0, 1, 3]))
    sweep(rows_of(mdp), mdp.reward.copy(), np.arange(3), now, WITH_BIAS, 1e-9, 2.0**-53)
    assert bias.tolist() == [0, 0.25, 0.5]


def test_a_concave_majorant_is_accepted_only_if_it_is_excessive(monkeypatch):
    calls, bent = [], gain_bounds._concave_majorant
    monkeypatch.setattr(
        gain_bounds, "_concave_majorant", lambda *given: calls.append(given) or bent(*given)
    )
    solve(ruin(101), 1e-6)
    ((model, level, tops, room),) = calls
    above = bent(model, level, tops, room) - np.arange(101) / 100
    assert 0 < above.min() <= above.max() <= room
    for place in 0, 1, 50, 100:
        assert bent(model, level, tops - 1e-6 * (np.arange(101) == place), room) is None


def test_a_non_model_is_refused():
    chain = cesaro.chains.induced_chain(envs.riverswim(3), [1, 1, 1])
    for function in solve, bias_optimal, cesaro.evaluate:
        with pytest.raises(ModelError, match="not an MDP"):
            function(chain)
