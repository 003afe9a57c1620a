"""The services that the coordinator polls. No answer has a key."""

from typing import TypedDict

from airquilt.core.times import now_ms
from airquilt.intake.feeds import towns
from airquilt.services.feeds import adding
from airquilt.services.feeds.listing import feed_rows
from airquilt.services.feeds.requests import FeedRemoval, FeedRequest, TownSearch
from airquilt.web.api.routes import Routes
from airquilt.web.context import store

blueprint = Routes("feeds", __name__)
blueprint.get("/feeds", role="viewer")(feed_rows)


class RemovedFeed(TypedDict):
    nodes: int


@blueprint.post("/feeds/towns", role="admin")
def search_towns(asked: TownSearch) -> list[towns.Town]:
    """Ask Open-Meteo for towns of this name, which may end with a comma and a region or country."""
    return towns.find_towns(asked.name)


@blueprint.post("/feeds/preview", role="admin")
def preview_feed(asked: FeedRequest) -> adding.Offer:
    """Ask a service which stations it has around a place. Nothing is stored."""
    return adding.look_around(store(), asked)


@blueprint.post("/feeds", role="admin")
def add_feed(asked: FeedRequest) -> adding.Offer:
    """Add a feed, or change one that is added. A place far from the network needs `confirm`."""
    return adding.add_feed(store(), asked)


@blueprint.post("/feeds/remove", role="admin")
def remove_feed(asked: FeedRemoval) -> RemovedFeed:
    """Stop polling a feed, and forget its key. Deleting what it brought needs `confirm`."""
    return {"nodes": adding.remove_feed(store(), asked, now_ms=now_ms())}
