"""The distribution of a reward around its mean, and the reward range that learners are given."""

from typing import Any

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.errors import ModelError, unknown
from cesaro.model.rows import Describe, numbers

NOISES = ("exact", "bernoulli", "gaussian", "beta")
_PENALTY_RATIO = 1000


def check_range(reward_range: Any) -> tuple[float, float]:
    """A declared reward range, as two floats."""
    ends = numbers("reward_range", reward_range)
    if ends.shape != (2,) or not np.isfinite(ends).all() or ends[0] > ends[1]:
        raise ModelError(f"reward_range is {reward_range!r}, but should be finite (low, high)")
    return float(ends[0]), float(ends[1])


def resolve_range(
    reward: Floats, declared: Any, noise: str, describe: Describe
) -> tuple[float, float]:
    """The declared range, else [0, 1] when the rewards fit in it, else their extremes."""
    if not np.isfinite(reward).all():
        entry = int(np.isfinite(reward).argmin())
        hint = "; to rule the action out, leave it out or use available="
        hint *= bool(reward[entry] == -np.inf)
        raise ModelError(f"the reward of ({describe(entry)}) is {reward[entry]}{hint}")
    low, high = (0.0, 1.0) if declared is None else check_range(declared)
    outside = (reward < low) | (reward > high)
    if not outside.any():
        return low, high
    if declared is None and noise in ("exact", "gaussian"):
        return float(reward.min()), float(reward.max())
    entry = int(outside.argmax())
    raise ModelError(
        f"the reward of ({describe(entry)}) is {reward[entry]}, outside the reward range "
        f"[{low:g}, {high:g}]" + ("" if declared is not None else f" of {noise} noise")
    )


def mildest_penalty(reward: Floats) -> float | None:
    """The highest negative reward that is 1,000 times the size of all above it, which differ."""
    if reward.min() >= 0:
        return None
    levels = np.unique(reward)
    largest_above = np.maximum(np.abs(levels[1:-1]), abs(levels[-1]))
    penalties = levels[:-2][-levels[:-2] / _PENALTY_RATIO >= largest_above]
    return float(penalties[-1]) if len(penalties) else None


def penalty_advice(penalty: float) -> str:
    """The end of a message about a reward range that is set by penalties."""
    return (
        f"penalties of {penalty:g} set the reward range. If they stand for forbidden actions, "
        f"rule those out: load the model with the option forbid_below={penalty / 2:.1g}"
    ).replace("e+", "e")


def refuse_noise_over_penalties(noise: str | None, reward: Floats) -> None:
    """Bernoulli and Beta noise spread over the reward range, so penalties must not set it."""
    if noise in ("bernoulli", "beta") and (penalty := mildest_penalty(reward)):
        raise ModelError(f"{noise} noise would swamp every reward, as {penalty_advice(penalty)}")


def resolve_noise(
    noise: str | None, deviation: float | None, concentration: float | None
) -> dict[str, Any]:
    """The law's name and parameters, with their defaults filled in."""
    law = "exact" if noise is None else noise
    if law not in NOISES:
        raise unknown("noise", law, NOISES)
    resolved: dict[str, Any] = {"noise": law}
    for name, value, owner, default in [
        ("deviation", deviation, "gaussian", 1.0),
        ("concentration", concentration, "beta", 2.0),
    ]:
        if value is not None and law != owner:
            raise ModelError(f"{name} goes with noise={owner!r}, but the noise is {law!r}")
        given = numbers(name, default if value is None else value)
        if given.ndim or not 0 < given < np.inf:
            raise ModelError(f"{name} is {value!r}, but should be a positive number")
        resolved[name] = float(given) if law == owner else None
    return resolved
