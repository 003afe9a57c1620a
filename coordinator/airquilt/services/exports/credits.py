"""The credit that the feeds' licences ask of whatever is passed on."""

from dataclasses import replace

from airquilt.formats.export import Table
from airquilt.services.feeds.listing import credits
from airquilt.store import Store


def credited(store: Store, table: Table) -> Table:
    """Every feed in use is named, since corrections, maps and forecasts mix their values."""
    return replace(table, attribution="; ".join(f"{each['text']}, {each['link']}" for each in credits(store)))
