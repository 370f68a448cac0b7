"""Proposals for OSP's guided search: policies that should have a high index, by the empirical MDP.

A path ends when it comes to a pair, the *target*, whose N observations are all used. If the policy
has the gain g and the stationary law μ, and the target is in state s, the path is about
``(N + 1) / μ(s)`` steps long. So its index is about

    g + width * sqrt(μ(s) / (N + 1)).

That is concave in the policy's occupancy measure. So its maximizers are gain-optimal once the
target's reward is raised by the derivative, ``width / (2 sqrt(μ(s) (N + 1)))``. Sweeps of value
iteration on that reward alternate with steps of the power method on μ.

The empirical MDP gives each pair one more transition, to the paths' start. It stands for the end
of a path, defines the pairs never played, and leaves every policy with one closed class.
"""

from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics, seen_rows
from cesaro.learners.value_iteration import ValueIterate, compile_sweep, damped_step, zero_iterate

_SWEEPS = 6, 40
_ENTRIES = 2**15
"""Each target gets as many sweeps as read this many entries, within the range above."""

_TOLERANCE = 1e-3
"""Sweeps stop when the estimated index is settled to this share of its bonus."""

_DAMPING = 0.875
"""The share of each sweep that is taken, so that periodic chains settle too."""


class EmpiricalRows(NamedTuple):
    """The empirical MDP. `weight` is 1 / (N + 1), the probability of each observed transition."""

    state_ptr: Ints
    indptr: Ints
    successors: Ints
    counts: Floats
    weight: Floats
    reward: Floats
    start: int


def empirical_rows(statistics: Statistics, start: int) -> EmpiricalRows:
    """The empirical MDP, for paths from `start`."""
    weight, reward = 1 / (statistics.visits + 1), statistics.mean_reward
    return EmpiricalRows(statistics.state_ptr, *seen_rows(statistics), weight, reward, start)


class Proposals:
    """For each target, the latest bias, stationary law and gain. They start the next search.

    The solutions are only proposals, so they are not certified, and the work on each is capped.
    """

    def __init__(self, problem: Problem) -> None:
        self.state = problem.pair_state
        self.bias = np.zeros((problem.n_pairs, problem.n_states))
        self.law = np.full(self.bias.shape, 1 / problem.n_states)
        self.gain = np.ones(problem.n_pairs)
        self.iterate = zero_iterate(problem.n_states, problem.n_pairs)

    def estimates(self, rows: EmpiricalRows, width: float) -> Floats:
        """For each pair, the index of a path that ends there, by the latest solution."""
        share: Floats = self.law[np.arange(len(self.gain)), self.state]
        return self.gain + width * np.sqrt(share * rows.weight)

    def solve(self, target: int, rows: EmpiricalRows, width: float) -> Ints:
        """The policy whose path should have the highest index among those that end at `target`."""
        iterate, state = self.iterate, int(self.state[target])
        iterate.bias[:] = self.bias[target]
        self.gain[target] = _maximize_index(rows, target, state, width, iterate, self.law[target])
        self.bias[target] = iterate.bias
        return iterate.greedy.copy()

    def losses(self, target: int, rows: EmpiricalRows, width: float) -> Floats:
        """For each pair, the index that the policy of `solve` would lose by playing that pair."""
        policy, q = self.solve(target, rows, width), self.iterate.q
        losses: Floats = (q[policy][self.state] - q) * self.law[target][self.state]
        return losses


@leaf
def _maximize_index(
    rows: EmpiricalRows,
    target: int,
    target_state: int,
    width: float,
    iterate: ValueIterate,
    law: Floats,
) -> float:
    """Alternate sweeps of value iteration with steps of the stationary law. Return the gain."""
    policy = iterate.greedy
    n_sweeps = _ENTRIES // (len(rows.counts) + 2 * len(rows.reward))
    for _ in range(min(max(n_sweeps, _SWEEPS[0]), _SWEEPS[1])):
        share = max(law[target_state], 1e-9)
        bonus = width * np.sqrt(share * rows.weight[target])
        unsettled = _improve(rows, target, target_state, bonus / (2 * share), iterate)
        moved = _advance(rows, policy, law, iterate.residual)
        unsettled += moved + bonus * abs(law[target_state] / share - 1)
        if unsettled < _TOLERANCE * bonus:
            break
    gain = 0.0
    for state in range(len(law)):
        gain += law[state] * rows.reward[policy[state]]
    return gain


@leaf
def _action_value(rows: EmpiricalRows, bias: Floats, pair: int) -> float:
    total = bias[rows.start]
    for entry in range(np.uint64(rows.indptr[pair]), np.uint64(rows.indptr[pair + 1])):
        total += rows.counts[entry] * bias[np.uint32(rows.successors[entry])]
    return float(rows.reward[pair] + total * rows.weight[pair])


_sweep = compile_sweep(_action_value)


@leaf
def _improve(
    rows: EmpiricalRows, target: int, target_state: int, extra_reward: float, iterate: ValueIterate
) -> float:
    """One sweep, in which `target` must be played and pays more. Return the residuals' span."""
    states, least, most = range(len(iterate.bias)), np.inf, -np.inf
    _sweep(rows, rows.state_ptr, states, iterate)
    iterate.q[target] += extra_reward
    iterate.greedy[target_state] = target
    iterate.residual[target_state] = iterate.q[target] - iterate.bias[target_state]
    for residual in iterate.residual:
        least, most = min(least, residual), max(most, residual)
    damped_step(iterate, states, _DAMPING, iterate.residual[rows.start])
    return most - least


@leaf
def _advance(rows: EmpiricalRows, policy: Ints, law: Floats, following: Floats) -> float:
    """Move `law` one step under the policy, overwriting `following`. Return the distance moved."""
    for state in range(len(law)):
        following[state] = 0.0
    for state in range(len(law)):
        pair = policy[state]
        flow = law[state] * rows.weight[pair]
        following[rows.start] += flow
        for entry in range(np.uint64(rows.indptr[pair]), np.uint64(rows.indptr[pair + 1])):
            following[np.uint32(rows.successors[entry])] += flow * rows.counts[entry]
    moved = 0.0
    for state in range(len(law)):
        moved += abs(following[state] - law[state]) / 2
        law[state] += _DAMPING * (following[state] - law[state])
    return moved
