"""Hourly values with everything laid over them. Page, exports, AQI and analysis all read them from here."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from airquilt.analysis.faults import Kind, twins
from airquilt.analysis.model import Bools, Cube
from airquilt.core.times import HOUR_MS, to_ms
from airquilt.quality.overlay import (
    WORDS,
    Cells,
    Codes,
    Overlay,
    Sources,
    failed_twins,
    found_faults,
    in_words,
    left_out,
)
from airquilt.store import Store, flags, hours
from airquilt.store.network import Deployment
from airquilt.store.scrub import mend_hours


@dataclass
class Hourly:
    """Arrays are (time, quantity, site), as in `overlay.Checked`. `flag` indexes `words`."""

    words: ClassVar[tuple[str, ...]] = WORDS

    means: hours.Means
    corrected: Cube
    flag: Codes
    trusted: Bools
    outside: Bools
    sources: Sources
    unexamined: Bools  # (time,): where stored faults were laid over a day that has changed since.
    overlay: Overlay
    failed: list[Bools]  # For each of the means' twins, as (2, time).
    disputed: Bools  # Where neither twin can be used.
    confirmed: Bools  # Sound, as a local event that the operator has confirmed.

    @property
    def raw(self) -> Cube:
        return self.means.cube

    @property
    def deployments(self) -> list[Deployment]:
        return self.means.deployments

    @property
    def span(self) -> tuple[int, int]:
        return _span(self.raw)

    @cached_property
    def clean(self) -> Cube:
        """The cube that models are fitted to: calibrated, and sound."""
        return self._without(self.flag > 0)

    @property
    def in_use(self) -> Cube:
        """The same with the unconfirmed values, which are shown but never fitted to."""
        return self._without(left_out(self.flag))

    @property
    def unconfirmed(self) -> Bools:
        return np.asarray(self.flag == Kind.UNCONFIRMED)

    def _without(self, cells: Bools) -> Cube:
        cube = self.corrected
        return Cube(cube.times, cube.quantities, cube.sites, np.where(cells, np.nan, cube.values))

    def with_faults(self, found: Codes) -> "Hourly":
        """The same means with new fault flags. Loading them again could bring newer, unexamined ones."""
        return _checked(self.means, self.overlay, found, self.unexamined, self.failed, self.disputed)

    def marks(self, row: int, column: int) -> list[str]:
        """Each hour's flag in words, for one quantity and site."""
        return list(in_words(self.flag[:, row, column], self.outside[:, row, column]))


def load_hourly(
    store: Store,
    first: int,
    last: int,
    *,
    reference_c: float,
    deployments: Sequence[Deployment] | None = None,
    also: Collection[str] = (),
    everything: bool = False,
    with_faults: bool = True,
) -> Hourly:
    """Hours `first` to `last`, counted from 1970. `also` names a board's own numbers to add, such as battery.

    Without faults, twins are judged afresh and rulings are left off, as examination needs them.
    """
    mend_hours(store, first // 24, last // 24, None if deployments is None else [d.id for d in deployments])
    with store.snapshot():
        overlay = Overlay(store, None if deployments is None else {d.node_id for d in deployments})
        means = hours.load_means(
            store,
            first,
            last,
            reference_c=reference_c,
            deployments=deployments,
            also={*overlay.needs(), *also},
            unpaired=overlay.unpaired,
            everything=everything,
        )
        unexamined = np.isin(np.arange(first, last + 1) // 24, list(flags.unexamined(store)))
        cube = means.cube
        if with_faults:
            found, failed = stored_faults(store, means), _stored_failures(store, means)
    if not with_faults:
        found = np.zeros(cube.values.shape, np.int8)
        failed = twins.failures(means.twins, cube.values, cube.quantities, ~cube.sites.indoor)
    disputed = twins.blend(means.twins, failed, cube.values)
    return _checked(means, overlay, found, unexamined & with_faults, failed, disputed, rulings=with_faults)


def _stored_failures(store: Store, means: hours.Means) -> list[Bools]:
    """Twins that disagree in an hour not yet examined fare as in the last one that was, or else both fail."""
    if not means.twins:
        return []
    (first, last), examined = _span(means.cube), flags.examined_hour(store)
    deployments = {means.deployments[pair.column].id for pair in means.twins}
    stored = failed_twins(store, first, last, deployments)
    lately = failed_twins(store, examined, examined, deployments)
    found = []
    for row, column, channels, values in means.twins:
        keys = [(means.deployments[column].id, channel, means.cube.quantities[row]) for channel in channels]
        failed = np.array([stored[key] for key in keys])
        failed[:, max(examined + 1 - first, 0) :] |= (
            np.array([lately[key] for key in keys]) if sum(lately[key][0] for key in keys) == 1 else False
        )
        found.append(failed | (twins.disagree(keys[0][2], values) & ~failed.any(axis=0)))
    return found


def _span(cube: Cube) -> tuple[int, int]:
    """Its first and last hour, counted from 1970."""
    return to_ms(cube.times[0]) // HOUR_MS, to_ms(cube.times[-1]) // HOUR_MS


def stored_faults(store: Store, means: hours.Means) -> Codes:
    return found_faults(store, *_span(means.cube), means.cube.quantities, [d.id for d in means.deployments])


def _checked(
    means: hours.Means,
    overlay: Overlay,
    found: Codes,
    unexamined: Bools,
    failed: list[Bools],
    disputed: Bools,
    *,
    rulings: bool = True,
) -> Hourly:
    raw, nodes = means.cube, [d.node_id for d in means.deployments]
    cells = Cells(
        raw.times.astype("datetime64[ms]").astype(np.int64)[:, None, None], HOUR_MS, raw.quantities, nodes
    )
    found[disputed] = Kind.TWIN
    checked = overlay.apply_qc(cells, raw.values, found, unexamined=unexamined, rulings=rulings)
    corrected = Cube(raw.times, raw.quantities, raw.sites, checked.values) if checked.sources else raw
    return Hourly(
        means,
        corrected,
        *checked[1:],
        unexamined,
        overlay,
        failed,
        disputed,
        (found == Kind.UNCONFIRMED) & (checked.flag == 0),
    )
