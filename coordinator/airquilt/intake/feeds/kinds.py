"""Every feed that there is."""

from airquilt.core.feed_kinds import FeedKind
from airquilt.intake.feeds import open_meteo, openaq, purpleair, sensor_community
from airquilt.intake.feeds.declaration import Feed

FEEDS: dict[FeedKind, Feed] = {
    module.FEED.kind: module.FEED for module in (sensor_community, openaq, open_meteo, purpleair)
}
