"""The figures of a trial's report: advantages, and rewards and allocation by season."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cesaro._util import text
from cesaro.plots import style
from cesaro.trials import Cohort, SeasonSummary

MOST_STATES, MOST_ACTIONS = 9, 7
"""Figures show the states and the actions that had the most units."""

_WIDTH = 8.6
_MOST_TICKS = 12
_GREY = "#808080"


class CohortFigures:
    """Draws one cohort, with one colour for each action in every figure.

    Attributes:
        states, actions: Those that are drawn, in the trial's order.
        complete: Whether those are all that had any unit.
    """

    def __init__(self, cohort: Cohort, control: str | None) -> None:
        self.cohort, self.control = cohort, control
        states, actions = Counter[str](), Counter[str]()
        for it in cohort.seasons:
            states[it.state] += it.units
            actions[it.action] += it.units
        kept = dict(states.most_common(MOST_STATES)), dict(actions.most_common(MOST_ACTIONS))
        self.states = list(dict.fromkeys(a.state for a in cohort.actions if a.state in kept[0]))
        self.actions = list(dict.fromkeys(a.action for a in cohort.actions if a.action in kept[1]))
        self.complete = (len(states), len(actions)) == (len(self.states), len(self.actions))
        seasons = dict.fromkeys(it.season for it in cohort.seasons)
        self._place = {season: place for place, season in enumerate(seasons)}

    def advantages(self) -> Figure | None:
        """Each action's advantage over the control, or else over its state's best action."""
        shown = [it for it in self.cohort.actions if it.state in self.states]
        by_control = any(it.over_control and it.action != self.control for it in shown)
        rows = [
            (it, interval)
            for it in shown
            if it.action in self.actions
            and (interval := it.over_control if by_control else it.over_best)
        ]
        if all(low == high for _, (low, _, high) in rows):
            return None
        figure = style.blank_figure((_WIDTH, 0.8 + 0.27 * len(rows)))
        ax = style.axes(figure.add_subplot())
        ax.axvline(0, color=_GREY, linewidth=0.8)
        for place, (it, (low, estimate, high)) in enumerate(rows):
            colour = self._look(it.action)["color"]
            ax.plot([low, high], [place, place], color=colour, linewidth=2)
            ax.plot(estimate, place, "o", color=colour, mfc=colour if it.best else "white", ms=7)
            if place and it.state != rows[place - 1][0].state:
                ax.axhline(place - 0.5, color="#e4e7ea", linewidth=0.8)
        several = len(self.states) > 1
        names = [f"{_label(it.state)}: " * several + _label(it.action) for it, _ in rows]
        ax.set_yticks(range(len(rows)), names)
        ax.set_ylim(len(rows) - 0.5, -0.5)
        reference = _label(self.control) if by_control else "the recommended action"
        ax.set_xlabel(f"extra reward per unit, compared with {reference}")
        return figure

    def effects(self) -> Figure:
        """Each action's mean reward in each season, less the season's effect."""
        figure = style.blank_figure()
        for ax, cells in self._panels(figure, "mean reward"):
            for action in self.actions:
                own = [it for it in cells if it.action == action and it.outcomes]
                x = [self._place[it.season] for it in own]
                y = np.array([it.adjusted_reward for it in own], float)
                look, most = self._look(action), max(it.units for it in cells)
                ax.plot(x, y, linewidth=1.1, color=look["color"])
                ax.scatter(x, y, [8 + 70 * it.outcomes / most for it in own], **look)
        return figure

    def allocation(self) -> Figure:
        """The number of units that got each action in each season."""
        figure = style.blank_figure()
        for ax, cells in self._panels(figure, "units", bars=True):
            units = np.zeros((len(self.actions) + 1, len(self._place)))
            for it in cells:
                row = self.actions.index(it.action) if it.action in self.actions else -1
                units[row, self._place[it.season]] += it.units
            colours = [self._look(action)["color"] for action in self.actions] + [_GREY]
            for own, top, colour in zip(units, units.cumsum(axis=0), colours, strict=True):
                x = np.flatnonzero(own)
                ax.bar(x, own[x], bottom=(top - own)[x], color=colour)
            ax.locator_params("y", integer=True)
        return figure

    def _look(self, action: str) -> dict[str, Any]:
        place = self.actions.index(action)
        return {"color": style.line_style(place)["color"], "marker": style.marker(place)}

    def _panels(
        self, figure: Figure, quantity: str, bars: bool = False
    ) -> Iterator[tuple[Axes, list[SeasonSummary]]]:
        """A panel over the seasons for each state, under one legend, with that state's cells."""
        n_columns = 2 if len(self.states) == 4 else min(len(self.states), 3)
        n_rows, seasons = -(-len(self.states) // n_columns), list(self._place)
        figure.set_size_inches(_WIDTH, 0.6 + 2.5 * n_rows)
        step = -(-len(seasons) * min(n_columns, 2) // _MOST_TICKS)
        for place, state in enumerate(self.states):
            ax = style.axes(figure.add_subplot(n_rows, n_columns, place + 1))
            ax.set_title(_label(state) if len(self.states) > 1 else "", fontsize=11)
            ax.set(ylabel="" if place % n_columns else quantity, xlim=(-0.6, len(seasons) - 0.4))
            ticks = list(map(_label, seasons[::step]))
            tilted = sum(map(len, ticks)) * n_columns > 60
            slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if tilted else {}
            ax.set_xticks(range(0, len(seasons), step), ticks, **slant)
            yield ax, [it for it in self.cohort.seasons if it.state == state]
        looks = map(self._look, self.actions)
        handles = [Patch(color=it["color"]) if bars else ax.plot([], **it)[0] for it in looks]
        names = list(map(_label, self.actions))
        figure.legend(handles, names, loc="outside upper center", ncols=4, frameon=False)


def _label(name: object) -> str:
    """A user's label, cut short where it would crowd out the plot."""
    return text.figure(name if len(str(name)) <= 28 else f"{name!s:.27}…")
