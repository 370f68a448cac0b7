"""Communicating MDPs and stochastic shortest paths, by policy iteration mixed with value iteration.

Both problems ask for a solution of the optimality equation (Puterman, sections 7.2 and 9.5)::

    gain + bias(s) = max over actions of (reward + P bias),    bias(reference) = 0

In a shortest-path problem the reference state absorbs, and the gain is 0. Gauss-Seidel sweeps
alternate with exact policy evaluations, and both get the same amount of work. A result is accepted
on its Bellman residual alone, so its correctness rests only on `bound_gains`. If the bias is so
large that rounding hides the residual, the rewards are shaped with that bias as a potential, and
the iteration goes on for a correction.
"""

import math
import zlib
from functools import cached_property

import numpy as np

from cesaro._numerics.bellman_residuals import advantages, drifts
from cesaro._numerics.double_double import DoubleDouble
from cesaro._numerics.linear_solver import Equations, SolverHistory, WorkLimitReached, occupancy
from cesaro._numerics.precision import Precision, PrecisionLost
from cesaro._numerics.sparse_rows import SparseRows, argmax_per_row
from cesaro._numerics.strong_components import state_sccs
from cesaro._util.arrays import Floats, Ints, row_indices
from cesaro._util.budget import charge
from cesaro.chains.poisson import departures
from cesaro.planning._solver.block_policy_iteration import (
    LEAK,
    RARE,
    TRAPPED,
    iterate_policies,
    sweep_mode,
)
from cesaro.planning._solver.gauss_seidel import (
    POLICY_ONLY,
    WITH_BIAS,
    WITH_TIMES,
    SolverIterate,
    backward_search_policy,
    bound_gains,
    initial_values,
    sweep_until_converged,
)
from cesaro.planning._solver.quotient import PairSelection, quotient
from cesaro.planning._solver.relative_value_iteration import relative_value_iteration
from cesaro.planning._solver.types import LARGE, GainBounds, Tolerance
from cesaro.planning.structure.end_components import Predecessors, predecessors

_MOST_REFERENCES = 6
_WORK_PER_CALL = 10**8
"""The most multiply-adds in one call of a kernel, which cannot be interrupted."""


def solve_communicating(
    rows: SparseRows, reward: Floats, groups: Ints, tolerance: Tolerance, precision: Precision,
    start: Ints | None = None,
) -> GainBounds:  # fmt: skip
    """Solve several communicating models at once, from the policy `start` if one is given.

    Model i consists of the states ``groups[i]:groups[i + 1]``.
    """
    best = argmax_per_row(reward, rows.state_ptr[groups])
    reference = rows.state_ptr.searchsorted(best, "right") - 1
    iteration = _HybridIteration(rows, reward, groups, reference, precision)
    iteration.now.gain[:] = reward[best]
    if start is None:
        start = iteration.policy_to_reference()
        start[reference] = best
        large = rows.n_states > 3 * LARGE and not precision.digits
        if large and iteration.depth < 3 * math.log2(rows.n_states):
            # Where all states are near each other, value iteration soon finds a good policy.
            problem = rows, reward, groups, tolerance, precision
            if found := relative_value_iteration(*problem, policy=start):
                return found
    iteration.now.choice[:] = start
    return iteration.run(tolerance)


def solve_shortest_path(
    rows: SparseRows, reward: Floats, tolerance: Tolerance, precision: Precision,
    start: Ints | None = None, *, end: int = -1, bounds: Ints | None = None,
    guess: Floats | None = None,
) -> GainBounds:  # fmt: skip
    """Maximize the expected total reward until the state `end`, which absorbs and pays nothing.

    Every state must be able to reach `end`, and no policy may earn a positive gain by avoiding it.
    `start` is a policy that reaches `end`. `bounds`, if given, cuts the states into consecutive
    blocks such that no transition leads to a later block. The totals are returned as the bias.
    `guess` holds totals that are nearly optimal, and that `start` earns.
    """
    n = rows.n_states
    groups, reference = np.array([0, n]), np.array([end % n])
    iteration = _HybridIteration(rows, reward, groups, reference, precision, absorbing=True)
    if bounds is None:
        _, iteration.order, bounds, _ = state_sccs(*rows[:3])
    iteration.bounds = bounds
    if start is not None or len(bounds) <= n:
        iteration.now.choice[:] = iteration.policy_to_reference() if start is None else start
    if guess is not None:
        iteration.now.bias[:] = guess
        if tolerance.goal < precision.eps:
            iteration.shape_rewards(DoubleDouble(guess, 0 * guess))
    return iteration.run(tolerance, warm=guess is not None)


class _HybridIteration:
    """The state of one run: the model, the approximate solution, and the order of the sweeps."""

    def __init__(
        self, rows: SparseRows, reward: Floats, groups: Ints, reference: Ints, precision: Precision,
        absorbing: bool = False,
    ) -> None:  # fmt: skip
        n, zeros = rows.n_states, precision.zeros
        self.rows, self.groups, self.precision, self.absorbing = rows, groups, precision, absorbing
        self.reward = self.original_reward = reward
        group = row_indices(groups) if len(reference) > 1 else np.zeros(n, np.int64)
        choice, gain = rows.state_ptr[:-1].copy(), zeros(len(reference))
        self.now = SolverIterate(group, reference, gain, zeros(n), zeros(n), choice)
        self.order, self.bounds = np.arange(n), groups
        self.potential: DoubleDouble | None = None
        self.depth = 0
        self.sweep_work = 2 * (len(rows.data) + 2 * len(reward) + 4 * n)
        self.history = SolverHistory(raise_limit=False)

    @cached_property
    def sources(self) -> Predecessors:
        return predecessors(*self.rows[:3])

    def policy_to_reference(self) -> Ints:
        """A policy that reaches the reference states. `order` is sorted by distance to them."""
        depth, choice = np.full(len(self.order), -1), np.empty_like(self.order)
        label = self.now.group
        if self.absorbing:
            label = np.empty_like(label)
            label[self.order] = row_indices(self.bounds)
        places = label, self.bounds.copy(), self.order
        self.precision.run(backward_search_policy)(
            self.rows, self.sources, self.now.reference, *places, depth, choice
        )
        self.depth = depth.max()
        return choice

    def run(self, tolerance: Tolerance, warm: bool = False) -> GainBounds:
        """Iterate until the bounds are within the tolerance. If `warm`, `now` is nearly optimal."""
        if self.precision.digits:
            return self._policy_iteration(tolerance)
        problem, blocks = (self.rows, self.reward), (self.order, self.bounds)
        if iterate_policies(*problem, *blocks, self.now, tolerance.goal, self.absorbing):
            found = self._bound_gains()
            return found if found.width <= tolerance.limit else self._policy_iteration(tolerance)
        if warm:
            return self._policy_iteration(tolerance)
        # Elimination fills in most where mixing is fastest, so value iteration gets another try.
        if not self.absorbing and (
            quick := relative_value_iteration(
                *problem, self.groups, tolerance, self.precision, persist=True
            )
        ):
            return quick
        return self._solve_reordered(tolerance)

    def _solve_reordered(self, tolerance: Tolerance) -> GainBounds:
        """Solve a copy of the model, renumbered by distance to the reference states.

        Sweeps in that order converge quickly and read memory in sequence. If the policy comes to
        lead away from a reference state, start again with a state that it visits more often.
        """
        now, n, precision = self.now, len(self.order), self.precision
        keep, stops = np.ones(len(self.reward), np.bool_), np.zeros(n, np.bool_)
        for attempt in range(_MOST_REFERENCES):
            pairs, place = self.policy_to_reference(), np.empty(n, np.int64)
            place[self.order] = np.arange(n)
            selection = PairSelection(keep, self.reward, precision.zeros(n), pairs)
            rows, reward, origin, start = quotient(self.rows, selection, place, stops, precision)
            problem = rows, reward, self.groups, place[now.reference]
            copy = _HybridIteration(*problem, precision, self.absorbing)
            copy.bounds, copy.now.gain[:], copy.now.choice[:] = self.bounds, now.gain, start
            initial_values(rows, copy.reward, copy.order, np.zeros(n, np.int64), copy.now)
            if attempt:
                copy.now.bias[:] = (now.bias - now.bias[now.reference][now.group])[self.order]
            found = copy._initial_sweeps(tolerance.goal, movable=attempt + 1 < _MOST_REFERENCES)
            if found or (copy.now.reference == place[now.reference]).all():
                break
            now.gain[:], now.bias[:] = copy.now.gain, copy.now.bias[place]
            now.reference[:] = self.order[copy.now.reference]
        found = found or copy._policy_iteration(tolerance)
        bias = DoubleDouble(found.bias.high[place], found.bias.low[place])
        return found._replace(bias=bias, choice=origin[found.choice[place]], time=found.time[place])

    def _initial_sweeps(self, goal: float, movable: bool) -> GainBounds | None:
        """Sweep for about the cost of one elimination, and return the solution if that finds it.

        If `movable`, and the return time to a reference state keeps growing, replace it and stop.
        """
        now, cycle = self.now, np.full(len(self.now.reference), np.inf)
        # No elimination of a mesh costs less than about sqrt(n) sweeps.
        for batch in range(1, max(9, math.isqrt(len(self.order)) // 20)):
            if found := self._sweep_until(15 * self.sweep_work, goal, move_gain=True):
                return found
            self.history.work_limit += 8 * self.sweep_work
            before, cycle = cycle, 1 + self._after_references(now.time)
            receding = cycle > before * (1 + 0.5 / batch)
            if movable and not self.absorbing and receding.any():
                moves, peak = self.rows.moves(now.choice), argmax_per_row(now.bias, self.groups)
                visits = occupancy(moves, peak, 40)
                busiest = argmax_per_row(visits, self.groups)
                if (receding := receding & (visits[busiest] > 10 * visits[now.reference])).any():
                    np.copyto(now.reference, busiest, where=receding)
                    break
        return None

    def _policy_iteration(self, tolerance: Tolerance) -> GainBounds:
        """Alternate exact evaluations with sweeps. Shape the rewards if rounding stops progress."""
        goal, now = tolerance.goal, self.now
        seen: set[int] = set()
        narrowest, failures, idle, move_gain = np.inf, 0, 0, True
        for number in range(1000 + len(self.order)):
            try:
                self._evaluate(goal)
            except WorkLimitReached:
                if found := self._sweep_until(self.history.work_limit, goal, move_gain):
                    return found
                self.history.triple_limit()
                continue
            checksum = zlib.crc32(now.choice.data)
            repeated, move_gain = checksum in seen, False
            seen.add(checksum)
            if not repeated:
                mode = sweep_mode(number)
                changes, residual, _ = self._sweep(1, goal, mode)
                noise = 1000 * self.precision.eps * np.abs(now.bias).max()
                idle += residual <= noise
                if changes and (residual > goal or mode == POLICY_ONLY) and idle < 20:
                    work = 0 if mode == POLICY_ONLY else self.history.spent // 4
                    if found := self._sweep_until(work, goal, move_gain=False):
                        return found
                    continue
            found = self._bound_gains()
            if (width := found.width) <= tolerance.limit:
                return found
            failures += not 2 * width < narrowest
            if failures > 2 or self.precision.digits or not np.abs(now.bias).max() < 1e30:
                break
            narrowest, idle = min(narrowest, width), 0
            seen.clear()
            self.shape_rewards(found.bias)
        raise PrecisionLost("the bounds on the gain do not meet")

    def _sweep(self, repeats: int, goal: float, mode: int) -> tuple[int, float, int]:
        sweep, eps = self.precision.run(sweep_until_converged), self.precision.eps
        state = self.rows, self.reward, self.order, self.bounds, self.now
        changes, residual, updates = sweep(*state, repeats, mode, goal, eps)
        charge(self.precision.slowdown * self.sweep_work * updates / len(self.order))
        return changes, residual, updates

    def _sweep_until(self, work: int, goal: float, move_gain: bool) -> GainBounds | None:
        """Sweep for about `work` multiply-adds. Return the solution if its bounds reach `goal`."""
        n, threshold = len(self.order), goal
        mode = WITH_TIMES if move_gain and not self.absorbing else WITH_BIAS
        visits = n * (work // self.sweep_work)
        while visits > 0:
            repeats = max(1, min(visits // n, _WORK_PER_CALL // self.sweep_work))
            _, residual, made = self._sweep(repeats, threshold, mode)
            visits -= max(made, n)
            if residual <= threshold / 2:
                found = self._bound_gains()
                if found.width <= goal:
                    return found
                threshold /= 4
        return None

    def _bound_gains(self) -> GainBounds:
        now, precision = self.now, self.precision
        lower = precision.array(np.full(len(now.gain), np.inf))
        upper = -lower
        precision.run(bound_gains)(self.rows, self.reward, now, precision.eps, lower, upper)
        bias = DoubleDouble(now.bias.copy(), precision.zeros(len(now.bias)))
        if self.potential:
            bias = self.potential.plus(now.bias)
            slack = 64 * precision.eps**2 * np.abs(bias.high).max()
            lower, upper = lower - slack, upper + slack
        gain = np.minimum(np.maximum(now.gain, lower), upper)
        return GainBounds(gain, lower, upper, bias, now.choice, now.time)

    def shape_rewards(self, bias: DoubleDouble) -> None:
        """Add the drift of `bias` to the rewards, which changes no policy's gain."""
        self.potential, zero = bias, self.precision.zeros(len(bias.high))
        self.reward = advantages(self.rows, self.original_reward, zero, bias, self.precision)[0]
        self.now.bias[:] = 0

    def _evaluate(self, goal: float) -> None:
        """Evaluate the current policy exactly, after redirecting it to its best closed class.

        A state that cannot reach the reference state is *trapped*. If it lies in a better closed
        class, the reference state moves there. Otherwise its action is changed to lead to the
        reference state.
        """
        now, precision = self.now, self.precision
        for attempt in range(4):
            equations, cycle = self._solve_policy()
            trapped = now.time > precision.power(TRAPPED)
            sizes = self.groups[1:] - self.groups[:-1]
            rare = cycle > RARE * sizes
            if attempt == 3 or not (trapped.any() or rare.any()):
                return
            reference = now.reference.copy()
            if not self.absorbing:
                best = argmax_per_row(np.where(trapped, now.bias, 0), self.groups)
                better = trapped[best] & (now.bias[best] > goal * now.time[best] / 8) & ~rare
                start = np.where(rare, reference, best)
                flow = departures(self.rows.moves(now.choice), start, precision)
                flow[start] += 1
                visits = equations.solve(flow, transposed=True)
                np.copyto(now.reference, argmax_per_row(visits, self.groups), where=rare | better)
            del equations
            replaced = now.reference != reference
            returning = self.policy_to_reference()
            # States trapped under an old reference state may well reach the new one.
            trapped &= ~replaced[now.group] & (returning != now.choice)
            if not self.absorbing:
                trapped[now.reference] = False
            if not (replaced.any() or trapped.any()):
                return
            np.copyto(now.choice, returning, where=trapped)

    def _solve_policy(self) -> tuple[Equations, Floats]:
        """Compute the policy's gain, bias and times. Return its equations and return times."""
        now, precision = self.now, self.precision
        moves = self.rows.moves(now.choice, now.reference)
        equations = Equations(moves, precision.power(LEAK), precision, self.history)
        steps, reward = precision.zeros(len(now.bias)) + 1, self.reward[now.choice]
        steps[now.reference] = 0
        time = equations.solve(steps, guess=now.time)
        cycle = 1 + self._after_references(time)
        for _ in range(2):
            surplus = reward - now.gain[now.group]
            first = surplus[now.reference]
            surplus[now.reference] = 0
            bias = equations.solve(surplus, guess=now.bias)
            change = (first + self._after_references(bias)) / cycle
            correction = change[now.group] * time
            now.gain[:], now.bias[:], now.time[:] = now.gain + change, bias - correction, time
            if not np.abs(correction).max() > 64 * np.abs(now.bias).max():
                break
        return equations, cycle

    def _after_references(self, values: Floats) -> Floats:
        """The expectation of `values` one step after each reference state, where they are 0."""
        return drifts(self.rows, self.now.reference, self.now.choice, values, self.precision)
