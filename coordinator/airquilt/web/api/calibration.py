"""The network's correction, and calibrations."""

from functools import partial
from typing import TypedDict

from airquilt.core.times import now_ms
from airquilt.services.calibration import by_hand, choosing, network, records
from airquilt.services.calibration.by_hand import Applied
from airquilt.services.calibration.colocation import Trials, colocate
from airquilt.services.calibration.network import NetworkCorrection
from airquilt.services.calibration.records import CalibrationRow
from airquilt.services.calibration.requests import ByHand, Colocation, Dated, ModelChange
from airquilt.services.requests import Ask, Name
from airquilt.store import overlays
from airquilt.web.api.jobs import Started, started
from airquilt.web.api.routes import Routes
from airquilt.web.context import store

blueprint = Routes("calibration", __name__)


class OfAnyNode(Ask):
    node: Name | None = None


class Changed(TypedDict):
    nodes: list[str]


@blueprint.get("/corrections", role="viewer")
def show_corrections() -> NetworkCorrection:
    """Each sensor model against the references, before and after its correction, and the nodes that have drifted."""
    return network.network_correction(store())


@blueprint.post("/corrections/model", role="editor")
def change_model(asked: ModelChange) -> Changed:
    """Say which sensor model some nodes have."""
    return {"nodes": choosing.change_model(store(), asked)}


@blueprint.get("/calibrations", role="viewer")
def list_calibrations(asked: OfAnyNode) -> list[CalibrationRow]:
    """Every calibration that has been applied, undone ones too."""
    return [row for row in records.calibration_rows(store()) if asked.node in (None, row["node"])]


@blueprint.post("/calibrations/colocation", role="editor")
def fit_colocation(asked: Colocation) -> Started[Trials]:
    """Fit nodes to a reference. Each of the job's `trials` has its figures, and any refusal."""
    choosing.chosen_nodes(store(), asked)
    return started("calibrate", partial(colocate, asked=asked))


@blueprint.post("/calibrations/manual", role="editor")
def apply_by_hand(asked: ByHand) -> Applied:
    """Apply a gain and an offset."""
    return by_hand.apply_by_hand(store(), asked)


@blueprint.post("/calibrations/epa-humidity", role="editor")
def apply_humidity(asked: Dated) -> Applied:
    """Apply the US EPA's formula for a Plantower's PM2.5."""
    return by_hand.apply_formula(store(), asked)


@blueprint.delete("/calibrations/<int:number>", role="editor")
def undo_calibration(number: int) -> None:
    """Take a calibration back."""
    overlays.undo_calibration(store(), number, now_ms=now_ms())
