"""What is wrong right now, each in a sentence with its evidence."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from airquilt.fleet import Member
from airquilt.settings import Settings
from airquilt.store import Store, alerts, health, hours, overlays, results
from airquilt.times import ALWAYS_MS, DAY_MS, FOREVER_MS, HOUR_MS, duration, local
from airquilt_agent.protocol.messages import BROKEN_STATES, CLOCK_ERROR_S

FRESH_MS = 6 * HOUR_MS  # What analysis finds in older data is shown, but not sent out.
FAULT_MS = 3 * HOUR_MS  # A shorter fault is flagged, but is not worth anyone's morning.
LINGERS_MS = 3 * HOUR_MS  # Bad air or unusual hours that come back sooner than this are the same alert.
GROWING_MS = 100_000  # Three heartbeats.
REFUSAL_LINGERS_MS = 10 * 60_000
CALIBRATION_LIFE_MS = 120 * DAY_MS  # Metal-oxide sensors have drifted badly after four months.
LOW_NODE_DISK_BYTES, LOW_DISK_BYTES = 50e6, 200e6
MANY_NODES = 4
FAILING_ATTEMPTS = 5

Episode = dict[str, Any]
Standing = dict[tuple[str, str], alerts.Alert]  # The open alerts, by cause and node.


@dataclass(frozen=True)
class Condition:
    """`evidence` says what to chart, where there is something. One that is not `fresh` is never sent out."""

    cause: str
    node: str
    message: str
    start_ms: int
    evidence: dict[str, Any] = field(default_factory=dict)
    fresh: bool = True


def _margin(standing: Standing, cause: str, node: str) -> int:
    """An open alert closes only well clear of its limit, so that a figure that hovers there is told once."""
    return 2 if (cause, node) in standing else 1


def silences(
    members: list[Member], settings: Settings, standing: Standing, now_ms: int
) -> Iterator[Condition]:
    """When most of the network falls silent together, the nodes are not at fault, and it is one alert."""
    already = {node for cause, node in standing if cause == "silent"}
    expected = [member for member in members if member.state in ("online", "silent")]
    silent = {member.node.name: member.heard_ms or 0 for member in expected if member.state == "silent"}
    # Heartbeats are out of step, so nodes that were cut off together turn silent over a minute.
    quiet_ms = now_ms - 30_000 * settings.silent_minutes
    others = [member.heard_ms or 0 for member in expected if member.node.name not in already]
    quiet = [heard_ms for heard_ms in others if heard_ms <= quiet_ms]
    if silent.keys() - already and len(quiet) >= max(MANY_NODES, len(others) / 2):
        since_ms = max(quiet)
        message = (
            f"{len(quiet)} of {len(expected)} nodes have been silent since {local(since_ms, settings.timezone)} "
            "or earlier. Check that the broker can be reached from outside."
        )
        yield Condition("outage", "", message, since_ms)
        silent = {name: heard_ms for name, heard_ms in silent.items() if name in already}
    for name, heard_ms in silent.items():
        message = f"Silent since {local(heard_ms, settings.timezone)}. Check its power and its network."
        yield Condition("silent", name, message, heard_ms)


def node_troubles(members: list[Member], standing: Standing, now_ms: int) -> Iterator[Condition]:
    """What nodes in service say of themselves. A silent one says nothing new, so its troubles stand."""
    for member in members:
        if not member.pulse or not member.in_service:
            continue
        pulse, name, said = member.pulse, member.node.name, member.pulse.health
        if pulse.heard_ms - pulse.growing_ms >= GROWING_MS:
            message = f"Its backlog has grown to {said['backlog']:,} readings. Heartbeats arrive, but batches do not."
            yield Condition("backlog", name, message, pulse.growing_ms)
        if abs(error_s := said["clock_error_s"] or 0) > CLOCK_ERROR_S / _margin(standing, "clock", name):
            message = (
                f"Its clock is {duration(1000 * error_s)} {'ahead' if error_s > 0 else 'behind'}. Readings are "
                "dated by the coordinator's, but those of a boot that never connects will stay undated."
            )
            yield Condition("clock", name, message, pulse.heard_ms)
        broken = [board for board in said["boards"] if board["state"] in BROKEN_STATES]
        if broken:
            message = " ".join(f"Board {board['channel']}: {board['problem']}." for board in broken)
            yield Condition("board", name, message, pulse.heard_ms)
        storage = [
            said["cache_problem"],
            f"it has dropped {said['dropped']:,} readings that had no receipt"
            * (now_ms - pulse.dropped_ms < DAY_MS),
            "its disk is nearly full"
            * (said["free_bytes"] < LOW_NODE_DISK_BYTES * _margin(standing, "storage", name)),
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
        problems[trouble.node].append(
            f"Part of a batch could not be read, and was set aside: {trouble.reason}."
        )
    for name, sentences in problems.items():
        yield Condition("refused", name, " ".join(sentences), now_ms)


def coordinator_troubles(store: Store, standing: Standing, now_ms: int) -> Iterator[Condition]:
    if (cycle := results.load(store, "cycle")) and cycle.body["error"]:
        yield Condition("analysis", "", f"The analysis cycle failed: {cycle.body['error']}", cycle.made_ms)
    if shutil.disk_usage(store.folder).free < LOW_DISK_BYTES * _margin(standing, "storage", ""):
        message = "The coordinator's disk is nearly full. Once it is, nodes keep their readings until there is room."
        yield Condition("storage", "", message, now_ms)
    failing = [
        target for target, attempts in alerts.notice_targets(store).items() if attempts >= FAILING_ATTEMPTS
    ]
    if services := sorted({target.partition(":")[0] for target in failing}):
        message = f"Alerts cannot be sent by {', '.join(services)}. They are kept, and tried again."
        yield Condition("notify", "", message, now_ms, fresh=False)


def sensor_faults(
    store: Store, members: list[Member], standing: Standing, now_ms: int
) -> Iterator[Condition]:
    if not (found := results.load(store, "faults")):
        return
    serving = {member.node.name for member in members if member.in_service}
    is_shared = _shared_among(found.body["episodes"])
    of_node = defaultdict(list)
    for e in found.body["episodes"]:
        if e["node"] in serving and e["ongoing"] and e["end_ms"] - e["start_ms"] >= FAULT_MS:
            of_node["" if is_shared(e) and ("fault", e["node"]) not in standing else e["node"]].append(e)
    for name, episodes in of_node.items():
        start_ms, end_ms = min(e["start_ms"] for e in episodes), max(e["end_ms"] for e in episodes)
        evidence = {
            "quantities": list(dict.fromkeys(quantity for e in episodes for quantity in e["quantities"])),
            "kinds": list(dict.fromkeys(e["kind"] for e in episodes)),
            "end_ms": end_ms,
        }
        if name:
            message = " ".join(episode["evidence"].rstrip(".") + "." for episode in episodes)
        else:
            evidence["node"] = episodes[0]["node"]
            message = (
                f"Impossible {' and '.join(evidence['quantities'])} began at several nodes together, and goes on "
                f"at {len({e['node'] for e in episodes})}; `airquilt faults` lists them. "
                f"At {episodes[0]['node']}: {episodes[0]['evidence']}."
            )
        cause = "fault" if name else "widespread"
        yield Condition(cause, name, message, start_ms, evidence, fresh=now_ms - end_ms < FRESH_MS)


def _shared_among(episodes: list[Episode]) -> Callable[[Episode], bool]:
    """Impossible values that begin at many nodes together have one cause, as when fog wets humidity sensors."""
    began = defaultdict(set)
    for e in episodes:
        if e["kind"] == "impossible":
            for start_ms in range(e["start_ms"] - FAULT_MS, e["start_ms"] + FAULT_MS + 1, HOUR_MS):
                began[e["kind"], e["quantities"][0], start_ms].add(e["node"])
    return lambda e: len(began[e["kind"], e["quantities"][0], e["start_ms"]]) >= MANY_NODES


def old_calibrations(
    store: Store, members: list[Member], settings: Settings, now_ms: int
) -> Iterator[Condition]:
    """Age counts up to a node's newest data, which for a station known only from files may be long past."""
    live = {member.node.name for member in members if member.node.key}
    retired = {member.node.name for member in members if not member.in_service}
    analysed_ms = found.body["hour_ms"] if (found := results.load(store, "faults")) else 0
    old = defaultdict(list)
    for calibration in {(c.node, c.quantity): c for c in overlays.calibrations(store)}.values():
        newest_ms = now_ms if calibration.node in live else analysed_ms
        if calibration.fitted_ms is not None and newest_ms - calibration.fitted_ms > CALIBRATION_LIFE_MS:
            old[calibration.node].append((calibration.fitted_ms, calibration.quantity))
    for name in sorted(old.keys() - retired):
        fits = old[name]
        message = (
            f"Its calibration of {', '.join(quantity for _, quantity in fits)} rests on a co-location that ended on "
            f"{local(min(fits)[0], settings.timezone)}. Sensors drift; put it beside a reference again."
        )
        fresh = name in live or now_ms - analysed_ms < FRESH_MS
        yield Condition("calibration", name, message, min(fits)[0] + CALIBRATION_LIFE_MS, fresh=fresh)


def bad_air(store: Store, settings: Settings, standing: Standing, now_ms: int) -> Iterator[Condition]:
    """Smog is everywhere at once, so it is one alert."""
    found = results.load(store, "sites")
    if not found or found.body["standard"] != settings.standard or settings.aqi_alert.casefold() == "off":
        return
    sites = [site for site in found.body["deployments"].values() if not site["indoor"]]
    if bad := [site for site in sites if settings.aqi.category(site["aqi"]) > settings.alert_above]:
        worst, hour_ms = max(bad, key=lambda site: site["aqi"]), found.body["hour_ms"]
        message = (
            f"The air is worse than {settings.aqi.categories[settings.alert_above].name} at {len(bad)} of "
            f"{len(sites)} sites. The worst is {worst['site']}, with AQI {worst['aqi']} ({worst['category']})"
            f"{worst['dominant'] and ' from '}{worst['dominant']}."
        )
        evidence = {
            "node": worst["node"],
            "quantities": worst["dominant"].split("+"),
            "end_ms": hour_ms + HOUR_MS,
        }
        yield Condition("aqi", "", message, hour_ms, evidence, fresh=now_ms - hour_ms < FRESH_MS)
    elif (alert := standing.get(("aqi", ""))) and 0 < (
        found.body["hour_ms"] + HOUR_MS - alert.evidence["end_ms"]
    ) < LINGERS_MS:
        yield Condition("aqi", "", alert.message, alert.start_ms, alert.evidence, fresh=False)


def unusual_events(store: Store, settings: Settings, now_ms: int) -> tuple[int, list[tuple[Condition, bool]]]:
    """When the recent weeks begin, and each run of unusual hours in them with whether it is still going on."""
    if not (found := results.load(store, "patterns hosvd")):
        return FOREVER_MS if hours.span(store) else ALWAYS_MS, []
    events = []
    for event in found.body["events"]:
        shares = [
            ", ".join(f"{name} ({share:.0%})" for name, share in list(event[key].items())[:3])
            for key in ("quantities", "sites")
        ]
        message = (
            f"{event['hours']} unusual {'hour' if event['hours'] == 1 else 'hours'} from "
            f"{local(event['start_ms'], settings.timezone)}, mostly in {shares[0]}, at {shares[1]}."
        )
        evidence = {
            "quantities": list(event["quantities"]),
            "sites": list(event["sites"]),
            "end_ms": event["end_ms"],
        }
        fresh = now_ms - event["end_ms"] < FRESH_MS
        ongoing = event is found.body["events"][-1] and found.body["hour_ms"] - event["end_ms"] < LINGERS_MS
        events.append((Condition("event", "", message, event["start_ms"], evidence, fresh), ongoing))
    return found.body["first_ms"], events
