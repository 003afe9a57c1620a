"""A file's readings in the store. An import commits in pieces, and stays hidden until the last."""

from airquilt.formats.chunks import FILE_CHANNEL
from airquilt.store.imports.history import Entry, history, undo
from airquilt.store.imports.origins import Origins
from airquilt.store.imports.stations import as_site_list
from airquilt.store.imports.writer import Imported, import_readings

__all__ = [
    "FILE_CHANNEL",
    "Entry",
    "Imported",
    "Origins",
    "as_site_list",
    "history",
    "import_readings",
    "undo",
]
