"""Effects of earlier actions and of the neighbours' actions, by an analysis of covariance.

A unit's *exposure* to an action runs from 0 to 1, and is 1 if every unit always takes the action
(an exposure mapping, as in Aronow and Samii, 2017). The model is::

    value = mean of the season and pair + exposure @ total + unit effect + noise

An action that is adopted for good earns its whole ``total``, so it is credited with that, less what
the trial's own comparison already holds. The candidate measures of exposure are:

- for *carry-over*, a weighted share of the unit's earlier seasons that had the action, with
  geometric weights (Koyck, 1954) or a pure delay; how far an unbroken run of the present action has
  got; and, where there are several states, the last season's pair and whether it moved the unit;
- for *interference*, the share of the adjacent units that have the action, along the list of units
  or on a grid whose rows the list follows. The list may also show only half of the neighbours.
  The effect may fall only on units that have another action, as a herbicide's drift does. It then
  ends when all units have the same action, so none of it is earned.

The lottery made the exposures differ among units of one season and pair that joined the trial
together, and only those differences are used. The fit is by generalized least squares, with a
variance that is robust to any correlation within a unit (Liang and Zeger, 1986). `model_averaging`
weighs the candidates.

The same fit shows whether the response to an action depends on the order of *enrolment*. The first
units have the most outcomes, but the long run is that of all the units, each counted once.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.trials._inference.additive_model import Grouping, covariance_within
from cesaro.trials._inference.data import (
    MOST_GROUPS,
    Design,
    Lost,
    Outcomes,
    action_groups,
    group_means,
    renumbered,
)
from cesaro.trials._inference.model_averaging import Candidate, average
from cesaro.trials._inference.turnover import Turnover

_LAGS = 16
_DECAYS = np.array([0, 0.5, 0.75, 0.88])[:, None]
_LAG_WEIGHTS = np.vstack([(1 - _DECAYS) * _DECAYS ** np.arange(_LAGS), np.eye(_LAGS)[1:3]])
_LAG_PRIOR = np.array([0.05, 0.06, 0.17, 0.45, 0.02, 0.02])
"""Slow decays get the most weight: the outcomes soon settle the others, whatever their prior."""

_RUNS, _RUN_PRIOR = np.array([2, 4, 7]), np.array([0.05, 0.08, 0.05])
"""The numbers of unbroken seasons that an action may need for its whole effect."""

_PAIR_PRIOR = 0.05

_CARRY_OVER_ODDS, _INTERFERENCE_ODDS = 0.13, 0.08
"""The prior odds. Those of carry-over follow `Design.lasting_caution`."""

_ENROLMENT_ODDS = 0.15

_ONE_SIDED = 0.25
"""The prior chance that interference, if any, falls only on units that have another action."""

_WIDEST_GRID, _SWEEPS = 50, 6
_MOST_CELLS = 500_000
"""Units are left out beyond this many exposures, which is outcomes times actions."""


class Exposed(NamedTuple):
    """What is found of one kind of exposure.

    Attributes:
        draws: What it adds to each pair's long-run value, as ``[draw, pair]``.
        chance: The chance that it has an effect.
        explained: The part of each outcome's value that it explains, and that no pair's mean holds.
        ahead: What each outcome's next state adds to later values, less the mean of its pair.
    """

    draws: Floats
    chance: float
    explained: Floats
    ahead: Floats


class _Measure(NamedTuple):
    """A candidate: its prior odds, ``exposure[row, k]``, and ``earned[k, pair]`` of each total.

    `on_moving` is how much more of each total a pair earns if it moves the unit than if not.
    """

    odds: float
    exposure: Floats
    earned: Floats
    on_moving: Floats | None = None


class Exposures:
    """A cohort's randomized outcomes, with the draws that came before and beside each.

    Args:
        design, outcomes: The trial, with each outcome under the pair that it drew.
        lost: The draws that have no outcome, which still expose others.
        value: Each outcome's value.
        turnover: If units leave because of their results, the model of how they differ. Without it,
            long runs would seem to pay, as the units that an action suits have them.
        by_wave: Whether to compare only units that joined in the same season. Those that joined
            earlier have longer histories, and may differ in other ways too.

    Attributes:
        staggered: Whether some season has units that joined at different times.
    """

    def __init__(
        self,
        design: Design,
        outcomes: Outcomes,
        lost: Lost,
        value: Floats,
        turnover: Turnover | None,
        by_wave: bool = True,
    ) -> None:
        self._design, rows = design, np.flatnonzero(outcomes.drawn >= 0)
        self._group = action_groups(design, outcomes.pair[rows])
        self._earned = _indicators(np.arange(design.n_pairs), self._group).T
        moved = (outcomes.next_state != design.state[outcomes.pair]) * 1.0
        self._moves = group_means(outcomes.pair[rows], moved[rows], design.n_pairs)
        self._surprise, self._pairs = moved - self._moves[outcomes.pair], outcomes.pair
        # Seasons that only other cohorts had are no time for this one.
        season = renumbered(np.append(outcomes.season[rows], lost.season))
        self._n_lags = min(season.max(), _LAGS)
        self._stride = season.max() + 1 + _LAGS
        keys = np.append(outcomes.unit[rows], lost.unit) * self._stride + season
        order = keys.argsort()
        self._keys, self._drawn = keys[order], np.append(outcomes.pair[rows], lost.pair)[order]
        order = order[order < len(rows)][: _MOST_CELLS // (self._group.max() + 1)]
        self._key, self._rows = keys[order], rows[order]
        self._pair, self._season = outcomes.pair[self._rows], renumbered(season[order])
        unit, value = renumbered(outcomes.unit[self._rows]), value[self._rows]
        cell = renumbered(self._season * design.n_pairs + self._pair)
        first = self._keys.searchsorted(self._key - self._key % self._stride)
        self._wave = self._keys[first] % self._stride
        waves = renumbered(cell * self._stride + self._wave)
        self.staggered = bool(waves.max() > cell.max())
        cell = waves if by_wave else cell
        self._cell, self._unit = Grouping(cell), Grouping(unit)
        self._degrees = len(cell) - len(self._cell.size)
        self._turnover = turnover
        if turnover:
            residual = value - group_means(cell, value - turnover.lasting[self._rows])[cell]
            self._residual = turnover.decorrelated(self._rows, residual[:, None])[:, 0]
            return

        # A lucky transition predicts later states, so it must not pass for a lasting reward.
        reward = outcomes.reward[self._rows]
        first_state = design.state[self._pair[unit.searchsorted(unit)]]
        now, later = (_residual(it, cell, unit, first_state) for it in (reward, value - reward))
        self._shrinkage = _shrinkage(unit, now + later)
        lasting = self._shrinkage * group_means(unit, now)
        lasting += _shrinkage(unit, later) * group_means(unit, later)
        self._residual = now + later - lasting[unit]

    def carry_over(self, sizes: Floats, n_draws: int, rng: np.random.Generator) -> Exposed | None:
        """The effects of a unit's earlier actions, or None if the outcomes cannot show any."""
        followed = self._unit.size.max() > 1
        return self._averaged(self._earlier(), sizes, n_draws, rng) if followed else None

    def interference(self, sizes: Floats, n_draws: int, rng: np.random.Generator) -> Exposed | None:
        """The effects of the neighbours' actions, or None if the outcomes cannot show any."""
        return self._averaged(self._beside(), sizes, n_draws, rng)

    def enrolment(self, sizes: Floats, n_draws: int, rng: np.random.Generator) -> Exposed | None:
        """The effects of a response that changes with the order of joining. Not for `by_wave`."""
        units = np.bincount(self._wave, 1 / self._unit.size[self._unit.number])
        rank = (units.cumsum() - units / 2) / units.sum() - 0.5
        # Centred actions leave out what the order of joining does to every action alike.
        has = _indicators(self._pair, self._group)
        has -= Grouping(self._season).means(has)[self._season]
        measure = _Measure(_ENROLMENT_ODDS, has * rank[self._wave, None], 0 * self._earned)
        return self._averaged([measure], sizes, n_draws, rng)

    def _earlier(self) -> Iterator[_Measure]:
        design, group = self._design, self._group
        odds = _CARRY_OVER_ODDS * design.lasting_caution(self._season.max() + 1)
        pairs = self._draws_at(-np.arange(1, self._n_lags + 1))
        had = _indicators(pairs, group)
        lagged = np.tensordot(_LAG_WEIGHTS[:, : self._n_lags], had, 1)
        for prior, exposure in zip(_LAG_PRIOR, lagged, strict=True):
            yield _Measure(odds * prior, exposure, self._earned)
        same = (pairs >= 0) & (group[pairs] == group[self._pair])
        run, has = same.cumprod(axis=0).sum(axis=0)[:, None], _indicators(self._pair, group)
        for prior, needed in zip(_RUN_PRIOR, _RUNS, strict=True):
            yield _Measure(odds * prior, has * (run / needed).clip(max=1), self._earned)
        if design.n_states > 1 and design.n_pairs <= MOST_GROUPS:
            last = _indicators(pairs[0], np.arange(design.n_pairs))
            moved = (design.state[pairs[0]] != design.state[self._pair])[:, None]
            own = np.eye(design.n_pairs)
            earned = np.vstack([own * self._moves, own * (1 - self._moves)])
            exposure = np.hstack([last * moved, last * ~moved])
            yield _Measure(odds * _PAIR_PRIOR, exposure, earned, np.vstack([own, -own]))

    def _beside(self) -> Iterator[_Measure]:
        other = 1 - _indicators(self._pair, self._group)
        for prior, exposure in self._neighbourhoods():
            odds = prior * _INTERFERENCE_ODDS
            yield _Measure(odds * (1 - _ONE_SIDED), exposure, self._earned)
            yield _Measure(odds * _ONE_SIDED, exposure * other, 0 * self._earned)

    def _neighbourhoods(self) -> Iterator[tuple[float, Floats]]:
        """The prior of each way to be adjacent, and each action's share of a unit's neighbours."""

        def share(distance: int) -> Floats:
            pairs = self._draws_at(self._stride * np.array([-distance, distance]))
            known = (pairs >= 0).sum(axis=0).clip(1)[:, None]
            found: Floats = _indicators(pairs, self._group).sum(axis=0) / known
            return found

        in_line = share(1)
        yield 0.4, in_line
        yield 0.1, (2 * in_line + share(2)) / 3
        # Half of a unit's neighbours may be elsewhere in the list.
        yield 0.3, in_line / 2
        if len(widths := np.arange(2, min(len(self._unit.size) // 2, _WIDEST_GRID) + 1)):
            # Only the likeliest width is fitted, with the prior of one among them all.
            across = share(widths[self._association(widths).argmax()])
            yield 0.2 / len(widths), (in_line + across) / 2

    def _association(self, distances: Ints) -> Floats:
        """For each distance along the list, how strongly actions go with residuals that far off."""
        group, size = self._group[self._pair], self._group.max() + 1
        line = self._season * (len(self._unit.size) + distances[-1]) + self._unit.number
        length = min(line.max() + 1, 2 * _MOST_CELLS // size)
        kept, lines = line < length, np.zeros((size + 1, length + distances[-1]))
        lines[group[kept], line[kept]], lines[-1, line[kept]] = 1, self._residual[kept]
        sums = np.array(
            [
                lines[:-1, it:] @ lines[-1, :-it] + lines[:-1, :-it] @ lines[-1, it:]
                for it in distances
            ]
        )
        strength: Floats = sums**2 @ (1 / np.bincount(group, minlength=size).clip(1))
        return strength

    def _draws_at(self, steps: Ints) -> Ints:
        """The pair drawn at each step from each row, as ``[step, row]``, or -1 for none."""
        wanted = steps[:, None] + self._key
        found = self._keys.searchsorted(wanted).clip(max=len(self._keys) - 1)
        return np.where(self._keys[found] == wanted, self._drawn[found], -1)

    def _averaged(
        self, given: Iterable[_Measure], sizes: Floats, n_draws: int, rng: np.random.Generator
    ) -> Exposed | None:
        if not self._degrees:
            return None
        measures, design = list(given), self._design
        exposure = np.hstack([it.exposure for it in measures])
        within = exposure - self._cell.means(exposure)[self._cell.number]
        if self._turnover:
            within = self._turnover.decorrelated(self._rows, within)
        elif self._shrinkage.any():
            within -= (self._shrinkage[:, None] * self._unit.means(within))[self._unit.number]
        seasons = Grouping(self._season)
        exposure -= seasons.means(exposure)[self._season]
        held = Grouping(self._pair, design.n_pairs).means(exposure)
        ends, candidates = np.cumsum([0, *(it.exposure.shape[1] for it in measures)]), []
        for it, part in zip(measures, map(slice, ends, ends[1:]), strict=True):
            credit = it.earned - held[:, part].T
            candidates.append(
                Candidate(np.log(it.odds), *self._likelihood(within[:, part]), credit)
            )
        found, explained = average(candidates, sizes, n_draws, rng), np.zeros(len(self._pairs))
        totals = np.concatenate(found.means)
        explained[self._rows] = exposure @ totals - (held @ totals)[self._pair]
        on_moving = np.zeros(design.n_pairs)
        for it, mean in zip(measures, found.means, strict=True):
            on_moving += 0 if it.on_moving is None else mean @ it.on_moving
        return Exposed(
            found.draws, found.chance, explained, on_moving[self._pairs] * self._surprise
        )

    def _likelihood(self, exposure: Floats) -> tuple[Floats, Floats]:
        """The score and the information of the totals, given decorrelated exposures."""
        score, information = self._residual @ exposure, exposure.T @ exposure
        # The ridge keeps an action with few outcomes from fitting them exactly.
        left = self._residual - exposure @ np.linalg.solve(information + np.eye(len(score)), score)
        by_unit = self._unit.sums(exposure * left[:, None])
        robust = (by_unit**2).sum() / (information.trace() + 1e-12)
        # A variance from few outcomes may be small by luck.
        variance = max(left @ left / self._degrees, robust, 1e-18) * (1 + 8 / self._degrees)
        return score / variance, information / variance


def _shrinkage(unit: Ints, residual: Floats) -> Floats:
    """The share of each unit's mean to subtract, so that its errors are independent."""
    (between, error), total = covariance_within(unit, residual), np.mean(residual**2)
    if between <= error:
        return np.zeros(unit[-1] + 1)
    between -= error**2 / between
    noise = max(total - between, 0.01 * total)
    shares: Floats = 1 - np.sqrt(noise / (noise + np.bincount(unit) * between))
    return shares


def _residual(value: Floats, cell: Ints, unit: Ints, first_state: Ints) -> Floats:
    """The values less the effects of their cell and of their unit's first state, by backfitting.

    Better units may gather in better states. That must not pass for an effect of the way there, so
    the cells' effects are fitted beside the units'.
    """
    residual = value - group_means(cell, value)[cell]
    for _ in range(_SWEEPS if residual.any() else 0):
        residual -= group_means(first_state, residual)[first_state]
        reliability = 1 - (1 - _shrinkage(unit, residual)) ** 2
        residual -= group_means(cell, residual - (reliability * group_means(unit, residual))[unit])[
            cell
        ]
        if not (reliability.any() or first_state.any()):
            break
    return residual


def _indicators(pairs: Ints, group: Ints) -> Floats:
    """A new last axis that marks each pair's group. The pair -1 is in none."""
    size = group.max() + 1
    found: Floats = np.eye(size + 1, size)[np.append(group, size)].take(pairs, axis=0)
    return found
