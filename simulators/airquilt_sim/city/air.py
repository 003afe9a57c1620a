"""What is truly in the town's air: a smooth, fixed function of time and place."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter, map_coordinates

from airquilt.analysis.landuse import ROAD_CLASSES
from airquilt.analysis.model import Floats
from airquilt_agent.protocol.quantities import make_label
from airquilt_sim.city.plan import Plan

LATITUDE, LONGITUDE = 42.0, -15.0  # Open sea, so that the town is taken for no real one.
LABELS = (
    *map(make_label, ("temperature", "humidity", "light", "noise")),
    *(make_label(pollutant, "ug/m3") for pollutant in ("co", "no2", "pm25", "pm10")),
)

_TRAFFIC = {"motorway": 1.0, "primary": 0.7, "secondary": 0.28, "local": 0.025}
_CELL_KM, _REACH_KM = 0.04, 8.0
_STACK_STRENGTHS = (1.0, 0.7, 0.5)


class Surroundings(NamedTuple):
    """What never changes about some places. Levels run from 0 in the country to about 1."""

    km: Floats  # (place, [east, north])
    kerbside: Floats
    traffic: Floats
    urban: Floats
    stoves: Floats


class _Waves:
    """Smooth noise of unit variance: a sum of waves, whose periods never line up."""

    def __init__(self, rng: np.random.Generator, hours: tuple[float, float], km: float = np.inf) -> None:
        count = 12 if np.isinf(km) else 48
        self._per_hour = 2 * np.pi / np.exp(rng.uniform(np.log(hours[0]), np.log(hours[1]), count))
        self._phase = rng.uniform(0, 2 * np.pi, count)
        self._per_km = rng.normal(0, 1, (count, 2)) * rng.lognormal(0, 0.5, (count, 1)) / km
        self._size = np.sqrt(2 / count)

    def __call__(self, hours: Floats, km: Floats | None = None) -> Floats:
        """(time, 1) in, and (time, place) out, or (time, 1) without places."""
        when = hours * self._per_hour + self._phase
        where = self._per_km @ (np.zeros((1, 2)) if km is None else km).T
        return np.asarray(self._size * (np.cos(when) @ np.cos(where) - np.sin(when) @ np.sin(where)))


def _peak(hours: Floats, at: float, width: float, cycle: float = 24) -> Floats:
    return np.exp(-0.5 * (((hours - at + cycle / 2) % cycle - cycle / 2) / width) ** 2)


def _traffic_flow(hours: Floats) -> Floats:
    """About 1 in a rush hour. Weekends have none."""
    since_saturday_noon = (hours - 60) % 168  # Hour 0 began a Thursday.
    weekend = np.exp(-((((since_saturday_noon - 12 + 84) % 168 - 84) / 24) ** 8))
    commuting = 0.65 * _peak(hours, 8, 1.2) + 0.55 * _peak(hours, 17.5, 1.6)
    return np.asarray(0.1 + 0.48 * _peak(hours, 14, 4.8) + (1 - 0.9 * weekend) * commuting)


def _sun_height(hours: Floats) -> Floats:
    """The sine of the sun's elevation."""
    tilt = np.radians(-23.44) * np.cos(2 * np.pi * (hours / 24 + 10) / 365.2422)
    latitude = np.radians(LATITUDE)
    return np.asarray(
        np.sin(latitude) * np.sin(tilt) - np.cos(latitude) * np.cos(tilt) * np.cos(hours * np.pi / 12)
    )


def _road_maps(plan: Plan) -> list[Floats]:
    """Traffic at the kerb, traffic nearby and the density of streets, on a grid."""
    lines = shapely.segmentize([shapely.LineString(street) for street in plan.streets], _CELL_KM / 2)
    points, street = shapely.get_coordinates(lines, return_index=True)
    length = np.hypot(*np.diff(points, axis=0).T) * (street[1:] == street[:-1])
    middle = (points[1:] + points[:-1]) / 2
    load = np.array([_TRAFFIC[name] for name in ROAD_CLASSES])[plan.road_class[street[1:]]]
    edges = np.arange(-_REACH_KM - _CELL_KM / 2, _REACH_KM + _CELL_KM, _CELL_KM)
    traffic, streets = (
        np.histogram2d(middle[:, 0], middle[:, 1], [edges, edges], weights=weights)[0] / _CELL_KM**2
        for weights in (length * load, length)
    )
    # Scaled so that a straight motorway gives 1 along its middle.
    kerbside, nearby = (
        gaussian_filter(traffic, km / _CELL_KM) * km * np.sqrt(2 * np.pi) for km in (0.05, 0.22)
    )
    return [kerbside, nearby, gaussian_filter(streets, 0.5 / _CELL_KM) / 16]


class Air:
    """Weather, traffic, stoves and chimneys over a plan."""

    def __init__(self, plan: Plan, rng: np.random.Generator) -> None:
        self._stacks = plan.stacks
        self._stove_districts = np.array([plan.districts[name] for name in ("orchards", "millfield")])
        self._maps = _road_maps(plan)
        self._warmth, self._cloud, self._breeze, self._haze, self._damp = (
            _Waves(rng, (14, 260)) for _ in range(5)
        )
        self._veer = _Waves(rng, (9, 200))
        self._output = [_Waves(rng, (5, 60)) for _ in plan.stacks]
        self._smoke, self._fumes, self._dust, self._microclimate = (
            _Waves(rng, (5, 150), km=1.7) for _ in range(4)
        )
        self._character = _Waves(rng, (1, 2), km=1.3)

    def surroundings(self, km: Floats) -> Surroundings:
        cells = (km.T + _REACH_KM) / _CELL_KM
        kerbside, traffic, streets = (
            map_coordinates(grid, cells, np.float64, order=1) for grid in self._maps
        )
        urban = streets * (0.45 + 0.55 * np.exp(-np.square(km).sum(axis=1) / 8))
        stoves = np.exp(-np.square(km[:, None] - self._stove_districts).sum(axis=2) / 2.2) @ np.array(
            [1, 0.6]
        )
        character = np.exp(0.25 * self._character(np.zeros((1, 1)), km)[0])
        return Surroundings(km, kerbside, traffic, urban, (stoves + 0.08 * streets) * character)

    def _plumes(self, hours: Floats, km: Floats) -> Floats:
        """Smoke that widens and thins as the wind carries it from each stack, as (time, place)."""
        bearing = 0.3 + 1.1 * self._veer(hours)
        east, north = np.cos(bearing), np.sin(bearing)
        total = np.zeros((len(hours), len(km)))
        for stack, output, strength in zip(self._stacks, self._output, _STACK_STRENGTHS, strict=True):
            x, y = (km - stack).T
            along, across = east * x + north * y, east * y - north * x
            width = 0.35 + 0.2 * np.maximum(along, 0)
            spread = np.exp(-0.5 * (across**2 + np.minimum(along, 0) ** 2) / width**2) * 0.35 / width
            total += strength * (1 + 0.5 * np.tanh(output(hours))) * spread
        return total

    def values(self, unix_s: Floats, at: Surroundings) -> Floats:
        """(time, label, place), in the order of LABELS."""
        hours = unix_s[:, None] / 3600 + LONGITUDE / 15
        winter = np.cos(2 * np.pi * (hours / 24 - 20) / 365.2422)
        cloud = 0.5 + 0.5 * np.tanh(self._cloud(hours))
        afternoon = np.cos((hours - 15) * np.pi / 12)
        sun = _sun_height(hours)
        flow = _traffic_flow(hours)

        microclimate = self._microclimate(hours, at.km)
        swing = (5 - 2.5 * cloud) * afternoon + at.urban * (1.6 - 0.8 * afternoon) + 0.35 * microclimate
        temperature = 14 - 7 * winter + 2.4 * self._warmth(hours) + swing
        humidity = 20 + 79 / (1 + np.exp(0.2 * swing - 0.3 - 0.6 * cloud - 0.35 * self._damp(hours)))
        daylight = 95_000 * np.maximum(sun, 0) ** 1.2 * (1 - 0.8 * cloud) + 400 / (1 + np.exp(-60 * sun))
        light = (
            daylight * (1 - 0.3 * at.urban) * np.exp(0.05 * microclimate) + 12 * at.urban + 8 * at.kerbside
        )
        noise = 10 * np.log10(
            10**3.6 + flow * (10**7.3 * at.kerbside**2 + 10**5.6 * at.traffic) + 10**4.5 * at.urban
        )

        # Calm nights trap what the town gives off; wind and afternoon sun clear it.
        trapped = np.exp(-0.5 * np.tanh(self._breeze(hours)) - 0.2 * afternoon)
        haze = np.exp(0.6 * np.tanh(0.7 * self._haze(hours)))
        exhaust = flow * (0.5 * at.kerbside + 0.6 * at.traffic + 0.6 * at.urban)
        burning = (
            (0.8 + 0.25 * winter) * (0.35 + _peak(hours, 20.5, 2.4) + 0.4 * _peak(hours, 7, 1.5)) * at.stoves
        )
        plumes = self._plumes(hours, at.km)
        smoke, fumes, dust = (
            np.exp(0.17 * waves(hours, at.km)) for waves in (self._smoke, self._fumes, self._dust)
        )
        co = 130 * haze**0.5 + trapped * fumes * (
            420 * exhaust + 300 * burning + 160 * plumes + 70 * at.urban
        )
        no2 = fumes * (6 * haze + trapped * (44 * exhaust + 4 * burning + 20 * plumes + 9 * at.urban))
        pm25 = smoke * (3.2 * haze + trapped * (10 * exhaust + 20 * burning + 27 * plumes + 2 * at.urban))
        pm10 = 1.15 * pm25 + dust * (5 * haze + trapped * (11 * exhaust + 12 * plumes))
        return np.stack([temperature, humidity, light, noise, co, no2, pm25, pm10], axis=1)
