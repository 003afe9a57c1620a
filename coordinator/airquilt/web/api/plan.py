"""Where the next sensors go."""

from typing import Any, get_args

from apiflask import APIBlueprint
from flask import Response, jsonify
from pydantic import Field
from shapely.geometry import mapping

from airquilt.cycle.advice import adopt
from airquilt.cycle.plan import Plan, as_places, load_plan
from airquilt.exports.results import ADVICE_COLUMNS, advice_rows
from airquilt.formats.export import Table, point
from airquilt.formats.sites import read_area, read_sites
from airquilt.settings import checked
from airquilt.store import jobs, results
from airquilt.store.network import NotFound
from airquilt.times import now_ms
from airquilt.web.api import answers
from airquilt.web.api.asking import Ask, quantity_name
from airquilt.web.api.jobs import started
from airquilt.web.api.uploads import TABLE_RESPONSES, Download, OneFile, as_download, saved, upload_folder
from airquilt.web.context import store

METHODS = get_args(Plan.model_fields["method"].annotation)

blueprint = APIBlueprint("plan", __name__)


class Comparison(Ask):
    compare: bool = Field(default=False, description="Run the other method too.")


class Choice(Ask):
    method: str | None = Field(default=None, max_length=40, description="Default: the plan's own.")


class ChosenDownload(Choice, Download):
    pass


@blueprint.get("/advice")
@blueprint.output(answers.many(answers.Advice))
def list_advice() -> Response:
    """The advice in force: new sites, best first, and then moves. Empty while there is none."""
    latest = results.latest_advice(store())
    return jsonify([row | {"version": latest.version} for row in advice_rows(latest.body)] if latest else [])


@blueprint.get("/plan")
@blueprint.output(Plan)
def get_plan() -> Response:
    """The saved plan, which every cycle advises by."""
    return jsonify(load_plan(store()).model_dump())


@blueprint.post("/plan/trials")
@blueprint.input(Plan)
@blueprint.input(Comparison, location="query")
@blueprint.output(answers.Job, status_code=202)
def try_plan(json_data: Plan, query_data: Comparison) -> Response:
    """Rank sites by a plan, without saving it. The job's result has an item of `outcomes` for each method."""
    plan = json_data.model_copy(update={"quantities": list(map(quantity_name, json_data.quantities))})
    return started("plan", plan, list(dict.fromkeys([plan.method, *METHODS * query_data.compare])))


@blueprint.post("/plan/trials/<int:number>/adopt")
@blueprint.input(Choice)
@blueprint.output(answers.many(answers.Advice))
def adopt_trial(number: int, json_data: Choice) -> Response:
    """Save a finished trial's plan, and push its advice to the nodes."""
    adopt(store(), *_outcome(number, json_data.method))
    return list_advice()


@blueprint.get("/plan/trials/<int:number>/advice")
@blueprint.input(ChosenDownload, location="query")
@blueprint.doc(responses=TABLE_RESPONSES)
def export_trial(number: int, query_data: ChosenDownload) -> Response:
    """A finished trial's advice, as a file."""
    table = Table.of(ADVICE_COLUMNS, advice_rows(_outcome(number, query_data.method)[1]), point)
    return as_download(table, "advice", query_data.format)


def _outcome(number: int, method: str | None) -> tuple[Plan, dict[str, Any]]:
    job = jobs.get(store(), number, now_ms=now_ms())
    result = jobs.result(store(), job) or {}
    for outcome in result.get("outcomes", ()):
        if method in (None, outcome["method"]) and "advice" in outcome:
            return checked(Plan, result["plan"] | {"method": outcome["method"]}), outcome["advice"]
    raise NotFound(f"job {number} has no such advice; try the plan again, and wait until it is done")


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
