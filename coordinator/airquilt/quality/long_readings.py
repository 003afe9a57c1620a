"""Corrects and flags readings longer than an hour. They are never examined, so only impossible ones are faulty."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Bools, Floats, Ints
from airquilt.core.times import DAY_MS
from airquilt.quality.overlay import Cells, Overlay
from airquilt.store import Store, network
from airquilt.store.daily import LongReading
from airquilt.store.network import Deployment


class LongSeries(NamedTuple):
    """Arrays are (reading,), and `values` are NaN where they are faulty or excluded."""

    quantity: str
    deployment: Deployment
    start_ms: Ints
    values: Floats
    calibrated: Bools


def checked(store: Store, readings: Iterable[LongReading]) -> Iterator[LongSeries]:
    of_deployment: defaultdict[int, list[tuple[int, dict[str, float]]]] = defaultdict(list)
    for deployment_id, start, means in readings:
        of_deployment[deployment_id].append((start, means))
    if not of_deployment:
        return
    overlay, deployments = Overlay(store), {d.id: d for d in network.deployments(store)}
    for deployment_id, rows in of_deployment.items():
        deployment, start_ms = deployments[deployment_id], np.array([start for start, _ in rows])
        quantities = sorted(overlay.needs(deployment.node_id).union(*(means for _, means in rows)))
        raw = np.array([[means.get(name, np.nan) for name in quantities] for _, means in rows])[..., None]
        # A daily mean that starts at any zone's midnight covers the last moment of its UTC day.
        cells = Cells(
            (start_ms[:, None, None] // DAY_MS + 1) * DAY_MS - 1, 0, quantities, [deployment.node_id]
        )
        found = overlay.apply_qc(cells, raw, np.zeros(raw.shape, np.int8), unexamined=slice(None))
        for row, quantity in enumerate(quantities):
            values, flag, basis = (each[:, row, 0] for each in (found.values, found.flag, found.basis))
            if (read := np.isfinite(values)).any():
                in_use = np.where(flag == 0, values, np.nan)
                yield LongSeries(quantity, deployment, start_ms[read], in_use[read], basis[read] > 0)
