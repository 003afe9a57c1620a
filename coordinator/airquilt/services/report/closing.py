"""The report's last parts: how far the data can be trusted, the methods, and each site's figures."""

from collections.abc import Sequence
from statistics import median

from airquilt.analysis.statistics.air import judged_statistic
from airquilt.formats.report import Cell, Listing, Section
from airquilt.formats.wording import capital, count, figure, listed, unit_of
from airquilt.services.report.subject import Subject
from airquilt.services.statistics.rows import WITHOUT_UNCONFIRMED, StatisticRow
from airquilt.services.statistics.scope import Scope
from airquilt_agent.protocol.quantities import POLLUTANTS

MOST_SITES = 150
TITLES = {
    "capture": "Hours measured",
    "mean": "Mean",
    "estimated_mean": "Estimated mean",
    "peak_season": "Peak season",
    "days_over": "Days above",
    "days_over_8h": "Days with 8 hours above",
    "periods_over": "8-hour periods above",
    "hours_over": "Hours above",
    "max": "Highest hour",
    "lden": "Lden",
    "lnight": "Lnight",
    "tropical_nights": "Tropical nights",
    "heat_index_max": "Highest heat index",
    "heat_island": "Warmer at night by",
    "night_median": "Median after dark",
}
OTHER_COLUMNS = {
    "noise": ["mean", "lden", "lnight"],
    "temperature": ["mean", "tropical_nights", "heat_index_max", "heat_island"],
    "light": ["night_median"],
}
RULES = {
    "who-2021": (
        "WHO's guidelines are advice on health, and not law. WHO sets no rule for "
        "gaps, so a site needs 75% of the year to be said to meet one. Its daily levels "
        "are 99th percentiles, which allows three days a year above them."
    ),
    "eu-2008": (
        "An hour counts if 45 minutes of it were measured, and a site needs 90% of "
        "the year to be said to meet a limit. Values are rounded to whole numbers "
        "before they are compared. Ozone has a target value, which is averaged over "
        "up to three years."
    ),
    "eu-2030": (
        "These limits bind from 2030. An hour counts if 45 minutes of it were measured. "
        "A site needs 85% of the year to be said to meet a limit; a low-cost sensor "
        "needs 13% of every quarter for the yearly mean, and 50% for shorter ones. "
        "Values are rounded to whole numbers before they are compared. Ozone has a "
        "target value, which is averaged over up to three years."
    ),
    "us-2024": (
        "An hour counts if 45 minutes of it were measured, and each quarter needs "
        "75% of its days. Most of these standards are averaged over three years, so "
        "one year alone settles them only if it is far above."
    ),
}
METHODS = {
    "noise": "Noise is averaged as energy, by the EU's Directive 2002/49/EC, and held against WHO's guidelines "
    "of 2018. A site needs 75% of the year to be said to meet one. With less, it has exceeded one only if it would "
    "have done so with silence in every missing hour.",
    "temperature": "The heat index is that of the US National Weather Service. The heat island compares the hours "
    "from 22:00 to 05:00 with one site. Unless the operator has named it, that is the outermost of the coolest "
    "quarter.",
    "light": "Light at night is the median of the hours in which the sun is over 12° below the horizon.",
}


def caution(subjects: Sequence[Subject]) -> str:
    """Say what a reader of the first page alone must know."""
    low_cost = [subject for subject in subjects if not subject.sites.reference.all()]
    if not low_cost:
        return ""
    some = "Some of these" if any(subject.sites.reference.any() for subject in subjects) else "These"
    sentence = (
        f"{some} readings are from instruments that are not registered as reference "
        "stations, so the verdicts are indicative, and not legal findings."
    )
    if raw := [subject.name for subject in subjects if subject.uncorrected]:
        sentence += (
            f" Readings of {listed(raw)} have not been corrected against a reference instrument, "
            "and may be too high or too low."
        )
    return sentence


def quality_section(subjects: Sequence[Subject]) -> Section:
    rows: list[list[str | Cell]] = []
    for subject in subjects:
        out, unconfirmed, short = (
            sum(subject.values(f"hours_{name}").values()) for name in ("left_out", "unconfirmed", "too_short")
        )
        read = max(subject.hours + out + short, 1)
        rows.append(
            [
                capital(subject.name),
                *(f"{sites:,}" for sites in (len(subject.sites), int(subject.sites.reference.sum()))),
                f"{subject.uncorrected:,}" if subject.is_air else "–",
                f"{median(subject.values('capture').values()):.0f}%",
                *(f"{hours / read:.1%}" for hours in (out + short, unconfirmed)),
            ]
        )
    notes = (row.note for each in subjects for by_site in each.rows.values() for row in by_site.values())
    flips = sum(note.startswith(WITHOUT_UNCONFIRMED) for note in notes)
    paragraphs = [
        "Every hour was checked against the sensor's own past and its neighbours. Hours in which a sensor had "
        "failed, or that the operator ruled out, are left out. A reading that is high for one site alone, but "
        "that real air could explain, is kept and called unconfirmed, because hiding bad air does more harm than "
        f"showing a doubtful reading. {count(flips, 'verdict') if flips else 'No verdict'} would change without "
        "such readings."
    ]
    headings = [
        "",
        "Sites",
        "Reference stations",
        "Uncorrected sensors",
        "Hours measured at the typical site",
        "Readings left out",
        "Readings unconfirmed",
    ]
    listing = Listing("What the figures rest on", headings, rows, "Indoor sites are not part of this report.")
    return Section("Data quality", paragraphs, listings=[listing])


def methods_section(scope: Scope, subjects: Sequence[Subject], credits: Sequence[str]) -> Section:
    quantities, paragraphs = {subject.quantity for subject in subjects}, []
    if not quantities.isdisjoint(POLLUTANTS):
        paragraphs += [
            f"The air is held against {scope.limits.title}. {RULES[scope.limits.name]} A day needs 18 hours, and "
            f"follows standard time in {scope.zone.replace('_', ' ')}. A value that equals a limit does not exceed it.",
            "A site with gaps can still be shown to have exceeded a limit, if it would have done so even with "
            "perfectly clean air in every missing hour. Otherwise its verdict is “too little data”.",
        ]
    if any(subject.rows["estimated_mean"] for subject in subjects):
        paragraphs.append(
            "An estimated mean fills a site's gaps from its neighbours, by how it compared with them while it was "
            "measuring. It is always shown as an estimate, and no verdict rests on it."
        )
    if any(subject.map for subject in subjects):
        paragraphs.append(
            "A map is the mean of daily maps that are interpolated between the sites. A 90% interval is a range that "
            "should hold the true value nine times in ten. With nine sites or more, its width is set by leaving sites "
            "out and estimating them from the others. It does not cover an error that all the sensors share."
        )
    paragraphs += [method for quantity, method in METHODS.items() if quantity in quantities]
    return Section("Methods", [*paragraphs, *(f"Source: {credit}" for credit in credits)])


def _cell(row: StatisticRow | None) -> str | Cell:
    if row is None or row.value is None:
        return "–"
    value = row.value if row.unit in ("days", "hours", "periods") else float(row.value)
    text = f"{value:.0f}%" if row.statistic == "capture" else figure(value, row.unit)
    aside = (
        "" if row.low is None or row.high is None else f"({figure(float(row.low))}–{figure(float(row.high))})"
    )
    return Cell(text + " †" * bool(row.verdict and "unconfirmed" in row.rests_on), row.verdict, aside)


def _site_listing(subject: Subject) -> Listing:
    judged = [judged_statistic(limit) for limit in subject.limits]
    wanted = ["capture", *OTHER_COLUMNS.get(subject.quantity, ["mean", "estimated_mean", *judged, "max"])]
    columns = {name: subject.rows[name] for name in wanted if subject.rows[name]}
    thresholds = {
        name: next(iter(rows.values())).threshold for name, rows in columns.items() if "over" in name
    }
    headings = [TITLES[name] + (f" {thresholds[name]:g}" if thresholds.get(name) else "") for name in columns]
    names = sorted([*subject.values("mean")][:MOST_SITES])
    rows: list[list[str | Cell]] = [
        [name, *(_cell(column.get(name)) for column in columns.values())] for name in names
    ]
    total = len(subject.sites)
    note = f"These are the {MOST_SITES} with the highest means, of {total:,}." * (total > MOST_SITES)
    return Listing(f"{capital(subject.name)}, in {unit_of(subject.unit)}", ["Site", *headings], rows, note)


def sites_section(subjects: Sequence[Subject]) -> Section:
    about = (
        "▲ exceeded. ✓ met. Italics: too little data for a verdict. † The figure rests on unconfirmed readings. "
        "A mean is that of the measured hours; an estimated one has its 90% interval in brackets."
    )
    return Section(
        "Figures for each site", listings=[_site_listing(subject) for subject in subjects], about=about
    )
