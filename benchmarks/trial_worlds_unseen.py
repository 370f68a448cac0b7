"""Worlds that were written after the method's last revision, and have had no say in it.

    python benchmarks/trials.py --worlds trial_worlds_unseen --trials 50

A language model wrote them after reading the method, and fixed their parameters before any run.
If the method is revised because of one, move that world to another module.
"""

import numpy as np
from trial_worlds import World
from trial_worlds_in_practice import SlowNews
from trial_worlds_long_run import NoTill


class Pilot(World):
    """A fifth of the farms, which the new practice suits, have three seasons before all join."""

    def enrolled(self, season):
        return self.units // 5 if season < 3 else self.units

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        return rewards + ((np.arange(self.units) < self.units // 5) - 0.2) * actions, following


class GrowingNoTill(NoTill):
    """A real carry-over must be found within waves: twenty fields join in each of five seasons."""

    def enrolled(self, season):
        return min(20 * (season + 1), self.units)


class Complaints(World):
    """Cases that go badly stay open for two more seasons, and the second action has more."""

    def delays(self, actions, rewards):
        return 2 * (rewards < np.quantile(rewards, 0.25))


class StayingAway(SlowNews):
    """Equal losses hide opposite ends: one drug's cured never return, nor the other's harmed."""

    def delays(self, actions, rewards):
        return self.seasons * super().delays(actions, rewards)


class OneWeighing(World):
    """Each action's harvest is weighed in bulk, and its mean is entered for every plot."""

    def step(self, season, states, actions, rng):
        rewards, following = super().step(season, states, actions, rng)
        means = np.bincount(actions, rewards) / np.bincount(actions).clip(1)
        return means[actions], following


_USUAL = {"weather": 0.8, "interaction": 0.1, "control": 0, "reward_range": (0, 12)}
_WORSE = [5.0, 4.85]

WORLDS = {
    "a pilot comes first": Pilot(_WORSE, **_USUAL),
    "no-till in a growing trial": GrowingNoTill([5.0, 5.3], **_USUAL),
    "bad cases stay open": Complaints(_WORSE, noise=np.array([0.4, 1.0]), **_USUAL),
    "the cured and the harmed stay away": StayingAway(_WORSE, **_USUAL),
    "one weighing for each action": OneWeighing(_WORSE, units=30, **_USUAL),
}
