"""Each site's AQI now, and its values in the hours that the maps cover, so that the page need not work them out."""

from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from airquilt.analysis.model import Floats
from airquilt.core.times import HOUR_MS
from airquilt.services.maps.layers import AQI, pack_arrays, unpack_arrays
from airquilt.store import Store, results

if TYPE_CHECKING:
    from airquilt.services.analysis_input import AnalysisInput

KIND = "sites recent"
HOURS = 24


def site_indices(inputs: "AnalysisInput") -> dict[str, Any]:
    """The AQI of the last hour, for each node at the site where it then was."""
    standard, (air, unconfirmed) = inputs.settings.aqi, inputs.site_index(1)
    sites = {}
    for column, deployment in enumerate(inputs.deployments if air.index.size else ()):
        if np.isfinite(index := air.index[-1, column]) and deployment.end_ms > inputs.last * HOUR_MS:
            sites[str(deployment.id)] = {
                "node": deployment.node,
                "site": deployment.site.name,
                "indoor": deployment.site.indoor,
                "aqi": int(index),
                "category": standard.categories[int(standard.category(index))].name,
                "dominant": str(air.dominant[-1, column]),
                "partial": bool(air.partial[-1, column]),
                "unconfirmed": bool(unconfirmed[-1, column]),
            }
    return {"hour_ms": inputs.last * HOUR_MS, "standard": standard.name, "deployments": sites}


def save_recent(store: Store, inputs: "AnalysisInput", *, now_ms: int) -> None:
    """Only for where each node is now, since that is where the map draws it."""
    here = [at for at, d in enumerate(inputs.deployments) if d.start_ms <= now_ms < d.end_ms]
    series = {
        quantity: (inputs.in_use(quantity)[-HOURS:, here], inputs.is_unconfirmed(quantity)[-HOURS:, here])
        for quantity in inputs.cube.quantities
    }
    air, unconfirmed = inputs.site_index(HOURS)
    if air.index.size:
        series[AQI] = air.index[-HOURS:, here], unconfirmed[-HOURS:, here]
    body = {
        "last": inputs.last,
        "quantities": list(series),
        "nodes": [inputs.deployments[at].node for at in here],
    }
    values, marks = (np.array([each[part] for each in series.values()]) for part in (0, 1))
    results.save(store, KIND, body, pack_arrays(values=values, unconfirmed=marks), now_ms=now_ms)


def load_recent(store: Store, quantity: str, hour: int) -> tuple[list[str], Floats, list[str]]:
    """The nodes, their values in use in this hour from 1970 or else NaN, and those whose value is unconfirmed."""
    with store.snapshot():
        found, content = results.load(store, KIND), results.load_arrays(store, KIND)
    if found and content and quantity in found.body["quantities"]:
        arrays, nodes = unpack_arrays(content), found.body["nodes"]
        if 0 <= (back := found.body["last"] - hour) < arrays["values"].shape[1]:
            cells = found.body["quantities"].index(quantity), -1 - back
            return nodes, arrays["values"][cells], list(compress(nodes, arrays["unconfirmed"][cells]))
    return [], np.empty(0), []
