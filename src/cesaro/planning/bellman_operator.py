"""The Bellman operator ``T u = max over actions of (r + P u)``, applied repeatedly from 0."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from cesaro._numerics.scaling import least_magnitude, rescale
from cesaro._numerics.sparse_rows import argmax_per_row
from cesaro._util.arrays import Floats, Ints
from cesaro._util.budget import sweep_cost
from cesaro.model import MDP

_HUGE = 2.0**20
"""A reward is huge if it is this many times the smallest."""


class BellmanStep(NamedTuple):
    """The result of one application of the Bellman operator to the values u."""

    values: Floats
    """The new values, ``u + damping * (T u - u)``."""
    change: Floats
    """``T u - u``."""
    action_values: Floats
    """``r + P u`` for each pair, less a constant for each state, and negated for costs."""


def bellman_steps(mdp: MDP, minimize: bool, damping: float) -> Iterator[BellmanStep]:
    """Apply the operator for ever, starting from 0. With `minimize`, it takes minima."""
    sign, kernel, values = -1 if minimize else 1, mdp.transitions, np.zeros(mdp.n_states)
    # An offset that dwarfs the rewards' differences is kept out of the iterates.
    origin, unit, _ = rescale(mdp.reward)[1]
    offset = origin if abs(origin) > _HUGE * unit else 0.0
    reward = mdp.reward - offset
    # A huge reward that all of a state's actions share is added last, so as not to hide the best.
    shared = sign * np.maximum.reduceat(sign * reward, mdp.state_ptr[:-1])
    shared[np.abs(shared) <= _HUGE * least_magnitude(reward)] = 0
    reward -= shared[mdp.pair_state]
    for number in count(1):
        action_values = sign * (reward + kernel @ values)
        best = shared + sign * np.maximum.reduceat(action_values, mdp.state_ptr[:-1])
        change = best - values
        values = best if damping == 1 else values + damping * change
        if offset:
            yield BellmanStep(values + number * damping * offset, change + offset, action_values)
        else:
            yield BellmanStep(values, change, action_values)


def greedy_policy(mdp: MDP, step: BellmanStep) -> Ints:
    """The action that attains the optimum of this step, in each state."""
    return mdp.actions[argmax_per_row(step.action_values, mdp.state_ptr)]


def step_seconds(mdp: MDP) -> float:
    """The time that one step is counted as, against a budget."""
    return sweep_cost(len(mdp.data) + 4 * mdp.n_pairs)
