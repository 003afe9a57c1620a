"""Whole copies of the store: a backup, which is a data folder of its own, and the move to PostgreSQL."""

import hashlib
import sqlite3
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Select, Table, exists, func, select

from airquilt.store.backend import Backend
from airquilt.store.database import Store, open_postgres, remember_database
from airquilt.store.migrations import upgrade
from airquilt.store.schema import tables
from airquilt.store.schema.columns import storable
from airquilt.store.sqlite import ADDRESS_NAME, DATABASE_NAME, SQLite
from airquilt_agent.protocol.database import locked, open_file
from airquilt_agent.protocol.errors import InputError

SERVING_LOCK = "serving.lock"  # Each `airquilt serve` on a folder shares it.
ROWS_AT_ONCE = 500


def back_up(store: Store, folder: Path) -> None:
    """Copy one moment of the store, while it is in use, into SQLite. An existing backup is never overwritten."""
    if (folder / DATABASE_NAME).exists() or (folder / ADDRESS_NAME).exists():
        raise InputError(f"{folder} holds airquilt data already; name a new folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", dir=folder) as name:
        partial = Path(name)
        try:
            if isinstance(store.backend, SQLite):
                with closing(open_file(partial / DATABASE_NAME)) as pages:
                    store.backend.sql.backup(pages)
            else:
                with Store(partial, create=True) as copy, store.snapshot(), copy.writing():
                    _copy(store.backend, copy.backend)
        except sqlite3.Error as error:
            raise InputError(f"the backup failed ({error}); check the space in {folder}") from None
        (partial / DATABASE_NAME).rename(folder / DATABASE_NAME)


def move_store(folder: Path, url: str) -> dict[str, int]:
    """Copy a SQLite store to PostgreSQL, verify it, and point the folder there. Returns each table's rows."""
    if (folder / ADDRESS_NAME).exists():
        raise InputError(
            f"{folder} uses PostgreSQL already; to change servers, make an `airquilt backup` and move that"
        )
    with ExitStack() as stack:
        store = stack.enter_context(Store(folder))
        busy = f"`airquilt serve` is running on {folder}; stop it first"
        stack.enter_context(locked(folder / SERVING_LOCK, busy=busy))
        stack.enter_context(store.lock("import", busy="an import is running; wait for it to finish"))
        target = stack.enter_context(closing(open_postgres(url)))
        upgrade(target, target.version())
        stack.enter_context(store.writing())  # Only so that nothing else writes.
        with target.transaction(None):
            # A move that was cut off just after its commit has left a true copy, which need only be verified.
            used = any(_scalar(target, select(exists().select_from(table))) for table in tables())
            if not used:
                _copy(store.backend, target)
            counts = {}
            for table in tables():
                counts[table.name], _ = found = _fingerprint(store.backend, table)
                if found != _fingerprint(target, table):
                    raise InputError(
                        f"{target.name} holds other airquilt data; name an empty database"
                        if used
                        else f"the table {table.name} did not arrive unchanged, so nothing was moved"
                    )
        remember_database(folder, url)
    return counts


def _copy(source: Backend, target: Backend) -> None:
    for table in tables():
        rows = source.scan(f"SELECT {_columns(table)} FROM {table.name}")
        while piece := list(islice(rows, ROWS_AT_ONCE)):
            target.load(table.name, _columns(table), piece)
            target.flush()
        if table.autoincrement_column is not None:
            last = _scalar(source, select(func.max(table.c.id))) or 0
            if last := max(last, source.last_id(table.name) if table.kwargs["sqlite_autoincrement"] else 0):
                target.set_last_id(table.name, last)


def _scalar(backend: Backend, query: Select[Any]) -> Any:
    with backend.core() as connection:
        return connection.scalar(query)


def _columns(table: Table) -> str:
    """Named, since an upgraded store may have them in another order, and quoted, since any word may be one."""
    return ", ".join(f'"{column.name}"' for column in table.columns)


def _fingerprint(backend: Backend, table: Table) -> tuple[int, int]:
    """How many rows there are, and the sum of their hashes, which does not depend on their order."""
    count = total = 0
    for row in backend.scan(f"SELECT {_columns(table)} FROM {table.name}"):
        cells = [hashlib.sha256(cell).digest() if isinstance(cell, bytes) else storable(cell) for cell in row]
        count, total = count + 1, total + int.from_bytes(hashlib.sha256(repr(cells).encode()).digest())
    return count, total
