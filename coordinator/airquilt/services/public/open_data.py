"""Downloads for anyone. They hold what the site shows and no more, and each row carries the credit."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.model import Bools
from airquilt.core.times import HOUR_MS, iso
from airquilt.formats.export import Geometry, Row, Table
from airquilt.services.public.air import NOW, PAST_HOURS, PublicAir
from airquilt.services.public.views import blocks, highest, summary, whole
from airquilt_agent.protocol.quantities import QUANTITIES, units_of

RATING = ("aqi", "category", "unconfirmed", "standard", "uncorrected", "credit")

Piece = list[Sequence[object]]


def _rating(air: PublicAir, index: NDArray[np.floating], unconfirmed: Bools, credit: str) -> Piece:
    names = np.array([*(category.name for category in air.standard.categories), None])
    categories = names[np.where(np.isnan(index), -1, air.standard.category(index))]
    same = ([each] * len(index) for each in (air.standard_name, int(air.uncorrected), credit))
    return [whole(index), categories.tolist(), unconfirmed.astype(int).tolist(), *same]


def newest_map(air: PublicAir, credit: str) -> Table:
    """A row for each cell that has a value."""
    grid, places = air.grid, air.places
    known = np.asarray(np.isfinite([places.index[NOW], *places.values.values()]).any(axis=0))
    places, cells = places.select(kept := np.flatnonzero(known[: len(grid)])), grid.cells()
    units = {q: units_of(q if q in QUANTITIES else "temperature")[0] for q in places.values}

    def square(row: Row) -> Geometry:
        corners = ((-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1))
        ring = [
            [round(row["lon"] + x * grid.lon_step / 2, 5), round(row["lat"] + y * grid.lat_step / 2, 5)]
            for x, y in corners
        ]
        return {"type": "Polygon", "coordinates": [ring]}

    piece = [
        [iso(air.last * HOUR_MS)] * len(kept),
        cells.lat[kept].tolist(),
        cells.lon[kept].tolist(),
        places.dominant.tolist(),
        *map(whole, places.values.values()),
        *_rating(air, places.index[NOW], places.unconfirmed[NOW], credit),
    ]
    columns = ["time", "lat", "lon", "dominant", *(f"{q} ({unit})" for q, unit in units.items()), *RATING]
    return Table(columns, [piece], square)


def daily_highs(air: PublicAir, zone: str, credit: str) -> Table:
    """Each cell's highest hourly index of each local day."""
    cells = air.grid.cells()

    def pieces() -> Iterator[Piece]:
        for day in blocks(air, zone, 24):
            index, unconfirmed = highest(air, day)
            kept = np.flatnonzero(np.isfinite(index[: len(cells)]) & (not day.forecast))
            place = cells.lat[kept].tolist(), cells.lon[kept].tolist()
            rating = _rating(air, index[kept], unconfirmed[kept], credit)
            yield [[day.day.isoformat()] * len(kept), *place, *rating]

    return Table(["day", "lat", "lon", *RATING], pieces())


def named_hours(air: PublicAir, credit: str) -> Table:
    """Each measured hour of the districts and the public sensors."""

    def pieces() -> Iterator[Piece]:
        times = np.array([iso(hour * HOUR_MS) for hour in range(air.first, air.last + 1)])
        for each in summary(air)["named"]:
            own = slice(PAST_HOURS), each["place"]
            index, unconfirmed = air.places.index[own], air.places.unconfirmed[own]
            kept = np.flatnonzero(np.isfinite(index))
            place = ([fact] * len(kept) for fact in (each["kind"], each["name"], each["lat"], each["lon"]))
            yield [times[kept].tolist(), *place, *_rating(air, index[kept], unconfirmed[kept], credit)]

    return Table(["time", "kind", "name", "lat", "lon", *RATING], pieces())
