"""Readings as they were stored, and hourly values with everything laid over them."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.model import Floats, Ints
from airquilt.analysis.rollup import WHOLE
from airquilt.core.basis import BASES
from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, HOUR_MS
from airquilt.formats.chunks import UNASSIGNED, UNDATED
from airquilt.formats.export import Geometry, Row, Table, point
from airquilt.quality.hourly import Hourly
from airquilt.quality.overlay import Cells, Overlay, in_words, left_out
from airquilt.quality.query import deployments_at, query
from airquilt.quality.stored_flags import found_faults
from airquilt.store import Store, flags, hours, network
from airquilt.store.imports import Origins
from airquilt.store.readings import Run, Selection, runs
from airquilt_agent.protocol.quantities import QUANTITIES, Label

READING_COLUMNS = ("time", "station", "channel", "period", "quantity", "value", "unit", "flag")
HOURLY_COLUMNS = (
    "time",
    "station",
    "node",
    "quantity",
    "raw",
    "corrected",
    "unit",
    "flag",
    "measured",
    "basis",
)
SITE_DAYS_PER_PIECE, DAYS_PER_PIECE = 1000, 90
MANY_QUANTITIES = 64  # With more, as from garbled names, sites are loaded one by one.
VALUES_PER_PIECE = 50_000

_RANKS = {quantity: rank for rank, quantity in enumerate(QUANTITIES)}


class _Values(NamedTuple):
    """An item for each value, since a table with a column for each garbled name would be mostly gaps."""

    run: Ints
    label: Ints
    start_ms: Ints
    period_ms: Ints
    value: Floats

    @classmethod
    def of(cls, batch: list[Run], labels: list[Label]) -> Self:
        place, parts = {label: at for at, label in enumerate(labels)}, []
        for at, run in enumerate(batch):
            readings = run.readings
            places = np.array([place.get(label, -1) for label in readings.labels], np.int64)
            rows, columns = np.nonzero(np.isfinite(readings.values) & (places >= 0))
            times = readings.start_ms[rows], readings.period_ms[rows]
            parts.append((np.full(len(rows), at), places[columns], *times, readings.values[rows, columns]))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def site_places(store: Store, column: str) -> Callable[[Row], Geometry]:
    """Return a function that places a row at the site that its `column` names."""
    points = {site.name: point(vars(site)) for site in network.sites(store)}
    return lambda row: points.get(row[column])


def chosen_deployments(store: Store, selection: Selection) -> list[network.Deployment]:
    return deployments_at(store, selection.sites) if selection.sites else network.deployments(store)


def readings_table(store: Store, selection: Selection) -> Table:
    at_site = site_places(store, "station")
    return Table(
        READING_COLUMNS,
        _reading_pieces(store, selection),
        lambda row: None if row["flag"] in (UNASSIGNED, UNDATED) else at_site(row),
    )


def _reading_pieces(store: Store, selection: Selection) -> Iterator[Sequence[list[Any]]]:
    overlay, origins = Overlay(store), Origins(store)
    flagged = flags.flagged_channels(store, Period(selection.from_ms, selection.to_ms).days)
    for batch in _batches(store, selection):
        found = {label for labels in {run.readings.labels for run in batch} for label in labels}
        wanted = (label for label in found if label.quantity in (selection.quantities or [label.quantity]))
        if labels := sorted(wanted, key=lambda label: (_rank(label.quantity), label)):
            values = _Values.of(batch, labels)
            marks = _flags(store, overlay, batch, values, labels, batch[0].channel_id in flagged)
            yield from _in_order(batch, origins, values, labels, marks)


def _rank(quantity: str) -> int:
    return _RANKS.get(quantity, len(_RANKS))


def _batches(store: Store, selection: Selection) -> Iterator[list[Run]]:
    """Each batch holds some days of one channel."""
    chosen = {deployment.id: deployment.site.name for deployment in chosen_deployments(store, selection)}
    wider = selection._replace(sites={*selection.sites, *chosen.values()} if selection.sites else ())
    batch: list[Run] = []
    size = 0
    for run in runs(store, wider):
        if selection.sites and run.deployment_id not in chosen and run.station not in selection.sites:
            continue
        # A day is never split, so that its rows can be put in order.
        if batch and (
            run.channel_id != batch[-1].channel_id or (size > VALUES_PER_PIECE and run.day != batch[-1].day)
        ):
            yield batch
            batch, size = [], 0
        batch.append(run)
        size += run.readings.values.size
    if batch:
        yield batch


def _in_order(
    batch: list[Run], origins: Origins, values: _Values, labels: list[Label], marks: NDArray[np.object_]
) -> Iterator[Sequence[list[Any]]]:
    """Sort one channel's values by time and quantity, so that equal stores export alike."""
    starts, start_of = np.unique(values.start_ms, return_inverse=True)
    periods, period_of = np.unique(values.period_ms, return_inverse=True)
    stamps = np.array(_stamps(starts), object)
    seconds = [ms // 1000 if ms % 1000 == 0 else ms / 1000 for ms in periods.tolist()]
    channels = [
        origins.exported_name(run.station, run.channel_id, run.channel, at_site=not run.flag) for run in batch
    ]
    order = np.lexsort((values.label, values.period_ms, values.start_ms))
    for at in range(0, len(order), VALUES_PER_PIECE):
        rows = order[at : at + VALUES_PER_PIECE]
        yield (
            stamps[start_of[rows]].tolist(),
            _spread([run.station for run in batch], values.run[rows]),
            _spread(channels, values.run[rows]),
            _spread(seconds, period_of[rows]),
            _spread([label.quantity for label in labels], values.label[rows]),
            values.value[rows].tolist(),
            _spread([label.unit for label in labels], values.label[rows]),
            marks[rows].tolist(),
        )


def _spread(items: Sequence[Any], places: NDArray[Any]) -> list[Any]:
    return list(np.array(items, dtype=object)[places].tolist())


def _stamps(ms: Ints) -> list[str]:
    text = np.datetime_as_string(ms.astype("datetime64[ms]"), timezone="UTC").tolist()
    return [stamp.replace(".000Z", "Z") for stamp in text]


def _flags(
    store: Store, overlay: Overlay, batch: list[Run], values: _Values, labels: list[Label], has_faults: bool
) -> NDArray[np.object_]:
    """Give each value of one channel the flag of the hour that it went into, before calibration."""
    quantities, row_of = np.unique([label.quantity for label in labels], return_inverse=True)
    rows, flag = row_of[values.label], np.zeros(len(values.value), np.int8)
    if has_faults and (placed := [run for run in batch if not run.flag]):
        first, last = 24 * placed[0].day, 24 * placed[-1].day + 23
        deployments = list({run.deployment_id or 0 for run in placed})
        found = found_faults(
            store, first, last, quantities.tolist(), deployments, channel=batch[0].channel_id
        )
        of_run = [-1 if run.flag else deployments.index(run.deployment_id or 0) for run in batch]
        column = np.array(of_run)[values.run]
        in_hours = (column >= 0) & (values.period_ms <= HOUR_MS)
        flag[in_hours] = found[values.start_ms[in_hours] // HOUR_MS - first, rows[in_hours], column[in_hours]]
    cells = Cells(
        values.start_ms[None, :, None],
        values.period_ms[None, :, None],
        _spread(quantities.tolist(), rows),
        [batch[0].node_id],
    )
    overlay.overrule(cells, flag[None, :, None])
    standing = np.array([run.flag for run in batch], object)
    return np.where(standing.astype(bool)[values.run], standing[values.run], in_words(flag))


def hourly_table(store: Store, selection: Selection) -> Table:
    return Table(HOURLY_COLUMNS, _hourly_pieces(store, selection), site_places(store, "station"))


def _hourly_pieces(store: Store, selection: Selection) -> Iterator[Sequence[list[Any]]]:
    quantities = sorted(selection.quantities, key=lambda name: (_rank(name), name))
    chosen = chosen_deployments(store, selection)
    first, last = -(-selection.from_ms // HOUR_MS), (selection.to_ms - 1) // HOUR_MS
    length = min(max(1, SITE_DAYS_PER_PIECE // max(len(chosen), 1)), DAYS_PER_PIECE)
    for days in hours.stretches(store, selection.from_ms // DAY_MS, last // 24, length):
        span = max(24 * days[0], first), min(24 * days[1] + 23, last)
        if span[0] > span[1]:
            continue
        units = hours.units(store, *days)
        groups = [chosen if selection.sites else None]
        if len(units) > MANY_QUANTITIES:
            groups = [[each] for each in sorted(chosen, key=lambda each: (each.site.name, each.node))]
        found = (
            query(store, Period.of_hours(*span), sites, quantities or None, everything=True)
            for sites in groups
        )
        parts = [_hourly_rows(hourly, units) for hourly in found]
        if len(parts) > 1:
            rows = sorted((row for part in parts for row in zip(*part, strict=True)), key=itemgetter(0))
            parts = [list(map(list, zip(*rows, strict=True)))] if rows else []
        yield from parts


def _hourly_rows(hourly: Hourly, units: dict[str, str]) -> Sequence[list[Any]]:
    cube = hourly.corrected
    present = np.isfinite(cube.values) | np.isfinite(hourly.raw.values)
    times, columns, rows = np.nonzero(present.transpose(0, 2, 1))
    cells = times, rows, columns
    return (
        _spread(_stamps(cube.times.astype("datetime64[ms]").astype(np.int64)), times),
        _spread([d.site.name for d in hourly.deployments], columns),
        _spread([d.node for d in hourly.deployments], columns),
        _spread(cube.quantities, rows),
        _numbers(hourly.raw.values[cells]),
        _numbers(np.where(left_out(hourly.flag[cells]), np.nan, cube.values[cells])),
        _spread([units.get(quantity, "") for quantity in cube.quantities], rows),
        in_words(hourly.flag[cells], hourly.outside[cells]).tolist(),
        (hourly.measured_percent[cells] / WHOLE).tolist(),
        _spread(BASES, hourly.basis[cells] * ~left_out(hourly.flag[cells])),
    )


def _numbers(values: Floats) -> list[float | None]:
    """Nine decimals drop the dust of averaging, and keep all that any sensor gives."""
    small = np.abs(values) < 1e6
    rounded = np.where(small, np.where(small, values, 0).round(9), values).astype(object)
    rounded[np.isnan(values)] = None
    return list(rounded)
