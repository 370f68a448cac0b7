"""`estimate`: from a log of transitions to its empirical MDP, policy values and a better policy."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cesaro._util import options, text
from cesaro._util.arrays import Ints, frozen
from cesaro.certificates import Certificate
from cesaro.errors import ModelError
from cesaro.estimation import improvement, off_policy
from cesaro.estimation.certificate import certify_log
from cesaro.estimation.delta_method import Interval, evaluate_policy, gain_interval
from cesaro.estimation.dependence import Assumptions, adjusted
from cesaro.estimation.empirical_mdp import empirical_mdp
from cesaro.estimation.improvement import Improvement
from cesaro.estimation.logs import Names, TransitionLog, label_columns, labels_of, read_log
from cesaro.estimation.optimism import SelectionBias
from cesaro.estimation.sample import AdjustedSample, Sample
from cesaro.formats._tabular.headings import Columns
from cesaro.model import MDP, pair_weights
from cesaro.model.policies import AnyPolicy
from cesaro.model.start import state_of

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 5


def estimate(
    log: Any,
    *,
    states: Names = None,
    actions: Names = None,
    like: MDP | None = None,
    reward_range: Sequence[float] | None = None,
    encoding: str = "utf-8",
    columns: Columns = None,
    sheet: str | None = None,
    unseen_stay: float | None = None,
    delayed_effects: bool = True,
    missing_at_random: bool = False,
) -> "Estimate":
    """Estimate an MDP from observed transitions, whatever policies produced them.

    Args:
        log: A CSV file, a workbook, a data frame or a dict with the columns state, action, reward
            and next_state, oldest row first; or a run made with ``record=True``. A row whose
            column terminated or done is true leads to the start of a new episode. If it has
            columns such as season, date or unit, actions are compared within their groups.
        states, actions: All their labels, or how many there are. By default, those in the log.
        like: Instead, a model from which to take the states, each state's actions, and the reward
            range. States that it cannot reach are ruled out, if it allows every logged transition.
        reward_range: Bounds on every reward that could have been observed. By default [0, 1] if
            the log's rewards fit, and else their extremes.
        encoding: The encoding of a CSV file.
        columns: Your own headings, as in ``{"state": "soil", "notes": None}``. None ignores one.
        sheet: The sheet of a workbook, if several have the columns.
        unseen_stay: How many steps a stay may last, on average, in declared states that the log
            never shows. With 0, they cannot occur. By default 1,000; but 30 or more if ten or more
            states are unseen, or if the log entered others only a few times.
        delayed_effects: With False, you vouch that the state shows all that an action leaves
            behind. A short log can then show a smaller gain.
        missing_at_random: Vouch that no row was left out because of its outcome. Otherwise the
            intervals allow for the worst that the rows in the log's gaps could have shown.
    """
    assumed = Assumptions(
        options.check("unseen_stay", unseen_stay, options.NonNegative | None),
        options.check("delayed_effects", delayed_effects, bool),
        options.check("missing_at_random", missing_at_random, bool),
    )
    read = read_log(log, states, actions, like, reward_range, encoding, columns, sheet)
    return Estimate(read, assumed)


class Value(NamedTuple):
    """A policy's gain, estimated from a log.

    Attributes:
        estimate: NaN if the log does not show enough of the policy.
        low, high: The ends of the interval.
        unobserved: The pairs that the policy plays and the log never shows.
    """

    estimate: float
    low: float
    high: float
    unobserved: list[tuple[str, str]]


class Estimate:
    """The counts of a log, and what can be concluded from them.

    Attributes:
        states: The label of each state.
        n_observations: The number of rows that were used.
    """

    def __init__(self, log: TransitionLog, assumed: Assumptions) -> None:
        self._log, self._spaces, self._assumed = log, log.spaces, assumed
        self.states, self._actions = labels_of(log.spaces)
        self.n_observations = len(log.pair)
        self._sample = Sample(log.spaces, log.pair, log.reward, log.next_state)
        self._visits = self._sample.visits

    @cached_property
    def counts(self) -> Ints:
        """How often each pair was observed, as a table ``[state, action]``."""
        return frozen(self._spaces.table(self._visits, 0).astype(np.int64))

    @cached_property
    def transition_counts(self) -> Any:
        """N(s, a, s') as a SciPy CSR array, with one row for each row of `frame`."""
        return self._sample.transition_counts.copy()

    @property
    def unobserved(self) -> list[tuple[str, str]]:
        """The state and action labels of each pair that was never observed."""
        return self._named(np.flatnonzero(self._visits == 0))

    @property
    def frame(self) -> "pd.DataFrame":
        """One row per pair: its state, action, count and mean reward (NaN if never observed)."""
        import pandas as pd

        reward = np.where(self._visits, self._sample.mean_reward, np.nan)
        return pd.DataFrame(label_columns(self._spaces) | {"count": self._visits, "reward": reward})

    @cached_property
    def mdp(self) -> MDP:
        """The observed frequencies and mean rewards, as a model that is fit to be solved.

        It leaves out pairs that were never observed, and rare pairs that would mislead a solver.
        A pair is rare if it has fewer than 30 rows and less than a hundredth of the log.

        Raises:
            ModelError: If the log does not show what follows a state (see `observed_part`), or if
                the best policy would rest on rare pairs or on a few long stays (see `improve`).
        """
        lasting = self._sample.lasting_states(self._sample.enough)
        blank = np.flatnonzero(self._sample.state_visits == 0)
        if len(ends := blank if len(blank) else np.flatnonzero(~lasting)):
            cause = "never shows" if len(blank) else "has too few rows to show"
            raise ModelError(
                f"the log {cause} what follows the state {self.states[ends[0]]!r}"
                + (f" or {len(ends) - 1:,} more" if len(ends) > 1 else "")
                + "; add rows for it (a final state leads to itself or to a start), or take "
                "observed_part(), which leaves it out. improve() and value() need neither"
            )
        return empirical_mdp(self._log, lasting, self._sample.enough)

    def observed_part(self, min_count: int | None = None) -> MDP:
        """`mdp` without the states whose future the log does not show, or the steps into them.

        A state is kept if the logged transitions lead from it to states that the log keeps
        returning to. Leaving out the steps into other states biases the model, unless they only end
        trajectories. The states keep their labels, but not their numbers.

        Args:
            min_count: A pair with fewer rows is rare, and may be left out as in `mdp`. With 1, the
                model holds the plain frequencies of every observed pair.
        """
        enough = options.check("min_count", min_count, options.Count | None) or self._sample.enough
        if not (lasting := self._sample.lasting_states(enough)).any():
            raise ModelError(
                "the log never returns to a state, or too seldom, so it shows no long run"
            )
        return empirical_mdp(self._log, lasting, enough)

    def improve(
        self, baseline: AnyPolicy | None = None, delta: float = 0.05, *, seed: int = 0
    ) -> Improvement:
        """A policy that is safe to deploy, with an interval for its gain less the baseline's.

        The interval is that of the policy that is returned, and allows for its having been chosen
        on this log. Unless it lies above 0, the baseline is returned, with the reason.

        Args:
            baseline: The policy to beat, in any form that `value` takes. By default, the
                frequencies with which the log plays the actions of each state.
            delta: The probability that the interval misses.
            seed: Fixes the folds. Trying seeds until one shows a gain voids the interval.

        Raises:
            ModelError: If outcomes follow a cycle that no column explains, or depend on
                earlier actions, or on something that goes with the action: an unused column,
                small units, or the latest outcomes. So does `value`.
        """
        delta = options.check("delta", delta, options.Level)
        given = None if baseline is None else pair_weights(self._spaces, baseline)
        seed = options.check("seed", seed, options.Whole)
        found = improvement.improve(self._adjusted, given, delta, seed)
        return found if self._log.numbered else improvement.with_labels(found, self._spaces)

    def certify(self, delta: float = 0.05, *, minimize: bool = False) -> Certificate:
        """The best policy that the log can vouch for, with bounds on its gain and on the optimum.

        This is the certificate of `identify`. It holds at any sample size, and however often it is
        asked for as the log grows, provided that the model has no other states or actions.

        Args:
            delta: The probability that the bounds fail.
            minimize: Treat the rewards as costs.

        Raises:
            ModelError: If the rewards have no known range, if the outcomes depend on more than the
                state and the action, or if rows seem to be missing.
        """
        return certify_log(self._adjusted, self._log.numbered, delta, minimize)

    def value(
        self,
        policy: AnyPolicy | None = None,
        delta: float = 0.05,
        *,
        t_mix: float | None = None,
        start: Any = None,
        worst_case: bool = False,
    ) -> Value:
        """A policy's gain, with an interval that holds it with probability 1 - `delta`.

        The default interval is a large-sample one. It allows for rare outcomes, for seasons, and
        for the policy's having been chosen for its high gain on this log. The other two are proved
        for the whole log of an MDP. If the log shows seasons, units, gaps or copied rows, they are
        extended to hold the default interval, and take its estimate.

        Args:
            policy: One action number per state, a table of probabilities, or a dict from each
                state's label to its action's. By default, the logged policy.
            delta: The probability that the interval misses.
            t_mix: A bound on the policy's mixing time. With it, the interval is Ortner's, around
                the mean of a path pieced together from the log. The policy must then not have
                been chosen by looking at this log.
            start: The first state, by number or label. By default, the log's.
            worst_case: Span the policy's gains in all MDPs within KL confidence sets. That holds
                at any sample size and for all policies at once, but is far wider.
        """
        log, delta = self._log, options.check("delta", delta, options.Level)
        weights = self._sample.logged_policy if policy is None else pair_weights(log.spaces, policy)
        first = log.start if start is None else self._state(start)
        unobserved = self._named(np.flatnonzero((weights > 0) & (self._visits == 0)))
        if worst_case and t_mix is not None:
            raise ModelError("worst_case and t_mix ask for different intervals; give one of them")
        bounds = log.reward_range
        if bounds is None and (worst_case or t_mix is not None or not np.ptp(log.reward)):
            raise ModelError(
                "this interval needs bounds on the rewards that could have been observed: pass "
                "reward_range=(low, high) to estimate"
            )
        sample = self._adjusted if first == log.start else replace(self._adjusted, start=first)
        evaluation, proved = evaluate_policy(sample, weights), None
        found = gain_interval(sample, evaluation, delta)
        if bounds and t_mix is not None:
            proved = off_policy.path_gain(log, weights, first, t_mix, bounds, delta)
        elif bounds and worst_case:
            ends = off_policy.plausible_gains(self._sample, weights, bounds, delta)
            proved = Interval(found.estimate * sample.unit, *ends)
        whole = not sample.lacks_rows and len(sample.pair) == self.n_observations
        if proved and whole and not sample.effects:
            return Value(*proved, unobserved)
        if policy is not None:
            low = found.low - self._selection_bias.of(weights, evaluation)
            found = found._replace(low=max(low, sample.reward_range[0]))
        gain, low, high = found.times(sample.unit)
        if proved:
            low, high = min(low, proved.low), max(high, proved.high)
        return Value(gain, low, high, unobserved)

    @cached_property
    def _adjusted(self) -> AdjustedSample:
        return adjusted(self._log, self._assumed)

    @cached_property
    def _selection_bias(self) -> SelectionBias:
        return SelectionBias(self._adjusted)

    def _state(self, given: Any) -> int:
        if isinstance(given, str):
            return self._spaces.state_number(given)
        if (names := self._spaces.state_names) and names.typed:
            return state_of(given, len(self.states), names)
        if (number := options.check("start", given, options.Whole)) >= len(self.states):
            raise ModelError(f"start is {number}, but the states are 0 to {len(self.states) - 1}")
        return int(number)

    def _named(self, pairs: Ints) -> list[tuple[str, str]]:
        owners = self._spaces.pair_state[pairs].tolist()
        return [(self.states[s], self._actions[it]) for s, it in zip(owners, pairs, strict=True)]

    def __repr__(self) -> str:
        blank = np.flatnonzero(self._visits == 0)
        summary = (
            f"<Estimate from {self.n_observations:,} observations: {len(self.states):,} states, "
            f"{len(self._visits) - len(blank):,} of {len(self._visits):,} pairs observed>"
        )
        if not len(blank):
            return summary
        shown = "; ".join(map(self._spaces.describe, blank[:_SHOWN]))
        more = "; ..." if len(blank) > _SHOWN else ""
        return f"{summary}\nNever observed: {text.terminal(shown)}{more}"
