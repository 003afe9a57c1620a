"""What a file's readings come as."""

from typing import NamedTuple

from airquilt.analysis.model import Floats, Ints
from airquilt_agent.protocol.quantities import Label

FILE_CHANNEL = "file"
# How readings stood in the store that exported them.
AT_SITE, UNASSIGNED, UNDATED = "at site", "unassigned", "undated"
GAP = float("-inf")  # In a revision: the file has this cell, and says that it has no valid value.


class Place(NamedTuple):
    """What a readings file says of a station."""

    lat: float | None = None
    lon: float | None = None
    reference: bool = False
    indoor: bool = False


class Chunk(NamedTuple):
    """Some readings of one station and channel, in time order. `values` is (row, label), NaN where missing.

    `standing` is empty unless the file is one of airquilt's own exports.
    """

    station: str
    labels: tuple[Label, ...]
    start_ms: Ints
    period_ms: Ints
    values: Floats
    channel: str = FILE_CHANNEL
    place: Place = Place()
    standing: str = ""
    model: str = ""
