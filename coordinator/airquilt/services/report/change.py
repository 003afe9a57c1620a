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
    subject: Subject
    year_before: int
    sites: int
    before: float
    now: float

    @property
    def brief(self) -> str:
        change = self.now / self.before - 1
        moved = (
            "hardly changed"
            if abs(change) < SAME_WITHIN
            else f"{'rose' if change > 0 else 'fell'} by {abs(change):.0%}"
        )
        return f"{self.subject.name} {moved}"

    @property
    def sentence(self) -> str:
        before, now = map(self.subject.amount, (self.before, self.now))
        return (
            f"{capital(self.brief)} since {self.year_before}, from {before} to {now}, "
            f"at the {count(self.sites, 'site')} that measured most of both years."
        )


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
    return YearOnYear(subject, scope.span.year - 1, int(both.sum()), before, float(now[both].mean()))
