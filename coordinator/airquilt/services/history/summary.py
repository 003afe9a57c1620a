"""Why a period's air was as it was: its cycles, its calendar, its worst episodes and its pollution rose."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace

from airquilt.analysis.history import roses
from airquilt.analysis.history.averages import network_mean, time_mean
from airquilt.analysis.history.cycles import cycles, daily_means
from airquilt.analysis.history.episodes import worst_episodes
from airquilt.analysis.history.local_time import LocalHours
from airquilt.analysis.model import Floats
from airquilt.core.periods import Period
from airquilt.core.rows import Numbers
from airquilt.core.times import HOUR_MS
from airquilt.formats.values import plain, plain_list
from airquilt.quality.query import query
from airquilt.services.history.answers import Say
from airquilt.services.history.loading import (
    About,
    Loaded,
    SiteSummary,
    basis_of,
    chosen_columns,
    load_period,
    site_summaries,
)
from airquilt.services.history.requests import SeriesRequest
from airquilt.store import Store, weather

FEWEST_WINDS = 24


class Cycle(Struct):
    """Means with 90% intervals."""

    mean: Numbers
    low: Numbers
    high: Numbers


class CalendarDay(Struct):
    """A local day with fewer than 18 hours has no mean."""

    date: str
    mean: float | None


class WorstEpisode(Struct):
    """`mean` and `highest` are of the sites' mean. The site is the one with the highest mean of its own."""

    start_ms: int
    end_ms: int
    peak_ms: int
    hours: int
    mean: float | None
    highest: float | None
    site: str
    node: str
    site_mean: float | None
    site_unconfirmed: bool


class RoseSector(Struct):
    """The wind from one direction, or `calm`. `high_share` is how often its hours are in the period's top tenth."""

    direction: str
    share: float | None
    mean: float | None
    high_share: float | None


class Summary(About):
    """`cycles` has `hour`, `weekday` (from Monday), `month` and `week_hour`, in local time.

    `wind` says where the rose's wind came from, and is empty if there is none. `sites` has every site, whichever
    were chosen.
    """

    mean: float | None
    hours: int
    cycles: dict[str, Cycle]
    calendar: list[CalendarDay]
    episodes: list[WorstEpisode]
    wind: str
    rose: list[RoseSector]
    sites: list[SiteSummary]


def summarise(store: Store, asked: SeriesRequest, say: Say) -> Summary:
    return summary_of(store, load_period(store, asked.period(store), asked.quantity, say), asked.sites)


def summary_of(store: Store, loaded: Loaded, sites: Sequence[str] = ()) -> Summary:
    """It describes the mean of these sites, or else that of all the outdoor ones."""
    hourly, quantity, first = loaded.hourly, loaded.about.quantity, loaded.hourly.span[0]
    cube = hourly.in_use
    outdoor = np.flatnonzero(~cube.sites.indoor | cube.sites.indoor.all()).tolist()
    columns = chosen_columns(store, hourly, sites) or outdoor
    series, local = cube.series(quantity)[:, columns], LocalHours.of(cube.times, loaded.about.timezone)
    values, unconfirmed = network_mean(series, quantity), hourly.unconfirmed[:, 0, columns]
    days, means = daily_means(values, local, quantity)
    wind, rose = _rose(store, loaded.period, values, quantity)
    return Summary(
        **asdict(replace(loaded.about, basis=basis_of(hourly, columns))),
        mean=plain(float(time_mean(values, quantity)), 4),
        hours=int(np.isfinite(values).sum()),
        cycles={
            name.removeprefix("by_"): Cycle(*map(plain_list, bands))
            for name, bands in cycles(values, local, quantity)._asdict().items()
        },
        calendar=[CalendarDay(str(day), plain(mean, 4)) for day, mean in zip(days, means, strict=True)],
        episodes=[
            WorstEpisode(
                start_ms=(first + e.first) * HOUR_MS,
                end_ms=(first + e.stop) * HOUR_MS,
                peak_ms=(first + e.peak) * HOUR_MS,
                hours=e.stop - e.first,
                mean=plain(e.mean, 4),
                highest=plain(e.peak_value, 4),
                site=hourly.deployments[columns[e.worst_site]].site.name,
                node=hourly.deployments[columns[e.worst_site]].node,
                site_mean=plain(e.worst_site_mean, 4),
                site_unconfirmed=bool(unconfirmed[e.first : e.stop, e.worst_site].any()),
            )
            for e in worst_episodes(series, quantity)
        ],
        wind=wind,
        rose=rose,
        sites=site_summaries(hourly),
    )


def _rose(store: Store, period: Period, values: Floats, quantity: str) -> tuple[str, list[RoseSector]]:
    """The rose is drawn from whichever source has the wind of more hours."""
    vanes = query(store, period, None, ["wind_speed", "wind_direction"]).in_use
    vanes = vanes.select(sites=~vanes.sites.indoor)
    winds = {
        "the network's vanes": roses.network_wind(vanes.values[:, 0], vanes.values[:, 1]),
        "the weather feed": weather.wind(store, period),
    }
    found = {source: roses.rose(values, *wind, quantity) for source, wind in winds.items()}
    rose = found[source := max(found, key=lambda source: found[source].hours)]
    if rose.hours < FEWEST_WINDS or not rose.share.any():
        return "", []
    rows = [
        *zip(roses.SECTORS, rose.share, rose.mean, rose.high_share, strict=True),
        ("calm", rose.calm_share, rose.calm_mean, rose.calm_high_share),
    ]
    return source, [RoseSector(name, *(plain(number, 4) for number in numbers)) for name, *numbers in rows]
