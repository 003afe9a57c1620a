"""The history of who changed what and when. Undoing a change adds to it, and nothing takes from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import func, select

from airquilt.core.times import ALWAYS_MS, FOREVER_MS, local, now_ms
from airquilt.core.zones import usable_zone
from airquilt.store.database import Store
from airquilt.store.schema.access import activity


class Entry(NamedTuple):
    id: int
    made_ms: int
    author: str
    summary: str


def note(store: Store, summary: str) -> None:
    """Call it in the change's own transaction. All users can read `summary`, so it must hold no secret.

    What the coordinator does by itself has no author, and is left out.
    """
    if store.author:
        store.add(activity, made_ms=now_ms(), author=store.author, summary=summary)


@contextmanager
def as_one(store: Store, summary: str) -> Iterator[None]:
    """Note only this of a change that is made of others."""
    author, store.author = store.author, ""
    try:
        yield
    finally:
        store.author = author
    note(store, summary)


def period_words(store: Store, start_ms: int, end_ms: int = FOREVER_MS) -> str:
    zone = usable_zone(store.get("settings", {}).get("timezone", "UTC"))
    start = local(start_ms, zone) if ALWAYS_MS < start_ms < FOREVER_MS else "the start"
    return f"from {start} to {local(end_ms, zone)}" if ALWAYS_MS < end_ms < FOREVER_MS else f"from {start} on"


def listing(store: Store, *, containing: str = "", before: int | None = None, limit: int) -> list[Entry]:
    """Newest first, from the one `before` that id."""
    query = select(*activity.c[Entry._fields]).order_by(activity.c.id.desc()).limit(limit)
    if containing:
        query = query.where(
            (activity.c.author + " " + activity.c.summary).icontains(containing, autoescape=True)
        )
    return store.records(Entry, query.where(activity.c.id < before) if before else query)


def count_since(store: Store, since_ms: int) -> int:
    return store.run(select(func.count()).where(activity.c.made_ms >= since_ms)).scalar() or 0
