"""Reads the hourly means as arrays, and finds the hour that analysis ends at."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.faults.twins import Twins
from airquilt.analysis.model import Cube, Floats, Sites
from airquilt.core.times import ALWAYS_MS, DAY_MS, FOREVER_MS, HOUR_MS
from airquilt.formats.channels import in_precedence, merged, working_of
from airquilt.store import network
from airquilt.store.blocks import read_labels
from airquilt.store.database import Store
from airquilt.store.network import Deployment, Site
from airquilt.store.scrub import mend_hours
from airquilt_agent.protocol.quantities import QUANTITIES, Label, analysis_unit, conversion, units_of

ACTIVE_HOURS = 72  # A site that has been silent for longer no longer counts towards the quorum.
ENOUGH_TO_AGREE = 3  # Fewer sites than this, in a network of many, may just have the wrong date.
REGULAR_SHARE = 0.25
DENSE_SHARE = (
    0.25  # Days before a stretch with readings on fewer of its days are strays, as from a wrong clock.
)


class Means(NamedTuple):
    """Uncalibrated hourly means, with the deployment behind each of the cube's sites.

    `source` is like the cube's values: the place in that site's `channels` of the one that gave each.
    Place 0 is channel 0, which stands for none.
    """

    cube: Cube
    deployments: list[Deployment]
    channels: list[list[int]]
    source: NDArray[np.int8]
    twins: list[Twins]


class _Channel(NamedTuple):
    """Sorts by precedence."""

    rank: float
    id: int
    name: str
    live: bool


_Days = dict[str, list[tuple[int, bytes]]]  # One channel's stored means: by their labels, each day's.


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


def first_day_of_record(store: Store, first_day: int, last_day: int) -> int:
    """The earliest day with hourly means between these two, but for strays over a year before the last."""
    query = "SELECT DISTINCT day FROM hours WHERE day BETWEEN ? AND ? ORDER BY day DESC"
    days = [day for (day,) in store.sql.execute(query, (first_day, last_day))]
    dense = (day for count, day in enumerate(days, 1) if last_day - day < max(366, count / DENSE_SHARE))
    return int(min(dense, default=last_day))


def reported_hours(store: Store, deployment: int, before_day: int) -> dict[int, int]:
    """For each earlier day of a deployment, one bit for each hour that has a value."""
    present: defaultdict[int, int] = defaultdict(int)
    query = "SELECT day, present FROM hours WHERE deployment = ? AND day < ?"
    for day, bits in store.sql.execute(query, (deployment, before_day)):
        present[day] |= bits
    return present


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


def channel_ids(store: Store, node: int) -> dict[str, int]:
    return dict(store.sql.execute("SELECT name, id FROM channels WHERE node = ?", (node,)).fetchall())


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
    unpaired: Collection[tuple[int, str]] = (),
) -> Means:
    """Hours `first` to `last`, counted from 1970. Gases are in µg/m³ at `reference_c`.

    The sites are these `deployments`, or else those with readings and those too new to have any.
    The quantities are ours, raw signals, and those in `also`; with `everything`, all a board's own numbers too.
    Where several channels give a quantity, each hour takes the first that has it, or the chosen one.
    Their twins are listed, but for references and for what is `unpaired`, as (node, quantity).
    """
    first_day, last_day = first // 24, last // 24
    query = "SELECT deployment, channel, labels, day, means FROM hours WHERE day BETWEEN ? AND ?"
    stored: defaultdict[int, defaultdict[int, _Days]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(list))
    )
    with store.snapshot() as sql:
        extras = [()] if deployments is None else [(d.id,) for d in deployments]
        query += "" if deployments is None else " AND deployment = ?"
        for extra in extras:
            for deployment, channel, labels, day, means in sql.execute(query, (first_day, last_day, *extra)):
                stored[deployment][channel][labels].append((day - first_day, means))
        chosen = {
            (node, quantity): channel
            for node, quantity, channel in sql.execute("SELECT * FROM chosen_channels")
        }
        several = [(channel,) for of_site in stored.values() if len(of_site) > 1 for channel in of_site]
        query = "SELECT id, rank, name, heard_ms FROM channels WHERE id IN (...)"
        about = {
            channel: _Channel(math.inf if rank is None else rank, channel, name, heard_ms is not None)
            for channel, rank, name, heard_ms in store.for_rows(query, several)
        }
        columns = _columns(store, {*stored}, first) if deployments is None else list(deployments)
        ids = _column_ids(store, columns)
    columns.sort(key=lambda deployment: ids[deployment.id])
    quantities = _quantities(
        [days for of_site in stored.values() for days in of_site.values()], also, everything
    )
    row_of = {name: at for at, name in enumerate(quantities)}

    shape, hours = (
        (len(row_of), last_day - first_day + 1, 24),
        slice(first % 24, first % 24 + last - first + 1),
    )
    values = np.full((len(columns), len(row_of), last - first + 1), np.nan)
    source, channels, twins = np.zeros(values.shape, np.int8), [], []
    for column, deployment in enumerate(columns):
        of_site, node = stored[deployment.id], deployment.node_id
        del stored[deployment.id]
        order = [*of_site]
        if len(order) > 1:
            ranked = sorted(about[channel] for channel in order)
            order = [ranked[at].id for at in in_precedence([channel.name for channel in ranked])]
        channels.append([0, *order])
        series = np.full((len(order), *shape), np.nan)
        for channel, table in zip(order, series, strict=True):
            rows = (
                {name: row for name, row in row_of.items() if chosen.get((node, name), channel) == channel}
                if chosen
                else row_of
            )
            _fill(table, of_site[channel], rows, reference_c)
        series = series.reshape(len(order), len(row_of), 24 * shape[1])[..., hours]
        if len(order) == 1:
            values[column], source[column] = series[0], ~np.isnan(series[0])
        elif order:
            # A file is no twin of a board, since it may be a copy of the very same readings.
            kinds = [(about[channel].live, working_of(about[channel].name)) for channel in order]
            paired = [
                "" if deployment.site.reference or (node, name) in unpaired else name for name in quantities
            ]
            values[column], leading, pairs = merged(series, order, kinds, paired, column)
            source[column] = np.minimum(leading + 1, 127) * ~np.isnan(values[column])
            twins += pairs

    sites = as_sites([d.site for d in columns], [ids[d.id] for d in columns])
    cube = Cube(
        np.arange(first, last + 1).astype("datetime64[h]"), quantities, sites, np.ascontiguousarray(values.T)
    )
    return Means(cube, columns, channels, np.ascontiguousarray(source.T), twins)


def _quantities(channels: list[_Days], also: Collection[str], everything: bool) -> list[str]:
    found = {
        label.quantity for text in {text for days in channels for text in days} for label in read_labels(text)
    }
    others = found - {*QUANTITIES}
    if not everything:
        signals = {name for name in others if name.endswith("_raw")}
        others = {name for days in channels for name in _regular(days, signals)} if signals else signals
    return [
        *(name for name in QUANTITIES if name in found or name in also),
        *sorted({*others, *also} - {*QUANTITIES}),
    ]


def _regular(channel: _Days, names: set[str]) -> Iterator[str]:
    """Those of `names` that a channel gives in a good share of its hours, as it does not a garbled name."""
    for text, days in channel.items():
        labels = read_labels(text)
        if places := [at for at, label in enumerate(labels) if label.quantity in names]:
            present = ~np.isnan(_table(days))
            enough = present[..., places].sum(axis=(0, 1)) > REGULAR_SHARE * present.any(axis=2).sum()
            yield from (labels[at].quantity for at in np.compress(enough, places))


def _table(days: list[tuple[int, bytes]]) -> Floats:
    """As (day, hour, label)."""
    return np.frombuffer(b"".join(means for _, means in days), "<f8").reshape(len(days), 24, -1)


def _fill(series: Floats, channel: _Days, row_of: dict[str, int], reference_c: float) -> None:
    """Write one channel's means into (quantity, day, hour) `series`."""
    for text, days in sorted(channel.items()):
        labels, table = read_labels(text), _table(days)
        for places in _one_per_quantity(
            labels, [at for at, label in enumerate(labels) if label.quantity in row_of]
        ):
            gain, offset = np.array([conversion(labels[at], reference_c) for at in places]).T
            cells = np.ix_([row_of[labels[at].quantity] for at in places], [day for day, _ in days])
            earlier = series[cells]
            series[cells] = np.where(
                np.isnan(earlier), (table[..., places] * gain + offset).transpose(2, 0, 1), earlier
            )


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
