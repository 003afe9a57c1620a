"""What the report says of districts and places."""

from collections.abc import Iterator, Sequence

from airquilt.core.areas import Area
from airquilt.formats.report import Cell, Drawing, Finding, Listing, Section, charts
from airquilt.formats.report.charts import Mark
from airquilt.formats.report.maps import Basemap
from airquilt.formats.wording import capital, figure, level, unit_of
from airquilt.services.report import drawings
from airquilt.services.report.subject import Subject, share_of_sites
from airquilt.services.statistics.exposure import AreaExposure, Ranged, Ranking, verdict_on

TITLE = "Districts and places"
MOST_ROWS = 40
PLAIN_PLURALS = ("school", "hospital", "kindergarten", "playground")


def _ranked(ranking: Ranking, kind: str) -> list[tuple[AreaExposure, Ranged]]:
    return [(area, area.mean) for area in ranking.areas if area.kind == kind and area.mean]


def _people(number: float) -> str:
    """Three figures are more than the map is good for."""
    return f"{float(f'{number:.3g}'):,.0f}"


def _range(over: Ranged) -> str:
    low, high = _people(over.low), _people(over.high)
    return "" if low == high else f" The map's 90% interval runs from {low} to {high}."


def people_findings(subject: Subject, ranking: Ranking) -> Iterator[Finding]:
    limits = subject.scope.limits
    if len(districts := _ranked(ranking, "district")) > 1:
        (worst, high), (best, low) = districts[0], districts[-1]
        highest, lowest = (subject.mapped_amount(each.value) for each in (high, low))
        if worst.rank and worst.rank.high == len(districts):
            yield Finding(
                f"The estimated {subject.name} was highest in {worst.name}, but the order of districts is uncertain.",
                f"The estimates ran from {lowest} in {best.name} to {highest}, which may be chance.",
            )
        else:
            rivals = sum(area.rank is not None and area.rank.low == 1 for area, _ in districts[1:])
            yield Finding(
                f"{worst.name} had the highest estimated {subject.name} of {len(districts):,} districts.",
                f"Its mean was {highest}, against {lowest} in {best.name}, the cleanest."
                + f" Within the map's uncertainty, {rivals:,} of the others could be the highest."
                * bool(rivals),
            )
    for city, _ in _ranked(ranking, "city"):
        if (annual := subject.annual) and city.people_over and city.population:
            counted, away = city.population * city.mapped, city.population * (1 - city.mapped)
            yield Finding(
                f"About {_people(city.people_over.value)} people lived where {subject.name} was above "
                f"the yearly {limits.short_title} {limits.noun} of {level(annual.level, annual.unit)}.",
                f"That is {city.people_over.value / counted:.0%} of the residents whom the map covers."
                + _range(city.people_over)
                + f" Another {_people(away)} live too far from a sensor to be counted." * (city.mapped < 0.99)
                + " The readings do not cover a full year, so this is only a guide."
                * (not ranking.is_annual),
            )
    if places := _ranked(ranking, "place"):
        (worst, mean), categories = places[0], {place.category for place, _ in places}
        what = f"{worst.category}s" if len(categories) == 1 and worst.category in PLAIN_PLURALS else "places"
        above = sum(ranking.edge is not None and each.value > ranking.edge for _, each in places)
        yield Finding(
            f"Of the {what} that were assessed, {worst.name} had the highest estimated {subject.name}.",
            f"Its mean was {subject.mapped_amount(mean.value)}."
            + f" The estimate was above the yearly {limits.noun} at {share_of_sites(above, len(places), 'place')}."
            * (ranking.edge is not None and ranking.is_annual),
        )


def _between(ranged: Ranged | None, factor: float = 1) -> Cell:
    if ranged is None:
        return Cell("–")
    value, low, high = (figure(factor * each) for each in (ranged.value, ranged.low, ranged.high))
    return Cell(value, aside="" if low == high else f"({low}–{high})")


def _listing(subject: Subject, ranking: Ranking, kind: str) -> Iterator[Listing]:
    if not (ranked := _ranked(ranking, kind)):
        return
    columns: dict[str, list[str | Cell]] = {
        capital(kind): [area.name + " †" * area.unconfirmed for area, _ in ranked],
        "Rank": [_between(area.rank) for area, _ in ranked],
        f"Mean, {unit_of(subject.unit)}": [
            _between(mean, subject.factor)._replace(
                tone=verdict_on(mean, ranking.edge, ranking.is_annual).words if ranking.edge else ""
            )
            for _, mean in ranked
        ],
    }
    if ranking.daily_limit:
        columns[f"Days above {ranking.daily_limit * subject.factor:.4g}"] = [
            _between(area.days_over) for area, _ in ranked
        ]
    if any(area.population for area, _ in ranked):
        columns["People"] = [
            "–" if area.population is None else _people(area.population) for area, _ in ranked
        ]
        if ranking.limit:
            columns["People above the yearly " + subject.scope.limits.noun] = [
                _between(area.people_over and _rounded(area.people_over)) for area, _ in ranked
            ]
    unranked = sum(area.kind == kind for area in ranking.areas) - len(ranked)
    note = (
        "Brackets hold the 90% interval. A mean is marked ▲ or ✓ only where all of it lies on one side of "
        "the yearly level."
        + " † Some readings near it are unconfirmed." * any(area.unconfirmed for area, _ in ranked)
        + f" These are the highest {MOST_ROWS} of {len(ranked):,}." * (len(ranked) > MOST_ROWS)
        + f" Too far from any sensor to be ranked: {unranked:,}." * bool(unranked)
    )
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    yield Listing(f"{capital(subject.name)} by {kind}", [*columns], rows[:MOST_ROWS], note)


def _rounded(people: Ranged) -> Ranged:
    return Ranged(*(round(float(f"{each:.3g}")) for each in (people.value, people.low, people.high)))


def _chart(subject: Subject, ranking: Ranking) -> Iterator[Drawing]:
    marks = [
        Mark(area.name, *(subject.factor * each for each in (mean.value, mean.low, mean.high)))
        for area, mean in _ranked(ranking, "district")
    ]
    if len(marks) > 1:
        (shown, note), limit = drawings.shortlist(marks), subject.threshold(subject.annual)
        chart = charts.ranking(shown, unit_of(subject.unit), limit, "half", from_zero=True)
        title = f"{capital(subject.name)} in each district"
        yield Drawing(title, chart, f"Estimates, with 90% intervals.{note}", "half")


def people_section(
    rankings: Sequence[tuple[Subject, Ranking]], basemap: Basemap, areas: Sequence[Area]
) -> Section:
    """The first ranking is of the pollutant that matters most."""
    return Section(
        TITLE,
        [" ".join(finding) for each in rankings for finding in people_findings(*each)],
        [
            *(chart for each in rankings for chart in _chart(*each)),
            *drawings.area_map(rankings[0][0], basemap, [area for area in areas if area.kind == "place"]),
        ],
        [table for kind in ("district", "place") for each in rankings for table in _listing(*each, kind)],
        about="These figures are estimated from the map, with each district's residents spread evenly over it. "
        "Their intervals leave out any error that all the sensors share.",
    )
