"""The asymptotic lower bounds of Lai and Robbins (1985), and Burnetas and Katehakis (1997).

For a bandit or an ergodic MDP, every learner that is consistent on a class of models has

    liminf E[regret] / ln T >= constant = sum over the critical pairs of gap / divergence,

where `divergence` is the least KL divergence of a change to one pair that makes it optimal.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from cesaro import planning
from cesaro._util.arrays import Floats
from cesaro.bounds.base import Bound
from cesaro.bounds.confusing_instances import Alternatives, Rewards
from cesaro.errors import ModelError
from cesaro.model import MDP, check_model


@dataclass(frozen=True, eq=False)
class CriticalPair:
    """A suboptimal action that a change to its own law alone would make optimal.

    Attributes:
        state, action: In the model's numbers.
        gap: The regret of each play.
        divergence: K, the least KL divergence of such a change. A learner must play the action
            about ``ln(T) / K`` times.
    """

    state: int
    action: int
    gap: float
    divergence: float
    _pair: int = field(repr=False)
    _alternatives: Alternatives = field(repr=False)

    def confusing_instance(self, margin: float = 0.0) -> MDP:
        """The nearest model in which this action is optimal. No other pair is changed.

        In that model the action ties with the best one, and its law is `divergence` away from the
        true law. A positive `margin` makes its reward plus expected bias (the true model's) higher
        than a tie by that much, at a larger divergence.
        """
        pairs, gaps = np.array([self._pair]), np.array([self.gap])
        return self._alternatives.instance(pairs, self._alternatives.bias, gaps, margin)


@dataclass(frozen=True, eq=False, repr=False)
class AsymptoticBound(Bound):
    """``liminf E[regret] / ln T >= constant``, for any learner that is consistent on the class.

    It is a limit: at a finite horizon a learner's regret may lie below `curve`.

    Attributes:
        authors: The authors of the theorem, for the title.
        rewards: The class of reward laws among which the learner must tell models apart.
        critical: The critical pairs, in order of state and action.
    """

    side = "lower"

    authors: str
    rewards: Rewards
    critical: tuple[CriticalPair, ...]

    @property
    def constant(self) -> float:
        """The sum of ``gap / divergence`` over the critical pairs."""
        return math.fsum(
            it.gap / it.divergence if it.divergence else math.inf for it in self.critical
        )

    @property
    def title(self) -> str:
        return f"{self.authors} asymptotic lower bound, {self.constant:.4g} ln T"

    def _values(self, times: Floats) -> Floats:
        return self.constant * np.log(times)


def burnetas_katehakis(
    mdp: MDP, *, rewards: Rewards | None = None, known_support: bool = False
) -> AsymptoticBound:
    """Burnetas and Katehakis's (1997) lower bound. A model that is not ergodic is refused.

    The more the learner knows beforehand, the smaller the constant is. For a model that is only
    communicating, such as RiverSwim, use `boone_maillard`.

    Args:
        mdp: An ergodic model, with exact, Bernoulli or Gaussian rewards.
        rewards: The class of reward laws, by default the model's own. ``"exact"`` rewards are known
            once seen. ``"bernoulli"`` means may lie anywhere in the reward range, and
            ``"gaussian"`` ones anywhere at all. ``"bounded"`` allows any joint law of a reward
            in the range and a successor; it is the class for which `imed-rl` is optimal.
        known_support: Whether the learner knows which successors each pair can have.
    """
    if reason := planning.violation(check_model(mdp), "ergodic"):
        raise ModelError(
            f"Burnetas and Katehakis's theorem is for ergodic models, and {reason}; "
            "boone_maillard extends it to communicating models"
        )
    return _asymptotic("Burnetas-Katehakis", mdp.reduced, rewards, known_support)


def lai_robbins(mdp: MDP, *, rewards: Rewards | None = None) -> AsymptoticBound:
    """Lai and Robbins's (1985) lower bound for a bandit: the sum of ``gap / KL(arm, best arm)``.

    `rewards` is as in `burnetas_katehakis`. A model of several states is refused.
    """
    if check_model(mdp).n_states > 1:
        raise ModelError(
            f"Lai and Robbins's constant is for one state, and this model has {mdp.n_states:,}; "
            "burnetas_katehakis extends it to ergodic models, and boone_maillard to communicating"
            " ones"
        )
    return _asymptotic("Lai-Robbins", mdp.reduced, rewards, False)


def _asymptotic(
    authors: str, mdp: MDP, rewards: Rewards | None, known_support: bool
) -> AsymptoticBound:
    alternatives = Alternatives(mdp, rewards, known_support)
    pairs = np.flatnonzero(alternatives.gaps)
    gaps = alternatives.gaps[pairs]
    divergences = alternatives.raise_by(pairs, alternatives.bias[None], gaps[None]).divergence[0]
    columns = mdp.pair_state[pairs], mdp.actions[pairs], gaps, divergences, pairs
    rows = zip(*(column[np.isfinite(divergences)].tolist() for column in columns), strict=True)
    critical = tuple(CriticalPair(*row, _alternatives=alternatives) for row in rows)  # type: ignore[misc]
    return AsymptoticBound((), 1, None, authors, alternatives.rewards, critical)
