"""What is laid over the hourly means: calibrations, flags and the operator's verdicts."""

from sqlalchemy import Index

from airquilt.store.schema.columns import FLAG, INT, TEXT, column, reference, serial, table

verdicts = table(  # The later overrides the earlier.
    "verdicts",
    serial(),
    reference("node", "nodes"),
    column("quantity", TEXT),  # Empty for all.
    column("start_ms", INT),
    column("end_ms", INT),
    column("good", FLAG),
    column("note", TEXT),
    column("made_ms", INT),
    column("undone_ms", INT, nullable=True),
    column("answers", TEXT, default=""),  # A ruling answers an episode of this family of kinds.
    column("lasting", FLAG, default=0),  # It has no end yet.
    lasting_ids=True,
)
calibrations = table(
    "calibrations",
    serial(),
    reference("node", "nodes"),
    column("quantity", TEXT),
    column("start_ms", INT),
    column("fitted_ms", INT, nullable=True),  # The end of its co-location, if it had one.
    column("correction", TEXT),  # JSON
    column("summary", TEXT),
    column("made_ms", INT),
    column("undone_ms", INT, nullable=True),
    column("paired", FLAG, default=0),  # For the mean of two instruments, not for the first alone.
    lasting_ids=True,
)
flags = table(  # What fault detection found.
    "flags",
    column("day", INT, primary_key=True),
    column("deployment", INT, primary_key=True),
    column("channel", INT, primary_key=True),  # 0 for a value that a calibration made from other signals.
    column("quantity", TEXT, primary_key=True),
    column("kinds", TEXT),  # 24 words between commas, empty for a sound hour.
    Index("flags_of_deployment", "deployment", "day"),
)
unexamined = table(  # Days that have changed since faults were looked for.
    "unexamined", column("day", INT, primary_key=True), column("changes", INT)
)
