"""A model's sparse rows from P and R given as data frames, Series, dicts, or lists with None."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from cesaro._util.arrays import Floats, Ints, sizes_to_indptr
from cesaro._util.labels import lookalikes, match
from cesaro.errors import ModelError
from cesaro.model import layouts
from cesaro.model.labelled import (
    Axis,
    Block,
    Keys,
    as_number,
    blocks_of,
    distinct_keys,
    entries,
    flat_index,
    is_pandas,
    keys_of,
    look_up,
)
from cesaro.model.labels import label_list


def from_labelled(
    P: Any, R: Any, layout: str, available: Any, settings: Any
) -> tuple[layouts.RawRows, dict[str, Any]]:
    """The rows, and the labels that P or R gave. An action with no row in P does not exist.

    States and actions come in the order of `settings`' labels, or else in that of P's, or else R's.
    """
    if _has_flat_keys(P):
        P, R = _nested(P), _nested(R) if _has_flat_keys(R) else R
    blocks = blocks_of("P", P, _declared(settings, "state"))
    if len(blocks[0].keys) == 2:  # A Markov chain has one action.
        blocks, layout = [Block([range(1), *it.keys], it.values) for it in blocks], "pymdptoolbox"
    if len(blocks[0].keys) != 3:
        raise ModelError("P should be indexed by state, action and next state")
    order = layouts.axis_order(layout)
    state_keys, action_keys, next_keys = ([it.keys[at] for it in blocks] for at in order)
    reward_blocks = blocks_of("R", R, _declared(settings, "state") or distinct_keys(state_keys))
    reward_order = order if len(reward_blocks[0].keys) == 3 else range(len(reward_blocks[0].keys))
    reward_keys = [[it.keys[at] for it in reward_blocks] for at in reward_order] + [[], []]
    states = _axis("state", settings, state_keys, next_keys[:1], reward_keys[0])
    actions = _axis("action", settings, action_keys, reward_keys[1])
    axes = [states, actions, states]

    try:
        index, probability = _transition_entries("P", blocks, axes, order)
    except ModelError as error:
        hint = "; if P holds one matrix per action, pass layout='pymdptoolbox'"
        raise ModelError(f"{error}{hint * (order[0] == 0)}") from None
    rows = states.positions("P", state_keys)
    by_position = not distinct_keys(reward_keys[0]) and settings.get("state_labels") is None
    if by_position and any((np.diff(it) < 0).any() for it in rows):
        raise ModelError("P's rows are not all in one order, so R needs labels for its states")
    listed = zip(rows, actions.positions("P", action_keys), strict=True)
    pairs = np.unique([s * actions.size + a for own in listed for s, a in product(*own)])
    reward = _rewards(reward_blocks, index, axes, order)
    outcome_pair = flat_index(index[:2], axes[:2])
    if available is not None:
        mask_index, mask = entries("available", blocks_of("available", available), axes[:2])
        is_frame = is_pandas(available) and available.ndim == 2
        if is_frame and not np.isin(pairs, flat_index(mask_index, axes[:2])).all():
            raise ModelError("available should have a row for each state, and a column per action")
        if not np.isin(mask, (0, 1)).all():
            raise ModelError("available should be a mask of True and False")
        pairs = np.intersect1d(pairs, flat_index(mask_index, axes[:2])[mask != 0])
    elif layout == "quantecon":
        pairs = np.setdiff1d(pairs, outcome_pair[np.isneginf(reward)])
    kept = np.isin(outcome_pair, pairs)
    raw = layouts.from_outcomes(
        sizes_to_indptr(np.bincount(pairs // actions.size, minlength=states.size)),
        np.searchsorted(pairs, outcome_pair[kept]),
        index[2][kept],
        probability[kept],
        reward[kept],
        pairs % actions.size,
    )
    found = {f"{it.kind}_labels": it.labels for it in (states, actions) if it.labels}
    return raw._replace(action_counts=np.full(states.size, actions.size)), found


def align_pair_rows(P: Any, R: Any, available: Any, n_states: int, settings: Any) -> list[Any]:
    """For `MDP.from_pairs`: P, R and `available` in one order, and the states' labels."""
    R, available = _with_rows_of(P, "R", R), _with_rows_of(P, "available", available)
    frames = {name: it for name, it in [("P", P), ("R", R)] if is_pandas(it) and it.ndim == 2}
    columns = {name: keys_of(name, it.columns) for name, it in frames.items()}
    row_labels = []
    if "P" in frames:
        named = distinct_keys([keys_of("P", P.index.get_level_values(0))])
        row_labels = [named] if set(named) == set(columns["P"]) else []
    states = _axis("state", settings, [range(n_states)], row_labels, list(columns.values())[:1])
    if row_labels and (np.diff(states.positions("P", [row_labels[0]])[0]) < 0).any():
        raise ModelError("the rows of P should come state by state, in the order of the states")
    arrays = {"P": P, "R": R}
    for name, keys in columns.items():
        (state,) = states.positions(name, [keys])
        if sorted(state.tolist()) != list(range(n_states)):
            raise ModelError(f"{name} should have one column for each of the {n_states} states")
        arrays[name] = frames[name].iloc[:, np.argsort(state)]
    return [arrays["P"], arrays["R"], available, states.labels]


def _with_rows_of(P: Any, name: str, value: Any) -> Any:
    """A frame or Series with its rows in the order of the frame P's."""
    if not (is_pandas(P) and is_pandas(value)) or value.index.equals(P.index):
        return value
    if value.index.is_unique and P.index.is_unique and set(value.index) == set(P.index):
        return value.reindex(P.index)
    if not any(isinstance(keys_of(name, it.index), range) for it in (P, value)):
        raise ModelError(f"the rows of P and {name} have different labels")
    return value


def _has_flat_keys(value: Any) -> bool:
    """Whether a dict's keys are (state, action) or (state, action, next state), and not states."""
    if not (isinstance(value, Mapping) and value and all(isinstance(it, tuple) for it in value)):
        return False
    first = next(iter(value.values()))
    if not isinstance(first, Mapping):
        return bool(np.isscalar(first))
    return all(np.isscalar(it) and key not in value for key, it in first.items())


def _nested(flat: Mapping[Any, Any]) -> dict[Any, Any]:
    """``nested[a][b]`` for each ``flat[a, b]``."""
    nested: dict[Any, Any] = {}
    for (*outer, last), value in flat.items():
        reduce(lambda inner, key: inner.setdefault(key, {}), outer, nested)[last] = value
    return nested


def _declared(settings: Any, kind: str) -> list[str] | None:
    given = settings.get(f"{kind}_labels")
    return None if given is None else label_list(f"{kind}_labels", given)


def _axis(kind: str, settings: Any, *candidates: Sequence[Keys]) -> Axis:
    """The axis of the declared labels, or else of the first of the candidates that has any."""
    size = max((it.stop for it in candidates[0] if isinstance(it, range)), default=0)
    texts = next(filter(None, map(distinct_keys, candidates)), [])
    are_numbers = all(0 <= as_number(it) < max(size, len(texts)) for it in texts)
    declared = settings.get(f"{kind}_labels")
    if kind == "action" and declared is not None and any(isinstance(it, list) for it in declared):
        if not are_numbers:
            raise ModelError("P or R labels the actions, so action_labels cannot be per state")
    elif labels := _declared(settings, kind):
        return Axis(kind, len(labels), labels)
    if are_numbers:
        return Axis(kind, max(size, len(texts)))
    if pair := lookalikes(texts):
        raise ModelError(
            f"there are the {kind}s {pair[0]!r} and {pair[1]!r}: spell them the same way or, "
            f"if they do differ, list all the labels in {kind}_labels"
        )
    if size and size != len(texts):
        hint = "; if P holds one matrix per action, pass layout='pymdptoolbox'"
        raise ModelError(f"P has {size} {kind}s, but there are {len(texts)} labels for them{hint}")
    return Axis(kind, len(texts), texts)


def _transition_entries(
    name: str, blocks: list[Block], axes: list[Axis], order: Sequence[int], zeros: bool = False
) -> tuple[list[Ints], Any]:
    """The state, action, next state and value of each entry; without `zeros`, of the nonzero."""
    index, values = entries(name, blocks, [axes[at] for at in np.argsort(order)], zeros)
    return [index[at] for at in order], values


def _rewards(
    blocks: list[Block], outcomes: list[Ints], axes: list[Axis], order: Sequence[int]
) -> Floats:
    """The reward of each outcome, from rewards per state, per pair or per transition."""
    depth = len(blocks[0].keys)
    rows = distinct_keys([it.keys[0] for it in blocks]) if depth == 2 else []
    # A dict may leave out the transitions that pay 0, but a frame that lacks a label is a slip.
    is_whole = depth < 3 or all(it.values.ndim == 2 and distinct_keys(it.keys[1:]) for it in blocks)
    if depth > 2:
        index, values = _transition_entries("R", blocks, axes, order, zeros=is_whole)
    elif not depth:
        raise ModelError("R should hold a reward for each state and action")
    elif -1 in match(rows, axes[0].labels or rows) and -1 not in match(rows, axes[1].labels or ()):
        index, values = entries("R", blocks, axes[1::-1])
        index.reverse()
    else:
        index, values = entries("R", blocks, axes[:depth])
    wanted = flat_index(outcomes[:depth], axes[:depth])
    return look_up(flat_index(index, axes[:depth]), values, wanted, np.nan if is_whole else 0)
