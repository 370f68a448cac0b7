"""Systems as JSON or NPZ files, with one key for each matrix."""

import json
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from cesaro._util import options
from cesaro._util.files import AnyPath, existing, read_text, replacing
from cesaro.errors import ModelError, unknown
from cesaro.formats.header import check_version, parse_object
from cesaro.formats.npz import unpack
from cesaro.lq.planning import checked
from cesaro.lq.system import System

FORMAT, VERSION = "cesaro-lq", 1

_REQUIRED = ("A", "B", "Q", "R")
_MATRICES = (*_REQUIRED, "W", "N", "controller")
_DISTINGUISHING_KEYS = ("A", "B", "P", "transitions")


def holds_system(path: Path) -> bool:
    """Whether the keys of a model file are those of a system, and not of an MDP."""
    if path.suffix.lower() not in (".json", ".npz"):
        return False
    if _is_archive(path):
        try:
            with zipfile.ZipFile(existing(path)) as archive:
                keys = {name.removesuffix(".npy") for name in archive.namelist()}
        except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
            return False  # The reader of archives says what is wrong with it.
    else:
        content = existing(path).read_bytes()
        keys = {key for key in _DISTINGUISHING_KEYS if re.search(rf'"{key}"\s*:'.encode(), content)}
    return bool(keys & {"A", "B"}) and not keys & {"P", "transitions", "indptr"}


def read(path: AnyPath) -> System:
    """The system in a .json or .npz file. Without a name, it takes the file's."""
    file = existing(path)
    try:
        content: dict[str, Any] = (
            unpack(file) if _is_archive(file) else parse_object(read_text(file))
        )
        header: dict[str, Any] = {
            key: np.asarray(content.pop(key), object).tolist()
            for key in ("format", "version", "name")
            if key in content
        }
        check_version(header, FORMAT, VERSION)
        for key in content.keys() - _MATRICES:
            raise unknown("key", key, [*_MATRICES, "name"])
        if missing := [key for key in _REQUIRED if key not in content]:
            raise ModelError(f"a system needs A, B, Q and R, and {missing[0]} is missing")
        return System(**content, name=options.check("name", header.get("name", file.stem), str))
    except ModelError as error:
        cause = str(error)
        raise ModelError(cause if cause.startswith(str(file)) else f"{file}: {cause}") from None


def save(system: System, path: AnyPath) -> None:
    """Write a system to a .json or .npz file, whole or not at all."""
    content: dict[str, Any] = {"format": FORMAT, "version": VERSION, "name": checked(system).name}
    content |= {key: it.tolist() for key in _MATRICES if (it := getattr(system, key)) is not None}
    archive = _is_archive(Path(path))
    with replacing(path) as file:
        if archive:
            np.savez(file, **content)
        else:
            lines = (f'  "{key}": {json.dumps(value)}' for key, value in content.items())
            file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())


def _is_archive(path: Path) -> bool:
    if path.suffix.lower() not in (".json", ".npz"):
        raise ModelError(f"a system is kept in a .json or .npz file, not in {path}")
    return path.suffix.lower() == ".npz"
