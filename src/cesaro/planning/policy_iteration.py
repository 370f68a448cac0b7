"""Multichain policy iteration, and the policies that are optimal beyond their gain."""

from itertools import pairwise
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cesaro._numerics.bellman_residuals import advantages
from cesaro._numerics.double_double import DoubleDouble
from cesaro._numerics.precision import Precision, PrecisionLost, with_enough_digits
from cesaro._numerics.scaling import Scale, rescale
from cesaro._numerics.sparse_rows import SparseRows, argmax_per_row, outflows
from cesaro._util.arrays import Bools, Floats, Ints, sizes_to_indptr
from cesaro.chains.chain import rows_of, select_rows
from cesaro.chains.evaluation import evaluate
from cesaro.chains.poisson import PoissonSolver
from cesaro.errors import ModelError
from cesaro.model import MDP, check_model, policy_pairs
from cesaro.planning._solver.gain_bounds import keeps_gain
from cesaro.planning._solver.types import ScaledSolution
from cesaro.planning.solution import Solution
from cesaro.planning.solve import checked_tolerance, optimize, solve
from cesaro.planning.structure.end_components import decompose

_LARGE = 500


class _Stable(NamedTuple):
    """A policy that no change of one action improves, with its own values."""

    pairs: Ints
    gain: Floats
    bias: DoubleDouble
    gaps: Floats
    tied: Bools
    """The pairs that keep the gain and have no gap."""
    run: PoissonSolver


def _improve(
    rows: SparseRows,
    reward: Floats,
    scale: Scale,
    pairs: Ints,
    precision: Precision,
    optimum: Floats | None,
    run: PoissonSolver | None = None,
) -> _Stable:
    """Howard's iteration (Puterman, section 9.2): raise the gain if possible, else the bias.

    If the policy is known to earn the `optimum`, only its bias is raised.
    """
    seen, sizes = set(), rows.state_ptr[1:] - rows.state_ptr[:-1]
    grain = precision.number(2.0**-50 * (2 + abs(scale.origin) / scale.unit))
    while (key := hash(pairs.tobytes())) not in seen:
        seen.add(key)
        run = PoissonSolver(select_rows(rows, pairs), precision, like=run)
        gain, bias = run.values(reward[pairs], small_residual=True)
        advantage, variation = advantages(rows, reward, gain, bias, precision)
        keeps, better = np.ones(len(reward), np.bool_), np.zeros(len(reward), np.bool_)
        levels = gain if optimum is None else optimum
        if levels.min() < levels.max():
            keeps, raises = keeps_gain(rows, levels, precision)
            better = raises if optimum is None else better
            keeps[pairs], better[pairs] = True, False
        # Ties in the model's real numbers are only near ties in its floats.
        surplus = np.abs(reward - gain.repeat(sizes))
        noise = (variation + surplus) / 10**12 + np.where(surplus > 0, grain, 0)
        noise += 4 * np.abs(advantage[pairs]).repeat(sizes)
        if rows.n_states > _LARGE:
            # On a large model, chasing what cannot move the bias's ninth digit takes many rounds.
            visible = np.ptp(bias.high) / (1 + run.check().max()) / 10**9
            noise += outflows(rows) * min(visible, precision.number(1e-12))
        if not better.any():
            better = keeps & (advantage > noise)
        if not better.any():
            close = np.abs(advantage) <= noise
            gaps = np.where(close, 0, -advantage).astype(np.float64)
            return _Stable(pairs, gain, bias, gaps, close & keeps, run)
        best = argmax_per_row(np.where(better, advantage, -np.inf), rows.state_ptr)
        pairs = np.where(better[best], best, pairs)
    raise PrecisionLost("policy iteration cycles")


def _raise_bias(rows: SparseRows, stable: _Stable) -> Ints | None:
    """Pairs of a greater bias, if there are any.

    A policy of tied pairs has the bias ``h - limit(P) h``. So the best of them has the best gain
    for the reward -h (Veinott, 1966).
    """
    run, tied = stable.run, stable.tied
    if np.count_nonzero(tied) == rows.n_states:
        return None
    if len(run.roots) == 1 and decompose(*rows[:3], tied).inside.sum() == len(run.members):
        return None
    pairs = np.flatnonzero(tied)
    model = select_rows(rows, pairs, sizes_to_indptr(tied)[rows.state_ptr])
    sizes = model.state_ptr[1:] - model.state_ptr[:-1]
    # A state that no policy returns to cannot matter, and its bias may dwarf the others'.
    recurs = decompose(*model[:3], None).component >= 0
    loss = np.where(recurs, -stable.bias.high, 0)
    loss = (loss / (np.abs(loss).max() or 1)).astype(np.float64).repeat(sizes)
    reward, scale = rescale(loss)
    answer = optimize(model, reward, scale, 1e-10)
    gained = scale.origin + scale.unit * answer.gain.astype(np.float64)
    return pairs[answer.pairs] if gained.max() > 2e-10 * scale.unit * scale.spread else None


def _iterate(mdp: MDP, minimize: bool, start: Ints | None, best_bias: bool) -> Solution:
    rows = rows_of(mdp)
    reward, scale = rescale(-mdp.reward if minimize else mdp.reward)
    proof = optimize(rows, reward, scale, 1e-9, polish=start is None)

    def attempt(precision: Precision) -> ScaledSolution:
        problem = rows.at(precision), precision.array(reward), scale
        optimum = proof.gain if start is None and precision == proof.precision else None
        stable = _improve(*problem, proof.pairs if start is None else start, precision, optimum)
        if best_bias and (pairs := _raise_bias(rows, stable)) is not None:
            stable = _improve(*problem, pairs, precision, optimum, stable.run)
        distance = np.abs(stable.gain.astype(np.float64) - proof.gain.astype(np.float64)).max()
        if not distance <= float(proof.error) + 1e-10:
            raise PrecisionLost("policy iteration stops short of the optimal gain")
        error = float(distance) + float(proof.error) + 2.0**-52 * scale.spread
        return ScaledSolution(stable.gain, stable.bias, stable.pairs, error, precision, stable.gaps)

    answer = with_enough_digits(attempt, len(rows.data), proof.precision)
    return Solution.of(mdp, answer, scale, minimize)


def policy_iteration(
    mdp: MDP, policy: ArrayLike | None = None, *, minimize: bool = False
) -> Solution:
    """Howard's multichain policy iteration, from `policy` or from the best immediate rewards.

    The bias is the last policy's own. An action changes only for a strict improvement, so ties
    cannot make it cycle. `solve` is much faster, and vouches for `error` here too.
    """
    check_model(mdp)
    if policy is not None:
        return _iterate(mdp, minimize, policy_pairs(mdp, policy), best_bias=False)
    start = argmax_per_row(-mdp.reward if minimize else mdp.reward, mdp.state_ptr)
    return _iterate(mdp, minimize, start, best_bias=False)


def bias_optimal(mdp: MDP, *, minimize: bool = False) -> Solution:
    """The solution of a policy that has the best bias among those with the best gain.

    The bias is that policy's own, with ``limit(P) b = 0``, so it is unique, and so are the gaps.
    The gaps of optimal pairs are exactly 0.
    """
    return _iterate(mdp, minimize, None, best_bias=True)


def optimal_actions(mdp: MDP, *, minimize: bool = False) -> list[list[int]]:
    """Each state's optimal actions: those that keep the gain and have no gap.

    Any policy made of them has the optimal gain in every state.
    """
    optimal = bias_optimal(mdp, minimize=minimize).optimal_pairs
    actions, ends = mdp.actions[optimal].tolist(), sizes_to_indptr(optimal)[mdp.state_ptr].tolist()
    return [actions[low:high] for low, high in pairwise(ends)]


def is_optimal(
    mdp: MDP,
    policy: ArrayLike | None,
    state: int | str | None = None,
    *,
    tol: float = 1e-9,
    minimize: bool = False,
) -> bool:
    """Whether a policy earns the optimal gain from `state` (a number or a label), or from all.

    It may fall short by `tol` times the spread of the rewards.
    """
    best = solve(mdp, max(checked_tolerance(tol) / 4, 1e-15), minimize=minimize)
    shortfall = (best.gain - evaluate(mdp, policy).gain) * (-1 if minimize else 1)
    if state is not None:
        number = mdp.state_number(state) if isinstance(state, str) else state
        if not isinstance(number, Integral) or not 0 <= number < mdp.n_states:
            raise ModelError(f"state is {state!r}, but the states are 0 to {mdp.n_states - 1}")
        shortfall = shortfall[number]
    return bool(shortfall.max() <= tol * np.ptp(mdp.reward) + best.error)
