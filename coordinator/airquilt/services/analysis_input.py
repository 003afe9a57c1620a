"""What every analysis starts from: the recent weeks as a clean cube, and the land that it lies on."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from airquilt.analysis.aqi.averages import HISTORY_HOURS
from airquilt.analysis.aqi.live import AirIndex, live_index, rests_on_unconfirmed
from airquilt.analysis.landuse import LandUse
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Bools, Cube, Floats, Ints, NotEnoughData
from airquilt.core.basis import BASES, Basis, weakest
from airquilt.core.executors import Mapper
from airquilt.core.memory import release_freed_memory
from airquilt.core.periods import Period
from airquilt.core.times import ALWAYS_MS, DAY_MS, FOREVER_MS, now_ms
from airquilt.quality.examination import examine_older, examine_recent, first_day
from airquilt.quality.hourly import Hourly
from airquilt.quality.overlay import Codes
from airquilt.quality.query import query, stored_faults
from airquilt.services.land_use import load_land_use, with_land_use
from airquilt.store import Store, hours, series
from airquilt.store.compaction import compact
from airquilt.store.network import Deployment
from airquilt.store.settings import Settings, load_settings


@dataclass
class AnalysisInput:
    """`cube` ends with hour `last`, counted from 1970, and has one site for each of `deployments`.

    It holds the sound values. `unconfirmed` has the others in use, by quantity, as (hours, sites, values).
    `confirmed` has the (hours, sites) of those sound ones that are local events.
    `basis` says, by quantity and as (time, site), what each value in use rests on.
    """

    settings: Settings
    cube: Cube
    deployments: list[Deployment]
    last: int
    land_use: LandUse | None
    unconfirmed: dict[str, tuple[Ints, Ints, Floats]] = field(default_factory=dict)
    confirmed: dict[str, tuple[Ints, Ints]] = field(default_factory=dict)
    basis: dict[str, Codes] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        settings: Settings,
        in_use: Cube,
        unconfirmed: Bools,
        confirmed: Bools,
        deployments: list[Deployment],
        last: int,
        land_use: LandUse | None,
        basis: Codes | None = None,
    ) -> Self:
        """From the first hour with a value, without empty quantities, and with land use. This alters `in_use`."""
        present = np.asarray(np.isfinite(in_use.values).any(axis=2))
        start, rows = int(present.any(axis=1).argmax()), np.flatnonzero(present.any(axis=0))
        values, kept, local, bases = in_use.values[start:], {}, {}, {}
        for row in rows:
            if basis is not None:
                bases[in_use.quantities[row]] = basis[start:, row] * np.isfinite(values[:, row])
            hours, columns = np.nonzero(confirmed[start:, row])
            local[in_use.quantities[row]] = hours, columns
            hours, columns = np.nonzero(unconfirmed[start:, row] & np.isfinite(values[:, row]))
            if len(hours):
                kept[in_use.quantities[row]] = hours, columns, values[hours, row, columns]
                values[hours, row, columns] = np.nan
        cube = Cube(
            in_use.times[start:],
            [in_use.quantities[row] for row in rows],
            with_land_use(in_use.sites, land_use),
            values if len(rows) == len(in_use.quantities) else values[:, rows],
        )
        return cls(settings, cube, deployments, last, land_use, kept, local, bases)

    @property
    def period(self) -> Period:
        return Period.of_hours(self.last + 1 - len(self.cube.times), self.last)

    def only(self, quantities: Collection[str]) -> Self:
        return replace(self, cube=self.cube.only(quantities))

    def in_use(self, quantity: str) -> Floats:
        """One quantity as (time, site), with its unconfirmed values."""
        series = self.cube.series(quantity)
        if quantity in self.unconfirmed:
            hours, columns, values = self.unconfirmed[quantity]
            series = series.copy()
            series[hours, columns] = values
        return series

    def is_unconfirmed(self, quantity: str) -> Bools:
        """As (time, site)."""
        marks = np.zeros(self.cube.series(quantity).shape, np.bool_)
        if quantity in self.unconfirmed:
            marks[self.unconfirmed[quantity][:2]] = True
        return marks

    def is_local(self, quantity: str) -> Bools:
        """Where a value, confirmed or not, says nothing of the rest of the city."""
        marks = self.is_unconfirmed(quantity)
        if quantity in self.confirmed:
            marks[self.confirmed[quantity]] = True
        return marks

    def site_basis(self, quantities: Collection[str], hours: int) -> Codes:
        """For each site, the weakest basis of these quantities in the last `hours`."""
        if not (known := [quantity for quantity in quantities if quantity in self.basis]):
            return np.zeros(len(self.cube.sites), np.int8)
        codes = np.vstack([self.basis[quantity][-hours:] for quantity in known])
        return weakest(codes, np.vstack([np.isfinite(self.in_use(q)[-hours:]) for q in known]), axis=0)

    def count_bases(self, quantities: Collection[str], hours: int) -> dict[str, int]:
        """How many of a map's stations have each basis, from the weakest. None has, if some have no basis."""
        codes, on_map = self.site_basis(quantities, hours), self.cube.sites.on_map
        reporting = np.isfinite(self.cube.select(hours=slice(-hours, None)).only(quantities).values).any(
            axis=(0, 1)
        )
        if (on_map & reporting & (codes == Basis.NONE)).any():
            return {}
        return {
            BASES[code]: count
            for code, count in enumerate(np.bincount(codes[on_map]).tolist())
            if code and count
        }

    def site_index(self, hours: int) -> tuple[AirIndex, Bools]:
        """The AQI of the last `hours` and some before, and where unconfirmed values raise it or make it up."""
        standard, recent = self.settings.aqi, slice(-(hours + HISTORY_HOURS), None)
        pollutants = [quantity for quantity in self.cube.quantities if quantity in standard.pollutants]
        air = live_index({q: self.in_use(q)[recent] for q in pollutants}, standard.name)
        if self.unconfirmed.keys().isdisjoint(pollutants):
            return air, np.zeros(air.index.shape, np.bool_)
        sound = live_index({q: self.cube.series(q)[recent] for q in pollutants}, standard.name)
        return air, rests_on_unconfirmed(air.index, sound.index)


def catch_up(
    store: Store, from_ms: int = ALWAYS_MS, to_ms: int = FOREVER_MS, map_tasks: Mapper = map
) -> None:
    """Bring the hourly means, and the flags of this period, up to date."""
    _catch_up(store, range(from_ms // DAY_MS, to_ms // DAY_MS + 1), map_tasks)


def _catch_up(store: Store, days: range, map_tasks: Mapper, learned: Learned | None = None) -> Hourly | None:
    """Return the recent weeks, if they were examined just now."""
    revision, settings = store.revision, load_settings(store)
    compact(store)
    series.pack(store, days)
    if (last := hours.last_hour(store, before_ms=now_ms())) is None:
        return None
    while examine_older(store, settings, last, days, map_tasks):
        pass
    return (
        examine_recent(store, settings, last, revision, map_tasks, learned)
        if days.stop > first_day(last)
        else None
    )


def load_analysis_input(
    store: Store,
    *,
    until_ms: int | None = None,
    days: int | None = None,
    map_tasks: Mapper = map,
    learned: Learned | None = None,
) -> AnalysisInput:
    """Of the 30 days, or these `days`, up to the newest hour that a quorum reported before `until_ms`."""
    compact(store)
    last = hours.last_hour(store, before_ms=min(now_ms(), FOREVER_MS if until_ms is None else until_ms))
    if last is None:
        raise NotEnoughData(
            "waiting for the first dated readings, of an hour or less, from a deployed node or a file"
        )
    first = 24 * first_day(last)
    if days is not None:
        first = last + 1 - 24 * days
        first = max(first, 24 * hours.first_day_of_record(store, first // 24, last // 24))
    examined = _catch_up(store, range(first // 24, last // 24 + 1), map_tasks, learned)
    release_freed_memory()
    settings, land_use = load_settings(store), load_land_use(store)
    if examined and examined.span == (first, last):
        hourly = examined.with_faults(stored_faults(store, Period.of_hours(first, last), examined.means))
    else:
        hourly = query(store, Period.of_hours(first, last))
    del examined  # It holds a copy of the cube.
    return AnalysisInput.of(
        settings,
        hourly.take_in_use(),
        hourly.unconfirmed,
        hourly.confirmed,
        hourly.deployments,
        last,
        land_use,
        hourly.basis,
    )
