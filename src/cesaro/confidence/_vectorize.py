"""The scalar kernels as Python functions, which check their input and take arrays."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cesaro._util.arrays import Bools, Floats
from cesaro.errors import ModelError
from cesaro.model.rows import numbers

_Domain = tuple[str, Callable[[Floats], Bools]]
_AMOUNT: _Domain = "finite and at least 0", lambda it: (it >= 0) & (it < np.inf)
_SHARE: _Domain = "between 0 and 1", lambda it: (it >= 0) & (it <= 1)
_DOMAINS: dict[str, _Domain] = {
    "n": _AMOUNT,
    "counts": _AMOUNT,
    "bound": _AMOUNT,
    "variance": _AMOUNT,
    "mean": _SHARE,
    "other": _SHARE,
    "reward": ("finite", np.isfinite),
    "radius": ("at least 0", lambda it: it >= 0),
    "delta": ("strictly between 0 and 1", lambda it: (it > 0) & (it < 1)),
    "size": ("a whole number, at least 1", lambda it: (it >= 1) & (it == it.round())),
}


def check(name: str, value: ArrayLike) -> Floats:
    """An argument as an array of floats, checked against the domain that goes with its name."""
    array = np.asarray(numbers(name, value), np.float64)
    wanted, allows = _DOMAINS[name]
    if not (allowed := allows(array)).all():
        raise ModelError(f"{name} is {array[~allowed].flat[0]:g}, but should be {wanted}")
    return array


def vectorized(kernel: Any, n_results: int = 1) -> Callable[..., Any]:
    """A kernel of floats, as a function of numbers or of arrays that broadcast together."""
    signature = inspect.signature(kernel.py_func)
    each = np.frompyfunc(kernel, len(signature.parameters), n_results)

    def floats(result: Any) -> Any:
        return np.asarray(result, np.float64) if np.ndim(result) else float(result)

    @wraps(kernel.py_func)
    def function(*args: ArrayLike, **kwargs: ArrayLike) -> Any:
        arrays = [check(*it) for it in signature.bind(*args, **kwargs).arguments.items()]
        try:
            np.broadcast(*arrays)
        except ValueError:
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise ModelError(f"the shapes {shapes} do not broadcast together") from None
        with np.errstate(all="ignore"):
            result = each(*arrays)
        return floats(result) if n_results == 1 else tuple(map(floats, result))

    function.__module__ = "cesaro.confidence"
    return function
