"""What any period was like."""

from airquilt.services.history.comparison import Comparison, compare_periods
from airquilt.services.history.requests import ComparisonRequest, SeriesRequest
from airquilt.services.history.summary import Summary, summarise
from airquilt.web.api.answers import answer_to
from airquilt.web.api.routes import Routes

blueprint = Routes("history", __name__)


@blueprint.get("/history", role="viewer")
def get_history(asked: SeriesRequest) -> Summary:
    """A period's cycles, calendar, worst episodes and pollution rose, and each site's mean. Default: 30 days."""
    return answer_to(summarise, asked)


@blueprint.get("/history/change", role="viewer")
def get_change(asked: ComparisonRequest) -> Comparison:
    """Before against after a date at some sites, with the others as the control. Default: 90 days each side."""
    return answer_to(compare_periods, asked)
