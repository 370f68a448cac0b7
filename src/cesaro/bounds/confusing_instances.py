"""The cheapest change to one pair's law that raises its mean of reward plus bias."""

import math
from typing import Literal, NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.confidence.kinf import kinf
from cesaro.confidence.kl_divergence import bernoulli_kl
from cesaro.errors import ModelError
from cesaro.model import MDP

Rewards = Literal["exact", "bernoulli", "gaussian", "bounded"]

_BISECTIONS = 64
_ROUNDING = 1e-11


class Change(NamedTuple):
    """A pair's new outcomes, each with its mean reward, and their divergence from the old."""

    divergence: float
    next_state: Ints
    probability: Floats
    reward: Floats


class Alternatives:
    """The models that differ from `mdp` in one pair, within what a learner is assumed to know."""

    def __init__(self, mdp: MDP, bias: Floats, rewards: Rewards, known_support: bool) -> None:
        self.mdp, self.bias, self.rewards, self.known_support = mdp, bias, rewards, known_support
        self.outcomes = outcomes = mdp.outcomes
        self.low, self.high = mdp.reward_range
        self.by_bias = np.argsort(-bias, kind="stable")
        self.rounding = _ROUNDING * (np.ptp(mdp.reward) + np.ptp(bias)) + 1e-15 * max(
            abs(self.low), abs(self.high)
        )
        firsts = outcomes.reward[outcomes.indptr[:-1]].repeat(np.diff(outcomes.indptr))
        self.per_transition = bool((outcomes.reward != firsts).any())
        if mdp.noise == "beta":
            raise ModelError(
                "the constant needs exact, Bernoulli or Gaussian rewards, not Beta ones"
            )
        if rewards != mdp.noise and (rewards != "bounded" or mdp.noise == "gaussian"):
            raise ModelError(f"rewards={rewards!r} leaves out this model, whose are {mdp.noise}")
        if rewards == "gaussian" and self.per_transition:
            raise ModelError(
                "Gaussian rewards must not depend on the successor: a huge mean on a rare "
                "transition would confuse any learner, and the constant be infinite"
            )

    def raised(self, pair: int, amount: float) -> Change | None:
        """The nearest law whose mean of reward plus bias is higher by `amount`, if it can be."""
        row = slice(*self.outcomes.indptr[pair : pair + 2])
        _, next_state, probability, reward = self.outcomes
        law = Change(0.0, next_state[row], probability[row], reward[row])
        if self.rewards == "bounded" or self.per_transition:
            return self._jointly(law, amount)
        return self._independently(law, amount)

    def _best_successor(self, law: Change) -> int:
        if self.known_support:
            return int(law.next_state[self.bias[law.next_state].argmax()])
        return int(self.by_bias[0])

    def _jointly(self, law: Change, amount: float) -> Change | None:
        """The reward may depend on the successor."""
        top = self._best_successor(law), self.high
        if self.rewards == "exact":  # The reward of a transition that has been seen is known.
            tops = list(zip(law.next_state.tolist(), law.reward.tolist(), strict=True))
            leaders = self.by_bias[: 0 if self.known_support else len(tops) + 1]
            tops += [(state, self.high) for state in leaders[~np.isin(leaders, law.next_state)]]
            top = max(tops, key=lambda it: self.bias[it[0]] + it[1])
        if self.mdp.noise != "bernoulli":
            return self._tilted(law, top, amount, self.rounding)
        chance = (law.reward - self.low) / (self.high - self.low)
        coins = Change(
            0.0,
            np.tile(law.next_state, 2),
            np.concatenate([law.probability * (1 - chance), law.probability * chance]),
            np.repeat([self.low, self.high], len(chance)),
        )
        change = self._tilted(coins, top, amount, self.rounding)
        if change is None:
            return None
        mass = np.bincount(change.next_state, change.probability).astype(np.float64)
        wins = np.bincount(change.next_state, change.probability * (change.reward == self.high))
        states = np.flatnonzero(mass)
        means = np.interp(wins[states] / mass[states], [0, 1], self.mdp.reward_range)
        return Change(change.divergence, states, mass[states], means)

    def _independently(self, law: Change, amount: float) -> Change | None:
        """The reward has one mean, so the rise is shared between it and the transitions."""
        mean, successor = float(law.reward[0]), self._best_successor(law)
        if self.rewards == "exact":
            return self._tilted(law, (successor, mean), amount, self.rounding)
        values = self.bias[law.next_state] - self.bias[successor]
        room = -float(law.probability @ values)
        values += room
        reward_room = self.high - mean if self.rewards == "bernoulli" else math.inf
        if amount >= room + reward_room - self.rounding:
            return None

        # Both costs are convex, so their slopes cross once. `rise` is the transitions' share.
        least, most = max(amount - reward_room, 0.0), min(amount, room)
        for _ in range(_BISECTIONS if most > self.rounding else 0):
            rise = (least + most) / 2
            if not least < rise < most:
                break
            _, tilt = kinf(values, np.array(law.probability), 0, len(values), rise, room)
            if tilt / (room - rise) < self._reward_slope(mean, amount - rise):
                least = rise
            else:
                most = rise
        change = self._tilted(law, (successor, mean), least, 0.0) if least else law
        assert change is not None
        new_mean = mean + amount - least
        if self.mdp.deviation:
            cost = ((amount - least) / self.mdp.deviation) ** 2 / 2
        else:
            new_mean, width = min(new_mean, self.high), self.high - self.low
            cost = bernoulli_kl((mean - self.low) / width, (new_mean - self.low) / width)
        return change._replace(
            divergence=change.divergence + cost, reward=np.full(len(change.reward), new_mean)
        )

    def _reward_slope(self, mean: float, rise: float) -> float:
        """The derivative of the divergence between two reward laws, in the second one's mean."""
        if self.mdp.deviation:
            return rise / self.mdp.deviation**2
        variance = (mean - self.low + rise) * (self.high - mean - rise)
        return rise / variance if variance > 0 else math.inf if mean + rise > self.low else 0.0

    def _tilted(
        self, law: Change, top: tuple[int, float], amount: float, margin: float
    ) -> Change | None:
        """Reweigh the outcomes, and give what is left to `top`, a successor with a reward."""
        values = (law.reward - top[1]) + (self.bias[law.next_state] - self.bias[top[0]])
        target = float(law.probability @ values) + amount
        if target >= -margin:
            return None
        probability = np.array(law.probability)
        divergence, tilt = kinf(values, probability, 0, len(values), target, 0.0)
        below = values < 0
        probability[below] /= 1 - tilt * (1 - values[below] / target)
        spare = max(1 - probability[below].sum(), 0.0)
        if (at_top := probability[~below].sum()) > 0:
            probability[~below] *= max(spare / at_top, 1.0)
        elif tilt == 1:
            states, rewards = np.append(law.next_state, top[0]), np.append(law.reward, top[1])
            return Change(divergence, states, np.append(probability, spare), rewards)
        return Change(divergence, law.next_state, probability, law.reward)
