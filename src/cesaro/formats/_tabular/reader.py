"""Reading users' tables as people really save them."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro._util.files import read_text
from cesaro.errors import ModelError
from cesaro.formats._tabular import numerals
from cesaro.formats._tabular.arrow import as_numpy, as_text, columns_of, take
from cesaro.formats._tabular.csv_parser import find_header, heading_key, split_records
from cesaro.formats._tabular.writer import FORMULA

_REALLY = "(actual|real|taken|done|applied|used|corrected|current)"


@dataclass(frozen=True)
class Table:
    """The wanted columns of a table, as trimmed text, without its blank rows.

    Attributes:
        name: The file, or "the table" for a frame.
        lines: The line of the file on which each row starts, or its position in the frame.
        delimiter: What parts the file's cells, or None for a frame.
    """

    name: str
    lines: Ints
    delimiter: str | None
    _cells: dict[str, Any]

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self._cells

    def where(self, row: int) -> str:
        """A row's place, as in ``model.csv, line 7``."""
        return f"{self.name}, {'line' if self.delimiter else 'row'} {self.lines[row]}"

    def error(self, row: int, cause: str) -> ModelError:
        """The error for a fault in one row."""
        return ModelError(f"{self.where(row)}: {cause}")

    def filled(self, column: str) -> Bools:
        """Which rows have something in a column. None do, if an optional column is absent."""
        return _filled(self._cells[column]) if column in self else np.zeros(len(self), bool)

    def cell(self, column: str, row: int) -> str:
        """The text of one cell."""
        return str(self._cells[column][row])

    def text(self, column: str, required: bool = True) -> list[str]:
        """A column's cells. Unless `required`, blank or absent ones come as empty text."""
        if required:
            self._require(column)
        return self._cells[column].to_pylist() if column in self else [""] * len(self)

    def codes(self, column: str) -> tuple[list[str], Ints]:
        """A column's distinct cells in order of appearance, and each row's place among them."""
        self._require(column)
        encoded = self._cells[column].dictionary_encode()
        return encoded.dictionary.to_pylist(), as_numpy(encoded.indices).astype(np.int64)

    def numbers(
        self, column: str, blank: float | None = None, beside: Sequence[str] = ()
    ) -> Floats:
        """A column's finite numbers. A blank cell is an error, unless `blank` gives its value.

        `beside` names other columns of numbers, which may show what the decimal mark is.
        """
        if blank is None:
            self._require(column)
        rows = np.flatnonzero(self.filled(column))
        values = np.full(len(self), blank, np.float64)
        if not len(rows):
            return values
        self._refuse_ambiguous(column, beside)
        cells = take(self._cells[column], rows)
        try:
            values[rows] = as_numpy(pc.replace_substring(cells, ",", ".").cast(pa.float64()))
        except pa.ArrowInvalid:
            encoded = cells.dictionary_encode()
            distinct = np.array([numerals.parse(it) for it in encoded.dictionary.to_pylist()])
            values[rows] = distinct[as_numpy(encoded.indices)]
        for row in rows[~np.isfinite(values[rows])][:1]:
            raise self.error(row, f"{column} is {self.cell(column, row)!r:.60}, not a number")
        return values

    def merged(self, *columns: str) -> "Table":
        """The table in which a blank stands for the cell above, as a merged cell is saved.

        A cell reaches down only until one in an earlier of these columns changes.
        """
        cells, rows = dict(self._cells), np.arange(len(self))
        opens = rows == 0
        for column in columns:
            if not (filled := self.filled(column)).all():
                above = np.maximum.accumulate(np.where(filled | opens, rows, 0))
                cells[column] = take(cells[column], above)
            opens[1:] |= np.diff(as_numpy(cells[column].dictionary_encode().indices)) != 0
        return replace(self, _cells=cells)

    def _require(self, column: str) -> None:
        for row in np.flatnonzero(~self.filled(column))[:1]:
            raise self.error(row, f"{column} is blank")

    def _refuse_ambiguous(self, column: str, beside: Sequence[str]) -> None:
        """Take 1,250 or 1.250 for a decimal only where the table's other numbers bear that out."""
        for mark in "," if self.delimiter in (",", None) else ",.":
            doubtful = pc.match_substring_regex(self._cells[column], numerals.ambiguous(mark))
            if doubtful.true_count and self._decimal_marks(column, *beside) != {mark}:
                row = int(as_numpy(pc.indices_nonzero(doubtful))[0])
                cell = self.cell(column, row)
                raise self.error(
                    row,
                    f"{column} is {cell!r}, which may be a decimal or thousands; "
                    f"write {re.sub(r'(?<=[.,]...)', '0', cell)} or {cell.replace(mark, '')}",
                )

    def _decimal_marks(self, *columns: str) -> set[str]:
        """Labels tell nothing: a field may be called 1.1, and a season 01.03.2027."""
        seen = {
            mark
            for mark in ",."
            for column in columns
            if pc.match_substring_regex(self._cells[column], numerals.decimal(mark)).true_count
        }
        return seen or {"," if self.delimiter == ";" else "."}


def read_table(
    source: Any,
    columns: Sequence[str],
    optional: Sequence[str] = (),
    encoding: str = "utf-8",
    watched: Sequence[str] = (),
) -> Table:
    """Read some columns of a CSV file, a data frame, a dict of columns or a list of dicts.

    The header may come under a title, in any case, order and spacing, and other columns are
    ignored. Cells may be parted by commas, semicolons, tabs or bars. There must be a row.
    An optional column that is `watched` may be absent only if no other heading holds its name, as
    "action taken" does: to ignore that one would change the answer. Nor may it have such a rival.
    """
    delimiter = None
    if isinstance(source, str | PathLike):
        name = str(source)
        text = read_text(source, encoding)
        delimiter, header, line, body = find_header(name, text, columns)
        places = _match(f"{name}, line {line}", header, columns, optional, watched)
        every, lines = split_records(name, body, delimiter, len(header), line + 1)
        cells = {column: _unguarded(_tidy(every[place])) for column, place in places.items()}
    else:
        name = "the table"
        header, given = columns_of(source)
        places = _match(name, header, columns, optional, watched)
        cells = {column: _tidy(as_text(given[place])) for column, place in places.items()}
        if len({len(it) for it in cells.values()}) > 1:
            raise ModelError("the table's columns differ in length")
        lines = np.arange(len(cells[columns[0]]))
    used = np.flatnonzero(np.logical_or.reduce([_filled(it) for it in cells.values()]))
    if not len(used):
        raise ModelError(f"{name} has no rows below its header")
    return Table(name, lines[used], delimiter, {key: take(it, used) for key, it in cells.items()})


def clean(label: str) -> str:
    """A label as `read_table` would give it back."""
    return unicodedata.normalize("NFC", label.strip()).replace("\r\n", "\n").replace("\r", "\n")


def _filled(cells: Any) -> Bools:
    return as_numpy(pc.binary_length(cells)) > 0  # type: ignore[no-any-return]


def _tidy(cells: Any) -> Any:
    cells = pc.utf8_trim_whitespace(cells)
    if not pc.string_is_ascii(cells).false_count:
        return cells
    encoded = cells.dictionary_encode()
    typed = encoded.dictionary.to_pylist()
    cleaned = list(map(clean, typed))
    return cells if cleaned == typed else pa.array(cleaned, pa.string()).take(encoded.indices)


def _unguarded(cells: Any) -> Any:
    if not pc.starts_with(cells, "'").true_count:
        return cells
    return pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")


def _match(
    where: str,
    header: Sequence[object],
    columns: Sequence[str],
    optional: Sequence[str],
    watched: Sequence[str],
) -> dict[str, int]:
    """The place in the header of each wanted column."""
    keys, wanted = (
        [heading_key(it) for it in header],
        {heading_key(it): it for it in (*columns, *optional)},
    )
    others = {key: str(it) for key, it in zip(keys, header, strict=True) if key not in wanted}
    for key, column in wanted.items():
        if keys.count(key) > 1:
            raise ModelError(f"{where}: the column {column!r} is there twice")
        if key in keys:
            for rival in others if column in watched else ():
                if re.fullmatch(f"{_REALLY}{key}|{key}{_REALLY}", rival):
                    raise ModelError(
                        f"{where}: {others[rival]!r:.60} would be ignored; move what it says into "
                        f"the column {column!r}, and delete it"
                    )
            continue
        near = difflib.get_close_matches(key, others, 1, 0.5 if column in columns else 0.9)
        if column in watched:
            word = re.compile(rf"(?<![a-z]){key}(?![a-z])", re.IGNORECASE)
            near += [it for it in others if word.search(others[it]) and not it.startswith("next")]
        if near or column in columns:
            hint = f"is {others[near[0]]!r:.60} meant for it?" if near else None
            if column == "reward" and any("cost" in it for it in others):
                hint = "put each cost under that heading with a minus sign, to be maximized"
            hint = hint or f"the header needs {', '.join(columns)}"
            raise ModelError(f"{where}: there is no column {column!r}; {hint}")
    return {column: keys.index(key) for key, column in wanted.items() if key in keys}
