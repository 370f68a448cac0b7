"""IMED-KD's candidates: policies that differ in one state from a given policy.

Each candidate is one closed class of such a policy, reduced to its *core*: the pairs whose
stationary frequency is above eta.
"""

from typing import NamedTuple

import numpy as np

from cesaro._numerics.sparse_rows import sparse_rows
from cesaro._numerics.strong_components import state_sccs
from cesaro._util.arrays import (
    Bools,
    Floats,
    Ints,
    index_in_row,
    row_entries,
    row_indices,
    sizes_to_indptr,
)
from cesaro.chains import Chain
from cesaro.chains.evaluation import class_masses
from cesaro.model import MDP
from cesaro.planning import solve_rows

_BATCH = 2**12
"""The stationary laws of several policies are solved as one chain, of about this many transitions.
A larger chain would be solved by iteration, at the pace of the policy that mixes slowest."""


class Candidates(NamedTuple):
    """Closed classes of policies. Candidate i owns the entries ``pointer[i]:pointer[i + 1]``.

    Attributes:
        pairs: Its *core*: its most frequent pair, then the others more frequent than eta.
        weights: Their frequencies, scaled to sum to 1.
        base, change: Its policy is the row `base` of a table of policies, except that it plays
            the pair `change` in that pair's state.
    """

    pointer: Ints
    pairs: Ints
    weights: Floats
    base: Ints
    change: Ints


def joined(parts: list[Candidates]) -> Candidates:
    """The candidates of all the parts, in order."""
    sizes = np.concatenate([np.diff(part.pointer) for part in parts])
    columns = zip(*(part[1:] for part in parts), strict=True)
    return Candidates(sizes_to_indptr(sizes), *map(np.concatenate, columns))


class KnownDynamics:
    """The transitions of one end component, with its own numbers for states and pairs.

    Each state's actions are shuffled, so that the planner's ties favour no action number.

    Attributes:
        states, pairs: The model's number for each of its own.
    """

    def __init__(self, mdp: MDP, inside: Bools, eta: float, rng: np.random.Generator) -> None:
        pairs = rng.permutation(np.flatnonzero(inside))
        self.pairs = pairs[np.argsort(mdp.pair_state[pairs], kind="stable")]
        self.states, sizes = np.unique(mdp.pair_state[pairs], return_counts=True)
        kernel = mdp.transitions[self.pairs][:, self.states]
        self.rows = sparse_rows(sizes_to_indptr(sizes), kernel.indptr, kernel.indices, kernel.data)
        self.pair_state, self.eta = row_indices(self.rows.state_ptr), eta

    def routes(self) -> Ints:
        """A table whose row s is the policy that spends the most time in state s."""
        targets = range(len(self.states))
        paid = ((self.pair_state == target).astype(np.float64) for target in targets)
        return np.array([solve_rows(*self.rows, reward).pairs for reward in paid], np.int64)

    def variants(self, policies: Ints, base: Ints, change: Ints) -> Candidates:
        """For each i, put the pair ``change[i]`` in ``policies[base[i]]``, and keep its class.

        A variant in which that pair is transient gives no candidate.
        """
        size = max(_BATCH * len(self.pairs) // (len(self.states) * len(self.rows.data)), 1)
        batches = [slice(first, first + size) for first in range(0, len(change), size)]
        return joined([self._classes(policies, base[it], change[it]) for it in batches])

    def class_pairs(self, policy: Ints) -> Ints:
        """One pair from each closed class of a policy."""
        _, order, bounds, closed = state_sccs(*self._stacked(policy[None]).rows[:3])
        return policy[order[bounds[:-1][closed]]]

    def _stacked(self, policies: Ints) -> Chain:
        """One chain made of a copy of the states for each policy."""
        moves = self.rows.moves(policies.ravel())
        state, entry = row_entries(moves.begin, moves.end)
        successor = moves.indices[entry] + state - state % len(self.states)
        indptr = sizes_to_indptr(moves.end - moves.begin)
        return Chain(indptr, successor.astype(np.int32), moves.data[entry], np.zeros(policies.size))

    def _classes(self, policies: Ints, base: Ints, change: Ints) -> Candidates:
        copies, n_states = np.arange(len(change)), len(self.states)
        played = policies[base]
        played[copies, self.pair_state[change]] = change
        chain = self._stacked(played)
        label, _, _, closed = state_sccs(*chain.rows[:3])
        own = label.reshape(played.shape)[copies, self.pair_state[change]]
        members = np.flatnonzero(closed[label] & (label == own.repeat(n_states)))
        mass = np.zeros(0)
        if len(members):
            part = chain.transitions[members][:, members]
            mass = class_masses(Chain(part.indptr, part.indices, part.data, np.zeros(len(members))))

        order = np.lexsort((-mass, members // n_states))
        members, mass = members[order], mass[order]
        found, sizes = np.unique(members // n_states, return_counts=True)
        often = (mass > self.eta) | (index_in_row(sizes_to_indptr(sizes)) == 0)
        copy, mass = members[often] // n_states, mass[often]
        return Candidates(
            pointer=sizes_to_indptr(np.bincount(copy)[found]),
            pairs=played.ravel()[members[often]],
            weights=mass / np.bincount(copy, mass)[copy],
            base=base[found],
            change=change[found],
        )
