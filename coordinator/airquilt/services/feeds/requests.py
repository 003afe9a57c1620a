"""What the operator may ask of feeds. A stand-in's address is no part of it, so the API cannot send a key elsewhere."""

from pydantic import Field

from airquilt.core.feed_kinds import FeedKind
from airquilt.services.requests import Ask, Confirmable, Latitude, Longitude, Name


class TownSearch(Ask):
    name: Name


class FeedRequest(Confirmable):
    """What is left out stays as the feed has it, or else is usual. The usual place is that of the network."""

    kind: FeedKind
    lat: Latitude | None = None
    lon: Longitude | None = None
    radius_km: float | None = None
    key: str = Field(default="", repr=False)
    days: int | None = Field(default=None, description="Of history to fetch.")
    points: int | None = Field(default=None, description="The most that PurpleAir may cost in a month.")
    timezone: str = Field(
        default="", max_length=64, description="The town's. It is taken if none is set yet."
    )


class FeedRemoval(Confirmable):
    kind: FeedKind
    delete: bool = Field(
        default=False, description="Also delete its nodes and their readings, or the weather."
    )
