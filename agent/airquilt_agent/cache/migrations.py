"""The cache's schema. Add a step for each change; never edit or rename one that has been released."""

import sqlite3
from pathlib import Path

from sqlite_utils import Database, Migrations

from airquilt_agent.protocol.errors import InputError

migrations = Migrations("agent")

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


def upgrade(connection: sqlite3.Connection, path: Path, version: int) -> None:
    """Bring a cache up to `version`. One from a later release, which this one could damage, is refused."""
    db = Database(connection, execute_plugins=False)
    if len(migrations.applied(db)) > version:
        raise InputError(f"{path} was written by a newer airquilt; upgrade this installation to open it")
    db.enable_wal()
    migrations.apply(db)
    connection.execute(f"PRAGMA user_version = {version}")
