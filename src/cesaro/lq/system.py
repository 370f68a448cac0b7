"""A linear system with a quadratic cost."""

import hashlib
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from cesaro._util.arrays import Floats, frozen
from cesaro.errors import ModelError
from cesaro.lq.riccati import is_stable, lifted, regulator, spectral_radius
from cesaro.model.rows import numbers

MAX_DIMENSION = 500
"""The most states and inputs, together, that a system may have."""

_ROUNDING = 1e-6
"""The relative error allowed in an entry, which may have been computed in float32."""


class System:
    """The dynamics x' = Ax + Bu + w, from x = 0, where a step costs x'Qx + u'Ru + 2x'Nu.

    Args:
        A: n by n, for n states.
        B: n by m, for m inputs. A vector is one column.
        Q: The cost of the state, symmetric. Without N, it must be positive semidefinite.
        R: The cost of the input, symmetric and positive semidefinite.
        W: The covariance of the Gaussian noise w. The identity by default.
        N: The cost's cross term, n by m. None by default.
        controller: An m by n matrix K such that u = Kx stabilizes the system. Learners start
            from it, so it is part of the problem's statement. Without one they start from
            u = 0, which only a stable A allows.
        name: What tables and plots call the system.

    A single number for Q, R or W stands for that multiple of the identity. A system is immutable.
    """

    A: Floats
    B: Floats
    Q: Floats
    R: Floats
    W: Floats
    N: Floats | None
    controller: Floats | None
    name: str

    def __init__(
        self,
        A: ArrayLike,
        B: ArrayLike,
        Q: ArrayLike,
        R: ArrayLike,
        W: ArrayLike = 1.0,
        *,
        N: ArrayLike | None = None,
        controller: ArrayLike | None = None,
        name: str = "system",
    ) -> None:
        A, B = numbers("A", A), numbers("B", B)
        n, m = len(A) if A.ndim else 1, B.shape[1] if B.ndim == 2 else 1
        if not n or not m:
            raise ModelError("a system needs at least one state and one input")
        if n + m > MAX_DIMENSION:
            raise ModelError(f"{n + m:,} states and inputs are past the limit of {MAX_DIMENSION}")
        cross = None if N is None else matrix("the cross term N", N, n, m)
        cross = cross if cross is not None and cross.any() else None
        self.__dict__.update(
            A=matrix("A", A, n, n),
            B=matrix("B", B, n, m),
            Q=_symmetric("the cost Q", Q, n, semidefinite=cross is None),
            R=_symmetric("the cost R", R, m),
            W=_symmetric("the noise covariance W", W, n),
            N=cross,
            controller=None if controller is None else matrix("the controller", controller, m, n),
            name=str(name),
        )
        if not is_stable(self.A):
            self._check_unstable_modes()
        if self.controller is not None and not is_stable(loop := self.closed_loop(self.controller)):
            raise ModelError(
                "the controller does not stabilize the system: with u = Kx, A + BK has spectral "
                f"radius {spectral_radius(loop):.6g}, which should be below 1"
            )

    def _check_unstable_modes(self) -> None:
        if (mode := _unreached_mode(self.A, self.B)) is not None:
            raise ModelError(
                "the system cannot be stabilized: no input reaches the mode of A whose eigenvalue "
                f"has modulus {mode:.6g}"
            )
        if not is_definite(self.Q) and (mode := _unreached_mode(self.A.T, self.Q)) is not None:
            raise ModelError(
                f"the cost Q ignores the mode of A whose eigenvalue has modulus {mode:.6g}, so the "
                "cheapest controller would let it grow: (A, Q) should be detectable"
            )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a System is immutable")

    def __repr__(self) -> str:
        return f"<System {self.name!r}: {self.n_states} states, {self.n_inputs} inputs>"

    @property
    def n_states(self) -> int:
        """The dimension n of the state."""
        return len(self.A)

    @property
    def n_inputs(self) -> int:
        """The dimension m of the input."""
        return len(self.R)

    @property
    def dynamics(self) -> Floats:
        """The matrix [A B], which takes z = (x, u) to the mean of the next state."""
        return np.hstack([self.A, self.B])

    @property
    def weights(self) -> Floats:
        """The matrix [[Q, N], [N', R]] of a step's cost in z = (x, u)."""
        corner = np.zeros(self.B.shape) if self.N is None else self.N
        return np.block([[self.Q, corner], [corner.T, self.R]])

    @property
    def initial_controller(self) -> Floats | None:
        """What learners start from: `controller`, or else zero if A is stable, or else None."""
        if self.controller is None and is_stable(self.A):
            return np.zeros(self.B.T.shape)
        return self.controller

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that a run depends on, which leaves out the name."""
        digest = hashlib.sha256(repr(("lq", self.B.shape)).encode())
        for array in (self.A, self.B, self.Q, self.R, self.W, self.controller):
            digest.update(b"" if array is None else array.tobytes())
        digest.update(b"" if self.N is None else b"N" + self.N.tobytes())
        return digest.hexdigest()

    def replace(self, **changes: Any) -> "System":
        """A copy with other matrices, another controller or another name."""
        return System(**{key: getattr(self, key) for key in System.__annotations__} | changes)

    def closed_loop(self, controller: Floats) -> Floats:
        """The matrix A + BK."""
        return self.dynamics @ lifted(controller)


def matrix(name: str, values: ArrayLike, n_rows: int, n_columns: int) -> Floats:
    """A read-only copy of a finite matrix. One row or one column may come as a vector."""
    array, shape = np.array(numbers(name, values), np.float64, order="C"), (n_rows, n_columns)
    if array.ndim < 2 and 1 in shape and array.size == n_rows * n_columns:
        array = array.reshape(shape)
    if array.shape != shape:
        raise ModelError(f"{name} has shape {array.shape}, expected {shape}")
    if not np.isfinite(array).all():
        raise ModelError(f"{name} holds {array[~np.isfinite(array)][0]}, not a finite number")
    return frozen(array)


def is_definite(symmetric: Floats) -> bool:
    """Whether a matrix is positive definite beyond rounding, whatever its coordinates' units."""
    return bool(np.linalg.eigvalsh(_unit_diagonal(symmetric))[0] > 1e-14)


def is_semidefinite(symmetric: Floats) -> bool:
    """Whether a matrix is positive semidefinite but for rounding, whatever its units."""
    return bool(np.linalg.eigvalsh(_unit_diagonal(symmetric))[0] >= -_ROUNDING * len(symmetric))


def square_root(covariance: Floats) -> Floats:
    """A matrix L with LL' = covariance, which may be singular."""
    values, vectors = np.linalg.eigh(_unit_diagonal(covariance))
    scale = np.sqrt(np.diag(covariance).clip(0))[:, None]
    root: Floats = scale * (vectors * np.sqrt(values.clip(0))) @ vectors.T
    return root


def _unit_diagonal(square: Floats) -> Floats:
    scale = np.sqrt(np.abs(np.diag(square)))
    scale[scale == 0] = scale.max() or 1
    return np.asarray(square / np.outer(scale, scale))


def _symmetric(name: str, values: ArrayLike, size: int, semidefinite: bool = True) -> Floats:
    array = numbers(name, values)
    array = matrix(name, np.diag(np.full(size, array)) if array.ndim == 0 else array, size, size)
    scaled = _unit_diagonal(array)
    if np.abs(scaled - scaled.T).max() > _ROUNDING:
        raise ModelError(f"{name} is not symmetric")
    array = (array + array.T) / 2
    if semidefinite and not is_semidefinite(array):
        raise ModelError(
            f"{name} should be positive semidefinite, but has the "
            f"eigenvalue {np.linalg.eigvalsh(array)[0]:.6g}"
        )
    return frozen(array)


def _unreached_mode(A: Floats, B: Floats) -> float | None:
    """If (A, B) cannot be stabilized, the modulus of its least reachable mode (Hautus)."""
    B = B / np.abs(B).max(axis=0).clip(1e-300)
    if regulator(np.hstack([A, B]), np.eye(sum(B.shape))):
        return None
    values, vectors = np.linalg.eig(A.T)
    unstable = np.abs(values) >= min(np.abs(values).max(), 1 - 1e-9)
    reach = np.linalg.norm(B.T @ vectors[:, unstable], axis=0)
    return float(np.abs(values[unstable][reach.argmin()]))
