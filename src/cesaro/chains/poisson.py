"""The Poisson equation of a finite Markov chain, which gives its gain g and its bias h.

With the transition matrix P, its Cesaro limit P* and the rewards r (Puterman, section 8.2)::

    g = P* r,    h = r - g + P h,    P* h = 0

One *root* state is chosen in each closed class, and the chain is stopped there. The expected visits
between two returns to a root give the stationary distribution, and the expected sum of ``r - g``
until a root gives h, up to a constant per class. Iterative refinement, with residuals in
double-double arithmetic, keeps h accurate when the chain mixes slowly.
"""

import numpy as np

from cesaro._numerics.bellman_residuals import advantages, drifts
from cesaro._numerics.double_double import DoubleDouble
from cesaro._numerics.linear_solver import Equations, SolverHistory
from cesaro._numerics.precision import Precision, PrecisionLost
from cesaro._numerics.sparse_rows import PolicyRows, SparseRows, argmax_per_row
from cesaro._numerics.strong_components import find_sccs
from cesaro._util.arrays import Floats, Ints, row_entries

_LEAK = 1e-280
"""A probability of stopping that prevents overflow. It is harmless for times below `_LONGEST`."""
_LONGEST = 1e260
_RARE = 1000
"""A root is replaced if another state of its class is visited this many times more often."""
_METASTABLE = 1e15
"""A set of states that takes longer than this to leave may be treated as a closed class."""
_MOST_METASTABLE_SETS = 64


def stopped_equations(
    moves: PolicyRows, precision: Precision, history: SolverHistory | None = None
) -> Equations:
    """The linear equations of a chain that stops with probability one."""
    return Equations(moves, precision.number(0 if precision.digits else _LEAK), precision, history)


def times_to_stop(equations: Equations, needed: Ints | None = None) -> Floats:
    """The expected number of steps until the chain stops, from each state."""
    moving = equations.moves.begin < equations.moves.end
    steps = equations.precision.array(moving.astype(np.float64))
    times = equations.solve(steps)
    if not equations.check_accuracy():
        times = equations.solve(steps)
    longest = (times if needed is None else times[needed]).max()
    if not (equations.precision.digits or longest < _LONGEST):
        raise PrecisionLost("a hitting time overflows")
    return times


def departures(moves: PolicyRows, sources: Ints, precision: Precision) -> Floats:
    """The probability of moving to each state, summed over the states `sources`."""
    entries = row_entries(moves.begin[sources], moves.end[sources])[1]
    flow = precision.zeros(len(moves.begin))
    np.add.at(flow, moves.indices[entries], moves.data[entries])
    return flow


class PoissonSolver:
    """The factorized equations of one chain, from which any reward's gain and bias follow.

    Attributes:
        roots: A frequently visited state of each closed class.
        members: The recurrent states, sorted by class.
        bounds: Class c is ``members[bounds[c]:bounds[c + 1]]``.
        mass: The stationary probability of each of `members` within its class.
    """

    def __init__(
        self, chain: SparseRows, precision: Precision, like: "PoissonSolver | None" = None
    ) -> None:
        """`like` is the solver of a similar chain, whose roots and method are tried first."""
        self.chain, self.precision = chain, precision
        states = chain.state_ptr[:-1]
        moves = chain.moves(states)
        label, order, bounds, closed = find_sccs(*moves[:3])
        self.members = order[closed[label[order]]]
        self.sizes = (bounds[1:] - bounds[:-1])[closed]
        self.bounds = np.concatenate(([0], self.sizes.cumsum()))
        self.roots, history = self.members[self.bounds[:-1]], SolverHistory()
        if like:
            known, history = np.zeros(len(states)), like.equations.history
            known[like.roots] = 1
            self.roots = self.members[argmax_per_row(known[self.members], self.bounds)]
        for _ in range(8):
            self.equations: Equations = stopped_equations(
                chain.moves(states, self.roots), precision, history
            )
            flow = departures(moves, self.roots, precision)
            visits = np.maximum(self.equations.solve(flow, transposed=True)[self.members], 0)
            if not visits.max() <= _RARE:
                self.roots = self.members[argmax_per_row(visits, self.bounds)]
            elif self.equations.check_accuracy():
                break
        else:
            raise PrecisionLost("the stationary law overflows")
        if precision.digits:
            # A root is visited once per return. Its stored row sums to 1 only up to 16 digits.
            visits[np.isin(self.members, self.roots)] = precision.number(1)
        self.mass = visits / np.add.reduceat(visits, self.bounds[:-1]).repeat(self.sizes)

    def check(self, states: Ints | None = None) -> Floats:
        """Each state's expected time to a root, after a check for overflow in `states`."""
        return times_to_stop(self.equations, states)

    def absorb(self, class_values: Floats) -> Floats:
        """From each state, the expected `class_values` of the closed class that is reached."""
        result = self.precision.zeros(self.chain.n_states)
        base = class_values[np.abs(class_values).argmin()]
        if len(class_values) > 1 and len(self.members) < len(result):
            result[self.roots] = class_values - base
            result = self.equations.solve(result)
        result += base
        result[self.members] = class_values.repeat(self.sizes)
        return result

    def average(self, values: Floats) -> Floats:
        """``P* values``: the long-run average of `values`, from each state."""
        return self.absorb(np.add.reduceat(self.mass * values[self.members], self.bounds[:-1]))

    def values(self, reward: Floats, small_residual: bool = False) -> tuple[Floats, DoubleDouble]:
        """The gain, and the bias to within 1e-10 of its span, for rewards of order one.

        With `small_residual`, the Poisson equation also holds to 1e-13, however large the bias is.
        """
        precision, n = self.precision, len(reward)
        gain, bias = precision.zeros(n), DoubleDouble(precision.zeros(n), precision.zeros(n))
        noise = self.check().max() * precision.eps * (8 if self.equations.factors else 200)
        residual, rounding = reward, precision.number(0)
        for step in range(6):
            more = self.average(residual)
            gain, residual = gain + more, residual - more
            residual[self.roots] = 0
            change = self.equations.solve(residual)
            bias = bias.plus(change - self.average(change))
            if len(self.roots) > 1 and not rounding:
                rounding = self._transient_rounding(gain)
            error = noise * max(np.abs(residual).max(), np.abs(more).max()) + rounding
            accurate = error * 10**15 <= 10**5 * (bias.high.max() - bias.high.min()) + 1
            if accurate and not small_residual and (step or self.equations.factors):
                return gain, bias
            residual = advantages(self.chain, reward, gain, bias, precision)[0]
            if accurate and np.abs(residual).max() * 10**13 <= 1:
                return gain, bias
        raise PrecisionLost("the bias is lost in rounding")

    def _transient_rounding(self, gain: Floats) -> float:
        """The error in the bias that comes from rounding the gains of the transient states."""
        rounding = np.abs(gain) * self.precision.eps * int(gain.min() < gain.max())
        rounding[self.members] = 0
        return self.equations.solve(rounding).max()  # type: ignore[no-any-return]


class MetastableSolver(PoissonSolver):
    """The Poisson equation in the limit where sets that are almost never left become closed.

    Suppose that several such *metastable* sets have the same gain, as the corners of a symmetric
    grid do. The exact difference between their biases is a difference of gains, which is mere
    rounding, times an astronomical time. Here each set gets a root and has a mean bias of 0, which
    is right for every horizon that is short beside that time.
    """

    def __init__(self, exact: PoissonSolver) -> None:
        self.exact, self.chain, self.precision = exact, exact.chain, exact.precision
        self.roots, self.equations = exact.roots, exact.equations
        self.members = states = np.arange(self.chain.n_states)
        for _ in range(_MOST_METASTABLE_SETS):
            self.times = self.equations.solve(np.where(np.isin(states, self.roots), 0.0, 1.0))
            if self.times.max() < _METASTABLE:
                return
            visits = self.equations.solve(1.0 * (states == self.times.argmax()), transposed=True)
            self.roots = np.append(self.roots, visits.argmax())
            moves = self.chain.moves(states, self.roots)
            self.equations = stopped_equations(moves, self.precision, self.equations.history)
        raise PrecisionLost("too many sets of states are almost closed")

    def average(self, values: Floats) -> Floats:
        """The average of `values` over an excursion from the first root that is reached."""
        away, result = values.copy(), np.zeros(len(values))
        away[self.roots] = 0
        total, time = (
            drifts(self.chain, self.roots, self.members, until_root, self.precision)
            for until_root in (self.equations.solve(away), self.times)
        )
        means = (values[self.roots] + total) / (1 + time)
        result[self.roots] = means - means[0]
        return means[0] + self.equations.solve(result)  # type: ignore[no-any-return]

    def values(self, reward: Floats, small_residual: bool = False) -> tuple[Floats, DoubleDouble]:
        """As `PoissonSolver.values`. Raise `PrecisionLost` if the sets' gains are not equal."""
        gain, bias = super().values(reward, small_residual)
        exact = self.exact.average(reward)
        if not np.abs(gain - exact).max() <= 1e-14:
            raise PrecisionLost("the bias is lost in rounding")
        return exact, bias
