"""The cycle's part of the public site."""

from airquilt.analysis.aqi.averages import HISTORY_HOURS
from airquilt.analysis.exposure import people_per_cell
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import NotEnoughData
from airquilt.core.basis import Basis
from airquilt.core.executors import Mapper
from airquilt.core.times import HOUR_MS, now_ms
from airquilt.services.analysis_input import AnalysisInput
from airquilt.services.forecast_weather import NO_WEATHER, ForecastWeather
from airquilt.services.public import places
from airquilt.services.public.air import NOW, PublicAir, joined
from airquilt.services.public.districts import of_districts
from airquilt.services.public.forecasts import forecast_sites
from airquilt.services.public.snapping import snapped_input
from airquilt.store import Store, public_sensors, results
from airquilt.store.areas import load_areas


def publish(
    store: Store,
    inputs: AnalysisInput,
    revision: int,
    weather: ForecastWeather = NO_WEATHER,
    map_tasks: Mapper = map,
    learned: Learned | None = None,
) -> None:
    """`revision` is the store's from before `inputs` were loaded. A finished hour is worked out once for each."""
    if not inputs.settings.public_view:
        results.forget(store, PublicAir)
        return
    before = results.load(store, PublicAir)
    if before and before.revision != revision:
        before = None
    finished = inputs.last < now_ms() // HOUR_MS
    if not (before and before.last == inputs.last and before.finished):
        results.save(store, _made(store, inputs, (revision, finished), before, weather, map_tasks, learned))


def _made(
    store: Store,
    inputs: AnalysisInput,
    version: tuple[int, bool],
    before: PublicAir | None,
    weather: ForecastWeather,
    map_tasks: Mapper,
    learned: Learned | None,
) -> PublicAir:
    snapped, column_of = snapped_input(store, inputs, map_tasks, learned)
    standard, kept = inputs.settings.aqi, learned or Learned()
    grid = places.public_grid(snapped.cube)
    ahead = forecast_sites(snapped.only(standard.pollutants), weather, kept.part("forecasts"))
    earlier = (before.last, before.places) if before and before.grid == grid else None
    cells = places.of_cells(snapped, grid, ahead, earlier, kept.part("cells"), map_tasks)
    if not cells.values:
        raise NotEnoughData(
            "waiting for readings of air, heat or noise from two outdoor sites with a position"
        )
    areas = [area for area in load_areas(store) if area.kind == "district"]
    districts, in_districts = of_districts(areas, grid, cells)

    now = now_ms()
    present = {d.node_id: d for d in inputs.deployments if d.start_ms <= now < d.end_ms and d.id in column_of}
    sensors = [sensor for sensor in public_sensors.load(store, now_ms=now) if sensor.node in present]
    columns = [column_of[present[sensor.node].id] for sensor in sensors]
    first_hours = [-(-present[sensor.node].start_ms // HOUR_MS) for sensor in sensors]
    of_sensors = places.of_sensors(snapped, columns, first_hours, ahead)

    at_sensors = places.at_sensors(snapped, grid, cells)
    headline = places.headline(
        standard, cells.index[NOW].astype(float), people_per_cell(areas, grid), at_sensors
    )
    return PublicAir(
        *version,
        inputs.last,
        standard.name,
        grid,
        districts,
        sensors,
        joined(cells, in_districts, of_sensors),
        headline,
        Basis.UNCORRECTED.word in inputs.count_bases(standard.pollutants, HISTORY_HOURS),
        [quantity for quantity in standard.pollutants if quantity in cells.values],
    )
