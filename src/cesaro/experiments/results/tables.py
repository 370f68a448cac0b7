"""Tables for people, as text, Markdown, LaTeX or HTML. Every label stays plain text."""

import html
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cesaro._util import text
from cesaro.experiments.results.series import METRICS
from cesaro.experiments.results.summaries import Row

_NO_VALUE = "n/a"


class Printout(NamedTuple):
    """A table of text, whose first `n_labels` columns are aligned left and the others right."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    n_labels: int
    notes: Sequence[str] = ()


def number(value: float) -> str:
    """Three significant digits, or all those before the point."""
    if math.isnan(value):
        return _NO_VALUE
    return f"{value:,.0f}" if 99.5 <= abs(value) < 1e10 else f"{value + 0.0:.3g}"


def interval(low: float, high: float) -> str:
    """Two ends in words."""
    return _NO_VALUE if math.isnan(low) else f"{number(low)} to {number(high)}"


def summary_printout(
    rows: Sequence[Row], metric: str, level: float, notes: Sequence[str]
) -> Printout:
    """Summary rows. What they all share goes in the caption."""
    varying = [key for key in ("model", "horizon") if len({row[key] for row in rows}) > 1]
    caption = f"Final {METRICS[metric]}"
    if rows:
        caption += "" if "model" in varying else f" on {rows[0]['model']}"
        caption += "" if "horizon" in varying else f" after {rows[0]['horizon']:,} steps"
    labels = [key for key in ("model", "learner") if key in [*varying, "learner"]]
    counts = ["horizon"] * ("horizon" in varying) + ["runs"]
    counts += [key for key in ("failed", "diverged", "pending") if any(row[key] for row in rows)]
    header = [*labels, *counts, "mean", f"{100 * level:g}% CI", "median", "10% to 90%"]
    cells = [
        [
            *(row[key] for key in labels),
            *(f"{row[key]:,}" for key in counts),
            number(row["mean"]),
            interval(row["low"], row["high"]),
            number(row["median"]),
            interval(row["q10"], row["q90"]),
            _NO_VALUE if math.isnan(row["growth"]) else f"{round(row['growth'], 2) + 0.0:.2f}",
            number(float(f"{row['cpu_seconds']:.2g}")),
        ]
        for row in rows
    ]
    return Printout(caption, [*header, "growth", "CPU s"], cells, len(labels), notes)


def ranking_printout(rows: Sequence[Row], metric: str, level: float) -> Printout:
    """Ranking rows of one model."""
    within = f"{100 * level:g}% CI"
    cells = [
        [
            row["learner"],
            str(row["rank"]),
            " to ".join(dict.fromkeys(str(row[key]) for key in ("rank_low", "rank_high"))),
            f"{row['share_best']:.0%}",
            number(row["behind"]) if place else "",
            interval(row["behind_low"], row["behind_high"]) if place else "",
        ]
        for place, row in enumerate(rows)
    ]
    header = ["learner", "rank", within, "best in resamples", "behind the first by", within]
    return Printout(f"Ranking by mean final {METRICS[metric]}", header, cells, 1)


def _aligned(printout: Printout, escape: Callable[[str], str]) -> list[list[str]]:
    """The header and the rows, escaped and padded to equal widths."""
    rows = [list(map(escape, row)) for row in [printout.header, *printout.rows]]
    return text.aligned(rows, printout.n_labels)


def as_text(printout: Printout) -> str:
    """For a terminal."""
    lines = ["  ".join(row).rstrip() for row in _aligned(printout, text.terminal)]
    notes = [f"note: {text.terminal(note)}" for note in printout.notes]
    return "\n".join([text.terminal(printout.caption), *lines, *notes])


def as_markdown(printout: Printout) -> str:
    """As GitHub reads it."""
    header, *rows = _aligned(printout, text.markdown)
    rule = ["-" * (len(it) - 1) + "-:"[at >= printout.n_labels] for at, it in enumerate(header)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
    notes = [f"Note: {text.markdown(note)}" for note in printout.notes]
    return "\n\n".join([text.markdown(printout.caption), table, *notes])


def as_latex(printout: Printout) -> str:
    """A ``tabular`` that needs no package, with the notes below it."""
    header, *rows = (" & ".join(row) + r" \\" for row in _aligned(printout, text.latex))
    columns = "l" * printout.n_labels + "r" * (len(printout.header) - printout.n_labels)
    body = [r"\hline", header, r"\hline", *rows, r"\hline"]
    notes = [rf"\par Note: {text.latex(note)}" for note in printout.notes]
    opening = [f"% {text.terminal(printout.caption)}", rf"\begin{{tabular}}{{{columns}}}"]
    return "\n".join([*opening, *body, r"\end{tabular}", *notes])


def as_html(printout: Printout) -> str:
    """For a notebook or the report."""

    def escaped(label: str) -> str:
        return html.escape(text.terminal(label))

    def line(tag: str, row: list[str]) -> str:
        sides = ["left"] * printout.n_labels + ["right"] * len(row)
        cells = zip(sides, map(escaped, row), strict=False)
        inside = "".join(f'<{tag} style="text-align:{side}">{it}</{tag}>' for side, it in cells)
        return f"<tr>{inside}</tr>"

    body = "".join(line("td", row) for row in printout.rows)
    notes = "".join(f'<p class="note">{escaped(note)}</p>' for note in printout.notes)
    # The classes keep a notebook from typesetting what stands between dollar signs.
    return (
        '<div class="sheet tex2jax_ignore mathjax_ignore">'
        f"<table><caption>{escaped(printout.caption)}</caption>"
        f"<thead>{line('th', printout.header)}</thead><tbody>{body}</tbody></table>{notes}</div>"
    )


FORMATS = {"text": as_text, "markdown": as_markdown, "latex": as_latex, "html": as_html}
