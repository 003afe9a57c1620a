"""The imports that have been made, and how one is taken back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
from sqlalchemy import (
    ColumnElement,
    Select,
    exists,
    select,
    tuple_,
)

from airquilt.store import changes, network
from airquilt.store.compaction import compact
from airquilt.store.database import Store
from airquilt.store.imports.revising import restore
from airquilt.store.network import NotFound, Site
from airquilt.store.schema.network import channels, chosen_channels, nodes
from airquilt.store.schema.quality import flags, verdicts
from airquilt.store.schema.readings import blocks, imports
from airquilt.store.schema.running import jobs
from airquilt.store.staleness import changed, edited, readings_changed
from airquilt_agent.protocol.errors import InputError

CHANNELS_PER_COMMIT = 500


class Summary(msgspec.Struct):
    """What an import covered, and what undoing it needs. One that is unfinished has only the defaults."""

    stations: int = 0
    first_ms: int | None = None
    last_ms: int | None = None
    repeats: list[int] = []  # The earlier imports whose values it repeats or revises.
    channels: list[int] = []
    sites: list[tuple[Site, Site]] = []  # Those that it described, as they were before and after.
    replaced: int = 0  # How many values it revised or withdrew.
    layouts: dict[str, str] = {}  # The operator's choices as TOML, by the fingerprint of their table.


class Entry(NamedTuple):
    number: int
    file: str
    finished_ms: int
    values: int
    summary: Summary


def history(store: Store) -> list[Entry]:
    """Newest first."""
    return _entries(store, imports.c.finished_ms.is_not(None))


def _entries(store: Store, chosen: ColumnElement[bool]) -> list[Entry]:
    return [
        Entry(row.id, row.file, row.finished_ms, row.values_added, msgspec.convert(row.summary, Summary))
        for row in store.run(imports.select().where(chosen).order_by(imports.c.id.desc()))
    ]


def save_summary(store: Store, number: int, summary: Summary, **columns: int) -> None:
    store.update(imports, {"id": number, "summary": msgspec.to_builtins(summary), **columns})


def _days_of(number: int) -> Select[int, int]:
    return select(blocks.c.channel, blocks.c.day).where(blocks.c["import"] == number).distinct()


def mark_stale(store: Store, number: int) -> None:
    readings_changed(store, _days_of(number))


def undoable(store: Store, number: int) -> Entry:
    entry = next((entry for entry in history(store) if entry.number == number), None)
    if entry is None:
        raise NotFound(f"there is no import {number}; `airquilt imports` lists them")
    if later := next((other for other in history(store) if number in other.summary.repeats), None):
        raise InputError(
            f"import {later.number} ({later.file}) repeats or revises values of import {number} ({entry.file}); "
            "undo that one first"
        )
    return entry


def undo(store: Store, number: int, committing: Callable[[], None] = lambda: None) -> tuple[Entry, list[str]]:
    """Call `committing`, hide an import at one stroke, then delete it. Also returns the stations that went."""
    with store.lock("import"):
        clear_hidden(store)
        entry = undoable(store, number)
        committing()
        with store.writing():
            store.update(imports, {"id": number, "finished_ms": None})
            restore(store, number)
            store.run(jobs.delete().filter_by(kind="evaluate", state="done"))  # They judged what is now gone.
            mark_stale(store, number)
            edited(store)
            store.run(flags.delete().where(tuple_(flags.c.channel, flags.c.day).in_(_days_of(number))))
            for before, after in entry.summary.sites:
                _restore_site(store, before, after)
        return entry, clear_hidden(store)


def _restore_site(store: Store, before: Site, after: Site) -> None:
    """Unless it has been edited since. Its instruments stay as they are, if the import did not mark one."""
    now = network.find_site(store, after.name)
    if now and replace(now, reference=after.reference) == after:
        save = network.save_place if before.reference == after.reference else network.save_site
        save(store, before)


def clear_hidden(store: Store) -> list[str]:
    """Delete what imports that failed, were killed or were undone have left. Returns the stations removed."""
    removed = []
    for entry in _entries(store, imports.c.finished_ms.is_(None)):
        store.delete_gradually(blocks, blocks.c["import"] == entry.number)
        if fed := entry.summary.channels:
            compact(store)
            for at in range(0, len(fed), CHANNELS_PER_COMMIT):
                with store.writing():
                    removed += _remove_empty(store, fed[at : at + CHANNELS_PER_COMMIT])
        with store.writing():
            store.run(channels.delete().filter_by(node=None))
            store.delete("imports", [entry.number])
    return sorted(removed)


def _remove_empty(store: Store, ids: Sequence[int]) -> list[str]:
    """Remove the channels that only files fed, and the stations that then have none. Returns their names."""
    query = select(channels.c.id, channels.c.node).filter_by(heard_ms=None, rank=None)
    query = query.where(channels.c.id.in_(ids), channels.c.node.is_not(None))
    empty = dict(store.run(query.where(~exists().where(blocks.c.channel == channels.c.id))).all())
    choices = chosen_channels.delete().where(chosen_channels.c.channel.in_(empty))
    for node in store.scalars(choices.returning(chosen_channels.c.node)):
        changed(store, node)
    store.delete("channels", [*empty])
    # A note or a verdict waits for the next import. A calibration was fitted to the readings that have gone.
    stations = select(nodes.c.name).filter_by(source="file", note="").where(nodes.c.id.in_(empty.values()))
    fed = exists().where(channels.c.node == nodes.c.id)
    judged = exists().where(verdicts.c.node == nodes.c.id, verdicts.c.undone_ms.is_(None))
    names = store.scalars(stations.where(~fed, ~judged))
    changes.delete_nodes(store, [network.get_node(store, name) for name in names])
    changed(store)
    return names
