"""The counts of a log, and the empirical model ``p(s' | s, a) = N(s, a, s') / N(s, a)``."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from cesaro._numerics.strong_components import reached_from
from cesaro._util.arrays import Bools, Floats, Ints, row_indices
from cesaro.estimation.effects import Effects
from cesaro.learners.statistics import Statistics
from cesaro.model import MDP

ENOUGH_ROWS = 30
"""A pair or a set of states with fewer rows is rare, unless it holds a hundredth of the log."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Some or all of the rows of a log, with their counts.

    Attributes:
        spaces: A model that gives the states and actions. Its transitions only say which unseen
            states could occur.
        pair, reward, next_state: The rows.
    """

    spaces: MDP
    pair: Ints
    reward: Floats
    next_state: Ints

    @cached_property
    def visits(self) -> Ints:
        """N(s, a), per pair."""
        return np.bincount(self.pair, minlength=self.spaces.n_pairs)

    @cached_property
    def state_visits(self) -> Ints:
        """N(s), per state."""
        return np.add.reduceat(self.visits, self.spaces.state_ptr[:-1])

    @cached_property
    def transition_counts(self) -> Any:
        """N(s, a, s') as a CSR array with one row per pair."""
        entries = np.ones(len(self.pair), np.int64), (self.pair, self.next_state)
        return sparse.csr_array(entries, shape=(self.spaces.n_pairs, self.spaces.n_states))

    @cached_property
    def frequencies(self) -> Any:
        """p(s' | s, a) as a CSR array. The row of a pair that was never observed is empty."""
        return sparse.diags_array(1 / np.maximum(self.visits, 1)) @ self.transition_counts

    @cached_property
    def mean_reward(self) -> Floats:
        """Each pair's mean reward, or 0 if it was never observed."""
        return self.pair_means(self.reward)

    @cached_property
    def moves(self) -> tuple[Ints, Ints]:
        """The state and the successor of each distinct transition."""
        counts = self.transition_counts
        return self.spaces.pair_state[row_indices(counts.indptr)], counts.indices

    @property
    def enough(self) -> float:
        """The fewest rows with which a pair or a set of states is not rare."""
        return min(ENOUGH_ROWS, len(self.pair) / 100)

    def pair_means(self, values: Floats) -> Floats:
        """The mean, over each pair's rows, of one value per row."""
        return np.bincount(self.pair, values, self.spaces.n_pairs) / np.maximum(self.visits, 1)

    def per_action_row(self, amounts: Floats) -> float:
        """The greatest, over the actions, of the sum of their pairs' amounts over their rows."""
        sums, rows = (np.bincount(self.spaces.actions, it) for it in (amounts, self.visits))
        return float((sums / np.maximum(rows, 1)).max())

    def mixing_matrix(self, weights: Floats) -> Any:
        """The CSR array ``[state, pair]`` of a policy that plays each pair with these weights."""
        spaces = self.spaces
        parts = weights, np.arange(spaces.n_pairs), spaces.state_ptr
        matrix = sparse.csr_array(parts, (spaces.n_states, spaces.n_pairs), copy=True)
        matrix.eliminate_zeros()
        return matrix

    def lasting_states(self, enough: float) -> Bools:
        """The states from which the rows lead to a strongly connected set with `enough` rows."""
        n_states, (source, target) = self.spaces.n_states, self.moves
        graph = sparse.csr_array((np.ones(len(source)), (source, target)), (n_states, n_states))
        component = csgraph.connected_components(graph, connection="strong")[1]
        inside = self.transition_counts.data * (component[source] == component[target])
        rows = np.bincount(component[source], inside, n_states)[component]
        roots = np.flatnonzero(rows >= max(enough, 1))
        if not len(roots):
            return np.zeros(n_states, bool)
        return reached_from(roots, target.astype(np.int64), source, n_states)

    @cached_property
    def logged_policy(self) -> Floats:
        """Each pair's share of its state's rows.

        In a state that is not among the `lasting_states`, every action that the log ever plays gets
        an equal share: one observed self-loop must not become a policy that stays for ever.
        """
        spaces = self.spaces
        overall = (np.bincount(spaces.actions, self.visits) > 0)[spaces.actions]
        overall |= ~np.logical_or.reduceat(overall, spaces.state_ptr[:-1])[spaces.pair_state]
        lasting = self.lasting_states(self.enough)
        own = lasting if lasting.any() else self.state_visits > 0
        weights = np.where(own[spaces.pair_state], self.visits, overall)
        shares: Floats = weights / np.bincount(spaces.pair_state, weights)[spaces.pair_state]
        return shares


@dataclass(frozen=True, eq=False)
class AdjustedSample(Sample):
    """A sample whose rewards are net of group effects, with what else an interval needs.

    Attributes:
        unit: A power of two, by which all rewards were divided so that their squares are finite.
        start: The state from which gains are taken.
        reward_range: The declared range, or else the extremes of the whole log.
        bounded: Whether that range bounds the rewards that could have been observed.
        stretch: The stretch of consecutive rows in which each row lies, if their order tells.
        groupings: The group of each row by season, by unit and by stretch.
        effects: The effects that were subtracted.
        unfitted: For each column of seasons or units, and for periods of the log: the rows' groups,
            and their residuals in the parts of the outcome to which no such effects were fitted.
        sequences: Each order in which the rows may have been played, with their residuals in it.
        missing: How many rows of each state the log seems to lack, if it lacks any.
        dropped: How many last rows of units each pair may lack, if units stop sooner after any.
        unit_levels: If the actions follow the latest outcomes: for each column of units, what was
            subtracted from each row's unit on average.
        unseen_stay: The steps that a stay in states with no row may last, or 0 if there are none.
    """

    unit: float
    start: int
    reward_range: tuple[float, float]
    bounded: bool
    stretch: Ints | None = None
    groupings: list[Ints] = field(default_factory=list)
    effects: list[Effects] = field(default_factory=list)
    unfitted: list[tuple[Ints, Floats]] = field(default_factory=list)
    sequences: list[tuple[Ints, Floats]] = field(default_factory=list)
    missing: Floats | None = None
    dropped: Floats | None = None
    unit_levels: list[Floats] = field(default_factory=list)
    unseen_stay: float = 0.0

    @property
    def lacks_rows(self) -> bool:
        """Whether any rows seem to be missing."""
        return self.missing is not None or self.dropped is not None

    @property
    def statistics(self) -> Statistics:
        """The counts as a learner has them, with rewards scaled from their range to [0, 1]."""
        (least, most), spaces = self.reward_range, self.spaces
        reward = (self.reward - least) / (most - least or 1)
        sums, squares = (self.visits * self.pair_means(it) for it in (reward, reward**2))
        counts = self.transition_counts
        return Statistics.from_counts(spaces.state_ptr, counts, sums, squares, self.start)

    @property
    def distances_to_range(self) -> Floats:
        """The distances from the mean reward to the ends of the reward range."""
        (least, most), mean = self.reward_range, self.reward.mean()
        return np.array([mean - least, most - mean])

    def rows(self, kept: Bools) -> "AdjustedSample":
        """The sample of some of the rows. It serves to choose a policy, but not for an interval."""
        at = np.flatnonzero(kept)
        rows = self.pair[at], self.reward[at], self.next_state[at]
        return AdjustedSample(
            self.spaces, *rows, self.unit, self.start, self.reward_range, self.bounded
        )
