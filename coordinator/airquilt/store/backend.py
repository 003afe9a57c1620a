"""What the store asks of a database. All other SQL in this package is written to run on either.

Most is SQLAlchemy Core. Hot paths use plain SQL, whose placeholders are `?` or `?1`.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any, Protocol

from sqlalchemy import Connection, Engine, NullPool, create_engine, event
from sqlalchemy.engine import ExceptionContext

from airquilt_agent.protocol.errors import InputError

ROWS_PER_STATEMENT = 250

Row = Sequence[Any]


class ServerError(Exception):
    """PostgreSQL could not do what it was asked."""


class Unavailable(ServerError, InputError):
    """PostgreSQL is away, or out of room. The message is for the operator."""


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    @property
    def description(self) -> Any: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...
    def __iter__(self) -> Iterator[Any]: ...


class Sql(Protocol):
    def execute(self, query: str, values: Row = ..., /) -> Cursor: ...
    def executemany(self, query: str, rows: Iterable[Row], /) -> object: ...


class Backend(Protocol):
    @property
    def name(self) -> str:
        """Safe to print."""

    @property
    def sql(self) -> Sql: ...

    @property
    def in_transaction(self) -> bool: ...

    def core(self) -> AbstractContextManager[Connection]:
        """The same connection as `sql`, for Core statements. They neither begin nor end a transaction."""

    def close(self) -> None: ...

    def lock(self, name: str, busy: str | None) -> AbstractContextManager[None]:
        """Wait for a lock or, with `busy`, fail at once with that message."""

    def guarding(self, lost: Callable[[], None]) -> AbstractContextManager[None]:
        """Call `lost`, from any thread, if the locks that are held should be lost."""

    def transaction(self, nodes: Collection[int] | None) -> AbstractContextManager[None]: ...

    def snapshot(self) -> AbstractContextManager[None]: ...

    def load(self, table: str, columns: str, rows: Sequence[Row]) -> None:
        """Add rows the fastest way, inside a transaction."""

    def flush(self) -> None:
        """Send now what `load` may have kept back."""

    def scan(self, query: str) -> Iterator[Row]:
        """Any number of rows in little memory, inside a transaction or snapshot."""

    def version(self) -> int:
        """0 for an empty database."""

    def set_version(self, version: int) -> None: ...

    def last_id(self, table: str) -> int:
        """The highest that a table with lasting ids has ever given out."""

    def set_last_id(self, table: str, last: int) -> None: ...


def for_rows(sql: Sql, query: str, rows: Sequence[Row]) -> list[Any]:
    """Run a query whose `...` stands for any number of rows, in few statements. Returns all results."""
    found: list[Any] = []
    for at in range(0, len(rows), ROWS_PER_STATEMENT):
        some = rows[at : at + ROWS_PER_STATEMENT]
        marks = ", ".join([f"(?{', ?' * (len(some[0]) - 1)})"] * len(some))
        cursor = sql.execute(query.replace("...", marks), [*chain.from_iterable(some)])
        found += cursor.fetchall() if cursor.description else ()
    return found


def engine_for(driver: str, connect: Callable[[], Any], **options: Any) -> Engine:
    """An engine that leaves transactions, reconnecting and errors to the backend."""
    engine = create_engine(
        f"{driver}://", creator=connect, poolclass=NullPool, skip_autocommit_rollback=True, **options
    )

    @event.listens_for(engine, "handle_error")
    def unwrap(context: ExceptionContext) -> BaseException:
        context.is_disconnect = False
        return context.original_exception  # SQLAlchemy's own would quote the values, keys and all.

    return engine
