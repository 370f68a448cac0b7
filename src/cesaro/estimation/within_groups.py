"""The bias from units or seasons that differ and get different actions, by Hausman's contrast.

A test may miss that groups differ, and groups of a few rows have no effects fitted. So an interval
must also hold the estimate that compares actions only within groups, whatever the tests found.
Periods of the log count as groups too, since a test may also miss a drift.

An estimate weighs each row's outcome. Let w be that weight less its mean in the row's state, and e
the row's residual from its pair. The weights

    v = (w - mean of w in the row's group) / share,    scaled so that v @ w = w @ w,

estimate the same contrast, and sum to 0 in each group, so the groups' levels cancel. The estimate
then moves by ``(v - w) @ e``, and its variance grows by ``(v**2 - w**2) @ e**2``. `share` is the
part of the variance of w that lies within groups. (The attribution is from memory.)
"""

import numpy as np
from scipy import special

from cesaro._util.arrays import Floats
from cesaro.estimation.effects import centred, groups_differ
from cesaro.estimation.sample import AdjustedSample

_LEAST_SHARE = 0.05
"""Below this, groups keep to one action, and are taken to have got it at random."""
_AMPLE_SHARE = 0.8
"""Above this, comparing within groups costs so little that it is always done."""
_TIE_LEVEL = 0.02
"""Between the two, it is done if a test of this level finds that actions go with groups."""


def within_group_margins(
    sample: AdjustedSample, weights: Floats, scores: Floats, delta: float
) -> Floats:
    """How much further down and up an interval must reach, to hold those from within groups.

    `weights` and `scores` are each row's weight in the estimate, and its term in the error.
    """
    margins = np.zeros(2)
    if not sample.unfitted:
        return margins
    pooled = centred(sample.spaces.pair_state[sample.pair], weights)
    z, variance = -special.ndtri(delta / 2), float(scores @ scores)
    for group, residuals in sample.unfitted:
        within = centred(group, pooled)
        share = float(within @ within) / max(float(pooled @ pooled), 1e-300)
        if share < _LEAST_SHARE:
            continue
        if share > _AMPLE_SHARE or groups_differ(group, pooled / pooled.std(), _TIE_LEVEL):
            within /= share
            shift = (within - pooled) @ residuals
            added = max(float((within**2 - pooled**2) @ residuals**2), 0)
            wider = z * ((variance + added) ** 0.5 - variance**0.5)
            margins = np.maximum(margins, [wider - shift, wider + shift])
    return margins


def reaction_margins(sample: AdjustedSample, weights: Floats) -> Floats:
    """How much further down and up an interval must reach, to hold that with no effects of units.

    If a unit takes up an action after a bad spell, the spell lowers its fitted level, and the
    action gets the credit for the return to normal. Without the levels, it gets the blame for the
    poor units, which have more bad spells. The truth lies between the two.
    """
    shifts = [0.0, *(float(weights @ it) for it in sample.unit_levels)]
    return np.array([-min(shifts), max(shifts)])
