"""Adaptive precision: float64 first, then decimal arithmetic with as many digits as are needed.

The numerical kernels are written once. On arrays of `Decimal` their Python source runs uncompiled,
so they may contain only integer constants, and may not allocate arrays of real numbers.
"""

import decimal
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, cached_property
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.errors import ConvergenceError

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Result = TypeVar("_Result")

_MOST_WORK = 500_000
"""The most transitions that a model may have for decimal arithmetic to be tried."""


class PrecisionLost(ArithmeticError):
    """Rounding errors are too large at this precision for the result to be trusted."""


@dataclass(frozen=True)
class Precision:
    """Arithmetic with this many decimal digits, or in float64 when `digits` is 0."""

    digits: int = 0

    @cached_property
    def eps(self) -> float:
        """A bound on the relative error of one operation."""
        return self.power(-1.0) if self.digits else 2.0**-53

    @property
    def slowdown(self) -> int:
        """About how many times longer an operation takes than in float64."""
        return 100 if self.digits else 1

    def power(self, exponent: float) -> float:
        """``(10^digits)^exponent``, with 16 digits for float64: a threshold for any precision."""
        if self.digits:
            return cast(float, decimal.Decimal(f"1e{round(exponent * (self.digits - 1))}"))
        return float(1e16**exponent)

    def number(self, value: float) -> float:
        """`value` as a number of this arithmetic."""
        return cast(float, decimal.Decimal(value)) if self.digits else float(value)

    def array(self, values: Floats) -> Floats:
        """`values` as numbers of this arithmetic."""
        return cast(Floats, np.frompyfunc(decimal.Decimal, 1, 1)(values)) if self.digits else values

    def zeros(self, size: int) -> Floats:
        """A vector of zeros."""
        return self.array(np.zeros(size))

    def run(self, kernel: _Function) -> _Function:
        """The compiled kernel for float64, or its Python source for decimal numbers."""
        return cast(_Function, interpreted(kernel)) if self.digits else kernel

    def context(self) -> AbstractContextManager[Any]:
        """A context that sets the digits. Overflow raises nothing, since results are checked."""
        if not self.digits:
            return np.errstate(all="ignore")
        settings = self.digits, decimal.ROUND_HALF_EVEN, decimal.MIN_EMIN, decimal.MAX_EMAX
        return decimal.localcontext(decimal.Context(*settings, traps=[]))


DOUBLE = Precision()


@cache
def interpreted(kernel: Any) -> Any:
    """A kernel's source as a plain function, which calls other kernels' sources."""
    source = kernel.py_func
    names = dict(source.__globals__)
    for name in source.__code__.co_names:
        if hasattr(names.get(name), "py_func"):
            names[name] = interpreted(names[name])
    return FunctionType(source.__code__, names)


def with_enough_digits(
    compute: Callable[[Precision], _Result], n_transitions: int, precision: Precision = DOUBLE
) -> _Result:
    """Call `compute` with more and more digits, until it no longer raises `PrecisionLost`."""
    while True:
        try:
            with precision.context():
                return compute(precision)
        except PrecisionLost as error:
            digits = 3 * precision.digits or 72
            if (n_transitions + 50) * (1 + (digits / 500) ** 2) > _MOST_WORK:
                raise ConvergenceError(
                    f"{error} with {precision.digits or 32} digits, and the model is too large "
                    "for more: some states take astronomically long to reach or to leave"
                ) from None
            precision = Precision(digits)
