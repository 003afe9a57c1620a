"""What the report says of noise, heat and light."""

from collections.abc import Iterator
from statistics import median

from airquilt.analysis.statistics.noise import GUIDELINES
from airquilt.formats.report import Cell, Finding, Section
from airquilt.formats.report.charts import Threshold
from airquilt.formats.wording import count
from airquilt.services.report import drawings
from airquilt.services.report.air import verdict_cells
from airquilt.services.report.subject import Subject, share_of_sites, site

NOISE = {"lden": "Day, evening and night (Lden)", "lnight": "Night (Lnight)"}
Part = tuple[list[Finding], Section]  # What goes on the first page, and the section behind it.


def _noise_finding(noise: Subject, statistic: str) -> Finding:
    found, guideline = noise.verdicts(statistic), f"the WHO guideline of {GUIDELINES[statistic][0]:g} dB"
    what = "Noise at night" if statistic == "lnight" else "Noise over the whole day"
    detail = (
        f"{statistic.capitalize()} {'ran' if len(noise.comparable(statistic)) > 1 else 'was'} "
        f"{noise.spread(statistic)}."
    )
    if found["exceeded"]:
        claim = f"{what} exceeded {guideline} at {share_of_sites(found['exceeded'], found.total())}."
        if any(row.verdict == "exceeded" and row.note for row in noise.rows[statistic].values()):
            detail += " The verdicts would stand even if all the missing hours had been silent."
    elif found["met"]:
        claim = f"{what} met {guideline} at {share_of_sites(found['met'], found.total())}."
    else:
        return Finding(f"{what} was measured for too little of the year to be judged by {guideline}.", detail)
    unknown = found["too little data"]
    return Finding(
        claim, f"There is too little data to tell at {count(unknown, 'site')}. " * bool(unknown) + detail
    )


def noise_part(noise: Subject) -> Part:
    findings = [_noise_finding(noise, statistic) for statistic in NOISE if noise.comparable(statistic)]
    charts = [
        chart
        for name, title in NOISE.items()
        for chart in drawings.site_ranking(
            noise, name, title, Threshold(GUIDELINES[name][0], f"WHO guideline: {GUIDELINES[name][0]:g}")
        )
    ]
    about = (
        "Lden is the average level of the whole day, with 5 dB added in the evening and 10 dB at night, when noise "
        "disturbs more. Lnight is the average from 23:00 to 07:00. Ten more decibels sound about twice as loud. "
        "The guidelines are for road traffic, while a sensor hears every source."
    )
    charts += drawings.cycles(noise, ["hour", "weekday"], "half")
    return findings, Section("Noise", [" ".join(finding) for finding in findings], charts, about=about)


def noise_overview(noise: Subject) -> Iterator[list[str | Cell]]:
    for at, (name, title) in enumerate(NOISE.items() if noise.quantity == "noise" else ()):
        yield [
            "Noise" * (at == 0),
            f"{title}: {GUIDELINES[name][0]:g} dB, by WHO",
            *verdict_cells(noise.verdicts(name)),
        ]


def heat_part(heat: Subject) -> Part:
    sentences, findings = [], []
    if nights := heat.comparable("tropical_nights"):
        name, most = next(iter(nights.items()))
        if most:
            usual = round(median(nights.values())) or "none"
            claim = f"There were up to {count(most, 'tropical night')}, on which it never cooled to 20 °C."
            findings.append(
                Finding(claim, f"The most were at {site(name)}, and the typical site had {usual}.")
            )
        sentences.append(
            " ".join(findings[0]) if most else "No site had a tropical night, one that stays above 20 °C."
        )
    if felt := heat.comparable("heat_index_max"):
        hours = median(heat.comparable("heat_index_hours").values())
        sentences.append(
            f"At the typical site the heat index peaked at {heat.amount(median(felt.values()))}, and "
            + (f"spent {count(round(hours), 'hour')} above" if round(hours) else "did not reach")
            + " 32 °C, where heat can make people ill. A sensor in the sun reads too warm, "
            "so these figures may be high."
        )
    if len(island := heat.comparable("heat_island")) > 1:
        name, most = next(iter(island.items()))
        usual_lead = heat.amount(median(island.values()))
        rural = min(island, key=lambda each: abs(island[each]))
        allowed = "not corrected" not in heat.rows["heat_island"][name].note
        height = "Heights are allowed for." if allowed else "Differences in height are not allowed for."
        finding = Finding(
            f"Nights were up to {heat.amount(most)} warmer than at {site(rural)}, the cool "
            "site that the others are compared with.",
            f"They were warmest at {site(name)}, and the typical site was {usual_lead} warmer.",
        )
        findings.append(finding)
        sentences.append(
            f"{' '.join(finding)} {height} A sensor near a warm wall, or one that reads high, looks the same."
        )
    charts = drawings.site_ranking(heat, "heat_island", "How much warmer nights were")
    if any(nights.values()):
        charts += drawings.site_ranking(heat, "tropical_nights", "Tropical nights")
    else:
        charts += drawings.cycles(heat, ["hour"], "half")
    about = (
        "Streets and buildings store the day's heat and give it back at night, which is called the heat island. "
        "The heat index is how hot the air feels once its humidity is counted."
    )
    sentences = sentences or [f"The mean temperature was {heat.spread('mean')}."]
    return findings, Section("Heat", sentences, drawings.day_by_day(heat) + charts, about=about)


def light_part(light: Subject) -> Part:
    about = "A full moon gives about 0.2 lux, and a lit street 5 to 30. What a sensor reads depends on where it faces."
    if not (nights := light.comparable("night_median")):
        return [], Section(
            "Light at night", ["No site with a known position measured light after dark."], about=about
        )
    name, most = next(iter(nights.items()))
    finding = Finding(
        f"Nights were brightest at {site(name)}, with {light.amount(most)}."
        if most
        else "Nights were too dark for the light sensors to measure.",
        f"The typical site had {light.amount(median(nights.values()))} after dark." * bool(most),
    )
    charts = drawings.site_ranking(light, "night_median", "The usual light after dark")
    return [finding], Section("Light at night", [" ".join(finding)], charts, about=about)


def other_part(subject: Subject) -> Part:
    sentence = f"The mean {subject.name} was {subject.spread('mean')}."
    return [], Section(subject.name.capitalize(), [sentence], drawings.day_by_day(subject))


PARTS = {"noise": noise_part, "temperature": heat_part, "light": light_part}
