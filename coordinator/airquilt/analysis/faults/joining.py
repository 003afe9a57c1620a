"""Joining flagged hours into episodes, and putting their evidence into words."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from airquilt.analysis.faults.findings import KINDS, Examination
from airquilt.analysis.model import Cube

BRIDGED_HOURS = 6  # Good readings that do not end an episode. Hours without a reading never do.
RECOVERY_HOURS = 3  # Good readings after which an episode counts as over.


@dataclass(frozen=True)
class Episode:
    """One fault at one site. `value` and `expected` are typical of the first of its quantities."""

    site: str
    quantities: tuple[str, ...]
    kind: str
    first: np.datetime64
    last: np.datetime64
    ongoing: bool
    value: float
    expected: float

    def evidence(self, name_of_hour: Callable[[np.datetime64], str] = str) -> str:
        """A sentence for an operator, without its full stop."""
        return f"{self.quantities[0]} is {self.kind} since {name_of_hour(self.first)}"


def episodes(cube: Cube, examination: Examination) -> list[Episode]:
    """One for each site and cause, earliest first. The examination covers the cube's last hours."""
    skipped = len(cube.times) - len(examination.kind)
    times, values = cube.times[skipped:], cube.values[skipped:]
    found = []
    for row, column in np.argwhere(examination.flagged.any(axis=0)):
        flagged = examination.flagged[:, row, column]
        good = (~flagged & ~np.isnan(values[:, row, column])).cumsum()
        hours = np.flatnonzero(flagged)
        for run in np.split(hours, np.flatnonzero(np.diff(good[hours]) > BRIDGED_HOURS) + 1):
            kind = KINDS[np.bincount(examination.kind[run, row, column]).argmax()]
            ongoing = bool(good[-1] - good[run[-1]] < RECOVERY_HOURS)
            typical = (float(np.median(each[run, row, column])) for each in (values, examination.expected))
            site, quantity = cube.sites.ids[column], cube.quantities[row]
            found.append(Episode(site, (quantity,), kind, times[run[0]], times[run[-1]], ongoing, *typical))
    return sorted(found, key=lambda episode: episode.first)
