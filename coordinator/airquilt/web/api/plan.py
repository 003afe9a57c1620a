"""Where the next sensors go, and what became of the advice."""

from functools import partial
from typing import TypedDict

from flask import Response

from airquilt.core.rows import columns_of
from airquilt.core.times import now_ms
from airquilt.formats.export import WRITERS, Table, point
from airquilt.formats.sites import read_area, read_sites
from airquilt.services.placement import decisions, trial
from airquilt.services.placement.follow_up import DecisionRow, decision_row, decision_rows
from airquilt.services.placement.in_force import adopt, advice_in_force
from airquilt.services.placement.installer import AskForInstaller, for_installer
from airquilt.services.placement.plan import Outline, Place, Plan, as_places, implied_by, load_plan
from airquilt.services.placement.rows import AdviceRow, advice_rows
from airquilt.store import jobs, results
from airquilt.store.network import NotFound
from airquilt.store.results import Placement
from airquilt.store.settings import checked
from airquilt.web.api.downloads import Download, as_download, as_file
from airquilt.web.api.jobs import Started, started
from airquilt.web.api.routes import Routes
from airquilt.web.api.uploads import OneFile, saved, upload_folder
from airquilt.web.context import store

blueprint = Routes("plan", __name__)
blueprint.post("/advice/decisions/undo", role="editor")(decisions.undo)
blueprint.get("/plan", role="viewer")(load_plan)


class AdviceInForce(AdviceRow):
    version: int


class AdviceReport(TypedDict):
    """`advice` is None while there is none. `decisions` are the installed and rejected sites, newest first."""

    advice: Placement | None
    decisions: list[DecisionRow]


class Places(TypedDict):
    places: list[Place]
    notes: list[str]


@blueprint.get("/advice", role="viewer")
def list_advice() -> list[AdviceInForce]:
    """The advice in force: new sites, best first, and then moves. Empty while there is none."""
    latest = results.latest_advice(store())
    return [{**row, "version": latest.version} for row in advice_rows(latest.body)] if latest else []


@blueprint.get("/advice/report", role="viewer")
def report_advice() -> AdviceReport:
    """The advice in force with all its details, and the gain that came of each installed site."""
    return {"advice": advice_in_force(store()), "decisions": decision_rows(store())}


@blueprint.post("/advice/decisions", role="editor")
def decide_on_site(asked: decisions.Decide) -> DecisionRow:
    """Mark an advised site as installed or rejected. It leaves the advice, and the next cycle plans around it."""
    return decision_row(decisions.decide(store(), asked, now_ms=now_ms()))


@blueprint.get("/advice/sheet", role="viewer", gives=["html", "gpx"])
def installer_sheet(asked: AskForInstaller) -> Response:
    """The advice in force for an installer, as a page to print or as GPX waypoints."""
    return as_file(for_installer(store(), asked), f"airquilt-sites.{asked.format}")


@blueprint.post("/plan/trials", role="editor")
def try_plan(asked: Plan) -> Started[trial.PlanTrial]:
    """Rank sites by a plan, without saving it."""
    plan = asked.model_copy(update=implied_by(asked.model_dump(exclude_unset=True)))
    return started("plan", partial(trial.try_plan, plan=plan))


@blueprint.post("/plan/trials/<int:number>/adopt", role="editor")
def adopt_trial(number: int) -> list[AdviceInForce]:
    """Save a finished trial's plan, and push its advice to the nodes."""
    adopt(store(), *_trial(number))
    return list_advice()


@blueprint.get("/plan/trials/<int:number>/advice", role="viewer", gives=WRITERS)
def export_trial(number: int, asked: Download) -> Response:
    """A finished trial's advice, as a file."""
    table = Table.of(columns_of(AdviceRow), advice_rows(_trial(number)[1]), point)
    return as_download(table, "advice", asked.format)


def _trial(number: int) -> tuple[Plan, Placement]:
    job = jobs.get(store(), number, now_ms=now_ms())
    if (job.kind, job.state) != ("plan", "done"):
        raise NotFound(f"job {number} is no finished plan; try the plan again, and wait until it is done")
    found = jobs.result(store(), job, trial.PlanTrial, lambda _, plan: checked(Plan, plan))
    return found["plan"], found["advice"]


@blueprint.post("/plan/places", role="editor")
def read_places(asked: OneFile) -> Places:
    """Read a CSV or GeoJSON file as a plan's `candidates` or `targets`. Nothing is stored."""
    notes: list[str] = []
    with upload_folder() as folder:
        path = saved(asked.file, folder)
        places = as_places(read_sites(path, notes=notes), path.name)
    return {"places": places, "notes": notes}


@blueprint.post("/plan/area", role="editor")
def read_plan_area(asked: OneFile) -> Outline:
    """Read a GeoJSON file's polygons as a plan's `area`. Nothing is stored."""
    with upload_folder() as folder:
        return Outline.of(read_area(saved(asked.file, folder)))
