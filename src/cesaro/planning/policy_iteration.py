"""Policy iteration, and optimality beyond the gain: bias optimality and the optimal actions.

The method is in `cesaro.planning._solver.howard`. Its result is checked against the proved gain of
`solve`, which gives the error bound.
"""

from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from cesaro._numerics.precision import Precision, PrecisionLost, with_enough_digits
from cesaro._numerics.scaling import least_magnitude
from cesaro._numerics.sparse_rows import argmax_per_row
from cesaro._util.arrays import Floats, Ints, sizes_to_indptr
from cesaro.chains.chain import rows_of
from cesaro.chains.evaluation import evaluate
from cesaro.model import MDP, check_model, policy_pairs
from cesaro.model.start import state_of
from cesaro.planning._solver.gain_bounds import keeps_gain
from cesaro.planning._solver.howard import PolicyIteration
from cesaro.planning._solver.penalties import OUTLIER, RewardRange, optimize
from cesaro.planning._solver.types import SMALL, ScaledSolution
from cesaro.planning.solution import Solution
from cesaro.planning.solve import checked_tolerance, solve

_FEW_TRANSITIONS, _RARE = 400, 1e-9
"""A model this small, with a probability this low, has its near ties checked in more digits."""


def _iterate(mdp: MDP, minimize: bool, start: Ints | None) -> Solution:
    """Policy iteration from the pairs `start`, or with none, a bias-optimal solution."""
    rows = rows_of(mdp)
    reward = -mdp.reward if minimize else mdp.reward
    proof, extremes = optimize(rows, reward, 1e-9, polish=start is None), RewardRange(rows, reward)
    optimum, errors = proof.in_reward_units()[0], proof.state_errors()
    bands = extremes.bands(extremes.ordinary_magnitude(optimum, errors))
    origin, unit, spread = bands[0][1]
    size = np.maximum(unit, np.abs(optimum - origin))
    rounding = 2.0**-52 * np.maximum(np.abs(optimum), unit * spread) * (spread > 0)

    def iterate(precision: Precision, pairs: Ints, exact: bool = False) -> ScaledSolution:
        keeps = None
        if pairs is proof.pairs and not exact and precision == proof.precision:
            keeps = proof.keeps
            if keeps is None:
                keeps = keeps_gain(rows.at(precision), proof.gain, precision)
        answer = PolicyIteration(rows, bands, precision, keeps, exact).solve(pairs, start is None)
        distance = np.abs(answer.in_reward_units()[0] - optimum)
        if not (distance <= errors + 1e-10 * size + rounding).all():
            raise PrecisionLost("policy iteration stops short of the optimal gain")
        bounds = (distance + errors + rounding) / answer.scale.unit
        return answer._replace(error=bounds.max(), errors=bounds)

    def attempt(precision: Precision) -> ScaledSolution:
        if start is None:
            return iterate(precision, proof.pairs)
        if mdp.n_states <= SMALL:
            return iterate(precision, start)
        # More digits are slow on a large model, so a run that rounding stops resumes from `solve`.
        with suppress(PrecisionLost):
            return iterate(precision, start)
        return iterate(precision, proof.pairs)

    answer = with_enough_digits(attempt, len(rows.data), proof.precision)
    found = Solution.of(mdp, answer, minimize)
    if start is not None or len(rows.data) > _FEW_TRANSITIONS or rows.data.min() > _RARE:
        return found
    # Over the long waits that rare transitions cause, a near tie can add up to a different bias.
    digits = Precision(max(answer.precision.digits, 72))
    answer = with_enough_digits(
        partial(iterate, pairs=answer.pairs, exact=True), len(rows.data), digits
    )
    exact = Solution.of(mdp, answer, minimize)
    return found if np.allclose(found.bias, exact.bias, 1e-9, 1e-9 * unit) else exact


def policy_iteration(
    mdp: MDP, policy: ArrayLike | None = None, *, minimize: bool = False
) -> Solution:
    """Howard's multichain policy iteration, from `policy` or from the best immediate rewards.

    The bias is the last policy's own. An action changes only for a strict improvement, so ties
    cannot make it cycle. `solve` is much faster, and its proof gives the `error` here too.
    """
    check_model(mdp)
    if policy is not None:
        return _iterate(mdp, minimize, policy_pairs(mdp, policy))
    start = argmax_per_row(-mdp.reward if minimize else mdp.reward, mdp.state_ptr)
    return _iterate(mdp, minimize, start)


def bias_optimal(mdp: MDP, *, minimize: bool = False) -> Solution:
    """The solution of a policy that has the best bias among those with the best gain.

    The bias is that policy's own, with ``limit(P) b = 0``, so it is unique, and so are the gaps.
    The gaps of optimal pairs are exactly 0.
    """
    return _iterate(mdp, minimize, None)


def optimal_actions(mdp: MDP, *, minimize: bool = False) -> list[list[int]]:
    """Each state's optimal actions: those that keep the gain and have no gap.

    Any policy made of them has the optimal gain in every state.
    """
    return actions_by_state(bias_optimal(mdp, minimize=minimize))


def actions_by_state(solution: Solution) -> list[list[int]]:
    """For each state, the actions of the solution's `optimal_pairs`."""
    mdp, optimal = solution.mdp, solution.optimal_pairs
    actions, ends = mdp.actions[optimal].tolist(), sizes_to_indptr(optimal)[mdp.state_ptr].tolist()
    return [actions[low:high] for low, high in pairwise(ends)]


def is_optimal(
    mdp: MDP,
    policy: ArrayLike | None,
    state: Hashable = None,
    *,
    tol: float = 1e-9,
    minimize: bool = False,
) -> bool:
    """Whether a policy earns the optimal gain from `state` (a number or a label), or from all.

    It may fall short by `tol` times the spread of the rewards. Rewards that dwarf a state's optimal
    gain, such as penalties, do not count towards that spread.
    """
    best = solve(mdp, max(checked_tolerance(tol) / 4, 1e-15), minimize=minimize)
    earned = evaluate(mdp, policy).gain
    shortfall = (best.gain - earned) * (-1 if minimize else 1) - 2.0**-50 * np.abs(best.gain)
    allowed = tol * _ordinary_spread(mdp.reward, best.gain)
    optimal = shortfall <= allowed + np.minimum(best.gain_errors, allowed)
    if state is not None:
        optimal = optimal[state_of(state, mdp.n_states, mdp.state_names)]
    return bool(optimal.all())


def _ordinary_spread(reward: Floats, gain: Floats) -> Floats:
    """For each state, the spread of the rewards that are not outliers beside its gain."""
    ranked = np.sort(reward)
    bound = OUTLIER * np.maximum(np.abs(gain), least_magnitude(reward))
    return ranked[ranked.searchsorted(bound, "right") - 1] - ranked[ranked.searchsorted(-bound)]
