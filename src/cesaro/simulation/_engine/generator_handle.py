"""Passing a NumPy generator from Python to a `leaf` kernel as raw addresses.

A generator passed as itself takes microseconds to unpack, and Numba allocates a reference to it
that a `leaf`, which counts no references, never frees. The addresses of the generator's state and
functions cost nothing to pass, and `as_generator` rebuilds from them one that gives the same draws.
"""

import ctypes
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from cesaro.compiling import INTERPRETED

GeneratorPointers = tuple[Any, ...]
"""The addresses of a generator's parts. They are valid while its `GeneratorHandle` lives."""

_PARTS = "state", "next_uint64", "next_uint32", "next_double"
_GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
_BITS = types.NumPyRandomBitGeneratorType("bit_generator")


class GeneratorHandle:
    """Keeps a generator alive, and holds its addresses. A copy points at the copied generator."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        parts = (getattr(rng.bit_generator.ctypes, name) for name in _PARTS)
        addresses = tuple(ctypes.cast(it, ctypes.c_void_p).value for it in parts)
        self.pointers: GeneratorPointers = (rng,) if INTERPRETED else addresses

    def __reduce__(self) -> tuple[Any, ...]:
        return GeneratorHandle, (self._rng,)


def as_generator(pointers: GeneratorPointers) -> Any:
    """The generator at these addresses. When kernels run as Python, they hold the generator."""
    return pointers[0]


@type_callable(as_generator)  # type: ignore[untyped-decorator]
def _type_as_generator(context: Any) -> Any:
    return lambda pointers: _GENERATOR


@lower_builtin(as_generator, types.BaseTuple)  # type: ignore[untyped-decorator]
def _lower_as_generator(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    bits = cgutils.create_struct_proxy(_BITS)(context, builder)
    addresses = cgutils.unpack_tuple(builder, arguments[0])
    bits.state, bits.fnptr_next_uint64, bits.fnptr_next_uint32, bits.fnptr_next_double = addresses
    rng = cgutils.create_struct_proxy(_GENERATOR)(context, builder)
    rng.bit_generator = bits._getvalue()
    return rng._getvalue()
