"""Other shapes of a transitions table, turned into the one with a row per transition."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from cesaro._util.labels import clean, match
from cesaro.errors import ModelError
from cesaro.formats._tabular.frames import as_text
from cesaro.formats._tabular.sheet import Sheet, heading_key
from cesaro.formats.loss import warn_of_loss


def from_nested_dict(source: Any) -> Any:
    """The rows of Gymnasium's ``P[state][action] = [(probability, next state, reward, done)]``.

    Anything but such a dict of dicts is returned as it is.
    """
    if not isinstance(source, Mapping) or "next_state" in source:
        return source
    if not all(isinstance(actions, Mapping) for actions in source.values()):
        return source
    cells = [(s, a, it) for s, actions in source.items() for a, it in actions.items()]
    if all(np.isscalar(it) for _, _, it in cells):  # As from DataFrame.to_dict.
        return source
    rows = []
    for state, action, outcomes in cells:
        for outcome in () if outcomes is None else outcomes:
            if not isinstance(outcome, list | tuple) or len(outcome) not in (3, 4):
                raise ModelError(
                    f"[{state!r}][{action!r}] should list (probability, next state, reward) or "
                    "(probability, next state, reward, terminal); for a dict of probabilities "
                    "and a dict of rewards, use cesaro.MDP(P, R)"
                )
            named = zip(("probability", "next_state", "reward", "terminal"), outcome, strict=False)
            rows.append({"state": state, "action": action, **dict(named)})
    return rows


def from_matrix(sheet: Sheet, renamed: Mapping[str, str]) -> Sheet:
    """The rows of a transition matrix that has a column for each next state.

    The states are in the column `state`, or else in the first. Without a column `action` the
    matrix is a Markov chain's. A sheet of any other shape is returned as it is.
    """
    keys = list(map(heading_key, sheet.headings))

    def place_of(column: str) -> int | None:
        key = heading_key(renamed.get(column, column))
        return keys.index(key) if key in keys else None

    if not keys or place_of("next_state") is not None or place_of("probability") is not None:
        return sheet
    state_place = place_of("state") or 0
    state_cells = list(map(clean, as_text(sheet.columns[state_place]).to_pylist()))
    states = [it for it in dict.fromkeys(state_cells) if it]
    candidates = [at for at in range(len(keys)) if at != state_place]
    found = match(states, [clean(sheet.headings[at]) for at in candidates])
    if not states or -1 in found:
        return sheet
    matrix = [candidates[at] for at in found]
    cells = np.array([as_text(sheet.columns[at]).to_pylist() for at in matrix], object).T
    # A zero on the diagonal stays, so that a row of zeros is refused and does not vanish.
    diagonal = np.array(state_cells, object)[:, None] == np.array(states, object)
    cells[diagonal & (cells == "")] = "0"
    rows, successors = np.nonzero(diagonal | ((cells != "") & (cells != "0")))
    others = [at for at in range(len(keys)) if at not in set(matrix)]
    headings = [
        renamed.get("state", "state") if at == state_place else sheet.headings[at] for at in others
    ]
    columns = [as_text(sheet.columns[at]).take(rows) for at in others]
    added = {
        "next_state": np.array(states, object)[successors],
        "probability": cells[rows, successors],
    }
    for column in "action", "reward":
        if place_of(column) not in others:
            added[column] = np.full(len(rows), "0", object)
    if "reward" in added:
        warn_of_loss(f"{sheet.name} has no column 'reward', so every reward is 0")
    return replace(
        sheet,
        headings=[*headings, *added],
        columns=[*columns, *(pa.array(it, pa.string()) for it in added.values())],
        lines=sheet.lines[rows],
    )


def with_one_action(
    sheet: Sheet, known: Sequence[str], renamed: Mapping[str, str], ignored: Sequence[str]
) -> Sheet:
    """A Markov chain's rows with a column `action`, if no unknown heading may be meant for it."""
    keys = set(map(heading_key, sheet.headings))
    others = set(map(heading_key, [*known, *renamed.values(), *ignored])) - {"action"}
    if "action" in renamed or not keys or not keys <= others:
        return sheet
    first = as_text(sheet.columns[0]).to_pylist()
    action = pa.array(["0" if clean(cell) else "" for cell in first], pa.string())
    return replace(sheet, headings=[*sheet.headings, "action"], columns=[*sheet.columns, action])
