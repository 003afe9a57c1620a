"""A made-up city whose air is known at every time and place."""

import zlib
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import shapely
from numpy.typing import ArrayLike

from airquilt.analysis.geometry import KM_PER_DEGREE
from airquilt.analysis.landuse import ROAD_CLASSES, Bounds, LandUse
from airquilt.analysis.model import Cube, Floats, Sites
from airquilt.analysis.rollup import hourly_means
from airquilt.core.times import HOUR_MS
from airquilt.formats.osm_names import KINDS, MapName, along
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label
from airquilt_sim.city.air import LABELS, LATITUDE, LONGITUDE, Air, Surroundings
from airquilt_sim.city.flaws import Flaws
from airquilt_sim.city.plan import RADIUS_KM, draw_plan

_CENTRE = np.array([LONGITUDE, LATITUDE])
_KM_PER_DEGREE = KM_PER_DEGREE * np.array([np.cos(np.radians(LATITUDE)), 1])
_MARGIN_KM = 2.0

SAMPLES_PER_HOUR = 3
BLOCK_VALUES = 50_000  # Times x places at once: small enough to stay in the processor's cache.
REFERENCE_SCATTER = 0.3  # As a share of a low-cost sensor's.
SPACED_DRAWS, SPACING_KM = 150, 0.45  # The first sites keep apart, so that their markers do not overlap.

# How much a low-cost sensor's hourly mean scatters: (in its unit, as a share of the value).
_SCATTER = {
    "temperature": (0.12, 0.0),
    "humidity": (0.7, 0.0),
    "light": (0.0, 0.04),
    "noise": (0.6, 0.0),
    "co": (10.0, 0.04),
    "no2": (1.0, 0.05),
    "pm25": (0.3, 0.05),
    "pm10": (0.6, 0.06),
}


def _degrees(km: Floats) -> Floats:
    return np.asarray(km / _KM_PER_DEGREE + _CENTRE)


def _unix_s(times: ArrayLike) -> Floats:
    array = np.atleast_1d(times)
    if array.dtype.kind in "fiu":
        return array.astype(np.float64)
    return array.astype("datetime64[ms]").astype(np.float64) / 1000


class City:
    """A town about 10 km across. The same seed gives the same town, with the same air at the same time.

    Times are datetime64 in UTC, or Unix seconds. Pollutants are in µg/m³.
    """

    labels: tuple[Label, ...] = LABELS

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self._plan = plan = draw_plan(self._random("plan"))
        self._air = Air(plan, self._random("air"))
        self.area = shapely.transform(plan.outline, _degrees)
        corners = _degrees(np.array([[-1, -1], [1, 1]]) * (RADIUS_KM + _MARGIN_KM))
        self.land_use = LandUse(
            vertices=_degrees(np.concatenate(plan.streets)),
            ends=np.cumsum([len(street) for street in plan.streets]),
            road_class=plan.road_class,
            pois=_degrees(plan.pois),
            poi_kind=plan.poi_kind,
            bounds=Bounds(*corners.ravel().tolist()),
            credit="A simulated city",
        )

    def names(self) -> list[MapName]:
        """Its districts, and its main streets by their numbers."""
        found = []
        for name, km in self._plan.districts.items():
            lon, lat = _degrees(np.array(km)).round(5).tolist()
            found.append(MapName(name.replace("-", " ").title(), "district", lat, lon, 0))
        for number, (street, kind) in enumerate(
            zip(self._plan.streets, self._plan.road_class, strict=True), 1
        ):
            start, end = _degrees(street[len(street) // 2 - 1 :][:2]).tolist()
            found.append(along(f"Street {number}", ROAD_CLASSES[kind], start, end)[1])
        return sorted(
            (each for each in found if each.kind != "local"), key=lambda each: KINDS.index(each.kind)
        )

    def _random(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(zlib.crc32(f"{self.seed} {purpose}".encode()))

    def sites(self, n: int, references: int = 0) -> Sites:
        """Sensor sites beside streets, thick in some districts and thin in others. A larger `n` only adds.

        The first are `references`. Beside those, the others have the `Flaws` of uncalibrated sensors.
        """
        if n < 0:
            raise InputError(f"a city cannot have {n} sites; ask for 0 or more")
        plan = self._plan
        spots = np.concatenate(plan.streets)
        classes = plan.road_class.repeat([len(street) for street in plan.streets])
        keen = np.array([plan.districts[name] for name in ("old-town", "university", "market")])
        appeal = 0.16 + np.exp(-np.square(spots[:, None] - keen).sum(axis=2) / 2.5).sum(axis=1)
        appeal *= shapely.contains_xy(plan.outline.buffer(-0.2), *spots.T)
        appeal *= classes != ROAD_CLASSES.index("motorway")
        draws = self._random("sites").random((n + SPACED_DRAWS, 3))
        km = spots[np.searchsorted(appeal.cumsum(), draws[:, 0] * appeal.sum())] + 0.08 * (draws[:, 1:] - 0.5)
        spaced = [0]
        for draw in range(1, SPACED_DRAWS):
            if np.hypot(*(km[spaced] - km[draw]).T).min() > SPACING_KM:
                spaced.append(draw)
        km = np.r_[km[spaced], km[SPACED_DRAWS:]][:n]

        names, centres = list(plan.districts), np.array(list(plan.districts.values()))
        counts: Counter[str] = Counter()
        ids = []
        for nearest in np.square(km[:, None] - centres).sum(axis=2).argmin(axis=1):
            counts[names[nearest]] += 1
            ids.append(f"{names[nearest]}-{counts[names[nearest]]}")
        lon, lat = np.round(_degrees(km), 5).T
        return Sites(ids, lat, lon, self.land_use.features(lat, lon), reference=np.arange(n) < references)

    def places(self, lat: ArrayLike, lon: ArrayLike) -> Sites:
        """Any places, such as a map's cells, with the same features as `sites`."""
        lat, lon = np.ravel(lat), np.ravel(lon)
        ids = [f"place-{number}" for number in range(1, len(lat) + 1)]
        return Sites(ids, lat, lon, self.land_use.features(lat, lon))

    def _surroundings(self, sites: Sites) -> Surroundings:
        return self._air.surroundings((np.c_[sites.lon, sites.lat] - _CENTRE) * _KM_PER_DEGREE)

    def _as_read(self, sites: Sites, index: int, unix_s: Floats, truth: Floats) -> Floats:
        """From and to (time, label). With no references, the network is taken to be calibrated."""
        if sites.reference[index] or not sites.reference.any():
            return truth
        flaws = Flaws.draw(self._random(f"{sites.ids[index]} flaws"))
        values = {label.quantity: column for label, column in zip(LABELS, truth.T, strict=True)}
        return np.column_stack([flaws.read(quantity, values, unix_s) for quantity in values])

    def truth(self, times: ArrayLike, sites: Sites) -> Floats:
        """The true values at those instants, as (time, label, site)."""
        unix_s = _unix_s(times)
        values = np.empty((len(unix_s), len(LABELS), len(sites)))
        step = max(16, BLOCK_VALUES // max(len(unix_s), 1))
        for start in range(0, len(sites), step):
            block = slice(start, start + step)
            values[..., block] = self._air.values(unix_s, self._surroundings(sites.select(block)))
        return values

    def history(self, sites: Sites, end: ArrayLike, hours: int) -> Cube:
        """The last `hours` whole hours before `end`, as the instruments at `sites` would have seen them."""
        first = int(_unix_s(end)[0] // 3600) - hours
        period_ms = np.full(hours * SAMPLES_PER_HOUR, HOUR_MS // SAMPLES_PER_HOUR)
        start_ms = first * HOUR_MS + period_ms.cumsum() - period_ms
        truth = self.truth((start_ms + period_ms / 2) / 1000, sites)
        floor, share = np.array([_SCATTER[label.quantity] for label in LABELS]).T
        lowest = np.array([-np.inf if label.quantity == "temperature" else 0 for label in LABELS])
        highest = np.array([100 if label.quantity == "humidity" else np.inf for label in LABELS])
        values = np.empty((hours, len(LABELS), len(sites)))
        for column, site in enumerate(sites.ids):
            read = self._as_read(sites, column, start_ms / 1000, truth[..., column])
            _, means = hourly_means(start_ms, period_ms, read, LABELS)
            bias = 0.4 * self._random(site).normal(size=len(LABELS))
            error = bias + self._random(f"{site} {first}").normal(size=means.shape)
            error *= REFERENCE_SCATTER if sites.reference[column] else 1
            values[..., column] = np.clip(means + error * np.hypot(floor, share * means), lowest, highest)
        times = np.arange(first, first + hours).astype("datetime64[h]")
        return Cube(times, [label.quantity for label in LABELS], sites, values.round(2))

    def sensor(self, sites: Sites, index: int) -> Callable[[float], dict[Label, float]]:
        """What one site reads at a Unix time, without noise, in microseconds: it interpolates between whole minutes."""
        surroundings = self._surroundings(sites.select([index]))

        @lru_cache(maxsize=1)
        def minutes_of(hour: float) -> Floats:
            unix_s = 3600 * hour + 60.0 * np.arange(61)
            return self._as_read(sites, index, unix_s, self._air.values(unix_s, surroundings)[..., 0])

        def read(unix_s: float) -> dict[Label, float]:
            hour, seconds = divmod(unix_s, 3600)
            minute, part = divmod(seconds / 60, 1)
            before, after = minutes_of(hour)[int(minute) : int(minute) + 2]
            return dict(zip(LABELS, (before + part * (after - before)).tolist(), strict=True))

        return read
