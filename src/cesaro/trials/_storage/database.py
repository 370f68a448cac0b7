"""A trial's SQLite file. Rows are only ever added, and each command is one transaction."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from cesaro import __version__
from cesaro.errors import ModelError, refuse_newer

VERSION = 1
APPLICATION = int.from_bytes(b"CSRO")

_PATIENCE_SECONDS = 600
_TABLES = (
    """batches (
        batch INTEGER PRIMARY KEY, time TEXT NOT NULL, command TEXT NOT NULL,
        source TEXT NOT NULL, release TEXT NOT NULL)""",
    """settings (
        batch INTEGER NOT NULL REFERENCES batches, learner TEXT NOT NULL, seed TEXT NOT NULL,
        reward_low REAL NOT NULL, reward_high REAL NOT NULL)""",
    """choices (
        id INTEGER PRIMARY KEY, batch INTEGER NOT NULL REFERENCES batches,
        state TEXT NOT NULL, action TEXT NOT NULL, UNIQUE (state, action))""",
    """units (
        id INTEGER PRIMARY KEY, batch INTEGER NOT NULL REFERENCES batches,
        unit TEXT NOT NULL, cohort TEXT NOT NULL)""",
    """entries (
        id INTEGER PRIMARY KEY, batch INTEGER NOT NULL REFERENCES batches,
        kind TEXT NOT NULL CHECK (kind IN ('recommended', 'recorded', 'corrected', 'withdrawn')),
        unit TEXT NOT NULL, season TEXT NOT NULL, state TEXT NOT NULL, action TEXT NOT NULL,
        reward REAL, next_state TEXT)""",
)


@contextmanager
def creating(path: Path) -> Iterator[sqlite3.Connection]:
    """The first transaction of a new file. An existing one is never touched."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise ModelError(
            f"{path} exists already, and was left alone; choose another name"
        ) from None
    except FileNotFoundError:
        raise ModelError(f"cannot create {path}: there is no folder {path.parent}") from None
    try:
        with _transaction(path, write=True) as connection:
            connection.execute(f"PRAGMA application_id = {APPLICATION}")
            connection.execute(f"PRAGMA user_version = {VERSION}")
            for table in _TABLES:
                connection.execute(f"CREATE TABLE {table}")
            yield connection
    except BaseException:
        path.unlink()
        raise


@contextmanager
def opened(path: Path, write: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction, which is kept only if the block ends well. Writers wait their turn."""
    if not path.is_file():
        raise ModelError(f"there is no trial file {path}; 'cesaro trial init' starts one")
    with _transaction(path, write) as connection:
        if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
            raise _foreign(path)
        refuse_newer(path, connection.execute("PRAGMA user_version").fetchone()[0], VERSION)
        yield connection


def start_batch(connection: sqlite3.Connection, command: str, source: str = "") -> int:
    """Note that a command is adding rows, and return the number that they share."""
    row = datetime.now(UTC).isoformat(timespec="seconds"), command, source, __version__
    added = connection.execute("INSERT INTO batches VALUES (NULL, ?, ?, ?, ?)", row)
    return int(added.lastrowid or 0)


@contextmanager
def _transaction(path: Path, write: bool) -> Iterator[sqlite3.Connection]:
    # SQLite's default rollback journal keeps a trial in one file, which can be copied or mailed.
    address = f"{path.resolve().as_uri()}?mode=rw"
    try:
        with closing(
            sqlite3.connect(address, _PATIENCE_SECONDS, isolation_level=None, uri=True)
        ) as connection:
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection
            connection.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorname", "")
        if code == "SQLITE_NOTADB":
            raise _foreign(path) from None
        cause = {
            "SQLITE_BUSY": "another program is holding it; close that one and try again",
            "SQLITE_CORRUPT": "it is damaged; go back to a copy",
        }.get(code, str(error))
        raise ModelError(f"cannot use {path}, and nothing was changed: {cause}") from None


def _foreign(path: Path) -> ModelError:
    return ModelError(f"{path} is not a trial file, which 'cesaro trial init' makes")
