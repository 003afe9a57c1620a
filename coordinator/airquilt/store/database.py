"""A connection to the store, with its one rule: a single writer at a time, across processes."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from airquilt.store.migrations import migrations
from airquilt_agent.protocol.database import connect, is_damage, locked, needs_upgrade, upgrade
from airquilt_agent.protocol.errors import InputError

DATABASE_NAME = "airquilt.db"
DATABASE_ERRORS = (sqlite3.Error,)
STORAGE_ERRORS = (*DATABASE_ERRORS, OSError)  # As from a full disk. They may pass, so workers carry on.


class Store:
    """Use each Store from one thread at a time."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = folder
        path = folder / DATABASE_NAME
        if not path.exists():
            if not create:
                raise InputError(
                    f"waiting for data, as {folder} holds none; "
                    "run `airquilt serve` or `airquilt import` there, or name another folder with --data"
                )
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self._db = connect(path)
            self.sql = self._db.conn
            self._migrate(path)
        except sqlite3.Error as error:
            remedy = "restore a backup" if is_damage(error) else "check its owner and the disk"
            raise InputError(f"{path} cannot be opened ({error}); {remedy}") from None

    def _migrate(self, path: Path) -> None:
        try:
            if needs_upgrade(self._db, migrations, path):
                with self.lock("write"):
                    upgrade(self._db, migrations)
        except Exception:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def lock(self, name: str, *, busy: str | None = None) -> AbstractContextManager[None]:
        return locked(self.folder / f"{name}.lock", busy=busy)

    @contextmanager
    def leadership(self, job: str, stop: threading.Event) -> Iterator[bool]:
        """Wait to be the one process that does a job. Gives False if told to stop first."""
        with ExitStack() as stack:
            while not stop.is_set():
                try:
                    stack.enter_context(self.lock(job, busy="another process has this job"))
                    break
                except InputError:
                    stop.wait(1)
            yield not stop.is_set()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction. Keep it short: ingest waits for it.

        SQLite checkpoints as it commits, so the lock also keeps checkpoints apart from writes.
        Versions before 3.51.3 can corrupt the file when the two meet.
        """
        if self.sql.in_transaction:
            yield self.sql
            return
        with self.lock("write"), self.sql:
            self.sql.execute("BEGIN IMMEDIATE")
            yield self.sql

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """Several queries that see the same moment."""
        with self._db.atomic():
            yield self.sql

    def get(self, name: str, default: Any = None) -> Any:
        row = self.sql.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def put(self, name: str, value: Any) -> None:
        with self.writing() as sql:
            sql.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    @property
    def revision(self) -> int:
        """Rises whenever something has changed that analysis should see without waiting for its turn."""
        return int(self.get("revision", 0))

    def revise(self) -> None:
        self.count_up("revision")

    def count_up(self, name: str) -> None:
        with self.writing():
            self.put(name, self.get(name, 0) + 1)
