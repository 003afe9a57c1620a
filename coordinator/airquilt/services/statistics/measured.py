"""One quantity's hours at each site, as a set of limits wants them."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.history.averages import network_mean
from airquilt.analysis.limits import LimitSet
from airquilt.analysis.model import Bools, Floats, Ints, Sites
from airquilt.analysis.statistics.record import Record, Span
from airquilt.core.basis import Basis
from airquilt.quality.query import query
from airquilt.store import Store
from airquilt_agent.protocol.quantities import POLLUTANTS, Label, conversion, units_of


class Measured(NamedTuple):
    """`record` has the values in use, in `unit`, and `unconfirmed` is like its `padded`. The rest is (site,).

    `left_out` counts the hours that were faulty or excluded, and `short` those that were measured too briefly.
    """

    quantity: str
    unit: str
    sites: Sites
    record: Record
    unconfirmed: Bools
    uncorrected: Bools
    left_out: Ints
    short: Ints

    def sound(self, sites: Ints | slice = slice(None)) -> Record:
        return Record(np.where(self.unconfirmed[sites], np.nan, self.record.padded[sites]), self.record.span)

    def aligned(self, sites: Sites) -> "Measured":
        """For these sites, whether or not they measured it."""
        row_of = {name: row for row, name in enumerate(self.sites.ids)}
        rows = [row_of.get(name, -1) for name in sites.ids]

        def taken(values: Floats | Bools | Ints, nothing: float) -> NDArray[Any]:
            return np.concatenate([values, np.full((1, *values.shape[1:]), nothing, values.dtype)])[rows]

        record = Record(taken(self.record.padded, np.nan), self.record.span)
        return Measured(self.quantity, self.unit, sites, record, *(taken(each, 0) for each in self[4:]))


def load_measured(store: Store, span: Span, quantity: str, limits: LimitSet) -> Measured:
    """A site's nodes make one record. While it has a reference, only that counts."""
    hourly = query(store, span.padded, None, [quantity], reference_c=limits.reference_c)
    is_air, inside = quantity in POLLUTANTS, slice(24 + span.first % 24, -24 - -span.stop % 24)
    unit = limits.unit(quantity) if is_air else units_of(quantity)[0]
    values = np.ascontiguousarray(hourly.in_use.series(quantity).T)
    if unit != units_of(quantity)[0]:
        values /= conversion(Label(quantity, unit), limits.reference_c)[0]
    left_out = (np.isfinite(hourly.corrected.series(quantity).T) & np.isnan(values))[:, inside].sum(axis=1)
    short = np.isfinite(values) & (100 * limits.least_of_hour * is_air > hourly.measured_percent[:, 0].T)
    values[short] = np.nan
    columns_at = defaultdict(list)
    for column, deployment in enumerate(hourly.deployments):
        columns_at[deployment.site.name].append(column)
    reference = hourly.raw.sites.reference
    for columns in columns_at.values():
        if len(columns) > 1 and len(own := np.nonzero(np.isfinite(values[columns][reference[columns]]))[1]):
            values[np.compress(~reference[columns], columns), own.min() : own.max() + 1] = np.nan

    used = np.isfinite(values)
    unconfirmed, short_hours = hourly.unconfirmed[:, 0].T & used, short[:, inside].sum(axis=1)
    uncorrected = ((hourly.basis[:, 0].T == Basis.UNCORRECTED) & used)[:, inside].any(axis=1)
    indicative = used[:, inside].any(axis=1) & ~reference
    for columns in columns_at.values():
        if len(columns) > 1:
            values[columns[0]] = network_mean(values[columns].T, quantity)
            for marks in (unconfirmed, uncorrected, indicative):
                marks[columns[0]] = marks[columns].any(axis=0)
            for counts in (left_out, short_hours):
                counts[columns[0]] = counts[columns].sum()
    heard = used[:, inside].any(axis=1) | (left_out + short_hours > 0)
    names = sorted(name for name, columns in columns_at.items() if heard[columns].any())
    rows = np.array([columns_at[name][0] for name in names], np.int64)
    sites = hourly.raw.sites.select(rows)
    sites.ids, sites.reference = names, ~indicative[rows] & (sites.reference | used[rows].any(axis=1))
    marks = (each[rows] for each in (unconfirmed, uncorrected, left_out, short_hours))
    return Measured(quantity, unit, sites, Record(values[rows], span), *marks)
