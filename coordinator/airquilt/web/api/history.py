"""What any period was like."""

from typing import Annotated

from flask import Response, request
from pydantic import Field

from airquilt.core.times import parse_time
from airquilt.services.history.comparison import Comparison, ComparisonRequest, compare_periods
from airquilt.services.history.summary import Summary, SummaryRequest, summarise
from airquilt.services.requests import Name, Quantity, Time
from airquilt.web.api.answers import Kept, answered
from airquilt.web.api.periods import AnyPeriod
from airquilt.web.api.responses import with_times
from airquilt.web.api.routes import Routes
from airquilt.web.context import zone

blueprint = Routes("history", __name__)


class AtSites(AnyPeriod, Kept):
    quantity: Quantity | None = Field(default=None, description="Default: the period's first pollutant.")
    site: Name | None = Field(default=None, description="A site or a node. May be repeated.")

    def sites(self) -> tuple[str, ...]:
        return tuple(sorted({*request.args.getlist("site")}))


class AroundDate(AtSites):
    date: Time = Field(description="The first day after the change.")


@blueprint.get("/history", role="viewer")
def get_history(asked: AtSites) -> Annotated[Response, Summary]:
    """A period's cycles, calendar, worst episodes and pollution rose, and each site's mean. Default: 30 days."""
    wanted = SummaryRequest(asked.period(), asked.quantity or None, asked.sites())
    return with_times(answered(summarise, wanted, as_is=asked.as_is))


@blueprint.get("/history/change", role="viewer")
def get_change(asked: AroundDate) -> Annotated[Response, Comparison]:
    """Before against after a date at some sites, with the others as the control. Default: 90 days each side."""
    wanted = ComparisonRequest(
        parse_time(asked.date, zone()), asked.sites(), asked.period(), asked.quantity or None
    )
    return with_times(answered(compare_periods, wanted, as_is=asked.as_is))
