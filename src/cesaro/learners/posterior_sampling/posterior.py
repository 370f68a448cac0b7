"""Drawing an MDP from its posterior, one pair at a time.

The transitions are ``Dirichlet(alpha + N(s, a, .))``. A pair that is little tried may have a
further weight, `stay`, on its own state, and those imagined returns pay the top reward. The mean
reward has one of three posteriors:

- `BETA`: ``Beta(1 + reward_sum, 1 + N - reward_sum)``;
- `BOOTSTRAP`: the Bayesian bootstrap of Riou and Honda (ALT 2020);
- `GAUSSIAN`: the conjugate normal law, for a known deviation of the rewards. Rewards that depend on
  the successor vary more than that. If they vary over twice as much, their own deviation is used.
"""

from math import ceil, log, sqrt
from typing import Any

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import kernel, leaf
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows, Indices
from cesaro.learners.posterior_sampling.long_runs import add_bonus_and_reset
from cesaro.learners.statistics import STATE, TIME, Statistics, reward_moments

BOOTSTRAP, BETA, GAUSSIAN = range(3)
"""The posteriors of a mean reward."""

LARGE_STATES = 256
"""Past this many states, stick-breaking is truncated, and a draw is solved less precisely."""

_VARIANCE_ERROR = 0.015
_EXCESS_VARIANCE = 4.0
_NEGLIGIBLE = 2.0**-53
_TAIL_MASS = 0.01
_DENSE_ALPHA = 0.12
"""From this prior weight on, one Gamma draw per state costs less than stick-breaking."""


def prior_entries(alpha: float, n_states: int) -> int:
    """The most successors that the prior adds to one pair's row.

    Stick-breaking makes 1 plus a Poisson number of pieces, which exceeds this once in 1e20 draws.
    In a large model it is truncated (Ishwaran and James, 2001): the last piece takes what is left.
    That keeps the mean of every expectation under the prior, and raises its variance by the share
    ``weight (weight / (weight + 2))^(pieces - 1)``, which is held below `_VARIANCE_ERROR`.
    """
    if alpha >= _DENSE_ALPHA:
        return n_states
    if n_states > LARGE_STATES:
        weight = alpha * n_states
        return 1 + max(ceil(log(weight / _VARIANCE_ERROR) / log(1 + 2 / weight)), 1)
    mean = -log(_NEGLIGIBLE) * alpha * n_states
    return ceil(mean + 10 * sqrt(mean) + 25)


@kernel
def draw_model(
    rows: ConfidenceRows,
    tail_start: Indices,
    statistics: Statistics,
    stay: Floats,
    long_run: bool,
    alpha: float,
    pieces: int,
    law: int,
    deviation: float,
    rng: np.random.Generator,
) -> None:
    """Fill the rows with one draw: Dirichlet(alpha + counts) transitions, and mean rewards.

    From its `tail_start` on, a row's entries hold less than a hundredth of its mass, apart from
    the reset that `long_runs` adds in a `long_run`.
    """
    entry_of = np.full(len(rows.state_ptr) - 1, -1, np.int64)
    end = own = 0
    time, current = statistics.clock[TIME], statistics.clock[STATE]
    for pair in range(len(rows.visits)):
        own += pair == rows.state_ptr[own + 1]
        rows.visits[pair] = statistics.visits[pair]
        weight, reward = stay[pair], _draw_reward(statistics, pair, law, deviation, rng)
        rows.reward_high[pair] = reward + (1 - reward) * weight / (weight + rows.visits[pair] + 1)
        if alpha >= _DENSE_ALPHA:
            tail = end = _draw_dense(rows, statistics, pair, own, end, alpha, weight, rng)
        else:
            tail, end = _draw_sparse(
                rows, statistics, pair, own, end, alpha, weight, pieces, entry_of, rng
            )
        if long_run:
            end = add_bonus_and_reset(rows, pair, end, time, current)
        tail_start[pair], rows.indptr[pair + 1] = tail, end


@leaf
def _gamma(shape: float, rng: Any) -> float:
    return float(rng.standard_gamma(shape))


@leaf
def _draw_dense(
    rows: ConfidenceRows,
    statistics: Statistics,
    pair: int,
    own: int,
    start: int,
    alpha: float,
    stay: float,
    rng: Any,
) -> int:
    """Draw a Dirichlet row by normalizing one Gamma(alpha + count) per state. Return its end."""
    stop = start + len(rows.state_ptr) - 1
    for entry in range(np.uint32(start), np.uint32(stop)):
        rows.successors[entry] = entry - start
        rows.probability[entry] = alpha
    rows.probability[start + own] += stay
    slot = statistics.first_slot[pair]
    while slot >= 0:
        rows.probability[start + statistics.slot_state[slot]] += statistics.slot_count[slot]
        slot = statistics.next_slot[slot]
    total = 0.0
    for entry in range(np.uint32(start), np.uint32(stop)):
        shape = rows.probability[entry]
        draw = rng.standard_exponential() if shape == 1 else _gamma(shape, rng)
        rows.probability[entry] = draw
        total += draw
    scale = 1 / total
    for entry in range(np.uint32(start), np.uint32(stop)):
        rows.probability[entry] *= scale
    return stop


@leaf
def _draw_sparse(
    rows: ConfidenceRows,
    statistics: Statistics,
    pair: int,
    own: int,
    start: int,
    alpha: float,
    stay: float,
    pieces: int,
    entry_of: Ints,
    rng: Any,
) -> tuple[int, int]:
    """Draw a Dirichlet row by stick-breaking. Return the start and the end of the row's tail.

    The successors seen get Gamma(count) each, and the prior gets Gamma(alpha S). Its share is a
    Dirichlet(alpha) over all states, drawn as in Sethuraman (1994): each piece takes a share
    Beta(1, alpha S) of what is left, and goes to a uniformly drawn state. The last piece takes all.
    """
    n_states, probability = len(entry_of), rows.probability
    left = total = _gamma(alpha * n_states, rng)
    stop, slot = start, statistics.first_slot[pair]
    while slot >= 0:
        state = statistics.slot_state[slot]
        rows.successors[stop], entry_of[state] = state, stop
        probability[stop] = _gamma(statistics.slot_count[slot], rng)
        total += probability[stop]
        stop, slot = stop + 1, statistics.next_slot[slot]
    if stay > 0:
        if entry_of[own] < start:
            rows.successors[stop], probability[stop], entry_of[own] = own, 0.0, stop
            stop += 1
        weight = _gamma(stay, rng)
        probability[entry_of[own]] += weight
        total += weight
    for entry in range(start, stop):
        probability[entry] = probability[entry] / total if total > 0 else 0.0
    left = left / total if total > 0 else 1.0

    power, tail = 1 / (alpha * n_states), stop
    for piece in range(pieces):
        position = rng.random() * n_states
        state = np.uint32(position)
        # The digits that the state leaves unused make a second uniform number, at no cost.
        uniform = position - state if n_states > LARGE_STATES else rng.random()
        rest = left * (uniform if abs(power - 1) < 1e-15 else uniform**power)
        if rest < _NEGLIGIBLE or piece == pieces - 1:
            rest = 0.0
        if entry_of[state] < start:
            rows.successors[stop], probability[stop], entry_of[state] = state, 0.0, stop
            stop += 1
        probability[np.uint32(entry_of[state])] += left - rest
        tail, left = stop if left > _TAIL_MASS else tail, rest
        if left == 0:
            break
    return tail, stop


@leaf
def _draw_reward(statistics: Statistics, pair: int, law: int, deviation: float, rng: Any) -> float:
    """Draw a pair's mean reward.

    The bootstrap gives Dirichlet weights to the rewards seen and to two more, a 0 and a 1 (Riou and
    Honda, 2020). Only two moments of those seen are kept, so their own weighted mean is drawn from
    the Beta law with its mean and variance. That is exact if they are binary, or all equal.
    """
    n, total = statistics.visits[pair], statistics.reward_sum[pair]
    mean, variance = reward_moments(statistics, pair)
    if law == GAUSSIAN:
        if variance > _EXCESS_VARIANCE * deviation**2:
            deviation = sqrt(variance)
        prior = 4 * deviation**2  # A normal prior of mean 1/2 and deviation 1/2, in visits.
        noise = deviation * rng.standard_normal() / sqrt(n + prior)
        return float((total + prior / 2) / (n + prior) + noise)
    squares = statistics.reward_squares[pair]
    if law == BETA or squares >= total:
        return _beta(1 + total, 1 + max(n - total, 0.0), rng)
    if variance > 1e-12:
        size = max(mean * (1 - mean) * (n + 1) / variance - 1, n)
        mean = _beta(size * mean, size * (1 - mean), rng)
    seen, one, zero = _gamma(n, rng), rng.standard_exponential(), rng.standard_exponential()
    return float((seen * mean + one) / (seen + one + zero))


@leaf
def _beta(ones: float, zeros: float, rng: Any) -> float:
    high, low = _gamma(ones, rng), _gamma(zeros, rng)
    return high / (high + low) if high + low > 0 else ones / (ones + zeros)
