"""Safe policy improvement from a log, by sample splitting.

One half of the rows proposes three policies, and the other half tests them
against the baseline, as in high-confidence policy improvement (Thomas, Theocharous and Ghavamzadeh
2015). The test has not seen the rows that chose the policies, and they share delta (Bonferroni), so
their intervals hold together. Of those whose whole interval lies above 0, the best is returned.

A proposal is optimal in a model in which each state either follows the baseline, or plays a
pair with enough rows (baseline bootstrapping; Laroche, Trichelair and Tachet des Combes 2019)
for a penalized reward. One proposal shrinks each pair's advantage towards the mean of its action
over all states (empirical Bayes; Efron and Morris 1975). The others are paid

    mean_reward[pair] - caution * standard_error[pair] * (1 - baseline[pair]).
"""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse, special

from cesaro._util.arrays import Floats, sizes_to_indptr
from cesaro.estimation.delta_method import (
    Evaluation,
    Interval,
    batch_spread,
    completed_model,
    difference_interval,
    evaluate_policy,
    pair_errors,
    unseen_margins,
)
from cesaro.estimation.logs import label_columns, labels_of
from cesaro.estimation.sample import AdjustedSample
from cesaro.model import MDP
from cesaro.model.policies import policy_table
from cesaro.planning.solve import solve_rows

if TYPE_CHECKING:
    import pandas as pd

_CAUTIOUS = ((0.5, 10), (2.0, 30))
"""The caution, and the fewest rows of a pair, of the proposals that are marked down."""
_BOOTSTRAPS = 12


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
    """

    policy: Any
    baseline: Any
    improved: bool
    estimate: float
    low: float
    high: float
    _sample: AdjustedSample = field(repr=False)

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
            return "<Improvement: the log shows none, so the policy is the baseline>"
        changed = np.count_nonzero((self.policy != self.baseline).any(axis=1))
        return (
            f"<Improvement of {self.estimate:.3g} a step, between {self.low:.3g} and "
            f"{self.high:.3g}, by changing {changed:,} of {len(self.policy):,} states>"
        )


class Planner:
    """Finds the best policy that, in each state, follows a baseline or plays a trusted pair."""

    def __init__(self, sample: AdjustedSample, baseline: Floats, min_count: float) -> None:
        spaces = sample.spaces
        rows, self.reward, known = completed_model(sample, baseline)
        trusted = np.flatnonzero(known & (sample.visits >= min_count))
        state = np.append(np.arange(spaces.n_states), spaces.pair_state[trusted])
        single = sparse.eye_array(spaces.n_pairs, format="csr")[trusted]
        order = np.argsort(state, kind="stable")
        # One row for each choice: the probabilities with which it plays the pairs.
        self._choices = sparse.vstack([sample.mixing_matrix(baseline), single], "csr")[order]
        self._departs = order >= spaces.n_states
        matrix = self._choices @ rows
        self._rows = sizes_to_indptr(np.bincount(state)), matrix.indptr, matrix.indices, matrix.data

    def best(self, reward: Floats, penalty: Floats) -> Floats:
        """The weights of an optimal policy. Playing a pair outside the baseline costs `penalty`."""
        paid = self._choices @ reward - self._departs * (self._choices @ penalty)
        chosen = solve_rows(*self._rows, paid, tol=1e-6).pairs
        weights: Floats = self._choices[chosen].sum(axis=0)
        return weights


def improve(sample: AdjustedSample, given: Floats | None, delta: float, seed: int) -> Improvement:
    """Improve on the policy with the weights `given`, or else on the logged policy."""
    baseline = sample.logged_policy if given is None else given
    of_baseline = evaluate_policy(sample, baseline)
    variance, radius = (
        (0.0, 0.0) if given is not None else _frequency_error(sample, of_baseline, delta)
    )
    policy, found = baseline, Interval(0.0, 0 - radius, radius)
    training, test = sample.halves(np.random.default_rng(seed))
    proposals = _propose(training, baseline) if len(test.pair) else []
    on_test = evaluate_policy(test, baseline) if proposals else of_baseline
    level, passed = delta / max(len(proposals), 1), []
    for proposal in proposals:
        evaluation = evaluate_policy(test, proposal)
        if (tested := difference_interval(test, evaluation, on_test, level, variance)).low > 0:
            passed.append((tested, proposal))
    for tested, proposal in sorted(passed, key=lambda it: -it[0].estimate):
        # A rare, costly outcome may lie only in the training half, so the whole log must agree.
        on_all_rows = evaluate_policy(sample, proposal)
        whole = difference_interval(sample, on_all_rows, of_baseline, delta, variance)
        unseen = unseen_margins(sample, on_all_rows)[0]
        if (low := min(tested.low, whole.low - float(unseen))) > 0:
            policy, found = proposal, tested._replace(low=low)
            break
    tables = policy_table(sample.spaces, policy), policy_table(sample.spaces, baseline)
    return Improvement(*tables, policy is not baseline, *found.times(sample.unit), sample)


def with_labels(found: Improvement, spaces: MDP) -> Improvement:
    """The same result with data frames for tables, so that no one reads them by position."""
    import pandas as pd

    states, pair_labels = labels_of(spaces)
    rows = pd.Index(states, name="state")
    columns = pd.Index(pair_labels[: spaces.n_actions[0]], name="action")
    policy, baseline = (pd.DataFrame(it, rows, columns) for it in (found.policy, found.baseline))
    return replace(found, policy=policy, baseline=baseline)


def _propose(sample: AdjustedSample, baseline: Floats) -> list[Floats]:
    """The distinct proposals, other than the baseline."""
    evaluation, found = evaluate_policy(sample, baseline), [baseline]
    errors = pair_errors(sample, evaluation.bias)
    penalties = [(caution * errors * (1 - baseline), rows) for caution, rows in _CAUTIOUS]
    for penalty, min_count in [(_shrinkage(sample, evaluation, errors), 3), *penalties]:
        planner = Planner(sample, baseline, min_count)
        proposal = planner.best(planner.reward, penalty)
        if not any(np.array_equal(proposal, it) for it in found):
            found.append(proposal)
    return found[1:]


def _advantages(sample: AdjustedSample, policy: Evaluation) -> Floats:
    """What playing each known pair once adds to the total reward of a policy."""
    value = sample.mean_reward + sample.frequencies @ policy.bias
    found: Floats = policy.known * (value - policy.gain - policy.bias[sample.spaces.pair_state])
    return found


def _shrinkage(sample: AdjustedSample, baseline: Evaluation, errors: Floats) -> Floats:
    """Each pair's advantage less its posterior mean, under a normal prior fitted to its action."""
    action, advantage = sample.spaces.actions, _advantages(sample, baseline)

    def action_means(values: Floats) -> Floats:
        sums, rows = (np.bincount(action, sample.visits * it) for it in (values, 1))
        means: Floats = (sums / np.maximum(rows, 1))[action]
        return means

    deviation = advantage - action_means(advantage)
    spread = np.maximum(action_means(deviation**2 - errors**2), 0)
    shrinkage: Floats = deviation * errors**2 / np.maximum(spread + errors**2, 1e-300)
    return shrinkage


def _frequency_error(
    sample: AdjustedSample, logged: Evaluation, delta: float
) -> tuple[float, float]:
    """How far the gain of the logged frequencies may lie from that of the rule behind them.

    Returns its variance if actions were drawn independently, and the half-width of an interval
    that also allows for actions held over many rows, and for states with one row or none.
    """
    state, advantage = sample.spaces.pair_state, _advantages(sample, logged)
    share = (np.bincount(state, logged.occupancy) / np.maximum(sample.state_visits, 1))[state]
    scores = (share * advantage)[sample.pair]
    variance = float(scores @ scores)
    spreads = [batch_spread(it, scores, variance, delta) for it in sample.groupings]
    # The advantages are only estimates, and may be too near 0.
    errors = share * pair_errors(sample, logged.bias) * (1 - sample.logged_policy)
    spread = special.ndtri(delta / 2) ** 2 * (variance + sample.visits @ errors**2)
    single = 4 * np.count_nonzero(sample.state_visits == 1) / len(sample.pair)
    margin = (logged.margins + unseen_margins(sample, logged)).max()
    radius = max([spread, *spreads]) ** 0.5 + margin + single * np.ptp(sample.reward_range)
    return variance, float(radius)


class SelectionBias:
    """How much a policy's empirical gain is overstated if it was chosen on the same rows.

    A parametric bootstrap adds each pair's standard error, times a normal draw, to its reward,
    and measures how much of that noise the new optimum collects. Where actions are equal, the
    bias is largest, and is sqrt(2) times the bootstrap's figure. That factor is always applied.
    """

    def __init__(self, sample: AdjustedSample) -> None:
        self._sample, rng = sample, np.random.default_rng(0)
        planner = Planner(sample, sample.logged_policy, sample.enough)
        no_penalty = np.zeros(sample.spaces.n_pairs)
        self._optimum = planner.best(planner.reward, no_penalty)
        errors = pair_errors(sample, evaluate_policy(sample, self._optimum).bias)
        collected = 0.0
        for _ in range(_BOOTSTRAPS // 2):
            draw = errors * rng.standard_normal(len(errors))
            for noise in draw, -draw:
                policy = planner.best(planner.reward + noise, no_penalty)
                collected += float(evaluate_policy(sample, policy).occupancy @ noise)
        self._of_optimum = max(2**0.5 * collected / _BOOTSTRAPS, 0.0)

    def of(self, weights: Floats, policy: Evaluation) -> float:
        """The allowance for one policy, which grows with its likeness to the empirical optimum."""
        sample, state = self._sample, self._sample.spaces.pair_state
        share = np.bincount(state, policy.occupancy)[state]
        # Likeness is 1 for the optimum, and 0 for a policy that agrees with it only by chance.
        chance = 1 / sample.spaces.n_actions[state]
        agreed, possible = (
            (share * self._optimum) @ (it - chance) for it in (weights, self._optimum)
        )
        likeness = np.clip(agreed / possible, 0, 1) if possible > 1e-12 else 0.0
        # The bootstrap leaves out rare pairs. Each is charged a standard error, where it is
        # played more often than in the log.
        rare = policy.known & (sample.visits < sample.enough)
        favoured = rare * share * np.maximum(weights - sample.logged_policy, 0)
        return float(likeness**0.5 * self._of_optimum + favoured @ pair_errors(sample, policy.bias))
