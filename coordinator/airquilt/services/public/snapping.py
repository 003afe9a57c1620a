"""The recent weeks, with each position snapped to a fixed lattice. Faults are looked for again from those."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis import faults
from airquilt.analysis.grid import snapped
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Cube, NotEnoughData, Sites
from airquilt.core.executors import Mapper
from airquilt.core.periods import Period
from airquilt.quality.examination import first_day, stuck_beneath
from airquilt.quality.query import query
from airquilt.services.analysis_input import AnalysisInput
from airquilt.services.public.air import PUBLIC_CELL_M
from airquilt.store import Store


class Snapped(NamedTuple):
    inputs: AnalysisInput  # It has no deployments, and its sites have numbers for names.
    column_of: dict[int, int]  # By the id of a deployment.


def snapped_input(
    store: Store, inputs: AnalysisInput, map_tasks: Mapper = map, learned: Learned | None = None
) -> Snapped:
    outdoor = [d for d in inputs.deployments if d.site.lat is not None and not d.site.indoor]
    if not outdoor:
        raise NotEnoughData("waiting for readings from outdoor sites with a position")
    period = Period.of_hours(24 * first_day(inputs.last), inputs.last)
    hourly = query(store, period, outdoor, with_faults=False)
    sites, nodes = hourly.raw.sites, [d.node_id for d in hourly.deployments]
    # A node's deployments within one cell become one site, so that a move there leaves no trace.
    keys = np.column_stack([*snapped(sites.lat, sites.lon, PUBLIC_CELL_M), nodes, sites.reference])
    keys, first, column = np.unique(keys, axis=0, return_index=True, return_inverse=True)

    def merged(cells: NDArray[Any]) -> NDArray[Any]:
        found = cells.take(first, axis=-1)
        for later in np.setdiff1d(np.arange(len(column)), first):
            found[..., column[later]] = np.fmax(found[..., column[later]], cells[..., later])
        return found

    coarse = Sites(list(map(str, range(len(keys)))), keys[:, 0], keys[:, 1], reference=keys[:, 3] > 0)
    times, quantities = hourly.raw.times, hourly.raw.quantities
    with hourly.cleaned() as cube:
        clean = Cube(times, quantities, coarse, merged(cube.values))
    trusted = merged(hourly.trusted)
    found = faults.examine_on(clean, trusted=trusted, map_tasks=map_tasks, learned=learned).kind[..., column]
    del clean
    found[stuck_beneath(hourly, map_tasks, learned)] = faults.Kind.STUCK
    hourly = hourly.with_faults(found)
    in_use = Cube(times, quantities, coarse, merged(hourly.take_in_use().values))
    marks = merged(hourly.unconfirmed), merged(hourly.confirmed)
    return Snapped(
        AnalysisInput.of(inputs.settings, in_use, *marks, [], inputs.last, inputs.land_use),
        {d.id: int(at) for d, at in zip(hourly.deployments, column, strict=True)},
    )
