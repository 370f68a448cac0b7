"""What every learner is told before its first step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cesaro._util.arrays import Floats, Ints, index_in_row, row_indices, tabulate


@dataclass(frozen=True, eq=False)
class Problem:
    """The actions of each state, the reward range, and the horizon if it is known.

    To a learner, the actions of a state are always 0, 1, 2, ..., and rewards are scaled from
    `reward_range` to [0, 1]. The engine translates both ways.

    Attributes:
        state_ptr: State s owns the pairs ``state_ptr[s]:state_ptr[s + 1]``.
        reward_range: The range of the rewards or, if they are Gaussian, of their means.
        horizon: The number of steps to be played, or None.
        deviation: The standard deviation of Gaussian rewards, unscaled; None for bounded ones.
        model_actions: The number that the model gives each pair's action, for reading options
            that name actions. None if those are the learner's numbers.
    """

    state_ptr: Ints
    reward_range: tuple[float, float] = (0.0, 1.0)
    horizon: int | None = None
    deviation: float | None = None
    model_actions: Ints | None = None

    @cached_property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.state_ptr) - 1

    @cached_property
    def n_pairs(self) -> int:
        """The number of pairs, which stands for the papers' SA."""
        return int(self.state_ptr[-1])

    @cached_property
    def n_actions(self) -> Ints:
        """The number of actions of each state."""
        return np.diff(self.state_ptr)

    @cached_property
    def pair_state(self) -> Ints:
        """The state of each pair."""
        return row_indices(self.state_ptr)

    @cached_property
    def pair_action(self) -> Ints:
        """The action of each pair."""
        return index_in_row(self.state_ptr)

    @cached_property
    def callers_action(self) -> Ints:
        """For each pair, the number of its action in the user's model, which may skip numbers."""
        return self.pair_action if self.model_actions is None else self.model_actions

    @cached_property
    def pair_of(self) -> dict[tuple[int, int], int]:
        """The pair of each state and action, the action being in the model's numbers."""
        keys = zip(self.pair_state.tolist(), self.callers_action.tolist(), strict=True)
        return {key: pair for pair, key in enumerate(keys)}

    @cached_property
    def reward_width(self) -> float:
        """The length of the reward range, by which `scaled` divides; 1 if the range is a point."""
        return self.reward_range[1] - self.reward_range[0] or 1.0

    @cached_property
    def scaled_deviation(self) -> float:
        """The standard deviation of Gaussian rewards once `scaled`, or 0 for bounded rewards."""
        return (self.deviation or 0.0) / self.reward_width

    def scaled(self, reward: Any) -> Any:
        """Map rewards from the reward range to [0, 1], which is how a learner sees them."""
        return (reward - self.reward_range[0]) / self.reward_width

    def unscaled(self, reward: Any) -> Any:
        """Map scaled rewards or gains back to the model's units."""
        return self.reward_range[0] + reward * self.reward_width

    def table(self, values: NDArray[Any], fill: float = -np.inf) -> Floats:
        """Arrange one value per pair as ``table[state, action]``, with `fill` for no such pair."""
        return tabulate(values, self.state_ptr, self.pair_action, fill)
