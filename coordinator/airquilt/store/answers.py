"""Keeps the last few answers about past periods, which take seconds to work out."""

from typing import Generic, TypeVar

from sqlalchemy import delete, select

from airquilt.store import results
from airquilt.store.database import Store
from airquilt.store.schema.results import results as table

KEPT = 16  # The largest, four days of maps, is about 5 MB.

A = TypeVar("A")


class Answer(results.Result, Generic[A]):
    """`question` is a digest of the request, and `state` the store's revision and the hour when the work began."""

    kind = "answer"
    question: str
    state: tuple[int, int]
    found: A

    @property
    def variant(self) -> str:
        return self.question


def save(store: Store, answer: Answer[A]) -> None:
    kept = results.of_kind(Answer)
    newest = select(table.c.kind).where(kept).order_by(table.c.made_ms.desc()).limit(KEPT - 1)
    with store.writing():
        store.run(delete(table).where(kept, table.c.kind.not_in(newest)))
        results.save(store, answer)
