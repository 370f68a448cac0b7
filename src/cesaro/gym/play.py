"""A learner on any discrete environment, seen only through `step`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from cesaro._util import options
from cesaro._util.arrays import Floats, Ints
from cesaro._util.files import MAX_ROWS
from cesaro._util.progress import progress_bar
from cesaro.errors import ModelError
from cesaro.gym.environment import Environment
from cesaro.gym.make import AnyEnv, opened
from cesaro.learners import Learner
from cesaro.simulation import Agent, checkpoint_times


@dataclass(frozen=True, eq=False, repr=False)
class Played:
    """A learner's run on an environment.

    Attributes:
        agent: The agent, as the run left it.
        times: The checkpoints. The last is the horizon.
        total_reward: The reward collected by each checkpoint.
        terminations, truncations: How often the environment ended in each way.
        log: With ``record=True``, the columns state, action, reward and next_state as the
            learner observed them, which `cesaro.estimate` reads. On Cesaro's own environments, a
            masked action is logged as the one that it stands for.
    """

    agent: Agent
    times: Ints
    total_reward: Floats
    terminations: int
    truncations: int
    log: dict[str, Any] | None

    def regret(self, gain: float) -> Floats:
        """The regret at each checkpoint, against an optimal gain known from elsewhere."""
        return self.times * gain - self.total_reward

    def __repr__(self) -> str:
        return (
            f"<Played {self.times[-1]:,} steps: {self.total_reward[-1] / self.times[-1]:.6g} a "
            f"step, {self.terminations:,} terminations, {self.truncations:,} truncations>"
        )


class _Numbering(NamedTuple):
    """A finite space, with its elements numbered from 0."""

    size: int
    number: Callable[[Any], int]
    element: Callable[[int], Any]


def _numbering(space: spaces.Space[Any]) -> _Numbering:
    if isinstance(space, spaces.Discrete):
        first = int(space.start)
        return _Numbering(int(space.n), lambda it: it - first, lambda number: number + first)
    if isinstance(space, spaces.Tuple):
        return _product(space.spaces, lambda it: it, tuple)
    if isinstance(space, spaces.Dict):
        keys = list(space.keys())
        return _product(
            list(space.values()),
            lambda it: [it[key] for key in keys],
            lambda parts: dict(zip(keys, parts, strict=True)),
        )
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        sizes = np.broadcast_to(getattr(space, "nvec", 2), space.shape).ravel()
        firsts = np.broadcast_to(getattr(space, "start", 0), space.shape).ravel()
        return _product(
            [spaces.Discrete(int(n), start=int(at)) for n, at in zip(sizes, firsts, strict=True)],
            lambda it: np.ravel(it).tolist(),
            lambda parts: np.array(parts, space.dtype).reshape(space.shape),
        )
    raise ModelError(f"a learner needs discrete spaces, not {type(space).__name__}")


def _product(
    factors: Sequence[spaces.Space[Any]],
    split: Callable[[Any], Sequence[Any]],
    join: Callable[[list[Any]], Any],
) -> _Numbering:
    """Number a product of spaces, with the last one varying fastest."""
    parts = [_numbering(factor) for factor in factors]
    strides = [math.prod(it.size for it in parts[at + 1 :]) for at in range(len(parts))]
    digits = list(zip(parts, strides, strict=True))

    def number(element: Any) -> int:
        total = 0
        for (part, stride), value in zip(digits, split(element), strict=True):
            if not 0 <= (digit := part.number(value)) < part.size:
                raise ModelError(f"the observation {element!r} is outside its declared space")
            total += digit * stride
        return total

    def element(number: int) -> Any:
        return join([part.element(number // stride % part.size) for part, stride in digits])

    return _Numbering(math.prod(it.size for it in parts), number, element)


def play(
    env: str | AnyEnv,
    learner: str | Learner,
    horizon: int,
    *,
    seed: int = 0,
    reward_range: Sequence[float] | None = None,
    goal_reward: float = 0.0,
    checkpoints: int | Sequence[int] | None = None,
    record: bool = False,
    **given: Any,
) -> Played:
    """Run a learner on an environment with discrete spaces, as one never-ending process.

    On termination the learner observes the state after the reset. On truncation it observes the
    true successor, and then the environment resets.

    Args:
        env: An environment, or its name.
        learner: Any learner that does not need the true model.
        horizon: The number of steps.
        seed: Seeds the environment and the learner.
        reward_range: Holds every reward. By default [0, 1], or the range of Cesaro's own model.
        goal_reward: Added to the reward of every terminating step.
        checkpoints: As in `simulate`.
        record: Whether to keep every step, of 20 million at most.
        given: Keywords for ``gymnasium.make``.
    """
    horizon = options.check("horizon", horizon, options.Count)
    seed = options.check("seed", seed, options.Whole)
    goal_reward = options.check("goal_reward", goal_reward, options.Finite)
    if record and horizon > MAX_ROWS:
        raise ModelError(f"record=True keeps {MAX_ROWS:,} steps at most")
    times = checkpoint_times(horizon, checkpoints)
    with opened(env, given) as made, progress_bar("playing", horizon) as report:
        states, actions = _numbering(made.observation_space), _numbering(made.action_space)
        core = made.unwrapped
        ours = isinstance(core, Environment) and made.action_space == core.action_space
        if reward_range is None:
            reward_range = core.mdp.reward_range if isinstance(core, Environment) else (0, 1)
        agent = Agent(
            learner,
            states.size,
            actions.size,
            seed=seed,
            reward_range=reward_range,
            horizon=horizon,
        )
        steps: list[tuple[int, int, float, int]] = []
        totals, total, terminations, truncations = [], 0.0, 0, 0
        due = set(times.tolist())
        state = states.number(made.reset(seed=seed)[0])
        for time in range(1, horizon + 1):
            action = agent.act(state)
            seen, paid, terminated, truncated, info = made.step(actions.element(action))
            reward = float(paid)
            if terminated:
                seen, reward = made.reset()[0], reward + goal_reward
                terminations += 1
            next_state = states.number(seen)
            agent.observe(state, action, reward, next_state)
            if record:
                steps.append((state, info["action"] if ours else action, reward, next_state))
            if truncated and not terminated:
                next_state = states.number(made.reset()[0])
                truncations += 1
            state, total = next_state, total + reward
            if time in due:
                totals.append(total)
            if not time % 1024:
                report(time)
    columns = map(np.array, zip(*steps, strict=True))
    log = dict(zip(("state", "action", "reward", "next_state"), columns, strict=False))
    return Played(agent, times, np.array(totals), terminations, truncations, log or None)
