"""Hourly values with everything laid over them. Page, exports, AQI and analysis all read them from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from airquilt.analysis.model import Bools, Cube
from airquilt.overlay import WORDS, Cells, Codes, Overlay, Sources, found_faults, in_words
from airquilt.store import Store, flags, hours
from airquilt.store.network import Deployment
from airquilt.store.scrub import mend_hours
from airquilt.times import HOUR_MS, to_ms


@dataclass
class Hourly:
    """Arrays are (time, quantity, site), as in `overlay.Laid`. `flag` indexes `words`."""

    words: ClassVar[tuple[str, ...]] = WORDS

    means: hours.Means
    corrected: Cube
    flag: Codes
    trusted: Bools
    outside: Bools
    sources: Sources
    unexamined: Bools  # (time,): where stored faults were laid over a day that has changed since.
    overlay: Overlay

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
        """The cube that analysis takes: calibrated, and without what is flagged."""
        cube = self.corrected
        return Cube(cube.times, cube.quantities, cube.sites, np.where(self.flag > 0, np.nan, cube.values))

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
    everything: bool = False,
    with_faults: bool = True,
) -> Hourly:
    """Hours `first` to `last`, counted from 1970. `everything` adds a board's own numbers, such as battery."""
    mend_hours(store, first // 24, last // 24, None if deployments is None else [d.id for d in deployments])
    with store.snapshot():
        overlay = Overlay(store, None if deployments is None else {d.node_id for d in deployments})
        means = hours.load_means(
            store,
            first,
            last,
            reference_c=reference_c,
            deployments=deployments,
            also=overlay.needs(),
            everything=everything,
        )
        unexamined = np.isin(np.arange(first, last + 1) // 24, list(flags.unexamined(store)))
        found = _found(store, means) if with_faults else np.zeros(means.cube.values.shape, np.int8)
    return _laid(means, overlay, found, unexamined & with_faults)


def with_new_faults(store: Store, examined: Hourly) -> Hourly:
    """The very means that were examined, with what was found. Loading them again could bring newer ones."""
    return _laid(examined.means, examined.overlay, _found(store, examined.means), examined.unexamined)


def _span(cube: Cube) -> tuple[int, int]:
    """Its first and last hour, counted from 1970."""
    return to_ms(cube.times[0]) // HOUR_MS, to_ms(cube.times[-1]) // HOUR_MS


def _found(store: Store, means: hours.Means) -> Codes:
    return found_faults(store, *_span(means.cube), means.cube.quantities, [d.id for d in means.deployments])


def _laid(means: hours.Means, overlay: Overlay, found: Codes, unexamined: Bools) -> Hourly:
    raw, nodes = means.cube, [d.node_id for d in means.deployments]
    start_ms = raw.times.astype("datetime64[ms]").astype(np.int64)[:, None, None]
    laid = overlay.lay(
        Cells(start_ms, HOUR_MS, raw.quantities, nodes), raw.values, found, unexamined=unexamined
    )
    corrected = Cube(raw.times, raw.quantities, raw.sites, laid.values) if laid.sources else raw
    return Hourly(means, corrected, laid.flag, laid.trusted, laid.outside, laid.sources, unexamined, overlay)
