"""The mixing time and the least stationary mass of an MDP (Ortner, 2020, section 3).

    t_mix  = max over the deterministic policies of their mixing time
    mu_min = min over those policies, and states with positive stationary mass, of that mass

Both are exact if the policies can be enumerated. Otherwise a local search over policies gives one
end of a bracket, and a coupling (for t_mix) or the least likely path (for mu_min) gives the other.
"""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cesaro._numerics.matrix_powers import stationary_by_squaring
from cesaro._numerics.sparse_rows import outflows
from cesaro._util.arrays import Floats, Ints, row_indices
from cesaro._util.budget import Budget, BudgetError, product_cost, sweep_cost
from cesaro.chains import induced_chain
from cesaro.chains.chain import rows_of
from cesaro.chains.mixing import largest_mixing_time, mixing_time_within
from cesaro.errors import ConvergenceError
from cesaro.model import MDP, check_model, check_steps
from cesaro.planning.structure.classification import sample_policies, verdict
from cesaro.planning.structure.coupling import coupling_time
from cesaro.planning.structure.hitting_times import (
    ACCURACY,
    hitting_times_cost,
    optimal_hitting_times,
)
from cesaro.planning.structure.policies import deterministic_policies

_Score = Callable[[Ints], tuple[float, int]]
"""Takes ``[policy, state]`` of pairs, and returns the highest score and its policy's index."""

_TINY = 1e-250
"""A stationary mass below this cannot be told from 0."""

_DAY = 86400.0
_BATCH = 2**17
"""How many matrix entries are worked on at once."""


@dataclass(frozen=True, eq=False)
class Bracket:
    """Proven bounds on a quantity, and the worst policy found.

    Attributes:
        lower, upper: The bounds, which are equal when the value is known.
        policy: A policy that attains `lower` for t_mix, or `upper` for mu_min. None if the budget
            allowed no policy to be evaluated.
    """

    lower: float
    upper: float
    policy: Ints | None

    @property
    def exact(self) -> bool:
        """Whether the bounds meet."""
        return self.lower == self.upper


class _PolicySearch:
    """Maximizes a score over policies: by enumeration if the budget allows, else locally."""

    def __init__(self, mdp: MDP, score: _Score, budget: Budget) -> None:
        self.mdp, self.score, self.budget = mdp, score, budget
        self.highest = -math.inf
        self.policy: Ints | None = None
        self.size = max(_BATCH // mdp.n_states**2, 1)

    def score_all(self, policies: Ints) -> tuple[float, Ints]:
        """Score these policies. Return the highest score among them, and its policy."""
        top, winner = -math.inf, policies[0]
        for first in range(0, len(policies), self.size):
            value, place = self.score(policies[first : first + self.size])
            if value > top:
                top, winner = value, policies[first + place]
            if value > self.highest:
                self.highest, self.policy = value, self.mdp.actions[winner].astype(np.int64)
        return top, winner

    def run(self) -> bool:
        """Search until the budget is spent. Return whether every policy was scored."""
        mdp = self.mdp
        each = 20 * (product_cost(self.size * mdp.n_states, mdp.n_states) / self.size)
        with contextlib.suppress(BudgetError):
            log_count = np.log2(mdp.n_actions).sum()
            if log_count > math.log2(8 * self.size):  # Enumeration, if it starts, may not finish.
                starts = [self.score_all(pairs[None]) for pairs in sample_policies(mdp)]
                for value, pairs in sorted(starts, key=lambda start: -start[0]):
                    self._hill_climb(value, pairs)
            if log_count < math.log2(min(self.budget.left, _DAY) / each + 8):
                for first in range(0, math.prod(mdp.n_actions.tolist()), self.size):
                    self.score_all(deterministic_policies(mdp.state_ptr, first, first + self.size))
                return True
        return False

    def _hill_climb(self, value: float, pairs: Ints) -> None:
        """Change one state's action at a time, for as long as that raises the score."""
        mdp, before = self.mdp, -math.inf
        while before < value < math.inf:
            before = value
            for first in range(0, mdp.n_pairs, size := min(self.size, 16)):
                changes = np.arange(first, min(first + size, mdp.n_pairs))
                trials = np.tile(pairs, (len(changes), 1))
                trials[np.arange(len(changes)), mdp.pair_state[changes]] = changes
                value, pairs = max((value, pairs), self.score_all(trials), key=lambda it: it[0])


def _transition_matrices(mdp: MDP, policies: Ints) -> Floats:
    matrices: Floats = mdp.transitions[policies.ravel()].toarray()
    return matrices.reshape(len(policies), mdp.n_states, mdp.n_states)


def t_mix(mdp: MDP, *, budget: float = 1.0) -> Bracket:
    """The MDP's mixing time, which is the largest of its deterministic policies' (Ortner, 3.1).

    It is inf unless the model is uniformly ergodic. If the policies are too many to enumerate, a
    local search gives the lower bound, and a coupling the upper one, which may be inf.

    Args:
        mdp: The model.
        budget: About how many seconds it may take.
    """
    check_steps(mdp, "t_mix")
    limit = Budget("t_mix", budget)
    uniform = verdict(mdp, "uniformly ergodic")
    if uniform.holds is False:
        return Bracket(math.inf, math.inf, uniform.policy)

    def score(policies: Ints) -> tuple[float, int]:
        if len(policies) == 1:
            limit.spend(2e-3 + sweep_cost(10 * len(mdp.data)))
            return mixing_time_within(mdp, mdp.actions[policies[0]], limit), 0
        limit.spend(3e-4 + sweep_cost(len(mdp.data)))
        matrices = _transition_matrices(mdp, policies)
        laws, unsettled = stationary_by_squaring(matrices, limit)
        if not len(unsettled):
            with contextlib.suppress(ConvergenceError):
                return largest_mixing_time(matrices, laws, limit)
        return max((score(pairs[None])[0], place) for place, pairs in enumerate(policies))

    search = _PolicySearch(mdp, score, limit)
    try:
        if search.run():
            return Bracket(search.highest, search.highest, search.policy)
    except ConvergenceError:
        return Bracket(1e280, math.inf, None)
    lower = max(search.highest, 1)
    upper = math.inf if math.isinf(lower) else coupling_time(mdp, Budget("t_mix", budget / 2))
    return Bracket(lower, upper, search.policy)


def mu_min(mdp: MDP, *, budget: float = 1.0) -> Bracket:
    """The least positive stationary mass that a deterministic policy gives a state (Ortner).

    A policy with several closed classes has one law for each. In an ergodic model the value is one
    over the longest expected return time, which needs no enumeration.

    Args:
        mdp: The model.
        budget: About how many seconds it may take.
    """
    check_model(mdp)
    limit = Budget("mu_min", budget)
    if mdp.n_pairs > mdp.n_states > 1 and verdict(mdp, "ergodic").holds:
        with contextlib.suppress(BudgetError, ConvergenceError):
            return _by_return_times(mdp, limit)
        limit = Budget("mu_min", budget / 2)
    unichain = verdict(mdp, "unichain").holds

    def score(policies: Ints) -> tuple[float, int]:
        if unichain and len(policies) > 1:
            limit.spend(3e-4 + sweep_cost(len(mdp.data)))
            laws, unsettled = stationary_by_squaring(_transition_matrices(mdp, policies), limit)
            least = np.where(laws > 0, laws, 1).min(axis=1)
            if not len(unsettled) and floor > _TINY:  # Then a mass of 0 marks a transient state.
                return -float(least.min()), int(least.argmin())
        return max((-_least_mass(mdp, it, limit), place) for place, it in enumerate(policies))

    floor = _mass_floor(mdp)
    search = _PolicySearch(mdp, score, limit)
    complete = search.run()
    return _mass_bracket(min(-search.highest, 1.0), complete, floor, search.policy)


def _mass_bracket(least: float, complete: bool, floor: float, policy: Ints | None) -> Bracket:
    if least < _TINY:
        return Bracket(0.0, _TINY, policy)
    return Bracket(least if complete else min(floor, least), least, policy)


def _least_mass(mdp: MDP, pairs: Ints, budget: Budget) -> float:
    """One policy's least positive stationary mass, over all its closed classes."""
    budget.spend(3e-4 + sweep_cost(20 * len(mdp.data)))
    chain = induced_chain(mdp, mdp.actions[pairs])
    moves, least = chain.transitions, 1.0
    for closed in chain.closed_classes:
        if (size := len(closed)) > 1:
            budget.expect(6 * product_cost(size, size))
            budget.hold(5 * 8 * size**2)
            budget.spend(3e-4)
            matrix = moves[closed][:, closed].toarray()
            laws, unsettled = stationary_by_squaring(matrix[None], budget)
            if len(unsettled):
                raise BudgetError("a class mixes too slowly for its law to be found")
            least = min(least, float(laws.min()))
    return least


def _by_return_times(mdp: MDP, budget: Budget) -> Bracket:
    """mu_min of an ergodic model: one over the longest expected return time (Kac's lemma)."""
    budget.expect(mdp.n_states * hitting_times_cost(len(mdp.data)))
    longest, worst = 0.0, mdp.state_ptr[:-1]
    for state in range(mdp.n_states):
        times, pairs = optimal_hitting_times(mdp, state, budget, longest=True)
        if times[state] > longest:
            longest, worst = float(times[state]), pairs
    return _mass_bracket(1 / longest, True, 0.0, mdp.actions[worst].astype(np.int64))


def _mass_floor(mdp: MDP) -> float:
    """A lower bound on every positive stationary mass of every policy: the larger of two.

    Some state of a closed class has a mass of 1/S or more, and passes a share of it to any other
    along a path that repeats no state. And if every pair can lead to every state, each mass is at
    least the smallest transition probability.
    """
    moving = mdp.indices != mdp.pair_state[row_indices(mdp.indptr)]
    exits = outflows(rows_of(mdp))
    rarest = np.minimum.reduceat(np.where(moving, mdp.data, 1), mdp.indptr[:-1])
    exits[exits == 0] = 1
    shares = np.minimum.reduceat(rarest / exits, mdp.state_ptr[:-1])
    by_path = exits.min() * shares.prod() / mdp.n_states
    directly = mdp.data.min() if len(mdp.data) == mdp.n_pairs * mdp.n_states else 0
    return float(max(by_path, directly)) * (1 - ACCURACY)
