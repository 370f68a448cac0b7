"""Text for people: escapes that keep a user's label plain, counts, and aligned columns."""

import hashlib
import re
from collections.abc import Sequence

# Control characters, line separators, marks that reverse the text around them, lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # At the start of a row, they would modify \\.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def terminal(label: object) -> str:
    r"""A label as one line, with its control characters escaped, as in ``\n`` and ``\x1b``.

    Rich reads square brackets as markup: hand it the result as a ``rich.text.Text``.
    """
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(label))


def encodable(label: str) -> str:
    """Text with its lone surrogates escaped, so that it can be written as UTF-8."""
    return label.encode(errors="backslashreplace").decode()


def figure(label: object) -> str:
    """Escape a label for Matplotlib, which typesets ``$x$`` and leaves ``_name`` out of legends."""
    shown = terminal(label).replace("$", r"\$")
    return f"\u200b{shown}" if shown.startswith("_") else shown


def latex(label: object) -> str:
    """Escape a label for LaTeX's text mode, table cells included."""
    return terminal(label).translate(_LATEX)


def markdown(label: object) -> str:
    """Escape a label for Markdown within a line, table cells included."""
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", terminal(label))


def file_name(label: object) -> str:
    """A name that is safe on every system and stays within its folder.

    A label that has to be changed gains a short digest, so that different labels keep different
    names.
    """
    given = str(label)
    name = re.sub(r"[^A-Za-z0-9._=-]+", "-", given)[:80].strip(".-")
    if _DEVICE.match(name) or not name:
        name = f"_{name}"
    if name == given:
        return name
    return f"{name}-{hashlib.sha256(ascii(given).encode()).hexdigest()[:8]}"


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in ``1 unit`` and ``1,200 units``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def aligned(rows: Sequence[Sequence[str]], n_left: int | None = None) -> list[list[str]]:
    """Cells padded to their columns' widths on screen. Columns from `n_left` on align right."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return cell + padding if n_left is None or column < n_left else padding + cell

    return [[padded(*cell) for cell in enumerate(row)] for row in rows]
