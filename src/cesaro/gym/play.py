"""A learner on any discrete environment, seen only through `step`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cesaro._util import options
from cesaro._util.arrays import Floats, Ints
from cesaro._util.files import MAX_ROWS
from cesaro._util.progress import progress_bar
from cesaro.errors import ModelError
from cesaro.gym.environment import Environment
from cesaro.gym.make import AnyEnv, opened
from cesaro.gym.numbering import number_space
from cesaro.learners import Learner, Problem
from cesaro.model import check_range
from cesaro.simulation import Agent, checkpoint_times
from cesaro.simulation._engine.drivers import AnyLearner, clone
from cesaro.simulation._engine.streams import Purpose, generator

_INTEGER = int | np.integer


@dataclass(frozen=True, eq=False, repr=False)
class Played:
    """A learner's run on an environment.

    Attributes:
        agent: The `Agent` as the run left it, or the copy of a plain learner.
        times: The checkpoints. The last is the horizon.
        total_reward: The reward collected by each checkpoint.
        terminations, truncations: How often the environment ended in each way.
        log: With ``record=True``, the columns state, action, reward and next_state as the
            learner observed them, which `cesaro.estimate` reads. On Cesaro's own environments, a
            masked action is logged as the one that it stands for.
    """

    agent: Any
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


def play(
    env: str | AnyEnv,
    learner: AnyLearner,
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
        learner: Any learner that does not need the true model, by name (``psrl``,
            ``mine.py:Mine``) or as an object, which may be a plain one with `act` and `observe`.
        horizon: The number of steps.
        seed: Seeds the environment and the learner.
        reward_range: Holds every reward. By default [0, 1], or the range of Cesaro's own model.
        goal_reward: Added to the reward of every terminating step.
        checkpoints: As in `simulate`.
        record: Whether to keep every step, of 20 million at most. Only then can the agent be
            saved.
        given: Keywords for ``gymnasium.make``.
    """
    horizon = options.check("horizon", horizon, options.Count)
    seed = options.check("seed", seed, options.Whole)
    goal_reward = options.check("goal_reward", goal_reward, options.Finite)
    if record and horizon > MAX_ROWS:
        raise ModelError(f"record=True keeps {MAX_ROWS:,} steps at most")
    times = checkpoint_times(horizon, checkpoints)
    with opened(env, given) as made, progress_bar("playing", horizon) as report:
        states, actions = map(number_space, (made.observation_space, made.action_space))
        core = made.unwrapped
        is_cesaros = isinstance(core, Environment) and made.action_space == core.action_space
        if reward_range is None:
            reward_range = core.mdp.reward_range if isinstance(core, Environment) else (0, 1)
        settings = {"seed": seed, "reward_range": reward_range, "horizon": horizon}
        agent = _start_agent(learner, states.size, actions.size, record=record, **settings)
        steps: list[tuple[int, Any, float, int]] = []
        totals, total, terminations, truncations = [], 0.0, 0, 0
        checkpoint_set = set(times.tolist())
        state = states.number(made.reset(seed=seed)[0])
        for time in range(1, horizon + 1):
            action = agent.act(state)
            if not (isinstance(action, _INTEGER) and 0 <= action < actions.size):
                raise ModelError(f"act returned {action!r}, not one of 0 to {actions.size - 1}")
            played = actions.element(int(action))
            observation, earned, terminated, truncated, info = made.step(played)
            reward = float(earned)
            if terminated:
                observation, reward = made.reset()[0], reward + goal_reward
                terminations += 1
            next_state = states.number(observation)
            agent.observe(state, action, reward, next_state)
            if record:
                steps.append((state, info["action"] if is_cesaros else action, reward, next_state))
            if truncated and not terminated:
                next_state = states.number(made.reset()[0])
                truncations += 1
            state, total = next_state, total + reward
            if time in checkpoint_set:
                totals.append(total)
            if not time % 1024:
                report(time)
    columns = map(np.array, zip(*steps, strict=True))
    log = dict(zip(("state", "action", "reward", "next_state"), columns, strict=False))
    return Played(agent, times, np.array(totals), terminations, truncations, log or None)


def _start_agent(learner: AnyLearner, n_states: int, n_actions: int, **settings: Any) -> Any:
    """An `Agent` with these settings, or a started copy of an object with `act` and `observe`."""
    own = clone(learner)
    if isinstance(own, Learner):
        return Agent(own, n_states, n_actions, **settings)
    if hasattr(own, "start"):
        state_ptr = np.arange(n_states + 1) * n_actions
        problem = Problem(state_ptr, check_range(settings["reward_range"]), settings["horizon"])
        own.start(problem, generator(settings["seed"], Purpose.PLANNING))
    return own
