"""What every analysis starts from: the recent weeks as a clean cube, and the land that it lies on."""

from dataclasses import dataclass

import numpy as np

from airquilt.analysis.landuse import LandUse
from airquilt.analysis.model import Cube, NotEnoughData
from airquilt.cycle.examination import examine_older, examine_recent, first_day
from airquilt.cycle.executors import Mapper
from airquilt.cycle.land import load_land_use, with_land_use
from airquilt.hourly import Hourly, load_hourly, with_new_faults
from airquilt.settings import Settings, load_settings
from airquilt.store import Store, hours
from airquilt.store.network import Deployment
from airquilt.store.settle import settle
from airquilt.times import ALWAYS_MS, DAY_MS, FOREVER_MS, now_ms


@dataclass
class Survey:
    """`cube` ends with hour `last`, counted from 1970, and has one site for each of `deployments`."""

    settings: Settings
    cube: Cube
    deployments: list[Deployment]
    last: int
    land_use: LandUse | None


def catch_up(store: Store, from_ms: int = ALWAYS_MS, to_ms: int = FOREVER_MS) -> None:
    """Bring the hourly means, and the flags of this period, up to date."""
    _catch_up(store, range(from_ms // DAY_MS, to_ms // DAY_MS + 1), map)


def _catch_up(store: Store, days: range, map_tasks: Mapper) -> Hourly | None:
    """Return the recent weeks, if they were examined just now."""
    revision, settings = store.revision, load_settings(store)
    settle(store)
    if (last := hours.last_hour(store, before_ms=now_ms())) is None:
        return None
    while examine_older(store, settings, last, days, map_tasks):
        pass
    return examine_recent(store, settings, last, revision, map_tasks) if days.stop > first_day(last) else None


def take_survey(
    store: Store, *, until_ms: int | None = None, days: int | None = None, map_tasks: Mapper = map
) -> Survey:
    """Of the 30 days, or these `days`, up to the newest hour that a quorum reported before `until_ms`."""
    settle(store)
    last = hours.last_hour(store, before_ms=min(now_ms(), FOREVER_MS if until_ms is None else until_ms))
    if last is None:
        raise NotEnoughData(
            "waiting for the first dated readings, of an hour or less, from a deployed node or a file"
        )
    first = (
        24 * first_day(last)
        if days is None
        else max(last + 1 - 24 * days, 24 * (hours.span(store) or (0,))[0])
    )
    examined = _catch_up(store, range(first // 24, last // 24 + 1), map_tasks)
    settings, land_use = load_settings(store), load_land_use(store)
    if examined and examined.span == (first, last):
        hourly = with_new_faults(store, examined)
    else:
        hourly = load_hourly(store, first, last, reference_c=settings.aqi.reference_c)
    del examined  # It holds a copy of the cube.
    return Survey(settings, trimmed(hourly.clean, land_use), hourly.deployments, last, land_use)


def trimmed(cube: Cube, land_use: LandUse | None) -> Cube:
    """From its first hour with a value, without empty quantities, and with land use for its sites."""
    present = np.asarray(np.isfinite(cube.values).any(axis=2))
    start, rows = int(present.any(axis=1).argmax()), np.asarray(present.any(axis=0))
    quantities = [quantity for quantity, kept in zip(cube.quantities, rows, strict=True) if kept]
    values = cube.values[start:] if rows.all() else cube.values[start:, rows]
    return Cube(cube.times[start:], quantities, with_land_use(cube.sites, land_use), values)
