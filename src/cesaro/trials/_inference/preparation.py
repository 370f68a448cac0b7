"""A cohort's outcomes as the model takes them: in blocks, rescaled, and on the states reached."""

from dataclasses import replace

import numpy as np

from cesaro._numerics.scaling import power_of_two_at_most
from cesaro._util.arrays import Ints, sizes_to_indptr
from cesaro.trials._inference.data import Design, Outcomes, renumbered

_LONE_SEASONS = 4


def blocks(outcomes: Outcomes) -> Ints:
    """The block within which each outcome is compared with others. It is normally the season.

    A season with a single outcome compares nothing. If most randomized outcomes are alone in their
    season, as when a cohort has one unit, consecutive seasons of that kind form blocks of four.
    """
    season = renumbered(outcomes.season)
    alone = (outcomes.drawn >= 0) & (np.bincount(season)[season] == 1)
    if 2 * alone.sum() <= (outcomes.drawn >= 0).sum():
        return season
    return renumbered(np.where(alone, -1 - (alone.cumsum() - 1) // _LONE_SEASONS, season))


def rescaled(design: Design, outcomes: Outcomes) -> tuple[float, Design, Outcomes]:
    """A power of two near the size of the rewards, and the data in that unit, so squares fit."""
    size = abs(outcomes.reward).max() or max(map(abs, design.reward_range))
    unit = power_of_two_at_most(size)
    low, high = (min(max(end / unit, -1e9), 1e9) for end in design.reward_range)
    scaled = outcomes._replace(reward=outcomes.reward / unit)
    return unit, replace(design, reward_range=(low, high)), scaled


def reached_part(design: Design, outcomes: Outcomes) -> tuple[Ints, Design, Outcomes]:
    """The pairs of the states that occur in the outcomes, and the trial renumbered to those."""
    states = np.flatnonzero(
        np.bincount(np.append(design.state[outcomes.pair], outcomes.next_state))
    )
    if len(states) == design.n_states:
        return np.arange(design.n_pairs), design, outcomes
    pairs = np.flatnonzero(np.isin(design.state, states))
    part = replace(
        design,
        state_ptr=sizes_to_indptr(np.diff(design.state_ptr)[states]),
        action=design.action[pairs],
        offered=design.offered[pairs],
    )
    pair, next_state = pairs.searchsorted(outcomes.pair), states.searchsorted(outcomes.next_state)
    drawn = np.where(outcomes.drawn < 0, -1, pairs.searchsorted(outcomes.drawn))
    return pairs, part, outcomes._replace(pair=pair, next_state=next_state, drawn=drawn)
