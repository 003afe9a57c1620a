"""How a period was: statistics, gaps, districts and places, and the report."""

from typing import Annotated, Literal

from apiflask.fields import UploadFile
from flask import Response, request
from pydantic import Field

from airquilt.core.limit_names import DEFAULT_LIMITS, LimitsName
from airquilt.formats.areas import AreaOptions
from airquilt.services import areas
from airquilt.services.report import ReportRequest, write_report
from airquilt.services.requests import Ask, Name, Quantity, quantity_name
from airquilt.services.statistics.exposure import ExposureRequest, Exposures, area_exposures
from airquilt.services.statistics.gaps import Filled, GapsRequest, fill_gaps, filled_table
from airquilt.services.statistics.rows import statistics_table
from airquilt.services.statistics.sites import Statistics, StatisticsRequest, site_statistics
from airquilt.web.api import responses
from airquilt.web.api.answers import Kept, answered
from airquilt.web.api.periods import AnyPeriod
from airquilt.web.api.routes import Routes
from airquilt.web.api.uploads import as_download, saved, upload_folder
from airquilt.web.context import store

blueprint = Routes("statistics", __name__)


class AgainstLimits(AnyPeriod, Kept):
    limits: LimitsName = DEFAULT_LIMITS
    quantity: Quantity | None = Field(default=None, description="May be repeated. Default: all.")

    def quantities(self) -> tuple[str, ...]:
        return tuple(quantity_name(name) for name in request.args.getlist("quantity") if name)


class WithRural(AgainstLimits):
    rural: Name | None = Field(default=None, description="The site that the heat island is measured against.")


class StatisticsQuery(WithRural):
    site: Name | None = Field(default=None, description="May be repeated. Default: all.")
    first_only: bool = Field(default=False, description="Only the first quantity that has readings.")
    format: Literal["json", "csv"] = "json"


class ReportQuery(WithRural):
    place: Name | None = Field(default=None, description="The city's name, for the title.")
    format: Literal["html", "json"] = Field(default="html", description="JSON has `file_name` and `html`.")


class GapsQuery(AnyPeriod, Kept):
    site: Name = Field(description="A site or a node.")
    quantity: Quantity | None = Field(default=None, description="Default: the period's first pollutant.")
    format: Literal["json", "csv"] = "json"


class AreasUpload(Ask):
    file: UploadFile
    name_field: Name | None = None
    population_field: Name | None = None
    category: Name | None = Field(default=None, description="Take everything as places of this kind.")


@blueprint.get("/statistics", role="viewer")
def get_statistics(asked: StatisticsQuery) -> Annotated[Response, Statistics]:
    """Each site's capture, means, percentiles and exceedances, with verdicts. Default: the latest calendar year."""
    sites = tuple(request.args.getlist("site"))
    wanted = StatisticsRequest(
        asked.period(), asked.limits, asked.quantities(), sites, asked.rural, asked.first_only
    )
    found = answered(site_statistics, wanted, as_is=asked.as_is)
    if asked.format == "csv":
        return as_download(statistics_table(found.rows), "statistics", "csv")
    return responses.with_times(found)


@blueprint.get("/filled", role="viewer")
def get_filled(asked: GapsQuery) -> Annotated[Response, Filled]:
    """A site's hours, with estimates and 90% intervals where it has no value. Default: the last 30 days."""
    found = answered(
        fill_gaps, GapsRequest(asked.period(), asked.quantity or None, (asked.site,)), as_is=asked.as_is
    )
    return (
        as_download(filled_table(found), "filled", "csv")
        if asked.format == "csv"
        else responses.with_times(found)
    )


@blueprint.get("/report", role="viewer")
@blueprint.doc(responses=responses.file_of("text/html", "application/json"))
def get_report(asked: ReportQuery) -> Response:
    """The period's report, as one HTML file. Default: the latest calendar year."""
    wanted = ReportRequest(asked.period(), asked.limits, asked.quantities(), None, asked.rural, asked.place)
    found = answered(write_report, wanted, as_is=asked.as_is)
    if asked.format == "json":
        return responses.with_times(found)
    response = Response(found.html, mimetype="text/html")
    response.headers["Content-Disposition"] = f"attachment; filename={found.file_name}"
    return response


@blueprint.get("/areas", role="viewer")
def list_areas() -> list[areas.AreaRow]:
    """The districts and places."""
    return areas.area_rows(store())


@blueprint.post("/areas", role="editor")
@blueprint.input(AreasUpload, location="files")
def add_areas(files_data: AreasUpload) -> areas.AreasAdded:
    """Add districts from GeoJSON outlines, and places from points or a table. A known name is replaced."""
    options = AreaOptions(files_data.name_field, files_data.population_field, files_data.category)
    with upload_folder() as folder:
        return areas.add_areas(store(), saved(files_data.file, folder), options)


@blueprint.post("/areas/remove", role="editor")
def remove_areas(asked: areas.AreaRemoval) -> None:
    """Remove districts and places by name, or all of them."""
    areas.remove_areas(store(), asked)


@blueprint.get("/areas/exposure", role="viewer")
def get_exposure(asked: AgainstLimits) -> Annotated[Response, Exposures]:
    """Districts and places ranked by their mean and by people above a limit, with 90% intervals."""
    wanted = ExposureRequest(asked.period(), asked.limits, asked.quantities())
    return responses.with_times(answered(area_exposures, wanted, as_is=asked.as_is))
