"""Simulated worlds for benchmarks/trials.py, and the interface that further worlds follow.

A module of worlds has a dict ``WORLDS`` from names to `World` objects. For a new kind of world,
subclass `World` and override any of `start`, `step`, `old_records`, `offered`, `taken`,
`replaced`, `enrolled`, `delays` and `trend`.
"""

from dataclasses import dataclass, replace

import numpy as np

from cesaro.trials._inference.data import SEASON_RISK


@dataclass
class World:
    """Units whose rewards and transitions, averaged over seasons and units, are `R` and `P`.

    The benchmark takes the truth from `R` and `P` alone, so a subclass must keep to them. It works
    on a copy for each trial, in which `start` may store what it draws.

    Attributes:
        R: The mean reward, as ``R[state, action]``.
        P: The transition probabilities, as ``P[state, action, next_state]``. None for one state.
        units, seasons: The size of the trial.
        noise: The standard deviation of one reward: a number, or a table like `R`.
        tails: The noise's law: "normal", "student" (3 degrees of freedom) or "skewed" (lognormal).
        weather: The standard deviation of a season's effect on all rewards.
        interaction: That of a season's effect on each action: a number, or one for each action.
        drift: The rise of all rewards from one season to the next.
        unit_spread: The standard deviation of each unit's lasting effect.
        stormy: From 0 to 1, how far a good season moves probability from the first next state to
            the last, and a bad season the other way.
        missing: The share of outcomes that never come.
        old_seasons: The number of seasons of old records. They precede the trial, drift included.
        old_bias: What old records add to the rewards of action 0, which was given the best units.
            If None, each old season had one action only: the best action had the earliest.
        late: The season in which the last action is added.
        control: The number of the control action, or -1. Advantages are checked against action 0.
        margin: The margin for stopping.
        reward_range: The trial's declared range. It is not enforced.
        season_risk: The trial's setting.
    """

    R: np.ndarray
    P: np.ndarray | None = None
    units: int = 100
    seasons: int = 10
    noise: float | np.ndarray = 0.7
    tails: str = "normal"
    weather: float = 0.0
    interaction: float | np.ndarray = 0.0
    drift: float = 0.0
    unit_spread: float = 0.0
    stormy: float = 0.0
    missing: float = 0.0
    old_seasons: int = 0
    old_bias: float | None = None
    late: int = 0
    control: int = -1
    margin: float = 0.1
    reward_range: tuple[float, float] = (-10.0, 20.0)
    season_risk: float = SEASON_RISK

    def __post_init__(self):
        self.R = np.atleast_2d(np.array(self.R, float))
        self.P = np.ones((*self.R.shape, 1)) if self.P is None else np.array(self.P, float)

    def start(self, rng):
        """Draw what lasts for a whole trial, and return each unit's first state."""
        effects = self.unit_spread * rng.standard_normal(self.units)
        self.unit_effect = effects - effects.mean()
        # The better units start in the higher states.
        return effects.argsort().argsort() * len(self.R) // self.units

    def step(self, season, states, actions, rng):
        """Each unit's reward and next state. A reward of NaN is an outcome that never comes."""
        climate = rng.standard_normal()
        rewards = self.R[states, actions] + self.unit_effect + self.weather * climate
        rewards += self.drift * (season - (self.seasons - 1) / 2)
        rewards += (self.interaction * rng.standard_normal(self.R.shape[1]))[actions]
        rewards += np.broadcast_to(self.noise, self.R.shape)[states, actions] * self._errors(rng)
        rewards[rng.random(self.units) < self.missing] = np.nan
        rows = self.P[states, actions].copy()
        moved = self.stormy * np.minimum(rows[:, 0], rows[:, -1]) * np.tanh(climate)
        rows[:, 0] -= moved
        rows[:, -1] += moved
        below = rows.cumsum(axis=1)[:, :-1] <= rng.random((self.units, 1))
        return rewards, below.sum(axis=1)

    def _errors(self, rng):
        if self.tails == "student":
            return rng.standard_t(3, self.units) / np.sqrt(3)
        if self.tails == "skewed":
            return (np.exp(0.5) - rng.lognormal(size=self.units)) / np.sqrt(np.e * (np.e - 1))
        return rng.standard_normal(self.units)

    def old_records(self, rng):
        """After `start`, yield (states, actions, rewards, next states) of each old season."""
        n_states, n_actions = self.R.shape
        for age in range(self.old_seasons):
            states, actions = rng.integers([[n_states], [n_actions]], size=(2, self.units))
            if self.old_bias is None:
                actions[:] = n_actions - 1 - age * n_actions // self.old_seasons
            rewards, following = self.step(age - self.old_seasons, states, actions, rng)
            yield states, actions, rewards + (self.old_bias or 0) * (actions == 0), following

    def trend(self, season):
        """What drift has added to the mean reward of the seasons up to this one."""
        return self.drift * (season - (self.seasons - 1)) / 2

    def offered(self, season):
        """Whether each action is on offer in a season."""
        return (np.arange(self.R.shape[1]) < self.R.shape[1] - 1) | (season >= self.late)

    def taken(self, season, states, recommended, rng):
        """The actions that are carried out."""
        return recommended

    def replaced(self):
        """After `step`, whether each unit leaves for a new one. No outcome may then be missing."""
        return np.zeros(self.units, bool)

    def enrolled(self, season):
        """How many units, from the start of the list, are in the trial. It may only grow."""
        return self.units

    def delays(self, actions, rewards):
        """By how many seasons each unit's outcome is late."""
        return np.zeros(self.units, int)


YIELDS = World([5.0, 5.1, 5.2, 5.5])

SOIL = World(
    # Poor, fair and rich soil. The first crop pays best now, and the last restores the soil most.
    R=[[3.5, 3.0, 1.5], [6.0, 4.5, 1.5], [9.0, 5.0, 1.5]],
    P=[
        [[0.9, 0.05, 0.05], [0.55, 0.35, 0.1], [0.1, 0.5, 0.4]],
        [[0.65, 0.3, 0.05], [0.1, 0.4, 0.5], [0.1, 0.2, 0.7]],
        [[0.15, 0.55, 0.3], [0.1, 0.1, 0.8], [0.05, 0.05, 0.9]],
    ],
    weather=0.8,
)

_RING = 0.74 * np.eye(4) + 0.13 * (np.roll(np.eye(4), 1, 0) + np.roll(np.eye(4), -1, 0))
EQUAL_STATES = World(np.tile(3.5 + np.arange(4)[:, None], 3), np.stack([_RING] * 3, 1), weather=0.8)

WORLDS = {
    "calm": YIELDS,
    "weather": replace(YIELDS, weather=0.8),
    "weather, 20 units": replace(YIELDS, weather=0.8, units=20),
    "weather, two actions, control": World([5.0, 5.2], weather=0.8, units=40, control=0),
    "interaction": replace(YIELDS, weather=0.8, interaction=0.25),
    "interaction, 500 units": replace(YIELDS, weather=0.8, interaction=0.25, units=500),
    "interaction of the best action": replace(YIELDS, interaction=np.array([0, 0, 0, 0.5])),
    "interaction of the runner-up": replace(YIELDS, interaction=np.array([0, 0, 0.5, 0])),
    "drift, old records by season": replace(YIELDS, weather=0.3, drift=0.15, old_seasons=8),
    "drift, old records by choice": replace(YIELDS, drift=0.15, old_seasons=8, old_bias=1.0),
    "late action": replace(YIELDS, weather=0.8, late=3),
    "equal actions": World([5.0] * 4, weather=0.8),
    "two equal actions": World([5.0, 5.0], weather=0.8),
    "two actions a margin apart": World([5.0, 5.11], weather=0.8, units=30, seasons=20),
    "weather, a fifth missing": replace(YIELDS, weather=0.8, missing=0.2),
    "weather, units differ": replace(YIELDS, weather=0.8, unit_spread=0.7),
    "heavy tails": replace(YIELDS, weather=0.8, tails="student"),
    "skewed, unequal noise": replace(YIELDS, tails="skewed", noise=np.array([0.3, 0.5, 1, 1.4])),
    "3 states, weather": SOIL,
    "3 states, 20 units": replace(SOIL, units=20),
    "3 states, weather moves transitions": replace(SOIL, stormy=1.0, units=500),
    "3 states, interaction, missing": replace(SOIL, interaction=0.3, missing=0.2),
    "3 states, units differ": replace(SOIL, unit_spread=1.0),
    "3 states, drift, old records": replace(SOIL, drift=0.15, old_seasons=6, old_bias=1.0),
    "4 states, equal actions": EQUAL_STATES,
}
