"""The one reader of users' tables: CSV files, workbooks and data frames."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cesaro._util import numerals
from cesaro._util.arrays import Bools, Floats, Ints
from cesaro._util.labels import MISSING, canonical, clean, is_rounded, loose, match
from cesaro.errors import ModelError
from cesaro.formats._tabular import headings
from cesaro.formats._tabular.csv_parser import read_csv
from cesaro.formats._tabular.frames import as_text, read_frame
from cesaro.formats._tabular.sheet import Sheet
from cesaro.formats._tabular.workbook import UNCOMPUTED, is_workbook, read_workbook
from cesaro.formats.loss import warn_of_loss

FORMULA = r"'*[=+\-@]"
"""How a cell starts that a spreadsheet would run, or that has a protecting apostrophe already."""

_ERRORS = ("#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", UNCOMPUTED)
_NO_ACTION = frozenset({"None", "-", "\u2013", "\u2014"})
"""In a column of actions, these name the action of doing nothing."""
_FLAGS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y", "x", "vrai", "oui", "wahr", "ja"], True),
    **dict.fromkeys(["verdadero", "verdadeiro", "vero", "waar", "si", "sí", "sim"], True),
    **dict.fromkeys(["0", "false", "f", "no", "n", "faux", "non", "falsch", "nein"], False),
    **dict.fromkeys(["falso", "onwaar", "nee", "não", ""], False),
    **dict.fromkeys(["tak", "prawda", "да", "истина", "sant", "sand", "tosi", "✓", "✔"], True),
    **dict.fromkeys(["nie", "fałsz", "нет", "ложь", "falskt", "falsk", "epätosi", "nej"], False),
}


@dataclass(frozen=True)
class Table:
    """The wanted columns of a table, as trimmed text, without its blank rows.

    A cell that holds a missing value, such as ``NA``, counts as blank.

    Attributes:
        sheet: The whole table as it came.
        rows: The index in `sheet` of each row.
        places: The index in `sheet` of each wanted column that is there.
    """

    sheet: Sheet
    rows: Ints
    places: dict[str, int]
    _unused_places: list[int]
    _cells: dict[str, Any]
    _missing: dict[str, Bools]

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return column in self._cells

    @property
    def name(self) -> str:
        """The file, or "the table" for a frame."""
        return self.sheet.name

    @property
    def delimiter(self) -> str | None:
        """The separator of a CSV file, or None for a workbook or a frame."""
        return self.sheet.delimiter

    @property
    def lines(self) -> Ints:
        """The line of the file on which each row starts, or its position in the frame."""
        return self.sheet.lines[self.rows]

    def where(self, row: int) -> str:
        """A row's place, as in ``model.csv, line 7``."""
        return self.sheet.where(self.sheet.lines[self.rows[row]])

    def error(self, row: int, cause: str) -> ModelError:
        """The error for a fault in one row."""
        return ModelError(f"{self.where(row)}: {cause}")

    def filled(self, column: str) -> Bools:
        """Which rows have a value in a column. None do, if an optional column is absent."""
        if column not in self:
            return np.zeros(len(self), bool)
        return _has_text(self._cells[column]) & ~self._missing[column]

    def cell(self, column: str, row: int) -> str:
        """The text of one cell."""
        return str(self._cells[column][row])

    def text(self, column: str, required: bool = True) -> list[str]:
        """A column's cells. Unless `required`, blank, missing or absent ones come as empty text."""
        if required:
            self._require(column)
        if column not in self:
            return [""] * len(self)
        return list(pc.if_else(self._missing[column], "", self._cells[column]).to_pylist())

    def codes(self, column: str) -> tuple[list[str], Ints]:
        """A column's distinct texts in order of appearance, and each row's index among them."""
        self._require(column)
        return _encode(self._cells[column])

    def labels(self, *columns: str) -> tuple[list[str], list[Ints]]:
        """The distinct labels of some columns, in canonical form, and each column's indices.

        ``1.0`` and ``1`` are one label. A long number that has lost digits is refused.
        """
        known: list[str] = []
        indices = []
        for column in columns:
            texts, codes = self.codes(column)
            for code in (code for code, text in enumerate(texts) if is_rounded(text)):
                raise self.error(
                    int(np.argmax(codes == code)),
                    f"{column} is {texts[code]!r}, a number that has lost its last digits; "
                    "save the column as text",
                )
            own = list(map(canonical, texts))
            new = (it for it, at in zip(own, match(own, known), strict=True) if at < 0)
            known += dict.fromkeys(new)
            indices.append(np.array(match(own, known), np.int64)[codes])
        return known, indices

    def numbers(
        self, column: str, blank: float | None = None, beside: Sequence[str] = ()
    ) -> Floats:
        """A column's finite numbers. A blank cell is an error, unless `blank` gives its value.

        `beside` names other columns of numbers, which may show what the decimal mark is.
        """
        if blank is None:
            self._require(column, "not a number")
        rows = np.flatnonzero(self.filled(column))
        values = np.full(len(self), blank, np.float64)
        if not len(rows):
            return values
        self._refuse_ambiguous(column, beside)
        values[rows] = _parse_numbers(self._cells[column].take(rows))
        for row in rows[~np.isfinite(values[rows])][:1]:
            raise self.error(row, f"{column} is {self.cell(column, row)!r:.60}, not a number")
        return values

    def flags(self, column: str) -> Bools:
        """A column of true and false, 1 and 0, or yes and no. Blank or absent is false."""
        if column not in self:
            return np.zeros(len(self), bool)
        texts, codes = _encode(self._cells[column])
        for code in (code for code, text in enumerate(texts) if loose(text) not in _FLAGS):
            cause = f"{column} is {texts[code]!r:.60}, but should be true or false"
            raise self.error(int(np.argmax(codes == code)), cause)
        return np.array([_FLAGS[loose(text)] for text in texts], bool)[codes]

    def select(self, rows: Ints | Bools) -> Self:
        """The table of some rows, given by index or by a mask."""
        kept = np.arange(len(self))[rows]
        return replace(
            self,
            rows=self.rows[kept],
            _cells={column: cells.take(kept) for column, cells in self._cells.items()},
            _missing={column: mask[kept] for column, mask in self._missing.items()},
        )

    def declaring(self, labels: Iterable[str], *columns: str) -> Self:
        """The table in which declared labels, such as a state called ``NA``, are not missing."""
        missing, declared = dict(self._missing), MISSING.intersection(labels)
        for column in missing.keys() & columns if declared else ():
            missing[column] = missing[column] & ~_is_in(self._cells[column], declared)
        return replace(self, _missing=missing)

    def using(self, column: str, heading: str) -> Self:
        """The table in which one of the `unused` columns is read as `column`."""
        place = self._unused_headings[heading]
        cells, missing = _read_column(self.sheet, column, self.unused[heading], self.rows)
        return replace(
            self,
            places=self.places | {column: place},
            _unused_places=[it for it in self._unused_places if it != place],
            _cells=self._cells | {column: cells},
            _missing=self._missing | {column: missing},
        )

    def fill_down(self, *columns: str) -> Self:
        """The table in which a blank stands for the cell above, as merged cells are saved in CSV.

        A cell reaches down only until one in an earlier of these columns changes.
        """
        cells, missing, rows = dict(self._cells), dict(self._missing), np.arange(len(self))
        starts_group = rows == 0
        for column in columns:
            if not (typed := _has_text(cells[column])).all():
                above = np.maximum.accumulate(np.where(typed | starts_group, rows, 0))
                cells[column], missing[column] = cells[column].take(above), missing[column][above]
            starts_group[1:] |= np.diff(cells[column].dictionary_encode().indices.to_numpy()) != 0
        return replace(self, _cells=cells, _missing=missing)

    @cached_property
    def _unused_headings(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for place in self._unused_places:
            heading = clean(self.sheet.headings[place])
            found[heading if heading and heading not in found else f"#{place + 1}"] = place
        return found

    @cached_property
    def unused(self) -> dict[str, Any]:
        """The Arrow text of each column that has any, and is neither wanted nor ignored."""
        columns = {
            heading: _trimmed(as_text(self.sheet.columns[place])).take(self.rows)
            for heading, place in self._unused_headings.items()
        }
        return {heading: cells for heading, cells in columns.items() if _has_text(cells).any()}

    def unused_flags(self) -> dict[str, Bools]:
        """The unused columns that hold only true and false, and both. A missing value is false."""
        found = {}
        for heading, cells in self.unused.items():
            texts = cells.unique()[: len(_FLAGS)].to_pylist()
            flags = {it: it not in MISSING and _FLAGS.get(loose(it)) for it in texts}
            if set(flags.values()) == {True, False}:
                found[heading] = _is_in(cells, filter(flags.get, flags))
        return found

    def refuse_rivals(self, column: str, known: Iterable[str] = ()) -> None:
        """Refuse an unused column that holds labels of `column`, or `known` ones, and disagrees.

        Such a column, in any language, may say what was really done. Small numbers occur in many
        columns, so for labels that are numbers its heading must also hold the name of `column`.
        """
        if column not in self or not self.unused:
            return
        own = np.array(list(map(loose, self.text(column, required=False))))
        labels = list({*own.tolist(), *map(loose, known)} - {""})
        for heading, cells in self.unused.items():
            if all(it.isdecimal() for it in labels) and not headings.named([heading], column):
                continue
            other = np.array([loose(it) * (it not in MISSING) for it in cells.to_pylist()])
            is_label = np.isin(other, labels)
            if 2 * is_label.sum() >= np.count_nonzero(other):
                for row in np.flatnonzero(is_label & (other != own))[:1]:
                    raise self.error(
                        row,
                        f"{heading!r:.60} says {cells[row].as_py()!r:.60}, unlike the column "
                        f"{column!r}. {headings.how_to_choose(column, heading)}",
                    )

    def warn_unused(self) -> None:
        """Name the unused columns, and a workbook's other sheets, in one `LossWarning`."""
        parts = [
            f"the {kind}{'s' * (len(names) > 1)} {', '.join(f'{it!r:.60}' for it in names)}"
            for kind, names in [("column", self.unused), ("sheet", self.sheet.other_worksheets)]
            if names
        ]
        if parts:
            warn_of_loss(f"{self.name}: not used: {' and '.join(parts)}")

    def _require(self, column: str, fault: str = "") -> None:
        for row in np.flatnonzero(~self.filled(column))[:1]:
            if column not in self or not (cell := self.cell(column, row)):
                raise self.error(row, f"{column} is blank")
            fault = fault or f"a missing value; if it is a real label, write it as '{cell}"
            raise self.error(row, f"{column} is {cell!r}, {fault}")

    def _refuse_ambiguous(self, column: str, beside: Sequence[str]) -> None:
        """Refuse 1,250 or 1.250, unless the table's other numbers show it to be a decimal."""
        # In a workbook, a point is a decimal mark unless numbers were typed as text with commas.
        typed = self.sheet.worksheet is not None and "," in self._decimal_marks(column, *beside)
        for mark in "," if self.delimiter in (",", None) and not typed else ",.":
            doubtful = pc.match_substring_regex(self._cells[column], numerals.ambiguous(mark))
            if doubtful.true_count and self._decimal_marks(column, *beside) != {mark}:
                row = pc.indices_nonzero(doubtful)[0].as_py()
                cell = self.cell(column, row)
                raise self.error(
                    row,
                    f"{column} is {cell!r}, which may be a decimal or thousands; "
                    f"write {re.sub(r'(?<=[.,]...)', '0', cell)} or {cell.replace(mark, '')}",
                )

    def _decimal_marks(self, *columns: str) -> set[str]:
        """The decimal marks that some columns of numbers show, or else the usual one."""
        seen = {
            mark
            for mark in ",."
            for column in self._cells.keys() & columns
            if pc.match_substring_regex(self._cells[column], numerals.decimal(mark)).true_count
        }
        return seen or {"," if self.delimiter == ";" else "."}


def read_table(
    source: Any,
    required: Sequence[str],
    optional: Sequence[str] = (),
    encoding: str = "utf-8",
    watched: Sequence[str] = (),
    *,
    columns: headings.Columns = None,
    sheet: str | None = None,
) -> Table:
    """Read some columns of a table, which must have a row.

    The header may come under a title, in any case, order and spacing. The caller should refuse
    those of `Table.unused` that would change its answer, and then call `Table.warn_unused`.

    Args:
        source: A CSV file, a workbook, a data frame, a dict of columns, a list of dicts, or a
            `Sheet` that `read_sheet` returned.
        required: The columns that must be there.
        optional: The columns that may be there.
        encoding: The encoding of a CSV file.
        watched: Optional columns that may be absent only if no other heading holds their name, as
            "action taken" does, and that no unused column may contradict.
        columns: The user's own headings, and those to ignore; see `headings.parse_columns`.
        sheet: The sheet of a workbook, if several have the columns.
    """
    renamed, ignored = headings.parse_columns(columns, (*required, *optional))
    if not isinstance(source, Sheet):
        source = read_sheet(source, [renamed.get(it, it) for it in required], encoding, sheet)
    places, unused = headings.match_headings(source, required, optional, watched, renamed, ignored)
    texts = {column: _trimmed(as_text(source.columns[place])) for column, place in places.items()}
    rows = np.flatnonzero(np.logical_or.reduce([_has_text(it) for it in texts.values()]))
    if not len(rows):
        raise ModelError(f"{source.name} has no rows below its header")
    cells, missing = {}, {}
    for column, text in texts.items():
        cells[column], missing[column] = _read_column(source, column, text.take(rows), rows)
    table = Table(source, rows, places, unused, cells, missing)
    for column in watched:
        if column not in renamed:
            table.refuse_rivals(column)
    return table


def read_sheet(source: Any, wanted: Sequence[str], encoding: str, sheet: str | None) -> Sheet:
    """Every column of a table, whose header is the row with most of the `wanted` headings."""
    is_file = isinstance(source, str | PathLike)
    if is_file and is_workbook(source):
        return read_workbook(source, wanted, sheet)
    if sheet is not None:
        raise ModelError(f"sheet={sheet} is given, but the table is not an .xlsx workbook")
    return read_csv(source, wanted, encoding) if is_file else read_frame(source)


def _read_column(sheet: Sheet, column: str, cells: Any, rows: Ints) -> tuple[Any, Bools]:
    """A column without its protecting apostrophes, and which of its cells are missing values."""
    for row in np.flatnonzero(_is_in(cells, _ERRORS))[:1]:
        cause = f"the spreadsheet error {cells[row]}"
        if cells[row].as_py() == UNCOMPUTED:
            cause = "a formula with no saved value; open the workbook in a spreadsheet and save it"
        raise ModelError(f"{sheet.where(sheet.lines[rows[row]])}: {column} is {cause}")
    missing = _is_in(cells, MISSING - _NO_ACTION if column == "action" else MISSING)
    if missing.any() and _is_in(cells, ["+", "'+"]).any():
        missing = missing & ~_is_in(cells, ["-"])
    if pc.starts_with(cells, "'").true_count:
        if sheet.delimiter:
            cells = pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")
        words = "|".join(map(re.escape, MISSING))
        cells = pc.replace_substring_regex(cells, f"^'('*(?:{words}))$", r"\1")
    return cells, missing


def _parse_numbers(cells: Any) -> Any:
    """The value of each numeral, or NaN."""
    try:
        return pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        texts, codes = _encode(cells)
        return np.array(list(map(numerals.parse_amount, texts)))[codes]


def _encode(cells: Any) -> tuple[list[str], Ints]:
    encoded = cells.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)


def _is_in(cells: Any, texts: Iterable[str]) -> Bools:
    return np.asarray(pc.is_in(cells, pa.array(list(texts), pa.string())))


def _has_text(cells: Any) -> Bools:
    return np.asarray(pc.binary_length(cells)) > 0


def _trimmed(cells: Any) -> Any:
    """`clean` for a whole column."""
    cells = pc.utf8_trim_whitespace(cells)
    if not pc.string_is_ascii(cells).false_count:
        return cells
    texts, codes = _encode(cells)
    return pa.array(list(map(clean, texts)), pa.string()).take(codes)
