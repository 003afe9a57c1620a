"""The stations' readings and weather by hour, and the links between hours."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.aqinf.bins import bin_edges, one_hot
from airquilt.analysis.gaps import mean_of, median
from airquilt.analysis.model import Cube, Floats, Ints, NotEnoughData

RECENT_HOURS = 2
SIMILAR_HOURS = 2
SIMILAR_REACH_HOURS = 14 * 24
WEATHER = ("temperature", "humidity", "pressure", "wind_speed", "wind_direction")
_LARGEST_CHANGE = 10.0  # In standard units, so that one wild reading cannot steer the regression.


class Window(NamedTuple):
    """A window has the hours of one graph. Links run from a `later` to an `earlier` position in `hours`."""

    hours: Ints
    wanted: Ints  # Positions of the hours asked for. The others only serve their links.
    later: Ints
    earlier: Ints
    link_differences: Floats  # (feature, link)


def evenly(items: Ints, count: int) -> Ints:
    """Take at most `count` items, spread evenly but irregularly, so that no hour of day is favoured."""
    if len(items) <= count:
        return items
    within = np.arange(count) * (np.sqrt(5) - 1) / 2 % 1
    starts = np.arange(count + 1) * len(items) // count
    chosen: Ints = starts[:-1] + (within * np.diff(starts)).astype(np.int64)
    return items[chosen]


def known_mean(values: Floats) -> Floats:
    """Return the mean without NaN, or 0 where nothing is known."""
    return np.asarray(np.nansum(values) / np.maximum(np.isfinite(values).sum(), 1))


def _weather(cube: Cube, quantity: str) -> list[Floats]:
    columns: list[Floats] = []
    for name in WEATHER:
        if name != quantity and name in cube.quantities and np.isfinite(series := cube.series(name)).any():
            angle = name == "wind_direction"
            columns += [np.sin(np.radians(series)), np.cos(np.radians(series))] if angle else [series]
    return columns


def _standard(values: Floats) -> Floats:
    """Return departures from the mean, in units of the mean departure."""
    centred = values - known_mean(values)
    return centred / (float(known_mean(np.abs(centred))) or 1.0)


class History:
    """A history holds one quantity. `values` is (hour, station), and `hours` are those with any reading."""

    def __init__(self, cube: Cube, quantity: str) -> None:
        self.stations, self.values = cube.sites, cube.series(quantity)
        self.reporting = np.isfinite(self.values)
        self._counts = self.reporting.sum(axis=1)
        self.hours = np.flatnonzero(self._counts)
        if not len(self.hours):
            raise NotEnoughData(f"waiting for readings of {quantity} from a site with a position")
        self.edges = bin_edges(self.values[self.reporting])
        self._standard = np.nan_to_num(_standard(self.values))
        self._squares, self._known = self._standard**2, self.reporting.astype(np.float64)
        self._weather: list[Floats] = []  # Per variable, the network's median by hour.
        self.microclimates: list[Floats] = []  # Per variable, each station's mean departure from that.
        for series in _weather(cube, quantity):
            usual = median(series, axis=1)
            self._weather.append(_standard(usual))
            self.microclimates.append(mean_of(series - usual[:, None], axis=0))

    def sample(self, count: int) -> Ints:
        """Sample hours, over the whole period, in which a fair part of the network reported."""
        fair = np.median(self._counts[self.hours]) / 2
        return evenly(np.flatnonzero(self._counts > fair), count)

    def labels(self, hours: Ints) -> Floats:
        """Return each reading and then its one-hot distribution, as (hour, station, 1 + bins)."""
        values = self.values[hours]
        return np.concatenate([np.nan_to_num(values)[..., None], one_hot(values, self.edges)], axis=-1)

    def links(self, hour: int) -> tuple[Ints, Floats]:
        """Return the recent and the most similar past hours, and the RMS change in readings since each."""
        past = slice(max(hour - SIMILAR_REACH_HOURS, 0), hour)
        common = self._known[past] @ self._known[hour]
        squares = self._squares[past] @ self._known[hour] + self._known[past] @ self._squares[hour]
        squares -= 2 * (self._standard[past] @ self._standard[hour])
        change = np.where(common > 0, np.sqrt(np.maximum(squares, 0) / np.maximum(common, 1)), 1.0)
        split = max(len(change) - RECENT_HOURS, 0)
        recent = split + np.flatnonzero(self._counts[past][split:])
        # Hours that share few stations would look alike by chance.
        comparable = np.flatnonzero(2 * common[:split] >= self._counts[hour])
        similar = comparable[np.argsort(change[comparable], kind="stable")[:SIMILAR_HOURS]]
        chosen = np.concatenate([recent, similar])
        return past.start + chosen, change[chosen]

    def window(self, wanted: Ints) -> Window:
        """Return the rising hours `wanted`, which all have a reading, and the hours that they link to."""
        linked, changes = zip(*map(self.links, wanted.tolist()), strict=True)
        later, earlier = np.repeat(wanted, [len(part) for part in linked]), np.concatenate(linked)
        hours = np.union1d(wanted, earlier)
        between = [np.log(later - earlier), np.concatenate(changes)]
        between += [np.abs(median[later] - median[earlier]) for median in self._weather]
        differences = np.minimum(np.nan_to_num(between, nan=1.0), _LARGEST_CHANGE)
        wanted, later, earlier = (np.searchsorted(hours, part) for part in (wanted, later, earlier))
        return Window(hours, wanted, later, earlier, differences)
