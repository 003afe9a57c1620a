"""What a monitoring result means to a person: a few events, and the daily patterns."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from airquilt.analysis.model import HOUR, Floats, Ints
from airquilt.analysis.outliers.monitoring import NO_CLUSTER, Monitoring
from airquilt_agent.protocol.errors import InputError

MOST_NAMED = 3
LEAST_MARK = 0.3  # In spreads; a quantity nearer to its mean does not set a pattern apart.


class Event(NamedTuple):
    start: np.datetime64
    end: np.datetime64  # The end of its last unusual hour.
    peak: np.datetime64  # The start of its worst hour.
    hours: int  # How many were unusual.
    statistic: str  # "t2" or "q", whichever is furthest past its limit; or "level".
    severity: float  # Each hour's multiple of the limit, summed, so that both height and length count.
    peak_ratio: float  # The worst hour's multiple.
    sites: dict[str, float]  # The main contributors and their shares, largest first.
    quantities: dict[str, float]


class Pattern(NamedTuple):
    """One cluster. Its shares are of the hours with readings, and 0 where there are none."""

    share: float
    by_hour: Floats  # (24,); local time.
    by_weekday: Floats  # (7,); Monday first.
    marks: dict[str, float]  # The quantities furthest above (+) or below (-) their mean, in spreads.

    @property
    def description(self) -> str:
        """Such as "high light, low humidity"."""
        marks = (f"{'high' if mark > 0 else 'low'} {quantity}" for quantity, mark in self.marks.items())
        return ", ".join(marks) or "near the average"


def unusual_events(monitoring: Monitoring, *, bridge_hours: int = 2) -> list[Event]:
    """Runs of unusual hours, oldest first. A pause of up to `bridge_hours` does not end a run."""
    hours = np.flatnonzero(monitoring.unusual)
    runs = np.split(hours, np.flatnonzero(np.diff(hours) > bridge_hours + 1) + 1)
    return [_event(monitoring, run) for run in runs if len(run)]


def _event(monitoring: Monitoring, hours: Ints) -> Event:
    charts = {"q": monitoring.q, "t2": monitoring.t2}
    ratios = {name: chart.value[hours] / chart.limit[hours] for name, chart in charts.items()}
    name = max(ratios, key=lambda name: ratios[name].max())
    chart, ratio = charts[name], ratios[name]
    return Event(
        start=monitoring.times[hours[0]],
        end=monitoring.times[hours[-1]] + HOUR,
        peak=monitoring.times[hours[ratio.argmax()]],
        hours=len(hours),
        statistic=name,
        severity=float(np.maximum(*ratios.values()).sum()),
        peak_ratio=float(ratio.max()),
        sites=main_shares(monitoring.sites, chart.by_site[hours].sum(axis=0)),
        quantities=main_shares(monitoring.quantities, chart.by_quantity[hours].sum(axis=0)),
    )


def main_shares(names: Sequence[str], contributions: Floats) -> dict[str, float]:
    """The largest few, without any that is under a quarter of the first."""
    shares = contributions / contributions.sum()
    largest = np.argsort(-shares, kind="stable")[:MOST_NAMED]
    return {names[row]: float(shares[row]) for row in largest if shares[row] >= shares.max() / 4}


def daily_patterns(monitoring: Monitoring, timezone: tzinfo | str = UTC) -> list[Pattern]:
    """When each cluster occurs in local time, and what marks it; in the order of the cluster numbers."""
    try:
        zone = ZoneInfo(timezone) if isinstance(timezone, str) else timezone
    except (KeyError, ValueError, OSError):
        raise InputError(f"{timezone!r} is not a time zone; give a name like Europe/Madrid") from None
    reported = monitoring.cluster != NO_CLUSTER
    local = [datetime.fromtimestamp(s, zone) for s in monitoring.times[reported].astype(np.int64).tolist()]
    hour, weekday = np.array([(time.hour, time.weekday()) for time in local]).T
    patterns = []
    for cluster, profile in enumerate(monitoring.profiles):
        member = monitoring.cluster[reported] == cluster
        by_hour, by_weekday = (
            np.bincount(slot, member, slots) / np.maximum(np.bincount(slot, minlength=slots), 1)
            for slot, slots in ((hour, 24), (weekday, 7))
        )
        strongest = np.argsort(-np.abs(profile), kind="stable")[:MOST_NAMED]
        marks = {monitoring.quantities[row]: float(profile[row]) for row in strongest}
        marks = {quantity: mark for quantity, mark in marks.items() if abs(mark) >= LEAST_MARK}
        patterns.append(Pattern(float(member.mean()), by_hour, by_weekday, marks))
    return patterns
