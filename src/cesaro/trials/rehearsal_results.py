"""The results of a rehearsal, with their tables and plots."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from cesaro._util.arrays import Bools, Floats
from cesaro._util.tables import Table, as_text
from cesaro._util.text import counted
from cesaro.trials._inference.data import SEASON_RISK
from cesaro.trials.status import amount, assumption

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Rehearsal:
    """What a trial earned and concluded, per unit and in reward units. Arrays have a row per run.

    Attributes:
        units: The number of units.
        share: Whether the units of a cohort shared what they learnt.
        gain: The best long-run reward of a unit in a season.
        regret: By season, the seasons played times the optimal gain, less the rewards collected.
        pseudo_regret: By season, the sum of the gaps of the actions played: what the mistakes
            cost, without the luck of the draws.
        reward: By season, the mean reward of the actions played, without weather or luck.
        looks: Up to five numbers of seasons, ending with the last, at which the policy was judged.
        loss: By look and cohort, the long-run reward that adopting the policy would lose.
        can_stop: By look and cohort, whether the status would say that the trial can stop.
        margin: The loss that still counts as a right answer, or None if only the optimum does.
        plain: The same runs as a plain randomized trial, which gives all actions equal shares.
        season_risk: The setting under which the trial judged whether it could stop.
    """

    units: int
    share: bool
    gain: float
    regret: Floats
    pseudo_regret: Floats
    reward: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    looks: tuple[int, ...] = ()
    loss: Floats = field(default_factory=lambda: np.zeros((0, 0, 0)))
    can_stop: Bools = field(default_factory=lambda: np.zeros((0, 0, 0), bool))
    margin: float | None = None
    plain: "Rehearsal | None" = None
    season_risk: float = SEASON_RISK
    _name: str = ""

    @property
    def label(self) -> str:
        """What tables and plots call it."""
        sharing = self.share and self.units > 1
        cohorts = f" within {self.loss.shape[2]:,} cohorts" * (self.loss.shape[2] > 1)
        return self._name or (f"{self.units:,} units sharing{cohorts}" if sharing else "each alone")

    @property
    def right(self) -> Floats:
        """By look, the share of runs and cohorts whose policy is optimal, or within the margin."""
        shares: Floats = (self.loss <= (self.margin or 0)).mean(axis=(0, 2))
        return shares

    @property
    def chance_right(self) -> float:
        """The chance that a cohort's final policy is optimal, or within the margin."""
        return float(self.right[-1])

    @property
    def mean_reward(self) -> float:
        """The reward earned during the trial, per unit and season."""
        return float(self.reward.mean())

    def spread(self) -> Floats:
        """The pseudo-regret by season, in three rows: its mean, and its 10% and 90% quantiles."""
        quantiles = np.quantile(self.pseudo_regret, [0.1, 0.9], axis=0)
        return np.vstack([self.pseudo_regret.mean(axis=0), quantiles])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the mean pseudo-regret per unit, within the band that holds 8 runs in 10."""
        from cesaro.plots import style

        ax = style.axes(ax)
        mean, low, high = np.pad(self.spread(), ((0, 0), (1, 0)))
        look = style.line_style(len(ax.lines))
        ax.plot(mean, label=self.label, **look)
        ax.fill_between(range(len(mean)), low, high, color=look["color"], alpha=0.15, linewidth=0)
        ax.set(xlabel="season", ylabel="regret per unit", xlim=(0, len(mean) - 1))
        ax.locator_params("x", integer=True)
        ax.legend(frameon=False, loc="upper left")
        return ax

    def plot_right(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the chance of a right answer against the length of the trial."""
        from cesaro.plots import style

        ax = style.axes(ax)
        look = style.line_style(len(ax.lines))
        look["marker"] = style.marker(len(ax.lines))
        ax.plot(self.looks, 100 * self.right, label=self.label, clip_on=False, **look)
        ax.set(xlabel="season", ylabel="chance of a right answer (%)", ylim=(0, 100))
        ax.set_xlim(0, self.looks[-1])
        ax.locator_params("x", integer=True)
        return ax

    def describe(self, *others: "Rehearsal") -> str:
        """A report on the rehearsal, beside the plain trial and any others of the same length."""
        runs = len(self.regret)
        right = "optimal" if self.margin is None else f"within {self.margin:.15g} of the best"
        meaning = (
            f"The best policy earns {amount(self.gain)} per unit and season in the long run.\n"
            f"A right answer is a policy that is {right}. Its loss is per unit and season.\n"
            "Regret is the reward that one unit loses, in all, by not knowing the best policy."
        )
        if self.margin is not None:
            meaning += f"\n{assumption(self.season_risk)}"
        tables = [it._table() for it in (self, self.plain, *others) if it]
        error = 0.5 / np.sqrt(self.loss[:, -1].size)
        note = f"Means of {counted(runs, 'run')}. A chance's standard error is up to {error:.0%}."
        return "\n\n".join([meaning, as_text(tables), note])

    def _table(self) -> Table:
        heads = ["Seasons", "Right answer", "Its loss", "Earned a season", "Regret (8 runs in 10)"]
        spread, stopping, rows = self.spread(), self.margin is not None, []
        for look, seasons in enumerate(self.looks):
            row = [f"{seasons:,}", f"{self.right[look]:.0%}", amount(self.loss[:, look].mean())]
            row.append(amount(self.reward[:, :seasons].mean()))
            row.append("{} ({} to {})".format(*map(amount, spread[:, seasons - 1])))
            stops = self.can_stop[:, look]
            wrongly = stops & (self.loss[:, look] > (self.margin or 0))
            rows.append(row + [f"{it.mean():.0%}" for it in (stops, wrongly)] * stopping)
        heads += ["Can stop", "Wrongly"] * stopping
        return Table(self.label.capitalize(), rows, heads, n_left=0)

    def __repr__(self) -> str:
        runs, seasons = self.regret.shape
        text = (
            f"<Rehearsal, {self.label}: pseudo-regret {self.pseudo_regret[:, -1].mean():.4g} per "
            f"unit after {seasons:,} seasons, on average over {runs:,} runs"
        )
        for name, it in ("", self), ("in a plain trial, ", self.plain):
            if it and it.looks:
                text += f"; {name}right in {it.chance_right:.0%}, earning {it.mean_reward:.4g}"
        return f"{text}>"
