"""Damped relative value iteration (Puterman, 1994, section 8.5), for learners' inner loops.

    q(s, a)      = action_value(s, a), the reward plus the expected bias of the successor
    residual(s)  = max over a of q(s, a) - bias(s)
    bias(s)     += damping * (residual(s) - offset)

The optimal gain lies between the least and the greatest residual. A damping below 1 makes periodic
models converge. IMED-RL, IMED-KD and OSP each give their `action_value` and their stopping rule,
and run a few sweeps at a time from inside compiled code.
"""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf, specialize


class ValueIterate(NamedTuple):
    """The bias, and the results of the latest sweep. `greedy` is each state's pair of highest q."""

    bias: Floats
    residual: Floats
    greedy: Ints
    q: Floats


def zero_iterate(n_states: int, n_pairs: int) -> ValueIterate:
    """An iterate whose bias is 0."""
    greedy = np.zeros(n_states, np.int32)
    return ValueIterate(np.zeros(n_states), np.zeros(n_states), greedy, np.zeros(n_pairs))


def compile_sweep(action_value: Callable[..., float]) -> Callable[..., tuple[float, float]]:
    """Compile `_sweep` around the `leaf` kernel ``action_value(model, bias, pair)``."""
    return specialize(_sweep, action_value=action_value)


action_value: Callable[..., float]


def _sweep(model: Any, state_ptr: Ints, states: Any, iterate: ValueIterate) -> tuple[float, float]:
    """Compute q and the residuals of some states. Return the least and the greatest residual."""
    low, high = inf, -inf
    for state in states:
        best, greedy = -inf, state_ptr[state]
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            iterate.q[pair] = value = action_value(model, iterate.bias, pair)  # noqa: F821
            if value > best:
                best, greedy = value, pair
        iterate.greedy[state], residual = greedy, best - iterate.bias[state]
        iterate.residual[state], low, high = residual, min(low, residual), max(high, residual)
    return low, high


@leaf
def damped_step(iterate: ValueIterate, states: Any, damping: float, offset: float) -> None:
    """Move the bias of some states towards the result of the latest sweep."""
    for state in states:
        iterate.bias[state] += damping * (iterate.residual[state] - offset)
