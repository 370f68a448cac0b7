"""Choosing among the actions on offer, when the learner's own choice is not one of them.

To the learner, the action a means "a if it is on offer, and otherwise a substitute", as in the
decision lists of MDPs with stochastic action sets (Boutilier and others 2018). So the outcome of a
substitute is credited to the action that was asked for. Otherwise an optimistic learner would
keep returning, for ever, to try an action that is never on offer.

The substitute is the pair on offer with the highest upper confidence bound

    mean_reward + p h + (1 + spread of h over the successors) * sqrt(ln N(s) / (2 N(s, a))),

where p and N count the actions really played, and h is the bias of the learner's empirical model.
"""

import math

import numpy as np
from scipy import sparse

from cesaro._util.arrays import Floats
from cesaro.learners.statistics import SLOTS, Statistics, grown
from cesaro.planning.solve import solve_rows
from cesaro.simulation._engine import loops

_REFRESH = 1.25
"""The bias is computed anew each time the number of steps has grown by this factor."""


class Substitutes:
    """The record of the actions really played, from the first substitution on.

    Attributes:
        statistics: The observations, under the pairs that were really played.
        requested: For each substitute that awaits its outcome, the pair that it stands for.
    """

    def __init__(self, statistics: Statistics) -> None:
        self.statistics = Statistics._make(map(np.array, statistics))
        self.requested: dict[int, int] = {}
        self._bias: list[float] = []
        self._due = 0.0

    def choose(self, pairs: list[int], credited: Statistics) -> int:
        """The best of some pairs of one state. `credited` is the learner's own statistics."""
        seen = self.statistics
        visits: list[float] = seen.visits[pairs].tolist()
        if len(pairs) == 1 or not min(visits):
            return pairs[visits.index(min(visits))]
        if credited.time >= self._due:
            self._bias, self._due = _empirical_bias(credited).tolist(), _REFRESH * credited.time
        totals, successors = seen.reward_sum[pairs].tolist(), []
        for at, pair in enumerate(pairs):
            slot = seen.first_slot[pair]
            while slot >= 0:
                successors.append(self._bias[seen.slot_state[slot]])
                totals[at] += seen.slot_count[slot] * successors[-1]
                slot = seen.next_slot[slot]
        scale = (1 + max(successors) - min(successors)) * math.sqrt(math.log(sum(visits)) / 2)
        bounds = [total / n + scale / math.sqrt(n) for total, n in zip(totals, visits, strict=True)]
        return pairs[bounds.index(max(bounds))]

    def observe(self, pair: int, reward: float, next_state: int) -> int:
        """Count a step, whose reward is scaled, and return the pair to credit it to."""
        loops.observe(self.statistics, pair, reward, next_state)
        if self.statistics.clock[SLOTS] == len(self.statistics.slot_count):
            self.statistics = grown(self.statistics)
        return self.requested.pop(pair, pair)


def _empirical_bias(statistics: Statistics) -> Floats:
    """The optimal bias, with one more visit per pair, of reward 0, to the most visited state."""
    counts, n_pairs = statistics.transition_counts, len(statistics.visits)
    hub = np.full(n_pairs, counts.sum(axis=0).argmax())
    added = sparse.csr_array((np.ones(n_pairs), hub, np.arange(n_pairs + 1)), counts.shape)
    rows = sparse.diags_array(1 / (statistics.visits + 1)) @ (counts + added)
    reward = statistics.reward_sum / (statistics.visits + 1)
    return solve_rows(statistics.state_ptr, rows.indptr, rows.indices, rows.data, reward, 1e-6).bias
