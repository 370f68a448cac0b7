"""Planning when some rewards dwarf the gain, as penalties of -1e30 on forbidden actions do.

A tolerance relative to the spread of all rewards would then allow any answer. So `optimize` ties it
to the *ordinary* magnitude: that of the smallest gain, or of the smallest nonzero reward if that is
larger. It takes the first of these steps that applies.

1. Action elimination (MacQueen, 1967). Pairs that pay far less than the best pair of every state
   are masked. If none of them improves on the masked model's solution, that solution is optimal.
2. The model is solved as it is, and the result stands if its error is small beside the ordinary
   magnitude. If the tolerance was only moderately too loose, it is tightened.
3. The optimal policy itself collects huge rewards, say in states that have no other action. Policy
   iteration then works on bands of rewards of similar magnitude, and `_gain_errors` proves it.
"""

import numpy as np

from cesaro._numerics.bellman_residuals import advantages
from cesaro._numerics.precision import Precision, with_enough_digits
from cesaro._numerics.scaling import Scale, magnitude_classes, split_into_bands
from cesaro._numerics.sparse_rows import SparseRows, unsigned
from cesaro._numerics.strong_components import reached_from
from cesaro._util.arrays import Bools, Floats, Ints, frozen, row_indices
from cesaro.compiling import leaf
from cesaro.planning._solver.dispatch import FULL_ACCURACY, default_goal, solve_at_one_scale
from cesaro.planning._solver.gain_bounds import gain_drifts
from cesaro.planning._solver.howard import PolicyIteration
from cesaro.planning._solver.quotient import restrict
from cesaro.planning._solver.types import ScaledSolution
from cesaro.planning.structure.end_components import decompose

OUTLIER = 1000
"""A reward is an outlier if it is this many times the ordinary magnitude."""
_SLACK = 100
"""An error may be this many times the tolerance's share of the ordinary magnitude."""
_LARGEST_SCALED = 1e300


@leaf
def _summarize(state_ptr: Ints, reward: Floats) -> tuple[float, float, float, float]:
    """The least reward, the least and the greatest of the states' best, and the least magnitude."""
    least = least_best = smallest = np.inf
    most = -np.inf
    for state in range(len(state_ptr) - 1):
        best = -np.inf
        for pair in range(unsigned(state_ptr[state]), unsigned(state_ptr[state + 1])):
            best, least = max(best, reward[pair]), min(least, reward[pair])
            smallest = min(smallest, abs(reward[pair]) if reward[pair] else np.inf)
        least_best, most = min(least_best, best), max(most, best)
    return least, least_best, most, smallest


class RewardRange:
    """The extremes of a model's rewards, by which outliers are recognized.

    Attributes:
        least, most: The least and the greatest reward.
        smallest: The least magnitude of a reward that is not 0.
        floor: Rewards below it are far below the best reward of every state.
    """

    def __init__(self, rows: SparseRows, reward: Floats) -> None:
        self.reward = frozen(np.ascontiguousarray(reward).view())
        self.least, self.least_best, self.most, self.smallest = _summarize(
            rows.state_ptr, self.reward
        )
        width = max(self.most - self.least_best, 1e-14 * abs(self.least_best))
        self.floor = self.least_best - OUTLIER * width

    def ordinary_magnitude(self, gain: Floats, error: float | Floats) -> float:
        """The smallest magnitude that a gain surely has, or that of a nonzero reward if larger."""
        return max(float((np.abs(gain) - error).min()), self.smallest)

    def bands(self, magnitude: float) -> list[tuple[Floats, Scale]]:
        """The rewards split into the ordinary ones, given their `magnitude`, and the outliers."""
        ordinary = np.abs(self.reward) <= OUTLIER * magnitude
        if self.least_best < self.most:
            ordinary &= self.reward >= self.floor
        return split_into_bands(self.reward, ordinary)


def optimize(
    rows: SparseRows, reward: Floats, tol: float, guess: Floats | None = None, polish: bool = False
) -> ScaledSolution:
    """Solve any model, to an accuracy that outlying rewards do not affect.

    `tol` is a share of the ordinary magnitude or of the spread, and `guess` a bias to start from.
    With `polish`, aim for `FULL_ACCURACY` whatever the size of the model.
    """
    extremes = RewardRange(rows, reward)
    if extremes.least < extremes.floor:
        allowed = reward >= extremes.floor
        answer = optimize(restrict(rows, allowed), reward[allowed], tol, guess, polish)
        answer = answer._replace(pairs=np.flatnonzero(allowed)[answer.pairs])
        if answer.errors is None and not _improvable(rows, reward, answer, ~allowed):
            return answer
    goal = min(tol, FULL_ACCURACY) if polish else default_goal(rows, tol)
    answer = solve_at_one_scale(rows, reward, tol, goal, guess)
    gain, error = answer.in_reward_units()
    if error <= _SLACK * goal * extremes.smallest:
        return answer
    magnitude, spread = extremes.ordinary_magnitude(gain, error), extremes.most - extremes.least
    if min(spread, error / goal) <= _SLACK * magnitude:
        return answer
    if (tighter := goal * magnitude / spread) >= FULL_ACCURACY:
        return solve_at_one_scale(rows, reward, tol, tighter, guess, insist=True)
    return _solve_in_bands(rows, extremes, magnitude, answer, tol, goal)


def gaps_of(rows: SparseRows, reward: Floats, answer: ScaledSolution) -> Floats:
    """Each pair's ``g + h - r - P h`` for the gain and the bias of `answer`, in units of reward."""
    precision, (origin, unit, _) = answer.precision, answer.scale
    with precision.context(), np.errstate(over="ignore"):
        scaled = np.maximum((reward - origin) / unit, -_LARGEST_SCALED)
        problem = rows.at(precision), precision.array(scaled), answer.gain, answer.bias
        gaps = -unit * advantages(*problem, precision)[0].astype(np.float64)
    return np.where(scaled > -_LARGEST_SCALED, gaps, origin - reward)


def _improvable(rows: SparseRows, reward: Floats, answer: ScaledSolution, masked: Bools) -> bool:
    """Whether a `masked` pair raises the gain, or keeps it and has no positive gap."""
    precision, (origin, unit, _) = answer.precision, answer.scale
    with precision.context():
        if answer.gain.min() < answer.gain.max():
            slope, noise = gain_drifts(rows.at(precision), answer.gain, precision)
            if (slope > noise)[masked].any():
                return True
            masked = masked & (slope >= -noise)
        # No pair can make up for a deficit that exceeds the span of the bias.
        hopeless = origin + unit * float(answer.gain.min() - 2 * np.ptp(answer.bias.high))
    if (reward[masked] < hopeless).all():
        return False
    return not (gaps_of(rows, reward, answer)[masked] > 0).all()


def _solve_in_bands(
    rows: SparseRows, extremes: RewardRange, magnitude: float, coarse: ScaledSolution, tol: float,
    goal: float,
) -> ScaledSolution:  # fmt: skip
    """Step 3. `coarse` is the solution at one scale, and `magnitude` the ordinary one by it."""
    reward = extremes.reward
    # The first policy is optimal for rewards whose outliers are compressed to their logarithms.
    linear = _SLACK * max(magnitude, float(np.quantile(np.abs(reward[reward != 0]), 0.1)))
    excess = np.log(np.maximum(np.abs(reward), linear)) - np.log(linear)
    compressed = np.clip(reward, -linear, linear) * (1 + excess)
    first = solve_at_one_scale(rows, compressed, 1e-6, 1e-10)
    magnitude = max(magnitude, min(extremes.ordinary_magnitude(*first.in_reward_units()), linear))
    bands = extremes.bands(magnitude)

    def iterate(precision: Precision) -> ScaledSolution:
        return PolicyIteration(rows, bands, precision).solve(first.pairs, best_bias=False)

    answer = with_enough_digits(iterate, len(rows.data))
    gain, (coarse_gain, coarse_error) = answer.in_reward_units()[0], coarse.in_reward_units()
    errors = _gain_errors(rows, extremes, answer, tol, goal)
    errors = np.minimum(errors, np.abs(gain - coarse_gain) + coarse_error) / answer.scale.unit
    return answer._replace(error=errors.max(), errors=errors)


def _gain_errors(
    rows: SparseRows, extremes: RewardRange, answer: ScaledSolution, tol: float, goal: float
) -> Floats:
    """Bound the error of each state's gain, by solving models that have no irrelevant outlier.

    The pairs that policy iteration found to be far from optimal are dropped. The gain of a state
    then depends only on the rewards inside the end components that it can reach, so all others are
    replaced by ordinary ones. States whose gains are of similar magnitude share one such model.
    """
    assert answer.gaps is not None
    assert answer.keeps is not None
    gain = answer.in_reward_units()[0]
    size = np.maximum(np.abs(gain), extremes.ordinary_magnitude(gain, 0))
    owner = row_indices(rows.state_ptr)
    largest_next = np.maximum.reduceat(size[rows.indices], rows.indptr[:-1])
    large = _SLACK * size[owner]
    allowed = np.where(answer.keeps, answer.scale.unit * answer.gaps, largest_next) <= large
    model, owner, reward = restrict(rows, allowed), owner[allowed], extremes.reward[allowed]
    inside = decompose(*model[:3], None).inside
    classes, errors = magnitude_classes(size), np.empty(len(gain))
    for number in np.unique(classes):
        states, relevant = np.flatnonzero(classes == number), inside
        if len(states) < len(gain):
            sources = row_indices(model.indptr[model.state_ptr])
            relevant = inside & reached_from(states, sources, model.indices, len(gain))[owner]
        own = np.where(relevant, reward, reward[relevant].max())
        errors[states] = _distance_to_optimum(model, own, gain, states, size[states], tol, goal)
    return errors


def _distance_to_optimum(
    rows: SparseRows, reward: Floats, gain: Floats, states: Ints, size: Floats, tol: float,
    goal: float,
) -> Floats:  # fmt: skip
    """Bound how far a policy's `gain` is from optimal in `states`, whose gains are about `size`.

    Raising the lowest rewards can only raise the optimum. That gives the better bound if the policy
    does pay a huge penalty, but so seldom that its gain is unaffected.
    """
    errors, floor = np.full(len(states), np.inf), -_SLACK * size.max()
    for raised in [np.maximum(reward, floor), reward] if reward.min() < floor else [reward]:
        share = max(goal * size.min() / (np.ptp(raised) or np.inf), FULL_ACCURACY)
        answer = solve_at_one_scale(rows, raised, tol, min(goal, share), insist=True)
        best, error = answer.in_reward_units()
        errors = np.minimum(errors, np.abs(gain - best)[states] + error)
        if (errors <= _SLACK * tol * size).all():
            break
    return errors
