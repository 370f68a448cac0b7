"""Reading and writing Excel workbooks (.xlsx), through openpyxl."""

import datetime
import math
import warnings
import zipfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cesaro._util.files import AnyPath, existing, replacing
from cesaro._util.labels import MISSING
from cesaro.errors import ModelError, unknown
from cesaro.formats._tabular.sheet import TITLE_LINES, Sheet, header_score

MAX_UNPACKED = 3 * 10**8
"""The largest workbook that is read, in unpacked bytes: about a million rows of five cells."""
UNCOMPUTED = "#FORMULA!"
"""Stands for a formula whose value the workbook does not hold."""
_MAX_ROWS, _MAX_TEXT = 2**20, 2**15 - 1  # Excel's own limits.

_Grid = dict[int, dict[int, str]]
"""The text of the cells that have any, by row and then column, both counted from 1."""


def is_workbook(path: AnyPath) -> bool:
    """Whether a file's name is that of a workbook."""
    return Path(path).suffix.lower() in (".xlsx", ".xlsm")


def read_workbook(path: AnyPath, wanted: Sequence[str], worksheet: str | None) -> Sheet:
    """The named sheet, or else the one visible sheet with most of the `wanted` headings."""
    book = _open(path, values=True)
    names = [it.title for it in book.worksheets]
    if worksheet is not None and worksheet not in names:
        raise unknown(f"sheet of {path}", worksheet, names)
    grids = {name: grid for name in names if (grid := _grid(book[name]))}
    headers = {
        name: _header_row(grid, wanted)
        for name, grid in grids.items()
        if (name == worksheet if worksheet else book[name].sheet_state == "visible")
    }
    if not headers:
        raise ModelError(f"{path} is empty")
    best = max(score for score, _ in headers.values())
    chosen, *rivals = (name for name, (score, _) in headers.items() if score == best)
    if rivals and best:
        raise ModelError(
            f"{path}: the sheets {chosen!r} and {rivals[0]!r} both have the columns; "
            "choose one with sheet=NAME"
        )
    grid, top = grids[chosen], headers[chosen][1]
    _mark_uncomputed(path, book[chosen], grid)
    width = max(map(max, grid.values()))
    rows = sorted(row for row in grid if row > top and not _is_remark(grid[row]))
    if width * len(rows) > MAX_UNPACKED // 10:
        raise ModelError(f"{path} has {width:,} columns, far more than its rows hold")
    places = range(1, width + 1)
    return Sheet(
        str(path),
        [grid[top].get(place, "") for place in places],
        [pa.array([grid[row].get(place, "") for row in rows], pa.string()) for place in places],
        np.array(rows, np.int64),
        Path(path),
        top,
        worksheet=chosen,
        other_worksheets=tuple(name for name in grids if name != chosen and not worksheet),
    )


def _open(path: AnyPath, values: bool, stream: bool = False) -> Any:
    """A workbook, with the saved values of its formulas or with the formulas themselves."""
    import openpyxl

    file = existing(path)
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_UNPACKED:
            with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions.
                return openpyxl.load_workbook(file, read_only=stream, data_only=values)
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise ModelError(
            f"{path} is not an .xlsx workbook, or is damaged or has a password ({error})"
        ) from None
    raise ModelError(f"{path} unpacks to {size:,} bytes, past {MAX_UNPACKED:,}; save it as CSV")


def _grid(worksheet: Any) -> _Grid:
    """A sheet's text. A cell that is merged over several rows stands in each of them."""
    grid: _Grid = {}
    # iter_rows would create every empty cell up to the last one that has a style.
    for (row, column), cell in worksheet._cells.items():
        if cell.value is not None and (text := _text(cell)):
            grid.setdefault(row, {})[column] = text
    for area in worksheet.merged_cells.ranges:
        if text := grid.get(area.min_row, {}).get(area.min_col, ""):
            for row in grid.keys() & range(area.min_row, area.max_row + 1):
                grid[row][area.min_col] = text
    return grid


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return f"'{value}" if value in MISSING and cell.quotePrefix else value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def _header_row(grid: _Grid, wanted: Sequence[str]) -> tuple[int, int]:
    """The `header_score` and the number of the header's row."""
    scores = {row: header_score(grid[row].values(), wanted) for row in sorted(grid)[:TITLE_LINES]}
    top = max(scores, key=lambda row: (scores[row], len(grid[row]) > 1))
    return scores[top], top


def _is_remark(cells: dict[int, str]) -> bool:
    return len(cells) == 1 and cells.get(1, "").startswith("# ")


def _mark_uncomputed(path: AnyPath, worksheet: Any, grid: _Grid) -> None:
    """Keep a formula that no spreadsheet has computed from passing for a blank cell."""
    empty = {at for at, it in worksheet._cells.items() if it.value is None and it.data_type == "n"}
    if not empty:
        return
    book = _open(path, values=False, stream=True)
    formulas = book[worksheet.title]
    formulas.reset_dimensions()
    for cells in formulas.iter_rows():
        for cell in cells:
            if cell.data_type == "f" and (cell.row, cell.column) in empty:
                grid.setdefault(cell.row, {})[cell.column] = UNCOMPUTED
    book.close()


def write_workbook(path: AnyPath, headings: Sequence[str], columns: Sequence[list[Any]]) -> None:
    """Write a workbook of one sheet, whole or not at all."""
    import openpyxl

    if columns and len(columns[0]) >= _MAX_ROWS:
        raise ModelError(f"{len(columns[0]):,} rows are more than a workbook holds; save as .csv")
    book = openpyxl.Workbook()
    book.active.freeze_panes = "A2"
    for place, (heading, values) in enumerate(zip(headings, columns, strict=True), 1):
        for row, value in enumerate([heading, *values], 1):
            if value is not None:
                _put(book.active.cell(row, place), value)
        letter = openpyxl.utils.get_column_letter(place)
        book.active.column_dimensions[letter].width = max(len(heading) + 2, 12)
    with replacing(path) as file:
        book.save(file)


def edit_workbook(
    sheet: Sheet, path: AnyPath, cells: Mapping[tuple[int, int], Any], frozen: Collection[int]
) -> None:
    """Write a copy of a sheet's workbook, with new values in some cells, by (row, column).

    Styles, formulas and other sheets stay. But openpyxl cannot keep a formula's saved value, so in
    the `frozen` columns, which must be readable at once, that value takes the formula's place.
    """
    book, saved = _open(sheet.name, values=False), _open(sheet.name, values=True)
    worksheet = book[sheet.worksheet]
    for (row, column), cell in worksheet._cells.items():
        value = saved[sheet.worksheet].cell(row, column).value
        if cell.data_type == "f" and column in frozen and value is not None:
            _put(cell, value)
    for area in list(worksheet.merged_cells.ranges):
        if not cells.keys().isdisjoint(area.cells):
            worksheet.unmerge_cells(area.coord)
            for at in area.left[1:]:
                _put(worksheet.cell(*at), saved[sheet.worksheet].cell(*area.left[0]).value)
    for at, value in cells.items():
        _put(worksheet.cell(*at), value)
    with replacing(path) as file:
        book.save(file)


def _put(cell: Any, value: Any) -> None:
    """Set a cell so that text is never a formula, and a float keeps all of its 17 digits."""
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if isinstance(value, float) and math.isfinite(value):
        cell.value, cell.data_type = repr(value), "n"
    elif isinstance(value, str | float):
        if len(text := str(value)) > _MAX_TEXT or ILLEGAL_CHARACTERS_RE.search(text):
            raise ModelError(f"a workbook cannot hold the text {text!r:.60}; save as .csv")
        cell.value, cell.data_type = text, "s"
    else:
        cell.value = value
