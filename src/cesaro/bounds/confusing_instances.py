"""The alternative models that a learner must tell from the true one, and the nearest among them.

For a potential u on the states, the cost of raising a pair z by `amount` is

    k_z(u, amount) = min KL(law of z || law')  subject to  r' + p' u >= r + p u + amount.

With the optimal bias for u and the pair's gap for `amount`, it is the K(s, a) of Burnetas and
Katehakis (1997). The laws allowed depend on what the learner is assumed to know.
"""

from typing import Literal, cast

import numpy as np

from cesaro import planning
from cesaro._util import options
from cesaro._util.arrays import Floats, Ints, row_indices, sizes_to_indptr
from cesaro.bounds.tilting import ROUNDING, PairLaws, TiltedLaws, tilt_pairs
from cesaro.errors import ModelError
from cesaro.model import MDP

Rewards = Literal["exact", "bernoulli", "gaussian", "bounded"]


class Alternatives:
    """The class of models around `mdp`. The arguments are those of `burnetas_katehakis`.

    Attributes:
        bias: The optimal bias.
        gaps: Each pair's gap, which is 0 if it is within rounding of a tie.
    """

    def __init__(self, mdp: MDP, rewards: Rewards | None, known_support: bool) -> None:
        self.mdp = mdp
        self.rewards = cast(Rewards, options.check("rewards", rewards, Rewards | None) or mdp.noise)
        known_support = options.check("known_support", known_support, bool)
        self.laws = _pair_laws(mdp, self.rewards, known_support)
        solution = mdp.derived(planning.bias_optimal)
        self.bias = solution.bias
        steps = self.bias[mdp.indices] - self.bias[row_indices(mdp.indptr[mdp.state_ptr])]
        terms = np.add.reduceat(mdp.data * np.abs(steps), mdp.indptr[:-1]) + solution.pair_gaps
        self._rounding = ROUNDING * terms + 1e-15 * np.abs(mdp.reward)
        self.gaps = np.where(solution.pair_gaps > self._rounding, solution.pair_gaps, 0)

    def raise_by(self, pairs: Ints, potentials: Floats, amounts: Floats) -> TiltedLaws:
        """The nearest laws in KL divergence whose means rise by ``amounts[potential, pair]``."""
        found = self._tilt(pairs, potentials, amounts, np.zeros(amounts.shape))
        # The highest value is about 1 / multiplier away. Within rounding, it is out of reach.
        unreachable = (found.multiplier * self._rounding[pairs] > 1) & (amounts > 0)
        if not self.laws.deviation:
            found.multiplier[unreachable] = found.divergence[unreachable] = np.inf
        return found

    def tilt(self, pairs: Ints, potentials: Floats, multipliers: Floats) -> TiltedLaws:
        """The laws tilted by ``multipliers[potential, pair]``."""
        return self._tilt(pairs, potentials, np.empty((0, 0)), multipliers)

    def _tilt(
        self, pairs: Ints, potentials: Floats, amounts: Floats, multipliers: Floats
    ) -> TiltedLaws:
        divergence, rise, reward_rise, new_mass = np.empty((4, *multipliers.shape))
        new_state, probability = np.empty(rise.shape, np.int64), self.laws.probability.copy()
        multipliers, potentials, amounts = (
            np.array(table, np.float64, order="C") for table in (multipliers, potentials, amounts)
        )
        tables = multipliers, divergence, rise, reward_rise, new_state, new_mass
        out = TiltedLaws(*tables, probability)
        tilt_pairs(self.laws, pairs.astype(np.int64), potentials, amounts, out)
        return out

    def instance(self, pairs: Ints, potential: Floats, amounts: Floats, margin: float) -> MDP:
        """The nearest model in which each of these pairs is better by its amount plus `margin`."""
        mdp, laws = self.mdp, self.laws
        margin = options.check("margin", margin, options.NonNegative)
        found = self.raise_by(pairs, potential[None], amounts[None] + margin)
        for pair in pairs[np.isinf(found.divergence[0])]:
            raise ModelError(
                f"no law makes ({mdp.describe(pair)}) better by a margin of {margin:g}"
            )
        reward_rise = np.bincount(pairs, found.reward_rise[0], mdp.n_pairs)
        new_reward = np.full(len(pairs), laws.high) if laws.joint else mdp.reward[pairs]
        pair = np.append(row_indices(laws.indptr), pairs)
        next_state = np.append(laws.next_state, found.new_state)
        probability = np.append(found.probability, found.new_mass)
        reward = np.append(laws.reward, new_reward) + reward_rise[pair]
        if laws.joint and mdp.noise == "bernoulli":  # Merge each successor's two rewards.
            codes, merged = np.unique(pair * mdp.n_states + next_state, return_inverse=True)
            pair, next_state = np.divmod(codes, mdp.n_states)
            wins = np.bincount(merged, probability * (reward == laws.high))
            probability = np.bincount(merged, probability).astype(np.float64)
            reward = np.interp(wins / probability.clip(1e-300), [0, 1], mdp.reward_range)
        if not laws.deviation:
            reward = np.minimum(reward, laws.high)
        settings = mdp.settings
        changed = mdp.describe(pairs[0]) if len(pairs) == 1 else f"{len(pairs)} pairs"
        settings["name"] = f"{mdp.name}, confusing ({changed})"
        settings["reward_range"] = mdp.reward_range[0], max(laws.high, reward.max())
        return MDP.from_outcomes(
            mdp.state_ptr, pair, next_state, probability, reward, actions=mdp.actions, **settings
        )


def _pair_laws(mdp: MDP, rewards: Rewards, known_support: bool) -> PairLaws:
    """The law of what a learner observes of each pair, if the class `rewards` holds the model."""
    indptr, next_state, probability, reward = mdp.outcomes
    per_transition = bool((reward != reward[indptr[:-1]].repeat(np.diff(indptr))).any())
    if mdp.noise == "beta":
        raise ModelError("the constant needs exact, Bernoulli or Gaussian rewards, not Beta ones")
    if rewards != mdp.noise and (rewards != "bounded" or mdp.noise == "gaussian"):
        raise ModelError(
            f"rewards={rewards!r} leaves out this model, whose rewards are {mdp.noise}"
        )
    if rewards == "gaussian" and per_transition:
        raise ModelError(
            "Gaussian rewards must not depend on the successor: a huge mean on a rare "
            "transition would confuse any learner, and the constant would be infinite"
        )
    low, high = map(float, mdp.reward_range)
    joint = rewards == "bounded" or per_transition
    if joint and mdp.noise == "bernoulli":  # Each transition becomes two outcomes: low and high.
        chance = (reward - low) / (high - low)
        probability = (probability * np.array([1 - chance, chance])).T.ravel()
        possible = probability > 0
        indptr, next_state = sizes_to_indptr(possible)[2 * indptr], next_state.repeat(2)[possible]
        probability, reward = probability[possible], np.tile([low, high], len(chance))[possible]
    return PairLaws(
        np.array(indptr, np.int64),
        np.array(next_state, np.int64),
        np.array(probability),
        np.array(reward),
        high,
        joint,
        seen_rewards_fixed=rewards == "exact",
        known_support=known_support,
        deviation=float(mdp.deviation or 0),
        width=high - low if rewards == "bernoulli" and not joint else 0.0,
    )
