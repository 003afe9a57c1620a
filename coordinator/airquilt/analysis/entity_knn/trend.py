"""Long-term trends by data augmentation, free of the seasons."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airquilt.analysis.entity_knn.neighbours import Groups, group_numbers, lender_ids, nearest, static_space
from airquilt.analysis.entity_knn.regression import YEAR, pooled
from airquilt.analysis.entity_knn.series import Series, require_one_per_site
from airquilt.analysis.gaps import ratio
from airquilt.analysis.model import Sites

MIN_YEARS = 1.5  # Half a year can then be compared with the same months a year before.
TOO_SHORT = "the record is too short to tell a trend from the seasons"
BORROWED = f"{TOO_SHORT}, so this is the trend of similar sites"


class Trend(NamedTuple):
    """The change per year with the `neighbours` and without them. `note` says why either is NaN."""

    site: str
    per_year: float
    own_per_year: float
    years: float
    neighbours: list[str]
    note: str


def trends(series: Sequence[Series], sites: Sites, k: int = 10, *, groups: Groups = None) -> list[Trend]:
    """Each site's slope, from its own observations and those of `k` similar sites with long records.

    An observation is compared only with its own site in the same month of other years. So neither the
    seasons, nor a dirtier neighbour that joined later, pass for a trend. Covariates play no part.
    The slope is Σ y·d / Σ d², where d is an observation's year less the mean year of its site and month.
    The cost is linear in the observations, plus a neighbour search for each site.
    """
    require_one_per_site(series, sites)
    if not len(sites):
        return []
    years = np.array([(one.times[-1] - one.times[0]) / YEAR if len(one) else 0.0 for one in series])
    sums = np.array([_year_on_year(one) for one in series]) * (years >= MIN_YEARS)[:, None]
    long = sums[:, 1] > 0
    means = np.array([one.values.mean() if len(one) else np.nan for one in series])
    # The mean of a short record tells of its season more than of its site.
    space = static_space(sites, {"mean": np.where(years >= 0.9, means, np.nan)})
    links = nearest(space, k, group_numbers(sites, groups), long)
    together, alone = ratio(*pooled(sums, links).T), ratio(*sums.T)
    notes = np.where(long, "", np.where(np.isnan(together), TOO_SHORT, BORROWED))
    columns = together.tolist(), alone.tolist(), years.tolist(), lender_ids(links, sites), notes.tolist()
    return [Trend(*row) for row in zip(sites.ids, *columns, strict=True)]


def _year_on_year(series: Series) -> tuple[float, float]:
    """The numerator and denominator of the slope on the year, with an intercept for each calendar month."""
    year, month = np.divmod(series.times.astype("datetime64[M]").astype(np.int64), 12)
    centred = year - np.bincount(month, year)[month] / np.bincount(month)[month]
    return float(centred @ series.values), float(centred @ centred)
