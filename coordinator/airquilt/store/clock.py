"""Keeps the record of each machine's clock, and takes back the times that a wrong one has stored."""

import logging
import socket
from collections.abc import Callable

import msgspec
from sqlalchemy import (
    case,
    func,
    select,
    update,
)

from airquilt.core import timekeeping, times
from airquilt.core.timekeeping import TOLERANCE_MS, Moment, Record, Witness
from airquilt.core.times import FOREVER_MS, HOUR_MS
from airquilt.store import activity, arrivals
from airquilt.store.database import Store
from airquilt.store.schema.access import tokens
from airquilt.store.schema.alerts import alerts
from airquilt.store.schema.delivery import clones, heartbeats, refusals, set_aside
from airquilt.store.schema.devices import device_brokers, devices
from airquilt.store.schema.network import channels, nodes
from airquilt.store.schema.readings import damaged, imports
from airquilt.store.schema.results import advice, results
from airquilt.store.schema.running import jobs, settings
from airquilt.store.staleness import changed
from airquilt_agent.protocol import machine

log = logging.getLogger(__name__)

SAVE_EVERY_MS = 30_000
GONE_MS = 2 * HOUR_MS  # With no agents, a store is used only once an hour.
PREFIX = "clock of "
# Columns that hold the time at which they were written, and that would do harm if they stayed in the future.
STAMPS = (
    *heartbeats.c["heard_ms", "started_ms", "growing_ms", "dropped_ms"],
    *channels.c["heard_ms", "latest_ms"],
    *clones.c["start_ms", "end_ms"],
    *alerts.c["start_ms", "opened_ms", "updated_ms", "closed_ms", "acknowledged_ms"],
    devices.c.heard_ms,
    device_brokers.c.since_ms,
    refusals.c.last_ms,
    set_aside.c.heard_ms,
    damaged.c.found_ms,
    results.c.made_ms,
    advice.c.made_ms,
    jobs.c.updated_ms,
)
# What tells when a store was last in use, until it has a record of this machine's clock.
LAST_USE = (heartbeats.c.heard_ms, results.c.made_ms, imports.c.started_ms, nodes.c.added_ms)

_RECORD = msgspec.json.Decoder(Record)

WallClock = Callable[[], int]


def moment(wall: WallClock | None = None) -> Moment:
    return Moment((wall or times.now_ms)(), machine.uptime_ms(), machine.boot_id(), machine.is_synchronised())


def look(store: Store) -> Record:
    """Judge this machine's clock, and write nothing."""
    return _judge(store, {}, None)[1]


def check(store: Store, heard: dict[int, Witness] | None = None, wall: WallClock | None = None) -> Record:
    """Judge this machine's clock, and remember it. Whatever dates or deletes calls this first."""
    before, record = _judge(store, heard or {}, wall)
    if before and not _is_news(before, record):
        return record
    with store.writing():
        before, record = _judge(store, heard or {}, wall)  # The wait for the lock may have been long.
        _save(store, record, first=before is None)
    if record.doubt and not (before and before.doubt):
        log.warning("the clock is in doubt, as %s; see `airquilt clock`", record.doubt)
    elif before and before.doubt and not record.doubt:
        log.info("the clock is believed again")
    return record


def accept(store: Store) -> None:
    """Take this machine's time as right. A doubt of another machine comes back if that one still runs."""
    with store.writing():
        store.run(settings.delete().where(settings.c.name.in_(PREFIX + name for name in other_doubts(store))))
        _save(store, timekeeping.accepted(look(store)), first=False)
        activity.note(store, "Accepted the time of the coordinator's clock as right.")


def other_doubts(store: Store) -> dict[str, str]:
    """By the name of each other machine whose clock is in doubt, why. One that has gone is left out."""
    query = select(settings).where(settings.c.name.startswith(PREFIX), settings.c.name != _name(store))
    return {
        name.removeprefix(PREFIX): record.doubt
        for name, text in store.run(query).all()
        if (record := _decoded(text))
        and record.doubt
        and _last_use_ms(store) - record.store_used_ms < GONE_MS
    }


def _name(store: Store) -> str:
    """Only PostgreSQL is shared between machines."""
    return PREFIX + (socket.gethostname() if store.writes_in_parallel else "the coordinator")


def _decoded(text: str | None) -> Record | None:
    try:
        return _RECORD.decode(text) if text else None
    except msgspec.DecodeError:  # It is made anew, so that damage to it cannot stop ingest.
        return None


def _judge(store: Store, heard: dict[int, Witness], wall: WallClock | None) -> tuple[Record | None, Record]:
    before, now = _decoded(store.get_json(_name(store))), moment(wall)
    record = before or _first_record(store, now)
    return before, timekeeping.judged(record, now, heard, has_agents=arrivals.any_heard(store))


def _last_use_ms(store: Store) -> int:
    return max(store.scalar(select(func.max(column))) or 0 for column in LAST_USE)


def _first_record(store: Store, now: Moment) -> Record:
    used_ms = _last_use_ms(store)
    if not used_ms or -TOLERANCE_MS < now.wall_ms - used_ms < timekeeping.BREAK_MS:
        return Record(now, now, now.wall_ms)
    past = Moment(used_ms, 0, "unknown", synchronised=False)
    return Record(past, past, used_ms)


def _is_news(before: Record, after: Record) -> bool:
    return (
        (before.doubt, before.confirmed, before.checked.boot)
        != (after.doubt, after.confirmed, after.checked.boot)
        or abs(after.checked.wall_ms - before.checked.wall_ms) > SAVE_EVERY_MS
        or not timekeeping.agrees(before.checked.offset_ms, after.checked)
    )


def _save(store: Store, record: Record, *, first: bool) -> None:
    now_ms = record.checked.wall_ms
    if not record.doubt and (first or record.highest_ms > now_ms + TOLERANCE_MS):
        _take_back(store, now_ms, record.highest_ms - now_ms)
        record.highest_ms = now_ms
    record.store_used_ms = _last_use_ms(store) if record.doubt else 0
    store.put(_name(store), msgspec.to_builtins(record))


def _take_back(store: Store, now_ms: int, back_ms: int) -> None:
    """The clock has come back by `back_ms`, so what it stored meanwhile comes back with it."""
    future_ms = now_ms + TOLERANCE_MS
    for stamp in STAMPS:
        earlier = case((stamp < now_ms + back_ms, stamp - back_ms), else_=now_ms)
        store.run(update(stamp.table).where(stamp > future_ms, stamp < FOREVER_MS).values({stamp: earlier}))
    made_ms, expires_ms = tokens.c["made_ms", "expires_ms"]
    expiry = case((expires_ms < FOREVER_MS, expires_ms - made_ms + now_ms), else_=expires_ms)
    store.run(tokens.update().where(made_ms > future_ms).values(made_ms=now_ms, expires_ms=expiry))
    if back_ms > TOLERANCE_MS:
        # A snooze has no start, so it is taken to be of whichever time it is nearer to.
        until_ms = alerts.c.snoozed_ms
        store.run(
            alerts.update().where(until_ms > now_ms + back_ms // 2).values(snoozed_ms=until_ms - back_ms)
        )
        changed(store)  # The next cycle examines the recent weeks anew.
