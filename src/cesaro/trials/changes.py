"""The list of what a correction changes."""

from collections.abc import Sequence
from dataclasses import dataclass

from cesaro._util.tables import Table, as_text
from cesaro.trials._storage.log import Decision, Key


@dataclass(frozen=True)
class Change:
    """One value that a correction replaces.

    Attributes:
        unit, season: The decision. The season is empty text for a change of cohort.
        column: `state`, `action`, `reward`, `next_state`, `cohort` or `withdrawn`.
        old: The value on file.
        new: The value that replaces it.
        follows: Whether this is a state that follows a corrected `next_state` of the season before.
    """

    unit: str
    season: str
    column: str
    old: str | float
    new: str | float
    follows: bool = False


def changes_between(key: Key, old: Decision, new: Decision) -> list[Change]:
    """The values of a decision that another version of it contradicts."""
    values = zip(Decision._fields, old, new, strict=True)
    return [Change(*key, column, a, b) for column, a, b in values if None not in (a, b) and a != b]  # type: ignore[arg-type]


def shown(value: str | float) -> str:
    """A label, or a reward with all its digits."""
    return value if isinstance(value, str) else f"{value:.15g}"


def listing(title: str, changes: Sequence[Change]) -> list[str]:
    """A table of changes as text, in a list that is empty if there are none."""
    rows = [
        [
            it.unit,
            it.season,
            it.column,
            f"{shown(it.old)} -> {shown(it.new)}",
            "follows the season before" * it.follows,
        ]
        for it in changes
    ]
    return [as_text([Table(title, rows)])] if rows else []
