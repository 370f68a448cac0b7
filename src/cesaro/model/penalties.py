"""Models that forbid actions by a huge negative reward, such as -1e10.

Planning is exact for them. But a learner's reward range must hold every reward, and on that scale
the ordinary rewards are all alike.
"""

from itertools import pairwise

import numpy as np

from cesaro._util.arrays import row_indices
from cesaro.model.mdp import MDP
from cesaro.model.rewards import mildest_penalty, penalty_advice


def penalty_caveat(mdp: MDP) -> str | None:
    """The text of a warning for a run on a model whose reward range is set by penalties."""
    if (penalty := mildest_penalty(mdp.outcomes.reward)) is None:
        return None
    return f"learners cannot tell the ordinary rewards apart, as {penalty_advice(penalty)}"


def forbid_below(mdp: MDP, threshold: float) -> MDP:
    """The model without the actions that can pay less than `threshold`.

    With exact or Gaussian rewards, the reward range becomes that of the actions that are left.
    """
    indptr, *outcomes = mdp.outcomes
    allowed = np.minimum.reduceat(mdp.outcomes.reward, indptr[:-1]) >= threshold
    if allowed.all():
        return mdp
    pairs, outcome_pair = np.flatnonzero(allowed), row_indices(indptr)
    state_ptr, kept = np.searchsorted(pairs, mdp.state_ptr), allowed[outcome_pair]
    settings = mdp.settings
    if mdp.pair_labels:
        labels = [mdp.pair_labels[pair] for pair in pairs.tolist()]
        settings["action_labels"] = [labels[first:end] for first, end in pairwise(state_ptr)]
    if mdp.noise in ("exact", "gaussian"):
        settings["reward_range"] = None
    return MDP.from_outcomes(
        state_ptr,
        np.searchsorted(pairs, outcome_pair[kept]),
        *(column[kept] for column in outcomes),
        actions=mdp.actions[pairs],
        **settings,
    )
