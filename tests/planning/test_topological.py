"""The single pass over strongly connected blocks, against exact fractions and the general route."""

from fractions import Fraction

import numpy as np
import pytest
from exact_planning import all_policies, exact_optimum, exact_rows, small_model
from scipy import sparse

import cesaro
from cesaro._numerics.precision import DOUBLE, PrecisionLost
from cesaro._numerics.strong_components import state_sccs
from cesaro.chains.chain import rows_of
from cesaro.planning._solver import multichain
from cesaro.planning._solver.types import Tolerance


def one_pass(mdp, tol):
    """The pass's answer for rewards of order one, or None if it gives up."""
    rows = rows_of(mdp)
    blocks = state_sccs(*rows[:3], postorder=True)
    run = multichain.Multichain(rows, mdp.reward.copy(), blocks, Tolerance(tol, tol), DOUBLE)
    try:
        with DOUBLE.context():
            return run.solve_in_one_pass()
    except PrecisionLost:
        return None


def with_sinks(seed, tiny):
    """A `small_model` in which most pairs may also end in one of two absorbing states."""
    mdp, rng = small_model(seed, tiny, most_states=4), np.random.default_rng([seed, 1])
    shape = mdp.n_pairs, 2
    exits = rng.choice([1 / 4, 1 / 8, 1 / 1024, *tiny], shape) * (rng.random(shape) < 0.5)
    inner = mdp.transitions.toarray() * (1 - exits.sum(axis=1, keepdims=True))
    kernel = np.block([[inner, exits], [np.zeros((2, mdp.n_states)), np.eye(2)]])
    reward = np.append(mdp.reward, rng.choice([0, 0.5, 1, 1 + 1e-13, 1 + 1e-8], 2))
    return cesaro.MDP.from_pairs(kernel, reward, [*mdp.state_ptr, mdp.n_pairs + 1, len(reward)])


def check_exactly(mdp, tol):
    """Whether the pass gave an answer, which is then checked."""
    if (found := one_pass(mdp, tol)) is None:
        return False
    values = all_policies(mdp)
    best, earned = exact_optimum(values)[0], values[tuple(mdp.actions[found.pairs].tolist())][0]
    gain, bias = (np.array([Fraction(x) for x in part]) for part in (found.gain, found.bias.high))
    assert max(*abs(gain - best), *(np.array(best) - earned)) <= found.error <= tol
    kernel, own = np.array(exact_rows(mdp)), mdp.pair_state
    slope = kernel @ gain - gain[own]
    gaps = (gain + bias)[own] - [Fraction(r) for r in mdp.reward] - kernel @ bias
    assert slope.max() <= 1e-12
    assert abs(gaps[found.pairs]).max() <= tol
    assert gaps[kernel @ best == np.array(best)[own]].min(initial=0) >= -tol
    return True


@pytest.mark.parametrize("tiny", [(), (1e-7, 1e-13), (1e-9, 1e-20, 1e-200)])
def test_an_answer_is_within_its_error_and_solves_the_optimality_equations(tiny):
    answers = [
        check_exactly(with_sinks(seed, tiny), 1e-9 if seed % 4 else 1e-4) for seed in range(40)
    ]
    assert sum(answers) >= (10 if tiny else 25)


def layered(seed, n_layers, width, within, closed=3):
    """Shuffled layers with cycles and 1 to 3 actions, which end in closed classes of 5 states."""
    rng, n_transient = np.random.default_rng(seed), n_layers * width
    n = n_transient + 5 * closed
    state_ptr = np.append(0, rng.integers(1, 4, n).cumsum())
    state = np.repeat(np.arange(n), np.diff(state_ptr))[:, None]
    shape = len(state), 3
    layer = state // width + ((np.arange(3) == 2) | (rng.random(shape) > within))
    targets = layer * width + rng.integers(
        np.where(layer < n_layers, width, 5 * closed), size=shape
    )
    in_class = state - (state - n_transient) % 5 + rng.integers(5, size=shape)
    targets, name = np.where(state < n_transient, targets, in_class), rng.permutation(n)
    entries = rng.dirichlet(np.ones(3), len(state)).ravel(), name[targets].ravel()
    kernel = sparse.csr_array((*entries, 3 * np.arange(len(state) + 1)), (len(state), n))
    kernel.sum_duplicates()
    pairs = name[state[:, 0]].argsort(kind="stable")
    state_ptr = np.append(0, np.bincount(name[state[:, 0]]).cumsum())
    return cesaro.MDP.from_pairs(kernel[pairs], rng.random(len(state)), state_ptr)


@pytest.mark.parametrize(
    "shape", [(300, 1, 0.5), (200, 6, 0.7), (4, 300, 1), (3, 300, 0.8, 1), (1, 12_000, 1)]
)
def test_layers_get_the_answer_of_the_general_route(shape, monkeypatch):
    mdp = layered(0, *shape)
    found = one_pass(mdp, 1e-9)
    monkeypatch.setattr(multichain, "_FEW_STATES", np.inf)
    general, own = cesaro.solve(mdp), mdp.pair_state
    assert np.abs(found.gain - general.gain).max() <= found.error + general.error
    earned = cesaro.evaluate(mdp, mdp.actions[found.pairs]).gain
    assert (general.gain - earned).max() <= found.error + general.error
    gain, bias = found.gain, found.bias.high
    gaps = (gain + bias)[own] - mdp.reward - mdp.transitions @ bias
    assert np.abs(gaps[found.pairs]).max() <= 1e-9
    assert gaps[mdp.transitions @ gain - gain[own] > -1e-14].min() >= -1e-9


@pytest.mark.parametrize("n", [150, 2000])
def test_a_cycle_that_is_worth_staying_in_is_left_to_the_general_route(n):
    """Each state of a ring may go on, or leave for a closed pair of states whose gain is 1/4."""
    ring, end = np.arange(n), np.full(n, n)
    targets = np.append(np.column_stack([(ring + 1) % n, end]), [n + 1, n])
    reward = np.append(np.column_stack([ring % 2, end * 0]), [0, 0.5])
    kernel = sparse.eye_array(n + 2, format="csr")[targets]
    mdp = cesaro.MDP.from_pairs(kernel, reward, [*(2 * ring), 2 * n, 2 * n + 1, 2 * n + 2])
    assert one_pass(mdp, 1e-9) is None
    assert cesaro.solve(mdp).gain == pytest.approx([0.5] * n + [0.25] * 2, abs=1e-9)


def test_in_postorder_only_edges_that_close_a_cycle_lead_forward():
    n = 50
    name = np.random.default_rng(0).permutation(n)
    targets = np.arange(n + 1)
    targets[name] = np.roll(name, 1)
    kernel = sparse.eye_array(n + 1, format="csr")[targets]
    rows = rows_of(cesaro.MDP.from_pairs(kernel, np.zeros(n + 1), np.arange(n + 2)))
    place = state_sccs(*rows[:3], postorder=True).order.argsort()
    assert np.count_nonzero(place[targets] > place) == 1
