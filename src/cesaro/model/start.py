"""The distribution of the first state, and transitions that restart from it."""

from collections.abc import Hashable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from cesaro._util import options
from cesaro._util.arrays import Bools, Floats, Ints, index_in_row, row_indices, sizes_to_indptr
from cesaro._util.labels import match
from cesaro.errors import ModelError, unknown
from cesaro.model.labelled import Axis, as_number, is_labelled, state_values, with_text_keys
from cesaro.model.rows import clean_probabilities, normalize, numbers
from cesaro.model.typed_labels import Labels


def state_number(label: Any, n_states: int, names: Labels | None) -> int:
    """The state that has a label. Where the states have no labels, they are their numbers."""
    known = names or tuple(map(str, range(n_states)))
    if (state := names.find(label) if names and names.typed else match([label], known)[0]) < 0:
        raise unknown("state", label, known[:10_000])
    return state


def state_of(state: Any, n_states: int, names: Labels | None) -> int:
    """The number of a state that is given by label or by number. Typed labels come first."""
    is_label = names and names.typed and (names.has_numbers or names.find(state) >= 0)
    if is_label or not isinstance(state, Real):
        return state_number(state, n_states, names)
    if not isinstance(state, Integral) or not 0 <= int(state) < n_states:
        raise ModelError(f"state is {state!r}, but the states are 0 to {n_states - 1}")
    return int(state)


def start_distribution(start: Any, n_states: int, labels: Sequence[str] | None = None) -> Floats:
    """The probability of starting in each state. By default, the start is state 0.

    `start` is a state's number or label, or a distribution: a list, a Series, a dict, or text such
    as ``0.5/0/0.5``. Text is a label if it can be. So is a number, if the labels are numbers.
    """
    if start is None:
        start = 0
    elif isinstance(labels, Labels) and labels.typed:
        start = _typed_start(start, labels)
    if isinstance(start, str | tuple) and (state := match([start], labels or ())[0]) >= 0:
        start = state
    elif isinstance(start, str) and as_number(start) >= 0:
        start = as_number(start)
    elif isinstance(start, str) and "/" in start:
        start = options.check("start", start, options.Numbers)
    elif isinstance(start, str):
        raise unknown("state", start, labels or map(str, range(n_states)))
    elif is_labelled(start, depth=0):
        start = state_values("start", start, Axis("state", n_states, labels))
    given = numbers("start", start)
    if given.ndim == 0:
        if not (0 <= given < n_states and given == int(given)):
            hint = f"; for the label, write start='{given}'" * (str(given) in (labels or ()))
            raise ModelError(f"start is {given}, but the states are 0 to {n_states - 1}{hint}")
        return np.eye(1, n_states, int(given))[0].copy()  # type: ignore[no-any-return]
    if given.shape != (n_states,):
        raise ModelError(f"start has shape {given.shape}, expected a state or ({n_states},)")
    one_row = np.array([0, n_states])
    law = clean_probabilities(one_row, given, lambda _: "start")
    normalize(one_row, law, lambda _: "start", "it should be a distribution", renormalize=False)
    return law


def _typed_start(start: Any, labels: Labels) -> Any:
    """A start with the state's number in place of its label, or with text for its keys."""
    if not isinstance(start, Hashable):
        return with_text_keys(start, labels, None)
    text = start if isinstance(start, str) and labels.find(start) < 0 else ""
    if "/" in text or (text.isdigit() and not labels.has_numbers):
        return start
    return state_of(start, len(labels), labels)


def with_restarts(
    pair: Ints, next_state: Ints, probability: Floats, reward: Floats, ends: Bools, start: Floats
) -> tuple[Ints, Ints, Floats, Floats]:
    """A list of outcomes in which each one that `ends` an episode leads to the `start` instead.

    Such an outcome keeps its reward, and becomes one outcome per state s with ``start[s] > 0``.
    """
    support = np.flatnonzero(start)
    indptr = sizes_to_indptr(np.where(ends, len(support), 1))
    source, restart = row_indices(indptr), support[index_in_row(indptr)]
    return (
        pair[source],
        np.where(ends[source], restart, next_state[source]),
        probability[source] * np.where(ends[source], start[restart], 1),
        reward[source],
    )
