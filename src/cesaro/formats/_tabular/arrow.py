"""Tables in memory, as Arrow columns."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from cesaro._util.arrays import Ints
from cesaro.errors import ModelError


def columns_of(source: Any) -> tuple[list[Any], list[Any]]:
    """The headings and the columns of a table in memory."""
    if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        headings = dict.fromkeys(key for row in source for key in row)
        source = {key: [row.get(key) for row in source] for key in headings}
    if not hasattr(source, "items"):
        raise ModelError(
            "a table should be a path, a data frame, a dict of columns or a list of dicts, "
            f"not {type(source).__name__}"
        )
    items = list(source.items())
    for heading, column in items:
        if isinstance(column, str) or not isinstance(column, Iterable):
            raise ModelError(f"the table's column {heading!r} should be a list of values")
    return [heading for heading, _ in items], [column for _, column in items]


def as_arrow(values: Any) -> Any:
    """A column as numbers if it holds nothing else, and otherwise as text. Gaps become nulls."""
    values = values if hasattr(values, "dtype") or isinstance(values, pa.Array) else list(values)
    try:
        array = pa.chunked_array(pa.array(values, from_pandas=True)).combine_chunks()
    except (pa.ArrowException, OverflowError):
        array = None
    if array is not None and pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if array is not None and (is_number(array) or "string" in str(array.type)):
        return array
    import pandas as pd

    return pa.array([None if pd.isna(it) is True else str(it) for it in values], pa.string())


def is_number(array: Any) -> bool:
    """Whether an Arrow array holds numbers."""
    return bool(pa.types.is_integer(array.type) or pa.types.is_floating(array.type))


def as_text(values: Any) -> Any:
    """A column as Arrow text, blank in its gaps."""
    return as_arrow(values).cast(pa.string()).fill_null("")


def as_numpy(array: Any) -> Any:
    """An Arrow array of numbers. Its own to_numpy would import pandas, which is slow."""
    return np.from_dlpack(array) if len(array) else np.zeros(0, np.int64)


def from_numpy(values: ArrayLike) -> Any:
    """The inverse of `as_numpy`. Handing Arrow a NumPy array would also import pandas."""
    array = np.ascontiguousarray(values)
    kind = pa.from_numpy_dtype(array.dtype)
    return pa.Array.from_buffers(kind, len(array), [None, pa.py_buffer(array)])


def take(array: Any, rows: Ints) -> Any:
    """Some rows of an Arrow array."""
    return array.take(from_numpy(rows))
