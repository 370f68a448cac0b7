"""The arrays that describe one cohort: its states and actions, and its outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints, row_indices


@dataclass(frozen=True, eq=False)
class Design:
    """The states and actions of a trial, as numbers. A pair is one action in one state.

    Attributes:
        state_ptr: State s owns the pairs ``state_ptr[s]:state_ptr[s + 1]``.
        action: A number for each pair's action, the same in every state that offers the action.
        offered: Whether each pair may still be recommended. Every state has such a pair.
        reward_range: The lowest and the highest reward.
        control: The number of the control action, or -1.
        control_share: The least share of each state's units that gets the control.
    """

    state_ptr: Ints
    action: Ints
    offered: Bools
    reward_range: tuple[float, float]
    control: int = -1
    control_share: float = 0.1

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.state_ptr) - 1

    @property
    def n_pairs(self) -> int:
        """The number of state-action pairs."""
        return len(self.action)

    @cached_property
    def state(self) -> Ints:
        """The state of each pair."""
        return row_indices(self.state_ptr)

    def state_totals(self, values: Floats | Bools | Ints) -> Floats:
        """For each pair, the sum of `values` over the pairs of its state."""
        return np.asarray(np.bincount(self.state, values)[self.state], np.float64)


class Outcomes(NamedTuple):
    """Complete outcomes, with one entry for each unit and season.

    Attributes:
        unit: A number for the unit.
        season: A number for the season. Seasons of randomized outcomes are in order of time.
        pair: The state that the unit was in, and the action that was taken.
        reward: The reward, in the user's units.
        next_state: The state in which the season left the unit.
        randomized: Whether the trial drew the action at random. Old records and decisions that
            overruled a recommendation are not randomized.
    """

    unit: Ints
    season: Ints
    pair: Ints
    reward: Floats
    next_state: Ints
    randomized: Bools

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        """The outcomes of all the parts, which may be none."""
        none = np.zeros(0, np.int64)
        empty = cls(none, none, none, np.zeros(0), none, np.zeros(0, bool))
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def select(self, rows: Bools | Ints) -> "Outcomes":
        """The outcomes at a mask or at some indices."""
        return Outcomes._make(column[rows] for column in self)


def renumbered(keys: Ints | Floats) -> Ints:
    """The keys replaced by 0, 1, 2, ..., in the same order and with no gap."""
    return np.unique(keys, return_inverse=True)[1]


def group_means(group: Ints, values: Floats, size: int = 0) -> Floats:
    """The mean of the values in each group, or 0 for an empty group."""
    return np.bincount(group, values, size) / np.maximum(np.bincount(group, minlength=size), 1)


def first_maximum(values: Floats, state_ptr: Ints) -> Ints:
    """Each state's first pair with the highest value. The last axis of `values` is over pairs."""
    highest = np.maximum.reduceat(values, state_ptr[:-1], axis=-1)
    attained = values == highest.repeat(np.diff(state_ptr), axis=-1)
    pairs = np.where(attained, np.arange(state_ptr[-1]), state_ptr[-1])
    return np.minimum.reduceat(pairs, state_ptr[:-1], axis=-1)


def antithetic_normal(n_draws: int, size: int, rng: np.random.Generator) -> Floats:
    """Standard normal draws ``[draw, size]``, each followed by its negative.

    Which of two actions leads then hardly depends on the seed.
    """
    half = rng.standard_normal((n_draws // 2, size))
    return np.hstack([half, -half]).reshape(n_draws, size)
