"""Paulin's pseudo-spectral gap."""

import heapq
import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from cesaro._numerics.matrix_powers import MOST_DOUBLINGS, Powers, product
from cesaro._numerics.strong_components import strong_components
from cesaro._util.arrays import Floats
from cesaro._util.budget import DEFAULT_BUDGET, Budget, product_cost
from cesaro.chains.chain import induced_chain
from cesaro.chains.evaluation import stationary
from cesaro.chains.mixing import mixes
from cesaro.errors import ConvergenceError
from cesaro.model import MDP

_MOST_TRIES = 200


def pseudo_spectral_gap(
    mdp: MDP, policy: ArrayLike | None = None, *, budget: float = DEFAULT_BUDGET
) -> float:
    """beta, the maximum over k of ``gap(P*^k P^k) / k``, on the closed class (Paulin, 2015).

    It is at least ``1 / (2 t_mix)``, and is 0 if the chain is periodic or has several closed
    classes. Every other k is ruled out if 200 tries can do that. On a slower irreversible chain
    the search climbs to a peak in k, so that beta is never overstated.

    Args:
        mdp: The model.
        policy: Action numbers or a table of probabilities. Not needed for a Markov chain.
        budget: About how many seconds it may take. Past that, it raises `BudgetError`.
    """
    limit = Budget("the pseudo-spectral gap", budget)
    chain = induced_chain(mdp, policy)
    if not mixes(chain):
        return 0.0
    closed = chain.closed_classes[0]
    if len(closed) == 1:
        return 1.0
    limit.expect(5 * product_cost(len(closed), len(closed)))
    limit.hold(8 * 8 * len(closed) ** 2)
    law = stationary(mdp, policy)[closed]
    if law.min() < 1e-280:
        raise ConvergenceError("the pseudo-spectral gap needs stationary masses over 1e-280")
    moves = chain.transitions[closed][:, closed].toarray()
    flow = law[:, None] * moves
    search = _Search(Powers(moves, limit), law, limit)
    search.gap(1)
    if not np.allclose(flow, flow.T, rtol=1e-13, atol=0):  # A reversible chain is best at k = 1.
        limit.expect(100 * product_cost(len(closed), len(closed)))
        search.run()
    return search.best


class _Search:
    """The search over k. The gap never shrinks as k grows, and is at most 1."""

    def __init__(self, powers: Powers, law: Floats, budget: Budget) -> None:
        self.powers, self.law, self.budget = powers, law, budget
        self.gaps: dict[int, float] = {}
        self.best, self.peak = 0.0, 1

    def gap(self, steps: int) -> float:
        """The spectral gap of P*^k P^k."""
        if steps not in self.gaps:
            power = self.powers[steps]
            back = power.T * self.law
            there_and_back = product(back / back.sum(axis=1, keepdims=True), power, self.budget)
            self.gaps[steps] = _reversible_gap(there_and_back, self.budget)
            if self.gaps[steps] / steps > self.best:
                self.best, self.peak = self.gaps[steps] / steps, steps
        return self.gaps[steps]

    def run(self) -> None:
        """Double k while it could win, climb to a peak, then split the stretches that remain."""
        steps = 1
        while (steps + 1) * self.best < 1:
            if steps >> MOST_DOUBLINGS:
                raise ConvergenceError("the pseudo-spectral gap is positive, but under 1e-280")
            steps *= 2
            self.gap(steps)
        stride = self.peak // 4
        while stride:
            peak = self.peak
            self.gap(peak + stride)
            self.gap(max(peak - stride, 1))
            stride //= 2
        waiting = [self._stretch(*ends) for ends in itertools.pairwise(sorted(self.gaps))]
        heapq.heapify(waiting)
        for _ in range(_MOST_TRIES if self.peak < 10 * _MOST_TRIES else 0):
            if not waiting or -waiting[0][0] <= self.best:
                return
            _, low, high = heapq.heappop(waiting)
            middle = (low + high) // 2
            heapq.heappush(waiting, self._stretch(low, middle))
            heapq.heappush(waiting, self._stretch(middle, high))
        for steps in range(
            max(self.peak - 16, 1), self.peak + 17
        ):  # Near a period, k's remainder tells.
            self.gap(steps)

    def _stretch(self, low: int, high: int) -> tuple[float, int, int]:
        """Minus the most that a k strictly between the two could give, and the two."""
        gap = self.gap(high)
        return -gap / (low + 1) if high > low + 1 else 0.0, low, high


def _reversible_gap(moves: Floats, budget: Budget) -> float:
    """One minus the second eigenvalue of a reversible kernel that has no negative one.

    An eigenvalue is only right to about 1e-16, so a small gap is first widened by squaring.
    """
    n_states = len(moves)
    doublings = 0
    while doublings < MOST_DOUBLINGS:
        budget.spend(3e-5 + 4 * product_cost(n_states, n_states))
        root = np.sqrt(moves)
        second = float(np.linalg.eigvalsh(root * root.T)[-2])
        if second < 1 - 1e-4:
            return -math.expm1(math.log(second) / 2**doublings) if second > 0 else 1.0
        if not doublings and not _connected(moves):
            break
        more = int(-math.log2(max(1 - second, 1e-12))) - 1
        for _ in range(more):
            moves = product(moves, moves, budget)
        doublings += more
    return 0.0


def _connected(moves: Floats) -> bool:
    states, successors = np.nonzero(moves)
    state_ptr = np.arange(len(moves) + 1)
    return not strong_components(state_ptr, np.searchsorted(states, state_ptr), successors).any()
