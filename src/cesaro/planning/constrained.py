"""The best gain within limits on long-run average costs (Altman 1999; Puterman 1994, section 8.9).

A linear program gives the optimal share of time x(s, a) of each pair. The stationary policy is::

    policy(a | s) = x(s, a) / sum over b of x(s, b)

A state that is only passed through uses its expected visits in the place of x (Hordijk and
Kallenberg 1984). If x is spread over several closed classes, this policy may not have the shares x,
so it is evaluated from the start before it is returned.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cesaro._util import options
from cesaro._util.arrays import Floats, Ints
from cesaro.chains.chain import induced_chain, rows_of
from cesaro.chains.long_run import occupation
from cesaro.errors import ConvergenceError, ModelError
from cesaro.model import MDP, check_model, pair_weights, per_pair
from cesaro.model.policies import policy_table, within_states
from cesaro.model.variants import restricted
from cesaro.planning._column_generation import ACCURACY, Mixture, Program
from cesaro.planning.frames import pair_frame
from cesaro.planning.solve import solve
from cesaro.planning.structure.end_components import decompose

if TYPE_CHECKING:
    import pandas as pd

_CHECK = 100 * ACCURACY
"""The share of its size by which the returned policy's gain or cost may miss the program's."""
_SEARCH_WORK = 200_000
"""The transitions, summed over the narrower models, that a search for a tie may solve."""


class InfeasibleError(ModelError):
    """No policy meets the limits."""


class NotAttainedError(ModelError):
    """The limits can be met, but no stationary policy was found that earns the optimum."""


@dataclass(frozen=True, eq=False)
class ConstrainedOptimum:
    """The best policy within the limits. Its gain and costs are its own, from the model's start.

    Attributes:
        mdp: The model.
        gain: The long-run average reward.
        policy: The probability of each action, as ``table[state, action]``.
        costs: The long-run average of each cost.
        shadow_prices: How much the gain improves per unit by which each limit is raised. It is 0
            for a limit that does not bind. At a kink it lies between the two slopes.
    """

    mdp: MDP
    gain: float
    policy: Floats = field(repr=False)
    costs: Floats
    shadow_prices: Floats
    _shares: Floats = field(repr=False)

    @cached_property
    def frame(self) -> "pd.DataFrame":
        """A row for each action that the policy plays, with its probability and share of time."""
        probability = self.policy[self.mdp.pair_state, self.mdp.actions]
        pairs = np.flatnonzero(probability)
        figures = {"probability": probability[pairs], "share": self._shares[pairs]}
        return pair_frame(self.mdp, pairs, figures)


def constrained(
    mdp: MDP, constraints: Iterable[tuple[Any, float]], *, minimize: bool = False
) -> ConstrainedOptimum:
    """The best gain from the model's start, among the policies whose average costs are in limits.

    Args:
        mdp: The model.
        constraints: A list of ``(cost, limit)``. A cost is ``cost(state, action)`` or a table
            ``[state, action]``, and its `long_run_mean` may be at most the limit. For a lower
            limit, negate both.
        minimize: Treat the model's rewards as costs too.

    Raises:
        InfeasibleError: If the limits cannot be met.
        NotAttainedError: If the optimum needs a policy that is not stationary.
    """
    sign = -1 if minimize else 1
    costs, limits = _checked(check_model(mdp), constraints)
    functions = np.array([sign * mdp.reward, *costs])
    program = Program(mdp.reduced, functions, limits)
    if len(limits) and not program.meet_limits():
        raise InfeasibleError(_why_infeasible(program))
    best = program.optimum()
    for weights in _stationary_policies(program, best):
        policy = policy_table(mdp, weights)
        shares = occupation(mdp, policy).shares
        means = functions @ shares
        earns = means[0] >= best.means[0] - _CHECK * best.sizes[0]
        if earns and np.all(means[1:] <= limits + _CHECK * program.units()):
            gain = sign * float(means[0]) + 0.0
            return ConstrainedOptimum(mdp, gain, policy, means[1:], best.prices + 0.0, shares)
    raise _why_not_attained(program.mdp, best, sign)


def _checked(mdp: MDP, constraints: Any) -> tuple[list[Floats], Floats]:
    """Each cost by pair, and the limits."""
    listed = list(constraints) if isinstance(constraints, Iterable) else [constraints]
    if not all(isinstance(it, tuple | list) and len(it) == 2 for it in listed):
        raise ModelError("the constraints should be a list of pairs, as in [(cost, limit)]")
    limits = [options.check(f"limit {at}", it[1], options.Finite) for at, it in enumerate(listed)]
    return [per_pair(mdp, it[0], f"cost {at}") for at, it in enumerate(listed)], np.array(limits)


def _stationary_policies(program: Program, best: Mixture) -> Iterator[Floats]:
    """The pairs' probabilities under each stationary policy that may attain the optimum.

    Where the optimum both stays in a state and leaves it for good, each of those actions is ruled
    out in turn, in search of a tie. Whether one exists is NP-hard, so the search is limited.
    """
    mdp = program.mdp
    n_left = int(np.clip(_SEARCH_WORK // len(mdp.data), 2, 40))
    branches = [(np.arange(mdp.n_pairs), program, best)]
    for pairs, own, optimum in branches:
        for mixture in _candidates(own, optimum):
            weights = np.zeros(mdp.n_pairs)
            weights[pairs] = _stationary_weights(own.mdp, mixture)
            yield weights
        for pair in _conflicting_pairs(own.mdp, optimum)[:n_left]:
            n_left, kept = n_left - 1, np.delete(pairs, pair)
            part = restricted(mdp, np.isin(np.arange(mdp.n_pairs), kept))
            narrower = Program(part, program.functions[:, kept], program.limits)
            if narrower.meet_limits() and program.is_as_good(found := narrower.optimum(), best):
                branches.append((kept, narrower, found))


def _conflicting_pairs(mdp: MDP, mixture: Mixture) -> Ints:
    """The pairs played in the first state that one policy stays in and another passes through."""
    shares, visits = _mixed_occupation(mdp, mixture) > 0
    stays = np.logical_or.reduceat(shares, mdp.state_ptr[:-1])[mdp.pair_state]
    first = mdp.pair_state[stays & visits & ~shares][:1]
    return np.flatnonzero(np.isin(mdp.pair_state, first) & (shares | visits))


def _candidates(program: Program, best: Mixture) -> Iterator[Mixture]:
    """Optimal mixtures: the simplest first, and last those that may join its closed classes."""
    yield program.simplified(best)
    yield best
    mdp = program.mdp
    lagrangian = np.append(1, -best.prices) @ program.functions
    priced = solve(mdp.replace(reward=lagrangian, noise=None, reward_range=None))
    tolerance = _CHECK * (np.append(1, best.prices) @ best.sizes)
    tied = decompose(*rows_of(mdp)[:3], np.abs(priced.pair_gaps) <= tolerance).inside
    wanders = np.logical_or.reduceat(tied, mdp.state_ptr[:-1])[mdp.pair_state]
    weights = np.where(wanders, tied, pair_weights(mdp, priced.policy))
    wandering = program.column(mdp.table(within_states(mdp, weights), 0.0))
    for weight in 1, 0.5, 0.1, 0.01, 0.001:
        found = program.best_mixture([*program.columns, wandering], best, weight)
        if found and program.is_as_good(found, best):
            yield found


def _mixed_occupation(mdp: MDP, mixture: Mixture) -> Floats:
    """The shares and the transient visits of a mixture, as two rows."""
    each = [occupation(mdp, it.policy) for it in mixture.columns]
    return np.tensordot(mixture.weights, each, 1)


def _stationary_weights(mdp: MDP, mixture: Mixture) -> Floats:
    """The probability of each pair. A state that is never visited follows the main policy."""
    weights = pair_weights(mdp, mixture.columns[int(mixture.weights.argmax())].policy)
    for masses in _mixed_occupation(mdp, mixture)[::-1]:
        is_visited = np.add.reduceat(masses, mdp.state_ptr[:-1]) > 1e-290
        weights = np.where(is_visited[mdp.pair_state], masses, weights)
    return within_states(mdp, weights)


def _why_infeasible(program: Program) -> str:
    for at, (limit, unit) in enumerate(zip(program.limits, program.units(), strict=True)):
        least = program.best_column(-np.eye(len(program.functions))[at + 1]).means[at + 1]
        if least > limit + ACCURACY * unit or len(program.limits) == 1:
            return (
                f"the limits cannot be met: no policy brings cost {at} below {least:.10g}, "
                f"and its limit is {limit:.10g}"
            )
    return "the limits cannot be met together, though each can be met alone"


def _why_not_attained(mdp: MDP, best: Mixture, sign: int) -> ModelError:
    shares = np.add.reduceat(_mixed_occupation(mdp, best)[0], mdp.state_ptr[:-1])
    chain = induced_chain(mdp, mdp.table(_stationary_weights(mdp, best), 0.0))
    used = [it[shares[it].argmax()] for it in chain.closed_classes if shares[it].any()]
    if shares[chain.transient].sum() > _CHECK:  # The chance of reaching them has underflowed.
        used.append(chain.transient[shares[chain.transient].argmax()])
    if len(used) < 2:
        return ConvergenceError("the policy that was found misses the optimum, through rounding")
    first, second = map(mdp.state_label, used[:2])
    return NotAttainedError(
        f"no stationary policy that attains the optimum, {sign * best.means[0]:.10g}, was found: "
        f"the optimum divides its time between the states {first} and {second}, and all but never "
        f"moves between them. It draws once, at the start, among {len(best.columns)} policies"
    )
