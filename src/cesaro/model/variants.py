"""Models made from another: a part of it, and the same model with its rewards negated."""

from typing import Unpack

import numpy as np

from cesaro._util.arrays import Bools, row_indices, sizes_to_indptr
from cesaro.model.mdp import MDP, Settings
from cesaro.model.typed_labels import Labels


def restricted(
    mdp: MDP, kept_pairs: Bools, kept_states: Bools | None = None, **changes: Unpack[Settings]
) -> MDP:
    """The model with only some pairs and, if given, only some states, which no such pair leaves.

    The states keep their order, and their labels or else their old numbers as labels.
    """
    indptr, next_state, probability, reward = mdp.outcomes
    pair, pairs = row_indices(indptr), np.flatnonzero(kept_pairs)
    sizes, kept = np.diff(np.searchsorted(pairs, mdp.state_ptr)), kept_pairs[pair]
    settings = mdp.settings
    if mdp.pair_names:
        settings["action_labels"] = mdp.pair_names.take(pairs.tolist())
    if mdp.timing and mdp.timing.durations is not None:
        settings["timing"] = mdp.timing._replace(durations=mdp.timing.durations[pairs])
    if kept_states is not None:
        states = np.flatnonzero(kept_states).tolist()
        names = mdp.state_names.take(states) if mdp.state_names else Labels([*map(str, states)])
        settings |= Settings(start=mdp.start[kept_states], state_labels=names, grid_map=None)
        sizes, next_state = sizes[kept_states], (kept_states.cumsum() - 1)[next_state]
    return MDP.from_outcomes(
        sizes_to_indptr(sizes),
        (kept_pairs.cumsum() - 1)[pair[kept]],
        *(column[kept] for column in (next_state, probability, reward)),
        actions=mdp.actions[pairs],
        **settings | changes,
    )


def negated(mdp: MDP) -> MDP:
    """The model whose rewards, and their range, are the negatives of this one's.

    Maximizing them minimizes the original's as costs. Every law of noise is symmetric in this way.
    """
    (indptr, next_state, probability, reward), (low, high) = mdp.outcomes, mdp.reward_range
    outcomes = row_indices(indptr), next_state, probability, 0.0 - reward
    settings = mdp.settings | Settings(reward_range=(0.0 - high, 0.0 - low))
    return MDP.from_outcomes(mdp.state_ptr, *outcomes, actions=mdp.actions, **settings)
