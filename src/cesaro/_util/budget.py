"""Limits on the work and memory that a costly computation may use.

Work is stated in seconds of one core, but is counted from operations and never timed, so that a
result is the same on every machine.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated

from pydantic import Field

from cesaro._util import options
from cesaro.errors import ModelError

Seconds = Annotated[float, Field(gt=0)]

DEFAULT_BUDGET = 600.0
_MEMORY = 4 * 2**30


class BudgetError(ModelError):
    """A quantity needs more work than its budget allows, or too much memory."""

    need = "needs a larger budget"
    """The cause, in a few words."""


class _MemoryBudgetError(BudgetError):
    need = f"needs over {_MEMORY >> 30} GiB of memory"


class Budget:
    """The seconds that one computation may spend. Past them, its methods raise `BudgetError`.

    Args:
        what: The name of the quantity being computed, for the error's message.
        seconds: The limit, which may be infinite.
    """

    def __init__(self, what: str, seconds: float) -> None:
        self.what = what
        self.total: float = options.check("budget", seconds, Seconds)
        self.spent = 0.0

    @property
    def left(self) -> float:
        """The seconds that remain."""
        return self.total - self.spent

    def expect(self, seconds: float) -> None:
        """Raise now if this much later work would not fit. Nothing is counted as spent."""
        if seconds > self.left:
            raise BudgetError(
                f"{self.what} needs more than its budget of about {self.total:g} s; "
                "give it a larger budget, or inf"
            )

    def spend(self, seconds: float) -> None:
        """Count this much work as spent, or raise if it does not fit."""
        self.expect(seconds)
        self.spent += seconds

    def hold(self, n_bytes: float) -> None:
        """Raise if arrays of this many bytes would exceed the limit on memory."""
        if n_bytes > _MEMORY:
            raise _MemoryBudgetError(f"{self.what} {_MemoryBudgetError.need}")

    @contextmanager
    def metering(self) -> Iterator[None]:
        """Within this block, the work that solvers report through `charge` is spent from here."""
        token = _METERED.set(self)
        try:
            yield
        finally:
            _METERED.reset(token)


_METERED: ContextVar[Budget | None] = ContextVar("metered budget", default=None)


def charge(multiply_adds: float) -> None:
    """Report a solver's work, whose amount its caller cannot foresee, to any `Budget.metering`."""
    if budget := _METERED.get():
        budget.spend(sweep_cost(multiply_adds))


def sweep_cost(entries: float) -> float:
    """The seconds of one pass over this many array entries, called from Python."""
    return 1e-5 + 2e-9 * entries


def product_cost(rows: float, n_states: int) -> float:
    """The seconds that multiplying this many rows by a dense transition matrix takes."""
    return sweep_cost(rows * n_states * (4 + n_states / 30))
