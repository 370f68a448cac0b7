"""How sure a cohort can be of a policy, from models drawn from a posterior.

Each pair's prior is worth one outcome, which pays either end of the range and leads anywhere.
Successors then follow a Dirichlet law, and the mean reward the Beta law that has the moments of
the Bayesian bootstrap.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints, index_in_row, row_indices, sizes_to_indptr
from cesaro.planning import solve_rows
from cesaro.trials.counts import CohortCounts

DRAWS = 400

_PRIOR_SUCCESSORS = 8
_TOLERANCE = 1e-6


class PosteriorSummary(NamedTuple):
    """Each pair's chance of being the best in its state, and draws of a policy's scaled gain."""

    chances: Floats
    gains: Floats


def sample_posterior(
    evidence: CohortCounts, pairs: Ints, rng: np.random.Generator, report: Callable[[float], None]
) -> PosteriorSummary:
    """Weigh the policy that plays `pairs`, for a unit in a typical state of those reached."""
    problem = evidence.problem
    reached = np.bincount(evidence.successors, evidence.counts, problem.n_states)
    wins, gains = np.zeros(problem.n_pairs), np.empty(DRAWS)
    width = min(problem.n_states, _PRIOR_SUCCESSORS)
    # Each row holds the successors seen, and then `width` more for the prior.
    indptr = evidence.indptr + width * np.arange(problem.n_pairs + 1)
    pair, sizes = row_indices(indptr), np.diff(indptr)
    prior = index_in_row(indptr) >= sizes[pair] - width
    shapes, indices = np.full(len(pair), 1 / width), np.empty(len(pair), np.int32)
    shapes[~prior], indices[~prior] = evidence.counts, evidence.successors
    own, chain = (
        np.isin(pair, pairs),
        (np.arange(problem.n_states + 1), sizes_to_indptr(sizes[pairs])),
    )
    reward_shapes = _reward_shapes(evidence)

    for draw in range(DRAWS):
        # With many states, the prior's weight goes to a few of them, anew in each draw.
        first = rng.integers(problem.n_states, size=(problem.n_pairs, 1))
        indices[prior] = (first + np.arange(width)).ravel() % problem.n_states
        data = rng.standard_gamma(shapes) + 1e-6  # Tiny probabilities only slow the solver.
        data /= np.bincount(pair, data)[pair]
        reward = rng.beta(*reward_shapes)
        wins[solve_rows(problem.state_ptr, indptr, indices, data, reward, _TOLERANCE).pairs] += 1
        value = solve_rows(*chain, indices[own], data[own], reward[pairs], _TOLERANCE)
        gains[draw] = value.gain @ reached / reached.sum()
        report(draw / DRAWS)
    return PosteriorSummary(wins / DRAWS, gains)


def _reward_shapes(evidence: CohortCounts) -> tuple[Floats, Floats]:
    weight = evidence.visits + 1
    mean = (evidence.reward_sum + 0.5) / weight
    variance = ((evidence.reward_squares + 0.5) / weight - mean**2) / (weight + 1)
    concentration = mean * (1 - mean) / variance - 1
    return concentration * mean, concentration * (1 - mean)
