"""A cube straight from files, with no database."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from airquilt.analysis.model import Cube, Floats, Ints, Sites
from airquilt.analysis.rollup import HOUR_MS, hourly_means
from airquilt.formats.readings import NO_UNITS, Chunk, read_readings
from airquilt.formats.sites import read_sites
from airquilt.formats.table import FilePath
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label, conversion

MAX_CELLS = 500_000_000  # 4 GB: a year of 5,000 stations with 11 quantities.
# A cube this large with this few hours in use comes from a wrong date.
SPARSE_CELLS, SPARSE_SHARE = 20_000_000, 0.1


def read_cube(
    readings_file: FilePath,
    stations_file: FilePath | None = None,
    *,
    station: str | None = None,
    timezone: str | None = None,
    units: Mapping[str, str] = NO_UNITS,
    period_s: float | None = None,
    dates: str | None = None,
    decimal: str | None = None,
    stamps: str | None = None,
    reference_c: float = 25.0,
    notes: list[str] | None = None,
) -> Cube:
    """Hourly means of a readings file, with pollutants in µg/m³ and gases at `reference_c`.

    Sites come in the order of `stations_file`, then any others, without a position, by name.
    The other options are those of `read_readings`.
    """
    name = Path(readings_file).name
    notes = [] if notes is None else notes
    listed = (
        Sites([], [], [])
        if stations_file is None
        else read_sites(stations_file, decimal=decimal, notes=notes)
    )
    chunks: dict[str, list[Chunk]] = {}
    labels: dict[Label, None] = {}
    hours: set[int] = set()
    too_long = 0
    for chunk in read_readings(
        readings_file,
        station=station,
        timezone=timezone,
        units=units,
        period_s=period_s,
        dates=dates,
        decimal=decimal,
        stamps=stamps,
        notes=notes,
    ):
        short = chunk.period_ms <= HOUR_MS
        too_long += int((~short).sum())
        if short.any():
            chunks.setdefault(chunk.station, []).append(chunk)
            labels |= dict.fromkeys(chunk.labels)
            hours.update((chunk.start_ms[short] // HOUR_MS).tolist())
    if not chunks:
        raise InputError(
            f"{name} has only readings longer than an hour, and a cube holds hourly means; "
            "if each covers an hour or less, pass --period in seconds"
        )
    if too_long:
        notes.append(f"{name}: left out readings longer than an hour: {too_long:,}.")
    sites = _with_unlisted(listed, sorted(set(chunks) - set(listed.ids)), name, notes)
    if len(listed) and chunks.keys().isdisjoint(listed.ids):
        raise InputError(
            f"no station in {name} is in the list of stations; "
            f"spell them alike, as one has {next(iter(chunks))!r} and the other {listed.ids[0]!r}"
        )
    first, count = min(hours), max(hours) - min(hours) + 1
    _check_size(name, hours, len(labels) * len(sites))
    values = np.full((count, len(labels), len(sites)), np.nan)
    for column, site in enumerate(sites.ids):
        if site in chunks:
            site_hours, means = _station_means(chunks.pop(site), tuple(labels))
            values[site_hours - first, :, column] = means
    for column, label in enumerate(labels):
        gain, offset = conversion(label, reference_c)
        if (gain, offset) != (1, 0):
            values[:, column] = values[:, column] * gain + offset
    times = np.arange(first, first + count).astype("datetime64[h]")
    return Cube(times, [label.quantity for label in labels], sites, values)


def _station_means(chunks: list[Chunk], labels: tuple[Label, ...]) -> tuple[Ints, Floats]:
    """An hour may straddle two chunks, so they are joined before averaging."""
    tables = []
    for chunk in chunks:
        tables.append(np.full((len(chunk.values), len(labels)), np.nan))
        tables[-1][:, [labels.index(label) for label in chunk.labels]] = chunk.values
    start_ms = np.concatenate([chunk.start_ms for chunk in chunks])
    period_ms = np.concatenate([chunk.period_ms for chunk in chunks])
    return hourly_means(start_ms, period_ms, np.concatenate(tables), labels)


def _with_unlisted(listed: Sites, unlisted: list[str], name: str, notes: list[str]) -> Sites:
    if unlisted and len(listed):
        notes.append(
            f"{name}: unlisted stations have no position: {len(unlisted):,}, such as {unlisted[0]!r}."
        )
    extra = (0, len(unlisted))
    return Sites(
        listed.ids + unlisted,
        np.pad(listed.lat, extra, constant_values=np.nan),
        np.pad(listed.lon, extra, constant_values=np.nan),
        {key: np.pad(column, extra, constant_values=np.nan) for key, column in listed.features.items()},
        reference=np.pad(listed.reference, extra),
        indoor=np.pad(listed.indoor, extra),
    )


def _check_size(name: str, hours: set[int], cells_per_hour: int) -> None:
    count = max(hours) - min(hours) + 1
    cells = count * cells_per_hour
    if cells > MAX_CELLS or (cells > SPARSE_CELLS and len(hours) < SPARSE_SHARE * count):
        first, last = (np.datetime64(hour, "h").astype("datetime64[D]") for hour in (min(hours), max(hours)))
        raise InputError(
            f"{name} runs from {first} to {last} with data in {len(hours):,} of those {count:,} hours, "
            f"and its cube would take {cells * 8 / 1e9:,.1f} GB; correct a mistyped year, or split the file"
        )
