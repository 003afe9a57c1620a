"""The cache's schema. Add a step for each change; never edit or rename one that has been released."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlite_utils import Database, Migrations

from airquilt_agent.cache.file import put_row
from airquilt_agent.cache.rows import COPIED, UNREADABLE, reading_checksum, reading_seed
from airquilt_agent.protocol.errors import InputError

migrations = Migrations("agent")

READINGS_PER_COMMIT = 20_000  # So that an upgrade needs little more room than the checksums take.

FIRST_SCHEMA = """
CREATE TABLE streams (
    id INTEGER PRIMARY KEY,
    token TEXT NOT NULL UNIQUE,
    node TEXT NOT NULL,
    boot TEXT NOT NULL,
    kept TEXT NOT NULL,  -- JSON ranges that are in `readings`
    held TEXT NOT NULL   -- JSON ranges that the coordinator has receipted
);
CREATE TABLE layouts (
    id INTEGER PRIMARY KEY,
    names TEXT NOT NULL UNIQUE  -- JSON: the channel, then the labels
);
CREATE TABLE readings (
    stream INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    layout INTEGER NOT NULL,
    uptime_ms INTEGER NOT NULL,
    wall_ms INTEGER NOT NULL,
    clock_set INTEGER NOT NULL,
    period_ms INTEGER NOT NULL,
    numbers BLOB NOT NULL,  -- little-endian doubles, one for each label
    PRIMARY KEY (stream, seq)
) WITHOUT ROWID;
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL)
"""


@migrations()
def m001_cache(db: Database) -> None:
    for statement in FIRST_SCHEMA.split(";\n"):  # `executescript` would end the migration's transaction.
        db.conn.execute(statement)


@migrations()
def m002_checksums(db: Database) -> None:
    for table in ("streams", "layouts", "readings", "notes"):
        db.conn.execute(f"ALTER TABLE {table} ADD COLUMN checksum INTEGER")
    db.conn.execute(
        """CREATE TABLE copies (
    source TEXT NOT NULL,  -- streams, layouts or notes
    key NOT NULL,
    content TEXT NOT NULL,  -- JSON: the row
    checksum INTEGER NOT NULL,
    PRIMARY KEY (source, key)
) WITHOUT ROWID"""
    )


def _fill_checksums(sql: sqlite3.Connection) -> None:
    """Give rows that have none their checksums. After a power cut, the next start carries on."""
    sql.create_function("reading_checksum", 8, _checksum_if_readable)
    update = """UPDATE readings SET checksum = reading_checksum(
                    :token, (SELECT names FROM layouts WHERE id = layout),
                    seq, uptime_ms, wall_ms, clock_set, period_ms, numbers)
                WHERE stream = :stream AND seq >= :first AND seq < :first + :count AND checksum IS NULL"""
    following = "SELECT min(seq) FROM readings WHERE stream = ? AND seq >= ?"
    for stream, token in sql.execute("SELECT id, token FROM streams WHERE checksum IS NULL").fetchall():
        stop = 0
        while (first := sql.execute(following, (stream, stop)).fetchone()[0]) is not None:
            sql.execute(
                update, {"token": token, "stream": stream, "first": first, "count": READINGS_PER_COMMIT}
            )
            stop = max(first, stop) + READINGS_PER_COMMIT
    with sql:  # Last and together, since a salvage takes them as the sign that all readings have theirs.
        sql.execute("BEGIN IMMEDIATE")
        for table in COPIED:
            for *row, _ in sql.execute(f"SELECT * FROM {table} WHERE checksum IS NULL").fetchall():
                put_row(sql, table, row)


def _checksum_if_readable(token: str, names: str, *content: Any) -> int | None:
    with suppress(*UNREADABLE):
        return reading_checksum(reading_seed(token, names), *content)
    return None


def upgrade(connection: sqlite3.Connection, path: Path, version: int) -> None:
    """Bring a cache up to `version`. One from a later release, which this one could damage, is refused."""
    db = Database(connection, execute_plugins=False)
    if len(migrations.applied(db)) > version:
        raise InputError(f"{path} was written by a newer airquilt; upgrade this installation to open it")
    db.enable_wal()
    migrations.apply(db)
    _fill_checksums(connection)
    connection.execute(f"PRAGMA user_version = {version}")
