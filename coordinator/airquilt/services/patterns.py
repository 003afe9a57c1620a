"""The network's unusual hours and daily patterns."""

from zoneinfo import ZoneInfo

from airquilt.analysis.model import Cube
from airquilt.analysis.outliers import daily_patterns, unusual_events, unusual_hours
from airquilt.core.times import to_ms
from airquilt.formats.values import plain, plain_list
from airquilt.services.results import ControlChart, DailyPattern, Patterns, UnusualEvent


def find_patterns(cube: Cube, method: str, timezone: str) -> Patterns:
    monitoring = unusual_hours(cube, method=method)
    return Patterns(
        method=method,
        first_ms=to_ms(cube.times[0]),
        hour_ms=to_ms(cube.times[-1]),
        ranks=monitoring.ranks,
        explained=plain(monitoring.explained),
        chart=ControlChart(
            t2=plain_list(monitoring.t2.value),
            t2_limit=plain_list(monitoring.t2.limit),
            q=plain_list(monitoring.q.value),
            q_limit=plain_list(monitoring.q.limit),
            unusual=monitoring.unusual.tolist(),
            cluster=monitoring.cluster.tolist(),
        ),
        events=[
            UnusualEvent(
                start_ms=to_ms(event.start),
                end_ms=to_ms(event.end),
                peak_ms=to_ms(event.peak),
                hours=event.hours,
                statistic=event.statistic,
                severity=plain(event.severity),
                sites={name: plain(share) for name, share in event.sites.items()},
                quantities={name: plain(share) for name, share in event.quantities.items()},
            )
            for event in unusual_events(monitoring)
        ],
        patterns=[
            DailyPattern(
                description=pattern.description,
                share=plain(pattern.share),
                by_hour=plain_list(pattern.by_hour),
                by_weekday=plain_list(pattern.by_weekday),
            )
            for pattern in daily_patterns(monitoring, ZoneInfo(timezone))
        ],
        timezone=timezone,
    )
