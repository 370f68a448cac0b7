"""The linear equations of an absorbing Markov chain, by GTH elimination or by BiCGSTAB.

For a transition matrix P, the system is ``x = b + P x - leak x`` in the states where the chain
moves, and ``x = b`` in those where it stops. Elimination is accurate but may fill in, and BiCGSTAB
(van der Vorst, 1992) is fast only if the chain mixes quickly. So both get the same limit on their
work, which is tripled until one of them finishes.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from cesaro._numerics.gth import WORK_LEFT, Factorization, allocate, factorize, solve_factored
from cesaro._numerics.nested_dissection import dissection_order, factorize_in_order
from cesaro._numerics.precision import Precision
from cesaro._numerics.sparse_rows import PolicyRows
from cesaro._numerics.strong_components import SCCs, find_sccs
from cesaro._util.arrays import Floats, Ints, row_entries, sizes_to_indptr
from cesaro._util.budget import charge
from cesaro.errors import ConvergenceError

_MOST_WORK = 2 * 10**11
_MOST_OPERATIONS = 2**25
_MOST_JUMPS = 10**4
_UNINTERRUPTED_WORK = 3 * 10**7


class WorkLimitReached(Exception):
    """Neither elimination nor iteration finished within the limit on their work."""


@dataclass
class SolverHistory:
    """Which method has worked and at what cost, carried from one chain to the next similar chain.

    Work is counted in multiply-adds and never timed, so that answers do not depend on the machine.
    """

    work_limit: int = 0
    """The multiply-adds that each of the two methods may spend."""
    raise_limit: bool = True
    """Whether to raise the limit until a method finishes, rather than raise `WorkLimitReached`."""
    iterative: bool = False
    """Whether BiCGSTAB solved the last system, and so is tried first."""
    direct: bool = False
    """Whether BiCGSTAB has proved inaccurate, so that only elimination is used."""
    mesh_like: bool = False
    """Whether the graph has small cuts, so that elimination uses nested dissection."""
    spent: int = 0
    """The multiply-adds that the last system took."""

    def triple_limit(self) -> None:
        """Allow three times the work, or raise `ConvergenceError` if that is too much."""
        if self.work_limit > _MOST_WORK:
            raise ConvergenceError(
                "the model is too densely connected for elimination, "
                "and mixes too slowly for iteration"
            )
        self.work_limit *= 3


def occupancy(moves: PolicyRows, sources: Ints, steps: int) -> Floats:
    """The expected visits to each state in `steps` steps, summed over the starts `sources`."""
    n, entry = len(moves.begin), row_entries(moves.begin, moves.end)[1]
    columns = moves.data[entry], moves.indices[entry], sizes_to_indptr(moves.end - moves.begin)
    backward, law = sparse.csc_array(columns, shape=(n, n)), np.zeros(n)
    law[sources] = 1
    visits = law.copy()
    for _ in range(steps):
        law = backward @ law
        visits += law
    return visits


def run_interruptibly(
    counters: Ints, work_limit: int, kernel: Callable[..., int], *arguments: Any
) -> int:
    """Call an elimination kernel so that Ctrl-C can stop it.

    A long call runs on a thread. An interrupt sets the work left in `counters` to -1, which makes
    the kernel return.
    """
    if work_limit < _UNINTERRUPTED_WORK or not hasattr(kernel, "py_func"):
        return kernel(*arguments)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(kernel, *arguments)
        try:
            return running.result()
        finally:
            while not running.done():
                counters[WORK_LEFT] = -1


class Equations:
    """The system ``x = b + P x - leak x`` of one chain, to be solved for several vectors b."""

    def __init__(
        self,
        moves: PolicyRows,
        leak: float,
        precision: Precision,
        history: SolverHistory | None = None,
    ) -> None:
        self.moves, self.leak, self.precision = moves, leak, precision
        self.size = int((moves.end - moves.begin).sum()) + len(moves.begin)
        self.history = history or SolverHistory()
        self.least_work = 50 * self.size + 10**6
        self.history.work_limit = max(self.history.work_limit, self.least_work)
        self.factors: Factorization | None = None

    @cached_property
    def blocks(self) -> SCCs:
        """The strongly connected components of the chain."""
        return find_sccs(*self.moves[:3])

    def solve(self, b: Floats, transposed: bool = False, guess: Floats | None = None) -> Floats:
        """Solve for x, from the starting point `guess` if BiCGSTAB is used.

        If b is a starting distribution, the `transposed` system gives each state's expected visits.
        """
        history = self.history
        while self.factors is None:
            if not history.iterative:
                self._eliminate()
            if self.factors:
                break
            if not (self.precision.digits or history.direct):
                guess, history.iterative = self._iterate(b, transposed, guess)
                if history.iterative:
                    return guess
            if not history.raise_limit:
                raise WorkLimitReached
            history.triple_limit()
        x = b.copy()
        charge(self.precision.slowdown * 2 * len(self.factors.weight))
        self.precision.run(solve_factored)(self.factors, len(self.factors.weight), x, transposed)
        return x

    def check_accuracy(self) -> bool:
        """Whether the solutions so far are accurate. If not, later ones will use elimination.

        BiCGSTAB leaves a small residual, which hides a large error if the chain is slow to stop.
        """
        if self.factors or self._most_jumps <= _MOST_JUMPS * len(self.moves.begin):
            return True
        self.history.direct, self.history.iterative = True, False
        return False

    @cached_property
    def _most_jumps(self) -> float:
        """The largest expected number of changes of state before the chain stops."""
        return float(self.solve(self._jumps[1]).max())

    def _eliminate(self) -> None:
        """Try to factorize within the work limit: by nested dissection if the graph is a mesh."""
        moves, history, n = self.moves, self.history, len(self.moves.begin)
        work_limit, run = history.work_limit, self.precision.run
        capacity = 4 * self.size + min(work_limit // 8, n * n, _MOST_OPERATIONS)
        space, factors = allocate(n, capacity, moves.data.dtype)
        counters, length, given = space.counters, -1, work_limit

        def charged(limit: int, kernel: Callable[..., int], *arguments: Any) -> int:
            length = run_interruptibly(counters, limit, kernel, *arguments)
            charge(self.precision.slowdown * (limit - int(counters[WORK_LEFT]) + 10 * length))
            return length

        def rounds(limit: int) -> int:
            problem = moves, self.blocks, self.leak, space, factors, limit
            return charged(limit, run(factorize), *problem)

        if not history.mesh_like:
            given = work_limit if self.precision.digits else self.least_work
            length = rounds(given)
        if length < 0 and not self.precision.digits:
            (order, cost), given = self._dissection, work_limit
            history.mesh_like = cost < (n / 8) ** 3
            if history.mesh_like and cost < work_limit:
                counters[WORK_LEFT] = work_limit
                scratch = np.zeros((3, n + 1), int), np.zeros((2, n))
                problem = moves, order, self.leak, *scratch, factors, counters
                length = charged(work_limit, factorize_in_order, *problem)
            elif not history.mesh_like and work_limit > self.least_work:
                length = rounds(work_limit)
        if length >= 0:
            self.factors = Factorization._make(column[:length] for column in factors)
            history.spent = given - int(counters[WORK_LEFT]) + 10 * length

    @cached_property
    def _dissection(self) -> tuple[Ints, float]:
        charge(100 * self.size)
        return dissection_order(self._jumps[0])

    @cached_property
    def _jumps(self) -> tuple[Any, Floats]:
        """The jump chain, which is the chain without self-loops, and each state's exit rate."""
        begin, end, indices, data = self.moves
        state, entry = row_entries(begin, end)
        target = indices[entry]
        weight = np.where(target == state, 0.0, data[entry])
        pivot = np.where(begin == end, 1.0, np.bincount(state, weight, len(begin)) + self.leak)
        rows = weight / pivot[state], target, sizes_to_indptr(end - begin).astype(target.dtype)
        return sparse.csr_array(rows, shape=(len(begin),) * 2), pivot

    def _iterate(self, b: Floats, transposed: bool, guess: Floats | None) -> tuple[Floats, bool]:
        """Restarted BiCGSTAB. Return the best x, and whether its residual is down to rounding."""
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
            norm, size = np.abs(residual).max(), np.abs(x).max()
            stalled = not norm < best / 2
            if norm < best:
                best, kept = norm, x
            steps = self.history.work_limit // step_cost - products // 2
            # Rounding grows with x, so for a huge x the residual must be far below b.
            floor = min(size * (1e-13 if stalled else 4e-15), 1e-6 * np.abs(b).max())
            if best <= floor or steps <= 0 or not np.isfinite(norm):
                self.history.spent = products * step_cost // 2
                charge(self.history.spent)
                return kept / pivot if transposed else kept, bool(best <= floor)
            reduction = min(max(floor / norm / 4, 1e-9), 1e-2)
            x = x + norm * bicgstab(system, residual / norm, rtol=reduction, maxiter=steps)[0]
