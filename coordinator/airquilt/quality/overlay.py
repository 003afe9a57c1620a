"""The rules that apply calibrations, flags and verdicts to values, whether hourly means or single readings.

From the weakest: what examination found, an impossible value, a clone, and the operator's verdicts in their order.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.calibration import Correction, GainOffset, PlantowerHumidity
from airquilt.analysis.faults.findings import FAMILIES, KINDS, OUTSIDE, Kind
from airquilt.analysis.faults.traits import traits_of
from airquilt.analysis.model import Bools, Floats, Ints
from airquilt.analysis.stations import valid_range
from airquilt.core.basis import Basis
from airquilt.core.sensor_models import is_corrected_by_maker
from airquilt.core.times import FOREVER_MS, HOUR_MS
from airquilt.quality.automatic import Automatic, Values
from airquilt.quality.instruments import Instruments
from airquilt.store import Store, health, overlays
from airquilt.store.models import channel_models
from airquilt_agent.protocol.quantities import POLLUTANTS

CLONE, EXCLUDED = "clone", "excluded"
WORDS = (*KINDS, CLONE, EXCLUDED)  # A flag is a place in these, and 0 means that the value is sound.
_CODES = {word: code for code, word in enumerate(WORDS)}
_MARKS = np.array((*WORDS, OUTSIDE), dtype=object)

Codes = NDArray[np.int8]
# By a calibrated series' row and column: the times and the input rows of each calibration, oldest first.
Sources = dict[tuple[int, int], list[tuple[Bools, list[int]]]]


class Cells(NamedTuple):
    """Says what an array of (time, quantity, node) holds. The times broadcast to its shape.

    With `instruments`, the times are consecutive hours, and automatic corrections apply.
    """

    start_ms: Ints
    length_ms: Ints | int
    quantities: Sequence[str]
    nodes: Sequence[int]
    instruments: Instruments | None = None


class Checked(NamedTuple):
    """Arrays are (time, quantity, node)."""

    values: Floats  # Corrected. The very array that was given, if no correction applies.
    flag: Codes
    trusted: Bools  # Declared good by the operator.
    outside: Bools  # Corrected from inputs beyond those of its calibration. Marked, but still used.
    sources: Sources
    basis: Codes  # What each value rests on, as a `Basis`.


class _Period(NamedTuple):
    quantity: str  # Empty for all.
    start_ms: int
    end_ms: int
    code: int
    answers: str = ""  # For a ruling, the family of kinds that it is about.


class Overlay:
    """The dated records of these nodes, or of all; and the automatic corrections of these `days` and `quantities`."""

    def __init__(
        self,
        store: Store,
        nodes: set[int] | None = None,
        days: Collection[int] = (),
        quantities: Sequence[str] | None = None,
    ) -> None:
        self.automatic = Automatic(store, days, quantities)
        channels = channel_models(store, nodes)
        self.models = {channel.id: channel.model for channel in channels}
        self._models_of: defaultdict[int | None, set[str]] = defaultdict(set, {None: {*self.models.values()}})
        for channel in channels:
            self._models_of[channel.node].add(channel.model)
        self._periods: defaultdict[int, list[_Period]] = defaultdict(list)
        for node, start_ms, end_ms in health.clone_periods(store):
            self._periods[node].append(_Period("", start_ms, end_ms, _CODES[CLONE]))
        # Verdicts and calibrations count in whole hours, so that a reading fares as its hour does.
        for v in overlays.verdicts(store):
            whole = (
                v.start_ms - v.start_ms % HOUR_MS,
                FOREVER_MS if v.lasting else v.end_ms + -v.end_ms % HOUR_MS,
            )
            code = 0 if v.good else _CODES[EXCLUDED]
            self._periods[v.node_id].append(_Period(v.quantity, *whole, code, v.answers))
        # The nodes' quantities that only their first instrument gives.
        self.unpaired: set[tuple[int, str]] = set()
        self._corrections: defaultdict[int, list[tuple[int, Correction]]] = defaultdict(list)
        for c in overlays.calibrations(store):
            if nodes is None or c.node_id in nodes:
                from_ms = c.start_ms - c.start_ms % HOUR_MS
                correction = Correction.from_json(c.correction)
                self._add(c.node_id, from_ms, correction)
                if not c.paired and not isinstance(correction, PlantowerHumidity):
                    self.unpaired |= {(c.node_id, name) for name in correction.inputs}

    def _add(self, node: int, from_ms: int, correction: Correction) -> None:
        """A gain and an offset go on top of the operator's formula, for as long as that was in force."""
        earlier = [each for each in self._corrections[node] if each[1].quantity == correction.quantity]
        self._corrections[node].append((from_ms, correction))
        if isinstance(correction, GainOffset) and any(correction.goes_on_top_of(c) for _, c in earlier):
            for start_ms, before in earlier:
                formula = before.formula if isinstance(before, GainOffset) else before
                stacked = replace(
                    correction, formula=formula if isinstance(formula, PlantowerHumidity) else None
                )
                self._corrections[node].append((max(start_ms, from_ms), stacked))

    def needs(self, node: int | None = None, *, quantities: Collection[str] | None = None) -> set[str]:
        """The rows that `apply_qc` needs to correct these `quantities`, or all, of this node or of all."""
        dated = self._corrections.values() if node is None else [self._corrections.get(node, [])]
        used = (c for each in dated for _, c in each if quantities is None or c.quantity in quantities)
        weather = {"humidity"} if self.automatic.takes_formula(quantities, self._models_of[node]) else set()
        return {name for c in used for name in (c.quantity, *c.inputs)} | weather

    def apply_qc(
        self, cells: Cells, raw: Floats, found: Codes, *, unexamined: slice | Bools, rulings: bool = True
    ) -> Checked:
        """Correct and flag `raw`. Where times are `unexamined`, impossible values are flagged all the same.

        Examination goes without the `rulings`, so that it can still see when their episodes end, and without
        automatic corrections, which follow from what it finds.
        """
        basis = _own_basis(cells, raw)
        values, outside, sources = self._corrected(cells, raw, basis)
        flag = found.copy()
        flag[unexamined] = np.where(
            _impossible(values[unexamined], cells.quantities), Kind.IMPOSSIBLE, flag[unexamined]
        )
        trusted = self.overrule(cells, flag, rulings=rulings)
        flag = inherited(flag, trusted, sources)
        marked = np.flatnonzero(flag != 0)
        flag.flat[marked[np.isnan(values.flat[marked]) & np.isnan(raw.flat[marked])]] = 0
        if rulings and (by := cells.instruments) and self.automatic.applies(cells.quantities, by.models):
            values = raw.copy() if values is raw else values
            first = np.broadcast_to(cells.start_ms, raw.shape)[0].max(axis=1, initial=0) // HOUR_MS
            parts = Values(raw, left_out(flag), values, outside, basis)
            self.automatic.correct(parts, cells.quantities, first.tolist(), by)
        return Checked(values, flag, trusted, outside, sources, basis)

    def overrule(self, cells: Cells, flag: Codes, *, rulings: bool = True) -> Bools:
        """Put clones and verdicts into `flag`, wherever they touch a value. Return what is declared good."""
        trusted = np.zeros(flag.shape, np.bool_)
        if self._periods.keys().isdisjoint(cells.nodes):
            return trusted
        start_ms = np.broadcast_to(cells.start_ms, flag.shape)
        length_ms = np.broadcast_to(np.maximum(cells.length_ms, 1), flag.shape)
        quantities = np.array(cells.quantities, dtype=str)
        for column, node in enumerate(cells.nodes):
            for period in self._periods.get(node, ()):
                if period.answers and not rulings:
                    continue
                starts, lengths = start_ms[..., column], length_ms[..., column]
                touched = (starts < period.end_ms) & (starts + lengths > period.start_ms)
                if period.quantity:
                    touched &= quantities == period.quantity
                if period.answers and not period.code:
                    touched &= np.isin(flag[..., column], (0, *FAMILIES[period.answers]))
                flag[..., column][touched], trusted[..., column][touched] = period.code, not period.code
        return trusted

    def _corrected(self, cells: Cells, raw: Floats, basis: Codes) -> tuple[Floats, Bools, Sources]:
        """Each calibration starts from raw values, and a later one replaces an earlier one from its own start."""
        values, outside = raw, np.zeros(raw.shape, np.bool_)
        start_ms = np.broadcast_to(cells.start_ms, raw.shape)
        sources: Sources = {}
        for column, node in enumerate(cells.nodes):
            for from_ms, correction in self._corrections.get(node, ()):
                if not {*cells.quantities}.issuperset(names := (correction.quantity, *correction.inputs)):
                    continue
                row, *inputs = map(cells.quantities.index, names)
                times = start_ms[:, row, column] >= from_ms
                values = raw.copy() if values is raw else values
                for version, own in _versions(correction, cells.instruments, row, column, times):
                    signals = {cells.quantities[at]: raw[:, at, column][own] for at in inputs}
                    values[own, row, column], outside[own, row, column] = _corrected_by(version, signals)
                basis[times, row, column] = correction.basis * np.isfinite(values[times, row, column])
                sources.setdefault((row, column), []).append((times, inputs))
        return values, outside, sources


def _own_basis(cells: Cells, raw: Floats) -> Codes:
    """Before any correction of ours."""
    by, basis = cells.instruments, np.zeros(raw.shape, np.int8)
    if by is None:
        return basis
    for row, quantity in enumerate(cells.quantities):
        codes = [Basis.FORMULA if is_corrected_by_maker(name) else Basis.UNCORRECTED for name in by.models]
        codes = codes if quantity in POLLUTANTS else [Basis.NONE]
        own = np.array(codes, np.int8)[by.model(row) if len({*codes}) > 1 else slice(1)]
        basis[:, row] = np.where(by.reference, np.int8(Basis.REFERENCE), own) * np.isfinite(raw[:, row])
    return basis


def _versions(
    correction: Correction, by: Instruments | None, row: int, column: int, times: Bools
) -> list[tuple[Correction, Bools]]:
    """Each value takes the version of a formula that belongs to its own channel."""
    if not by or not correction.assumed:
        return [(correction, times)]
    model = by.by_place[column, by.source[:, row, column]]
    return [
        (correction.for_model(by.models[code]), times & (model == code)) for code in np.unique(model[times])
    ]


def left_out(flag: Codes) -> Bools:
    return np.asarray((flag != 0) & (flag != Kind.UNCONFIRMED))


def inherited(flag: Codes, trusted: Bools, sources: Sources) -> Codes:
    """What is worked out from a faulty signal is faulty too, unless the operator vouches for it."""
    passed_on = flag.copy() if sources else flag
    for (row, column), spells in sources.items():
        own = flag[:, row, column]
        inherits = ~left_out(own) & ~trusted[:, row, column]
        for times, inputs in spells:
            theirs = flag[:, inputs, column]
            # Another pollutant's excess is no doubt about this one, which is examined for itself.
            worst = np.where(left_out(theirs), theirs, 0).max(axis=1)
            passed_on[times, row, column] = np.where(inherits & (worst > 0), worst, own)[times]
    return passed_on


def in_words(flag: Codes, outside: Bools | None = None) -> NDArray[np.object_]:
    """Empty for a sound value, unless it lies outside its calibration."""
    return np.asarray(_MARKS[flag if outside is None else np.where((flag == 0) & outside, len(WORDS), flag)])


def _impossible(values: Floats, quantities: Sequence[str]) -> Bools:
    traits = [traits_of(quantity) for quantity in quantities]
    lowest, highest = np.array([(each.lowest, each.highest) for each in traits]).reshape(-1, 2).T[..., None]
    return np.asarray((values < lowest) | (values > highest))


def _corrected_by(correction: Correction, signals: dict[str, Floats]) -> tuple[Floats, Bools]:
    """A correction cuts its result to what is possible, which must not turn an error code into clean air."""
    values, outside = correction.apply(signals)
    if (own := signals.get(correction.quantity)) is not None:
        traits = traits_of(correction.quantity)
        least, most = valid_range(correction.quantity)
        cut = (values == least) | (values == most)
        values = np.where(cut & ((own < traits.lowest) | (own > traits.highest)), own, values)
    return values, outside
