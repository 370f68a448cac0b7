"""The columns of a transitions table that hold durations or rates.

A user's table has `duration`, or `rate` in the place of `probability`, and perhaps `reward_rate`.
A saved model has the rows of its steps, so that every digit is kept, and its `Timing` beside them.
"""

from typing import Any

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro._util.labels import lookalikes
from cesaro.errors import ModelError
from cesaro.formats._tabular import headings
from cesaro.formats._tabular.numbering import NUMBERS, number_per_group
from cesaro.formats._tabular.reader import Table
from cesaro.formats._tabular.sheet import Sheet, heading_key
from cesaro.formats.outcomes import COLUMNS
from cesaro.model.durations import Timing

TIME_COLUMNS = ("duration", "reward_rate", "reduced_step", "reduced_duration")


def required_columns(sheet: Sheet, renamed: dict[str, str], ignored: list[str]) -> tuple[str, ...]:
    """The columns that a table must have. With rates, `reward_rate` may stand in for `reward`."""
    used = [it for it in sheet.headings if it not in ignored and it not in renamed.values()]
    keys = {*map(heading_key, used), *map(heading_key, renamed)}
    if "rate" not in renamed:
        if "probability" in renamed or headings.named(used, "prob.*"):
            return COLUMNS
        if "rate" not in keys:
            for heading in headings.named(used, headings.RATE):
                cause = f"if {heading!r:.60} holds rates, give columns=rate:{heading:.60}"
                raise ModelError(f"{sheet.where()}: there is no column 'probability'; {cause}")
            return COLUMNS
    return *COLUMNS[:3], "rate", *["reward"] * (heading_key("reward_rate") not in keys)


def rewards_and_times(table: Table, pair: Ints) -> tuple[Floats, Floats | None, Floats | None]:
    """Each row's reward and duration, and with rates each pair's reward per unit of time."""
    is_timed = [it for it in ("rate", "duration", "reduced_step") if it in table]
    if len(is_timed) > 1:
        raise ModelError(f"{table.name}: give the column {is_timed[0]} or {is_timed[1]}, not both")
    if "reward_rate" in table and is_timed not in (["rate"], ["duration"]):
        raise ModelError(f"{table.name}: the column reward_rate goes with rate or with duration")
    reward = table.numbers("reward", None if "reward" in table else 0.0, NUMBERS)
    if is_timed not in (["rate"], ["duration"]):
        return reward, None, None
    earned = np.nan_to_num(number_per_group(table, "reward_rate", pair))
    if "rate" in table:
        return reward, None, earned
    duration = table.numbers("duration", np.nan, NUMBERS)
    if (blank := np.isnan(duration)).any():  # A pair may give its one duration on one row.
        kept = np.isin(pair, pair[blank])
        of_pair = number_per_group(table.select(kept), "duration", pair[kept])
        duration[blank] = of_pair[pair[blank]]
    for row in np.flatnonzero(~(duration >= 0))[:1]:
        raise table.error(row, "duration should be a number, 0 or more")
    return reward + earned[pair] * duration, duration, None


def rates_of(table: Table) -> Floats:
    """The column of rates. No sum would show a row that a label's other spelling has split off."""
    for column in "state", "action":
        if alike := lookalikes(table.codes(column)[0]):
            raise table.error(
                table.text(column).index(alike[1]),
                f"{alike[0]!r} and {alike[1]!r} count as two {column}s; "
                "spell them the same way or, if they do differ, rename one",
            )
    rate = table.numbers("rate", beside=NUMBERS)
    for row in np.flatnonzero(rate < 0)[:1]:
        cause = f"the rate {rate[row]:.10g} is negative; leave out the diagonal of a generator"
        raise table.error(row, cause)
    return rate


def saved_timing(table: Table, pair: Ints) -> Timing | None:
    """The timing of a table that `timing_columns` wrote."""
    if "reduced_step" not in table and "reduced_duration" not in table:
        return None
    step = float(number_per_group(table, "reduced_step", np.zeros_like(pair))[0])
    has_durations = "reduced_duration" in table
    return Timing(
        step, number_per_group(table, "reduced_duration", pair) if has_durations else None
    )


def timing_columns(timing: Timing | None, pair: Ints) -> dict[str, Any]:
    """The columns in which a saved table keeps a model's timing."""
    if timing is None:
        return {}
    columns: dict[str, Any] = {"reduced_step": [timing.step] + [None] * (len(pair) - 1)}
    if timing.durations is not None:
        columns["reduced_duration"] = timing.durations[pair]
    return columns
