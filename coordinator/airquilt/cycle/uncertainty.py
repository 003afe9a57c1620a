"""How uncertain the map is now, and how uncertain it would be with the advised sensors."""

from dataclasses import asdict
from typing import Any

import numpy as np

from airquilt.analysis.inference import infer
from airquilt.analysis.kriging.tiles import Tiling
from airquilt.analysis.model import Cube, Floats, Sites
from airquilt.analysis.placement.ground import Targets, joined
from airquilt.analysis.placement.outlook import UNSEEN, _contrasts
from airquilt.analysis.placement.patch import Patch
from airquilt.analysis.stations import usable
from airquilt.cycle.advice import Advice, ground_of
from airquilt.cycle.maps import mapped_quantities
from airquilt.cycle.plan import Plan
from airquilt.cycle.survey import Survey, with_land_use
from airquilt.formats.values import rounded
from airquilt_agent.protocol.quantities import units_of

HOURS = 24


def before_and_after(survey: Survey, plan: Plan, advice: Advice) -> dict[str, Any] | None:
    """Half the 90% interval in each cell of the plan's grid, for its first mapped quantity; None if it has none.

    `before` is the last day's mean. `after` has the new sensors, but not the moves.
    """
    cube, ground = survey.cube, ground_of(survey, plan)
    quantity = next((q for q in advice["quantities"] if q in mapped_quantities(cube)), None)
    if quantity is None or not advice["sites"]:
        return None
    cells = with_land_use(ground.grid.cells(), survey.land_use)
    estimate = infer(cube, quantity, cells, since=cube.times[-HOURS:][0])
    if not (known := np.isfinite(estimate.mean).all(axis=1)).any():
        return None
    before = (estimate.high - estimate.low)[known].mean(axis=0) / 2
    picks = ground.candidates.select(
        np.isin(ground.candidates.ids, [site["site"] for site in advice["sites"]])
    )
    return {
        "quantity": quantity,
        "unit": units_of(quantity)[0],
        "grid": asdict(ground.grid),
        "before": rounded(before),
        "after": rounded(before * _share_left(cube, quantity, picks, cells)),
    }


def _share_left(cube: Cube, quantity: str, picks: Sites, cells: Sites) -> Floats:
    """Of each cell's RMS error, by the model that placement judges gains with."""
    reporting = usable(cube, quantity)
    stations, contrasts = cube.sites.select(reporting), _contrasts(cube, quantity, reporting)[:, reporting]
    spots, tiling, left = joined([stations, picks]), Tiling(stations), np.ones(len(cells))
    new, home = np.arange(len(stations), len(spots)), tiling.home_of(cells)
    for number in np.unique(home):
        sensors, here = tiling.tiles[number].stations, home == number
        targets = Targets(cells.select(here), np.ones(here.sum()))
        patch = Patch(quantity, spots, sensors, contrasts[:, sensors], new, targets)
        today = patch.squared_errors()
        for spot in new.tolist():
            patch.add(spot)
        left[here] = np.sqrt((patch.squared_errors() / today + UNSEEN) / (1 + UNSEEN))
    return left
