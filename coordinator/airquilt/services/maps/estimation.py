"""Maps of each quantity and of the AQI: the last day, now, and the forecast."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from airquilt.analysis.aqi import live_index, map_index
from airquilt.analysis.aqi.averages import HISTORY_HOURS
from airquilt.analysis.aqi.coverage import falsely_reassuring
from airquilt.analysis.cells import show_sensors
from airquilt.analysis.grid import Grid, holding
from airquilt.analysis.inference import fitted_half_km, infer, within_reach
from airquilt.analysis.learned import Learned
from airquilt.analysis.local import reached
from airquilt.analysis.model import HOUR, Bools, Cube, Estimate, Floats, Ints, NotEnoughData, Sites
from airquilt.analysis.stations import mappable, require_mappable, usable, valid_range
from airquilt.core.executors import Mapper
from airquilt.services.analysis_input import AnalysisInput
from airquilt.services.land_use import with_land_use
from airquilt.services.maps.layers import AQI, Layer
from airquilt_agent.protocol.quantities import units_of

FEWEST_STATIONS = 2
# With many stations to each neighbourhood, a week fits a map about as well as a month.
LARGE_NETWORK, LARGE_FIT_HOURS = 300, 168
FEW = 64  # More stations leave so few kernels in doubt that the forecast hours can take those of the measured ones.


class _Input(NamedTuple):
    cube: Cube  # The values in use.
    local: Bools  # Those that are not to be fitted to.


class _Mapped(NamedTuple):
    estimate: Estimate
    half_km: float  # How far from a sensor half of its excess is left.


def mapped_quantities(cube: Cube) -> list[str]:
    return [q for q in cube.quantities if mappable(q) and usable(cube, q).sum() >= FEWEST_STATIONS]


def grid_for(cube: Cube, cell_m: float | None = None) -> Grid:
    return Grid.around_stations(cube.sites, cell_m)


def make_maps(
    inputs: AnalysisInput,
    quantities: Sequence[str] | None = None,
    *,
    method: str | None = None,
    cell_m: float | None = None,
    grid: Grid | None = None,
    hours: int = 24,
    ahead: Mapping[str, Estimate] | None = None,
    snapped_m: float = 0,
    map_tasks: Mapper = map,
    learned: Learned | None = None,
) -> list[Layer]:
    """Layers over the last `hours`, of `quantities` (default: all) and of the AQI, which comes first.

    `ahead` has forecasts by quantity as (horizon, site), which carry the layers on into the future.
    `snapped_m` is the size of the cells that the sites' positions have been snapped to. Such a map hides where
    its sensors are, so it shows only those readings that are worse than the places around could have.
    """
    cube, standard = inputs.cube, inputs.settings.aqi
    method, possible = method or inputs.settings.map_method, mapped_quantities(cube)
    for quantity in quantities or ():
        if quantity != AQI:
            require_mappable(quantity)
            cube.series(quantity)
    wanted = [q for q in possible if quantities is None or q in quantities or q in standard.pollutants]
    if not wanted or set(quantities or ()) - {*wanted, AQI}:
        what = f" of {', '.join(quantities)}" if quantities and AQI not in quantities else ""
        raise NotEnoughData(
            f"waiting for readings{what} from {FEWEST_STATIONS} outdoor sites with a position"
        )
    grid = grid or grid_for(cube, cell_m)
    cells = with_land_use(grid.cells(), inputs.land_use)
    past = min(hours + HISTORY_HOURS, len(cube.times))
    estimate = partial(
        _estimate,
        cells=cells,
        held=holding(grid, cube.sites, snapped_m),
        method=method,
        past=past,
        recent=max(hours, 24),
        discreet=snapped_m > 0,
    )
    tasks = [_input(inputs, quantity, past, alone=not method.startswith("aqinf")) for quantity in wanted]
    futures = [(ahead or {}).get(quantity) for quantity in wanted]
    learned = learned or Learned()
    mapped = dict(zip(wanted, learned.map(map_tasks, estimate, wanted, tasks, wanted, futures), strict=True))

    length = max(len(each.estimate.mean) for each in mapped.values())
    estimates = {quantity: _padded(each.estimate, length) for quantity, each in mapped.items()}
    shown = slice(max(past - hours, 0), None)
    frame = method, standard.name, grid, inputs.last + 1 - past + shown.start, past - 1 - shown.start

    def marks(unconfirmed: Bools, half_km: float) -> Bools:
        """From the sites' marks in the last hours to the cells' in those shown."""
        found, recent = np.zeros((length, len(grid)), np.bool_), unconfirmed[-past:] & ~cube.sites.indoor
        if len(columns := np.flatnonzero(recent.any(axis=0) & cube.sites.located)):
            sites, recent = cube.sites.select(columns), recent[:, columns]
            found[:past] = reached(recent, sites, cells, half_km)
            for site, cell in zip(*holding(grid, sites, snapped_m), strict=True):
                found[:past, cell] |= recent[:, site]
        found[past:] = found[past - 1]  # Forecasts carry a part of the excess on.
        return found[shown]

    layers = [
        Layer(
            q,
            units_of(q)[0],
            *frame,
            e.mean[shown],
            e.low[shown],
            e.high[shown],
            marks(inputs.is_unconfirmed(q), mapped[q].half_km),
        )
        for q, e in estimates.items()
    ]
    if pollutants := {q: e for q, e in estimates.items() if q in standard.pollutants}:
        airs = [live_index({q: e[at] for q, e in pollutants.items()}, standard.name) for at in range(3)]
        bands, parts = [air.index for air in airs], airs[0].by_pollutant
        now = map_index(
            {q: Estimate(*(band[:past] for band in e)) for q, e in pollutants.items()}, standard.name
        )
        for band, value in zip(bands, (now.index, now.low, now.high), strict=True):
            band[past - 1] = value
        extra = {"dominant": now.dominant.astype(str), "partial": now.partial, "probability": now.probability}
        for _, town in grid.parts():  # Pollutants have different reaches, so a map's rim may have only one.
            unknown = falsely_reassuring(
                bands[0][:, town], {q: p[:, town] for q, p in parts.items()}, standard
            )
            for band in bands:
                band[:, town][unknown] = np.nan
            extra["dominant"][town][unknown[past - 1]] = ""
            extra["probability"][town][unknown[past - 1]] = np.nan
        extra["pollutants"] = np.array([*parts])
        extra["leading"] = (
            np.nan_to_num([part[shown] for part in parts.values()], nan=-1).argmax(axis=0).astype(np.uint8)
        )
        unconfirmed = marks(inputs.site_index(hours)[1], max(mapped[q].half_km for q in pollutants))
        layers.insert(
            0, Layer(AQI, "", *frame, bands[0][shown], bands[1][shown], bands[2][shown], unconfirmed, extra)
        )
    elif quantities and AQI in quantities:
        raise NotEnoughData(
            f"waiting for {FEWEST_STATIONS} outdoor sites to report {' or '.join(standard.pollutants)}"
        )
    for layer in layers:
        layer.stations = inputs.count_bases(pollutants if layer.name == AQI else [layer.name], past)
    return layers


def _input(inputs: AnalysisInput, quantity: str, past: int, *, alone: bool) -> _Input:
    """Tasks may go to other processes, so each takes no more than it needs."""
    cube, hours = inputs.cube, slice(None)
    # A quantity that stopped before those days has to be fitted on the earlier ones.
    if (
        len(cube.sites) > LARGE_NETWORK
        and np.isfinite(cube.series(quantity)[-LARGE_FIT_HOURS:, usable(cube, quantity)]).any()
    ):
        hours = slice(-max(LARGE_FIT_HOURS, past), None)
    quantities = [quantity] if alone else cube.quantities
    values = np.stack([inputs.in_use(q)[hours] for q in quantities], axis=1)
    local = np.stack([inputs.is_local(q)[hours] for q in quantities], axis=1)
    return _Input(Cube(cube.times[hours], quantities, cube.sites, values), local)


def _padded(estimate: Estimate, length: int) -> Estimate:
    return Estimate(
        *(np.pad(band, ((0, length - len(band)), (0, 0)), constant_values=np.nan) for band in estimate)
    )


def _estimate(
    learned: Learned,
    given: _Input,
    quantity: str,
    ahead: Estimate | None,
    *,
    cells: Sites,
    held: tuple[Ints, Ints],
    method: str,
    past: int,
    recent: int,
    discreet: bool,
) -> _Mapped:
    """(hour, cell) for the last `past` hours and then the forecast ones; NaN out of the stations' reach.

    `held` pairs sites with the cells that hold them. A station counts if it reported in the `recent` hours.
    """
    cube, row = given.cube, given.cube.quantities.index(quantity)
    stations = usable(cube, quantity)
    reporting = stations & np.isfinite(cube.series(quantity)[-recent:]).any(axis=0)
    sites, their_cells = (each[reporting[held[0]]] for each in held)
    near = within_reach(cube, quantity, cells, recent_hours=recent)
    near[their_cells] = True
    places = np.cumsum(near)[their_cells] - 1
    sound = np.where(given.local[:, [row]], np.nan, cube.values[:, [row]])
    half_km = fitted_half_km(Cube(cube.times, [quantity], cube.sites, sound), quantity)

    def estimate(each: _Input, name: str) -> Floats:
        since, first = cube.times[-past], len(cube.times) - past
        found = infer(
            each.cube,
            quantity,
            cells.select(near),
            method=method,
            since=since,
            unconfirmed=each.local,
            smooth=discreet,
            half_km=half_km,
            learned=learned.part(name),
        )
        at = each.cube.quantities.index(quantity)
        readings, local = each.cube.values[first:, at, sites], each.local[first:, at, sites]
        if discreet:
            readings[~local & ~(readings > found.high[:, places])] = np.nan
        show_sensors(found, quantity, readings, local, places, cube.sites.reference[sites])
        return np.array(found)

    if ahead is None:
        found = estimate(given, "measured")
    else:
        # Forecasts barely touch the fit, but where it is quick the measured hours get one that is theirs alone.
        measured = estimate(given, "measured") if len(cube.sites) <= LARGE_NETWORK else None
        found = estimate(
            _continued(given, quantity, ahead), "measured" if stations.sum() > FEW else "continued"
        )
        found[1:, past:] = _widened(Estimate(*found[:, past:]), ahead, quantity)
        if measured is not None:
            found[:, :past] = measured
    bands = np.full((*found.shape[:2], len(cells)), np.nan)
    bands[..., near] = found
    return _Mapped(Estimate(*bands), half_km)


def _continued(given: _Input, quantity: str, ahead: Estimate) -> _Input:
    """With the sites' forecasts as if they were readings."""
    cube, hours = given.cube, len(ahead.mean)
    times = np.concatenate([cube.times, cube.times[-1] + HOUR * np.arange(1, hours + 1)])
    series = np.concatenate([cube.series(quantity), ahead.mean])
    local = np.pad(given.local[:, [cube.quantities.index(quantity)]], ((0, hours), (0, 0), (0, 0)), "edge")
    return _Input(Cube(times, [quantity], cube.sites, series[:, None]), local)


def _widened(mapped: Estimate, ahead: Estimate, quantity: str) -> Floats:
    """The ends of a forecast map's intervals, once the forecasts' usual error is added to the map's own."""
    mean, low, high = mapped
    if (known := np.isfinite(ahead.mean).all(axis=0)).any():
        below, above = (np.median(np.abs(end - ahead.mean)[:, known], axis=1)[:, None] for end in ahead[1:])
        low, high = mean - np.hypot(mean - low, below), mean + np.hypot(high - mean, above)
    return np.clip([low, high], *valid_range(quantity))
