"""Safe policy improvement from a log: a policy is returned only if a lower bound shows its gain.

Up to four proposals are chosen from all the rows (proposals.py). Each gets an interval for its gain
less the baseline's, with delta divided by the number of actions (Bonferroni). Its estimate and its
lower end are then lowered by its luck. That is the larger of an empirical Bayes estimate, which is
steady, and a jackknife (optimism.py), which assumes no law. It is at most what Bonferroni's bound
over all policies would take off, which is little if few states change.

The interval is then extended for what the log cannot rule out: unseen states, groups that got
different actions, delayed effects and missing rows. Of the proposals whose interval lies above 0,
the one with the highest empirical Bayes estimate is returned.
"""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import special

from cesaro._util.arrays import Floats
from cesaro.estimation.delta_method import (
    MAX_UNKNOWN_SHARE,
    Evaluation,
    Interval,
    Linearization,
    allowances,
    batch_spread,
    difference,
    evaluate_policy,
    interval_of,
    linearized_gain,
    pair_errors,
)
from cesaro.estimation.gaps import describe_missing
from cesaro.estimation.logs import label_columns, labels_of
from cesaro.estimation.optimism import optimism
from cesaro.estimation.proposals import RULES, Proposer, Rule, advantages
from cesaro.estimation.sample import AdjustedSample
from cesaro.estimation.unseen import unseen_margins, unseen_states
from cesaro.model import MDP
from cesaro.model.policies import policy_table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Improvement:
    """A policy to deploy, with its gain less the baseline's.

    Attributes:
        policy: The probability of each action, as a table ``[state, action]``. It is an array if
            the labels were declared or are 0, 1, 2 and so on, and else a data frame with labels.
        baseline: The baseline, in the same form.
        improved: Whether the log shows a gain. If not, `policy` is the baseline.
        estimate: The estimated gain of `policy` less that of the baseline.
        low, high: The ends of its interval.
        reason: Why the baseline was kept, or an empty string.
    """

    policy: Any
    baseline: Any
    improved: bool
    estimate: float
    low: float
    high: float
    _sample: AdjustedSample = field(repr=False)
    reason: str = ""

    @property
    def frame(self) -> "pd.DataFrame":
        """One row per pair that either policy plays: its labels, count and two probabilities."""
        import pandas as pd

        model: MDP = self._sample.spaces
        cells = model.pair_state, model.actions
        columns = label_columns(model)
        baseline, policy = (np.asarray(it)[cells] for it in (self.baseline, self.policy))
        columns |= {"count": self._sample.visits, "baseline": baseline, "policy": policy}
        table = pd.DataFrame(columns)
        return table[table["baseline"] + table["policy"] > 0].reset_index(drop=True)

    def __repr__(self) -> str:
        if not self.improved:
            return f"<Improvement: none, so the policy is the baseline. {self.reason}>"
        changed = np.count_nonzero((self.policy != self.baseline).any(axis=1))
        return (
            f"<Improvement of {self.estimate:.3g} a step, between {self.low:.3g} and "
            f"{self.high:.3g}, by changing {changed:,} of {len(self.policy):,} states>"
        )


def improve(sample: AdjustedSample, given: Floats | None, delta: float, seed: int) -> Improvement:
    """Improve on the policy with the weights `given`, or else on the logged policy."""
    baseline = sample.logged_policy if given is None else given
    of_baseline = evaluate_policy(sample, baseline)
    variance, radius = (
        (0.0, 0.0) if given is not None else _frequency_error(sample, of_baseline, delta)
    )

    def result(policy: Floats, found: Interval, reason: str = "") -> Improvement:
        tables = policy_table(sample.spaces, policy), policy_table(sample.spaces, baseline)
        return Improvement(*tables, not reason, *found.times(sample.unit), sample, reason)

    kept = Interval(0.0, 0 - radius, radius)
    if not ((sample.visits > 0) & (baseline < 1)).any():
        return result(baseline, kept, "The log tries no action but the baseline's.")
    if of_baseline.unknown_share > MAX_UNKNOWN_SHARE:
        return result(baseline, kept, "The log shows too little of what the baseline does.")
    proposer = Proposer(sample, baseline, of_baseline)
    if not (proposals := _proposals(proposer, delta, variance)):
        return result(baseline, kept, "The log has too few rows of any action that looks better.")
    doubted = ""
    proposals.sort(key=lambda it: -it.gain.estimate)
    for at, it in enumerate(proposals):
        if it.gain.low <= 0:
            continue
        doubts = allowances(sample, it.linear, delta)
        down, up = sum(doubts.values(), np.zeros(2)).tolist()
        luck = optimism(proposer, it.rule, it.evaluation, seed)
        proposals[at] = checked = it._replace(luck=max(it.luck, luck))
        estimate, low, high = checked.gain
        if low > down:
            return result(it.weights, Interval(estimate, low - down, high + up))
        if low > 0:
            doubted = _reason(sample, max(doubts, key=lambda cause: doubts[cause][0]))
    estimate, low, high = max(proposals, key=lambda it: it.gain.low).gain.times(sample.unit)
    chance = (
        "Other policies look better, but chance or a few rare outcomes could explain that: the "
        f"surest seems to gain {estimate:.3g} a step, between {low:.3g} and {high:.3g}."
    )
    return result(baseline, kept, doubted or chance)


def _reason(sample: AdjustedSample, cause: str) -> str:
    """Why one of the `allowances` stands in the way of a gain, and what the user can do."""
    if cause == "groups":
        return (
            "Other policies look better, but not when actions are compared within each unit, "
            "season or period. Their lead may only reflect which of those got which actions."
        )
    if cause == "reaction":
        return (
            "Other policies look better, but only within each unit, and the units' actions follow "
            "their latest outcomes. An action that is taken up after a bad spell then gets the "
            "credit for the return to normal. Actions chosen at random would tell."
        )
    if cause == "uptake":
        return (
            "Other policies look better, but their actions were played most in the units, seasons "
            "or periods where they did best, and may lose in the rest. Make what sets those apart "
            "part of state and next_state. If the latest outcomes are not yet complete, leave out "
            "those periods."
        )
    if cause == "delays":
        return (
            "Other policies look better, but the log cannot rule out that their actions have "
            "delayed effects that undo the gain. A longer log would tell. If the state shows all "
            "that an action leaves behind, give estimate delayed_effects=False."
        )
    if cause == "gaps":
        return describe_missing(sample, "undo the gain") + "."
    first, *others = np.flatnonzero(unseen_states(sample))
    return (
        f"The log never shows the state {labels_of(sample.spaces)[0][first]!r:.60}"
        + (f" or {len(others):,} more" if others else "")
        + f", and a rare stay of {sample.unseen_stay:,.0f} steps there could undo the gain. If "
        "stays are shorter, give estimate their mean length as unseen_stay; 0 rules them out."
    )


def with_labels(found: Improvement, spaces: MDP) -> Improvement:
    """The same result with data frames for tables, so that no one reads them by position."""
    import pandas as pd

    states, pair_labels = labels_of(spaces)
    rows = pd.Index(states, name="state")
    columns = pd.Index(pair_labels[: spaces.n_actions[0]], name="action")
    policy, baseline = (pd.DataFrame(it, rows, columns) for it in (found.policy, found.baseline))
    return replace(found, policy=policy, baseline=baseline)


class _Proposal(NamedTuple):
    """A policy that was chosen on a sample.

    Attributes:
        rule: How it was chosen.
        weights: The probability with which it plays each pair.
        evaluation: Its evaluation on that sample.
        apparent: Its gain less the baseline's, as if it had not been chosen.
        linear: The terms of that estimate's error.
        luck, most_luck: How much of it seems due to the choice, and how much can be.
    """

    rule: Rule
    weights: Floats
    evaluation: Evaluation
    apparent: Interval
    linear: Linearization
    luck: float
    most_luck: float

    @property
    def gain(self) -> Interval:
        """The apparent gain, with the estimate and the lower end net of the luck."""
        (estimate, low, high), luck = self.apparent, min(self.luck, self.most_luck)
        return Interval(estimate - luck, low - luck, high)


def _proposals(proposer: Proposer, delta: float, variance: float) -> list[_Proposal]:
    """The distinct proposals that differ from the baseline, and that the sample can evaluate."""
    sample, tried, found = proposer.sample, [proposer.baseline], []
    n_actions = max(int(np.bincount(sample.spaces.pair_state, sample.visits > 0).max()), 2)
    for rule in RULES:
        weights = proposer.propose(rule)
        if any(np.array_equal(weights, it) for it in tried):
            continue
        tried.append(weights)
        new = evaluate_policy(sample, weights)
        if not np.isnan((linear := difference(sample, new, proposer.old, delta)).estimate):
            gain = interval_of(sample, linear, delta / n_actions, variance)
            changed = len(np.unique(sample.spaces.pair_state[weights != proposer.baseline]))
            ratio = _bonferroni_ratio(sample.spaces.n_states, n_actions, changed, delta)
            most = _widening(gain.estimate - gain.low - linear.margins[0], linear.skew[0], ratio)
            found.append(_Proposal(rule, weights, new, gain, linear, proposer.luck(new), most))
    return found


def _widening(radius: float, skew: float, ratio: float) -> float:
    """What a score bound's radius gains if z grows by a ratio. Its skew and spread go as z**2."""
    spread, half = max(radius * (radius - skew), 0), ratio**2 * skew / 2
    return float(half + (half**2 + ratio**2 * spread) ** 0.5 - radius)


def _bonferroni_ratio(n_states: int, n_actions: int, changed: int, delta: float) -> float:
    """The z of a bound for all policies, over that of a bound for one policy for each action.

    The policies that change k states share 1 / (k * (k + 1)) of delta.
    """
    subsets = -np.log(n_states + 1) - special.betaln(n_states - changed + 1, changed + 1)
    policies = subsets + changed * np.log(n_actions) + np.log(changed * (changed + 1))
    return float(
        special.ndtri_exp(np.log(delta / 2) - policies) / special.ndtri(delta / 2 / n_actions)
    )


def _frequency_error(
    sample: AdjustedSample, logged: Evaluation, delta: float
) -> tuple[float, float]:
    """How far the gain of the logged frequencies may lie from that of the rule behind them.

    Returns its variance if actions were drawn independently, and the half-width of an interval
    that also allows for actions held over many rows, and for states with one row or none.
    """
    state, advantage = sample.spaces.pair_state, advantages(sample, logged)
    share = (np.bincount(state, logged.occupancy) / np.maximum(sample.state_visits, 1))[state]
    scores = (share * advantage)[sample.pair]
    variance = float(scores @ scores)
    spreads = [batch_spread(it, scores, variance, delta) for it in sample.groupings]
    squared_z = special.ndtri(delta / 2) ** 2
    design_effect = max([1, *(it / (squared_z * variance) for it in spreads if it)])
    # The advantages are only estimates, and may be too near 0. Held actions blur them as much.
    pair_variance = pair_errors(sample, logged.bias) ** 2
    errors = share * pair_variance**0.5 * (1 - sample.logged_policy)
    spread = squared_z * design_effect * (variance + design_effect * sample.visits @ errors**2)
    single = 4 * np.count_nonzero(sample.state_visits == 1) / len(sample.pair)
    margin = (logged.margins + unseen_margins(sample, logged.occupancy * logged.known)).max()
    if sample.lacks_rows:
        margin += linearized_gain(sample, logged, delta).missing.max()
    radius = spread**0.5 + margin + single * np.ptp(sample.reward_range)
    # On average, the errors in the advantages overstate the variance by this much.
    noise = (sample.visits * share**2 * pair_variance) @ (1 - sample.logged_policy)
    return max(variance - float(noise), 0), float(radius)
