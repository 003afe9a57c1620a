"""Each site's AQI now, and its values in the hours that the maps cover, so that the page need not work them out."""

from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from airquilt.analysis.model import Bools, Floats
from airquilt.core.times import HOUR_MS
from airquilt.services.maps.layers import AQI
from airquilt.services.results import SiteIndex, SiteIndices
from airquilt.store import Store, results

if TYPE_CHECKING:
    from airquilt.services.analysis_input import AnalysisInput

HOURS = 24


class RecentValues(results.Result):
    """The values in use up to hour `last`, counted from 1970. Arrays are (quantity, hour, node)."""

    kind = "recent"
    standard: str
    last: int
    quantities: list[str]
    nodes: list[str]
    values: Floats
    unconfirmed: Bools


def site_indices(inputs: "AnalysisInput") -> SiteIndices:
    standard, (air, unconfirmed) = inputs.settings.aqi, inputs.site_index(1)
    sites = {}
    for column, deployment in enumerate(inputs.deployments if air.index.size else ()):
        if np.isfinite(index := air.index[-1, column]) and deployment.end_ms > inputs.last * HOUR_MS:
            sites[deployment.id] = SiteIndex(
                node=deployment.node,
                site=deployment.site.name,
                indoor=deployment.site.indoor,
                aqi=int(index),
                category=standard.categories[int(standard.category(index))].name,
                dominant=str(air.dominant[-1, column]),
                partial=bool(air.partial[-1, column]),
                unconfirmed=bool(unconfirmed[-1, column]),
            )
    return SiteIndices(inputs.last * HOUR_MS, standard.name, sites)


def recent_values(inputs: "AnalysisInput", *, now_ms: int) -> RecentValues:
    """Only for where each node is now, since that is where the map draws it."""
    here = [at for at, d in enumerate(inputs.deployments) if d.start_ms <= now_ms < d.end_ms]
    series = {
        quantity: (inputs.in_use(quantity)[-HOURS:, here], inputs.is_unconfirmed(quantity)[-HOURS:, here])
        for quantity in inputs.cube.quantities
    }
    air, unconfirmed = inputs.site_index(HOURS)
    if air.index.size:
        series[AQI] = air.index[-HOURS:, here], unconfirmed[-HOURS:, here]
    nodes = [inputs.deployments[at].node for at in here]
    values = np.array([values for values, _ in series.values()])
    marks = np.array([marks for _, marks in series.values()])
    return RecentValues(inputs.settings.standard, inputs.last, list(series), nodes, values, marks)


def load_recent(store: Store, quantity: str, hour: int) -> tuple[list[str], Floats, list[str]]:
    """The nodes, their values in use in this hour from 1970 or else NaN, and those whose value is unconfirmed."""
    found = results.load(store, RecentValues)
    if found and quantity in found.quantities and 0 <= (back := found.last - hour) < found.values.shape[1]:
        cells = found.quantities.index(quantity), -1 - back
        return found.nodes, found.values[cells], list(compress(found.nodes, found.unconfirmed[cells]))
    return [], np.empty(0), []
