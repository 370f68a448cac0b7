"""A trial's SQLite file. Rows are only ever added, and each command is one transaction."""

import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from cesaro import __version__
from cesaro._util import text
from cesaro.errors import ModelError, refuse_newer

APPLICATION = int.from_bytes(b"CSRO")

_BATCH = "batch INTEGER NOT NULL REFERENCES batches"
_ROW = f"id INTEGER PRIMARY KEY, {_BATCH}"
_ENTRY = """unit TEXT NOT NULL, season TEXT NOT NULL, state TEXT NOT NULL, action TEXT NOT NULL,
    reward REAL, next_state TEXT"""
_KINDS = "'recommended', 'recorded', 'corrected', 'withdrawn'"

_MIGRATIONS = (
    (
        """CREATE TABLE batches (
            batch INTEGER PRIMARY KEY, time TEXT NOT NULL, command TEXT NOT NULL,
            source TEXT NOT NULL, release TEXT NOT NULL)""",
        f"""CREATE TABLE settings ({_BATCH}, learner TEXT NOT NULL, seed TEXT NOT NULL,
            reward_low REAL NOT NULL, reward_high REAL NOT NULL)""",
        f"""CREATE TABLE choices (
            {_ROW}, state TEXT NOT NULL, action TEXT NOT NULL, UNIQUE (state, action))""",
        f"CREATE TABLE units ({_ROW}, unit TEXT NOT NULL, cohort TEXT NOT NULL)",
        f"CREATE TABLE entries ({_ROW}, kind TEXT NOT NULL CHECK (kind IN ({_KINDS})), {_ENTRY})",
    ),
    (
        "ALTER TABLE settings ADD control TEXT",
        "ALTER TABLE settings ADD control_share REAL NOT NULL DEFAULT 0.1",
        "ALTER TABLE settings ADD margin REAL",
        "ALTER TABLE entries RENAME TO entries_1",
        f"""CREATE TABLE entries (
            {_ROW}, kind TEXT NOT NULL CHECK (kind IN ({_KINDS}, 'carried')), {_ENTRY},
            probability REAL)""",
        "INSERT INTO entries SELECT *, NULL FROM entries_1",
        "DROP TABLE entries_1",
        f"""CREATE TABLE retirements (
            {_ROW}, state TEXT NOT NULL, action TEXT NOT NULL, retired INTEGER NOT NULL)""",
        f"CREATE TABLE limits ({_ROW}, season TEXT NOT NULL, action TEXT NOT NULL, units INTEGER)",
        f"""CREATE TABLE probabilities (
            {_ROW}, season TEXT NOT NULL, cohort TEXT NOT NULL, state TEXT NOT NULL,
            action TEXT NOT NULL, probability REAL NOT NULL, units INTEGER NOT NULL)""",
    ),
    ("ALTER TABLE settings ADD season_risk REAL NOT NULL DEFAULT 0.23",),
    (
        "ALTER TABLE entries RENAME TO entries_3",
        f"""CREATE TABLE entries (
            {_ROW}, kind TEXT NOT NULL CHECK (kind IN ({_KINDS}, 'carried', 'excused')), {_ENTRY},
            probability REAL)""",
        "INSERT INTO entries SELECT * FROM entries_3",
        "DROP TABLE entries_3",
        f"CREATE TABLE headings ({_ROW}, heading TEXT NOT NULL, meaning TEXT)",
        f"CREATE TABLE separators ({_ROW}, separator TEXT NOT NULL)",
    ),
)
"""The statements that take a file from each version of the format to the next, starting from 0."""

VERSION = len(_MIGRATIONS)

_LONGEST_WAIT, _SILENT_WAIT, _ONE_WAIT = 600.0, 1.0, 0.1
"""In seconds. SQLite ignores Ctrl-C while it waits for a lock, so each wait of its own is short."""


@contextmanager
def creating(path: Path) -> Iterator[sqlite3.Connection]:
    """The first transaction of a new file. An existing file is never touched."""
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
            _migrate(connection, 0)
            yield connection
    except BaseException:
        path.unlink()
        raise


@contextmanager
def opened(path: Path, write: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction, which is committed only if the block raises nothing.

    A file of an older format is migrated when rows are added to it, and is otherwise left as it is.
    """
    if not path.is_file():
        raise ModelError(f"there is no trial file {path}; 'cesaro trial init' starts one")
    with _transaction(path, write) as connection:
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION or version < 1:
            raise _not_a_trial(path)
        refuse_newer(path, version, VERSION)
        if write or version == VERSION:
            _migrate(connection, version)
            changes = connection.total_changes
            yield connection
            if connection.total_changes == changes:
                connection.execute("ROLLBACK")
            return
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
            connection.backup(copy)
            _migrate(copy, version)
            yield copy


def start_batch(connection: sqlite3.Connection, command: str, source: str = "") -> int:
    """Note that a command is adding rows, and return the batch number that those rows share."""
    row = datetime.now(UTC).isoformat(timespec="seconds"), command, source, __version__
    added = connection.execute("INSERT INTO batches VALUES (NULL, ?, ?, ?, ?)", row)
    return int(added.lastrowid or 0)


def _migrate(connection: sqlite3.Connection, version: int) -> None:
    for statements in _MIGRATIONS[version:]:
        for statement in (*statements, f"PRAGMA user_version = {VERSION}"):
            connection.execute(statement)


@contextmanager
def _transaction(path: Path, write: bool) -> Iterator[sqlite3.Connection]:
    # SQLite's default rollback journal keeps a trial in one file, which can be copied or mailed.
    try:
        connection = sqlite3.connect(path.absolute(), timeout=_ONE_WAIT, isolation_level=None)
        with closing(connection):
            _execute_when_free(connection, "BEGIN IMMEDIATE" if write else "BEGIN", path)
            _execute_when_free(connection, "SELECT count(*) FROM sqlite_master", path)
            yield connection
            if connection.in_transaction:
                _execute_when_free(connection, "COMMIT", path)
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorname", "")
        if code == "SQLITE_NOTADB":
            raise _not_a_trial(path) from None
        cause = {
            "SQLITE_BUSY": "another program is holding it; close that program and try again",
            "SQLITE_CORRUPT": "it is damaged; go back to a copy",
        }.get(code, str(error))
        raise ModelError(f"cannot use {path}, and nothing was changed: {cause}") from None


def _execute_when_free(connection: sqlite3.Connection, statement: str, path: Path) -> None:
    """Execute a statement that takes a lock, and say so if another program makes it wait."""
    start, announced = time.monotonic(), False
    while True:
        try:
            connection.execute(statement).fetchall()
            return
        except sqlite3.OperationalError as error:
            waited = time.monotonic() - start
            if error.sqlite_errorname != "SQLITE_BUSY" or waited > _LONGEST_WAIT:
                raise
        if waited > _SILENT_WAIT and not announced:
            announced = True
            notice = f"cesaro: waiting for another program that is using {path}; Ctrl-C gives up"
            print(text.terminal(notice), file=sys.stderr, flush=True)


def _not_a_trial(path: Path) -> ModelError:
    return ModelError(f"{path} is not a trial file, which 'cesaro trial init' makes")
