"""Making a Gymnasium environment from a name, with options that may have been typed as text."""

import inspect
import json
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from cesaro._util import options
from cesaro.errors import ModelError, unknown

AnyEnv = gymnasium.Env[Any, Any]


@contextmanager
def opened(env: str | AnyEnv, given: Mapping[str, Any]) -> Iterator[AnyEnv]:
    """The caller's environment as it is, or one that is made from its name and then closed."""
    if isinstance(env, str):
        with closing(_make(env.removeprefix("gym:"), given)) as made:
            yield made
    elif not isinstance(env, gymnasium.Env):
        raise ModelError(f"expected a Gymnasium environment or its name, not {type(env).__name__}")
    elif given:
        raise ModelError(f"the option {next(iter(given))!r} goes with an environment's name")
    else:
        yield env


def _make(name: str, given: Mapping[str, Any]) -> AnyEnv:
    if name not in gymnasium.registry:
        raise unknown("Gymnasium environment", name, gymnasium.registry)
    try:
        entry: Any = gymnasium.registry[name].entry_point
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        parameters = inspect.signature(creator).parameters
        keywords = {key: _convert(name, parameters, key, value) for key, value in given.items()}
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return gymnasium.make(name, **keywords)
    except ModelError:
        raise
    except Exception as error:  # A constructor may raise anything at an option that it dislikes.
        raise ModelError(f"Gymnasium cannot make {name}: {error!r:.300}") from error


def _convert(name: str, parameters: Mapping[str, inspect.Parameter], key: str, value: Any) -> Any:
    """Convert an option's text to the type of its default, since the text "false" is truthy."""
    open_ended = any(it.kind is it.VAR_KEYWORD for it in parameters.values())
    if key not in parameters and key != "max_episode_steps" and not open_ended:
        raise unknown(f"option of {name}", key, [*parameters, "goal_reward"])
    if not isinstance(value, str):
        return value
    kind = type(parameters[key].default) if key in parameters else None
    if kind in (bool, str):
        return options.check(f"{name}'s {key}", value, kind)
    if kind in (int, float):
        return options.check(f"{name}'s {key}", _literal(value), int | options.Finite)
    return [_literal(part) for part in value.split("/")] if "/" in value else _literal(value)


def _literal(text: str) -> Any:
    try:
        return json.loads(text.lower())
    except ValueError:
        return text
