"""Which hours were unusual for the network as a whole."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.gaps import median
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Bools, Cube, Floats, Ints, Times
from airquilt.analysis.outliers.limits import fit_limit
from airquilt.analysis.outliers.monitor import fit_monitor, review_reported
from airquilt.analysis.outliers.scaling import Singles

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
    learned = Learned() if learned is None else learned
    kept = learned.get("monitor")
    monitor, reported, review = review_reported(kept, cube) if kept else fit_monitor(cube, method)
    learned.keep("monitor", monitor)
    subspace = monitor.subspace
    t2 = _chart(review.t2_cells, np.full_like(review.readings, subspace.ranks["time"]), reported)
    q = _chart(review.q_cells, review.readings, reported)
    centres = np.where(monitor.scaling.usable, subspace.expand(monitor.clusters.centres), np.nan)
    return Monitoring(
        method=method,
        times=cube.times,
        quantities=cube.quantities,
        sites=cube.sites.ids,
        t2=t2,
        q=q,
        unusual=(t2.ratio > 1) | (q.ratio > 1),
        cluster=_every_hour(review.cluster, reported, NO_CLUSTER),
        profiles=np.nan_to_num(median(centres, axis=2)).astype(np.float64),
        ranks=subspace.ranks,
        explained=subspace.explained,
    )


def _chart(cells: Singles, freedom: Ints, reported: Bools) -> Statistic:
    by_site, by_quantity = (cells.sum(axis=axis, dtype=np.float64) for axis in (1, 2))
    value = by_quantity.sum(axis=1)
    return Statistic(
        _every_hour(value, reported, np.nan),
        _every_hour(fit_limit(value, freedom).at(freedom), reported, np.nan),
        _every_hour(by_site, reported, 0),
        _every_hour(by_quantity, reported, 0),
    )


def _every_hour(values: NDArray[Any], reported: Bools, otherwise: float) -> NDArray[Any]:
    spread = np.full((len(reported), *values.shape[1:]), otherwise, dtype=values.dtype)
    spread[reported] = values
    return spread
