"""Warnings that point at the user's own line."""

import inspect
import warnings


def warn(message: str, category: type[Warning]) -> None:
    """Give a warning from the first caller outside Cesaro, however deep the call."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("cesaro."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
