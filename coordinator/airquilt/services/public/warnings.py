"""Warnings of bad air for residents. They name the day and the limit, and no site's figure."""

from itertools import groupby
from typing import TypedDict

from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, iso, local_date
from airquilt.services.air_warnings import STILL_POSSIBLE, standing_warnings
from airquilt.store import Store, air_warnings
from airquilt.store.settings import Settings

FEED_DAYS = 30


class PublicWarning(TypedDict):
    """`updated` stays as it is while the warning stands, so that feed readers announce it once."""

    day: str
    pollutants: list[str]
    limits: str
    uncorrected: bool
    standing: bool
    withdrawn: bool
    updated: str


def public_warnings(store: Store, settings: Settings, *, now_ms: int) -> list[PublicWarning]:
    """One for each day, newest first."""
    if settings.warning_limits == "off":
        return []
    standing, found = standing_warnings(store, now_ms=now_ms), []
    warned = [each for each in air_warnings.load(store, Period(now_ms - FEED_DAYS * DAY_MS)) if each.warned]
    for start_ms, group in groupby(warned, lambda each: each.start_ms):
        given = list(group)
        kept = [each for each in given if each.chance >= STILL_POSSIBLE]
        found.append(
            PublicWarning(
                day=local_date(start_ms, settings.timezone).isoformat(),
                pollutants=[each.quantity for each in kept or given],
                limits=given[0].limits,
                uncorrected=any(each.uncorrected for each in kept or given),
                standing=any(each in standing for each in given),
                withdrawn=not kept,
                updated=iso(start_ms - DAY_MS if kept else max(each.made_ms for each in given)),
            )
        )
    return found
