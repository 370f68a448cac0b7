"""Calling a kernel without Numba's check of its arguments' types.

For tuples of arrays that check takes several microseconds, which is as long as a short episode.
"""

from collections.abc import Callable
from typing import Any, cast

from numba._dispatcher import compute_fingerprint

from cesaro.compiling import INTERPRETED

_found: dict[tuple[Any, bytes], Callable[..., Any]] = {}


def entry_point(kernel: Any, *arguments: Any) -> Callable[..., Any]:
    """The kernel as compiled for these arguments. Every call must pass the very same types."""
    if INTERPRETED:
        return cast(Callable[..., Any], kernel)
    key = kernel, compute_fingerprint(arguments)
    if key not in _found:
        _found[key] = kernel.compile(tuple(map(kernel.typeof_pyval, arguments)))
    return _found[key]
