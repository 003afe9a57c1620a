"""The map of a period's mean, and of its days over a limit."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from airquilt.analysis.grid import Grid, holding
from airquilt.analysis.history.period_map import days_of, is_raised, period_map
from airquilt.analysis.inference import fitted_half_km, within_reach
from airquilt.analysis.limits import LIMIT_SETS, Limit, LimitSet
from airquilt.analysis.local import reached
from airquilt.analysis.model import Bools, Cube, Estimate, NotEnoughData
from airquilt.analysis.stations import usable
from airquilt.analysis.statistics.record import Record, Span
from airquilt.core.limit_names import DEFAULT_LIMITS
from airquilt.core.periods import Period
from airquilt.core.rows import Numbers
from airquilt.formats.values import rounded
from airquilt.services.history.answers import Say
from airquilt.services.history.loading import About, Loaded, SiteSummary, load_period, site_summaries
from airquilt.services.history.periods import within_record
from airquilt.services.history.requests import MeanMapRequest
from airquilt.services.land_use import load_land_use, with_land_use
from airquilt.services.maps.estimation import FEWEST_STATIONS, grid_for
from airquilt.store import Store, hours, network
from airquilt.store.compaction import compact
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.errors import InputError

COVERED = 0.5  # A cell is mapped if a station within reach has this share of the fullest one's hours.


class CellValues(Struct):
    """An item for each cell, with its 90% interval. A cell that is too far from any station has None."""

    value: Numbers
    low: Numbers
    high: Numbers

    @property
    def bands(self) -> Estimate:
        return Estimate(*np.array([self.value, self.low, self.high], np.float64))


class DaysOver(CellValues):
    """Of `days` whole days, those with a mean, or else a highest 8-hour mean, above `limit`.

    `of_sites` has the count that each measured.
    """

    limit: float
    limit_name: str
    days: int
    of_sites: list[int]


class MeanMap(About):
    """The mean rests on `hours`. Cells run west to east, then south to north."""

    grid: Grid
    hours: int
    mean: CellValues
    days_over: DaysOver | None
    unconfirmed_cells: list[int]
    sites: list[SiteSummary]


class _DailyLimit(NamedTuple):
    """A mean above `edge` exceeds `level` once it has been rounded. It is the day's, unless `of_8h` is given."""

    level: float
    edge: float
    name: str
    of_8h: Limit | None = None


def mean_map(store: Store, asked: MeanMapRequest, say: Say) -> MeanMap:
    return mean_maps(store, asked, [asked.quantity], say)[0]


def mean_maps(
    store: Store,
    asked: MeanMapRequest,
    quantities: Sequence[str | None],
    say: Say,
    method: str | None = None,
    cell_m: float | None = None,
) -> list[MeanMap]:
    """Map these quantities, or else all that can be mapped, from the very hours that statistics take."""
    if asked.limit is not None and not np.isfinite(asked.limit):
        raise InputError("a limit must be a number")
    compact(store)
    span = Span.of(within_record(store, asked.period(store)), load_settings(store).timezone)
    limits = LIMIT_SETS[asked.limits or DEFAULT_LIMITS]

    def mapped(quantity: str | None) -> MeanMap:
        loaded = load_period(store, span.period, quantity, say, limits)
        return map_of(store, loaded, limits, say, asked.limit, method, cell_m)

    maps = [mapped(quantity) for quantity in quantities or [None]]
    for quantity in [] if quantities else maps[0].quantities:
        with suppress(NotEnoughData):
            if quantity != maps[0].quantity:
                maps.append(mapped(quantity))
    return maps


def map_of(
    store: Store,
    loaded: Loaded,
    limits: LimitSet,
    say: Say,
    own_limit: float | None = None,
    method: str | None = None,
    cell_m: float | None = None,
) -> MeanMap:
    about, hourly, cube = loaded.about, loaded.hourly, loaded.hourly.in_use
    quantity, land_use = about.quantity, load_land_use(store)
    if (stations := usable(cube, quantity)).sum() < FEWEST_STATIONS:
        raise NotEnoughData(
            f"waiting for readings of {quantity} in that period from {FEWEST_STATIONS} outdoor sites with a position"
        )
    cube.sites = with_land_use(cube.sites, land_use)
    grid = _grid(store, loaded.period, cell_m)
    counts = np.isfinite(cube.series(quantity)).sum(axis=0) * stations
    cells = with_land_use(grid.cells(), land_use)
    lasting = cube.select(sites=counts >= COVERED * counts.max())
    near = within_reach(lasting, quantity, cells, recent_hours=len(cube.times))
    near[holding(grid, lasting.sites)[1]] = True
    sites, their_cells = holding(grid, cube.sites)
    shown = stations[sites] & near[their_cells]
    limit = _daily_limit(limits, quantity) if own_limit is None else _DailyLimit(own_limit, own_limit, "")
    mapped = partial(
        period_map,
        quantity=quantity,
        at=cells.select(near),
        zone=about.timezone,
        method=method or load_settings(store).map_method,
        held=(sites[shown], np.cumsum(near)[their_cells[shown]] - 1),
        say=say,
    )
    counted, edge = cube, limit.edge if limit else None
    found = mapped(cube, unconfirmed=hourly.unconfirmed[:, 0], daily_limit=edge)
    if limit and limit.of_8h:
        counted, sound = (
            _highest_8h(each, loaded, limit.of_8h, limit.level) for each in (cube, hourly.clean)
        )
        marks = is_raised(counted.series(quantity), sound.series(quantity))
        try:
            highest = mapped(counted, unconfirmed=marks, daily_limit=edge)
            found = found._replace(days_over=highest.days_over, days=highest.days)
        except NotEnoughData:
            found = found._replace(days_over=None)
    summaries, read = site_summaries(hourly), np.isfinite(hourly.corrected.series(quantity)).any(axis=0)
    raised = np.zeros(len(cube.sites), np.bool_)
    raised[read] = [site.unconfirmed for site in summaries]
    marked = np.zeros(len(grid), np.bool_)
    if (raised := raised & stations).any():
        half_km = fitted_half_km(hourly.clean, quantity)
        marked = reached(np.ones((1, raised.sum()), np.bool_), cube.sites.select(raised), cells, half_km)[0]
        marked[their_cells[raised[sites]]] = True
    days_over = None
    if limit and found.days_over and found.days:
        days = days_of(counted, quantity, about.timezone)
        own = (days.cube.values[days.whole, 0] > limit.edge).sum(axis=0)[read].tolist()
        days_over = DaysOver(*_on_grid(found.days_over, near), limit.level, limit.name, found.days, own)
    return MeanMap(
        **asdict(about),
        grid=grid,
        hours=found.hours,
        mean=CellValues(*_on_grid(found.mean, near)),
        days_over=days_over,
        unconfirmed_cells=np.flatnonzero(marked & near).tolist(),
        sites=summaries,
    )


def _grid(store: Store, period: Period, cell_m: float | None) -> Grid:
    """The grid lies around every site that reported then, so that the maps of all quantities share it."""
    reporting = hours.deployments_between(store, period.days)
    sites = {d.site.name: d.site for d in network.deployments(store) if d.id in reporting}
    return grid_for(Cube([], [], hours.as_sites([*sites.values()]), np.empty((0, 0, len(sites)))), cell_m)


def edge_of(limit: Limit, limits: LimitSet) -> float:
    """Return the value above which a limit is exceeded after its rounding, in the unit of maps."""
    return limit.micrograms(limits.reference_c) * limit.edge / limit.level


def _daily_limit(limits: LimitSet, quantity: str) -> _DailyLimit | None:
    if (limit := limits.for_days(quantity)) is None:
        return None
    level, edge = limit.micrograms(limits.reference_c), edge_of(limit, limits)
    if limit.averaging == "8h":
        return _DailyLimit(level, edge, f"{limits.short_title}, highest 8 hours", limit)
    return _DailyLimit(level, edge, limits.short_title)


def _highest_8h(cube: Cube, loaded: Loaded, limit: Limit, level: float) -> Cube:
    """Each hour holds its day's highest 8-hour mean. `level` is the limit's, in the cube's unit."""
    span, gain = Span.of(loaded.period, loaded.about.timezone), level / limit.level
    padded, start = np.full((len(cube.sites), len(span.padded.hours)), np.nan), span.padded.hours.start
    own = slice(loaded.period.hours.start - start, loaded.period.hours.stop - start)
    padded[:, own] = cube.values[:, 0].T / gain
    padded[:, 24:-24] = np.fmax.reduce(Record(padded, span).samples(limit), axis=2).repeat(24, axis=1)
    padded[:, :24] = padded[:, -24:] = np.nan
    return Cube(cube.times, cube.quantities, cube.sites, gain * padded[:, own].T[:, None])


def _on_grid(estimate: Estimate, near: Bools) -> tuple[Numbers, Numbers, Numbers]:
    bands = np.full((3, len(near)), np.nan)
    bands[:, near] = estimate
    return rounded(bands[0]), rounded(bands[1]), rounded(bands[2])
