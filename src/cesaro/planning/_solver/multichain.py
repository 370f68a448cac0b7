"""Models that do not communicate: end components first, then the way between them.

1. Each maximal end component is solved on its own.
2. With each component merged into a node that may stop and collect its gain, the best expected
   payoff is the optimal gain.
3. Among the pairs that keep that gain, the best total of ``r - g`` until the stop gives the bias.
"""

import numpy as np

from cesaro._numerics.precision import Precision, PrecisionLost
from cesaro._numerics.sparse_rows import DoubleDouble, SparseRows, advantages
from cesaro._numerics.strong_components import SCCs, counting_sort
from cesaro._util.arrays import Bools, Floats, Ints, sizes_to_indptr
from cesaro.compiling import leaf
from cesaro.planning._solver.communicating import solve_communicating, solve_shortest_path
from cesaro.planning._solver.gain_bounds import gain_drifts, optimality_gap_bound, policy_gain
from cesaro.planning._solver.quotient import (
    Nodes,
    PairSelection,
    merge,
    quotient,
    stopping_model,
    terminal_payoff_model,
)
from cesaro.planning._solver.relative_value_iteration import relative_value_iteration
from cesaro.planning._solver.types import GainBounds, ScaledSolution, Tolerance
from cesaro.planning.structure.end_components import EndComponents, decompose


@leaf
def _myopic_policy(
    state_ptr: Ints, reward: Floats, ends: EndComponents, pairs: Ints, gain: Floats, uneven: Bools
) -> None:
    """Choose the inside pairs that pay most at once.

    Unless a component is `uneven`, they pay the same in all its states, and that is its gain.
    """
    seen = 0
    for state in range(len(pairs)):
        own, best = ends.component[state], -1
        if own < 0:
            continue
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            if ends.inside[pair] and (best < 0 or reward[pair] > reward[best]):
                best = pair
        if own == seen:
            gain[own], seen = reward[best], seen + 1
        pairs[state] = best
        uneven[own] |= reward[best] != gain[own]


class Multichain:
    """The three stages, on a model whose strongly connected blocks are known."""

    def __init__(
        self,
        rows: SparseRows,
        reward: Floats,
        blocks: SCCs,
        target: Tolerance,
        precision: Precision,
    ) -> None:
        self.rows, self.reward, self.blocks, self.precision = rows, reward, blocks, precision
        self.target, self.share = target, Tolerance(target.aim / 8, target.need / 8)
        # Within a block, the caller's numbering is kinder to the cache than the search's.
        counting_sort(blocks.label, blocks.order, np.zeros(len(blocks.closed) + 2, np.int64))
        self.ends = decompose(*rows[:3], None, blocks)
        self.members = (self.ends.component >= 0).nonzero()[0]
        self.homes = self.ends.component[self.members]
        self.inner = self._solve_components()
        self.width = self.inner.width
        self.blur = 2 * max(self.width, self.share.aim)

    def solve(self) -> ScaledSolution:
        """The optimum."""
        inner, blocks = self.inner, self.blocks
        top = inner.gain.max()
        staying = inner.gain >= top - self.blur
        if not staying[self.homes[blocks.closed[blocks.label[self.members]]]].all():
            return self._solve_levels()
        # Every state can end in a closed block, and those are all best: the gain is constant.
        gain = self.precision.zeros(self.rows.n_states) + top
        keep = np.ones(len(self.reward), np.bool_)
        way = self._best_bias(gain, keep, *self._merge(staying), None)
        least = min(inner.lower[staying].min(), top + way.lower[0])
        return ScaledSolution(gain, way.bias, way.choice, inner.upper.max() - least, self.precision)

    def _solve_components(self) -> GainBounds:
        """Gains by component. The bias and the pairs are by state, and 0 outside the components."""
        n, precision, ends = self.rows.n_states, self.precision, self.ends
        bias, pairs = DoubleDouble(precision.zeros(n), precision.zeros(n)), np.zeros(n, np.int64)
        gain, uneven = precision.zeros(ends.n_components), np.zeros(ends.n_components, np.bool_)
        precision.run(_myopic_policy)(self.rows.state_ptr, self.reward, ends, pairs, gain, uneven)
        if not np.count_nonzero(uneven):
            return GainBounds(gain, gain, gain, bias, pairs)
        states = self.members[uneven[self.homes]]
        homes = ends.component[states]
        states = states[homes.argsort(kind="stable")]
        node, stops = np.full(n, len(states)), np.zeros(len(states), np.bool_)
        node[states] = np.arange(len(states))
        taken = PairSelection(ends.inside, self.reward, bias.low, pairs)
        rows, reward, origin, _ = quotient(self.rows, taken, node, stops, precision)
        groups = sizes_to_indptr(np.bincount(homes, minlength=len(gain))[uneven])
        problem = rows, reward, groups, self.share, precision
        found = relative_value_iteration(*problem) or solve_communicating(*problem)
        lower, upper = gain.copy(), gain.copy()
        gain[uneven], lower[uneven], upper[uneven] = found[:3]
        bias.high[states], bias.low[states] = found.bias
        pairs[states] = origin[found.choice]
        return GainBounds(gain, lower, upper, bias, pairs)

    def _merge(self, staying: Bools | None = None) -> tuple[Nodes, Bools]:
        """Merge the components that are worth `staying` in, or all. Tell their states, too."""
        merged, count = self.ends.component, self.ends.n_components
        if staying is not None and np.count_nonzero(staying) < count:
            merged, count = merged.copy(), int(np.count_nonzero(staying))
            merged[self.members] = np.where(staying, staying.cumsum() - 1, -1)[self.homes]
        return merge(merged, count, self.blocks), merged >= 0

    def _solve_levels(self) -> ScaledSolution:
        rows, inner, precision, members = self.rows, self.inner, self.precision, self.members
        (nodes, stays), rivals = self._merge(), ~self.ends.inside
        model = terminal_payoff_model(rows, rivals, nodes, inner.gain, precision)
        fine = Tolerance(precision.power(-0.875), precision.power(-0.8125))
        problem = model.rows, model.reward, fine, precision, model.start
        best = solve_shortest_path(*problem, end=0, bounds=model.bounds)
        gain, played = best.bias.high[model.node], model.origin[best.choice]
        slope, noise = gain_drifts(rows, gain, precision)
        keep = slope >= -noise
        keep[played[played >= 0]] = True
        staying = inner.gain >= best.bias.high[nodes.stoppers] - self.blur
        if some_leave := np.count_nonzero(staying) < len(staying):
            nodes, stays = self._merge(staying)
        own = inner.gain[self.homes]
        gain[members] = np.where(stays[members], own, gain[members])
        way = self._best_bias(gain, keep, nodes, stays, None if some_leave else played[model.node])

        guess, allowed = gain, self.share.need
        gain, error = policy_gain(rows, way.choice, stays, guess, way.time, allowed, precision)
        drifted = 0 if gain is guess else np.abs(gain - guess).max()
        rivals &= slope >= -2 * (error + drifted) - 4 * self.blur - fine.need * 2
        rivals[way.choice] = False
        if some_leave or np.count_nonzero(rivals):
            payoff = gain.copy()
            payoff[members] = np.maximum(own, gain[members])
            half = Tolerance(self.target.aim / 2, self.target.need / 2)
            error += optimality_gap_bound(rows, gain, payoff, model, half, precision)
        if not error + self.width <= self.target.need:
            raise PrecisionLost("the bounds on the gain do not meet")
        return ScaledSolution(gain, way.bias, way.choice, error + self.width, precision)

    def _best_bias(
        self, gain: Floats, keep: Bools, nodes: Nodes, stays: Bools, pairs: Ints | None
    ) -> GainBounds:
        """Extend the bias of the merged components, whose states are `stays`, to the others.

        A component's bias is raised by a constant where that keeps its exits from looking better.
        `pairs`, if given, is a policy that reaches those components.
        """
        rows, inner, precision = self.rows, self.inner, self.precision
        base = inner.bias
        taken = PairSelection(keep, self.reward, gain, inner.choice if pairs is None else pairs)
        if shaped := np.count_nonzero(base.high[stays]):
            base = DoubleDouble(np.where(stays, base.high, 0), np.where(stays, base.low, 0))
            surplus = advantages(rows, self.reward, gain, base, precision)[0]
            taken = taken._replace(reward=surplus, toll=precision.zeros(len(gain)))
        model = stopping_model(rows, taken, nodes, precision)
        start = None if pairs is None else model.start
        problem = model.rows, model.reward, self.share, precision, start
        found, node = solve_shortest_path(*problem, end=0, bounds=model.bounds), model.node
        bias = DoubleDouble(found.bias.high[node], found.bias.low[node])
        if shaped:
            bias = bias.plus(base.high).plus(base.low)
        choice = model.origin[found.choice][node]
        np.copyto(choice, inner.choice, where=stays)
        return GainBounds(found.gain, found.lower, found.upper, bias, choice, found.time[node])
