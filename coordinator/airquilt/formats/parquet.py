"""A Parquet file as lines of CSV."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa
from pyarrow import csv, parquet

from airquilt_agent.protocol.errors import InputError

CELLS_AT_ONCE = 1 << 15


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError):
        raise InputError(f"{name} is not a whole Parquet file; copy it again") from None


def open_parquet(raw: IO[bytes], name: str) -> tuple[Iterator[str], Callable[[], float]]:
    """Its lines, and a function that says what share of them has been read. Lists and bytes are left out."""
    with _reading(name):
        file = parquet.ParquetFile(raw)
    types = pa.types
    unreadable = types.is_nested, types.is_binary, types.is_large_binary, types.is_fixed_size_binary
    columns = [one.name for one in file.schema_arrow if not any(test(one.type) for test in unreadable)]
    done = 0

    def lines() -> Iterator[str]:
        nonlocal done
        with _reading(name):
            for batch in file.iter_batches(
                CELLS_AT_ONCE // max(len(columns), 1) + 1, columns=columns, use_threads=False
            ):
                csv.write_csv(batch, text := io.BytesIO(), csv.WriteOptions(include_header=not done))
                done += batch.num_rows
                yield from io.StringIO(text.getvalue().decode(), newline="")

    return lines(), lambda: done / max(file.metadata.num_rows, 1)
