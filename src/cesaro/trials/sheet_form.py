"""The headings and the separator of the user's sheets, which a trial keeps from call to call."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict

from cesaro._util.files import AnyPath
from cesaro._util.labels import clean
from cesaro.errors import ModelError
from cesaro.formats._tabular.frames import as_text
from cesaro.formats._tabular.headings import Columns, find_heading, how_to_choose, parse_columns
from cesaro.formats._tabular.reader import Table, read_sheet, read_table
from cesaro.formats._tabular.sheet import Sheet, heading_key
from cesaro.formats._tabular.writer import write_table
from cesaro.trials._storage import database

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = "unit", "season", "cohort", "state", "action", "reward", "next_state"
_COLUMN_KEYS = frozenset(map(heading_key, _COLUMNS))
_IGNORED = ""


class Reading(TypedDict):
    """How to read a table; see `Trial`."""

    encoding: str
    columns: Columns
    sheet: str | None


class SheetForm:
    """Reads and writes tables under the headings that the user has named so far.

    Args:
        connection: The trial's file, or None for a trial that is yet to be made.

    Attributes:
        named: The headings that the user named for the table that was read last, by column.
    """

    def __init__(self, connection: sqlite3.Connection | None = None) -> None:
        self.named: dict[str, str] = {}
        self._meanings: dict[str, tuple[str, str]] = {}
        self._separator, self._last_batch = ",", 0
        self._new_rows: list[tuple[str, tuple[str | None, ...]]] = []
        if connection:
            for row in connection.execute("SELECT heading, meaning FROM headings ORDER BY id"):
                self._apply(*row)
            for (separator,) in connection.execute("SELECT separator FROM separators ORDER BY id"):
                self._separator = separator
            self._last_batch = _last_batch(connection)

    @classmethod
    def of(cls, path: Path) -> Self:
        """The form of the trial in a file."""
        with database.opened(path) as connection:
            return cls(connection)

    def headings(self, column: str) -> list[str]:
        """The user's headings for a column, oldest first."""
        return [heading for heading, meaning in self._meanings.values() if meaning == column]

    def read(
        self,
        source: Any,
        required: Sequence[str],
        optional: Sequence[str] = (),
        watched: Sequence[str] = (),
        to_add: Sequence[str] = (),
        *,
        encoding: str = "utf-8",
        columns: Columns = None,
        sheet: str | None = None,
    ) -> Table:
        """As `read_table`, but earlier headings hold where `columns` says nothing else.

        The table need not have the headings named for the columns `to_add`.
        """
        self.named, ignored = parse_columns(columns, (*required, *optional))
        wanted: list[str] = []
        for column in required:
            named = self.named.get(column)
            wanted += [named] if named else [column, *self.headings(column)]
        whole = read_sheet(source, wanted, encoding, sheet)
        places = {it: find_heading(whole, it, True) for it in (*self.named.values(), *ignored)}
        given = {
            column: heading
            for column, heading in self.named.items()
            if column not in to_add or places[heading] is not None
        }
        recalled = {
            column: heading
            for column in (*required, *optional)
            if column not in given and (heading := self._recall(whole, column, {*places.values()}))
        }
        passed_over = {
            f"#{place + 1}": None  # By its place, as its heading may be a column's name.
            for place, heading in enumerate(whole.headings)
            if place in map(places.get, ignored) or self._meaning(heading) == _IGNORED
        }
        chosen = passed_over | given | recalled
        table = read_table(whole, required, optional, watched=watched, columns=chosen)
        for column in (it for it in watched if it in recalled):
            table.refuse_rivals(column)
        self._learn(
            table, [it if (at := places[it]) is None else whole.headings[at] for it in ignored]
        )
        return table

    def declare(self, columns: Columns, in_table: Sequence[str]) -> Columns:
        """Keep the headings that `columns` names for later tables, and return the rest of it.

        The rest is for the table at hand, which has the columns `in_table`, if there is one.
        """
        named, ignored = parse_columns(columns, _COLUMNS)
        for column in (it for it in named if it not in in_table):
            if heading_key(named[column]) in _COLUMN_KEYS - {heading_key(column)}:
                raise ModelError(
                    f"{named[column]!r} is the name of another column, so it cannot be kept for "
                    f"{column!r}. Name it with each table that has it"
                )
            self._note([], named[column], column)
        if not in_table:
            self._ignore([], ignored)
        return {it: named[it] for it in in_table if it in named} | dict.fromkeys(ignored)

    def added_headings(self, table: Table) -> dict[str, str]:
        """The user's heading for each column that a table lacks, if it has none like it."""
        taken = set(map(heading_key, table.sheet.headings))
        own = self._first_headings() | self.named
        return {
            column: heading
            for column, heading in own.items()
            if column not in table and heading_key(heading) not in taken
        }

    def write(self, frame: "pd.DataFrame", path: AnyPath) -> None:
        """Write a table of the trial's own with the user's headings and separator."""
        own = {column: it for column, it in self._first_headings().items() if it not in frame}
        separator = None if Path(path).suffix.lower() == ".tsv" else self._separator
        write_table(path, frame.rename(columns=own), separator)

    def save(self, connection: sqlite3.Connection, command: str, source: str = "") -> None:
        """Store what is new, in the batch that the command has begun, or else in one of its own."""
        batch = _last_batch(connection)
        if self._new_rows and batch == self._last_batch:
            batch = database.start_batch(connection, command, source)
        for table, row in self._new_rows:
            connection.execute(f"INSERT INTO {table} VALUES (NULL, {batch}{', ?' * len(row)})", row)

    def _first_headings(self) -> dict[str, str]:
        return {column: heading for column in _COLUMNS for heading in self.headings(column)[:1]}

    def _recall(self, sheet: Sheet, column: str, taken: set[int | None]) -> str | None:
        """The earlier heading under which a sheet has a column, unless it has the usual one.

        Of several such columns, blank ones give way, and those that disagree are refused.
        """
        if not (earlier := self.headings(column)):
            return None
        found = [
            (heading, as_text(sheet.columns[place]))
            for heading in (column, *earlier)
            if (place := find_heading(sheet, heading, True, taken)) is not None
        ]
        filled = [it for it in found if _has_text(it[1])] or found
        for heading, cells in filled[1:]:
            if not cells.equals(filled[0][1]):
                raise ModelError(
                    f"{sheet.where()}: {heading!r:.60} has stood for the column {column!r} before, "
                    f"but differs from {filled[0][0]!r:.60}. {how_to_choose(column, heading)}"
                )
        return filled[0][0] if filled and filled[0][0] != column else None

    def _learn(self, table: Table, ignored: list[str]) -> None:
        sheet = table.sheet
        for column, heading in self.named.items():
            # A choice between two columns, as of "action taken" over "action", is not a new name.
            key = heading_key(column)
            usual = (at for at, it in enumerate(sheet.headings) if heading_key(it) == key)
            if not any(_has_text(as_text(sheet.columns[at])) for at in usual):
                own = sheet.headings[table.places[column]] if column in table else heading
                self._note(sheet.headings, own, column)
        self._ignore(sheet.headings, ignored)
        if sheet.delimiter not in (None, self._separator) and len(sheet.headings) > 1:
            self._new_rows.append(("separators", (sheet.delimiter,)))

    def _ignore(self, headings: Sequence[str], ignored: list[str]) -> None:
        for heading in ignored:
            # One that was in use is only forgotten, so that later tables get a warning about it.
            self._note(headings, heading, None if self._meaning(heading) else _IGNORED)

    def _note(self, headings: Sequence[str], heading: str, meaning: str | None) -> None:
        """Keep a heading's meaning, if the heading tells its column from all other `headings`."""
        key = heading_key(heading)
        is_shared = key in _COLUMN_KEYS or list(map(heading_key, headings)).count(key) > 1
        if key and not is_shared and meaning != self._meaning(heading):
            self._apply(clean(heading), meaning)
            self._new_rows.append(("headings", (clean(heading), meaning)))

    def _apply(self, heading: str, meaning: str | None) -> None:
        self._meanings.pop(heading_key(heading), None)
        if meaning is not None:
            self._meanings[heading_key(heading)] = heading, meaning

    def _meaning(self, heading: str) -> str | None:
        return self._meanings.get(heading_key(heading), (None, None))[1]


def _has_text(cells: Any) -> bool:
    return any(map(clean, cells.unique().to_pylist()))


def _last_batch(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT max(batch) FROM batches").fetchone()[0])
