"""The extended MDP of Jaksch, Ortner and Auer (JMLR 2010): all plausible MDPs as one.

An action of the extended MDP is a true action together with a plausible mean reward and a plausible
transition law, so its optimal gain is the highest gain of any plausible MDP. `ExtendedMDP.solve`
finds that gain by rounds of extended value iteration, with a step of policy iteration after each
round that has not converged.
"""

from collections.abc import Callable
from math import frexp, inf, ldexp
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cesaro._numerics.linear_solver import Equations, SolverHistory
from cesaro._numerics.precision import Precision
from cesaro._numerics.sparse_rows import PolicyRows, sparse_rows
from cesaro._util.arrays import Floats, Ints, index_in_row, row_indices, sizes_to_indptr
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows, EVIState
from cesaro.errors import ConvergenceError, ModelError
from cesaro.model.mdp import MDP
from cesaro.model.rows import numbers

SLACK = 1e-12
"""How far outside a set rounding may put a model that lies in it."""

_ROUNDS = 200
_ENTRIES_PER_CALL = 5_000_000

Transitions = tuple[Ints, Ints, Floats]
"""The source state, target state and probability of some transitions. These are plain arrays,
because building SciPy arrays would cost more than solving the linear system."""


class Optimism(NamedTuple):
    """The result of extended value iteration.

    Attributes:
        lower, upper: The highest gain of any plausible MDP lies between these.
        values: The relative value of each state. The highest is 0.
        policy: A probability for each pair: uniform on each state's least visited best actions.
        sweeps: The number of sweeps.
    """

    lower: float
    upper: float
    values: Floats
    policy: Floats
    sweeps: int

    @property
    def gain(self) -> float:
        """The middle of the two bounds."""
        return (self.lower + self.upper) / 2


class ExtendedMDP:
    """For each pair, an interval of mean rewards and a set of transition laws.

    Each subclass is one shape of set: `L1Balls`, `KLBalls` or `Boxes`. A new instance holds no
    observations. `l1_balls`, `kl_balls` and `boxes` fill one from counts, and a learner of the UCRL
    family updates its own before each plan.

    Attributes:
        rows: The empirical transition laws, the intervals of the rewards, and the radii.
        iterate: The latest values, from which the next solution starts.
        extra: Any further arrays that the inner maximization of this shape needs.
        sweep: The loop of extended value iteration, compiled for this shape.
        period: In the first round of `solve`, one sweep in `period` compares all actions. The
            other sweeps update the values under the current greedy actions only.
    """

    sweep: ClassVar[Callable[..., tuple[float, float, int, bool]]]
    period: ClassVar[int] = 6
    extra: Any = None

    def __init__(self, state_ptr: Ints) -> None:
        self.state_ptr = np.array(state_ptr, np.int64)
        self.n_states, self.n_pairs = len(state_ptr) - 1, int(state_ptr[-1])
        self.iterate = EVIState(
            values=np.zeros(self.n_states),
            backup=np.zeros(self.n_states),
            greedy=np.zeros(self.n_states, np.uint32),
            score=np.zeros(self.n_pairs),
            weights=np.zeros(self.n_pairs),
        )
        self._history = SolverHistory()
        self.allocate(0)

    def allocate(self, n_entries: int) -> None:
        """Replace the rows by blank ones, with room for this many transitions."""
        self.rows = ConfidenceRows(
            state_ptr=self.state_ptr,
            indptr=np.zeros(self.n_pairs + 1, np.uint32),
            successors=np.zeros(n_entries, np.uint32),
            probability=np.zeros(n_entries),
            visits=np.full(self.n_pairs, -1.0),
            reward_low=np.zeros(self.n_pairs),
            reward_high=np.ones(self.n_pairs),
            radius=np.ones(self.n_pairs),
            order=np.zeros(n_entries, np.uint32),
            mass=np.zeros(n_entries),
        )
        size = n_entries + 4 * self.n_pairs
        self._sweeps_per_round = self.patience(size)
        self._sweeps_per_call = min(_ENTRIES_PER_CALL // size + 1, self._sweeps_per_round)

    def patience(self, size: int) -> int:
        """How many sweeps over `size` entries cost about as much as solving a linear system."""
        return max(60, 200_000 // size)

    def solve(self, precision: float, span: float = inf) -> Optimism:
        """Extended value iteration, from the latest values. The next call reuses the arrays.

        Args:
            precision: Stop when the bounds on the gain are this close, or within rounding.
            span: Truncate each iterate to this span, as SCAL does.
        """
        low, high, sweep, settled = self.run_round(precision, span)
        rounds = 1
        while not settled:
            if rounds > _ROUNDS + self.n_states // 20:  # Values may spread one state a sweep.
                raise ConvergenceError(
                    f"after {sweep + 1:,} sweeps, extended value iteration has the gain "
                    f"between {low:.9g} and {high:.9g}, not within {precision:.3g}"
                )
            self._policy_iteration_step(10.0 ** min(2 + rounds, 13), span)
            low, high, sweep, settled = self.run_round(precision, span, sweep + 1)
            rounds += 1
        return Optimism(low, high, self.iterate.values, self.iterate.weights, sweep + 1)

    def run_round(
        self, precision: float, span: float = inf, sweep: int = 0
    ) -> tuple[float, float, int, bool]:
        """Make up to `patience` sweeps, numbered from `sweep`.

        Returns:
            The lower and upper bounds on the gain, the number of the last sweep, and whether the
            bounds are within the precision.
        """
        loop, stop = type(self).sweep, sweep + self._sweeps_per_round
        period = 1 if sweep else self.period
        while True:
            last = sweep + self._sweeps_per_call
            result = loop(self.rows, self.iterate, self.extra, precision, span, sweep, last, period)
            if result[3] or last >= stop:
                return result
            sweep = last

    def _policy_iteration_step(self, length: float, span: float) -> None:
        """Evaluate the greedy policy, under its maximizing laws P, over about `length` steps.

        With small radii, the value of a state that is reached once in a million steps takes
        millions of sweeps to converge. This adds to the values the x that solves
        ``(I - P + I/length) x = backup - values``. The term I/length keeps that system regular,
        however many closed classes P has.
        """
        values, backup, greedy = self.iterate[:3]
        ceiling = backup.min() + span
        pairs = np.where(backup > ceiling, greedy[backup.argmin()], greedy).astype(np.int64)
        seen = self._seen(pairs)
        rest = np.maximum(1 - np.bincount(seen[0], seen[2], self.n_states), 0)
        parts = zip(seen, *self._unseen_transitions(pairs, rest), strict=True)
        source, target, chance = map(np.concatenate, parts)
        order = np.argsort(source, kind="stable")
        order = order[chance[order] > 0]
        indptr = sizes_to_indptr(np.bincount(source[order], minlength=self.n_states))
        chain = sparse_rows(np.arange(self.n_states + 1), indptr, target[order], chance[order])
        moves = PolicyRows(chain.indptr[:-1], chain.indptr[1:], chain.indices, chain.data)
        solve = Equations(moves, 1 / length, Precision(), self._history).solve
        change = np.minimum(backup, ceiling) - values
        # Subtracting a constant only shifts x. This constant keeps x small, and so accurate.
        values += solve(change - solve(change).mean() / length)
        values -= values.max()

    def _seen(self, pairs: Ints) -> Transitions:
        """The part of these pairs' maximizing laws that lies on transitions already seen."""
        starts = self.rows.indptr[pairs].astype(np.int64)
        pointer = sizes_to_indptr(self.rows.indptr[pairs + 1] - starts)
        source = row_indices(pointer)
        entry = starts[source] + index_in_row(pointer)
        return source, self.rows.successors[entry].astype(np.int64), self.rows.mass[entry]

    def _unseen_transitions(self, pairs: Ints, mass: Floats) -> list[Transitions]:
        """The rest of these pairs' maximizing laws, of total `mass` for each pair."""
        return [(np.arange(len(pairs)), self._targets(pairs), mass)]

    def _targets(self, pairs: Ints) -> Ints:
        """For each of these pairs, the state that receives the rest of its maximizing law."""
        return np.full(len(pairs), self.iterate.values.argmax())

    def maximize(self, values: ArrayLike) -> Floats:
        """The inner maximization: the highest expectation of `values` over each pair's set."""
        given = np.array(numbers("values", values), np.float64)
        if given.shape != (self.n_states,) or not np.isfinite(given).all():
            raise ModelError(f"values should be {self.n_states} finite numbers, one per state")
        iterate = EVIState._make(map(np.zeros_like, self.iterate))
        unit = unit_of(given)
        iterate.values[:] = given / unit - given.max() / unit
        rows = self.rows._replace(reward_high=np.zeros(self.n_pairs))
        type(self).sweep(rows, iterate, self.extra, inf, inf, 0, 0, 1)
        highest: Floats = unit * iterate.score + given.max()
        return highest

    def matrix(self, per_entry: Floats) -> Any:
        """One number per transition seen, as a SciPy CSR array with a row per pair."""
        indptr, used = self.rows.indptr.astype(np.int64), self.rows.indptr[-1]
        parts = per_entry[:used].copy(), self.rows.successors[:used].astype(np.int64), indptr
        return sparse.csr_array(parts, shape=(self.n_pairs, self.n_states))

    def _at_seen_transitions(self, transitions: Any) -> Floats:
        """The entries of a CSR array, with a row per pair, at the transitions seen."""
        pair = row_indices(self.rows.indptr.astype(np.int64))
        return entries(transitions, pair, self.rows.successors[: len(pair)].astype(np.int64))

    def contains(self, mdp: MDP, reward: Floats | None = None) -> bool:
        """Whether `mdp` lies in the sets. If given, `reward` replaces its mean rewards."""
        if not np.array_equal(mdp.state_ptr, self.state_ptr):
            raise ModelError("the model has other states or actions than the confidence sets")
        mean, rows = mdp.reward if reward is None else reward, self.rows
        slack = SLACK * unit_of(mean)
        paid = (rows.reward_low - slack <= mean) & (mean <= rows.reward_high + slack)
        return bool(paid.all()) and self._contains_transitions(mdp.transitions)

    def _contains_transitions(self, transitions: Any) -> bool:
        """Whether each row of a CSR array lies in its pair's set: here, the empirical law alone."""
        return not (transitions - self.matrix(self.rows.probability)).count_nonzero()


def unit_of(amounts: Floats) -> float:
    """A power of two by which to divide very large or very small amounts; 1 for ordinary ones.

    The kernels' tolerances suit amounts of about 1, and dividing by a power of two is exact.
    """
    _, exponent = frexp(np.abs(amounts).max())
    return ldexp(0.5, exponent) if abs(exponent) > 10 else 1.0


def entries(matrix: Any, rows: Ints, columns: Ints) -> Floats:
    """``matrix[rows, columns]`` as a NumPy array, even when the indices are empty."""
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0)
