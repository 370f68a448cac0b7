"""OSP's exhaustive search: lines 4 to 8 of Algorithm 1, with a path for every policy."""

import math
from collections.abc import Sequence

import numpy as np

from cesaro._util.arrays import Ints
from cesaro.errors import ModelError
from cesaro.learners.osp.observations import Observations
from cesaro.learners.osp.paths import Choice, Paths
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics
from cesaro.planning.structure.policies import deterministic_policies

MAX_POLICIES = 2**20
"""The most policies that are enumerated."""

MAX_CELLS = 2**26
"""The most policies times states, at 8 bytes each."""


class Exhaustive:
    """Finds the highest index among some policies. Ties follow an order that is drawn once."""

    def __init__(self, policies: Ints, rng: np.random.Generator) -> None:
        self.paths = Paths(policies, start=0)
        self.rank = rng.permutation(len(policies))

    def best(
        self, observations: Observations, statistics: Statistics, start: int, width: float
    ) -> Choice:
        """The policy whose path from `start` has the most ``mean + width / sqrt(length)``."""
        if start != self.paths.start:
            self.paths = Paths(self.paths.policies, start)
        self.paths.extend(observations)
        indices = self.paths.indices(width)
        tied = np.flatnonzero(indices == indices.max())
        return self.paths.choice(tied[self.rank[tied].argmin()], width)


def can_enumerate(problem: Problem, most: int = MAX_POLICIES) -> bool:
    """Whether there are `most` policies or fewer, and their paths fit in memory."""
    limit = min(most, MAX_CELLS // problem.n_states)
    return bool(np.log2(problem.n_actions).sum() <= math.log2(limit + 0.5))


def all_policies(problem: Problem) -> Ints:
    """``[policy, state]``, the pair that each deterministic policy plays."""
    sizes = problem.n_actions
    if not can_enumerate(problem):
        digits = float(np.log10(sizes).sum())
        about = f"about {10 ** (digits % 1):.1f}e{int(digits)}"
        count = f"{math.prod(sizes.tolist()):,}" if digits < 15 else about
        raise ModelError(
            f"osp's exhaustive search would walk {count} policies, and its limit here is "
            f"{min(MAX_POLICIES, MAX_CELLS // len(sizes)):,}; use search=guided, or give policies"
        )
    return deterministic_policies(problem.state_ptr)


def given_policies(problem: Problem, policies: Sequence[Sequence[int]]) -> Ints:
    """``[policy, state]``, the pair that each of the user's policies plays."""
    pair_of = problem.pair_of
    for number, policy in enumerate(policies):
        if len(policy) != problem.n_states:
            raise ModelError(
                f"osp's policy {number} has {len(policy)} actions, "
                f"expected one for each of {problem.n_states} states"
            )
        for state, action in enumerate(policy):
            if (state, action) not in pair_of:
                raise ModelError(
                    f"osp's policy {number} plays {action} in state {state}: no such action"
                )
    return np.array([[pair_of[key] for key in enumerate(policy)] for policy in policies], np.int32)
