"""The network's unusual hours, worst first, and its kinds of day and of hour."""

import calendar
from collections.abc import Sequence

import numpy as np

from airquilt.analysis.gaps import ratio
from airquilt.analysis.history.local_time import LocalHours
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Bools, Cube, Floats, Ints
from airquilt.analysis.outliers import NO_CLUSTER, Event, daily_patterns, unusual_events, unusual_hours
from airquilt.analysis.outliers.days import DayKind, kinds_of_day
from airquilt.analysis.outliers.departures import Departure, departures
from airquilt.analysis.outliers.levels import level_events, level_ratios, typical_site
from airquilt.core.times import to_ms
from airquilt.formats.values import plain, plain_list
from airquilt.formats.wording import listed
from airquilt.services.results import (
    ControlChart,
    DailyPattern,
    KindOfDay,
    Mark,
    Patterns,
    PeakValue,
    UnusualEvent,
)
from airquilt.store.network import Deployment
from airquilt_agent.protocol.quantities import POLLUTANTS, QUANTITIES, units_of

TELLING = (
    0.15  # A pattern belongs to an hour, weekday or month in which it is this much likelier than overall.
)
WEEKS_FOR_WEEKDAYS, MONTHS_FOR_SEASONS = 3, 3


def find_patterns(
    cube: Cube, deployments: Sequence[Deployment], method: str, timezone: str, learned: Learned | None = None
) -> Patterns:
    """`deployments` are those behind the cube's sites."""
    monitoring, typical = unusual_hours(cube, method=method, learned=learned), typical_site(cube)
    ratios, local = level_ratios(typical, cube.quantities), LocalHours.of(cube.times, timezone)
    events = sorted([*unusual_events(monitoring), *level_events(cube, ratios)], key=lambda e: -e.severity)
    reported = monitoring.cluster != NO_CLUSTER
    hours, kinds = (
        LocalHours(*(each[reported] for each in local)),
        kinds_of_day(typical, cube.quantities, local),
    )
    return Patterns(
        method=method,
        first_ms=to_ms(cube.times[0]),
        hour_ms=to_ms(cube.times[-1]),
        quantities=cube.quantities,
        ranks=monitoring.ranks,
        explained=plain(monitoring.explained),
        chart=ControlChart(
            t2=plain_list(monitoring.t2.value),
            t2_limit=plain_list(monitoring.t2.limit),
            q=plain_list(monitoring.q.value),
            q_limit=plain_list(monitoring.q.limit),
            level=plain_list(np.where(reported, ratios.max(axis=1), np.nan)) if ratios.any() else [],
            unusual=monitoring.unusual.tolist(),
            cluster=monitoring.cluster.tolist(),
        ),
        events=[_event(e, departures(e, cube, typical, monitoring), deployments) for e in events],
        days=[_kind_of_day(kind, np.concatenate([each.days for each in kinds])) for kind in kinds],
        patterns=[
            DailyPattern(
                description=pattern.description,
                share=plain(pattern.share),
                by_hour=plain_list(pattern.by_hour),
                by_weekday=plain_list(pattern.by_weekday),
                usual_hours=_telling(pattern.by_hour, pattern.share),
                season=_season(monitoring.cluster[reported] == cluster, hours),
            )
            for cluster, pattern in enumerate(daily_patterns(monitoring, timezone))
        ],
        timezone=timezone,
    )


def _unit(quantity: str) -> str:
    return units_of(quantity)[0] if quantity in QUANTITIES else ""


def _event(event: Event, found: list[Departure], deployments: Sequence[Deployment]) -> UnusualEvent:
    return UnusualEvent(
        start_ms=to_ms(event.start),
        end_ms=to_ms(event.end),
        peak_ms=to_ms(event.peak),
        hours=event.hours,
        statistic=event.statistic,
        severity=plain(event.severity),
        peak_ratio=plain(event.peak_ratio),
        sites={name: plain(share) for name, share in event.sites.items()},
        quantities={name: plain(share) for name, share in event.quantities.items()},
        values=[
            PeakValue(
                site=None if column is None else deployments[column].site.name,
                node=None if column is None else deployments[column].node,
                quantity=quantity,
                value=plain(value, 4),
                usual=plain(usual, 4),
                unit=_unit(quantity),
                direction="high" if value > usual else "low",
            )
            for column, quantity, value, usual in found
        ],
    )


def _kind_of_day(kind: DayKind, all_days: Ints) -> KindOfDay:
    """Its peak is that of the pollutant that marks it most, or else of its first quantity."""
    known = [name for name, course in kind.course.items() if np.isfinite(course).any()]
    ranked = [name for name in (*kind.marks, *known) if name in known]
    leading = next((name for name in ranked if name in POLLUTANTS), ranked[0])
    marks = [
        Mark(name, "high" if mark > 0 else "low", plain(float(np.nanmean(kind.course[name])), 3), _unit(name))
        for name, mark in kind.marks.items()
        if name in known
    ]
    return KindOfDay(
        days=len(kind.days),
        share=plain(len(kind.days) / len(all_days)),
        marks=marks,
        season=_season(np.isin(all_days, kind.days), LocalHours(all_days, 0 * all_days)),
        leading=leading,
        peak_hour=int(np.nanargmax(kind.course[leading])),
        course={name: plain_list(course) for name, course in kind.course.items()},
        dates=np.datetime_as_string(kind.days.astype("datetime64[D]")).tolist(),
    )


def _telling(by_slot: Floats, overall: float) -> list[int]:
    return list(np.flatnonzero(by_slot >= overall + TELLING * min(4 * overall, 1)).tolist())


def _season(member: Bools, local: LocalHours) -> str:
    """Such as "January and February, at weekends". Empty if it keeps to no months or weekdays."""

    def slots(slot: Ints) -> list[int]:
        return _telling(ratio(np.bincount(slot, member).astype(float), np.bincount(slot)), member.mean())

    parts = []
    if len(np.unique(local.month)) >= MONTHS_FOR_SEASONS and (months := slots(local.month)):
        parts.append(f"in {listed([calendar.month_name[month + 1] for month in months])}")
    weekend = local.weekday >= 5
    if len(np.unique(local.day[member] // 7)) >= WEEKS_FOR_WEEKDAYS and weekend.any():
        if weekend[member].mean() > 0.7:
            parts.append("at weekends")
        elif weekend[member].mean() < 0.05:
            parts.append("on working days")
    return ", ".join(parts)
