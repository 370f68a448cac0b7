"""The command ``cesaro list``."""

import inspect
import json
import shutil
import textwrap
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from cesaro.errors import ModelError, unknown

_Catalogue = Mapping[str, Callable[..., Any]]
_FOOTER = """\
Options follow a colon: riverswim:n=25,noise=bernoulli or psrl:alpha=1.
Every MDP takes start, noise, deviation, concentration, reward_range (as in -1/1), forbid_below,
negate and name.
A model may also be a file (.csv, .json, .npz, .drn) or gym:NAME, as in gym:Taxi-v4.
A learner may also be a class of your own: file.py:Class or module:Class.
For what the options mean, run: cesaro list NAME"""


def _models() -> _Catalogue:
    from cesaro.envs import MODELS

    return dict(sorted(MODELS.items()))


def _learners() -> _Catalogue:
    from cesaro.learners import LEARNERS

    classes = {}
    for name in LEARNERS.all_names():
        try:
            classes[name] = LEARNERS.look_up(name)
        except ModelError as error:  # One broken package must not hide the other learners.
            typer.echo(f"cesaro: {error}", err=True)
    return classes


def _systems() -> _Catalogue:
    from cesaro.lq import MODELS

    return MODELS


def _controllers() -> _Catalogue:
    from cesaro.lq import LEARNERS

    return LEARNERS


_SECTIONS: dict[str, Callable[[], _Catalogue]] = {
    "models": _models,
    "learners": _learners,
    "systems": _systems,
    "controllers": _controllers,
}


def listing(
    name: Annotated[
        str | None,
        typer.Argument(
            help="A model or learner to explain, or a section to list: "
            "models, learners, systems or controllers."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the built-in models and the built-in or installed learners, with their options."""
    whole = name is None or name in _SECTIONS
    sections = (
        {title: build() for title, build in _SECTIONS.items() if name in (None, title)}
        if whole
        else _find(str(name))
    )
    entries = {
        title: {key: _describe(target, whole) for key, target in catalogue.items()}
        for title, catalogue in sections.items()
    }
    if as_json:
        typer.echo(json.dumps(entries, indent=2, default=str))
        return
    for title, section in entries.items():
        if whole:
            typer.echo(title.capitalize())
        for key, entry in section.items():
            typer.echo(_row(key, entry) if whole else _page(key, entry))
        if whole:
            typer.echo()
    if whole:
        typer.echo(_FOOTER)


def _find(name: str) -> dict[str, _Catalogue]:
    known = list(_SECTIONS)
    for title, build in _SECTIONS.items():
        if name in (catalogue := build()):
            return {title: {name: catalogue[name]}}
        known.extend(catalogue)
    raise unknown("model or learner", name, known)


def _describe(target: Callable[..., Any], brief: bool) -> dict[str, Any]:
    from cesaro._util.options import defaults

    text = inspect.getdoc(target) or ""
    summary = " ".join(text.partition("\n\n")[0].split())
    return {"description": summary if brief else text, "options": defaults(target)}


def _options(entry: dict[str, Any]) -> str:
    """Each option as ``key=default``, or as ``key`` alone if its default is None."""
    return ", ".join(
        key
        if value is None
        else f"{key}={str(value).lower() if isinstance(value, bool) else value}"
        for key, value in entry["options"].items()
    )


def _row(name: str, entry: dict[str, Any]) -> str:
    width = max(min(shutil.get_terminal_size().columns, 120) - 18, 30)
    lines = textwrap.wrap(entry["description"].replace("`", ""), width)
    if entry["options"]:
        lines += textwrap.wrap(f"[{_options(entry)}]", width)
    return f"  {name:<15} " + f"\n{'':18}".join(lines)


def _page(name: str, entry: dict[str, Any]) -> str:
    return (
        f"{name}: {entry['description'].replace('`', '')}\n\nOptions: {_options(entry) or 'none'}"
    )


def register(app: typer.Typer) -> None:
    """Add this module's commands."""
    app.command("list")(listing)
