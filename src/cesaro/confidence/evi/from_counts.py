"""Confidence sets around given counts, and extended value iteration over them."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cesaro._util import options
from cesaro._util.arrays import Floats, Ints, row_indices
from cesaro.confidence import bernoulli, inequalities
from cesaro.confidence._vectorize import check, vectorized
from cesaro.confidence.evi.box import Boxes
from cesaro.confidence.evi.extended_mdp import ExtendedMDP, Optimism, unit_of
from cesaro.confidence.evi.kl_ball import KLBalls
from cesaro.confidence.evi.l1_ball import L1Balls
from cesaro.errors import ConvergenceError, ModelError
from cesaro.model.rows import numbers

_Shape = TypeVar("_Shape", bound=ExtendedMDP)


def l1_balls(
    counts: Any,
    reward: ArrayLike,
    state_ptr: ArrayLike | None = None,
    *,
    delta: float | None = None,
    radius: ArrayLike | None = None,
) -> ExtendedMDP:
    """The MDPs whose transitions are near the empirical ones in the L1 norm.

    A pair that was never played may lead anywhere.

    Args:
        counts: The transitions seen, as ``counts[s, a, s']``; or, with `state_ptr`, as a matrix,
            sparse or not, with one row per pair.
        reward: The highest plausible mean reward of each pair, as a vector or as ``[s, a]``.
        state_ptr: State s owns the rows ``state_ptr[s]:state_ptr[s + 1]``.
        delta: Take time-uniform radii, so that all the true rows lie in their sets with
            probability ``1 - delta``, however the actions were chosen. 0.05 by default.
        radius: In place of `delta`, the radius itself: one number, or one for each pair.
    """
    sets = _around_counts(L1Balls, counts, reward, state_ptr)
    return _with_radii(sets, inequalities.laplace_weissman, delta, radius)


def kl_balls(
    counts: Any,
    reward: ArrayLike,
    state_ptr: ArrayLike | None = None,
    *,
    delta: float | None = None,
    radius: ArrayLike | None = None,
) -> ExtendedMDP:
    """As `l1_balls`, for the divergence ``KL(empirical, plausible)``."""
    sets = _around_counts(KLBalls, counts, reward, state_ptr)
    return _with_radii(sets, inequalities.uniform_kl, delta, radius)


def boxes(
    counts: Any,
    reward: ArrayLike,
    state_ptr: ArrayLike | None = None,
    *,
    delta: float | None = None,
    radius: ArrayLike | None = None,
) -> ExtendedMDP:
    """As `l1_balls`, with an interval for each probability: `bernoulli_interval`, or ± `radius`.

    Where each pair has few successors among many states, these are the tightest of the three.
    """
    sets = _around_counts(Boxes, counts, reward, state_ptr)
    rows, ends = sets.rows, sets.ends
    pair = row_indices(rows.indptr.astype(np.int64))
    if (level := _level(delta, radius)) is not None:
        interval = vectorized(bernoulli.bernoulli_interval, 2)
        level /= 4 * sets.n_pairs * sets.n_states
        ends.lower[:], ends.upper[:] = interval(rows.probability, rows.visits[pair], level)
        rows.radius[:] = interval(0, rows.visits, level)[1]
    else:
        rows.radius[:] = np.where(rows.visits > 0, _per_pair("radius", radius, sets).clip(0, 1), 1)
        ends.lower[:] = np.maximum(rows.probability - rows.radius[pair], 0)
        ends.upper[:] = np.minimum(rows.probability + rows.radius[pair], 1)
    return sets


def extended_value_iteration(
    sets: ExtendedMDP, precision: float = 1e-6, *, span: float | None = None
) -> Optimism:
    """The highest gain of any plausible MDP, with a policy that earns it there.

    For the lowest gain of one policy, give its pairs alone, with minus their lowest rewards.

    Args:
        sets: From `l1_balls`, `kl_balls` or `boxes`.
        precision: The most by which the two bounds on the gain may differ.
        span: Truncate the values to this span, as SCAL does.

    Raises:
        ConvergenceError: If the precision cannot be reached, as when radii of 0 leave the states
            with different gains.
    """
    if not isinstance(sets, ExtendedMDP):
        raise ModelError(f"sets is {sets!r:.60}; l1_balls, kl_balls and boxes make them")
    precision = options.check("precision", precision, options.Positive)
    span = options.check("span", span, options.Positive | None) or np.inf
    reward = sets.rows.reward_high
    unit, scaled = unit_of(reward), copy.copy(sets)
    scaled.rows = sets.rows._replace(reward_high=reward / unit)
    # With tiny rewards, any policy would meet the precision, so it is made relative to them.
    lower, upper, values, policy, sweeps = scaled.solve(
        min(precision / unit, max(precision, 1e-6)), span / unit
    )
    found = Optimism(unit * lower, unit * upper, unit * values, policy.copy(), sweeps)
    if found.upper - found.lower > precision:
        raise ConvergenceError(
            f"rounding leaves the gain between {found.lower!r} and {found.upper!r}, "
            f"not within {precision:g}"
        )
    return found


def _around_counts(shape: type[_Shape], counts: Any, reward: ArrayLike, state_ptr: Any) -> _Shape:
    matrix, pointer = _read_counts(counts, state_ptr)
    sets = shape(pointer)
    sets.allocate(matrix.nnz)
    rows = sets.rows
    rows.indptr[:], rows.successors[:] = matrix.indptr, matrix.indices
    rows.visits[:] = matrix.sum(axis=1)
    rows.probability[:] = matrix.data / rows.visits[row_indices(matrix.indptr)]
    rows.order[:] = np.arange(matrix.nnz)
    rows.reward_low[:], rows.reward_high[:] = -np.inf, _per_pair("reward", reward, sets)
    return sets


def _read_counts(counts: Any, state_ptr: Any) -> tuple[Any, Ints]:
    table = counts if sparse.issparse(counts) else numbers("counts", counts)
    if state_ptr is None and table.ndim == 3 and table.shape[0] == table.shape[2] and table.size:
        state_ptr = np.arange(table.shape[0] + 1) * table.shape[1]
        table = table.reshape(-1, table.shape[2])
    if state_ptr is None or table.ndim != 2:
        raise ModelError(
            f"counts has shape {table.shape}; expected (S, A, S), or (pairs, S) with state_ptr"
        )
    pointer = numbers("state_ptr", state_ptr)
    n_pairs, n_states = table.shape
    fits = n_states > 0 and pointer.shape == (n_states + 1,) and (pointer % 1 == 0).all()
    if not (fits and pointer[0] == 0 and pointer[-1] == n_pairs and (np.diff(pointer) > 0).all()):
        raise ModelError(f"state_ptr should be {n_states + 1} integers rising from 0 to {n_pairs}")
    matrix = sparse.csr_array(table, dtype=np.float64, copy=True)
    check("counts", matrix.data)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix, pointer.astype(np.int64)


def _per_pair(name: str, values: Any, sets: ExtendedMDP) -> Floats:
    array, n_actions = check(name, values), np.diff(sets.state_ptr)
    if array.shape == (sets.n_states, n_actions[0]) and (n_actions == n_actions[0]).all():
        return array.ravel()
    if array.shape not in ((), (sets.n_pairs,)):
        raise ModelError(f"{name} has shape {array.shape}, but there are {sets.n_pairs} pairs")
    return np.broadcast_to(array, sets.n_pairs)


def _level(delta: float | None, radius: ArrayLike | None) -> float | None:
    if radius is None:
        return options.check("delta", delta, options.Level | None) or 0.05
    if delta is not None:
        raise ModelError("give delta or radius, not both")
    return None


def _with_radii(
    sets: ExtendedMDP, bound: Callable[..., float], delta: float | None, radius: ArrayLike | None
) -> ExtendedMDP:
    if (level := _level(delta, radius)) is not None:
        radius = vectorized(bound)(sets.rows.visits, level / sets.n_pairs, sets.n_states)
    sets.rows.radius[:] = _per_pair("radius", radius, sets)
    return sets
