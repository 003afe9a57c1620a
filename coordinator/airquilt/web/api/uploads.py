"""Uploaded files, and tables that go out as files."""

import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Literal

from apiflask.fields import UploadFile
from flask import Response, send_file

from airquilt.formats.binary import FORMATS
from airquilt.formats.export import WRITERS, Table
from airquilt.services.exports import credited
from airquilt.services.requests import Ask
from airquilt.web.api import responses
from airquilt.web.context import store, streamed

MAX_NAME_BYTES = 240  # Within every file system's limit.
MEDIA_TYPES = {"csv": "text/csv", "json": "application/json", "geojson": "application/geo+json"}
TABLE_RESPONSES = responses.file_of(*MEDIA_TYPES.values())
ANY_RESPONSES = responses.file_of(*MEDIA_TYPES.values(), *(each.media_type for each in FORMATS.values()))


class OneFile(Ask):
    file: UploadFile


class Download(Ask):
    format: Literal["csv", "json", "geojson"] = "csv"


class AnyDownload(Ask):
    format: Literal["csv", "json", "geojson", "xlsx", "parquet", "netcdf", "geotiff"] = "csv"


def upload_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="airquilt-upload-")


def saved(upload: UploadFile, folder: str) -> Path:
    """Readers go by a file's name and quote it, so it keeps as much of the name as is safe."""
    whole = re.sub(r"[/\\\x00-\x1f]", "_", upload.filename or "").encode(errors="replace")
    name = whole[-MAX_NAME_BYTES:].decode(errors="ignore").lstrip(".")
    path = Path(mkdtemp(dir=folder), name or "upload")
    upload.save(path)
    return path


def as_download(table: Table, name: str, style: str) -> Response:
    response = streamed(WRITERS[style](credited(store(), table)), MEDIA_TYPES[style])
    response.headers["Content-Disposition"] = f"attachment; filename=airquilt-{name}.{style}"
    return response


def as_binary_download(write: Callable[[Path], None], name: str, style: str) -> Response:
    """`write` makes the file, which goes once it has been sent."""
    with TemporaryDirectory(prefix="airquilt-download-") as folder:
        write(path := Path(folder, "table"))
        size, content = path.stat().st_size, path.open("rb")
    suffix, media_type = FORMATS[style]
    response = send_file(content, media_type, as_attachment=True, download_name=f"airquilt-{name}.{suffix}")
    response.content_length = size
    return response
