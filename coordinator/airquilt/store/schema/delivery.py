"""What ingest knows of each agent."""

from sqlalchemy import UniqueConstraint

from airquilt.store.schema.columns import BLOB, INT, REAL, TEXT, column, reference, serial, table

streams = table(
    "streams",
    serial(),
    reference("node", "nodes"),
    column("token", TEXT),
    column("held", TEXT, default="[]"),
    column("beat", INT, default=0),
    column("checksum", INT, default=0),
    column("recalled", TEXT, nullable=True),  # Ranges that were held, and are asked for again.
    column("held_copy", TEXT, default="[]"),
    UniqueConstraint("node", "token"),
)
heartbeats = table(  # Each node's latest.
    "heartbeats",
    reference("node", "nodes", primary_key=True),
    reference("stream", "streams"),
    column("heard_ms", INT),
    column("started_ms", INT),
    column("advice_version", INT),
    column("command_version", INT),
    column("growing_ms", INT),  # Since when its backlog has not shrunk.
    column("dropped_ms", INT),  # When it last reported more dropped readings.
    column("health", TEXT),
)
counters = table("counters", column("name", TEXT, primary_key=True), column("value", REAL))
clones = table(  # Periods in which two agents ran as one node.
    "clones", serial(), reference("node", "nodes"), column("start_ms", INT), column("end_ms", INT)
)
refusals = table(
    "refusals",
    column("node", TEXT, primary_key=True),  # A name, or empty for an unknown sender.
    column("reason", TEXT, primary_key=True),
    column("count", INT),
    column("last_ms", INT),
)
set_aside = table(  # Receipted batches with a part that could not be read.
    "set_aside",
    serial(),
    reference("node", "nodes"),
    column("heard_ms", INT),
    column("reason", TEXT),
    column("body", BLOB),
)
