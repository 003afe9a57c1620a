"""What every forecasting method starts from, and what it gives back."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from airquilt.analysis.entity_knn.neighbours import group_numbers, nearest, static_space
from airquilt.analysis.forecasting.tables import DAY, across_sites, ages, earlier, fading_mean, held
from airquilt.analysis.model import Cube, Floats, Ints
from airquilt.analysis.stations import valid_range

NEIGHBOURS = 6
MAX_EXAMPLES = 12_000  # More were no more accurate, and this keeps the cost of a fit flat.
STILL = 1e-9  # The pace of a series that has never moved.


class Rows(NamedTuple):
    """Cells of a (time, site) table: the origins of forecasts, and their sites."""

    hour: Ints
    site: Ints

    def of(self, table: Floats, later: int = 0) -> Floats:
        """The cells some hours `later`, or earlier if negative. A single column serves every site."""
        width = table.shape[1]
        cells = np.maximum(self.hour + later, 0) * width
        taken: Floats = table.ravel().take(cells + self.site if width > 1 else cells)
        return taken


class Model(NamedTuple):
    """`predict` gives (horizon, row). `links` has a 1 where the row's site borrows from the column's."""

    predict: Callable[[Rows], Floats]
    links: csr_array


def day_before(horizon: int) -> int:
    """From an origin back to the latest hour at its target's time of day: 0 or less."""
    return -(-horizon % DAY)


def plausible(cube: Cube, quantity: str) -> Floats:
    return cube.series(quantity).clip(*valid_range(quantity))


def outcomes(table: Floats, rows: Rows, horizon: int, training_hours: int) -> Floats:
    """What followed each of `rows`, or NaN where that is not in the training hours."""
    inside = rows.hour + horizon < training_hours
    return np.where(inside, Rows(np.where(inside, rows.hour + horizon, 0), rows.site).of(table), np.nan)


def moves(table: Floats) -> Floats:
    """The size of each change from the hour before. A site's first reading moves as the others do."""
    sizes = np.abs(table - earlier(table, 1))
    sizes[0] = np.nan
    hour, site = np.isfinite(table).argmax(axis=0), np.arange(table.shape[1])
    hours, which = np.unique(hour, return_inverse=True)
    sizes[hour, site] = across_sites(sizes[hours])[which, 0]
    return sizes


def pace(moves: Floats) -> Floats:
    """The usual move of the last days: the unit in which sites of any scale can be pooled."""
    return fading_mean(moves, 2 * DAY) + STILL


class Past:
    """One quantity's history as (time, site) tables. Fits may use only the first `training_hours`."""

    def __init__(self, cube: Cube, quantity: str, training_hours: int) -> None:
        self.cube, self.quantity, self.training_hours = cube, quantity, training_hours
        self.values = plausible(cube, quantity)
        self.training = self.values[:training_hours]
        self.age = ages(self.values)

    @cached_property
    def latest(self) -> Floats:
        return held(self.values)

    @cached_property
    def examples(self) -> Rows:
        """A fixed sample of the training cells, without the half day in which the summaries settle."""
        cells = np.flatnonzero(np.isfinite(self.training))
        cells = cells[cells >= cells[0] + DAY // 2 * len(self.cube.sites)]
        if len(cells) > MAX_EXAMPLES:
            cells = np.sort(np.random.default_rng(0).choice(cells, MAX_EXAMPLES, replace=False))
        return Rows(*np.divmod(cells, len(self.cube.sites)))

    @cached_property
    def neighbours(self) -> csr_array:
        """Each site's most similar ones, by position, features and level, among those with a full day."""
        week = self.training[-7 * DAY :]
        space = static_space(self.cube.sites, {"mean": across_sites((week - across_sites(week)).T)})
        lenders = (np.isfinite(week).sum(axis=0) >= DAY) & (self.age[self.training_hours - 1] < DAY)
        return nearest(space, NEIGHBOURS, group_numbers(self.cube.sites, None), lenders)


Method = Callable[[Past, Sequence[int]], Model]
