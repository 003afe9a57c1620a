"""Who may use the page and the API."""

from airquilt.store.schema.columns import BLOB, INT, TEXT, column, serial, table

tokens = table(
    "tokens",
    serial(),
    column("hash", BLOB, unique=True),
    column("kind", TEXT),
    column("name", TEXT),
    column("made_ms", INT),
    column("expires_ms", INT),
    lasting_ids=True,
)
users = table(
    "users",
    serial(),
    column("name", TEXT, unique=True),
    column("role", TEXT),  # viewer, editor or admin
    column("password_hash", TEXT, nullable=True),
    column("added_ms", INT),
    lasting_ids=True,
)
