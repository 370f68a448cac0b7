"""Howard's multichain policy iteration (Puterman, section 9.2), with exact ties.

Each round evaluates the policy's gain g and its own bias h. A state then switches to a pair with
``P g > g`` if any state has one, and otherwise to a pair with ``P g = g`` and a positive advantage
``r - g + P h - h``. Among the resulting policies, Veinott's step (1966) finds the greatest bias.

The rewards come in bands of similar magnitude (`cesaro._numerics.scaling`). Each band is evaluated
on its own, and its part of an advantage counts as 0 if it is within that band's rounding error. So
a penalty of 1e30 that two pairs share does not hide a difference of 0.1 between them.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from cesaro._numerics.bellman_residuals import advantages
from cesaro._numerics.double_double import DoubleDouble
from cesaro._numerics.precision import DOUBLE, Precision, PrecisionLost
from cesaro._numerics.scaling import Scale, rescale
from cesaro._numerics.sparse_rows import SparseRows, argmax_per_row, outflows
from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.chains.chain import select_rows
from cesaro.chains.poisson import MetastableSolver, PoissonSolver
from cesaro.planning._solver.dispatch import default_goal, solve_at_one_scale
from cesaro.planning._solver.gain_bounds import gain_drifts
from cesaro.planning._solver.gauss_seidel import WITH_BIAS, SolverIterate, sweep_until_converged
from cesaro.planning._solver.quotient import restrict
from cesaro.planning._solver.types import SMALL, ScaledSolution
from cesaro.planning.structure.end_components import decompose

_TINY = 20
"""Up to this many states, metastable sets are resolved in decimal arithmetic."""
_SLOWEST_EXACT = 1e18
"""With longer times between states, double-double arithmetic cannot tell ties in the bias."""
_LARGE = 500
"""Past this many states, advantages too small to move the bias's ninth digit count as ties."""
_MOST_SWEEPS = 40


class _Evaluation(NamedTuple):
    """A policy's values, summed over the bands."""

    gain: Floats
    bias: DoubleDouble
    advantage: Floats
    """Per pair. It is exactly 0 for a tie."""
    keeps: Bools
    """The pairs that do not lower the gain."""
    raises: Bools
    """The pairs that raise the gain."""
    parts: list[Floats]
    """The bias of each band that the policy plays, as a term of `bias`."""


class PolicyIteration:
    """Policy iteration on one model, in one arithmetic.

    Args:
        rows: The model.
        bands: The rewards, as `split_into_bands` gives them.
        precision: The arithmetic.
        keeps: Which pairs keep the optimal gain, if the first policy is known to earn it. Only the
            bias is then improved.
        exact: Take the model's floats as exact numbers, so that near ties are not ties. This needs
            decimal arithmetic.
    """

    def __init__(
        self, rows: SparseRows, bands: list[tuple[Floats, Scale]], precision: Precision,
        keeps: Bools | None = None, exact: bool = False,
    ) -> None:  # fmt: skip
        self.graph, self.rows = rows, rows.at(precision)
        self.precision, self.keeps = precision, keeps
        self.bands = [(precision.array(reward), scale) for reward, scale in bands]
        self.scale = bands[0][1] if len(bands) == 1 else Scale(bands[0][1].origin, 1.0, 1.0)
        self.sizes = np.diff(rows.state_ptr)
        self.chain: PoissonSolver | None = None
        self.metastable, self.exact = False, exact
        self.tie = precision.power(-0.6) if exact else precision.number(1e-12)

    def solve(self, pairs: Ints, best_bias: bool) -> ScaledSolution:
        """Iterate from the policy `pairs`. The result has exact gaps, but no error bound."""
        pairs, values = self._improve(pairs)
        if best_bias and (better := self._veinott_step(pairs, values)) is not None:
            pairs, values = self._improve(better)
        gaps = 0 - values.advantage.astype(np.float64)
        result = values.gain, values.bias, pairs, np.inf, self.precision, self.scale
        return ScaledSolution(*result, gaps, values.keeps)

    def _improve(self, pairs: Ints) -> tuple[Ints, _Evaluation]:
        """Iterate until no state has a better pair."""
        seen: set[int] = set()
        while (key := hash(pairs.tobytes())) not in seen:
            seen.add(key)
            values = self._evaluate(pairs)
            raising = values.raises.any()
            better = values.raises if raising else values.keeps & (values.advantage > 0)
            if not better.any():
                return pairs, values
            best = argmax_per_row(np.where(better, values.advantage, -np.inf), self.rows.state_ptr)
            pairs = np.where(better[best], best, pairs)
            if len(pairs) > SMALL and not (raising or self.precision.digits):
                self._look_ahead(values, pairs)
        raise PrecisionLost("policy iteration cycles")

    def _look_ahead(self, values: _Evaluation, pairs: Ints) -> None:
        """Improve `pairs` further in place, by Gauss-Seidel sweeps with the advantages as rewards.

        Howard's step alone moves the border between two regions of a grid by one state a round.
        """
        n, reward = len(pairs), np.where(values.keeps, values.advantage, -np.inf)
        group, no_reference = np.zeros(n, np.int64), np.array([-1])
        now = SolverIterate(group, no_reference, np.zeros(1), np.zeros(n), np.zeros(n), pairs)
        order, threshold = np.arange(n), 1e-6 * reward.max()
        for number in range(_MOST_SWEEPS):
            order = order[::-1].copy()
            problem = self.rows, reward, order, np.array([0, n]), now
            changes = sweep_until_converged(*problem, 1, WITH_BIAS, threshold, DOUBLE.eps)[0]
            if number and not changes:
                return

    def _evaluate(self, pairs: Ints) -> _Evaluation:
        """Evaluate a policy, treating its metastable sets as closed if rounding requires that."""
        chain = select_rows(self.rows, pairs)
        self.chain = PoissonSolver(chain, self.precision, like=self.chain)
        if len(pairs) > _TINY and not self.precision.digits:
            slowest = self.chain.equations.solve(np.ones(len(pairs))).max()
            self.metastable |= not slowest < _SLOWEST_EXACT
        if self.metastable:
            with suppress(PrecisionLost):
                return self._sum_bands(MetastableSolver(self.chain), pairs)
        return self._sum_bands(self.chain, pairs)

    def _sum_bands(self, chain: PoissonSolver, pairs: Ints) -> _Evaluation:
        precision, n, parts = self.precision, len(pairs), []
        gain, bias = precision.zeros(n), DoubleDouble(precision.zeros(n), precision.zeros(n))
        advantage, slope = _SumWithTies(), _SumWithTies()
        for number, (reward, scale) in enumerate(self.bands):
            weight = precision.number(scale.unit / self.scale.unit)
            if number and not reward[pairs].any():
                advantage.add(weight, reward, np.abs(reward) * self.tie)
                continue
            own_gain, own_bias = chain.values(reward[pairs], small_residual=True)
            own, variation = advantages(self.rows, reward, own_gain, own_bias, precision)
            surplus = np.abs(reward - own_gain.repeat(self.sizes))
            # Ties in the model's real numbers are only near ties in its floats.
            noise = (variation + surplus) * self.tie + 4 * np.abs(own[pairs]).repeat(self.sizes)
            if number:
                own_size = np.abs(own_bias.high).repeat(self.sizes) * outflows(self.rows)
                noise += 32 * precision.eps * own_size
            elif self.exact:
                noise += precision.power(-0.8)
            else:
                noise += np.where(surplus > 0, precision.number(_reward_rounding(scale)), 0)
            if not number and n > _LARGE:
                visible = np.ptp(own_bias.high) / (1 + chain.check().max()) / 10**9
                noise += outflows(self.rows) * min(visible, precision.number(1e-12))
            advantage.add(weight, own, noise)
            if self.keeps is None and own_gain.min() < own_gain.max():
                slope.add(weight, *gain_drifts(self.rows, own_gain, precision, relative=number > 0))
            gain = gain + weight * own_gain
            bias = bias.plus(weight * own_bias.high).plus(weight * own_bias.low)
            parts.append(weight * own_bias.high)
        change = slope.total() + precision.zeros(len(reward))
        keeps, raises = change >= 0 if self.keeps is None else self.keeps.copy(), change > 0
        keeps[pairs], raises[pairs] = True, False
        return _Evaluation(gain, bias, advantage.total(), keeps, raises, parts)

    def _veinott_step(self, policy: Ints, values: _Evaluation) -> Ints | None:
        """A policy of greater bias than `policy`, whose values are given, if there is one.

        A policy of tied pairs has the bias ``h - limit(P) h``. So the best of them is the one with
        the best gain for the rewards -h. Each band's part of h is optimized in turn, largest first,
        among the pairs that are optimal for the larger parts.
        """
        rows, chain, tied = self.graph, self.chain, values.keeps & (values.advantage == 0)
        if np.count_nonzero(tied) == rows.n_states:
            return None
        ends = decompose(*rows[:3], tied)
        if chain and len(chain.roots) == 1 and ends.inside.sum() == len(chain.members):
            return None
        improved = False
        for part in reversed(values.parts):
            pairs, model = np.flatnonzero(tied), restrict(rows, tied)
            # A state that no policy returns to cannot matter, and its bias may dwarf the others'.
            loss = np.where(ends.component >= 0, -part, 0)
            loss = (loss / (np.abs(loss).max() or 1)).astype(np.float64)
            reward, start = loss.repeat(np.diff(model.state_ptr)), pairs.searchsorted(policy)
            if not self.metastable:
                best = solve_at_one_scale(model, reward, 1e-10, default_goal(model, 1e-10))
                start = best.pairs
            if self.metastable or part is not values.parts[0]:
                iteration = PolicyIteration(model, [rescale(reward)], self.precision)
                best = iteration.solve(start, best_bias=False)
                tied[pairs] = np.logical_and(best.gaps == 0, np.asarray(best.keeps))
            improved |= best.in_reward_units()[0].max() > 2e-10 * np.ptp(loss)
            policy = pairs[best.pairs]
        return policy if improved else None


class _SumWithTies:
    """A weighted sum of vectors with rounding errors, in which mere rounding counts as 0."""

    def __init__(self) -> None:
        self.sum: Any = 0
        self.noise: Any = 0

    def add(self, weight: float, values: Floats, noise: Floats) -> None:
        """Add ``weight * values``, without the entries that are no larger than their `noise`."""
        significant = np.abs(values) > noise
        self.sum = self.sum + weight * np.where(significant, values, 0)
        self.noise = self.noise + weight * np.where(significant, noise, 0)

    def total(self) -> Floats:
        """The sum, with 0 where its terms cancel up to rounding."""
        return np.where(np.abs(self.sum) > self.noise, self.sum, 0)


def _reward_rounding(scale: Scale) -> float:
    """The difference between scaled rewards that their own rounding to float64 can explain.

    Under a large common offset, differences of that size are taken as meant, unless all are.
    """
    rounding = 2.0**-50 * (2 + abs(scale.origin) / scale.unit)
    return rounding if rounding > scale.spread else min(rounding, 1e-12)
