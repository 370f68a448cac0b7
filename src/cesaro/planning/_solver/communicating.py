"""The planner's core, for groups of states in each of which the optimal gain is constant.

Gauss-Seidel sweeps take turns with exact evaluations of the current policy, and each gets as much
counted work as the other. The answer is accepted on its Bellman residual alone, so nothing here
needs to be trusted but `bound_gains`. When rounding hides the residual, the bias found so far is
folded into the rewards and the search goes on for what is left.
"""

import math
import zlib
from functools import cached_property

import numpy as np

from cesaro._numerics.linear_solver import Equations, OverBudget, SolverState, occupancy
from cesaro._numerics.precision import Precision, PrecisionLost
from cesaro._numerics.sparse_rows import DoubleDouble, SparseRows, advantages, argmax_per_row
from cesaro._numerics.strong_components import state_sccs
from cesaro._util.arrays import Floats, Ints, row_indices
from cesaro.chains.poisson import departures
from cesaro.planning._solver.block_policy_iteration import (
    LEAK,
    RARE,
    TRAPPED,
    improvement,
    iterate_policies,
)
from cesaro.planning._solver.gauss_seidel import (
    CHOOSE,
    TIMED,
    UPDATE,
    SolverIterate,
    backward_search_policy,
    bound_gains,
    drifts,
    initial_values,
    sweep_until_converged,
)
from cesaro.planning._solver.quotient import PairSelection, quotient
from cesaro.planning._solver.relative_value_iteration import relative_value_iteration
from cesaro.planning._solver.types import GainBounds, Tolerance
from cesaro.planning.structure.end_components import Predecessors, predecessors

_MOST_ANCHORS = 6
_CHUNK = 10**8
"""The most work in one call of a kernel, which Ctrl-C must wait for."""


def solve_communicating(
    rows: SparseRows, reward: Floats, groups: Ints, target: Tolerance, precision: Precision,
    start: Ints | None = None,
) -> GainBounds:  # fmt: skip
    """Solve communicating models laid side by side, from the policy `start` if there is one."""
    best = argmax_per_row(reward, rows.state_ptr[groups])
    anchor = rows.state_ptr.searchsorted(best, "right") - 1
    search = _Search(rows, reward, groups, anchor, precision)
    search.now.gain[:] = reward[best]
    if start is None:
        start = search.route()
        start[anchor] = best
    search.now.choice[:] = start
    return search.run(target)


def solve_shortest_path(
    rows: SparseRows, reward: Floats, target: Tolerance, precision: Precision,
    start: Ints | None = None, *, end: int = -1, bounds: Ints | None = None,
) -> GainBounds:  # fmt: skip
    """The greatest total reward until the state `end`, which absorbs and pays nothing.

    Every state must be able to get there, and no policy may gain by staying away for ever.
    `bounds`, if known, cuts the states into runs that lead to no later run. `start` is a policy
    that gets there.
    """
    n = rows.n_states
    search = _Search(rows, reward, np.array([0, n]), np.array([end % n]), precision, stopped=True)
    if bounds is None:
        _, search.order, bounds, _ = state_sccs(*rows[:3])
    search.bounds = bounds
    if start is not None or len(bounds) <= n:
        search.now.choice[:] = search.route() if start is None else start
    return search.run(target)


class _Search:
    def __init__(
        self, rows: SparseRows, reward: Floats, groups: Ints, anchor: Ints, precision: Precision,
        stopped: bool = False,
    ) -> None:  # fmt: skip
        n, zeros = rows.n_states, precision.zeros
        self.rows, self.groups, self.precision, self.stopped = rows, groups, precision, stopped
        self.reward = self.first_reward = reward
        group = row_indices(groups) if len(anchor) > 1 else np.zeros(n, np.int64)
        choice = rows.state_ptr[:-1].copy()
        self.now = SolverIterate(group, anchor, zeros(len(anchor)), zeros(n), zeros(n), choice)
        self.order, self.bounds = np.arange(n), groups
        self.folded: DoubleDouble | None = None
        self.sweep_work = 2 * (len(rows.data) + 2 * len(reward) + 4 * n)
        self.effort = SolverState(patient=False)

    @cached_property
    def into(self) -> Predecessors:
        return predecessors(*self.rows[:3])

    def route(self) -> Ints:
        """Order the states by their distance to the anchors; return a policy that goes there."""
        depth, choice = np.full(len(self.order), -1), np.empty_like(self.order)
        label = self.now.group
        if self.stopped:
            label = np.empty_like(label)
            label[self.order] = row_indices(self.bounds)
        places = label, self.bounds.copy(), self.order
        self.precision.run(backward_search_policy)(
            self.rows, self.into, self.now.anchor, *places, depth, choice
        )
        return choice

    def run(self, target: Tolerance) -> GainBounds:
        """Improve the estimate until it is certified."""
        if self.precision.digits:
            return self._alternate(target)
        problem = self.rows, self.reward
        if iterate_policies(*problem, self.order, self.bounds, self.now, target.aim, self.stopped):
            found = self._certify()
            return found if found.width <= target.need else self._alternate(target)
        # Elimination fills in most where mixing is fastest, so value iteration gets another try.
        if not self.stopped and (
            quick := relative_value_iteration(
                *problem, self.groups, target, self.precision, patient=True
            )
        ):
            return quick
        return self._descend(target)

    def _descend(self, target: Tolerance) -> GainBounds:
        """Sweep outward from the anchors, on a copy whose states lie in memory in that order.

        If the policy turns its back on an anchor, start again from a better one.
        """
        now, n, precision = self.now, len(self.order), self.precision
        keep, stops = np.ones(len(self.reward), np.bool_), np.zeros(n, np.bool_)
        for attempt in range(_MOST_ANCHORS):
            pairs, place = self.route(), np.empty(n, np.int64)
            place[self.order] = np.arange(n)
            taken = PairSelection(keep, self.reward, precision.zeros(n), pairs)
            rows, reward, origin, start = quotient(self.rows, taken, place, stops, precision)
            copy = _Search(rows, reward, self.groups, place[now.anchor], precision, self.stopped)
            copy.bounds, copy.now.gain[:], copy.now.choice[:] = self.bounds, now.gain, start
            initial_values(rows, copy.reward, copy.order, np.zeros(n, np.int64), copy.now)
            if attempt:
                copy.now.bias[:] = (now.bias - now.bias[now.anchor][now.group])[self.order]
            found = copy._sweep_while_drawn(target.aim, movable=attempt + 1 < _MOST_ANCHORS)
            if found or (copy.now.anchor == place[now.anchor]).all():
                break
            now.gain[:], now.bias[:] = copy.now.gain, copy.now.bias[place]
            now.anchor[:] = self.order[copy.now.anchor]
        found = found or copy._alternate(target)
        bias = DoubleDouble(found.bias.high[place], found.bias.low[place])
        return found._replace(bias=bias, choice=origin[found.choice[place]], time=found.time[place])

    def _sweep_while_drawn(self, aim: float, movable: bool) -> GainBounds | None:
        """Sweep for a while, or until the time to an anchor keeps growing: then move that one."""
        now, cycle = self.now, np.full(len(self.now.anchor), np.inf)
        # No elimination of a mesh costs less than about sqrt(n) sweeps.
        for batch in range(1, max(9, math.isqrt(len(self.order)) // 20)):
            if found := self._sweep_until(15 * self.sweep_work, aim, adapt=True):
                return found
            self.effort.budget += 8 * self.sweep_work
            before, cycle = cycle, 1 + self._after_anchors(now.time)
            if movable and not self.stopped and (lost := cycle > before * (1 + 0.5 / batch)).any():
                moves, peak = self.rows.moves(now.choice), argmax_per_row(now.bias, self.groups)
                visits = occupancy(moves, peak, 40)
                busiest = argmax_per_row(visits, self.groups)
                if (lost := lost & (visits[busiest] > 10 * visits[now.anchor])).any():
                    np.copyto(now.anchor, busiest, where=lost)
                    break
        return None

    def _alternate(self, target: Tolerance) -> GainBounds:
        aim, now = target.aim, self.now
        seen: set[int] = set()
        narrowest, strikes, idle, adapt = np.inf, 0, 0, True
        for number in range(1000 + len(self.order)):
            try:
                self._evaluate(aim)
            except OverBudget:
                if found := self._sweep_until(self.effort.budget, aim, adapt):
                    return found
                self.effort.increase()
                continue
            mark = zlib.crc32(now.choice.data)
            repeated, adapt = mark in seen, False
            seen.add(mark)
            if not repeated:
                mode = improvement(number)
                changes, moved, _ = self._relax(1, aim, mode)
                noise = 1000 * self.precision.eps * np.abs(now.bias).max()
                idle += moved <= noise
                if changes and (moved > aim or mode == CHOOSE) and idle < 20:
                    work = 0 if mode == CHOOSE else self.effort.spent // 4
                    if found := self._sweep_until(work, aim, adapt=False):
                        return found
                    continue
            found = self._certify()
            if (width := found.width) <= target.need:
                return found
            strikes += not 2 * width < narrowest
            if strikes > 2 or self.precision.digits or not np.abs(now.bias).max() < 1e30:
                break
            narrowest, idle = min(narrowest, width), 0
            seen.clear()
            self._fold(found.bias)
        raise PrecisionLost("the bounds on the gain do not meet")

    def _relax(self, repeats: int, aim: float, mode: int) -> tuple[int, float, int]:
        sweep, eps = self.precision.run(sweep_until_converged), self.precision.eps
        state = self.rows, self.reward, self.order, self.bounds, self.now
        return sweep(*state, repeats, mode, aim, eps)

    def _sweep_until(self, work: int, aim: float, adapt: bool) -> GainBounds | None:
        """Sweep for about this much work, and return the estimate if that certifies it."""
        n, goal, mode = len(self.order), aim, TIMED if adapt and not self.stopped else UPDATE
        visits = n * (work // self.sweep_work)
        while visits > 0:
            repeats = max(1, min(visits // n, _CHUNK // self.sweep_work))
            _, moved, made = self._relax(repeats, goal, mode)
            visits -= max(made, n)
            if moved <= goal / 2:
                found = self._certify()
                if found.width <= aim:
                    return found
                goal /= 4
        return None

    def _certify(self) -> GainBounds:
        now, precision = self.now, self.precision
        lower = precision.array(np.full(len(now.gain), np.inf))
        upper = -lower
        precision.run(bound_gains)(self.rows, self.reward, now, precision.eps, lower, upper)
        bias = DoubleDouble(now.bias.copy(), precision.zeros(len(now.bias)))
        if self.folded:
            bias = self.folded.plus(now.bias)
            slack = 64 * precision.eps**2 * np.abs(bias.high).max()
            lower, upper = lower - slack, upper + slack
        gain = np.minimum(np.maximum(now.gain, lower), upper)
        return GainBounds(gain, lower, upper, bias, now.choice, now.time)

    def _fold(self, bias: DoubleDouble) -> None:
        """Move the bias into the rewards, which changes no policy's gain."""
        self.folded, zero = bias, self.precision.zeros(len(bias.high))
        self.reward = advantages(self.rows, self.first_reward, zero, bias, self.precision)[0]
        self.now.bias[:] = 0

    def _evaluate(self, aim: float) -> None:
        """Make the estimate exact for the current policy, once that is led to its best class.

        A tiny leak keeps every number finite. States that only the leak frees are *trapped*.
        """
        now, precision = self.now, self.precision
        for attempt in range(4):
            equations, cycle = self._solve_policy()
            trapped = now.time > precision.power(TRAPPED)
            sizes = self.groups[1:] - self.groups[:-1]
            rare = cycle > RARE * sizes
            if attempt == 3 or not (trapped.any() or rare.any()):
                return
            anchor = now.anchor.copy()
            if not self.stopped:
                lure = argmax_per_row(np.where(trapped, now.bias, 0), self.groups)
                better = trapped[lure] & (now.bias[lure] > aim * now.time[lure] / 8) & ~rare
                start = np.where(rare, anchor, lure)
                flow = departures(self.rows.moves(now.choice), start, precision)
                flow[start] += 1
                visits = equations.solve(flow, transposed=True)
                np.copyto(now.anchor, argmax_per_row(visits, self.groups), where=rare | better)
            del equations
            moved = now.anchor != anchor
            homeward = self.route()
            # States trapped under an old anchor may well lead to the new one.
            trapped &= ~moved[now.group] & (homeward != now.choice)
            if not self.stopped:
                trapped[now.anchor] = False
            if not (moved.any() or trapped.any()):
                return
            np.copyto(now.choice, homeward, where=trapped)

    def _solve_policy(self) -> tuple[Equations, Floats]:
        """Solve for the time and the reward until the anchors; give the length of a return, too."""
        now, precision = self.now, self.precision
        moves = self.rows.moves(now.choice, now.anchor)
        equations = Equations(moves, precision.power(LEAK), precision, self.effort)
        steps, paid = precision.zeros(len(now.bias)) + 1, self.reward[now.choice]
        steps[now.anchor] = 0
        time = equations.solve(steps, guess=now.time)
        cycle = 1 + self._after_anchors(time)
        for _ in range(2):
            surplus = paid - now.gain[now.group]
            first = surplus[now.anchor]
            surplus[now.anchor] = 0
            bias = equations.solve(surplus, guess=now.bias)
            change = (first + self._after_anchors(bias)) / cycle
            correction = change[now.group] * time
            now.gain[:], now.bias[:], now.time[:] = now.gain + change, bias - correction, time
            if not np.abs(correction).max() > 64 * np.abs(now.bias).max():
                break
        return equations, cycle

    def _after_anchors(self, values: Floats) -> Floats:
        """The expected value one step after each anchor, for values that are 0 in the anchors."""
        return drifts(self.rows, self.now.anchor, self.now.choice, values, self.precision)
