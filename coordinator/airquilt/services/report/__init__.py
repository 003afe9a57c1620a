"""A period's report, for people who did not run the network. See docs/report.md."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from msgspec import Struct
from shapely.geometry import shape

from airquilt.analysis.landuse import LandUse
from airquilt.analysis.model import NotEnoughData
from airquilt.core.areas import Area
from airquilt.formats.report import Document, Finding, Listing, Section, render
from airquilt.formats.report.maps import Basemap
from airquilt.formats.wording import capital, count, listed
from airquilt.services.feeds.listing import credits
from airquilt.services.history.answers import Say
from airquilt.services.history.mean_map import map_of
from airquilt.services.history.requests import ReportRequest
from airquilt.services.history.summary import summary_of
from airquilt.services.land_use import load_land_use
from airquilt.services.report import air, change, closing, people, surroundings
from airquilt.services.report.subject import Subject
from airquilt.services.statistics.exposure import rank_areas
from airquilt.services.statistics.scope import Scope, long_date, scope_of
from airquilt.services.statistics.sites import assess, no_readings
from airquilt.store import Store
from airquilt.store.areas import load_areas
from airquilt_agent.protocol.version import __version__

ALWAYS_IN_FULL = ("pm25", "pm10", "no2", "o3")  # The others get drawings only where they broke a limit.
FEWEST_TO_MAP = 3
RANKED_POLLUTANTS = 2
STREET_POINTS = 6000
UNRANKED = "The districts and places are not in the report, since no pollutant's map covers them."
WHOLE = 0.9  # Readings on fewer of the period's days than this are mentioned on the first page.


class Report(Struct):
    file_name: str
    html: str
    notes: list[str]


def write_report(store: Store, asked: ReportRequest, say: Say, areas: Sequence[Area] | None = None) -> Report:
    """`areas` take the place of the stored ones."""
    scope, land_use = scope_of(store, asked, say), load_land_use(store)
    areas = load_areas(store) if areas is None else areas
    subjects, basemap = _subjects(store, scope, asked, say), _basemap(areas, land_use)
    findings, sections = _air(store, [s for s in subjects if s.is_air], areas, basemap, say)
    for subject in subjects:
        if not subject.is_air:
            found, section = surroundings.PARTS.get(subject.quantity, surroundings.other_part)(subject)
            findings, sections = findings + found, [*sections, section]
    sources = [f"{credit['text']} ({credit['link']})" for credit in credits(store)]
    sources += [land_use.credit] if land_use else []
    say("Writing the report.")
    document = Document(
        title=_title(scope, subjects, asked.place),
        subtitle=_subtitle(scope, subjects),
        findings=findings or [Finding(sections[0].paragraphs[0])],
        caution=closing.caution(subjects),
        overview=_overview(scope, subjects),
        sections=[
            *sections,
            closing.quality_section(subjects),
            closing.methods_section(scope, subjects, sources),
            closing.sites_section(subjects),
        ],
        footer=f"Made with airquilt {__version__} from the network's own readings.",
    )
    name = scope.span.year or "-to-".join(map(str, scope.span.dates))
    unranked = bool(areas) and all(section.title != people.TITLE for section in sections)
    return Report(f"airquilt-report-{name}.html", render(document), [UNRANKED] * unranked)


def _in_full(subject: Subject) -> bool:
    return subject.quantity in ALWAYS_IN_FULL or bool(subject.exceeded)


def _subjects(store: Store, scope: Scope, asked: ReportRequest, say: Say) -> list[Subject]:
    subjects = []
    for assessed in assess(store, scope, asked, say):
        if not (subject := Subject(scope, assessed)).hours:
            continue
        subjects.append(subject)
        with suppress(NotEnoughData):
            loaded = scope.load(store, subject.quantity, say)
            subject.summary = summary_of(store, loaded)
            if subject.is_air and _in_full(subject) and subject.sites.located.sum() >= FEWEST_TO_MAP:
                subject.map = map_of(store, loaded, scope.limits, say)
            del loaded  # A large network's year must not stay in memory beside the next quantity's.
    if not subjects:
        raise no_readings(scope, asked.quantities, " from outdoor sites")
    return subjects


def _basemap(areas: Sequence[Area], land_use: LandUse | None) -> Basemap:
    streets = land_use.streets_geojson(max_points=STREET_POINTS)["features"] if land_use else []
    districts = [(area.name, area.geometry) for area in areas if area.kind == "district"]
    return Basemap(districts, [shape(street["geometry"]) for street in streets])


def _air(
    store: Store, pollutants: list[Subject], areas: Sequence[Area], basemap: Basemap, say: Say
) -> tuple[list[Finding], list[Section]]:
    """The pollutants that broke a limit lead."""
    pollutants = sorted(pollutants, key=lambda subject: not subject.exceeded)
    changes = {
        each.quantity: found for each in pollutants if (found := change.year_on_year(store, each, say))
    }
    rankings = [(s, rank_areas(store, s.scope, areas, s.map)) for s in pollutants if areas and s.map]
    rankings = [each for each in rankings if any(area.mean for area in each[1].areas)][:RANKED_POLLUTANTS]
    findings = [*air.pollutant_findings(pollutants), *air.health_finding(pollutants)]
    if briefs := [changes[s.quantity].brief for s in pollutants if s.quantity in changes and _in_full(s)]:
        claim = f"Compared with {pollutants[0].scope.span.dates[0].year - 1}, {listed(briefs)}."
        findings.append(Finding(claim, change.WEATHER))
    if rankings:
        findings += people.people_findings(*rankings[0])
    if pollutants:
        findings += air.episode_finding(pollutants[0])
    sentences = {quantity: each.sentence for quantity, each in changes.items()}
    sections = [
        air.pollutant_section(s, basemap, sentences.get(s.quantity, ""), in_full=_in_full(s))
        for s in pollutants
    ]
    return findings, sections + ([people.people_section(rankings, basemap, areas)] if rankings else [])


def _title(scope: Scope, subjects: Sequence[Subject], place: str | None) -> str:
    topics = [
        "air quality" if s.is_air else "heat" if s.quantity == "temperature" else s.name for s in subjects
    ]
    where, joint = f" in {place}" if place else "", " in" if scope.span.year and not place else ","
    return f"{capital(listed([*dict.fromkeys(topics)]))}{where}{joint} {scope.covered.period}"


def _subtitle(scope: Scope, subjects: Sequence[Subject]) -> str:
    sites = {name for subject in subjects for name in subject.sites.ids}
    words = f"What the network measured at {count(len(sites), 'site')}"
    words += f", held against {scope.limits.title}." if any(s.is_air for s in subjects) else "."
    read = np.any([subject.has_readings for subject in subjects], axis=0)
    if read.mean() < WHOLE:
        first, last = map(long_date, subjects[0].days[read][[0, -1]].tolist())
        words += (
            f" There are readings on only {read.sum():,} of the {len(read):,} days, from {first} to {last}."
        )
    return words


def _overview(scope: Scope, subjects: Sequence[Subject]) -> Listing | None:
    rows = [
        row
        for subject in subjects
        for row in (*air.overview_rows(subject), *surroundings.noise_overview(subject))
    ]
    noun = scope.limits.noun
    headings = ["", capital(noun), "Exceeded", "Met", "Too little data"]
    return Listing(f"How many sites exceeded each {noun}", headings, rows, text_columns=2) if rows else None
