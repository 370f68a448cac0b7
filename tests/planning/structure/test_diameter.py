import math
from fractions import Fraction

import numpy as np
import pytest
from hardness_models import (
    chain_model,
    drifting_chain,
    in_fractions,
    kernel_of,
    policies,
    small_model,
    solve_exactly,
    stiff_model,
)

from cesaro import MDP, ConvergenceError, diameter, envs
from cesaro._util.budget import Budget
from cesaro.planning import BudgetError, farthest_pair
from cesaro.planning.structure.hitting_times import hitting_times_cost, optimal_hitting_times


def exact_distances(mdp):
    """``[source, target]``, by brute force in fractions. The model must communicate."""
    n = mdp.n_states
    least = np.full((n, n), math.inf, object)
    for policy in policies(mdp):
        P = in_fractions(kernel_of(mdp, policy))
        for target in range(n):
            others = (np.arange(n) != target).astype(int)
            times = solve_exactly(np.eye(n, dtype=int) - P * others[:, None], others)
            if times is not None:
                least[:, target] = np.minimum(least[:, target], times)
    return least


def distances_by_value_iteration(mdp):
    P, times = mdp.transitions, np.zeros((mdp.n_states, mdp.n_states))
    while True:
        before, times = times, 1 + np.minimum.reduceat(P @ times, mdp.state_ptr[:-1])
        np.fill_diagonal(times, 0)
        if (times - before).max() < 1e-13:
            return times


def check(mdp, distances):
    time, source, target = farthest_pair(mdp)
    assert time == pytest.approx(float(distances.max()), rel=1e-9)
    assert time == pytest.approx(float(distances[source, target]), rel=1e-9)


def test_small_models_against_fractions():
    finite = 0
    for seed in range(100):
        mdp = small_model(seed, most_states=4)
        distances = exact_distances(mdp)
        if distances.max() < math.inf:
            check(mdp, distances)
            finite += 1
        else:
            assert diameter(mdp) == math.inf
    assert finite > 30


def test_stiff_models_against_fractions():
    for seed in range(60):
        mdp = stiff_model(seed)
        check(mdp, exact_distances(mdp))


@pytest.mark.parametrize(
    "mdp",
    [
        envs.four_rooms(9),
        envs.grid(size=8, success=1 / 3, sideways=1 / 3),
        envs.grid(size=7, success=1),
        envs.garnet(60, 3, branching=4),
        envs.riverswim(40),
    ],
    ids=lambda mdp: mdp.name,
)
def test_no_target_is_wrongly_passed_over(mdp):
    check(mdp, distances_by_value_iteration(mdp))


@pytest.mark.parametrize("exit", [1e-13, 1e-20, 1e-100])
def test_a_choice_that_is_invisible_beside_the_total_time(exit):
    """In state 0 the two actions differ by less than one step in 1/exit, yet one is far quicker."""
    for order in ([0, 1], [1, 0]):
        P = np.zeros((3, 2, 3))
        P[0, order] = [0.9, 0.1, 0], [0.2, 0.8, 0]
        P[1, :] = 1, 0, exit
        P[2, :] = 1, 0, 0
        assert diameter(MDP(P, np.zeros((3, 2)))) == pytest.approx(2.25 / exit, rel=1e-9)


def test_a_hitting_time_of_1e24_against_the_closed_form():
    climb, total = Fraction(0), 0
    for _ in range(9):
        climb = (1 + climb / 2) / Fraction(0.001)
        total += climb
    assert total > 1e24
    assert diameter(chain_model(drifting_chain(10))) == pytest.approx(float(total), rel=1e-9)


def test_relabelling_the_states_changes_nothing():
    mdp = envs.two_rooms()
    P = mdp.transitions.toarray().reshape(mdp.n_states, 4, -1)
    order = np.random.default_rng(0).permutation(mdp.n_states)
    shuffled = MDP(P[order][:, ::-1][:, :, order], np.zeros((mdp.n_states, 4)))
    assert diameter(shuffled) == pytest.approx(diameter(mdp), rel=1e-9)


def test_the_edge_cases():
    assert diameter(chain_model([[1]])) == 0
    assert farthest_pair(chain_model([[0.5, 0.5], [0, 1]])) == (math.inf, 1, 0)
    with pytest.raises(ConvergenceError, match="finite, but over 1e308"):
        diameter(chain_model(drifting_chain(5, up=1e-90)))
    with pytest.raises(BudgetError, match="the diameter needs more than its budget of about 1 s"):
        diameter(envs.riverswim(50_000), budget=1)


def test_the_budget_counts_the_work_of_each_shortest_path():
    """A queue of two classes is a mesh with a drift, which takes many rounds of elimination."""
    size, states = 50, np.arange(50 * 50)
    first, second = np.divmod(states, size)
    arrivals = [(states + size * (first < size - 1), 0.2), (states + (second < size - 1), 0.2)]
    served = states - size * (first > 0), states - (second > 0)
    outcomes = [
        (2 * states + action, successors, np.full(len(states), chance), np.zeros(len(states)))
        for action in (0, 1)
        for successors, chance in [*arrivals, (served[action], 0.6)]
    ]
    columns = map(np.concatenate, zip(*outcomes, strict=True))
    queue = MDP.from_outcomes(2 * np.arange(len(states) + 1), *columns)
    budget = Budget("the times", math.inf)
    optimal_hitting_times(queue, 0, budget)
    assert budget.spent > 3 * hitting_times_cost(len(queue.data))
    with pytest.raises(BudgetError, match="the times"):
        optimal_hitting_times(queue, 0, Budget("the times", budget.spent / 2))
