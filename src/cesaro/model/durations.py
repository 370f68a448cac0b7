"""Durations and rates, reduced to steps of equal length (Puterman 1994, sections 11.4 and 11.5).

Let a pair last ``duration`` on average and pay ``r`` meanwhile. Schweitzer's data transformation
(1971), with the shortest duration as the `step`, gives an ordinary MDP::

    r' = r / duration,    p' = stay + (step / duration) (p - stay)

With the rates q of a continuous-time model it is uniformization. There ``1 / step`` is the largest
total rate at which a pair leaves its state, and::

    r' = reward_rate + sum of q * reward,    p'(s') = step * q(s')  for every other state s'

Under each deterministic policy, the gain of the result is the reward per unit of time, and its
stationary law the share of time. Its bias and hitting times are the original's, divided by `step`.
"""

from typing import Any, NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints, frozen, row_indices
from cesaro.errors import ModelError
from cesaro.model.layouts import RawRows
from cesaro.model.rows import Describe, numbers, row_of


class Timing(NamedTuple):
    """What is kept of a model's time once it is reduced to steps.

    Attributes:
        step: The time that one step stands for.
        durations: The mean duration of each pair, or None for a model of rates.
    """

    step: float
    durations: Floats | None = None


def checked_timing(timing: Any, n_pairs: int) -> Timing:
    """A copy of a `Timing` that fits a model with this many pairs."""
    if not isinstance(timing, Timing):
        raise ModelError("timing should be another model's; to give durations, use MDP.from_rules")
    if not 0 < timing.step < np.inf:
        raise ModelError(f"the time step is {timing.step}, but should be a positive number")
    if timing.durations is None:
        return Timing(float(timing.step))
    durations = numbers("durations", timing.durations).astype(np.float64)
    is_valid = (durations >= timing.step) & (durations < np.inf)
    if durations.shape != (n_pairs,) or not is_valid.all():
        raise ModelError("each pair should have one finite duration, of a time step or more")
    return Timing(float(timing.step), frozen(durations))


def reduce_durations(raw: RawRows, describe: Describe) -> tuple[RawRows, Timing]:
    """The ordinary rows of a semi-Markov model, whose probabilities have been checked."""
    assert raw.duration is not None
    _check_nonnegative("duration", raw.duration, raw.indptr, describe)
    starts, pair = raw.indptr[:-1], row_indices(raw.indptr)
    least, most = (it.reduceat(raw.duration, starts) for it in (np.minimum, np.maximum))
    means: Any = np.bincount(pair, raw.probability * raw.duration)
    durations = np.clip(means, least, most)
    if not (step := float(durations.min())):
        raise ModelError(
            f"({describe(int(durations.argmin()))}) takes no time; join it to the action that "
            "follows it, as one action with the sum of their rewards"
        )
    share = step / durations
    reward = np.bincount(pair, raw.probability * raw.reward) / durations
    rows = _with_stays(raw, raw.probability * share[pair], 1 - share, reward, describe)
    return rows, Timing(step, durations)


def reduce_rates(raw: RawRows, describe: Describe) -> tuple[RawRows, Timing]:
    """The ordinary rows of a continuous-time model, whose `probability` holds its rates."""
    assert raw.reward_rate is not None
    rate, pair, n_pairs = raw.probability, row_indices(raw.indptr), len(raw.actions)
    _check_nonnegative("rate", rate, raw.indptr, describe)
    reward = raw.reward_rate + np.bincount(pair, rate * raw.reward, n_pairs)
    # An event that leaves the state as it is pays its reward, but need not shorten the step.
    rate = np.where(raw.next_state == row_indices(raw.state_ptr)[pair], 0.0, rate)
    leaving = np.bincount(pair, rate, n_pairs)
    fastest = float(leaving.max()) or 1.0
    stay = (fastest - leaving) / fastest
    rows = _with_stays(raw._replace(probability=rate), rate / fastest, stay, reward, describe)
    return rows, Timing(1 / fastest)


def _check_nonnegative(name: str, values: Floats, indptr: Ints, describe: Describe) -> None:
    for entry in np.flatnonzero(~((values >= 0) & (values < np.inf)))[:1]:
        is_negative_rate = name == "rate" and values[entry] < 0
        hint = "; leave out the diagonal of a generator" if is_negative_rate else ""
        raise ModelError(
            f"({describe(row_of(indptr, entry))}) has the {name} {values[entry]:.10g}, "
            f"but a {name} should be a finite number, 0 or more{hint}"
        )


def _with_stays(
    raw: RawRows, probability: Floats, stay: Floats, reward: Floats, describe: Describe
) -> RawRows:
    """Rows with the new probabilities, a chance to `stay` added to each, and a reward per pair."""
    for entry in np.flatnonzero((probability == 0) & (raw.probability > 0))[:1]:
        raise ModelError(
            f"a transition of ({describe(row_of(raw.indptr, entry))}) is over 1e308 times slower "
            "than the model's fastest, which floats cannot hold"
        )
    ends = raw.indptr[1:]
    return RawRows(
        raw.state_ptr,
        raw.actions,
        raw.indptr + np.arange(len(raw.indptr)),
        np.insert(raw.next_state, ends, row_indices(raw.state_ptr)),
        np.insert(probability, ends, stay),
        reward,
        per_transition=False,
    )
