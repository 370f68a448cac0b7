"""Models as JSON: the settings, and a list of transitions or the arrays P and R."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from cesaro._util.files import read_text, replacing
from cesaro.errors import ModelError
from cesaro.formats.header import check_version, header_of, parse_object, settings_of
from cesaro.formats.outcomes import number_pairs, outcome_columns
from cesaro.model.mdp import MDP, Settings
from cesaro.model.rows import numbers, whole_numbers


def read(path: Path, renormalize: bool = False, layout: str = "sas", start: Any = None) -> MDP:
    """Read a JSON model. `layout` is that of its P and R, and `start` where episodes restart."""
    content = parse_object(read_text(path))
    check_version(content)
    if "transitions" in content:
        rows = content.pop("transitions")
        settings = settings_of(content, path, renormalize)
        return _from_rows(rows, settings if start is None else settings | Settings(start=start))
    if not content.keys() >= {"P", "R"}:
        raise ModelError('a model needs the key "transitions", or the keys "P" and "R"')
    P, R, available = (content.pop(key, None) for key in ("P", "R", "available"))
    return MDP(P, R, available=available, layout=layout, **settings_of(content, path, renormalize))


def _from_rows(rows: Any, settings: Settings) -> MDP:
    if isinstance(rows, list) and rows and isinstance(rows[0], dict):
        from cesaro.formats.transitions_table import from_table

        return from_table(rows, settings)
    table = numbers("transitions", rows)
    if table.ndim != 2 or table.shape[1] != 5:
        raise ModelError(
            "transitions should be rows of [state, action, next_state, probability, reward]"
        )
    state = whole_numbers("the transitions' states", table[:, 0])
    action = whole_numbers("the transitions' actions", table[:, 1])
    outside = (state < 0) | (state >= len(table)) | (action < 0) | (action >= 2**31)
    for row in np.flatnonzero(outside)[:1]:
        raise ModelError(
            f"transition {row} has state {state[row]} and action {action[row]}, "
            "but both are counted from 0, and every state needs a transition"
        )
    state_ptr, actions, pair = number_pairs(state, action, int(state.max()) + 1)
    return MDP.from_outcomes(state_ptr, pair, *table.T[2:], actions=actions, **settings)


def write(mdp: MDP, path: Path) -> None:
    """Write a JSON model, with one transition on each line."""
    pair, *outcomes = outcome_columns(mdp)
    columns = (it.tolist() for it in (mdp.pair_state[pair], mdp.actions[pair], *outcomes))
    with replacing(path) as file:
        file.write(b"{\n")
        for key, value in header_of(mdp, path).items():
            file.write(f'  "{key}": {json.dumps(value, ensure_ascii=False)},\n'.encode())
        rows = ",\n".join(map("    [{}, {}, {}, {!r}, {!r}]".format, *columns))
        file.write(f'  "transitions": [\n{rows}\n  ]\n}}\n'.encode())
