"""The diameter.

Most targets are never solved. The times to one target, plus the time from it to a neighbour, bound
the times to that neighbour from above, and a few sweeps usually push that bound below the longest
time known.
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
_TRAIL = 2**23
"""How many bounds are kept, so that the walk can go back from a dead end."""
_ROUND_UP = 1 + 1e-15


class Farthest(NamedTuple):
    """The diameter, and a source and a target that attain it."""

    time: float
    source: int
    target: int


def diameter(mdp: MDP, *, budget: float = DEFAULT_BUDGET) -> float:
    """D, the largest over distinct states s, s' of the least expected time from s to s'.

    This is the definition of Jaksch, Ortner and Auer (2010). It is 0 for a single state, inf unless
    the model communicates, and otherwise right to a relative 1e-9.

    Args:
        mdp: The model.
        budget: About how many seconds it may take. Past that, it raises `BudgetError`.
    """
    return farthest_pair(mdp, budget=budget).time


def farthest_pair(mdp: MDP, *, budget: float = DEFAULT_BUDGET) -> Farthest:
    """The `diameter`, with a pair of states that attains it."""
    check_model(mdp)
    limit = Budget("the diameter", budget)
    known = mdp.derived(_memo)
    if not known:
        known.append(_search(mdp, limit))
    return known[0]


def _memo(mdp: MDP) -> list[Farthest]:
    return []


def _search(mdp: MDP, budget: Budget) -> Farthest:
    communicating = verdict(mdp, "communicating")
    if not communicating.holds:
        return Farthest(math.inf, communicating.states[1], communicating.states[0])
    best = Farthest(0.0, 0, 0)
    if mdp.n_states == 1:
        return best
    walk = _Walk(mdp, budget)
    target = 0
    while target >= 0:
        times = optimal_hitting_times(mdp, target, budget).times
        times[target], walk.pending[target] = 0, False
        source = int(times.argmax())
        if math.isinf(times[source]):
            raise ConvergenceError("the diameter is finite, but over 1e308")
        if times[source] > best.time * (1 + ACCURACY):
            best = Farthest(float(times[source]), source, target)
            if walk.pending[source]:  # A far source is likely to be a far target too.
                target = source
                continue
        target = walk.rule_out(times, target, best.time * (1 + ACCURACY))
    return best


class _Walk:
    """Goes from target to neighbouring target, and rules out those that cannot be the farthest."""

    def __init__(self, mdp: MDP, budget: Budget) -> None:
        self.mdp, self.budget = mdp, budget
        self.step_cost = sweep_cost(mdp.n_states / 2)
        self.sweep_cost = sweep_cost(len(mdp.data) + mdp.n_pairs)
        budget.expect(mdp.n_states * self.step_cost)
        self.exits = outflows(rows_of(mdp))
        self.pending = np.ones(mdp.n_states, bool)
        self.trail: deque[tuple[int, Floats]] = deque(maxlen=_TRAIL // mdp.n_states + 1)
        self.rest = self.resting = 0  # Where sweeps keep failing, they are tried less and less.

    def rule_out(self, times: Floats, target: int, ceiling: float) -> int:
        """From the times to one target, the next that needs solving, or -1 if none is left."""
        rows, pending, trail, fruitful = rows_of(self.mdp), self.pending, self.trail, False
        self.resting -= 1
        trail.append((target, times))
        while trail:
            self._forecast()
            self.budget.spend(self.step_cost)
            times = np.empty_like(times)
            target = _step_aside(rows, *trail[-1], pending, times)
            if target < 0:
                trail.pop()
                continue
            if times.max() > ceiling:
                if self.resting > 0:
                    return target
                order = _outward(self.mdp, target)
                sweeps = _lower(rows, self.exits, times, order, np.empty_like(times), ceiling)
                self.budget.spend((2 + abs(sweeps)) * self.sweep_cost)
                if sweeps < 0:
                    self.resting = self.rest = 0 if fruitful else 2 * self.rest + 1
                    return target
            pending[target], fruitful = False, True
            trail.append((target, times))
        return int(pending.argmax()) if pending.any() else -1

    def _forecast(self) -> None:
        """Give up early if, even at four times the pace so far, the rest would not fit."""
        if (spent := self.budget.spent) > self.budget.total / 5:
            left = int(np.count_nonzero(self.pending))
            self.budget.expect(spent * left / (len(self.pending) - left) / 4)


def _outward(mdp: MDP, target: int) -> Ints:
    """The states in order of how many transitions lie between them and the target."""
    n_states = mdp.n_states
    label, order, depth, choice = np.zeros((4, n_states), np.int64)
    depth -= 1
    places = label, np.zeros(1, np.int64), order
    backward_search_policy(
        rows_of(mdp), mdp.derived(reversed_transitions), np.array([target]), *places, depth, choice
    )
    return order


@leaf
def _step_aside(rows: SparseRows, target: int, times: Floats, pending: Bools, out: Floats) -> int:
    """Turn bounds on the times to `target` into bounds for a pending successor, or return -1.

    To get there from `target`, play one action, and come back whenever it leads elsewhere.
    """
    state_ptr, indptr, indices, data = rows
    nearest, detour = -1, np.inf
    for pair in range(state_ptr[target], state_ptr[target + 1]):
        attempt = _after(rows, pair, times)
        for entry in range(indptr[pair], indptr[pair + 1]):
            back = data[entry] * times[indices[entry]]
            time = (attempt * _ROUND_UP - back) / data[entry]
            if pending[indices[entry]] and time < detour:
                nearest, detour = indices[entry], time
    if nearest >= 0:
        for state in range(len(times)):
            out[state] = times[state] + detour
        out[nearest] = 0
    return nearest


@leaf
def _lower(
    rows: SparseRows, exits: Floats, times: Floats, order: Ints, strides: Floats, ceiling: float
) -> int:
    """Sweep outward until no bound exceeds `ceiling`. Counts the sweeps, negative if they fail.

    A state's stride is the expected number of steps that one sweep looks ahead from it. If every
    bound fell by m strides or more, they all exceed the truth by a factor of 1 + m, and are divided
    by it. On a model that mixes quickly, that is nearly all of their error.
    """
    for sweep in range(1, _MOST_SWEEPS + 1):
        for state in range(len(strides)):
            strides[state] = 0.0
        fall, excess = 0.0, np.inf
        for place in range(1, len(order)):
            state = order[place]
            before = least = times[state]
            times[state], chosen = 0.0, -1  # The 0 leaves out the self-loop.
            for pair in range(rows.state_ptr[state], rows.state_ptr[state + 1]):
                total = _after(rows, pair, times) * _ROUND_UP
                if total < least * exits[pair]:
                    least, chosen = total / exits[pair], pair
            times[state], fall = least, max(fall, before - least)
            if chosen < 0:
                excess = 0.0
            elif excess > 0:
                strides[state] = _after(rows, chosen, strides) / exits[chosen]
                excess = min(excess, (before - least * _ROUND_UP) / strides[state])
        longest = 0.0
        for state in range(len(times)):
            if excess > 0:
                times[state] = (times[state] + excess * strides[state]) / (1 + excess) * _ROUND_UP
            longest = max(longest, times[state])
        if longest <= ceiling:
            return sweep
        if longest - ceiling > fall * (_MOST_SWEEPS - sweep) and not excess > 0:
            break
    return -sweep


@leaf
def _after(rows: SparseRows, pair: int, times: Floats) -> float:
    """One step of this pair, plus the time that remains after it."""
    total = 1.0
    for entry in range(unsigned(rows.indptr[pair]), unsigned(rows.indptr[pair + 1])):
        total += rows.data[entry] * times[unsigned(rows.indices[entry])]
    return total
