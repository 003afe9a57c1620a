"""The history of changes, as the command and the page list it."""

from typing import TypedDict

from pydantic import Field

from airquilt.core.times import iso
from airquilt.services.requests import Ask, Note
from airquilt.store import Store, activity


class ActivityQuery(Ask):
    search: Note = Field(default="", description="Only those with this in their author or their summary.")
    before: int | None = Field(default=None, gt=0, lt=2**63, description="Only those older than this id.")
    limit: int = Field(default=100, ge=1, le=100_000)


class ActivityRow(TypedDict):
    id: int
    time: str
    author: str
    summary: str


def activity_rows(store: Store, asked: ActivityQuery) -> list[ActivityRow]:
    """Who changed what and when, newest first."""
    return [
        {"id": entry.id, "time": iso(entry.made_ms), "author": entry.author, "summary": entry.summary}
        for entry in activity.listing(store, containing=asked.search, before=asked.before, limit=asked.limit)
    ]
