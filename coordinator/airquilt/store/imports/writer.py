"""Stores a file's readings under a hidden id, and shows them all at once."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from sqlalchemy import (
    bindparam,
    func,
)

from airquilt.core.questions import Question, Refusal
from airquilt.core.times import ALWAYS_MS, DAY_MS, FOREVER_MS, FUTURE_SLACK_MS
from airquilt.formats.chunks import GAP, UNDATED, Chunk
from airquilt.store import clock, network
from airquilt.store.block_rows import STORED_COLUMNS, blocks_on, stored_cells
from airquilt.store.blocks import START, Readings, joined, split_by_day
from airquilt.store.compaction import compact
from airquilt.store.damage import Block
from airquilt.store.database import Store
from airquilt.store.imports.history import Summary, clear_hidden, mark_stale, save_summary
from airquilt.store.imports.known import Clash, find_known
from airquilt.store.imports.origins import Origins
from airquilt.store.imports.revising import Changes, Revision
from airquilt.store.imports.stations import Station, changed_sites, check_same_place, told_sites
from airquilt.store.imports.thinned import in_stored_means, means_of_stored
from airquilt.store.network import Site
from airquilt.store.schema.network import channels
from airquilt.store.schema.readings import imports
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label

BLOCKS_PER_COMMIT, VALUES_PER_COMMIT = 500, 500_000

_Source = tuple[str, str]  # A node's name and its channel's.


@dataclass
class Imported:
    number: int | None = None  # None if nothing was changed.
    added: int = 0
    known: int = 0  # Values that were in the store already.
    undated: int = 0
    changes: Changes = field(default_factory=Changes)
    described_sites: int = 0  # Stored sites that gain a position or features.
    first_ms: int = FOREVER_MS
    last_ms: int = ALWAYS_MS
    stations: list[str] = field(default_factory=list)
    new_stations: list[str] = field(default_factory=list)
    values: Counter[Label] = field(default_factory=Counter)  # Added or known.
    notes: list[str] = field(default_factory=list)


def import_readings(
    store: Store,
    file: str,
    chunks: Iterable[Chunk],
    stations: Sequence[Site] = (),
    *,
    now_ms: int,
    preview: bool = False,
    revise: bool = False,
    remembered: Callable[[], dict[str, str]] = dict,
) -> Imported:
    """All or nothing. A value that is stored already is passed over; a different one stops the import.

    With `revise`, it replaces the one that a file brought, and a GAP withdraws it. A preview makes every check, and
    then keeps nothing. `remembered` gives the layouts that the operator chose, by their tables' fingerprints.
    """
    with store.lock("import"):
        clear_hidden(store)
        compact(store)
        try:
            job = _Import(store, file, now_ms, revise=revise)
            for chunk in chunks:
                job.take(chunk)
            return job.finish({site.name: site for site in stations}, remembered(), preview=preview)
        finally:
            clear_hidden(store)


class _Import:
    def __init__(self, store: Store, file: str, now_ms: int, *, revise: bool) -> None:
        self._store, self._file, self._now_ms = store, file, now_ms
        self._result = Imported()
        self._origins = Origins(store)
        self._stations: dict[str, Station] = {}
        self._channels: dict[_Source, int] = {}  # Those that have saved blocks of this import.
        self._unsaved: dict[_Source, list[Block]] = {}  # They have no id or channel yet.
        self._unsaved_blocks = self._unsaved_values = 0
        self._covered: dict[_Source, tuple[int, int]] = {}
        self._thinned = 0  # Values that a stored hourly mean stands for.
        self._repeats: set[int] = set()  # Earlier imports that hold values of this file too.
        self._models: dict[_Source, str] = {}
        self._revision = Revision(self._result.changes) if revise else None
        self._id = store.add(imports, file=file, started_ms=now_ms)

    def take(self, chunk: Chunk) -> None:
        result, chunk = self._result, chunk._replace(station=network.clean_name(chunk.station))
        if chunk.station not in self._stations:
            self._stations[chunk.station] = Station(Site(chunk.station))
        self._stations[chunk.station].see(chunk)
        result.first_ms = min(result.first_ms, int(chunk.start_ms.min()))
        result.last_ms = max(result.last_ms, int(chunk.start_ms.max()))
        if result.last_ms > self._now_ms + FUTURE_SLACK_MS and (doubt := clock.look(self._store).doubt):
            raise InputError(
                f"{self._file} has readings later than this machine's clock, which is in doubt, as {doubt}; "
                "nothing was imported. Set the clock, and import it again"
            )
        counts = np.isfinite(chunk.values).sum(axis=0).tolist()
        result.values.update({label: n for label, n in zip(chunk.labels, counts, strict=True) if n})
        table = np.column_stack([chunk.start_ms, chunk.period_ms, np.zeros(len(chunk.values)), chunk.values])
        for node, channel, rows in self._origins.route(chunk):
            self._models[node, channel] = chunk.model
            new = self._unknown(chunk, (node, channel), Readings(chunk.labels, table[rows])).table
            undated = (new[:, START] > self._now_ms + FUTURE_SLACK_MS) | (chunk.standing == UNDATED)
            for dated, part in ((1, new[~undated]), (0, new[undated])):
                if len(part):
                    self._add((node, channel), Readings(chunk.labels, part), dated)

    def _unknown(self, chunk: Chunk, source: _Source, readings: Readings) -> Readings:
        """Without the values that are stored, or that the file has given before."""
        exported = bool(chunk.standing)  # What a store once held side by side may stand so again.
        with_own = self._goes_back(source, readings) and not exported
        if with_own and source in self._unsaved:
            self._commit()
        stored = self._stored(source, readings, with_own=with_own)
        gaps = readings.values == GAP
        readings.values[gaps] = np.nan
        if stored:
            blocks = [block.readings for block in stored]
            thinned = in_stored_means(readings, blocks)
            readings.values[thinned] = np.nan
            self._thinned += int(thinned.sum())
            if self._revision:
                earlier = [block for block in stored if block.origin not in (None, self._id)]
                left = self._revision.compare(chunk.station, readings, gaps, earlier, exact_periods=exported)
                blocks = [left.get(block.id, block.readings) for block in stored]
                self._channels |= {source: stored[0].channel} if left else {}
            try:
                known = thinned | find_known(readings, blocks, exact_periods=exported)
            except Clash as clash:
                raise self._clash(chunk.station, *clash.args) from None
            if exported and np.isfinite(readings.values[~known]).any():
                known |= means_of_stored(readings, blocks)
            self._result.known += int(known.sum())
            days = set((readings.start_ms[known.any(axis=1)] // DAY_MS).tolist())
            self._repeats |= {block.origin for block in stored if block.origin and block.day in days}
            readings.values[known] = np.nan
        return Readings(readings.labels, readings.table[np.isfinite(readings.values).any(axis=1)])

    def _goes_back(self, source: _Source, readings: Readings) -> bool:
        """Whether they reach into the times that the file has covered. A file in order of time never does."""
        first, last = self._covered.get(source, (FOREVER_MS, ALWAYS_MS))
        low, high = int(readings.start_ms.min()), int(readings.start_ms.max())
        self._covered[source] = min(first, low), max(last, high)
        return low <= last and high >= first

    def _clash(self, station: str, new: str, old: str) -> Refusal:
        problem = (
            f"{self._file} has {new} for {station}, but {old} is stored or comes earlier in the file; "
            "nothing was imported. Remove that row, or import it under another station's name"
        )
        if self._revision:
            return Refusal(Question(f"{problem}. Only what an earlier file brought can be revised"))
        problem += ". An earlier import in the wrong time zone must be undone, as revising would leave its end behind"
        return Refusal(
            Question(f"{problem}. If this file has better values", "revise", "to replace the stored ones")
        )

    def _stored(self, source: _Source, readings: Readings, *, with_own: bool) -> list[Block]:
        """The blocks of the days that these readings are on."""
        if (channel := self._channel(source) if with_own else self._origins.channels.get(source)) is None:
            return []
        days = [(channel, day) for day in np.unique(readings.start_ms // DAY_MS).tolist()]
        return blocks_on(self._store, days, lambda origin: with_own or origin != self._id, hidden=True)

    def _channel(self, source: _Source) -> int | None:
        return self._channels.get(source) or self._origins.channels.get(source)

    def _add(self, source: _Source, readings: Readings, dated: int) -> None:
        counts = np.isfinite(readings.values).sum(axis=0)
        readings = joined([readings], tuple(compress(readings.labels, counts)))
        count = int(counts.sum())
        self._result.added += count
        self._result.undated += 0 if dated else count
        for _, day, table in split_by_day([readings.table], [0]):
            self._unsaved.setdefault(source, []).append(
                Block(0, 0, day, dated, Readings(readings.labels, table))
            )
            self._unsaved_blocks += 1
            self._unsaved_values += table.size
            if self._unsaved_blocks >= BLOCKS_PER_COMMIT or self._unsaved_values >= VALUES_PER_COMMIT:
                self._commit()

    def _commit(self) -> None:
        with self._store.writing():
            for source in self._unsaved:
                self._channels[source] = self._channel(source) or self._store.add(channels, name=source[1])
        blocks = [
            Block(0, self._channels[source], *b[2:]) for source, own in self._unsaved.items() for b in own
        ]
        rows = [(*cells, self._id) for cells in stored_cells(blocks)]  # Ingest need not wait for the packing.
        with self._store.writing():
            self._store.load("blocks", f"{STORED_COLUMNS}, import", rows)
        self._unsaved, self._unsaved_blocks, self._unsaved_values = {}, 0, 0

    def finish(self, listed: Mapping[str, Site], layouts: dict[str, str], *, preview: bool) -> Imported:
        store, result = self._store, self._result
        self._commit()
        result.stations = sorted(self._stations)
        if listed and listed.keys().isdisjoint(self._stations) and self._stations:
            result.notes.append(
                f"No station in {self._file} is in the list of stations; spell them alike, "
                f"as one has {result.stations[0]!r} and the other {next(iter(listed))!r}."
            )
        with store.lock("compaction") if self._revision else nullcontext(), store.writing():
            known = {site.name: site for site in network.sites(store)}
            named = {node.name for node in network.nodes(store)}
            result.new_stations = sorted({node for node, _ in self._channels} - named)
            told = told_sites(self._stations, listed, known, {*result.new_stations})
            sites = changed_sites(known, told, self._file, result.notes)
            for name in self._stations.keys() - listed.keys():
                check_same_place(self._stations[name].site, known.get(name), self._file)
            self._note_gaps(known | {site.name: site for site in sites})
            result.described_sites = sum(site.name in known for site in sites)
            if (result.added or sites or result.changes.withdrawn) and not preview:
                self._show(sites, known, layouts)
        result.added -= result.changes.revised
        return result

    def _show(self, sites: Sequence[Site], known: Mapping[str, Site], layouts: dict[str, str]) -> None:
        store, result = self._store, self._result
        if self._revision:
            self._revision.apply(store, self._id)
            self._repeats |= self._revision.origins
        for site in sites:
            network.save_site(store, site)
        strays = self._strays()
        for name in sorted({*result.new_stations} - strays):
            self._stations[name].add(store, now_ms=self._now_ms)
        holders = {
            name: self._stations[name].add_with_stray(store, now_ms=self._now_ms) for name in sorted(strays)
        }
        ids = {node.name: node.id for node in network.nodes(store)}
        rows = []
        for (node, name), channel in self._channels.items():
            own = name.removeprefix(f"{node}/") if node in holders else name
            holder, model = holders.get(node, node) if own == name else node, self._models[node, name] or None
            rows.append({"channel": channel, "node": ids[holder], "name": own, "told": model})
        stated = func.coalesce(channels.c.model, bindparam("told", type_=channels.c.model.type))
        store.run_many(
            channels.update().where(channels.c.id == bindparam("channel")).values(model=stated), rows
        )
        summary = Summary(
            stations=len(result.stations),
            first_ms=result.first_ms if result.stations else None,
            last_ms=result.last_ms if result.stations else None,
            repeats=sorted(self._repeats - {self._id}),
            channels=list(self._channels.values()),
            sites=[(known[site.name], site) for site in sites if site.name in known],
            replaced=result.changes.revised + result.changes.withdrawn,
            layouts=layouts,
        )
        save_summary(store, self._id, summary, finished_ms=self._now_ms, values_added=result.added)
        mark_stale(store, self._id)
        result.number = self._id

    def _strays(self) -> set[str]:
        """New stations with readings both from their site and, as `node/channel`, from their namesake elsewhere."""
        away = {node for node, channel in self._channels if channel.startswith(f"{node}/")}
        there = {node for node, channel in self._channels if not channel.startswith(f"{node}/")}
        return {
            name
            for name in away & there & {*self._result.new_stations}
            if self._stations[name].nowhere[1] > ALWAYS_MS
        }

    def _note_gaps(self, sites: Mapping[str, Site]) -> None:
        result = self._result
        if unplaced := [name for name in result.stations if name in sites and sites[name].lat is None]:
            result.notes.append(
                f"Stations with no position, which stay off the map: {len(unplaced)}, such as {unplaced[0]}. "
                "Import a stations file to place them."
            )
        fed = {node for node, _ in self._channels} & self._stations.keys()
        since = {d.node: d.start_ms for d in reversed(network.deployments(self._store)) if d.node in fed}
        if later := sorted(name for name, ms in since.items() if ms > self._stations[name].there[0]):
            result.notes.append(
                f"Nodes deployed after their readings begin: {len(later)}, such as {later[0]}. The earlier "
                "readings are kept, unassigned; `airquilt node since NAME TIME` takes them in."
            )
        if self._thinned:
            result.notes.append(
                f"Values that were passed over, as retention has kept their hours' means: {self._thinned:,}. "
                "To replace those means, undo the import that brought them."
            )
        if result.undated:
            result.notes.append(
                f"Values that are undated or from the future, and so stay out of analysis: {result.undated:,}."
            )
