"""The MDP of a Gymnasium environment that publishes its transition table."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.spaces import Discrete

from cesaro._util import options
from cesaro._util.arrays import index_in_row, sizes_to_indptr
from cesaro.errors import ModelError
from cesaro.gym.environment import Environment
from cesaro.gym.make import AnyEnv, opened
from cesaro.model.mdp import MDP, Settings
from cesaro.model.rows import start_distribution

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
        given: Keywords for ``gymnasium.make``.
    """
    goal_reward = options.check("goal_reward", goal_reward, options.Finite)
    with opened(env, given) as made:
        core: Any = made.unwrapped
        name = made.spec.id if made.spec else type(core).__name__
        _refuse_hidden_dynamics(name, made)
        if isinstance(core, Environment):
            return core.mdp
        shown = given | ({"goal_reward": f"{goal_reward:.12g}"} if goal_reward else {})
        settings = _labels(core) | Settings(name=options.join(f"gym:{name}", shown))
        return _from_table(name, core, goal_reward, settings)


def _refuse_hidden_dynamics(name: str, env: AnyEnv) -> None:
    while isinstance(env, gymnasium.Wrapper):
        if not isinstance(env, _TRANSPARENT_WRAPPERS):
            wrapper = type(env).__name__
            raise ModelError(f"the table of {name} omits what {wrapper} does; {_USE_PLAY}")
        env = env.env
    if getattr(env, "fickle_passenger", False):
        raise ModelError(f"the table of {name} omits the fickle passenger; {_USE_PLAY}")


def _from_table(name: str, core: Any, goal_reward: float, settings: Settings) -> MDP:
    states, actions = core.observation_space, core.action_space
    if not (hasattr(core, "P") and isinstance(states, Discrete) and isinstance(actions, Discrete)):
        raise ModelError(f"{name} has no transition table P; if it is discrete, {_USE_PLAY}")
    initial = getattr(core, "initial_state_distrib", getattr(core, "isd", None))
    if initial is None:
        raise ModelError(f"{name} has no initial_state_distrib to restart from; {_USE_PLAY}")
    n_states, n_actions = int(states.n), int(actions.n)
    start = start_distribution(initial, n_states)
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

    # A terminating outcome becomes one outcome for each state that the restart can lead to.
    restarts = np.flatnonzero(start)
    copies = np.where(ends != 0, len(restarts), 1)
    source, restart = (
        np.arange(len(pair)).repeat(copies),
        restarts[index_in_row(sizes_to_indptr(copies))],
    )
    ended = ends[source] != 0
    return MDP.from_outcomes(
        np.arange(n_states + 1) * n_actions,
        pair[source],
        np.where(ended, restart, successor[source] - states.start),
        probability[source] * np.where(ended, start[restart], 1),
        reward[source] + goal_reward * ended,
        **settings | Settings(start=start),
    )


def _labels(core: Any) -> Settings:
    """The names of the actions of Gymnasium's own environments, and the maps of its grids."""
    kind = type(core).__name__ if type(core).__module__.startswith("gymnasium.") else ""
    grid_map = None
    if kind == "FrozenLakeEnv":
        grid_map = [b"".join(row).decode().replace("F", ".") for row in core.desc]
    elif kind == "CliffWalkingEnv":
        height, width = core.shape
        grid_map = ["." * width] * (height - 1) + ["S" + "H" * (width - 2) + "G"]
    return Settings(action_labels=_ACTIONS.get(kind), grid_map=grid_map)
