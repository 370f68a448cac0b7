"""The restriction of a model to the states that can be reached from its start."""

import numpy as np

from cesaro._numerics.strong_components import reached_from
from cesaro._util.arrays import Bools, row_indices, sizes_to_indptr
from cesaro.model import MDP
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
    kept_pairs = reached[mdp.pair_state]
    indptr, next_state, probability, reward = mdp.outcomes
    pair = row_indices(indptr)
    kept = kept_pairs[pair]
    states = np.flatnonzero(reached).tolist()
    settings = mdp.settings
    names, ends = mdp.pair_labels, mdp.state_ptr.tolist()
    settings["start"], settings["grid_map"] = mdp.start[reached], None
    settings["state_labels"] = [mdp.state_label(state) for state in states]
    settings["action_labels"] = names and [names[ends[s] : ends[s + 1]] for s in states]
    settings["name"] = f"{mdp.name} (reachable part)"
    return MDP.from_outcomes(
        sizes_to_indptr(mdp.n_actions[reached]),
        (kept_pairs.cumsum() - 1)[pair[kept]],
        (reached.cumsum() - 1)[next_state[kept]],
        probability[kept],
        reward[kept],
        actions=mdp.actions[kept_pairs],
        **settings,
    )
