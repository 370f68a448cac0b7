"""Reading data frames, Series and dicts by their labels, never by position.

A nested value such as ``P[state][action][next_state]`` is cut into `Block` objects, each an array
with the keys of its axes. An `Axis` then turns the keys into state or action numbers. Lists, arrays
and pandas' default index have no labels, and count by position.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cesaro._util.arrays import Floats, Ints, row_indices
from cesaro._util.labels import canonical, match
from cesaro.errors import ModelError, unknown
from cesaro.model.labels import label_text
from cesaro.model.rows import numbers
from cesaro.model.typed_labels import Labels

Keys = list[str] | range
"""The labels along an axis, or the positions along an axis that has none."""


class Block(NamedTuple):
    """An array within a nested value. The first `keys` lead to it, and the last label its axes."""

    keys: list[Keys]
    values: Any


class Axis(NamedTuple):
    """The states or the actions of a model: their number, and their labels if they have any."""

    kind: str
    size: int
    labels: Sequence[str] | None = None

    def positions(self, name: str, keys: Sequence[Keys]) -> list[Ints]:
        """The number of every key. Keys are labels if they all can be, and otherwise numbers."""
        texts = distinct_keys(keys)
        found = match(texts, self.labels) if self.labels else [-1] * len(texts)
        if -1 in found:
            by_number = [as_number(text) for text in texts]
            if not all(0 <= it < self.size for it in by_number):
                known = self.labels or list(map(str, range(self.size)))
                raise ModelError(
                    f"in {name}, {unknown(self.kind, texts[match(texts, known).index(-1)], known)}"
                )
            found = by_number
        if (end := max((it.stop for it in keys if isinstance(it, range)), default=0)) > self.size:
            raise ModelError(f"{name} has {end} {self.kind}s, expected {self.size}")
        number = dict(zip(texts, found, strict=True))
        return [
            np.array(it if isinstance(it, range) else [number[key] for key in it], np.int64)
            for it in keys
        ]


def is_pandas(value: object) -> bool:
    """Whether a value is a data frame or a Series."""
    return hasattr(value, "iloc") and hasattr(value, "axes")


def is_labelled(value: object, depth: int = 2) -> bool:
    """Whether a value is a frame, a Series or a dict, or a nested list that holds one, or None."""
    if isinstance(value, list | tuple):
        return depth > 0 and any(it is None or is_labelled(it, depth - 1) for it in value)
    return isinstance(value, Mapping) or is_pandas(value)


def is_plain_series(value: Any) -> bool:
    """Whether a value is a Series with pandas' default index, and so no more than a list."""
    return is_pandas(value) and value.ndim == 1 and _is_default(value.index)


def as_number(label: str) -> int:
    """The state or action number that a label spells, or -1."""
    text = canonical(label)
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else -1


def distinct_keys(keys: Sequence[Keys]) -> list[str]:
    """The labels among some keys, in order of appearance."""
    return list(dict.fromkeys(key for it in keys if not isinstance(it, range) for key in it))


def keys_of(name: str, index: Any) -> Keys:
    """The keys of a pandas index or of a dict."""
    if _is_default(index):
        return range(len(index))
    return [label_text(name, key) for key in index]


def is_by_pair(value: Any, states: Sequence[str] | None) -> bool:
    """Whether a frame or Series has a row per (state, action), and not per state of two parts."""
    if not is_pandas(value) or value.index.nlevels == 1 or not len(value):
        return False
    if value.ndim == 2 and value.columns.nlevels == value.index.nlevels:
        return False
    return str(next(iter(value.index))) not in (states or ())


def _text_key(labels: Labels | None, key: Any) -> Any:
    return labels[at] if labels and labels.typed and (at := labels.find(key)) >= 0 else key


def _are_pairs(keys: Collection[Any], states: Labels | None) -> bool:
    """Whether keys are ``(state, action)``, and not states of two parts."""
    if not (len(keys) and all(isinstance(it, tuple) and len(it) == 2 for it in keys)):
        return False
    key = next(iter(keys))
    whole, first = (str(_text_key(states, it)) for it in (key, key[0]))
    return not states or (whole not in states and first in states)


def nested_by_state(value: Mapping[Any, Any], states: Labels | None) -> Mapping[Any, Any]:
    """``nested[state][action]`` if a dict has the keys ``(state, action)``, or else the dict."""
    if not _are_pairs(value, states):
        return value
    nested: dict[Any, Any] = {}
    for (state, action), item in value.items():
        nested.setdefault(state, {})[action] = item
    return nested


def with_text_keys(value: Any, states: Labels | None, actions: Labels | None) -> Any:
    """A dict, Series or frame by state, or by state and action, with text for its typed labels."""
    if isinstance(value, Mapping):
        return {
            _text_key(states, state): (
                {_text_key(actions, action): it for action, it in item.items()}
                if isinstance(item, Mapping)
                else item
            )
            for state, item in nested_by_state(value, states).items()
        }
    if not is_pandas(value) or not any(it and it.typed for it in (states, actions)):
        return value
    for axis, (index, labels) in enumerate(zip(value.axes, (states, actions), strict=False)):
        if axis == 0 and index.nlevels == 2 and _are_pairs(index, states):
            order = [actions, states] if _has_action_first(index) else [states, actions]
            keys = [tuple(map(_text_key, order, key)) for key in index]
            value = value.set_axis(type(index).from_tuples(keys, names=index.names))
        elif labels and labels.typed and not _is_default(index):
            value = value.set_axis([_text_key(labels, key) for key in index], axis=axis)
    return value


def _has_action_first(index: Any) -> bool:
    return str(index.names[0]).lower() == "action"


def _is_default(index: Any) -> bool:
    return bool(getattr(index, "start", None) == 0 and index.step == 1)


def blocks_of(name: str, value: Any, states: Sequence[str] | None = None) -> list[Block]:
    """The arrays within a nested value, which must all lie equally deep."""
    blocks = list(_blocks(name, value, [], states))
    if len({len(block.keys) for block in blocks}) != 1:
        raise ModelError(f"{name} is empty, or its parts are not all nested equally deep")
    return blocks


def _blocks(name: str, value: Any, outer: list[Keys], states: Any) -> Iterator[Block]:
    if is_by_pair(value, states):
        value = value.swaplevel(0, 1) if _has_action_first(value.index) else value
        columns = [keys_of(name, it) for it in value.axes[1:]]
        for key, row in zip(value.index, numbers(name, value), strict=True):
            yield Block([*outer, *([label_text(name, it)] for it in key), *columns], row)
    elif is_pandas(value):
        yield Block([*outer, *(keys_of(name, it) for it in value.axes)], numbers(name, value))
    elif isinstance(value, Mapping) and value and all(map(np.isscalar, value.values())):
        yield Block([*outer, keys_of(name, value)], numbers(name, list(value.values())))
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _blocks(name, item, [*outer, [label_text(name, key)]], states)
    elif isinstance(value, list | tuple) and (
        is_labelled(value) or any(map(sparse.issparse, value))
    ):
        for index, item in enumerate(value):
            yield from _blocks(name, item, [*outer, range(index, index + 1)], states)
    elif value is not None:
        array = value if sparse.issparse(value) else numbers(name, value)
        yield Block([*outer, *map(range, array.shape)], array)


def entries(
    name: str, blocks: list[Block], axes: Sequence[Axis], zeros: bool = True
) -> tuple[list[Ints], NDArray[Any]]:
    """The index along each axis and the value of every entry; without `zeros`, of the nonzero."""
    if (depth := len(blocks[0].keys)) != len(axes):
        kinds = ", ".join(axis.kind for axis in axes)
        raise ModelError(f"{name} has {depth} axes, expected [{kinds}]")
    positions = [
        axis.positions(name, [block.keys[at] for block in blocks]) for at, axis in enumerate(axes)
    ]
    indices, values = [], []
    for block, *own in zip(blocks, *positions, strict=True):
        n_outer = depth - block.values.ndim
        for keys, axis in zip(block.keys[n_outer:], axes[n_outer:], strict=True):
            if axis.kind == "state" and isinstance(keys, range) and len(keys) != axis.size:
                raise ModelError(f"{name} has {len(keys)} states, expected {axis.size}")
        if sparse.issparse(block.values) and not zeros:
            *within, found = sparse.find(block.values)
        else:
            dense = block.values.toarray() if sparse.issparse(block.values) else block.values
            kept = np.ones(dense.shape, bool) if zeros else dense != 0
            within, found = list(np.nonzero(kept)) if dense.ndim else [], dense[kept]
        within = [np.zeros(len(found), np.int64)] * n_outer + within
        indices.append([numbers[at] for numbers, at in zip(own, within, strict=True)])
        values.append(found)
    index = [np.concatenate(parts) for parts in zip(*indices, strict=True)]
    if (np.diff(np.sort(flat_index(index, axes))) == 0).any():
        raise ModelError(f"{name} repeats a label")
    return index, np.concatenate(values)


def flat_index(index: Sequence[Ints], axes: Sequence[Axis]) -> Ints:
    """One integer for each combination of indices along some axes."""
    return np.ravel_multi_index(tuple(index), [axis.size for axis in axes])


def look_up(keys: Ints, values: NDArray[Any], wanted: Ints, fill: float) -> Floats:
    """The value of each `wanted` key, or `fill` where it is not among the `keys`."""
    order = np.argsort(keys)
    at = np.append(order, -1)[np.searchsorted(keys[order], wanted)]
    return np.where(np.append(keys, -1)[at] == wanted, np.append(values, fill)[at], fill)


def state_values(name: str, value: Any, states: Axis) -> Floats:
    """One number per state, from a Series or a dict. A state that is left out gets 0."""
    (state,), values = entries(name, blocks_of(name, value, states.labels), [states])
    return np.bincount(state, values, states.size).astype(np.float64)


def pair_values(name: str, value: Any, mdp: Any, fill: float = math.nan) -> Floats:
    """One number per pair of an MDP, from ``value[state][action]``, with `fill` for the rest.

    A number other than 0 or NaN for an action that its state does not have is refused.
    """
    value = with_text_keys(value, mdp.state_names, mdp.pair_names)
    blocks = blocks_of(name, value, mdp.state_labels)
    states = Axis("state", mdp.n_states, mdp.state_labels)
    actions, action = Axis("action", int(mdp.actions.max()) + 1), mdp.actions
    texts = distinct_keys([block.keys[-1] for block in blocks])
    labels = list(dict.fromkeys(mdp.pair_labels or ()))
    if labels and texts and (-1 in map(as_number, texts) or -1 not in match(texts, labels)):
        actions = Axis("action", len(labels), labels)
        action = np.array(match(mdp.pair_labels, labels))
    index, values = entries(name, blocks, [states, actions])
    given = flat_index(index, [states, actions])
    pairs = flat_index([row_indices(mdp.state_ptr), action], [states, actions])
    for entry in np.flatnonzero((np.nan_to_num(values) != 0) & ~np.isin(given, pairs))[:1]:
        absent = actions.labels[index[1][entry]] if actions.labels else index[1][entry]
        raise ModelError(f"state {mdp.state_label(index[0][entry])} has no action {absent}")
    return look_up(given, values, pairs, fill)
