"""This module maps how uncertain the map is now, and how uncertain the advised sensors would leave it."""

from typing import TypedDict

import numpy as np

from airquilt.analysis.grid import Grid
from airquilt.analysis.inference import infer
from airquilt.analysis.placement.design import error_left
from airquilt.core.rows import Numbers
from airquilt.formats.values import rounded
from airquilt.services.land_use import with_land_use
from airquilt.services.maps.estimation import mapped_quantities
from airquilt.services.placement.advice import Draft
from airquilt_agent.protocol.quantities import units_of

HOURS = 24


class Uncertainty(TypedDict):
    quantity: str
    unit: str
    grid: Grid
    before: Numbers
    after: Numbers


def before_and_after(draft: Draft) -> Uncertainty | None:
    """Return half the 90% interval in each cell, for the plan's first mapped quantity, or None without one.

    `before` is the last day's mean. `after` has the new sensors, but not the moves.
    """
    inputs, domain = draft.inputs, draft.domain
    recent = inputs.recent.cube
    quantity = next((q for q in inputs.cube.quantities if q in mapped_quantities(recent)), None)
    if quantity is None:
        return None
    grid = domain.grid
    cells = with_land_use(grid.cells(), inputs.recent.land_use)
    estimate = infer(recent, quantity, cells, since=recent.times[-HOURS:][0])
    widths = estimate.high - estimate.low
    if not (known := np.isfinite(widths)).any():
        return None
    before = np.nansum(widths, axis=0) / np.where(known.any(axis=0), known.sum(axis=0), np.nan) / 2
    picks = domain.candidates.select(np.isin(domain.candidates.ids, [site["site"] for site in draft.sites]))
    return {
        "quantity": quantity,
        "unit": units_of(quantity)[0],
        "grid": grid,
        "before": rounded(before),
        "after": rounded(before * error_left(inputs.cube, quantity, picks, cells, draft.terms)),
    }
