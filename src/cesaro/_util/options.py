"""Names with options, such as ``psrl:alpha=1``, checked against type annotations."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from cesaro._util import numerals
from cesaro.errors import ModelError, unknown

_Built = TypeVar("_Built")


def _whole_number(value: object) -> object:
    """Let a whole number be written ``1e6``, and keep ``True`` from passing for 1."""
    if isinstance(value, bool):
        raise ValueError("input should be a whole number")
    if isinstance(value, str) and re.fullmatch(r"(\d+\.?\d*|\.\d+)[eE]\+?\d+", value):
        return float(value)
    if isinstance(value, str) and re.match(numerals.ambiguous("."), value):
        raise ValueError("input should be written with no point, which may part thousands")
    return value


def typed_numbers(value: object) -> object:
    """Read text such as ``1/3``, ``0,25`` or ``25%``, alone or in a list, and leave the rest."""
    if isinstance(value, list | tuple):
        return list(map(typed_numbers, value))
    if not isinstance(value, str) or re.match(numerals.ambiguous(",."), value):
        return value
    return value if math.isnan(number := numerals.parse(value)) else number


def _slashed(value: object) -> object:
    if not isinstance(value, str):
        return value
    if "," in value and "/" not in value:  # It may be one number or two.
        raise ValueError("input should have slashes between its numbers, as in 0/1")
    return typed_numbers(value.split("/"))


Whole = Annotated[int, Field(ge=0), BeforeValidator(_whole_number)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_whole_number)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Probability = Annotated[float, Field(ge=0, le=1)]
Level = Annotated[float, Field(gt=0, lt=1)]
"""A probability strictly between 0 and 1, such as a confidence level delta."""
Numbers = Annotated[
    list[Finite],
    BeforeValidator(_slashed),
    Field(min_length=1),
]
"""A list that may be typed ``0.2/0.5``, since commas stand between options."""


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True))


def check(name: str, value: object, annotation: Any) -> Any:
    """Convert `value`, which may be text, to the annotated type, or raise a `ModelError`."""
    try:
        return _adapter(annotation).validate_python(value)
    except ValidationError as error:
        with suppress(ValidationError):
            if annotation is not Numbers:
                return _adapter(annotation).validate_python(typed_numbers(value))
        reasons = dict.fromkeys(
            _requirement(problem["type"], problem["msg"]) for problem in error.errors()
        )
        raise ModelError(f"{name} is {value!r:.80}, but should {' or '.join(reasons)}") from None


def _requirement(kind: str, message: str) -> str:
    """A Pydantic error message, reworded to follow the word "should"."""
    if kind.startswith("int_parsing"):
        return "be a whole number of at most 18 digits, such as 1000 or 1e6"
    found = re.search(r"\bshould (.*?)(, unable to parse.*)?$", message)
    return found[1] if found else f"be valid ({message})"


@cache
def annotations(target: Callable[..., Any]) -> dict[str, Any]:
    """The annotation of each parameter of a function or class."""
    hints = get_type_hints(target, include_extras=True)
    return {name: hints.get(name, Any) for name in inspect.signature(target).parameters}


def defaults(target: Callable[..., Any]) -> dict[str, Any]:
    """The default of each parameter that has one."""
    parameters = inspect.signature(target).parameters
    return {name: it.default for name, it in parameters.items() if it.default is not it.empty}


def split(spec: str) -> tuple[str, dict[str, str]]:
    """Split ``name:key=value,key=value`` into the name and the text of each option.

    A comma between digits is a decimal comma, and ``columns=state:from,reward:pay`` is one option.
    So is ``start=(2, 3)``.
    """
    name, _, rest = spec.partition(":")
    options: dict[str, str] = {}
    items: list[str] = []
    for item in filter(str.strip, re.split(r"(?<!\d),|,(?!\d[^,=]*(?:,|$))", rest)):
        last = items[-1] if items else ""
        is_open = last.count("(") > last.count(")") and rest.count("(") == rest.count(")")
        if is_open or (last.partition("=")[0].strip() == "columns" and "=" not in item):
            items[-1] += f",{item}"
        else:
            items.append(item)
    for item in items:
        key, equals, value = map(str.strip, item.partition("="))
        if not equals:
            raise ModelError(f"in {spec!r}, the option {item!r} should be written key=value")
        if key in options:
            raise ModelError(f"in {spec!r}, the option {key!r} is given twice")
        options[key] = value
    return name.strip(), options


def join(name: str, options: Mapping[str, object]) -> str:
    """The inverse of `split`."""
    listing = ",".join(f"{key}={value}" for key, value in options.items())
    return f"{name}:{listing}" if listing else name


def call(name: str, target: Callable[..., _Built], options: Mapping[str, object]) -> _Built:
    """Call `target`, known to users as `name`, with options converted to its annotated types."""
    known = annotations(target)
    checked = {}
    for key, value in options.items():
        if key not in known:
            raise unknown(f"option of {name}", key, known)
        checked[key] = check(f"{name}'s {key}", value, known[key])
    if missing := [key for key in known if key not in checked and key not in defaults(target)]:
        raise ModelError(f"{name} needs the option {missing[0]}, as in {name}:{missing[0]}=...")
    return target(**checked)
