"""The pseudo-spectral gap of a Markov chain (Paulin, 2015, section 3.1).

    beta = max over k >= 1 of  gap(P*^k P^k) / k

P* is the time reversal of P, and `gap` is one minus the second largest eigenvalue. That gap never
shrinks as k grows, and is at most 1, which allows a branch-and-bound search over k.
"""

import heapq
import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from cesaro._numerics.matrix_powers import MOST_DOUBLINGS, Powers, product
from cesaro._util.arrays import Floats
from cesaro._util.budget import DEFAULT_BUDGET, Budget, product_cost, sweep_cost
from cesaro.chains.chain import induced_chain
from cesaro.chains.evaluation import stationary
from cesaro.chains.mixing import mixes
from cesaro.errors import ConvergenceError
from cesaro.model import MDP, check_steps

_MOST_SPLITS = 200

_MOST_DENSE = 1200
"""The most states whose eigenvalues come from one call of LAPACK, which Ctrl-C must wait for."""


def pseudo_spectral_gap(
    mdp: MDP, policy: ArrayLike | None = None, *, budget: float = DEFAULT_BUDGET
) -> float:
    """beta, the maximum over k of ``gap(P*^k P^k) / k``, on the closed class (Paulin, 2015).

    It is at least ``1 / (2 t_mix)``, and is 0 if the chain is periodic or has several closed
    classes. The maximum is exact if trying 200 values of k rules out all the others. On a slower
    irreversible chain it may be only a local maximum in k: beta is then never overstated.

    Args:
        mdp: The model.
        policy: Action numbers or a table of probabilities. Not needed for a Markov chain.
        budget: About how many seconds it may take. Past that, it raises `BudgetError`.
    """
    limit = Budget("the pseudo-spectral gap", budget)
    chain = induced_chain(check_steps(mdp, "the spectral gap"), policy)
    if not mixes(chain):
        return 0.0
    closed = chain.closed_classes[0]
    if len(closed) == 1:
        return 1.0
    limit.expect(5 * product_cost(len(closed), len(closed)))
    limit.hold(8 * 8 * len(closed) ** 2)
    with limit.metering():
        law = stationary(mdp, policy)[closed]
    if law.min() < 1e-280:
        raise ConvergenceError("the pseudo-spectral gap needs stationary masses over 1e-280")
    matrix = chain.transitions[closed][:, closed].toarray()
    flow = law[:, None] * matrix
    search = _GapSearch(Powers(matrix, limit), law, limit)
    search.gap(1)
    if not np.allclose(flow, flow.T, rtol=1e-13, atol=0):  # A reversible chain is best at k = 1.
        limit.expect(100 * product_cost(len(closed), len(closed)))
        search.run()
    return search.best


class _GapSearch:
    """The search over k, which keeps the `best` ratio so far and the `best_steps` that gave it."""

    def __init__(self, powers: Powers, law: Floats, budget: Budget) -> None:
        self.powers, self.law, self.budget = powers, law, budget
        self.gaps: dict[int, float] = {}
        self.best, self.best_steps = 0.0, 1

    def gap(self, steps: int) -> float:
        """The spectral gap of P*^k P^k."""
        if steps not in self.gaps:
            power = self.powers[steps]
            reversal = power.T * self.law
            reversible = product(reversal / reversal.sum(axis=1, keepdims=True), power, self.budget)
            self.gaps[steps] = _reversible_gap(reversible, self.law, self.budget)
            if self.gaps[steps] / steps > self.best:
                self.best, self.best_steps = self.gaps[steps] / steps, steps
        return self.gaps[steps]

    def run(self) -> None:
        """Double k while a larger k could win, find a local maximum, then bisect the intervals."""
        steps = 1
        while (steps + 1) * self.best < 1:
            if steps >> MOST_DOUBLINGS:
                raise ConvergenceError("the pseudo-spectral gap is positive, but under 1e-280")
            steps *= 2
            self.gap(steps)
        stride = self.best_steps // 4
        while stride:
            best_steps = self.best_steps
            self.gap(best_steps + stride)
            self.gap(max(best_steps - stride, 1))
            stride //= 2
        waiting = [self._interval(*ends) for ends in itertools.pairwise(sorted(self.gaps))]
        heapq.heapify(waiting)
        for _ in range(_MOST_SPLITS if self.best_steps < 10 * _MOST_SPLITS else 0):
            if not waiting or -waiting[0][0] <= self.best:
                return
            _, low, high = heapq.heappop(waiting)
            middle = (low + high) // 2
            heapq.heappush(waiting, self._interval(low, middle))
            heapq.heappush(waiting, self._interval(middle, high))
        # On a nearly periodic chain, the gap jumps with k's remainder modulo the period.
        for steps in range(max(self.best_steps - 16, 1), self.best_steps + 17):
            self.gap(steps)

    def _interval(self, low: int, high: int) -> tuple[float, int, int]:
        """A heap entry: minus an upper bound on ``gap / k`` for low < k < high, and both ends."""
        gap = self.gap(high)
        return -gap / (low + 1) if high > low + 1 else 0.0, low, high


def _reversible_gap(matrix: Floats, law: Floats, budget: Budget) -> float:
    """One minus the second eigenvalue of a reversible matrix with no negative eigenvalue.

    An eigenvalue is only right to about 1e-16, so a small gap is first widened by squaring.
    """
    from scipy.sparse.csgraph import connected_components

    doublings = 0
    while doublings < MOST_DOUBLINGS:
        second, is_precise = _second_eigenvalue(matrix, law, budget)
        if is_precise:
            return -math.expm1(math.log(second) / 2**doublings) if second > 0 else 1.0
        if not doublings and connected_components(matrix > 0, connection="strong")[0] > 1:
            break
        more = int(-math.log2(max(1 - second, 1e-12))) - 1
        for _ in range(more):
            matrix = product(matrix, matrix, budget)
        doublings += more
    return 0.0


def _second_eigenvalue(matrix: Floats, law: Floats, budget: Budget) -> tuple[float, bool]:
    """The second eigenvalue of a reversible matrix, and whether one minus it is precise too."""
    n_states = len(matrix)
    budget.spend(3e-5 + sweep_cost(4 * n_states**2))
    root = np.sqrt(matrix)
    symmetric = root * root.T
    if n_states <= _MOST_DENSE:
        budget.spend(4 * product_cost(n_states, n_states))
        second = float(np.linalg.eigvalsh(symmetric)[-2])
        return second, second < 1 - 1e-4
    from scipy.sparse.linalg import LinearOperator, eigsh

    # Lanczos's method, without the first eigenvector. Adding 1 makes its tolerance absolute.
    first = np.sqrt(law)

    def apply(vector: Floats) -> Floats:
        budget.spend(sweep_cost(n_states**2 / 4))
        return symmetric @ vector - first * (first @ vector) + vector  # type: ignore[no-any-return]

    operator = LinearOperator(symmetric.shape, apply, dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(n_states)
    for tolerance in (1e-3, 1e-11):
        second = float(eigsh(operator, 1, which="LA", v0=start, tol=tolerance)[0][0]) - 1
        if second > 1 - 1e-2:
            return second, False
    return second, True
