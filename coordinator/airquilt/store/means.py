"""Puts the stored hourly means into a cube, with one value for each quantity of each deployment."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    func,
    select,
)

from airquilt.analysis.faults.twins import Twins
from airquilt.analysis.model import Cube, Floats, Ints
from airquilt.analysis.rollup import WHOLE, Percents
from airquilt.core.periods import Period
from airquilt.core.times import FOREVER_MS
from airquilt.formats.channels import merged
from airquilt.store import channels, network, series
from airquilt.store.database import Store
from airquilt.store.hours import as_sites
from airquilt.store.network import Deployment
from airquilt.store.schema import network as schema
from airquilt.store.series import CHANNEL, DEPLOYMENT, PRESENT, Series
from airquilt_agent.protocol.quantities import QUANTITIES, conversion

SLAB_VALUES = 4_500_000  # Above the 32 MiB that glibc may keep for itself.
REGULAR_SHARE = 0.25  # A raw signal that is in fewer of its channel's hours is a name that line noise made.


class Means(NamedTuple):
    """Uncalibrated hourly means, with the deployment behind each of the cube's sites.

    `source` is like the cube's values: the place in that site's `channels` of the one that gave each.
    Place 0 is channel 0, which stands for none. `measured` is the per cent of its hour that is behind each.
    """

    cube: Cube
    deployments: list[Deployment]
    channels: list[list[int]]
    source: NDArray[np.int8]
    twins: list[Twins]
    measured: Percents


def load_means(
    store: Store,
    period: Period,
    deployments: Sequence[Deployment] | None,
    quantities: Sequence[str] | None,
    *,
    reference_c: float,
    also: Collection[str] = (),
    everything: bool = False,
    unpaired: Collection[tuple[int, str]] = (),
) -> Means:
    """The hours that `period` touches, with gases in µg/m³ at `reference_c`.

    The sites are these `deployments`, or else those with readings and those too new to have any.
    The quantities are these and then those in `also`. By default they are ours and the raw signals, and with
    `everything` all of a board's own numbers too.
    Where several channels give a quantity, each hour takes the first that has it, or the chosen one.
    Their twins are listed, but for references and for what is `unpaired`, as (node, quantity).
    """

    def wanted(name: str) -> bool:
        usual = everything or name in QUANTITIES or name.endswith("_raw")
        return name in also or (usual if quantities is None else name in quantities)

    with store.snapshot():
        numbers = None if deployments is None else [d.id for d in deployments]
        stored = _by_quantity(series.load(store, period.days, numbers, wanted))
        givers = {name: np.unique(np.concatenate([*map(_givers, parts)])) for name, parts in stored.items()}
        seen = {giver for each in givers.values() for giver in each.tolist()}
        columns = (
            _columns(store, {giver >> 32 for giver in seen}, period) if deployments is None else deployments
        )
        ids, of_node, chosen = _column_ids(store, columns), channels.of_nodes(store), channels.chosen(store)
    columns = sorted(columns, key=lambda deployment: ids[deployment.id])
    in_order = [[c for c in of_node.get(d.node_id, ()) if d.id << 32 | c.id in seen] for d in columns]
    if quantities is None:
        found = {
            *also,
            *(q for q, parts in stored.items() if everything or q in QUANTITIES or _is_regular(parts)),
        }
        quantities = [*(name for name in QUANTITIES if name in found), *sorted(found - {*QUANTITIES})]
    names = list(dict.fromkeys([*quantities, *sorted(also)]))

    values = np.empty((len(period.hours), len(names), len(columns)))
    source, twins = np.zeros(values.shape, np.int8), []
    measured = np.full(values.shape, WHOLE, np.uint8)
    for row, name in enumerate(names):
        giving = {*givers[name].tolist()} if name in givers else ()
        offered = [
            [
                place
                for place, channel in enumerate(order)
                if d.id << 32 | channel.id in giving
                and chosen.get((d.node_id, name), channel.id) == channel.id
            ]
            for d, order in zip(columns, in_order, strict=True)
        ]
        # A site with one channel goes straight into the cube. The others are laid side by side, and merged.
        lone = {
            columns[at].id << 32 | in_order[at][p[0]].id: at for at, p in enumerate(offered) if len(p) == 1
        }
        several = [(at, places) for at, places in enumerate(offered) if len(places) > 1]
        slots = [columns[at].id << 32 | in_order[at][place].id for at, places in several for place in places]
        parts, beside = stored.pop(name, []), np.empty((len(values), len(slots)))
        shares = np.full(beside.shape, WHOLE, np.uint8)
        _lay_out(values[:, row], measured[:, row], parts, lone, period, reference_c)
        _lay_out(beside, shares, parts, {giver: at for at, giver in enumerate(slots)}, period, reference_c)
        del parts
        first = np.array([min(places[0] + 1, 127) if places else 0 for places in offered], np.int8)
        source[:, row] = first * ~np.isnan(values[:, row])
        for column, places in several:
            deployment, own = columns[column], [in_order[column][place] for place in places]
            table, beside = beside[:, : len(own)].T, beside[:, len(own) :]
            kinds = [channel.kind for channel in own]
            paired = name * channels.may_pair(name, deployment.node_id, deployment.site.reference, unpaired)
            best, leading, pairs = merged(table[:, None], [c.id for c in own], kinds, [paired], column)
            values[:, row, column] = best[0]
            measured[:, row, column] = shares[np.arange(len(shares)), leading[0]]
            shares = shares[:, len(own) :]
            source[:, row, column] = np.minimum(np.take(places, leading[0]) + 1, 127) * ~np.isnan(best[0])
            twins += [pair._replace(row=row) for pair in pairs]

    sites = as_sites([d.site for d in columns], [ids[d.id] for d in columns])
    cube = Cube(np.array(period.hours).astype("datetime64[h]"), names, sites, values)
    return Means(cube, columns, [[0, *(c.id for c in order)] for order in in_order], source, twins, measured)


def _by_quantity(parts: Iterable[Series]) -> dict[str, list[Series]]:
    """Their means move into large arrays, whose memory goes back to the system, as that of many small ones does not."""
    room, found = np.empty(0), defaultdict(list)
    for part in parts:
        if len(room) < (size := part.means.size):
            room = np.empty(max(size, SLAB_VALUES))
        means, room = room[:size].reshape(part.means.shape), room[size:]
        means[:] = part.means
        found[part.label.quantity].append(part._replace(means=means))
    return found


def _givers(part: Series) -> Ints:
    """Each series' deployment and channel, as one number."""
    return np.asarray(part.keys[DEPLOYMENT] << 32 | part.keys[CHANNEL])


def _lay_out(
    table: Floats,
    shares: Percents,
    parts: list[Series],
    column_of: dict[int, int],
    period: Period,
    reference_c: float,
) -> None:
    """Fill (time, column) `table` and `shares` from the givers in `column_of`. A second unit only fills gaps."""
    table[:] = np.nan
    if not column_of:
        return
    (givers, columns), first_label = np.array(sorted(column_of.items())).T, min(part.label for part in parts)
    for part in sorted(parts, key=lambda part: part.label):
        at = np.searchsorted(givers, theirs := _givers(part)).clip(max=len(givers) - 1)
        rows = givers[at] == theirs
        gain, offset = conversion(part.label, reference_c)
        first = 24 * part.day - period.hours.start
        hours, to = table[max(first, 0) : first + 24], columns[at[rows]]
        means = part.means[max(-first, 0) :][: len(hours)].compress(rows, axis=1) * gain + offset
        if part.measured is not None:
            theirs_then = part.measured[max(-first, 0) :][: len(hours)].compress(rows, axis=1)
            of_day = shares[max(first, 0) : first + 24]
            of_day[:, to] = (
                theirs_then
                if part.label == first_label
                else np.where(np.isnan(hours[:, to]), theirs_then, of_day[:, to])
            )
        if part.label != first_label:
            means = np.where(np.isnan(earlier := hours[:, to]), means, earlier)
        hours[:, to] = means


def _is_regular(parts: list[Series]) -> bool:
    keys = np.hstack([part.keys for part in parts])
    given = np.concatenate([np.isfinite(part.means).sum(axis=0) for part in parts])
    return bool(
        (np.bincount(keys[CHANNEL], given - REGULAR_SHARE * np.bitwise_count(keys[PRESENT])) > 0).any()
    )


def _columns(store: Store, with_readings: set[int], period: Period) -> list[Deployment]:
    keyed = {*store.scalars(select(schema.nodes.c.id).where(schema.nodes.c.key.is_not(None)))}
    return [
        d
        for d in network.deployments(store)
        if d.id in with_readings
        or (d.node_id in keyed and d.end_ms == FOREVER_MS and d.start_ms >= period.start_ms)
    ]


def _column_ids(store: Store, deployments: Sequence[Deployment]) -> dict[int, str]:
    """`site`, or `site/node` where the site has had several deployments, numbered if that is not enough."""
    names = select(schema.sites.c.name).join(schema.deployments).group_by(schema.sites.c.name)
    shared = {*store.scalars(names.having(func.count() > 1))}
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
