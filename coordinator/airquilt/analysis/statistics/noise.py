"""The noise indicators of the EU's Directive 2002/49/EC, against WHO's guidelines of 2018 for road traffic."""

import numpy as np

from airquilt.analysis.gaps import ratio
from airquilt.analysis.history.averages import additive
from airquilt.analysis.history.local_time import LocalHours
from airquilt.analysis.limits.rules import SLACK
from airquilt.analysis.model import Floats
from airquilt.analysis.statistics.figures import Figure, capture, distribution
from airquilt.analysis.statistics.record import Record, Year, years_of
from airquilt.analysis.statistics.verdicts import Outcome, Rule, judge

UNIT = "dBA"
PARTS = ("lday", "levening", "lnight")
PART_OF_HOUR = np.array([2] * 7 + [0] * 12 + [1] * 4 + [2])
PART_HOURS = np.bincount(PART_OF_HOUR)
PENALTIES_DB = np.array([0, 5, 10])
# Each indicator's guideline, and the weights of the parts' energies in it.
GUIDELINES = {
    "lden": (53.0, PART_HOURS / 24 * 10 ** (PENALTIES_DB / 10)),
    "lnight": (45.0, np.array([0, 0, 1])),
}
CAPTURE = 0.75  # Of each part of the day. The directive sets none.


def noise_figures(record: Record, zone: str) -> list[Figure]:
    """The parts of the day follow the local clock. Every mean is one of energy."""
    totals, counts = sums = _energies(record, zone)
    parts = ratio(totals, counts)
    figures = [capture(record), Figure("mean", UNIT, _level(ratio(totals.sum(axis=1), counts.sum(axis=1))))]
    years = [
        (year, sums if year.record is record else _energies(year.record, zone)) for year in years_of(record)
    ]
    for name, (guideline, weights) in GUIDELINES.items():
        outcomes = [_outcome(year, *sums, weights) for year, sums in years]
        verdict, notes, _ = judge([], outcomes, Rule(guideline + SLACK))
        figures.append(Figure(name, UNIT, _weighted(parts, weights), guideline, verdict, notes=notes))
    figures += [Figure(name, UNIT, _level(parts[:, at])) for at, name in enumerate(PARTS[:2])]
    return figures + distribution(record, UNIT)


def _energies(record: Record, zone: str) -> tuple[Floats, Floats]:
    """The total energy and the hours behind it, each as (site, part of the day)."""
    of_part = np.eye(len(PARTS))[PART_OF_HOUR[LocalHours.of(record.times, zone).hour]]
    return np.nan_to_num(additive(record.flat, "noise")) @ of_part, np.isfinite(record.flat) @ of_part


def _outcome(year: Year, totals: Floats, counts: Floats, weights: Floats) -> Outcome:
    possible = PART_HOURS * len(year.whole.days)
    share = (counts / possible)[:, weights > 0].min(axis=1)
    value, least = (_weighted(ratio(totals, hours), weights) for hours in (counts, possible))
    return Outcome(year.whole, value, least, share >= CAPTURE, share)


def _weighted(parts: Floats, weights: Floats) -> Floats:
    return _level(parts[:, weights > 0] @ weights[weights > 0])


def _level(energy: Floats) -> Floats:
    return np.asarray(10 * np.log10(np.where(energy > 0, energy, np.nan)))
