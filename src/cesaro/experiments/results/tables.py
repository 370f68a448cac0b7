"""The summary, the ranking and the slopes of a study, as tables for people to read."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from cesaro._util import tables
from cesaro._util.tables import NO_VALUE, Table, interval, number
from cesaro.experiments.results.series import METRICS, Series
from cesaro.experiments.results.summaries import ASYMPTOTIC_NOTE, Row, slope_row

FORMATS: dict[str, Callable[[Sequence[Table]], str]] = {
    "text": partial(tables.as_text, indent=0),
    "markdown": tables.as_markdown,
    "latex": tables.as_latex,
    "html": tables.as_html,
}


def summary_table(rows: Sequence[Row], metric: str, level: float, notes: Sequence[str]) -> Table:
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
            NO_VALUE if math.isnan(row["growth"]) else f"{round(row['growth'], 2) + 0.0:.2f}",
            number(float(f"{row['cpu_seconds']:.2g}")),
        ]
        for row in rows
    ]
    return Table(caption, cells, [*header, "growth", "CPU s"], n_left=len(labels), warnings=notes)


def slope_table(members: Sequence[Series], bound: Any, metric: str, level: float) -> Table:
    """The slopes against ln T of one model's learners, and an asymptotic bound's constant."""
    rows = [slope_row(series, metric, level, None) for series in members]
    cells = [[it["learner"], number(it["slope"]), interval(it["low"], it["high"])] for it in rows]
    title = (
        f"Slope of mean {METRICS[metric]} against ln T on {rows[0]['model']}, "
        f"from {rows[0]['since']:,.0f} steps on"
    )
    cells.append(["lower bound", number(bound.constant), ""])
    heads = ["learner", "slope", f"{100 * level:g}% CI"]
    return Table(title, cells, heads, n_left=1, warnings=[f"{bound.label}. {ASYMPTOTIC_NOTE}"])


def ranking_table(rows: Sequence[Row], metric: str, level: float) -> Table:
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
    return Table(f"Ranking by mean final {METRICS[metric]}", cells, header, n_left=1)
