"""Lending a NumPy generator to a `leaf` that Python calls.

Passed as itself, a generator takes microseconds to unpack, and Numba allocates a reference to it
that a `leaf`, which counts none, never frees. Its addresses cost nothing, and give the same draws.
"""

import ctypes
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

GeneratorPointers = tuple[int, ...]
"""The addresses of a generator's parts. They are valid while its `GeneratorHandle` lives."""

_PARTS = "state", "next_uint64", "next_uint32", "next_double"
_GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
_BITS = types.NumPyRandomBitGeneratorType("bit_generator")


class GeneratorHandle:
    """Keeps a generator alive, with its pointers. A copy gets the pointers of its own generator."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        parts = (getattr(rng.bit_generator.ctypes, name) for name in _PARTS)
        self.pointers: GeneratorPointers = tuple(
            ctypes.cast(it, ctypes.c_void_p).value or 0 for it in parts
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return GeneratorHandle, (self._rng,)


@intrinsic  # type: ignore[untyped-decorator]
def as_generator(typing_context: Any, pointers: Any) -> Any:
    """In compiled code, the generator that a pointers stands for."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = cgutils.create_struct_proxy(_BITS)(context, builder)
        addresses = cgutils.unpack_tuple(builder, arguments[0])
        bits.state, bits.fnptr_next_uint64, bits.fnptr_next_uint32, bits.fnptr_next_double = (
            addresses
        )
        rng = cgutils.create_struct_proxy(_GENERATOR)(context, builder)
        rng.bit_generator = bits._getvalue()
        return rng._getvalue()

    return _GENERATOR(pointers), build
