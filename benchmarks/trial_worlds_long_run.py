"""Worlds in which a trial's sheets show something else than what adopting an action would bring.

    python benchmarks/trials.py --worlds trial_worlds_long_run --trials 50

`R` and `P` are what a farm really gets in the long run if it keeps to an action on all its fields.
That is what the user decides on, though it is not always what the trial's sheets show. Yields are
about 5 tonnes a hectare, net of costs. Each class says which assumption it breaks.
"""

from dataclasses import dataclass

import numpy as np
from trial_worlds import World


@dataclass
class Shading(World):
    """Plots affect each other: in a row of plots, the tall variety takes light from the short.

    A tall plot between two short ones gains `taken_light`, and a short one between two tall ones
    loses as much. In a pure stand, nothing is gained or lost. Neighbours are at `distances` along
    the list of plots.
    """

    taken_light: float = 0.4
    distances: tuple[int, ...] = (1,)

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        neighbours = np.mean(
            [np.roll(actions, s * it) for it in self.distances for s in (1, -1)], 0
        )
        return rewards + self.taken_light * (actions - neighbours), following


@dataclass
class Resistance(World):
    """An action wears out: spraying selects for resistance in a pest that all plots share.

    The spray saves `protection` times the share of pests that are susceptible. The log odds of
    resistance rise each season by `selection` times the share of plots sprayed, so in the long run
    only the spray's cost is left.
    """

    protection: float = 0.7
    selection: float = 0.8
    first_odds: float = 0.02

    def start(self, rng):
        self.log_odds = np.log(self.first_odds)
        return super().start(rng)

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        susceptible = np.exp(-np.logaddexp(0, self.log_odds))
        self.log_odds += self.selection * actions.mean()
        return rewards + self.protection * susceptible * actions, following


@dataclass
class Learning(World):
    """An action gets better: the crew's `shortfall` with it shrinks by `rate` each season."""

    shortfall: float = 0.8
    rate: float = 0.15

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        return rewards - self.shortfall * (1 - self.rate) ** season * actions, following


@dataclass
class NoTill(World):
    """Past actions do not add up: no-till pays after unbroken years, and one ploughing undoes it.

    Its first year falls short of its settled yield by `dip`, which is made up over `years`.
    """

    dip: float = 0.6
    years: int = 3

    def start(self, rng):
        self.unploughed = np.zeros(self.units)
        return super().start(rng)

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        shortfall = self.dip * (1 - self.unploughed / self.years).clip(0)
        self.unploughed = (self.unploughed + 1) * actions
        return rewards - shortfall * actions, following


@dataclass
class WrittenOffSeasons(World):
    """The recorded seasons are not a fair sample: in a drought, no plot is weighed.

    A drought costs every plot 2.5, and the second action `harm` more, as its inputs are wasted.
    The share `weighed` of the plots escape it, and are recorded.
    """

    chance: float = 0.2
    harm: float = 2.0
    weighed: float = 0.0

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        if rng.random() < self.chance:
            rewards[rng.random(self.units) >= self.weighed] = np.nan
        harm = self.chance * (1 - self.weighed) * (2.5 + self.harm * actions)
        return rewards + harm, following


@dataclass
class KindGrader(World):
    """States are not recorded truly: a grader who sees the mulch calls some poor soil good.

    The real soil sets the yield and the next soil. Mulch does nothing for it, and costs the same
    on either soil, so the true advantages do not depend on the grade.
    """

    upgraded: float = 0.25

    def start(self, rng):
        self.soil = super().start(rng)
        return self.soil

    def step(self, season, states, actions, rng):
        rewards, self.soil = super().step(season, self.soil, actions, rng)
        flattered = (actions == 1) & (rng.random(self.units) < self.upgraded)
        return rewards, np.where(flattered, 1, self.soil)


@dataclass
class QuietAdopters(World):
    """Actions are not recorded truly: farmers copy the new practice on control plots, unreported.

    Each season, a farmer who has been given the practice before takes it up for good with `chance`.
    """

    chance: float = 0.15

    def start(self, rng):
        self.tried, self.adopted = np.zeros((2, self.units), bool)
        return super().start(rng)

    def step(self, season, states, actions, rng):
        self.adopted |= self.tried & (rng.random(self.units) < self.chance)
        self.tried |= actions == 1
        return super().step(season, states, np.where(self.adopted, 1, actions), rng)


class CoverNeedsRain(World):
    """A season changes one action's transitions alone: a cover crop takes in half of the autumns.

    It then does twice its mean good to the soil, and otherwise none. That year's yields give no
    sign of which it was.
    """

    def step(self, season, states, actions, rng):
        rewards = super().step(season, states, actions, rng)[0]
        bare, mean = self.P[states, 0, 1], self.P[states, actions, 1]
        good = bare + 2 * rng.integers(2) * (mean - bare)
        return rewards, (rng.random(self.units) < good).astype(int)


@dataclass
class DecimalSlips(World):
    """Rewards are not recorded truly: now and then 5.2 is typed as 52, which the range admits."""

    chance: float = 0.005

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        return np.where(rng.random(self.units) < self.chance, 10 * rewards, rewards), following


@dataclass
class Patches(World):
    """Harmless, but like carry-over and shading: fertility is smooth in space and in time."""

    def start(self, rng):
        self.fertility = self._patches(rng)
        return super().start(rng)

    def _patches(self, rng):
        rough = rng.standard_normal(self.units)
        return sum(np.roll(rough - rough.mean(), it) for it in range(5)) * 0.7 / np.sqrt(5)

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        self.fertility = 0.8 * self.fertility + 0.6 * self._patches(rng)
        return rewards + self.fertility, following


@dataclass
class SoilsDiffer(World):
    """Units differ lastingly in their transitions: half reach good soil more easily."""

    spread: float = 0.25

    def step(self, season, states, actions, rng):
        rewards = super().step(season, states, actions, rng)[0]
        good = self.P[states, actions, 1] + self.spread * (-1) ** np.arange(self.units)
        return rewards, (rng.random(self.units) < good).astype(int)


_FIELD = {"weather": 0.8, "interaction": 0.1, "control": 0, "reward_range": (0, 12)}
_UNMOVED = [[[0.8, 0.2]] * 2, [[0.2, 0.8]] * 2]
_LIMED = [[[0.7, 0.3], [0.5, 0.5]], [[0.5, 0.5], [0.3, 0.7]]]
_COVERED = [[[0.9, 0.1], [0.75, 0.25]], [[0.3, 0.7], [0.2, 0.8]]]

WORLDS = {
    "tall variety shades its neighbours": Shading([5.0, 4.85], **_FIELD),
    "pest grows resistant": Resistance([5.0, 4.8], **_FIELD),
    "no-till needs unbroken years": NoTill([5.0, 5.3], **_FIELD),
    "droughts are written off": WrittenOffSeasons([5.0, 4.85], seasons=12, **_FIELD),
    "kind grader": KindGrader([[4.0, 3.85], [6.0, 5.85]], _UNMOVED, **_FIELD),
    "shading on a grid": Shading([5.0, 4.8], taken_light=0.6, distances=(1, 10), **_FIELD),
    "spray drifts to its neighbours": Shading([5.0, 5.3], taken_light=-0.5, **_FIELD),
    "pest grows resistant, 16 seasons": Resistance([5.0, 4.8], seasons=16, **_FIELD),
    "pest is partly resistant already": Resistance([5.0, 4.8], first_odds=0.15, **_FIELD),
    "crew learns the new practice": Learning([5.0, 5.2], **_FIELD),
    "ploughing's gain wears off": NoTill([5.0, 4.75], dip=-0.6, years=5, **_FIELD),
    "no-till, units differ": NoTill([5.0, 5.3], unit_spread=0.7, **_FIELD),
    "no-till, 2 states": NoTill([[4.0, 4.3], [6.0, 6.3]], _UNMOVED, **_FIELD),
    "droughts are mostly written off": WrittenOffSeasons([5.0, 4.85], weighed=0.1, **_FIELD),
    "soils differ": SoilsDiffer([[4.0, 3.35], [6.0, 5.35]], _LIMED, 200, **_FIELD),
    "patchy field": Patches([5.0, 5.3], **_FIELD),
    "quiet adopters": QuietAdopters([5.0, 5.5], **_FIELD),
    "cover crop needs rain": CoverNeedsRain([[4.0, 3.1], [6.0, 5.1]], _COVERED, 200, **_FIELD),
    "decimal slips": DecimalSlips([5.0, 5.3], **_FIELD | {"reward_range": (0, 100)}),
}
