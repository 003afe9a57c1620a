"""The store in PostgreSQL.

Locks belong to the connection that writes, and a broken connection is replaced only once nothing
relies on it. So a process that has lost a lock cannot write as if it still held it.
"""

import threading
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, cast

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, Engine

from airquilt.store.backend import Cursor, Row, ServerError, Unavailable, engine_for
from airquilt.store.schema.columns import storable
from airquilt.store.schema.readings import blocks, partition
from airquilt_agent.protocol.errors import InputError

GUARD_EVERY_S = 0.25
SCAN_ROWS = 500
# Either end gives up on a machine that has vanished. The client does so first, before its locks pass on.
CLIENT_DEFAULTS = {
    "application_name": "airquilt",
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
}
SESSION = """
SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;
SET default_transaction_isolation = 'read committed'; SET jit = off;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
BEGIN_WRITING = (
    # A frozen writer must not hold up all the others for good.
    "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s';"
    # The planner mostly sees our queues empty, and would then scan one for each row that is added to it.
    "SET LOCAL enable_seqscan = off"
)

# Declared with the table, these would make every command on SQLite load SQLAlchemy's PostgreSQL dialect.
blocks.dialect_kwargs["postgresql_partition_by"] = "RANGE (day)"
for index in blocks.indexes:
    index.dialect_kwargs["postgresql_where"] = index.dialect_kwargs.get("sqlite_where")


def _parse(url: str) -> dict[str, Any]:
    """libpq's complaints quote the address, and it takes a password with @ or / for a host or a name."""
    with suppress(psycopg.Error, UnicodeError):
        parts = conninfo_to_dict(url)
        misread = any("@" in str(parts.get(key, "")) for key in ("host", "port", "dbname"))
        if url.startswith(("postgresql://", "postgres://")) and not misread:
            return parts
    raise InputError(
        "the database's address must look like postgresql://USER:PASSWORD@HOST:5432/NAME, "
        "with any @, / or % in the password written as %40, %2F or %25"
    )


def _key(lock: str) -> int:
    return zlib.crc32(b"airquilt") << 31 ^ zlib.crc32(lock.encode())


@lru_cache(maxsize=1024)
def _numbered(query: str) -> str:
    """The placeholders of plain SQL as PostgreSQL writes them: `$1`."""
    first, *rest = query.split("?")
    return first + "".join(f"${'' if part[:1].isdigit() else at}{part}" for at, part in enumerate(rest, 1))


@lru_cache(maxsize=8)
def _engine(**parts: Any) -> Engine:
    """Kept, since it holds the compiled statements."""

    def connect() -> psycopg.Connection[Any]:
        connection = psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **parts)
        try:
            connection.execute(SESSION)
        except psycopg.Error:
            connection.close()
            raise
        return connection

    return engine_for("postgresql+psycopg", connect, paramstyle="numeric_dollar", use_native_hstore=False)


class Postgres:
    def __init__(self, url: str) -> None:
        self._parts: dict[str, Any] = CLIENT_DEFAULTS | _parse(url) | {"client_encoding": "utf8"}
        where = self._parts.get("host", "this machine"), self._parts.get("port", 5432)
        self.name = "PostgreSQL at {}:{}/{}".format(*where, self._parts.get("dbname", ""))
        self.sql = self
        self.in_transaction = False
        self._locks = 0
        self._unsent: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
        with self._plain_errors():
            self._connect()

    def _connect(self) -> None:
        self._core = _engine(**self._parts).connect()
        self._connection = cast(psycopg.Connection[Any], self._core.connection.driver_connection)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            reason = str(error).partition("\n")[0]  # Later lines may quote a row, keys and all.
            if isinstance(error, psycopg.OperationalError):
                raise Unavailable(f"{self.name} cannot be used ({reason}); check that server") from None
            raise ServerError(reason) from None

    def _live(self) -> psycopg.Connection[Any]:
        if self._connection.broken and not (self.in_transaction or self._locks):
            self._core.close()
            self._connect()
        return self._connection

    @contextmanager
    def core(self) -> Iterator[Connection]:
        with self._plain_errors():
            self._live()
            self._copy_unsent()
            yield self._core

    def close(self) -> None:
        self._core.close()

    def execute(self, query: str, values: Row = (), /) -> Cursor:
        with self._plain_errors():
            self._copy_unsent(needed_by=query)
            return self._live().execute(_numbered(query), [*map(storable, values)], binary=bool(values))

    def executemany(self, query: str, rows: Iterable[Row], /) -> None:
        if listed := [[*map(storable, row)] for row in rows]:
            with self._plain_errors():
                self._copy_unsent(needed_by=query)
                self._live().cursor().executemany(_numbered(query), listed)

    @contextmanager
    def lock(self, name: str, busy: str | None) -> Iterator[None]:
        if not busy:
            self.execute("SELECT pg_advisory_lock(?)", (_key(name),))
        elif not self.execute("SELECT pg_try_advisory_lock(?)", (_key(name),)).fetchone()[0]:
            raise InputError(busy)
        self._locks += 1
        try:
            yield
        finally:
            with suppress(ServerError):
                self.execute("SELECT pg_advisory_unlock(?)", (_key(name),))
            self._locks -= 1

    @contextmanager
    def guarding(self, lost: Callable[[], None]) -> Iterator[None]:
        done, connection = threading.Event(), self._connection

        def guard() -> None:
            while not done.wait(GUARD_EVERY_S):
                with suppress(psycopg.Error):
                    connection.execute("", prepare=False)
                if connection.broken:
                    lost()
                    return

        thread = threading.Thread(target=guard, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    @contextmanager
    def transaction(self, nodes: Collection[int] | None) -> Iterator[None]:
        """Writers for `nodes` share the write lock, and lock those rows in one order."""
        sharing = "" if nodes is None else "_shared"
        with self._begun(f"{BEGIN_WRITING}; SELECT pg_advisory_xact_lock{sharing}({_key('write')})"):
            if nodes:
                query = "SELECT 1 FROM nodes WHERE id = ANY(?::bigint[]) ORDER BY id FOR NO KEY UPDATE"
                self.execute(query, (list(nodes),))
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._begun("BEGIN ISOLATION LEVEL REPEATABLE READ"):
            yield

    @contextmanager
    def _begun(self, begin: str) -> Iterator[None]:
        with self._plain_errors():
            connection = self._live()
            self.in_transaction = True
            try:
                connection.execute(begin, prepare=False)
                yield
                self._copy_unsent()
                # After an error that was caught, PostgreSQL answers COMMIT by rolling back, without complaint.
                if connection.execute("COMMIT", prepare=False).statusmessage != "COMMIT":
                    raise ServerError("the transaction was rolled back")
            except BaseException:
                with suppress(psycopg.Error):
                    connection.rollback()
                raise
            finally:
                self.in_transaction = False
                self._unsent.clear()

    def load(self, table: str, columns: str, rows: Sequence[Row]) -> None:
        """The rows go in one COPY, before the commit or the next statement that names their table."""
        if table == "blocks":
            at = columns.replace('"', "").split(", ").index("day")
            for name, bounds in sorted(filter(None, {partition(row[at]) for row in rows})):
                self._make_partition(name, bounds)
        if rows:
            self._unsent[table, columns] += rows

    def flush(self) -> None:
        with self._plain_errors():
            self._copy_unsent()

    def _make_partition(self, name: str, bounds: str) -> None:
        if not self._has_table(name):  # Attaching, unlike PARTITION OF, does not wait for readers.
            self.execute(f"CREATE TABLE {name} (LIKE blocks)")
            self.execute(f"ALTER TABLE blocks ATTACH PARTITION {name} FOR VALUES {bounds}")

    def _has_table(self, name: str) -> bool:
        query = "SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = ANY(current_schemas(false))"
        return self.execute(query, (name,)).fetchone() is not None

    def _copy_unsent(self, needed_by: str | None = None) -> None:
        for table, columns in [key for key in self._unsent if needed_by is None or key[0] in needed_by]:
            with self._connection.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                for row in self._unsent.pop((table, columns)):
                    copy.write_row([*map(storable, row)])

    def scan(self, query: str) -> Iterator[Row]:
        self.execute(f"DECLARE scan NO SCROLL CURSOR FOR {query}")
        with self._plain_errors():
            fetch = f"FETCH {SCAN_ROWS} FROM scan"
            while rows := self._connection.execute(fetch, prepare=False, binary=True).fetchall():
                yield from rows
        self.execute("CLOSE scan")

    def version(self) -> int:
        if not self._has_table("airquilt_version"):
            return 0
        return int(self.execute("SELECT max(version) FROM airquilt_version").fetchone()[0])

    def set_version(self, version: int) -> None:
        self.execute("CREATE TABLE IF NOT EXISTS airquilt_version (version BIGINT NOT NULL)")
        self.execute("INSERT INTO airquilt_version VALUES (?)", (version,))

    def last_id(self, table: str) -> int:
        query = "SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence(?, 'id')::regclass), 0)"
        return int(self.execute(query, (table,)).fetchone()[0])

    def set_last_id(self, table: str, last: int) -> None:
        self.execute("SELECT setval(pg_get_serial_sequence(?, 'id'), ?)", (table, last))
