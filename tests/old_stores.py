"""Stores as earlier versions made them, from their own SQL."""

import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

SCHEMAS = Path(__file__).parent / "store" / "old_schemas"


@contextmanager
def old_store(folder, url, version):
    """In PostgreSQL if there is a `url`. Gives a function that adds rows to a table."""
    steps = (SCHEMAS / f"{'postgresql' if url else 'sqlite'}_{at + 1}.sql" for at in range(version))
    script = "".join(step.read_text() for step in steps)
    if url:
        import psycopg

        connection = psycopg.connect(url, autocommit=True)
        connection.execute(script)
        # That of `records.START`, as it was made for its first block.
        connection.execute(
            "CREATE TABLE blocks_2022_q1 PARTITION OF blocks FOR VALUES FROM (18993) TO (19083)"
        )
    else:
        folder.mkdir(exist_ok=True)
        connection = sqlite3.connect(folder / "airquilt.db", isolation_level=None)
        connection.executescript("PRAGMA journal_mode = WAL;" + script)

    def add(table, columns, rows):
        marks = ", ".join("%s" if url else "?" for _ in rows[0])
        connection.cursor().executemany(f"INSERT INTO {table} ({columns}) VALUES ({marks})", rows)

    with closing(connection):
        yield add
