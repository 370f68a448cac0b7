"""The bias from an action that is played most where it does best, by direct standardization.

A pair's mean speaks for the units and seasons in which it was played, even when they are compared
within groups. A policy will be played in all of them. So the rows of action a in group g are
weighed again, by

    factor = E[g, a] / N[g, a],

where N counts them, and E is the count if all groups chose as the whole log does. Where that moves
an estimate by more than chance would, its interval must hold the standardized one too.

A group with no row of an action is taken to be like those with the fewest.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from cesaro._util.arrays import Floats, Ints
from cesaro.estimation.carry_over import common_actions
from cesaro.estimation.confounders import choices
from cesaro.estimation.effects import groups_differ
from cesaro.estimation.sample import AdjustedSample

_TIE_LEVEL = 0.02
"""The level of the test that an action goes with the groups."""
_SHIFT_LEVEL = 0.1
"""The level of the test that standardizing moves the estimate."""
_MOST_FACTOR = 10
"""The groups with the fewest rows of an action are pooled until their factor is at most this."""


def standardizations(sample: AdjustedSample, scores: Floats) -> Iterator[Floats]:
    """The rows' factors, for each grouping by which standardizing moves an estimate.

    `scores` is each row's term in the estimate's error.
    """
    for group, _ in sample.unfitted:
        factors = _factors(sample, group)
        change = scores * (factors - 1)
        if change.sum() ** 2 > special.chdtri(1, _SHIFT_LEVEL) * (change @ change):
            yield factors


def _factors(sample: AdjustedSample, group: Ints) -> Floats:
    """Each row's factor. It is 1 for an action that does not go with the groups."""
    action, factors = sample.spaces.actions[sample.pair], np.ones(len(group))
    for it, choice in zip(common_actions(action), choices(sample), strict=True):
        if not groups_differ(group, choice, _TIE_LEVEL):
            continue
        played = action == it
        count = np.bincount(group[played], minlength=group.max() + 1)
        expected = np.bincount(group, played - choice)
        # The factor of all the groups with at most 0, 1, 2, ... rows of the action.
        rows, due = (np.bincount(count, each).cumsum() for each in (count, expected))
        most = np.argmax((rows > 0) & (due <= _MOST_FACTOR * rows))
        factor = np.where(count <= most, due[most] / rows[most], expected / np.maximum(count, 1))
        factors[played] = factor[group[played]]
    return factors
