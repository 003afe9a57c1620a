"""Version 3: checksums, and what is set aside when one fails."""

# A checksum of 0 is that of a row from before this version. `recalled` ranges were held, and are asked for again.
STATEMENTS: list[str] = [
    *(
        f"ALTER TABLE {table} ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0"
        for table in ("inbox", "blocks", "hours", "long_means", "streams")
    ),
    "ALTER TABLE streams ADD COLUMN recalled TEXT",
    "ALTER TABLE streams ADD COLUMN held_copy TEXT NOT NULL DEFAULT '[]'",
    "UPDATE streams SET held_copy = held",
    "DROP INDEX blocks_of_channel",
    "CREATE INDEX blocks_of_channel ON blocks (channel, day, last_hour, checksum)",
    "CREATE INDEX imported_blocks ON blocks (channel, day) WHERE import IS NOT NULL",
    "DROP VIEW visible_blocks",
    """CREATE VIEW visible_blocks AS SELECT * FROM blocks
    WHERE import IS NULL OR import IN (SELECT id FROM imports WHERE finished_ms IS NOT NULL)""",
    """CREATE TABLE damaged (  -- a row for each node and day that a damaged row may have held
    id INTEGER PRIMARY KEY,
    node INTEGER NOT NULL REFERENCES nodes,
    day INTEGER NOT NULL,
    source TEXT NOT NULL,  -- where it can be had again: node, file or readings
    file TEXT NOT NULL,
    found_ms INTEGER NOT NULL,
    fetched INTEGER NOT NULL DEFAULT 0,
    content BLOB NOT NULL  -- the cells of the damaged row, with the first of its nodes and days
)""",
    "CREATE INDEX damaged_of_node ON damaged (node, day)",
]
