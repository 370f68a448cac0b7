"""Tables in memory (data frames, dicts of columns, lists of dicts), and their columns in Arrow."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from cesaro._util.text import encodable
from cesaro.errors import ModelError
from cesaro.formats._tabular.sheet import Sheet


def read_frame(source: Any) -> Sheet:
    """A data frame, a dict of columns or a list of dicts. A named index counts as columns."""
    if hasattr(source, "reset_index") and source.ndim == 2:
        levels = [it for it in source.index.names if it is not None and it not in source]
        source = source.reset_index(levels) if levels else source
    headings, given = columns_of(source)
    columns = [it if hasattr(it, "__len__") else list(it) for it in given]
    if len(lengths := set(map(len, columns))) > 1:
        raise ModelError("the table's columns differ in length")
    return Sheet("the table", list(map(str, headings)), columns, np.arange(max(lengths, default=0)))


def columns_of(source: Any) -> tuple[list[Any], list[Any]]:
    """The headings and the columns of a table in memory."""
    if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        headings = dict.fromkeys(key for row in source for key in row)
        source = {key: [row.get(key) for row in source] for key in headings}
    if not hasattr(source, "items") and hasattr(source, "__arrow_c_stream__"):
        table = pa.table(source)
        return table.column_names, [it.combine_chunks() for it in table.columns]
    if not hasattr(source, "items"):
        raise ModelError(
            "a table should be a path, a data frame, a dict of columns or a list of dicts, "
            f"not {type(source).__name__}"
        )
    items = list(source.items())
    indexed = [it for _, it in items if isinstance(it, Mapping) or hasattr(it, "iloc")]
    if indexed and isinstance(source, Mapping):
        import pandas as pd

        try:
            items = list(pd.DataFrame(source).items())
        except ValueError as error:
            raise ModelError(f"the table's columns cannot be aligned: {error}") from None
    for heading, column in items:
        if isinstance(column, str) or not isinstance(column, Iterable):
            raise ModelError(f"the table's column {heading!r} should be a list of values")
    return [heading for heading, _ in items], [column for _, column in items]


def as_arrow(values: Any) -> Any:
    """A column as numbers if it holds nothing else, and otherwise as text. Gaps become nulls."""
    values = values if hasattr(values, "dtype") or isinstance(values, pa.Array) else list(values)
    try:
        array = pa.chunked_array(pa.array(values, from_pandas=True)).combine_chunks()
    except (pa.ArrowException, OverflowError, UnicodeError):
        array = None
    if array is not None and pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if array is not None and (is_number(array) or array.type in (pa.string(), pa.large_string())):
        return array
    import pandas as pd

    values = values.to_pylist() if isinstance(values, pa.Array) else values
    texts = [None if pd.isna(it) is True else encodable(str(it)) for it in values]
    return pa.array(texts, pa.string())


def is_number(array: Any) -> bool:
    """Whether an Arrow array holds numbers."""
    return bool(pa.types.is_integer(array.type) or pa.types.is_floating(array.type))


def as_text(values: Any) -> Any:
    """A column as Arrow text, blank in its gaps. Whole floats are written as integers."""
    array = as_arrow(values)
    if pa.types.is_floating(array.type):
        numbers = array.fill_null(0).to_numpy()
        if np.all((np.abs(numbers) < 2.0**53) & (numbers == np.trunc(numbers))):
            array = array.cast(pa.int64(), safe=False)
    return array.cast(pa.string()).fill_null("")
