"""Whether enough of a year was measured, by each rule."""

import numpy as np

from airquilt.analysis.gaps import ratio
from airquilt.analysis.limits.rules import SLACK, Completeness
from airquilt.analysis.model import Bools, Floats, Ints

SUMMER = range(3, 9)  # April to September.
WINTER_CAPTURE, SUMMER_MONTHS = 0.75, 5
US_OZONE_SEASON = range(2, 10)  # Each state has its own. March to October is the most common.
US_OZONE_MEAN_CAPTURE = 0.9  # Over three years.


def completeness(valid: Floats, months: Ints, rule: Completeness, needed: float) -> tuple[Bools, Floats]:
    """From the valid share of each (site, day) of a year: whether it is complete, and its capture."""
    of_month = months[:, None] == np.arange(12)
    totals, days = valid @ of_month, of_month.sum(axis=0)

    def share(*among: int) -> Floats:
        return ratio(totals[:, among].sum(axis=1), days[[*among]].sum()) + SLACK

    capture = share(*(US_OZONE_SEASON if rule == "ozone season" else range(12)))
    match rule:
        case "year" | "ozone season":
            complete = capture >= needed
        case "quarters":
            complete = (
                np.min([share(*range(first, first + 3)) for first in range(0, 12, 3)], axis=0) >= needed
            )
        case "summer and winter":
            complete = (share(*SUMMER) >= needed) & (share(*{*range(12)} - {*SUMMER}) >= WINTER_CAPTURE)
            complete &= np.sum([share(month) >= needed for month in SUMMER], axis=0) >= SUMMER_MONTHS
    return complete, np.where(totals.any(axis=1), capture, 0)
