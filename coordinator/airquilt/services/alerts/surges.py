"""Watches the newest readings for sudden bad air, such as a fire's, which the next cycle would tell too late."""

import time
from collections import defaultdict
from collections.abc import Iterator
from statistics import median_low

import numpy as np

from airquilt.analysis.aqi.averages import HISTORY_HOURS
from airquilt.analysis.aqi.live import live_index
from airquilt.analysis.faults.findings import IN_USE
from airquilt.analysis.faults.traits import traits_of
from airquilt.analysis.gaps import median
from airquilt.core.basis import Basis
from airquilt.core.times import local
from airquilt.formats.wording import name_of
from airquilt.services.alerts.conditions import MANY_NODES, Condition, Standing
from airquilt.services.maps.recent import RecentValues
from airquilt.services.maps.surges import GONE_MS, Surge, Surges
from airquilt.services.nodes.latest import Value, latest_values
from airquilt.services.nodes.members import Member, members
from airquilt.store import Store, results
from airquilt.store.alerts import Evidence
from airquilt.store.settings import Settings, load_settings

CAUSE = "surge"
EVERY_S, REST_RATIO = 20.0, 30  # A very large network is looked at less often.
RISE = 3.0  # Times the site's last analysed hour. Weather raises a whole city more slowly.
LASTS_MS = 110_000  # From the first high reading to the last: three at one a minute, and never a single one.

_Key = tuple[str, str]  # A node and a pollutant.


class Lookout:
    """Only each node's newest reading is quick to load, so it remembers the high ones that it has seen in a row."""

    def __init__(self, store: Store) -> None:
        self._store, self._next_s = store, 0.0
        self._runs: dict[_Key, dict[int, float]] = {}

    def look_if_due(self, now_ms: int) -> None:
        if time.monotonic() >= self._next_s:
            began_s = time.thread_time()
            self.look(now_ms)
            self._next_s = time.monotonic() + max(EVERY_S, REST_RATIO * (time.thread_time() - began_s))

    def look(self, now_ms: int) -> None:
        store, settings = self._store, load_settings(self._store)
        nodes = {m.node.name: m for m in members(store, now_ms=now_ms) if _is_watched(m, now_ms)}
        stored = results.load(store, Surges) or Surges(settings.standard, [])
        found = {
            (each.node, each.quantity): each
            for each in stored.found
            if each.node in nodes and now_ms - each.last_ms < GONE_MS and stored.standard == settings.standard
        }
        runs = {}
        for key, reading, before in _high_readings(store, settings, nodes, now_ms):
            runs[key] = run = self._runs.get(key, {}) | {reading.time_ms: reading.value}
            if max(run) - min(run) >= LASTS_MS and (here := nodes[key[0]].deployment):
                value = median_low(run[time_ms] for time_ms in sorted(run)[-3:])
                found[key] = Surge(
                    key[0],
                    here.site.name,
                    here.site.lat,
                    here.site.lon,
                    key[1],
                    value,
                    before,
                    int(_steady_index(settings, key[1], [value])[0]),
                    reading.basis == Basis.UNCORRECTED.word,
                    found[key].start_ms if key in found else min(run),
                    max(run),
                )
        self._runs = runs
        if (surges := Surges(settings.standard, list(found.values()))).found != stored.found:
            results.save(store, surges)


def _is_watched(member: Member, now_ms: int) -> bool:
    outdoors = member.in_service and member.deployment is not None and not member.deployment.site.indoor
    return outdoors and any(now_ms - (each.latest_ms or 0) < GONE_MS for each in member.channels)


def _steady_index(settings: Settings, quantity: str, values: list[float]) -> list[float]:
    series = np.tile(values, (HISTORY_HOURS, 1))
    return list(live_index({quantity: series}, settings.standard).by_pollutant[quantity][-1])


def _high_readings(
    store: Store, settings: Settings, nodes: dict[str, Member], now_ms: int
) -> Iterator[tuple[_Key, Value, float]]:
    """Yield each reading that is bad enough to warn of and far above its site's last hour, with that hour.

    A site with no such hour is compared with the network's median.
    """
    if not nodes or not (recent := results.load(store, RecentValues)):
        return
    latest = latest_values(store, list(nodes.values()))
    for quantity in set(settings.aqi.pollutants) & set(recent.quantities):
        names, values, _ = recent.at(quantity, recent.last)
        known = {name: value for name, value in zip(names, values.tolist(), strict=True) if value == value}
        usual, traits = float(median(values)), traits_of(quantity)
        risen = [
            ((name, quantity), reading, known.get(name, usual))
            for name, member in nodes.items()
            if (reading := latest.get(member.node.id, {}).get(quantity))
            and reading.flag in IN_USE
            and now_ms - reading.time_ms < GONE_MS
            and RISE * known.get(name, usual) < reading.value <= traits.highest
        ]
        indices = _steady_index(settings, quantity, [each[1].value for each in risen]) if risen else []
        for each, index in zip(risen, indices, strict=True):
            if settings.aqi.category(index) > settings.alert_above and np.isfinite(index):
                yield each


def sudden_bad_air(store: Store, settings: Settings, standing: Standing) -> Iterator[Condition]:
    """Each node gets an alert of its own. Smoke that reaches many at once is one alert."""
    stored = results.load(store, Surges)
    if not stored or stored.standard != settings.standard:
        return
    many, of_node = len({each.node for each in stored.found}) >= MANY_NODES, defaultdict(list)
    for each in stored.found:
        of_node["" if many and (CAUSE, each.node) not in standing else each.node].append(each)
    for name, surges in of_node.items():
        worst, start_ms = max(surges, key=lambda each: each.aqi), min(each.start_ms for each in surges)
        sites = len({each.site for each in surges})
        message = (
            f"{f'The air has suddenly turned bad at {sites} sites. ' if sites > 1 else ''}"
            f"{name_of(worst.quantity)} at {worst.site} has jumped from {worst.before:.0f} to {worst.value:.0f} µg/m³ "
            f"since {local(worst.start_ms, settings.timezone)}. If that lasts, the AQI there will be {worst.aqi} "
            f"({settings.aqi.categories[int(settings.aqi.category(worst.aqi))].name}). "
            f"It may be a fire or a fault.{' That sensor is uncorrected.' if worst.uncorrected else ''}"
        )
        evidence: Evidence = {"node": worst.node, "quantities": [worst.quantity]}
        yield Condition(CAUSE, name, message, start_ms, evidence)
