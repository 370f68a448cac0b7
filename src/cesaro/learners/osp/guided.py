"""OSP's guided search: lines 4 to 8 of Algorithm 1 in polynomial time, by beam search.

Each phase starts from a few policies that the empirical MDP proposes (see `proposals`), and then
tries *neighbours*, which differ in one state from the best policies so far. Every policy is scored
by its true sample path. The search may miss the highest index.
"""

import numpy as np

from cesaro._util.arrays import Ints
from cesaro.errors import ModelError
from cesaro.learners.osp.exhaustive import MAX_CELLS
from cesaro.learners.osp.observations import Observations
from cesaro.learners.osp.paths import Choice
from cesaro.learners.osp.policy_pool import PolicyPool
from cesaro.learners.osp.proposals import EmpiricalRows, Proposals, empirical_rows
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics

_PROMISING = 16
"""Each phase takes proposals for this many target pairs of highest estimated index."""

_OVERDUE = 16
"""It also takes proposals for this many other targets, those that have waited longest."""

_ROUND_STEPS = 2**19
"""A round of the search tries neighbours whose paths have about this many steps in all."""

_LEAST_TRIED = 16
"""A round may try this many neighbours, however long their paths."""

_BEAM = 24
"""The most policies whose neighbours one round tries."""

_PATIENCE = 3
"""The search ends after this many rounds in a row that did not raise the best index."""

_MOST_ROUNDS = 24
"""The search ends after this many rounds in any case."""


class Guided:
    """A local search for the policy of highest index."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        if problem.n_pairs * problem.n_states > MAX_CELLS:
            raise ModelError(
                f"osp's guided search takes up to {MAX_CELLS:,} states times pairs, and here "
                f"there are {problem.n_states:,} states and {problem.n_pairs:,} pairs"
            )
        self.problem, self.proposals = problem, Proposals(problem)
        self.targeted_at = rng.permutation(problem.n_pairs) - problem.n_pairs
        # The sum of the tags of a policy's pairs is its hash, and its place in the order of ties.
        self.tags = rng.integers(2**64, size=problem.n_pairs, dtype=np.uint64)

    def best(
        self, observations: Observations, statistics: Statistics, start: int, width: float
    ) -> Choice:
        """Of the policies tried, the one with the most ``mean + width / sqrt(length)``."""
        rows, pool = (
            empirical_rows(statistics, start),
            PolicyPool(observations, self.tags, start, width),
        )
        targets = self._targets(rows, observations, width)
        self.targeted_at[targets] = statistics.time
        pool.add(np.array([self.proposals.solve(pair, rows, width) for pair in targets]))

        failures = 0
        for _ in range(_MOST_ROUNDS):
            if failures == _PATIENCE or not pool.n_waiting or pool.best.length == 0:
                break
            failures = 0 if pool.add(self._neighbours(pool, rows, width)) else failures + 1
        return pool.best

    def _targets(self, rows: EmpiricalRows, observations: Observations, width: float) -> list[int]:
        """The pairs at which the best path may end."""
        state = self.problem.pair_state
        untried = np.flatnonzero((state == rows.start) & (observations.count == 0))
        if len(untried):  # The path is empty, and its index infinite.
            return [int(untried[self.tags[untried].argmin()])]
        reached = np.bincount(rows.successors, minlength=self.problem.n_states) > 0
        pairs = np.flatnonzero(reached[state] | (state == rows.start))
        ranked = pairs[np.argsort(-self.proposals.estimates(rows, width)[pairs], kind="stable")]
        promising, others = ranked[:_PROMISING], ranked[_PROMISING:]
        overdue = others[np.argsort(self.targeted_at[others], kind="stable")[:_OVERDUE]]
        return [*promising.tolist(), *overdue.tolist()]

    def _neighbours(self, pool: PolicyPool, rows: EmpiricalRows, width: float) -> Ints:
        """Policies that differ in one state, on its path, from one of the best that are waiting."""
        state, n_states = self.problem.pair_state, self.problem.n_states
        room = max(_ROUND_STEPS // (pool.best.length + 16 * n_states), _LEAST_TRIED)
        policies, on_path, last_pair = pool.take(min(max(room // len(state), 1), _BEAM))
        is_unplayed = policies[:, state] != np.arange(len(state))
        parent, change = np.nonzero(on_path[:, state] & is_unplayed)
        if len(change) > room:  # Then there is one parent. Keep the changes that cost it least.
            costs = self.proposals.losses(last_pair, rows, width)
            extra = costs[change] - costs[policies[0, state[change]]]
            kept = np.argsort(extra, kind="stable")[:room]
            parent, change = parent[kept], change[kept]
        neighbours = policies.take(parent, axis=0)
        neighbours[np.arange(len(change)), state[change]] = change
        return neighbours
