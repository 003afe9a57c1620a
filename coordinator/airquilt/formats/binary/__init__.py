"""Writes tables in the binary formats of other tools. Each writer loads its library only when it is used."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from airquilt.formats.export import Table


class Format(NamedTuple):
    suffix: str
    media_type: str


FORMATS = {
    "xlsx": Format("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "parquet": Format("parquet", "application/vnd.apache.parquet"),
    "netcdf": Format("nc", "application/x-netcdf"),
    "geotiff": Format("tif", "image/tiff"),
}


def write(table: "Table", style: str, path: Path, zone: str) -> None:
    """`zone` is for a format whose times have none."""
    writer: Callable[[Table, Path, str], None] = import_module(f"{__name__}.{style}").write
    writer(table, path, zone)
