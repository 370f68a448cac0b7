"""One MDP drawn from the posterior, and its solution by relative value iteration.

The prior gives each pair many successors of tiny probability. So each row of transitions is stored
as a *head*, with 99% of the probability or more, followed by a *tail*. Only the sweeps that compare
all actions read the tails, and the sweeps between them reuse the result. A large MDP first goes to
`modified_policy_iteration`.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from cesaro import planning
from cesaro._util.arrays import Floats, Ints, row_indices
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_mdp import ExtendedMDP
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows, Indices, compile_evi
from cesaro.learners.posterior_sampling.modified_policy_iteration import modified_policy_iteration
from cesaro.learners.posterior_sampling.posterior import LARGE_STATES


class _Tails(NamedTuple):
    """The tails of the rows.

    Attributes:
        start: For each pair, the first entry of its tail.
        expectation: For each pair, the tail's part of the expected value, when it was last read.
        state: Each pair's state.
        best: Each state's highest score so far in this sweep.
    """

    start: Indices
    expectation: Floats
    state: Indices
    best: Floats


@leaf
def _prepare(values: Floats, tails: _Tails, sweep: int, full: bool) -> bool:
    if full:
        for state in range(len(values)):
            tails.best[state] = -inf
    return full


@leaf
def _expect(rows: ConfidenceRows, pair: int, values: Floats, tails: _Tails, full: bool) -> float:
    """The expected value of a pair's successor, or an upper bound if the pair is not the best.

    No value is positive, so leaving out the tail gives an upper bound.
    """
    head = _dot(rows, rows.indptr[pair], tails.start[pair], values)
    if full:
        state, bound = tails.state[pair], rows.reward_high[pair] + head
        if bound < tails.best[state]:
            return head
        tails.expectation[pair] = _dot(rows, tails.start[pair], rows.indptr[pair + 1], values)
        tails.best[state] = max(tails.best[state], bound + tails.expectation[pair])
    return float(head + tails.expectation[pair])


@leaf
def _dot(rows: ConfidenceRows, start: int, stop: int, values: Floats) -> float:
    total = 0.0
    for entry in range(start, stop):
        total += rows.probability[entry] * values[rows.successors[entry]]
    return total


class SampledMDP(ExtendedMDP):
    """An extended MDP whose sets each hold one law. ``rows.reward_high`` is the mean reward."""

    sweep = compile_evi(_prepare, _expect)
    period = 20

    def __init__(self, state_ptr: Ints) -> None:
        super().__init__(state_ptr)
        self.extra = _Tails(
            start=np.zeros(self.n_pairs, np.uint32),
            expectation=np.zeros(self.n_pairs),
            state=row_indices(self.state_ptr).astype(np.uint32),
            best=np.zeros(self.n_states),
        )

    def patience(self, size: int) -> int:
        if self.n_states > LARGE_STATES:
            # What modified policy iteration leaves unsolved has nearly absorbing states, on which
            # more sweeps gain little. These cost about as much as the general solver.
            return 400 + self.n_states**2 // 500
        # The prior's random successors make a linear solve costly, so allow many sweeps. On a
        # small model, the general solver's fixed cost alone is that of thousands of them.
        return max(400 + self.n_states**2 // 25, 30_000 // self.n_states)

    def optimal_policy(self, precision: float, state: int) -> tuple[Floats | Ints, float]:
        """A policy whose gain is within `precision` of the best, and that gain from `state`."""
        if self.n_states > LARGE_STATES:
            values, _, greedy = self.iterate[:3]
            low, high = modified_policy_iteration(self.rows, values, greedy, precision)
            if high - low <= precision:
                return greedy - self.state_ptr[:-1], (low + high) / 2
        low, high, sweeps, converged = self.run_round(precision)
        if converged:
            return self.iterate.weights, (low + high) / 2

        # The MDP mixes slowly, or has several closed classes, so take the general solver.
        matrix, values = self.matrix(self.rows.probability), self.iterate.values
        rows = self.state_ptr, matrix.indptr, matrix.indices, matrix.data
        tol = min(max(precision, 1e-10), 1e-6)
        best = planning.solve_rows(*rows, self.rows.reward_high, tol, values)
        # A huge bias would be a bad start for the next draw's value iteration.
        values[:] = best.bias - best.bias.max() if np.ptp(best.bias) < sweeps else 0
        return best.pairs - self.state_ptr[:-1], float(best.gain[state])
