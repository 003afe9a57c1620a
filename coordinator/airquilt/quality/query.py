"""The one way to read hourly values. Page, exports, AQI and analysis all get them from `query`."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from airquilt.analysis.faults import twins
from airquilt.analysis.faults.findings import Kind
from airquilt.analysis.model import Bools, Cube
from airquilt.core.periods import Period
from airquilt.quality.hourly import Hourly, with_overlay
from airquilt.quality.overlay import Codes, Overlay
from airquilt.quality.stored_flags import Marks, failed_twins, load_marks
from airquilt.store import Store, flags, glance, network
from airquilt.store.means import Means, MeansLoader
from airquilt.store.network import Deployment
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.errors import InputError

MAX_HOURS = 24 * 366 * 50  # A longer period is an open end or a mistyped year, and would fill the memory.
PIECE_VALUES = 2_200_000  # In one piece of a long period: three months of one quantity at 1,000 nodes.


def query(
    store: Store,
    period: Period,
    sites: Collection[str | Deployment] | None = None,
    quantities: Sequence[str] | None = None,
    *,
    everything: bool = False,
    with_faults: bool = True,
    reference_c: float | None = None,
) -> Hourly:
    """Corrected, flagged values of the hours that `period` touches. It loads only those, and writes nothing.

    By default it gives all sites that have any of the quantities, and all quantities that are analysed.
    `everything` adds a board's own numbers, such as battery.
    Gases that were read in ppb become µg/m³ at `reference_c`, which is by default the AQI standard's.
    Without faults, twins are judged afresh and rulings and automatic corrections are left off, as examination needs.
    """
    with store.snapshot():
        asked = _Query(store, period, sites, quantities, reference_c)
        return asked.read(period, everything=everything, with_faults=with_faults)


def values_in_use(
    store: Store, period: Period, sites: Collection[str] | None, quantities: Sequence[str] | None
) -> Cube:
    """The `in_use` of a query. A long period is read in pieces, and then takes little more memory than its values."""
    if not quantities:  # Which ones there are depends on the period as a whole.
        return query(store, period, sites, quantities).take_in_use()
    with store.snapshot():
        asked, hours, pieces = _Query(store, period, sites, quantities, None), period.hours, []
        width = len({*quantities, *asked.inputs}) * (len(sites) if sites else glance.node_count(store))
        days = max(PIECE_VALUES // (24 * max(width, 1)), 1)
        for day in period.days[::days]:
            piece = Period.of_hours(max(24 * day, hours.start), min(24 * (day + days), hours.stop) - 1)
            found = asked.read(piece)
            pieces.append(
                ([d.id for d in found.deployments], np.ascontiguousarray(found.take_in_use().values))
            )
            del found
        deployments, located = asked.means.sites({number for ids, _ in pieces for number in ids}, period)
    column_of = {deployment.id: column for column, deployment in enumerate(deployments)}
    names = [*dict.fromkeys(quantities)]
    values, stop = np.empty((len(hours), len(names), len(deployments))), len(hours)
    while pieces:
        ids, part = pieces.pop()
        times, stop = values[stop - len(part) : stop], stop - len(part)
        if ids == [*column_of]:
            times[:] = part
        else:
            times[:] = np.nan
            times[..., [column_of[number] for number in ids]] = part
    return Cube(np.array(hours).astype("datetime64[h]"), names, located, values)


class _Query:
    """What all the pieces of a period have in common. Make it and read from it within one snapshot."""

    def __init__(
        self,
        store: Store,
        period: Period,
        sites: Collection[str | Deployment] | None,
        quantities: Sequence[str] | None,
        reference_c: float | None,
    ) -> None:
        if not 0 < len(period.hours) <= MAX_HOURS:
            raise InputError("the period must end after it starts, and span 50 years at most")
        deployments = None if sites is None else deployments_at(store, sites)
        nodes = None if deployments is None else {d.node_id for d in deployments}
        self._store, self._quantities = store, quantities
        self._overlay = Overlay(store, nodes, period.days, quantities)
        reference_c = reference_c or load_settings(store).aqi.reference_c
        self.inputs = self._overlay.needs(quantities=quantities)  # What their corrections need.
        self.means = MeansLoader(store, deployments, reference_c, self._overlay.unpaired)

    def read(self, period: Period, *, everything: bool = False, with_faults: bool = True) -> Hourly:
        store, quantities, overlay = self._store, self._quantities, self._overlay
        means = self.means.load(period, quantities, self.inputs, everything=everything)
        cube = means.cube
        unexamined = np.isin(np.array(period.hours) // 24, list(flags.unexamined(store))) & with_faults
        if with_faults:
            marks = _marks(store, period, means)
            found, failed = _faults(marks, means), _failures(store, period, marks, means)
        else:
            found = np.zeros(cube.values.shape, np.int8)
            failed = twins.failures(means.twins, cube.values, cube.quantities, ~cube.sites.indoor)
        disputed = twins.blend(means.twins, failed, cube.values)
        hourly = with_overlay(means, overlay, found, unexamined, failed, disputed, rulings=with_faults)
        return hourly if quantities is None else hourly.leading(len({*quantities}))


def deployments_at(store: Store, sites: Collection[str | Deployment]) -> list[Deployment]:
    """Those that are given, and those at the named sites. A name that no site has stands for a node."""
    given = [site for site in sites if isinstance(site, Deployment)]
    if not (names := {site for site in sites if isinstance(site, str)}):
        return given
    every = network.deployments(store)
    nodes = names - {deployment.site.name for deployment in every}
    return [d for d in every if d.site.name in names or d.node in nodes or d in given]


def stored_faults(store: Store, period: Period, means: Means) -> Codes:
    return _faults(_marks(store, period, means), means)


def _marks(store: Store, period: Period, means: Means) -> Marks:
    hours = period.hours
    return load_marks(store, hours[0], hours[-1], means.cube.quantities, [d.id for d in means.deployments])


def _faults(marks: Marks, means: Means) -> Codes:
    """A twin that has failed is left to `twins.blend`, unless the other is silent for all of the period."""
    shape = means.source.shape
    chosen, paired = marks.kind != Kind.TWIN, np.zeros(shape[1:], np.bool_)
    for row, column, _, _ in means.twins:
        paired[row, column] = True
    for at in np.flatnonzero(~chosen & ~paired[marks.row, marks.column]):
        time, row, column = marks.time[at], marks.row[at], marks.column[at]
        chosen[at] = means.channels[column][means.source[time, row, column]] == marks.channel[at]
    return marks.as_array(shape, chosen)


def _failures(store: Store, period: Period, marks: Marks, means: Means) -> list[Bools]:
    """For each pair of twins, as (2, time). One that had failed when last examined is taken to be failing still."""
    if not means.twins:
        return []
    hours, examined = period.hours, flags.examined_hour(store)
    failed = np.zeros((len(means.twins), 2, len(hours)), np.bool_)
    spells = defaultdict(list)
    for time, *key in marks.of_twins():
        spells[(*key,)].append(time)
    lately = failed_twins(store, examined, examined, [d.id for d in means.deployments])
    for known, (row, column, channels, values) in zip(failed, means.twins, strict=True):
        quantity = means.cube.quantities[row]
        for twin, channel in enumerate(channels):
            if times := spells.get((row, column, channel)):
                known[twin, times] = True
        if examined < hours[-1]:
            last = [lately[means.deployments[column].id, channel, quantity] for channel in channels]
            known[:, max(examined + 1 - hours[0], 0) :] |= twins.carried_on(last)
        known[:] = twins.presumed_failures(quantity, values, known)
    return [*failed]
