"""Lets one process work out an answer about a period, and any other serve it until the readings change."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any, TypeVar, get_type_hints

from airquilt.core.times import HOUR_MS, now_ms
from airquilt.store import Store, answers, results
from airquilt.store.answers import Answer
from airquilt.store.compaction import compact
from airquilt_agent.protocol.version import __version__

Request = TypeVar("Request")
Found = TypeVar("Found")
Say = Callable[[str], None]
Service = Callable[[Store, Request, Say], Found]


def work_out(store: Store, service: Service[Request, Any], request: Request, say: Say) -> None:
    compact(store)
    state = _state(store)
    answers.save(store, Answer(_digest(service, request), state, service(store, request, say)))


def recall(store: Store, service: Service[Request, Found], request: Request, *, as_is: bool) -> Found | None:
    """Return the kept answer, if the readings have not changed since or `as_is` is set."""
    kind: Any = Answer
    answer = results.load(store, kind[get_type_hints(service)["return"]], _digest(service, request))
    return answer.found if answer and (as_is or answer.state == _state(store)) else None


def _state(store: Store) -> tuple[int, int]:
    """Readings that arrive on time leave the revision as it is, yet each hour adds to a period that runs up to now."""
    return store.revision, now_ms() // HOUR_MS


def _digest(service: Service[Request, Any], request: Request) -> str:
    """Another release may define the answer otherwise."""
    return sha256(f"{__version__} {service.__name__}: {request!r}".encode()).hexdigest()[:32]
