"""What analysis has made."""

from airquilt.store.schema.columns import BLOB, INT, TEXT, column, table

results = table(
    "results",
    column("kind", TEXT, primary_key=True),
    column("made_ms", INT),
    column("body", TEXT),
    column("arrays", BLOB, nullable=True),
)
advice = table(
    "advice", column("version", INT, primary_key=True), column("made_ms", INT), column("body", TEXT)
)
assets = table("assets", column("name", TEXT, primary_key=True), column("content", BLOB))
