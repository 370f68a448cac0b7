"""The lower bounds that grow as ln T, with a constant that is particular to the model."""

import math
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from cesaro import planning
from cesaro._util import options
from cesaro._util.arrays import Floats, row_indices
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

        There the action ties with the best, at exactly `divergence`. With a positive `margin` it
        is better by that much (against the present bias), at a larger divergence.
        """
        mdp, pair = self._alternatives.mdp, self._pair
        margin = options.check("margin", margin, options.NonNegative)
        if (change := self._alternatives.raised(pair, self.gap + margin)) is None:
            raise ModelError(
                f"no law makes ({mdp.describe(pair)}) better by a margin of {margin:g}"
            )
        indptr, *columns = mdp.outcomes
        old = np.arange(indptr[pair], indptr[pair + 1])
        rows = (row_indices(indptr), *columns), (np.full(len(change.reward), pair), *change[1:])
        settings = mdp.settings
        settings["name"] = f"{mdp.name}, confusing ({mdp.describe(pair)})"
        settings["reward_range"] = mdp.reward_range[0], max(mdp.reward_range[1], *change.reward)
        pairs, next_state, probability, reward = (
            np.append(np.delete(kept, old), new) for kept, new in zip(*rows, strict=True)
        )
        return MDP.from_outcomes(
            mdp.state_ptr, pairs, next_state, probability, reward, actions=mdp.actions, **settings
        )


@dataclass(frozen=True, eq=False, repr=False)
class AsymptoticBound(Bound):
    """``liminf E[regret] / ln T >= constant``, for any learner that is good on the whole class.

    It is a limit: at a finite horizon a learner's regret may lie below `curve`.

    Attributes:
        authors: Whose bound it is.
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

    The constant depends on what the learner knows beforehand: the more, the smaller it is.

    Args:
        mdp: An ergodic model, with exact, Bernoulli or Gaussian rewards.
        rewards: The class of reward laws, by default the model's own. ``"exact"`` rewards are known
            once seen. ``"bernoulli"`` means may lie anywhere in the reward range, and
            ``"gaussian"`` ones anywhere at all. ``"bounded"`` allows any joint law of a reward
            in the range and a successor; it is the class for which `imed-rl` is optimal.
        known_support: Whether the learner knows which successors each pair can have.
    """
    if reason := planning.violation(check_model(mdp), "ergodic"):
        raise ModelError(f"Burnetas and Katehakis's constant is not a bound here: {reason}")
    return _asymptotic("Burnetas-Katehakis", mdp, rewards, known_support)


def lai_robbins(mdp: MDP, *, rewards: Rewards | None = None) -> AsymptoticBound:
    """Lai and Robbins's (1985) lower bound for a bandit: the sum of ``gap / KL(arm, best arm)``.

    `rewards` is as in `burnetas_katehakis`. A model of several states is refused.
    """
    if check_model(mdp).n_states > 1:
        raise ModelError(
            f"Lai and Robbins's constant is for one state, and this model has {mdp.n_states:,}; "
            "burnetas_katehakis extends it to ergodic models"
        )
    return _asymptotic("Lai-Robbins", mdp, rewards, False)


def _asymptotic(
    authors: str, mdp: MDP, rewards: Rewards | None, known_support: bool
) -> AsymptoticBound:
    law = cast(Rewards, options.check("rewards", rewards, Rewards | None) or mdp.noise)
    best = mdp.derived(planning.bias_optimal)
    known_support = options.check("known_support", known_support, bool)
    alternatives = Alternatives(mdp, best.bias, law, known_support)
    critical = []
    for pair in np.flatnonzero(best.pair_gaps > alternatives.rounding).tolist():
        gap = float(best.pair_gaps[pair])
        if change := alternatives.raised(pair, gap):
            state, action = int(mdp.pair_state[pair]), int(mdp.actions[pair])
            critical.append(CriticalPair(state, action, gap, change.divergence, pair, alternatives))
    return AsymptoticBound((), 1, None, authors, law, tuple(critical))
