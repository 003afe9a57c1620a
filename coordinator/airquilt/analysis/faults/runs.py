"""Statistics over runs of hours in one series."""

import numpy as np

from airquilt.analysis.faults.series import Singles
from airquilt.analysis.model import Bools, Floats


class Runs:
    """The marked cells of a (time, quantity, site) array, run after run. Every result is (marked cell,).

    A run goes on until an hour marked in `breaks`, so it can span gaps. If `live`, a statistic covers the
    run up to each cell; otherwise it covers the whole run.
    """

    def __init__(self, marked: Bools, breaks: Bools, *, live: bool) -> None:
        marked_series = np.flatnonzero(marked.any(axis=0))  # Usually few.
        marks, ends = (each.reshape(len(each), -1)[:, marked_series].T for each in (marked, breaks))
        series, self.hour = np.nonzero(marks)
        self.row, self.column = np.divmod(marked_series[series], marked.shape[2])
        self.cells = (self.hour, self.row, self.column)
        stretch = ends.cumsum(axis=1, dtype=np.int32)[series, self.hour]
        starts = np.diff([series, stretch], prepend=-1).any(axis=0)
        run, firsts = starts.cumsum() - 1, np.flatnonzero(starts)
        self._first = firsts[run]
        self._stop = np.arange(len(run)) + 1 if live else np.r_[firsts[1:], len(run)][run]
        self.length = self._stop - self._first
        self.first_hour = self.hour[self._first]

    def total(self, terms: Singles) -> Floats:
        sums = np.r_[0, terms.cumsum(dtype=np.float64)]
        return np.asarray(sums[self._stop] - sums[self._first])

    def mean(self, terms: Singles) -> Floats:
        return np.asarray(self.total(terms) / self.length)

    def covariance(self, a: Singles, b: Singles) -> Floats:
        products = np.multiply(a, b, dtype=np.float64)
        return self.mean(products) - self.mean(a) * self.mean(b)
