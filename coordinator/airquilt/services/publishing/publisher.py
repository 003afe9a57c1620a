"""Plain, retained JSON for other tools: the advice, and each node's latest values."""

import json
from collections.abc import Callable

from airquilt.analysis.faults.findings import IN_USE, UNCONFIRMED
from airquilt.core.times import iso
from airquilt.services.nodes.fleet import NodeRow, node_rows
from airquilt.services.publishing import home_assistant
from airquilt.store import Store, network, results
from airquilt.store.settings import load_settings
from airquilt_agent.protocol import topics

ANNOUNCED = "announced to home assistant"


class Publisher:
    """Says only what has changed since it last spoke.

    As a `guest_at` the URL of Home Assistant's own broker, it says only what Home Assistant reads.
    """

    def __init__(self, store: Store, publish: Callable[[str, bytes], None], *, guest_at: str = "") -> None:
        self._store, self._publish, self._is_guest = store, publish, bool(guest_at)
        self._announced = f"{ANNOUNCED} at {guest_at}" if guest_at else ANNOUNCED
        self._said: dict[str, int] = {}

    def start_over(self) -> None:
        """For a broker, or a Home Assistant, that may have forgotten everything."""
        self._said.clear()

    def update(self, now_ms: int) -> None:
        rows = [row for row in node_rows(self._store, now_ms=now_ms) if row["last_seen"]]
        self._say(topics.STATUS, b"online")
        if not self._is_guest and (advice := results.latest_advice(self._store)):
            body = {"version": advice.version, "time": iso(advice.made_ms), **advice.body}
            self._say(topics.ADVICE, json.dumps(body, indent=1, ensure_ascii=False).encode())
        self._announce([row for row in rows if row["state"] != "revoked"])
        for name in network.former_names(self._store):
            self._say(topics.latest(name), b"")
        for row in rows:
            self._say(
                topics.latest(row["name"]),
                b"" if row["state"] == "revoked" else _compact(latest_message(row)),
            )

    def withdraw(self) -> None:
        """Take back each node's entities and values."""
        for name in {*self._store.get(self._announced, {}).values()}:
            self._say(topics.latest(name), b"")
        self._announce([])

    def _announce(self, rows: list[NodeRow]) -> None:
        settings = load_settings(self._store)
        entities = {
            topic: (row["name"], config)
            for row in (rows if settings.home_assistant else ())
            for topic, config in home_assistant.entities(row, settings.aqi.reference_c)
        }
        before = self._store.get(self._announced, {})
        # An entity stays while its node does, even when a board has stopped giving its quantity.
        names = {row["name"] for row in rows} if entities else set()
        now = {topic: name for topic, name in before.items() if name in names}
        now |= {topic: name for topic, (name, _) in entities.items()}
        for topic in before.keys() - now.keys():
            self._say(topic, b"")
        for topic, (_, config) in entities.items():
            self._say(topic, _compact(config))
        if now != before:
            self._store.put(self._announced, now)

    def _say(self, topic: str, payload: bytes) -> None:
        if self._said.get(topic) != hash(payload):
            self._said[topic] = hash(payload)
            self._publish(topic, payload)


def latest_message(row: NodeRow) -> dict[str, object]:
    """Flat, as Telegraf and Node-RED like it. A marked value is named under `flags`, and left out if it is faulty."""
    latest = row["latest"]
    return {
        **{quantity: v["value"] for quantity, v in latest.items() if v["flag"] in IN_USE},
        "node": row["name"],
        "site": row["site"],
        "time": max((v["time"] for v in latest.values()), default=None),
        "online": row["state"] == "online",
        **{key: row[key] for key in ("aqi", "category", "dominant", "aqi_time")},
        "units": {quantity: v["unit"] for quantity, v in latest.items()},
        "flags": {quantity: v["flag"] for quantity, v in latest.items() if v["flag"]}
        | ({"aqi": UNCONFIRMED} if row["aqi_unconfirmed"] else {}),
        "basis": {quantity: v["basis"] for quantity, v in latest.items() if v["basis"]}
        | ({"aqi": row["aqi_basis"]} if row["aqi_basis"] else {}),
    }


def _compact(content: object) -> bytes:
    return json.dumps(content, ensure_ascii=False).encode()
