"""Finding the header of a CSV text, and splitting the rest into cells."""

import csv
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cesaro._util.arrays import Ints
from cesaro._util.files import MAX_ROWS
from cesaro.errors import ModelError
from cesaro.formats._tabular.arrow import as_numpy

_DELIMITERS = ",;\t|"
_TITLE_LINES = 100
_SPARE_CELLS = 10**7


def heading_key(heading: object) -> str:
    """What is left of a heading without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(heading)).casefold()


def find_header(name: str, text: str, columns: Sequence[str]) -> tuple[str, list[str], int, str]:
    """The delimiter, cells and number of the line that names most columns, and what follows."""
    wanted, top = set(map(heading_key, columns)), text.split("\n", _TITLE_LINES)
    _, line, delimiter, header = min(
        (
            (-len(wanted.intersection(map(heading_key, cells))), line, delimiter, cells)
            for line, content in enumerate(top[:_TITLE_LINES], 1)
            for delimiter in _DELIMITERS
            for cells in [_cells_of(content[: csv.field_size_limit()], delimiter)]
        ),
        key=lambda candidate: (*candidate[:2], -len(candidate[3])),
    )
    if wanted.isdisjoint(map(heading_key, header)):
        raise ModelError(f"{name} has no header with the columns {', '.join(columns)}")
    return delimiter, header, line, "\n".join(top[line:])


def _cells_of(record: str, delimiter: str) -> list[str]:
    return next(csv.reader([record], delimiter=delimiter, skipinitialspace=True), [])


def split_records(
    name: str, body: str, delimiter: str, width: int, first: int
) -> tuple[list[Any], Ints]:
    """Every column of the rows below the header, and the line on which each row starts."""
    if (n_lines := body.count("\n")) > MAX_ROWS:
        raise ModelError(f"{name} has {n_lines:,} lines; the limit is {MAX_ROWS:,}")
    if width * n_lines > 10 * len(body) + _SPARE_CELLS:
        raise ModelError(f"{name} has a header of {width:,} columns, far more than its rows hold")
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
        heights[regular] += sum(as_numpy(pc.count_substring(it, "\n")) for it in every)
        heights[list(ragged)] += np.array([it.count("\n") for it in ragged.values()], np.int64)
    lines = first + np.cumsum(heights) - heights
    if ragged.pop(count - 1, None) != delimiter * width:
        raise ModelError(f"{name}, line {lines[-1]}: a quote is opened and never closed")
    mended = {
        row: _mend(f"{name}, line {lines[row]}", record, delimiter, width)
        for row, record in ragged.items()
        if record.strip() and not re.fullmatch(f"#[^{delimiter}]*", record)
    }
    if not mended:
        return every, lines[regular]
    rows = np.append(regular, list(mended))
    extra = [pa.array(cells, pa.string()) for cells in zip(*mended.values(), strict=True)]
    order = np.argsort(rows)
    whole = [pa.concat_arrays(parts).take(order) for parts in zip(every, extra, strict=True)]
    return whole, lines[rows[order]]


def _mend(where: str, record: str, delimiter: str, width: int) -> list[str]:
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
