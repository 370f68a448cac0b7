"""Digests of source files, and the rule that tells a user's modules from libraries.

The unit is a top-level module or package, with all of its files. A user's files are digested as
syntax trees, so comments do not count, and the units that they import are included. An installed
package is digested byte by byte, since it can be reinstalled under the same version. The large
libraries that Cesaro itself needs are known by their versions.
"""

import ast
import hashlib
import importlib.util
import os
import sys
import sysconfig
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

Origin = Literal["user", "installed", "versioned", "trusted"]
"""Where a unit comes from. Python's own modules and Cesaro's are *trusted*, and not digested."""

_VERSIONED = {"numpy", "scipy", "numba", "pandas", "matplotlib", "pyarrow", "pydantic"}
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_SKIPPED_FOLDERS = {"__pycache__", *_INSTALL_FOLDERS}
_CODE_SUFFIXES = (".py", ".so", ".pyd")
_MAX_USER_FILES = 5000
_MAX_READ_BYTES = 2**24
_SETTLING_SECONDS = 3

_Content = TypeVar("_Content")


class Untraceable(Exception):
    """Something that a learner depends on cannot be digested. The message names it."""


def digest(content: object) -> str:
    """A short hexadecimal digest of plain values."""
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:20]


def _cached_by_status(read: Callable[[Path], _Content]) -> Callable[[Path], _Content]:
    """Remember what was read from a file until its status changes.

    A file that has just changed is always read, since a second change could get the same time.
    """
    cached = lru_cache(maxsize=2**16)(lambda file, *status: read(file))

    def read_if_changed(file: Path) -> _Content:
        status = file.stat()
        if time.time() - max(status.st_mtime, status.st_ctime) < _SETTLING_SECONDS:
            return read(file)
        return cached(file, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    return read_if_changed


@_cached_by_status
def file_digest(file: Path) -> str:
    """A digest of a file's bytes or, if it is large, of its size and time of modification."""
    if (status := file.stat()).st_size > _MAX_READ_BYTES:
        return digest((status.st_size, status.st_mtime_ns))
    return hashlib.sha256(file.read_bytes()).hexdigest()


@_cached_by_status
def _parsed(file: Path) -> tuple[str, set[str]]:
    """The digest of a file's syntax tree, and the units that it imports anywhere."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # A binary module, or an unfinished file.
        return file_digest(file), set()
    imported = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            imported.add(node.module)
    return digest(ast.dump(tree)), {name.partition(".")[0] for name in imported}


def locations(unit: str) -> tuple[str, ...]:
    """The file or the folders of a top-level module, found without importing it."""
    if unit in sys.modules:
        found = getattr(sys.modules[unit], "__dict__", {})
        folders, file = found.get("__path__"), found.get("__file__")
    else:
        spec = importlib.util.find_spec(unit) if unit.isidentifier() else None
        folders = spec and spec.submodule_search_locations
        file = spec.origin if spec and spec.has_location else None
    return tuple(folders or ([file] if isinstance(file, str) else []))


def origin(module: str) -> Origin:
    """Where the module of this name comes from."""
    unit = module.partition(".")[0]
    return _origin(unit, locations(unit))


@cache
def _origin(unit: str, places: tuple[str, ...]) -> Origin:
    if unit in ("cesaro", *_VERSIONED):
        return "trusted" if unit == "cesaro" else "versioned"
    standard = unit in sys.stdlib_module_names
    if unit == "__main__" or not places:
        return "trusted" if standard and unit != "__main__" else "user"
    place = Path(places[0])
    if _INSTALL_FOLDERS & {*place.parts} or unit in _installed_in(place.parent):
        return "installed"
    pythons = sys.base_prefix if standard else sysconfig.get_path("stdlib")
    return "trusted" if place.is_relative_to(pythons) else "user"


@cache
def _installed_in(folder: Path) -> set[str]:
    """The units that an installer has recorded in a folder, as ``pip install --target`` does."""
    records = (file.read_text("utf-8", "replace") for file in folder.glob("*.dist-info/RECORD"))
    return {line.split("/")[0].split(".")[0] for text in records for line in text.splitlines()}


def is_users(namespace: Mapping[str, Any]) -> bool:
    """Whether these are the globals of a user's module, a script, a notebook or an ``exec``."""
    name = namespace.get("__name__")
    if not isinstance(name, str) or getattr(sys.modules.get(name), "__dict__", 0) is not namespace:
        return True
    return origin(name) == "user"


def is_users_folder(folder: Path) -> bool:
    """Whether a folder on the module search path belongs neither to Python nor to an installer."""
    prefix = Path(sys.base_prefix)
    pythons = {prefix, prefix / "DLLs", Path(sysconfig.get_path("scripts"))}
    is_pythons = folder in pythons or folder.is_relative_to(sysconfig.get_path("stdlib"))
    return folder.is_dir() and not is_pythons and not _INSTALL_FOLDERS & {*folder.parts}


def _files(places: Iterable[str], suffixes: str | tuple[str, ...]) -> Iterator[tuple[str, Path]]:
    """The files with these suffixes in some files or folders, each after its relative name."""
    for place in map(Path.absolute, map(Path, places)):
        if place.is_file():
            yield place.name, place
        elif not place.is_dir() and place.suffix != ".py":
            raise Untraceable(f"the code in {place}, which is not an ordinary file")
        visited = set()
        for folder, folders, names in os.walk(place, followlinks=True):
            is_new = (real := os.path.realpath(folder)) not in visited
            visited.add(real)
            kept = (it for it in folders if it[0] != "." and it not in _SKIPPED_FOLDERS)
            folders[:] = sorted(kept) if is_new else []
            for file in (Path(folder, name) for name in sorted(names) if name.endswith(suffixes)):
                if file.is_file():
                    yield file.relative_to(place).as_posix(), file


def python_digest(places: Iterable[str]) -> str:
    """A digest of the Python files in some files or folders, which is the same on every system."""
    total = hashlib.sha256()
    for name, file in _files(places, ".py"):
        total.update(name.encode(errors="replace") + file.read_bytes().replace(b"\r\n", b"\n"))
    return total.hexdigest()[:20]


class Sources:
    """The source files as they are at the start of a study. Each is read once."""

    def __init__(self) -> None:
        self._unit, self._users = cache(self._read_unit), cache(self._read_users)

    def digests(self, units: Iterable[str], places: Iterable[str]) -> list[str]:
        """The digests of these units, of a user's files or folders, and of all that they import."""
        found = [self._users((place,)) for place in places]
        visited = set()
        waiting = [*units, *(unit for _, imported in found for unit in imported)]
        while waiting:
            if (unit := waiting.pop()) not in visited and unit != "__main__":
                visited.add(unit)
                found.append(self._unit(unit))
                waiting += found[-1][1]
        return sorted({own for own, _ in found} - {""})

    def _read_unit(self, unit: str) -> tuple[str, set[str]]:
        places, kind = locations(unit), origin(unit)
        if kind == "user":
            return self._users(places)
        if kind == "installed":
            return digest([(name, file_digest(it)) for name, it in _files(places, "")]), set()
        if kind == "versioned" and places:
            from importlib.metadata import version

            return f"{unit} {version(unit)}", set()
        return "", set()

    def _read_users(self, places: tuple[str, ...]) -> tuple[str, set[str]]:
        """The digest of a user's files, and the units that they import anywhere."""
        files = list(islice(_files(places, _CODE_SUFFIXES), _MAX_USER_FILES + 1))
        if len(files) > _MAX_USER_FILES:
            raise Untraceable(f"the code in {places[0]}, which has over {_MAX_USER_FILES:,} files")
        parsed = [(name, *_parsed(file)) for name, file in files]
        imported = {unit for _, _, units in parsed for unit in units}
        return digest([it[:2] for it in parsed]) if files else "", imported
