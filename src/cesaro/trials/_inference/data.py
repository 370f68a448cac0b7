"""The arrays that describe one cohort: its states and actions, and its outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints, row_indices

SEASON_RISK = 0.23
"""The default of `Design.season_risk`, which takes about eight seasons to fall below 5%."""

MOST_GROUPS = 48
"""The most actions that get a trend or a carry-over of their own."""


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
        season_risk: The prior chance that seasons not yet seen reverse a lead. See `unseen`.
    """

    state_ptr: Ints
    action: Ints
    offered: Bools
    reward_range: tuple[float, float]
    control: int = -1
    control_share: float = 0.1
    season_risk: float = SEASON_RISK

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.state_ptr) - 1

    @property
    def n_pairs(self) -> int:
        """The number of state-action pairs."""
        return len(self.action)

    @property
    def width(self) -> float:
        """The width of the reward range."""
        return self.reward_range[1] - self.reward_range[0]

    @property
    def caution(self) -> float:
        """The odds of `season_risk`, as a multiple of the default's."""
        return self.season_risk / (1 - self.season_risk) / (SEASON_RISK / (1 - SEASON_RISK))

    def lasting_caution(self, n_seasons: int) -> float:
        """`caution` about effects that build up or fade, which the outcomes can always overcome.

        Such effects take time to show, and each look is a chance to miss one. So, like the bar for
        stopping, it starts high: three times as high up to season 5, and falling until season 10.
        """
        return max(self.caution, 0.02) * min(max(10 / n_seasons, 1) ** 2, 3)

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
        unit: The unit's place in the user's list of units.
        season: A number for the season. Seasons of randomized outcomes are in order of time.
        pair: The state that the unit was in, and the action that was taken.
        reward: The reward, in the user's units.
        next_state: The state in which the season left the unit.
        drawn: The pair that the trial drew, or -1 for a record that had no recommendation.
    """

    unit: Ints
    season: Ints
    pair: Ints
    reward: Floats
    next_state: Ints
    drawn: Ints

    @property
    def randomized(self) -> Bools:
        """Whether the action that was taken is the one that the trial drew."""
        return np.equal(self.drawn, self.pair)

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        """The outcomes of all the parts, which may be none."""
        none = np.zeros(0, np.int64)
        empty = cls(none, none, none, np.zeros(0), none, none)
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def select(self, rows: Bools | Ints) -> "Outcomes":
        """The outcomes at a mask or at some indices."""
        return Outcomes._make(column[rows] for column in self)


class Lost(NamedTuple):
    """The draws that have no outcome, numbered as in `Outcomes`.

    Attributes:
        unit, season, pair: What was drawn.
        withdrawn: Whether the user has said that no outcome will come.
        excused: Whether the user also says that the loss had nothing to do with the outcome.
    """

    unit: Ints
    season: Ints
    pair: Ints
    withdrawn: Ints
    excused: Ints

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]] | Ints) -> "Lost":
        """The draws of a table that has a column for each field."""
        return cls(*np.array(rows, np.int64).reshape(-1, len(cls._fields)).T)

    def select(self, rows: Bools | Ints) -> "Lost":
        """The draws at a mask or at some indices."""
        return Lost._make(column[rows] for column in self)

    def overdue(self, outcomes: Outcomes) -> "Lost":
        """Those that are neither excused nor simply still awaited.

        Unless it is withdrawn, a draw is awaited until a later season has an outcome or, in the
        last season that has some, until its pair has: one crop may be harvested after another.
        """
        if not len(self.pair):
            return self
        last = outcomes.season[outcomes.drawn >= 0].max(initial=-1)
        begun = np.isin(self.pair, outcomes.drawn[outcomes.season == last])
        due = (self.season < last + begun) | (self.withdrawn > 0)
        return self.select(due & (self.excused == 0) & (last >= 0))


def action_groups(design: Design, pairs: Ints) -> Ints:
    """A number for each pair's action, below `MOST_GROUPS`. The rarest among `pairs` share one."""
    action = renumbered(design.action)
    uses = np.bincount(action[pairs], minlength=action.max() + 1)
    return (-uses).argsort(kind="stable").argsort().clip(max=MOST_GROUPS - 1)[action]


def renumbered(keys: Ints | Floats) -> Ints:
    """The keys replaced by 0, 1, 2, ..., in the same order and with no gap."""
    if keys.dtype.kind == "i" and len(keys) and 0 <= keys.min() <= keys.max() < 8 * len(keys):
        numbers: Ints = ((np.bincount(keys) > 0).cumsum() - 1)[keys]  # Faster than sorting.
        return numbers
    return np.unique(keys, return_inverse=True)[1]


def group_means(group: Ints, values: Floats, size: int = 0) -> Floats:
    """The mean of the values in each group, or 0 for an empty group."""
    return np.bincount(group, values, size) / np.maximum(np.bincount(group, minlength=size), 1)


def first_maximum(values: Floats, state_ptr: Ints) -> Ints:
    """Each state's first pair with the highest value. The last axis of `values` is over pairs."""
    sizes = state_ptr[1:] - state_ptr[:-1]
    if (sizes == sizes[0]).all():
        first: Ints = values.reshape(*values.shape[:-1], len(sizes), -1).argmax(axis=-1)
        return first + state_ptr[:-1]
    highest = np.maximum.reduceat(values, state_ptr[:-1], axis=-1)
    attained = values == highest.repeat(sizes, axis=-1)
    pairs = np.where(attained, np.arange(state_ptr[-1]), state_ptr[-1])
    return np.minimum.reduceat(pairs, state_ptr[:-1], axis=-1)


def antithetic_normal(n_draws: int, size: int, rng: np.random.Generator) -> Floats:
    """Standard normal draws ``[draw, size]``, each followed by its negative.

    Which of two actions leads then hardly depends on the seed.
    """
    half = rng.standard_normal((n_draws // 2, size))
    return np.hstack([half, -half]).reshape(n_draws, size)


def stratified_choice(log_weights: Floats, n_draws: int, offset: float) -> Ints:
    """Flat indices in proportion to the weights, by systematic sampling from `offset` in (0, 1)."""
    cumulative = np.exp(log_weights - log_weights.max()).cumsum()
    chosen: Ints = cumulative.searchsorted((np.arange(n_draws) + offset) / n_draws * cumulative[-1])
    return chosen


def log_bayes_factor(mean: Floats, variance: Floats, prior_variance: float) -> Floats:
    """The evidence of a Gaussian estimate for a centred Gaussian effect, against no effect."""
    shrinkage = variance / (variance + prior_variance)
    logs: Floats = (np.log(shrinkage) + mean**2 / variance * (1 - shrinkage)) / 2
    return logs
