"""Reads the hourly means as arrays, and finds the hour that analysis ends at."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.model import Cube, Sites
from airquilt.store import network
from airquilt.store.blocks import read_labels
from airquilt.store.database import Store
from airquilt.store.network import Deployment, Site
from airquilt.store.scrub import mend_hours
from airquilt.times import ALWAYS_MS, DAY_MS, FOREVER_MS, HOUR_MS
from airquilt_agent.protocol.quantities import QUANTITIES, Label, analysis_unit, conversion, units_of

ACTIVE_HOURS = 72  # A site that has been silent for longer no longer counts towards the quorum.
ENOUGH_TO_AGREE = 3  # Fewer sites than this, in a network of many, may just have the wrong date.


class Means(NamedTuple):
    """Uncalibrated hourly means, with the deployment behind each of the cube's sites.

    `source` is like the cube's values: the place in that site's `channels` of the one that gave each.
    Place 0 is channel 0, which stands for none.
    """

    cube: Cube
    deployments: list[Deployment]
    channels: list[list[int]]
    source: NDArray[np.int8]


def as_sites(sites: Sequence[Site], ids: Sequence[str] | None = None) -> Sites:
    names = sorted({name for site in sites for name in site.features})
    return Sites(
        ids or [site.name for site in sites],
        [math.nan if site.lat is None else site.lat for site in sites],
        [math.nan if site.lon is None else site.lon for site in sites],
        {name: [site.features.get(name, math.nan) for site in sites] for name in names},
        reference=[site.reference for site in sites],
        indoor=[site.indoor for site in sites],
    )


def last_hour(store: Store, *, before_ms: int) -> int | None:
    """The newest finished hour, counted from 1970, that half of the then active sites reported.

    A network younger than an hour has only the running one. None when there are no hours at all.
    """
    running = before_ms // HOUR_MS
    ends_ms = dict(store.sql.execute("SELECT id, end_ms FROM deployments").fetchall())
    floor = min(ENOUGH_TO_AGREE, math.ceil(_network_size(store) / 2))
    newest, day = None, running // 24 + 1
    while (
        day := store.sql.execute("SELECT max(day) FROM hours WHERE day < ?", (day,)).fetchone()[0]
    ) is not None:
        first = 24 * day - ACTIVE_HOURS
        reported: defaultdict[int, int] = defaultdict(int)  # One bit for each hour from `first`.
        query = "SELECT deployment, day, present FROM hours WHERE day BETWEEN ? AND ?"
        for deployment, on_day, present in store.sql.execute(query, (first // 24, day)):
            reported[deployment] |= present << (24 * on_day - first)
        for hour in range(min(24 * day + 23, running), 24 * day - 1, -1):
            recent = {
                deployment: bits >> (hour - first - ACTIVE_HOURS) & (2 << ACTIVE_HOURS) - 1
                for deployment, bits in reported.items()
                if ends_ms.get(deployment, 0) > hour * HOUR_MS
            }
            count = sum(bits >> ACTIVE_HOURS for bits in recent.values())
            if count and (newest is None or newest == running):
                newest = hour
            if hour < running and count >= max(floor, sum(map(bool, recent.values())) / 2, 1):
                return int(hour)
    return newest


def _network_size(store: Store) -> int:
    """How many sites have reported at once, as far as it matters to the quorum."""
    query = """SELECT count(*) FROM (SELECT DISTINCT {} FROM deployments d
               WHERE EXISTS (SELECT 1 FROM hours WHERE deployment = d.id) LIMIT ?) AS reporting"""
    limit = (2 * ENOUGH_TO_AGREE,)
    return int(
        min(store.sql.execute(query.format(column), limit).fetchone()[0] for column in ("node", "site"))
    )


def span(store: Store) -> tuple[int, int] | None:
    """The first and the last UTC day that have hourly means."""
    first, last = (store.sql.execute(f"SELECT {end}(day) FROM hours").fetchone()[0] for end in ("min", "max"))
    return None if first is None else (first, last)


def stretches(store: Store, first_day: int, last_day: int, length: int) -> Iterator[tuple[int, int]]:
    """First and last days of stretches, up to `length` days long, that cover all days with hourly means."""
    query = "SELECT min(day) FROM hours WHERE day BETWEEN ? AND ?"
    while (start := store.sql.execute(query, (first_day, last_day)).fetchone()[0]) is not None:
        first_day = start + length
        yield start, min(first_day - 1, last_day)


def long_means(store: Store, reference_c: float) -> Iterator[tuple[int, int, dict[str, float]]]:
    """Readings longer than an hour, such as daily or monthly means, as (deployment, day, values by quantity)."""
    mend_hours(store, ALWAYS_MS // DAY_MS, FOREVER_MS // DAY_MS, tables=["long_means"])
    for day, deployment, labels, means in store.sql.execute(
        "SELECT day, deployment, labels, means FROM long_means ORDER BY day, channel, deployment"
    ):
        values: dict[str, float] = {}
        for label, mean in zip(read_labels(labels), np.frombuffer(means, "<f8").tolist(), strict=True):
            if math.isfinite(mean):
                gain, offset = conversion(label, reference_c)
                values.setdefault(label.quantity, mean * gain + offset)
        yield deployment, day, values


def units(store: Store, first_day: int, last_day: int) -> dict[str, str]:
    """The unit of each quantity in the cube."""
    query = "SELECT DISTINCT labels FROM hours WHERE day BETWEEN ? AND ?"
    labels = {
        label for (text,) in store.sql.execute(query, (first_day, last_day)) for label in read_labels(text)
    }
    return {label.quantity: analysis_unit(label) for label in sorted(labels)} | {
        q: units_of(q)[0] for q in QUANTITIES
    }


def quantities_of(store: Store, node: int) -> set[str]:
    query = (
        "SELECT DISTINCT labels FROM hours WHERE deployment IN (SELECT id FROM deployments WHERE node = ?)"
    )
    return {label.quantity for (text,) in store.sql.execute(query, (node,)) for label in read_labels(text)}


def load_means(
    store: Store,
    first: int,
    last: int,
    *,
    reference_c: float,
    deployments: Sequence[Deployment] | None = None,
    also: Collection[str] = (),
    everything: bool = False,
) -> Means:
    """Hours `first` to `last`, counted from 1970. Gases are in µg/m³ at `reference_c`.

    The sites are these `deployments`, or else those with readings and those too new to have any.
    The quantities are ours, raw signals, and those in `also`; with `everything`, all a board's own numbers too.
    Where several channels give a quantity, each hour takes the first that has it, or the chosen one.
    """
    first_day, last_day = first // 24, last // 24
    query = """SELECT channel, deployment, labels, day, means, rank FROM hours JOIN channels ON channels.id = channel
               WHERE day BETWEEN ? AND ?"""
    groups: defaultdict[tuple[float, int, int, str], list[tuple[int, bytes]]] = defaultdict(list)
    with store.snapshot() as sql:
        extras = [()] if deployments is None else [(d.id,) for d in deployments]
        query += "" if deployments is None else " AND deployment = ?"
        for extra in extras:
            for channel, deployment, labels, day, means, rank in sql.execute(
                query, (first_day, last_day, *extra)
            ):
                groups[math.inf if rank is None else rank, channel, deployment, labels].append(
                    (day - first_day, means)
                )
        chosen = {
            (node, quantity): channel
            for node, quantity, channel in sql.execute("SELECT * FROM chosen_channels")
        }
        columns = (
            _columns(store, {key[2] for key in groups}, first) if deployments is None else list(deployments)
        )
        ids = _column_ids(store, columns)
    columns.sort(key=lambda deployment: ids[deployment.id])
    found = {label.quantity for text in {key[3] for key in groups} for label in read_labels(text)} | {*also}
    others = (name for name in found - {*QUANTITIES} if name.endswith("_raw") or everything or name in also)
    row_of = {
        name: at for at, name in enumerate([*(name for name in QUANTITIES if name in found), *sorted(others)])
    }
    column_of = {deployment.id: at for at, deployment in enumerate(columns)}

    values = np.full((len(columns), len(row_of), last_day - first_day + 1, 24), np.nan)
    source = np.zeros(values.shape, np.int8)
    channels = [[0] for _ in columns]
    for key in sorted(groups):
        _, channel, deployment, text = key
        column, days = column_of[deployment], groups.pop(key)
        if channel not in channels[column]:
            channels[column].append(channel)
        labels = read_labels(text)
        node = columns[column].node_id
        used = [
            at
            for at, label in enumerate(labels)
            if label.quantity in row_of and chosen.get((node, label.quantity), channel) == channel
        ]
        table = np.frombuffer(b"".join(means for _, means in days), "<f8").reshape(len(days), 24, -1)
        for places in _one_per_quantity(labels, used):
            gain, offset = np.array([conversion(labels[at], reference_c) for at in places]).T
            cells = np.ix_([row_of[labels[at].quantity] for at in places], [day for day, _ in days])
            new, earlier = (table[..., places] * gain + offset).transpose(2, 0, 1), values[column][cells]
            fills = np.isnan(earlier) & ~np.isnan(new)
            values[column][cells] = np.where(fills, new, earlier)
            source[column][cells] = np.where(
                fills, min(channels[column].index(channel), 127), source[column][cells]
            )

    def by_hour(array: NDArray[Any]) -> NDArray[Any]:
        hourly = array.reshape(*array.shape[:2], 24 * array.shape[2])[
            ..., first % 24 : first % 24 + last - first + 1
        ]
        return np.ascontiguousarray(hourly.transpose(2, 1, 0))

    sites = as_sites([d.site for d in columns], [ids[d.id] for d in columns])
    cube = Cube(np.arange(first, last + 1).astype("datetime64[h]"), list(row_of), sites, by_hour(values))
    return Means(cube, columns, channels, by_hour(source))


def _one_per_quantity(labels: Sequence[Label], places: list[int]) -> Iterator[list[int]]:
    """A channel may give one quantity in two units; the second then only fills the gaps of the first."""
    while places:
        firsts = sorted({labels[at].quantity: at for at in reversed(places)}.values())
        yield firsts
        places = [at for at in places if at not in firsts]


def _columns(store: Store, with_readings: set[int], first: int) -> list[Deployment]:
    keyed = {node for (node,) in store.sql.execute("SELECT id FROM nodes WHERE key IS NOT NULL")}
    return [
        d
        for d in network.deployments(store)
        if d.id in with_readings
        or (d.node_id in keyed and d.end_ms == FOREVER_MS and d.start_ms >= first * HOUR_MS)
    ]


def _column_ids(store: Store, deployments: list[Deployment]) -> dict[int, str]:
    """`site`, or `site/node` where the site has had several deployments, numbered if that is not enough."""
    query = (
        "SELECT name FROM sites WHERE id IN (SELECT site FROM deployments GROUP BY site HAVING count(*) > 1)"
    )
    shared = {name for (name,) in store.sql.execute(query)}
    ids: dict[int, str] = {}
    taken = {d.site.name for d in deployments} - shared
    for deployment in deployments:
        name = stem = deployment.site.name
        if stem in shared:
            name, repeat = f"{stem}/{deployment.node}", 1
            while name in taken:
                name = f"{stem}/{deployment.node}/{(repeat := repeat + 1)}"
            taken.add(name)
        ids[deployment.id] = name
    return ids
