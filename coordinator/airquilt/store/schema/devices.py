"""Nodes that run someone else's firmware, the operator's own brokers, and what has announced itself there."""

from sqlalchemy import Index

from airquilt.store.schema.columns import BLOB, FLAG, INT, TEXT, column, reference, serial, table

devices = table(
    "devices",
    reference("node", "nodes", primary_key=True),
    column("kind", TEXT),
    column("sender", TEXT, default=""),  # The id that it goes by. Empty: one that follows from the node.
    column("broker", INT, default=0),  # 0 is the coordinator's own.
    column("topic", TEXT, default=""),  # Empty: that of its kind.
    column("heard_ms", INT, nullable=True),
    column("pace_ms", INT),
    column("messages", INT, default=0),
    column("unreadable", INT, default=0),
    column("last_body", BLOB, nullable=True),
    column("memory", TEXT, default="{}"),  # Its recent messages' digests and times, and what its fields are.
)
device_brokers = table(
    "device_brokers",
    serial(),
    column("url", TEXT),
    column("username", TEXT, nullable=True),
    column("password", TEXT, nullable=True),
    column("ca", TEXT, nullable=True),
    column("discover", FLAG),
    column("problem", TEXT, default="not tried yet"),  # Empty while it is connected.
    column("since_ms", INT, default=0),
    lasting_ids=True,
)
announced = table(  # A row for each sensor of a device that may be enrolled.
    "announced",
    column("broker", INT, primary_key=True),
    column("origin", TEXT, primary_key=True),  # The topic or the node by which it became known.
    column("field", TEXT, primary_key=True),
    column("kind", TEXT),
    column("sender", TEXT),
    column("title", TEXT),
    column("topic", TEXT),
    column("path", TEXT),  # To its value in a message, as JSON.
    column("label", TEXT),
    column("heard_ms", INT, default=0),  # To the day, of a device that was only overheard.
    Index("announced_by_sender", "broker", "sender"),
)
