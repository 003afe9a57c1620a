"""The arrays that analysis takes and gives."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import copy
from datetime import UTC, date, datetime
from importlib import import_module
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from airquilt.analysis.geometry import points_km
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import QUANTITIES, units_of

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]
Times = NDArray[np.datetime64]
Selection = slice | Sequence[int] | NDArray[Any]

HOUR = np.timedelta64(3600, "s")
Z_90 = NormalDist().inv_cdf(0.95)  # Each end of a 90% interval, in standard deviations.
_ZONED = re.compile(r"[T ]\d.*[Z+-]")


class NotEnoughData(InputError):
    """There is too little to work on. The message starts "waiting for" and says what."""


def _per_site(name: str, values: ArrayLike, count: int) -> Floats:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers; use NaN where one is unknown") from None
    if array.shape != (count,):
        raise InputError(f"{name} has shape {array.shape}; give one value for each of the {count} sites")
    return np.where(np.isinf(array), np.nan, array)


def in_utc(time: Any) -> Times:
    """numpy knows no zones, and would take a number for seconds since 1970."""
    with suppress(ValueError):
        if isinstance(time, str) and _ZONED.search(time):
            time = datetime.fromisoformat(time)
        if isinstance(time, datetime) and time.tzinfo:
            time = time.astimezone(UTC).replace(tzinfo=None)
        if isinstance(time, str | date | np.datetime64):
            found: Times = np.asarray(time, "datetime64[s]")
            if not np.isnat(found):
                return found
    raise InputError(f"{time!r} is not a time; give one such as '2026-03-01T14:00Z' or cube.times[-24]")


class Sites:
    """Places, in degrees, with numeric features. Any coordinate or feature may be NaN."""

    def __init__(
        self,
        ids: Sequence[str],
        lat: ArrayLike,
        lon: ArrayLike,
        features: Mapping[str, ArrayLike] | None = None,
        *,
        reference: ArrayLike | None = None,
        indoor: ArrayLike | None = None,
    ) -> None:
        self.ids = list(ids)
        count = len(self.ids)
        if len(set(self.ids)) != count:
            raise InputError("two sites have the same id; give each its own")
        self.lat = _per_site("lat", lat, count)
        self.lon = _per_site("lon", lon, count)
        if (np.abs(self.lat) > 90).any() or (np.abs(self.lon) > 360).any():
            raise InputError("a position is off the globe; give degrees, and check that lat comes before lon")
        self.features = {name: _per_site(name, column, count) for name, column in (features or {}).items()}
        neither = np.zeros(count)
        self.reference = _per_site("reference", neither if reference is None else reference, count) > 0
        self.indoor = _per_site("indoor", neither if indoor is None else indoor, count) > 0

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Sites: {len(self)}, features {list(self.features)}>"

    @property
    def located(self) -> Bools:
        return np.isfinite(self.lat) & np.isfinite(self.lon)

    @property
    def on_map(self) -> Bools:
        """The sites that can speak for the outdoor air at some place."""
        return self.located & ~self.indoor

    @property
    def km(self) -> Floats:
        """Their positions in space, as (site, 3)."""
        return points_km(self.lat, self.lon)

    def with_only(self, features: Collection[str]) -> "Sites":
        kept = {name: column for name, column in self.features.items() if name in features}
        return Sites(self.ids, self.lat, self.lon, kept, reference=self.reference, indoor=self.indoor)

    def select(self, which: Selection) -> "Sites":
        """The sites picked by a slice, a mask or indices."""
        rows, some = np.arange(len(self))[which], copy(self)  # They need no second check.
        some.ids = [self.ids[row] for row in rows.tolist()]
        some.lat, some.lon = self.lat[rows], self.lon[rows]
        some.reference, some.indoor = self.reference[rows], self.indoor[rows]
        some.features = {name: column[rows] for name, column in self.features.items()}
        return some


def joined(groups: Sequence[Sites], ids: Sequence[str] | None = None) -> Sites:
    """All these sites, numbered afresh unless `ids` are given. A feature that a group lacks is unknown there."""
    names = dict.fromkeys(name for group in groups for name in group.features)
    return Sites(
        ids or [str(number) for number in range(sum(map(len, groups)))],
        np.concatenate([group.lat for group in groups]),
        np.concatenate([group.lon for group in groups]),
        {
            name: np.concatenate([group.features.get(name, np.full(len(group), np.nan)) for group in groups])
            for name in names
        },
        reference=np.concatenate([group.reference for group in groups]),
        indoor=np.concatenate([group.indoor for group in groups]),
    )


class Cube:
    """Hourly means as (time, quantity, site), NaN where missing. Pollutants are in µg/m³.

    `times` are the starts of consecutive hours, in UTC.
    """

    def __init__(self, times: ArrayLike, quantities: Sequence[str], sites: Sites, values: ArrayLike) -> None:
        self.times: Times = np.asarray(times, dtype="datetime64[s]")
        self.quantities = list(quantities)
        self.sites = sites
        self.values: Floats = np.asarray(values, dtype=np.float64)
        shape = (len(self.times), len(self.quantities), len(sites))
        if self.values.shape != shape:
            raise InputError(f"values has shape {self.values.shape}; (time, quantity, site) is {shape}")
        if (np.diff(self.times) != HOUR).any():
            raise InputError("times must be consecutive hours; keep a missing hour as a row of NaN")
        if np.isinf(self.values).any():
            self.values = np.where(np.isinf(self.values), np.nan, self.values)

    def __repr__(self) -> str:
        return f"<Cube: {len(self.times)} hours x {self.quantities} x {len(self.sites)} sites>"

    def series(self, quantity: str) -> Floats:
        """One quantity as (time, site)."""
        if quantity not in self.quantities:
            held = ", ".join(self.quantities) or "none"
            raise NotEnoughData(f"waiting for readings of {quantity}; the quantities so far are: {held}")
        return self.values[:, self.quantities.index(quantity)]

    def hour(self, since: np.datetime64 | str | None) -> int:
        """The index of the first hour that starts at or after `since`; 0 for None."""
        return 0 if since is None else int(np.searchsorted(self.times, in_utc(since)))

    def select(self, *, hours: slice = slice(None), sites: Selection = slice(None)) -> "Cube":
        return Cube(
            self.times[hours], self.quantities, self.sites.select(sites), self.values[hours][..., sites]
        )

    def only(self, quantities: Collection[str]) -> "Cube":
        """With those of these quantities that it has, in its own order."""
        rows = [row for row, quantity in enumerate(self.quantities) if quantity in quantities]
        return Cube(self.times, [self.quantities[row] for row in rows], self.sites, self.values[:, rows])

    def to_pandas(self) -> Any:
        """A DataFrame with a column for each quantity, indexed by `time` in UTC and by `site`."""
        pandas = _extra("pandas")
        rows = [pandas.DatetimeIndex(self.times, tz="UTC"), self.sites.ids]
        values = self.values.transpose(0, 2, 1).reshape(
            len(self.times) * len(self.sites), len(self.quantities)
        )
        index = pandas.MultiIndex.from_product(rows, names=["time", "site"])
        return pandas.DataFrame(values, index, self.quantities, copy=True)

    def to_xarray(self) -> Any:
        """A Dataset with a (time, site) variable for each quantity. Times are in UTC."""
        sites = self.sites
        of_sites = {"lat": sites.lat, "lon": sites.lon, "reference": sites.reference, "indoor": sites.indoor}
        features = {name: column for name, column in sites.features.items() if name not in self.quantities}
        units = {name: {"units": units_of(name)[0]} for name in self.quantities if name in QUANTITIES}
        variables = {name: (("time", "site"), self.series(name), units.get(name)) for name in self.quantities}
        by_site = {name: ("site", column) for name, column in (features | of_sites).items()}
        return _extra("xarray").Dataset(variables, by_site | {"time": self.times, "site": sites.ids})


def _extra(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs the {name} extra; in the airquilt folder, run: pip install '.[coordinator,{name}]'"
        ) from error


class Estimate(NamedTuple):
    """A best value and a 90% interval, each (time, place)."""

    mean: Floats
    low: Floats
    high: Floats
