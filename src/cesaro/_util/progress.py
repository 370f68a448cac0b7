"""A progress bar that appears only once the work has proved slow."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

_PATIENCE = 2.0
_LOG_INTERVAL = 30.0


@contextmanager
def progress_bar(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with the work done so far. The bar goes to standard error."""
    due, show = time.monotonic() + _PATIENCE, None
    with ExitStack() as stack:

        def report(done: float) -> None:
            nonlocal show
            if show is None and time.monotonic() > due and done < total:
                show = _open(stack, description, total, done)
            if show:
                show(done)

        yield report


def _open(stack: ExitStack, description: str, total: float, done: float) -> Callable[[float], None]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True, force_jupyter=False)  # A bar there would need ipywidgets.
    if console.is_terminal:
        bar = stack.enter_context(Progress(console=console, transient=True, redirect_stdout=False))
        task = bar.add_task(escape(description), total=total, completed=int(done))
        return lambda done: bar.update(task, completed=done)

    opened, done_before = time.monotonic(), done
    due = opened + _LOG_INTERVAL / 3

    def log(done: float) -> None:
        """A log file or a notebook cannot redraw a bar, so it gets a line now and then."""
        nonlocal due
        if (now := time.monotonic()) > due and done > done_before:
            due = now + _LOG_INTERVAL
            seconds = (total - done) * (now - opened) / (done - done_before)
            left = timedelta(seconds=round(min(seconds, 1e13)))
            console.out(f"{description}: {done / total:.0%}, about {left} left", highlight=False)

    return log
