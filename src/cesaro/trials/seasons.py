"""Seasons are any names. This is what can still be told from them: their order, and near twins."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cesaro._util.labels import loose

_DIGITS = re.compile(r"\d{1,18}")
_GROUPED = re.compile(r"\d{1,3}(?:[.']\d{3})+")
_DATE = re.compile(r"(\d{1,4})([-/.])\d\d?\2(\d{1,4})")


class Calendar(NamedTuple):
    """The place of each season in time.

    Attributes:
        position: 0 for the first season, 1 for the second, and so on.
        dated: Whether the names show the order, as years do. Otherwise recommended seasons are in
            the order of their first recommendation, and all others are taken to precede them.
    """

    position: dict[str, int]
    dated: bool


def calendar(recommended: Sequence[str], others: Iterable[str]) -> Calendar:
    """Order the seasons that had recommendations, given in that order, and some others."""
    unrecommended = sorted(set(others) - set(recommended), key=lambda it: (numbers(it), it))
    seasons = [*unrecommended, *recommended]
    patterns = {_DIGITS.sub("0", loose(season)) for season in seasons}
    year_first = all(len(it) == 1 or (it and it[0] >= 1000) for it in map(numbers, seasons))
    dated = len(patterns) == 1 and year_first
    if dated:
        seasons.sort(key=numbers)
    return Calendar({season: place for place, season in enumerate(seasons)}, dated)


def numbers(season: str) -> list[int]:
    """The whole numbers in a season's name."""
    return list(map(int, _DIGITS.findall(season)))


def one_contains_other(season: str, other: str) -> bool:
    """Whether one name is the other with words or numbers added, as ``2027-28`` is to ``2027``."""
    words = [Counter(re.findall(r"\d+|[^\W\d_]+", loose(it))) for it in (season, other)]
    return bool(words[0] and words[1]) and (words[0] < words[1] or words[1] < words[0])


def may_be_one_date(season: str, other: str) -> bool:
    """Whether two names are dates in different styles, and perhaps the same day."""
    found = [it for it in map(_DATE.fullmatch, (season, other)) if it]
    styles = {(it[2], len(it[1]) > 2, len(it[3]) > 2) for it in found}
    days = {tuple(sorted(part % 100 for part in numbers(it[0]))) for it in found}
    return len(styles) == 2 and len(days) == 1


def ungrouped(season: str) -> str:
    """A name without the points between thousands that a spreadsheet may add, as in ``2.027``."""
    return re.sub(r"\D", "", season) if _GROUPED.fullmatch(season) else season


def is_date(season: str) -> bool:
    """Whether a name is a day, a month and a year, in any order."""
    return bool(_DATE.fullmatch(season))
