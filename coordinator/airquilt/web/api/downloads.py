"""Tables and documents that go out as files."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from flask import Response, send_file

from airquilt.formats.binary import FORMATS
from airquilt.formats.export import WRITERS, Table
from airquilt.services.exports import credited
from airquilt.services.requests import Ask
from airquilt.web.api.responses import MEDIA_TYPES
from airquilt.web.context import store, streamed

ANY_FORMAT = [*WRITERS, *FORMATS]


class Download(Ask):
    format: Literal["csv", "json", "geojson"] = "csv"


class AnyDownload(Ask):
    format: Literal["csv", "json", "geojson", "xlsx", "parquet", "netcdf", "geotiff"] = "csv"


def attached(response: Response, file_name: str) -> Response:
    response.headers["Content-Disposition"] = f"attachment; filename={file_name}"
    return response


def as_file(content: str, file_name: str) -> Response:
    return attached(Response(content, mimetype=MEDIA_TYPES[file_name.rpartition(".")[2]]), file_name)


def as_download(table: Table, name: str, style: str) -> Response:
    response = streamed(WRITERS[style](credited(store(), table)), MEDIA_TYPES[style])
    return attached(response, f"airquilt-{name}.{style}")


def as_binary_download(write: Callable[[Path], None], name: str, style: str) -> Response:
    """`write` makes the file, which goes once it has been sent."""
    with TemporaryDirectory(prefix="airquilt-download-") as folder:
        write(path := Path(folder, "table"))
        size, response = path.stat().st_size, send_file(path.open("rb"), MEDIA_TYPES[style])
    response.content_length = size
    return attached(response, f"airquilt-{name}.{FORMATS[style].suffix}")
