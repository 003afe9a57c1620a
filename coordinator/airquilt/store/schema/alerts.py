"""Alerts, and the notices that tell of them."""

from sqlalchemy import Index

from airquilt.store.schema.columns import FLAG, INT, JSON, TEXT, column, serial, table

alerts = table(
    "alerts",
    serial(),
    column("cause", TEXT),
    column("node", TEXT),  # A name, or empty for the network.
    column("message", TEXT),
    column("evidence", JSON),
    column("start_ms", INT),
    column("opened_ms", INT),
    column("updated_ms", INT),
    column("closed_ms", INT, nullable=True),
    column("acknowledged_ms", INT, nullable=True),
    column("snoozed_ms", INT, default=0),
    column("told", FLAG, default=0),
    Index("alerts_by_closing", "closed_ms"),
    Index("alerts_by_cause", "cause", "node"),
    lasting_ids=True,
)
notices = table(  # On their way to MQTT or to an Apprise URL.
    "notices",
    serial(),
    column("target", TEXT),
    column("body", JSON),
    column("attempts", INT, default=0),
    column("due_ms", INT),
    lasting_ids=True,
)
