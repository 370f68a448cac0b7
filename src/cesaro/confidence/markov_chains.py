"""Concentration in uniformly ergodic Markov chains, from a bound t_mix on the mixing time.

The numbers of lemmas and equations are those of Ortner, "Regret bounds for reinforcement learning
via Markov chain concentration" (JAIR 2020), who credits the lemmas to Paulin (2015).
"""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from cesaro._util.arrays import Floats, Ints
from cesaro._util.options import Count, Level, NonNegative, Positive, check
from cesaro.errors import ModelError
from cesaro.model import ROW_TOLERANCE, check_range
from cesaro.model.rows import numbers, whole_numbers

_MixingTime = Annotated[float, Field(ge=1, allow_inf_nan=False)]


class GainInterval(NamedTuple):
    """An estimate of the average reward, and ``estimate ± radius`` cut to the reward range."""

    estimate: float
    radius: float
    low: float
    high: float


class StationaryBall(NamedTuple):
    """The empirical law of the states, and a total variation within which the true one lies."""

    law: Floats
    radius: float


def mcdiarmid_tail(epsilon: float, differences: ArrayLike, t_mix: float) -> float:
    """Lemma 1: ``P(|f - E f| >= ε) <= 2 exp(-2ε² / (9 ‖c‖² t_mix))``, cut at 1.

    Changing the i-th state of the trajectory moves f by ``differences[i]``, or cᵢ, at most.
    """
    sizes = numbers("differences", differences).astype(np.float64)
    if sizes.ndim != 1 or not (np.isfinite(sizes).all() and (sizes >= 0).all() and sizes.any()):
        raise ModelError("differences should be a vector of non-negative numbers, not all 0")
    return _tail(epsilon, math.hypot(*sizes), t_mix)


def mean_reward_tail(epsilon: float, n: int, t_mix: float) -> float:
    """Corollary 2: ``P(|μ̂ᵀr - μᵀr| >= ε) <= 2 exp(-2ε²n / (9 t_mix))``, cut at 1.

    μ̂ is the empirical law of n states, μ the stationary one, and r the *mean* rewards, in [0, 1].
    """
    return _tail(epsilon, 1 / math.sqrt(check("n", n, Count)), t_mix)


def mean_reward_radius(n: int, t_mix: float, delta: float = 0.05) -> float:
    """Corollary 3: with probability 1 - δ, ``|μ̂ᵀr - μᵀr| <= sqrt(9 t_mix ln(2/δ) / (2n))``.

    It is for mean rewards and a fixed n. For observed rewards, use `gain_interval`.
    """
    confidence = math.log(2 / check("delta", delta, Level))
    return math.sqrt(9 * _checked(t_mix) * confidence / (2 * check("n", n, Count)))


def distance_tail(epsilon: float, n: int, t_mix: float) -> float:
    """Lemma 4: the chance that the total variation d(μ, μ̂) is ε or more from its mean.

    One state moves it by 1/n at most, so the bound is that of Corollary 2.
    """
    return mean_reward_tail(epsilon, n, t_mix)


def expected_distance(law: ArrayLike, n: int, gap: float) -> float:
    """Lemma 5: ``E d(μ, μ̂) <= Σ min(sqrt(8 μ(s) / (nβ)), μ(s))``.

    `law` is the stationary law μ, and `gap` the pseudo-spectral gap β or a lower bound on it.
    """
    mass = numbers("law", law).astype(np.float64)
    if mass.ndim != 1 or not ((mass >= 0).all() and abs(mass.sum() - 1) <= ROW_TOLERANCE):
        raise ModelError("law should be a vector of probabilities that sum to 1")
    effective_steps = check("n", n, Count) * check("gap", gap, Positive)
    return float(np.minimum(np.sqrt(8 * mass / effective_steps), mass).sum())


def least_gap(t_mix: float) -> float:
    """Lemma 6: the pseudo-spectral gap is at least ``1 / (2 t_mix)``."""
    return 1 / (2 * _checked(t_mix))


def stationary_radius(n: int, n_states: int, t_mix: float, delta: float = 0.05) -> float:
    """Corollary 7: with probability 1 - δ, ``d(μ, μ̂) <= sqrt(38 S t_mix ln(2/δ) / n)``."""
    confidence = math.log(2 / check("delta", delta, Level))
    n_states, n = check("n_states", n_states, Count), check("n", n, Count)
    return math.sqrt(38 * n_states * _checked(t_mix) * confidence / n)


def path_width(t_mix: float, longest: int, delta: float) -> float:
    """Equation (5), times sqrt(n): ``sqrt(8 t_mix ln(4t/δ))``, where t is `longest`.

    With probability 1 - δ, for every n up to t, the mean of a policy's first n observed rewards,
    in [0, 1], is within this over sqrt(n) of its gain. The paper takes δ/(4T) for δ.
    """
    lengths = check("longest", longest, Count)
    return math.sqrt(8 * _checked(t_mix) * math.log(4 * lengths / check("delta", delta, Level)))


def gain_interval(
    rewards: ArrayLike,
    t_mix: float,
    delta: float = 0.05,
    *,
    reward_range: Sequence[float] = (0.0, 1.0),
    longest: int | None = None,
) -> GainInterval:
    """An interval that holds a policy's gain with probability 1 - δ, by equation (5).

    Args:
        rewards: Those observed along one trajectory of the policy. With none, the estimate is NaN
            and the interval is the whole range.
        t_mix: The policy's mixing time, or an upper bound on it.
        delta: The probability of a miss.
        reward_range: Every reward that could have been observed lies within it.
        longest: If the trajectory's length depended on what was seen, the most it could have been.
    """
    low, high = check_range(reward_range)
    paid = numbers("rewards", rewards).astype(np.float64)
    if paid.ndim != 1:
        raise ModelError(f"rewards has shape {paid.shape}, expected a vector")
    if (outside := ~((paid >= low) & (paid <= high))).any():
        raise ModelError(
            f"the reward {paid[outside][0]:g} is outside the reward_range [{low:g}, {high:g}]"
        )
    width = path_width(t_mix, 1 if longest is None else longest, delta)
    if longest is not None and len(paid) > longest:
        raise ModelError(f"longest is {longest}, but there are {len(paid)} rewards")
    if not len(paid):
        return GainInterval(math.nan, math.inf, low, high)
    estimate, radius = float(paid.mean()), (high - low) * width / math.sqrt(len(paid))
    return GainInterval(estimate, radius, max(estimate - radius, low), min(estimate + radius, high))


def stationary_ball(
    states: ArrayLike, n_states: int, t_mix: float, delta: float = 0.05
) -> StationaryBall:
    """A ball that holds the stationary law with probability 1 - δ, by Corollary 7.

    `states` is one trajectory, whose length was fixed in advance.
    """
    n_states = check("n_states", n_states, Count)
    visited = state_numbers("states", states, n_states)
    if not len(visited):
        raise ModelError("states is empty")
    law = np.bincount(visited, minlength=n_states) / len(visited)
    return StationaryBall(law, stationary_radius(len(visited), n_states, t_mix, delta))


def state_numbers(name: str, states: ArrayLike, n_states: int) -> Ints:
    """`states` as a vector of integers from 0 to ``n_states - 1``."""
    given = whole_numbers(name, states)
    if (outside := (given < 0) | (given >= n_states)).any():
        raise ModelError(
            f"{name} holds {given[outside][0]}, but the states are 0 to {n_states - 1}"
        )
    return given


def _checked(t_mix: float) -> float:
    return float(check("t_mix", t_mix, _MixingTime))


def _tail(epsilon: float, norm: float, t_mix: float) -> float:
    ratio = check("epsilon", epsilon, NonNegative) / norm  # Either square alone could overflow.
    return min(2 * math.exp(-2 * ratio * ratio / (9 * _checked(t_mix))), 1.0)
