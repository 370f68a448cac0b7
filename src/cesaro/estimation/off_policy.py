"""A policy's gain from a log, and two intervals for it."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from cesaro import confidence
from cesaro._util.arrays import Floats, Ints
from cesaro.chains import evaluate
from cesaro.confidence.sample_paths import sample_path
from cesaro.estimation.logs import TransitionLog
from cesaro.model import MDP

_PRECISION = 1e-6
"""How much wider than needed an interval may be, as a share of the reward range."""


class Value(NamedTuple):
    """A policy's gain as a log shows it.

    Attributes:
        estimate: NaN if the log does not show enough of the policy.
        low, high: The ends of the interval.
        unobserved: The pairs that the policy plays and the log never shows.
    """

    estimate: float
    low: float
    high: float
    unobserved: list[tuple[str, str]]


class Seen(NamedTuple):
    """Each pair's counts of successors, their sum, and its mean reward (0 if there is none)."""

    counts: Any
    visits: Ints
    means: Floats


def _mixed(frame: MDP, seen: Seen, weights: Floats) -> tuple[Any, Any, Any]:
    """The matrix that averages pairs under a policy, the empirical chain, and its known rows."""
    shape = frame.n_states, frame.n_pairs
    mix = sparse.csr_array((weights, np.arange(frame.n_pairs), frame.state_ptr), shape, copy=True)
    mix.eliminate_zeros()
    known = mix @ (seen.visits == 0) == 0
    rows = mix @ sparse.diags_array(1 / np.maximum(seen.visits, 1)) @ seen.counts
    chain = sparse.csr_array(sparse.diags_array(1.0 * known) @ rows)
    chain.eliminate_zeros()
    return mix, chain, known


def empirical_gain(frame: MDP, seen: Seen, weights: Floats, start: int) -> float:
    """The gain in the empirical MDP, or NaN if the policy can reach a pair that it lacks."""
    mix, chain, known = _mixed(frame, seen, weights)
    reached = csgraph.breadth_first_order(chain, start, return_predecessors=False)
    if not known[reached].all():
        return math.nan
    rows = chain[reached][:, reached], (mix @ seen.means)[reached], np.arange(len(reached) + 1)
    return float(evaluate(MDP.from_pairs(*rows)).gain[0])


def plausible_gains(
    frame: MDP, seen: Seen, weights: Floats, reward_range: tuple[float, float], delta: float
) -> tuple[float, float]:
    """Bounds on the policy's gain from any state, in any MDP that the log leaves plausible.

    Each pair has a time-uniform KL ball for its transitions and one for its mean reward, and
    they share delta evenly. KL is jointly convex, so the mixture of a state's true rows lies
    within the mixture of their radii. Extended value iteration then gives each end.
    """
    low, high = reward_range
    mix, chain, known = _mixed(frame, seen, weights)
    played = np.flatnonzero((weights > 0) & (seen.visits > 0))
    share, visits = delta / (2 * frame.n_pairs), seen.visits[played]
    radius, slack = np.zeros(frame.n_pairs), confidence.uniform_kl(visits, share, 2)
    radius[played] = confidence.uniform_kl(visits, share, frame.n_states)
    means = np.clip((seen.means[played] - low) / (high - low or 1), 0, 1)

    def highest(paid: Floats) -> float:
        reward = np.ones(frame.n_pairs)
        reward[played] = confidence.kl_upper(paid, slack)
        pointer, radii = np.arange(frame.n_states + 1), np.where(known, mix @ radius, 1)
        sets = confidence.kl_balls(chain, mix @ reward, pointer, radius=radii)
        return confidence.extended_value_iteration(sets, _PRECISION).upper

    least, most = high - (high - low) * highest(1 - means), low + (high - low) * highest(means)
    return max(least, low), min(most, high)


def path_gain(
    log: TransitionLog,
    weights: Floats,
    start: int,
    t_mix: float,
    reward_range: tuple[float, float],
    delta: float,
) -> tuple[float, tuple[float, float]]:
    """The mean reward along the path of Ortner's Algorithm 2, and the interval of equation (5)."""
    steps = log.state, log.frame.actions[log.pair], log.reward, log.next_state
    path = sample_path(log.frame.table(weights, 0), *steps, start=start)
    found = path.interval(t_mix, delta, reward_range)
    return found.estimate, (found.low, found.high)
