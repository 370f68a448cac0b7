"""Reading a file within a size limit, and writing one whole or not at all."""

import gzip
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from cesaro.errors import ModelError

MAX_BYTES = 2 * 10**9
"""The largest file that is read, unpacked."""
MAX_ROWS = 2 * 10**7
"""The most lines of a table. Loading a million takes about half a gigabyte."""

AnyPath = str | os.PathLike[str]


def check_bytes(path: AnyPath, size: int) -> None:
    """Refuse a file past the size limit."""
    if size > MAX_BYTES:
        raise ModelError(f"{path} holds {size:,} bytes; the limit is {MAX_BYTES:,}")


def existing(path: AnyPath) -> Path:
    """The path of a file that is there, and within the size limit."""
    file = Path(path)
    if not file.is_file():
        raise ModelError(f"{path} is not a file" if file.exists() else f"there is no file {path}")
    check_bytes(path, file.stat().st_size)
    return file


def read_text(path: AnyPath, encoding: str = "utf-8") -> str:
    """A file's text, with plain line ends and no byte-order mark. A ``.gz`` file is unpacked."""
    try:
        file = existing(path)
        if file.suffix.lower() != ".gz":
            return file.read_text(encoding).removeprefix("\ufeff")
        with gzip.open(file) as packed:
            check_bytes(path, packed.seek(MAX_BYTES + 1))
        with gzip.open(file, "rt", encoding=encoding) as unpacked:
            return unpacked.read().removeprefix("\ufeff")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ModelError(f"{path} is not a whole gzip file: {error}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ModelError(
            f"{path}, line {line}: this is not {encoding.upper()} text; save the file as UTF-8 "
            '(in a spreadsheet, as "CSV UTF-8")'
        ) from None
    except (LookupError, UnicodeError) as error:
        raise ModelError(f"{path}: {error}") from None


def writable(path: AnyPath) -> Path:
    """The full path of a file that may be made or replaced."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise ModelError(f"cannot write {path}: there is no folder {Path(path).parent}")
    if target.exists() and not target.is_file():
        raise ModelError(f"cannot write {path}: it is not an ordinary file")
    if not os.access(target.parent, os.W_OK):
        raise ModelError(f"cannot write {path}: its folder is read-only for you")
    return target


@contextmanager
def replacing(path: AnyPath) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` only once it is complete."""
    target = writable(path)
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
