"""Describing an exception that a user's code raised."""

import traceback
from pathlib import Path


def explain(error: BaseException) -> str:
    """An exception in one line, with the place that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    place = "" if isinstance(error, SyntaxError) else place  # Its message names the place.
    return f"{type(error).__name__}: {' '.join(str(error).split()):.500}{place}"
