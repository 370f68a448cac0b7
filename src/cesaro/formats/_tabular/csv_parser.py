"""Reading a CSV file: finding its header and separator, and splitting its rows with Arrow."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cesaro._util.arrays import Ints
from cesaro._util.files import MAX_ROWS, AnyPath, read_text
from cesaro.errors import ModelError
from cesaro.formats._tabular.sheet import TITLE_LINES, Sheet, header_score

_DELIMITERS = ",;\t|"
_SPARE_CELLS = 10**7


def read_csv(path: AnyPath, wanted: Sequence[str], encoding: str) -> Sheet:
    """A CSV file, whose header is the line with most of the `wanted` headings."""
    if Path(path).suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise ModelError(f"{path} is a kind of workbook that is not read; save it as .xlsx or CSV")
    top = read_text(path, encoding).split("\n", TITLE_LINES)

    def rank(candidate: tuple[int, str, list[str]]) -> tuple[int, bool, int, int]:
        line, _, cells = candidate
        score = header_score(cells, wanted)
        return -score, not score and sum(map(bool, cells)) < 2, line, -len(cells)

    line, delimiter, header = min(
        (
            (line, delimiter, _cells_of(content[: csv.field_size_limit()], delimiter))
            for line, content in enumerate(top[:TITLE_LINES], 1)
            for delimiter in _DELIMITERS
        ),
        key=rank,
    )
    name = str(path)
    try:
        columns, lines = _split_rows(name, "\n".join(top[line:]), delimiter, header, line + 1)
    except ModelError:
        if header_score(header, wanted) or not wanted:
            raise
        raise ModelError(f"{name} has no header with the columns {', '.join(wanted)}") from None
    return Sheet(name, header, columns, lines, Path(path), line, delimiter)


def _cells_of(record: str, delimiter: str) -> list[str]:
    return next(csv.reader([record], delimiter=delimiter, skipinitialspace=True), [])


def _split_rows(
    name: str, body: str, delimiter: str, header: list[str], first: int
) -> tuple[list[Any], Ints]:
    """Every column of the rows below the header, and the line on which each row starts."""
    width = max(len(header), 1)
    if (n_lines := body.count("\n")) > MAX_ROWS:
        raise ModelError(f"{name} has {n_lines:,} lines; the limit is {MAX_ROWS:,}")
    if width * n_lines > 10 * len(body) + _SPARE_CELLS:
        raise ModelError(f"{name} has a header of {width:,} columns, far more than its rows hold")
    if ' "' in body:  # Arrow takes a quote as one only if it is a cell's first character.
        body = re.sub(f'(?<![^{delimiter}\n]) *("[^"]*(?:""[^"]*)*")', r"\1", body)
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    # A last row of blanks comes through only if no quote is left open.
    data = f"{body}\n{delimiter * width}\n".encode()
    names = [str(place) for place in range(width)]
    parsed = pyarrow.csv.read_csv(
        pa.py_buffer(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    every = [column.combine_chunks() for column in parsed.columns]
    count = len(parsed) + len(ragged)
    regular = np.delete(np.arange(count), list(ragged))
    heights = np.ones(count, np.int64)
    if '"' in body:
        heights[regular] += sum(pc.count_substring(it, "\n").to_numpy() for it in every)
        heights[list(ragged)] += np.array([it.count("\n") for it in ragged.values()], np.int64)
    lines = first + np.cumsum(heights) - heights
    if ragged.pop(count - 1, None) != delimiter * width:
        raise ModelError(f"{name}, line {lines[-1]}: a quote is opened and never closed")
    padded = {
        row: _fit_to_header(f"{name}, line {lines[row]}", record, delimiter, width)
        for row, record in ragged.items()
        if record.strip() and not re.fullmatch(f"#[^{delimiter}]*", record)
    }
    if not padded:
        return every, lines[regular]
    rows = np.append(regular, list(padded))
    extra = [pa.array(cells, pa.string()) for cells in zip(*padded.values(), strict=True)]
    order = np.argsort(rows)
    whole = [pa.concat_arrays(parts).take(order) for parts in zip(every, extra, strict=True)]
    return whole, lines[rows[order]]


def _fit_to_header(where: str, record: str, delimiter: str, width: int) -> list[str]:
    """The cells of a row that leaves out blank cells at its end, or has some to spare."""
    try:
        cells = _cells_of(record, delimiter)
    except csv.Error as error:
        raise ModelError(f"{where}: {error}") from None
    if "".join(cells[width:]).strip():
        raise ModelError(
            f"{where}: there are {len(cells)} cells, but the header has {width}; "
            f"a cell that holds {delimiter!r} needs quotes around it"
        )
    return (cells + [""] * width)[:width]
