"""The transitions table: one row for each state, action and next state."""

import difflib
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from cesaro._util.arrays import Floats, Ints, index_in_row
from cesaro.errors import ModelError
from cesaro.formats._tabular.arrow import as_arrow
from cesaro.formats._tabular.numbering import Numbered, label_order, look_up, number_labels
from cesaro.formats._tabular.reader import Table, clean, read_table
from cesaro.formats._tabular.sheet import heading_key
from cesaro.formats._tabular.writer import protect, write_table
from cesaro.formats.loss import warn_of_loss
from cesaro.formats.outcomes import number_pairs, outcome_columns
from cesaro.model.mdp import MDP, Settings
from cesaro.model.rows import ROW_TOLERANCE

COLUMNS = ("state", "action", "next_state", "probability", "reward")
_NUMBERS = ("probability", "reward")
_LAW = ("deviation", "concentration", "reward_low", "reward_high")
OPTIONAL = ("start", "start_probability", "noise", *_LAW, "state_number", "action_number")


def read(path: Path, renormalize: bool = False, encoding: str = "utf-8") -> MDP:
    """Read a transitions table from a file."""
    return from_table(path, Settings(name=path.stem, renormalize=renormalize), encoding)


def from_table(source: Any, settings: Settings, encoding: str = "utf-8") -> MDP:
    """The model in a file or a frame. `settings` overrule what its optional columns say."""
    table = read_table(source, COLUMNS, OPTIONAL, encoding)
    table = table.fill_down(
        "state", "action"
    )  # If that is wrong, the probabilities will not add up.
    states, actions = _states(table), number_labels(*table.codes("action"))
    next_state = look_up(table, "next_state", states.labels)
    for row in np.flatnonzero(next_state < 0)[:1]:
        label = table.cell("next_state", row)
        near = difflib.get_close_matches(label, states.labels[:10_000], 1, 0.5)
        raise table.error(
            row,
            f"the next state {label!r:.60} has no rows of its own"
            + (f" (did you mean {near[0]!r}?)" if near else "")
            + "; even a final state needs a row, which leads to itself or back to a start",
        )
    probability, reward = (table.numbers(it, beside=_NUMBERS) for it in _NUMBERS)
    state_ptr, own, pair = number_pairs(states.rows, actions.rows, len(states.labels))
    _check_probabilities(table, pair, probability, settings.get("renormalize", False))

    numbers = own if actions.plain else index_in_row(state_ptr)
    if table.filled("action_number").any():
        given = _whole_per_group(table, "action_number", pair)
        state_ptr, numbers, pair = number_pairs(states.rows, given[pair], len(states.labels))
        if len(numbers) < len(own):
            raise ModelError(f"{table.name}: two actions of a state have the same action_number")
        own[pair] = actions.rows
    names = np.array(actions.labels, object)[own].tolist()
    found = _reward_law(table)
    if not states.plain:
        found["state_labels"] = states.labels
    if np.array_equal(numbers, own):
        found["action_labels"] = None if actions.plain else actions.labels
    elif any(name != str(number) for name, number in zip(names, numbers.tolist(), strict=True)):
        found["action_labels"] = [names[first:end] for first, end in pairwise(state_ptr.tolist())]
    for key, named in ("state_labels", states), ("action_labels", actions):
        if key in settings and not named.plain:
            raise ModelError(f"{key} cannot be given, as the rows have labels of their own")
    found["start"] = _start(table, states)
    return MDP.from_outcomes(
        state_ptr, pair, next_state, probability, reward, actions=numbers, **found | settings
    )


def _states(table: Table) -> Numbered:
    labels, codes = table.codes("state")
    if not table.filled("state_number").any():
        return number_labels(labels, codes)
    order = np.argsort(_whole_per_group(table, "state_number", codes), kind="stable")
    return number_labels(labels, codes, order)


def _start(table: Table, states: Numbered) -> Any:
    """The state that the column start names, the law in start_probability, or the first state."""
    label, spread = _single_text(table, "start"), table.filled("start_probability").any()
    if label is None:
        return (
            np.nan_to_num(_number_per_group(table, "start_probability", states.rows))
            if spread
            else 0
        )
    row = int(table.filled("start").argmax())
    if spread:
        raise table.error(row, "give start or start_probability, not both")
    if label not in states.labels:
        raise table.error(row, f"start should name a state, not {label!r:.60}")
    return states.labels.index(label)


def _check_probabilities(table: Table, pair: Ints, probability: Floats, renormalize: bool) -> None:
    """Find the faults that the model would refuse, here where their lines are known."""
    for row in np.flatnonzero(probability < -4 * np.finfo(float).eps)[:1]:
        raise table.error(row, f"the probability {probability[row]:.10g} is negative")
    sums = np.bincount(pair, probability)[pair]
    for row in np.flatnonzero(sums <= 0 if renormalize else abs(sums - 1) > ROW_TOLERANCE)[:1]:
        raise table.error(
            row,
            f"the probabilities of state {table.cell('state', row)!r}, action "
            f"{table.cell('action', row)!r} sum to {sums[row]:.10g}"
            + (_sum_advice(table, row) if sums[row] > 0 else ""),
        )


def _sum_advice(table: Table, row: int) -> str:
    """A label that is spelt in two ways splits a pair in two, which scaling would only hide."""
    for column in "state", "action":
        own = table.cell(column, row)
        for label in table.codes(column)[0]:
            if label != own and heading_key(label) == heading_key(own) and own[0].isalpha():
                return f"; note that {own!r} and {label!r} count as two {column}s"
    option = f"{table.name}:renormalize=true" if table.delimiter else "renormalize=True"
    return f"; to scale them to 1, use {option}"


def _number_per_group(table: Table, column: str, group: Ints) -> Floats:
    """The one number that each group of rows gives in a column, or NaN if it leaves it blank."""
    values = table.numbers(column, blank=np.nan, beside=_NUMBERS)
    rows = np.flatnonzero(~np.isnan(values))
    agreed = np.full(group.max() + 1, np.nan)
    groups, first = np.unique(group[rows], return_index=True)
    agreed[groups] = values[rows[first]]
    for row in rows[values[rows] != agreed[group[rows]]][:1]:
        raise table.error(
            row, f"{column} is {values[row]:g}, but {agreed[group[row]]:g} further up"
        )
    return agreed


def _single_text(table: Table, column: str) -> str | None:
    """The one text that a column holds, on one row or on many."""
    if not table.filled(column).any():
        return None
    cells = table.text(column, required=False)
    first, *others = filter(None, dict.fromkeys(cells))
    if others:
        cause = f"{column} is {others[0]!r:.60}, but {first!r:.60} further up"
        raise table.error(cells.index(others[0]), cause)
    return first


def _whole_per_group(table: Table, column: str, group: Ints) -> Ints:
    values = _number_per_group(table, column, group)
    good = (values >= 0) & (values < 2**31) & (values == np.trunc(values))
    for row in np.flatnonzero(~good[group])[:1]:
        raise table.error(row, f"{column} should be a whole number")
    return values.astype(np.int64)


def _reward_law(table: Table) -> Settings:
    """The reward law and range, each of which stands once in its column, or on every row."""
    everything = np.zeros(len(table), np.int64)
    given = {
        column: float(_number_per_group(table, column, everything)[0])
        for column in _LAW
        if table.filled(column).any()
    }
    law = Settings(deviation=given.get("deviation"), concentration=given.get("concentration"))
    if ("reward_low" in given) != ("reward_high" in given):
        raise ModelError(f"{table.name}: reward_low and reward_high should be given together")
    if "reward_low" in given:
        law["reward_range"] = given["reward_low"], given["reward_high"]
    law["noise"] = (_single_text(table, "noise") or "exact").lower()
    return law


def write(mdp: MDP, path: Path) -> None:
    """Write a transitions table, with those optional columns that the model needs."""
    states = list(mdp.state_labels or map(str, range(mdp.n_states)))
    pairs = list(mdp.pair_labels or map(str, mdp.actions.tolist()))
    actions = list(dict.fromkeys(pairs))
    for label in (*states, *actions):
        if not label or clean(label) != label:
            raise ModelError(f"a table cannot keep the label {label!r}; save as .json or .npz")
    if mdp.grid_map:
        warn_of_loss(f"{path} does not hold the grid's map, which only plots use")

    pair, next_state, probability, reward = outcome_columns(mdp)
    state, names = mdp.pair_state[pair], as_arrow(protect(states))
    cells = names.take(state), as_arrow(protect(pairs)).take(pair), names.take(next_state)
    columns = dict(zip(COLUMNS, (*cells, probability, reward), strict=True))
    once = _non_default_law(mdp, reward)
    if len(support := np.flatnonzero(mdp.start)) > 1:
        columns["start_probability"] = np.full(len(pair), np.nan)
        columns["start_probability"][np.searchsorted(state, support)] = mdp.start[support]
    elif support[0]:
        once = {"start": protect(states)[support[0]]} | once
    for column, value in once.items():
        columns[column] = [value] + [None] * (len(pair) - 1)
    if (label_order(states) != np.arange(mdp.n_states)).any():
        columns["state_number"] = state
    if not _keeps_action_numbers(mdp, pairs, actions):
        columns["action_number"] = mdp.actions[pair]
    write_table(path, columns)


def _non_default_law(mdp: MDP, reward: Floats) -> dict[str, Any]:
    """Those parts of the reward law that a reader would not assume."""
    law: dict[str, Any] = {"deviation": mdp.deviation, "concentration": mdp.concentration}
    extremes = reward.min(), reward.max()
    assumed = (0, 1) if (extremes[0] >= 0 and extremes[1] <= 1) else extremes
    if mdp.reward_range != (0, 1) and (mdp.reward_range != assumed or mdp.noise != "exact"):
        law["reward_low"], law["reward_high"] = mdp.reward_range
    law = {"noise": None if mdp.noise == "exact" else mdp.noise} | law
    return {column: value for column, value in law.items() if value is not None}


def _keeps_action_numbers(mdp: MDP, pairs: list[str], distinct: list[str]) -> bool:
    """Whether a reader would arrive at the model's action numbers from the labels alone."""
    place = dict(zip(distinct, range(len(distinct)), strict=True))
    actions = number_labels(distinct, np.array([place[label] for label in pairs]))
    if actions.plain:
        return np.array_equal(actions.rows, mdp.actions)
    within = index_in_row(mdp.state_ptr)
    return np.array_equal(within, mdp.actions) and all(np.diff(actions.rows)[within[1:] > 0] > 0)
