"""How a period was: statistics, gaps, districts and places, and the report."""

from typing import Annotated, Literal

from apiflask.fields import UploadFile
from flask import Response, jsonify
from pydantic import Field

from airquilt.formats.areas import AreaOptions
from airquilt.services import areas
from airquilt.services.history.requests import AgainstLimits, ReportRequest, SeriesRequest, StatisticsRequest
from airquilt.services.report import write_report
from airquilt.services.requests import Ask, Name
from airquilt.services.statistics.exposure import Exposures, area_exposures
from airquilt.services.statistics.gaps import Filled, fill_gaps, filled_table
from airquilt.services.statistics.rows import statistics_table
from airquilt.services.statistics.sites import Statistics, site_statistics
from airquilt.web.api.answers import answer_to
from airquilt.web.api.downloads import as_download, as_file
from airquilt.web.api.routes import Routes
from airquilt.web.api.uploads import saved, upload_folder
from airquilt.web.context import store

blueprint = Routes("statistics", __name__)
blueprint.get("/areas", role="viewer")(areas.area_rows)


class StatisticsQuery(StatisticsRequest):
    format: Literal["json", "csv"] = "json"


class ReportQuery(ReportRequest):
    format: Literal["html", "json"] = Field(default="html", description="JSON has `file_name` and `html`.")


class GapsQuery(SeriesRequest):
    sites: tuple[Name, ...] = Field(alias="site", min_length=1, description="Sites or nodes.")
    format: Literal["json", "csv"] = "json"


class AreasUpload(Ask):
    file: UploadFile
    name_field: Name | None = None
    population_field: Name | None = None
    category: Name | None = Field(default=None, description="Take everything as places of this kind.")


@blueprint.get("/statistics", role="viewer")
def get_statistics(asked: StatisticsQuery) -> Annotated[Response, Statistics]:
    """Each site's capture, means, percentiles and exceedances, with verdicts. Default: the latest calendar year."""
    found = answer_to(site_statistics, asked)
    if asked.format == "csv":
        return as_download(statistics_table(found.rows), "statistics", "csv")
    return jsonify(found)


@blueprint.get("/filled", role="viewer")
def get_filled(asked: GapsQuery) -> Annotated[Response, Filled]:
    """Each site's hours, with estimates and 90% intervals where it has no value. Default: the last 30 days."""
    found = answer_to(fill_gaps, asked)
    return as_download(filled_table(found), "filled", "csv") if asked.format == "csv" else jsonify(found)


@blueprint.get("/report", role="viewer", gives=["html", "json"])
def get_report(asked: ReportQuery) -> Response:
    """The period's report, as one HTML file. Default: the latest calendar year."""
    found = answer_to(write_report, asked)
    return jsonify(found) if asked.format == "json" else as_file(found.html, found.file_name)


@blueprint.post("/areas", role="editor")
def add_areas(asked: AreasUpload) -> areas.AreasAdded:
    """Add districts from GeoJSON outlines, and places from points or a table. A known name is replaced."""
    options = AreaOptions(asked.name_field, asked.population_field, asked.category)
    with upload_folder() as folder:
        return areas.add_areas(store(), saved(asked.file, folder), options)


@blueprint.post("/areas/remove", role="editor")
def remove_areas(asked: areas.AreaRemoval) -> None:
    """Remove districts and places by name, or all of them."""
    areas.remove_areas(store(), asked)


@blueprint.get("/areas/exposure", role="viewer")
def get_exposure(asked: AgainstLimits) -> Exposures:
    """Districts and places ranked by their mean and by people above a limit, with 90% intervals."""
    return answer_to(area_exposures, asked)
