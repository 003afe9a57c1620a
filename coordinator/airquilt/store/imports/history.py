"""The imports that have been made, and how one is taken back."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from airquilt.store import changes, network
from airquilt.store.compaction import compact
from airquilt.store.database import Store
from airquilt.store.network import NotFound, Site
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError

BLOCKS_PER_COMMIT = 500


class Entry(NamedTuple):
    """`summary` has `stations`, `first_ms`, `last_ms`, `repeats`, `channels`, and `sites` as before and after."""

    number: int
    file: str
    finished_ms: int
    values: int
    summary: dict[str, Any]


def history(store: Store) -> list[Entry]:
    """Newest first."""
    query = """SELECT id, file, finished_ms, values_added, summary FROM imports
               WHERE finished_ms IS NOT NULL ORDER BY id DESC"""
    return [Entry._make((*row[:4], json.loads(row[4]))) for row in store.sql.execute(query).fetchall()]


def mark_stale(store: Store, number: int) -> None:
    query = "INSERT INTO stale (channel, day) SELECT DISTINCT channel, day FROM blocks WHERE import = ?"
    store.sql.execute(query, (number,))
    changed(store)


def undoable(store: Store, number: int) -> Entry:
    entry = next((entry for entry in history(store) if entry.number == number), None)
    if entry is None:
        raise NotFound(f"there is no import {number}; `airquilt imports` lists them")
    if later := next((other for other in history(store) if number in other.summary["repeats"]), None):
        raise InputError(
            f"import {later.number} ({later.file}) repeats values of import {number}, and would lose them; "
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
            sql.execute("UPDATE imports SET finished_ms = NULL WHERE id = ?", (number,))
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
    for number, summary in store.sql.execute(
        "SELECT id, summary FROM imports WHERE finished_ms IS NULL"
    ).fetchall():
        more = True
        while more:
            with store.writing() as sql:
                more = bool(sql.execute(query, (number, BLOCKS_PER_COMMIT)).rowcount)
        if channels := json.loads(summary).get("channels"):
            compact(store)
            for at in range(0, len(channels), BLOCKS_PER_COMMIT):
                with store.writing():
                    removed += [_remove_if_empty(store, one) for one in channels[at : at + BLOCKS_PER_COMMIT]]
                    changed(store)
        with store.writing() as sql:
            sql.execute("DELETE FROM channels WHERE node IS NULL")
            sql.execute("DELETE FROM imports WHERE id = ?", (number,))
    return sorted(filter(None, removed))


def _remove_if_empty(store: Store, channel: int) -> str:
    """Remove a channel that only files fed, and a station that then has none. Returns that station's name."""
    sql = store.sql
    query = """SELECT n.id, n.name, n.address FROM channels c JOIN nodes n ON n.id = c.node
               WHERE c.id = ? AND c.heard_ms IS NULL AND c.rank IS NULL
               AND NOT EXISTS (SELECT 1 FROM blocks WHERE channel = c.id)"""
    if not (found := sql.execute(query, (channel,)).fetchone()):
        return ""
    node, name, address = found
    if sql.execute("DELETE FROM chosen_channels WHERE channel = ?", (channel,)).rowcount:
        changed(store, node)
    sql.execute("DELETE FROM channels WHERE id = ?", (channel,))
    if address is not None or sql.execute("SELECT 1 FROM channels WHERE node = ?", (node,)).fetchone():
        return ""
    query = """SELECT 1 FROM nodes WHERE id = ?1 AND note <> ''
               UNION ALL SELECT 1 FROM verdicts WHERE node = ?1 AND undone_ms IS NULL
               UNION ALL SELECT 1 FROM calibrations WHERE node = ?1 AND undone_ms IS NULL"""
    if sql.execute(query, (node,)).fetchall():  # The operator's own work waits for the next import.
        return ""
    deployments = sql.execute("DELETE FROM deployments WHERE node = ? RETURNING id, site", (node,)).fetchall()
    for deployment, site in deployments:
        sql.execute("DELETE FROM flags WHERE deployment = ?", (deployment,))
        query = (
            "DELETE FROM sites WHERE id = ? AND NOT EXISTS (SELECT 1 FROM deployments WHERE site = sites.id)"
        )
        sql.execute(query, (site,))
    for table in ("verdicts", "calibrations"):
        sql.execute(f"DELETE FROM {table} WHERE node = ?", (node,))
    sql.execute("DELETE FROM nodes WHERE id = ?", (node,))
    changes.forget(store, name)
    return str(name)
