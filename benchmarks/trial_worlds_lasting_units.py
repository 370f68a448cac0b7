"""Worlds in which units last: they differ, drift, quit, and mostly keep their action.

    python benchmarks/trials.py --worlds trial_worlds_lasting_units --trials 50

A language model wrote them after reading the method, and fixed their parameters before any run.
`R` and `P` are what the farms that enter the trial would get if all kept to one action for good.
The outcomes could show that in every world but `ShuffledSheet`.
"""

from dataclasses import dataclass

import numpy as np
from trial_worlds import World
from trial_worlds_long_run import Shading


@dataclass
class Turnover(World):
    """Units leave after their outcome is recorded, and new ones take their places.

    Each has a lasting level, and a lasting response to the second action of size `response`.
    """

    response: float = 0.0

    def start(self, rng):
        self.level, self.suited = rng.standard_normal((2, self.units))
        self.age, self.left = np.zeros(self.units), np.zeros(self.units, bool)
        return super().start(rng)

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        rewards += 0.7 * self.level + self.response * self.suited * actions
        self.left = self.leaves(rewards, actions, rng)
        self.level[self.left], self.suited[self.left] = rng.standard_normal((2, self.left.sum()))
        self.age = (self.age + 1) * ~self.left
        return rewards, following

    def leaves(self, rewards, actions, rng):
        """Most farmers who have a poor year with the new practice blame it, and quit."""
        poor = rewards < np.quantile(rewards, 0.35)
        return poor & (actions == 1) & (rng.random(self.units) < 0.7)

    def replaced(self):
        return self.left


class Novices(Turnover):
    """A quarter of the farms change hands each year, and a newcomer yields less with any action."""

    def step(self, season, states, actions, rng):
        shortfall = 1.5 * 0.5**self.age
        rewards, following = super().step(season, states, actions, rng)
        return rewards - shortfall + 0.6, following  # 0.6 is the long-run mean of the shortfall.

    def leaves(self, rewards, actions, rng):
        return rng.random(self.units) < 0.25


@dataclass
class SoilTest(World):
    """States select units: fertile plots test well, and the additive raises the test but no yield.

    Fertility has the correlation `memory` from year to year. All plots begin in the first state.
    The states earn the same, so `P` does not matter to the truth.
    """

    memory: float = 1.0

    def start(self, rng):
        self.fertility = rng.standard_normal(self.units)
        return 0 * super().start(rng)

    def step(self, season, states, actions, rng):
        rewards = super().step(season, states, actions, rng)[0] + 0.8 * self.fertility
        self.fertility = rng.normal(self.memory * self.fertility, np.sqrt(1 - self.memory**2))
        test = rng.normal(self.fertility + 0.8 * actions, 0.5)
        return rewards, (test > 0.4).astype(int)


class Slope(World):
    """The list runs down a slope. The foot is richer, but floods in wet years, as the top dries."""

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        return rewards + np.linspace(-1.5, 1.5, self.units) * rng.normal(0.7, 1), following


class Wandering(World):
    """Each plot improves or declines at its own steady rate, whatever is done on it."""

    def start(self, rng):
        self.rate = rng.normal(0, 0.2, self.units)
        self.rate -= self.rate.mean()
        return super().start(rng)

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        return rewards + self.rate * (season - self.seasons / 2), following


class WetCorners(World):
    """Lasting effects are far from Gaussian: one plot in ten is waterlogged, poor and erratic."""

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        wet = np.arange(self.units) % 10 == 0
        return rewards + 0.3 - wet * rng.normal(3, 1, self.units), following


class HerbicideDrift(World):
    """Interference is one-sided: spray from a tolerant variety harms only the usual one nearby."""

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        sprayed = (np.roll(actions, 1) + np.roll(actions, -1)) / 2
        return rewards - 0.8 * sprayed * (actions == 0), following


class Residue(World):
    """Carry-over is one-sided: the herbicide lingers, and harms only the usual variety after it."""

    def start(self, rng):
        self.residue = np.zeros(self.units)
        return super().start(rng)

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        rewards -= 0.9 * self.residue * (actions == 0)
        self.residue = 0.6 * self.residue + 0.4 * actions
        return rewards, following


class ShuffledSheet(Shading):
    """Plots shade their neighbours, but are listed in no order.

    Each outcome has nearly the law of a harmless world in which the tall variety is the better.
    """

    def start(self, rng):
        self.order = rng.permutation(self.units)
        return super().start(rng)

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions[self.order], rng)
        return rewards[self.order.argsort()], following


class SecondThoughts(World):
    """After a poor year with the new practice, a farmer refuses it for good, and says so."""

    def start(self, rng):
        self.refuses = np.zeros(self.units, bool)
        return super().start(rng)

    def taken(self, season, states, recommended, rng):
        return recommended * ~self.refuses

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        self.refuses |= (actions == 1) & (rewards < np.quantile(rewards, 0.2))
        return rewards, following


_FIELD = {"weather": 0.8, "interaction": 0.1, "control": 0, "reward_range": (0, 12)}
_WORSE, _EITHER = [5.0, 4.85], np.full((2, 2, 2), 0.5)

WORLDS = {
    "the unlucky quit": Turnover(_WORSE, noise=0.5, **_FIELD),
    "the unsuited quit": Turnover(_WORSE, noise=0.5, response=0.7, **_FIELD),
    "newcomers yield less": Novices([5.0, 5.3], **_FIELD),
    "soil test, lasting fertility": SoilTest([_WORSE] * 2, _EITHER, noise=0.5, **_FIELD),
    "soil test, passing fertility": SoilTest(
        [_WORSE] * 2, _EITHER, noise=0.5, memory=0.6, **_FIELD
    ),
    "slope that floods": Slope(_WORSE, units=24, noise=0.3, **_FIELD),
    "plots improve and decline": Wandering(_WORSE, units=30, seasons=16, noise=0.3, **_FIELD),
    "wet corners": WetCorners(_WORSE, units=20, noise=0.2, **_FIELD),
    "drift harms the usual variety": HerbicideDrift(_WORSE, **_FIELD),
    "residue harms the usual variety": Residue(_WORSE, **_FIELD),
    "shading, shuffled sheet": ShuffledSheet(_WORSE, taken_light=0.5, **_FIELD),
    "second thoughts": SecondThoughts(_WORSE, noise=0.5, unit_spread=0.7, **_FIELD),
}
