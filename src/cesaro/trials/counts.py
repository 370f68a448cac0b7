"""What a cohort has observed, in a form that does not depend on the order of arrival."""

import numpy as np

from cesaro._util.arrays import Floats, Ints, sizes_to_indptr
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics
from cesaro.planning import solve_rows


class CohortCounts:
    """The sums of a cohort's complete outcomes, with rewards scaled to [0, 1].

    Attributes:
        visits, reward_sum, reward_squares: Per pair.
        indptr, successors, counts: N(s, a, s') in CSR form, one sorted row per pair.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.visits, self.reward_sum, self.reward_squares = np.zeros((3, problem.n_pairs))
        self.indptr: Ints = np.zeros(problem.n_pairs + 1, np.int64)
        self.successors: Ints = np.zeros(0, np.int64)
        self.counts: Floats = np.zeros(0)
        self._keys: Ints = np.zeros(0, np.int64)

    def add(self, pairs: Ints, rewards: Floats, next_states: Ints) -> None:
        """Take in outcomes, whose rewards are in the user's units."""
        n_states, n_pairs = self.problem.n_states, self.problem.n_pairs
        keys = np.concatenate([self._keys, pairs * n_states + next_states])
        self._keys, place = np.unique(keys, return_inverse=True)
        weights = np.concatenate([self.counts, np.ones(len(pairs))])
        self.counts = np.bincount(place, weights).astype(np.float64)
        self.indptr = self._keys.searchsorted(np.arange(n_pairs + 1) * n_states)
        self.successors = self._keys % n_states

        order = rewards.argsort()  # Sums are rounded, so even they depend on their order.
        pairs, scaled = pairs[order], self.problem.scaled(rewards[order])
        self.visits += np.bincount(pairs, minlength=n_pairs)
        self.reward_sum += np.bincount(pairs, scaled, n_pairs)
        self.reward_squares += np.bincount(pairs, scaled**2, n_pairs)

    def statistics(self) -> Statistics:
        """A copy as learners read it. Its slots are the entries of the CSR rows, and one spare."""
        size, tested = len(self.counts), self.visits > 0
        next_slot = np.arange(-1, size, dtype=np.int32)
        next_slot[self.indptr[:-1][tested]] = -1
        return Statistics(
            state_ptr=np.array(self.problem.state_ptr, np.int64),
            clock=np.array([self.visits.sum(), 0, size], np.int64),
            visits=self.visits.copy(),
            reward_sum=self.reward_sum.copy(),
            reward_squares=self.reward_squares.copy(),
            first_slot=np.where(tested, self.indptr[1:] - 1, -1).astype(np.int32),
            next_slot=next_slot,
            slot_state=np.append(self.successors, 0).astype(np.int32),
            slot_count=np.append(self.counts, 0.0),
        )

    def best_pairs(self) -> Ints:
        """Each state's best tested pair if the observed averages are the truth, or -1.

        A state in which nothing was tested is taken to pay the average reward and to lead where
        outcomes have led on the whole.
        """
        problem, tested = self.problem, np.flatnonzero(self.visits)
        if not len(tested):
            return np.full(problem.n_states, -1)
        sizes = np.bincount(problem.pair_state[tested], minlength=problem.n_states)
        blank = np.flatnonzero(sizes == 0)
        # All blank states lead to one more state, which stands for the pooled outcomes.
        hub, pooled = problem.n_states, np.bincount(self.successors, self.counts)
        reached = np.flatnonzero(pooled)
        lengths = np.diff(self.indptr)[tested]
        state = np.concatenate([problem.pair_state[tested], blank, [hub]])
        row_sizes = np.concatenate([lengths, np.ones(len(blank), np.int64), [len(reached)]])
        indices = np.concatenate([self.successors, np.full(len(blank), hub), reached])
        data = np.concatenate(
            [
                self.counts / self.visits[tested].repeat(lengths),
                np.ones(len(blank)),
                pooled[reached] / pooled.sum(),
            ]
        )
        reward = np.full(len(state), self.reward_sum.sum() / pooled.sum())
        reward[: len(tested)] = self.reward_sum[tested] / self.visits[tested]

        order, entries = (
            state.argsort(kind="stable"),
            state.repeat(row_sizes).argsort(kind="stable"),
        )
        best = solve_rows(
            sizes_to_indptr(np.bincount(state)),
            sizes_to_indptr(row_sizes[order]),
            indices[entries].astype(np.int32),
            data[entries],
            reward[order],
        )
        pair_of_row = np.append(tested, np.full(len(blank) + 1, -1))
        pairs: Ints = pair_of_row[order[best.pairs[:-1]]]
        return pairs
