"""Each site's AQI now, and its values in the hours that the maps cover, so that the page need not work them out."""

from typing import TYPE_CHECKING, Any

import numpy as np

from airquilt.analysis.aqi import live_index
from airquilt.analysis.aqi.averages import HISTORY_HOURS
from airquilt.analysis.model import Floats
from airquilt.cycle.layers import AQI, pack_arrays, unpack_arrays
from airquilt.store import Store, results
from airquilt.times import FOREVER_MS, HOUR_MS

if TYPE_CHECKING:
    from airquilt.cycle.survey import Survey

KIND = "sites recent"
HOURS = 24


def site_indices(survey: "Survey") -> dict[str, Any]:
    """The AQI of the last hour, for each node at the site where it then was."""
    cube, standard = survey.cube, survey.settings.aqi
    recent = {
        quantity: cube.series(quantity)[-HISTORY_HOURS:]
        for quantity in cube.quantities
        if quantity in standard.pollutants
    }
    sites = {}
    if recent:
        air = live_index(recent, standard.name)
        for column, deployment in enumerate(survey.deployments):
            if np.isfinite(index := air.index[-1, column]) and deployment.end_ms > survey.last * HOUR_MS:
                sites[str(deployment.id)] = {
                    "node": deployment.node,
                    "site": deployment.site.name,
                    "indoor": deployment.site.indoor,
                    "aqi": int(index),
                    "category": standard.categories[int(standard.category(index))].name,
                    "dominant": str(air.dominant[-1, column]),
                    "partial": bool(air.partial[-1, column]),
                }
    return {"hour_ms": survey.last * HOUR_MS, "standard": standard.name, "deployments": sites}


def save_recent(store: Store, survey: "Survey", *, now_ms: int) -> None:
    """Only for where each node is now, since that is where the map draws it."""
    cube, standard = survey.cube, survey.settings.aqi
    here = [at for at, deployment in enumerate(survey.deployments) if deployment.end_ms == FOREVER_MS]
    series = {
        quantity: cube.series(quantity)[-(HOURS + HISTORY_HOURS) :, here] for quantity in cube.quantities
    }
    if series.keys() & {*standard.pollutants}:
        series[AQI] = live_index(series, standard.name).index
    body = {
        "last": survey.last,
        "quantities": list(series),
        "nodes": [survey.deployments[at].node for at in here],
    }
    values = np.array([each[-HOURS:] for each in series.values()])
    results.save(store, KIND, body, pack_arrays(values=values), now_ms=now_ms)


def load_recent(store: Store, quantity: str, hour: int) -> tuple[list[str], Floats]:
    """The nodes and their sound values in this hour, counted from 1970; NaN for one that has none."""
    with store.snapshot():
        found, content = results.load(store, KIND), results.load_arrays(store, KIND)
    if found and content and quantity in found.body["quantities"]:
        values = unpack_arrays(content)["values"][found.body["quantities"].index(quantity)]
        if 0 <= (back := found.body["last"] - hour) < len(values):
            return found.body["nodes"], values[-1 - back]
    return [], np.empty(0)
