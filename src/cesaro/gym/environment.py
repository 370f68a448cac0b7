"""Any model as a Gymnasium environment."""

from bisect import bisect_left
from operator import index
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from cesaro.envs import MODELS
from cesaro.errors import ModelError
from cesaro.model import MDP, check_model
from cesaro.simulation._engine.sampler import Sampler


class Environment(gymnasium.Env[int, int]):
    """A model as an environment that never ends. A seed gives the draws of `simulate`.

    ``info["action_mask"]`` marks the actions of the state just reached. Gymnasium requires every
    action of the space to be playable, so a masked one stands for the state's first action, and
    ``info["action"]`` is the action that was played.
    """

    def __init__(self, mdp: MDP) -> None:
        self.mdp = check_model(mdp)
        self._actions, self._n_actions = mdp.actions.tolist(), int(mdp.actions.max()) + 1
        self._state_ptr: list[int] = mdp.state_ptr.tolist()
        is_rectangular = mdp.n_pairs == mdp.n_states * self._n_actions
        self._full_mask = np.ones(self._n_actions, np.int8) if is_rectangular else None
        self.observation_space = Discrete(mdp.n_states)  # type: ignore[assignment]
        self.action_space = Discrete(self._n_actions)  # type: ignore[assignment]
        self._sampler: Sampler | None = None
        self._state = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Draw a first state. Without a seed, the random stream goes on."""
        super().reset(seed=seed)
        if seed is not None or self._sampler is None:
            sampler_seed = int(self.np_random.integers(2**63)) if seed is None else seed
            self._sampler = Sampler(self.mdp, sampler_seed)
        self._state = self._sampler.first_state()
        return self._state, {"action_mask": self.action_masks()}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Play an action."""
        if self._sampler is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        if not (hasattr(action, "__index__") and 0 <= index(action) < self._n_actions):
            raise ModelError(f"the action is {action!r}, not one of 0 to {self._n_actions - 1}")
        first, end = self._state_ptr[self._state], self._state_ptr[self._state + 1]
        pair = bisect_left(self._actions, played := index(action), first, end)
        if pair == end or self._actions[pair] != played:
            pair, played = first, self._actions[first]
        self._state, reward = self._sampler.step(pair)
        info = {"action_mask": self.action_masks(), "action": played}
        return self._state, reward, False, False, info

    def action_masks(self) -> Any:
        """1 for each action of the current state, as ``action_space.sample(mask=)`` takes it."""
        if self._full_mask is not None:
            return self._full_mask.copy()
        mask, state_ptr = np.zeros(self._n_actions, np.int8), self._state_ptr
        mask[self.mdp.actions[state_ptr[self._state] : state_ptr[self._state + 1]]] = 1
        return mask


def register_models() -> None:
    """Register ``cesaro/NAME-v0`` for each built-in model, and ``cesaro/mdp-v0`` for any other."""
    entry_point = "cesaro.loading:environment"
    gymnasium.register("cesaro/mdp-v0", entry_point)
    for name in MODELS:
        gymnasium.register(f"cesaro/{name}-v0", entry_point, kwargs={"model": name})
