"""Commands for the services that the coordinator polls."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from airquilt.cli.commands import airquilt
from airquilt.cli.stores import opened
from airquilt.cli.terminal import asking, at_terminal, confirming, say, show_rows
from airquilt.core.feed_kinds import FeedKind
from airquilt.formats import wording
from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt.services.feeds.adding import Offer
    from airquilt.store import Store

KINDS = click.Choice(get_args(FeedKind))
SAY_EVERY = 50  # Requests for history.

url_option = click.option(
    "--url",
    default="",
    metavar="URL",
    help="A stand-in to ask in the service's place. Default: $AIRQUILT_FEEDS_URL.",
)


@airquilt.group()
def feed() -> None:
    """Add public sensors, reference stations and weather from the services that have them."""


@feed.command()
@click.argument("name")
@url_option
def towns(name: str, url: str, style: str) -> None:
    """Search for a town by NAME, which may end with a comma and its region or country."""
    from msgspec import to_builtins

    from airquilt.intake.feeds.towns import CREDIT, find_towns

    found = to_builtins(find_towns(name, url))
    show_rows(
        ("title", "lat", "lon", "population", "timezone"), found, style, empty="No town is called that."
    )
    say(f"{CREDIT}.")


@feed.command()
@click.argument("kinds", nargs=-1, required=True, type=KINDS)
@click.option("--town", metavar="NAME", help="Default: where the other feeds, or the nodes, are.")
@click.option("--lat", type=float, metavar="Y")
@click.option("--lon", type=float, metavar="X")
@click.option("--radius", "radius_km", type=float, metavar="KM", help="Default: 10.")
@click.option(
    "--key", metavar="KEY", help="Default: $OPENAQ_API_KEY, $PURPLEAIR_API_KEY or $OPEN_METEO_API_KEY."
)
@click.option("--days", type=int, metavar="N", help="Of history. Default: 30, or 7 for low-cost sensors.")
@click.option(
    "--points", type=int, metavar="N", help="The most that PurpleAir may cost a month. Default: 1,000,000."
)
@click.option("--dry-run", is_flag=True, help="Only list the stations that would be added.")
@url_option
def add(
    kinds: tuple[FeedKind, ...],
    town: str | None,
    key: str | None,
    dry_run: bool,
    data: Path,
    style: str,
    yes: bool,
    url: str,
    **given: Any,
) -> None:
    """Add feeds, or change those that are added. `airquilt serve` then backfills and follows them."""
    from msgspec import to_builtins

    from airquilt.intake.feeds.kinds import FEEDS
    from airquilt.services.feeds import adding

    keyed = {k for k in kinds if FEEDS[k].key == "needed"} or {k for k in kinds if FEEDS[k].key == "optional"}
    if key and len(keyed) != 1:
        raise click.UsageError("--key is for one feed that takes a key; add each such feed by itself")
    if town and (given["lat"], given["lon"]) != (None, None):
        raise click.UsageError("give either --town, or --lat and --lon")
    if town:
        found = adding.the_town(town, url)
        say(f"{found.title} is at {found.lat:g}, {found.lon:g}.")
        given |= {"lat": found.lat, "lon": found.lon, "timezone": found.timezone}
    offers, failures = [], []
    with opened(data, create=True) as store:
        for kind in dict.fromkeys(kinds):
            try:
                secret = key if key and kind in keyed else _key_of(store, kind)
                service = adding.look_around if dry_run else adding.add_feed
                offers.append(_ask(service, store, url, yes, kind=kind, key=secret, **given))
                _describe(offers[-1], "has" if dry_run else "is added, with")
            except InputError as error:  # One service's trouble does not keep the others out.
                failures.append(str(error))
    if offers and (dry_run or style != "table"):
        rows = [
            {"feed": offer.kind, **to_builtins(station)} for offer in offers for station in offer.stations
        ]
        show_rows(("feed", "name", "lat", "lon", "reference"), rows, style, empty="There are no stations.")
    if offers and not dry_run:
        say("`airquilt serve` fetches the history and follows, and `airquilt feed list` shows how far it is.")
    if failures:
        raise click.ClickException("\n".join(dict.fromkeys(failures)))


def _ask(service: Callable[..., "Offer"], store: "Store", url: str, yes: bool, **given: Any) -> "Offer":
    from airquilt.services.feeds.requests import FeedRequest

    return confirming(
        lambda confirmed: service(store, FeedRequest.model_construct(confirm=confirmed, **given), url=url),
        yes=yes,
    )


def _key_of(store: "Store", kind: FeedKind) -> str:
    """Empty leaves a stored key as it is."""
    from airquilt.intake.feeds.kinds import FEEDS
    from airquilt.store.feeds import subscriptions

    service, variable = FEEDS[kind], f"{kind.upper().replace('-', '_')}_API_KEY"
    if (key := os.environ.get(variable, "")) or service.key != "needed" or kind in subscriptions(store):
        return key
    if not at_terminal():
        raise InputError(
            f"{service.title} needs a key from {service.key_link}; set {variable}, or pass --key"
        )
    return str(click.prompt(f"{service.title}'s key, from {service.key_link}", hide_input=True, err=True))


def _describe(offer: "Offer", verb: str) -> None:
    from airquilt.intake.feeds.kinds import FEEDS

    service, count = FEEDS[offer.kind], len(offer.stations)
    what = f"{wording.count(count, 'station')} within {offer.area.radius_km:g} km"
    if count < offer.available:
        what += f", of {offer.available}" + "; more --points follow more" * bool(service.points_per_station)
    elif not count:
        what += "; a larger --radius may find some"
    say(f"{service.title} {verb} {what if service.has_nodes else 'the weather'}.")
    say(f"  Credit: {service.credit}, {service.link}\n  Terms: {service.terms}")


@feed.command("list")
def list_feeds(store: "Store", style: str) -> None:
    """Show how each feed is doing, with its credit and terms."""
    from msgspec import to_builtins

    from airquilt.core.times import now_ms
    from airquilt.services.feeds.listing import FeedRow, feed_rows

    rows = [row for row in feed_rows(store, now_ms()) if row.state != "off"]
    columns = [name for name in FeedRow.__struct_fields__ if name not in ("gives", "key", "key_link")]
    brief = ("kind", "state", "nodes", "newest", "backlog", "problem")
    show_rows(
        columns,
        to_builtins(rows),
        style,
        brief=brief,
        empty="No feed is added; see `airquilt feed add --help`.",
    )
    for row in rows if style == "table" else ():
        spent = (
            f" It has used {row.points_spent:,} of this month's {row.points:,} points." if row.points else ""
        )
        stand_in = f" It asks the stand-in at {row.url}." if row.url else ""
        say(f"\n{row.credit}, {row.link}\n  {row.terms}{spent}{stand_in}")


@feed.command()
@click.argument("kind", type=KINDS)
@click.option("--delete", is_flag=True, help="Also delete its nodes and their readings, or the weather.")
def remove(store: "Store", kind: FeedKind, delete: bool, yes: bool) -> None:
    """Stop polling a feed, and forget its key. What it has brought stays."""
    from airquilt.services.feeds.adding import remove_feed

    nodes = asking(remove_feed, store, yes=yes, kind=kind, delete=delete)
    fate = "have been deleted" if delete else "stay, with their readings; --delete would remove them"
    say(f"The feed {kind} is removed." + (f" Its {nodes} nodes {fate}." if nodes else ""))


@feed.command()
@click.argument("kinds", nargs=-1, type=KINDS)
def poll(store: "Store", kinds: tuple[FeedKind, ...]) -> None:
    """Fetch what is new and what is missing, once, where `airquilt serve` is not running."""
    from airquilt.services.feeds.adding import poll_once
    from airquilt.store import feeds

    problems = []
    added = feeds.subscriptions(store)
    if not added or set(kinds) - added.keys():
        raise click.ClickException("no such feed is added; `airquilt feed list` shows those that are")
    for kind in kinds or added:
        say(f"Polling {kind}.")
        status = poll_once(
            store,
            added[kind],
            lambda left: say(f"  {left} requests to go") if left % SAY_EVERY == 0 < left else None,
        )
        problems.append(status.problem or status.history_problem)
    if any(problems):
        raise click.ClickException("\n".join(filter(None, problems)))
