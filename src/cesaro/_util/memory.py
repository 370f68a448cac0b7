"""Refusing work that cannot fit in the machine's memory, before it starts."""

import os

from cesaro.errors import ModelError


def check_memory(n_bytes: float, what: str) -> None:
    """Raise a `ModelError` if `what` needs more bytes than the machine has.

    Windows is not asked: it refuses such an allocation at once, where other systems grant it and
    end the process later.
    """
    if hasattr(os, "sysconf"):
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if 0 < total < n_bytes:
            raise ModelError(
                f"{what} needs {n_bytes / 1e9:.3g} GB of memory, "
                f"and this machine has {total / 1e9:.3g} GB"
            )
