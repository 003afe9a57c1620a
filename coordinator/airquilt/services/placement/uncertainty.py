"""This module maps how uncertain the map is now, and how uncertain the advised sensors would leave it."""

from typing import TypedDict

import numpy as np

from airquilt.analysis.grid import Grid
from airquilt.analysis.inference import infer
from airquilt.analysis.placement.error_model import error_left
from airquilt.core.rows import Numbers
from airquilt.formats.values import rounded
from airquilt.services.analysis_input import AnalysisInput
from airquilt.services.land_use import with_land_use
from airquilt.services.maps.estimation import mapped_quantities
from airquilt.services.placement.advice import planning_domain
from airquilt.services.placement.plan import Plan
from airquilt.store.results import Placement
from airquilt_agent.protocol.quantities import units_of

HOURS = 24


class Uncertainty(TypedDict):
    quantity: str
    unit: str
    grid: Grid
    before: Numbers
    after: Numbers


def before_and_after(inputs: AnalysisInput, plan: Plan, advice: Placement) -> Uncertainty | None:
    """Return half the 90% interval in each cell, for the plan's first mapped quantity, or None without one.

    `before` is the last day's mean. `after` has the new sensors, but not the moves.
    """
    cube, domain = inputs.cube, planning_domain(inputs, plan)
    quantity = next((q for q in advice["quantities"] if q in mapped_quantities(cube)), None)
    if quantity is None or not advice["sites"]:
        return None
    cells = with_land_use(domain.grid.cells(), inputs.land_use)
    estimate = infer(cube, quantity, cells, since=cube.times[-HOURS:][0])
    if not (known := np.isfinite(estimate.mean).all(axis=1)).any():
        return None
    before = (estimate.high - estimate.low)[known].mean(axis=0) / 2
    picks = domain.candidates.select(
        np.isin(domain.candidates.ids, [site["site"] for site in advice["sites"]])
    )
    return {
        "quantity": quantity,
        "unit": units_of(quantity)[0],
        "grid": domain.grid,
        "before": rounded(before),
        "after": rounded(before * error_left(cube, quantity, picks, cells)),
    }
