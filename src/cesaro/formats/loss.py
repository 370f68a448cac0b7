"""The warning that something was left out in reading or writing."""

import inspect
import warnings


class LossWarning(UserWarning):
    """A part of a model was not written to a file, or a part of a file or table was not used."""


def warn_of_loss(message: str) -> None:
    """Give a `LossWarning` that points at the first caller outside Cesaro."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("cesaro."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, LossWarning, stacklevel=level)
