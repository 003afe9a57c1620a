"""The history of who changed what and when. Undoing a change adds to it, and nothing takes from it."""

from typing import NamedTuple

from sqlalchemy import func, select

from airquilt.core.times import now_ms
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


def listing(store: Store, *, containing: str = "", before: int | None = None, limit: int) -> list[Entry]:
    """Newest first, from the one `before` that id."""
    query = select(*activity.c[Entry._fields]).order_by(activity.c.id.desc()).limit(limit)
    if containing:
        query = query.where(
            (activity.c.author + " " + activity.c.summary).icontains(containing, autoescape=True)
        )
    return list(map(Entry._make, store.run(query.where(activity.c.id < before) if before else query)))


def count_since(store: Store, since_ms: int) -> int:
    return store.run(select(func.count()).where(activity.c.made_ms >= since_ms)).scalar() or 0
