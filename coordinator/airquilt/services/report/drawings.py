"""The drawings that any quantity gets."""

from collections.abc import Sequence

import numpy as np

from airquilt.analysis.model import Estimate
from airquilt.core.areas import Area
from airquilt.formats.report import Drawing, charts, maps
from airquilt.formats.report.charts import Mark, Threshold
from airquilt.formats.report.maps import Basemap, Pin
from airquilt.formats.wording import unit_of
from airquilt.services.report.subject import Subject

MOST_RANKED = 24
NAMED_SITES = 8  # A map with more labels only its highest and its lowest.
CYCLES = {
    "hour": ("Through the day", [f"{hour:02}:00" if hour % 6 == 0 else "" for hour in range(24)]),
    "weekday": ("Through the week", ["Mo", "Tu", "We", "Th", "Fr", "Sa", "Su"]),
    "month": ("Through the year", [*"JFMAMJJASOND"]),
}


def shortlist(marks: Sequence[Mark]) -> tuple[list[Mark], str]:
    """Return the highest marks, and what to say if some had to go."""
    marks = sorted(marks, key=lambda mark: -mark.value)
    note = f" These are the highest {MOST_RANKED} of {len(marks):,}." * (len(marks) > MOST_RANKED)
    return marks[:MOST_RANKED], note


def site_ranking(
    subject: Subject, statistic: str, title: str, limit: Threshold | None = None
) -> list[Drawing]:
    marks = [Mark(*item) for item in subject.comparable(statistic).items()]
    estimates = [
        Mark(name, row.value, row.low, row.high)
        for name, row in subject.rows[f"estimated_{statistic}"].items()
        if name not in subject.full and row.value is not None and row.low is not None and row.high is not None
    ]
    if not marks:
        return []
    shown, note = shortlist(marks + estimates)
    caption = (
        "Filled dots are measured. Hollow ones are estimates for sites with long gaps, with a 90% interval."
    )
    unit = unit_of(subject.rows[statistic][marks[0].name].unit)
    chart = charts.ranking(shown, unit, limit, "half", from_zero=subject.quantity != "noise")
    return [Drawing(title, chart, caption * bool(estimates) + note, "half")]


def mean_map(subject: Subject, basemap: Basemap) -> list[Drawing]:
    if (found := subject.map) is None:
        return []
    means, sites = subject.comparable("mean"), subject.sites
    named = [*means] if len(means) <= NAMED_SITES else [*means][:: len(means) - 1]
    pins = [
        Pin(name * (name in named), lat, lon, means.get(name, np.nan))
        for name, lat, lon in zip(sites.ids, sites.lat.tolist(), sites.lon.tolist(), strict=True)
    ]
    value, low, high = subject.factor * np.array(found.mean.bands)
    caption = (
        f"Circles are sites{', and small white ones have long gaps' * (len(means) < len(sites))}. Between them the map "
        f"is an estimate, typically good to ±\N{NO-BREAK SPACE}{subject.amount(np.nanmedian(high - low) / 2)} (90%). "
        "It cannot show a busy street that has no sensor."
    )
    unnamed = basemap._replace(districts=[("", outline) for _, outline in basemap.districts])
    drawn = maps.value_map(found.grid, value, unit_of(subject.unit), pins, unnamed, "half")
    return [Drawing("The mean across the city", drawn, caption, "half")]


def area_map(subject: Subject, basemap: Basemap, places: Sequence[Area]) -> list[Drawing]:
    if (found := subject.map) is None:
        return []
    pins = [Pin("", *place.position, is_place=True) for place in places]
    drawn = maps.value_map(
        found.grid, subject.factor * found.mean.bands.mean, unit_of(subject.unit), pins, basemap, "full"
    )
    caption = "Squares are places. " * bool(places) + "Grey land is too far from any sensor to be estimated."
    return [Drawing(f"Mean {subject.name} where people live", drawn, caption)]


def day_by_day(subject: Subject) -> list[Drawing]:
    """Draw the days against a daily limit if there is one, and otherwise as a calendar."""
    unit, limit = unit_of(subject.unit), subject.day_limit
    if limit and subject.daily is not None and np.isfinite(subject.daily).any():
        noun, what = subject.scope.limits.noun, "mean" if limit.averaging == "day" else "highest 8-hour mean"
        chart = charts.daily(subject.days, subject.daily, unit, subject.threshold(limit), from_zero=True)
        caption = f"Each day's {what}, averaged over the sites. Red days are above the {noun}."
        return [Drawing("Day by day", chart, caption)]
    if subject.summary is None:
        return []
    days = np.array([day.date for day in subject.summary.calendar], "datetime64[D]")
    values = subject.factor * np.array([day.mean for day in subject.summary.calendar], np.float64)
    if np.isfinite(values).sum() < 2:
        return []
    if subject.is_air and len(days) < 370:
        chart = charts.calendar(days, values, unit)
    else:
        chart = charts.daily(days, values, unit, None, from_zero=subject.is_air)
    return [Drawing("Day by day", chart, "Each day's mean, averaged over the sites.")]


def cycles(subject: Subject, names: Sequence[str], share: str = "third") -> list[Drawing]:
    """Draw them all on one scale, so that a small swing looks small."""
    if subject.summary is None:
        return []
    found = {name: subject.summary.cycles[name] for name in names}
    bands = {
        name: subject.factor * np.array([c.mean, c.low, c.high], np.float64) for name, c in found.items()
    }
    bands = {name: table for name, table in bands.items() if np.isfinite(table[0]).sum() > 3}
    span = np.hstack([0 if subject.is_air else np.nan, *(table.ravel() for table in bands.values())])
    return [
        Drawing(
            CYCLES[name][0],
            charts.cycle(CYCLES[name][1], Estimate(*table), unit_of(subject.unit), span, share),
            "The sites' mean, with its 90% interval." * (name == names[0]),
            share,
        )
        for name, table in bands.items()
    ]


def rose(subject: Subject) -> list[Drawing]:
    if not (subject.summary and subject.summary.rose):
        return []
    shares, means = np.array([(each.share, each.mean) for each in subject.summary.rose[:-1]], np.float64).T
    caption = (
        "A wedge points to where the wind came from. Its length is how often, and its colour is the mean then. "
        f"The wind is from {subject.summary.wind}."
    )
    chart = charts.rose(shares, subject.factor * means, unit_of(subject.unit))
    return [Drawing("By the wind", chart, caption, "half")]
