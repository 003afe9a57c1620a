"""What the analysis cycle has found."""

from functools import partial
from typing import Annotated, TypeVar

import numpy as np
from flask import Response, jsonify
from pydantic import Field

from airquilt.analysis.model import NotEnoughData
from airquilt.formats.export import as_json
from airquilt.quality.verdicts import Finding, findings
from airquilt.services.history.faults import faults_of
from airquilt.services.history.requests import OfPeriod, PatternsRequest
from airquilt.services.history.unusual import patterns_of
from airquilt.services.maps.forecast_rows import ForecastRow, forecast_rows
from airquilt.services.maps.layers import AQI, load_forecasts
from airquilt.services.requests import Ask, Name, Quantities, Quantity
from airquilt.services.results import Patterns, Skill, SkillRow, TrendRow, Trends
from airquilt.store import results
from airquilt.store.settings import load_settings
from airquilt.web.api.answers import answer_to
from airquilt.web.api.jobs import Started, started
from airquilt.web.api.routes import Routes
from airquilt.web.context import store, streamed
from airquilt.web.jobs import work

Row = TypeVar("Row", SkillRow, TrendRow)

blueprint = Routes("analysis", __name__)


class Narrowing(Ask):
    site: Name | None = None
    quantity: Quantity | None = None

    def keep(self, rows: list[Row]) -> list[Row]:
        return [
            row
            for row in rows
            if self.site in (None, row["site"]) and self.quantity in (None, row["quantity"])
        ]


class Evaluation(Ask):
    quantities: Quantities = Field(default=[], description="Default: the most widely measured pollutant.")


@blueprint.get("/forecasts", role="viewer")
def list_forecasts(asked: Narrowing) -> Annotated[Response, list[ForecastRow]]:
    """Each site 1 to 24 hours ahead, with 90% intervals and the sites it borrowed from."""
    try:
        forecasts = load_forecasts(store())
    except NotEnoughData:
        return jsonify([])
    sites, quantities = ([name] if name else [] for name in (asked.site, asked.quantity))
    if forecasts.standard != load_settings(store()).standard:  # Its AQI means nothing on today's scale.
        forecasts.mean[:, np.array(forecasts.quantities) == AQI] = np.nan
    return streamed(as_json(forecast_rows(forecasts, sites, quantities)), "application/json")


@blueprint.get("/forecasts/skill", role="viewer")
def list_skill(asked: Narrowing) -> list[SkillRow]:
    """How recent forecasts fared against "same as now". A row with no site is for the network."""
    return asked.keep(found.rows if (found := results.load(store(), Skill)) else [])


@blueprint.get("/trends", role="viewer")
def list_trends(asked: Narrowing) -> list[TrendRow]:
    """Each site's long-term change per year."""
    return asked.keep(found.rows if (found := results.load(store(), Trends)) else [])


@blueprint.get("/faults", role="viewer")
def list_faults(asked: OfPeriod) -> list[Finding]:
    """The sensor faults and the unconfirmed episodes of the recent weeks or of a period, with their evidence."""
    return answer_to(faults_of, asked) if asked.period(store()) else findings(store())


@blueprint.get("/patterns", role="viewer")
def get_patterns(asked: PatternsRequest) -> Patterns:
    """The control chart from the hour `first` on, its `events` from the worst down, and the kinds of day and hour."""
    if asked.period(store()) or asked.quantities:
        return answer_to(patterns_of, asked)
    if not (found := results.load(store(), Patterns, asked.method)):
        raise NotEnoughData(results.waiting_for(store(), "patterns"))
    return found


@blueprint.post("/evaluations", role="editor")
def evaluate(asked: Evaluation) -> Started[work.Evaluated]:
    """Cross-validate every method on this network."""
    return started(
        "evaluate", partial(work.evaluate, quantities=asked.quantities), "Reading the recent weeks"
    )
