"""The imports that have been made, and how one is taken back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import select

from airquilt.store import changes, network
from airquilt.store.compaction import compact
from airquilt.store.database import Store
from airquilt.store.imports.revising import restore
from airquilt.store.network import NotFound, Site
from airquilt.store.schema.readings import blocks, imports, stale
from airquilt.store.schema.running import jobs
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError

BLOCKS_PER_COMMIT = 500


class Entry(NamedTuple):
    """`summary` has `stations`, `first_ms`, `last_ms`, `repeats`, `channels`, and `sites` as before and after.

    Newer ones also have `replaced`, a count of values, and `layouts`.
    """

    number: int
    file: str
    finished_ms: int
    values: int
    summary: dict[str, Any]


def history(store: Store) -> list[Entry]:
    """Newest first."""
    rows = store.run(imports.select().where(imports.c.finished_ms.is_not(None)).order_by(imports.c.id.desc()))
    return [Entry(row.id, row.file, row.finished_ms, row.values_added, row.summary) for row in rows]


def mark_stale(store: Store, number: int) -> None:
    days = select(blocks.c.channel, blocks.c.day).where(blocks.c["import"] == number).distinct()
    store.run(stale.insert().from_select(["channel", "day"], days))
    changed(store)


def undoable(store: Store, number: int) -> Entry:
    entry = next((entry for entry in history(store) if entry.number == number), None)
    if entry is None:
        raise NotFound(f"there is no import {number}; `airquilt imports` lists them")
    if later := next((other for other in history(store) if number in other.summary["repeats"]), None):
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
        with store.writing() as sql:
            store.run(imports.update().filter_by(id=number).values(finished_ms=None))
            restore(store, number)
            store.run(jobs.delete().filter_by(kind="evaluate", state="done"))  # They judged what is now gone.
            mark_stale(store, number)
            query = (
                "DELETE FROM flags WHERE (day, channel) IN (SELECT day, channel FROM blocks WHERE import = ?)"
            )
            sql.execute(query, (number,))
            for before, after in entry.summary["sites"]:
                _restore_site(store, Site(**before), Site(**after))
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
    query = "DELETE FROM blocks WHERE id IN (SELECT id FROM blocks WHERE import = ? LIMIT ?)"
    for number, summary in store.run(select(*imports.c["id", "summary"]).filter_by(finished_ms=None)).all():
        more = True
        while more:
            with store.writing() as sql:
                more = bool(sql.execute(query, (number, BLOCKS_PER_COMMIT)).rowcount)
        if channels := summary.get("channels"):
            compact(store)
            for at in range(0, len(channels), BLOCKS_PER_COMMIT):
                with store.writing():
                    removed += _remove_empty(store, channels[at : at + BLOCKS_PER_COMMIT])
        with store.writing() as sql:
            sql.execute("DELETE FROM channels WHERE node IS NULL")
            sql.execute("DELETE FROM imports WHERE id = ?", (number,))
    return sorted(removed)


def _remove_empty(store: Store, channels: Sequence[int]) -> list[str]:
    """Remove the channels that only files fed, and the stations that then have none. Returns their names."""
    query = """SELECT id, node FROM channels c WHERE id IN (...) AND heard_ms IS NULL AND rank IS NULL
               AND node IS NOT NULL AND NOT EXISTS (SELECT 1 FROM blocks WHERE channel = c.id)"""
    empty = dict(store.for_rows(query, [*zip(channels)]))
    for (node,) in store.for_rows(
        "DELETE FROM chosen_channels WHERE channel IN (...) RETURNING node", [*zip(empty)]
    ):
        changed(store, node)
    store.delete("channels", [*empty])
    # A note or a verdict waits for the next import. A calibration was fitted to the readings that have gone.
    query = """SELECT name FROM nodes n WHERE id IN (...) AND source = 'file' AND note = ''
               AND NOT EXISTS (SELECT 1 FROM channels WHERE node = n.id)
               AND NOT EXISTS (SELECT 1 FROM verdicts WHERE node = n.id AND undone_ms IS NULL)"""
    names = [name for (name,) in store.for_rows(query, [*zip({*empty.values()})])]
    changes.delete_nodes(store, [network.get_node(store, name) for name in names])
    changed(store)
    return names
