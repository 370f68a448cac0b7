"""The MDP of a Gymnasium environment that publishes its transition table."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.spaces import Discrete

from cesaro._util import options
from cesaro.errors import ModelError
from cesaro.gym.environment import Environment
from cesaro.gym.make import AnyEnv, opened
from cesaro.model.mdp import MDP, Settings
from cesaro.model.start import start_distribution, with_restarts

# Wrappers that leave observations, actions and rewards alone.
_TRANSPARENT_WRAPPERS = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
)
_ACTIONS = {
    "FrozenLakeEnv": ["left", "down", "right", "up"],
    "CliffWalkingEnv": ["up", "right", "down", "left"],
    "TaxiEnv": ["south", "north", "east", "west", "pickup", "dropoff"],
}
_USE_PLAY = "cesaro.gym.play runs a learner on it through step alone"


def to_mdp(env: str | AnyEnv, goal_reward: float = 0.0, **given: Any) -> MDP:
    """The never-ending MDP of an environment's table ``P``.

    A terminating step keeps its reward and restarts from the initial distribution. Repeated
    successors add up, and a time limit is ignored.

    Args:
        env: An environment, or its name.
        goal_reward: Added to the reward of every terminating step.
        given: Keywords for ``gymnasium.make``. An environment object takes `start` alone.
    """
    start = None if isinstance(env, str) else given.pop("start", None)
    return read_environment(env, start, goal_reward, **given)


def read_environment(
    env: str | AnyEnv, start: Any, /, goal_reward: float = 0.0, **given: Any
) -> MDP:
    """`to_mdp`, with a `start` that is also the restart if the environment declares none."""
    goal_reward = options.check("goal_reward", goal_reward, options.Finite)
    with opened(env, given) as made:
        core: Any = made.unwrapped
        name = made.spec.id if made.spec else type(core).__name__
        _refuse_hidden_dynamics(name, made)
        if isinstance(core, Environment):
            return core.mdp if start is None else core.mdp.replace(start=start)
        shown = given | ({"goal_reward": f"{goal_reward:.12g}"} if goal_reward else {})
        settings = _labels(core) | Settings(name=options.join(f"gym:{name}", shown))
        return _from_table(name, core, goal_reward, start, settings)


def _refuse_hidden_dynamics(name: str, env: AnyEnv) -> None:
    while True:
        if isinstance(env, gymnasium.Wrapper) and not isinstance(env, _TRANSPARENT_WRAPPERS):
            wrapper = type(env).__name__
            raise ModelError(f"the table of {name} omits what {wrapper} does; {_USE_PLAY}")
        for method in "step", "reset":
            if _overrides(env, method):
                culprit = f"{type(env).__name__}.{method}"
                raise ModelError(f"the table of {name} omits what {culprit} changes; {_USE_PLAY}")
        if not isinstance(env, gymnasium.Wrapper):
            break
        env = env.env
    if getattr(env, "fickle_passenger", False):
        raise ModelError(f"the table of {name} omits the fickle passenger; {_USE_PLAY}")


def _overrides(env: AnyEnv, method: str) -> bool:
    """Whether an environment replaces a method of the first class in its line to define `step`."""
    parents = [it for it in type(env).__mro__ if it not in (gymnasium.Env, gymnasium.Wrapper)]
    steppers = [it for it in parents if "step" in vars(it) and issubclass(it, gymnasium.Env)]
    steppers = [it for it in steppers if not getattr(it.step, "__isabstractmethod__", False)]
    if method in vars(env):
        return True
    return bool(steppers) and getattr(type(env), method) is not getattr(steppers[-1], method)


def _from_table(name: str, core: Any, goal_reward: float, start: Any, settings: Settings) -> MDP:
    states, actions = core.observation_space, core.action_space
    if not (hasattr(core, "P") and isinstance(states, Discrete) and isinstance(actions, Discrete)):
        raise ModelError(f"{name} has no transition table P; if it is discrete, {_USE_PLAY}")
    initial = getattr(core, "initial_state_distrib", getattr(core, "isd", None))
    if initial is None and start is None:
        raise ModelError(f"{name} has no initial_state_distrib to restart from; give start=")
    n_states, n_actions = int(states.n), int(actions.n)
    restart = start_distribution(start if initial is None else initial, n_states)
    try:
        rows = [
            core.P[state + states.start][action + actions.start]
            for state in range(n_states)
            for action in range(n_actions)
        ]
        table = np.array([outcome for row in rows for outcome in row], np.float64)
        probability, successor, reward, ends = table.T
    except (LookupError, TypeError, ValueError) as error:
        raise ModelError(
            f"P[state][action] of {name} should list (probability, next state, reward, terminated) "
            f"for every pair: {error!r:.200}"
        ) from None
    pair = np.arange(len(rows)).repeat([len(row) for row in rows])
    ends = ends != 0
    outcomes = pair, successor - states.start, probability, reward + goal_reward * ends
    return MDP.from_outcomes(
        np.arange(n_states + 1) * n_actions,
        *with_restarts(*outcomes, ends, restart),
        **settings | Settings(start=restart if start is None else start),
    )


def _labels(core: Any) -> Settings:
    """The names of the actions of Gymnasium's own environments, and the maps of its grids."""
    kind = next(it for it in type(core).__mro__ if it.__module__.startswith("gymnasium.")).__name__
    grid_map = None
    if kind == "FrozenLakeEnv":
        grid_map = [b"".join(row).decode().replace("F", ".") for row in core.desc]
    elif kind == "CliffWalkingEnv":
        height, width = core.shape
        grid_map = ["." * width] * (height - 1) + ["S" + "H" * (width - 2) + "G"]
    actions = _ACTIONS.get(kind)
    # A subclass may have added states or actions to its table.
    if grid_map and len("".join(grid_map)) != getattr(core.observation_space, "n", None):
        grid_map = None
    if actions and len(actions) != getattr(core.action_space, "n", None):
        actions = None
    return Settings(action_labels=actions, grid_map=grid_map)
