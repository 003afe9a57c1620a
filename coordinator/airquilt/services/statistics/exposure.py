"""Districts and places, ranked by the air that the period's mean map gives them."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np
import shapely
from msgspec import Struct
from msgspec.structs import asdict
from scipy.sparse import csr_array, vstack

from airquilt.analysis.exposure import Drawn, cell_shares, exposure, residents
from airquilt.analysis.kriging.simulation import DRAWS, error_draws
from airquilt.analysis.model import Estimate, Floats, NotEnoughData
from airquilt.analysis.statistics.figures import Verdict
from airquilt.core.areas import Area
from airquilt.core.basis import Basis
from airquilt.services.history.answers import Say
from airquilt.services.history.mean_map import COVERED, MeanMap, edge_of, map_of
from airquilt.services.history.requests import AgainstLimits
from airquilt.services.land_use import load_land_use, with_land_use
from airquilt.services.statistics.rows import StatisticRow, number
from airquilt.services.statistics.scope import Covered, Scope, scope_of
from airquilt.services.statistics.sites import no_readings
from airquilt.store import Store
from airquilt.store.areas import load_areas
from airquilt_agent.protocol.quantities import POLLUTANTS

LEAST_MAPPED = 0.5  # A district with less of its land near enough to a sensor is not ranked.
CITY = "All districts"


class Ranged(Struct):
    """With its 90% interval."""

    value: float
    low: float
    high: float


class AreaExposure(Struct):
    """`mapped` is the share of a district that is near enough to a sensor, and the figures are of that part.

    Rank 1 is the worst, among districts or among places. `people_over` live where the mean is above the annual
    limit, and `people_over_daily` where more days than a year allows were above the daily one.
    """

    name: str
    kind: Literal["district", "place", "city"]
    category: str
    population: float | None
    mapped: float
    mean: Ranged | None = None
    rank: Ranged | None = None
    days_over: Ranged | None = None
    people_over: Ranged | None = None
    people_over_rank: Ranged | None = None
    people_over_daily: Ranged | None = None
    unconfirmed: bool = False


class Ranking(Struct):
    """Limits are in `unit`, and a mean above `edge` exceeds the annual one once it is rounded.

    `is_annual` is whether the map covers enough of one year to be held against them.
    """

    quantity: str
    unit: str
    limit: float | None
    daily_limit: float | None
    edge: float | None
    days_allowed: int | None
    is_annual: bool
    rests_on: str
    areas: list[AreaExposure]


class Exposures(Covered):
    rankings: list[Ranking]
    notes: list[str]


def area_exposures(
    store: Store, asked: AgainstLimits, say: Say, areas: Sequence[Area] | None = None
) -> Exposures:
    """By default, it ranks the stored areas by each pollutant that can be mapped."""
    if not (areas := load_areas(store) if areas is None else areas):
        raise NotEnoughData("waiting for districts or places; add a file of them first")
    scope, rankings, notes = scope_of(store, asked, say), [], []
    pollutants = [name for name in scope.quantities if name in POLLUTANTS]
    for quantity in asked.quantities or pollutants or scope.quantities[:1]:
        try:
            found = map_of(store, scope.load(store, quantity, say), scope.limits, say)
            rankings.append(rank_areas(store, scope, areas, found))
        except NotEnoughData as lack:
            notes.append(f"No ranking by {quantity}: {lack}.")
    if not rankings and not notes:
        raise no_readings(scope, asked.quantities)
    ranked = {(area.kind, area.name) for each in rankings for area in each.areas if area.mean}
    if rankings and (away := sum((area.kind, area.name) not in ranked for area in areas)):
        notes.append(
            f"{away:,} of the {len(areas):,} districts and places are too far from the sensors to be ranked."
        )
    return Exposures(**asdict(scope.covered), rankings=rankings, notes=notes)


def rank_areas(store: Store, scope: Scope, areas: Sequence[Area], found: MeanMap) -> Ranking:
    """List each kind from the worst. The districts together make the city, if they have residents."""
    annual, daily = scope.limits.limit(found.quantity, "year"), scope.limits.for_days(found.quantity)
    allowed = None if daily is None else scope.limits.allowance(daily)
    shares, people = _shares(areas, found)
    errors, edge = _errors(store, found), edge_of(annual, scope.limits) if annual else np.inf
    means = exposure(shares, found.mean.bands, edge, errors)
    kinds = np.array([area.kind for area in areas] + ["city"] * (len(people) - len(areas)))
    known = means.mapped >= np.where(kinds == "city", 1e-9, LEAST_MAPPED)
    over = means.above.times(people * (1 if annual else np.nan))
    marked = shares @ np.isin(np.arange(len(found.grid)), found.unconfirmed_cells).astype(float) > 0

    def ranked(values: Drawn) -> Estimate:
        table = np.full((3, len(kinds)), np.nan)
        for kind in ("district", "place"):
            among = (kinds == kind) & known & np.isfinite(values.value)
            table[:, among] = values.ranks(among)
        return Estimate(*table)

    figures = {
        "mean": (means.mean.estimate, 2),
        "rank": (ranked(means.mean), 0),
        "people_over": (over.estimate, 0),
        "people_over_rank": (ranked(over), 0),
    }
    if found.days_over and allowed is not None:
        days = exposure(shares, found.days_over.bands, allowed, errors)
        figures["days_over"] = days.mean.estimate, 0
        figures["people_over_daily"] = days.above.times(people).estimate, 0
    rows = [
        AreaExposure(
            name=areas[at].name if at < len(areas) else CITY,
            kind=kinds[at].item(),
            category=areas[at].category if at < len(areas) else "",
            population=number(people[at]),
            mapped=round(float(means.mapped[at]), 3),
            unconfirmed=bool(marked[at]),
            **{name: _ranged(bands, at, digits) for name, (bands, digits) in figures.items() if known[at]},
        )
        for at in range(len(people))
    ]
    reference_c = scope.limits.reference_c
    return Ranking(
        found.quantity,
        found.unit,
        limit=number(annual.micrograms(reference_c)) if annual else None,
        daily_limit=number(daily.micrograms(reference_c)) if daily else None,
        edge=number(edge),
        days_allowed=allowed,
        is_annual=scope.span.is_a_year
        and found.hours >= scope.limits.capture * (scope.span.stop - scope.span.first),
        rests_on="indicative uncorrected" if found.basis == Basis.UNCORRECTED.word else "indicative",
        areas=sorted(rows, key=lambda row: (row.kind, row.rank.value if row.rank else np.inf)),
    )


def _errors(store: Store, found: MeanMap) -> Floats:
    """Draw how the map's cells err together, as (draw, cell). Only sites with a long record count as known."""
    values, errors = found.mean.bands.mean, np.zeros((DRAWS, len(found.grid)))
    mapped = np.flatnonzero(np.isfinite(values))
    sites = [(s.lat, s.lon, s.capture) for s in found.sites if not s.indoor and s.lat is not None]
    lat, lon, capture = np.array(sites, np.float64).T
    cells = found.grid.cells_at(lat, lon)
    capture *= np.isin(cells, mapped)
    if len(measured := np.flatnonzero(np.isin(mapped, cells[capture >= COVERED * capture.max()]))):
        places = with_land_use(found.grid.cells().select(mapped), load_land_use(store))
        errors[:, mapped] = error_draws(places, values[mapped], measured)
    return errors


def _shares(areas: Sequence[Area], found: MeanMap) -> tuple["csr_array[np.float64]", Floats]:
    """Return each area's weight in each cell, and its people. A place takes the value of its cell."""
    grid, people = found.grid, np.array([np.nan if a.population is None else a.population for a in areas])
    districts, places = (
        [at for at, a in enumerate(areas) if a.kind == kind] for kind in ("district", "place")
    )
    outlines = [areas[at] for at in districts]
    lon, lat = shapely.get_coordinates([areas[at].geometry for at in places]).T
    cells = grid.cells_at(lat, lon)
    held = csr_array(
        (1.0 * (cells >= 0), (np.arange(len(cells)), cells.clip(0))), shape=(len(cells), len(grid))
    )
    land = cell_shares(outlines, grid) if districts else csr_array((0, len(grid)))
    shares = csr_array(vstack([land, held]))[np.argsort(districts + places)]
    if districts and (total := (counted := residents(outlines)).sum()):
        city = csr_array(np.asarray(counted @ land)[None] / total)
        return csr_array(vstack([shares, city])), np.append(people, total)
    return shares, people


def _ranged(bands: Estimate, at: int, decimals: int) -> Ranged | None:
    if not np.isfinite([band[at] for band in bands]).all():
        return None
    return Ranged(*(round(float(band[at]), decimals or None) for band in bands))


def verdict_on(figure: Ranged, limit: float, is_annual: bool) -> Verdict:
    """A map's estimate gets a verdict only where its whole interval lies on one side."""
    if not is_annual or figure.low <= limit < figure.high:
        return Verdict.TOO_LITTLE_DATA
    return Verdict.EXCEEDED if figure.low > limit else Verdict.MET


def exposure_rows(ranking: Ranking) -> Iterator[StatisticRow]:
    """Yield the same figures in the shape of a site's."""
    figures = {  # Each has a unit, a threshold, a limit, and the edge above which that is exceeded.
        "mean": (ranking.unit, None, ranking.limit, ranking.edge),
        "rank": ("", None, None, None),
        "days_over": ("days", ranking.daily_limit, ranking.days_allowed, ranking.days_allowed),
        "people_over": ("people", ranking.limit, None, None),
        "people_over_rank": ("", None, None, None),
        "people_over_daily": ("people", ranking.daily_limit, None, None),
    }
    note = "estimated from the map" + ("" if ranking.is_annual else ", and not for a full year")
    for area in ranking.areas:
        row = partial(StatisticRow, area.name, ranking.quantity, kind=area.kind)
        yield row("mapped", number(100 * area.mapped), unit="%")
        if area.population is not None:
            yield row("population", area.population, unit="people")
        rests_on = ranking.rests_on + " unconfirmed" * area.unconfirmed
        for statistic, (unit, threshold, limit, edge) in figures.items():
            if figure := getattr(area, statistic):
                verdict = "" if edge is None else verdict_on(figure, edge, ranking.is_annual).words
                yield row(
                    statistic,
                    figure.value,
                    limit,
                    verdict,
                    unit,
                    threshold,
                    figure.low,
                    figure.high,
                    rests_on,
                    note,
                )
