"""Policy evaluation under the average reward (Puterman, 1994, section 8.2).

With `limit` the Cesaro limit of the powers of the policy's transition matrix P,

    gain = limit @ reward,    bias = reward - gain + P @ bias,    limit @ bias = 0.

The rows of `limit` are mixtures of the closed classes' stationary laws. `cesaro.chains.poisson`
solves these equations. The expected times to hit a set of states are here too.
"""

from collections.abc import Iterable
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cesaro._numerics.precision import Precision, with_enough_digits
from cesaro._numerics.scaling import least_magnitude, split_into_bands
from cesaro._numerics.strong_components import find_sccs, reached_from
from cesaro._util.arrays import Floats, Ints, row_entries
from cesaro.chains.chain import Chain, induced_chain
from cesaro.chains.poisson import PoissonSolver, stopped_equations, times_to_stop
from cesaro.errors import ModelError
from cesaro.model import MDP
from cesaro.model.rows import whole_numbers
from cesaro.model.start import state_of
from cesaro.model.typed_labels import Labels

_MOST_CELLS = 2 * 10**8
_WIDEST_BAND = 2.0**20
"""Rewards over this many times the smallest are evaluated apart, so as not to swamp it."""


class Values(NamedTuple):
    """A policy's gain and bias in each state."""

    gain: Floats
    bias: Floats


def check_table(what: str, n_rows: int, n_states: int) -> None:
    """Refuse a dense result that would take gigabytes."""
    if n_rows * n_states > _MOST_CELLS:
        raise ModelError(
            f"{what} would be a table of {n_rows:,} by {n_states:,} numbers; "
            f"the limit is {_MOST_CELLS:,}"
        )


def chain_values(chain: Chain) -> Values:
    """The gain and the bias of a chain."""
    ordinary = np.abs(chain.reward) <= _WIDEST_BAND * least_magnitude(chain.reward)
    bands = split_into_bands(chain.reward, ordinary)

    def compute(precision: Precision) -> Values:
        solver = PoissonSolver(chain.rows.at(precision), precision)
        total = Values(*np.zeros((2, chain.n_states)))
        for reward, (origin, unit, _) in bands:
            gain, bias = solver.values(precision.array(reward))
            total.gain[:] += origin + unit * gain.astype(float)
            total.bias[:] += unit * chain.time_step * bias.high.astype(float)
        return total

    return with_enough_digits(compute, len(chain.data))


def evaluate(mdp: MDP, policy: ArrayLike | None = None) -> Values:
    """The gain g and the bias b of a policy, on any chain: periodic, or with several classes.

    They solve ``g = P g``, ``b = r - g + P b`` and ``limit(P) b = 0``. A bias past the range of
    float64 is infinite. With durations or rates, the gain is per unit of time.

    Args:
        mdp: The model.
        policy: One action per state, or a table of probabilities. It may be left out when every
            state has one action.
    """
    return chain_values(induced_chain(mdp, policy))


def class_masses(chain: Chain) -> Floats:
    """Each state's stationary mass within its closed class, and 0 if it is transient."""

    def compute(precision: Precision) -> Floats:
        solver = PoissonSolver(chain.rows.at(precision), precision)
        solver.check(solver.members)
        mass = np.zeros(chain.n_states)
        mass[solver.members] = solver.mass
        return mass

    return with_enough_digits(compute, len(chain.data))


def stationary_laws(mdp: MDP, policy: ArrayLike | None = None) -> Floats:
    """One stationary law per closed class, as rows in the order of `Chain.closed_classes`."""
    chain = induced_chain(mdp, policy)
    check_table("the stationary laws", len(chain.closed_classes), chain.n_states)
    mass, laws = class_masses(chain), np.zeros((len(chain.closed_classes), chain.n_states))
    for law, members in zip(laws, chain.closed_classes, strict=True):
        law[members] = mass[members]
    return laws


def stationary(mdp: MDP, policy: ArrayLike | None = None) -> Floats:
    """The stationary law of a policy whose chain has one closed class."""
    chain = induced_chain(mdp, policy)
    if len(classes := chain.closed_classes) > 1:
        first, second = (mdp.state_label(members[0]) for members in classes[:2])
        raise ModelError(
            f"the stationary law is not unique: the chain has {len(classes)} closed classes "
            f"(states {first} and {second} are in different ones); "
            "cesaro.chains.stationary_laws gives one law for each"
        )
    return class_masses(chain)


def limit_kernel(mdp: MDP, policy: ArrayLike | None = None) -> Floats:
    """The Cesaro limit of the powers of a policy's transition matrix, as a dense matrix."""
    chain = induced_chain(mdp, policy)
    check_table("the limit matrix", chain.n_states, chain.n_states)

    def compute(precision: Precision) -> Floats:
        solver = PoissonSolver(chain.rows.at(precision), precision)
        solver.check()
        limit = np.zeros((chain.n_states, chain.n_states))
        for number, (low, high) in enumerate(pairwise(solver.bounds)):
            ends = precision.array(np.eye(1, len(solver.roots), number)[0])
            limit[:, solver.members[low:high]] = np.outer(
                solver.absorb(ends), solver.mass[low:high]
            )
        return np.maximum(limit, 0, out=limit)

    return with_enough_digits(compute, len(chain.data))


def _may_miss(chain: Chain, targets: Ints) -> Ints:
    """The states from which the chain might never reach a target."""
    moves = chain.rows.moves(np.arange(chain.n_states), targets)
    label, _, _, closed = find_sccs(*moves[:3])
    closed[label[targets]] = False
    if not closed.any():
        return np.empty(0, np.int64)
    state, entry = row_entries(moves.begin, moves.end)
    stuck = np.flatnonzero(closed[label])
    return np.flatnonzero(reached_from(stuck, moves.indices[entry], state, chain.n_states))


def hitting_times(chain: Chain, targets: ArrayLike) -> Floats:
    """The expected number of transitions until the chain is in one of the target states.

    It is 0 in a target, and infinite where the chain might never get there. With durations or
    rates it is in units of time. The targets are numbers or labels; typed labels come first.
    """
    if chain.state_names:
        targets = _target_numbers(targets, chain.state_names)
    goals = whole_numbers("targets", np.atleast_1d(targets))
    if not len(goals) or goals.min() < 0 or goals.max() >= chain.n_states:
        raise ModelError(f"targets should be one or more states, from 0 to {chain.n_states - 1}")
    lost = _may_miss(chain, goals)

    def compute(precision: Precision) -> Floats:
        moves = chain.rows.at(precision).moves(np.arange(chain.n_states), np.append(goals, lost))
        return times_to_stop(stopped_equations(moves, precision)).astype(np.float64)

    times = with_enough_digits(compute, len(chain.data))
    times[lost] = np.inf
    return times * chain.time_step


def _target_numbers(targets: Any, names: Labels) -> Any:
    if isinstance(targets, np.ndarray) and targets.dtype.kind in "iuf":
        if names.has_numbers:
            raise ModelError("an array may hold the states' numbers or labels; list the labels")
        return targets
    is_one = isinstance(targets, str) or not isinstance(targets, Iterable)
    is_one = is_one or (names.find(targets) >= 0 if names.typed else str(targets) in names)
    listed = [targets] if is_one else targets
    if not names.typed and all(isinstance(it, Real) for it in listed):
        return listed
    return [state_of(target, len(names), names) for target in listed]
