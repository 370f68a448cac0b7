"""Worlds of clinics, schools, shops and farms, whose units and records are not a textbook's.

    python benchmarks/trials.py --worlds trial_worlds_in_practice --trials 50

A language model wrote them after reading the method, and fixed their parameters before any run.
`R` is what the trial's units would get, on average, if all of them kept to one action for good.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri
from trial_worlds import World


class Clinics(World):
    """Units come in clusters: each of five clinics has good and bad spells with each treatment."""

    def start(self, rng):
        self.clinic = np.arange(self.units) * 5 // self.units
        self.level, self.form = rng.standard_normal(5), rng.normal(0, 0.5, (5, 2))
        return super().start(rng)

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        self.form = rng.normal(0.6 * self.form, 0.4)
        level = self.level - self.level.mean()
        return rewards + level[self.clinic] + self.form[self.clinic, actions], following


class UnequalFarms(World):
    """Rewards are totals of farms that differ ninetyfold in size. Only the large ones lose."""

    def start(self, rng):
        logs = rng.permutation(ndtri((np.arange(self.units) + 0.5) / self.units))
        self.size = np.exp(logs) / np.exp(logs).mean()
        self.response = 0.3 * (np.average(logs, weights=self.size) - logs)
        return super().start(rng)

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        return self.size * (rewards + self.response * actions), following


class Visitors(World):
    """Most rewards are 0, and every unit is new. The second page sells less often, for more."""

    def step(self, season, states, actions, rng):
        chance, spread = np.array([[0.06, 0.04], [0.6, 1.5]])[:, actions]
        spent = self.R[0, actions] / chance * rng.lognormal(-(spread**2) / 2, spread)
        return spent * (rng.random(self.units) < chance), states

    def replaced(self):
        return np.ones(self.units, bool)


class SlowNews(World):
    """A fifth of each action's outcomes are three seasons late: one's best, the other's worst."""

    def delays(self, actions, rewards):
        late = np.zeros(self.units, bool)
        for action, sign in enumerate([1, -1]):
            own = actions == action
            late[own] = sign * rewards[own] > np.quantile(sign * rewards[own], 0.8)
        return 3 * late


class KeenFirst(World):
    """Ten schools join each term, in order of how well the new method suits them."""

    def enrolled(self, season):
        return min(10 * (season + 1), self.units)

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        return rewards + np.linspace(0.8, -0.8, self.units) * actions, following


@dataclass
class Ratings(World):
    """Rewards are one to five stars. The second action delights most, but the scale ends at 5."""

    liking: tuple[float, ...] = (4.3, 4.6)

    def __post_init__(self):
        spread, steps = np.hypot(self.noise, self.weather), np.arange(1.5, 5)[:, None]
        self.R = 1 + ndtr((np.array(self.liking) - steps) / spread).sum(axis=0)
        super().__post_init__()

    def step(self, season, states, actions, rng):
        mean = np.array(self.liking)[actions] + self.weather * rng.standard_normal()
        return rng.normal(mean, self.noise[actions]).round().clip(1, 5), states


class PastedSheet(World):
    """In three seasons out of ten, the rewards are the last season's, left in by mistake.

    A live trial refuses such a sheet. The benchmark's takes it in.
    """

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        if not season or rng.random() > 0.3:
            self.sheet = rewards
        return self.sheet, following


class OneTherapist(World):
    """An action is diluted: all who get the new therapy share the hours of one therapist."""

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        return rewards + 1.2 * (1 - actions.mean()) * actions, following


_USUAL = {"weather": 0.8, "interaction": 0.1, "control": 0, "reward_range": (0, 12)}
_WORSE = [5.0, 4.85]

WORLDS = {
    "clinics have spells": Clinics(_WORSE, noise=0.5, **_USUAL),
    "farms of unequal size": UnequalFarms(_WORSE, units=40, **_USUAL | {"reward_range": (0, 80)}),
    "most visitors buy nothing": Visitors(
        [3.0, 3.6], units=500, control=0, margin=0.2, reward_range=(0, 5000)
    ),
    "some news is slow": SlowNews(_WORSE, **_USUAL),
    "keen schools join first": KeenFirst(_WORSE, **_USUAL),
    "ratings hit the ceiling": Ratings(
        None, noise=np.array([0.5, 1.4]), weather=0.4, control=0, margin=0.05, reward_range=(1, 5)
    ),
    "last sheet is pasted again": PastedSheet(_WORSE, **_USUAL | {"interaction": 0.3}),
    "one therapist for all": OneTherapist(_WORSE, **_USUAL),
}
