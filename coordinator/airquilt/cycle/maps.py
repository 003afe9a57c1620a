"""Maps of each quantity and of the AQI: the last day, now, and the forecast."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from airquilt.analysis.aqi import live_index, map_index
from airquilt.analysis.aqi.averages import HISTORY_HOURS
from airquilt.analysis.grid import Grid, main_body
from airquilt.analysis.inference import infer, mappable, within_reach
from airquilt.analysis.model import HOUR, Cube, Estimate, Floats, NotEnoughData, Sites
from airquilt.analysis.stations import require_mappable, usable, valid_range
from airquilt.cycle.executors import Mapper
from airquilt.cycle.land import with_land_use
from airquilt.cycle.layers import AQI, Layer
from airquilt.cycle.survey import Survey
from airquilt_agent.protocol.quantities import units_of

FEWEST_STATIONS = 2
# With many stations to each neighbourhood, a week fits a map about as well as a month.
LARGE_NETWORK, LARGE_FIT_HOURS = 300, 168


def mapped_quantities(cube: Cube) -> list[str]:
    return [q for q in cube.quantities if mappable(q) and usable(cube, q).sum() >= FEWEST_STATIONS]


def grid_for(cube: Cube, cell_m: float | None = None) -> Grid:
    sites = main_body(cube.sites)
    return Grid.around(sites.lat, sites.lon, cell_m=cell_m)


def make_maps(
    survey: Survey,
    quantities: Sequence[str] | None = None,
    *,
    method: str | None = None,
    cell_m: float | None = None,
    hours: int = 24,
    ahead: Mapping[str, Estimate] | None = None,
    map_tasks: Mapper = map,
) -> list[Layer]:
    """Layers over the last `hours`, of `quantities` (default: all) and of the AQI, which comes first.

    `ahead` has forecasts by quantity as (horizon, site), which carry the layers on into the future.
    """
    cube, standard = survey.cube, survey.settings.aqi
    method, possible = method or survey.settings.map_method, mapped_quantities(cube)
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
    grid = grid_for(cube, cell_m)
    cells = with_land_use(grid.cells(), survey.land_use)
    past = min(hours + HISTORY_HOURS, len(cube.times))
    task = partial(_estimate, cells=cells, method=method, past=past)
    recent = cube.select(hours=slice(-LARGE_FIT_HOURS, None)) if len(cube.sites) > LARGE_NETWORK else cube
    # A quantity that stopped before those days has to be fitted on the earlier ones.
    fitted = [recent if usable(recent, q).any() else cube for q in wanted]
    inputs = [
        each if method.startswith("aqinf") else _only(each, q) for each, q in zip(fitted, wanted, strict=True)
    ]
    futures = [(ahead or {}).get(quantity) for quantity in wanted]
    estimates = dict(zip(wanted, map_tasks(task, inputs, wanted, futures), strict=True))

    length = max(len(estimate.mean) for estimate in estimates.values())
    estimates = {quantity: _padded(estimate, length) for quantity, estimate in estimates.items()}
    shown = slice(max(past - hours, 0), None)
    frame = standard, grid, survey.last + 1 - past + shown.start, past - 1 - shown.start
    layers = [Layer(q, units_of(q)[0], *frame, *(band[shown] for band in e)) for q, e in estimates.items()]
    if pollutants := {q: e for q, e in estimates.items() if q in standard.pollutants}:
        bands = [
            live_index({q: e[at] for q, e in pollutants.items()}, standard.name).index for at in range(3)
        ]
        now = map_index(
            {q: Estimate(*(band[:past] for band in e)) for q, e in pollutants.items()}, standard.name
        )
        for band, value in zip(bands, (now.index, now.low, now.high), strict=True):
            band[past - 1] = value
        extra = {"dominant": now.dominant.astype(str), "partial": now.partial, "probability": now.probability}
        layers.insert(0, Layer(AQI, "", *frame, bands[0][shown], bands[1][shown], bands[2][shown], extra))
    elif quantities and AQI in quantities:
        raise NotEnoughData(
            f"waiting for {FEWEST_STATIONS} outdoor sites to report {' or '.join(standard.pollutants)}"
        )
    return layers


def _only(cube: Cube, quantity: str) -> Cube:
    """Tasks may go to other processes, so each takes no more than it needs."""
    return Cube(cube.times, [quantity], cube.sites, cube.series(quantity)[:, None])


def _padded(estimate: Estimate, length: int) -> Estimate:
    return Estimate(
        *(np.pad(band, ((0, length - len(band)), (0, 0)), constant_values=np.nan) for band in estimate)
    )


def _estimate(
    cube: Cube, quantity: str, ahead: Estimate | None, *, cells: Sites, method: str, past: int
) -> Estimate:
    """(hour, cell) for the last `past` hours and then the forecast ones; NaN out of the stations' reach."""
    near = within_reach(cube, quantity, cells)
    estimate = partial(
        infer, quantity=quantity, at=cells.select(near), method=method, since=cube.times[-past]
    )
    if ahead is None:
        found = np.array(estimate(cube))
    else:
        found = np.array(estimate(_continued(cube, quantity, ahead)))
        found[1:, past:] = _widened(Estimate(*found[:, past:]), ahead, quantity)
        # Forecasts barely touch the fit, but where it is quick the measured hours get one that is theirs alone.
        if len(cube.sites) <= LARGE_NETWORK:
            found[:, :past] = estimate(cube)
    bands = np.full((*found.shape[:2], len(cells)), np.nan)
    bands[..., near] = found
    return Estimate(*bands)


def _continued(cube: Cube, quantity: str, ahead: Estimate) -> Cube:
    """With the sites' forecasts as if they were readings."""
    times = np.concatenate([cube.times, cube.times[-1] + HOUR * np.arange(1, len(ahead.mean) + 1)])
    series = np.concatenate([cube.series(quantity), ahead.mean])
    return Cube(times, [quantity], cube.sites, series[:, None])


def _widened(mapped: Estimate, ahead: Estimate, quantity: str) -> Floats:
    """The ends of a forecast map's intervals, once the forecasts' usual error is added to the map's own."""
    mean, low, high = mapped
    if (known := np.isfinite(ahead.mean).all(axis=0)).any():
        below, above = (np.median(np.abs(end - ahead.mean)[:, known], axis=1)[:, None] for end in ahead[1:])
        low, high = mean - np.hypot(mean - low, below), mean + np.hypot(high - mean, above)
    return np.clip([low, high], *valid_range(quantity))
