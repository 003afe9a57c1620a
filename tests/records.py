"""Puts nodes and readings straight into a store, and reads hourly values back."""

import numpy as np

from airquilt.analysis.faults import examine
from airquilt.analysis.model import Cube
from airquilt.core.periods import Period
from airquilt.core.times import ALWAYS_MS, HOUR_MS, now_ms
from airquilt.formats.readings import Chunk
from airquilt.quality.query import query
from airquilt.store import arrivals, network
from airquilt.store.compaction import compact
from airquilt.store.imports import as_site_list, import_readings
from airquilt.store.staleness import changed
from airquilt_agent.protocol.quantities import make_label, parse_label, units_of

START = 24 * 19_000  # An hour since 1970: 2022-01-08T00:00Z.


def enrol(store, name, lat=50.0, lon=20.0):
    return network.enrol(store, name, network.Site(name, lat, lon), since_ms=ALWAYS_MS, now_ms=0)


def deliver(store, name, columns, *, start=START, period_s=3600, channel="json"):
    """Readings one after another from hour `start`, as ingest would store them."""
    rows = [
        (start * HOUR_MS + 1000 * period_s * at, 1000 * period_s, 1, *map(float, values))
        for at, values in enumerate(zip(*columns.values(), strict=True))
    ]
    labels = tuple(str(parse_label(label)) for label in columns)
    arrival = arrivals.Arrival(network.get_node(store, name).id, channel, labels, True, rows)
    with store.writing():
        arrivals.add(store, [arrival], now_ms=now_ms())
        changed(store)


def hourly(store, quantity, hours=1):
    """What analysis would see from START, by site, with None for a gap."""
    compact(store)
    cube = query(store, Period.of_hours(START, START + hours - 1)).clean
    columns = cube.series(quantity).T.tolist()
    return {
        site: [v if v == v else None for v in column]
        for site, column in zip(cube.sites.ids, columns, strict=True)
    }


def store_cube(store, cube: Cube):
    """As an import, with the cube's sites as stations."""
    labels = tuple(make_label(q, "" if q.endswith("_raw") else units_of(q)[0]) for q in cube.quantities)
    start_ms = cube.times.astype("datetime64[ms]").astype(np.int64)
    chunks = [
        Chunk(site, labels, start_ms, np.full(len(start_ms), HOUR_MS), cube.values[..., column].round(3))
        for column, site in enumerate(cube.sites.ids)
    ]
    import_readings(store, "test", chunks, as_site_list(cube.sites), now_ms=now_ms())


def without_plumes(cube: Cube):
    """The simulated city has local plumes of its own, which would be found beside those that a test plants."""
    for _ in range(3):  # Lesser ones stand out once the greatest have gone.
        found = examine(cube)
        cube.values[found.unconfirmed] = found.expected[found.unconfirmed].round(2)
    return cube
