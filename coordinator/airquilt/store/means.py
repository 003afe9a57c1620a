"""Puts the stored hourly means into a cube, with one value for each quantity of each deployment."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    func,
    select,
)

from airquilt.analysis.faults.twins import Twins
from airquilt.analysis.model import Cube, Floats, Ints, Sites
from airquilt.analysis.rollup import WHOLE, Percents
from airquilt.core.periods import Period
from airquilt.core.times import FOREVER_MS
from airquilt.formats.channels import merged
from airquilt.store import channels, network, series
from airquilt.store.channels import Channel
from airquilt.store.database import Store
from airquilt.store.hours import as_sites
from airquilt.store.network import Deployment
from airquilt.store.schema import network as schema
from airquilt.store.series import CHANNEL, DEPLOYMENT, PRESENT, Series
from airquilt_agent.protocol.quantities import QUANTITIES, conversion

SLAB_VALUES = 4_500_000  # Above the 32 MiB that glibc may keep for itself.
MAX_PLACE = 127  # The most that `source` can hold.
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


class MeansLoader:
    """Loads any number of periods, within one snapshot. Gases come in µg/m³ at `reference_c`.

    The sites are these `deployments`, or else those with readings and those too new to have any.
    Where several channels give a quantity, each hour takes the first that has it, or the chosen one.
    Their twins are listed, but for references and for what is `unpaired`, as (node, quantity).
    """

    def __init__(
        self,
        store: Store,
        deployments: Sequence[Deployment] | None,
        reference_c: float,
        unpaired: Collection[tuple[int, str]],
    ) -> None:
        self._store, self._asked = store, deployments
        self._reference_c, self._unpaired = reference_c, unpaired
        self._channels, self._chosen = channels.of_nodes(store), channels.chosen(store)
        names = select(schema.sites.c.name).join(schema.deployments).group_by(schema.sites.c.name)
        self._shared_sites = {*store.scalars(names.having(func.count() > 1))}
        self._last_sites: tuple[list[int], list[Deployment], Sites] | None = None

    def load(
        self, period: Period, quantities: Sequence[str] | None, also: Collection[str], *, everything: bool
    ) -> Means:
        """The hours that `period` touches, of these `quantities` and then of those in `also`.

        By default they are ours and the raw signals, and with `everything` all of a board's own numbers too.
        """

        def wanted(name: str) -> bool:
            usual = everything or name in QUANTITIES or name.endswith("_raw")
            return name in also or (usual if quantities is None else name in quantities)

        numbers = None if self._asked is None else [d.id for d in self._asked]
        loaded, stored = series.load(self._store, period.days, numbers, wanted), defaultdict(list)
        for part in (
            _in_slabs(loaded) if len(period.hours) * len(numbers or self._channels) > SLAB_VALUES else loaded
        ):
            stored[part.label.quantity].append(part)
        seen = {giver for parts in stored.values() for giver in _all_givers(parts)}
        columns, sites = self.sites({giver >> 32 for giver in seen}, period)
        in_order = [[c for c in self._channels.get(d.node_id, ()) if _giver(d, c) in seen] for d in columns]
        if quantities is None:
            regular = (
                q for q, parts in stored.items() if everything or q in QUANTITIES or _is_regular(parts)
            )
            found = {*also, *regular}
            quantities = [*(name for name in QUANTITIES if name in found), *sorted(found - {*QUANTITIES})]
        names = list(dict.fromkeys([*quantities, *sorted(also)]))

        shape = len(period.hours), len(names), len(columns)
        means = Means(
            Cube(np.array(period.hours).astype("datetime64[h]"), names, sites, np.full(shape, np.nan)),
            columns,
            [[0, *(channel.id for channel in order)] for order in in_order],
            np.zeros(shape, np.int8),
            [],
            np.full(shape, WHOLE, np.uint8),
        )
        for row, name in enumerate(names):
            self._fill(means, row, in_order, stored.pop(name, []), period)
        means.twins.sort(key=lambda pair: pair[:2])
        means.cube.values[np.isinf(means.cube.values)] = np.nan
        return means

    def sites(self, with_readings: Collection[int], period: Period) -> tuple[list[Deployment], Sites]:
        """The columns of a cube, by name: `site`, or `site/node` where the site has had several deployments."""
        deployments = self._asked
        if deployments is None:
            deployments = [d for d in self._every if d.id in with_readings or self._is_new(d, period)]
        numbers = [d.id for d in deployments]
        if not self._last_sites or self._last_sites[0] != numbers:
            ids = _column_ids(deployments, self._shared_sites)
            columns = sorted(deployments, key=lambda deployment: ids[deployment.id])
            self._last_sites = numbers, columns, as_sites([d.site for d in columns], sorted(ids.values()))
        return self._last_sites[1:]

    @cached_property
    def _every(self) -> list[Deployment]:
        return network.deployments(self._store)

    @cached_property
    def _keyed(self) -> set[int]:
        return {*self._store.scalars(select(schema.nodes.c.id).where(schema.nodes.c.key.is_not(None)))}

    def _is_new(self, there: Deployment, period: Period) -> bool:
        return (
            there.end_ms == FOREVER_MS and there.start_ms >= period.start_ms and there.node_id in self._keyed
        )

    def _fill(
        self, means: Means, row: int, in_order: list[list[Channel]], parts: list[Series], period: Period
    ) -> None:
        """A site with one channel goes straight into the cube. Those with several are merged, alike ones together."""
        name, giving = means.cube.quantities[row], _all_givers(parts)
        lone, first = {}, np.zeros(len(in_order), np.int8)
        alike: defaultdict[tuple[tuple[object, ...], bool], dict[int, list[int]]] = defaultdict(dict)
        for column, (there, order) in enumerate(zip(means.deployments, in_order, strict=True)):
            chosen = self._chosen.get((there.node_id, name))
            own = [
                (at, c)
                for at, c in enumerate(order, 1)
                if _giver(there, c) in giving and chosen in (None, c.id)
            ]
            if len(own) == 1:
                lone[_giver(there, own[0][1])], first[column] = column, min(own[0][0], MAX_PLACE)
            elif own:
                paired = channels.may_pair(name, there.node_id, there.site.reference, self._unpaired)
                alike[tuple(c.kind for _, c in own), paired][column] = [at for at, _ in own]
        values, measured = means.cube.values[:, row], means.measured[:, row]
        _lay_out(values, measured, parts, lone, period, self._reference_c)
        means.source[:, row] = first * ~np.isnan(values)
        givers = [
            _giver(means.deployments[column], in_order[column][place - 1])
            for group in alike.values()
            for column, places in group.items()
            for place in places
        ]
        beside = np.full((len(values), len(givers)), np.nan)
        shares, start = np.full(beside.shape, WHOLE, np.uint8), 0
        _lay_out(beside, shares, parts, {g: at for at, g in enumerate(givers)}, period, self._reference_c)
        for (kinds, paired), places in alike.items():
            own_slots = slice(start, start := start + len(kinds) * len(places))
            _merge(means, row, places, kinds, paired, beside[:, own_slots], shares[:, own_slots])


def _merge(
    means: Means,
    row: int,
    places: dict[int, list[int]],
    kinds: Sequence[object],
    paired: bool,
    values: Floats,
    shares: Percents,
) -> None:
    """`places` are by column, and `values` and `shares` are (time, site and channel).

    Each hour is merged by itself, so the sites can be put end to end and pass for one.
    """
    columns, count, hours = [*places], len(kinds), len(values)
    table = values.reshape(hours, -1, count).T.reshape(count, 1, -1)
    best, leading, pairs = merged(table, range(count), kinds, [means.cube.quantities[row] * paired], 0)
    best, slot = best.reshape(-1, hours).T, leading.reshape(-1, hours).T + count * np.arange(len(columns))
    place_of = np.minimum([*places.values()], MAX_PLACE).astype(np.int8)
    means.cube.values[:, row, columns] = best
    means.measured[:, row, columns] = np.take_along_axis(shares, slot, axis=1)
    means.source[:, row, columns] = place_of.take(slot) * ~np.isnan(best)
    for _, _, (first, second), both in pairs:
        by_site = both.reshape(2, -1, hours)
        for at in np.flatnonzero(np.isfinite(by_site[0] + by_site[1]).any(axis=1)).tolist():
            ids, own = means.channels[columns[at]], places[columns[at]]
            means.twins.append(Twins(row, columns[at], (ids[own[first]], ids[own[second]]), by_site[:, at]))


def _in_slabs(parts: Iterable[Series]) -> Iterator[Series]:
    """Their means move into large arrays, whose memory goes back to the system, as that of many small ones does not."""
    room = np.empty(0)
    for part in parts:
        if len(room) < (size := part.means.size):
            room = np.empty(max(size, SLAB_VALUES))
        means, room = room[:size].reshape(part.means.shape), room[size:]
        means[:] = part.means
        yield part._replace(means=means)


def _giver(deployment: Deployment, channel: Channel) -> int:
    """The two as one number."""
    return deployment.id << 32 | channel.id


def _givers(part: Series) -> Ints:
    return np.asarray(part.keys[DEPLOYMENT] << 32 | part.keys[CHANNEL])


def _all_givers(parts: list[Series]) -> set[int]:
    distinct = {part.keys[:PRESENT].tobytes(): part for part in parts}  # Most days have the same.
    return {giver for part in distinct.values() for giver in _givers(part).tolist()}


def _lay_out(
    table: Floats,
    shares: Percents,
    parts: list[Series],
    column_of: dict[int, int],
    period: Period,
    reference_c: float,
) -> None:
    """Fill (time, column) `table` and `shares` from the givers in `column_of`. A second unit only fills gaps."""
    if not column_of:
        return
    (givers, columns), first_label = np.array(sorted(column_of.items())).T, min(part.label for part in parts)
    for part in sorted(parts, key=lambda part: part.label):
        at = np.searchsorted(givers, theirs := _givers(part)).clip(max=len(givers) - 1)
        rows = givers[at] == theirs
        gain, offset = conversion(part.label, reference_c)
        first, to = 24 * part.day - period.hours.start, columns[at[rows]]
        day = slice(max(first, 0), min(first + 24, len(table)))
        own = slice(day.start - first, day.stop - first), slice(None) if rows.all() else rows
        means = part.means[own] if (gain, offset) == (1, 0) else part.means[own] * gain + offset
        gaps = None if part.label == first_label else np.isnan(table[day, to])
        table[day, to] = means if gaps is None else np.where(gaps, means, table[day, to])
        if part.measured is not None:
            shares[day, to] = (
                part.measured[own] if gaps is None else np.where(gaps, part.measured[own], shares[day, to])
            )


def _is_regular(parts: list[Series]) -> bool:
    keys = np.hstack([part.keys for part in parts])
    given = np.concatenate([np.isfinite(part.means).sum(axis=0) for part in parts])
    return bool(
        (np.bincount(keys[CHANNEL], given - REGULAR_SHARE * np.bitwise_count(keys[PRESENT])) > 0).any()
    )


def _column_ids(deployments: Sequence[Deployment], shared: set[str]) -> dict[int, str]:
    """By deployment. Those of a `shared` site are numbered if their node's name does not tell them apart."""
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
