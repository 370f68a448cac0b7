"""Multichain MDPs, by decomposition into maximal end components (Ashok et al., 2017).

It solves the two nested optimality equations (Puterman, section 9.1)::

    gain = max over actions of P gain
    gain + bias = max of (reward + P bias), over the actions that attain the first maximum

1. Each maximal end component is solved on its own, as a communicating MDP.
2. Each component is merged into one node, which may stop and collect the component's gain. The
   best expected payoff of this stopping problem is the optimal gain.
3. Among the pairs that keep the gain, the best total of ``reward - gain`` until the stop is the
   bias.

The single pass of `topological` is tried first. It needs no search for end components and no merged
models, but fails where some policy may do well by staying in a block that is not closed.
"""

import numpy as np

from cesaro._numerics.bellman_residuals import advantages
from cesaro._numerics.double_double import DoubleDouble
from cesaro._numerics.precision import Precision, PrecisionLost
from cesaro._numerics.sparse_rows import SparseRows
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
from cesaro.planning._solver.topological import solve_in_order
from cesaro.planning._solver.types import GainBounds, ScaledSolution, Tolerance
from cesaro.planning.structure.end_components import EndComponents, decompose

_FEW_STATES = 128
"""Up to this size the three stages take under a millisecond, so the single pass is not compiled."""


@leaf
def _myopic_policy(
    state_ptr: Ints, reward: Floats, ends: EndComponents, pairs: Ints, gain: Floats, varies: Bools
) -> None:
    """In each end component, choose the pairs of highest reward among those that stay inside.

    If that reward is the same in all of a component's states, it is the component's `gain`.
    Otherwise the component is marked in `varies`.
    """
    for state in range(len(pairs)):
        own, best = ends.component[state], -1
        if own < 0:
            continue
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            if ends.inside[pair] and (best < 0 or reward[pair] > reward[best]):
                best = pair
        pairs[state], gain[own] = best, reward[best]
    for state, own in enumerate(ends.component):
        if own >= 0 and reward[pairs[state]] != gain[own]:
            varies[own] = True


class Multichain:
    """One run on a model. `blocks` are its strongly connected components, in postorder."""

    def __init__(
        self, rows: SparseRows, reward: Floats, blocks: SCCs, tolerance: Tolerance,
        precision: Precision,
    ) -> None:  # fmt: skip
        self.rows, self.reward, self.blocks, self.precision = rows, reward, blocks, precision
        self.tolerance, self.share = tolerance, Tolerance(tolerance.goal / 8, tolerance.limit / 8)
        self.solved: tuple[Ints, GainBounds] | None = None
        """If the single pass has run: each state's closed block or -1, and their solution."""

    def solve(self) -> ScaledSolution:
        """The optimal gain, with a bias, a policy and an error bound."""
        large = self.rows.n_states > _FEW_STATES and not self.precision.digits
        return (self.solve_in_one_pass() if large else None) or self._solve_in_stages()

    def solve_in_one_pass(self) -> ScaledSolution | None:
        """Solve the closed blocks, and then the others by `solve_in_order`, which may fail."""
        rows, blocks = self.rows, self.blocks
        members = blocks.closed[blocks.label].nonzero()[0]
        component = np.full(rows.n_states, -1)
        component[members] = owners = (blocks.closed.cumsum() - 1)[blocks.label[members]]
        ends = EndComponents(
            int(blocks.closed.sum()), component, np.ones(len(self.reward), np.bool_)
        )
        inner = self._solve_components(ends, members, owners)
        self.solved, own = (component, inner), inner.gain
        # Gains that cannot be told apart are made equal, so that the bias decides between them.
        if own.min() >= own.max() - 2 * max(inner.width, self.share.goal):
            own = np.full(len(own), own.max())
        gain = np.zeros(rows.n_states)
        gain[members] = own[owners]
        error = (np.maximum(inner.upper, own) - inner.lower).max()
        closed = ScaledSolution(gain, inner.bias, inner.choice, error, self.precision)
        return solve_in_order(rows, self.reward, blocks, closed, self.tolerance)

    def _solve_in_stages(self) -> ScaledSolution:
        """The three stages, which suit any model."""
        blocks = self.blocks
        # Within a block, the model's own numbering has better memory locality than Tarjan's.
        counting_sort(blocks.label, blocks.order, np.zeros(len(blocks.closed) + 2, np.int64))
        self.ends = decompose(*self.rows[:3], None, blocks)
        self.members = (self.ends.component >= 0).nonzero()[0]
        self.owners = self.ends.component[self.members]
        self.inner = inner = self._solve_components(self.ends, self.members, self.owners)
        self.width = inner.width
        self.resolution = 2 * max(self.width, self.share.goal)
        top = inner.gain.max()
        staying = inner.gain >= top - self.resolution
        if not staying[self.owners[blocks.closed[blocks.label[self.members]]]].all():
            return self._solve_unequal_gains()
        # Every state can end in a closed block, and those are all best: the gain is constant.
        gain = self.precision.zeros(self.rows.n_states) + top
        keep = np.ones(len(self.reward), np.bool_)
        found = self._extend_bias(gain, keep, *self._merge(staying), None)
        least = min(inner.lower[staying].min(), top + found.lower[0])
        error = inner.upper.max() - least
        return ScaledSolution(gain, found.bias, found.choice, error, self.precision)

    def _solve_components(self, ends: EndComponents, members: Ints, owners: Ints) -> GainBounds:
        """Stage 1: each component's gain, and a bias and a pair for each of its states.

        `members` are the states that lie in a component, and `owners` their components.
        """
        n, precision = self.rows.n_states, self.precision
        bias, pairs = DoubleDouble(precision.zeros(n), precision.zeros(n)), np.zeros(n, np.int64)
        gain, varies = precision.zeros(ends.n_components), np.zeros(ends.n_components, np.bool_)
        precision.run(_myopic_policy)(self.rows.state_ptr, self.reward, ends, pairs, gain, varies)
        lower, upper = gain.copy(), gain.copy()
        if self.solved:
            closed, known = self.solved
            states = (closed >= 0).nonzero()[0]
            new, old, bias = ends.component[states], closed[states], known.bias
            gain[new], lower[new], upper[new] = (part[old] for part in known[:3])
            pairs[states], varies[new] = known.choice[states], False
        if not np.count_nonzero(varies):
            return GainBounds(gain, lower, upper, bias, pairs)
        states = members[varies[owners]]
        component = ends.component[states]
        states = states[component.argsort(kind="stable")]
        node, stops = np.full(n, len(states)), np.zeros(len(states), np.bool_)
        node[states] = np.arange(len(states))
        selection = PairSelection(ends.inside, self.reward, bias.low, pairs)
        rows, reward, origin, _ = quotient(self.rows, selection, node, stops, precision)
        groups = sizes_to_indptr(np.bincount(component, minlength=len(gain))[varies])
        problem = rows, reward, groups, self.share, precision
        found = relative_value_iteration(*problem) or solve_communicating(*problem)
        gain[varies], lower[varies], upper[varies] = found[:3]
        bias.high[states], bias.low[states] = found.bias
        pairs[states] = origin[found.choice]
        return GainBounds(gain, lower, upper, bias, pairs)

    def _merge(self, staying: Bools | None = None) -> tuple[Nodes, Bools]:
        """Merge the components marked in `staying`, or all. Also return a mask of their states."""
        merged, count = self.ends.component, self.ends.n_components
        if staying is not None and np.count_nonzero(staying) < count:
            merged, count = merged.copy(), int(np.count_nonzero(staying))
            merged[self.members] = np.where(staying, staying.cumsum() - 1, -1)[self.owners]
        return merge(merged, count, self.blocks), merged >= 0

    def _solve_unequal_gains(self) -> ScaledSolution:
        """Stages 2 and 3, and the error bound, where the optimal gain may differ by state."""
        rows, inner, precision, members = self.rows, self.inner, self.precision, self.members
        (nodes, stays), competing = self._merge(), ~self.ends.inside
        model = terminal_payoff_model(rows, competing, nodes, inner.gain, precision)
        fine = Tolerance(precision.power(-0.875), precision.power(-0.8125))
        problem = model.rows, model.reward, fine, precision, model.start
        best = solve_shortest_path(*problem, end=0, bounds=model.bounds)
        gain, played = best.bias.high[model.node], model.origin[best.choice]
        slope, noise = gain_drifts(rows, gain, precision)
        keep = slope >= -noise
        keep[played[played >= 0]] = True
        staying = inner.gain >= best.bias.high[nodes.set_nodes] - self.resolution
        if some_leave := np.count_nonzero(staying) < len(staying):
            nodes, stays = self._merge(staying)
        own = inner.gain[self.owners]
        gain[members] = np.where(stays[members], own, gain[members])
        start = None if some_leave else played[model.node]
        found = self._extend_bias(gain, keep, nodes, stays, start)

        guess, allowed = gain, self.share.limit
        gain, error = policy_gain(rows, found.choice, stays, guess, found.time, allowed, precision)
        drifted = 0 if gain is guess else np.abs(gain - guess).max()
        competing &= slope >= -2 * (error + drifted) - 4 * self.resolution - fine.limit * 2
        competing[found.choice] = False
        if some_leave or np.count_nonzero(competing):
            payoff = gain.copy()
            payoff[members] = np.maximum(own, gain[members])
            half = Tolerance(self.tolerance.goal / 2, self.tolerance.limit / 2)
            error += optimality_gap_bound(rows, gain, payoff, model, best, half, precision)
        if not error + self.width <= self.tolerance.limit:
            raise PrecisionLost("the bounds on the gain do not meet")
        return ScaledSolution(gain, found.bias, found.choice, error + self.width, precision)

    def _extend_bias(
        self, gain: Floats, keep: Bools, nodes: Nodes, stays: Bools, pairs: Ints | None
    ) -> GainBounds:
        """Stage 3: extend the bias from the merged components, the states `stays`, to all states.

        Only the pairs `keep` are used. A component's bias is raised by a constant if a pair that
        leaves it would otherwise have a positive advantage. `pairs`, if given, is a policy to start
        from.
        """
        rows, inner, precision = self.rows, self.inner, self.precision
        base = inner.bias
        selection = PairSelection(keep, self.reward, gain, inner.choice if pairs is None else pairs)
        if shaped := np.count_nonzero(base.high[stays]):
            base = DoubleDouble(np.where(stays, base.high, 0), np.where(stays, base.low, 0))
            surplus = advantages(rows, self.reward, gain, base, precision)[0]
            selection = selection._replace(reward=surplus, offset=precision.zeros(len(gain)))
        model = stopping_model(rows, selection, nodes, precision)
        start = None if pairs is None else model.start
        problem = model.rows, model.reward, self.share, precision, start
        found, node = solve_shortest_path(*problem, end=0, bounds=model.bounds), model.node
        bias = DoubleDouble(found.bias.high[node], found.bias.low[node])
        if shaped:
            bias = bias.plus(base.high)
            bias = bias.plus(base.low) if base.low.any() else bias
        choice = model.origin[found.choice][node]
        np.copyto(choice, inner.choice, where=stays)
        return GainBounds(found.gain, found.lower, found.upper, bias, choice, found.time[node])
