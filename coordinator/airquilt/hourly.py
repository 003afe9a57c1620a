"""Hourly values with everything laid over them. Page, exports, AQI and analysis all read them from here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.calibration import Correction
from airquilt.analysis.faults.traits import traits_of
from airquilt.analysis.model import Bools, Cube, Floats
from airquilt.analysis.stations import valid_range
from airquilt.store import Store, flags, health, hours, overlays
from airquilt.store.network import Deployment
from airquilt.times import HOUR_MS

EXCLUDED, CLONE, OUTSIDE = "excluded", "clone", "outside calibration"

Codes = NDArray[np.int8]
# By a calibrated series' row and column: the hours and the input rows of each calibration, oldest first.
Sources = dict[tuple[int, int], list[tuple[slice, list[int]]]]


@dataclass
class Hourly:
    """Arrays are (time, quantity, site). `flag` indexes `words`, and 0 means that the value is sound."""

    means: hours.Means
    corrected: Cube
    flag: Codes
    words: list[str]
    trusted: Bools  # Declared good by the operator.
    outside: Bools  # Corrected from inputs beyond those of its calibration. Marked, but still used.
    sources: Sources

    @property
    def raw(self) -> Cube:
        return self.means.cube

    @property
    def deployments(self) -> list[Deployment]:
        return self.means.deployments

    @cached_property
    def clean(self) -> Cube:
        """The cube that analysis takes: calibrated, and without what is flagged."""
        cube = self.corrected
        return Cube(cube.times, cube.quantities, cube.sites, np.where(self.flag > 0, np.nan, cube.values))

    def marks(self, row: int, column: int) -> list[str]:
        """Each hour's flag in words, for one quantity and site."""
        cells = zip(self.flag[:, row, column].tolist(), self.outside[:, row, column].tolist(), strict=True)
        return [self.words[code] or (OUTSIDE if outside else "") for code, outside in cells]


def load_hourly(
    store: Store,
    first: int,
    last: int,
    *,
    reference_c: float,
    deployments: Sequence[Deployment] | None = None,
    everything: bool = False,
    with_faults: bool = True,
) -> Hourly:
    """Hours `first` to `last`, counted from 1970. `everything` adds a board's own numbers, such as battery."""
    nodes = None if deployments is None else {d.node_id for d in deployments}
    calibrations = [c for c in overlays.calibrations(store) if nodes is None or c.node_id in nodes]
    corrections = [Correction.from_json(calibration.correction) for calibration in calibrations]
    needed = {name for correction in corrections for name in (correction.quantity, *correction.inputs)}
    means = hours.load_means(
        store,
        first,
        last,
        reference_c=reference_c,
        deployments=deployments,
        also=needed,
        everything=everything,
    )
    layers = _Layers(means, first)
    if with_faults:
        wanted = None if deployments is None else [d.id for d in deployments]
        layers.lay_faults(flags.load(store, first // 24, last // 24, wanted))
    for node, start_ms, end_ms in health.clone_periods(store):
        for cells in layers.cells(node, "", start_ms, end_ms):
            layers.flag[cells] = layers.code(CLONE)
    layers.lay_verdicts(overlays.verdicts(store))
    for calibration, correction in zip(calibrations, corrections, strict=True):
        layers.lay_calibration(calibration, correction)
    raw = means.cube
    flag = inherited(layers.flag, layers.trusted, layers.sources)
    flag[np.isnan(layers.values) & np.isnan(raw.values)] = 0
    corrected = Cube(raw.times, raw.quantities, raw.sites, layers.values) if calibrations else raw
    return Hourly(means, corrected, flag, layers.words, layers.trusted, layers.outside, layers.sources)


class _Layers:
    def __init__(self, means: hours.Means, first: int) -> None:
        self._raw, self._first = means.cube, first
        self._row_of = {quantity: row for row, quantity in enumerate(means.cube.quantities)}
        self._column_of = {deployment.id: column for column, deployment in enumerate(means.deployments)}
        self._columns_of: defaultdict[int, list[int]] = defaultdict(list)
        for column, deployment in enumerate(means.deployments):
            self._columns_of[deployment.node_id].append(column)
        self.values = means.cube.values
        self.words = [""]
        self.sources: Sources = {}
        self.flag: Codes = np.zeros(self.values.shape, np.int8)
        self.trusted = np.zeros(self.values.shape, np.bool_)
        self.outside = np.zeros(self.values.shape, np.bool_)

    def code(self, word: str) -> int:
        if word not in self.words:
            self.words.append(word)
        return self.words.index(word)

    def cells(
        self, node: int, quantity: str, start_ms: int, end_ms: int
    ) -> Iterator[tuple[slice, slice, int]]:
        """The hours that a period touches, at each of a node's sites. An empty `quantity` means all."""
        if not quantity or quantity in self._row_of:
            times = slice(
                *(max(hour - self._first, 0) for hour in (start_ms // HOUR_MS, -(-end_ms // HOUR_MS)))
            )
            rows = slice(self._row_of[quantity], self._row_of[quantity] + 1) if quantity else slice(None)
            for column in self._columns_of.get(node, ()):
                yield times, rows, column

    def lay_faults(self, found: list[flags.DayFlags]) -> None:
        for day, deployment, _, quantity, kinds in found:
            if deployment in self._column_of and quantity in self._row_of:
                series = self.flag[:, self._row_of[quantity], self._column_of[deployment]]
                for at, kind in enumerate(kinds, 24 * day - self._first):
                    if kind and 0 <= at < len(series):
                        series[at] = self.code(kind)

    def lay_verdicts(self, verdicts: list[overlays.Verdict]) -> None:
        for verdict in verdicts:
            for cells in self.cells(verdict.node_id, verdict.quantity, verdict.start_ms, verdict.end_ms):
                self.flag[cells] = 0 if verdict.good else self.code(EXCLUDED)
                self.trusted[cells] = verdict.good

    def lay_calibration(self, calibration: overlays.Calibration, correction: Correction) -> None:
        if self.values is self._raw.values:
            self.values = self.values.copy()
        times = slice(max(calibration.start_ms // HOUR_MS - self._first, 0), None)
        row, inputs = self._row_of[correction.quantity], [self._row_of[name] for name in correction.inputs]
        for column in self._columns_of.get(calibration.node_id, ()):
            signals = dict(zip(correction.inputs, self._raw.values[times, inputs, column].T, strict=True))
            self.values[times, row, column], self.outside[times, row, column] = corrected_by(
                correction, signals
            )
            self.sources.setdefault((row, column), []).append((times, inputs))


def corrected_by(correction: Correction, signals: dict[str, Floats]) -> tuple[Floats, Bools]:
    """A correction cuts its result to what is possible, which must not turn an error code into clean air."""
    values, outside = correction.apply(signals)
    if (own := signals.get(correction.quantity)) is not None:
        traits = traits_of(correction.quantity)
        cut = np.isin(values, valid_range(correction.quantity))
        values = np.where(cut & ((own < traits.lowest) | (own > traits.highest)), own, values)
    return values, outside


def inherited(flag: Codes, trusted: Bools, sources: Sources) -> Codes:
    """What is worked out from a faulty signal is faulty too, unless the operator vouches for it."""
    passed_on = flag.copy() if sources else flag
    for (row, column), spells in sources.items():
        for times, inputs in spells:
            cells = times, row, column
            inherits = (flag[cells] == 0) & ~trusted[cells]
            passed_on[cells] = np.where(inherits, flag[times, inputs, column].max(axis=1), flag[cells])
    return passed_on
