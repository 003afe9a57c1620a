"""Which hours were unusual for the network as a whole."""

from dataclasses import dataclass

import numpy as np

from airquilt.analysis.gaps import median
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Bools, Cube, Floats, Ints, Times
from airquilt.analysis.outliers.limits import control_limits
from airquilt.analysis.outliers.monitor import fit_monitor

NO_CLUSTER = 255  # Past the end of every list of clusters, so that it can never pass for one.


@dataclass(frozen=True)
class Statistic:
    """A control chart. In an hour with no usable reading, value and limit are NaN and contributions 0."""

    value: Floats  # (time,)
    limit: Floats  # (time,)
    by_site: Floats  # (time, site); each row sums to `value`,
    by_quantity: Floats  # (time, quantity); and so does each of these.

    @property
    def ratio(self) -> Floats:
        """Above 1 where the hour is past the limit."""
        return self.value / self.limit


@dataclass(frozen=True)
class Monitoring:
    method: str
    times: Times
    quantities: list[str]
    sites: list[str]
    t2: Statistic  # The usual relations hold, but the hour lies far from its pattern.
    q: Statistic  # The usual relations between sites and quantities are broken.
    unusual: Bools  # (time,); either statistic is past its limit.
    cluster: Ints  # (time,); 0 is the most common pattern; NO_CLUSTER with no usable reading.
    profiles: Floats  # (cluster, quantity); the typical site's departure from its mean, in spreads.
    ranks: dict[str, int]  # By mode: time, and for `hosvd` quantity and site.
    explained: float  # The share of the standardised tensor's energy that the factors hold.


def unusual_hours(cube: Cube, *, method: str = "hosvd", learned: Learned | None = None) -> Monitoring:
    """Chart T² and Q for each hour against limits learned from the cube itself. Linear in its size."""
    learned = learned or Learned()
    monitor = learned.once("monitor", lambda: fit_monitor(cube, method))
    subspace, (hours, quantities, sites) = monitor.subspace, cube.values.shape
    readings, cluster = np.empty((2, hours), np.int64)
    by_site, by_quantity = np.empty((2, hours, sites)), np.empty((2, hours, quantities))
    for at, review in monitor.reviews(cube):
        readings[at], cluster[at] = review.readings, review.cluster
        for row, cells in enumerate((review.t2_cells, review.q_cells)):
            by_site[row, at], by_quantity[row, at] = (cells.sum(axis, np.float64) for axis in (1, 2))
    t2, q = map(_chart, by_site, by_quantity, (subspace.ranks["time"] * (readings > 0), readings))
    centres = np.where(monitor.scaling.usable, subspace.expand(monitor.clusters.centres), np.nan)
    return Monitoring(
        method=method,
        times=cube.times,
        quantities=cube.quantities,
        sites=cube.sites.ids,
        t2=t2,
        q=q,
        unusual=(t2.ratio > 1) | (q.ratio > 1),
        cluster=np.where(readings > 0, cluster, NO_CLUSTER),
        profiles=np.nan_to_num(median(centres, axis=2)).astype(np.float64),
        ranks=subspace.ranks,
        explained=subspace.explained,
    )


def _chart(by_site: Floats, by_quantity: Floats, freedom: Ints) -> Statistic:
    """An hour with no usable reading has no degrees of `freedom`."""
    reported, (value, limit) = freedom > 0, np.full((2, len(freedom)), np.nan)
    value[reported] = by_quantity[reported].sum(axis=1)
    limit[reported] = control_limits(value[reported], freedom[reported])
    return Statistic(value, limit, by_site, by_quantity)
