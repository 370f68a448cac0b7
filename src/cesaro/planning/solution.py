"""The result of `solve`: the optimal gain, a policy, and its bias and gaps on demand."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cesaro._numerics.bellman_residuals import advantages
from cesaro._numerics.precision import Precision, with_enough_digits
from cesaro._numerics.scaling import Scale, rescale
from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.chains.chain import rows_of, select_rows
from cesaro.chains.poisson import PoissonSolver
from cesaro.model import MDP
from cesaro.planning._solver.gain_bounds import keeps_gain
from cesaro.planning._solver.types import ScaledSolution


@dataclass(frozen=True, eq=False)
class Solution:
    """The optimum of an MDP. With ``minimize``, gain and bias are costs, and gaps extra costs.

    Attributes:
        mdp: The model.
        gain: The optimal gain of each state.
        policy: An action for each state, which earns the gain from every state, within `error`.
        error: A bound on the error of `gain`, in units of reward.
    """

    mdp: MDP
    gain: Floats
    policy: Ints
    error: float
    _answer: ScaledSolution = field(repr=False)
    _unit: float = field(repr=False)

    @classmethod
    def of(cls, mdp: MDP, answer: ScaledSolution, scale: Scale, minimize: bool) -> "Solution":
        """Put an answer for the rescaled rewards in the model's own terms."""
        gain, error = in_reward_units(answer, scale)
        policy = mdp.actions[answer.pairs].astype(np.int64)
        if minimize:
            return cls(mdp, 0 - gain, policy, error, answer, -scale.unit)
        return cls(mdp, gain, policy, error, answer, scale.unit)

    @cached_property
    def bias(self) -> Floats:
        """A solution h of the optimality equation. Past the range of float64 it is infinite.

        Its constant is set as in ``limit(P) h = 0``, so it is the policy's own bias if the policy
        has one closed class. With several, that holds in one of them: see `bias_optimal`.
        """
        answer = self._answer

        def centre(precision: Precision) -> Floats:
            chain = PoissonSolver(
                select_rows(rows_of(self.mdp), answer.pairs).at(precision), precision
            )
            chain.check(chain.members)
            high = (
                answer.bias.high if answer.precision.digits else precision.array(answer.bias.high)
            )
            means = np.add.reduceat(chain.mass * high[chain.members], chain.bounds[:-1])
            return self._unit * (high - means.min()).astype(np.float64) + 0.0  # type: ignore[no-any-return]

        if answer.gaps is not None:
            return self._unit * answer.bias.high.astype(np.float64) + 0.0
        return with_enough_digits(centre, len(self.mdp.data), answer.precision)

    @cached_property
    def pair_gaps(self) -> Floats:
        """``g(s) + h(s) - r(s, a) - p(s, a) h`` for each pair, and exactly 0 for the policy's.

        Only a pair that lowers the gain, by leading somewhere worse for good, can have a negative
        gap: it may pay well at once.
        """
        answer, precision = self._answer, self._answer.precision
        if answer.gaps is not None:
            return abs(self._unit) * answer.gaps
        with precision.context():
            rows = rows_of(self.mdp).at(precision)
            reward = precision.array(rescale(np.sign(self._unit) * self.mdp.reward)[0])
            gaps = -advantages(rows, reward, answer.gain, answer.bias, precision)[0].astype(float)
        gaps[answer.pairs] = 0
        gaps[(gaps <= 0) & (gaps >= -4 * float(answer.error) - 1e-15)] = 0
        return np.abs(self._unit) * gaps  # type: ignore[no-any-return]

    @cached_property
    def optimal_pairs(self) -> Bools:
        """Which pairs keep the gain and have no gap. Only `bias_optimal` finds every tie."""
        answer, precision = self._answer, self._answer.precision
        with precision.context():
            keeps = keeps_gain(rows_of(self.mdp).at(precision), answer.gain, precision)[0]
        keeps[answer.pairs] = True
        return keeps & (self.pair_gaps == 0)  # type: ignore[no-any-return]

    @cached_property
    def gaps(self) -> Floats:
        """The gaps as ``table[state, action]``, with inf where the state has no such action."""
        return self.mdp.table(self.pair_gaps, np.inf)

    def gain_losses(self, start: int | Floats) -> Floats:
        """``g(start) - g(s)`` for each state s: the gain that is lost by having moved to s.

        `start` is the first state's number, or a probability distribution over the states. The
        result is exactly 0 where the gain does not vary. With ``minimize``, it is the extra cost.
        """
        law = np.asarray(start)
        excess = self.gain - self.gain[law.argmax() if law.ndim else law]
        losses: Floats = np.sign(self._unit) * ((law @ excess if law.ndim else 0) - excess) + 0.0
        return losses

    def pair_losses(self, start: int | Floats) -> Floats:
        """What each visit to a pair adds to the pseudo-regret: ``gap(s, a) + g(start) - g(s)``.

        `start` is the first state's number, or a probability distribution over the states.
        """
        return self.pair_gaps + self.gain_losses(start)[self.mdp.pair_state]


def in_reward_units(answer: ScaledSolution, scale: Scale) -> tuple[Floats, float]:
    """The gain and its error bound, which now includes the rounding of the gain itself."""
    gain = scale.origin + scale.unit * answer.gain.astype(np.float64, copy=False)
    rounding = 2.0**-52 * float(np.abs(gain).max()) if scale.spread else 0.0
    return gain, scale.unit * float(answer.error) + rounding
