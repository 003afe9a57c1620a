"""Publishes to the broker that Home Assistant has already, since it takes only one."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from airquilt.services.alerts.conditions import Condition, Standing
from airquilt.services.publishing.outlet import Outlet
from airquilt.store import Store
from airquilt.store.settings import Settings, load_settings
from airquilt_agent.protocol.connection import Broker

STATE = "home assistant link"
CAUSE = "home_assistant"
PATIENCE_MS = 120_000  # Its broker is away for a while whenever Home Assistant is updated.


class LinkState(NamedTuple):
    """`problem` is empty while the broker at `url` is connected; it has been up or down since `since_ms`."""

    url: str
    problem: str
    since_ms: int


def _wanted(settings: Settings) -> Broker | None:
    return settings.assistant_broker if settings.home_assistant else None


def link_state(store: Store, settings: Settings) -> LinkState | None:
    """None if no such broker is named, or it has not been tried yet."""
    broker, stored = _wanted(settings), store.get(STATE)
    return LinkState(*stored) if broker and stored and stored[0] == broker.url else None


def link_troubles(store: Store, settings: Settings, standing: Standing, now_ms: int) -> Iterator[Condition]:
    state = link_state(store, settings)
    if state and state.problem and (now_ms - state.since_ms >= PATIENCE_MS or (CAUSE, "") in standing):
        yield Condition(CAUSE, "", f"Home Assistant gets no values: {state.problem}.", state.since_ms)


class AssistantLink:
    """Follows the settings. Theirs may be our broker too, so `on_withdrawn` should have ours say all again."""

    def __init__(self, store: Store, *, on_withdrawn: Callable[[], None]) -> None:
        self._store, self._on_withdrawn = store, on_withdrawn
        self._outlet: Outlet | None = None

    def update(self, now_ms: int) -> None:
        settings = load_settings(self._store)
        broker = _wanted(settings)
        if self._outlet and (old := self._outlet.connection).broker != broker:
            # A new password leaves the entities standing, and with them what the user has made of them.
            if old.ready and (not broker or broker.url != old.broker.url):
                self._outlet.publisher.withdraw()
            self.close()
            self._store.put(STATE, None)
            self._on_withdrawn()
        if not broker:
            return
        self._outlet = outlet = self._outlet or Outlet(self._store, broker, guest=True)
        outlet.update(now_ms)
        state, problem = link_state(self._store, settings), outlet.connection.problem
        if not outlet.connection.untried and (not state or state.problem != problem):
            since_ms = state.since_ms if state and state.problem and problem else now_ms
            self._store.put(STATE, LinkState(broker.url, problem, since_ms))

    def close(self) -> None:
        if self._outlet:
            self._outlet.close()
        self._outlet = None
