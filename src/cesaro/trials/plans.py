"""The plan: the user's table of units, handed back with an action for each."""

from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TextIO

from cesaro._util.files import AnyPath, writable
from cesaro.errors import ModelError
from cesaro.formats._tabular.reader import Table
from cesaro.formats._tabular.sheet import heading_key
from cesaro.formats._tabular.writer import protect, table_text, updated_columns, write_back
from cesaro.trials._storage.log import TrialLog
from cesaro.trials.sheets import TrialSheet

if TYPE_CHECKING:
    import pandas as pd

RESULTS = "reward", "next_state"
"""The columns that a plan leaves blank, for the user to fill in."""


def check_new_table(path: AnyPath) -> None:
    """Refuse a path at which no table can be written, or which may hold the user's results."""
    if Path(path).exists():
        raise ModelError(f"{path} exists already, and may hold your results; choose another name")
    if Path(path).suffix.lower() not in (".csv", ".tsv", ".txt", ".xlsx"):
        raise ModelError(f"a table's name should end in .csv, .tsv or .xlsx, unlike {path}")
    writable(path)


def plan_columns(log: TrialLog, sheet: TrialSheet) -> dict[str, list[Any]]:
    """The trial's columns of the plan, with one value for each row of the sheet."""
    stored = [log.recommendations[key] for key in sheet.keys]
    followed = (log.decisions.get(key) if key in log.carried else None for key in sheet.keys)
    labels = {
        "unit": [unit for unit, _ in sheet.keys],
        "cohort": [log.cohorts[unit] for unit, _ in sheet.keys],
        "season": [season for _, season in sheet.keys],
        "state": [(now or it).state for it, now in zip(stored, followed, strict=True)],
        "action": [it.action for it in stored],
    }
    if not any(labels["cohort"]):
        del labels["cohort"]
    blanks: dict[str, list[Any]] = {column: [None] * len(stored) for column in RESULTS}
    return labels | blanks


def plan_frame(table: Table, columns: dict[str, list[Any]]) -> "pd.DataFrame":
    """The trial's columns, and then the user's own. A heading of the user's choosing is kept."""
    import pandas as pd

    headings = table.sheet.headings
    frame: dict[str, Any] = {}
    for column, values in columns.items():
        own = headings[table.places[column]] if column in table else column
        frame[column if heading_key(own) == heading_key(column) else own] = values
    for place, heading in enumerate(headings):
        if place not in table.places.values():
            free = heading != "" and heading not in frame
            cells = table.sheet.columns[place]
            cells = cells.to_pandas() if hasattr(cells, "to_pandas") else pd.Series(cells)
            frame[heading if free else f"column {place + 1}"] = cells.array[table.rows]
    return pd.DataFrame(frame)


def write_plan(table: Table, columns: dict[str, list[Any]], out: AnyPath | TextIO) -> None:
    """Write the user's table with the trial's columns filled in. The units stay as typed."""
    changes = {
        column: values if column in RESULTS else protect(values)
        for column, values in columns.items()
        if column != "unit"
    }
    if isinstance(out, str | PathLike):
        write_back(table, out, changes)
        return
    headings, cells = updated_columns(table, changes)
    # A dict would drop all but one of the columns that have no heading.
    whole = SimpleNamespace(items=lambda: zip(headings, cells, strict=True))
    out.write(table_text(whole, table.delimiter or ","))
