"""A learner that takes decisions one at a time, in a world of the caller's."""

from collections.abc import Sequence
from operator import index

import numpy as np

from cesaro._util import options
from cesaro._util.arrays import sizes_to_indptr
from cesaro.errors import ModelError
from cesaro.learners import Learner, Problem, Statistics
from cesaro.model import check_range
from cesaro.simulation._engine.drivers import LiveDriver, start_driver

MAX_PAIRS = 10**8
"""The most state-action pairs that an `Agent` takes."""


class Agent:
    """Any learner that does not need the true model, behind `act` and `observe`.

    On the same observations it chooses what `simulate` chooses with the same seed and horizon.
    A bad state, action or reward raises a `ModelError` and leaves the agent unchanged.

    Args:
        learner: A name with options, or a learner, which is copied.
        n_states: States are numbered from 0.
        n_actions: One number, or one per state. Actions are numbered from 0.
        seed: Fixes the learner's random draws.
        reward_range: Every reward lies within it.
        horizon: The number of steps to be played, if known.
    """

    def __init__(
        self,
        learner: str | Learner,
        n_states: int,
        n_actions: int | Sequence[int],
        *,
        seed: int = 0,
        reward_range: Sequence[float] = (0.0, 1.0),
        horizon: int | None = None,
    ) -> None:
        self._n_states: int = options.check("n_states", n_states, options.Count)
        shared = np.ndim(n_actions) == 0
        sizes = options.check("n_actions", np.ravel(n_actions).tolist(), list[options.Count])
        if not shared and len(sizes) != self._n_states:
            raise ModelError(f"n_actions has {len(sizes)} entries, expected one for each state")
        if (n_pairs := sum(sizes) * (self._n_states if shared else 1)) > MAX_PAIRS:
            raise ModelError(f"{n_pairs:,} state-action pairs are past the limit of {MAX_PAIRS:,}")
        problem = Problem(
            state_ptr=sizes_to_indptr(np.broadcast_to(sizes, self._n_states)),
            reward_range=check_range(reward_range),
            horizon=options.check("horizon", horizon, options.Count | None),
        )
        player = start_driver(learner, problem, options.check("seed", seed, options.Whole))
        assert isinstance(player, LiveDriver)
        self._player = player
        self._state_ptr: list[int] = problem.state_ptr.tolist()
        self._low, self._high = problem.reward_range

    @property
    def learner(self) -> Learner:
        """The agent's own copy of the learner."""
        learner: Learner = self._player.learner
        return learner

    @property
    def statistics(self) -> Statistics:
        """What it has observed. Read, but do not change."""
        return self._player.observed

    def act(self, state: int) -> int:
        """The action to take in `state`."""
        if type(state) is not int or not 0 <= state < self._n_states:
            state = _number("state", state, self._n_states)
        return self._player.act(state) - self._state_ptr[state]

    def observe(self, state: int, action: int, reward: float, next_state: int) -> None:
        """Learn from one step. The action need not be the one that `act` gave."""
        if type(state) is not int or not 0 <= state < self._n_states:
            state = _number("state", state, self._n_states)
        if type(next_state) is not int or not 0 <= next_state < self._n_states:
            next_state = _number("next state", next_state, self._n_states)
        first = self._state_ptr[state]
        if type(action) is not int or not 0 <= action < self._state_ptr[state + 1] - first:
            action = _number("action", action, self._state_ptr[state + 1] - first)
        try:
            inside = self._low <= reward <= self._high and self._low <= float(reward) <= self._high
        except (TypeError, ValueError):
            raise ModelError(f"the reward is {reward!r}, but should be a number") from None
        if not inside:
            raise ModelError(
                f"the reward {reward} is outside the reward_range [{self._low:g}, {self._high:g}]"
            )
        scaled = self._player.problem.scaled(float(reward))
        self._player.observe(state, first + action, scaled, next_state)


def _number(name: str, value: int, count: int) -> int:
    try:
        if 0 <= (number := index(value)) < count:
            return int(number)
    except TypeError:
        pass
    raise ModelError(f"the {name} is {value!r}, but should be an integer from 0 to {count - 1}")
