"""Sample paths: a trajectory of any policy, pieced together from a log of other behaviour.

Source: Ortner (JAIR 2020), Algorithm 2. In the current state, take the oldest unused observation of
the policy's action, move to its next state, and repeat until there is no such observation.
`learners/osp/paths.py` does the same for many policies at once, without keeping the paths.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cesaro._util import options
from cesaro._util.arrays import Floats, Ints, sizes_to_indptr
from cesaro.compiling import leaf
from cesaro.confidence.markov_chains import GainInterval, gain_interval, state_numbers
from cesaro.errors import ModelError
from cesaro.model.rows import clean_probabilities, normalize, numbers, whole_numbers


@dataclass(frozen=True, eq=False)
class SamplePath:
    """A trajectory made of logged observations, each used once at most, and as long as possible.

    Attributes:
        steps: The index in the log of each of its observations, in the order of the path.
        states: The states that it goes through. There is one more than there are steps.
        rewards: The reward of each step.
        n_observations: The length of the log.
    """

    steps: Ints
    states: Ints
    rewards: Floats
    n_observations: int

    @property
    def length(self) -> int:
        """The number of steps."""
        return len(self.steps)

    def interval(
        self, t_mix: float, delta: float = 0.05, reward_range: Sequence[float] = (0.0, 1.0)
    ) -> GainInterval:
        """An interval that holds the policy's gain with probability 1 - δ, by equation (5).

        `t_mix` bounds the policy's mixing time. The policy must not have been chosen by looking
        at this log; to choose among k policies, divide `delta` by k.
        """
        longest = max(self.n_observations, 1)
        return gain_interval(self.rewards, t_mix, delta, reward_range=reward_range, longest=longest)


def sample_path(
    policy: ArrayLike,
    states: ArrayLike,
    actions: ArrayLike,
    rewards: ArrayLike,
    next_states: ArrayLike | None = None,
    *,
    start: int | None = None,
    seed: int = 0,
) -> SamplePath:
    """Follow a policy through a log, taking each time the oldest unused observation that fits.

    Args:
        policy: One action per state, or a table ``[state, action]`` of probabilities.
        states, actions, rewards: The log, oldest first. Any policies may have produced it, and
            states may have different actions.
        next_states: Leave it out if the log is one trajectory and `states` has one more entry
            than `actions`, as in a recorded `Run`.
        start: The path's first state. By default, the log's.
        seed: Fixes the draws of a randomized policy.
    """
    given = numbers("policy", policy)
    if given.ndim not in (1, 2) or not given.size:
        raise ModelError(f"policy has shape {given.shape}, expected an entry or a row per state")
    n_states = len(given)
    source, played, paid, target = _read_log(states, actions, rewards, next_states, n_states)
    first = state_numbers("start", source[:1] if start is None else [start], n_states)
    first_state = int(first[0]) if len(first) else 0
    rng = np.random.default_rng(options.check("seed", seed, options.Whole))

    # Each state has a queue of observations for each column of `weights`.
    if given.ndim == 1:
        weights, draws = np.ones((n_states, 1)), np.empty(0)
        column = np.where(played == whole_numbers("policy", given)[source], 0, -1)
    else:
        weights, draws, column = _distributions(given), rng.random(len(played)), played
    usable = np.flatnonzero((column >= 0) & (column < weights.shape[1]))
    queue = source[usable] * weights.shape[1] + column[usable]
    order = usable[np.argsort(queue.astype(np.min_scalar_type(weights.size)), kind="stable")]
    bounds = sizes_to_indptr(np.bincount(queue, minlength=weights.size))
    cumulative = weights.cumsum(axis=1)
    cumulative /= cumulative[:, -1:]

    places = np.empty(len(order), np.int64)
    length = _follow(cumulative, draws, bounds.copy(), bounds, target[order], first_state, places)
    steps = order[places[:length]]
    return SamplePath(steps, np.append(first_state, target[steps]), paid[steps], len(played))


def _read_log(
    states: ArrayLike,
    actions: ArrayLike,
    rewards: ArrayLike,
    next_states: ArrayLike | None,
    n_states: int,
) -> tuple[Ints, Ints, Floats, Ints]:
    source, played = state_numbers("states", states, n_states), whole_numbers("actions", actions)
    paid = numbers("rewards", rewards).astype(np.float64)
    if next_states is not None:
        target = state_numbers("next_states", next_states, n_states)
    elif len(source) == len(played) + 1:
        source, target = source[:-1], source[1:]
    else:
        raise ModelError("give next_states, or one more state than there are actions")
    for name, column in ("states", source), ("rewards", paid), ("next_states", target):
        if column.shape != played.shape:
            raise ModelError(f"{name} has shape {column.shape}, but actions has {played.shape}")
    if not np.isfinite(paid).all():
        raise ModelError(f"the reward of observation {np.isfinite(paid).argmin()} is not finite")
    return source, played, paid, target


def _distributions(table: Floats) -> Floats:
    rows = np.arange(len(table) + 1) * table.shape[1]
    describe = "the policy in state {}".format
    weights = clean_probabilities(rows, table.ravel(), describe)
    normalize(rows, weights, describe, "it should be a distribution", renormalize=False)
    return weights.reshape(table.shape)


@leaf
def _follow(
    cumulative: Floats,
    draws: Floats,
    cursor: Ints,
    bounds: Ints,
    successor: Ints,
    state: int,
    places: Ints,
) -> int:
    """Walk the path, writing in `places` the index of each observation used. Return its length."""
    for length in range(len(places)):
        column = 0
        while len(draws) and draws[length] >= cumulative[state, column]:
            column += 1
        queue = state * cumulative.shape[1] + column
        if cursor[queue] == bounds[queue + 1]:
            return length
        places[length] = cursor[queue]
        state = successor[cursor[queue]]
        cursor[queue] += 1
    return len(places)
