"""The network's correction of each sensor model. Examination derives it from the hourly means."""

from airquilt.store.schema.columns import BLOB, INT, JSON, REAL, TEXT, column, table

corrections = table(
    "corrections",
    column("day", INT, primary_key=True),
    column("quantity", TEXT, primary_key=True),
    column("model", TEXT, primary_key=True),
    column("town", INT, primary_key=True),  # Only tells a day's rows apart.
    column("outcome", TEXT),
    column("members", BLOB),  # One bit for each deployment id.
    column("transfer", BLOB, nullable=True),  # Doubles, as (part, hour). NULL if it is not applied.
    column("factor", REAL, nullable=True),  # What a usual reading was multiplied by.
    column("fit", JSON, nullable=True),
)
