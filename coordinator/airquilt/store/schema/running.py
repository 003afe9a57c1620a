"""What the coordinator keeps of itself."""

from airquilt.store.schema.columns import FLAG, INT, TEXT, column, serial, table

settings = table("settings", column("name", TEXT, primary_key=True), column("value", TEXT))
jobs = table(  # Long work that the page has asked for.
    "jobs",
    serial(),
    column("kind", TEXT),
    column("state", TEXT),
    column("progress", TEXT),
    column("result", TEXT, nullable=True),  # JSON
    column("updated_ms", INT),
    column("committed", FLAG, default=0),
    column("ticket", TEXT, nullable=True),
    lasting_ids=True,
)
