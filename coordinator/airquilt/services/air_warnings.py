"""Warnings that tomorrow's air will be over a daily limit, and how such warnings have turned out."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, TypedDict

import numpy as np

from airquilt.analysis.limits import LIMIT_SETS
from airquilt.analysis.model import Floats
from airquilt.core.basis import Basis
from airquilt.core.periods import ALWAYS, Period
from airquilt.core.times import HOUR_MS, iso, local_date, parse_time
from airquilt.formats.values import plain
from airquilt.formats.wording import listed, name_of
from airquilt.services.alerts.conditions import Condition
from airquilt.services.maps.layers import SiteForecasts
from airquilt.store import Store, air_warnings
from airquilt.store.air_warnings import DayForecast
from airquilt.store.settings import Settings, load_settings

if TYPE_CHECKING:
    from airquilt.services.analysis_input import AnalysisInput

WORST_TENTH = 0.9  # One site's limit matters, but among many sites one is always over by chance.
LIKELY, STILL_POSSIBLE = (
    0.5,
    0.3,
)  # A warning begins at the first chance, and its alert lasts down to the second.

Outcome = Literal["hit", "false alarm", "missed", "quiet", "unknown"]


class WarningRow(TypedDict):
    """`expected` and `measured` are the day's mean that the worst tenth of the sites reach, in µg/m³."""

    day: str
    quantity: str
    limits: str
    limit: float | None
    expected: float | None
    chance: float
    warned: bool
    uncorrected: bool
    measured: float | None
    outcome: Outcome
    made: str


class WarningRecord(TypedDict):
    """`days` are newest first, so tomorrow leads. `outcomes` counts them."""

    days: list[WarningRow]
    outcomes: dict[Outcome, int]


def keep_record(store: Store, inputs: "AnalysisInput", forecasts: SiteForecasts, *, now_ms: int) -> None:
    """Note what is said of tomorrow, and what came of earlier days. Of a day that has begun, nothing is said."""
    # Only here, since the alerts import this module and forecasting would double their time.
    from airquilt.analysis.forecasting.exceedance import CAPTURE

    first_ms, end_ms = inputs.period
    for said in air_warnings.load(store, Period(now_ms)):
        if now_ms < said.start_ms and _is_superseded(said, inputs.settings):
            air_warnings.forget(store, said)
    known = {(each.start_ms, each.quantity): each for each in air_warnings.load(store, Period(first_ms))}
    outdoor, updated = ~inputs.cube.sites.indoor, dict(known)
    for ahead in forecasts.tomorrow:
        key, chance = (ahead.start_ms, ahead.quantity), _worst_tenth(ahead.chance[outdoor])
        if now_ms < ahead.start_ms and chance is not None:
            # A warning that has gone out stays on the record, even if it is later withdrawn.
            warned = chance >= LIKELY or (key in known and known[key].warned)
            expected = _worst_tenth(ahead.mean[outdoor]) or 0
            worst = np.flatnonzero(outdoor & (ahead.chance >= chance))
            raw = any(forecasts.basis[ahead.quantity][site] == Basis.UNCORRECTED.word for site in worst)
            updated[key] = DayForecast(
                *key,
                ahead.end_ms,
                now_ms,
                ahead.limits,
                ahead.limit,
                expected,
                chance,
                warned,
                uncorrected=raw,
            )
    for key, said in known.items():
        if first_ms <= said.start_ms and said.end_ms <= end_ms and said.quantity in inputs.cube.quantities:
            hours = slice((said.start_ms - first_ms) // HOUR_MS, (said.end_ms - first_ms) // HOUR_MS)
            values = inputs.in_use(said.quantity)[hours, outdoor]
            means = np.nanmean(values[:, np.isfinite(values).mean(axis=0) >= CAPTURE], axis=0)
            updated[key] = said._replace(measured=_worst_tenth(means))
    air_warnings.save(store, *(each for key, each in updated.items() if each != known.get(key)))


def _is_superseded(said: DayForecast, settings: Settings) -> bool:
    """Whether it was made for other limits than the network's, or for a day of another time zone."""
    limits, zone = LIMIT_SETS.get(settings.warning_limits), settings.timezone
    midnight_ms = parse_time(local_date(said.start_ms, zone).isoformat(), zone)
    return said.start_ms != midnight_ms or (limits is not None and said.limits != limits.short_title)


def _worst_tenth(by_site: Floats) -> float | None:
    known = by_site[np.isfinite(by_site)]
    return float(np.quantile(known, WORST_TENTH, method="higher")) if len(known) else None


def standing_warnings(store: Store, *, now_ms: int) -> list[DayForecast]:
    """Those of today and tomorrow that have not been withdrawn."""
    if load_settings(store).warning_limits == "off":
        return []
    return [
        each
        for each in air_warnings.load(store, Period(now_ms))
        if each.warned and each.chance >= STILL_POSSIBLE
    ]


def bad_air_tomorrow(store: Store, settings: Settings, now_ms: int) -> Iterator[Condition]:
    """One alert, for all pollutants and sites."""
    if ahead := [each for each in standing_warnings(store, now_ms=now_ms) if each.start_ms > now_ms]:
        chances = "; ".join(
            f"{min(round(each.chance, 1), 0.9):.0%} that {name_of(each.quantity)} is over {each.limit:.3g} µg/m³"
            for each in ahead
        )
        message = (
            f"The worst sites may exceed a daily limit ({ahead[0].limits}) on "
            f"{local_date(ahead[0].start_ms, settings.timezone)}. The chance is about {chances}."
        )
        if raw := [name_of(each.quantity) for each in ahead if each.uncorrected]:
            message += f" That rests on uncorrected sensors of {listed(raw)}."
        yield Condition("tomorrow", "", message, now_ms)


def warning_record(store: Store, period: Period | None = None) -> WarningRecord:
    zone = load_settings(store).timezone
    days = [_described(each, zone) for each in air_warnings.load(store, period or ALWAYS)]
    return {"days": days, "outcomes": dict(Counter(day["outcome"] for day in days))}


def _edge(said: DayForecast) -> float:
    """The law rounds a day's mean before it compares, and so do the chance and the statistics."""
    rules = (
        each.limit(said.quantity, "day") for each in LIMIT_SETS.values() if each.short_title == said.limits
    )
    return next((said.limit * rule.edge / rule.level for rule in rules if rule), said.limit)


def _described(said: DayForecast, zone: str) -> WarningRow:
    outcome: Outcome = "unknown"
    if said.measured is not None and said.measured > _edge(said):
        outcome = "hit" if said.warned else "missed"
    elif said.measured is not None:
        outcome = "false alarm" if said.warned else "quiet"
    return {
        "day": local_date(said.start_ms, zone).isoformat(),
        "quantity": said.quantity,
        "limits": said.limits,
        "limit": plain(said.limit, 3),
        "expected": plain(said.expected, 3),
        "chance": round(said.chance, 2),
        "warned": said.warned,
        "uncorrected": said.uncorrected,
        "measured": None if said.measured is None else plain(said.measured, 3),
        "outcome": outcome,
        "made": iso(said.made_ms),
    }
