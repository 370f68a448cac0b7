"""Titled tables, as plain text or as HTML."""

import html
from collections.abc import Sequence
from typing import NamedTuple

from cesaro._util import text


class Section(NamedTuple):
    """A title over rows of text, which may have column heads, and a closing note."""

    title: str
    rows: Sequence[Sequence[str]]
    heads: Sequence[str] = ()
    note: str = ""


def as_text(sections: Sequence[Section]) -> str:
    """For a terminal."""
    return "\n\n".join(map(_text, sections))


def _text(section: Section) -> str:
    rows = [list(map(text.terminal, row)) for row in (section.heads, *section.rows) if row]
    lines = ["  ".join(row).rstrip() for row in text.aligned(rows)]
    lines += [text.terminal(section.note)] if section.note else []
    return "\n  ".join([text.terminal(section.title), *lines])


def as_html(sections: Sequence[Section]) -> str:
    """For a notebook or a page."""
    return f'<div class="analysis">{"".join(map(_html, sections))}</div>'


def _html(section: Section) -> str:
    def element(tag: str, content: str) -> str:
        return f'<{tag} style="text-align: left">{html.escape(text.terminal(content))}</{tag}>'

    def row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(element(tag, cell) for cell in cells)}</tr>"

    head = f"<thead>{row('th', section.heads)}</thead>" if section.heads else ""
    body = "".join(row("td", cells) for cells in section.rows)
    note = element("p", section.note) if section.note else ""
    return f"{element('h4', section.title)}<table>{head}<tbody>{body}</tbody></table>{note}"
