"""`airquilt.open`: a coordinator's hourly values, for a notebook or a script."""

import logging
import os
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.model import Cube, NotEnoughData, in_utc
from airquilt.core.basis import BASES
from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, HOUR_MS, now_ms
from airquilt.quality.overlay import in_words
from airquilt.quality.query import query, values_in_use
from airquilt.services.history.periods import record
from airquilt.services.requests import quantity_name
from airquilt.store import Store, flags, glance, hours, network
from airquilt.store.backup import back_up
from airquilt.store.compaction import compact
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import QUANTITIES

log = logging.getLogger(__name__)

BEHIND = (
    "%s has days that are yet to be examined for faults, so a private copy is examined first. "
    "To have that done once for all, run `airquilt serve` or `airquilt stats` on it."
)

Time = str | date | np.datetime64 | None
Names = Sequence[str] | str | None
T = TypeVar("T")
Read = Callable[[Store, Period, Sequence[str] | None, Sequence[str] | None], T]


class Quality(NamedTuple):
    """Each is like a cube's values. `flag` and `basis` hold the words of an export, and `measured` a share."""

    flag: NDArray[np.object_]
    basis: NDArray[np.object_]
    measured: NDArray[np.float32]


class Reader:
    """Reads a data folder, also while `airquilt serve` runs on it. It holds no connection between calls.

    Days that nothing has examined for faults yet are examined in a private copy of the store.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).expanduser().absolute()
        self._copy: TemporaryDirectory[str] | None = None
        self._copied_revision: int | None = None
        Store(self._folder).close()

    def __repr__(self) -> str:
        return f"airquilt.open({str(self._folder)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        """Remove any private copy now, rather than when the reader is dropped."""
        if self._copy:
            self._copy.cleanup()
        self._copy = self._copied_revision = None

    def hourly(
        self, start: Time = None, end: Time = None, *, sites: Names = None, quantities: Names = None
    ) -> Cube:
        """The corrected values in use, from `start` up to `end`. Faulty and excluded hours are NaN.

        A time is in UTC unless it states a zone. One that is left out is that end of the record.
        """
        return self._query(values_in_use, start, end, sites, quantities)

    def quality(
        self, start: Time = None, end: Time = None, *, sites: Names = None, quantities: Names = None
    ) -> Quality:
        """What is known of each of the values that `hourly` gives."""
        found = self._query(query, start, end, sites, quantities)
        return Quality(
            in_words(found.flag, found.outside), np.array(BASES, object)[found.basis], found.measured
        )

    def _query(self, read: Read[T], start: Time, end: Time, sites: Names, quantities: Names) -> T:
        with Store(self._folder) as store:
            store.read_only = True
            if not _is_behind(store, start, end):
                return _read(read, store, _period(store, start, end), sites, quantities)
            if self._copy is None or self._copied_revision != store.revision:
                log.warning(BEHIND, self._folder)
                self.close()
                self._copy, revision = TemporaryDirectory(prefix="airquilt-reader-"), store.revision
                back_up(store, Path(self._copy.name))
                self._copied_revision = revision
        # It brings in scipy, which reading does not need.
        from airquilt.services.analysis_input import catch_up

        with Store(Path(self._copy.name)) as copy:
            compact(copy)
            catch_up(copy, *(period := _period(copy, start, end)))
            return _read(read, copy, period, sites, quantities)


def _is_behind(store: Store, start: Time, end: Time) -> bool:
    """Today and yesterday are left to the cycle, since a live network always has some of them to examine."""
    yesterday = now_ms() // DAY_MS - 1
    if glance.has_stale_hours(store, before_day=yesterday):
        return True
    days = _period(store, start, end).days
    return any(day in days and day < yesterday for day in flags.unexamined(store))


def _period(store: Store, start: Time, end: Time) -> Period:
    """The hours that start within it."""
    whole = record(store) if start is None or end is None else Period()
    if whole is None:
        raise NotEnoughData("waiting for the first dated readings, of an hour or less")
    first, stop = (
        -(-(usual if time is None else 1000 * int(in_utc(time).astype(int))) // HOUR_MS)
        for time, usual in zip((start, end), whole, strict=True)
    )
    return Period.of_hours(first, stop - 1)


def _read(read: Read[T], store: Store, period: Period, sites: Names, quantities: Names) -> T:
    sites, quantities = ([names] if isinstance(names, str) else names for names in (sites, quantities))
    if sites is not None:
        sites = [
            (network.find_node(store, name) or network.get_site(store, name)).name for name in map(str, sites)
        ]
    if quantities is not None:
        quantities = [*map(quantity_name, quantities)]
        own = [name for name in quantities if name not in QUANTITIES]
        held = hours.quantities_between(store, period.days) if own else set()
        if unknown := [name for name in own if name not in held]:
            raise InputError(
                f"there is no quantity {unknown[0]}; that period has {', '.join(sorted(held)) or 'none'}"
            )
    return read(store, period, sites, quantities)
