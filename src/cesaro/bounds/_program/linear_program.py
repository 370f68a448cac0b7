"""The linear program over the rates, with bounds that do not rely on its solver's tolerances.

    minimize  rates @ gaps   subject to   rates @ drift = 0,  rates >= floor,  and each cut.

The dual gives each cut a weight. If a potential w and those weights leave every pair the residual
``slack_z(w) - sum of weight * k_z >= 0``, then ``sum of weights + floor @ residuals`` is a lower
bound. The solver's dual is mixed with the polytope's centre until that holds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, sparse

from cesaro._util.arrays import Floats, sizes_to_indptr
from cesaro.bounds._program.minor import Cut, Minor

_TOLERANCES = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


class ProgramSolution(NamedTuple):
    """The rates found, a proven lower bound on the optimum, and the dual solution.

    Attributes:
        weights: The part of `lower` that is due to each cut.
        floor_weights: The part of `lower` that is due to each pair's floor.
    """

    rates: Floats
    lower: float
    weights: Floats
    floor_weights: Floats


class LinearProgram:
    """The programs of one minor. Variables are scaled by the slacks at the analytic centre.

    Attributes:
        centre, factor: What `Minor.analytic_centre` returns for equal weights.
        slacks: The slacks at the centre. Rates of ``1 / slacks`` satisfy navigation.
    """

    def __init__(self, minor: Minor) -> None:
        self.minor = minor
        equal_weights = np.ones(len(minor.pairs))
        self.centre, self.factor = minor.analytic_centre(minor.interior_point(), equal_weights)
        self.slacks: Floats = minor.gaps + minor.drift @ self.centre
        navigation = (minor.drift[:, 1:] * (1 / self.slacks)[:, None]).T.tocsr()
        self._row_sizes = abs(navigation).max(axis=1).toarray().ravel()
        self._navigation = navigation * (1 / self._row_sizes)[:, None]

    def solve(self, floor: Floats, cuts: Sequence[Cut], unit: float) -> ProgramSolution:
        """Solve with these least rates and cuts. `unit` is a guess at the size of the optimum."""
        minor, n_pairs = self.minor, len(floor)
        rows = sparse.csr_array(
            (
                np.concatenate([np.empty(0), *(cut.divergences for cut in cuts)]),
                np.concatenate([np.empty(0, int), *(cut.pairs for cut in cuts)]),
                sizes_to_indptr(np.array([len(cut.pairs) for cut in cuts], int)),
            ),
            shape=(len(cuts), n_pairs),
        )
        entries, n_rows = rows.nnz + self._navigation.nnz, len(cuts) + minor.n_nodes
        minor.budget.spend(3e-3 + 2e-6 * entries + 3e-9 * entries * min(n_rows, n_pairs))
        scale = unit / self.slacks
        scaled_rows = rows * scale
        scaled_rows.data = np.minimum(scaled_rows.data, 1e12)
        found = optimize.linprog(
            np.ones(n_pairs),
            -scaled_rows,
            -np.ones(len(cuts)),
            self._navigation,
            np.zeros(minor.n_nodes - 1),
            np.column_stack([floor / scale, np.full(n_pairs, np.inf)]),
            options=_TOLERANCES,
        )
        rates, weights, slacks = floor, np.zeros(len(cuts)), self.slacks
        if found.success:
            rates = np.maximum(found.x * scale, floor)
            weights = np.maximum(-unit * found.ineqlin.marginals, 0)
            slacks = slacks - minor.drift[:, 1:] @ (found.eqlin.marginals / self._row_sizes)
        residuals = slacks - weights @ rows
        deficits = np.maximum(-residuals, 0)
        mixing = (deficits / (deficits + self.slacks)).max()
        weights *= 1 - mixing
        floor_weights = floor * np.maximum((1 - mixing) * residuals + mixing * self.slacks, 0)
        lower = float(weights.sum() + floor_weights.sum())
        return ProgramSolution(rates, lower, weights, floor_weights)

    def cheapest_above(self, floor: Floats) -> ProgramSolution:
        """Solve with these least rates, and no cut."""
        return self.solve(floor, [], float(floor @ self.slacks) or 1)

    def cost(self, rates: Floats) -> float:
        """An upper bound on the least cost of rates that satisfy navigation and are at least these.

        That cost is the maximum of ``rates @ slacks(w)`` over the polytope, which lies within
        Dikin's ellipsoid at its centre, enlarged by the number of pairs (Sonnevend, 1986).
        """
        imbalance = (rates @ self.minor.drift)[1:]
        norm = linalg.norm(linalg.solve_triangular(self.factor, imbalance, trans="T"))
        return float(rates @ self.slacks + 2 * len(rates) * norm)
