"""A set of plausible MDPs, and extended value iteration over it."""

from collections.abc import Callable
from math import inf
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cesaro._util.arrays import Floats, Ints, index_in_row, row_indices, sizes_to_indptr
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows, EVIState
from cesaro.errors import ConvergenceError, ModelError
from cesaro.model.mdp import MDP
from cesaro.model.rows import numbers

SLACK = 1e-12
"""How far outside a set rounding may put a model that lies in it."""

_ROUNDS = 200
_ENTRIES_PER_CALL = 5_000_000
_DIRECT_STATES = 1000
_SPARSE_FACTORS = 100
"""Factors with up to this many entries a state cost less than trying Krylov steps."""
_TRUSTING_STATES = 5000
"""Past this size, Krylov steps are always tried: one dense factorization would take too long."""

Arcs = tuple[Ints, Ints, Floats]
"""The source, target and probability of some transitions. Building a SciPy array of each part of a
chain would cost several times more than solving it."""


class Optimism(NamedTuple):
    """What extended value iteration found.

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

    A subclass is one shape of set. It starts with nothing observed; a learner then writes in its
    `rows` before each plan, and `l1_balls`, `kl_balls` and `boxes` fill them from counts.

    Attributes:
        rows: The estimate and the radii.
        iterate: The latest values, from which the next solution starts.
        extra: What else the shape's kernels need.
        sweep: The shape's kernels in the shared loop, from `sweeper`.
        period: In a plan's first round, one sweep in so many compares all actions.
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
        self._direct = self.n_states <= _DIRECT_STATES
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
            if rounds > _ROUNDS + self.n_states // 20:  # News may travel only one state a sweep.
                raise ConvergenceError(
                    f"after {sweep + 1:,} sweeps, extended value iteration has the gain "
                    f"between {low:.9g} and {high:.9g}, not within {precision:.3g}"
                )
            self._leap(10.0 ** min(2 + rounds, 13), span)
            low, high, sweep, settled = self.run_round(precision, span, sweep + 1)
            rounds += 1
        return Optimism(low, high, self.iterate.values, self.iterate.weights, sweep + 1)

    def run_round(
        self, precision: float, span: float = inf, sweep: int = 0
    ) -> tuple[float, float, int, bool]:
        """Make a bounded number of sweeps, and return what the compiled loop does."""
        loop, stop = type(self).sweep, sweep + self._sweeps_per_round
        period = 1 if sweep else self.period
        while True:
            last = sweep + self._sweeps_per_call
            result = loop(self.rows, self.iterate, self.extra, precision, span, sweep, last, period)
            if result[3] or last >= stop:
                return result
            sweep = last

    def _leap(self, length: float, span: float) -> None:
        """Do about `length` sweeps at once, under the latest greedy pairs and their maximizers.

        Small radii make plain sweeps creep: the value of a state that is reached once in a million
        steps takes millions of them to settle. This is a step of policy iteration instead, and its
        finite length keeps the system regular whatever the chain's classes.
        """
        values, backup, greedy = self.iterate[:3]
        ceiling = backup.min() + span
        pairs = np.where(backup > ceiling, greedy[backup.argmin()], greedy).astype(np.int64)
        seen = self._seen(pairs)
        rest = np.maximum(1 - np.bincount(seen[0], seen[2], self.n_states), 0)
        parts = zip(seen, *self._spill(pairs, rest), strict=True)
        source, target, chance = map(np.concatenate, parts)
        chance[source == target] = 0
        leaving = np.bincount(source, chance, self.n_states) + 1 / length
        states, shape = np.arange(self.n_states), (self.n_states, self.n_states)
        places = np.concatenate([states, source]), np.concatenate([states, target])
        system = sparse.csc_array((np.concatenate([leaving, -chance]), places), shape)
        system.eliminate_zeros()
        change = np.minimum(backup, ceiling) - values
        solve = self._solver(system, change)
        # Any multiple of the ones may be left out, and this choice leaves the least to cancel.
        values += solve(change - solve(change).mean() / length)
        values -= values.max()

    def _solver(self, system: Any, example: Floats) -> Callable[[Floats], Floats]:
        """Krylov steps for a large chain that mixes fast, whose factors would be dense; else LU."""
        from scipy.sparse.linalg import gmres, splu

        def krylov(right: Floats) -> Any:
            return gmres(system, right, rtol=1e-4, restart=60, maxiter=1)

        if not self._direct and krylov(example - example.mean())[1] == 0:
            return lambda right: krylov(right)[0]
        factors, n = splu(system), self.n_states
        if _DIRECT_STATES < n <= _TRUSTING_STATES:
            self._direct = factors.nnz <= _SPARSE_FACTORS * n
        solve: Callable[[Floats], Floats] = factors.solve
        return solve

    def _seen(self, pairs: Ints) -> Arcs:
        """What the maximizers of one pair per state give to the transitions seen."""
        starts = self.rows.indptr[pairs].astype(np.int64)
        pointer = sizes_to_indptr(self.rows.indptr[pairs + 1] - starts)
        source = row_indices(pointer)
        entry = starts[source] + index_in_row(pointer)
        return source, self.rows.successors[entry].astype(np.int64), self.rows.mass[entry]

    def _spill(self, pairs: Ints, mass: Floats) -> list[Arcs]:
        """Where these pairs' maximizers put the mass that `Rows.mass` leaves."""
        return self._rows_to(self._targets(pairs), mass)

    def _rows_to(self, targets: Ints, mass: Floats) -> list[Arcs]:
        return [(np.arange(len(targets)), targets, mass)]

    def _targets(self, pairs: Ints) -> Ints:
        return np.full(len(pairs), self.iterate.values.argmax())

    def maximize(self, values: ArrayLike) -> Floats:
        """The inner maximization: the highest expectation of `values` over each pair's set."""
        given = np.array(numbers("values", values), np.float64)
        if given.shape != (self.n_states,) or not np.isfinite(given).all():
            raise ModelError(f"values should be {self.n_states} finite numbers, one per state")
        iterate = EVIState._make(map(np.zeros_like, self.iterate))
        iterate.values[:] = given - given.max()
        rows = self.rows._replace(reward_high=np.zeros(self.n_pairs))
        type(self).sweep(rows, iterate, self.extra, inf, inf, 0, 0, 1)
        highest: Floats = iterate.score + given.max()
        return highest

    def matrix(self, per_entry: Floats) -> Any:
        """One number per transition seen, as a SciPy CSR array with a row per pair."""
        indptr, used = self.rows.indptr.astype(np.int64), self.rows.indptr[-1]
        parts = per_entry[:used].copy(), self.rows.successors[:used].astype(np.int64), indptr
        return sparse.csr_array(parts, shape=(self.n_pairs, self.n_states))

    def _at_entries(self, transitions: Any) -> Floats:
        """What a CSR array holds at each transition seen."""
        pair = row_indices(self.rows.indptr.astype(np.int64))
        return entries(transitions, pair, self.rows.successors[: len(pair)].astype(np.int64))

    def contains(self, mdp: MDP, reward: Floats | None = None) -> bool:
        """Whether this model is plausible, with its own mean rewards or with these."""
        if not np.array_equal(mdp.state_ptr, self.state_ptr):
            raise ModelError("the model has other states or actions than the confidence sets")
        mean, rows = mdp.reward if reward is None else reward, self.rows
        paid = (rows.reward_low - SLACK <= mean) & (mean <= rows.reward_high + SLACK)
        return bool(paid.all()) and self._holds(mdp.transitions)

    def _holds(self, transitions: Any) -> bool:
        """Whether each row of this CSR array lies in its pair's set, by default a single law."""
        return not (transitions - self.matrix(self.rows.probability)).count_nonzero()


def entries(matrix: Any, rows: Ints, columns: Ints) -> Floats:
    """Some entries of a sparse array. Asked for none, SciPy itself would return a sparse one."""
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0)
