"""The restriction of a model to the states that can be reached from its start."""

import numpy as np

from cesaro._numerics.strong_components import reached_from
from cesaro._util.arrays import Bools, row_indices
from cesaro.model import MDP
from cesaro.model.variants import restricted
from cesaro.planning import verdict


def reachable_states(mdp: MDP) -> Bools:
    """A mask of the states that some policy may reach from the start."""
    if verdict(mdp, "communicating").holds:
        return np.ones(mdp.n_states, bool)
    tails = row_indices(mdp.indptr[mdp.state_ptr])
    return reached_from(np.flatnonzero(mdp.start), tails, mdp.indices, mdp.n_states)


def reachable_part(mdp: MDP) -> MDP:
    """The model without the states that its start cannot reach, or itself if there are none.

    The states keep their order, and their labels or else their old numbers as labels.
    """
    reached = mdp.derived(reachable_states)
    if reached.all():
        return mdp
    return restricted(mdp, reached[mdp.pair_state], reached, name=f"{mdp.name} (reachable part)")
