"""Telling whether two learners are the same, from one process to the next.

A user's code is known by what it compiles to, with the functions, classes and constants that it
refers to. That works in a notebook, where there is no source file, and ignores comments.
"""

import dis
import hashlib
import importlib.util
import math
import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

import cesaro

_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, type(...))


def _is_installed(file: str) -> bool:
    return file.startswith(_library_folders(tuple(map(str, sys.path))))


@cache
def _library_folders(search_path: tuple[str, ...]) -> tuple[str, ...]:
    """Python's, Cesaro's, and each that packages were installed in, as a cluster has many."""
    stocked = [folder for folder in search_path if folder and any(Path(folder).glob("*.dist-info"))]
    folders = [sysconfig.get_path("stdlib"), str(Path(cesaro.__file__).parent), *stocked]
    return tuple(f"{Path(folder).absolute()}{os.sep}" for folder in folders)


def is_users(module: ModuleType) -> bool:
    """Whether a module is Python source that is neither Cesaro's nor an installed package's."""
    file = vars(module).get("__file__")
    return isinstance(file, str) and file.endswith(".py") and not _is_installed(file)


def code_of(learner: object) -> str:
    """A learner's stated revision if its own class has one, and otherwise a digest of its code."""
    kind = type(learner)
    revisions = {it: vars(it).get("revision") for it in kind.__mro__}
    if revisions[kind] is None:
        return f"code {_Digest(kind).of(kind)}"
    if kind.__module__.startswith("cesaro."):
        return f"revision {revisions[kind]}"
    stated = [f"{own} of {it.__name__}" for it, own in revisions.items() if own is not None]
    return f"revision {', '.join(stated)}"


def attributes_of(learner: object) -> dict[str, Any]:
    """A learner's instance attributes, as JSON."""
    state: Any = object.__getstate__(learner)
    parts = state if isinstance(state, tuple) else [state]  # With slots, there are two.
    return {name: as_json(it, learner) for part in parts for name, it in (part or {}).items()}


def as_json(value: Any, learner: object) -> Any:
    """A value itself if JSON can hold it, and otherwise its type and a digest."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) is float and not math.isfinite(value):
        return str(value)
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple) and len(value) <= 100:
        return [as_json(item, learner) for item in value]
    return f"{type(value).__name__} {_Digest(type(learner)).of(value)}"


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


class _Digest:
    """Walks all that a value is made of, stopping at libraries, which go by name and version."""

    def __init__(self, learner: type) -> None:
        self._package = learner.__module__.partition(".")[0]
        self._seen: dict[int, tuple[object, str]] = {}

    def of(self, value: Any) -> str:
        if type(value) in _ATOMS:
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "cycle"  # Keeping the value keeps its id from reuse.
            parts = ",".join(map(self.of, self._parts(value)))
            self._seen[id(value)] = value, hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]
        return self._seen[id(value)][1]

    def _is_library(self, name: str | None) -> bool:
        if name not in sys.modules or name == "__main__":
            return False
        own = name.partition(".")[0] == self._package != "cesaro"
        return not own and not is_users(sys.modules[name])

    def _parts(self, value: Any) -> list[Any]:
        if type(value) in (list, tuple):
            return [type(value).__name__, *value]
        if isinstance(value, set | frozenset):
            return ["set", *sorted(map(self.of, value))]
        if type(value) in (dict, MappingProxyType):
            return ["dict", *value.items()]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()]
        if isinstance(value, ModuleType):
            return [value.__name__]
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        if "__wrapped__" in dir(value):  # Static and class methods, caches and Numba kernels.
            return [type(value).__name__, value.__wrapped__]
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:  # Such as an open file or a lock, which decides no number.
            return [type(value).__name__]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _named(self, value: Any) -> list[Any]:
        package = value.__module__.partition(".")[0]
        version = None if package == "cesaro" else vars(sys.modules[package]).get("__version__")
        return [package, value.__qualname__, str(version), vars(value).get("revision")]

    def _class(self, kind: type) -> list[Any]:
        if self._is_library(kind.__module__):
            return self._named(kind)
        members = {
            name: member
            for name, member in sorted(vars(kind).items())
            if not name.startswith("__") or not name.endswith("__") or callable(member)
        }
        return [kind.__name__, kind.__bases__, members]

    def _function(self, function: FunctionType) -> list[Any]:
        enclosed = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is still empty.
                enclosed.append(cell.cell_contents)
        if self._is_library(function.__globals__.get("__name__")):
            return [function.__qualname__, function.__module__, enclosed]
        code, defaults = function.__code__, (function.__defaults__, function.__kwdefaults__)
        return [code, defaults, enclosed, *self._references(code, function.__globals__)]

    def _references(self, code: CodeType, scope: Mapping[str, Any]) -> Iterator[Any]:
        """The globals that code reads, the parts of users' modules that it names, its imports."""
        steps = [step for part in _codes(code) for step in dis.get_instructions(part)]
        names = sorted({name for part in _codes(code) for name in part.co_names})
        read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        found = [scope[name] for name in names if name in read and name in scope]
        modules = set()
        for value in found:  # The list grows as modules are opened.
            yield value
            if isinstance(value, ModuleType) and value not in modules:
                modules.add(value)
                if not self._is_library(value.__name__):
                    found += [vars(value)[name] for name in names if name in vars(value)]
        for name in sorted({step.argval for step in steps if step.opname == "IMPORT_NAME"}):
            with suppress(ImportError, ValueError):
                spec = importlib.util.find_spec(name)
                if spec and spec.origin and spec.has_location and not _is_installed(spec.origin):
                    yield Path(spec.origin).read_bytes()
