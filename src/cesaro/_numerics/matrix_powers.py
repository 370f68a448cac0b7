"""Powers of dense transition matrices by repeated squaring, with no subtraction.

The rows of each product are normalized to sum to 1. Every entry then keeps its relative accuracy,
so a chain that needs 10^20 steps to mix is computed as accurately as one that needs ten.
"""

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro._util.budget import Budget, product_cost

MOST_DOUBLINGS = 940
"""The most squarings. With more, the probabilities that `product` rounds to 0 would matter."""

_SCALE_UP = 2.0**1000
_SLICE = 5 * 10**9
"""The most multiplications in one BLAS call, which cannot be interrupted."""


def product(laws: Floats, kernel: Floats, budget: Budget) -> Floats:
    """``laws @ kernel`` for stochastic matrices, or stacks of them, with the rows renormalized."""
    n_states = kernel.shape[-1]
    budget.spend(product_cost(laws.size / n_states, n_states))
    # Scaled up, products of small probabilities do not become subnormal numbers, which are slow.
    moved = laws * _SCALE_UP
    stride = _SLICE // n_states**2 + 1
    for first in range(0, laws.shape[-2], stride):
        block = moved[..., first : first + stride, :]
        block[:] = block @ kernel
    moved[moved < 1] = 0
    moved /= (moved @ np.ones(n_states))[..., None]
    return moved


class Powers:
    """The powers of one transition matrix. Its repeated squares are computed once, and kept."""

    def __init__(self, kernel: Floats, budget: Budget) -> None:
        self._squares = [kernel]
        self._budget = budget

    def __getitem__(self, steps: int) -> Floats:
        """The transition matrix to the power `steps`, which is 1 or more."""
        squares = self._squares
        self._budget.hold((steps.bit_length() + 3) * squares[0].nbytes)
        while len(squares) < steps.bit_length():
            squares.append(product(squares[-1], squares[-1], self._budget))
        power, *others = (square for bit, square in enumerate(squares) if steps >> bit & 1)
        for square in others:
            power = product(power, square, self._budget)
        return power


def stationary_by_squaring(kernels: Floats, budget: Budget) -> tuple[Floats, Ints]:
    """The stationary distribution of each transition matrix in a stack.

    Returns:
        The distributions, and the indices of the matrices whose powers do not converge to equal
        rows, as happens with several closed classes.
    """
    laws = np.zeros(kernels.shape[:2])
    pending = np.arange(len(kernels))
    power = (kernels + np.eye(kernels.shape[1])) / 2  # The same law, with no period.
    for _ in range(MOST_DOUBLINGS // 2):
        power = product(power, power, budget)
        power = product(power, power, budget)
        first = power[:, :1]
        settled = (np.abs(power - first) <= 1e-9 * first).all(axis=(1, 2))
        # One more step squares what is left of the disagreement between the rows.
        laws[pending[settled]] = product(first[settled], power[settled], budget)[:, 0]
        pending, power = pending[~settled], power[~settled]
        if not len(pending):
            break
    return laws, pending
