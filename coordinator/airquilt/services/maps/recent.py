"""Each site's AQI now, and its values in the hours that the maps cover, so that the page need not work them out."""

from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from airquilt.analysis.aqi.averages import HISTORY_HOURS
from airquilt.analysis.model import Bools, Floats
from airquilt.core.basis import BASES
from airquilt.core.times import HOUR_MS
from airquilt.services.maps.layers import AQI
from airquilt.services.results import SiteIndex, SiteIndices
from airquilt.store import Store, results

if TYPE_CHECKING:
    from airquilt.services.analysis_input import AnalysisInput

HOURS = 24

# The nodes, their values in use in one hour or else NaN, and those whose value is unconfirmed.
NodeValues = tuple[list[str], Floats, list[str]]
NO_VALUES: NodeValues = [], np.empty(0), []


class RecentValues(results.Result):
    """The values in use up to hour `last`, counted from 1970. Arrays are (quantity, hour, node)."""

    kind = "recent"
    standard: str
    last: int
    quantities: list[str]
    nodes: list[str]
    values: Floats
    unconfirmed: Bools

    def at(self, quantity: str, hour: int) -> NodeValues:
        if quantity in self.quantities and 0 <= (back := self.last - hour) < self.values.shape[1]:
            cells = self.quantities.index(quantity), -1 - back
            return self.nodes, self.values[cells], list(compress(self.nodes, self.unconfirmed[cells]))
        return NO_VALUES


def site_indices(inputs: "AnalysisInput") -> SiteIndices:
    standard, (air, unconfirmed) = inputs.settings.aqi, inputs.site_index(1)
    sites, basis = {}, inputs.site_basis(standard.pollutants, HISTORY_HOURS)
    uncounted = {
        q: np.isfinite(inputs.in_use(q)[-1]) & np.isnan(part[-1]) for q, part in air.by_pollutant.items()
    }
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
                basis=BASES[basis[column]],
                lacks=tuple(q for q, there in uncounted.items() if there[column]),
            )
    return SiteIndices(inputs.last * HOUR_MS, standard.name, sites)


def deployed(inputs: "AnalysisInput", *, now_ms: int) -> list[int]:
    """The column of where each node is now, since that is where the map draws it."""
    return [at for at, d in enumerate(inputs.deployments) if d.start_ms <= now_ms < d.end_ms]


def recent_values(
    inputs: "AnalysisInput",
    columns: list[int],
    *,
    hours: int = HOURS,
    quantities: Sequence[str] | None = None,
) -> RecentValues:
    series = {
        quantity: (
            inputs.in_use(quantity)[-hours:, columns],
            inputs.is_unconfirmed(quantity)[-hours:, columns],
        )
        for quantity in inputs.cube.quantities
        if quantities is None or quantity in quantities
    }
    air, unconfirmed = inputs.site_index(hours)
    if air.index.size:
        series[AQI] = air.index[-hours:, columns], unconfirmed[-hours:, columns]
    nodes = [inputs.deployments[at].node for at in columns]
    values = np.array([values for values, _ in series.values()])
    marks = np.array([marks for _, marks in series.values()])
    return RecentValues(inputs.settings.standard, inputs.last, list(series), nodes, values, marks)


def load_recent(store: Store, quantity: str, hour: int) -> NodeValues:
    found = results.load(store, RecentValues)
    return found.at(quantity, hour) if found else NO_VALUES
