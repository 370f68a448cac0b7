"""`load`: a model from a built-in name, a Gymnasium name, a file or a user's function."""

import os
import re
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, NamedTuple

from cesaro import envs, formats
from cesaro._util import options
from cesaro.envs.registry import as_typed
from cesaro.errors import ModelError, unknown
from cesaro.model.mdp import MDP, Settings
from cesaro.model.penalties import forbid_below
from cesaro.model.variants import negated

SHARED_OPTIONS = {
    "start": str,
    "noise": str,
    "deviation": options.Positive,
    "concentration": options.Positive,
    "reward_range": options.Numbers,
    "forbid_below": options.Finite,
    "negate": bool,
    "name": str,
}
"""The options that every model takes, and how each is read from text."""

_SUFFIX = "|".join(map(re.escape, formats.FORMATS))


class Source(NamedTuple):
    """Where a model comes from, with its options. Code is named ``file.py:function``."""

    kind: Literal["builtin", "gym", "file", "code"]
    name: str
    options: dict[str, str]


def parse(spec: str | os.PathLike[str]) -> Source:
    """Tell what a model's name refers to, and split off its options, without loading it."""
    text = os.fspath(spec)
    head, _, rest = text.partition(":")
    is_data = text not in envs.MODELS and not text.endswith(".py") and os.path.isfile(text)  # noqa: PTH113
    if is_data or not isinstance(spec, str):
        return Source("file", text, {})
    if head.strip() in envs.MODELS:
        return Source("builtin", *options.split(text))
    if head.strip() == "gym":
        return Source("gym", *options.split(rest))
    if found := re.fullmatch(r"([^=]+?\.py)(?::\s*([^\W\d]\w*\s*(?::.*)?))?", text):
        if not found[2]:
            raise ModelError(f"name the function that builds the model too, as in {text}:build")
        function, typed = options.split(found[2])
        return Source("code", f"{os.path.expanduser(found[1])}:{function}", typed)  # noqa: PTH111
    # A path may hold colons of its own, so the options start only after its suffix.
    if found := re.fullmatch(rf"(?is)(.+?({_SUFFIX})(?:\.gz)?)(?::(.*))?", text):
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
    `start`, `noise`, `deviation`, `concentration`, `reward_range` (typed ``-1/1``), `name`,
    `forbid_below`, which rules out the actions that can pay less, and last `negate`, which turns
    costs into rewards. ``file.py:function`` runs that file, and calls the function with the other
    options.

    Every file takes `renormalize`. A table also takes `columns` (your own headings), `encoding` and
    `sheet`; a JSON or NPZ file of the arrays P and R takes `layout`; and a DRN file `reward_model`.

    The result is an `MDP`, or a `lq.System` for the name or the file of one.
    """
    source = parse(model) if isinstance(model, str | os.PathLike) else None
    own = (source.options if source else {}) | given
    shared = {key: own.pop(key) for key in SHARED_OPTIONS if key in own}
    start = shared.get("start")  # Episodes restart there, so tables need it as they are read.
    loaded = _from_source(source, own, start) if source else _from_object(model, own, start)
    if isinstance(loaded, MDP):
        return _with_settings(loaded, shared)
    for key in shared.keys() - {"name"}:
        raise unknown(f"option of {loaded.name}", key, ["name"])
    return loaded.replace(**shared) if shared else loaded


def load_mdp(model: Any, **given: Any) -> MDP:
    """`load`, but refusing a linear-quadratic system."""
    if not isinstance(mdp := load(model, **given), MDP):
        raise ModelError(f"{mdp.name} is a linear-quadratic system, but this needs a finite MDP")
    return mdp


def _from_source(source: Source, own: dict[str, Any], start: Any) -> Any:
    """The MDP or the linear-quadratic system that a name or a path refers to."""
    if source.kind == "gym":
        from cesaro.gym.to_mdp import read_environment

        return read_environment(source.name, start, **own)
    if source.kind == "code":
        return _from_function(source, own)
    if source.kind == "builtin" and source.name in envs.MODELS:
        return envs.MODELS[source.name](**own)
    if source.kind == "builtin" or Path(source.name).suffix.lower() in (".json", ".npz"):
        from cesaro import lq

        if source.kind == "builtin":
            return options.call(source.name, lq.MODELS[source.name], own)
        if lq.files.holds_system(Path(source.name)):
            return _from_object(lq.read(source.name), own)
    return formats.read(Path(source.name), start, **own)


def _from_function(source: Source, own: dict[str, Any]) -> Any:
    """The model that a user's function returns. An MDP with no name takes the function's."""
    from cesaro.learners import specs

    typed = {key: it for key, it in own.items() if source.options.get(key) is it}
    given = {key: it for key, it in own.items() if key not in typed}
    model = _from_object(specs.make(options.join(source.name, typed), given), {})
    if isinstance(model, MDP) and model.name == "mdp":
        shown = {key: as_typed(it) for key, it in own.items()}
        return model.replace(name=options.join(source.name.rpartition(":")[2], shown))
    return model


def _from_object(model: Any, own: Any, start: Any = None) -> Any:
    """The MDP of an environment or a table, or else the given model itself."""
    if isinstance(model, MDP):
        return model.replace(**own) if own else model
    from cesaro import lq

    if isinstance(model, lq.System):
        for key in own:
            raise unknown(f"option of {model.name}", key, ["name"])
        return model
    if hasattr(model, "observation_space"):
        from cesaro.gym.to_mdp import read_environment

        return read_environment(model, start, **own)
    if isinstance(model, list) or any(hasattr(model, it) for it in ("items", "__arrow_c_stream__")):
        from cesaro.formats.transitions_table import from_table

        columns = own.pop("columns", None)
        return from_table(model, own | {"start": start}, columns=columns)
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
    start = changes.get("start")
    names = mdp.state_names
    labelled = isinstance(start, Integral) and names and not names.typed and str(start) in names
    if labelled and mdp.state_number(str(start)) != start:
        raise ModelError(
            f"start={start} may be a state's number or another's label; "
            f"give the label as text, as in start='{start}'"
        )
    shown = ",".join(f"{key}={as_typed(value)}" for key, value in shared.items())
    name = f"{mdp.name}{',' if '=' in mdp.name else ':'}{shown}"
    if "forbid_below" in changes:
        mdp = forbid_below(mdp, options.check("forbid_below", changes.pop("forbid_below"), float))
    negate = options.check("negate", changes.pop("negate", False), bool)
    mdp = mdp.replace(**Settings(name=name) | changes)
    return negated(mdp) if negate else mdp


def environment(model: Any, render_mode: None = None, **given: Any) -> Any:
    """What ``gymnasium.make`` calls for Cesaro's environments: `load`, as an environment."""
    from cesaro.gym import Environment

    if render_mode is not None:
        raise ModelError("Cesaro's environments do not render")
    return Environment(load_mdp(model, **given))
