"""Gymnasium, both ways. Importing this package registers Cesaro's models with it."""

from cesaro.errors import import_extra

import_extra("gymnasium", "gym")

from cesaro.gym.environment import Environment, register_models  # noqa: E402
from cesaro.gym.play import Played, play  # noqa: E402
from cesaro.gym.to_mdp import to_mdp  # noqa: E402

register_models()

__all__ = ["Environment", "Played", "play", "to_mdp"]
