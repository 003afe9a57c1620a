"""A cube straight from files, with no database."""

from pathlib import Path
from typing import Unpack

import numpy as np

from airquilt.analysis.faults import twins
from airquilt.analysis.model import Cube, Floats, Ints, Sites, joined
from airquilt.analysis.rollup import hourly_means
from airquilt.core.times import HOUR_MS
from airquilt.formats.channels import in_precedence, merged, working_of
from airquilt.formats.chunks import UNDATED, Place
from airquilt.formats.layout import ImportOptions, Layout
from airquilt.formats.readings import Chunk, layout_from, read_readings
from airquilt.formats.sites import read_sites
from airquilt.formats.sources import FilePath
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label, conversion

MAX_CELLS = 500_000_000  # 4 GB: a year of 5,000 stations with 11 quantities.
# A cube this large with this few hours in use comes from a wrong date.
SPARSE_CELLS, SPARSE_SHARE = 20_000_000, 0.1


def read_cube(
    readings_file: FilePath,
    stations_file: FilePath | None = None,
    *,
    layout: FilePath | Layout | None = None,
    reference_c: float = 25.0,
    notes: list[str] | None = None,
    **options: Unpack[ImportOptions],
) -> Cube:
    """Hourly means of a readings file, with pollutants in µg/m³ and gases at `reference_c`.

    Sites come in the order of `stations_file`, then any others by name, placed where the readings say.
    Where a station has several channels for a quantity, each hour takes the first by name that has it,
    and twin instruments check each other. What an export of ours flags as left out is missing.
    The other options are those of `read_readings`.
    """
    name = Path(readings_file).name
    notes = [] if notes is None else notes
    given = layout_from(layout, **options)
    listed = Sites([], [], [])
    if stations_file is not None:
        listed = read_sites(stations_file, decimal=given.decimal, encoding=given.encoding, notes=notes)
    chunks: dict[str, list[Chunk]] = {}
    quantities: dict[str, None] = {}
    hours: set[int] = set()
    too_long = 0
    for chunk in read_readings(
        readings_file, layout=given, in_use_only=True, notes=notes, columns=options.get("columns") or {}
    ):
        if chunk.standing == UNDATED:
            continue
        short = chunk.period_ms <= HOUR_MS
        too_long += int((~short).sum())
        if short.any():
            chunks.setdefault(chunk.station, []).append(chunk)
            quantities |= dict.fromkeys(label.quantity for label in chunk.labels)
            hours.update((chunk.start_ms[short] // HOUR_MS).tolist())
    if not chunks:
        raise InputError(
            f"{name} has only readings longer than an hour, and a cube holds hourly means; "
            "if each covers an hour or less, give its period in seconds"
        )
    if too_long:
        notes.append(f"{name}: left out readings longer than an hour: {too_long:,}.")
    places = {station: chunks[station][-1].place for station in sorted(set(chunks) - set(listed.ids))}
    sites = _with_unlisted(listed, places, name, notes)
    if len(listed) and chunks.keys().isdisjoint(listed.ids):
        raise InputError(
            f"no station in {name} is in the list of stations; "
            f"spell them alike, as one has {next(iter(chunks))!r} and the other {listed.ids[0]!r}"
        )
    first, count = min(hours), max(hours) - min(hours) + 1
    _check_size(name, hours, len(quantities) * len(sites))
    values = np.full((count, len(quantities), len(sites)), np.nan)
    row_of = {quantity: row for row, quantity in enumerate(quantities)}
    pairs: list[twins.Twins] = []
    for column, site in enumerate(sites.ids):
        if not (parts := chunks.pop(site, [])):
            continue
        names = sorted({part.channel for part in parts})
        names = [names[at] for at in in_precedence(names)]
        series = np.full((len(names), len(quantities), count), np.nan)
        for table, channel in zip(series, names, strict=True):
            own = [part for part in parts if part.channel == channel]
            labels = tuple({label: None for part in own for label in part.labels})
            site_hours, means = _channel_means(own, labels)
            for label, mean in zip(labels, means.T, strict=True):
                (gain, offset), known = conversion(label, reference_c), np.isfinite(mean)
                table[row_of[label.quantity], site_hours[known] - first] = mean[known] * gain + offset
        paired = ["" if sites.reference[column] else quantity for quantity in quantities]
        leading, _, found = merged(series, range(len(names)), list(map(working_of, names)), paired, column)
        values[..., column] = leading.T
        pairs += found
    neither = twins.blend(pairs, twins.failures(pairs, values, list(quantities), ~sites.indoor), values)
    if neither.any():
        values[neither] = np.nan
        notes.append(f"{name}: left out hours in which two instruments disagree: {neither.sum():,}.")
    times = np.arange(first, first + count).astype("datetime64[h]")
    return Cube(times, list(quantities), sites, values)


def _channel_means(chunks: list[Chunk], labels: tuple[Label, ...]) -> tuple[Ints, Floats]:
    """An hour may straddle two chunks, so they are joined before averaging."""
    tables = []
    for chunk in chunks:
        tables.append(np.full((len(chunk.values), len(labels)), np.nan))
        tables[-1][:, [labels.index(label) for label in chunk.labels]] = chunk.values
    start_ms = np.concatenate([chunk.start_ms for chunk in chunks])
    period_ms = np.concatenate([chunk.period_ms for chunk in chunks])
    return hourly_means(start_ms, period_ms, np.concatenate(tables), labels)


def _with_unlisted(listed: Sites, unlisted: dict[str, Place], name: str, notes: list[str]) -> Sites:
    if len(listed) and (unplaced := [station for station, place in unlisted.items() if place.lat is None]):
        notes.append(
            f"{name}: unlisted stations have no position: {len(unplaced):,}, such as {unplaced[0]!r}."
        )
    lat, lon, reference, indoor = np.array(list(unlisted.values()), np.float64).reshape(-1, 4).T
    others = Sites([*unlisted], lat, lon, reference=reference, indoor=indoor)
    return joined([listed, others], [*listed.ids, *unlisted])


def _check_size(name: str, hours: set[int], cells_per_hour: int) -> None:
    count = max(hours) - min(hours) + 1
    cells = count * cells_per_hour
    if cells > MAX_CELLS or (cells > SPARSE_CELLS and len(hours) < SPARSE_SHARE * count):
        first, last = (np.datetime64(hour, "h").astype("datetime64[D]") for hour in (min(hours), max(hours)))
        raise InputError(
            f"{name} runs from {first} to {last} with data in {len(hours):,} of those {count:,} hours, "
            f"and its cube would take {cells * 8 / 1e9:,.1f} GB; correct a mistyped year, or split the file"
        )
