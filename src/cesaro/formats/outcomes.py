"""Between a model's pairs and a flat list of transitions, as tables and JSON files hold them."""

import numpy as np

from cesaro._util.arrays import Floats, Ints, row_indices, sizes_to_indptr
from cesaro.model.mdp import MDP

COLUMNS = ("state", "action", "next_state", "probability", "reward")


def outcome_columns(mdp: MDP) -> tuple[Ints, Ints, Floats, Floats]:
    """The pair, successor, probability and reward of each of a model's outcomes."""
    indptr, *rest = mdp.outcomes
    return row_indices(indptr), *rest  # type: ignore[return-value]


def number_pairs(state: Ints, action: Ints, n_states: int) -> tuple[Ints, Ints, Ints]:
    """Number distinct (state, action) rows. Return `state_ptr`, `actions` and each row's pair."""
    width = int(action.max()) + 1
    keys, pair = np.unique(state * width + action, return_inverse=True)
    return sizes_to_indptr(np.bincount(keys // width, minlength=n_states)), keys % width, pair
