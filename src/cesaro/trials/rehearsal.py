"""A trial played out on a model, through the code that makes live recommendations."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cesaro import planning
from cesaro._util import options
from cesaro._util.arrays import Floats, Ints
from cesaro._util.progress import progress_bar
from cesaro._util.tables import Section, as_text
from cesaro._util.text import counted
from cesaro.errors import ModelError
from cesaro.formats._tabular.reader import read_table
from cesaro.learners.base import Learner
from cesaro.loading import load_mdp
from cesaro.model import MDP
from cesaro.simulation._engine.sampler import Sampler, problem_of
from cesaro.trials import sheets
from cesaro.trials.counts import CohortCounts
from cesaro.trials.labels import Choices
from cesaro.trials.old_allocation import allocate, check_trial_learner, round_seed
from cesaro.trials.wording import rounded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SIZE = 10**7
"""The most units, and the most seasons times runs, that a rehearsal may have."""

_LONERS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Rehearsal:
    """The regret per unit, in reward units, with a row for each run and a column for each season.

    Attributes:
        units: The number of units.
        share: Whether they shared one learner.
        gain: The best long-run reward of a unit in a season.
        regret: The seasons played times the optimal gain, less the rewards collected.
        pseudo_regret: The sum of the gaps of the actions played: what the mistakes cost, without
            the luck of the draws.
    """

    units: int
    share: bool
    gain: float
    regret: Floats
    pseudo_regret: Floats

    @property
    def label(self) -> str:
        """What tables and plots call it."""
        return f"{self.units:,} units sharing" if self.share and self.units > 1 else "each alone"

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

    def __repr__(self) -> str:
        runs, seasons = self.regret.shape
        return (
            f"<Rehearsal, {self.label}: pseudo-regret {self.pseudo_regret[:, -1].mean():.4g} per "
            f"unit after {seasons:,} seasons, on average over {runs:,} runs>"
        )


def rehearse(
    model: Any,
    units: int | Sequence[object],
    seasons: int,
    learner: str | Learner = "default",
    *,
    share: bool = True,
    delay: int = 0,
    runs: int = 20,
    seed: int = 0,
) -> Rehearsal:
    """Play out a trial with one cohort on a model, to see what its learning would cost.

    Args:
        model: An `MDP`, or anything that `cesaro.load` takes. The learner does not see it.
        units: How many there are, all starting as the model does; or the first state of each.
        seasons: The number of decisions per unit.
        learner: A learner that needs only `Statistics`.
        share: Whether the units share one learner. Otherwise each has its own and, as they then
            have no bearing on one another, each run plays at most 5 of them, drawn at random.
        delay: The number of further seasons for which each outcome stays pending.
        runs: How often to play the trial.
        seed: Run k has the seed ``seed + k``.
    """
    mdp = load_mdp(model)
    seasons = options.check("seasons", seasons, options.Count)
    runs = options.check("runs", runs, options.Count)
    delay = options.check("delay", delay, options.Whole)
    seed = options.check("seed", seed, options.Whole)
    starts = _starts(mdp, units)
    if seasons * runs > MAX_SIZE:
        raise ModelError(f"{seasons:,} seasons times {runs:,} runs is past {MAX_SIZE:,}, the limit")
    own, best = check_trial_learner(learner, problem_of(mdp)), mdp.derived(planning.bias_optimal)

    losses, gains = np.zeros((2, runs, seasons)), np.zeros(runs)
    played = len(starts) if share else min(len(starts), _LONERS)
    done = 0
    with progress_bar("rehearsing", runs * seasons * played) as report:
        for run in range(runs):
            sampler = Sampler(mdp, seed + run)
            some = starts if share else np.random.default_rng(seed + run).permutation(starts)
            first = np.array([sampler.first_state() if it < 0 else it for it in some[:played]])
            gains[run] = best.gain[first].mean()
            for place, states in enumerate([first] if share else first[:, None]):
                cohort, gain = str(place or ""), best.gain[states].sum()
                course = play(mdp, own, sampler, states, delay, seed + run, cohort)
                for season, (pairs, rewards) in zip(range(seasons), course, strict=False):
                    forfeited = gain - best.gain[mdp.pair_state[pairs]].sum()
                    losses[0, run, season] += gain - rewards.sum()
                    losses[1, run, season] += best.pair_gaps[pairs].sum() + forfeited
                    report(done := done + len(pairs))
    regret, pseudo_regret = losses.cumsum(axis=2) / played
    return Rehearsal(len(starts), share, float(gains.mean()), regret, pseudo_regret)


def play(
    mdp: MDP, learner: Learner, sampler: Sampler, states: Ints, delay: int, seed: int, cohort: str
) -> Iterator[tuple[Ints, Floats]]:
    """The pairs and the rewards of one cohort, season after season."""
    evidence, pending = CohortCounts(problem_of(mdp)), np.zeros(mdp.n_pairs, np.int64)
    awaited: deque[tuple[Ints, Floats, Ints]] = deque()
    n_earlier = 0
    while True:
        pairs = allocate(learner, evidence, pending, states, round_seed(seed, cohort, n_earlier))
        states, rewards = map(np.array, zip(*map(sampler.step, pairs.tolist()), strict=True))
        yield pairs, rewards
        n_earlier += len(pairs)
        np.add.at(pending, pairs, 1)
        awaited.append((pairs, rewards, states))
        if len(awaited) > delay:
            np.subtract.at(pending, awaited[0][0], 1)
            evidence.add(*awaited.popleft())


def _starts(mdp: MDP, units: Any) -> Ints:
    """Each unit's first state, or -1 to draw it."""
    listed = np.ndim(units) > 0
    count = options.check("units", np.size(units) if listed else units, options.Count)
    if count > MAX_SIZE:
        raise ModelError(f"{count:,} units are past the limit of {MAX_SIZE:,}")
    if not listed:
        return np.full(count, -1)
    known = _states_of(mdp)
    return np.array([known.states[known.state(str(it))] for it in np.ravel(units)])


def _states_of(mdp: MDP) -> Choices:
    return Choices((mdp.state_label(state), "") for state in range(mdp.n_states))


def starting_states(model: Any, units: Any, encoding: str = "utf-8") -> list[str]:
    """The column `state` of a table of units, checked against a model."""
    table = read_table(units, ("unit", "state"), (), encoding)
    known, states = _states_of(load_mdp(model)), table.text("state")
    for row, label in enumerate(states):
        with sheets.row_context(table, row):
            known.state(label)
    return states


def with_variation(mdp: MDP, variation: float) -> MDP:
    """The model with Beta noise, whose deviation is `variation` around its average mean reward."""
    (low, high), mean = mdp.reward_range, float(mdp.reward.mean())
    most = np.sqrt((mean - low) * (high - mean))
    if options.check("the variation", variation, options.Positive) >= most:
        raise ModelError(
            f"rewards from {low:g} to {high:g} cannot vary by {variation:g} around their mean; "
            "give a wider range, or a smaller variation"
        )
    return mdp.replace(noise="beta", concentration=float((most / variation) ** 2 - 1))


def side_by_side(rehearsals: Sequence[Rehearsal]) -> str:
    """A report on some rehearsals of one trial."""
    (runs, seasons), spreads = rehearsals[0].regret.shape, [it.spread() for it in rehearsals]
    rows = []
    for season in np.unique(np.ceil(np.linspace(0, seasons, 6)[1:]).astype(int)).tolist():
        cells = ("{} ({} to {})".format(*map(rounded, it[:, season - 1])) for it in spreads)
        rows.append([f"{season:,}", *cells])
    meaning = (
        f"The best policy earns {rounded(rehearsals[0].gain)} per unit and season in the long run."
        "\nRegret is the reward that one unit loses, in all, by not knowing that policy at once."
    )
    title = f"Regret per unit: the mean of {counted(runs, 'run')} (and the range of 8 runs in 10)"
    heads = ["Seasons", *(it.label.capitalize() for it in rehearsals)]
    return f"{meaning}\n\n{as_text([Section(title, rows, heads)])}"
