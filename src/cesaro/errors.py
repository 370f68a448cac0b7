"""Cesaro's errors and warnings, and the wording that their messages share."""

import difflib
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class CesaroError(Exception):
    """The base of every error that Cesaro raises."""


class ModelError(CesaroError, ValueError):
    """Bad input, or a question that cannot be answered for it. The message names the cause."""


class ConvergenceError(ModelError):
    """The requested accuracy cannot be reached, so no number is returned."""


class GuaranteeWarning(UserWarning):
    """The model breaks an assumption of the learner. The measured regret is still right."""


def unknown(kind: str, name: object, known: Iterable[str]) -> ModelError:
    """The error for a mistyped name, which suggests the nearest one."""
    by_lower = {choice.lower(): choice for choice in known}
    if nearest := difflib.get_close_matches(str(name).lower(), by_lower, n=1):
        return ModelError(f"unknown {kind} {name!r}; did you mean {by_lower[nearest[0]]!r}?")
    choices = list(by_lower.values())
    listing = ", ".join(choices[:25]) + (", ..." if len(choices) > 25 else "")
    return ModelError(f"unknown {kind} {name!r}; the choices are: {listing or 'none'}")


def refuse_newer(what: object, version: int, newest: int) -> None:
    """Refuse a file whose format `version` is past the `newest` that this release reads."""
    if version > newest:
        raise ModelError(
            f"{what} has format version {version} and this release reads up to {newest}; "
            "upgrade Cesaro"
        )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say what to install."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModelError(
            f"this needs {module}, from Cesaro's {extra!r} extra: "
            f'run pip install ".[{extra}]" in your copy of Cesaro'
        ) from error
