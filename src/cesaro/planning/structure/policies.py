"""Enumeration of an MDP's deterministic policies."""

import math

import numpy as np

from cesaro._util.arrays import Ints


def deterministic_policies(state_ptr: Ints, start: int = 0, stop: int | None = None) -> Ints:
    """``[policy, state]``, the pair played by each policy numbered from `start` to before `stop`.

    A policy's number has one digit per state, which is the place of its action among that state's.
    The first state's digit varies fastest. By default every policy is listed.
    """
    n_actions = np.diff(state_ptr)
    count = math.prod(n_actions.tolist())
    numbers = np.arange(start, count if stop is None else min(stop, count))
    policies = np.tile(state_ptr[:-1].astype(np.int32), (len(numbers), 1))
    for state in np.flatnonzero(n_actions > 1):
        numbers, action = np.divmod(numbers, n_actions[state])
        policies[:, state] += action
    return policies
