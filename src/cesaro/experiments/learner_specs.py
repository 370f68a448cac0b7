"""The learners of a study as users give them, and the label of each."""

import ast
import dataclasses
import importlib.util
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from cesaro._util import options
from cesaro._util.files import existing
from cesaro.envs.registry import as_typed
from cesaro.errors import ModelError, unknown
from cesaro.experiments._execution.task import explain
from cesaro.experiments._storage.fingerprint import as_json, attributes_of
from cesaro.simulation._engine.drivers import name_of

USERS_LEARNER = re.compile(r"(?P<file>.+?\.py)(:(?P<spec>.*))?")
"""How a user's class is named: ``greedy.py:Greedy``, or ``greedy.py:Greedy:epsilon=0.1``."""


class Importer:
    """Makes users' learners from their files, running each file once."""

    def __init__(self, base: Path = Path()) -> None:
        self._base = base
        self._modules: dict[Path, ModuleType] = {}

    def resolve(self, given: Any, extra: Mapping[str, Any] | None = None) -> Any:
        """An instance if `given` names a user's class, and otherwise `given` itself."""
        if not isinstance(given, str) or not (found := USERS_LEARNER.fullmatch(given)):
            return given
        if not found["spec"]:
            raise ModelError(f"name the learner's class too, as in {found['file']}:MyLearner")
        name, typed = options.split(found["spec"])
        module = self._module(existing(self._base / found["file"]).resolve())
        if not callable(target := getattr(module, name, None)):
            known = [key for key, value in vars(module).items() if isinstance(value, type)]
            raise unknown(f"class in {found['file']}", name, known)
        values = {key: _literal(text) for key, text in typed.items()} | dict(extra or {})
        try:
            return options.call(name, target, values)
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"cannot make {name}: {explain(error)}") from error

    def _module(self, file: Path) -> ModuleType:
        if file not in self._modules:
            name = "cesaro_user_" + re.sub(r"\W", "_", file.stem)
            spec = importlib.util.spec_from_file_location(name, file)
            assert spec is not None
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            if str(file.parent) not in sys.path:  # As for a script, its neighbours can be imported.
                sys.path.append(str(file.parent))
            try:
                # Cached bytecode would miss an edit made within the same second.
                exec(compile(file.read_bytes(), file, "exec"), vars(module))
            except Exception as error:
                raise ModelError(f"cannot import {file.name}: {explain(error)}") from error
            self._modules[file] = module
        return self._modules[file]


def _literal(text: str) -> Any:
    """A typed option as Python would read it, since a user's class may have no annotations."""
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    return text


def label_of(given: Any) -> str:
    """A name as typed, less its file; or an object's name and the options that it sets."""
    if isinstance(given, str):
        found = USERS_LEARNER.fullmatch(given)
        return (found["spec"] or given) if found else given.strip()
    name = name_of(given)
    if not dataclasses.is_dataclass(given) or isinstance(given, type):
        return name
    usual = {field.name: field.default for field in dataclasses.fields(given) if field.init}
    own = {key: as_json(getattr(given, key), given) for key in usual}
    changed = {key: it for key, it in own.items() if it != as_json(usual[key], given)}
    return extended(name, changed)


def labelled(learners: Any) -> dict[str, Any]:
    """One learner, several, or a dict of them, by label."""
    if isinstance(learners, Mapping):
        labels, given = list(map(str, learners)), list(learners.values())
    else:
        several = isinstance(learners, Iterable) and not isinstance(learners, str)
        given = list(learners) if several else [learners]
        labels = _told_apart(list(map(label_of, given)), given)
    check_distinct("learner", labels, "give a dict from labels to learners")
    return dict(zip(labels, given, strict=True))


def _told_apart(labels: list[str], given: list[Any]) -> list[str]:
    """Add to the label that some objects share the attributes in which they differ."""
    result = list(labels)
    for label, count in Counter(labels).items():
        twins = [place for place, it in enumerate(labels) if it == label]
        if count > 1 and not any(isinstance(given[place], str) for place in twins):
            attributes = [attributes_of(given[place]) for place in twins]
            for place, own in zip(twins, attributes, strict=True):
                differing = {
                    key: value
                    for key, value in own.items()
                    if isinstance(getattr(given[place], key, ()), int | float | str | None)
                    and any(other.get(key) != value for other in attributes)
                }
                result[place] = extended(label, differing)
    return result


def extended(label: str, more: Mapping[str, object]) -> str:
    """A label or a name with further options."""
    joined = options.join("", {key: as_typed(value) for key, value in more.items()})
    return label + (joined.replace(":", ",", 1) if re.search(r":\w+=", label) else joined)


def check_distinct(kind: str, labels: list[str], remedy: str) -> None:
    """Refuse a study with no model or no learner, or with two that would share a label."""
    if not labels:
        raise ModelError(f"a study needs one {kind} at least")
    label, count = Counter(labels).most_common(1)[0]
    if count > 1:
        raise ModelError(f"{count} {kind}s are labelled {label!r}; drop one, or {remedy}")
