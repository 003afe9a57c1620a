"""One site's observations, at any spacing."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.model import Floats, NotEnoughData, Selection, Sites, Times
from airquilt_agent.protocol.errors import InputError

TRAINING_SHARE = 0.6
END_SHARE = 0.1  # Of the test part, at either end, for the near and the far future.
MIN_OBSERVATIONS = 12  # The line through fewer is too wild to average with others.


class Series:
    """Values, and covariates as (observation, covariate), in time order. Incomplete rows are dropped."""

    def __init__(self, times: ArrayLike, values: ArrayLike, covariates: ArrayLike | None = None) -> None:
        try:
            stamps = np.asarray(times, dtype="datetime64[s]")
            table = np.column_stack([values] if covariates is None else [values, covariates]).astype(float)
        except (TypeError, ValueError):
            raise InputError("a series needs dates, and a number or NaN for each in every column") from None
        if stamps.shape != np.shape(values) or stamps.ndim != 1:
            raise InputError(f"a series has {stamps.size} times and {np.size(values)} values; give one each")
        complete = np.flatnonzero(np.isfinite(table).all(axis=1) & ~np.isnat(stamps))
        order = complete[np.argsort(stamps[complete], kind="stable")]
        self.times: Times = stamps[order]
        self.values: Floats = table[order, 0]
        self.covariates: Floats = table[order, 1:]

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        return f"<Series: {len(self)} observations, {self.covariates.shape[1]} covariates>"

    def select(self, which: Selection) -> "Series":
        return Series(self.times[which], self.values[which], self.covariates[which])


def require_one_per_site(series: Sequence[Series], sites: Sites) -> None:
    if len(series) != len(sites):
        raise InputError(
            f"there are {len(series)} series for {len(sites)} sites; give one each, even if empty"
        )
    if len({one.covariates.shape[1] for one in series if len(one)}) > 1:
        raise InputError("the series differ in their number of covariates; give each the same ones")


def long_enough(series: Sequence[Series], sites: Sites) -> list[int]:
    """The sites whose series can be split into a training and a test part."""
    require_one_per_site(series, sites)
    kept = [site for site, one in enumerate(series) if len(one) >= MIN_OBSERVATIONS]
    if len(kept) < 2:
        raise NotEnoughData(f"waiting for two sites with {MIN_OBSERVATIONS} observations each")
    return kept


def whole(length: int) -> slice:
    return slice(0, length)


def training(length: int) -> slice:
    return slice(0, round(TRAINING_SHARE * length))


def future(length: int) -> slice:
    return slice(training(length).stop, length)


def near_future(length: int) -> slice:
    start = training(length).stop
    return slice(start, start + ceil(END_SHARE * (length - start)))


def far_future(length: int) -> slice:
    near = near_future(length)
    return slice(length - (near.stop - near.start), length)
