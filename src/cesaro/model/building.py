"""Checking a model's raw rows, and turning them into the arrays that an `MDP` stores."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.errors import ModelError
from cesaro.model import durations, rewards, rows
from cesaro.model.layouts import RawRows
from cesaro.model.rows import Describe, Outcomes


def checked_rows(
    raw: RawRows,
    settings: Mapping[str, Any],
    noise: str,
    describe: Describe,
    state_label: Callable[[int], str],
) -> dict[str, Any]:
    """The model's transitions, rewards, reward range and timing, by their attributes' names."""
    if (outside := (raw.next_state < 0) | (raw.next_state >= len(raw.state_ptr) - 1)).any():
        where = describe(rows.row_of(raw.indptr, int(outside.argmax())))
        raise ModelError(f"row ({where}) leads to {raw.next_state[outside][0]}, not a state")
    if (renormalize := settings.get("renormalize") or False) not in (True, False):
        raise ModelError(f"renormalize is {renormalize!r}, but should be True or False")
    timing = settings.get("timing")
    if raw.reward_rate is not None:
        raw, timing = durations.reduce_rates(raw, describe)
    else:
        probability = rows.clean_probabilities(raw.indptr, raw.probability, describe)
        _refuse_empty_rows(raw, probability, describe, state_label)
        rows.normalize(raw.indptr, probability, describe, raw.hint, renormalize)
        raw = raw._replace(probability=probability)
        if raw.duration is not None:
            raw, timing = durations.reduce_durations(raw, describe)
    if timing is not None:
        timing = durations.checked_timing(timing, len(raw.actions))
    return _merged(raw, settings.get("reward_range"), noise, describe) | {"timing": timing}


def _merged(raw: RawRows, declared_range: Any, noise: str, describe: Describe) -> dict[str, Any]:
    """Sorted rows without repeats. Rewards per transition are kept only if they vary in a pair."""
    reward = raw.reward.astype(np.float64)
    csr_parts = raw.indptr, raw.next_state.astype(np.int32), raw.probability
    indptr, indices, data, means = rows.merge(*csr_parts, reward if raw.per_transition else None)
    reward_range = rewards.resolve_range(
        reward if means is None else means,
        declared_range,
        noise,
        lambda entry: describe(entry if means is None else rows.row_of(indptr, entry)),
    )
    outcomes = None
    if means is not None:
        varies = np.diff(means.view(np.int64)) != 0
        varies[indptr[1:-1] - 1] = False
        reward = means[indptr[:-1]]
        if varies.any():
            least, most = (it.reduceat(means, indptr[:-1]) for it in (np.minimum, np.maximum))
            reward = np.clip(np.add.reduceat(data * means, indptr[:-1]), least, most)
            if (least < most).any():
                outcomes = Outcomes(indptr, indices, data, means)
                indptr, indices, data, _ = rows.merge(indptr, indices, data, None)
    csr = {"indptr": indptr, "indices": indices, "data": data}
    return csr | {"_outcomes": outcomes, "reward": reward, "reward_range": reward_range}


def _refuse_empty_rows(
    raw: RawRows, probability: Floats, describe: Describe, state_label: Callable[[int], str]
) -> None:
    filled = np.diff(raw.indptr) > 0
    if not probability.all():
        filled[filled] = np.logical_or.reduceat(probability > 0, raw.indptr[:-1][filled])
    if filled.all():
        return
    has_action = np.logical_or.reduceat(filled, raw.state_ptr[:-1])
    if not (has_action.all() or raw.absent):
        raise ModelError(f"state {state_label(int(has_action.argmin()))} has no available action")
    cause = raw.absent or "if the state has no such action, rule it out with available="
    raise ModelError(f"row ({describe(int(filled.argmin()))}) sums to 0; {cause}")
