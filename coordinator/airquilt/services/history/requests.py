"""What can be asked about a period, by a command or through the API."""

from typing import Annotated, Literal

from pydantic import Field

from airquilt.core.limit_names import DEFAULT_LIMITS, LimitsName
from airquilt.services.requests import EACH_ONCE, Ask, During, Name, Quantity, Time


class Kept(Ask):
    as_is: bool = Field(default=False, description="Take a kept answer even if readings have changed since.")


class OfPeriod(During, Kept):
    """Statistics, rankings and the report are by default of the latest calendar year, and the rest of 30 days."""


class OfQuantity(OfPeriod):
    quantity: Quantity | None = Field(default=None, description="Default: the period's first pollutant.")


class OfQuantities(OfPeriod):
    quantities: Annotated[tuple[Quantity, ...], EACH_ONCE] = Field(
        default=(), alias="quantity", description="Default: all."
    )


class AtSites(Ask):
    sites: tuple[Name, ...] = Field(default=(), alias="site", description="Default: all.")


class SeriesRequest(AtSites, OfQuantity):
    pass


class ComparisonRequest(SeriesRequest):
    date: Time = Field(description="The first day after the change.")


class MeanMapRequest(OfQuantity):
    limits: LimitsName | None = Field(
        default=None, description="Whose daily limit the days are counted against."
    )
    limit: float | None = Field(
        default=None, description="A daily limit of your own, in the quantity's unit."
    )


class PatternsRequest(OfQuantities):
    method: Literal["hosvd", "mpca"] = "hosvd"


class AgainstLimits(OfQuantities):
    limits: LimitsName = DEFAULT_LIMITS


class Assessment(AgainstLimits):
    rural: Name | None = Field(default=None, description="The site that the heat island is measured against.")


class StatisticsRequest(AtSites, Assessment):
    first_only: bool = Field(default=False, description="Only the first quantity that has readings.")


class ReportRequest(Assessment):
    place: Name | None = Field(default=None, description="The city's name, for the title.")
