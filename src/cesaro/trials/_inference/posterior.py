"""Models drawn from a cohort's posterior, in which actions are compared within seasons.

An action is worth its reward plus the bias ``h`` of the state that it leads to. So each outcome is
scored as::

    value = reward + h[next_state] - h[state]

with ``h`` from a first estimate of the model. This is potential-based reward shaping (Ng, Harada
and Russell, 1999): whatever ``h`` is, paying `value` in place of the reward changes no policy's
gain and no action's advantage. But the shaped model's own bias is near 0, so errors in its
transition probabilities have only a second-order effect. The first-order error, from rewards and
transitions alike, lies in the mean of `value`, to which `effects` fits the seasons' effects. That
also covers weather that moves the transitions, and rewards that depend on the next state.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from cesaro._numerics.scaling import power_of_two_at_most
from cesaro._util.arrays import Bools, Floats, Ints, sizes_to_indptr
from cesaro.trials._inference import diagnostics
from cesaro.trials._inference.additive_model import fit_additive
from cesaro.trials._inference.data import (
    Design,
    Outcomes,
    antithetic_normal,
    group_means,
    renumbered,
)
from cesaro.trials._inference.effects import sample_pair_effects, treatments
from cesaro.trials._inference.mixed_model import sample_mean_error
from cesaro.trials._inference.ranking import Ranking, rank
from cesaro.trials._inference.transitions import Solved, Transitions

POOLED, WIDE = range(2)
"""The two priors of `mixed_model`."""

_MOST_DRAWN, _FEWEST_DRAWS = 2_000_000, 100
"""Large models get fewer draws, so that about this many probabilities are drawn in all."""

_LONE_SEASONS = 4

_UNKNOWN_STAY = 2.0
"""While a state has no outcome, each pair may lead to it, and so gain or lose the whole reward
range for this many seasons. The chance is one in the outcomes of the pair or, if fewer, in
those of the least seen state."""


class Posterior:
    """Draws of a cohort's model, which has only the states that its units have been in.

    Args:
        design: The trial's states and actions.
        outcomes: At least one outcome, in order of season.
        lost: For each pair, the units that drew it but gave no outcome of it, in the seasons in
            which other units did.
        n_draws: An even number of draws, for each of the two priors.
        rng: The source of the draws.

    Attributes:
        pairs: The trial's number for each pair of the model. All other arrays are over these.
        design, outcomes: Those given, in the model's numbers.
        unit: The size of the model's unit of reward, in the user's units.
        n_seasons: The number of seasons that have randomized outcomes.
        tested: Whether each pair is offered and has an outcome.
        carry_over: The actions' effects on the next season that the states miss, if any are found.
        attrition: Each pair's worst bias from lost outcomes.
        scale: The standard deviation of an outcome's value, within a season and state.
    """

    def __init__(
        self, design: Design, outcomes: Outcomes, lost: Ints, n_draws: int, rng: np.random.Generator
    ) -> None:
        n_pairs = design.n_pairs
        self.pairs, design, outcomes = _reached_part(design, outcomes)
        self.unit, design, outcomes = _rescaled(design, outcomes)
        seasons = outcomes
        self.n_seasons = len(np.unique(outcomes.season[outcomes.randomized]))
        outcomes = outcomes._replace(season=blocks(outcomes))
        self.design, self.outcomes = design, outcomes
        self.tested: Bools = design.offered & (np.bincount(outcomes.pair, None, design.n_pairs) > 0)
        self._transitions = Transitions(design, outcomes)
        n_draws = min(n_draws, max(_MOST_DRAWN // self._transitions.size // 2 * 2, _FEWEST_DRAWS))

        self._value, bias = outcomes.reward, np.zeros(design.n_states)
        for _ in range(2 if design.n_states > 1 else 0):
            bias += self._estimated_bias()
            state = design.state[outcomes.pair]
            self._value = outcomes.reward + bias[outcomes.next_state] - bias[state]
        least = diagnostics.least_variation(design, outcomes, bias)
        self._reward, self.scale = sample_pair_effects(
            design, outcomes, self._value, least, n_draws, rng
        )

        self.attrition = diagnostics.attrition_bias(design, outcomes, lost[self.pairs], self.scale)
        self.carry_over = diagnostics.carry_over(design, seasons, self._value)
        extra_error = self.attrition
        if design.n_pairs < n_pairs or not self.compared.all():
            width = design.reward_range[1] - design.reward_range[0]
            visits = np.bincount(outcomes.pair, minlength=design.n_pairs)
            totals = design.state_totals(visits)
            counts = np.minimum(visits, totals[totals > 0].min())
            extra_error = np.hypot(extra_error, _UNKNOWN_STAY * width / (counts + 2))
        self._reward[WIDE] += extra_error * antithetic_normal(n_draws, design.n_pairs, rng)
        if self.carry_over:
            effect, error = self.carry_over
            delayed = (effect + error * antithetic_normal(n_draws, len(error), rng))[
                :, design.action
            ]
            self._reward += delayed
            # An effect that lasts one season may last several.
            self._reward[WIDE] += delayed * 2 * rng.chisquare(1, (n_draws, 1))
        self._probability = self._transitions.sample(n_draws, rng)
        self._normal = rng.standard_normal(n_draws)
        self._solved: dict[int, Solved] = {}

    def _estimated_bias(self) -> Floats:
        """The optimal bias, if the least-squares values and the mean transitions were the truth."""
        design, outcomes = self.design, self.outcomes
        treatment = treatments(design, outcomes)
        effect = fit_additive(outcomes.season, treatment, self._value, 2 * design.n_pairs).treatment
        trusted = np.bincount(treatment, minlength=len(effect))[: design.n_pairs] > 0
        reward = np.where(trusted, effect[: design.n_pairs], effect[design.n_pairs :])
        usable = np.flatnonzero(np.where(self.compared, self.tested, design.offered))
        bias: Floats = self._transitions.solve(self._transitions.mean(), reward[None], usable).bias
        return bias[0]  # type: ignore[no-any-return]

    @cached_property
    def compared(self) -> Bools:
        """Whether each pair's state has a tested pair."""
        return self.design.state_totals(self.tested) > 0

    @cached_property
    def adjusted_rewards(self) -> Floats:
        """Each outcome's reward, in the user's units, as it would be in an average season."""
        outcomes, treatment = self.outcomes, treatments(self.design, self.outcomes)
        size = 2 * self.design.n_pairs
        effect = fit_additive(outcomes.season, treatment, outcomes.reward, size).season
        typical = effect[np.unique(outcomes.season[self._typical])].mean()
        adjusted: Floats = self.unit * (outcomes.reward - effect[outcomes.season] + typical)
        return adjusted

    @cached_property
    def _typical(self) -> Bools:
        """The outcomes whose seasons define the average one. Old records may be of other times."""
        return self.outcomes.randomized | ~self.outcomes.randomized.any()

    def optimum(self, prior: int) -> Solved:
        """The solution of each model drawn under a prior."""
        if prior not in self._solved:
            offered = np.flatnonzero(self.design.offered)
            reward = self._reward[prior]
            self._solved[prior] = self._transitions.solve(self._probability, reward, offered)
        return self._solved[prior]

    @cached_property
    def ranking(self) -> Ranking:
        """The order of each state's actions, by their unpooled effects and the pooled bias.

        Pooling would hold back an action whose outcomes vary much. But without it, a state with
        few outcomes would seem as good as its luckiest action.
        """
        unpooling = self._reward[WIDE] - self._reward[POOLED]
        values = self.optimum(POOLED).action_value + unpooling
        return rank(self.design, self.tested, values, self.scale)

    def gains(self, prior: int, policy: Ints) -> Floats:
        """The gain of the policy that plays these pairs in each draw, less `level`."""
        return self._transitions.solve(self._probability, self._reward[prior], policy).gain

    def level(self, prior: int) -> Floats:
        """For each draw, the seasons' mean effect, which the gains leave out."""
        outcomes, (low, high), rows = self.outcomes, self.design.reward_range, self._typical
        season, pair, value = renumbered(outcomes.season[rows]), outcomes.pair[rows], self._value
        sizes, reward = np.bincount(season), self._reward[prior]
        levels = group_means(season, value[rows] - reward.mean(axis=0)[pair])
        shares = np.bincount(pair, 1 / sizes[season], self.design.n_pairs) / len(sizes)
        noise = self.scale * np.sqrt(np.mean(1 / sizes))
        # Before several seasons show it, weather is guessed from the rewards' noise and size.
        rewards = self.adjusted_rewards[rows] / self.unit
        spread = (rewards - group_means(pair, rewards)[pair]).std()
        typical = min(max(spread, abs(rewards.mean()) / 10, noise), (high - low) / 4)
        error = sample_mean_error(levels, noise, typical, self._normal)
        level: Floats = group_means(season, value[rows]).mean() - reward @ shares + error
        return level


def blocks(outcomes: Outcomes) -> Ints:
    """The block within which each outcome is compared with others. It is normally the season.

    A season with a single outcome compares nothing. If most randomized outcomes are alone in their
    season, as when a cohort has one unit, consecutive seasons of that kind form blocks of four.
    """
    season = renumbered(outcomes.season)
    alone = outcomes.randomized & (np.bincount(season)[season] == 1)
    if 2 * alone.sum() <= outcomes.randomized.sum():
        return season
    return renumbered(np.where(alone, -1 - (alone.cumsum() - 1) // _LONE_SEASONS, season))


def _rescaled(design: Design, outcomes: Outcomes) -> tuple[float, Design, Outcomes]:
    """A power of two near the size of the rewards, and the data in that unit, so squares fit."""
    size = abs(outcomes.reward).max() or max(map(abs, design.reward_range))
    unit = power_of_two_at_most(size)
    low, high = (min(max(end / unit, -1e9), 1e9) for end in design.reward_range)
    scaled = outcomes._replace(reward=outcomes.reward / unit)
    return unit, replace(design, reward_range=(low, high)), scaled


def _reached_part(design: Design, outcomes: Outcomes) -> tuple[Ints, Design, Outcomes]:
    """The pairs of the states that occur in the outcomes, and the trial renumbered to those."""
    states = np.union1d(design.state[outcomes.pair], outcomes.next_state)
    pairs = np.flatnonzero(np.isin(design.state, states))
    part = replace(
        design,
        state_ptr=sizes_to_indptr(np.diff(design.state_ptr)[states]),
        action=design.action[pairs],
        offered=design.offered[pairs],
    )
    pair, next_state = pairs.searchsorted(outcomes.pair), states.searchsorted(outcomes.next_state)
    return pairs, part, outcomes._replace(pair=pair, next_state=next_state)
