"""The columns of a transitions table that were not asked for, but may change the answer.

A heading can be in any language, so a column is judged by its contents too. True and false may end
episodes or rule actions out. A positive number for each pair may be a duration.
"""

import re

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.errors import ModelError
from cesaro.formats._tabular import headings
from cesaro.formats._tabular.reader import Table

_UNITS = "(sec|second|min|minute|hr|hour|day|week|month|year)s"
_TIME = f"{headings.DURATION}|time|temps|zeit|tiempo|{_UNITS}"
_COST = "costs?|cout|kosten|cost[eoi]s?|custos?|expenses?|penalty"


def refuse_unused(table: Table, pair: Ints) -> None:
    """Refuse the first unused column that may change the answer. `pair` is each row's."""
    flags = table.unused_flags()
    for heading in table.unused:
        ignore, values = f"ignore it with columns={heading:.60}:", _numbers(table, heading)
        numeric = values is not None
        may_be_durations = (
            "may hold durations, which can change the best policy. If so, use it with "
            f"columns=duration:{heading:.60}; if it is something else, {ignore}"
        )
        if numeric and headings.named([heading], _COST):
            cause = f"would be ignored. Subtract it from the reward or, if that is done, {ignore}"
        elif numeric and headings.named([heading], headings.RATE):
            cause = (
                f"seems to hold rates. To use them, give columns=rate:{heading:.60} and no "
                f"probabilities; if it is something else, {ignore}"
            )
        elif heading in flags and headings.named([heading], headings.TRUNCATED):
            continue  # A time limit is no part of the model.
        elif _holds_times(table, heading, numeric):
            cause = may_be_durations
        elif heading in flags and not np.array_equal(flags[heading], table.flags("terminal")):
            cause = (
                "holds true and false. If it marks the ends of episodes, use it with "
                f"columns=terminal:{heading:.60}; if it rules actions out, delete their rows; "
                f"otherwise {ignore}"
            )
        elif values is not None and _is_positive_per_pair(values, pair):
            cause = may_be_durations
        else:
            continue
        raise ModelError(f"{table.sheet.where()}: the column {heading!r:.60} {cause}")


def _numbers(table: Table, heading: str) -> Floats | None:
    """An unused column's numbers, with NaN for its blanks, or None if it holds other text."""
    try:
        return table.using(heading, heading).numbers(heading, blank=np.nan)
    except ModelError:
        return None


def _holds_times(table: Table, heading: str, numeric: bool) -> bool:
    """Whether a column has times such as ``1:30``, or a heading for time and cells like ``2 h``."""
    cells = list(filter(None, table.unused[heading].unique()[:100].to_pylist()))
    if headings.named([heading], _TIME):
        return numeric or all(it[0].isdigit() for it in cells)
    return all(re.fullmatch(r"(\d+ days?,? )?\d+(:\d\d){1,2}", it) for it in cells)


def _is_positive_per_pair(values: Floats, pair: Ints) -> bool:
    """Whether each pair has one positive number, in a column that is no constant or row number."""
    given = ~np.isnan(values)
    least, most = (np.full(pair.max() + 1, it) for it in (np.inf, -np.inf))
    np.minimum.at(least, pair[given], values[given])
    np.maximum.at(most, pair[given], values[given])
    counts_rows = (np.diff(np.sort(values)) == 1).all()
    return bool((least == most).all() and 0 < least.min() < least.max() and not counts_rows)
