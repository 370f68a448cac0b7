"""Finding the rows of a log that are copies of other rows, so that each counts once.

Equal rows are common by chance. A row is taken for a copy only where chance is ruled out:

- It lies in a sequence of rows that occurred before, and that holds too many random outcomes to
  recur by chance. Overlapping exports do this. Sequences are compared by a rolling hash (Karp and
  Rabin 1987).
- Every random outcome occurs a multiple of k times, as when a whole log is repeated and shuffled.
- Rewards have so many digits that chance would not repeat them.
"""

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints

_MAX_COPIES = 10
"""A row with over this many times the median of copies is a common outcome, such as a zero."""


def original_rows(pair: Ints, reward: Floats, next_state: Ints) -> Bools:
    """Which rows are not copies."""
    transition = np.unique(pair * (int(next_state.max()) + 1) + next_state, return_inverse=True)[1]
    values, value = np.unique(reward, return_inverse=True)
    if len(values) == len(reward):
        return np.ones(len(pair), bool)
    keys, outcome = np.unique(transition * len(values) + value, return_inverse=True)
    kept = ~_in_repeated_sequence(pair, outcome)
    outcome, count = outcome[kept], np.bincount(outcome[kept])
    owner = np.empty(len(keys), np.int64)
    owner[outcome] = pair[kept]
    random = np.bincount(owner)[owner] > 1
    if random.sum() < 12:
        return kept
    copies, gaps = np.full(len(count), np.gcd.reduce(count[random])), np.diff(values)
    if len(values) >= max(0.9 * len(keys), 1.5 * (transition.max() + 1)) and (
        np.median(gaps) > 10 * gaps.min()
    ):
        own_reward = np.bincount(keys % len(values))[keys % len(values)] == 1
        copies = np.where(
            own_reward & (count <= _MAX_COPIES * np.median(count[random])), count, copies
        )
    if count @ copies >= 1.1 * len(outcome):
        rank = np.empty(len(outcome), np.int64)
        rank[np.argsort(outcome, kind="stable")] = np.arange(len(outcome))
        kept[kept] = (rank - (count.cumsum() - count)[outcome]) % copies[outcome] == 0
    return kept


def _in_repeated_sequence(pair: Ints, outcome: Ints) -> Bools:
    """Which rows lie in a sequence that occurred before, and is too unlikely to recur by chance."""
    n_rows, order = len(pair), np.argsort(pair, kind="stable")
    surprise = np.log(np.bincount(pair)[pair] / np.bincount(outcome)[outcome])
    # An outcome that merely persists, as in a sorted log or in a dead season, is no surprise.
    surprise[order[1:][np.diff(outcome[order]) == 0]] = 0
    needed, length = 2 * np.log(n_rows) + 10, 1
    hashes, rng = outcome.astype(np.uint64), np.random.default_rng(0)
    while length < 8 or length * surprise.mean() < 1.5 * needed:
        if 4 * length > n_rows:
            return np.zeros(n_rows, bool)
        factor = rng.integers(2**64, dtype=np.uint64) | np.uint64(1)
        hashes, length = hashes[:-length] * factor + hashes[length:], 2 * length
    total = np.append(0, surprise.cumsum())
    repeated = total[length:] - total[:-length] > needed
    repeated[np.unique(hashes, return_index=True)[1]] = False
    begun = np.pad(repeated, length).cumsum()
    covered: Bools = (begun[length:] > begun[:-length])[:n_rows]
    return covered
