"""What tables are declared with. Each type holds the same values, in the same order, on both databases."""

import json
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Dialect,
    Double,
    ForeignKey,
    Identity,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    literal,
)
from sqlalchemy.schema import SchemaItem
from sqlalchemy.types import REAL as SQLITE_REAL
from sqlalchemy.types import TypeEngine

METADATA = MetaData()

INT = BigInteger().with_variant(Integer(), "sqlite")
REAL = Double[float]().with_variant(SQLITE_REAL(), "sqlite")
BLOB = LargeBinary()
_SORTED_BY_BYTES = Text().with_variant(Text(collation="C"), "postgresql")


def storable(value: Any) -> Any:
    """A value as both databases can hold it. PostgreSQL's text has no NUL."""
    if isinstance(value, str):
        return value.replace("\0", "\N{REPLACEMENT CHARACTER}")
    return int(value) if isinstance(value, bool) else value


class _Text(TypeDecorator[str]):
    impl, cache_ok = _SORTED_BY_BYTES, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> Any:
        return storable(value)


class _Flag(TypeDecorator[bool]):
    """Stored as 0 or 1, so a condition on it reads `== 1`."""

    impl, cache_ok = INT, True

    def process_bind_param(self, value: bool | None, dialect: Dialect) -> int | None:
        return None if value is None else int(value)

    def process_result_value(self, value: int | None, dialect: Dialect) -> bool | None:
        return None if value is None else bool(value)


class _Json(TypeDecorator[Any]):
    """Stored as text. None is NULL."""

    impl, cache_ok = _SORTED_BY_BYTES, True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


TEXT, FLAG, JSON = _Text(), _Flag(), _Json()


def column(
    name: str,
    kind: TypeEngine[Any],
    *,
    default: float | str | None = None,
    nullable: bool = False,
    **options: Any,
) -> Column[Any]:
    """The `default` is as stored, such as 0 for a flag or "[]" for JSON."""
    stored = None if default is None else literal(default)
    return Column(name, kind, server_default=stored, nullable=nullable, autoincrement=False, **options)


def reference(name: str, to: str, *, nullable: bool = False, **options: Any) -> Column[int]:
    """The id of a row of another table. A node's removal deletes by the names node, channel and deployment."""
    return Column(name, INT, ForeignKey(f"{to}.id"), nullable=nullable, autoincrement=False, **options)


def serial() -> Column[int]:
    """An `id` that the database gives out."""
    return Column("id", INT, Identity(), primary_key=True)


def table(name: str, *parts: SchemaItem, lasting_ids: bool = False, **options: Any) -> Table:
    """With `lasting_ids`, a deleted row's id is never given out again."""
    return Table(name, METADATA, *parts, sqlite_autoincrement=lasting_ids, **options)


def within(number: ColumnElement[int], wanted: range) -> ColumnElement[bool]:
    return (number >= wanted.start) & (number < wanted.stop)
