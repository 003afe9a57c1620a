"""What the report says of each pollutant."""

import calendar
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from airquilt.analysis.limits import LIMIT_SETS, Limit
from airquilt.analysis.statistics.air import judged_statistic
from airquilt.analysis.statistics.verdicts import ALONE_ABOVE
from airquilt.core.times import local_date
from airquilt.formats.report import Cell, Finding, Listing, Section
from airquilt.formats.report.maps import Basemap
from airquilt.formats.wording import capital, count, level, listed
from airquilt.services.history.summary import WorstEpisode
from airquilt.services.report import drawings
from airquilt.services.report.subject import Subject, share_of_sites, site
from airquilt.services.statistics.scope import long_date

ABOUT = {
    "pm25": (
        "Fine particles (PM2.5)",
        "Fine particles come mostly from burning fuel. They reach deep into the lungs, and harm the heart too.",
    ),
    "pm10": (
        "Particles (PM10)",
        "PM10 is the fine particles together with coarser dust from roads, building work and soil.",
    ),
    "pm1": ("The finest particles (PM1)", "PM1 is the smallest part of the fine particles."),
    "no2": (
        "Nitrogen dioxide (NO₂)",
        "In cities, nitrogen dioxide comes mostly from traffic. It inflames the airways and worsens asthma.",
    ),
    "o3": (
        "Ozone",
        "Ozone forms in sunlight from other pollutants, so it is highest in summer and away from traffic. "
        "It irritates the lungs.",
    ),
    "so2": ("Sulphur dioxide (SO₂)", "Sulphur dioxide comes from burning coal and heavy oil."),
    "co": (
        "Carbon monoxide (CO)",
        "Carbon monoxide comes from engines and stoves that burn their fuel incompletely.",
    ),
}
KINDS = {"year": "yearly", "season": "peak-season", "day": "daily", "8h": "8-hour", "hour": "hourly"}
EPISODES = 3
WHO, CLEARLY_ABOVE = LIMIT_SETS["who-2021"], 1.1


def above_this_year(subject: Subject, limit: Limit) -> int:
    """Count the sites that were above a limit which only three years can settle."""
    return sum(row.note.endswith(ALONE_ABOVE) for row in subject.rows[judged_statistic(limit)].values())


def terms(subject: Subject, limit: Limit) -> str:
    """Write a limit like "50 µg/m³, except on 35 days a year"."""
    if limit.averaging in ("year", "season"):
        return level(limit.level, limit.unit)
    allowed = subject.scope.limits.allowance(limit)
    times = count(allowed, judged_statistic(limit).split("_")[0][:-1])
    return level(limit.level, limit.unit) + (f", except on {times} a year" if allowed else "")


def _named(subject: Subject, limit: Limit) -> str:
    limits = subject.scope.limits
    return f"the {KINDS[limit.averaging]} {limits.short_title} {limits.noun} ({terms(subject, limit)})"


def _outcome(subject: Subject, limit: Limit) -> str:
    found = subject.tally(limit)
    over, met, unknown, whole = found["exceeded"], found["met"], found["too little data"], found.total()
    named = capital(_named(subject, limit))
    rest = [f"{met:,} met it"] * bool(over and met)
    rest += [f"{unknown:,} had too little data to tell"] * bool(unknown)
    if over or met:
        outcome = f"was {'exceeded' if over else 'met'} at {share_of_sites(over or met, whole)}"
        sentence = f"{named} {outcome}{'; ' * bool(rest)}{listed(rest)}."
        if subject.rows[f"{judged_statistic(limit)}_3_years"] or (limit.years > 1 and limit.allowed is None):
            sentence += " It is judged together with the years before."
    else:
        lack = "three years of" if limit.fewest_years > 1 else "enough"
        sentence = f"{named} cannot be judged, since no site has {lack} data."
    if above := above_this_year(subject, limit):
        sentence += f" This year alone was above it at {count(above, 'site')}."
    return sentence


def _extremes(subject: Subject, limit: Limit | None) -> str:
    statistic = judged_statistic(limit) if limit else "mean"
    if limit is None or limit.averaging in ("year", "season"):
        if not (means := subject.comparable(statistic)):
            return ""
        among = "Among the sites with a full record, the" if len(means) < len(subject.sites) else "The"
        return (
            f"{among} {'season’s ' * (statistic != 'mean')}mean {'ran' if len(means) > 1 else 'was'} "
            f"{subject.spread(statistic)}."
        )
    name, most = next(iter(subject.values(statistic).items()), ("", 0))
    times = count(most, statistic.split("_")[0][:-1])
    return f"The worst, {site(name)}, had {times} above {level(limit.level, limit.unit)}." if most else ""


def pollutant_findings(subjects: Sequence[Subject]) -> Iterator[Finding]:
    """Each pollutant that broke a limit gets a finding, the most widespread first. The rest follow by kind."""
    clean, open_questions = [], []
    for subject in sorted(
        subjects,
        key=lambda s: -max((s.tally(each)["exceeded"] / len(s.sites) for each in s.limits), default=0),
    ):
        limits = subject.scope.limits
        if broken := subject.exceeded:
            first, found = broken[0], subject.tally(broken[0])
            others = [
                f"the {KINDS[each.averaging]} {limits.noun} at {count(subject.tally(each)['exceeded'], 'site')}"
                for each in broken[1:]
            ]
            detail = [_extremes(subject, first)]
            detail += [f"{capital(subject.name)} also exceeded {listed(others)}."] * bool(others)
            if unknown := found["too little data"]:
                detail.insert(0, f"There is too little data to tell at {count(unknown, 'more site')}.")
            yield Finding(
                f"{capital(subject.name)} exceeded {_named(subject, first)} "
                f"at {share_of_sites(found['exceeded'], found.total())}.",
                " ".join(detail),
            )
        elif doubtful := [limit for limit in subject.limits if above_this_year(subject, limit)]:
            yield Finding(
                f"{capital(subject.name)} was above {_named(subject, doubtful[0])} "
                f"at {share_of_sites(above_this_year(subject, doubtful[0]), len(subject.sites))}.",
                "A formal verdict needs three years of data.",
            )
        elif subject.limits and all(subject.tally(limit)["met"] for limit in subject.limits):
            clean.append(subject.name)
        else:
            open_questions.append(subject)
    if clean:
        yield Finding(
            f"{capital(listed(clean))} met every {limits.short_title} {limits.noun} wherever there was enough data."
        )
    for subject in open_questions:
        why = (
            f"there is too little data to say that every {limits.noun} was met"
            if subject.limits
            else f"there is no {limits.short_title} {limits.noun} for it"
        )
        yield Finding(f"{capital(subject.name)} showed no breach, but {why}.", _extremes(subject, None))


def health_finding(subjects: Sequence[Subject]) -> Iterator[Finding]:
    """A legal limit that is met says little of health, so every report has WHO's yearly levels too."""
    ratios, levels = list[str](), []
    for subject in subjects:
        guideline, means = WHO.limit(subject.quantity, "year"), subject.comparable("mean")
        captures = subject.comparable("capture").values()
        if guideline and means and subject.scope.span.is_a_year and median(captures) >= 100 * WHO.capture:
            typical = median(means.values())
            if (times := typical / subject.factor / guideline.level) >= CLEARLY_ABOVE:
                ratios.append(f"{subject.name} {'was ' * (not ratios)}{times:.1f} times")
                levels.append(f"{subject.amount(typical)} of {subject.name}")
    if ratios:
        yield Finding(
            f"At the typical site, {listed(ratios)} the yearly level that WHO advises for health.",
            f"It averaged {listed(levels)}.",
        )


def _dates(episode: WorstEpisode, zone: str) -> str:
    first, last = local_date(episode.start_ms, zone), local_date(episode.end_ms - 1, zone)
    start = f"{first.day}{f' {first:%B}' * (first.month != last.month)} to " * (first != last)
    return start + long_date(last)


def episode_finding(subject: Subject) -> Iterator[Finding]:
    if not ((summary := subject.summary) and summary.episodes and summary.mean):
        return
    if (worst := summary.episodes[0]).mean and worst.highest:
        dates = _dates(worst, summary.timezone)
        yield Finding(
            f"The worst spell of {subject.name} was {'from' if ' to ' in dates else 'on'} {dates}.",
            f"The sites averaged {subject.mapped_amount(worst.mean)}, {worst.mean / summary.mean:.1f} times "
            f"their usual level, and {subject.mapped_amount(worst.highest)} in the worst hour.",
        )


def _rhythm(subject: Subject) -> str:
    if subject.summary is None:
        return ""
    hours, months = (
        subject.factor * np.array(subject.summary.cycles[name].mean, np.float64) for name in ("hour", "month")
    )
    sentences = []
    if np.isfinite(months).sum() > 3:
        high, low = (
            f"{calendar.month_name[at + 1]} ({subject.amount(months[at])})"
            for at in (int(np.nanargmax(months)), int(np.nanargmin(months)))
        )
        sentences.append(f"The worst month was {high}, and the cleanest was {low}.")
    if np.isfinite(hours).all():
        sentences.append(
            f"On an average day, {subject.name} was highest at {hours.argmax():02}:00 and "
            f"lowest at {hours.argmin():02}:00."
        )
    return " ".join(sentences)


def pollutant_section(subject: Subject, basemap: Basemap, change: str, *, in_full: bool) -> Section:
    """A pollutant that is of no concern gets only its sentences."""
    title, about = ABOUT[subject.quantity]
    paragraphs = [f"{_outcome(subject, limit)} {_extremes(subject, limit)}" for limit in subject.limits]
    if subject.annual is None:
        paragraphs.append(_extremes(subject, None))
    section = Section(
        title, [*filter(None, [*paragraphs, f"{_rhythm(subject)} {change}".strip()])], about=about
    )
    if not in_full:
        return section
    section.drawings = [
        *drawings.day_by_day(subject),
        *drawings.mean_map(subject, basemap),
        *drawings.site_ranking(subject, "mean", "The mean at each site", subject.threshold(subject.annual)),
        *drawings.cycles(subject, [*drawings.CYCLES]),
        *drawings.rose(subject),
    ]
    if subject.summary and subject.summary.episodes:
        rows: list[list[str | Cell]] = [
            [
                _dates(episode, subject.scope.zone),
                episode.site + " (unconfirmed)" * episode.site_unconfirmed,
                str(episode.hours),
                *map(subject.mapped_amount, (episode.mean, episode.highest)),
            ]
            for episode in subject.summary.episodes[:EPISODES]
        ]
        headings = ["When", "Worst site", "Hours", "Mean of the sites", "In the worst hour"]
        section.listings = [Listing("The worst spells", headings, rows, text_columns=2)]
    return section


def overview_rows(subject: Subject) -> Iterator[list[str | Cell]]:
    for at, limit in enumerate(subject.limits):
        yield [
            capital(subject.name) * (at == 0),
            f"{capital(KINDS[limit.averaging])}: {terms(subject, limit)}",
            *verdict_cells(subject.tally(limit)),
        ]


def verdict_cells(found: Counter[str]) -> list[str | Cell]:
    return [
        Cell(f"{found[verdict]:,}", verdict) if found[verdict] else "–"
        for verdict in ("exceeded", "met", "too little data")
    ]
