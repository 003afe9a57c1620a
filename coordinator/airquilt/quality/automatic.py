"""The corrections that need no command: the network's own, and else the published formula for that product."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.calibration.epa import epa_formula
from airquilt.analysis.correction.network import is_possible
from airquilt.analysis.model import Bools, Floats
from airquilt.core.basis import Basis
from airquilt.core.sensor_models import FORMULA_MODELS, is_cf1
from airquilt.quality.instruments import Instruments
from airquilt.store import Store, corrections, flags
from airquilt.store.corrections import DayCorrection
from airquilt.store.settings import load_settings


class Values(NamedTuple):
    """Arrays of (hour, quantity, site), with consecutive hours. Correcting changes the last three in place."""

    raw: Floats
    faulty: Bools
    corrected: Floats
    outside: Bools
    basis: NDArray[np.int8]


class Automatic:
    """Those of these `days`, as the settings allow."""

    def __init__(self, store: Store, days: Collection[int], quantities: Sequence[str] | None = None) -> None:
        settings = load_settings(store)
        self.formula = settings.purpleair_formula
        self._network: defaultdict[tuple[str, int], list[DayCorrection]] = defaultdict(list)
        if settings.network_correction:
            self._load(store, days, quantities)

    def _load(self, store: Store, days: Collection[int], quantities: Sequence[str] | None) -> None:
        """Readings are newer than the last examination, so its last hour's correction holds through the next day."""
        found = corrections.load(store, days, quantities)
        newest = flags.examined_hour(store) // 24
        if newest + 1 in days and all(each.day != newest + 1 for each in found):
            found += [
                each._replace(day=newest + 1, transfer=each.transfer.select([-1] * 24))
                for each in corrections.load(store, [newest], quantities)
                if each.transfer
            ]
        for each in found:
            if each.transfer:
                self._network[each.quantity, each.day].append(each)

    def takes_formula(self, quantities: Collection[str] | None, models: Collection[str]) -> bool:
        wanted = quantities is None or "pm25" in quantities
        return self.formula and wanted and not FORMULA_MODELS.isdisjoint(models)

    def applies(self, quantities: Collection[str], models: Collection[str]) -> bool:
        return bool(self._network) or self.takes_formula(quantities, models)

    def correct(
        self, values: Values, quantities: Sequence[str], first: Sequence[int], by: Instruments
    ) -> None:
        """Correct what is still uncorrected. `first` is each quantity's first hour, counted from 1970."""
        for row, quantity in enumerate(quantities):
            formula = self.takes_formula([quantity], by.models)
            # A day at a time, which bounds the memory and stays in the processor's cache.
            for day in range(first[row] // 24, (first[row] + len(values.raw) - 1) // 24 + 1):
                if (network := self._network.get((quantity, day), [])) or formula:
                    start = 24 * day - first[row]
                    hours = slice(max(start, 0), start + 24)
                    of_day, model = Values._make(part[hours] for part in values), by.model(row, hours)
                    due = is_possible(of_day.raw[:, row], quantity)  # An error code must not become air.
                    for each in network:
                        if each.transfer and each.model in by.models:
                            own = (model == by.models.index(each.model)) & each.members.among(by.deployments)
                            transfer = each.transfer.select(slice(max(-start, 0), len(values.raw) - start))
                            corrected = transfer(of_day.raw[:, row])
                            _take(of_day, row, corrected, due & own, Basis.NETWORK_CORRECTED)
                    for name in FORMULA_MODELS.intersection(by.models) if formula else ():
                        own = due & (model == by.models.index(name))
                        _by_formula(of_day, quantities, own, cf1=is_cf1(name))


def _by_formula(values: Values, quantities: Sequence[str], cells: Bools, *, cf1: bool) -> None:
    """A humidity that is missing or faulty must not blank the air, so the usual one is assumed, with a mark."""
    row = quantities.index("pm25")
    if not (cells & (values.basis[:, row] == Basis.UNCORRECTED)).any():
        return
    humidity = np.full(cells.shape, np.nan)
    if "humidity" in quantities:
        at = quantities.index("humidity")
        humidity = np.where(values.faulty[:, at], np.nan, values.raw[:, at])
    taken = _take(values, row, epa_formula(values.raw[:, row], humidity, cf1=cf1), cells, Basis.FORMULA)
    values.outside[:, row] |= taken & np.isnan(humidity)


def _take(values: Values, row: int, corrected: Floats, cells: Bools, basis: Basis) -> Bools:
    cells = np.asarray(cells & (values.basis[:, row] == Basis.UNCORRECTED))
    np.copyto(values.corrected[:, row], corrected, where=cells)
    np.copyto(values.basis[:, row], np.int8(basis), where=cells)
    return cells
