"""The additive model of a block design: ``value = season effect + treatment effect + unit effect``.

A treatment is a state-action pair. The seasons' and the treatments' effects are fitted by least
squares, with backfitting. The units' effects are random, with variance ``between``, and are
predicted from Henderson's mixed-model equations with ``ridge = noise variance / between``.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cesaro._util.arrays import Floats, Ints
from cesaro.trials._inference.data import group_means, renumbered

_MAX_SWEEPS = 200
_TOLERANCE = 1e-4


class AdditiveFit(NamedTuple):
    """The least-squares effect of each season and of each treatment."""

    season: Floats
    treatment: Floats


def fit_additive(season: Ints, treatment: Ints, value: Floats, n_treatments: int) -> AdditiveFit:
    """Fit ``value = season effect + treatment effect``.

    A difference that no season shows is put down to the seasons. The effect of a treatment that
    has no outcome is 0, and the treatments' effects average 0 over the outcomes.
    """
    cells, cell = np.unique(season * n_treatments + treatment, return_inverse=True)
    row, column = np.divmod(cells, n_treatments)
    count, total = np.bincount(cell), np.bincount(cell, value)
    row_count, row_total = np.bincount(row, count).clip(1), np.bincount(row, total)
    column_count = np.bincount(column, count, n_treatments).clip(1)
    column_total, effect = np.bincount(column, total, n_treatments), np.zeros(n_treatments)
    for _ in range(_MAX_SWEEPS):
        level = (row_total - np.bincount(row, count * effect[column])) / row_count
        rest = column_total - np.bincount(column, count * level[row], n_treatments)
        before, effect = effect, rest / column_count
        if abs(effect - before).max() <= _TOLERANCE * abs(effect).max():
            break
    return AdditiveFit(level, effect)


class Grouping:
    """Sums and means of a matrix's rows, by the `number` of each row's group."""

    def __init__(self, number: Ints, n_groups: int = 0) -> None:
        self.number, self.size = number, np.bincount(number, minlength=n_groups)
        entries = np.ones(len(number)), number, np.arange(len(number) + 1)
        self._matrix = sparse.csc_array(entries, (len(self.size), len(number)))

    def sums(self, rows: Floats) -> Floats:
        """Each group's sum of the rows."""
        found: Floats = self._matrix @ rows
        return found

    def means(self, rows: Floats) -> Floats:
        """Each group's mean row, or 0 for an empty group."""
        found: Floats = self.sums(rows) / self.size.clip(1)[:, None]
        return found


def covariance_within(group: Ints, residual: Floats) -> tuple[float, float]:
    """The covariance of two residuals of one group, and its standard error if it is 0."""
    size, sums, squares = np.bincount(group), np.bincount(group, residual), residual @ residual
    n_products = max(int(size @ (size - 1)), 1)
    return float(sums @ sums - squares) / n_products, squares / len(group) * np.sqrt(2 / n_products)


class UnitEffects(NamedTuple):
    """The lasting differences between units.

    Attributes:
        effect: The predicted effect of each outcome's unit.
        leverage: The degrees of freedom that the prediction takes from the residuals.
        root: A square root of the covariance that estimating the units' effects adds to the
            treatments' effects.
    """

    effect: Floats
    leverage: float
    root: Floats


def predict_unit_effects(
    unit: Ints, treatment: Ints, first_state: Ints, value: Floats, n_treatments: int
) -> UnitEffects | None:
    """The units' effects, or None unless their variance is two standard errors above 0.

    Better units may be found in better states, which would make those states look more valuable
    than they are. So units that began in one state share a part of their effect, as in Mundlak's
    correlated random effects.

    Args:
        unit, treatment: Each outcome's unit and treatment, by number.
        first_state: For each outcome, the first state in which its unit was seen.
        value: Each outcome, less its season's effect.
        n_treatments: The number of treatments.
    """
    unit = renumbered(unit)
    size, n = np.bincount(unit), len(unit)

    def variances(effect: Floats) -> tuple[float, float, float]:
        """`covariance_within` the units, and then the variance of a residual."""
        residual = value - effect[treatment]
        residual -= residual.mean()
        return *covariance_within(unit, residual), float(residual @ residual) / n

    between, error, total = variances(group_means(treatment, value))
    if size.max() < 2 or between <= 2 * error:
        return None
    origin = n_treatments + renumbered(first_state)
    columns = np.column_stack([treatment, origin]).ravel()
    design = sparse.csr_array((np.ones(2 * n), columns, np.arange(0, 2 * n + 1, 2)))
    counts = (sparse.csr_array((np.ones(n), (unit, np.arange(n)))) @ design).toarray()
    normal, sums = (design.T @ design).toarray(), np.bincount(unit, value)
    for _ in range(3):  # The variances and the treatments' effects depend on each other.
        noise = max(total - between, 0.01 * total)
        ridge = noise / max(between, 1e-3 * total)
        weighted = counts.T / (size + ridge)
        prior = np.diag(np.where(np.arange(len(normal)) < n_treatments, 1e-4, ridge))
        covariance = np.linalg.inv(normal + prior - weighted @ counts)
        fitted = covariance @ (design.T @ value - weighted @ sums)
        between, _, total = variances(fitted)
    effect = fitted[origin] + ((sums - counts @ fitted) / (size + ridge))[unit]
    added = covariance - np.diag(1 / (normal.diagonal() + 1e-4))
    values, vectors = np.linalg.eigh(noise * added[:n_treatments, :n_treatments])
    return UnitEffects(effect, (size / (size + ridge)).sum(), vectors * np.sqrt(values.clip(0)))
