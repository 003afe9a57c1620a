"""The store in a SQLite file, with its one rule: a single writer at a time, across processes."""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import cast

from sqlalchemy import Connection, Engine

from airquilt.store.backend import Row, engine_for, for_rows
from airquilt_agent.protocol.database import locked, open_file
from airquilt_agent.protocol.errors import InputError

DATABASE_NAME = "airquilt.db"
ADDRESS_NAME = "database.url"  # Where a folder has this file, its store is in PostgreSQL.


@lru_cache(maxsize=8)
def _engine(path: Path) -> Engine:
    """Kept, since it holds the compiled statements."""
    return engine_for("sqlite", lambda: open_file(path))


class SQLite:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.name = str(folder / DATABASE_NAME)
        self._core = _engine(folder / DATABASE_NAME).connect()
        self.sql = cast(sqlite3.Connection, self._core.connection.driver_connection)

    @property
    def in_transaction(self) -> bool:
        return self.sql.in_transaction

    def core(self) -> AbstractContextManager[Connection]:
        return nullcontext(self._core)

    def close(self) -> None:
        self._core.close()

    def lock(self, name: str, busy: str | None) -> AbstractContextManager[None]:
        return locked(self._folder / f"{name}.lock", busy=busy)

    def guarding(self, lost: Callable[[], None]) -> AbstractContextManager[None]:
        return nullcontext()  # A file's lock lasts as long as its process.

    @contextmanager
    def transaction(self, nodes: Collection[int] | None) -> Iterator[None]:
        """SQLite checkpoints as it commits, so the lock also keeps checkpoints apart from writes.

        Versions before 3.51.3 can corrupt the file when the two meet.
        """
        with self.lock("write", None), self.sql:
            if (self._folder / ADDRESS_NAME).exists():
                raise InputError("the store has just moved to PostgreSQL; run this again")
            self.sql.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self.sql:
            self.sql.execute("BEGIN")
            yield

    def load(self, table: str, columns: str, rows: Sequence[Row]) -> None:
        for_rows(self.sql, f"INSERT INTO {table} ({columns}) VALUES ...", rows)

    def flush(self) -> None:
        pass

    def scan(self, query: str) -> Iterator[Row]:
        return self.sql.execute(query)

    def version(self) -> int:
        version: int = self.sql.execute("PRAGMA user_version").fetchone()[0]
        if not version and not self.in_transaction:  # The journal's mode cannot change inside one.
            with self.lock("write", None):
                self.sql.execute("PRAGMA journal_mode = WAL")
        return version

    def set_version(self, version: int) -> None:
        self.sql.execute(f"PRAGMA user_version = {version}")

    def last_id(self, table: str) -> int:
        query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?"
        return int(self.sql.execute(query, (table,)).fetchone()[0])

    def set_last_id(self, table: str, last: int) -> None:
        self.sql.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        self.sql.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last))
