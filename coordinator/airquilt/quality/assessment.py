"""Works out the report on each sensor model: before and after on held-out references, and who has drifted."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from airquilt.analysis.calibration.targets import Metric, assess
from airquilt.analysis.correction.drift import departures
from airquilt.analysis.correction.network import Attempt, Outcome
from airquilt.analysis.faults.findings import KINDS, MENDABLE, Kinds
from airquilt.analysis.faults.traits import sensor_of
from airquilt.analysis.gaps import mean_of
from airquilt.analysis.model import Bools, Floats, Times
from airquilt.core.basis import Basis
from airquilt.core.times import HOUR_MS
from airquilt.formats.values import plain, rounded
from airquilt.quality.correcting import Fits
from airquilt.quality.correction_report import (
    Agreement,
    CorrectionReport,
    Drifted,
    HeldOutHours,
    ModelReport,
    Station,
)
from airquilt.quality.hourly import Hourly
from airquilt_agent.protocol.quantities import POLLUTANTS

_KEPT = np.isin(KINDS, ("", *MENDABLE))


def correction_report(fits: Fits, found: Kinds, reference_c: float) -> CorrectionReport:
    hourly, report = fits.hourly, CorrectionReport(fits.hourly.span[1] * HOUR_MS, [], [])
    departed: list[tuple[Drifted, bool]] = []
    by, sites = hourly.instruments, hourly.raw.sites
    for row, quantity in enumerate(hourly.raw.quantities):
        if quantity not in POLLUTANTS:
            continue
        own = np.isin(hourly.basis[:, row], (Basis.UNCORRECTED, Basis.FORMULA)) & ~sites.indoor
        for code, model in enumerate(by.models):
            cells = own & (by.model(row) == code)
            attempts = [each for each in fits.attempts.get(quantity, []) if each.group.model == model]
            if attempts:
                report.models += [_of_attempt(hourly, quantity, each, reference_c) for each in attempts]
            elif count := int(cells.any(axis=0).sum()):
                report.models.append(ModelReport(model, quantity, count, Outcome.NO_REFERENCE.value))
            cells &= (hourly.flag[:, row] == 0) & _KEPT[found[:, row]]
            departed += _departed(hourly, row, model, cells)
    # Where two separate sensors of a node depart the same way, and have all along, it is the place.
    sensors = Counter(
        key[:2] for key in {(each.node, each.ratio > 1, sensor_of(each.quantity)) for each, _ in departed}
    )
    report.drifted = [each for each, moved in departed if moved or sensors[each.node, each.ratio > 1] == 1]
    report.drifted.sort(key=lambda each: min(each.ratio, 1 / max(each.ratio, 1e-9)))
    return report


def _of_attempt(hourly: Hourly, quantity: str, done: Attempt, reference_c: float) -> ModelReport:
    group, compared = done.group, done.group.compared
    names = dict.fromkeys(hourly.deployments[at].site.name for at in group.references[compared.columns])
    report = ModelReport(
        group.model, quantity, len(group.columns), done.outcome.value, [*map(Station, names)]
    )
    if done.held_out:
        (before, _), (after, report.averaging_hours) = (
            _assessed(hourly.raw.times, values, compared.reference, quantity, reference_c)
            for values in (compared.seen, done.held_out.values)
        )
        first = int(np.isfinite(compared.seen).any(axis=1).argmax())
        report.by_station = done.held_out.by_station
        report.metrics = [
            Agreement(
                old.name, old.unit, old.target, plain(old.value, 3), old.met, plain(new.value, 3), new.met
            )
            for old, new in zip(before, after, strict=True)
        ]
        means = (mean_of(each)[first:] for each in (compared.reference, compared.seen, done.held_out.values))
        report.hours = HeldOutHours((hourly.span[0] + first) * HOUR_MS, *map(rounded, means))
    return report


def _assessed(
    times: Times, values: Floats, reference: Floats, quantity: str, reference_c: float
) -> tuple[list[Metric], int]:
    """The RMSE is of all (hour, reference) pairs. The EPA's line is for one place, so it is the references' median."""
    hours, stations = np.nonzero(np.isfinite(values + reference))
    pairs = times[hours], values[hours, stations], reference[hours, stations]
    (rmse, *line), averaging_hours = assess(*pairs, quantity, reference_c, stations)
    each = [
        assess(times[hours[own]], pairs[1][own], pairs[2][own], quantity, reference_c)[0][1:]
        for own in (stations == station for station in np.unique(stations))
    ]
    medians = np.median([[metric.value for metric in own] for own in each], axis=0).tolist()
    return [rmse, *(m._replace(value=v) for m, v in zip(line, medians, strict=True))], averaging_hours


def _departed(hourly: Hourly, row: int, model: str, cells: Bools) -> Iterator[tuple[Drifted, bool]]:
    """Each with whether it has moved there."""
    columns = np.flatnonzero(cells.any(axis=0) & hourly.raw.sites.located)
    if not len(columns):
        return
    start = int(cells.any(axis=1).argmax())
    raw = hourly.raw.values[start:, row, columns]
    raw[~cells[start:, columns]] = np.nan
    found = departures(raw, hourly.raw.sites.select(columns))
    for at in np.flatnonzero(found.apart | found.moved):
        node, quantity = hourly.deployments[columns[at]].node, hourly.raw.quantities[row]
        now, before = round(float(found.now[at]), 2), plain(found.before[at], 3)
        yield Drifted(node, model, quantity, now, before), bool(found.moved[at])
