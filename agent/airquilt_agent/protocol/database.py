"""How both ends open and upgrade their SQLite files."""

from __future__ import annotations

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from sqlite_utils import Database, Migrations

DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in DAMAGE


def connect(path: Path) -> Database:
    from sqlite_utils import Database

    return Database(open_file(path), execute_plugins=False)


def open_file(path: Path) -> sqlite3.Connection:
    """Open a private database whose commits survive a power cut."""
    if not path.exists():  # Closing any descriptor of an open database would drop SQLite's locks on it.
        path.touch(mode=0o600)
    connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA journal_size_limit = 16000000")
        return connection
    except sqlite3.Error:
        connection.close()
        raise


def needs_upgrade(db: Database, migrations: Migrations, path: Path) -> bool:
    """Also refuses a file from a later release, which this one could damage."""
    version: int = db.conn.execute("PRAGMA user_version").fetchone()[0]
    if version == len(_names(migrations)):
        return False
    if {step.name for step in migrations.applied(db)} - _names(migrations):
        raise InputError(f"{path} was written by a newer airquilt; upgrade this installation to open it")
    return True


def upgrade(db: Database, migrations: Migrations) -> None:
    """The caller makes sure that no other process writes meanwhile."""
    db.enable_wal()
    migrations.apply(db)
    db.conn.execute(f"PRAGMA user_version = {len(_names(migrations))}")


def _names(migrations: Migrations) -> set[str]:
    return {step.name for step in migrations._migrations}


def run_script(db: Database, script: str) -> None:
    """Unlike `executescript`, this stays inside the migration's transaction."""
    for statement in script.split(";\n"):
        db.conn.execute(statement)


@contextmanager
def locked(path: Path, *, busy: str | None = None) -> Iterator[None]:
    """Hold a lock across processes. Wait for it, or with `busy` fail at once with that message."""
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if busy else 0))
        except BlockingIOError:
            raise InputError(busy) from None
        yield
