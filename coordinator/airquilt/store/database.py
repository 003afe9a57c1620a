"""A connection to the store, in SQLite or in PostgreSQL."""

import json
import logging
import shutil
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from sqlalchemy import ColumnElement, CursorResult, Executable, Table, bindparam, exists, select
from sqlalchemy.dialects import sqlite

from airquilt.core.private_files import write_private
from airquilt.core.questions import OptionNeeded
from airquilt.store.backend import Backend, Row, ServerError, Sql, Unavailable, for_rows
from airquilt.store.migrations import upgrade
from airquilt.store.schema.running import settings
from airquilt.store.sqlite import ADDRESS_NAME, DATABASE_NAME, SQLite
from airquilt_agent.protocol.database import is_damage
from airquilt_agent.protocol.errors import InputError

log = logging.getLogger(__name__)

DATABASE_ERRORS = (sqlite3.Error, ServerError)
STORAGE_ERRORS = (*DATABASE_ERRORS, OSError)  # As from a full disk. They may pass, so workers carry on.
FULL_DISK_BYTES = 2**20  # Less than one ordinary commit may need.
ROWS_PER_COMMIT = 500

R = TypeVar("R")


def check_room(folder: Path) -> None:
    folder = folder.absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if shutil.disk_usage(nearest).free < FULL_DISK_BYTES:
        raise OptionNeeded(
            f"the disk that holds {folder} is full. Nodes keep their readings meanwhile. Free 200 MB on it, but "
            "delete nothing in that folder; or move the whole folder to a larger disk and name it",
            "data",
        )


def open_postgres(url: str) -> Backend:
    try:
        from airquilt.store.postgres import Postgres
    except ModuleNotFoundError:
        raise InputError(
            "PostgreSQL needs the cluster extra; in the airquilt folder, run: pip install '.[coordinator,cluster]'"
        ) from None
    return Postgres(url.strip())


def remember_database(folder: Path, url: str) -> None:
    """From now on, the folder alone leads to this PostgreSQL database."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(folder / ADDRESS_NAME, url.strip() + "\n")


def _open(folder: Path, url: str | None, create: bool) -> Backend:
    has_file, remembers = (folder / DATABASE_NAME).exists(), (folder / ADDRESS_NAME).exists()
    unmoved = OptionNeeded(
        f"{folder} holds a SQLite store that is not in this PostgreSQL database; "
        "take it there with `airquilt move-store`, or name another folder",
        "data",
    )
    if url and has_file and not remembers:
        raise unmoved
    if url or remembers:
        backend = open_postgres(url or (folder / ADDRESS_NAME).read_text(encoding="utf-8"))
    elif has_file or create:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        backend = SQLite(folder)
    else:
        raise OptionNeeded(
            f"waiting for data, as {folder} holds none; "
            "run `airquilt serve` or `airquilt import` there, or name another folder",
            "data",
        )
    try:
        if not (version := backend.version()) and (url or remembers):
            if has_file:
                raise unmoved
            if not create:
                raise InputError(
                    f"waiting for data, as {backend.name} holds none; run `airquilt serve` on it"
                )
        upgrade(backend, version)
    except Exception:
        backend.close()
        raise
    return backend


@cache
def _adding(table: Table) -> Executable:
    return table.insert().returning(table.c.id)


class Store:
    """Use each Store from one thread at a time. `database` is a PostgreSQL URL, in place of the folder's own."""

    def __init__(self, folder: Path, *, create: bool = False, database: str | None = None) -> None:
        self.folder = folder
        self.author = ""  # Who is making changes through this connection, for the history.
        self.read_only = False  # Set once a reader has found that it cannot write.
        try:
            self.backend = _open(folder, database, create)
        except sqlite3.Error as error:
            if not is_damage(error):
                check_room(folder)
            remedy = "restore a backup" if is_damage(error) else "check its owner and the disk"
            raise InputError(f"{folder / DATABASE_NAME} cannot be opened ({error}); {remedy}") from None
        except Unavailable:
            raise
        except ServerError as error:
            raise InputError(
                f"the store cannot be set up in PostgreSQL ({error}); give it a database that its user owns"
            ) from None
        self.sql = self.backend.sql

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.backend.close()

    def lock(self, name: str, *, busy: str | None = None) -> AbstractContextManager[None]:
        """Hold a lock across processes. Wait for it, or with `busy` fail at once with that message."""
        return self.backend.lock(name, busy)

    @contextmanager
    def leadership(self, job: str, stop: threading.Event) -> Iterator[bool]:
        """Wait to be the one process that does a job. Gives False if told to stop first.

        Losing the job, as when PostgreSQL restarts, sets `stop`.
        """

        def step_down() -> None:
            log.warning("lost the connection to %s, and with it the job of %s", self.backend.name, job)
            stop.set()

        with ExitStack() as stack:
            while not stop.is_set():
                try:
                    stack.enter_context(self.lock(job, busy="another process has this job"))
                    stack.enter_context(self.backend.guarding(step_down))
                    break
                except InputError:
                    stop.wait(1)
            yield not stop.is_set()

    @contextmanager
    def writing(self, *, nodes: Collection[int] | None = None) -> Iterator[Sql]:
        """One transaction, with no other writer. Keep it short: ingest waits for it.

        Ingest names the `nodes` that it writes about. On PostgreSQL it then runs beside ingest for other nodes.
        """
        with nullcontext() if self.backend.in_transaction else self.backend.transaction(nodes):
            yield self.sql

    @contextmanager
    def snapshot(self) -> Iterator[Sql]:
        """Several queries that see the same moment."""
        with nullcontext() if self.backend.in_transaction else self.backend.snapshot():
            yield self.sql

    @property
    def writes_in_parallel(self) -> bool:
        return not isinstance(self.backend, SQLite)

    def run(
        self, statement: Executable, values: Mapping[str, Any] | None = None
    ) -> CursorResult[*tuple[Any, ...]]:
        """Run a Core statement. One that writes has a transaction to itself, unless one is open."""
        if statement.is_dml and not self.backend.in_transaction:
            with self.writing():
                result = self.run(statement, values)  # SQLite cannot commit while rows are left to fetch.
                return cast(CursorResult[Any], result.freeze()()) if result.returns_rows else result
        with self.backend.core() as connection:
            return connection.execute(statement, values)

    def records(self, record: Callable[..., R], query: Executable) -> list[R]:
        """Load each row into a record, whose fields are in the order of the query's columns."""
        return [record(*row) for row in self.run(query).all()]

    def scalar(self, query: Executable) -> Any:
        """The first cell of the first row, or None."""
        return self.run(query).scalar()

    def scalars(self, query: Executable) -> list[Any]:
        """The first cell of each row."""
        return [*self.run(query).scalars()]

    def exists(self, *conditions: ColumnElement[bool]) -> bool:
        return bool(self.scalar(select(exists().where(*conditions))))

    def run_many(self, statement: Executable, rows: Sequence[Mapping[str, Any]]) -> None:
        """Run a statement that writes once for each row, which gives its columns or its `bindparam`s."""
        if rows:
            with self.writing(), self.backend.core() as connection:
                connection.execute(statement, rows)

    def add(self, table: Table, **values: Any) -> int:
        """Add a row, and return its id."""
        return int(self.run(_adding(table), values).scalar_one())

    def update(self, table: Table, *rows: Mapping[str, Any], keys: Sequence[str] = ("id",)) -> None:
        """Each row gives the `keys` of stored ones, and new values for their other columns."""
        same = [table.c[key] == bindparam(f"of_{key}") for key in keys]
        values = [{f"of_{name}" if name in keys else name: row[name] for name in row} for row in rows]
        self.run_many(table.update().where(*same), values)

    def insert(self, table: Table) -> sqlite.Insert:
        """An insert that has `on_conflict_do_update`, `on_conflict_do_nothing` and `excluded` on both databases."""
        dialect = "postgresql" if self.writes_in_parallel else "sqlite"
        return cast(sqlite.Insert, import_module(f"sqlalchemy.dialects.{dialect}").insert(table))

    def upsert(self, table: Table, *rows: Mapping[str, Any], keys: Sequence[str] = ()) -> None:
        """Add rows. One whose unique `keys`, by default the primary key, are taken updates that row instead."""
        if rows:
            insert = self.insert(table)
            changes = {name: insert.excluded[name] for name in rows[0]}
            self.run_many(
                insert.on_conflict_do_update(index_elements=keys or table.primary_key, set_=changes), rows
            )

    def load(self, table: str, columns: str, rows: Sequence[Row]) -> None:
        """Add rows in bulk, while writing. `columns` is like "a, b". The only way to add to `blocks`."""
        self.backend.load(table, columns, rows)

    def for_rows(self, query: str, rows: Sequence[Row]) -> list[Any]:
        """`...` in the query stands for these rows. Much faster than a statement for each."""
        return for_rows(self.sql, query, rows)

    def delete(self, table: str, ids: Sequence[int]) -> None:
        """Remove rows in bulk, while writing."""
        # With VALUES, PostgreSQL would scan a queue that it last saw empty once for each id.
        self.for_rows(f"DELETE FROM {table} WHERE id IN (...)", [*zip(ids)])

    def delete_gradually(self, table: Table, condition: ColumnElement[bool]) -> None:
        """In many short transactions, so that ingest hardly waits."""
        some = select(table.c.id).where(condition).limit(ROWS_PER_COMMIT)
        while self.run(table.delete().where(table.c.id.in_(some))).rowcount:
            pass

    def get(self, name: str, default: Any = None) -> Any:
        return json.loads(text) if (text := self.get_json(name)) else default

    def get_json(self, name: str) -> str | None:
        row = self.sql.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def put(self, name: str, value: Any) -> None:
        self.upsert(settings, {"name": name, "value": json.dumps(value)})

    @property
    def revision(self) -> int:
        """Rises with each call of `staleness.changed`. A result that was made at another revision is stale."""
        return int(self.get("revision", 0))

    def count_up(self, name: str) -> None:
        query = """INSERT INTO settings VALUES (?, '1') ON CONFLICT (name)
                   DO UPDATE SET value = CAST(CAST(settings.value AS BIGINT) + 1 AS TEXT)"""
        with self.writing() as sql:
            sql.execute(query, (name,))
