"""Policies that may beat a baseline, from one that pools the states to one that changes few.

A proposal is optimal in a model in which each state either follows the baseline, or plays a
pair with enough rows (baseline bootstrapping; Laroche, Trichelair and Tachet des Combes 2019)
for a penalized reward.

The first gives each pair the mean advantage of its action over all states, and so finds a small
lead that many states share. The second shrinks it towards that mean (empirical Bayes; Efron and
Morris 1975). The others mark each advantage down by one standard error, and by sqrt(2 log pairs) of
them, which noise seldom reaches (Donoho and Johnstone 1994). All also charge a pair what it adds to
the width of the policy's interval. So states with equal actions cannot drown a lead elsewhere.
The citations are from memory.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from cesaro._util.arrays import Floats, sizes_to_indptr
from cesaro.estimation.delta_method import Evaluation, completed_model, pair_errors
from cesaro.estimation.sample import AdjustedSample
from cesaro.planning.solve import solve_rows

_OUTLIERS = 0.05
"""The prior odds, in a whole model, of a pair that does not follow the normal law of its action."""


class Rule(NamedTuple):
    """A way to choose a policy from a sample.

    Attributes:
        penalty: What it takes off each pair's reward.
        min_count: The fewest rows that the whole log must have of a pair that is played.
        narrow: Whether a pair is also charged for the width that it adds to the interval.
    """

    penalty: Callable[["Proposer"], Floats]
    min_count: float
    narrow: bool = True


RULES = (
    Rule(lambda it: it.deviation, 3),
    Rule(lambda it: it.shrinkage, 3),
    Rule(lambda it: it.variance**0.5, 10),
    Rule(lambda it: (2 * np.log(len(it.variance)) * it.variance) ** 0.5, 30),
)


class Proposer:
    """Chooses policies from a sample, or from a part of the `whole` log by that log's standards.

    Attributes:
        sample: The rows.
        baseline: The probability with which the baseline plays each pair.
        old: Its evaluation on those rows.
        variance: That of the error in each pair's advantage over the baseline.
        deviation: That advantage less the mean of its action.
        shrinkage: That advantage less its posterior mean.
    """

    def __init__(
        self,
        sample: AdjustedSample,
        baseline: Floats,
        old: Evaluation,
        whole: "Proposer | None" = None,
    ) -> None:
        self.sample, self.baseline, self.old = sample, baseline, old
        self._visits = (whole or self).sample.visits
        self._rows, self._reward, self._known = completed_model(sample, baseline)
        state = sample.spaces.pair_state
        # A part is held to the errors that it would have with all the rows.
        squares = pair_errors(sample, old.bias) ** 2 * sample.visits / np.maximum(self._visits, 1)
        mixed = np.bincount(state, baseline**2 * squares)[state]
        self.variance: Floats = np.maximum(squares * (1 - 2 * baseline) + mixed, 0)

        advantage = advantages(sample, old)
        self._spread: Floats = whole._spread if whole else self._prior_variance(advantage)
        total = self._spread + self.variance
        means = self._action_means(advantage, self._precision(total))
        self.deviation: Floats = advantage - means
        kept = _ordinary(self.deviation, total)
        self.shrinkage: Floats = kept * self.deviation * self.variance / np.maximum(total, 1e-200)
        self._advantage = advantage
        self._share: Any = np.bincount(state, old.occupancy)[state]

    def propose(self, rule: Rule) -> Floats:
        """The probability with which the rule's policy plays each pair."""
        spaces = self.sample.spaces
        penalty = rule.penalty(self)
        allowed = self._known & (self._visits >= rule.min_count)
        if rule.narrow:
            penalty = penalty + self._widening(allowed * (self._advantage - penalty))
        trusted = np.flatnonzero(allowed)
        state = np.append(np.arange(spaces.n_states), spaces.pair_state[trusted])
        single = sparse.eye_array(spaces.n_pairs, format="csr")[trusted]
        order = np.argsort(state, kind="stable")
        # One row for each choice: the probabilities with which it plays the pairs.
        choices = sparse.vstack([self.sample.mixing_matrix(self.baseline), single], "csr")[order]
        paid = choices @ self._reward - (order >= spaces.n_states) * (choices @ penalty)
        rows, state_ptr = choices @ self._rows, sizes_to_indptr(np.bincount(state))
        chosen = solve_rows(state_ptr, rows.indptr, rows.indices, rows.data, paid, tol=1e-6).pairs
        weights: Floats = choices[chosen].sum(axis=0)
        return weights

    def luck(self, policy: Evaluation) -> float:
        """How much of a policy's lead over the baseline the shrinkage puts down to chance."""
        new, old = (it.occupancy * it.known for it in (policy, self.old))
        return max(float((new - old) @ self.shrinkage), 0)

    def _widening(self, lead: Floats) -> Floats:
        """What each pair adds to two standard errors of a policy that plays the best leads."""
        spaces = self.sample.spaces
        best = np.maximum.reduceat(lead, spaces.state_ptr[:-1])[spaces.pair_state]
        variance = ((lead == best) & (lead > 0)) @ (self._share**2 * self.variance)
        own = self._share * self.variance
        added: Floats = own / np.sqrt(np.maximum(variance, self._share * own) + 1e-300)
        return added

    def _precision(self, variance: Floats) -> Floats:
        """Each pair's weight in the means of its action. A pair with no doubt tells nothing."""
        telling = self.old.known & (self.baseline < 1) & (self.variance > 1e-24)
        return telling / np.maximum(variance, 1e-24)

    def _action_means(self, values: Floats, weights: Floats) -> Floats:
        """For each pair, the weighted mean of one value per pair over the pairs of its action."""
        action = self.sample.spaces.actions
        sums, totals = (np.bincount(action, weights * it) for it in (values, 1))
        means: Floats = (sums / np.maximum(totals, 1e-300))[action]
        return means

    def _prior_variance(self, advantage: Floats) -> Floats:
        """The variance of each action's true advantages by maximum likelihood, if it is clear."""
        action, spread = self.sample.spaces.actions, np.zeros(len(advantage))
        for robust in [False] * 4 + [True] * 2:  # Fisher's scoring.
            weights = self._precision(spread + self.variance)
            deviation = advantage - self._action_means(advantage, weights)
            kept = _ordinary(deviation, spread + self.variance) if robust else 1
            excess = self._action_means(deviation**2 - self.variance, kept * weights**2)
            spread = np.maximum(excess, 0)
        information = np.bincount(action, self._precision(self.variance) ** 2)[action] / 2
        clear: Floats = spread * (spread**2 * information > 4)
        return clear


def _ordinary(deviation: Floats, variance: Floats) -> Floats:
    """The chance that each pair follows the normal law of its action, and is no outlier."""
    squared_z = deviation**2 / np.maximum(variance, 1e-200)
    chance: Floats = special.expit(np.log(len(deviation) / _OUTLIERS) - squared_z / 2)
    return chance


def advantages(sample: AdjustedSample, policy: Evaluation) -> Floats:
    """What playing each known pair once adds to the total reward of a policy."""
    value = sample.mean_reward + sample.frequencies @ policy.bias
    found: Floats = policy.known * (value - policy.gain - policy.bias[sample.spaces.pair_state])
    return found
