"""What is wrong with nodes, delivery and the coordinator."""

import shutil
from collections import defaultdict
from collections.abc import Iterator

from airquilt.core.times import DAY_MS, FOREVER_MS, duration, iso, local
from airquilt.services.alerts.conditions import MANY_NODES, Condition, Standing
from airquilt.services.alerts.destinations import way_to
from airquilt.services.devices.alerts import broker_troubles, failed_sensors, silence_remedies
from airquilt.services.nodes.members import Member
from airquilt.store import Store, alerts, clock, health, results
from airquilt.store.results import CycleReport
from airquilt.store.settings import Settings
from airquilt.store.vitals import failing_jobs
from airquilt_agent.protocol.messages import BROKEN_STATES, CLOCK_ERROR_S

GROWING_MS = 100_000  # Three heartbeats.
REFUSAL_LINGERS_MS = 10 * 60_000
LOW_NODE_DISK_BYTES, LOW_DISK_BYTES = 50e6, 200e6
FAILING_ATTEMPTS = 5
CUTTING_OFF = ("outage", "time", "process")  # Causes that silence nodes through no fault of theirs.
_DAMAGE_SENTENCES = {
    "node": "A stored block of its readings of {days} was damaged, and is set aside. The node is asked for "
    "them again; if it no longer has them, export them from a backup and import that.",
    "fetched": "A stored block of its readings of {days} was damaged, and is set aside. The coordinator has "
    "fetched {fetched:,} readings from the node again.",
    "file": "A stored block of its readings of {days} was damaged, and is set aside. Import {file} again.",
    "readings": "Its hourly values of {days} were damaged, and have been worked out again.",
}


def _margin(standing: Standing, cause: str, node: str) -> int:
    """An open alert closes only well clear of its limit, so that a figure that hovers there is told once."""
    return 2 if (cause, node) in standing else 1


def silences(
    store: Store, members: list[Member], settings: Settings, standing: Standing, now_ms: int
) -> Iterator[Condition]:
    """When most of the network falls silent together, the nodes are not at fault, and it is one alert."""
    already = {node for cause, node in standing if cause == "silent"}
    expected = [
        member
        for member in members
        if member.state in ("online", "silent")
        and member.node.source != "feed"  # A feed that is down is one alert of its own.
        and (member.audible_ms < now_ms - member.patience_ms or member.node.name in already)
    ]
    silent = {member.node.name: member.heard_ms or 0 for member in expected if member.state == "silent"}
    remedies = silence_remedies(store) if silent else {}
    # Heartbeats are out of step, so nodes that were cut off together turn silent over a minute.
    others = [(m.heard_ms or 0, m.patience_ms) for m in expected if m.node.name not in already]
    quiet = [heard_ms for heard_ms, patience_ms in others if heard_ms <= now_ms - patience_ms / 2]
    if silent.keys() - already and len(quiet) >= max(MANY_NODES, len(others) / 2):
        since_ms = max(quiet)
        message = (
            f"{len(quiet)} of {len(expected)} nodes have been silent since {local(since_ms, settings.timezone)} "
            "or earlier. Check that the broker can be reached from outside."
        )
        message += next((remedies[name] for name in silent if name in remedies), "")
        yield Condition("outage", "", message, since_ms)
        silent = {name: heard_ms for name, heard_ms in silent.items() if name in already}
    for name, heard_ms in silent.items():
        message = f"Silent since {local(heard_ms, settings.timezone)}. Check its power and its network."
        yield Condition("silent", name, message + remedies.get(name, ""), heard_ms)


def node_troubles(members: list[Member], standing: Standing, now_ms: int) -> Iterator[Condition]:
    """Yield what the nodes in service say of themselves. A silent one says nothing new, so its troubles stand."""
    for member in members:
        if not member.pulse or not member.in_service:
            continue
        pulse, name, said = member.pulse, member.node.name, member.pulse.health
        if pulse.heard_ms - pulse.growing_ms >= GROWING_MS:
            message = (
                f"Its backlog has grown to {said.backlog:,} readings. Heartbeats arrive, but batches do not."
            )
            yield Condition("backlog", name, message, pulse.growing_ms)
        if abs(error_s := said.clock_error_s or 0) > CLOCK_ERROR_S / _margin(standing, "clock", name):
            message = (
                f"Its clock is {duration(1000 * error_s)} {'ahead' if error_s > 0 else 'behind'}. Readings are "
                "dated by the coordinator's, but those of a boot that never connects will stay undated."
            )
            yield Condition("clock", name, message, pulse.heard_ms)
        broken = [board for board in said.boards if board.state in BROKEN_STATES]
        if broken:
            message = " ".join(f"Board {board.channel}: {board.problem}." for board in broken)
            yield Condition("board", name, message, pulse.heard_ms)
        storage = [
            said.cache_problem,
            f"it has dropped {said.dropped:,} readings that had no receipt"
            * (now_ms - pulse.dropped_ms < DAY_MS),
            "its disk is nearly full"
            * (said.free_bytes < LOW_NODE_DISK_BYTES * _margin(standing, "storage", name)),
        ]
        if any(storage):
            yield Condition("storage", name, f"Storage: {'; '.join(filter(None, storage))}.", pulse.heard_ms)


def delivery_troubles(
    store: Store, members: list[Member], settings: Settings, now_ms: int
) -> Iterator[Condition]:
    names = {member.node.id: member.node.name for member in members}
    for node, start_ms, end_ms in health.clone_periods(store):
        if end_ms == FOREVER_MS:
            message = (
                f"Two agents have run as this node since {local(start_ms, settings.timezone)}, as a copied card "
                "does. Their readings are kept, but left out of analysis. Enrol the copy as a node of its own, "
                "then run `airquilt node resolve`."
            )
            yield Condition("clone", names[node], message, start_ms)
    problems: defaultdict[str, list[str]] = defaultdict(list)
    for trouble in health.refusals(store, since_ms=now_ms - REFUSAL_LINGERS_MS):
        problems[trouble.node].append(f"Messages are refused: {trouble.reason}.")
    for trouble in health.set_aside(store, since_ms=now_ms - DAY_MS):
        problems[trouble.node].append(f"A message could not all be read, and is kept: {trouble.reason}.")
    for name, sentences in problems.items():
        yield Condition("refused", name, " ".join(sentences), now_ms)
    yield from _damage(store, now_ms)
    yield from failed_sensors(members, settings)
    yield from broker_troubles(store, now_ms)


def _damage(store: Store, now_ms: int) -> Iterator[Condition]:
    """Damage is shown for a day, or for a week where the operator may have something to do."""
    sentences: defaultdict[str, list[str]] = defaultdict(list)
    for found in health.damage(store, since_ms=now_ms - 7 * DAY_MS):
        if (found.fetched or found.source == "readings") and found.found_ms < now_ms - DAY_MS:
            continue
        days = " to ".join(dict.fromkeys(iso(day * DAY_MS)[:10] for day in (found.first_day, found.last_day)))
        sentence = _DAMAGE_SENTENCES["fetched" if found.fetched else found.source]
        sentences[found.node].append(sentence.format(days=f"{days} (UTC)", **found._asdict()))
    for name, said in sentences.items():
        yield Condition("damage", name, " ".join([*said, "Check the coordinator's disk."]), now_ms)


def nodes_were_cut_off(store: Store, standing: Standing, found: list[Condition], *, since_ms: int) -> bool:
    causes = {cause for cause, _ in standing} | {condition.cause for condition in found}
    return any(
        cause in causes or alerts.closed_alerts(store, since_ms=since_ms, limit=1, cause=cause)
        for cause in CUTTING_OFF
    )


def wrong_clock(store: Store) -> Condition | None:
    if not (record := clock.check(store)).doubt:
        return None
    message = (
        f"The coordinator's clock is in doubt: {record.doubt}. Readings wait on their nodes, nothing is deleted, "
        "and analysis and other alerts are paused. Set its clock or, if that is right, see `airquilt clock`."
    )
    return Condition("time", "", message, record.checked.wall_ms)


def coordinator_troubles(store: Store, standing: Standing, now_ms: int) -> Iterator[Condition]:
    if doubts := clock.other_doubts(store):
        message = " ".join(f"The clock of {machine} is in doubt: {why}." for machine, why in doubts.items())
        message += " It stores no readings. Set its clock or, if that is right, see `airquilt clock` there."
        yield Condition("time", "", message, now_ms)
    if jobs := failing_jobs(store.folder):
        message = (
            f"The coordinator's {' and '.join(jobs)} process is hung or keeps ending. It is started again, and "
            "nodes keep their readings meanwhile. If this lasts, the log of `airquilt serve` says why."
        )
        yield Condition("process", "", message, now_ms)
    if (cycle := results.load(store, CycleReport)) and cycle.error:
        yield Condition("analysis", "", f"The analysis cycle failed: {cycle.error}", cycle.ended_ms)
    if shutil.disk_usage(store.folder).free < LOW_DISK_BYTES * _margin(standing, "storage", ""):
        message = "The coordinator's disk is nearly full. Once it is, nodes keep their readings until there is room."
        yield Condition("storage", "", message, now_ms)
    failing = [
        target for target, attempts in alerts.notice_targets(store).items() if attempts >= FAILING_ATTEMPTS
    ]
    if ways := sorted({way_to(store, target) for target in failing}):
        message = f"Alerts cannot be sent {', or '.join(ways)}. They are kept, and tried again."
        yield Condition("notify", "", message, now_ms, fresh=False)
