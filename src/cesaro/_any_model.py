"""Top-level functions take a model, its name or its path. Some take a linear-quadratic system."""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from cesaro.model import MDP

_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result")

_ALSO_FOR_SYSTEMS = "evaluate", "save", "simulate", "solve"


def for_any_model(
    function: Callable[Concatenate[MDP, _Rest], _Result],
) -> Callable[Concatenate[Any, _Rest], _Result]:
    """`function`, which first loads a named model, and hands a system to `cesaro.lq`."""
    takes_systems = function.__name__ in _ALSO_FOR_SYSTEMS

    @wraps(function)
    def call(mdp: Any, *args: _Rest.args, **kwargs: _Rest.kwargs) -> Any:
        if isinstance(mdp, str | os.PathLike) and not (args and isinstance(args[0], MDP)):
            from cesaro import loading

            mdp = loading.load(mdp) if takes_systems else loading.load_mdp(mdp)
        if takes_systems and not isinstance(mdp, MDP):
            from cesaro import lq

            if isinstance(mdp, lq.System):
                return getattr(lq, function.__name__)(mdp, *args, **kwargs)
        return function(mdp, *args, **kwargs)

    call.__module__ = "cesaro"  # Where pickle finds it.
    return cast(Callable[Concatenate[Any, _Rest], _Result], call)
