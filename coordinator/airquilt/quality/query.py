"""The one way to read hourly values. Page, exports, AQI and analysis all get them from `query`."""

from collections.abc import Collection, Sequence

import numpy as np

from airquilt.analysis.faults import twins
from airquilt.analysis.model import Bools
from airquilt.core.periods import Period
from airquilt.quality.hourly import Hourly, with_overlay
from airquilt.quality.overlay import Codes, Overlay
from airquilt.quality.stored_flags import failed_twins, found_faults
from airquilt.store import Store, flags, network
from airquilt.store.means import Means, load_means
from airquilt.store.network import Deployment
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.errors import InputError

MAX_HOURS = 24 * 366 * 50  # A longer period is an open end or a mistyped year, and would fill the memory.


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
    if not 0 < len(period.hours) <= MAX_HOURS:
        raise InputError("the period must end after it starts, and span 50 years at most")
    with store.snapshot():
        deployments = None if sites is None else deployments_at(store, sites)
        nodes = None if deployments is None else {d.node_id for d in deployments}
        overlay = Overlay(store, nodes, period.days, quantities)
        means = load_means(
            store,
            period,
            deployments,
            quantities,
            reference_c=reference_c or load_settings(store).aqi.reference_c,
            also=overlay.needs(quantities=quantities),
            unpaired=overlay.unpaired,
            everything=everything,
        )
        cube = means.cube
        unexamined = np.isin(np.array(period.hours) // 24, list(flags.unexamined(store))) & with_faults
        if with_faults:
            found, failed = stored_faults(store, period, means), _stored_failures(store, period, means)
    if not with_faults:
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
    hours = period.hours
    return found_faults(store, hours[0], hours[-1], means.cube.quantities, [d.id for d in means.deployments])


def _stored_failures(store: Store, period: Period, means: Means) -> list[Bools]:
    if not means.twins:
        return []
    hours, examined = period.hours, flags.examined_hour(store)
    deployments = {means.deployments[pair.column].id for pair in means.twins}
    stored = failed_twins(store, hours[0], hours[-1], deployments)
    lately = failed_twins(store, examined, examined, deployments)
    found = []
    for row, column, channels, values in means.twins:
        quantity = means.cube.quantities[row]
        keys = [(means.deployments[column].id, channel, quantity) for channel in channels]
        failed = np.array([stored[key] for key in keys])
        failed[:, max(examined + 1 - hours[0], 0) :] |= twins.carried_on([lately[key] for key in keys])
        found.append(twins.presumed_failures(quantity, values, failed))
    return found
