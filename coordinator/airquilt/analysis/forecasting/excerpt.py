"""A forecast reads a few cells of some twenty tables, so those are made in blocks and only the cells are kept."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.blocks import blocks
from airquilt.analysis.forecasting.tables import DAY, Rows

LOOK_BACK = DAY + 1  # The most hours before its origin that a forecast reads from a table.


class Excerpt:
    """The cells of (time, site) tables that lead up to the `wanted` rows, laid end to end in one column."""

    def __init__(self, hours: int, sites: int, *wanted: Rows) -> None:
        self._sites, self._span = sites, LOOK_BACK + hours
        kept = np.zeros(sites * self._span, np.bool_)
        for rows in wanted:
            kept[rows.site * self._span + LOOK_BACK + rows.hour] = True
        for _ in range(LOOK_BACK):
            kept[:-1] |= kept[1:].copy()
        self._cells = np.flatnonzero(kept)

    def of(self, make: Callable[[slice], Iterable[NDArray[Any]]]) -> list[NDArray[Any]]:
        """Return the excerpt of each table that `make` gives for a block of sites."""
        found: list[NDArray[Any]] = []
        for sites in blocks(self._sites, self._span):
            kept = slice(*np.searchsorted(self._cells, [sites.start * self._span, sites.stop * self._span]))
            site, hour = np.divmod(self._cells[kept] - sites.start * self._span, self._span)
            cells = np.maximum(hour - LOOK_BACK, 0) * len(range(self._sites)[sites]) + site
            for number, table in enumerate(make(sites)):
                if number == len(found):
                    found.append(np.empty((len(self._cells), 1), table.dtype))
                found[number][kept, 0] = table.take(cells)
        return found

    def locate(self, rows: Rows) -> Rows:
        """Return where some of the wanted `rows` are in an excerpt."""
        cells = np.searchsorted(self._cells, rows.site * self._span + LOOK_BACK + rows.hour)
        return Rows(cells, np.zeros_like(cells))
