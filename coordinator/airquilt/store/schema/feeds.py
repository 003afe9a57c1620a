"""The services that we poll, and their stations. `core.feeds` has the layouts of the JSON."""

from airquilt.store.schema.columns import INT, JSON, TEXT, column, reference, table

feeds = table(
    "feeds",
    column("kind", TEXT, primary_key=True),
    column("key", TEXT, default=""),
    column("settings", JSON),
    column("status", JSON),
)

feed_stations = table(  # One with no row in feed_nodes has had its node removed, and is not added again.
    "feed_stations",
    column("feed", TEXT, primary_key=True),
    column("station", TEXT, primary_key=True),
    column("details", JSON),
    column("joined_ms", INT),
    column("listed_ms", INT),
    column("filled", JSON),  # By sensor, the periods whose history has been fetched.
)

feed_nodes = table(  # These outlast their feed, so that adding it again finds the same nodes.
    "feed_nodes",
    column("feed", TEXT, primary_key=True),
    column("station", TEXT, primary_key=True),
    reference("node", "nodes"),
)
