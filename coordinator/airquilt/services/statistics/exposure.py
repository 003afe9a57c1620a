"""Districts and places, ranked by the air that the period's mean map gives them."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import shapely
from msgspec import Struct
from msgspec.structs import asdict
from scipy.sparse import csr_array, vstack

from airquilt.analysis.exposure import Drawn, cell_shares, exposure, residents
from airquilt.analysis.kriging.simulation import DRAWS, error_draws
from airquilt.analysis.limits import Limit
from airquilt.analysis.model import Estimate, Floats, NotEnoughData
from airquilt.analysis.statistics.figures import Verdict
from airquilt.core.areas import Area
from airquilt.core.limit_names import DEFAULT_LIMITS, LimitsName
from airquilt.core.periods import Period
from airquilt.services.history.answers import Say
from airquilt.services.history.mean_map import COVERED, CellValues, MeanMap, MeanMapRequest, mean_map
from airquilt.services.land_use import load_land_use, with_land_use
from airquilt.services.statistics.measured import load_measured
from airquilt.services.statistics.rows import StatisticRow, number
from airquilt.services.statistics.scope import Covered, Scope, scope_of
from airquilt.services.statistics.sites import no_readings
from airquilt.store import Store
from airquilt.store.areas import load_areas
from airquilt_agent.protocol.quantities import POLLUTANTS, Label, conversion

LEAST_MAPPED = 0.5  # A district with less of its land near enough to a sensor is not ranked.
CITY = "All districts"


class ExposureRequest(Struct, frozen=True):
    """By default, the latest calendar year of each pollutant that can be mapped, for the stored areas."""

    period: Period | None = None
    limits: LimitsName = DEFAULT_LIMITS
    quantities: tuple[str, ...] = ()
    areas: tuple[Area, ...] | None = None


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


def area_exposures(store: Store, request: ExposureRequest, say: Say) -> Exposures:
    areas = load_areas(store) if request.areas is None else request.areas
    if not areas:
        raise NotEnoughData("waiting for districts or places; add a file of them first")
    scope = scope_of(store, request.period, request.limits, say)
    rankings, notes = [], []
    for quantity in (
        request.quantities
        or [name for name in scope.quantities if name in POLLUTANTS]
        or scope.quantities[:1]
    ):
        try:
            rankings.append(rank_areas(store, scope, areas, period_mean_map(store, scope, quantity, say)))
        except NotEnoughData as lack:
            notes.append(f"No ranking by {quantity}: {lack}.")
    if not rankings and not notes:
        raise no_readings(scope, request.quantities)
    if rankings and (
        away := sum(all(r.areas[at].mean is None for r in rankings) for at in range(len(areas)))
    ):
        notes.append(
            f"{away:,} of the {len(areas):,} districts and places are too far from the sensors to be ranked."
        )
    for ranking in rankings:
        ranking.areas.sort(key=worst_first)
    return Exposures(**asdict(scope.covered), rankings=rankings, notes=notes)


def worst_first(area: AreaExposure) -> tuple[str, float]:
    return area.kind, area.rank.value if area.rank else np.inf


def _edge(scope: Scope, limit: Limit | None) -> float:
    """The level above which `limit` is exceeded, after its rounding, in the unit of maps."""
    if limit is None:
        return np.inf
    return limit.edge * conversion(Label(limit.quantity, limit.unit), scope.limits.reference_c)[0]


def period_mean_map(store: Store, scope: Scope, quantity: str, say: Say) -> MeanMap:
    return mean_map(store, MeanMapRequest(scope.span.period, quantity, scope.limits.name), say)


def rank_areas(store: Store, scope: Scope, areas: Sequence[Area], found: MeanMap) -> Ranking:
    """In the order of `areas`, and then the districts together, if they have residents."""
    annual, daily = scope.limits.limit(found.quantity, "year"), scope.limits.for_days(found.quantity)
    allowed = None if daily is None else scope.limits.allowance(daily)
    shares, people = _shares(areas, found)
    errors = _errors(store, found)
    means = exposure(shares, _bands(found.mean), _edge(scope, annual), errors)
    days = (
        exposure(shares, _bands(found.days_over), allowed, errors)
        if found.days_over and allowed is not None
        else None
    )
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
    }
    figures["people_over_rank"] = ranked(over), 0
    if days:
        figures |= {
            "days_over": (days.mean.estimate, 0),
            "people_over_daily": (days.above.times(people).estimate, 0),
        }
    measured = load_measured(store, scope.span, found.quantity, scope.limits)
    reference_c = scope.limits.reference_c
    return Ranking(
        found.quantity,
        found.unit,
        limit=number(annual.micrograms(reference_c)) if annual else None,
        daily_limit=number(daily.micrograms(reference_c)) if daily else None,
        edge=number(_edge(scope, annual)),
        days_allowed=allowed,
        is_annual=scope.span.is_a_year
        and found.hours >= scope.limits.capture * (scope.span.stop - scope.span.first),
        rests_on="indicative uncorrected" if measured.uncorrected.any() else "indicative",
        areas=[
            AreaExposure(
                name=areas[at].name if at < len(areas) else CITY,
                kind=kinds[at].item(),
                category=areas[at].category if at < len(areas) else "",
                population=number(people[at]),
                mapped=round(float(means.mapped[at]), 3),
                unconfirmed=bool(marked[at]),
                **{
                    name: _ranged(bands, at, decimals)
                    for name, (bands, decimals) in figures.items()
                    if known[at]
                },
            )
            for at in range(len(people))
        ],
    )


def _errors(store: Store, found: MeanMap) -> Floats:
    """How the map's cells err together, as (draw, cell). Only sites with a long record count as known."""
    values, errors = _bands(found.mean).mean, np.zeros((DRAWS, len(found.grid)))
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
    """Each area's weight in each cell, and its people. A place takes the value of its cell."""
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
        return csr_array(vstack([shares, csr_array(np.asarray(counted @ land)[None] / total)])), np.append(
            people, total
        )
    return shares, people


def _bands(cells: CellValues) -> Estimate:
    return Estimate(*(np.array(band, np.float64) for band in (cells.value, cells.low, cells.high)))


def _ranged(bands: Estimate, at: int, decimals: int) -> Ranged | None:
    if not np.isfinite([band[at] for band in bands]).all():
        return None
    return Ranged(*(round(float(band[at]), decimals or None) for band in bands))


def verdict_on(figure: Ranged, limit: float, is_annual: bool) -> Verdict:
    """A map's estimate gets a verdict only where its whole interval lies on one side."""
    if not is_annual or figure.low <= limit < figure.high:
        return Verdict.TOO_LITTLE_DATA
    return Verdict.EXCEEDED if figure.low > limit else Verdict.MET


def exposure_rows(found: Exposures) -> Iterator[StatisticRow]:
    """The same figures in the shape of a site's."""
    for ranking in found.rankings:
        units = {
            "mean": ranking.unit,
            "days_over": "days",
            "people_over": "people",
            "people_over_daily": "people",
        }
        limits = {"mean": ranking.edge, "days_over": ranking.days_allowed}
        shown = {"mean": ranking.limit, "days_over": ranking.days_allowed}
        thresholds = {"people_over": ranking.limit} | dict.fromkeys(
            ("days_over", "people_over_daily"), ranking.daily_limit
        )
        for area in ranking.areas:
            name, quantity, kind = area.name, ranking.quantity, area.kind
            rests_on = ranking.rests_on + " unconfirmed" * area.unconfirmed
            yield StatisticRow(name, quantity, "mapped", number(100 * area.mapped), unit="%", kind=kind)
            if area.population is not None:
                yield StatisticRow(name, quantity, "population", area.population, unit="people", kind=kind)
            for statistic in (
                "mean",
                "rank",
                "days_over",
                "people_over",
                "people_over_rank",
                "people_over_daily",
            ):
                if figure := getattr(area, statistic):
                    limit = limits.get(statistic)
                    verdict = Verdict.NONE if limit is None else verdict_on(figure, limit, ranking.is_annual)
                    yield StatisticRow(
                        name,
                        quantity,
                        statistic,
                        figure.value,
                        shown.get(statistic),
                        verdict.words,
                        units.get(statistic, ""),
                        thresholds.get(statistic),
                        figure.low,
                        figure.high,
                        rests_on,
                        "estimated from the map" + ("" if ranking.is_annual else ", and not for a full year"),
                        kind,
                    )
