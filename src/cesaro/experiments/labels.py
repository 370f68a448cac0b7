"""The labels of the learners in a study, as tables and legends show them."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from cesaro._util import options
from cesaro.envs.registry import as_typed
from cesaro.errors import ModelError
from cesaro.experiments._fingerprint.learner import as_json, attributes_of
from cesaro.learners import specs
from cesaro.simulation._engine.drivers import name_of


def label_of(given: Any) -> str:
    """A name as typed, without its file or module; or an object's name and non-default options."""
    if isinstance(given, str):
        spec = specs.parse(given)
        return options.join(spec.name, spec.options) if spec.source else given.strip()
    name = name_of(given)
    if not dataclasses.is_dataclass(given) or isinstance(given, type):
        return name
    defaults = {field.name: field.default for field in dataclasses.fields(given) if field.init}
    own = {key: as_json(getattr(given, key)) for key in defaults}
    changed = {key: it for key, it in own.items() if it != as_json(defaults[key])}
    return with_options(name, changed)


def labelled(learners: Any) -> dict[str, Any]:
    """A dict from labels to learners, given one learner, a list of them, or such a dict."""
    if isinstance(learners, Mapping):
        labels, given = list(map(str, learners)), list(learners.values())
    else:
        several = isinstance(learners, Iterable) and not isinstance(learners, str)
        given = list(learners) if several else [learners]
        labels = _disambiguated(list(map(label_of, given)), given)
    check_distinct("learner", labels, "give a dict from labels to learners")
    return dict(zip(labels, given, strict=True))


def _disambiguated(labels: list[str], given: list[Any]) -> list[str]:
    """Where objects share a label, add to it the attributes in which they differ."""
    result = list(labels)
    for label, count in Counter(labels).items():
        places = [place for place, it in enumerate(labels) if it == label]
        if count > 1 and not any(isinstance(given[place], str) for place in places):
            attributes = [attributes_of(given[place]) for place in places]
            for place, own in zip(places, attributes, strict=True):
                differing = {
                    key: value
                    for key, value in own.items()
                    if isinstance(getattr(given[place], key, ()), int | float | str | None)
                    and any(other.get(key) != value for other in attributes)
                }
                result[place] = with_options(label, differing)
    return result


def with_options(label: str, more: Mapping[str, object]) -> str:
    """A label with further options appended, as ``key=value``."""
    joined = options.join("", {key: as_typed(value) for key, value in more.items()})
    return label + (joined.replace(":", ",", 1) if re.search(r":\w+=", label) else joined)


def check_distinct(kind: str, labels: list[str], remedy: str) -> None:
    """Refuse a study with no model or no learner, or with two that would share a label."""
    if not labels:
        raise ModelError(f"a study needs one {kind} at least")
    label, count = Counter(labels).most_common(1)[0]
    if count > 1:
        raise ModelError(f"{count} {kind}s are labelled {label!r}; drop one, or {remedy}")
