"""Where OSP's best policy is likely to be, judged from the empirical MDP.

A path ends when it comes to a pair whose N observations are spent. If the policy's stationary law
is μ and that pair is in state s, the path is about ``(N + 1) / μ(s)`` steps long, and its mean
reward is about the policy's gain g. So the best index of a path that ends there is about the most
that a policy can make of

    g + width * sqrt(μ(s) / (N + 1)).

That is concave in the policy's occupancy. Its best policies are gain-optimal once the pair's reward
is raised by the derivative, ``width / (2 sqrt(μ(s) (N + 1)))``, and they *steer* towards s.

The empirical MDP gives each pair one more transition, to the paths' start. It stands for the end
of a path, defines the pairs never played, and leaves every policy with one closed class.
"""

from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics, seen_rows

_SWEEPS = 6, 40
_ENTRIES = 2**15
"""A pair's problem gets as many sweeps as read this many entries, within the range above."""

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
    """For each pair, the latest solution of its problem, from which the next one starts.

    The solutions are only proposals, so they are not certified, and the work on each is capped.
    """

    def __init__(self, problem: Problem) -> None:
        self.state = problem.pair_state
        self.bias = np.zeros((problem.n_pairs, problem.n_states))
        self.law = np.full(self.bias.shape, 1 / problem.n_states)
        self.gain = np.ones(problem.n_pairs)

    def estimates(self, rows: EmpiricalRows, width: float) -> Floats:
        """For each pair, the index of a path that ends there, by the latest solution."""
        share: Floats = self.law[np.arange(len(self.gain)), self.state]
        return self.gain + width * np.sqrt(share * rows.weight)

    def towards(self, pair: int, rows: EmpiricalRows, width: float) -> tuple[Ints, Floats]:
        """Solve one pair's problem. Return the policy, and what playing each pair would cost it."""
        bias, law, state = self.bias[pair], self.law[pair], int(self.state[pair])
        policy, gaps = np.empty(len(bias), np.int32), np.empty(len(self.gain))
        self.gain[pair] = _steer(
            rows, pair, state, width, bias, law, policy, gaps, np.empty(len(bias))
        )
        return policy, gaps * law[self.state]


@leaf
def _steer(
    rows: EmpiricalRows,
    target: int,
    target_state: int,
    width: float,
    bias: Floats,
    law: Floats,
    policy: Ints,
    gaps: Floats,
    scratch: Floats,
) -> float:
    """Take turns at a step of value iteration and a step of the law. Return the gain."""
    n_sweeps = _ENTRIES // (len(rows.counts) + 2 * len(rows.reward))
    for _ in range(min(max(n_sweeps, _SWEEPS[0]), _SWEEPS[1])):
        share = max(law[target_state], 1e-9)
        bonus = width * np.sqrt(share * rows.weight[target])
        unsettled = _improve(rows, target, bonus / (2 * share), bias, policy, gaps, scratch)
        moved = _advance(rows, policy, law, scratch)
        unsettled += moved + bonus * abs(law[target_state] / share - 1)
        if unsettled < _TOLERANCE * bonus:
            break
    gain = 0.0
    for state in range(len(law)):
        gain += law[state] * rows.reward[policy[state]]
    return gain


@leaf
def _improve(
    rows: EmpiricalRows,
    target: int,
    prize: float,
    bias: Floats,
    policy: Ints,
    gaps: Floats,
    change: Floats,
) -> float:
    """One sweep, in which `target` is forced and pays `prize` more. Return the change's span."""
    least, most = np.inf, -np.inf
    for state in range(len(bias)):
        best = -np.inf
        for pair in range(rows.state_ptr[state], rows.state_ptr[state + 1]):
            total = bias[rows.start]
            for entry in range(np.uint64(rows.indptr[pair]), np.uint64(rows.indptr[pair + 1])):
                total += rows.counts[entry] * bias[np.uint32(rows.successors[entry])]
            gaps[pair] = rows.reward[pair] + total * rows.weight[pair]
            if gaps[pair] > best:
                best, policy[state] = gaps[pair], pair
        if rows.state_ptr[state] <= target < rows.state_ptr[state + 1]:
            gaps[target] += prize
            best, policy[state] = gaps[target], target
        for pair in range(rows.state_ptr[state], rows.state_ptr[state + 1]):
            gaps[pair] = best - gaps[pair]
        change[state] = best - bias[state]
        least, most = min(least, change[state]), max(most, change[state])
    for state in range(len(bias)):
        bias[state] += _DAMPING * (change[state] - change[rows.start])
    return most - least


@leaf
def _advance(rows: EmpiricalRows, policy: Ints, law: Floats, following: Floats) -> float:
    """Move `law` one step under the policy. Return the total variation of the step."""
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
