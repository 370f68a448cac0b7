"""A line of progress for work whose total is not known. It appears only after two seconds."""

import sys
import time
from typing import Self

_PATIENCE = 2.0
_LOG_INTERVAL = 10.0
_REDRAW_INTERVAL = 0.2
_LARGEST_BATCH = 2**14


class ProgressCounter:
    """Shows how much has been found, on standard error. A log gets a new line now and then.

    Attributes:
        batch: How many items to handle before the next call of `show`.
    """

    def __init__(self) -> None:
        self.batch, self._last_call, self._drawn = 64, time.monotonic(), 0
        self._due = self._last_call + _PATIENCE

    def show(self, found: str) -> int:
        """Show the counts if it is time to, and return the new `batch`."""
        now = time.monotonic()
        if now - self._last_call < _REDRAW_INTERVAL:
            self.batch = min(2 * self.batch, _LARGEST_BATCH)
        self._last_call = now
        if now >= self._due and sys.stderr:
            line, redraws = f"exploring: {found} so far", sys.stderr.isatty()
            print(line, end="\r" if redraws else "\n", file=sys.stderr, flush=True)
            self._due = now + (_REDRAW_INTERVAL if redraws else _LOG_INTERVAL)
            self._drawn = len(line) * redraws
        return self.batch

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._drawn:
            print(" " * self._drawn, end="\r", file=sys.stderr, flush=True)
