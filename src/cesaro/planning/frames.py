"""Policies as data frames, in the model's own labels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cesaro._numerics.sparse_rows import argmax_per_row
from cesaro._util.arrays import Floats, Ints
from cesaro.chains.long_run import occupation
from cesaro.model import MDP, policy_pairs
from cesaro.model.typed_labels import label_parts

if TYPE_CHECKING:
    import pandas as pd


def policy_frame(
    mdp: MDP, policy: Ints, gain: Floats, bias: Floats, gaps: Floats
) -> "pd.DataFrame":
    """A row for each state. `gaps` is per pair, with inf for a pair that worsens the gain."""
    pairs = policy_pairs(mdp, policy)
    others = gaps.copy()
    others[pairs] = np.inf
    figures = {
        "gain": gain,
        "bias": bias,
        "gap": others[argmax_per_row(-others, mdp.state_ptr)],
        "share": occupation(mdp, policy).shares[pairs],
    }
    frame = pair_frame(mdp, pairs, figures)
    if mdp.state_names and mdp.state_names.has_numbers:  # A row's number would pass for a label.
        frame.index = frame["state"].to_numpy()
    return frame


def pair_frame(mdp: MDP, pairs: Ints, figures: dict[str, Floats]) -> "pd.DataFrame":
    """A row for each of some pairs: its state, its action, their parts, and then the `figures`."""
    import pandas as pd

    columns: dict[str, Any] = {}
    taken = {"state", "action", *figures}
    for kind, names, rows, numbers in [
        ("state", mdp.state_names, mdp.pair_state[pairs], mdp.pair_state[pairs]),
        ("action", mdp.pair_names, pairs, mdp.actions[pairs].astype(np.int64)),
    ]:
        if names is None:
            columns[kind] = numbers
            continue
        labels = names.take(rows.tolist())
        columns[kind] = label_column(labels.values if labels.typed else labels.texts)
        for name, part in label_parts(labels, kind).items():
            while name in taken:
                name = f"{kind}_{name}"
            taken.add(name)
            columns[name] = label_column(part)
    return pd.DataFrame(columns | figures)


def label_column(values: Sequence[Any]) -> Any:
    """A Series that keeps every value as it is. Left alone, pandas would turn None into NaN."""
    import pandas as pd

    kinds = {type(it.item()) if isinstance(it, np.generic) else type(it) for it in values}
    is_plain = kinds in ({int}, {float}, {int, float}, {bool}, {str})
    return pd.Series(list(values), dtype=None if is_plain else object)
