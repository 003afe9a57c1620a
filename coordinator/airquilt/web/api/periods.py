"""The fields that name a period, which every request that takes one shares."""

from pydantic import Field

from airquilt.core.asked_period import FIRST_YEAR, LAST_YEAR, asked_period
from airquilt.core.periods import Period
from airquilt.services import requests
from airquilt.web.context import zone


class AnyPeriod(requests.Period):
    year: int | None = Field(
        default=None, ge=FIRST_YEAR, le=LAST_YEAR, description="A calendar year, in place of `from` and `to`."
    )

    def period(self) -> Period | None:
        """None if no field was given."""
        return asked_period(self.year, self.start, self.end, zone())
