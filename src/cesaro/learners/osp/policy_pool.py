"""The policies that OSP's guided search has tried in one phase, with their indices."""

import numpy as np
from numpy.typing import NDArray

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.compiling import kernel, leaf
from cesaro.learners.osp.observations import Observations
from cesaro.learners.osp.paths import Choice, Paths

Hashes = NDArray[np.uint64]


class PolicyPool:
    """Policies ranked by decreasing index, then by increasing hash: the sum of their pairs' tags.

    Attributes:
        best: The first policy in that order.
        n_waiting: The number of policies that `take` has not yet returned.
    """

    best: Choice

    def __init__(self, observations: Observations, tags: Hashes, start: int, width: float) -> None:
        self.observations, self.tags, self.start, self.width = observations, tags, start, width
        self.n_waiting, self._best_rank = 0, (np.inf, 0)
        self._hashes, self._table = np.zeros((2, 0), np.uint64)
        self._indices = np.zeros(0)  # -inf for a policy that was taken.
        self._batches: list[tuple[int, Paths]] = []

    def add(self, policies: Ints) -> bool:
        """Walk the paths of the new policies, and return whether one raised the best index."""
        fresh, hashes, self._table = _new_policies(policies, self.tags, self._hashes, self._table)
        if not len(fresh):
            return False
        paths = Paths(policies.take(fresh, axis=0), self.start)
        paths.extend(self.observations)
        indices, before = paths.indices(self.width), self._best_rank
        row = _highest_ranked(indices, hashes, 1)[0]
        if (rank := (-indices[row], int(hashes[row]))) < before:
            self._best_rank, self.best = rank, paths.choice(row, self.width)
        self._batches.insert(0, (len(self._hashes), paths))
        self._hashes, self._indices = (
            np.append(self._hashes, hashes),
            np.append(self._indices, indices),
        )
        self.n_waiting += len(fresh)
        return bool(rank[0] < before[0])

    def take(self, count: int) -> tuple[Ints, Bools, int]:
        """The best waiting policies, the states on their paths, and the first one's last pair."""
        chosen = _highest_ranked(self._indices, self._hashes, min(count, self.n_waiting))
        self._indices[chosen], self.n_waiting = -np.inf, self.n_waiting - len(chosen)
        taken = [
            next((paths, number - first) for first, paths in self._batches if first <= number)
            for number in chosen.tolist()
        ]
        policies = np.array([paths.policies[row] for paths, row in taken])
        on_path = np.array([paths.used[row] for paths, row in taken]) > 0
        ends = [paths.end[row] for paths, row in taken]
        on_path[np.arange(len(taken)), ends] = True
        return policies, on_path, int(policies[0, ends[0]])


@kernel
def _new_policies(
    policies: Ints, tags: Hashes, known: Hashes, table: Hashes
) -> tuple[Ints, Hashes, Hashes]:
    """The rows and the hashes of the policies that are not `known`, and the updated hash table."""
    if len(table) < 2 * (len(known) + len(policies)):
        size = 1024
        while size < 8 * (len(known) + len(policies)):
            size *= 2
        table = np.zeros(size, np.uint64)
        for key in known:
            _insert(table, key)
    rows, hashes, n_new = np.empty(len(policies), np.int64), np.empty(len(policies), np.uint64), 0
    for row in range(len(policies)):
        key = np.uint64(0)
        for state in range(policies.shape[1]):
            key += tags[policies[row, state]]
        rows[n_new], hashes[n_new] = row, key
        n_new += _insert(table, key)
    return rows[:n_new], hashes[:n_new], table


@leaf
def _insert(table: Hashes, key: np.uint64) -> bool:
    """Put a random key in a table of 2^k cells, by linear probing. Return whether it is new."""
    mask = np.uint64(len(table) - 1)
    cell = key & mask
    while table[cell] != 0 and table[cell] != key:
        cell = (cell + np.uint64(1)) & mask
    new, table[cell] = table[cell] == 0, key
    return bool(new)


@kernel
def _highest_ranked(indices: Floats, hashes: Hashes, count: int) -> Ints:
    """The rows of the first `count` policies, in order, by insertion into a short sorted list."""
    top = np.empty(count + 1, np.int64)
    for row in range(len(indices)):
        place = min(row, count)
        while place > 0:
            other = top[place - 1]
            if (-indices[other], hashes[other]) < (-indices[row], hashes[row]):
                break
            top[place], place = other, place - 1
        top[place] = row
    return top[:count]
