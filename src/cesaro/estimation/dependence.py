"""Two ways in which the rows of a log are not independent draws: seasons, and repeated rows.

Seasons and drift are fitted as a two-way analysis of variance of the rewards,

    reward[i] = mean[pair[i]] + effect[period[i]] + noise,

where a period is a stretch of consecutive rows. Pairs are then compared within periods, so an
action gets no credit for having been played in good times.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from cesaro._util.arrays import Floats, Ints

_MAX_PERIODS, _MIN_PERIOD_ROWS = 200, 50
_SIGNIFICANCE = 1e-3
"""Period effects are fitted only if an F-test finds them at this level."""
_MAX_COPIES = 10
"""A row with more copies is taken for a common outcome, such as a reward of zero."""


class Periods(NamedTuple):
    """Consecutive stretches of a log, with the effect of each on the rewards.

    Attributes:
        of_row: The period of each row.
        effect: What each period adds to the rewards. Its mean over the rows is 0.
        covariance: The covariance matrix of the errors in `effect`.
        precision: The number of rows that were fitted, over the variance of their noise.
    """

    of_row: Ints
    effect: Floats
    covariance: Floats
    precision: float


def fit_periods(pair: Ints, reward: Floats, next_state: Ints) -> Periods:
    """Cut a log into periods. A short log, or one sorted by its outcomes, has a single period."""
    n_rows = len(pair)
    n_periods = min(n_rows // _MIN_PERIOD_ROWS, _MAX_PERIODS)
    if n_periods < 5 or _sorted_by_outcome(pair, reward, next_state):
        n_periods = 1
    period = np.arange(n_rows) * n_periods // n_rows
    no_effects = Periods(period, np.zeros(n_periods), np.zeros((n_periods, n_periods)), 0.0)
    visits = np.bincount(pair)
    residual = reward - (np.bincount(pair, reward) / np.maximum(visits, 1))[pair]
    total = residual @ residual
    spare = n_rows - np.count_nonzero(visits) - n_periods
    if n_periods == 1 or spare < 1 or total <= 1e-20 * (reward @ reward):
        return no_effects

    # The normal equations of the effects, once the means of the pairs are eliminated.
    cells = sparse.csr_array((np.ones(n_rows), (pair, period)))
    sizes = cells.sum(axis=0)
    shared = cells.T @ sparse.diags_array(1 / np.maximum(visits, 1)) @ cells
    information, basis = np.linalg.eigh(np.diag(sizes) - shared.toarray())
    sums, seen = basis.T @ np.bincount(period, residual), information > 1e-6
    explained, rank = (sums[seen] ** 2 / information[seen]).sum(), int(seen.sum())
    noise = max(total - explained, 1e-12 * total) / spare
    if not rank or special.fdtrc(rank, spare, explained / rank / noise) > _SIGNIFICANCE:
        return no_effects

    # Where pairs and periods are confounded, only the prior bounds an effect. Its variance is
    # multiplied by the number of periods, since under drift their effects move together.
    prior = n_periods * (explained - rank * noise) / information.sum()
    variance = 1 / (seen * information / noise + 1 / prior)
    effect = basis @ (seen * variance * sums / noise)
    centring = np.eye(n_periods) - sizes / n_rows
    covariance = centring @ (basis * variance) @ basis.T @ centring.T
    return Periods(period, centring @ effect, covariance, float(n_rows / noise))


def _sorted_by_outcome(pair: Ints, reward: Floats, next_state: Ints) -> bool:
    """Whether each pair's equal successors are adjacent, or its rewards are in order."""
    order = np.argsort(pair.astype(np.min_scalar_type(pair.max())), kind="stable")
    pair, next_state, step = pair[order], next_state[order], np.diff(reward[order])
    same_pair = pair[1:] == pair[:-1]
    same_transition = same_pair & (next_state[1:] == next_state[:-1])
    transitions = pair * (int(next_state.max()) + 1) + next_state
    runs = np.sort(transitions[np.append(True, ~same_transition)])
    if len(runs) > len(pair) - same_pair.sum() and np.diff(runs).all():
        return True
    return bool((step[same_pair] > 0).any() != (step[same_pair] < 0).any())


def find_copies(pair: Ints, reward: Floats, next_state: Ints) -> Ints | None:
    """Number the rows so that copies share a number. Return None if no copying can be told.

    Equal rows are common by chance. They count as copies if every random outcome occurs a
    multiple of k times, or if rewards have so many digits that chance would not repeat them.
    """
    transition = pair * (int(next_state.max()) + 1) + next_state
    values, value = np.unique(reward, return_inverse=True)
    keys, outcome, count = np.unique(transition * len(values) + value, False, True, True)
    transitions = keys // len(values)
    owner = transitions // (int(next_state.max()) + 1)
    random = np.bincount(owner)[owner] > 1
    if random.sum() < 12:
        return None
    copies = np.full(len(count), np.gcd.reduce(count[random]))
    gaps, n_transitions = np.diff(values), 1 + np.count_nonzero(np.diff(transitions))
    if len(values) >= max(0.9 * len(keys), 1.5 * n_transitions) and (
        np.median(gaps) > 10 * gaps.min()
    ):
        copies = np.where(count <= _MAX_COPIES * copies, count, copies)
    if count @ copies < 1.1 * len(pair):
        return None
    order, first = np.argsort(outcome, kind="stable"), count.cumsum() - count
    rank = np.empty(len(pair), np.int64)
    rank[order] = np.arange(len(pair)) - first.repeat(count)
    number: Ints = first[outcome] + rank // copies[outcome]
    return number
