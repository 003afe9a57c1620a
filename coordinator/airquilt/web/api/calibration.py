"""Calibrations."""

from apiflask import APIBlueprint
from pydantic import Field

from airquilt.analysis.calibration import Correction, GainOffset, PlantowerHumidity
from airquilt.core.times import ALWAYS_MS, FOREVER_MS, now_ms
from airquilt.services.calibration import CalibrationRow, apply_correction, calibration_rows
from airquilt.store import network, overlays
from airquilt.web.api.alerts import OfNode
from airquilt.web.api.jobs import Started, started
from airquilt.web.api.requests import Name, OneNode, Period, Quantities, Quantity, Time
from airquilt.web.context import store, time_ms

blueprint = APIBlueprint("calibration", __name__)


class Colocation(OneNode, Period):
    reference: Name = Field(description="The node or site that it stood beside.")
    quantities: Quantities = Field(default=[], description="Default: all that both have.")
    apply: bool = Field(default=False, description="Apply each fit that is not refused.")


class Dated(OneNode):
    since: Time | None = Field(default=None, description="Default: all of the node's readings.")


class ByHand(Dated):
    quantity: Quantity
    gain: float = 1
    offset: float = Field(default=0, description="Added after the gain, in the unit of analysis.")
    signal: Quantity | None = Field(default=None, description="Start from this signal, such as no2_raw.")


@blueprint.get("/calibrations")
@blueprint.input(OfNode, location="query")
def list_calibrations(query_data: OfNode) -> list[CalibrationRow]:
    """Every calibration that has been applied, undone ones too."""
    return [row for row in calibration_rows(store()) if query_data.node in (None, row["node"])]


@blueprint.post("/calibrations/colocation")
@blueprint.input(Colocation)
def fit_colocation(json_data: Colocation) -> Started:
    """Fit a node to a reference. The job's result has `trials`, each with `metrics` and any `refusal`."""
    name = network.get_node(store(), json_data.node).name
    period = time_ms(json_data.start, ALWAYS_MS), time_ms(json_data.end, FOREVER_MS)
    return started("calibrate", name, json_data.reference, period, json_data.quantities, json_data.apply)


@blueprint.post("/calibrations/manual")
@blueprint.input(ByHand)
def apply_by_hand(json_data: ByHand) -> CalibrationRow:
    """Apply a gain and an offset."""
    return _apply(
        json_data, GainOffset(json_data.quantity, json_data.gain, json_data.offset, json_data.signal)
    )


@blueprint.post("/calibrations/epa-humidity")
@blueprint.input(Dated)
def apply_humidity(json_data: Dated) -> CalibrationRow:
    """Apply the US EPA's humidity correction for a Plantower's PM2.5."""
    return _apply(json_data, PlantowerHumidity())


def _apply(asked: Dated, correction: Correction) -> CalibrationRow:
    number = apply_correction(store(), asked.node, correction, since_ms=time_ms(asked.since, ALWAYS_MS))
    return next(row for row in calibration_rows(store()) if row["id"] == number)


@blueprint.delete("/calibrations/<int:number>")
@blueprint.output({}, status_code=204)
def undo_calibration(number: int) -> None:
    """Take a calibration back."""
    overlays.undo_calibration(store(), number, now_ms=now_ms())
