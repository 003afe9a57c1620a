"""Where `serve` last listened for devices. It is kept in the store, so that commands can say where to send."""

from typing import TypedDict, Unpack

from airquilt.services.nodes.enrolment import broker_for_nodes
from airquilt.store import Store

KEY = "device listeners"


class Listeners(TypedDict, total=False):
    """Their URLs, or None for one that is off.

    `http` and `mqtt` are those without TLS. `own` is the embedded broker or the listener with TLS, and is off
    where the network runs on a broker of the operator's.
    """

    http: str | None
    mqtt: str | None
    own: str | None


def listeners(store: Store) -> Listeners:
    stored: Listeners = store.get(KEY, {})
    return Listeners(http=None, mqtt=None, own=broker_for_nodes(store)["url"]) | stored


def remember_listeners(store: Store, **known: Unpack[Listeners]) -> None:
    """What is left out stays, since another `serve` with other roles may have said it."""
    with store.writing():
        store.put(KEY, store.get(KEY, {}) | known)
