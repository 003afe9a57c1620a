"""Parquet: the table as it is, with typed columns and times in UTC. It is written a piece at a time."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from airquilt.formats.binary.columns import as_times, kind_of
from airquilt.formats.export import Table

_TYPES = {"time": pa.timestamp("ms", "UTC"), "whole": pa.int64(), "number": pa.float64(), "text": pa.string()}


def write(table: Table, path: Path, zone: str) -> None:
    about = {"timezone": zone} | ({"attribution": table.attribution} if table.attribution else {})
    schema = pa.schema([(name, _TYPES[kind_of(name)]) for name in table.columns], about)
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for piece in table.pieces:
            columns = [
                as_times(cells) if kind_of(name) == "time" else cells
                for name, cells in zip(table.columns, piece, strict=True)
            ]
            writer.write_table(pa.table(columns, schema=schema))
