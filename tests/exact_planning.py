"""Brute force in exact fractions, and small random models that are hard for floats."""

from fractions import Fraction
from itertools import product

import numpy as np

import cesaro


def exact_rows(mdp):
    """Each pair's row, with the self-loop taken as one minus the exits."""
    rows = []
    for state, dense in zip(mdp.pair_state, mdp.transitions.toarray(), strict=True):
        row = [Fraction(p) for p in dense]
        row[state] += 1 - sum(row)
        rows.append(row)
    return rows


def any_solution(matrix, right):
    """Gauss-Jordan elimination on a consistent system. Free unknowns are 0."""
    rows, pivots = [[*row, b] for row, b in zip(matrix, right, strict=True)], []
    for column in range(len(matrix[0])):
        top = len(pivots)
        found = next((i for i in range(top, len(rows)) if rows[i][column]), None)
        if found is None:
            continue
        rows[top], rows[found] = rows[found], rows[top]
        pivot = Fraction(rows[top][column])
        rows[top] = [x and x / pivot for x in rows[top]]
        for i, row in enumerate(rows):
            if i != top and row[column]:
                rows[i] = [
                    x - row[column] * y if y else x for x, y in zip(row, rows[top], strict=True)
                ]
        pivots.append(column)
    solution = [Fraction(0)] * len(matrix[0])
    for row, column in zip(rows, pivots, strict=False):
        solution[column] = row[-1]
    return solution


def exact_values(kernel, reward):
    """Gain and bias, from (I - P) g = 0, g + (I - P) b = r and b + (I - P) w = 0."""
    n = len(reward)
    eye = np.eye(n, dtype=int).astype(object)
    gap, zero = eye - np.array(kernel, object), 0 * eye
    system = np.block([[gap, zero, zero], [eye, gap, zero], [zero, eye, gap]]).tolist()
    solution = any_solution(system, [0] * n + [Fraction(r) for r in reward] + [0] * n)
    return solution[:n], solution[n : 2 * n]


def all_policies(mdp):
    """The exact gain and bias of every deterministic policy, keyed by its actions."""
    rows, values = exact_rows(mdp), {}
    for pairs in product(*map(range, mdp.state_ptr[:-1], mdp.state_ptr[1:])):
        actions = tuple(mdp.actions[list(pairs)].tolist())
        values[actions] = exact_values([rows[p] for p in pairs], mdp.reward[list(pairs)])
    return values


def exact_optimum(values):
    """The best gain, and the best bias among the policies that have it."""
    gain = [max(column) for column in zip(*(g for g, _ in values.values()), strict=True)]
    biases = [b for g, b in values.values() if g == gain]
    return gain, [max(column) for column in zip(*biases, strict=True)]


def small_model(seed, tiny=(), most_states=5):
    """Sparse rows in eighths, so that ties are exact. Some exits are drawn from `tiny`."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, most_states + 1))
    state_ptr = np.append(0, rng.choice([1, 2, 2, 3], n).cumsum())
    kernel = np.zeros((state_ptr[-1], n))
    for pair, row in enumerate(kernel):
        state = np.searchsorted(state_ptr, pair, "right") - 1
        lowest = state if rng.random() < seed % 3 / 2.2 else 0
        targets = rng.integers(lowest, n, rng.choice([1, 1, 2, 3]))
        np.add.at(row, targets, rng.multinomial(8, np.ones(len(targets)) / len(targets)) / 8)
        if tiny and rng.random() < 0.4:
            exit_ = rng.choice(tiny) * rng.integers(1, 4)
            row[row.argmax()] -= exit_
            row[rng.integers(lowest, n)] += exit_
    reward = rng.integers(-2, 3, len(kernel)) / 2 if seed % 2 else rng.random(len(kernel))
    return cesaro.MDP.from_pairs(kernel, reward, state_ptr)


OUTLIERS = ["pairs", "added", "states", "bonus", "mixed", "decades", "offset"]


def with_outliers(seed, kind, tiny=()):
    """A `small_model` in which some rewards are huge, in one of the ways in `OUTLIERS`."""
    mdp, rng = small_model(seed, tiny), np.random.default_rng([seed, OUTLIERS.index(kind)])
    reward = mdp.reward.copy()
    sizes = rng.choice([1e5, 1e10, 1e20, 1e30], mdp.n_pairs if seed % 4 < 2 else 1)
    some, state = rng.random(mdp.n_pairs) < 0.3, mdp.pair_state == rng.integers(mdp.n_states)
    if kind in ("pairs", "mixed"):
        reward = np.where(some, -sizes, reward)
    if kind in ("states", "mixed"):
        reward = np.where(state, -sizes[0], reward)
    if kind in ("bonus", "mixed"):
        reward[rng.integers(2)] = sizes[-1] * 1.1
    if kind == "added":
        reward -= some * sizes
    if kind == "decades":
        reward = -(np.abs(reward) + 1) * 10.0 ** rng.integers(0, 25, mdp.n_pairs)
    if kind == "offset":
        reward = np.where(some, -sizes * (seed % 3 > 0), np.round(8 * reward) / 8 + 1e12)
    return cesaro.MDP.from_pairs(mdp.transitions, reward, mdp.state_ptr)
