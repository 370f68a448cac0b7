"""Choosing a file's format by its suffix."""

import re
from pathlib import Path
from types import ModuleType
from typing import Any

from cesaro._util import options
from cesaro._util.files import MAX_ROWS, AnyPath, existing
from cesaro._util.registry import Registry
from cesaro.errors import ModelError, unknown
from cesaro.formats.outcomes import COLUMNS
from cesaro.model.mdp import MDP, Settings

FORMATS: Registry[ModuleType] = Registry(
    "file format",
    dict.fromkeys([".csv", ".tsv", ".txt", ".xlsx", ".xlsm"], "cesaro.formats.transitions_table")
    | {f".{name}": f"cesaro.formats.{name}" for name in ("json", "npz", "drn")},
)
"""The module that reads and writes the files of each suffix."""


def format_of(path: AnyPath) -> ModuleType:
    """The module whose `read` and `write` handle a file."""
    name = Path(path).name.lower()
    if (suffix := Path(name.removesuffix(".gz")).suffix) in (".tra", ".prism", ".nm", ".pm"):
        raise ModelError(
            f"{path} is in a format of PRISM. Convert it to DRN with Storm: "
            "storm --prism MODEL.nm --buildfull --exportbuild model.drn, or for exported matrices, "
            "storm --explicit MODEL.tra MODEL.lab --exportbuild model.drn"
        )
    if suffix not in FORMATS:
        raise ModelError(
            f"{path} is no model file that Cesaro knows: its name should end in "
            f"{', '.join(FORMATS)}. Save a spreadsheet as .xlsx or CSV"
        )
    return FORMATS[suffix]


def read(path: AnyPath, start: Any = None, **given: Any) -> MDP:
    """The model in a file. `cesaro.load` lists the options. Episodes restart from `start`."""
    reader, file = format_of(path).read, existing(path)
    if isinstance(given.get("columns"), str):  # columns=state=a,action=b was split at the comma.
        others = *COLUMNS, "terminal", "duration", "rate", "reward_rate"
        more = [f"{key}={given.pop(key)}" for key in others if key in given]
        given["columns"] = [given["columns"], *more]
    if start is not None and "start" in options.defaults(reader):
        given["start"] = start
    types = options.annotations(reader)
    for key in given.keys() - options.defaults(reader).keys():
        known = [*options.defaults(reader), *Settings.__annotations__]
        raise unknown(f"option of {file.name}", key, known)
    checked = {key: options.check(key, value, types[key]) for key, value in given.items()}
    try:
        mdp: MDP = reader(file, **checked)
    except ModelError as error:
        # MDP's messages give options in Python's syntax, and do not name the file.
        cause = str(error).replace("the option renormalize=True", f"{path}:renormalize=true")
        cause = re.sub(r"pass layout='(\w+)'", lambda it: f"use {path}:layout={it[1]}", cause)
        raise ModelError(cause if cause.startswith(str(file)) else f"{file}: {cause}") from None
    return mdp


def save(mdp: MDP, path: AnyPath) -> None:
    """Write a model in the format of the path's suffix: .csv, .xlsx, .json, .npz or .drn.

    The file appears whole or not at all. JSON and NPZ keep everything. Where a table or DRN
    cannot hold a part of the model, a `LossWarning` says which.
    """
    if not isinstance(mdp, MDP):
        raise ModelError(f"save takes an MDP and then a path, not {type(mdp).__name__} first")
    writer, suffix = format_of(path).write, Path(path).suffix.lower()
    if suffix != ".npz" and (n_rows := len(mdp.outcomes.reward)) > MAX_ROWS:
        raise ModelError(f"{n_rows:,} transitions are too many to read back as text; save as .npz")
    if suffix in (".gz", ".xlsm"):
        raise ModelError(f"cannot write {path}: {suffix} files are only read")
    writer(mdp, Path(path))
