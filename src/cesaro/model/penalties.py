"""Models that forbid actions by a huge negative reward, such as -1e10.

Planning is exact for them. But a learner's reward range must hold every reward, and on that scale
the ordinary rewards are all alike.
"""

import numpy as np

from cesaro.model.mdp import MDP
from cesaro.model.rewards import mildest_penalty, penalty_advice
from cesaro.model.variants import restricted


def penalty_caveat(mdp: MDP) -> str | None:
    """The text of a warning for a run on a model whose reward range is set by penalties."""
    if (penalty := mildest_penalty(mdp.outcomes.reward)) is None:
        return None
    return f"learners cannot tell the ordinary rewards apart, as {penalty_advice(penalty)}"


def forbid_below(mdp: MDP, threshold: float) -> MDP:
    """The model without the actions that can pay less than `threshold`.

    With exact or Gaussian rewards, the reward range becomes that of the actions that are left.
    """
    allowed = np.minimum.reduceat(mdp.outcomes.reward, mdp.outcomes.indptr[:-1]) >= threshold
    if allowed.all():
        return mdp
    kept_range = None if mdp.noise in ("exact", "gaussian") else mdp.reward_range
    return restricted(mdp, allowed, reward_range=kept_range)
