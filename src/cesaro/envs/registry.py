"""The registry of built-in models, and the decorator that adds a builder to it."""

import inspect
import zlib
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import numpy as np

from cesaro._util import options
from cesaro._util.registry import Registry
from cesaro.errors import unknown
from cesaro.model.mdp import MDP, Settings

MODELS: Registry[Callable[..., MDP]] = Registry("model")
"""The builder of each built-in model, by the name that `cesaro.load` knows."""

_Options = ParamSpec("_Options")


def builtin(builder: Callable[_Options, MDP]) -> Callable[_Options, MDP]:
    """Register a builder, check its options against their annotations, and name its models."""
    name = builder.__name__.replace("_", "-")
    signature = inspect.signature(builder)

    @wraps(builder)
    def build(*args: _Options.args, **kwargs: _Options.kwargs) -> MDP:
        given = signature.bind(*args, **kwargs).arguments
        settings = given.pop("settings", {})
        types, defaults = options.annotations(builder), options.defaults(builder)
        for key in settings.keys() - Settings.__annotations__.keys():
            raise unknown(f"option of {name}", key, [*defaults, *Settings.__annotations__])
        checked = {
            key: options.check(f"{name}'s {key}", it, types[key]) for key, it in given.items()
        }
        shown = {key: as_typed(it) for key, it in checked.items() if it != defaults[key]}
        keywords: Any = {"name": options.join(name, shown)} | settings | checked
        return builder(**keywords)  # type: ignore[call-arg]

    MODELS[name] = build
    return build


def as_typed(value: object) -> str:
    """An option's value as text, for a model's name. A long value is cut and gets a checksum."""
    if isinstance(value, list | tuple | np.ndarray):
        value = "/".join(map(str, np.asarray(value, object).flat))
    text = "/".join(part.strip() for part in str(value).strip().splitlines())
    return text if len(text) <= 40 else f"{text[:24]}~{zlib.crc32(text.encode()):08x}"
