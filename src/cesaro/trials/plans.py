"""The plan: the user's table of units, handed back with an action for each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from cesaro._util.files import AnyPath, writable
from cesaro.errors import ModelError
from cesaro.formats._tabular.reader import Table
from cesaro.formats._tabular.sheet import heading_key
from cesaro.formats._tabular.writer import protect, table_text, updated_columns, write_back
from cesaro.trials._storage.log import TrialLog
from cesaro.trials.changes import Change
from cesaro.trials.sheet_form import SheetForm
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


@dataclass(frozen=True)
class Advice:
    """A plan, and how it differs from what was on file.

    Attributes:
        columns: The trial's columns of the plan, each as a list.
        n_new: The number of its rows that were not stored before.
        changes: The values that a correction replaced.
    """

    columns: Mapping[str, list[Any]]
    n_new: int
    changes: tuple[Change, ...]
    _table: Table = field(repr=False, compare=False)
    _form: SheetForm = field(repr=False, compare=False)
    _one_state: bool = field(repr=False, compare=False)

    def frame(self) -> "pd.DataFrame":
        """The trial's columns, and then the user's own. A heading that the user mapped is kept."""
        import pandas as pd

        table, headings = self._table, self._table.sheet.headings
        frame: dict[str, Any] = {}
        for column, values in self.columns.items():
            own = self._form.named.get(column, column)
            own = headings[table.places[column]] if column in table else own
            frame[column if heading_key(own) == heading_key(column) else own] = values
        for place, heading in enumerate(headings):
            if place not in table.places.values():
                free = heading != "" and heading not in frame
                cells = table.sheet.columns[place]
                cells = cells.to_pandas() if hasattr(cells, "to_pandas") else pd.Series(cells)
                frame[heading if free else f"column {place + 1}"] = cells.array[table.rows]
        return pd.DataFrame(frame)

    def write(self, path: AnyPath) -> None:
        """Write the user's table to a new file, in the form in which it came, with the plan."""
        check_new_table(path)
        write_back(self._table, path, self._filled_in())

    def text(self) -> str:
        """The user's table with the plan, as CSV with the table's own separator."""
        headings, cells = updated_columns(self._table, self._filled_in())
        # A dict would drop all but one of the columns that have no heading.
        whole = SimpleNamespace(items=lambda: zip(headings, cells, strict=True))
        return table_text(whole, self._table.delimiter or ",")

    def _filled_in(self) -> dict[str, list[Any]]:
        """The columns to be written, with the user's headings for those that are added.

        The units stay as the user typed them. A table that needs no states is given none.
        """
        table, own = self._table, self._form.added_headings(self._table)
        left_out = ["unit", *["state", "next_state"] * (self._one_state and "state" not in table)]
        return {
            own.get(column, column): values if column in RESULTS else protect(values)
            for column, values in self.columns.items()
            if column not in left_out
        }
