"""What analysis has found in the readings: faulty sensors, bad air and unusual hours."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from airquilt.analysis.faults.findings import UNCONFIRMED
from airquilt.core.basis import Basis
from airquilt.core.times import ALWAYS_MS, DAY_MS, FOREVER_MS, HOUR_MS, local
from airquilt.formats.wording import count, listed, name_of
from airquilt.quality import verdicts
from airquilt.quality.verdicts import Episode, Faults
from airquilt.services.alerts.conditions import (
    FRESH_MS,
    LINGERS_MS,
    MANY_NODES,
    Condition,
    Standing,
    lingering,
)
from airquilt.services.nodes.fleet import current_indices
from airquilt.services.nodes.members import Member
from airquilt.services.results import Patterns, SiteIndex, SiteIndices
from airquilt.store import Store, hours, overlays, results
from airquilt.store.alerts import Evidence
from airquilt.store.settings import Settings

FAULT_MS = 3 * HOUR_MS  # A shorter fault is flagged, but is not worth anyone's morning.
CALIBRATION_LIFE_MS = 120 * DAY_MS  # Metal-oxide sensors have drifted badly after four months.


def faults_and_doubts(
    store: Store, members: list[Member], settings: Settings, standing: Standing, now_ms: int
) -> Iterator[Condition]:
    """Each node gets one alert for its faults, and one question about its unconfirmed values.

    The question is asked at once where those values make the air bad enough to warn of.
    """
    serving, episodes = {m.node.name for m in members if m.in_service}, verdicts.episodes(store)
    is_shared = _shared_among(episodes)
    urgent = {site.node for site in _bad_sites(store, settings)[0] if site.unconfirmed}
    urgent |= {node for cause, node in standing if cause == UNCONFIRMED}
    of_alert = defaultdict(list)
    for e in episodes:
        if e.node not in serving or not e.ongoing or e.answer:
            continue
        if e.kind == UNCONFIRMED:
            if e.hours * HOUR_MS >= FAULT_MS or e.node in urgent:
                of_alert[UNCONFIRMED, e.node].append(e)
        elif e.end_ms - e.start_ms >= FAULT_MS:
            widespread = is_shared(e) and ("fault", e.node) not in standing
            of_alert[("widespread", "") if widespread else ("fault", e.node)].append(e)
    for (cause, name), own in sorted(of_alert.items(), key=lambda item: item[0][0] == UNCONFIRMED):
        yield _of_episodes(cause, name, own, now_ms)


def _of_episodes(cause: str, name: str, episodes: list[Episode], now_ms: int) -> Condition:
    evidence: Evidence = {
        "quantities": list(dict.fromkeys(quantity for e in episodes for quantity in e.quantities)),
        "kinds": list(dict.fromkeys(e.kind for e in episodes)),
        "end_ms": max(e.end_ms for e in episodes),
    }
    message = " ".join(episode.evidence.rstrip(".") + "." for episode in episodes)
    if cause == UNCONFIRMED:
        evidence["clues"] = [clue for e in episodes for clue in e.clues]
        message += (
            " Is it a local event or a fault? Until you say, the values stay in use, marked as unconfirmed."
        )
    elif not name:
        evidence["node"] = episodes[0].node
        message = (
            f"Impossible {' and '.join(evidence['quantities'])} began at several nodes together, and goes on "
            f"at {len({e.node for e in episodes})}; `airquilt faults` lists them. "
            f"At {episodes[0].node}: {episodes[0].evidence}."
        )
    start_ms, fresh = min(e.start_ms for e in episodes), now_ms - evidence["end_ms"] < FRESH_MS
    return Condition(cause, name, message, start_ms, evidence, fresh)


def _shared_among(episodes: list[Episode]) -> Callable[[Episode], bool]:
    """Impossible values that begin at many nodes together have one cause, as when fog wets humidity sensors."""
    began = defaultdict(set)
    for e in episodes:
        if e.kind == "impossible":
            for start_ms in range(e.start_ms - FAULT_MS, e.start_ms + FAULT_MS + 1, HOUR_MS):
                began[e.kind, e.quantities[0], start_ms].add(e.node)
    return lambda e: len(began[e.kind, e.quantities[0], e.start_ms]) >= MANY_NODES


def old_calibrations(
    store: Store, members: list[Member], settings: Settings, now_ms: int
) -> Iterator[Condition]:
    """Age counts up to a node's newest data, which for a station known only from files may be long past."""
    live = {member.node.name for member in members if member.node.key}
    retired = {member.node.name for member in members if not member.in_service}
    analysed_ms = found.hour_ms if (found := results.load(store, Faults)) else 0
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


def _bad_sites(store: Store, settings: Settings) -> tuple[list[SiteIndex], int, int | None]:
    """Return the outdoor sites with air to warn of, how many there are in all, and the hour, if it is known."""
    if not (found := current_indices(store)) or settings.aqi_alert.casefold() == "off":
        return [], 0, None
    sites = [site for site in found.deployments.values() if not site.indoor]
    bad = [site for site in sites if settings.aqi.category(site.aqi) > settings.alert_above]
    return bad, len(sites), found.hour_ms


def bad_air(store: Store, settings: Settings, standing: Standing, now_ms: int) -> Iterator[Condition]:
    """Smog is everywhere at once, so it is one alert."""
    bad, among, hour_ms = _bad_sites(store, settings)
    if hour_ms is None:
        # After a change of standard, the alert waits for the next cycle.
        if (
            (alert := standing.get(("aqi", "")))
            and settings.aqi_alert.casefold() != "off"
            and results.variants(store, SiteIndices)
        ):
            yield Condition("aqi", "", alert.message, alert.start_ms, alert.evidence, fresh=False)
        return
    if bad:
        worst = max(bad, key=lambda site: site.aqi)
        message = (
            f"The air is worse than {settings.aqi.categories[settings.alert_above].name} at {len(bad)} of "
            f"{among} sites. The worst is {worst.site}, with AQI {worst.aqi} ({worst.category})"
            f"{worst.dominant and ' from '}{listed([name_of(each) for each in worst.dominant.split('+')])}."
            f"{' That reading is unconfirmed.' if worst.unconfirmed else ''}"
            f"{' That sensor is uncorrected.' if worst.basis == Basis.UNCORRECTED.word else ''}"
        )
        evidence = Evidence(node=worst.node, quantities=worst.dominant.split("+"), end_ms=hour_ms + HOUR_MS)
        yield Condition("aqi", "", message, hour_ms, evidence, fresh=now_ms - hour_ms < FRESH_MS)
    else:
        yield from lingering(standing, "aqi", hour_ms + HOUR_MS)


def unusual_events(store: Store, settings: Settings, now_ms: int) -> tuple[int, list[tuple[Condition, bool]]]:
    """Return when the recent weeks begin, and each run of unusual hours with whether it is still going on."""
    if not (found := results.load(store, Patterns, "hosvd")):
        return FOREVER_MS if hours.span(store) else ALWAYS_MS, []
    events = []
    # Smog has the AQI's alert.
    unusual = sorted((e for e in found.events if e.statistic != "level"), key=lambda e: e.start_ms)
    for event in unusual:
        shares = [
            ", ".join(f"{named(name)} ({share:.0%})" for name, share in list(each.items())[:3])
            for each, named in ((event.quantities, name_of), (event.sites, str))
        ]
        message = (
            f"{count(event.hours, 'unusual hour')} from "
            f"{local(event.start_ms, settings.timezone)}, mostly in {shares[0]}, at {shares[1]}."
        )
        evidence = Evidence(quantities=[*event.quantities], sites=[*event.sites], end_ms=event.end_ms)
        fresh = now_ms - event.end_ms < FRESH_MS
        ongoing = event is unusual[-1] and found.hour_ms - event.end_ms < LINGERS_MS
        events.append((Condition("event", "", message, event.start_ms, evidence, fresh), ongoing))
    return found.first_ms, events
