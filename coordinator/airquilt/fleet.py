"""Each node as the operator sees it: where it is, how it is doing, and what it reads now."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from airquilt.analysis.calibration import Correction
from airquilt.analysis.faults.traits import traits_of
from airquilt.formats.values import plain
from airquilt.hourly import CLONE, EXCLUDED, OUTSIDE, corrected_by
from airquilt.settings import load_settings
from airquilt.store import Store, flags, health, network, overlays, results
from airquilt.store.health import Latest, Pulse
from airquilt.store.network import Deployment, Node
from airquilt.times import HOUR_MS, iso, iso_or_none
from airquilt_agent.protocol.quantities import analysis_unit, conversion, parse_label, units_of

STALE_MS = 2 * HOUR_MS  # A channel this far behind its node has stopped: twice the longest interval.

HEARTBEAT_FIELDS = ("backlog", "dropped", "clock_set", "clock_error_s", "interval_s", "free_bytes", "version")

# `waiting` has never been heard, `spare` is at no site, and `imported` is known only from files.
State = Literal["online", "silent", "waiting", "spare", "revoked", "imported"]


@dataclass(frozen=True)
class Member:
    node: Node
    deployment: Deployment | None
    pulse: Pulse | None
    channels: list[Latest]
    heard_ms: int | None
    state: State

    @property
    def in_service(self) -> bool:
        return self.deployment is not None and self.state != "revoked"


@dataclass(frozen=True)
class Value:
    """Corrected, in the unit of analysis. With a `flag` other than "outside calibration" it is not to be used."""

    value: float
    unit: str
    time_ms: int
    flag: str

    @property
    def sound(self) -> bool:
        return self.flag in ("", OUTSIDE)


def members(store: Store, *, now_ms: int, name: str | None = None) -> list[Member]:
    """All by name, or the one of this `name`."""
    with store.snapshot():
        nodes = [network.get_node(store, name)] if name else network.nodes(store)
        only = nodes[0].id if name else None
        pulses, latest = health.pulses(store, only), health.latest(store, only)
        current = {d.node_id: d for d in network.deployments(store, only) if d.start_ms <= now_ms < d.end_ms}
    patience_ms = 60_000 * load_settings(store).silent_minutes
    found = []
    for node in nodes:
        pulse, channels = pulses.get(node.id), latest.get(node.id, [])
        heard_ms = max((heard.heard_ms for heard in (pulse, *channels) if heard), default=None)
        state: State
        if node.key is None:
            state = "revoked" if node.address else "imported"
        elif heard_ms is None:
            state = "waiting"
        elif node.id not in current:
            state = "spare"
        else:
            state = "online" if now_ms - heard_ms < patience_ms else "silent"
        found.append(Member(node, current.get(node.id), pulse, channels, heard_ms, state))
    return found


class Overlay:
    """Lays over single readings what `load_hourly` lays over hours."""

    def __init__(self, store: Store) -> None:
        self._reference_c = load_settings(store).aqi.reference_c
        self._chosen = health.chosen_channels(store)
        self._clones: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for node, start_ms, end_ms in health.clone_periods(store):
            self._clones[node].append((start_ms, end_ms))
        self._verdicts: defaultdict[int, list[overlays.Verdict]] = defaultdict(list)
        for verdict in overlays.verdicts(store):
            self._verdicts[verdict.node_id].append(verdict)
        self._corrections: defaultdict[int, list[tuple[int, Correction]]] = defaultdict(list)
        for calibration in overlays.calibrations(store):
            self._corrections[calibration.node_id].append(
                (calibration.start_ms, Correction.from_json(calibration.correction))
            )
        self._store, self._examined = store, int(store.get("examined", {}).get("hour", -1))
        self._faults: dict[tuple[int, tuple[int] | None], dict[tuple[int, str], list[str]]] = {}

    def values(self, member: Member) -> dict[str, Value]:
        """The node's newest value of each quantity."""
        newest_ms = max(
            (channel.start_ms for channel in member.channels if channel.start_ms is not None), default=0
        )
        raw: dict[str, Value] = {}
        for channel, heard_ms, start_ms, numbers in member.channels:
            if start_ms is None or max(newest_ms - start_ms, (member.heard_ms or 0) - heard_ms) > STALE_MS:
                continue
            for text, number in numbers.items():
                label = parse_label(text)
                if (
                    label.quantity not in raw
                    and self._chosen.get((member.node.id, label.quantity), channel) == channel
                ):
                    gain, offset = conversion(label, self._reference_c)
                    raw[label.quantity] = Value(number * gain + offset, analysis_unit(label), start_ms, "")
        return self.lay(member.node.id, raw, member.deployment)

    def lay(
        self, node: int, raw: dict[str, Value], examined_at: Deployment | None = None
    ) -> dict[str, Value]:
        """Correct and flag values that a node gave together. Faults are those found at `examined_at`."""
        newest_ms = max((value.time_ms for value in raw.values()), default=0)
        corrections = {
            c.quantity: c for from_ms, c in self._corrections.get(node, ()) if from_ms <= newest_ms
        }
        found = {quantity: value for quantity, value in raw.items() if quantity not in corrections}
        for quantity, correction in corrections.items():
            if all(name in raw for name in correction.inputs):
                signals = {name: np.array([raw[name].value]) for name in correction.inputs}
                corrected, outside = corrected_by(correction, signals)
                unit = units_of(quantity)[0]
                found[quantity] = Value(float(corrected[0]), unit, newest_ms, OUTSIDE * bool(outside[0]))
        own = {quantity: self._flag(node, examined_at, quantity, value) for quantity, value in found.items()}
        for quantity, value in found.items():
            flag = own[quantity]
            if flag is None and quantity in corrections:
                flag = max(own.get(name) or "" for name in corrections[quantity].inputs)
            if flag:
                found[quantity] = replace(value, flag=flag)
        return found

    def _flag(self, node: int, deployment: Deployment | None, quantity: str, value: Value) -> str | None:
        """Empty where the operator vouches for it, and None where nothing speaks against it."""
        for verdict in reversed(self._verdicts.get(node, ())):
            if verdict.quantity in ("", quantity) and verdict.start_ms <= value.time_ms < verdict.end_ms:
                return "" if verdict.good else EXCLUDED
        if any(start_ms <= value.time_ms < end_ms for start_ms, end_ms in self._clones.get(node, ())):
            return CLONE
        if not traits_of(quantity).lowest <= value.value <= traits_of(quantity).highest:
            return "impossible"
        if deployment is None:
            return None
        # A reading too new to have been examined takes the flag of the last hour that was.
        day, hour = divmod(min(value.time_ms // HOUR_MS, self._examined), 24)
        only = None if day == self._examined // 24 else (deployment.id,)  # Few nodes stopped on earlier days.
        if (day, only) not in self._faults:
            found = flags.load(self._store, day, day, only)
            self._faults[day, only] = {(f.deployment, f.quantity): f.kinds for f in found}
        kinds = self._faults[day, only].get((deployment.id, quantity))
        return (kinds[hour] or None) if kinds else None


def node_rows(
    store: Store, *, now_ms: int, name: str | None = None, latest: bool = True
) -> list[dict[str, Any]]:
    """Every node, or the one of this name, as `airquilt node list` and the API give it.

    The `latest` values take most of the time, so a caller that shows none can leave them empty.
    """
    overlay = Overlay(store) if latest else None
    advice, found = results.latest_advice(store), results.load(store, "sites")
    indices = found.body["deployments"] if found else {}
    rows = []
    for member in members(store, now_ms=now_ms, name=name):
        node, pulse = member.node, member.pulse
        site, said = member.deployment and member.deployment.site, pulse.health if pulse else {}
        air = indices.get(str(member.deployment.id), {}) if member.deployment else {}
        values = overlay.values(member) if overlay else {}
        rows.append(
            {
                "name": node.name,
                "state": member.state,
                "site": site.name if site else None,
                "lat": site.lat if site else None,
                "lon": site.lon if site else None,
                "reference": bool(site and site.reference),
                "indoor": bool(site and site.indoor),
                "last_seen": iso_or_none(member.heard_ms),
                **{key: said.get(key) for key in HEARTBEAT_FIELDS},
                "boards": said.get("boards", []),
                "interval_pending": node.command_version > (pulse.command_version if pulse else 0),
                "advice_version": (pulse.advice_version or None) if pulse else None,
                "advice_confirmed": bool(pulse and advice and pulse.advice_version >= advice.version),
                **{key: air.get(key) for key in ("aqi", "category", "dominant")},
                "aqi_time": iso(found.body["hour_ms"]) if found and air else None,
                "latest": {
                    quantity: {
                        "value": plain(v.value, 7),
                        "unit": v.unit,
                        "time": iso(v.time_ms),
                        "flag": v.flag,
                    }
                    for quantity, v in values.items()
                },
                "note": node.note,
            }
        )
    return rows
