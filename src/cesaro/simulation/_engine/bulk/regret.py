"""The regret and the pseudo-regret of many steps, from their counts.

The pseudo-regret is the sum of ``count * loss`` over pairs. The regret is the sum of
``count * (gain - reward)`` over outcomes, but over 10^15 steps that multiplies the rounding of the
gain by 10^15, and the true regret may be under 1. The optimality equation gives another form, in
which the gain does not appear. With the bias h, and ``v = reward + h(next state)`` for an outcome,

    regret = pseudo-regret + sum of count * (mean v of the pair - v) + h(end) - h(start).

The middle term, the `surprise`, is exactly 0 for a deterministic pair. This form in turn fails if
the losses or the bias are huge, so it is used when it agrees with the first within the first's
error. The noise of Bernoulli or Gaussian rewards about their means is subtracted from either.
"""

from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.compiling import leaf
from cesaro.planning import Solution
from cesaro.simulation._engine.bulk.path_expression import (
    BERNOULLI,
    GAUSSIAN,
    KIND,
    OUTCOME,
    SECOND,
    VISIT,
    PathExpression,
)
from cesaro.simulation._engine.bulk.prefix_search import SUM, USES

_ROUNDING = 2.0**-50


class RegretTerms(NamedTuple):
    """What each event adds to the regrets of one run.

    Attributes:
        gain, gain_error: The optimal gain from the run's first state, and a bound on its error.
        loss: For each pair, what a visit adds to the pseudo-regret.
        reward, surprise: For each outcome, its mean reward, and its pair's mean v less its own v.
        bias: For each state, h.
        noise_scale: The reward that one unit of noise is worth: the width of the range of a
            Bernoulli reward, or the deviation of a Gaussian one.
    """

    gain: float
    gain_error: float
    loss: Floats
    reward: Floats
    surprise: Floats
    bias: Floats
    noise_scale: float


def regret_terms(best: Solution, gain: float, loss: Floats) -> RegretTerms:
    """The terms for a run whose gain and losses come from the solution `best`."""
    mdp, bias = best.mdp, np.array(best.bias)
    indptr, next_state, probability, reward = mdp.outcomes
    first = indptr[:-1].repeat(sizes := np.diff(indptr))
    with np.errstate(invalid="ignore", over="ignore"):  # An infinite bias just rules its form out.
        value = (reward - reward[first]) + (bias[next_state] - bias[next_state[first]])
        surprise = np.add.reduceat(probability * value, indptr[:-1]).repeat(sizes) - value
    scale = float(mdp.deviation or np.ptp(mdp.reward_range))
    return RegretTerms(gain, float(best.error), loss, np.array(reward), surprise, bias, scale)


@leaf
def regrets(
    expression: PathExpression, played: Floats, terms: RegretTerms, first: int, last: int
) -> tuple[float, float]:
    """The regret and the pseudo-regret of the steps `played`, from state `first` to `last`."""
    pseudo_regret = direct = error = surprise = noise = 0.0
    for node in range(expression.n_counters):
        kind, index = expression.nodes[node, KIND], expression.nodes[node, SECOND]
        uses = played[node, USES]
        if uses == 0:
            continue
        if kind == VISIT:
            pseudo_regret += uses * terms.loss[index]
        elif kind == OUTCOME:
            reward = terms.reward[index]
            direct += uses * (terms.gain - reward)
            error += uses * (terms.gain_error + _ROUNDING * (abs(terms.gain) + abs(reward)))
            surprise += uses * terms.surprise[index]
        elif kind == BERNOULLI:
            noise += played[node, SUM] - uses * expression.parameter[node]
        elif kind == GAUSSIAN:
            noise += played[node, SUM]
    through_bias = pseudo_regret + surprise + (terms.bias[last] - terms.bias[first])
    regret = through_bias if abs(through_bias - direct) <= error else direct
    return regret - terms.noise_scale * noise, pseudo_regret
