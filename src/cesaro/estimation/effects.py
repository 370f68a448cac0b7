"""The effects of seasons, units and drift, by an additive analysis of variance.

A grouping gives each row a group: its year, say, or its field, or its stretch of consecutive rows.
For the groupings whose groups differ significantly, the model is

    y[i] = mean[pair[i]] + sum over groupings of effect[group[i]] + noise.

A group need not affect all states alike, since only a running machine can fail. So each grouping
brings a second one, by state and batch of groups, whose effects are shrunk as random effects are.

Pairs are then compared within groups, so an action gets no credit for having been played in good
times or on good units. The effects have a wide normal prior, which alone bounds those that are
confounded with the pairs. They solve Henderson's (1975) mixed-model equations,

    (Z' M Z / noise + 1 / prior) effect = Z' M y / noise,

where Z indicates the groups and M subtracts the means of the pairs. Finer strata, such as
transitions, may take the place of the pairs.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import LinearOperator, cg

from cesaro._util.arrays import Floats, Ints

STRETCH_ROWS = 50
"""The fewest rows of a stretch."""
_MAX_STRETCHES = 200
_STATE_BATCHES = 24
_NOISE_FLOOR = 1e-4
"""A smaller share of the variance is only the error of the fit."""
_PRIOR = 200
"""The prior variance over that of the groups' means. Under drift, many effects move together."""


class Effects(NamedTuple):
    """What the groups add to each row.

    Attributes:
        of_row: The sum of a row's effects. Its mean over the whole log is 0.
        indicators: Z, as a CSR array ``[row, group]``.
        covariance_times: Multiplies a vector by the covariance matrix of the errors in the effects.
        precision: The number of rows that were fitted, over the variance of their noise.
    """

    of_row: Floats
    indicators: sparse.csr_array
    covariance_times: Callable[[Floats], Floats]
    precision: float


def stretches(position: Ints) -> Ints:
    """Group rows by their position, in up to 200 stretches. A short log is a single stretch."""
    n_stretches = min(len(position) // STRETCH_ROWS, _MAX_STRETCHES)
    return position * (n_stretches if n_stretches >= 5 else 1) // len(position)


def season_stretches(season: Ints) -> Ints:
    """`stretches` in the order of the seasons, each of which stays whole."""
    sizes = np.bincount(season)
    return stretches((sizes.cumsum() - sizes)[season])


def batchings(n_groups: int) -> Iterator[Ints]:
    """The batch of each group: first on its own, and then joined with neighbours in 20 and in 5."""
    coarse = [it for it in (20, 5) if 3 * it <= n_groups <= _MAX_STRETCHES]
    for n_batches in [n_groups, *coarse] if n_groups > 1 else []:
        yield np.arange(n_groups) * n_batches // n_groups


def centred(pair: Ints, values: Floats) -> Floats:
    """One value per row, less the mean of its pair."""
    means = np.bincount(pair, values) / np.maximum(np.bincount(pair), 1)
    residuals: Floats = values - means[pair]
    return residuals


def numbered(keys: Ints | Floats) -> Ints:
    """Number the distinct keys 0, 1, 2 and so on, in their order."""
    return np.unique(keys, return_inverse=True)[1]


class Fit(NamedTuple):
    """The outcome of `fit_effects`.

    Attributes:
        effects: None if no groups differ.
        residuals: What neither pairs nor groups explain, with large values compressed.
        fitted_share: The number of means that were fitted for groups, per row.
        groupings: Those whose effects were fitted.
        errors: The residuals at their true size.
    """

    effects: Effects | None
    residuals: Floats
    fitted_share: float
    groupings: list[Ints]
    errors: Floats


def fit_effects(state: Ints, pair: Ints, values: Floats, groupings: list[Ints]) -> Fit:
    """Add groupings one at a time, as long as one of them explains some of what remains."""
    fitted: list[tuple[Ints, float]] = []
    effects, net, unused = None, values, list(groupings)
    while True:
        residuals = _bounded_residuals(pair, net)
        found = next((at for at, it in enumerate(unused) if groups_differ(it, residuals)), None)
        if found is None:
            break
        group, left = unused.pop(found), centred(pair, net)
        fitted.append((group, _PRIOR * _between(group, left)))
        by_state = numbered(_STATE_BATCHES * state + _STATE_BATCHES * group // (group.max() + 1))
        if state.any() and STRETCH_ROWS * by_state.max() < len(pair):
            fitted.append((by_state, _between(by_state, centred(group, left))))
        effects = _fit(pair, values, fitted)
        net = values - effects.of_row
        if centred(pair, net).var() < _NOISE_FLOOR * centred(pair, values).var():
            return Fit(effects, np.zeros(len(pair)), 0.0, [it for it, _ in fitted], 0 * net)
    n_means = 0
    for group, _ in fitted:  # A pair may also fare better in some groups than in others.
        cell = numbered(group * (pair.max() + 1) + pair)
        cell = cell if 5 * cell.max() < len(pair) else group
        residuals, n_means = centred(cell, residuals), max(n_means, int(cell.max()))
    return Fit(
        effects, residuals, n_means / len(pair), [it for it, _ in fitted], centred(pair, net)
    )


def _between(group: Ints, residuals: Floats) -> float:
    """The variance of the groups' means, with a floor that keeps it positive."""
    means = residuals - centred(group, residuals)
    return float(means.var() + residuals.var() / len(group) + 1e-30)


def _bounded_residuals(pair: Ints, values: Floats) -> Floats:
    """Residuals for tests: large ones are compressed, and mere rounding errors are 0."""
    residuals = centred(pair, values)
    if (scale := np.abs(residuals).mean()) <= 1e-11 * np.abs(values).max():
        return np.zeros(len(pair))
    return centred(pair, np.tanh(residuals / (3 * scale)))


def groups_differ(group: Ints, residuals: Floats, level: float | None = None) -> bool:
    """Whether residuals of one group are alike, by the sum of their products two by two.

    In an MDP that sum has mean 0, however the variance of the rows differs. It is divided by its
    own standard error, and compared with a chi-squared law (Satterthwaite 1946). By default
    the level is 1% for five batches, and falls to 0.1% for many, which cost more to fit in vain.
    """
    squares = residuals**2
    per_group = [np.bincount(group, it) for it in (None, residuals, squares)]
    for batch in batchings(len(per_group[0])):
        sizes, sums, variances = (np.bincount(batch, it) for it in per_group)
        pooled = float(sizes @ (sizes - 1) * squares.mean() ** 2)
        variance = max(float(variances @ variances - squares @ squares), pooled)
        if variance > 0:
            degrees = len(group) ** 2 / (sizes @ sizes)
            excess = (sums @ sums - squares.sum()) * (degrees / variance) ** 0.5
            if degrees + excess > special.chdtri(degrees, level or max(0.05 / len(sizes), 1e-3)):
                return True
    return False


def _fit(pair: Ints, values: Floats, fitted: list[tuple[Ints, float]]) -> Effects:
    """Solve the mixed-model equations for some groupings, each with its prior variance."""
    n_rows, residuals = len(pair), centred(pair, values)

    def indicate(group: Ints) -> sparse.csr_array:
        return sparse.csr_array((np.ones(n_rows), group, np.arange(n_rows + 1)))

    blocks = [indicate(group) for group, _ in fitted]
    indicators = sparse.hstack(blocks, "csr")
    shared, cells = indicators.T @ indicators, indicate(pair).T @ indicators
    visits, sizes = np.maximum(np.bincount(pair), 1), shared.diagonal()
    sums, total = indicators.T @ residuals, residuals.var()
    prior = np.repeat([variance for _, variance in fitted], [it.shape[1] for it in blocks])

    def solve(vector: Floats, noise: float) -> Floats:
        def times(x: Floats) -> Floats:
            product: Floats = shared @ x - cells.T @ (cells @ x / visits) + noise / prior * x
            return product

        matrix = LinearOperator(shared.shape, times, dtype=float)
        scaling = sparse.diags_array(1 / (sizes + noise / prior))
        solution: Floats = cg(matrix, vector, rtol=1e-7, M=scaling)[0]
        return solution

    left = residuals - centred(pair, indicators @ solve(sums, total))
    spare = max(n_rows - int(np.count_nonzero(np.bincount(pair))) - len(sizes), 1)
    noise = float(np.clip(left @ left / spare, _NOISE_FLOOR * total, total))
    of_row = indicators @ solve(sums, noise)

    def covariance_times(vector: Floats) -> Floats:
        # Effects are measured from their mean over the rows.
        shares = sizes / n_rows
        product = noise * solve(vector - shares * vector.sum() / len(blocks), noise)
        centred_product: Floats = product - shares @ product / len(blocks)
        return centred_product

    return Effects(of_row - of_row.mean(), indicators, covariance_times, n_rows / noise)
