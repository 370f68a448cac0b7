"""Matching a table's headings to the columns that a reader wants."""

import difflib
import re
import unicodedata
from collections.abc import Container, Iterable, Mapping, Sequence

from cesaro._util.labels import clean
from cesaro.errors import ModelError, unknown
from cesaro.formats._tabular.sheet import Sheet, heading_key

Columns = Mapping[str, str | None] | str | Sequence[str] | None
"""The user's own headings, as `parse_columns` takes them."""

TERMINAL = "dones?|terminals?|terminated|termine|absorbing|final|episodeend|endofepisode|gameover"
TRUNCATED = "truncated|truncations?|timeouts?|timelimit"
DURATION = (
    "durations?|sojourn|holdingtime|elapsed|tau|dt|deltat|duree|dauer|duracion|duracao|durata|duur"
)
RATE = "rates?|intensity|taux|tasa|taxa|tasso"
"""Patterns for `named`: words by which a column is known to change the answer."""

_REALLY = "(actual|real|reel(le)?|taken|done|applied|used|corrected|current)"
_USUAL_NAMES = {
    "next_state": r".*(next|dest|target|succ|prime|after).*|(to|end|new)(state)?|.*stateto|s[12p]",
    "state": r".*(from|source|origin|current|before).*|(start|old)state|s0?|obs(ervation)?",
    "action": r".*(action|decision|choice|treatment).*|a",
    "probability": r".*prob.*|p",
    "reward": r".*(reward|payoff|profit|yield).*|r",
}
"""Only hints rest on these."""


def named(headings: Iterable[str], pattern: str) -> list[str]:
    """The headings that match a pattern such as `TERMINAL`, whole or in one of their words."""

    def words(heading: str) -> list[str]:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", heading))
        return list(map(heading_key, [heading, *re.split(r"[\W_]+", spaced)]))

    return [it for it in headings if any(re.fullmatch(pattern, word) for word in words(it))]


def parse_columns(columns: Columns, known: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The user's heading for some of the `known` columns, and the headings to ignore.

    `columns` is a dict such as ``{"state": "from", "notes": None}``, where None ignores a heading;
    or the text ``state=from,notes=``, with ``=`` or ``:``; or a list of such texts. An entry may
    also be the other way round, as for pandas' ``rename``.
    """
    if isinstance(columns, str):
        columns = [columns]
    if columns is None or isinstance(columns, Mapping):
        entries = list((columns or {}).items())
    elif isinstance(columns, Sequence) and all(isinstance(it, str) for it in columns):
        items = [it for text in columns for it in re.split(r"[,;](?=[^,;]*[=:])", text)]
        if bad := [it for it in items if not re.search("[=:]", it)]:
            raise ModelError(f"write columns as state=HEADING,reward=HEADING, not {bad[0]!r:.60}")
        entries = [it.partition("=" if "=" in it else ":")[::2] for it in items]
    else:
        raise ModelError(f"columns is {columns!r:.60}, but should be like {{'state': 'from'}}")
    renamed: dict[str, str] = {}
    ignored = []
    for key, value in entries:
        column, heading = clean(key), "" if value is None else clean(value)
        if not heading:
            ignored.append(column)
            continue
        if column not in known and heading in known:
            column, heading = heading, column
        if column not in known:
            raise unknown("column", column, known)
        if renamed.setdefault(column, heading) != heading:
            raise ModelError(f"columns gives two headings for {column!r}")
    return renamed, ignored


def find_heading(
    sheet: Sheet, heading: str, exactly: bool = False, taken: Container[int | None] = ()
) -> int | None:
    """The index of the one column that has a heading, in any case and spacing, and is not `taken`.

    With `exactly`, a heading that is spelt just so wins over the others, as ``s`` over ``s'``,
    and ``#3`` is the third column.
    """
    places = [at for at, it in enumerate(sheet.headings) if exactly and clean(it) == heading]
    if exactly and not places and re.fullmatch(r"#[1-9]\d*", heading):
        return int(heading[1:]) - 1 if int(heading[1:]) <= len(sheet.headings) else None
    if not places and (key := heading_key(heading)):
        places = [at for at, it in enumerate(sheet.headings) if heading_key(it) == key]
    places = [at for at in places if at not in taken]
    if len(places) > 1:
        first, second = (clean(sheet.headings[at]) for at in places[:2])
        hint = f", as {first!r:.60} and {second!r:.60}; say which is which with columns="
        raise ModelError(
            f"{sheet.where()}: the column {heading!r} is there twice{hint * (first != second)}"
        )
    return places[0] if places else None


def match_headings(
    sheet: Sheet,
    required: Sequence[str],
    optional: Sequence[str],
    watched: Sequence[str],
    renamed: Mapping[str, str],
    ignored: Sequence[str],
) -> tuple[dict[str, int], list[int]]:
    """The index of each wanted column that is there, and the indices of the unused columns."""
    places: dict[str, int] = {}
    for column, heading in renamed.items():
        if (place := find_heading(sheet, heading, exactly=True)) is None:
            raise ModelError(f"{sheet.where()}: {unknown('heading', heading, sheet.headings)}")
        if place in places.values():
            raise ModelError(f"columns gives the heading {heading!r} for two columns")
        places[column] = place
    taken = {*places.values(), *(find_heading(sheet, it, exactly=True) for it in ignored)}
    for column in (*required, *optional):
        if column not in places and (place := find_heading(sheet, column, taken=taken)) is not None:
            places[column] = place
    unused = sorted(set(range(len(sheet.headings))) - taken - set(places.values()))
    others = [clean(sheet.headings[place]) for place in unused]
    if absent := [column for column in required if column not in places]:
        raise ModelError(_explain_absence(sheet, absent, others, required))
    for column in (it for it in optional if it not in places):
        near = [it for it in others if _similarity(column, it) >= 0.9]
        if column in watched:
            near += [it for it in named(others, column) if not heading_key(it).startswith("next")]
        for heading in near[:1]:
            raise ModelError(
                f"{sheet.where()}: there is no column {column!r}; is {heading!r:.60} meant for it? "
                f"{how_to_choose(column, heading)}"
            )
    for column in (it for it in watched if it in places and it not in renamed):
        for heading in named(others, f"{_REALLY}{column}|{column}{_REALLY}"):
            raise ModelError(
                f"{sheet.where()}: {heading!r:.60} would be ignored. "
                + how_to_choose(column, heading)
            )
    return places, unused


def how_to_choose(column: str, heading: str) -> str:
    """The end of a message about a heading that may be meant for a column."""
    return f"Use it with columns={column}:{heading:.60}, or ignore it with columns={heading:.60}:"


def _similarity(column: str, heading: str) -> float:
    return difflib.SequenceMatcher(None, heading_key(column), heading_key(heading)[:99]).ratio()


def _explain_absence(
    sheet: Sheet, absent: list[str], others: list[str], required: Sequence[str]
) -> str:
    """The message for required columns that are absent, with a guess at the user's headings."""
    guesses: dict[str, str] = {}
    for column, pattern in _USUAL_NAMES.items():
        usual = [
            it for it in others if re.fullmatch(pattern, heading_key(it.replace("'", "prime")))
        ]
        if column in absent and len(free := set(usual) - set(guesses.values())) == 1:
            guesses[column] = free.pop()
    for column in absent:
        near = [it for it in others if it not in guesses.values() and _similarity(column, it) > 0.7]
        if column not in guesses and len(near) == 1:
            guesses[column] = near[0]
    first = absent[0]
    mapping = ",".join(f"{it}:{guesses.get(it, 'HEADING'):.60}" for it in absent)
    if not guesses and len(absent) == len(required):
        opening = f"{sheet.name} has no header with the columns {', '.join(required)}"
    else:
        opening = f"{sheet.where()}: there is no column {first!r}"
    if first == "reward" and named(others, "costs?"):
        return f"{opening}; put each cost under that heading with a minus sign, to be maximized"
    if first in guesses:
        return f"{opening}; is {guesses[first]!r:.60} meant for it? Then give columns={mapping}"
    return f"{opening}; name your own headings with columns={mapping}"
