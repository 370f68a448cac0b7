"""Our addition to PSRL's prior: imagined returns of a little-tried pair to its own state.

Under a flat prior, a pair with few visits leads away at once. Even a high reward there seldom pays
for a long journey to it, and an episodic learner makes too few draws to meet the rare one in which
it does. Imagined returns pay the top reward, and make it last. After t steps, their number is

- for an untried pair, the mean of ``t / (SA N^2)`` over the pairs tried. So the search for it goes
  on while some pair has fewer than ``sqrt(t) / SA`` visits, and pauses once all have
  ``sqrt(t / SA)``;
- for a pair with N visits, ``t / (10 N)^4``. So each pair is doubted until it has ``t^(1/4) / 10``
  visits, which is none before 10^4 steps, and 100 at 10^12.

Each number is rounded down, and is at most ``sqrt(t)``. A state that was left for good keeps its
few visits for ever. So a tried pair counts, in both rules, only if the transitions seen lead to its
state from the current one.
"""

from math import floor, sqrt

import numpy as np

from cesaro._util.arrays import Bools, Floats
from cesaro.compiling import kernel
from cesaro.learners.statistics import STATE, TIME, Statistics

_DELAY = 10
"""The 10 in ``t / (10 N)^4``. It leaves the posterior of a short run nearly as published."""


@kernel
def imagined_returns(moves: Statistics, returns: Floats) -> None:
    """Write each pair's number of imagined returns, from the evidence on transitions."""
    time, within_reach = moves.clock[TIME], _within_reach(moves)
    scarcity, tried = 0.0, 0
    for state in range(len(within_reach)):
        for pair in range(moves.state_ptr[state], moves.state_ptr[state + 1]):
            returns[pair], n = 0.0, max(moves.visits[pair], 1.0)
            if within_reach[state] and moves.first_slot[pair] >= 0:
                returns[pair] = time / (_DELAY * n) ** 4
                scarcity, tried = scarcity + 1 / (n * n), tried + 1
    for_untried = time * scarcity / (len(returns) * max(tried, 1))
    for pair in range(len(returns)):
        number = for_untried if moves.first_slot[pair] < 0 else returns[pair]
        returns[pair] = floor(min(number, sqrt(time)))


@kernel
def _within_reach(moves: Statistics) -> Bools:
    """Whether the transitions seen lead to each state from the current one."""
    n_states = len(moves.state_ptr) - 1
    reached, stack, size = np.zeros(n_states, np.bool_), np.empty(n_states, np.int64), 1
    stack[0], reached[moves.clock[STATE]] = moves.clock[STATE], True
    while size:
        size -= 1
        state = stack[size]
        for pair in range(moves.state_ptr[state], moves.state_ptr[state + 1]):
            slot = moves.first_slot[pair]
            while slot >= 0:
                successor, slot = moves.slot_state[slot], moves.next_slot[slot]
                if not reached[successor]:
                    reached[successor], stack[size], size = True, successor, size + 1
    return reached
