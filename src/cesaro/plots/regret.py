"""Regret against time, its spread at the horizon, and its dependence on a parameter."""

import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike

from cesaro._util import text
from cesaro._util.arrays import Floats
from cesaro.errors import ModelError
from cesaro.plots import style

_ROUNDING = 1e-10
_BOUND_WIDTH = 32
_FOOTNOTE_WIDTH = 80
_MAX_DOTS = 300
_MAX_LABEL = 60
_LEGEND_ROWS = 16


class Line(NamedTuple):
    """A curve, the edges of its band if it has one, and its place in the palette.

    Attributes:
        variant: Chooses the dashes of a line in a sweep, where several lines share a colour.
    """

    label: str
    x: Any
    y: Floats
    low: Floats | None = None
    high: Floats | None = None
    place: int = 0
    variant: int = 0


class Sample(NamedTuple):
    """One learner's final regrets, and its place in the palette."""

    label: str
    values: Floats
    place: int = 0


def _shortened(label: str) -> str:
    """A label as plain text, with its middle cut out if it is too long for a figure."""
    half = _MAX_LABEL // 2
    return text.figure(label if len(label) <= _MAX_LABEL else f"{label[:half]}…{label[-half:]}")


def _styled_axes(ax: Axes | None, title: str, log: bool | str) -> Axes:
    if log not in (False, True, "x", "y", "xy"):
        raise ModelError(f"log is {log!r}, but should be True, False, 'x' or 'y'")
    ax = style.axes(ax)
    ax.set_title(_shortened(title))
    if log in (True, "x", "xy"):
        ax.set_xscale("log")
    if log in (True, "y", "xy"):
        ax.set_yscale("log")
    ax.grid(color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def _lowest_drawn(lines: Sequence[Line], ax: Axes) -> float:
    """The threshold at or below which a value is not drawn.

    A regret of 0 is often rounding noise, which would stretch a logarithmic axis by many decades.
    """
    if ax.get_yscale() == "linear":
        return -np.inf
    return _ROUNDING * max((np.nanmax(_masked(0, it.y), initial=0) for it in lines), default=0)


def _masked(floor: float, values: ArrayLike) -> Floats:
    """Replace infinite values, and values up to `floor`, by NaN, which is drawn as a gap."""
    return np.where(np.isfinite(values) & np.greater(values, floor), values, np.nan)


def _legend(ax: Axes, caption: str, quantity: str, most_inside: int) -> None:
    ax.set_ylabel(text.figure(quantity))
    if caption:
        ax.set_title(ax.get_title(), pad=18)
        place: dict[str, Any] = {
            "xycoords": "axes fraction",
            "xytext": (0, 5),
            "textcoords": "offset points",
        }
        ax.annotate(
            text.figure(caption), (0.5, 1), ha="center", size="small", color="0.35", **place
        )
    n_entries = len(ax.get_legend_handles_labels()[1])
    if 0 < n_entries <= most_inside:
        ax.legend(fontsize="small", framealpha=0.8, edgecolor="none")
    elif 0 < n_entries <= 4 * _LEGEND_ROWS:
        n_columns = -(-n_entries // _LEGEND_ROWS)
        legend = ax.legend(fontsize="small", ncols=n_columns, **style.LEGEND_BESIDE)
        style.enlarge(ax, wider=legend.get_window_extent().width)


def _add_footnote(ax: Axes, footnote: str) -> None:
    if footnote:
        lines = "\n".join(map(text.figure, textwrap.wrap(footnote, _FOOTNOTE_WIDTH)))
        below: dict[str, Any] = {"xycoords": ("axes fraction", ax.xaxis.label), "va": "top"}
        note = ax.annotate(lines, (0, -0.5), size="small", color="0.35", **below)
        style.enlarge(ax, taller=2 * note.get_window_extent().height)


def regret_curves(
    lines: Sequence[Line],
    ax: Axes | None = None,
    *,
    title: str = "",
    caption: str = "",
    quantity: str = "regret",
    log: bool | str = False,
    bounds: Mapping[str, tuple[ArrayLike, ArrayLike]] | None = None,
    footnote: str = "",
) -> Axes:
    """Draw curves with their bands.

    `bounds` maps labels to times and values. A linear axis stays fitted to the curves, since upper
    bounds are often far above them; the legend then gives the value at which the bound ends. A
    `footnote` goes below the axes.
    """
    ax = _styled_axes(ax, title, log)
    floor = _lowest_drawn(lines, ax)
    for line in lines:
        appearance, label = style.line_style(line.place), _shortened(line.label)
        ax.plot(line.x, _masked(floor, line.y), label=label, linewidth=1.6, **appearance)
    fitted = ax.get_ylim()
    for line in lines:
        if line.low is not None and line.high is not None:
            low = np.maximum(line.low, fitted[0]) if ax.get_yscale() == "log" else line.low
            edges = _masked(floor, low), _masked(floor, line.high)
            colour = style.line_style(line.place)["color"]
            ax.fill_between(line.x, *edges, color=colour, alpha=0.2, linewidth=0)
    ax.set_autoscaley_on(True)
    bottom, top = ax.get_ylim()
    for place, (label, (times, values)) in enumerate((bounds or {}).items()):
        heights = _masked(floor, values)
        if ax.get_yscale() == "linear" and heights[-1] > top:
            label += f" (ends at {heights[-1]:.2g})"
        shown = "\n".join(map(text.figure, textwrap.wrap(label, _BOUND_WIDTH)))
        ax.plot(times, heights, color="0.3", linewidth=1, dashes=(2 + 4 * place, 2), label=shown)
    if ax.get_yscale() == "linear":
        ax.set_ylim(bottom, top)
    ax.margins(x=0)
    if ax.get_xscale() == "linear":
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set_xlabel("steps")
    _add_footnote(ax, footnote)
    _legend(ax, caption, quantity, most_inside=0 if bounds else 6)
    return ax


def final_regrets(
    samples: Sequence[Sample],
    ax: Axes | None = None,
    *,
    title: str = "",
    quantity: str = "regret",
    footnote: str = "",
) -> Axes:
    """Draw each sample as a box of its quartiles, whiskers to its extremes, its mean and its runs.

    The axis is logarithmic if the values are positive and span more than a factor of 50.
    """
    finite = [sample.values[np.isfinite(sample.values)] for sample in samples]
    pooled = np.concatenate(finite)
    wide = len(pooled) and 0 < 50 * pooled.min() < pooled.max()
    ax = _styled_axes(ax, title, "x" if wide else False)
    rng = np.random.default_rng(0)
    for row, (sample, values) in enumerate(zip(samples, finite, strict=True)):
        if not len(values):
            continue
        colour = style.line_style(sample.place)["color"]
        low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
        ax.hlines(row, values.min(), values.max(), colour, linewidth=1)
        ax.fill_between([low, high], row - 0.25, row + 0.25, color=colour, alpha=0.25)
        ax.vlines(median, row - 0.25, row + 0.25, colour, linewidth=2)
        dots = values[:: -(-len(values) // _MAX_DOTS)]
        ax.scatter(dots, row + rng.uniform(-0.18, 0.18, len(dots)), 7, colour, alpha=0.6, lw=0)
        ax.plot(sample.values.mean(), row, "D", color="white", mec="black", markersize=4)
    ax.set_yticks(range(len(samples)), [_shortened(sample.label) for sample in samples])
    ax.set_ylim(len(samples) - 0.5, -0.5)
    ax.set_xlabel(f"{text.figure(quantity)}\n(dots: runs; box: quartiles; diamond: mean)")
    _add_footnote(ax, footnote)
    return ax


def parameter_sweep(
    lines: Sequence[Line],
    ax: Axes | None = None,
    *,
    title: str = "",
    caption: str = "",
    parameter: str = "",
    quantity: str = "final regret",
    log: bool | str = False,
    footnote: str = "",
) -> Axes:
    """Draw points with error bars, over numbers or names. A line with no x is horizontal."""
    values = list(dict.fromkeys(it for line in lines if line.x is not None for it in line.x))
    where, numeric = {value: float(place) for place, value in enumerate(values)}, False
    with suppress(ValueError):
        where, numeric = {value: float(value) for value in values}, True
    ax = _styled_axes(ax, title, log)
    floor = _lowest_drawn(lines, ax)
    if numeric and 0 < 50 * min(where.values()) < max(where.values()):
        ax.set_xscale("log")
    for line in lines:
        appearance = style.line_style(line.place + len(style.PALETTE) * line.variant)
        y, label = _masked(floor, line.y), _shortened(line.label)
        if line.x is None:
            ax.axhline(y[0], label=label, linewidth=1, **appearance)
            if line.low is not None and line.high is not None and np.isfinite(line.high[0]):
                ax.axhspan(line.low[0], line.high[0], color=appearance["color"], alpha=0.12, lw=0)
            continue
        x = np.array([where[value] for value in line.x])
        order, mark = x.argsort(), style.marker(line.place)
        ax.plot(x[order], y[order], marker=mark, markersize=4, label=label, **appearance)
        if line.low is not None and line.high is not None:
            ax.vlines(x, line.low, line.high, appearance["color"], linewidth=1)
    if not numeric:
        ax.set_xticks(list(where.values()), [_shortened(str(value)) for value in values])
    ax.set_xlabel(_shortened(parameter))
    _add_footnote(ax, footnote)
    _legend(ax, caption, quantity, most_inside=4)
    return ax
