"""The cache's schema. Add a step for each change; never edit or rename one that has been released."""

from sqlite_utils import Database, Migrations

from airquilt_agent.protocol.database import run_script

migrations = Migrations("agent")


@migrations()
def m001_cache(db: Database) -> None:
    run_script(
        db,
        """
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
        """,
    )
