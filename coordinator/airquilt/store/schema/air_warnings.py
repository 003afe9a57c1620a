"""What was said of each day on the day before, and what came."""

from airquilt.store.schema.columns import FLAG, INT, REAL, TEXT, column, table

air_warnings = table(
    "air_warnings",
    column("start_ms", INT, primary_key=True),
    column("quantity", TEXT, primary_key=True),
    column("end_ms", INT),
    column("made_ms", INT),
    column("limits", TEXT),
    column("limit", REAL),
    column("expected", REAL),
    column("chance", REAL),
    column("warned", FLAG),
    column("measured", REAL, nullable=True),
    column("uncorrected", FLAG, default=0),
)
