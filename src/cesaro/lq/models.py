"""The benchmark systems of Dean, Mania, Matni, Recht and Tu (2018)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cesaro._util import options
from cesaro._util.registry import Registry
from cesaro.lq.system import System


def laplacian(q: options.Positive = 10.0) -> System:
    """Three weakly coupled states, each slightly unstable. Learners start from K = -0.1 I.

    Args:
        q: The state's cost is q I. B, R and W are the identity.
    """
    A = [[1.01, 0.01, 0], [0.01, 1.01, 0.01], [0, 0.01, 1.01]]
    return _benchmark("laplacian", A, q, np.diag([-0.1] * 3))


def large_transient(q: options.Positive = 10.0) -> System:
    """Three very unstable states, each driving the next. Learners start from K = -0.75 A.

    Args:
        q: The state's cost is q I. B, R and W are the identity.
    """
    A = [[2, 0, 0], [4, 2, 0], [0, 4, 2]]
    return _benchmark("large-transient", A, q, [[-1.5, 0, 0], [-3, -1.5, 0], [0, -3, -1.5]])


def _benchmark(name: str, A: ArrayLike, q: float, controller: ArrayLike) -> System:
    q = options.check(f"{name}'s q", q, options.Positive)
    name = options.join(name, {} if q == 10 else {"q": q})
    return System(A, np.eye(3), q, 1, controller=controller, name=name)


MODELS: Registry[Callable[..., System]] = Registry(
    "system", {"laplacian": laplacian, "large-transient": large_transient}
)
"""The built-in systems, by name."""
