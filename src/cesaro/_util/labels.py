"""The rule for when two labels of states, actions, units or seasons are the same.

Two labels are the *same* if their `canonical` forms are equal: the same text, or one number as
different programs save it (``1``, ``1.0``, ``1e+00``). They *look alike* if their `loose` forms
are equal (``Dry`` and ``dry``, ``01`` and ``1``). Labels that only look alike may be distinct, so
`lookalikes` finds them for a refusal, and `match` joins them only where a label has one reading.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal

MISSING = frozenset(
    {"NA", "N/A", "n/a", "N.A.", "n.a.", "#N/A", "#NA", "<NA>", "NaN", "nan", "-nan", "NaT"}
    | {"NULL", "Null", "null", "None", "missing", "\\N", "?", ".", "-", "\u2013", "\u2014"}
    | {"NAN", "N/a", "<null>", "<NULL>", "(null)", "<missing>", "<undefined>"}
    | {"#NV", "#N/D", "#N/B"}  # Excel's #N/A in other languages.
)
"""What programs and people write for a missing value. ``none`` and ``Na`` are ordinary labels."""

# An exponent needs its sign, as programs write it: 2E1 is a name. And 1.000 may be a thousand.
_SAVED = re.compile(r"(?![1-9]\d{0,2}\.000$)-?((0|[1-9]\d*)\.0+|\d(\.\d+)?[eE][+-]\d{1,3})", re.A)
_MIDNIGHT = re.compile(r"\d{4}-\d\d-\d\d[ T]00:00:00")  # A date, as pandas writes it.
_GROUPED = re.compile(r"[1-9]\d{0,2}([ ,]\d{3})+([.,]00?)?", re.A)
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?", re.A)
_ROUNDED = re.compile(
    r"\d([.,]\d{1,5})?E\+[1-9]\d|\d\.\d{5}e\+(0[6-9]|[1-9]\d)|.{15,}e\+(1[6-9]|[2-9]\d)"
)


def clean(label: object) -> str:
    """A label as trimmed text, with composed accents and plain line ends."""
    text = str(label).strip().strip("\ufeff\u200b").strip()
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")


def canonical(label: object) -> str:
    """The form in which labels are compared: ``1.0`` is ``1``, and ``2.5e+03`` is ``2500``."""
    text = clean(label).replace("\u00a0", " ").replace("\u202f", " ")
    if _MIDNIGHT.fullmatch(text):
        return text[:10]
    return _plain_number(text) if _SAVED.fullmatch(text) else text


def loose(label: object) -> str:
    """A label without what retyping changes: case, spacing, a final point, leading zeros."""
    text = unicodedata.normalize("NFKC", canonical(label)).casefold()
    if _GROUPED.fullmatch(text):
        text = re.sub(r"[ ,](?=\d{3})", "", text)
    if whole := re.fullmatch(r"0*(\d+)([.,]00?)?", text):
        return whole[1]
    return re.sub(r"\s+|(?<=[^\W\d])[_-](?=[^\W\d])", " ", text).rstrip(".") or text


def is_rounded(label: str) -> bool:
    """Whether a label is a long number that has lost its last digits, such as ``2.02703E+11``."""
    return bool(_ROUNDED.fullmatch(label))


def lookalikes(labels: Iterable[str]) -> tuple[str, str] | None:
    """The first two labels that look alike without being the same, if there are any."""
    seen: dict[str, str] = {}
    for label in labels:
        first = seen.setdefault(loose(label), label)
        if first != label and canonical(first) != canonical(label):
            return first, label
    return None


def match(labels: Sequence[object], known: Sequence[str], retyped: bool = False) -> list[int]:
    """The index in `known` of each label, or -1.

    A label matches its exact text, or else the one known label that is the same. A number in
    another format (``0.50`` for ``0.5``, ``7`` for ``007``) matches only if no other of `labels`
    has its value, so that ``1.1`` and ``1.10`` stay apart. With `retyped`, for a closed list of
    choices that people type by hand, a label also matches the one known label that it looks like.
    """
    texts = list(map(str, labels))
    exact = {label: index for index, label in enumerate(known)}
    found = {text: exact.get(text, -1) for text in texts}
    forms: list[Callable[[str], str]] = [canonical, _by_value, *[loose] * retyped]
    for form in forms:
        if not (unmatched := [text for text, index in found.items() if index < 0]):
            break
        index_of: dict[str, int] = {}
        for index, key in enumerate(map(form, known)):
            index_of[key] = -1 if key in index_of else index
        spellings = Counter(map(form, set(map(canonical, found)))) if form is _by_value else {}
        for text in unmatched:
            if spellings.get(form(text), 1) == 1:
                found[text] = index_of.get(form(text), -1)
    return [found[text] for text in texts]


def _by_value(label: str) -> str:
    text = canonical(label)
    return _plain_number(text.replace(",", ".")) if _NUMBER.fullmatch(text) else text


def _plain_number(numeral: str) -> str:
    """A numeral with no exponent and no needless zero, exact at any length."""
    text = f"{Decimal(numeral):f}"
    text = text.rstrip("0").rstrip(".") if "." in text else text
    return "0" if text == "-0" else text
