"""Nodes, their channels, sites, and where each node was when."""

from sqlalchemy import Index, UniqueConstraint

from airquilt.store.schema.columns import BLOB, FLAG, INT, JSON, REAL, TEXT, column, reference, serial, table

nodes = table(
    "nodes",
    serial(),
    column("name", TEXT, unique=True),
    column("address", TEXT, nullable=True, unique=True),  # The random id in an agent's topics.
    column("key", BLOB, nullable=True),  # NULL once revoked.
    column("added_ms", INT),
    column("boards", JSON, default="[]"),
    column("note", TEXT, default=""),
    column("command_version", INT, default=0),
    column("interval_s", REAL, nullable=True),
    column("reference", FLAG, default=0),
    column("source", TEXT, default="file"),  # agent, device, feed or file
)
sites = table(
    "sites",
    serial(),
    column("name", TEXT, unique=True),
    column("lat", REAL, nullable=True),
    column("lon", REAL, nullable=True),
    column("indoor", FLAG),
    column("features", JSON),
)
deployments = table(
    "deployments",
    serial(),
    reference("node", "nodes"),
    reference("site", "sites"),
    column("start_ms", INT),
    column("end_ms", INT),
    Index("deployments_of_node", "node", "start_ms"),
    Index("deployments_of_site", "site", "end_ms"),
)
channels = table(
    "channels",
    serial(),
    reference("node", "nodes", nullable=True),  # NULL while the import that brings it is unfinished.
    column("name", TEXT),
    column("rank", INT, nullable=True),  # Its place in the node's file.
    column("heard_ms", INT, nullable=True),
    column("latest_ms", INT, nullable=True),
    column("latest", JSON, nullable=True),
    column("model", TEXT, nullable=True),  # The sensor model, where it is known.
    UniqueConstraint("node", "name"),
)
chosen_channels = table(
    "chosen_channels",
    reference("node", "nodes", primary_key=True),
    column("quantity", TEXT, primary_key=True),
    reference("channel", "channels"),
)
changes = table(  # To where nodes were and what they are, until they are undone.
    "changes",
    serial(),
    column("made_ms", INT),
    column("summary", TEXT),
    column("body", JSON),  # The nodes that it concerns, and each fact as it was before and after.
    lasting_ids=True,
)
