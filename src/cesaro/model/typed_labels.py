"""Labels that are Python values, such as tuples, and the text that stands for each in files.

The text of a value is what Python prints. A string is its own text, unless that would read as
another value: then it gets quotes, so that ``1`` and ``'1'`` stay apart. Text is read back by
parsing alone, and never by running it. Values that Python holds equal, such as 1, 1.0 and True,
are one label.
"""

import ast
import dataclasses
import math
import pickle
import re
from collections import Counter, namedtuple
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any

import numpy as np

_WHOLE = r"(?:0|-?[1-9][0-9]{0,17})"
_TUPLE_OF_WHOLES = re.compile(rf"\({_WHOLE}(?:, {_WHOLE})+\)")
_MAY_BE_A_VALUE = re.compile(r"""[-0-9('"]|\w+\(|(True|False|None|inf)$""")
_PLAIN_TYPES = frozenset({int, float, bool, str, type(None)})


class Labels(Sequence[str]):
    """The labels of a model's states or pairs. As a sequence, it holds their texts.

    Texts and values are each derived from the other on first use, as a million take a second.

    Attributes:
        typed: Whether the labels are Python values. Otherwise they are plain text.
    """

    def __init__(self, texts: Sequence[str], typed: bool = False, pickled: bytes = b"") -> None:
        self.texts, self.typed, self._pickled = tuple(texts), typed, pickled

    @classmethod
    def of_values(cls, values: Sequence[Any]) -> "Labels":
        """Typed labels, from any hashable values."""
        labels = cls.__new__(cls)
        vars(labels).update(values=tuple(values), typed=True, _pickled=b"")
        return labels

    @cached_property
    def texts(self) -> tuple[str, ...]:
        """The text of each label. Different values that print alike are numbered."""
        text = {value: text_of(value) for value in self._positions}
        counts = Counter(text.values())
        for number, value in enumerate(text if len(counts) < len(text) else ()):
            text[value] += f" #{number}" * (counts[text[value]] > 1)
        return tuple(map(text.__getitem__, self.values))

    @cached_property
    def values(self) -> tuple[Any, ...]:
        """The value of each label. Plain texts stay text, unless all spell numbers or tuples."""
        if self._pickled:
            with suppress(Exception):  # This process may lack the labels' class.
                return tuple(pickle.loads(self._pickled))
        value = {}
        for text in dict.fromkeys(self.texts):
            value[text] = value_of(text)
            if not self.typed and isinstance(value[text], str):
                return self.texts
        if not self.typed and len(set(value.values())) < len(value):
            return self.texts
        return tuple(map(value.__getitem__, self.texts))

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {value: position for position, value in enumerate(self.values)}

    @cached_property
    def _text_positions(self) -> dict[str, int]:
        return {text: position for position, text in enumerate(self.texts)}

    @cached_property
    def has_numbers(self) -> bool:
        """Whether some typed label is a number, and so could be mistaken for a position."""
        return self.typed and any(isinstance(it, Real | np.bool_) for it in self._positions)

    def find(self, label: Any) -> int:
        """The last position of a typed label, given as its value or as text, or else -1."""
        try:
            if (position := self._positions.get(label, -1)) >= 0:
                return position
        except TypeError:
            return -1
        if isinstance(label, str) and (position := self._positions.get(_parse(label), -1)) >= 0:
            return position
        return self._text_positions.get(label if type(label) is str else text_of(label), -1)

    def take(self, positions: Sequence[int]) -> "Labels":
        """The labels at some positions."""
        if self.typed:
            return Labels.of_values([self.values[at] for at in positions])
        return Labels([self.texts[at] for at in positions])

    def unreadable_type(self) -> type | None:
        """The type of some part of a typed label that cannot be read back from text."""
        parts = list(self._positions) if self.typed else []
        for part in parts:
            if isinstance(part, tuple | frozenset):
                parts += [it for it in part if type(it) not in _PLAIN_TYPES]
            elif type(part.item() if isinstance(part, np.generic) else part) not in _PLAIN_TYPES:
                return type(part)
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        pickled = self._pickled
        if self.typed and not pickled and "values" in vars(self):
            import cloudpickle

            with suppress(Exception):  # What cannot be pickled still has its text.
                pickled = cloudpickle.dumps(self.values)
        return Labels, (self.texts, self.typed, pickled)

    def __len__(self) -> int:
        return len(self.texts if "texts" in vars(self) else self.values)

    def __getitem__(self, position: Any) -> Any:
        return self.texts[position]

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)


def label_parts(labels: Labels | None, kind: str) -> dict[str, list[Any]]:
    """Each part of the labels that are tuples or dataclasses, with None where a label lacks it.

    A part has its field's name, or else one such as ``state_0``.
    """
    values = labels.values if labels else ()
    kinds = dict.fromkeys(map(type, values))
    names: list[str] = []
    for each in kinds:
        if dataclasses.is_dataclass(each):
            own = [field.name for field in dataclasses.fields(each)]
            values = tuple(
                tuple(getattr(it, name) for name in own) if type(it) is each else it
                for it in values
            )
        else:
            own = list(getattr(each, "_fields", ()))
        if own and names and own != names:  # Fields of different meanings share no column.
            return {}
        names = own or names
    width = max((len(it) for it in values if isinstance(it, tuple)), default=0)
    if len(names) != width:
        names = [f"{kind}_{place}" for place in range(width)]
    return {
        name: [it[place] if isinstance(it, tuple) and place < len(it) else None for it in values]
        for place, name in enumerate(names)
    }


def text_of(value: Any) -> str:
    """The text that stands for a value."""
    if isinstance(value, str):
        text = str(value)
        is_plain = text and text == text.strip() and text.isprintable()
        return text if is_plain and value_of(text) is text else repr(text)
    return _literal(value) if isinstance(value, tuple | frozenset | np.generic) else str(value)


def _literal(value: Any) -> str:
    """`repr`, with NumPy's scalars as Python's, and the members of a set in order."""
    if isinstance(value, frozenset):
        members = ", ".join(sorted(map(_literal, value)))
        return f"frozenset({{{members}}})" if value else "frozenset()"
    if not isinstance(value, tuple):
        return repr(value.item() if isinstance(value, np.generic) else value)
    if type(value) is tuple and _PLAIN_TYPES.issuperset(map(type, value)):
        return repr(value)
    parts = list(map(_literal, value))
    if fields := getattr(value, "_fields", None):
        return f"{type(value).__name__}({', '.join(map('{}={}'.format, fields, parts))})"
    return f"({', '.join(parts)}{',' * (len(parts) == 1)})"


def value_of(text: str) -> Any:
    """The value that has exactly this text, or else the text itself."""
    if _TUPLE_OF_WHOLES.fullmatch(text):
        return tuple(map(int, text[1:-1].split(",")))
    value = _parse(text)
    return value if value is not text and _literal(value) == text else text


def _parse(text: str) -> Any:
    """The value that a text spells, in any spacing, or else the text itself."""
    if _MAY_BE_A_VALUE.match(text):
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return _from_syntax(ast.parse(text, mode="eval").body)
    return text


def _from_syntax(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value) if type(value) in _PLAIN_TYPES:
            return value
        case ast.Name("inf"):
            return math.inf
        case ast.UnaryOp(ast.USub(), operand):
            return -_from_syntax(operand)
        case ast.Tuple(parts):
            return tuple(map(_from_syntax, parts))
        case ast.Call(ast.Name("frozenset"), [], []):
            return frozenset()
        case ast.Call(ast.Name("frozenset"), [ast.Set(members)], []):
            return frozenset(map(_from_syntax, members))
        case ast.Call(ast.Name(name), [], keywords) if keywords:
            kind = _named_tuple(name, tuple(it.arg for it in keywords))
            return kind(*(_from_syntax(it.value) for it in keywords))
    raise ValueError("not a plain value")


@lru_cache(maxsize=256)
def _named_tuple(name: str, fields: tuple[Any, ...]) -> Any:
    return namedtuple(name, fields)
