"""Regularized least squares for [A B], with its confidence ellipsoid."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cesaro._util import options
from cesaro._util.arrays import Floats
from cesaro.errors import ModelError
from cesaro.lq.system import is_definite, matrix, square_root
from cesaro.model.rows import numbers


class Moments(NamedTuple):
    """All that a learner keeps of its observations, with z = (x, u).

    Attributes:
        time: The number of steps observed.
        gram: The sum of z z'.
        cross: The sum of (next state) z'.
    """

    time: int
    gram: Floats
    cross: Floats

    @classmethod
    def of(cls, states: ArrayLike, actions: ArrayLike) -> Self:
        """The moments of a trajectory, with one row a step. There is one more state."""
        x, u = (np.atleast_2d(numbers("a trajectory", it).T).T for it in (states, actions))
        x = matrix("states", x, len(u) + 1, x.shape[1])
        z = np.hstack([x[:-1], matrix("actions", u, len(u), u.shape[1])])
        return cls(len(z), z.T @ z, x[1:].T @ z)


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The matrices M = [A B] with tr(W^-1 (M - center) V (M - center)') <= radius^2.

    Attributes:
        center: The least-squares estimate of [A B].
        gram: V, the regularized sum of z z'.
        noise: W.
        radius: beta.
    """

    center: Floats
    gram: Floats
    noise: Floats
    radius: float

    @cached_property
    def whitener(self) -> Floats:
        """A triangular matrix F with F'F = V^-1."""
        return np.tril(np.linalg.inv(np.linalg.cholesky(self.gram)))

    @cached_property
    def noise_root(self) -> Floats:
        """A matrix L with LL' = W."""
        return square_root(self.noise)

    def distance(self, dynamics: ArrayLike) -> float:
        """How far [A B] is from the center, on the scale of `radius`."""
        error = matrix("[A B]", dynamics, *self.center.shape) - self.center
        return float(np.sqrt(np.vdot(np.linalg.solve(self.noise, error), error @ self.gram)))

    def contains(self, dynamics: ArrayLike) -> bool:
        """Whether [A B] lies inside."""
        return self.distance(dynamics) <= self.radius

    def sample(self, rng: np.random.Generator, count: int, spread: float = 1.0) -> Floats:
        """Draws of [A B] from the Gaussian posterior, with its deviations times `spread`."""
        draws = rng.standard_normal((count, *self.center.shape))
        return self.center + spread * self.noise_root @ draws @ self.whitener


def least_squares(
    moments: Moments,
    noise: ArrayLike,
    *,
    bound: float = 1000.0,
    delta: float = 0.05,
    ridge: float | None = None,
) -> Ellipsoid:
    """Estimate [A B]. With probability 1 - delta the ellipsoid holds it, at all times at once.

    With V = ridge I + sum z z', and w the least eigenvalue of W, the radius is

        sqrt(n ln(det V / det(ridge I)) + 2 ln(1/delta)) + bound sqrt(ridge / w).

    This is the self-normalized bound of Abbasi-Yadkori and Szepesvari (2011), applied to the n
    coordinates at once. Their union over coordinates makes the first term about sqrt(n) larger.

    Args:
        moments: The observations.
        noise: W, or any positive definite matrix above it.
        bound: An upper bound on the Frobenius norm of [A B].
        delta: The probability of failure.
        ridge: The regularization. By default w / bound^2, which makes the last term 1.
    """
    n, d = moments.cross.shape
    covariance = matrix("noise", noise, n, n)
    if not is_definite(covariance):
        raise ModelError("noise should be positive definite")
    least = 1 / np.linalg.eigvalsh(np.linalg.inv(covariance))[-1]
    bound = options.check("bound", bound, options.Positive)
    delta = options.check("delta", delta, options.Level)
    ridge = options.check("ridge", ridge, options.Positive | None) or float(least / bound**2)
    # The last term is the size of the sums' rounding errors, below which V may be indefinite.
    gram = moments.gram + np.diag(ridge + 1e-13 * np.diag(moments.gram))
    information = max(np.linalg.slogdet(gram)[1] - d * np.log(ridge), 0)
    radius = np.sqrt(n * information - 2 * np.log(delta)) + bound * np.sqrt(ridge / least)
    return Ellipsoid(np.linalg.solve(gram, moments.cross.T).T, gram, covariance, float(radius))
