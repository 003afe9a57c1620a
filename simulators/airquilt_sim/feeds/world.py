"""What the stand-ins tell of: the simulated city, with the sensors that each service has in it."""

import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.model import Floats, Sites
from airquilt.core.feeds import Circle
from airquilt_sim.city import City

Query = Mapping[str, str]
REFERENCES = 4
REVISION = 0.9  # What validation multiplies a reference's values by.


class NotFound(LookupError):
    """The service has nothing at that path."""


class Instrument(NamedTuple):
    """`number` counts those of all services."""

    number: int
    name: str
    lat: float
    lon: float


class World:
    def __init__(self, seed: int = 0, sensors: int = 30, now_s: Callable[[], float] = time.time) -> None:
        self._seed, self._sensors, self.now_s = seed, sensors, now_s

    @cached_property
    def _city(self) -> City:
        return City(self._seed)

    @cached_property
    def sites(self) -> Sites:
        return self._city.sites(REFERENCES + self._sensors)

    @cached_property
    def instruments(self) -> dict[str, list[Instrument]]:
        """By service. A third of the low-cost sensors are PurpleAir's."""
        sites = self.sites
        places = zip(range(len(sites)), sites.ids, sites.lat.tolist(), sites.lon.tolist(), strict=True)
        every = list(map(Instrument._make, places))
        split = REFERENCES + self._sensors // 3
        return {
            "openaq": every[:REFERENCES],
            "purpleair": every[REFERENCES:split],
            "sensor-community": every[split:],
        }

    def within(self, service: str, area: Circle) -> list[Instrument]:
        return [each for each in self.instruments[service] if area.holds(each.lat, each.lon)]

    def find(self, service: str, number: int) -> Instrument:
        for each in self.instruments[service]:
            if each.number == number:
                return each
        raise NotFound

    def truth(self, instrument: Instrument, unix_s: ArrayLike) -> dict[str, Floats]:
        values = self._city.truth(unix_s, self.sites.select([instrument.number]))[..., 0]
        return {label.quantity: values[:, row] for row, label in enumerate(self._city.labels)}

    def hourly_truth(self, instrument: Instrument, start_s: ArrayLike) -> dict[str, Floats]:
        instants = (np.asarray(start_s, np.float64)[:, None] + [600, 1800, 3000]).ravel()
        return {
            name: values.reshape(-1, 3).mean(axis=1)
            for name, values in self.truth(instrument, instants).items()
        }


def as_low_cost(
    instrument: Instrument, air: dict[str, Floats], unix_s: ArrayLike, gain: float
) -> dict[str, Floats]:
    """Particles read high, and more so in damp air. The same instant always reads the same."""
    scatter = np.sin(np.asarray(unix_s, np.float64) * 12.9898 + instrument.number * 78.233)
    own = 1 + 0.06 * np.sin(instrument.number * 2.4)
    factor = gain * own * (1 + 0.004 * (air["humidity"] - 60)) * (1 + 0.08 * scatter)
    return air | {name: air[name] * factor for name in ("pm25", "pm10")}
