"""Hourly values with their corrections and flags, as `query` gives them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.faults import Kind
from airquilt.analysis.model import Bools, Cube
from airquilt.analysis.rollup import WHOLE, Percents
from airquilt.core.times import HOUR_MS, to_ms
from airquilt.quality.instruments import Instruments
from airquilt.quality.overlay import (
    WORDS,
    Cells,
    Codes,
    Overlay,
    Sources,
    in_words,
    left_out,
)
from airquilt.store.means import Means
from airquilt.store.network import Deployment


@dataclass
class Hourly:
    """Arrays are (time, quantity, site), as in `overlay.Checked`. `flag` indexes `words`."""

    words: ClassVar[tuple[str, ...]] = WORDS

    means: Means
    corrected: Cube
    flag: Codes
    trusted: Bools
    outside: Bools
    sources: Sources
    basis: Codes  # What each value rests on, as a `core.basis.Basis`.
    unexamined: Bools  # (time,): where stored faults were laid over a day that has changed since.
    overlay: Overlay
    failed: list[Bools]  # For each of the means' twins, as (2, time).
    disputed: Bools  # Where neither twin can be used.
    confirmed: Bools  # Sound, as a local event that the operator has confirmed.
    measured_percent: Percents  # Of the hour. It means nothing where there is no value.

    @property
    def raw(self) -> Cube:
        return self.means.cube

    @property
    def deployments(self) -> list[Deployment]:
        return self.means.deployments

    @cached_property
    def instruments(self) -> Instruments:
        return _instruments(self.means, self.overlay)

    @property
    def span(self) -> tuple[int, int]:
        """Its first and last hour, counted from 1970."""
        return to_ms(self.raw.times[0]) // HOUR_MS, to_ms(self.raw.times[-1]) // HOUR_MS

    @cached_property
    def clean(self) -> Cube:
        """The cube that models are fitted to: corrected, and sound."""
        return self._without(self.flag > 0)

    @contextmanager
    def cleaned(self) -> Iterator[Cube]:
        """`clean` without a copy. Until the block ends, the other cubes may lack the flagged values too."""
        values, flagged = self.corrected.values, np.nonzero(self.flag)
        hidden, values[flagged], self.clean = values[flagged], np.nan, self.corrected
        try:
            yield self.clean
        finally:
            values[flagged] = hidden
            del self.clean

    @property
    def in_use(self) -> Cube:
        """The same with the unconfirmed values, which are shown but never fitted to."""
        return self._without(left_out(self.flag))

    def take_in_use(self) -> Cube:
        """`in_use` without a copy, for a caller that wants nothing else. The other cubes are spoilt."""
        self.corrected.values[left_out(self.flag)] = np.nan
        return self.corrected

    @property
    def unconfirmed(self) -> Bools:
        return np.asarray(self.flag == Kind.UNCONFIRMED)

    @property
    def measured(self) -> NDArray[np.float32]:
        """The share of its hour that is behind each value, and 0 where there is none."""
        present = np.isfinite(self.corrected.values) | np.isfinite(self.raw.values)
        return np.divide(self.measured_percent * present, WHOLE, dtype=np.float32)

    def _without(self, cells: Bools) -> Cube:
        cube = self.corrected
        return Cube(cube.times, cube.quantities, cube.sites, np.where(cells, np.nan, cube.values))

    def with_faults(self, found: Codes) -> "Hourly":
        """The same means with new fault flags. Loading them again could bring newer, unexamined ones."""
        return with_overlay(self.means, self.overlay, found, self.unexamined, self.failed, self.disputed)

    def leading(self, count: int) -> "Hourly":
        """Only its first `count` quantities."""
        if count == len(self.raw.quantities):
            return self
        kept = [at for at, pair in enumerate(self.means.twins) if pair.row < count]
        raw, corrected = (
            Cube(cube.times, cube.quantities[:count], cube.sites, cube.values[:, :count])
            for cube in (self.raw, self.corrected)
        )
        twins, source = [self.means.twins[at] for at in kept], self.means.source[:, :count]
        return replace(
            self,
            means=self.means._replace(
                cube=raw, source=source, twins=twins, measured=self.means.measured[:, :count]
            ),
            corrected=corrected,
            sources={key: spells for key, spells in self.sources.items() if key[0] < count},
            failed=[self.failed[at] for at in kept],
            **{
                name: cells[:, :count] for name, cells in vars(self).items() if getattr(cells, "ndim", 0) == 3
            },
        )

    def marks(self, row: int, column: int) -> list[str]:
        """Each hour's flag in words, for one quantity and site."""
        return list(in_words(self.flag[:, row, column], self.outside[:, row, column]))


def _instruments(means: Means, overlay: Overlay) -> Instruments:
    deployments, reference = [d.id for d in means.deployments], means.cube.sites.reference
    return Instruments.of(deployments, reference, means.channels, means.source, overlay.models)


def with_overlay(
    means: Means,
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
        raw.times.astype("datetime64[ms]").astype(np.int64)[:, None, None],
        HOUR_MS,
        raw.quantities,
        nodes,
        _instruments(means, overlay),
    )
    found[disputed] = Kind.TWIN
    checked = overlay.apply_qc(cells, raw.values, found, unexamined=unexamined, rulings=rulings)
    corrected = (
        Cube(raw.times, raw.quantities, raw.sites, checked.values)
        if checked.values is not raw.values
        else raw
    )
    return Hourly(
        means,
        corrected,
        *checked[1:],
        unexamined,
        overlay,
        failed,
        disputed,
        (found == Kind.UNCONFIRMED) & (checked.flag == 0),
        _measured_percent(means, checked.sources),
    )


def _measured_percent(means: Means, sources: Sources) -> Percents:
    """A value that a calibration makes from raw signals has been measured for as long as the least of them."""
    percent = means.measured.copy() if sources else means.measured
    for (row, column), spells in sources.items():
        for times, inputs in spells:
            if inputs and row not in inputs:
                percent[times, row, column] = means.measured[times, :, column][:, inputs].min(axis=1)
    return percent
