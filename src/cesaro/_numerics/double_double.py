"""Double-double arithmetic (Dekker, 1971): about 32 digits from pairs of float64.

A number is held as the unrounded sum ``high + low``. The error-free transformations `two_sum`
and `two_product` return a rounded result together with its exact rounding error.
"""

from typing import NamedTuple

from cesaro._util.arrays import Floats
from cesaro.compiling import leaf


class DoubleDouble(NamedTuple):
    """A vector held as the unrounded sum ``high + low``."""

    high: Floats
    low: Floats

    def plus(self, change: Floats) -> "DoubleDouble":
        """The sum of this vector and the float64 vector `change`."""
        high, error = two_sum.py_func(self.high, change)  # type: ignore[attr-defined]
        return DoubleDouble(*two_sum.py_func(high, self.low + error))  # type: ignore[attr-defined]


@leaf
def two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum ``a + b`` and its rounding error (Knuth's TwoSum)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@leaf
def two_product(a: float, b: float) -> tuple[float, float]:
    """The rounded product ``a * b`` and its rounding error (Dekker's TwoProduct)."""
    a_high, b_high = a * 134217729, b * 134217729
    a_high, b_high = a_high - (a_high - a), b_high - (b_high - b)
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
