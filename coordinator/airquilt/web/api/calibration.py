"""The network's correction, and calibrations."""

from functools import partial
from typing import TypedDict

from airquilt.core.times import now_ms
from airquilt.services.calibration import by_hand, choosing, network, records
from airquilt.services.calibration.colocation import Trials, colocate
from airquilt.services.calibration.records import CalibrationRow
from airquilt.services.calibration.requests import Colocation, ModelChange
from airquilt.services.requests import OfNode
from airquilt.store import overlays
from airquilt.web.api.jobs import Started, started
from airquilt.web.api.routes import Routes
from airquilt.web.context import store

blueprint = Routes("calibration", __name__)
blueprint.get("/corrections", role="viewer")(network.network_correction)
blueprint.post("/calibrations/manual", role="editor")(by_hand.apply_by_hand)
blueprint.post("/calibrations/epa-humidity", role="editor")(by_hand.apply_formula)


class Changed(TypedDict):
    nodes: list[str]


@blueprint.post("/corrections/model", role="editor")
def change_model(asked: ModelChange) -> Changed:
    """Say which sensor model some nodes have."""
    return {"nodes": choosing.change_model(store(), asked)}


@blueprint.get("/calibrations", role="viewer")
def list_calibrations(asked: OfNode) -> list[CalibrationRow]:
    """Every calibration that has been applied, undone ones too."""
    return [row for row in records.calibration_rows(store()) if asked.node in (None, row["node"])]


@blueprint.post("/calibrations/colocation", role="editor")
def fit_colocation(asked: Colocation) -> Started[Trials]:
    """Fit nodes to a reference. Each of the job's `trials` has its figures, and any refusal."""
    choosing.chosen_nodes(store(), asked)
    return started("calibrate", partial(colocate, asked=asked))


@blueprint.delete("/calibrations/<int:number>", role="editor")
def undo_calibration(number: int) -> None:
    """Take a calibration back."""
    overlays.undo_calibration(store(), number, now_ms=now_ms())
