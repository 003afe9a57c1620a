"""One node as its page shows it: its record, and its hours beside those of its neighbours."""

from collections.abc import Collection
from typing import TypedDict

import numpy as np

from airquilt.analysis.aqi import Standard, live_index
from airquilt.analysis.aqi.averages import HISTORY_HOURS
from airquilt.analysis.aqi.live import rests_on_unconfirmed
from airquilt.analysis.faults.findings import UNCONFIRMED
from airquilt.analysis.geometry import points_km
from airquilt.analysis.model import Cube, Floats
from airquilt.core.basis import BASES, weakest
from airquilt.core.periods import Period
from airquilt.core.rows import From, Numbers, Span
from airquilt.core.times import HOUR_MS, iso, iso_or_none
from airquilt.formats.values import plain, rounded
from airquilt.quality.hourly import Hourly
from airquilt.quality.query import query
from airquilt.services.maps.layers import AQI
from airquilt.services.nodes.fleet import NodeRow, Reading, node_rows
from airquilt.services.nodes.requests import SeriesQuery
from airquilt.services.typed_times import time_ms
from airquilt.store import Store, glance, hours, network, overlays
from airquilt.store.network import Deployment
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import QUANTITIES, units_of

NEIGHBOURS = 4
NEIGHBOURS_TRIED = 10  # Some of the nearest may not measure the quantity.
USUAL_HOURS = 7 * 24
MAX_HOURS = 2 * 366 * 24


class DeploymentRow(Span):
    site: str
    lat: float | None
    lon: float | None


class NodeRecord(NodeRow):
    quantities: list[str]
    last_hour: dict[str, Reading]
    hours_from: str | None
    hours_to: str | None
    deployments: list[DeploymentRow]


class Neighbour(TypedDict):
    node: str
    distance_m: int | None
    values: Numbers


class NodeSeries(From):
    """Each list has an item an hour, starting at `from`. A flag is empty for a sound hour."""

    node: str
    quantity: str
    unit: str
    raw: Numbers
    corrected: Numbers
    flags: list[str]
    basis: list[str]
    neighbours: list[Neighbour]


def node_record(store: Store, name: str, *, now_ms: int) -> NodeRecord:
    node = network.get_node(store, name)
    (row,) = node_rows(store, now_ms=now_ms, name=node.name)
    given = hours.quantities_of(store, node.id) | {*row["latest"]}
    given |= {c.quantity for c in overlays.calibrations(store) if c.node_id == node.id}
    span, deployments = glance.hours_of(store, node.id), network.deployments(store, node.id)
    return {
        **row,
        "quantities": [*(q for q in QUANTITIES if q in given), *sorted(given - {*QUANTITIES})],
        "last_hour": _last_hour(store, deployments, span[1]) if span and not row["latest"] else {},
        "hours_from": span and iso(span[0] * HOUR_MS),
        "hours_to": span and iso((span[1] + 1) * HOUR_MS),
        "deployments": [
            {
                "site": d.site.name,
                "lat": d.site.lat,
                "lon": d.site.lon,
                "from": iso_or_none(d.start_ms),
                "to": iso_or_none(d.end_ms),
            }
            for d in deployments
        ],
    }


def _last_hour(store: Store, deployments: list[Deployment], hour: int) -> dict[str, Reading]:
    """The last hour stands in for the latest values of a node whose readings all came from files."""
    hourly = query(store, Period.of_hours(hour, hour), deployments, everything=True)
    cube, units = hourly.corrected, hours.units(store, hour // 24, hour // 24)
    return {
        cube.quantities[row]: {
            "value": plain(cube.values[0, row, column]),
            "unit": units.get(cube.quantities[row], ""),
            "flag": hourly.marks(row, column)[0],
            "basis": BASES[hourly.basis[0, row, column]],
        }
        for row, column in np.argwhere(np.isfinite(cube.values[0])).tolist()
    }


def node_series(store: Store, asked: SeriesQuery, *, now_ms: int) -> NodeSeries:
    """A node's hours, raw and corrected, beside its neighbours' values in use. Default: its last week."""
    node, standard, quantity = network.get_node(store, asked.node), load_settings(store).aqi, asked.quantity
    from_ms, to_ms = time_ms(store, asked.start, None), time_ms(store, asked.end, None)
    newest = (glance.hours_of(store, node.id) or (0, now_ms // HOUR_MS))[1]
    last = newest if to_ms is None else (to_ms - 1) // HOUR_MS
    first = last + 1 - USUAL_HOURS if from_ms is None else from_ms // HOUR_MS
    if not 0 <= last - first < MAX_HOURS:
        raise InputError("the period must end after it starts, and span two years at most")
    deployments = [d for d in network.deployments(store) if d.overlaps(Period.of_hours(first, last))]
    own = [d for d in deployments if d.node_id == node.id]
    nearby = _nearest(own[-1], [d for d in deployments if d.node_id != node.id]) if own else {}
    lead = HISTORY_HOURS if quantity == AQI else 0
    wanted = own + [d for d in deployments if d.id in nearby]
    hourly = query(
        store, Period.of_hours(first - lead, last), wanted, None if quantity == AQI else [quantity]
    )
    column_of = {d.id: column for column, d in enumerate(hourly.deployments)}
    mine = [column_of[d.id] for d in own]
    clean = _values(hourly.in_use, quantity, standard)[lead:]
    raw, corrected = (
        clean if quantity == AQI else _values(cube, quantity, standard)
        for cube in (hourly.raw, hourly.corrected)
    )
    neighbours = [
        Neighbour(node=hourly.deployments[column_of[number]].node, distance_m=away_m, values=rounded(values))
        for number, away_m in nearby.items()
        if np.isfinite(values := clean[:, column_of[number]]).any()
    ]
    flags = _index_flags(hourly, clean, standard, mine) if quantity == AQI else _flags(hourly, quantity, mine)
    return {
        "node": node.name,
        "quantity": quantity,
        "unit": _unit(store, quantity, last // 24),
        "from": iso(first * HOUR_MS),
        "raw": rounded(np.fmax.reduce(raw[:, mine], axis=1, initial=np.nan)),
        "corrected": rounded(np.fmax.reduce(corrected[:, mine], axis=1, initial=np.nan)),
        "flags": flags or [""] * len(clean),
        "basis": _bases(hourly, standard.pollutants if quantity == AQI else [quantity], mine)[lead:],
        "neighbours": neighbours[:NEIGHBOURS],
    }


def _nearest(home: Deployment, others: list[Deployment]) -> dict[int, int | None]:
    """Return the distance in metres by deployment, nearest first. Those with no known distance come last."""
    others = [d for d in others if d.site.indoor == home.site.indoor]
    points = points_km(*np.array([(d.site.lat, d.site.lon) for d in (home, *others)], dtype=np.float64).T)
    away_m = 1000 * np.linalg.norm(points[1:] - points[0], axis=1)
    nearest = np.argsort(away_m, kind="stable")[:NEIGHBOURS_TRIED]
    return {others[at].id: round(away_m[at]) if np.isfinite(away_m[at]) else None for at in nearest}


def _values(cube: Cube, quantity: str, standard: Standard) -> Floats:
    """Return a quantity or the AQI as (hour, site)."""
    if quantity == AQI and (pollutants := [q for q in cube.quantities if q in standard.pollutants]):
        return live_index({q: cube.series(q) for q in pollutants}, standard.name).index
    if quantity in cube.quantities:
        return cube.series(quantity)
    return np.full((len(cube.times), len(cube.sites)), np.nan)


def _flags(hourly: Hourly, quantity: str, columns: list[int]) -> list[str]:
    if quantity not in hourly.corrected.quantities:
        return []
    row = hourly.corrected.quantities.index(quantity)
    return [max(marks) for marks in zip(*(hourly.marks(row, column) for column in columns), strict=True)]


def _bases(hourly: Hourly, quantities: Collection[str], columns: list[int]) -> list[str]:
    rows = [row for row, quantity in enumerate(hourly.raw.quantities) if quantity in quantities]
    codes, values = hourly.basis[:, rows][..., columns], hourly.corrected.values[:, rows][..., columns]
    return [BASES[code] for code in weakest(codes, np.isfinite(values), axis=(1, 2))]


def _index_flags(hourly: Hourly, index: Floats, standard: Standard, columns: list[int]) -> list[str]:
    sound = _values(hourly.clean, AQI, standard)[-len(index) :]
    marks = rests_on_unconfirmed(index, sound)[:, columns].any(axis=1)
    excluded = np.zeros_like(marks)
    for pollutant in standard.pollutants:
        excluded |= np.array(_flags(hourly, pollutant, columns)[-len(index) :] or "") == "excluded"
    return list(np.select([excluded, marks], ["excluded", UNCONFIRMED], "").tolist())


def _unit(store: Store, quantity: str, day: int) -> str:
    if quantity in QUANTITIES:
        return units_of(quantity)[0]
    return "" if quantity == AQI else hours.units(store, day - 1, day).get(quantity, "")
