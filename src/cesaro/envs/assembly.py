"""Building a model from rectangular arrays of successors, within a limit on its size."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cesaro._util.arrays import Ints, sizes_to_indptr
from cesaro.errors import ModelError
from cesaro.model.mdp import MDP, Settings

MAX_TRANSITIONS = 10**8
"""The most transitions that a built-in model may have. Building that many takes about 5 GB."""


def check_size(transitions: int) -> None:
    """Refuse a model that is too large, before any of it is built."""
    if transitions > MAX_TRANSITIONS:
        raise ModelError(
            f"this model would have {transitions:,} transitions; the limit is {MAX_TRANSITIONS:,}"
        )


def assemble(
    next_state: Ints,
    probability: ArrayLike,
    reward: ArrayLike,
    settings: Settings,
    n_actions: Ints | None = None,
) -> MDP:
    """A model in which every pair lists equally many successors. Repeats and zeros are allowed.

    `next_state` is indexed ``[state, action, outcome]`` or, given each state's `n_actions`,
    ``[pair, outcome]``. The probabilities and the pairs' rewards are broadcast to it.
    """
    *pairs, width = next_state.shape
    state_ptr = sizes_to_indptr(np.full(pairs[0], pairs[1]) if n_actions is None else n_actions)
    transitions = sparse.csr_array(
        (
            np.broadcast_to(np.asarray(probability, np.float64), next_state.shape).flatten(),
            next_state.astype(np.int32).ravel(),
            np.arange(0, next_state.size + 1, width, dtype=np.int32),
        ),
        shape=(state_ptr[-1], len(state_ptr) - 1),
    )
    transitions.sum_duplicates()
    transitions.eliminate_zeros()
    return MDP.from_pairs(
        transitions, np.broadcast_to(reward, pairs).ravel(), state_ptr, **settings
    )


def birth_death_successors(n_states: int, n_actions: int) -> Ints:
    """``[state, action]`` holds the successors s - 1, s and s + 1, clipped to the valid states."""
    check_size(3 * n_states * n_actions)
    moves = np.clip(np.arange(n_states)[:, None, None] + [-1, 0, 1], 0, n_states - 1)
    return np.broadcast_to(moves, (n_states, n_actions, 3))
