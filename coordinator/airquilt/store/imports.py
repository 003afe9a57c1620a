"""Stores a file's readings. An import commits in pieces, and stays hidden until the last."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from airquilt.analysis.model import Floats, Ints, Sites
from airquilt.store import network
from airquilt.store.blocks import PERIOD, START, VALUES, Readings, joined, pack, unpack, write_labels
from airquilt.store.database import Store
from airquilt.store.network import Site
from airquilt.store.settle import settle
from airquilt.times import ALWAYS_MS, DAY_MS, FUTURE_SLACK_MS, iso
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label

FILE_CHANNEL = "file"
BLOCKS_PER_COMMIT = 500


class Chunk(Protocol):
    """Some of one station's readings; `values` is (reading, label)."""

    @property
    def station(self) -> str: ...
    @property
    def labels(self) -> tuple[Label, ...]: ...
    @property
    def start_ms(self) -> Ints: ...
    @property
    def period_ms(self) -> Ints: ...
    @property
    def values(self) -> Floats: ...


@dataclass
class Imported:
    added: int = 0
    known: int = 0  # Values that were in the store already.
    undated: int = 0  # Values from the future.
    first_ms: float = math.inf
    last_ms: float = -math.inf
    stations: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def as_site_list(sites: Sites) -> list[Site]:
    return [
        Site(
            name,
            float(sites.lat[at]) if located else None,
            float((sites.lon[at] + 180) % 360 - 180 if abs(sites.lon[at]) > 180 else sites.lon[at])
            if located
            else None,
            bool(sites.reference[at]),
            bool(sites.indoor[at]),
            {key: float(column[at]) for key, column in sites.features.items() if np.isfinite(column[at])},
        )
        for at, (name, located) in enumerate(zip(sites.ids, sites.located, strict=True))
    ]


def import_readings(
    store: Store, file: str, chunks: Iterable[Chunk], stations: Sequence[Site] = (), *, now_ms: int
) -> Imported:
    """All or nothing. A value that is stored already is passed over; a different one stops the import."""
    with store.lock("import"):
        _discard_unfinished(store)
        settle(store)
        try:
            job = _Import(store, file, now_ms)
            for chunk in chunks:
                job.take(chunk)
            return job.finish({site.name: site for site in stations})
        finally:
            _discard_unfinished(store)


def _discard_unfinished(store: Store) -> None:
    """This also clears up after an import that was killed."""
    query = """DELETE FROM blocks WHERE id IN (SELECT id FROM blocks
               WHERE import IN (SELECT id FROM imports WHERE finished_ms IS NULL) LIMIT ?)"""
    while True:
        with store.writing() as sql:
            if not sql.execute(query, (BLOCKS_PER_COMMIT,)).rowcount:
                sql.execute("DELETE FROM channels WHERE node IS NULL")
                sql.execute("DELETE FROM imports WHERE finished_ms IS NULL")
                return


class _Import:
    def __init__(self, store: Store, file: str, now_ms: int) -> None:
        self._store, self._file, self._now_ms = store, file, now_ms
        self._result = Imported()
        self._channels: dict[str, int] = {}
        self._blocks: list[tuple[object, ...]] = []
        self._unsaved_channels: set[int] = set()
        with store.writing() as sql:
            self._id = sql.execute(
                "INSERT INTO imports (file, started_ms) VALUES (?, ?)", (file, now_ms)
            ).lastrowid

    def take(self, chunk: Chunk) -> None:
        result, channel = self._result, self._channel(network.clean_name(chunk.station))
        table = np.column_stack([chunk.start_ms, chunk.period_ms, np.zeros(len(chunk.values)), chunk.values])
        first_ms, last_ms = int(chunk.start_ms.min()), int(chunk.start_ms.max())
        result.first_ms, result.last_ms = min(result.first_ms, first_ms), max(result.last_ms, last_ms)
        if channel in self._unsaved_channels:  # So that the file's own earlier rows are compared too.
            self._commit()
        stored = self._stored(channel, first_ms // DAY_MS, last_ms // DAY_MS)
        text = write_labels(chunk.labels)
        future = table[:, START] > self._now_ms + FUTURE_SLACK_MS
        for dated, rows in ((True, table[~future]), (False, table[future])):
            for day, readings in Readings(chunk.labels, rows).by_day():
                new = (
                    self._without_known(chunk.station, readings, stored[day])
                    if day in stored
                    else readings.table
                )
                if count := int(np.isfinite(new[:, VALUES:]).sum()):
                    result.added += count
                    result.undated += 0 if dated else count
                    self._blocks.append((channel, day, dated, self._id, text, len(new), pack(new)))
                    self._unsaved_channels.add(channel)
                if len(self._blocks) >= BLOCKS_PER_COMMIT:
                    self._commit()

    def _channel(self, station: str) -> int:
        if station not in self._channels:
            query = (
                "SELECT c.id FROM channels c JOIN nodes n ON n.id = c.node WHERE n.name = ? AND c.name = ?"
            )
            if not (row := self._store.sql.execute(query, (station, FILE_CHANNEL)).fetchone()):
                with self._store.writing() as sql:
                    row = sql.execute(
                        "INSERT INTO channels (name) VALUES (?) RETURNING id", (FILE_CHANNEL,)
                    ).fetchone()
            self._channels[station] = row[0]
        return self._channels[station]

    def _stored(self, channel: int, first_day: int, last_day: int) -> dict[int, list[tuple[str, int, bytes]]]:
        query = "SELECT day, labels, count, packed FROM blocks WHERE channel = ? AND day BETWEEN ? AND ?"
        days = defaultdict(list)
        for day, labels, count, packed in self._store.sql.execute(query, (channel, first_day, last_day)):
            days[day].append((labels, count, packed))
        return dict(days)

    def _without_known(
        self, station: str, readings: Readings, blocks: list[tuple[str, int, bytes]]
    ) -> Floats:
        table = readings.table.copy()
        row_of = {
            (start, period): row for row, (start, period) in enumerate(table[:, [START, PERIOD]].tolist())
        }
        by_quantity = {label.quantity: label for label in readings.labels}
        for block in blocks:
            old = unpack(*block)
            keys = map(tuple, old.table[:, [START, PERIOD]].tolist())
            pairs = [(row_of[key], old_row) for old_row, key in enumerate(keys) if key in row_of]
            if not pairs:
                continue
            rows, old_rows = map(list, zip(*pairs, strict=True))
            # Matched by quantity, so that the same hour in another unit is a clash and not a second value.
            renamed = tuple(by_quantity.get(label.quantity, label) for label in old.labels)
            was = joined([Readings(renamed, old.table[old_rows])], readings.labels).values
            now = table[rows, VALUES:]
            both = np.isfinite(was) & np.isfinite(now)
            other_unit = np.array([label not in old.labels for label in readings.labels])
            if (clash := both & ((was != now) | other_unit)).any():
                row, column = np.argwhere(clash)[0]
                label = readings.labels[column]
                raise InputError(
                    f"{self._file} has {label.quantity} {now[row, column]:g} {label.unit} for {station} at "
                    f"{iso(int(table[rows[row], START]))}, but {was[row, column]:g} "
                    f"{old.labels[renamed.index(label)].unit} is stored; nothing was imported. "
                    "Remove that row, or import it under another station's name"
                )
            self._result.known += int(both.sum())
            table[rows, VALUES:] = np.where(both, np.nan, now)
        return table[np.isfinite(table[:, VALUES:]).any(axis=1)]

    def _commit(self) -> None:
        with self._store.writing() as sql:
            sql.executemany("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", self._blocks)
        self._blocks.clear()
        self._unsaved_channels.clear()

    def finish(self, stations: dict[str, Site]) -> Imported:
        store, result = self._store, self._result
        with store.writing() as sql:
            self._commit()
            for name, channel in self._channels.items():
                node = network.find_node(store, name)
                if name in stations:
                    self._describe(stations[name])
                if node is None:
                    node = network.add_station(store, name, now_ms=self._now_ms)
                    network.deploy(store, node, Site(name), at_ms=ALWAYS_MS)
                sql.execute("UPDATE channels SET node = ? WHERE id = ?", (node.id, channel))
            if result.added:
                query = "UPDATE imports SET finished_ms = ?, values_added = ? WHERE id = ?"
                sql.execute(query, (self._now_ms, result.added, self._id))
                query = "INSERT INTO stale (channel, day) SELECT DISTINCT channel, day FROM blocks WHERE import = ?"
                sql.execute(query, (self._id,))
                store.revise()
        result.stations = set(self._channels)
        self._note_gaps()
        return result

    def _describe(self, site: Site) -> None:
        """A file may add to what is known of a site, but never changes it."""
        known = network.find_site(self._store, site.name)
        merged = site
        if known:
            place = site if known.lat is None else known
            if site.lat is not None and (site.lat, site.lon) != (place.lat, place.lon):
                self._result.notes.append(
                    f"{site.name} keeps its stored position; `airquilt site set` changes it."
                )
            merged = replace(place, features={**site.features, **known.features})
        if merged != known:
            network.save_site(self._store, merged)

    def _note_gaps(self) -> None:
        result = self._result
        first = {d.node: d for d in reversed(network.deployments(self._store)) if d.node in result.stations}
        if unplaced := sorted(name for name, d in first.items() if d.site.lat is None):
            result.notes.append(
                f"Stations with no position, which stay off the map: {len(unplaced)}, such as {unplaced[0]}. "
                "Import again with --stations FILE to place them."
            )
        if later := sorted(name for name, d in first.items() if d.start_ms > result.first_ms):
            result.notes.append(
                f"Nodes deployed after the file begins: {len(later)}, such as {later[0]}. Their earlier readings "
                "are kept, unassigned; `airquilt node since NAME TIME` takes them in."
            )
