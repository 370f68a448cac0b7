"""Refusing a log whose unused columns show that actions were chosen on grounds the state omits.

A column confounds the comparison of actions if it predicts both the action, given the state, and
the outcome, given the pair. Simpson's paradox is the best-known result. A column that only records
part of the outcome passes both tests too, and only the user can tell the two apart.

Seasons and units confound too, if they have too few rows each for their effects to be removed.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from cesaro._util.arrays import Floats, Ints
from cesaro.errors import ModelError
from cesaro.estimation.carry_over import common_actions
from cesaro.estimation.effects import Fit, centred, groups_differ, numbered
from cesaro.estimation.sample import Sample

_MOST_VALUES = 50
"""A column of more numbers than this is grouped by its deciles."""
_MUNDLAK_LEVEL = 2e-3
"""The chance of refusing groups that differ, but that got their actions at random."""


def refuse_confounder(
    heading: str, cells: Any, sample: Sample, fits: list[Fit], false_alarm: float
) -> None:
    """Refuse an Arrow column of text, with a cell for each row, that may be a confounder."""
    group, spaces = _groups(cells), sample.spaces
    if not 0 < 2 * group.max() < len(group):
        return
    if not any(groups_differ(group, it.residuals, false_alarm) for it in fits):
        return
    transition = numbered(sample.pair * spaces.n_states + sample.next_state)
    if 2 * transition.max() < len(group) and not centred(transition, group.astype(float)).any():
        return  # It only describes the transition.
    if any(groups_differ(group, it, false_alarm) for it in choices(sample)):
        raise ModelError(
            f"the column {heading!r:.60} goes with both the action and the outcome, beyond what "
            "the state explains, so an action could get the credit for it. If it was known before "
            "the action was chosen, make it part of state and next_state, or compare actions "
            f"within its values by columns=unit:{heading:.60}. If it is a result of the action, "
            f"ignore it with columns={heading:.60}:"
        )


def refuse_small_groups(
    kind: str, group: Ints, sample: Sample, fits: list[Fit], false_alarm: float
) -> None:
    """Refuse groups that still differ after `fits`, if those that fare better get other actions.

    As in Mundlak's test, a row's residual is regressed on the actions of its group's other rows,
    with each group as one observation. So groups that differ, but got their actions at random,
    pass. (The attribution is from memory.)
    """
    for fit in fits:
        # Effects that were fitted to stretches of rows hide part of these groups' differences.
        if fit.effects is None and not groups_differ(group, fit.residuals, false_alarm):
            continue
        for choice in choices(sample):
            others = np.bincount(group, choice)[group] - choice
            scores = np.bincount(group, others * centred(sample.pair, fit.residuals))
            if scores.sum() ** 2 - 1e-12 > special.chdtri(1, _MUNDLAK_LEVEL) * (scores @ scores):
                raise ModelError(
                    f"the {kind} that fare better get other actions than the rest, and have too "
                    "few rows each for actions to be compared within them, so an action could get "
                    "their credit. Make what decided the action, such as the kind of customer or "
                    "of day, part of state and next_state, or give it as a column of larger groups"
                )


def choices(sample: Sample) -> Iterator[Floats]:
    """For each common action, whether a row played it, less the share of its state that did."""
    state, action = sample.spaces.pair_state[sample.pair], sample.spaces.actions[sample.pair]
    return (centred(state, 1.0 * (action == it)) for it in common_actions(action))


def _groups(cells: Any) -> Ints:
    """The group of each cell: its value, or its decile if the column holds many numbers."""
    import pandas as pd

    encoded = cells.dictionary_encode()
    codes: Ints = encoded.indices.to_numpy().astype(np.int64)
    if len(encoded.dictionary) <= _MOST_VALUES:
        return codes
    values = pd.to_numeric(encoded.dictionary.to_pandas().str.replace(",", "."), errors="coerce")
    if values.isna().mean() > 0.5:
        return codes
    numbers = values.to_numpy(float)[codes]
    deciles = np.nanquantile(numbers, np.arange(1, 11) / 10, method="lower")
    return numbered(np.searchsorted(deciles, numbers))
