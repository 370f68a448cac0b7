"""Writing tables as CSV or as workbooks, in which users' text stays text."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cesaro._util.files import AnyPath, replacing
from cesaro._util.labels import MISSING
from cesaro.formats._tabular.frames import as_arrow, columns_of, is_number
from cesaro.formats._tabular.reader import FORMULA, Table
from cesaro.formats._tabular.workbook import edit_workbook, is_workbook, write_workbook


def table_text(columns: Any, delimiter: str = ",") -> str:
    """A data frame, a dict of columns or a list of dicts as CSV.

    Numbers keep every digit, with a decimal comma between semicolons. NaN or None is a blank
    cell. Text that a spreadsheet would run as a formula gets a leading apostrophe, which
    `read_table` takes off again.
    """
    return _csv(*columns_of(columns), delimiter)


def write_table(path: AnyPath, columns: Any, delimiter: str | None = None) -> None:
    """Write a workbook or `table_text`, as the suffix says, whole or not at all."""
    _write(path, *columns_of(columns), delimiter)


def protect(labels: Sequence[str]) -> list[str]:
    """Put an apostrophe before labels such as ``NA``, which would be read as missing values."""
    return [f"'{it}" if it.lstrip("'") in MISSING else it for it in labels]


def updated_columns(
    table: Table, changes: Mapping[str, Sequence[Any]]
) -> tuple[list[str], list[Any]]:
    """The headings and columns of the user's whole table, with some columns set or appended.

    `changes` has one value for each row of `table`, under the column's name in `read_table`.
    """
    headings = list(table.sheet.headings)
    columns = [as_arrow(it).take(table.rows) for it in table.sheet.columns]
    for column, place in _places(table, changes).items():
        if place == len(headings):
            headings.append(column)
        columns[place : place + 1] = [changes[column]]
    return headings, columns


def write_back(table: Table, path: AnyPath, changes: Mapping[str, Sequence[Any]]) -> None:
    """Write `updated_columns` in the form in which the table came.

    A workbook keeps its styles, titles and other sheets, and a CSV file its separator.
    """
    sheet = table.sheet
    if not (sheet.worksheet and is_workbook(path)):
        delimiter = None if Path(path).suffix.lower() == ".tsv" else sheet.delimiter
        _write(path, *updated_columns(table, changes), delimiter)
        return
    cells: dict[tuple[int, int], Any] = {}
    for column, place in _places(table, changes).items():
        if column not in table:
            cells[sheet.header_line, place + 1] = column
        values = as_arrow(changes[column]).to_pylist()
        for row, (line, value) in enumerate(zip(table.lines.tolist(), values, strict=True)):
            text = "" if value is None else str(value)
            if column not in table or table.cell(column, row) != text:
                cells[line, place + 1] = value
    edit_workbook(sheet, path, cells, {place + 1 for place in table.places.values()})


def _places(table: Table, changes: Mapping[str, Any]) -> dict[str, int]:
    """The index of each changed column. New ones follow the user's last."""
    new = [column for column in changes if column not in table]
    places = table.places | {it: at for at, it in enumerate(new, len(table.sheet.headings))}
    return {column: places[column] for column in changes}


def _write(path: AnyPath, headings: list[Any], columns: list[Any], delimiter: str | None) -> None:
    if is_workbook(path):
        write_workbook(path, list(map(str, headings)), [as_arrow(it).to_pylist() for it in columns])
        return
    usual = "\t" if Path(path).suffix.lower() == ".tsv" else ","
    text = _csv(headings, columns, delimiter or usual)
    with replacing(path) as file:
        # Excel takes a file for UTF-8 only if it has a byte-order mark.
        file.write(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _csv(headings: list[Any], columns: list[Any], delimiter: str) -> str:
    header = delimiter.join(_csv_cells(map(str, headings), delimiter).to_pylist())
    rows = pc.binary_join_element_wise(*(_csv_cells(it, delimiter) for it in columns), delimiter)
    return "\n".join([header, *rows.to_pylist(), ""])


def _csv_cells(values: Any, delimiter: str) -> Any:
    """A column as CSV cells, in which no text can start a formula."""
    array = as_arrow(values)
    cells = array.cast(pa.string()).fill_null("")
    if is_number(array):
        return pc.replace_substring(cells, ".", ",") if delimiter == ";" else cells
    protected = pc.replace_substring_regex(cells, rf"^\s*({FORMULA})", r"'\1")
    cells = pc.if_else(pc.match_substring_regex(cells, r"^-\d+([.,]\d+)?$"), cells, protected)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    # Another locale's spreadsheet may split at a semicolon or a tab, and run what follows.
    return pc.if_else(pc.match_substring_regex(cells, f'[{delimiter};\t\r\n"]'), quoted, cells)
