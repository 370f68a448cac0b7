"""The asymptotic lower bound for communicating MDPs, of Boone and Maillard (2025).

Every consistent learner has ``liminf E[regret] / ln T >= K``, where K is the least
``sum of rate * gap`` over exploration rates for the state-action pairs such that

- the rates into each state equal the rates out of it, and
- ``sum of rate * KL(true law || law in M') >= 1`` for each *confusing* model M': one that agrees
  with the truth on the pairs that optimal policies keep playing, but has a higher optimal gain.

Finding K is NP-hard, so it is bracketed. `cesaro.bounds._program` derives the method.
"""

from dataclasses import dataclass, field

import numpy as np

from cesaro import planning
from cesaro._util.arrays import Floats
from cesaro._util.budget import Budget, Seconds
from cesaro.bounds._program.minor import Cut, Minor
from cesaro.bounds.base import Bound
from cesaro.bounds.confusing_instances import Alternatives, Rewards
from cesaro.errors import ModelError
from cesaro.model import MDP, check_model


@dataclass(frozen=True, eq=False, repr=False)
class CommunicatingBound(Bound):
    """``liminf E[regret] / ln T >= constant``, for any learner that is consistent on the class.

    It is a limit: at a finite horizon a learner's regret may lie below `curve`.

    Attributes:
        constant: A proven lower bound on Boone and Maillard's K, and so a lower bound on regret.
        upper: A proven upper bound on K.
        exact: Whether `constant` and `upper` agree, to a relative 1e-7.
        rewards: The class of reward laws among which the learner must tell models apart.
        pair_rates: For each pair, the plays per unit of ln T that suffice to rule out every
            confusing model. They cost `upper`, so they are optimal if the bound is `exact`. The
            pairs that an optimal policy keeps playing have the rate inf.
    """

    side = "lower"

    constant: float
    upper: float
    exact: bool
    rewards: Rewards
    pair_rates: Floats
    _minor: Minor = field(repr=False)
    _binding: Cut | None = field(repr=False)

    @property
    def rates(self) -> Floats:
        """`pair_rates` as ``table[state, action]``, with 0 where the state has no such action."""
        return self._minor.alternatives.mdp.table(self.pair_rates, 0)

    def confusing_instance(self, margin: float = 0.0) -> MDP:
        """A most confusing model: the one whose constraint causes the largest part of `constant`.

        It may change several pairs, but none that an optimal policy keeps playing. In that model, a
        policy that is suboptimal in the true model ties with the best. A positive `margin` raises
        each changed pair by that much more, so that the optimal gain is strictly higher.
        """
        minor, cut = self._minor, self._binding
        if cut is None:
            raise ModelError("no confusing model was found, and the constant is 0")
        changed = cut.pairs[cut.divergences > 0]
        values = minor.state_potentials(cut.potential)
        slacks = minor.slacks(cut.potential[None])[0, changed]
        return minor.alternatives.instance(minor.pairs[changed], values, slacks, margin)

    @property
    def title(self) -> str:
        title = f"Boone-Maillard asymptotic lower bound, {self.constant:.4g} ln T"
        return title if self.exact else f"{title} (best constant ≤ {self.upper:.4g})"

    def _values(self, times: Floats) -> Floats:
        return self.constant * np.log(times)


def boone_maillard(
    mdp: MDP, *, rewards: Rewards | None = None, known_support: bool = False, budget: Seconds = 5.0
) -> CommunicatingBound:
    """Boone and Maillard's (2025) lower bound. A model that is not communicating is refused.

    If optimal policies can keep visiting every state, and pass from any state to any other, the
    constant is Burnetas and Katehakis's sum, and is exact at once. That holds for RiverSwim and for
    ergodic models. Otherwise it is bracketed, and the bracket closes on small models.

    Args:
        mdp: A communicating model, with exact, Bernoulli or Gaussian rewards.
        rewards: The class of reward laws, as in `burnetas_katehakis`.
        known_support: Whether the learner knows which successors each pair can have.
        budget: About how many seconds the bracket may take. With less, it is wider. If even the
            first bracket does not fit, `BudgetError` is raised.
    """
    from cesaro.bounds._program.cutting_planes import CuttingPlanes  # SciPy's solvers load slowly.

    if reason := planning.violation(check_model(mdp), "communicating"):
        raise ModelError(
            f"Boone and Maillard's theorem is for communicating models, and {reason}; if the start "
            "reaches only some of the states, try cesaro.analysis.reachable_part(mdp)"
        )
    mdp = mdp.reduced
    alternatives = Alternatives(mdp, rewards, known_support)
    minor = Minor(alternatives, Budget("Boone and Maillard's bound", budget))
    bracket = CuttingPlanes(minor)
    pair_rates = np.full(mdp.n_pairs, np.inf)
    pair_rates[minor.pairs] = bracket.rates
    return CommunicatingBound(
        broken=(),
        min_horizon=1,
        horizon=None,
        constant=bracket.lower,
        upper=max(bracket.upper, bracket.lower),
        exact=bracket.closed,
        rewards=alternatives.rewards,
        pair_rates=pair_rates,
        _minor=minor,
        _binding=bracket.binding,
    )
