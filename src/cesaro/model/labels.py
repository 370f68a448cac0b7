"""Checking the names that users give to states and actions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import pairwise
from typing import Any

import numpy as np

from cesaro._util.arrays import Ints
from cesaro._util.labels import MISSING
from cesaro._util.text import encodable
from cesaro.errors import ModelError
from cesaro.model.layouts import RawRows
from cesaro.model.typed_labels import Labels


class TypedTexts(list[Any]):
    """The setting `state_labels` or `action_labels` from a file, whose texts stand for values."""


def checked_labels(raw: RawRows, settings: Mapping[str, Any]) -> dict[str, Any]:
    """A model's name, labels and map, by attribute. The `Labels` of actions are one per pair."""
    states, pairs, grid = map(settings.get, ("state_labels", "action_labels", "grid_map"))
    sizes = np.diff(raw.state_ptr)
    if states is not None and not isinstance(states, Labels):
        texts = distinct_labels("state_labels", states, len(sizes))
        states = Labels(texts, isinstance(states, TypedTexts))
    if states is not None and len(states) != len(sizes):
        raise ModelError(f"state_labels has {len(states)} labels, expected {len(sizes)}")
    for state in np.flatnonzero(sizes == 0)[:1]:
        raise ModelError(f"state {states[state] if states else state} has no available action")
    if pairs is not None and not isinstance(pairs, Labels):
        texts = pair_labels(pairs, raw.state_ptr, raw.actions, raw.action_counts)
        pairs = Labels(texts, isinstance(pairs, TypedTexts))
    if pairs is not None and len(pairs) != len(raw.actions):
        raise ModelError(f"action_labels has {len(pairs)} labels, expected one for each pair")
    return {
        "name": encodable(str(settings.get("name") or "mdp")),
        "state_names": states,
        "pair_names": pairs,
        "grid_map": None if grid is None else grid_rows(grid, len(sizes)),
    }


def _listed(name: str, labels: object) -> Sequence[Any]:
    if isinstance(labels, list | tuple):
        return labels
    if isinstance(labels, Mapping | Set) or not isinstance(labels, Iterable):
        raise ModelError(f"{name} should be a list in order, not {type(labels).__name__}")
    return list(labels)


def label_text(name: str, label: object) -> str:
    """A label as text that any file can hold. None and NaN are refused."""
    if isinstance(label, str):
        return str(label) if label.isascii() else encodable(label)
    if str(label) in MISSING:
        raise ModelError(f"{name} has a missing value ({label}) for a label")
    return str(label)


def label_list(name: str, labels: object) -> list[str]:
    """The text of each of some labels, which must come in an order."""
    return [label_text(name, label) for label in _listed(name, labels)]


def distinct_labels(name: str, labels: object, count: int) -> tuple[str, ...]:
    """Exactly `count` different labels, as text."""
    texts = tuple(label_list(name, labels))
    if len(texts) != count:
        raise ModelError(f"{name} has {len(texts)} labels, expected {count}")
    if len(set(texts)) != count:
        raise ModelError(f"{name} repeats the label {Counter(texts).most_common(1)[0][0]!r}")
    return texts


def pair_labels(
    labels: object, state_ptr: Ints, actions: Ints, action_counts: Ints | None
) -> tuple[str, ...]:
    """One label per pair, from one per action number or from one list for each state.

    `action_counts` is each state's number of actions before `available` ruled some out. The labels
    may include those of the ruled-out actions.
    """
    given, numbers = _listed("action_labels", labels), actions.tolist()
    if not _is_per_state(given, state_ptr, action_counts):
        names_all = action_counts is not None and len(given) == action_counts.max()
        count = len(given) if names_all else max(numbers) + 1
        return tuple(map(distinct_labels("action_labels", given, count).__getitem__, numbers))
    if len(given) != len(state_ptr) - 1:
        raise ModelError(f"action_labels has {len(given)} lists, expected one for each state")
    named: list[str] = []
    for state, (first, end) in enumerate(pairwise(state_ptr.tolist())):
        name = f"action_labels of state {state}"
        own = _listed(name, given[state])
        if action_counts is not None and len(own) == action_counts[state]:
            own = [own[action] for action in numbers[first:end]]
        named += distinct_labels(name, own, end - first)
    return tuple(named)


def _is_per_state(given: Sequence[Any], state_ptr: Ints, action_counts: Ints | None) -> bool:
    """Whether action labels are one list for each state. Tuples are, if their lengths fit."""
    nested = [it for it in given if isinstance(it, Iterable) and not isinstance(it, str)]
    if not all(isinstance(it, tuple) for it in nested):
        return True
    if not len(nested) == len(given) == len(state_ptr) - 1:
        return False
    lengths = np.array(list(map(len, given)))
    return bool(np.all((lengths == np.diff(state_ptr)) | (lengths == action_counts)))


def action_labels(names: Labels, state_ptr: Ints, actions: Ints) -> Sequence[Any]:
    """The setting `action_labels` that gives a model these labels of its pairs."""
    return names if names.typed else action_texts(names.texts, state_ptr, actions)


def action_texts(named: tuple[str, ...], state_ptr: Ints, actions: Ints) -> Sequence[Any]:
    """The inverse of `pair_labels`: one label per action number if possible, else per state."""
    numbers = actions.tolist()
    by_number = dict(zip(numbers, named, strict=True))
    is_consistent = named == tuple(map(by_number.get, numbers))
    if is_consistent and len(set(by_number.values())) > max(by_number):
        return [by_number[number] for number in range(len(by_number))]
    return [named[first:end] for first, end in pairwise(state_ptr.tolist())]


def grid_rows(grid_map: object, n_states: int) -> tuple[str, ...]:
    """The rows of a map that has one open cell per state."""
    rows = _listed("grid_map", grid_map.split() if isinstance(grid_map, str) else grid_map)
    if not all(isinstance(row, str) and len(row) == len(rows[0]) for row in rows):
        raise ModelError("grid_map should be rows of text, all of one length")
    if sum(len(row) - row.count("#") for row in rows) != n_states:
        raise ModelError("grid_map should have one open cell per state")
    return tuple(rows)
