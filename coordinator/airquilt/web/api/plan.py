"""Where the next sensors go."""

from typing import TYPE_CHECKING

from apiflask import APIBlueprint
from flask import Response, jsonify
from shapely.geometry import mapping

from airquilt.core.rows import columns_of
from airquilt.core.times import now_ms
from airquilt.formats.export import Table, point
from airquilt.formats.sites import read_area, read_sites
from airquilt.services.exports.results import AdviceRow, advice_rows
from airquilt.services.placement.advice import adopt
from airquilt.services.placement.plan import Plan, as_places, load_plan
from airquilt.store import jobs, results
from airquilt.store.network import NotFound
from airquilt.store.settings import checked
from airquilt.web.api.jobs import Started, started
from airquilt.web.api.requests import quantity_name
from airquilt.web.api.uploads import TABLE_RESPONSES, Download, OneFile, as_download, saved, upload_folder
from airquilt.web.context import store

if TYPE_CHECKING:
    from airquilt.services.placement.trial import PlanTrial

blueprint = APIBlueprint("plan", __name__)


class AdviceInForce(AdviceRow):
    version: int


@blueprint.get("/advice")
def list_advice() -> list[AdviceInForce]:
    """The advice in force: new sites, best first, and then moves. Empty while there is none."""
    latest = results.latest_advice(store())
    return [{**row, "version": latest.version} for row in advice_rows(latest.body)] if latest else []


@blueprint.get("/plan")
@blueprint.output(Plan)
def get_plan() -> Response:
    """The saved plan, which every cycle advises by."""
    return jsonify(load_plan(store()).model_dump())


@blueprint.post("/plan/trials")
@blueprint.input(Plan)
def try_plan(json_data: Plan) -> Started:
    """Rank sites by a plan, without saving it. The job's result has `advice` and `uncertainty`."""
    quantities = list(map(quantity_name, json_data.quantities))
    return started("plan", json_data.model_copy(update={"quantities": quantities}))


@blueprint.post("/plan/trials/<int:number>/adopt")
def adopt_trial(number: int) -> list[AdviceInForce]:
    """Save a finished trial's plan, and push its advice to the nodes."""
    trial = _trial(number)
    adopt(store(), checked(Plan, trial["plan"]), trial["advice"])
    return list_advice()


@blueprint.get("/plan/trials/<int:number>/advice")
@blueprint.input(Download, location="query")
@blueprint.doc(responses=TABLE_RESPONSES)
def export_trial(number: int, query_data: Download) -> Response:
    """A finished trial's advice, as a file."""
    table = Table.of(columns_of(AdviceRow), advice_rows(_trial(number)["advice"]), point)
    return as_download(table, "advice", query_data.format)


def _trial(number: int) -> "PlanTrial":
    job = jobs.get(store(), number, now_ms=now_ms())
    if (job.kind, job.state) != ("plan", "done"):
        raise NotFound(f"job {number} is no finished plan; try the plan again, and wait until it is done")
    trial: PlanTrial = jobs.result(store(), job)
    return trial


@blueprint.post("/plan/places")
@blueprint.input(OneFile, location="files")
def read_places(files_data: OneFile) -> Response:
    """Read a CSV or GeoJSON file as a plan's `candidates` or `targets`. Nothing is stored."""
    notes: list[str] = []
    with upload_folder() as folder:
        path = saved(files_data.file, folder)
        return jsonify(places=as_places(read_sites(path, notes=notes), path.name), notes=notes)


@blueprint.post("/plan/area")
@blueprint.input(OneFile, location="files")
def read_plan_area(files_data: OneFile) -> Response:
    """Read a GeoJSON file's polygons as a plan's `area`. Nothing is stored."""
    with upload_folder() as folder:
        return jsonify(mapping(read_area(saved(files_data.file, folder))))
