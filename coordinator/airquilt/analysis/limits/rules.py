"""What a limit consists of."""

from typing import Literal, NamedTuple

import numpy as np

from airquilt.analysis.model import Bools, Floats, Ints
from airquilt.analysis.rollup import WHOLE, Percents
from airquilt.core.limit_names import LimitsName
from airquilt_agent.protocol.quantities import POLLUTANTS, Label, conversion

Averaging = Literal["year", "season", "day", "8h", "hour"]
# The variants of an averaging that the US standards take.
Sampling = Averaging | Literal["quarterly", "8h from 07:00", "8h apart", "daily maximum"]
Completeness = Literal["year", "quarters", "summer and winter", "ozone season"]

# A decimal figure is seldom a binary one, and one that has been through a conversion is off by a little more.
SLACK = 1e-9


class Limit(NamedTuple):
    """A `level` that a mean must not exceed, or that a day or an hour may exceed so often in a year.

    With `allowed`, exceedances are counted, and `percentile` stands in for the count in a sparse record.
    With `percentile` alone, or `nth`, that ranked value is judged.
    """

    quantity: str
    averaging: Averaging
    level: float
    unit: str = "ug/m3"
    allowed: int | None = None
    percentile: float | None = None
    nth: int | None = None
    step: float = 0  # Values are rounded to this, half up, before they are compared.
    truncated: bool = False
    years: int = 1  # The figure is averaged over so many years,
    fewest_years: int = 1  # of which so many must be valid.
    variant: Sampling | None = None
    completeness: Completeness = "year"

    @property
    def sampling(self) -> Sampling:
        return self.variant or self.averaging

    def micrograms(self, reference_c: float) -> float:
        """The level in µg/m³."""
        return self.level * conversion(Label(self.quantity, self.unit), reference_c)[0]

    @property
    def edge(self) -> float:
        """Values above this exceed the level, once rounded. One that equals the level does not."""
        if not self.step:
            return self.level * (1 + SLACK)
        return (self.level + self.step * (1 if self.truncated else 0.5)) * (1 - SLACK)

    def exceeded_by(self, values: Floats) -> Bools:
        return values > self.edge


class LimitSet(NamedTuple):
    """`capture` is the share of a year that a verdict of "met" needs.

    `indicative_capture` is less, where low-cost sensors may have less: for annual means, and for shorter ones.
    """

    name: LimitsName
    title: str
    short_title: str
    noun: str  # What its limits are called.
    reference_c: float  # The temperature at which gases convert between ppb and µg/m³.
    capture: float
    limits: tuple[Limit, ...]
    least_of_hour: float = 0.75
    indicative_capture: tuple[float, float] | None = None

    def limit(self, quantity: str, averaging: Averaging) -> Limit | None:
        return next((each for each in self.of(quantity) if each.averaging == averaging), None)

    def for_days(self, quantity: str) -> Limit | None:
        """The one that a day exceeds: by its mean, or else by its highest 8 hours."""
        return self.limit(quantity, "day") or self.limit(quantity, "8h")

    def of(self, quantity: str) -> list[Limit]:
        return [limit for limit in self.limits if limit.quantity == quantity]

    def unit(self, quantity: str) -> str:
        return next((limit.unit for limit in self.of(quantity)), "ug/m3")

    def too_short(self, quantity: str, measured: Percents) -> Bools:
        """Which hours do not count, from how much of each was measured."""
        return np.asarray(measured < WHOLE * self.least_of_hour * (quantity in POLLUTANTS))

    def allowance(self, limit: Limit) -> int:
        """How many days or hours of a full year may exceed the level."""
        return int(self.nth_highest(limit, np.array(365))) - 1 if limit.allowed is None else limit.allowed

    def nth_highest(self, limit: Limit, samples: Ints) -> Ints:
        """Which of so many valid days or hours is the limit's percentile. No value is interpolated."""
        if limit.percentile is None:
            return np.full(samples.shape, limit.nth or 1 + (limit.allowed or 0))
        if limit.allowed is None:
            nth = np.ceil(samples * (1 - limit.percentile / 100) - SLACK)
        else:
            nth = samples + 1 - np.floor(samples * limit.percentile / 100 + 0.5 + SLACK)
        return np.asarray(np.maximum(nth, 1), np.int64)
