"""Fits the network's corrections while days are examined, and keeps them for `query`.

Faults are looked for in values as the sensors gave them, since a correction would make a stuck one move. A first fit
only tells detection how the models' scales differ. The fit that is kept follows it, and takes sound values alone.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from airquilt.analysis.correction.fitting import NetworkFit
from airquilt.analysis.correction.network import CARRY_DAYS, Attempt, Outcome, attempt, groups, weather_of
from airquilt.analysis.faults.findings import Kind, Kinds
from airquilt.analysis.model import Floats, Ints
from airquilt.quality.hourly import Hourly
from airquilt.quality.overlay import left_out
from airquilt.store import Store, corrections, flags
from airquilt.store.corrections import DayCorrection, Members
from airquilt.store.hours import days_between
from airquilt.store.staleness import changed, days_changed
from airquilt_agent.protocol.quantities import POLLUTANTS

JUDGED = (Outcome.APPLIED, Outcome.NO_GAIN)  # On the references of their own days.


class Fits(NamedTuple):
    """The attempts on an `hourly`, by quantity."""

    hourly: Hourly
    attempts: dict[str, list[Attempt]]

    @property
    def gains(self) -> Floats | None:
        """As (quantity, site): what puts each series on the references' scale. None if nothing is corrected."""
        hourly = self.hourly
        gains = np.ones(hourly.flag.shape[1:])
        for quantity, attempts in self.attempts.items():
            for each in attempts:
                if each.fit:
                    gains[hourly.raw.quantities.index(quantity), each.group.columns] = each.fit.gain
        for cell in hourly.sources:
            gains[cell] = 1
        return gains.clip(1e-3) if (gains != 1).any() else None

    def deployments(self, columns: Ints) -> Ints:
        return self.hourly.instruments.deployments[columns]


def fit_corrections(store: Store, hourly: Hourly, days: range, found: Kinds | None = None) -> Fits:
    """Fit on all of `hourly`, for its `days`, without what examination has `found`."""
    cube, by, fits = hourly.corrected, hourly.instruments, Fits(hourly, {})
    before = corrections.fitted(store, range(days.start - CARRY_DAYS, days.start))
    for row, quantity in enumerate(cube.quantities):
        if quantity not in POLLUTANTS or not (before or cube.sites.reference.any()):
            continue
        flag = hourly.flag[:, row]
        flag = flag if found is None else np.where(flag, flag, found[:, row])
        series = np.where(cube.sites.reference, cube.values[:, row], hourly.raw.values[:, row])
        series[left_out(flag)] = np.nan
        weather, fits.attempts[quantity] = weather_of(cube, quantity), []
        for group in groups(quantity, series, cube.sites, by.model(row), by.models, flag == Kind.UNCONFIRMED):
            members = fits.deployments(group.columns)
            own = (each for each in before if each[:2] == (quantity, group.model))
            earlier = next((each.fit for each in own if each.members.among(members).any()), None)
            fits.attempts[quantity].append(attempt(quantity, group, weather, earlier))
    return fits


def keep_corrections(store: Store, fits: Fits, days: range) -> None:
    """Where a model gains or loses its fit, the later days that may carry it over are examined again."""
    rows = list(_by_day(fits, days))
    with store.writing():
        had = _judged(corrections.load(store, days))
        corrections.replace(store, days, rows)
        if turned := had ^ _judged([row for row, _ in rows]):
            later = range(days.stop, days.stop + CARRY_DAYS)
            judged = {
                (c.day, c.quantity, c.model) for c in corrections.load(store, later) if c.outcome in JUDGED
            }
            with_hours = days_between(store, later)
            due = {day for day in with_hours for key in turned if (day, *key[:2]) not in judged}
            if due - flags.unexamined(store).keys():
                changed(store)  # The recent weeks may be among them, and need a cycle.
            days_changed(store, due)


def _judged(rows: list[DayCorrection]) -> set[tuple[str, str, Outcome]]:
    return {(row.quantity, row.model, row.outcome) for row in rows if row.outcome in JUDGED}


def _by_day(fits: Fits, days: range) -> Iterator[tuple[DayCorrection, NetworkFit | None]]:
    """The last hour's correction holds to the end of its day."""
    first, last = fits.hourly.span
    for quantity, attempts in fits.attempts.items():
        for group, outcome, _, fit, transfer in attempts:
            members = Members.of(fits.deployments(group.columns))
            reported = np.isfinite(fits.hourly.raw.series(quantity))[:, group.columns]
            for day in days if transfer or outcome in JUDGED else ():
                hours = np.arange(24 * day, 24 * day + 24).clip(first, last) - first
                if reported[hours].any():
                    of_day = transfer.select(hours) if transfer else None
                    yield DayCorrection(day, quantity, group.model, outcome, members, of_day), fit
