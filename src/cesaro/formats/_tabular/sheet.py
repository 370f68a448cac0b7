"""A table as it came, before any column has a meaning, and the search for its header."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cesaro._util.arrays import Ints

TITLE_LINES = 100
"""The header must be among this many first lines."""


@dataclass(frozen=True)
class Sheet:
    """Every column of a CSV file, a worksheet or a table in memory.

    Attributes:
        name: What messages call the table.
        headings: The user's heading of each column.
        columns: The cells below each heading: Arrow text for a file, else the caller's values.
        lines: The line or row of the file on which each row starts, or its position in a frame.
        path: The file, or None for a table in memory.
        header_line: The line or row of the header, counted from 1.
        delimiter: The separator of a CSV file.
        worksheet: The name of a workbook's sheet.
        other_worksheets: The workbook's other sheets that are not empty.
    """

    name: str
    headings: list[str]
    columns: list[Any]
    lines: Ints
    path: Path | None = None
    header_line: int = 0
    delimiter: str | None = None
    worksheet: str | None = None
    other_worksheets: tuple[str, ...] = ()

    def where(self, line: int | None = None) -> str:
        """A line's place, as in ``model.csv, line 7``; by default the header's."""
        if line is None and not self.path:
            return self.name
        number = self.header_line if line is None else line
        return f"{self.name}, {'line' if self.delimiter else 'row'} {number}"


def heading_key(heading: object) -> str:
    """A heading without its case, accents, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", str(heading))).casefold()


def header_score(cells: Iterable[str], wanted: Sequence[str]) -> int:
    """How many of the `wanted` headings a row holds. The header is the first row with most."""
    return len(set(map(heading_key, wanted)).intersection(map(heading_key, cells)))
