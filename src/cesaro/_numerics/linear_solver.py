"""The linear equations of a stopped chain, by elimination or by iteration, whichever ends first."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from cesaro._numerics.gth import BUDGET, Factorization, allocate, factorize, solve_factored
from cesaro._numerics.nested_dissection import dissection_order, factorize_in_order
from cesaro._numerics.precision import Precision
from cesaro._numerics.sparse_rows import PolicyRows
from cesaro._numerics.strong_components import SCCs, find_sccs
from cesaro._util.arrays import Floats, Ints, index_in_row, row_indices, sizes_to_indptr
from cesaro.errors import ConvergenceError

_MOST_WORK = 2 * 10**11
_MOST_ROOM = 2**25
_SLOWEST = 10**4
_BRIEF = 3 * 10**7


class OverBudget(Exception):
    """Neither method ended within the work that was allowed."""


@dataclass
class SolverState:
    """What solving has cost so far, carried from one chain to the next similar one.

    Work is counted in multiply-adds and never timed, so that answers do not depend on the machine.
    """

    budget: int = 0
    """The work that each method may do."""
    patient: bool = True
    """Whether to raise the budget until one method ends, rather than raise `OverBudget`."""
    iterative: bool = False
    """Whether iteration is the method that last ended."""
    direct: bool = False
    """Whether only elimination will do."""
    meshed: bool = False
    """Whether the graph has proved to call for nested dissection."""
    spent: int = 0
    """The work of the last solution."""

    def increase(self) -> None:
        """Allow more work."""
        if self.budget > _MOST_WORK:
            raise ConvergenceError(
                "the model is too tangled to eliminate, and mixes too slowly to iterate"
            )
        self.budget *= 3


def entries_of(moves: PolicyRows) -> tuple[Ints, Ints]:
    """The state and the place in `moves.data` of each entry of the chain."""
    pointer = sizes_to_indptr(moves.end - moves.begin)
    state = row_indices(pointer)
    return state, moves.begin[state] + index_in_row(pointer)


def occupancy(moves: PolicyRows, sources: Ints, steps: int) -> Floats:
    """The expected visits to each state during the first few steps from `sources`."""
    n, entry = len(moves.begin), entries_of(moves)[1]
    columns = moves.data[entry], moves.indices[entry], sizes_to_indptr(moves.end - moves.begin)
    backward, law = sparse.csc_array(columns, shape=(n, n)), np.zeros(n)
    law[sources] = 1
    visits = law.copy()
    for _ in range(steps):
        law = backward @ law
        visits += law
    return visits


def run_interruptibly(
    counters: Ints, budget: int, kernel: Callable[..., int], *arguments: Any
) -> int:
    """Run an elimination. A long one goes on a thread, and Ctrl-C empties its budget."""
    if budget < _BRIEF or not hasattr(kernel, "py_func"):
        return kernel(*arguments)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(kernel, *arguments)
        try:
            return running.result()
        finally:
            while not running.done():
                counters[BUDGET] = -1


class Equations:
    """``x = b + P x - leak x`` where the chain moves, and ``x = b`` where it is stopped."""

    def __init__(
        self,
        moves: PolicyRows,
        leak: float,
        precision: Precision,
        effort: SolverState | None = None,
    ) -> None:
        self.moves, self.leak, self.precision = moves, leak, precision
        self.size = int((moves.end - moves.begin).sum()) + len(moves.begin)
        self.effort = effort or SolverState()
        self.least_budget = 50 * self.size + 10**6
        self.effort.budget = max(self.effort.budget, self.least_budget)
        self.tape: Factorization | None = None

    @cached_property
    def blocks(self) -> SCCs:
        """The strongly connected blocks of the stopped chain."""
        return find_sccs(*self.moves[:3])

    def solve(self, b: Floats, transposed: bool = False, guess: Floats | None = None) -> Floats:
        """The solution x, or that of the transposed system, which counts visits from a law b."""
        effort = self.effort
        while self.tape is None:
            if not effort.iterative:
                self._eliminate()
            if self.tape:
                break
            if not (self.precision.digits or effort.direct):
                guess, effort.iterative = self._iterate(b, transposed, guess)
                if effort.iterative:
                    return guess
            if not effort.patient:
                raise OverBudget
            effort.increase()
        x = b.copy()
        self.precision.run(solve_factored)(self.tape, len(self.tape.weight), x, transposed)
        return x

    def vouch(self) -> bool:
        """Whether the solutions so far are accurate. If not, the next ones will be.

        Iteration leaves a small residual, which hides a large error if the chain is very slow.
        """
        if self.tape or self._most_jumps <= _SLOWEST * len(self.moves.begin):
            return True
        self.effort.direct, self.effort.iterative = True, False
        return False

    @cached_property
    def _most_jumps(self) -> float:
        return float(self.solve(self._jumps[1]).max())

    def _eliminate(self) -> None:
        """Try to make the tape: by dissection where the graph has small cuts, else by rounds."""
        moves, effort, n = self.moves, self.effort, len(self.moves.begin)
        budget, run = effort.budget, self.precision.run
        room = 4 * self.size + min(budget // 8, n * n, _MOST_ROOM)
        work, tape = allocate(n, room, moves.data.dtype)
        counters, length, given = work.counters, -1, budget

        def rounds(limit: int) -> int:
            problem = moves, self.blocks, self.leak, work, tape, limit
            return run_interruptibly(counters, limit, run(factorize), *problem)

        if not effort.meshed:
            given = budget if self.precision.digits else self.least_budget
            length = rounds(given)
        if length < 0 and not self.precision.digits:
            (order, cost), given = self._dissection, budget
            effort.meshed = cost < (n / 8) ** 3
            if effort.meshed and cost < budget:
                counters[BUDGET], scratch = budget, (np.zeros((3, n + 1), int), np.zeros((2, n)))
                problem = moves, order, self.leak, *scratch, tape, counters
                length = run_interruptibly(counters, budget, factorize_in_order, *problem)
            elif not effort.meshed and budget > self.least_budget:
                length = rounds(budget)
        if length >= 0:
            self.tape = Factorization(
                tape.target[:length], tape.source[:length], tape.weight[:length]
            )
            effort.spent = given - int(counters[BUDGET]) + 10 * length

    @cached_property
    def _dissection(self) -> tuple[Ints, float]:
        return dissection_order(self._jumps[0])

    @cached_property
    def _jumps(self) -> tuple[Any, Floats]:
        """The chain without its self-loops, and the probability of leaving each state."""
        begin, end, indices, data = self.moves
        state, entry = entries_of(self.moves)
        target = indices[entry]
        weight = np.where(target == state, 0.0, data[entry])
        pivot = np.where(begin == end, 1.0, np.bincount(state, weight, len(begin)) + self.leak)
        rows = weight / pivot[state], target, sizes_to_indptr(end - begin).astype(target.dtype)
        return sparse.csr_array(rows, shape=(len(begin),) * 2), pivot

    def _iterate(self, b: Floats, transposed: bool, guess: Floats | None) -> tuple[Floats, bool]:
        """BiCGSTAB, restarted on the true residual until that is down to rounding."""
        from scipy.sparse.linalg import LinearOperator, bicgstab

        jumps, pivot = self._jumps
        jumps, b = (jumps.T, b) if transposed else (jumps, b / pivot)
        x = np.zeros(len(b)) if guess is None else guess * pivot if transposed else guess
        step_cost, products = 2 * (self.size + 4 * len(b)), 0

        def apply(vector: Floats) -> Floats:
            nonlocal products
            products += 1
            return vector - jumps @ vector  # type: ignore[no-any-return]

        system, best, kept = LinearOperator(jumps.shape, apply, dtype=np.float64), np.inf, x
        while True:
            residual = b - apply(x)
            miss, size = np.abs(residual).max(), np.abs(x).max()
            stalled = not miss < best / 2
            if miss < best:
                best, kept = miss, x
            steps = self.effort.budget // step_cost - products // 2
            # Rounding is relative to x, so a huge x proves nothing: the miss must be small to b.
            floor = min(size * (1e-13 if stalled else 4e-15), 1e-6 * np.abs(b).max())
            if best <= floor or steps <= 0 or not np.isfinite(miss):
                self.effort.spent = products * step_cost // 2
                return kept / pivot if transposed else kept, bool(best <= floor)
            aim = min(max(floor / miss / 4, 1e-9), 1e-2)
            x = x + miss * bicgstab(system, residual / miss, rtol=aim, maxiter=steps)[0]
