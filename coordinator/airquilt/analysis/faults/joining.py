"""Joining flagged hours into episodes: one for each site and cause."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.faults.findings import KINDS, WHOLE_NODE, Examination, Kind, Kinds, Marks
from airquilt.analysis.faults.parameters import EPISODES
from airquilt.analysis.faults.sentences import Reading, describe, timed
from airquilt.analysis.faults.traits import sensor_of
from airquilt.analysis.model import Bools, Cube, Floats

DAILY = (Kind.SUN, Kind.UNCONFIRMED)


@dataclass(frozen=True)
class Episode:
    site: str
    quantities: tuple[str, ...]
    kind: str  # One of KINDS.
    first: np.datetime64  # The first and last flagged hours.
    last: np.datetime64
    ongoing: bool  # It has not recovered by the end of the cube.
    hours: int  # How many are marked.
    reading: Reading  # What is typical of the most flagged quantity.

    @property
    def lasting(self) -> bool:
        """Whether it is said to go on."""
        return bool(self.ongoing and self.first < self.last and self.kind != "spike")

    @property
    def description(self) -> str:
        return describe(self.kind, self.reading, lasting=self.lasting)

    def evidence(self, name_of_hour: Callable[[np.datetime64], str] = str) -> str:
        """Such as "NO2 has read 18 µg/m³ above its neighbours since Tuesday 14:00", with no full stop."""
        first = self.last if self.kind == "spike" and self.ongoing else self.first
        return timed(self.description, name_of_hour(first), name_of_hour(self.last), lasting=self.lasting)


def episodes(cube: Cube, examination: Examination | Marks) -> list[Episode]:
    """Earliest first. The examination is one of `cube`, from any hour on."""
    cube = cube.select(hours=slice(len(cube.times) - len(examination.kind), None))
    outdoor = ~np.isnan(cube.values).all(axis=0) & ~cube.sites.indoor
    has_neighbours = outdoor.sum(axis=1) > 1
    sensors = np.array([sensor_of(quantity) for quantity in cube.quantities])
    found = []
    for column in np.flatnonzero(examination.kind.any(axis=(0, 1))):
        values, expected = cube.values[..., column], examination.expected[..., column].astype(np.float64)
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
                    hours=len(hours),
                    reading=Reading(cube.quantities[row], *typical, bool(has_neighbours[row])),
                )
            )
    return sorted(found, key=lambda episode: episode.first)


def _causes(kinds: Kinds, present: Bools, sensors: NDArray[np.str_]) -> Iterator[tuple[Bools, bool]]:
    """The cells of each episode at one site, as (time, quantity), and whether it is ongoing."""
    left = kinds != Kind.NONE
    for kind in WHOLE_NODE:
        for cells, ongoing in spells(kinds == kind, present):
            yield cells, ongoing
            # The edges of a node's fault may show in single sensors.
            hours = np.flatnonzero(cells.any(axis=1))
            left[max(0, hours[0] - EPISODES.recovery_hours) : hours[-1] + 1] = False
            left[hours[-1] : hours[-1] + EPISODES.recovery_hours] &= ongoing
    for marked, daily in ((~np.isin(kinds, DAILY), False), *((kinds == kind, True) for kind in DAILY)):
        for sensor in np.unique(sensors[(left & marked).any(axis=0)]):
            yield from spells(left & marked & (sensors == sensor), present & (sensors == sensor), daily=daily)


def spells(flagged: Bools, present: Bools, *, daily: bool = False) -> Iterator[tuple[Bools, bool]]:
    """The (time, quantity) cells of each spell of `flagged` hours, and whether it is ongoing."""
    bad = np.asarray(flagged.any(axis=1))
    good_so_far = (present.any(axis=1) & ~bad).cumsum()
    hours, first = np.flatnonzero(bad).tolist(), 0
    for at, (hour, following) in enumerate(pairwise([*hours, len(bad) - 1])):
        recovery = EPISODES.daily_recovery_hours if daily else EPISODES.recovery_hours
        if daily and hour - hours[first] > EPISODES.daily_recovery_hours:
            recovery = (
                EPISODES.weekend_hours
                if good_so_far[hour] - good_so_far[hours[first]] > EPISODES.recovery_hours
                else recovery
            )
        recovered = bool(good_so_far[following] - good_so_far[hour] >= recovery)
        if recovered or at == len(hours) - 1:
            cells = np.zeros_like(flagged)
            cells[hours[first] : hour + 1] = flagged[hours[first] : hour + 1]
            yield cells, not recovered
            first = at + 1


def _typical(kind: Kind, values: Floats, expected: Floats, flagged: Bools) -> tuple[float, float]:
    """A value and what was expected of it, from the hour that best shows the fault. Each array is (time,)."""
    hours = np.flatnonzero(flagged)
    if kind == Kind.DRIFT:
        hours = hours[-EPISODES.recent_hours :]
    elif kind == Kind.SPIKE:
        hours = hours[-1:]
    excess = values[hours] - expected[hours]
    measure = {Kind.GAIN: expected[hours], Kind.NOISE: np.abs(excess)}.get(kind, excess)
    share = 0.75 if kind == Kind.GAIN else 0.5  # A gain shows best in high values.
    hour = hours[np.argsort(measure)[int(share * len(hours))]]
    return float(values[hour]), float(expected[hour])
