"""The linear program of a constrained MDP, by Dantzig and Wolfe's decomposition (1960).

The long-run means that any policy can have from the start are mixtures of those of deterministic
policies (Altman 1999, chapter 4). With a weight for each such policy, or *column*::

    maximize  weights @ gains    such that  weights @ costs <= limits,  sum of weights = 1

SciPy's HiGHS solves this over the columns found so far, and its dual gives each limit a price. The
optimal policy for ``reward - prices @ costs`` is the next column, until it is no better than those
at hand. Each column is evaluated exactly, so tiny probabilities never meet the program's tolerance.
"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.chains.long_run import occupation
from cesaro.errors import ConvergenceError
from cesaro.model import MDP
from cesaro.planning.solve import solve_rows

ACCURACY = 1e-9
"""The share of a mean's size within which the program takes two means to be equal."""
_MAX_COLUMNS = 2000
_LARGEST_ENTRY = 1e13
"""HiGHS refuses larger coefficients. A column that needs one gets too little weight to matter."""


class Column(NamedTuple):
    """A policy, with the long-run means of the reward and each cost, and of their sizes."""

    policy: Any
    means: Floats
    sizes: Floats


class Mixture(NamedTuple):
    """A solution of the program: the columns that have a weight, and the limits' prices."""

    columns: list[Column]
    weights: Floats
    prices: Floats

    @property
    def means(self) -> Floats:
        """The long-run mean of the reward, and then of each cost."""
        return np.asarray(self.weights @ [it.means for it in self.columns])

    @property
    def sizes(self) -> Floats:
        """The long-run means of their absolute values."""
        return np.asarray(self.weights @ [it.sizes for it in self.columns])


class Program:
    """The program of an ordinary MDP. Row 0 of `functions` is the reward; the rest are costs."""

    def __init__(self, mdp: MDP, functions: Floats, limits: Floats) -> None:
        self.mdp, self.functions, self.limits = mdp, functions, limits
        self._bias: Floats | None = None
        self.columns = [self.best_column(np.eye(len(functions))[0])]
        self._allowance = np.zeros(len(limits))

    def column(self, policy: Any) -> Column:
        """The column of a policy."""
        shares = occupation(self.mdp, policy).shares
        return Column(policy, self.functions @ shares, np.abs(self.functions) @ shares)

    def best_column(self, multipliers: Floats) -> Column:
        """The column of the optimal policy for the reward ``multipliers @ functions``."""
        mdp = self.mdp
        rows = mdp.state_ptr, mdp.indptr, mdp.indices, mdp.data
        best = solve_rows(*rows, multipliers @ self.functions, ACCURACY / 100, self._bias)
        self._bias = best.bias
        return self.column(mdp.actions[best.pairs])

    def _add_best_column(self, multipliers: Floats) -> bool:
        """Add `best_column`, unless it is no better than one at hand."""
        if len(self.columns) > _MAX_COLUMNS:
            raise ConvergenceError(f"the optimum was not found among {_MAX_COLUMNS:,} policies")
        new = self.best_column(multipliers)
        lead = min(multipliers @ (new.means - it.means) for it in self.columns)
        if is_better := lead > 1e-13 * (np.abs(multipliers) @ new.sizes):
            self.columns.append(new)
        return bool(is_better)

    def meet_limits(self) -> bool:
        """Add columns until a mixture meets the limits, by minimizing the largest excess."""
        while True:
            excess, units = self._excess(self.columns)
            slack = -np.ones((len(units), 1))
            objective = np.append(np.zeros(len(self.columns)), 1)
            found = _linear_program(objective, np.hstack([excess, slack]), len(self.columns))
            if found is None:
                raise ConvergenceError("the linear program for the limits failed")
            if found.fun <= 0 or not self._add_best_column(
                np.append(0, found.ineqlin.marginals / units)
            ):
                self._allowance = max(found.fun, 0) * units
                return bool(found.fun <= ACCURACY)

    def optimum(self) -> Mixture:
        """The best mixture, once `meet_limits` has succeeded."""
        best = None
        while True:
            if (best := self.best_mixture(self.columns, best)) is None:
                raise ConvergenceError("the linear program for the optimum failed")
            if not self._add_best_column(np.append(1, -best.prices)):
                return self.best_mixture(self.columns, best) or best

    def best_mixture(
        self, columns: list[Column], near: Mixture | None, least_of_last: float = 0.0
    ) -> Mixture | None:
        """The best mixture of some columns that meets the limits. `near` sets the reward's unit."""
        excess, units = self._excess(columns)
        gains = np.array([it.means[0] for it in columns])
        losses, unit = (near.means[0] if near else 0) - gains, 0.0
        if near:  # Far columns, such as those that pay a penalty, must not set the unit.
            spread = near.weights @ np.abs([it.means[0] - near.means[0] for it in near.columns])
            unit = max(float(spread), near.sizes[0] / 1000)
        unit = unit or np.abs(losses).max() or 1.0
        objective = np.clip(losses / unit, -_LARGEST_ENTRY, _LARGEST_ENTRY)
        found = _linear_program(objective, excess, len(columns), least_of_last)
        if found is None:
            return None
        used = np.flatnonzero(found.x > 0)
        prices = np.maximum(-found.ineqlin.marginals, 0) * unit / units
        return Mixture([columns[it] for it in used], found.x[used] / found.x[used].sum(), prices)

    def _excess(self, columns: list[Column]) -> tuple[Floats, Floats]:
        """How far each column is over each limit, in that cost's unit, and those units."""
        units = self.units()
        excess = np.array([it.means[1:] for it in columns]) - (self.limits + self._allowance)
        return np.clip(excess / units, -_LARGEST_ENTRY, _LARGEST_ENTRY).T, units

    def units(self) -> Floats:
        """The size of each cost: that of its limit, or for a limit of 0 its least positive mean."""
        sizes = np.array([it.sizes[1:] for it in self.columns])
        least = sizes.min(axis=0, where=sizes > 0, initial=np.inf)
        least = np.maximum(np.where(least < np.inf, least, 1), ACCURACY * sizes.max(axis=0))
        of_limit = np.maximum(np.abs(self.limits), sizes.min(axis=0))
        units: Floats = np.where(self.limits != 0, of_limit, least)
        return units

    def is_as_good(self, found: Mixture | None, best: Mixture) -> bool:
        """Whether a mixture earns as much as the best."""
        return bool(found and found.means[0] >= best.means[0] - ACCURACY * best.sizes[0] / 10)

    def simplified(self, best: Mixture) -> Mixture:
        """An equally good mixture whose policies differ in fewer states, by bisection.

        A policy that takes half of their differences from each of two is optimal for the same
        prices, and so may replace one of them.
        """
        current = best
        for _ in range(40 * len(self.limits)):
            policies = np.array([it.policy for it in current.columns])
            if (policies != policies[0]).any(axis=0).sum() <= len(self.limits):
                break
            if (found := self._with_hybrid(current, best)) is None:
                break
            current = found._replace(prices=best.prices)
        return current

    def _with_hybrid(self, current: Mixture, best: Mixture) -> Mixture | None:
        for first, second in combinations(current.columns, 2):
            if len(differing := np.flatnonzero(first.policy != second.policy)) < 2:
                continue
            policy, half = first.policy.copy(), differing[len(differing) // 2 :]
            policy[half] = second.policy[half]
            hybrid = self.column(policy)
            for parent in first, second:
                others = [it for it in current.columns if it is not parent]
                if self.is_as_good(found := self.best_mixture([*others, hybrid], best), best):
                    return found
        return None


def _linear_program(
    objective: Floats, excess: Floats, n_weights: int, least_of_last: float = 0.0
) -> Any:
    """Minimize over x >= 0 with ``excess @ x <= 0``, whose first `n_weights` sum to 1."""
    from scipy.optimize import linprog

    found = linprog(
        objective,
        excess if len(excess) else None,
        np.zeros(len(excess)) if len(excess) else None,
        [np.arange(len(objective)) < n_weights],
        [1.0],
        [(0, None)] * (len(objective) - 1) + [(least_of_last, None)],
        method="highs-ds",
        options={
            "presolve": False,
            "primal_feasibility_tolerance": 1e-10,
            "dual_feasibility_tolerance": 1e-10,
        },
    )
    return found if found.success else None
