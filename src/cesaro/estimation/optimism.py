"""How much better a policy looks on the rows that chose it than it is, by the grouped jackknife.

Each pair's rows are cut in five folds, and the policy is chosen again without each in turn. Leaving
out fold k moves a pair's mean of ``reward + bias[next_state]`` by noise[k, pair], and the share of
time that the policy plays the pair by change[k, pair]. If the choice follows noise, the two covary:

    optimism = sum over folds and pairs of change[k, pair] * noise[k, pair].

This is a covariance penalty (Efron 2004; cited from memory). It is about 0 if no fold changes the
choice, and it assumes no law of the outcomes. Its mean is right where the choice follows single
rare events, and sqrt(5 / 4) times too large where actions are equal and the noise is normal.
"""

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.estimation.delta_method import Evaluation, evaluate_policy, pair_errors
from cesaro.estimation.effects import centred
from cesaro.estimation.proposals import Proposer, Rule
from cesaro.estimation.sample import AdjustedSample

_FOLDS = 5


def _folds(sample: AdjustedSample, seed: int) -> Ints:
    """Each row's fold. A pair's rows of one unit, season or time mostly stay together."""
    rng, pair = np.random.default_rng(seed), sample.pair
    telling = [it for it in sample.groupings if it.any()]
    order = np.argsort(telling[0], kind="stable") if telling else rng.permutation(len(pair))
    order = order[np.argsort(pair[order].astype(np.min_scalar_type(pair.max())), kind="stable")]
    visits, rank = sample.visits, np.empty(len(pair))
    rank[order] = np.arange(len(pair))
    first = visits.cumsum() - visits - rng.random(len(visits))
    place = (rank - first[pair]) / visits[pair] + rng.random()
    fold: Ints = (_FOLDS * place).astype(np.int64) % _FOLDS
    return fold


def optimism(whole: Proposer, rule: Rule, policy: Evaluation, seed: int) -> float:
    """The optimism of a rule's policy, which is given by its evaluation on the whole sample."""
    sample, baseline, found = whole.sample, whole.baseline, 0.0
    fold, n_pairs = _folds(sample, seed), sample.spaces.n_pairs
    residuals = centred(sample.pair, sample.reward + policy.bias[sample.next_state])
    sums = np.bincount(fold * n_pairs + sample.pair, residuals, _FOLDS * n_pairs)
    for left_out, of_fold in enumerate(sums.reshape(_FOLDS, n_pairs)):
        if (kept := fold != left_out).any():
            rest = sample.rows(kept)
            part = Proposer(rest, baseline, evaluate_policy(rest, baseline), whole)
            change = evaluate_policy(rest, part.propose(rule)).occupancy - policy.occupancy
            found -= float(change @ (of_fold / np.maximum(rest.visits, 1)))
    return max(found, 0)


class SelectionBias:
    """How much any policy's empirical gain may be overstated, if it was chosen on the same rows."""

    def __init__(self, sample: AdjustedSample) -> None:
        logged, rule = (
            sample.logged_policy,
            Rule(lambda it: 0 * it.variance, sample.enough, narrow=False),
        )
        proposer = Proposer(sample, logged, evaluate_policy(sample, logged))
        self._sample, self._optimum = sample, proposer.propose(rule)
        best = evaluate_policy(sample, self._optimum)
        self._of_optimum = max(optimism(proposer, rule, best, 0), proposer.luck(best))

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
        # That optimum leaves out rare pairs. Each is charged a standard error, where it is
        # played more often than in the log.
        rare = policy.known & (sample.visits < sample.enough)
        favoured = rare * share * np.maximum(weights - sample.logged_policy, 0)
        return float(likeness**0.5 * self._of_optimum + favoured @ pair_errors(sample, policy.bias))
