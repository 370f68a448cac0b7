"""The carry-over of earlier actions into later outcomes, by a distributed-lag regression.

In an MDP, earlier actions say nothing of an outcome once its pair is known. So for each of some
windows of lags, with x[i, a] the share of the window before row i in which action a was played,

    residual[i] = sum over a of slope[a] * (x[i, a] - mean of x[:, a] in the pair of row i) + noise

has slopes of 0. A log in which they clearly are not is refused. That test is strict, so as to spare
sound logs. A carry-over that passes it is left to the intervals (delayed_effects.py).
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.errors import ModelError
from cesaro.estimation.effects import Fit, centred

_WINDOWS = (1, 1), (2, 2), (3, 4), (5, 8), (9, 16), (1, 4), (1, 12), (1, 48)
"""The first and the last lag of each window.

Those that begin at lag 1 suit an effect that fades, and the others a late payment.
"""
_REACTION_LAGS = 1, 12
"""The numbers of latest outcomes to which a logger may have reacted."""
_REACTION_LEVEL = 0.01
"""The level of the test for such a reaction, where it only widens an interval."""
_TESTED_ACTIONS = 8
_BATCHES = 40


class Steps(NamedTuple):
    """A log's rows in the order in which they were played.

    Attributes:
        order: The rows.
        linked: For each but the first, whether it starts in the state where the last one ended.
    """

    order: Ints
    linked: Bools


def common_actions(action: Ints) -> Ints:
    """The few actions that most rows play, to which tests are limited."""
    counts = np.bincount(action)
    return np.argsort(-counts)[: min(int(np.count_nonzero(counts)), _TESTED_ACTIONS)]


def refuse_carry_over(
    pair: Ints, action: Ints, fits: list[Fit], steps: Steps, false_alarm: float
) -> None:
    """Refuse a log in which the residuals of `fits` depend on earlier actions, or on a change.

    For the log of an MDP, that has the chance `false_alarm`.
    """
    rows, played = steps.order[1:][steps.linked], action[steps.order]
    pair, common = pair[rows], common_actions(action)
    if len(common) < 2:
        return
    common = common[:1] if len(common) == 2 else common
    tested = [it.residuals[rows] for it in fits]
    limit = special.chdtri(1, false_alarm / (1 + len(common) * len(_WINDOWS)))

    def refuse(contrast: Floats, first: int, last: int) -> None:
        for fit, values in zip(fits, tested, strict=True):
            # A correlation passes if it is so small that fitting the groups may have made it.
            spurious = (last - first + 1) * fit.fitted_share**2 * len(rows)
            if _correlated(contrast, values, max(limit, spurious), in_batches=last > 1):
                raise _refusal(first, last)

    refuse(centred(pair, 1.0 * (played[1:] == played[:-1])[steps.linked]), 1, 1)
    for (first, last), shares in zip(_WINDOWS, _shares(played, common, steps.linked), strict=True):
        for share in shares:
            refuse(centred(pair, share), first, last)


def refuse_reaction(
    pair: Ints, state: Ints, action: Ints, fits: list[Fit], steps: Steps, false_alarm: float
) -> None:
    """Refuse a log in which the latest outcomes predict both the next outcome and the action.

    Either alone does no harm. Together they confound, as when demand lingers and a good day invites
    a higher price. For the log of an MDP, a refusal has the chance `false_alarm`.
    """
    rows = steps.order[1:][steps.linked]
    pair, state, action = pair[rows], state[rows], action[rows]
    limit = special.chdtri(1, false_alarm / (len(fits) * len(_REACTION_LAGS)))
    for fit, lags in product(fits, _REACTION_LAGS):
        latest = _latest(fit, steps, lags)
        contrast, values = centred(pair, latest), fit.residuals[rows]
        # Fitting the groups makes a correlation too, but only a negative one.
        spurious = (contrast @ values < 0) * lags * (2 * fit.fitted_share) ** 2 * len(rows)
        lingers = _correlated(contrast, values, max(limit, spurious), in_batches=True)
        if lingers and _follows(state, action, latest, limit):
            raise ModelError(
                "the log's actions follow its latest outcomes, and those outcomes linger, beyond "
                "what the state shows, so an action could get the credit for a good spell. Make "
                "what the actions reacted to, such as whether the last rewards were high, part of "
                "state and next_state. If seasons or units differ, add their columns"
            )


def actions_react(state: Ints, action: Ints, fits: list[Fit], steps: Steps) -> bool:
    """Whether the latest outcomes predict the action."""
    rows = steps.order[1:][steps.linked]
    limit = special.chdtri(1, _REACTION_LEVEL / len(_REACTION_LAGS))
    return any(
        _follows(state[rows], action[rows], _latest(fit, steps, lags), limit)
        for fit, lags in product(fits, _REACTION_LAGS)
    )


def _latest(fit: Fit, steps: Steps, lags: int) -> Floats:
    """The sum of the residuals of the `lags` rows before each linked row."""
    sums = np.pad(fit.residuals[steps.order[:-1]].cumsum(), (lags, 0))
    latest: Floats = (sums[lags:] - sums[:-lags])[steps.linked]
    return latest


def _follows(state: Ints, action: Ints, latest: Floats, limit: float) -> bool:
    choices = (centred(state, 1.0 * (action == it)) for it in common_actions(action))
    return any(_correlated(it, centred(state, latest), limit, in_batches=True) for it in choices)


def _shares(played: Ints, actions: Ints, linked: Bools) -> Iterator[Floats]:
    """For each window, x as an array ``[action, linked row]``."""
    longest = max(last for _, last in _WINDOWS)
    totals = np.pad((played == actions[:, None]).cumsum(axis=1), [(0, 0), (longest, 0)])
    for first, last in _WINDOWS:
        newest, before = (totals[:, longest - it :][:, : len(linked)] for it in (first - 1, last))
        yield (newest - before).compress(linked, axis=1) / (last - first + 1)


def _correlated(contrast: Floats, values: Floats, limit: float, in_batches: bool) -> bool:
    """A score test, with the largest of the pooled, the robust and the batch-means variance."""
    statistic = (contrast @ values) ** 2 - 1e-12
    if statistic <= limit * (contrast @ contrast) * (values @ values) / len(values):
        return False
    scores = contrast * values
    sums = np.array([it.sum() for it in np.array_split(scores, _BATCHES)])
    return bool(statistic > limit * max(scores @ scores, in_batches * _BATCHES * sums.var(ddof=1)))


def _refusal(first: int, last: int) -> ModelError:
    lags = f"{first} to {last}" if first < last else first
    cause, cure = (
        ("the action of the step before", "the previous action")
        if last == 1
        else (f"the actions of {lags} steps before", "what those actions leave behind")
    )
    return ModelError(
        f"outcomes in the log depend on {cause}, which the state does not show, so one action "
        f"could get the credit for another. Make {cure} part of state and next_state, or move "
        "each late reward to the row that earned it. If seasons or units differ, add their "
        "columns, or put what sets them apart in the state. If rows are repeated, remove the copies"
    )
