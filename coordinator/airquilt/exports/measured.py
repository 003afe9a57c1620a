"""Readings as they were stored, and hourly values with everything laid over them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.model import Floats, Ints
from airquilt.formats.export import Geometry, Row, Table, point
from airquilt.hourly import CLONE, EXCLUDED, OUTSIDE, load_hourly
from airquilt.settings import load_settings
from airquilt.store import Store, flags, health, hours, network, overlays
from airquilt.store.readings import Run, Selection, runs
from airquilt.times import DAY_MS, HOUR_MS

READING_COLUMNS = ("time", "station", "channel", "period", "quantity", "value", "unit", "flag")
HOURLY_COLUMNS = ("time", "station", "node", "quantity", "raw", "corrected", "unit", "flag")
SITE_DAYS_PER_PIECE = 1000


def site_places(store: Store, column: str) -> Callable[[Row], Geometry]:
    """Places a row at the site that its `column` names."""
    points = {site.name: point(vars(site)) for site in network.sites(store)}
    return lambda row: points.get(row[column])


def readings_table(store: Store, selection: Selection) -> Table:
    marker = _Marker(store)
    pieces = (_reading_piece(run, marker, selection) for run in runs(store, selection))
    at_site = site_places(store, "station")
    return Table(
        READING_COLUMNS,
        pieces,
        lambda row: None if row["flag"] in ("unassigned", "undated") else at_site(row),
    )


def _reading_piece(run: Run, marker: "_Marker", selection: Selection) -> Sequence[list[Any]]:
    labels, values, start_ms = run.readings.labels, run.readings.values, run.readings.start_ms
    wanted = np.array(
        [not selection.quantities or label.quantity in selection.quantities for label in labels]
    )
    rows, columns = np.nonzero(np.isfinite(values) & wanted)
    periods = [ms // 1000 if ms % 1000 == 0 else ms / 1000 for ms in run.readings.period_ms.tolist()]
    return (
        _spread(_stamps(start_ms), rows),
        [run.station] * len(rows),
        [run.channel] * len(rows),
        _spread(periods, rows),
        _spread([label.quantity for label in labels], columns),
        values[rows, columns].tolist(),
        _spread([label.unit for label in labels], columns),
        marker.flags(run)[rows, columns].tolist(),
    )


def _spread(items: Sequence[Any], places: NDArray[Any]) -> list[Any]:
    return list(map(items.__getitem__, places.tolist()))


def _stamps(ms: Ints) -> list[str]:
    text = np.datetime_as_string(ms.astype("datetime64[ms]"), timezone="UTC").tolist()
    return [stamp.replace(".000Z", "Z") for stamp in text]


class _Marker:
    """A reading has the flag of the hour that it went into, under the same verdicts."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._periods: defaultdict[int, list[tuple[str, int, int, str]]] = defaultdict(list)
        for node, start_ms, end_ms in health.clone_periods(store):
            self._periods[node].append(("", start_ms, end_ms, CLONE))
        for v in overlays.verdicts(store):
            self._periods[v.node_id].append((v.quantity, v.start_ms, v.end_ms, "" if v.good else EXCLUDED))

    def flags(self, run: Run) -> NDArray[np.object_]:
        """As (reading, label)."""
        marks = np.full(run.readings.values.shape, run.flag, dtype=object)
        if run.deployment_id is None:
            return marks
        quantities = np.array([label.quantity for label in run.readings.labels])
        start_ms, period_ms = run.readings.start_ms, run.readings.period_ms
        short = period_ms <= HOUR_MS
        for found in flags.load(self._store, run.day, run.day, [run.deployment_id]):
            if found.channel == run.channel_id:
                kinds = np.array(found.kinds, dtype=object)[start_ms[short] // HOUR_MS % 24]
                marks[np.ix_(short, quantities == found.quantity)] = kinds[:, None]
        for quantity, from_ms, to_ms, flag in self._periods.get(run.node_id, ()):
            during = (start_ms < to_ms) & (start_ms + np.maximum(period_ms, 1) > from_ms)
            marks[np.ix_(during, (quantities == quantity) | (not quantity))] = flag
        return marks


def hourly_table(store: Store, selection: Selection) -> Table:
    return Table(HOURLY_COLUMNS, _hourly_pieces(store, selection), site_places(store, "station"))


def _hourly_pieces(store: Store, selection: Selection) -> Iterator[Sequence[list[Any]]]:
    reference_c = load_settings(store).aqi.reference_c
    chosen = [d for d in network.deployments(store) if not selection.sites or d.site.name in selection.sites]
    first, last = -(-selection.from_ms // HOUR_MS), (selection.to_ms - 1) // HOUR_MS
    length = max(1, SITE_DAYS_PER_PIECE // max(len(chosen), 1))
    for days in hours.stretches(store, selection.from_ms // DAY_MS, last // 24, length):
        span = max(24 * days[0], first), min(24 * days[1] + 23, last)
        if span[0] > span[1]:
            continue
        sites = chosen if selection.sites else None
        hourly = load_hourly(store, *span, reference_c=reference_c, deployments=sites, everything=True)
        units, cube = hours.units(store, *days), hourly.corrected
        wanted = np.array(
            [not selection.quantities or q in selection.quantities for q in cube.quantities], dtype=bool
        )
        present = (np.isfinite(cube.values) | np.isfinite(hourly.raw.values)) & wanted[:, None]
        times, columns, rows = np.nonzero(present.transpose(0, 2, 1))
        cells = times, rows, columns
        codes = np.where(
            hourly.outside[cells] & (hourly.flag[cells] == 0), len(hourly.words), hourly.flag[cells]
        )
        yield (
            _spread(_stamps(cube.times.astype("datetime64[ms]").astype(np.int64)), times),
            _spread([d.site.name for d in hourly.deployments], columns),
            _spread([d.node for d in hourly.deployments], columns),
            _spread(cube.quantities, rows),
            _numbers(hourly.raw.values[cells]),
            _numbers(cube.values[cells]),
            _spread([units.get(quantity, "") for quantity in cube.quantities], rows),
            _spread([*hourly.words, OUTSIDE], codes),
        )


def _numbers(values: Floats) -> list[float | None]:
    """Nine decimals drop the dust of averaging, and keep all that any sensor gives."""
    small = np.abs(values) < 1e6
    rounded = np.where(small, np.where(small, values, 0).round(9), values).astype(object)
    rounded[np.isnan(values)] = None
    return list(rounded)
