"""What the operator has chosen to publish."""

from airquilt.store.schema.columns import REAL, TEXT, column, reference, table

public_sensors = table(  # A node is public only while it stands at this position.
    "public_sensors",
    reference("node", "nodes", primary_key=True),
    column("name", TEXT),  # What residents see.
    column("lat", REAL),
    column("lon", REAL),
)
