"""The diameter of an MDP (Jaksch, Ortner and Auer, 2010, definition 1).

    D = max over states s != s' of  the least expected time from s to s'

Each target s' is a shortest path problem, but most targets are never solved. The times to one
target, plus the time from it to a neighbour, are upper bounds on the times to that neighbour. A few
Gauss-Seidel sweeps usually lower those bounds below the longest time known, which rules it out.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from cesaro._numerics.sparse_rows import SparseRows, outflows, unsigned
from cesaro._util.arrays import Bools, Floats, Ints
from cesaro._util.budget import DEFAULT_BUDGET, Budget, sweep_cost
from cesaro.chains.chain import rows_of
from cesaro.compiling import leaf
from cesaro.errors import ConvergenceError
from cesaro.model import MDP, check_model
from cesaro.planning._solver.gauss_seidel import backward_search_policy
from cesaro.planning.structure.classification import verdict
from cesaro.planning.structure.closed_sets import reversed_transitions
from cesaro.planning.structure.hitting_times import ACCURACY, optimal_hitting_times

_MOST_SWEEPS = 60
_STACK_ENTRIES = 2**23
"""How many upper bounds are stored, for backtracking from a target with no pending neighbour."""
_ROUND_UP = 1 + 1e-15


class Farthest(NamedTuple):
    """The diameter, and a source and a target that attain it."""

    time: float
    source: int
    target: int


def diameter(mdp: MDP, *, budget: float = DEFAULT_BUDGET) -> float:
    """D, the largest over distinct states s, s' of the least expected time from s to s'.

    This is the definition of Jaksch, Ortner and Auer (2010). It is 0 for a single state, inf unless
    the model communicates, and otherwise right to a relative 1e-9. With durations or rates, it
    is in units of time.

    Args:
        mdp: The model.
        budget: About how many seconds it may take. Past that, it raises `BudgetError`.
    """
    return farthest_pair(mdp, budget=budget).time


def farthest_pair(mdp: MDP, *, budget: float = DEFAULT_BUDGET) -> Farthest:
    """The `diameter`, with a pair of states that attains it."""
    check_model(mdp)
    limit = Budget("the diameter", budget)
    known = mdp.derived(_result_cache)
    if not known:
        steps, source, target = _search(mdp, limit)
        known.append(Farthest(steps * mdp.time_step, source, target))
    return known[0]


def _result_cache(mdp: MDP) -> list[Farthest]:
    """A list that `MDP.derived` keeps with the model, to hold the result for any later budget."""
    return []


def _search(mdp: MDP, budget: Budget) -> Farthest:
    communicating = verdict(mdp, "communicating")
    if not communicating.holds:
        return Farthest(math.inf, communicating.states[1], communicating.states[0])
    best = Farthest(0.0, 0, 0)
    if mdp.n_states == 1:
        return best
    pruning = _TargetPruning(mdp, budget)
    target = 0
    while target >= 0:
        times = optimal_hitting_times(mdp, target, budget).times
        times[target], pruning.pending[target] = 0, False
        source = int(times.argmax())
        if math.isinf(times[source]):
            raise ConvergenceError("the diameter is finite, but over 1e308")
        if times[source] > best.time * (1 + ACCURACY):
            best = Farthest(float(times[source]), source, target)
            if pruning.pending[source]:  # A far source is likely to be a far target too.
                target = source
                continue
        target = pruning.rule_out(times, target, best.time * (1 + ACCURACY))
    return best


class _TargetPruning:
    """A depth-first search over neighbouring targets, ruling out those that cannot be farthest."""

    def __init__(self, mdp: MDP, budget: Budget) -> None:
        self.mdp, self.budget = mdp, budget
        self.step_cost = sweep_cost(mdp.n_states / 2)
        self.sweep_cost = sweep_cost(len(mdp.data) + mdp.n_pairs)
        budget.expect(mdp.n_states * self.step_cost)
        self.exits = outflows(rows_of(mdp))
        self.pending = np.ones(mdp.n_states, bool)
        self.stack: deque[tuple[int, Floats]] = deque(maxlen=_STACK_ENTRIES // mdp.n_states + 1)
        self.backoff = self.skips_left = 0  # Sweeps that keep failing are tried less and less.

    def rule_out(self, times: Floats, target: int, threshold: float) -> int:
        """Rule out targets whose times are all within `threshold`, starting from a solved `target`.

        Returns the next target that has to be solved exactly, or -1 if none is left.
        """
        rows, pending, stack, ruled_out = rows_of(self.mdp), self.pending, self.stack, False
        self.skips_left -= 1
        stack.append((target, times))
        while stack:
            self._check_pace()
            self.budget.spend(self.step_cost)
            times = np.empty_like(times)
            target = _bound_neighbour(rows, *stack[-1], pending, times)
            if target < 0:
                stack.pop()
                continue
            if times.max() > threshold:
                if self.skips_left > 0:
                    return target
                order = _order_by_distance(self.mdp, target)
                sweeps = _tighten(rows, self.exits, times, order, np.empty_like(times), threshold)
                self.budget.spend((2 + abs(sweeps)) * self.sweep_cost)
                if sweeps < 0:
                    self.skips_left = self.backoff = 0 if ruled_out else 2 * self.backoff + 1
                    return target
            pending[target], ruled_out = False, True
            stack.append((target, times))
        return int(pending.argmax()) if pending.any() else -1

    def _check_pace(self) -> None:
        """Raise early if the pending targets would not fit at even four times the pace so far."""
        if (spent := self.budget.spent) > self.budget.total / 5:
            left = int(np.count_nonzero(self.pending))
            self.budget.expect(spent * left / (len(self.pending) - left) / 4)


def _order_by_distance(mdp: MDP, target: int) -> Ints:
    """The states in order of how many transitions lie between them and the target."""
    n_states = mdp.n_states
    label, order, depth, choice = np.zeros((4, n_states), np.int64)
    depth -= 1
    places = label, np.zeros(1, np.int64), order
    into = mdp.derived(reversed_transitions)
    backward_search_policy(rows_of(mdp), into, np.array([target]), *places, depth, choice)
    return order


@leaf
def _bound_neighbour(
    rows: SparseRows, target: int, times: Floats, pending: Bools, out: Floats
) -> int:
    """Write upper bounds on the times to a pending successor of `target`, and return it, or -1.

    `times` bounds the times to `target`. The policy behind the new bounds goes to `target`, plays
    one action there, and returns to `target` whenever that action leads elsewhere.
    """
    state_ptr, indptr, indices, data = rows
    nearest, extra_time = -1, np.inf
    for pair in range(state_ptr[target], state_ptr[target + 1]):
        attempt = _lookahead(rows, pair, times)
        for entry in range(indptr[pair], indptr[pair + 1]):
            back = data[entry] * times[indices[entry]]
            time = (attempt * _ROUND_UP - back) / data[entry]
            if pending[indices[entry]] and time < extra_time:
                nearest, extra_time = indices[entry], time
    if nearest >= 0:
        for state in range(len(times)):
            out[state] = times[state] + extra_time
        out[nearest] = 0
    return nearest


@leaf
def _tighten(
    rows: SparseRows, exits: Floats, times: Floats, order: Ints, horizons: Floats, threshold: float
) -> int:
    """Lower the upper bounds `times` by Gauss-Seidel sweeps, until none exceeds `threshold`.

    Returns the number of sweeps, negated if they did not suffice. A state's horizon is the expected
    number of steps that one sweep looks ahead from it. If every bound fell by m horizons or more,
    they all exceed the truth by a factor of 1 + m, and are divided by it. On a model that mixes
    quickly, that removes nearly all of their error.
    """
    for sweep in range(1, _MOST_SWEEPS + 1):
        for state in range(len(horizons)):
            horizons[state] = 0.0
        fall, excess = 0.0, np.inf
        for place in range(1, len(order)):
            state = order[place]
            before = least = times[state]
            times[state], chosen = 0.0, -1  # The 0 leaves out the self-loop.
            for pair in range(rows.state_ptr[state], rows.state_ptr[state + 1]):
                total = _lookahead(rows, pair, times) * _ROUND_UP
                if total < least * exits[pair]:
                    least, chosen = total / exits[pair], pair
            times[state], fall = least, max(fall, before - least)
            if chosen < 0:
                excess = 0.0
            elif excess > 0:
                horizons[state] = _lookahead(rows, chosen, horizons) / exits[chosen]
                excess = min(excess, (before - least * _ROUND_UP) / horizons[state])
        longest = 0.0
        for state in range(len(times)):
            if excess > 0:
                times[state] = (times[state] + excess * horizons[state]) / (1 + excess) * _ROUND_UP
            longest = max(longest, times[state])
        if longest <= threshold:
            return sweep
        if longest - threshold > fall * (_MOST_SWEEPS - sweep) and not excess > 0:
            break
    return -sweep


@leaf
def _lookahead(rows: SparseRows, pair: int, times: Floats) -> float:
    """``1 + p @ times`` for one pair: its own step, plus the expected time that remains."""
    total = 1.0
    for entry in range(unsigned(rows.indptr[pair]), unsigned(rows.indptr[pair + 1])):
        total += rows.data[entry] * times[unsigned(rows.indices[entry])]
    return total
