"""A limit on the work that a costly quantity may take."""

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
    """Roughly seconds of one core, but counted in operations, so that no result depends on a clock.

    Args:
        what: The quantity, as a refusal names it.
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
        """Refuse now if this much work would not fit later."""
        if seconds > self.left:
            raise BudgetError(
                f"{self.what} needs more than its budget of about {self.total:g} s; "
                "give it a larger budget, or inf"
            )

    def spend(self, seconds: float) -> None:
        """Pay for work that is about to be done."""
        self.expect(seconds)
        self.spent += seconds

    def hold(self, n_bytes: float) -> None:
        """Refuse tables that are too large."""
        if n_bytes > _MEMORY:
            raise _MemoryBudgetError(f"{self.what} {_MemoryBudgetError.need}")


def sweep_cost(entries: float) -> float:
    """The seconds of one pass over this many entries, from Python."""
    return 1e-5 + 2e-9 * entries


def product_cost(rows: float, n_states: int) -> float:
    """The seconds that it takes to move this many laws by a dense kernel."""
    return sweep_cost(rows * n_states * (4 + n_states / 30))
