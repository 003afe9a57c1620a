"""Files in and out."""

from functools import partial
from typing import Any, Literal
from urllib.parse import quote

from apiflask.fields import UploadFile
from flask import Response, request
from pydantic import Field

from airquilt.formats.binary import FORMATS
from airquilt.intake import files
from airquilt.services import exports
from airquilt.services.requests import Ask, Name
from airquilt.web.api.answers import finish
from airquilt.web.api.downloads import ANY_FORMAT, AnyDownload, as_binary_download, as_download
from airquilt.web.api.jobs import Started, started
from airquilt.web.api.routes import Routes
from airquilt.web.api.uploads import OneFile, saved, upload_folder
from airquilt.web.context import MAX_UPLOAD_BYTES, store
from airquilt.web.jobs import work
from airquilt_agent.protocol.errors import InputError

blueprint = Routes("data", __name__)
blueprint.get("/imports", role="viewer")(files.import_rows)


class Which(Ask):
    table: Literal["readings", "hourly", "map", "forecast", "advice", "alerts"]


class Upload(Ask):
    file: UploadFile | None = Field(default=None, description="The readings. Stations may come without them.")
    stations: UploadFile | None = Field(default=None, description="The stations' positions and features.")
    preview: bool = Field(default=False, description="Make every check, but keep nothing.")
    station: Name | None = Field(default=None, description="A name for the file's one station.")
    timezone: Name | None = Field(default=None, description="The zone of times that state none.")
    units: str = Field(
        default="", max_length=500, description="Units that the file leaves out: co=ppm, no2=ppb."
    )
    period_s: float | None = Field(default=None, description="What a reading covers. Default: their spacing.")
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    stamps: Literal["start", "end"] | None = Field(
        default=None, description="The end of its period that a time marks."
    )
    columns: str = Field(
        default="", max_length=100_000, description="What columns hold, one on each line, as SDS_P1=pm10."
    )
    quantity: Name | None = Field(default=None, description="What the numbers are, if no heading says.")
    invalid: str = Field(default="", max_length=500, description="Quality marks that mean invalid: N, X.")
    short_rows: Literal["keep", "skip"] | None = Field(default=None, description="For rows that lack cells.")
    encoding: Name | None = Field(default=None, description="Of text that is not UTF-8.")
    layout: UploadFile | None = Field(
        default=None, description="A saved layout, which the other fields overrule."
    )
    revise: bool = Field(default=False, description="Replace what earlier files gave for the same times.")
    recall: bool = Field(
        default=False, description="Use the choices of the last import with the same headings."
    )
    ask: bool = Field(
        default=False, description="A preview that is refused succeeds, and lists its questions."
    )

    def options(self) -> dict[str, Any]:
        return self.model_dump(exclude={"file", "stations", "layout"}) | {
            "units": _pairs(self.units.split(","), "each unit must name its quantity, as in co=ppm, no2=ppb"),
            "columns": _pairs(
                self.columns.splitlines(), "each line of columns must name one, as in SDS_P1=pm10"
            ),
            "invalid": [mark.strip() for mark in self.invalid.split(",") if mark.strip()],
        }


def _pairs(texts: list[str], rule: str) -> dict[str, str]:
    if any(text.strip() and "=" not in text for text in texts):
        raise InputError(rule)
    return {name.strip(): said.strip() for name, _, said in (text.rpartition("=") for text in texts) if name}


class Export(exports.ExportRequest, AnyDownload):
    def for_job(self) -> exports.ExportRequest:
        """A wrong period is refused before any job starts."""
        self.period(store())
        return exports.ExportRequest.model_construct(**dict(self))


@blueprint.before_request
def allow_large_files() -> None:
    if request.mimetype == "multipart/form-data":
        request.max_content_length = MAX_UPLOAD_BYTES


@blueprint.get("/export/<table>", role="viewer", gives=ANY_FORMAT)
@blueprint.input(Which, location="path")
def export(table: str, path_data: Which, asked: Export) -> Response:
    """Stream a table: readings, hourly, map, forecast, advice or alerts.

    If no row matches, a text format says why in the header `X-Empty-Because`, and a binary one is refused.
    """
    wanted, style = asked.for_job(), asked.format
    if not asked.as_is:
        finish("export", partial(work.prepare_export, what=table, asked=wanted, must_match=False))
    if style in FORMATS:
        write = partial(work.write_export, what=table, asked=wanted, style=style)
        return as_binary_download(lambda path: finish("file", partial(write, path=path)), table, style)
    rows, reason = exports.export_or_reason(store(), table, asked)
    response = as_download(rows, table, style)
    if reason:
        response.headers["X-Empty-Because"] = quote(reason, safe=" ,:;")
    return response


@blueprint.post("/export/<table>", role="viewer", in_query=True)
@blueprint.input(Which, location="path")
def prepare_export(table: str, path_data: Which, asked: Export) -> Started[None]:
    """Bring a table up to date as a job, to be fetched `as_is`. The job fails, saying why, if no row matches."""
    return started("export", partial(work.prepare_export, what=table, asked=asked.for_job(), must_match=True))


@blueprint.post("/imports", role="admin")
def import_file(asked: Upload) -> Started[files.ImportReport]:
    """Store a file of readings, whole or not at all. The job's result says what was taken and what was left."""
    if not (asked.file or asked.stations):
        raise InputError("give a file of readings, or of stations")
    options, folder = asked.options(), upload_folder()
    file, stations, options["layout"] = (
        saved(upload, folder.name) if upload else None
        for upload in (asked.file, asked.stations, asked.layout)
    )
    importing = partial(files.import_file, path=file, stations=stations, **options)
    return started("import", importing, f"Reading {file.name if file else 'the stations'}", files=folder)


@blueprint.delete("/imports/<int:number>", role="admin")
def undo_import(number: int) -> Started[files.Undone]:
    """Remove what an import added."""
    return started("undo import", partial(files.undo_import, number=number), "Removing its values")


@blueprint.post("/landuse", role="admin")
def take_land_use(asked: OneFile) -> Started[work.LandUseTaken]:
    """Take streets and points of interest from an OpenStreetMap extract."""
    folder = upload_folder()
    file = saved(asked.file, folder.name)
    return started("landuse", partial(work.take_land_use, file=file), f"Reading {file.name}", files=folder)
