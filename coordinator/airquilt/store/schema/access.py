"""Who may use the page and the API, and what each has changed."""

from sqlalchemy import Index

from airquilt.store.schema.columns import BLOB, INT, JSON, TEXT, column, reference, serial, table

tokens = table(
    "tokens",
    serial(),
    column("hash", BLOB, unique=True),
    column("kind", TEXT),
    column("name", TEXT),
    column("made_ms", INT),
    column("expires_ms", INT),
    column("role", TEXT, default="admin"),
    reference("owner", "users", nullable=True),
    column("label", TEXT, default=""),  # Of a session: the token or link that opened it, in words.
    lasting_ids=True,
)
users = table(
    "users",
    serial(),
    column("name", TEXT, unique=True),
    column("role", TEXT),  # viewer, editor or admin
    column("password_hash", TEXT, nullable=True),
    column("added_ms", INT),
    column("destination", TEXT, default=""),  # An email address or an Apprise URL.
    column("topics", JSON, default="[]"),
    column("digest_hour", INT, nullable=True),
    column("digest_ms", INT, default=0),  # No digest is due for any time before this.
    lasting_ids=True,
)
guesses = table(  # Recent tries at a password that did not succeed.
    "guesses",
    serial(),
    column("name_hash", BLOB),
    column("made_ms", INT),
    Index("guesses_of_name", "name_hash"),
)
activity = table(  # It outlasts what it tells of, and whoever did it.
    "activity",
    serial(),
    column("made_ms", INT),
    column("author", TEXT),
    column("summary", TEXT),
    lasting_ids=True,
)
