"""The Cesaro limit of one chain, as an operator: stationary laws, gain and bias."""

import numpy as np

from cesaro._numerics.linear_solver import Equations, SolverState, entries_of
from cesaro._numerics.precision import Precision, PrecisionLost
from cesaro._numerics.sparse_rows import (
    DoubleDouble,
    PolicyRows,
    SparseRows,
    advantages,
    argmax_per_row,
)
from cesaro._numerics.strong_components import find_sccs
from cesaro._util.arrays import Floats, Ints

_GUARD = 1e-280
"""A leak that keeps float64 from overflowing. It is harmless while times stay below `_LONGEST`."""
_LONGEST = 1e260
_RARE = 1000
"""How many times more often than a class's root another of its states may be visited."""


def stopped_equations(
    moves: PolicyRows, precision: Precision, effort: SolverState | None = None
) -> Equations:
    """The equations of a chain that surely stops."""
    return Equations(moves, precision.number(0 if precision.digits else _GUARD), precision, effort)


def times_to_stop(equations: Equations, needed: Ints | None = None) -> Floats:
    """The expected number of steps until the chain stops, from each state."""
    moving = equations.moves.begin < equations.moves.end
    steps = equations.precision.array(moving.astype(np.float64))
    times = equations.solve(steps)
    if not equations.vouch():
        times = equations.solve(steps)
    longest = (times if needed is None else times[needed]).max()
    if not (equations.precision.digits or longest < _LONGEST):
        raise PrecisionLost("a hitting time overflows")
    return times


def departures(moves: PolicyRows, sources: Ints, precision: Precision) -> Floats:
    """The probability of moving to each state, summed over the states `sources`."""
    entries = entries_of(moves._replace(begin=moves.begin[sources], end=moves.end[sources]))[1]
    flow = precision.zeros(len(moves.begin))
    np.add.at(flow, moves.indices[entries], moves.data[entries])
    return flow


class PoissonSolver:
    """A chain stopped in one much-visited *root* per closed class.

    Attributes:
        members: The recurrent states, class by class.
        bounds: Class c is ``members[bounds[c]:bounds[c + 1]]``.
        mass: The stationary mass of each member within its class.
    """

    def __init__(
        self, chain: SparseRows, precision: Precision, like: "PoissonSolver | None" = None
    ) -> None:
        """`like` is the run of a similar chain, whose roots and methods are tried first."""
        self.chain, self.precision = chain, precision
        states = chain.state_ptr[:-1]
        moves = chain.moves(states)
        label, order, bounds, closed = find_sccs(*moves[:3])
        self.members = order[closed[label[order]]]
        self.sizes = (bounds[1:] - bounds[:-1])[closed]
        self.bounds = np.concatenate(([0], self.sizes.cumsum()))
        self.roots, effort = self.members[self.bounds[:-1]], SolverState()
        if like:
            known, effort = np.zeros(len(states)), like.equations.effort
            known[like.roots] = 1
            self.roots = self.members[argmax_per_row(known[self.members], self.bounds)]
        for _ in range(8):
            self.equations: Equations = stopped_equations(
                chain.moves(states, self.roots), precision, effort
            )
            flow = departures(moves, self.roots, precision)
            visits = np.maximum(self.equations.solve(flow, transposed=True)[self.members], 0)
            if not visits.max() <= _RARE:
                self.roots = self.members[argmax_per_row(visits, self.bounds)]
            elif self.equations.vouch():
                break
        else:
            raise PrecisionLost("the stationary law overflows")
        self.mass = visits / np.add.reduceat(visits, self.bounds[:-1]).repeat(self.sizes)

    def check(self, states: Ints | None = None) -> Floats:
        """The expected times to a root, after checking that those of `states` did not overflow."""
        return times_to_stop(self.equations, states)

    def absorb(self, ends: Floats) -> Floats:
        """From each state, the expected value of the class where the chain ends."""
        result = self.precision.zeros(self.chain.n_states)
        base = ends[np.abs(ends).argmin()]
        if len(ends) > 1 and len(self.members) < len(result):
            result[self.roots] = ends - base
            result = self.equations.solve(result)
        result += base
        result[self.members] = ends.repeat(self.sizes)
        return result

    def average(self, values: Floats) -> Floats:
        """The Cesaro limit of the kernel, applied to one value per state."""
        return self.absorb(np.add.reduceat(self.mass * values[self.members], self.bounds[:-1]))

    def values(self, reward: Floats, sharp: bool = False) -> tuple[Floats, DoubleDouble]:
        """The gain, and the bias to 1e-10 of its span, for rewards of order one.

        With `sharp`, the Poisson equation also holds to 1e-13, however large the bias is.
        """
        precision, n = self.precision, len(reward)
        gain, bias = precision.zeros(n), DoubleDouble(precision.zeros(n), precision.zeros(n))
        noise = self.check().max() * precision.eps * (8 if self.equations.tape else 200)
        rest, blur = reward, precision.number(0)
        for turn in range(6):
            more = self.average(rest)
            gain, rest = gain + more, rest - more
            rest[self.roots] = 0
            change = self.equations.solve(rest)
            bias = bias.plus(change - self.average(change))
            if len(self.roots) > 1 and not blur:
                blur = self._blur(gain)
            error = noise * np.abs(rest).max() + blur
            accurate = error * 10**15 <= 10**5 * (bias.high.max() - bias.high.min()) + 1
            if accurate and not sharp and (turn or self.equations.tape):
                return gain, bias
            rest = advantages(self.chain, reward, gain, bias, precision)[0]
            if accurate and np.abs(rest).max() * 10**13 <= 1:
                return gain, bias
        raise PrecisionLost("the bias is lost in rounding")

    def _blur(self, gain: Floats) -> float:
        """What the rounding of the transient states' gains adds up to in the bias."""
        rounding = np.abs(gain) * self.precision.eps * int(gain.min() < gain.max())
        rounding[self.members] = 0
        return self.equations.solve(rounding).max()  # type: ignore[no-any-return]
