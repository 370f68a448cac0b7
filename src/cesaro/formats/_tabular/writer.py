"""Writing CSV in which users' text stays text when a spreadsheet opens it."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cesaro._util.files import AnyPath, replacing
from cesaro.formats._tabular.arrow import as_arrow, columns_of, is_number

FORMULA = r"'*[=+\-@]"
"""How a cell starts that a spreadsheet would run, or that looks guarded already."""


def _guarded(values: Any) -> Any:
    """A column as CSV cells, in which no text can start a formula."""
    array = as_arrow(values)
    cells = array.cast(pa.string()).fill_null("")
    if is_number(array):
        return cells
    guarded = pc.replace_substring_regex(cells, rf"^\s*({FORMULA})", r"'\1")
    cells = pc.if_else(pc.match_substring_regex(cells, r"^-\d+(\.\d+)?$"), cells, guarded)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, r'[,;\t\r\n"]'), quoted, cells)


def table_text(columns: Any) -> str:
    """A data frame, a dict of columns or a list of dicts as CSV.

    Numbers keep every digit, and NaN or None is a blank cell. Text that a spreadsheet would run
    as a formula gets a leading apostrophe, which `read_table` takes off again.
    """
    header, given = columns_of(columns)
    rows = pc.binary_join_element_wise(*map(_guarded, given), ",").to_pylist()
    return "\n".join([",".join(_guarded(map(str, header)).to_pylist()), *rows, ""])


def write_table(path: AnyPath, columns: Any) -> None:
    """Write `table_text` to a file, whole or not at all."""
    text = table_text(columns)
    with replacing(path) as file:
        # Excel takes a file for UTF-8 only if it has a byte-order mark.
        file.write(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
