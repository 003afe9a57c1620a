"""Named parts of the city."""

from airquilt.store.schema.columns import JSON, REAL, TEXT, column, serial, table

areas = table(
    "areas",
    serial(),
    column("name", TEXT, unique=True),
    column("kind", TEXT),  # district or place
    column("category", TEXT, default=""),  # Of a place, such as school.
    column("geometry", JSON),  # GeoJSON
    column("population", REAL, nullable=True),
)
