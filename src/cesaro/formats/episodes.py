"""A transitions table whose episodes end, and start again."""

import re
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from cesaro._util.arrays import Bools, Ints
from cesaro._util.labels import match
from cesaro.errors import ModelError
from cesaro.formats._tabular.numbering import Numbered
from cesaro.formats._tabular.reader import Table
from cesaro.formats._tabular.sheet import heading_key

_TERMINAL = r"(is|episode)?(dones?|terminal|terminated)"


def with_terminal_flag(table: Table) -> Table:
    """The table with a column such as ``done`` or ``terminated`` read as `terminal`."""
    usual = [it for it in table.unused if re.fullmatch(_TERMINAL, heading_key(it))]
    return table.using("terminal", usual[0]) if usual and "terminal" not in table else table


def refuse_marked_endings(table: Table, state: Ints, next_state: Ints) -> None:
    """Refuse an unused column that seems to end episodes, whatever its heading and its words."""
    for heading, cells in () if "terminal" in table else table.unused.items():
        if _marks_endings(cells, state, next_state):
            raise ModelError(
                f"{table.sheet.where()}: the column {heading!r:.60} marks the ways into a state "
                "that is never left. If episodes end there, put true on those rows in a column "
                f"'terminal'; otherwise ignore it with columns={heading:.60}:"
            )


def _marks_endings(cells: Any, state: Ints, next_state: Ints) -> bool:
    """Whether one of a column's two values stands on just the moves into some absorbing states."""
    moves = state != next_state
    codes = cells.dictionary_encode().indices.to_numpy()
    if codes.max() != 1:
        return False
    for marked in codes == 0, codes == 1:
        ends = np.unique(next_state[marked])
        is_absorbing = not np.isin(state[moves], ends).any()
        ways_in = marked[moves & np.isin(next_state, ends)]
        if is_absorbing and len(ways_in) and ways_in.all():
            return True
    return False


def refuse_unknown_start(table: Table, states: Numbered, next_state: Ints, ends: Bools) -> None:
    """Refuse to restart every episode in the first state, if it evidently is not the only start.

    It is not if some state cannot be reached from it, and yet leads on to others, as in Taxi.
    """
    moves = ~ends & (states.rows != next_state)
    origin, size = states.rows[moves], len(states.labels)
    graph = sparse.csr_array((np.ones(len(origin)), (origin, next_state[moves])), (size, size))
    reached = csgraph.breadth_first_order(graph, 0, return_predecessors=False)
    entered = match(table.select(ends).text("next_state", required=False), states.labels)
    for state in np.setdiff1d(origin, np.union1d(reached, entered))[:1]:
        raise ModelError(
            f"{table.name} does not say where episodes start, and its first state, "
            f"{states.labels[0]!r:.60}, never leads to {states.labels[state]!r:.60}; give the "
            "option start, as a state or a distribution"
        )
