"""Uploaded files."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from apiflask.fields import UploadFile

from airquilt.services.requests import Ask

MAX_NAME_BYTES = 240  # Within every file system's limit.


class OneFile(Ask):
    file: UploadFile


def upload_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="airquilt-upload-")


def saved(upload: UploadFile, folder: str) -> Path:
    """Readers go by a file's name and quote it, so it keeps as much of the name as is safe."""
    whole = re.sub(r"[/\\\x00-\x1f]", "_", upload.filename or "").encode(errors="replace")
    name = whole[-MAX_NAME_BYTES:].decode(errors="ignore").lstrip(".")
    path = Path(mkdtemp(dir=folder), name or "upload")
    upload.save(path)
    return path
