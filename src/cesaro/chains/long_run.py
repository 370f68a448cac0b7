"""Where a policy spends its time from the model's start, and the long-run means that follow.

With `limit` the Cesaro limit of the policy's transition matrix (Puterman 1994, section 8.2)::

    share = start @ limit,    mean of f = sum over s and a of  share(s) policy(a | s) f(s, a)
"""

from typing import Any, NamedTuple

import numpy as np

from cesaro._numerics.precision import Precision, with_enough_digits
from cesaro._util.arrays import Floats
from cesaro.chains.chain import induced_chain
from cesaro.chains.poisson import PoissonSolver
from cesaro.model import MDP, pair_weights, per_pair


class Occupation(NamedTuple):
    """How much a policy plays each pair, from the start.

    Attributes:
        shares: The expected long-run share of time.
        visits: The expected number of steps in all, if the pair's state is transient, and else 0.
    """

    shares: Floats
    visits: Floats


def occupation(mdp: MDP, policy: Any = None) -> Occupation:
    """The occupation measures of a policy, on any chain."""
    chain, weights = induced_chain(mdp, policy), pair_weights(mdp, policy)

    def compute(precision: Precision) -> Occupation:
        solver = PoissonSolver(chain.rows.at(precision), precision)
        solver.check(np.union1d(solver.members, np.flatnonzero(mdp.start)))
        # The chain is stopped at each class's root, so the visits there are the class's chance.
        visits = np.maximum(solver.equations.solve(precision.array(mdp.start), transposed=True), 0)
        chances = visits[solver.roots] / visits[solver.roots].sum()
        shares = np.zeros(chain.n_states)
        shares[solver.members] = solver.mass * chances.repeat(solver.sizes)
        visits[solver.members] = 0
        visits = np.minimum(visits, 1e300).astype(np.float64)
        return Occupation(shares[mdp.pair_state] * weights, visits[mdp.pair_state] * weights)

    return with_enough_digits(compute, len(chain.data))


def long_run_mean(mdp: MDP, policy: Any, function: Any) -> float:
    """The long-run mean over time of a function of state and action, under a policy.

    If the policy can end in several closed classes, it is the expectation from the model's start.

    Args:
        mdp: The model.
        policy: One action per state, a function of the state, or a table of probabilities. It may
            be None when every state has one action.
        function: ``function(state, action)``, which is given labels, or a table
            ``[state, action]``. A condition gives the share of time for which it holds. With
            durations, each decision counts for as long as it lasts: see `model.per_unit_time`.
    """
    return float(per_pair(mdp, function) @ occupation(mdp, policy).shares)
