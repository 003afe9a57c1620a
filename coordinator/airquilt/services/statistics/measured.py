"""One quantity's hours at each site, as a set of limits wants them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.history.averages import network_mean
from airquilt.analysis.limits import LimitSet
from airquilt.analysis.model import Bools, Ints, Sites
from airquilt.analysis.statistics.record import Record, Span
from airquilt.core.basis import Basis
from airquilt.core.times import DAY_MS
from airquilt.quality import long_readings
from airquilt.quality.query import query
from airquilt.store import Store, daily, network
from airquilt.store.hours import as_sites
from airquilt.store.network import Deployment
from airquilt_agent.protocol.quantities import POLLUTANTS, Label, conversion, units_of

SAMPLED = tuple(name for name in POLLUTANTS if name != "o3")  # No limit judges ozone by its daily mean.


class Measured(NamedTuple):
    """`record` has the values in use, in `unit`, and `unconfirmed` is like its `padded`. The rest is (site,).

    `left_out` counts the hours that were faulty or excluded, and `short` those that were measured too briefly.
    A `daily` site is a sampler, whose reading stands in each of its day's hours.
    """

    quantity: str
    unit: str
    sites: Sites
    record: Record
    unconfirmed: Bools
    uncorrected: Bools
    left_out: Ints
    short: Ints
    daily: Bools

    def sound(self, sites: Ints | slice = slice(None)) -> Record:
        return Record(np.where(self.unconfirmed[sites], np.nan, self.record.padded[sites]), self.record.span)

    def aligned(self, sites: Sites) -> "Measured":
        """Return a row for each of these sites, whether or not it measured the quantity."""
        row_of = {name: row for row, name in enumerate(self.sites.ids)}
        rows = np.array([row_of.get(name, -1) for name in sites.ids], np.int64)

        def taken(values: NDArray[Any], nothing: float) -> NDArray[Any]:
            found = values[rows] if len(values) else np.empty((len(rows), *values.shape[1:]), values.dtype)
            found[rows < 0] = nothing
            return found

        record = Record(taken(self.record.padded, np.nan), self.record.span)
        return Measured(self.quantity, self.unit, sites, record, *(taken(each, 0) for each in self[4:]))


def load_measured(store: Store, span: Span, quantity: str, limits: LimitSet) -> Measured:
    """Load the sites that have a reading in the span, in the order of their names.

    A site's daily readings count where it has no hourly ones, or where only they are a reference's.
    """
    hourly = _hourly(store, span, quantity, limits)
    if quantity not in SAMPLED or not len((sampled := _sampled(store, span, quantity, limits)).sites):
        return hourly
    by_hour, by_day = (
        dict(zip(m.sites.ids, m.sites.reference.tolist(), strict=True)) for m in (hourly, sampled)
    )
    described = {site.name: site for site in network.sites(store)}
    sites = as_sites([described[name] for name in sorted(by_hour | by_day)])
    sites.reference = np.array([by_hour.get(name) or by_day.get(name, False) for name in sites.ids])
    by_sampler = np.array([by_day.get(name, -1) > by_hour.get(name, -1) for name in sites.ids])
    both, sampled = hourly.aligned(sites), sampled.aligned(sites)
    for own, theirs in zip(
        (both.record.padded, *both[4:]), (sampled.record.padded, *sampled[4:]), strict=True
    ):
        own[by_sampler] = theirs[by_sampler]
    return both


def _hourly(store: Store, span: Span, quantity: str, limits: LimitSet) -> Measured:
    hourly = query(store, span.padded, None, [quantity], reference_c=limits.reference_c)
    is_air, inside = quantity in POLLUTANTS, span.inside
    unit = limits.unit(quantity) if is_air else units_of(quantity)[0]
    values = np.ascontiguousarray(hourly.in_use.series(quantity).T)
    if unit != units_of(quantity)[0]:
        values /= conversion(Label(quantity, unit), limits.reference_c)[0]
    read = np.isfinite(hourly.corrected.series(quantity)[inside]).sum(axis=0)
    in_use = np.isfinite(values[:, inside]).sum(axis=1)
    values[limits.too_short(quantity, hourly.measured_percent[:, 0]).T] = np.nan
    used = np.isfinite(values)
    by_node = Measured(
        quantity,
        unit,
        hourly.raw.sites,
        Record(values, span),
        unconfirmed=(hourly.unconfirmed[:, 0].T & used),
        uncorrected=(hourly.basis[inside, 0] == Basis.UNCORRECTED).any(axis=0),
        left_out=read - in_use,
        short=in_use - used[:, inside].sum(axis=1),
        daily=np.zeros(len(values), np.bool_),
    )
    return _by_site(by_node, hourly.deployments, read)


def _sampled(store: Store, span: Span, quantity: str, limits: LimitSet) -> Measured:
    """A reading belongs to the day that holds its middle."""
    readings = daily.readings(store, span.padded, limits.reference_c)
    found = [series for series in long_readings.checked(store, readings) if series.quantity == quantity]
    days, unit = len(span.days) + 2, limits.unit(quantity)
    table = np.full((len(found), days), np.nan)
    read, raw = np.zeros((2, *table.shape), np.bool_)
    for row, series in enumerate(found):
        day = (series.start_ms + DAY_MS // 2 - span.padded.start_ms) // DAY_MS
        # A day's mean says nothing of a part of that day.
        whole = (24 * day >= span.inside.start) & (24 * day + 24 <= span.inside.stop)
        read[row, day[whole]] = True
        used = np.flatnonzero(whole & np.isfinite(series.values))[::-1]  # Of two channels, the first counts.
        table[row, day[used]], raw[row, day[used]] = series.values[used], ~series.calibrated[used]
    deployments = [series.deployment for series in found]
    sites = as_sites([each.site for each in deployments], [str(each.id) for each in deployments])
    by_node = Measured(
        quantity,
        unit,
        sites,
        Record(table.repeat(24, axis=1) / conversion(Label(quantity, unit), limits.reference_c)[0], span),
        unconfirmed=np.zeros((len(found), 24 * days), np.bool_),
        uncorrected=raw.any(axis=1) & ~sites.reference,
        left_out=24 * (read & np.isnan(table)).sum(axis=1),
        short=np.zeros(len(found), np.int64),
        daily=np.ones(len(found), np.bool_),
    )
    return _by_site(by_node, deployments, read.sum(axis=1))


def _by_site(by_node: Measured, deployments: Sequence[Deployment], read: Ints) -> Measured:
    rows_at = defaultdict(list)
    for row in np.flatnonzero(read).tolist():
        rows_at[deployments[row].site.name].append(row)
    for rows in rows_at.values():
        if len(rows) > 1:
            _merge(by_node, np.array(rows))
    names = sorted(rows_at)
    by_site = by_node.aligned(by_node.sites.select([rows_at[name][0] for name in names]))
    by_site.sites.ids = names
    return by_site


def _merge(by_node: Measured, rows: Ints) -> None:
    """Make the first of a site's rows stand for them all. While the site has a reference, only that counts."""
    values, reference = by_node.record.padded[rows], by_node.sites.reference[rows]
    if len(hours := np.nonzero(np.isfinite(values[reference]))[1]):
        values[~reference, hours.min() : hours.max() + 1] = np.nan
    used, first = np.isfinite(values), rows[0]
    counted = used[:, by_node.record.span.inside].any(axis=1)
    by_node.record.padded[first] = network_mean(values.T, by_node.quantity)
    by_node.unconfirmed[first] = (by_node.unconfirmed[rows] & used).any(axis=0)
    by_node.uncorrected[first] = by_node.uncorrected[rows[counted]].any()
    by_node.sites.reference[first] = counted.any() and reference[counted].all()
    for counts in (by_node.left_out, by_node.short):
        counts[first] = counts[rows].sum()
