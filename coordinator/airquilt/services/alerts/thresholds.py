"""Alerts on the operator's own thresholds. Each cycle finds the breaches, and each threshold is one alert."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from airquilt.analysis.heat import heat_index
from airquilt.analysis.history.averages import time_mean
from airquilt.core.periods import Period
from airquilt.core.thresholds import HEAT_INDEX, Threshold, read_thresholds
from airquilt.core.times import DAY_MS, HOUR_MS, now_ms
from airquilt.quality.query import query
from airquilt.services.alerts.conditions import FRESH_MS, Condition, Standing, lingering
from airquilt.store import Store, hours, results
from airquilt.store.alerts import Evidence
from airquilt.store.settings import Settings
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import QUANTITIES

ENOUGH_HOURS = 0.75  # Of those that a threshold's mean is over.


class Breach(Struct):
    """`past` of `among` sites are past the threshold. The other fields are of the one that is furthest."""

    past: int
    among: int
    node: str
    site: str
    value: float
    unit: str
    unconfirmed: bool


class Breaches(results.Result):
    """Of one hour, by threshold as it is written."""

    kind = "breaches"
    hour_ms: int
    found: dict[str, Breach]


def check_quantities(store: Store, text: str) -> None:
    """A misspelt quantity would never raise its alert."""
    if unknown := {rule.quantity for rule in read_thresholds(text)} - {*QUANTITIES, HEAT_INDEX}:
        known = {*QUANTITIES, HEAT_INDEX} | hours.quantities_between(store, range(now_ms() // DAY_MS + 1))
        if unknown := unknown - known:
            raise InputError(
                f"thresholds: no node gives {min(unknown)}; choose from {', '.join(sorted(known))}"
            )


def find_breaches(store: Store, settings: Settings, last: int) -> Breaches:
    """Judge each threshold in the hour `last`, counted from 1970."""
    found = {str(rule): _breach(store, rule, last) for rule in read_thresholds(settings.thresholds)}
    return Breaches(last * HOUR_MS, {rule: breach for rule, breach in found.items() if breach})


def _inputs(rule: Threshold) -> list[str]:
    return ["temperature", "humidity"] if rule.quantity == HEAT_INDEX else [rule.quantity]


def _breach(store: Store, rule: Threshold, last: int) -> Breach | None:
    """The air counts outdoors only, and a board's own numbers, such as its battery's, anywhere."""
    names = _inputs(rule)
    hourly = query(store, Period.of_hours(last + 1 - rule.hours, last), None, names)
    cube = hourly.in_use
    series = heat_index(*map(cube.series, names)) if rule.quantity == HEAT_INDEX else cube.series(names[0])
    judged = np.isfinite(series).mean(axis=0) >= ENOUGH_HOURS
    judged &= ~cube.sites.indoor | (names[0] not in QUANTITIES)
    values = np.where(judged, time_mean(series, rule.quantity).round(9), np.nan)
    beyond = (values - rule.level) * (1 if rule.above else -1)
    if not (past := int((beyond > 0).sum())):
        return None
    worst = int(np.nanargmax(beyond))
    return Breach(
        past=past,
        among=int(judged.sum()),
        node=hourly.deployments[worst].node,
        site=hourly.deployments[worst].site.name,
        value=float(values[worst]),
        unit=hours.units(store, last // 24 - 1, last // 24).get(names[0], ""),
        unconfirmed=bool(hourly.unconfirmed[..., worst].any()),
    )


def past_thresholds(store: Store, settings: Settings, standing: Standing, now_ms: int) -> Iterator[Condition]:
    """Like the AQI's alert, each closes after three better hours."""
    rules = read_thresholds(settings.thresholds)
    if not rules or not (breaches := results.load(store, Breaches)):
        return
    end_ms = breaches.hour_ms + HOUR_MS
    for rule in rules:
        cause = f"threshold: {rule}"
        if breach := breaches.found.get(str(rule)):
            what = f"The {rule.hours}-hour mean of {rule.quantity}" if rule.hours > 1 else rule.quantity
            message = (
                f"{what} is {rule.side} {f'{rule.level:g} {breach.unit}'.rstrip()} at {breach.past} of {breach.among} "
                f"sites. The {'highest' if rule.above else 'lowest'} is {breach.site}, with {breach.value:.4g}."
                f"{' That reading is unconfirmed.' * breach.unconfirmed}"
            )
            evidence: Evidence = {"node": breach.node, "quantities": _inputs(rule), "end_ms": end_ms}
            yield Condition(cause, "", message, breaches.hour_ms, evidence, fresh=now_ms - end_ms < FRESH_MS)
        else:
            yield from lingering(standing, cause, end_ms)
