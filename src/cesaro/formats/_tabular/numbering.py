"""Numbering the states and actions that a table names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro._util.labels import canonical, match
from cesaro.formats._tabular.reader import Table

NUMBERS = ("probability", "rate", "reward", "duration")
"""The columns of a transitions table that may show what its decimal mark is."""
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Numbered(NamedTuple):
    """A column's distinct labels in order, and the number of each row's label."""

    labels: list[str]
    rows: Ints

    @property
    def plain(self) -> bool:
        """Whether the labels are 0, 1, 2, ... in that order, so that the model needs none."""
        return all(label == str(number) for number, label in enumerate(self.labels))


def label_order(labels: Sequence[str]) -> Ints:
    """The order of distinct labels: by value if all are integers, else as they came."""
    if all(_INTEGER.fullmatch(it) or _INTEGER.fullmatch(canonical(it)) for it in labels):
        return np.argsort([int(canonical(it)) for it in labels], kind="stable")
    return np.arange(len(labels))


def number_labels(labels: list[str], codes: Ints, order: Ints | None = None) -> Numbered:
    """Put the result of `Table.codes` in the given order, or in `label_order`."""
    order = label_order(labels) if order is None else order
    return Numbered([labels[place] for place in order.tolist()], np.argsort(order)[codes])


def spelt_codes(table: Table, column: str) -> tuple[list[str], Ints]:
    """`Table.codes` with one label for each number, which keeps its spelling if it has only one."""
    texts, codes = table.codes(column)
    keys = list(map(canonical, texts))
    spelling: dict[str, str] = {}
    for key, text in zip(keys, texts, strict=True):
        spelling[key] = key if key in spelling else text
    return list(spelling.values()), np.array(match(keys, list(spelling)), np.int64)[codes]


def look_up(table: Table, column: str, known: Sequence[str]) -> Ints:
    """The index of each row's label among `known`, or -1."""
    labels, codes = table.declaring(known, column).codes(column)
    return np.array(match(labels, known), np.int64)[codes]


def number_per_group(table: Table, column: str, group: Ints) -> Floats:
    """The one number that each group of rows gives in a column, or NaN if it leaves it blank."""
    values = table.numbers(column, blank=np.nan, beside=NUMBERS)
    rows = np.flatnonzero(~np.isnan(values))
    agreed = np.full(group.max() + 1, np.nan)
    groups, first = np.unique(group[rows], return_index=True)
    agreed[groups] = values[rows[first]]
    for row in rows[values[rows] != agreed[group[rows]]][:1]:
        cause = f"{column} is {values[row]:g}, but {agreed[group[row]]:g} further up"
        raise table.error(row, cause)
    return agreed
