"""Brings a new or older store to the declared schema, in one transaction."""

from sqlalchemy import Connection, DropView, Table, inspect
from sqlalchemy.schema import CreateColumn

from airquilt.store.backend import Backend
from airquilt.store.schema import tables
from airquilt.store.schema.readings import VISIBLE_BLOCKS, visible_blocks
from airquilt_agent.protocol.errors import InputError

# A guest joins another node at a reference site, to be calibrated. Version 2 showed it as a reference too,
# and the page saved its next site as one. So a node is a reference only if it was enrolled at such a site,
# or was the first there, before it had ever been a guest.
REFERENCES = """
UPDATE nodes SET reference = 1 WHERE id IN (
    SELECT d.node FROM deployments d JOIN sites ON sites.id = d.site WHERE sites.reference = 1
    AND (d.id = (SELECT min(id) FROM deployments WHERE node = d.node)
         OR d.id = (SELECT min(id) FROM deployments WHERE site = d.site))
    AND NOT EXISTS (
        SELECT 1 FROM deployments guest JOIN sites s ON s.id = guest.site JOIN deployments host ON host.site = s.id
        WHERE guest.node = d.node AND guest.id <= d.id AND s.reference = 1
        AND host.id < guest.id AND host.start_ms < guest.end_ms AND guest.start_ms < host.end_ms))
"""

# What each version does to the rows of an older store, once that has every declared table and column.
DATA_STEPS = {
    3: (
        "UPDATE streams SET held_copy = held",
        REFERENCES,
        "ALTER TABLE sites DROP COLUMN reference",
        # Earlier flags took real pollution for faults.
        "INSERT INTO unexamined SELECT DISTINCT day, 1 FROM hours WHERE day NOT IN (SELECT day FROM unexamined)",
        "DELETE FROM settings WHERE name = 'examined'",
        # The next cycle makes results anew. Those that open alerts rest on stay, or the alerts would close meanwhile.
        "DELETE FROM results WHERE kind NOT IN ('sites', 'faults', 'patterns hosvd', 'patterns mpca')",
    ),
    4: (
        "UPDATE nodes SET source = 'agent' WHERE address IS NOT NULL AND source = 'file'",
        "DELETE FROM results WHERE kind = 'public map aqi'",
        # Hours are worked out again, to learn how much of each was measured.
        "INSERT INTO stale (channel, day) SELECT DISTINCT channel, day FROM hours",
        "DELETE FROM settings WHERE name = 'examined'",
    ),
}
VERSION = max(DATA_STEPS)


def upgrade(backend: Backend, version: int) -> None:
    """Bring a store up from `version`. One from a later release, which this one could damage, is refused."""
    if version == VERSION:
        return
    with backend.transaction(None):
        version = backend.version()  # Another process may have been first.
        if version > VERSION:
            raise InputError(
                f"{backend.name} was written by a newer airquilt; upgrade this installation to open it"
            )
        if version < VERSION:
            with backend.core() as connection:
                create_missing(connection)
            for step in (step for at, steps in DATA_STEPS.items() if 0 < version < at for step in steps):
                backend.sql.execute(step)
            backend.set_version(VERSION)


def create_missing(connection: Connection) -> None:
    """Create each declared table, column and index that the store lacks."""
    connection.execute(DropView(visible_blocks, if_exists=True))
    existing = inspect(connection).get_table_names()
    for table in tables():
        if table.name in existing:
            _complete(connection, table)
        else:
            table.create(connection)
            for statement in table.info.get(connection.dialect.name, ()):  # What only that database needs.
                connection.exec_driver_sql(statement)
    connection.execute(VISIBLE_BLOCKS)


def _complete(connection: Connection, table: Table) -> None:
    found = inspect(connection)
    columns = {column["name"] for column in found.get_columns(table.name)}
    for column in table.columns:
        if column.name not in columns:
            keys = "".join(f" REFERENCES {key.column.table.name}" for key in column.foreign_keys)
            declared = CreateColumn(column).compile(connection)
            connection.exec_driver_sql(f"ALTER TABLE {table.name} ADD COLUMN {declared}{keys}")
    indexes = {index["name"]: index["column_names"] for index in found.get_indexes(table.name)}
    for index in table.indexes:
        if indexes.get(index.name) != index.columns.keys():
            if index.name in indexes:
                index.drop(connection)
            index.create(connection)
