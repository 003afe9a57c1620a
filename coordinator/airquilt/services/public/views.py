"""The stored public air, as the site's scripts read it.

Each view holds every place, so that no request says which one a resident cares about.
"""

from datetime import date
from itertools import groupby
from typing import NamedTuple, TypedDict
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.grid import Grid
from airquilt.core.times import HOUR_MS, as_datetime, iso, local_date
from airquilt.services.public.air import NOW, Headline, PublicAir

BLOCK_HOURS = 3
NO_INDEX = -1
# For each category, which of the six pieces of health advice it gets. The default is one each, in order.
ADVICE = {"eu-eea-2024": (0, 0, 1, 2, 3, 4), "uk-daqi": (0, 0, 0, 2, 2, 2, 3, 3, 3, 4)}

Whole = list[int | None]


class Category(TypedDict):
    name: str
    colour: str
    upper: int
    advice: int


class NamedPlace(TypedDict):
    """`place` is its position in the lists of the map and the week."""

    kind: str
    name: str
    lat: float
    lon: float
    bounds: tuple[float, float, float, float] | None
    worst: int | None
    place: int
    index: int | None
    dominant: str
    unconfirmed: bool
    values: dict[str, int | None]


class Summary(TypedDict):
    """`time` is the start of the newest measured hour. `typical` has the median cell's heat and noise."""

    time: str
    standard: str
    categories: list[Category]
    pollutants: list[str]
    uncorrected: bool
    headline: Headline | None
    typical: dict[str, int]
    named: list[NamedPlace]


class PublicMap(Summary):
    grid: Grid
    index: Whole
    dominant: list[str]
    values: dict[str, Whole]
    unconfirmed: list[int]


class Block(NamedTuple):
    """Some hours of one local day, which are all measured or all forecast."""

    day: date
    forecast: bool
    rows: slice


class BlockRow(TypedDict):
    """`steps` has each place's highest index as the difference from the place before, which compresses well."""

    day: str
    start: str
    hours: int
    forecast: bool
    steps: list[int]
    unconfirmed: list[int]


class Week(TypedDict):
    time: str
    blocks: list[BlockRow]


def whole(values: NDArray[np.floating]) -> Whole:
    found: Whole = np.where(
        np.isnan(values), np.array(None), np.rint(np.nan_to_num(values)).astype(int)
    ).tolist()
    return found


def summary(air: PublicAir) -> Summary:
    places, standard = air.places, air.standard
    advice = ADVICE.get(standard.name, range(len(standard.categories)))
    named = [("district", d.name, round(d.lat, 5), round(d.lon, 5), d.bounds, d.worst) for d in air.districts]
    sensors = [("sensor", s.name, s.lat, s.lon, None, None) for s in air.sensors]
    index, values = whole(places.index[NOW]), {q: whole(each) for q, each in places.values.items()}
    return Summary(
        time=iso(air.last * HOUR_MS),
        standard=standard.name,
        categories=[
            Category(name=name, colour=colour, upper=upper, advice=level)
            for (name, colour, upper), level in zip(standard.categories, advice, strict=True)
        ],
        pollutants=air.pollutants,
        uncorrected=air.uncorrected,
        headline=air.headline,
        typical={
            quantity: round(float(np.nanmedian(cells)))
            for quantity, each in places.values.items()
            if quantity not in standard.pollutants and np.isfinite(cells := each[: len(air.grid)]).any()
        },
        named=[
            NamedPlace(
                kind=kind,
                name=name,
                lat=lat,
                lon=lon,
                bounds=bounds,
                worst=worst,
                place=at,
                index=index[at],
                dominant=str(places.dominant[at]),
                unconfirmed=bool(places.unconfirmed[NOW, at]),
                values={quantity: each[at] for quantity, each in values.items()},
            )
            for at, (kind, name, lat, lon, bounds, worst) in enumerate([*named, *sensors], len(air.grid))
        ],
    )


def public_map(air: PublicAir) -> PublicMap:
    places = air.places
    return PublicMap(
        **summary(air),
        grid=air.grid,
        index=whole(places.index[NOW]),
        dominant=places.dominant.tolist(),
        values={quantity: whole(each) for quantity, each in places.values.items() if np.isfinite(each).any()},
        unconfirmed=np.flatnonzero(places.unconfirmed[NOW]).tolist(),
    )


def blocks(air: PublicAir, zone: str, hours: int) -> list[Block]:
    """Runs of `hours` by the local clock, from seven days before the newest measured hour's."""

    def key(row: int) -> tuple[date, bool, int]:
        clock = as_datetime((air.first + row) * HOUR_MS).astimezone(ZoneInfo(zone))
        return clock.date(), row > NOW, clock.hour // hours

    today = local_date(air.last * HOUR_MS, zone)
    runs = (
        (day, forecast, [*rows]) for (day, forecast, _), rows in groupby(range(len(air.places.index)), key)
    )
    return [
        Block(day, ahead, slice(rows[0], rows[-1] + 1))
        for day, ahead, rows in runs
        if (today - day).days <= 7
    ]


def highest(air: PublicAir, block: Block) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Each place's highest index, and whether that rests on an unconfirmed reading."""
    index = air.places.index[block.rows].astype(np.float32)
    most = np.fmax.reduce(index)
    return most, (air.places.unconfirmed[block.rows] & (index == most)).any(axis=0) & (not block.forecast)


def week(air: PublicAir, zone: str) -> Week:
    rows = []
    for block in blocks(air, zone, BLOCK_HOURS):
        index, unconfirmed = highest(air, block)
        rows.append(
            BlockRow(
                day=block.day.isoformat(),
                start=iso((air.first + block.rows.start) * HOUR_MS),
                hours=block.rows.stop - block.rows.start,
                forecast=block.forecast,
                steps=np.diff(np.nan_to_num(index, nan=NO_INDEX).astype(int), prepend=0).tolist(),
                unconfirmed=np.flatnonzero(unconfirmed).tolist(),
            )
        )
    return Week(time=iso(air.last * HOUR_MS), blocks=rows)
