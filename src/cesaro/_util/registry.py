"""Things that users name, such as models, learners and bounds."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import TypeVar, cast

from cesaro.errors import unknown

_Entry = TypeVar("_Entry")


class Registry(Mapping[str, _Entry]):
    """A mapping from names. An entry given as ``"module:attribute"`` is imported on first use.

    Args:
        kind: What the entries are called in messages, such as ``"learner"``.
        entries: The first entries, in the order in which they are listed.
    """

    def __init__(self, kind: str, entries: Mapping[str, _Entry | str] | None = None) -> None:
        self._kind, self._entries = kind, dict(entries or {})

    def __getitem__(self, name: str) -> _Entry:
        entry = self._entries[name]
        return cast(_Entry, resolve_name(entry)) if isinstance(entry, str) else entry

    def __setitem__(self, name: str, entry: _Entry | str) -> None:
        self._entries[name] = entry

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def look_up(self, name: str) -> _Entry:
        """The entry of a name that a user typed, or a `ModelError` that suggests the nearest."""
        if name not in self:
            raise unknown(self._kind, name, self)
        return self[name]
