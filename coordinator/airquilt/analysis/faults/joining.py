"""Joining flagged hours into episodes: one for each site and cause."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.faults.findings import KINDS, WHOLE_NODE, Examination, Kind, Kinds
from airquilt.analysis.faults.sentences import Reading, describe
from airquilt.analysis.faults.traits import sensor_of
from airquilt.analysis.model import Bools, Cube, Floats

RECOVERY_HOURS = 6  # Hours of good readings that end an episode. Hours without a reading never do.
RECENT_HOURS = 6  # A drift is described by its last hours.


@dataclass(frozen=True)
class Episode:
    site: str
    quantities: tuple[str, ...]
    kind: str  # One of KINDS.
    first: np.datetime64  # The first and last flagged hours.
    last: np.datetime64
    ongoing: bool  # It has not recovered by the end of the cube.
    reading: Reading  # What is typical of the most flagged quantity.

    def evidence(self, name_of_hour: Callable[[np.datetime64], str] = str) -> str:
        """Such as "NO2 has read 18 µg/m³ above its neighbours since Tuesday 14:00", with no full stop."""
        first, last = name_of_hour(self.first), name_of_hour(self.last)
        if self.first == self.last or (self.kind == "spike" and self.ongoing):
            when, lasting = f"at {last}", False
        else:
            when, lasting = (f"since {first}", True) if self.ongoing else (f"from {first} to {last}", False)
        return f"{describe(self.kind, self.reading, lasting=lasting)} {when}"


def episodes(cube: Cube, examination: Examination) -> list[Episode]:
    """Earliest first. The examination is one of `cube`, from any hour on."""
    cube = cube.select(hours=slice(len(cube.times) - len(examination.kind), None))
    outdoor = ~np.isnan(cube.values).all(axis=0) & ~cube.sites.indoor
    has_neighbours = outdoor.sum(axis=1) > 1
    sensors = np.array([sensor_of(quantity) for quantity in cube.quantities])
    found = []
    for column in np.flatnonzero(examination.flagged.any(axis=(0, 1))):
        values, expected = cube.values[..., column], examination.expected[..., column]
        kinds = examination.kind[..., column]
        for cells, ongoing in _causes(kinds, ~np.isnan(values), sensors):
            hours, row = np.flatnonzero(cells.any(axis=1)), cells.sum(axis=0).argmax()
            kind = Kind(int(np.bincount(kinds[cells]).argmax()))
            typical = _typical(kind, values[:, row], expected[:, row], cells[:, row])
            found.append(
                Episode(
                    site=cube.sites.ids[column],
                    quantities=tuple(cube.quantities[row] for row in np.flatnonzero(cells.any(axis=0))),
                    kind=KINDS[kind],
                    first=cube.times[hours[0]],
                    last=cube.times[hours[-1]],
                    ongoing=ongoing,
                    reading=Reading(cube.quantities[row], *typical, bool(has_neighbours[row])),
                )
            )
    return sorted(found, key=lambda episode: episode.first)


def _causes(kinds: Kinds, present: Bools, sensors: NDArray[np.str_]) -> Iterator[tuple[Bools, bool]]:
    """The cells of each episode at one site, as (time, quantity), and whether it is ongoing."""
    left = kinds != Kind.NONE
    for kind in WHOLE_NODE:
        for cells, ongoing in _spells(kinds == kind, present):
            yield cells, ongoing
            # The edges of a node's fault may show in single sensors.
            hours = np.flatnonzero(cells.any(axis=1))
            left[max(0, hours[0] - RECOVERY_HOURS) : hours[-1] + 1] = False
            left[hours[-1] : hours[-1] + RECOVERY_HOURS] &= ongoing
    for sensor in np.unique(sensors[left.any(axis=0)]):
        yield from _spells(left & (sensors == sensor), present & (sensors == sensor))


def _spells(flagged: Bools, present: Bools) -> Iterator[tuple[Bools, bool]]:
    bad = flagged.any(axis=1)
    good_so_far = (present.any(axis=1) & ~bad).cumsum()
    hours = np.flatnonzero(bad)
    recoveries = np.flatnonzero(np.diff(good_so_far[hours]) >= RECOVERY_HOURS) + 1
    for spell in np.split(hours, recoveries) if len(hours) else ():
        cells = np.zeros_like(flagged)
        cells[spell] = flagged[spell]
        yield cells, bool(good_so_far[-1] - good_so_far[spell[-1]] < RECOVERY_HOURS)


def _typical(kind: Kind, values: Floats, expected: Floats, flagged: Bools) -> tuple[float, float]:
    """A value and what was expected of it, from the hour that best shows the fault. Each array is (time,)."""
    hours = np.flatnonzero(flagged)
    if kind == Kind.DRIFT:
        hours = hours[-RECENT_HOURS:]
    elif kind == Kind.SPIKE:
        hours = hours[-1:]
    excess = values[hours] - expected[hours]
    measure = {Kind.GAIN: expected[hours], Kind.NOISE: np.abs(excess)}.get(kind, excess)
    share = 0.75 if kind == Kind.GAIN else 0.5  # A gain shows best in high values.
    hour = hours[np.argsort(measure)[int(share * len(hours))]]
    return float(values[hour]), float(expected[hour])
