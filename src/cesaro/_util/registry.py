"""Things that users name, such as models, learners and bounds."""

from collections.abc import Iterable, Iterator, Mapping
from pkgutil import resolve_name
from typing import Any, TypeVar, cast

from cesaro._util.exceptions import explain
from cesaro.errors import ModelError, unknown

_Entry = TypeVar("_Entry")


class Registry(Mapping[str, _Entry]):
    """A mapping from names. An entry given as ``"module:attribute"`` is imported on first use.

    Args:
        kind: What the entries are called in messages, such as ``"learner"``.
        entries: The first entries, in the order in which they are listed.
        group: The entry-point group under which installed packages may register more. Those are
            found by `look_up` and `all_names`, and cannot replace an entry of the mapping.
    """

    def __init__(
        self, kind: str, entries: Mapping[str, _Entry | str] | None = None, group: str | None = None
    ) -> None:
        self._kind, self._entries, self._group = kind, dict(entries or {}), group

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

    def all_names(self) -> list[str]:
        """The names in the mapping, then those that installed packages have registered."""
        return [*self, *sorted({point.name for point in self._entry_points()} - self.keys())]

    def look_up(self, name: str) -> _Entry:
        """The entry of one of `all_names`, or a `ModelError` that suggests the nearest name."""
        if name in self:
            return self[name]
        points = {point.value: point for point in self._entry_points() if point.name == name}
        if not points:
            raise unknown(self._kind, name, self.all_names())
        if len(points) > 1:
            raise ModelError(
                f"installed packages give the name {name!r} to {' and '.join(sorted(points))}; "
                "write one of those in its place, or uninstall the other"
            )
        try:
            return cast(_Entry, points.popitem()[1].load())
        except Exception as error:
            raise ModelError(f"cannot import the {self._kind} {name}: {explain(error)}") from error

    def _entry_points(self) -> Iterable[Any]:
        from importlib.metadata import entry_points  # Slow, and not needed for a built-in name.

        return entry_points(group=self._group) if self._group else ()
