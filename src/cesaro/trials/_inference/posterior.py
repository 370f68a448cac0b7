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

Outcomes are compared by the action that was drawn (`compliance`). To the fitted effects are added
draws of how the long run may differ from that comparison. Some of this is measured: `exposure` to
earlier and to neighbouring actions, the order of enrolment, a `trend`, late outcomes, and the
`turnover` of units. The rest is assumed: `attrition`, and `unseen` seasons and states.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cached_property

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.trials._inference import unseen
from cesaro.trials._inference.additive_model import fit_additive
from cesaro.trials._inference.attrition import missing_seasons, sample_attrition, sample_shortfalls
from cesaro.trials._inference.compliance import fit_compliance
from cesaro.trials._inference.data import Design, Lost, Outcomes, group_means, renumbered
from cesaro.trials._inference.effects import Effects, sample_pair_effects, treatments
from cesaro.trials._inference.exposure import Exposed, Exposures
from cesaro.trials._inference.mixed_model import sample_mean_error
from cesaro.trials._inference.model_averaging import Averaged, effect_sizes
from cesaro.trials._inference.preparation import blocks, reached_part, rescaled
from cesaro.trials._inference.ranking import Ranking, chances_under, rank
from cesaro.trials._inference.transitions import Solved, Transitions
from cesaro.trials._inference.trend import sample_trend
from cesaro.trials._inference.turnover import fit_turnover

POOLED, WIDE = range(2)
"""The two priors of `mixed_model`."""

_MOST_DRAWN, _FEWEST_DRAWS = 2_000_000, 100
"""Large models get fewer draws, so that about this many probabilities are drawn in all."""

EVIDENT, _LIKELY = 0.8, 0.5
"""The chance from which a measured effect, or an uneven loss of outcomes, counts as found,
and that from which the former is credited to the actions."""

_RESCORINGS = 3

_UNSEEN_WEATHER = 2.0
"""An unseen kind of season moves all rewards by this multiple of a typical season's effect."""


class Doubt(Enum):
    """The things that the outcomes cannot show, or cannot show yet."""

    UNSEEN_SEASONS = auto()
    UNSEEN_STATES = auto()
    LOST_OUTCOMES = auto()
    MISSING_SEASONS = auto()
    CARRY_OVER = auto()
    INTERFERENCE = auto()
    TREND = auto()
    TURNOVER = auto()
    ENROLMENT = auto()
    LATE_OUTCOMES = auto()


class Posterior:
    """Draws of a cohort's model, which has only the states that its units have been in.

    Args:
        design: The trial's states and actions.
        outcomes: At least one outcome, in order of season.
        lost: The draws that have no outcome.
        n_draws: An even number of draws, for each of the two priors.
        rng: The source of the draws.

    Attributes:
        pairs: The trial's number for each pair of the model. All other arrays are over these.
        design, outcomes: Those given, in the model's numbers.
        unit: The size of the model's unit of reward, in the user's units.
        n_seasons: The number of seasons that have randomized outcomes.
        tested: Whether each pair is offered and has an outcome.
        doubts: Draws of what each doubt adds to the pairs' values, as ``[draw, pair]``.
        measured: For each doubt that is measured, the chance that there is such an effect.
        missing_seasons: The seasons that lost most of their outcomes, with no excuse.
        attrition: The chance that each pair loses more outcomes than the rest of its state.
        scale: The standard deviation of an outcome's value, within a season, state and unit.
    """

    def __init__(
        self, design: Design, outcomes: Outcomes, lost: Lost, n_draws: int, rng: np.random.Generator
    ) -> None:
        n_pairs, overdue, given = design.n_pairs, lost.overdue(outcomes), outcomes
        self.pairs, design, outcomes = reached_part(design, outcomes)
        self.unit, design, outcomes = rescaled(design, outcomes)
        compliance, as_recorded = fit_compliance(design, outcomes), outcomes
        outcomes = outcomes._replace(drawn=compliance.drawn)
        self.n_seasons = len(np.unique(outcomes.season[outcomes.drawn >= 0]))
        outcomes = outcomes._replace(season=blocks(outcomes))
        self.design, self.outcomes = design, outcomes
        self.tested: Bools = design.offered & (np.bincount(outcomes.pair, None, design.n_pairs) > 0)
        self._transitions = Transitions(design, outcomes)
        n_draws = min(n_draws, max(_MOST_DRAWN // self._transitions.size // 2 * 2, _FEWEST_DRAWS))

        self._value, self._bias = outcomes.reward, np.zeros(design.n_states)
        for _ in range(2 if design.n_states > 1 else 0):
            self._rescore(self._least_squares())
        as_drawn = outcomes._replace(
            pair=np.where(outcomes.drawn < 0, outcomes.pair, outcomes.drawn)
        )
        least = unseen.least_variation(design, as_drawn, self._bias)

        def fit(value: Floats) -> Effects:
            return sample_pair_effects(design, as_drawn, value, least, n_draws, rng)

        effects = fit(self._value)
        self._spread, self.scale = effects.scale, effects.noise
        self._seasons = unseen.seasons_compared(design, as_drawn, as_recorded.season)
        by_lot, pooled = self._seasons > 0, compliance.of_taking(effects.draws[POOLED])
        stakes = unseen.stakes(design, self.tested, by_lot, pooled, self.scale)

        found: dict[Doubt, Exposed | Averaged | None] = {}
        if self.n_seasons:
            in_time = as_drawn._replace(season=as_recorded.season)
            sampling = effect_sizes(float(np.median(stakes)), self.scale), n_draws, rng
            effects, found = self._measure(in_time, lost, overdue, effects, fit, sampling)
        self._fitted = compliance.of_taking(effects.draws)
        self.doubts: dict[Doubt, Floats] = {}
        self._reward, self._silent = self._fitted.copy(), np.zeros((n_draws, design.n_pairs))
        self.measured = {doubt: it.chance if it else 0.0 for doubt, it in found.items()}
        for doubt, it in found.items():
            if it:
                self._add_measured(doubt, compliance.of_taking(it.draws))
        seasons = unseen.sample_seasons(design, self._seasons, stakes, n_draws, rng)
        self._add(Doubt.UNSEEN_SEASONS, seasons)
        self.attrition, self.missing_seasons = np.zeros(design.n_pairs), overdue.season[:0]
        if len(overdue.pair):
            self._add_lost(given, as_recorded, overdue, n_draws, rng)
        if design.n_pairs < n_pairs or not self.compared.all():
            detours = unseen.sample_detours(design, outcomes, n_draws, rng)
            setbacks = unseen.sample_setbacks(design, outcomes, n_draws, rng)
            reachable = unseen.sample_reachable(design, outcomes, n_draws, rng)
            self._add(Doubt.UNSEEN_STATES, reachable * setbacks, reachable * detours, [WIDE])
        self._probability = self._transitions.sample(n_draws, rng)
        self._normal = rng.standard_normal(n_draws)
        n_typical = len(np.unique(as_recorded.season[self._typical]))
        share = unseen.season_shares(design, np.array([n_typical]))
        self._unseen_weather = _UNSEEN_WEATHER * share * rng.laplace(size=n_draws)
        self._solved: dict[int, Solved] = {}

    def _measure(
        self,
        outcomes: Outcomes,
        lost: Lost,
        overdue: Lost,
        effects: Effects,
        fit: Callable[[Floats], Effects],
        sampling: tuple[Floats, int, np.random.Generator],
    ) -> tuple[Effects, dict[Doubt, Exposed | Averaged | None]]:
        """Measure how the long run differs from the seasons' comparisons.

        The pairs are `fit` again without the likely exposures. Carry-over changes what the states
        are worth, so the outcomes are then scored anew.
        """
        turnover, lost = fit_turnover(self.design, outcomes, lost, self._value), self._reached(lost)
        for rounds_left in reversed(range(_RESCORINGS + 1)):
            exposures = Exposures(self.design, outcomes, lost, self._value, turnover)
            carried, value = exposures.carry_over(*sampling), self._value
            carries = carried and carried.chance > _LIKELY and self.design.n_states > 1
            if not (carried and carries and rounds_left):
                break
            effects = fit(value - carried.explained)
            self._rescore((effects.draws[WIDE] + carried.draws).mean(axis=0), carried.ahead)
        beside = exposures.interference(*sampling)
        likely = [it for it in (carried, beside) if it and it.chance > _LIKELY]
        value, joined = value - sum(it.explained for it in likely), None
        if exposures.staggered and not turnover:  # Turnover has its own model of who stays longest.
            across_waves = Exposures(self.design, outcomes, lost, value, None, by_wave=False)
            if (joined := across_waves.enrolment(*sampling)) and joined.chance > _LIKELY:
                value, likely = value - joined.explained, [*likely, joined]
        if likely or rounds_left < _RESCORINGS:
            effects = fit(value)
        residual = value - effects.unit - effects.draws[WIDE].mean(axis=0)[outcomes.pair]
        residual -= turnover.flattery if turnover else 0
        overdue = self._reached(overdue)
        trend, late = sample_trend(self.design, outcomes, overdue, residual, self.scale, *sampling)
        return effects, {
            Doubt.CARRY_OVER: carried,
            Doubt.INTERFERENCE: beside,
            Doubt.TREND: trend,
            Doubt.TURNOVER: turnover.sample(*sampling[1:]) if turnover else None,
            Doubt.ENROLMENT: joined,
            Doubt.LATE_OUTCOMES: late,
        }

    def _add(
        self, doubt: Doubt, silent: Floats, ranked: Floats | float = 0.0, priors: Sequence[int] = ()
    ) -> None:
        """Add draws of a doubt to the pairs' rewards.

        The outcomes are `silent` on one part, which only widens the wide prior. The `ranked` part
        goes into the given `priors`, and also moves the order of the actions and the allocation.
        """
        self.doubts[doubt] = silent + ranked
        self._silent += silent
        self._reward[WIDE] += silent
        for prior in priors:
            self._reward[prior] += ranked

    def _add_measured(self, doubt: Doubt, draws: Floats) -> None:
        """Until an effect is likely, its estimate would add more noise than it takes away bias."""
        if self.measured[doubt] > _LIKELY:
            self._add(doubt, 0 * draws, draws, [POOLED, WIDE])
            self._fitted += draws
        else:
            self._add(doubt, draws)

    def _add_lost(
        self,
        given: Outcomes,
        outcomes: Outcomes,
        lost: Lost,
        n_draws: int,
        rng: np.random.Generator,
    ) -> None:
        """Add the doubts about `lost` draws. `given` are the `outcomes` in the trial's numbers."""
        sampling = self._spread, n_draws, rng
        self.missing_seasons, share = missing_seasons(given, lost)
        if share:
            shortfalls = sample_shortfalls(self.design, outcomes, *sampling)
            self._add(Doubt.MISSING_SEASONS, share * shortfalls)
        lost = self._reached(lost.select(np.isin(lost.season, given.season[given.drawn >= 0])))
        if len(lost.pair):
            excess, shared, self.attrition = sample_attrition(
                self.design, outcomes, lost, *sampling
            )
            self._add(Doubt.LOST_OUTCOMES, shared, excess, [POOLED, WIDE])

    def _reached(self, lost: Lost) -> Lost:
        """The draws in the model's states, in its numbers."""
        if not len(lost.pair):
            return lost
        lost = lost.select(np.isin(lost.pair, self.pairs))
        return lost._replace(pair=self.pairs.searchsorted(lost.pair))

    def _least_squares(self) -> Floats:
        """Each pair's mean value, with the seasons' effects taken out."""
        design, outcomes = self.design, self.outcomes
        treatment = treatments(design, outcomes)
        effect = fit_additive(outcomes.season, treatment, self._value, 2 * design.n_pairs).treatment
        trusted = np.bincount(treatment, minlength=len(effect))[: design.n_pairs] > 0
        return np.where(trusted, effect[: design.n_pairs], effect[design.n_pairs :])

    def _rescore(self, means: Floats, ahead: Floats | float = 0.0) -> None:
        """Score the outcomes with the optimal bias, if the pairs' values had these `means`."""
        design, outcomes, transitions = self.design, self.outcomes, self._transitions
        usable = np.flatnonzero(np.where(self.compared, self.tested, design.offered))
        self._bias += transitions.solve(transitions.mean(), means[None], usable).bias[0]
        change = self._bias[outcomes.next_state] - self._bias[design.state[outcomes.pair]]
        self._value = outcomes.reward + change + ahead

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
        drawn = self.outcomes.drawn >= 0
        return drawn | ~drawn.any()

    def optimum(self, prior: int) -> Solved:
        """The solution of each model drawn under a prior."""
        if prior not in self._solved:
            offered = np.flatnonzero(self.design.offered)
            reward = self._reward[prior]
            self._solved[prior] = self._transitions.solve(self._probability, reward, offered)
        return self._solved[prior]

    @cached_property
    def _values(self) -> Floats:
        """Draws of each pair's value, from its unpooled effect and the pooled bias.

        Pooling would hold back an action whose outcomes vary much. But without it, a state with
        few outcomes would seem as good as its luckiest action.
        """
        unpooling: Floats = self._reward[WIDE] - self._reward[POOLED]
        return self.optimum(POOLED).action_value + unpooling

    @cached_property
    def ranking(self) -> Ranking:
        """The order of each state's actions, on the evidence alone."""
        return rank(self.design, self.tested, self._values - self._silent, self.scale)

    @cached_property
    def promise(self) -> Floats:
        """Each pair's chance of being the best, under the doubts that more units can settle."""
        values = self._values - self._silent
        for doubt, chance in self.measured.items():
            if chance <= _LIKELY:
                values += self.doubts.get(doubt, 0)
        return rank(self.design, self.tested, values, self.scale).chance

    @cached_property
    def chance(self) -> Floats:
        """Each pair's chance of being the best of its state, under all the doubts."""
        reversal = self.reversal.chance
        return chances_under(self.design, self.tested, self.ranking, self._values, reversal)

    @cached_property
    def reversal(self) -> unseen.Reversal:
        """What a rare, unseen season could do in each state.

        The seasons that count are those in which its best action was compared, in whichever state
        has most.
        """
        (_, best, runner_up, contested), action = self.ranking, self.design.action
        mean, seen = (
            (self._values - self._silent).mean(axis=0),
            np.zeros(action.max() + 1, np.int64),
        )
        np.maximum.at(seen, action, self._seasons)
        lead = abs(mean[best] - mean[runner_up])
        found = unseen.reversal(self.design, lead, self.scale, seen[action[best]], self.n_seasons)
        return found._replace(loss=found.loss * contested)

    def main_doubts(self) -> list[Doubt]:
        """The doubts that each make up a fifth of the cost of not knowing, the weightiest first.

        That cost is the expected value of perfect information, summed over the states. Unseen
        seasons are also listed for as long as they rule out a claim.
        """

        def cost(values: Floats) -> float:
            values, starts = np.where(self.tested, values, -np.inf), self.design.state_ptr[:-1]
            informed = np.maximum.reduceat(values, starts, axis=1).mean(axis=0)
            uninformed = np.maximum.reduceat(values.mean(axis=0), starts)
            known = self.compared[starts]
            return float((informed[known] - uninformed[known]).sum())

        whole = cost(self._values)
        left = {doubt: cost(self._values - draws) for doubt, draws in self.doubts.items()}
        main = sorted((it for it in left if left[it] < 0.8 * whole), key=left.__getitem__)
        if self.reversal.seasons_short(0):
            main += [Doubt.UNSEEN_SEASONS] * (Doubt.UNSEEN_SEASONS not in main)
        return main

    def gains(self, policy: Ints) -> tuple[Floats, Floats]:
        """The loss and the gain of the policy that plays these pairs, as ``[prior, draw]``."""

        def gain(reward: Floats) -> Floats:
            return self._transitions.solve(self._probability, reward, policy).gain

        gains = np.array([gain(reward) for reward in self._reward])
        losses = np.array([self.optimum(prior).gain for prior in (POOLED, WIDE)]) - gains
        if not self.n_seasons:  # Records prove no comparison, but they do show what was earned.
            gains[WIDE] = gain(self._reward[WIDE] - self.doubts[Doubt.UNSEEN_SEASONS])
        return losses, gains + self._levels()

    def _levels(self) -> Floats:
        """The seasons' mean effect, which the drawn models leave out, as ``[prior, draw]``."""
        outcomes, rows = self.outcomes, self._typical
        season, pair = renumbered(outcomes.season[rows]), outcomes.pair[rows]
        sizes, value = np.bincount(season), self._value[rows]
        levels = group_means(season, value - self._fitted[WIDE].mean(axis=0)[pair])
        shares = np.bincount(pair, 1 / sizes[season], self.design.n_pairs) / len(sizes)
        noise = self._spread * np.sqrt(np.mean(1 / sizes))
        # Before several seasons show it, weather is guessed from the rewards' noise and size.
        rewards = self.adjusted_rewards[rows] / self.unit
        spread = (rewards - group_means(pair, rewards)[pair]).std()
        typical = min(max(spread, abs(rewards.mean()) / 10, noise), self.design.width / 4)
        error = sample_mean_error(levels, noise, typical, self._normal)
        drawn: Floats = group_means(season, value).mean() - self._fitted @ shares + error
        drawn[WIDE] += typical * self._unseen_weather
        return drawn
