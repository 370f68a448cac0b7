"""A digest of everything that an object reaches in memory, which is the same in every process.

A user's function is digested by its bytecode, defaults, closure and attributes, and the globals
that it reads; a user's class or module by all of its members; and data by what `pickle` would
save. A library's functions and classes are digested by name. What fits none of these rules raises
`Untraceable`.
"""

import builtins
import copyreg
import hashlib
import importlib.util
import io
import os
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import FunctionType, GetSetDescriptorType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from cesaro.experiments._fingerprint import sources
from cesaro.experiments._fingerprint.bytecode import summarize

_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, type(...))
_STATELESS = (type(threading.Lock()), type(threading.RLock()), GetSetDescriptorType)
_HEAP_TYPE = 1 << 9

# Members of classes and modules that hold only names, places, line numbers or caches.
_IGNORED = {
    *("__name__", "__module__", "__package__", "__file__", "__cached__", "__path__", "__spec__"),
    *("__loader__", "__builtins__", "__doc__", "__dict__", "__weakref__", "__warningregistry__"),
    *("__firstlineno__", "__slotnames__", "__signature__", "_abc_impl", "__annotations__"),
    *("__annotate__", "__annotate_func__", "__annotations_cache__", "__conditional_annotations__"),
    *("__pydantic_core_schema__", "__pydantic_validator__", "__pydantic_serializer__"),
    *("__pydantic_parent_namespace__", "__pydantic_setattr_handlers__"),
}
_READ_ANY_GLOBAL = {"globals", "eval", "exec"}
_REACH_ANY_GLOBAL = {"__globals__", "f_globals", "modules", "getmodule"}

_frozen_globals: "weakref.WeakKeyDictionary[Any, object]" = weakref.WeakKeyDictionary()


class ObjectGraph:
    """Digests objects, and notes on the way what else they depend on.

    Args:
        followed: Installed packages whose objects are followed as if they were the user's.

    Attributes:
        has_users_code: Whether any function or class of the user's was met.
        units: The top-level modules and packages that were met.
        files: The files of the user's modules that were met, apart from the main script.
        folders: The folders of those files and of the script.
        names: The names of globals, attributes and library objects that the user's code uses.
        texts: The strings that were met, some of which may name a file or a variable.
        imported: The user's modules that are imported only while a run is under way, by name.
        dynamic: The functions that can read any of their globals.
    """

    def __init__(self, followed: Iterable[str] = ()) -> None:
        self.has_users_code = False
        self.units: set[str] = set()
        self.files: set[str] = set()
        self.folders: set[Path] = set()
        self.names: set[str] = set()
        self.texts: set[str] = set()
        self.imported: dict[str, ModuleType] = {}
        self.dynamic: list[FunctionType] = []
        self._followed = set(followed)
        self._seen: dict[int, tuple[object, str]] = {}
        self._globals_of: dict[str, dict[int, str]] = {}

    def digest(self, value: Any) -> str:
        """The digest of a value and of all that it reaches."""
        if type(value) is str:
            self.texts.add(value)
        if type(value) in _ATOMS:
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "cycle"  # Keeping the value keeps its id from reuse.
            parts = list(map(self.digest, self._parts(value)))
            self._seen[id(value)] = value, sources.digest(parts)
        return self._seen[id(value)][1]

    def load(self, name: str) -> ModuleType | None:
        """Import a module that a run may import, if it is the user's. Note its unit in any case."""
        unit = name.partition(".")[0]
        if not sources.locations(unit):
            return None
        self.units.add(unit)
        if sources.origin(unit) == "user" or unit in self._followed:
            with suppress(Exception, SystemExit):  # The run will report it, if it gets that far.
                module = importlib.import_module(name)
                while name and sources.origin(unit) == "user":
                    self.imported[name], name = sys.modules[name], name.rpartition(".")[0]
                return module
        return None

    def _parts(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        if kind in (list, tuple):
            return [kind.__name__, *value]
        if kind in (set, frozenset):
            return ["set", *sorted(map(self.digest, value))]
        if kind in (dict, MappingProxyType):
            return ["dict", *value.items()]
        if (kind is np.ndarray or issubclass(kind, np.generic)) and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()]
        if issubclass(kind, ModuleType):
            return self._module(value)
        if name := self._library_name(value):
            return [name, *(self._patches(value) if issubclass(kind, type) else ())]
        if kind is FunctionType:
            return self._function(value)
        if issubclass(kind, type):
            self.has_users_code = True
            if module := sys.modules.get(value.__module__):
                self._is_followed(vars(module))
            return [value.__name__, kind, value.__bases__, members(vars(value))]
        return self._instance(value)

    def _is_followed(self, namespace: Mapping[str, Any]) -> bool:
        """Whether to follow the objects of the module with these globals. Notes its source."""
        name, file = str(namespace.get("__name__")), namespace.get("__file__")
        unit, is_users = name.partition(".")[0], sources.is_users(namespace)
        if not is_users or namespace.get("__package__"):
            self.units.add(unit)
        if is_users and isinstance(file, str):
            self.folders.add(Path(file).absolute().parent)
            self.files.update([file] * (name != "__main__"))
        return is_users or unit in self._followed

    def _module(self, module: ModuleType) -> list[Any]:
        return [members(vars(module))] if self._is_followed(vars(module)) else [module.__name__]

    def _library_name(self, value: Any) -> str | None:
        """The name of a library's function, class or global object, or None for anything else."""
        named = isinstance(value, type | FunctionType) or type(value).__module__[:6] == "numba."
        home = getattr(value if named else type(value), "__module__", None)
        if home not in sys.modules or self._is_followed(vars(sys.modules[home])):
            return None
        if not named:
            if home not in self._globals_of:
                items = list(vars(sys.modules[home]).items())
                self._globals_of[home] = {id(it): key for key, it in items if key != "_"}
            name = self._globals_of[home].get(id(value))
        else:
            name = getattr(value, "__qualname__", "")
            found: object = sys.modules[home]
            for part in name.split("."):
                found = getattr(found, part, None)
            is_built_in = isinstance(value, type) and not value.__flags__ & _HEAP_TYPE
            name = name if found is value or is_built_in else None
        self.names.update([name] if name else [])
        return name and f"{home}.{name}"

    def _patches(self, kind: type) -> list[Any]:
        """The revisions of a library's class and its bases, and a user's methods set on them."""
        return [
            (name, member)
            for base in kind.__mro__
            for name, member in sorted(vars(base).items())
            if (name == "revision" and type(member) in _ATOMS) or _is_users_function(member)
        ]

    def _function(self, function: FunctionType) -> Iterator[Any]:
        yield from (function.__defaults__, function.__kwdefaults__, members(vars(function)))
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is still empty.
                yield cell.cell_contents
        if not self._is_followed(scope := function.__globals__):
            yield from (scope["__name__"], function.__code__.co_qualname)
            return
        code, self.has_users_code = summarize(function.__code__), True
        self.names |= code.names
        read = {name: scope[name] for name in sorted(code.globals - _IGNORED) if name in scope}
        yield from (code.operations.encode(), code.constants, read)
        if code.globals & _READ_ANY_GLOBAL or code.names & _REACH_ANY_GLOBAL:
            self.dynamic.append(function)
            yield members(scope)
        for module in [builtins, *(it for it in read.values() if type(it) is ModuleType)]:
            # A constant or a function of a library may have been replaced.
            items = ((name, vars(module).get(name)) for name in sorted(code.names - _IGNORED))
            yield [it for it in items if type(it[1]) in _ATOMS[1:] or _is_users_function(it[1])]
        for name in sorted(code.imports):
            with suppress(ImportError):
                yield self.load(importlib.util.resolve_name(name, scope.get("__package__")))

    def _instance(self, value: Any) -> list[Any]:
        kind = type(value)
        if isinstance(value, _STATELESS):
            return [kind.__name__]
        if kind is MethodType:
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [kind, value.fget, value.fset]
        if isinstance(value, staticmethod | classmethod):
            return [kind, value.__func__]
        if isinstance(value, weakref.ref):
            return [value()]
        if isinstance(value, os.PathLike) and kind.__module__.startswith("pathlib"):
            return [os.fspath(value)]
        if isinstance(value, io.IOBase) and not isinstance(value, io.StringIO | io.BytesIO):
            return [str(getattr(value, "name", "")) * ("r" in str(getattr(value, "mode", "")))]
        if kind.__module__.startswith("numba.") and hasattr(value, "__wrapped__"):
            if hasattr(value, "overloads"):
                self._check_frozen_globals(value)
            signatures = [] if getattr(value, "_can_compile", True) else value.nopython_signatures
            return [value.__wrapped__, getattr(value, "targetoptions", 0), str(signatures)]
        try:
            reducer = copyreg.dispatch_table.get(kind, lambda it: it.__reduce_ex__(4))
            reduced: Any = reducer(value)
        except Exception:
            raise sources.Untraceable(
                f"an object of type {kind.__name__}, which cannot be digested"
            ) from None
        if isinstance(reduced, str):  # Such as a built-in function, or a cache around a user's.
            home = str(getattr(value, "__module__", ""))
            if home in sys.modules:
                self._is_followed(vars(sys.modules[home]))
            self.names.add(reduced)
            return [kind, home, reduced, members(getattr(value, "__dict__", {}))]
        parts = [list(part) if isinstance(part, Iterator) else part for part in reduced]
        # A user's own __getstate__ may leave out attributes that matter.
        return [*parts, kind, *([] if self._library_name(kind) else [object.__getstate__(value)])]

    def _check_frozen_globals(self, kernel: Any) -> None:
        """Numba fixes a kernel's globals when it compiles, so later values do not describe it."""
        scope = kernel.py_func.__globals__
        read = {name: scope.get(name) for name in summarize(kernel.py_func.__code__).globals}
        now = {
            name: id(it) if callable(it) else self.digest(it)
            for name, it in read.items()
            if not isinstance(it, ModuleType)
        }
        if kernel.overloads and _frozen_globals.get(kernel, now) != now:
            raise sources.Untraceable(
                f"the kernel {kernel.__name__}, which was compiled with earlier values of its "
                "globals and should be defined again"
            )
        _frozen_globals[kernel] = now


def members(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """The members of a class or a module that can affect what it computes, sorted by name."""
    return {name: namespace[name] for name in sorted(namespace.keys() - _IGNORED)}


def _is_users_function(value: Any) -> bool:
    function = value.__func__ if type(value) in (staticmethod, classmethod) else value
    return type(function) is FunctionType and sources.is_users(function.__globals__)
