"""Readings, from the inbox to hourly means. A `checksum` of 0 is that of a row from before version 3.

`dated` is 0 or 1, and no boolean, since checksums are of the cells as they are stored.
"""

from datetime import date, timedelta
from functools import lru_cache

from sqlalchemy import ColumnElement, CreateView, Index, PrimaryKeyConstraint, UniqueConstraint, select, text

from airquilt.store.schema.columns import BLOB, INT, JSON, TEXT, column, reference, serial, table
from airquilt.store.schema.network import deployments

EPOCH = date(1970, 1, 1)
# On PostgreSQL, blocks get a partition for each quarter of these years. A wrong clock can give any other date.
FIRST_DAY, STOP_DAY = ((date(year, 1, 1) - EPOCH).days for year in (2000, 2100))

inbox = table(  # Readings as they arrived, until they are compacted into blocks.
    "inbox",
    serial(),
    column("channel", INT),
    column("dated", INT),
    column("labels", TEXT),
    column("numbers", BLOB),  # Rows of little-endian doubles: start_ms, period_ms, stream, values.
    column("offsets", BLOB, nullable=True),  # A byte for each reading, added to `channel` to give its own.
    column("checksum", INT, default=0),
    lasting_ids=True,
)
imports = table(
    "imports",
    serial(),
    column("file", TEXT),
    column("started_ms", INT),
    column("finished_ms", INT, nullable=True),
    column("values_added", INT, default=0),
    column("summary", JSON, default="{}"),  # What it covered, and what undoing it needs.
    lasting_ids=True,
)
blocks = table(  # Readings of one channel, UTC day and set of labels.
    "blocks",
    serial(),
    reference("channel", "channels"),
    column("day", INT),
    column("dated", INT),
    reference("import", "imports", nullable=True),
    column("labels", TEXT),
    column("count", INT),
    column("packed", BLOB),
    column("last_hour", INT, default=24),  # Under 24, it is a slice that is yet to be joined.
    column("checksum", INT, default=0),
    PrimaryKeyConstraint("id").ddl_if(dialect="sqlite"),
    Index("blocks_of_channel", "channel", "day", "last_hour", "checksum"),
    *(
        Index(name, *columns, sqlite_where=text(where))
        for name, *columns, where in (
            ("blocks_of_import", "import", "import IS NOT NULL"),
            ("imported_blocks", "channel", "day", "import IS NOT NULL"),
            ("slices", "day", "channel", "last_hour < 24"),
        )
    ),
    info={
        "postgresql": (
            "ALTER TABLE blocks ADD PRIMARY KEY (id, day)",
            f"CREATE TABLE blocks_early PARTITION OF blocks FOR VALUES FROM (MINVALUE) TO ({FIRST_DAY})",
            f"CREATE TABLE blocks_late PARTITION OF blocks FOR VALUES FROM ({STOP_DAY}) TO (MAXVALUE)",
        )
    },
)
_finished = select(imports.c.id).where(imports.c.finished_ms.is_not(None))
VISIBLE_BLOCKS = CreateView(
    select(blocks).where(blocks.c["import"].is_(None) | blocks.c["import"].in_(_finished)), "visible_blocks"
)
visible_blocks = VISIBLE_BLOCKS.table
stale = table(  # Days whose hourly means must be worked out again. A second row for a day replaces the first.
    "stale",
    serial(),
    column("channel", INT),
    column("day", INT),
    column("first_hour", INT, default=0),  # Earlier hours are not stale.
    UniqueConstraint("channel", "day", sqlite_on_conflict="REPLACE"),
    lasting_ids=True,
    info={
        "postgresql": (
            """CREATE FUNCTION replace_stale() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN DELETE FROM stale WHERE channel = NEW.channel AND day = NEW.day; RETURN NEW; END'""",
            "CREATE TRIGGER replacing BEFORE INSERT ON stale FOR EACH ROW EXECUTE FUNCTION replace_stale()",
        )
    },
)
hours = table(
    "hours",
    column("day", INT),
    column("channel", INT),
    column("deployment", INT),
    column("present", INT),  # One bit for each hour that has a value.
    column("labels", TEXT),
    column("means", BLOB),  # 24 rows of little-endian doubles, in the labels' own units.
    column("checksum", INT, default=0),
    # Like `means`, a byte each: the per cent of the hour that was measured. NULL if all are whole.
    column("measured", BLOB, nullable=True),
    UniqueConstraint("day", "channel", "deployment"),
    Index("hours_of_deployment", "deployment", "day"),
)
day_series = table(  # A copy of a finished day's hours, label by label. See `store.series`.
    "day_series",
    serial(),
    column("day", INT),
    column("quantity", TEXT),
    column("label", TEXT),
    column("checksum", INT),
    column("keys", BLOB),
    column("means", BLOB),
    column("measured", BLOB, nullable=True),
    Index("day_series_by_day", "day", "quantity"),
    info={"postgresql": ("ALTER TABLE day_series ALTER means SET STORAGE EXTERNAL",)},  # Unpacking is slow.
)
long_means = table(  # Of the readings longer than an hour that start on a day.
    "long_means",
    column("day", INT),
    column("channel", INT),
    column("deployment", INT),
    column("labels", TEXT),
    column("means", BLOB),
    column("checksum", INT, default=0),
    UniqueConstraint("day", "channel", "deployment"),
)
damaged = table(  # A row for each node and day that a damaged row may have held.
    "damaged",
    serial(),
    reference("node", "nodes"),
    column("day", INT),
    column("source", TEXT),  # Where it can be had again: node, file or readings.
    column("file", TEXT),
    column("found_ms", INT),
    column("fetched", INT, default=0),  # How many readings have come again.
    column("content", BLOB),  # The cells of the damaged row, with the first of its nodes and days.
    Index("damaged_of_node", "node", "day"),
)


def hours_of_node(node: int) -> ColumnElement[bool]:
    return hours.c.deployment.in_(select(deployments.c.id).filter_by(node=node))


@lru_cache(maxsize=4096)
def partition(day: int) -> tuple[str, str] | None:
    """The name and bounds of the partition of `blocks` that a day needs made, if any."""
    if not FIRST_DAY <= day < STOP_DAY:
        return None
    on = EPOCH + timedelta(day)
    quarter = (on.month - 1) // 3
    first, stop = ((date(on.year + q // 4, q % 4 * 3 + 1, 1) - EPOCH).days for q in (quarter, quarter + 1))
    return f"blocks_{on.year}_q{quarter + 1}", f"FROM ({first}) TO ({stop})"
