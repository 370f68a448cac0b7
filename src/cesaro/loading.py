"""`load`: a model from a built-in name, a Gymnasium name or a file."""

import os
import re
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from cesaro import envs, formats
from cesaro._util import options
from cesaro.envs.registry import Numbers, as_typed
from cesaro.errors import ModelError, unknown
from cesaro.model.mdp import MDP, Settings

if TYPE_CHECKING:
    from cesaro.gym import Environment
    from cesaro.lq import System

SHARED_OPTIONS = {
    "start": str,
    "noise": str,
    "deviation": options.Positive,
    "concentration": options.Positive,
    "reward_range": Numbers,
    "name": str,
}
"""The options that every model takes, and how each is read from text."""

_SUFFIX = "|".join(map(re.escape, formats.SUFFIXES))


class Source(NamedTuple):
    """Where a model comes from: a built-in's name, a Gymnasium name or a path, with options."""

    kind: Literal["builtin", "gym", "file"]
    name: str
    options: dict[str, str]


def parse(spec: str | os.PathLike[str]) -> Source:
    """Tell what a model's name refers to, and split off its options, without loading it."""
    text = os.fspath(spec)
    head, _, rest = text.partition(":")
    if not isinstance(spec, str) or (text not in envs.MODELS and os.path.isfile(text)):  # noqa: PTH113
        return Source("file", text, {})
    if head.strip() in envs.MODELS:
        return Source("builtin", *options.split(text))
    if head.strip() == "gym":
        return Source("gym", *options.split(rest))
    # A path may hold colons of its own, so the options start only after its suffix.
    if found := re.fullmatch(f"(.+?({_SUFFIX}))(?::(.*))?", text, re.IGNORECASE | re.DOTALL):
        typed = options.split(f"*{found[2]}:{found[3] or ''}")[1]
        return Source("file", os.path.expanduser(found[1]), typed)  # noqa: PTH111
    if re.fullmatch(r"\w[\w/]*-v\d+", head):
        raise ModelError(f"unknown model {head!r}; for a Gymnasium environment, write gym:{text}")
    if re.search(r"[./\\]", head) or re.match(r"[A-Za-z]:[/\\]", text):
        return Source("file", text, {})
    from cesaro import lq

    if head.strip() in lq.MODELS:
        return Source("builtin", *options.split(text))
    raise unknown("model", head, [*envs.MODELS, *lq.MODELS])


def load(model: Any, **given: Any) -> Any:
    """A model from its name, its file, a transitions table in memory, or a model.

    Options follow a colon, as in ``riverswim:n=25``, ``gym:CliffWalking-v1:goal_reward=10`` or
    ``farm.csv:renormalize=true,start=dry``, or come as keywords, which win. Every model takes
    `start`, `noise`, `deviation`, `concentration`, `reward_range` (typed ``-1/1``) and `name`.
    A file also takes `renormalize`; a table `encoding`; the arrays P and R in a JSON or NPZ
    file `layout`; and a DRN file `reward_model`.

    The result is an `MDP`, or a `lq.System` for the name or the file of one.
    """
    source = parse(model) if isinstance(model, str | os.PathLike) else None
    own = (source.options if source else {}) | given
    if system := _system(source or model, own):
        return system
    shared = {key: own.pop(key) for key in SHARED_OPTIONS if key in own}
    return _with_settings(_open(source, own) if source else _adopt(model, own), shared)


def load_mdp(model: Any, **given: Any) -> MDP:
    """`load`, for what cannot work on a linear-quadratic system."""
    if not isinstance(mdp := load(model, **given), MDP):
        raise ModelError(f"{mdp.name} is a linear-quadratic system, but this needs a finite MDP")
    return mdp


def _system(source: Any, own: dict[str, Any]) -> "System | None":
    """The linear-quadratic system that is meant, if one is. Of the shared options it takes name."""
    if isinstance(source, MDP) or (isinstance(source, Source) and _surely_finite(source)):
        return None  # Without the time that the imports take.
    from cesaro import lq
    from cesaro.lq.files import holds_system

    given = {key: value for key, value in own.items() if key != "name"}
    if isinstance(source, Source) and source.kind == "builtin" and source.name in lq.MODELS:
        source, given = options.call(source.name, lq.MODELS[source.name], given), {}
    elif isinstance(source, Source) and source.kind == "file" and holds_system(Path(source.name)):
        source = lq.read(source.name)
    if not isinstance(source, lq.System):
        return None
    for key in given:
        raise unknown(f"option of {source.name}", key, ["name"])
    return source.replace(name=own["name"]) if "name" in own else source


def _surely_finite(source: Source) -> bool:
    if source.kind == "file":
        return Path(source.name).suffix.lower() not in (".json", ".npz")
    return source.kind == "gym" or source.name in envs.MODELS


def _open(source: Source, own: dict[str, Any]) -> MDP:
    if source.kind == "builtin":
        return envs.MODELS[source.name](**own)
    if source.kind == "gym":
        from cesaro.gym import to_mdp

        return to_mdp(source.name, **own)
    return formats.read(Path(source.name), **own)


def _adopt(model: Any, own: Any) -> MDP:
    if isinstance(model, MDP):
        return model.replace(**own) if own else model
    if hasattr(model, "observation_space"):
        from cesaro.gym import to_mdp

        return to_mdp(model, **own)
    if hasattr(model, "items") or isinstance(model, list):
        from cesaro.formats.transitions_table import from_table

        return from_table(model, own)
    if hasattr(model, "shape"):
        raise ModelError("an array is not a model; cesaro.MDP(P, R) makes one from arrays")
    raise ModelError(f"a model should be a name, a path, a table or an MDP, not {model!r:.60}")


def _with_settings(mdp: MDP, shared: dict[str, Any]) -> MDP:
    """Apply the options that every model takes, and show them in its name."""
    if not shared:
        return mdp
    changes: Any = {
        key: options.check(key, value, SHARED_OPTIONS[key]) if isinstance(value, str) else value
        for key, value in shared.items()
    }
    if isinstance(start := changes.get("start"), str) and start not in (mdp.state_labels or ()):
        if start.isdecimal():
            changes["start"] = int(start)
        elif "/" in start:
            changes["start"] = options.check("start", start, Numbers)
    labelled = isinstance(start, Integral) and str(start) in (mdp.state_labels or ())
    if labelled and mdp.state_number(str(start)) != start:
        raise ModelError(
            f"start={start} may be a state's number or another's label; "
            f"give the label as text, as in start='{start}'"
        )
    shown = ",".join(f"{key}={as_typed(value)}" for key, value in shared.items())
    name = f"{mdp.name}{',' if '=' in mdp.name else ':'}{shown}"
    return mdp.replace(**Settings(name=name) | changes)


def environment(model: Any, render_mode: None = None, **given: Any) -> "Environment":
    """What ``gymnasium.make`` calls for Cesaro's environments: `load`, as an environment."""
    from cesaro.gym import Environment

    if render_mode is not None:
        raise ModelError("Cesaro's environments do not render")
    return Environment(load_mdp(model, **given))
