"""Whether it is getting better: the year beside the one before, at the sites that have both."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.statistics.figures import capture, mean_of
from airquilt.formats.wording import capital, count
from airquilt.services.history.answers import Say
from airquilt.services.report.subject import Subject
from airquilt.services.statistics.measured import load_measured
from airquilt.services.statistics.scope import earlier_years
from airquilt.store import Store

LEAST_CAPTURE = 75
SAME_WITHIN = 0.02
WEATHER = "Weather alone moves such means from year to year, so one year's change is not a trend."


class YearOnYear(NamedTuple):
    brief: str
    sentence: str


def year_on_year(store: Store, subject: Subject, say: Say) -> YearOnYear | None:
    scope = subject.scope
    if scope.span.year is None or not (years := earlier_years(store, scope, 1, say)):
        return None
    earlier = load_measured(store, years[0], subject.quantity, scope.limits).aligned(subject.sites).record
    now, captures = (
        np.array([known.get(site, np.nan) for site in subject.sites.ids])
        for known in map(subject.values, ("mean", "capture"))
    )
    both = np.minimum(captures, capture(earlier).value) >= LEAST_CAPTURE
    if not both.any() or (before := float(mean_of(earlier)[both].mean())) <= 0:
        return None
    change = (after := float(now[both].mean())) / before - 1
    moved = f"{'rose' if change > 0 else 'fell'} by {abs(change):.0%}"
    brief = f"{subject.name} {'hardly changed' if abs(change) < SAME_WITHIN else moved}"
    return YearOnYear(
        brief,
        f"{capital(brief)} since {scope.span.year - 1}, from {subject.amount(before)} to {subject.amount(after)}, "
        f"at the {count(both.sum(), 'site')} that measured most of both years.",
    )
