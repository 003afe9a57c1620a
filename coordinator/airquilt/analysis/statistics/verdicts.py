"""From each year's figure to a verdict. A record with gaps can prove a breach, but never that a limit was met."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airquilt.analysis.gaps import ratio
from airquilt.analysis.model import Bools, Floats, Ints
from airquilt.analysis.statistics.figures import Verdict
from airquilt.analysis.statistics.record import Span

ALONE_ABOVE, ALONE_WITHIN = "this one alone is above the limit", "this one alone is within the limit"


class Outcome(NamedTuple):
    """One year against one limit. Arrays are (site,).

    `least` is what `value` would be if the air had been perfectly clean in every missing hour.
    """

    year: Span
    value: Floats
    least: Floats
    complete: Bools
    capture: Floats


class Rule(NamedTuple):
    """A figure above `edge` exceeds. It is the mean of `years`, of which `fewest_years` must be complete."""

    edge: float
    years: int = 1
    fewest_years: int = 1
    mean_capture: float = 0


class Judgement(NamedTuple):
    """`over_years` is the last year's figure averaged with those before it, where there are any."""

    verdict: Ints
    notes: dict[int, str]
    over_years: Floats


def judge(earlier: Sequence[Outcome], asked: Sequence[Outcome], rule: Rule) -> Judgement:
    """Of several years that are `asked` about, the worst decides. `earlier` ones only enter their means."""
    years = [*earlier, *asked]
    each = [
        _judged(years[max(stop - rule.years, 0) : stop], rule)
        for stop in range(len(earlier) + 1, len(years) + 1)
    ]
    if len(each) == 1:
        return each[0]
    verdicts = np.array([one.verdict for one in each])
    worst, names = verdicts.max(axis=0), np.array([str(outcome.year.dates[0].year) for outcome in asked])
    notes = {
        int(site): f"{Verdict(worst[site]).words} in {', '.join(names[verdicts[:, site] == worst[site]])}"
        for site in np.flatnonzero(worst != Verdict.MET)
    }
    return Judgement(worst, notes, np.full(len(worst), np.nan))


def _judged(window: Sequence[Outcome], rule: Rule) -> Judgement:
    _, values, least, complete, capture = (np.array(part) for part in zip(*window, strict=True))
    counted = complete.sum(axis=0)
    mean = ratio(np.where(complete, values, 0).sum(axis=0), counted)
    enough = complete[-1] & (counted >= rule.fewest_years) & (capture.mean(axis=0) >= rule.mean_capture)
    known = np.maximum((capture > 0).sum(axis=0), rule.fewest_years)
    proven = ~enough & (np.nansum(least, axis=0) / known > rule.edge)
    verdict = np.select(
        [proven, ~enough, mean > rule.edge],
        [Verdict.EXCEEDED, Verdict.TOO_LITTLE_DATA, Verdict.EXCEEDED],
        Verdict.MET,
    )
    over_years, notes = np.where(enough & (counted > 1), mean, np.nan), {}
    for site in np.flatnonzero(~enough | (counted > 1)).tolist():
        if enough[site]:
            notes[site] = f"judged by the mean of {counted[site]} years"
        elif proven[site]:
            notes[site] = "the measured hours alone prove it"
        elif complete[-1, site]:
            alone = ALONE_ABOVE if values[-1, site] > rule.edge else ALONE_WITHIN
            notes[site] = f"needs {rule.fewest_years} complete years; {alone}"
        else:
            share = int(100 * capture[-1, site])
            notes[site] = f"only {share}% of the year counts" + ", or too little of a season" * (share >= 50)
    return Judgement(verdict, notes, over_years)
