"""What a revising import has replaced, kept so that it can be undone."""

from sqlalchemy import Index

from airquilt.store.schema.columns import BLOB, INT, TEXT, column, reference, serial, table

superseded = table(  # Values of one block, in the same form.
    "superseded",
    serial(),
    column("revision", INT),  # The import that replaced them.
    column("origin", INT),  # The import that brought them.
    reference("channel", "channels"),
    column("day", INT),
    column("dated", INT),
    column("labels", TEXT),
    column("count", INT),
    column("packed", BLOB),
    column("checksum", INT),
    Index("superseded_by", "revision"),
)
