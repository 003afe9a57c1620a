"""Devices and the coordinator's side of them, joined with no socket, on a clock that the test sets."""

import json
import math
from urllib.parse import urlsplit

from airquilt.core.times import now_ms
from airquilt.intake.devices.posts import Post, Posts
from airquilt.intake.devices.publications import Publication, Publications
from airquilt.services.devices import brokers, enrolling, setup, traffic
from airquilt.services.devices.requests import NewNode
from airquilt.store import readings
from airquilt.store.compaction import compact


def as_bytes(body):
    return body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()


class Bench:
    def __init__(self, store):
        self.store, self.time_ms = store, now_ms()
        self.posts, self.publications = Posts(store), Publications(store)

    def add(self, name, kind, lat=50, lon=20, **more):
        asked = NewNode(name=name, kind=kind, lat=lat, lon=lon, since="2020-01-01", confirm=True, **more)
        enrolling.enrol(self.store, asked, now_ms=now_ms())
        return setup.setup(self.store, name)

    def as_post(self, device, body, *, event="", secret=None):
        address, _, in_path = urlsplit(device["url"]).path.removeprefix("/in/").partition("/")
        return Post(address, secret or in_path or device["password"], as_bytes(body), event, self.time_ms)

    def post(self, device, body, **more):
        return self.posts.handle([self.as_post(device, body, **more)])[0]

    def publish(self, topic, body, *, broker=0, **flags):
        publication = Publication(broker, topic, as_bytes(body), self.time_ms, **flags)
        return self.publications.handle([publication])[0]

    def record(self, name):
        return traffic.device_record(self.store, name)

    def offers(self):
        return brokers.offers(self.store, now_ms=self.time_ms)

    def stored(self, name):
        """As (channel, quantity, unit, value, start_ms, flag), oldest first."""
        compact(self.store)
        found = [
            (run.channel, *label, value, start_ms, run.flag)
            for run in readings.runs(self.store, readings.Selection(sites=[name]))
            for start_ms, row in zip(
                run.readings.start_ms.tolist(), run.readings.values.tolist(), strict=True
            )
            for label, value in zip(run.readings.labels, row, strict=True)
            if not math.isnan(value)
        ]
        return sorted(found, key=lambda row: (row[4], row))

    def values(self, name, quantity):
        return [row[3] for row in self.stored(name) if row[1] == quantity]
