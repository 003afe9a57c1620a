"""Figures as the rows that the command, the API and the page show."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from airquilt.analysis.history.period_map import RAISED
from airquilt.analysis.model import Bools, Floats, Ints
from airquilt.analysis.statistics.figures import Figure, Verdict
from airquilt.formats.export import Table
from airquilt.services.statistics.measured import Measured
from airquilt_agent.protocol.quantities import POLLUTANTS

DECIMALS = 4
WITHOUT_UNCONFIRMED = "without the unconfirmed hours"
COUNTS = ("hours", "days", "periods", "people", "")


class StatisticRow(Struct):
    """`limit` is what `value` may be, in a year. `threshold` is the level that counted days or hours exceeded.

    `low` and `high` are an estimate's 90% interval. `rests_on` has any of the words indicative, uncorrected and
    unconfirmed. `station` names a site, or whatever else `kind` says.
    """

    station: str
    quantity: str
    statistic: str
    value: float | None
    limit: float | None = None
    verdict: str = ""
    unit: str = ""
    threshold: float | None = None
    low: float | None = None
    high: float | None = None
    rests_on: str = ""
    note: str = ""
    kind: Literal["site", "district", "place", "city"] = "site"


def statistics_table(rows: Sequence[StatisticRow]) -> Table:
    return Table(StatisticRow.__struct_fields__, [list(zip(*map(astuple, rows), strict=True))])


def number(value: float) -> float | None:
    """A whole number is written without a decimal point."""
    if not math.isfinite(value):
        return None
    return int(value) if (value := round(float(value), DECIMALS)).is_integer() else value


def site_rows(
    measured: Measured, figures: Sequence[Figure], marked: Ints, sound: Sequence[Figure]
) -> Iterator[StatisticRow]:
    """`sound` has the same figures for the `marked` sites, without their unconfirmed values."""
    sites, without = measured.sites, {figure.statistic: figure for figure in sound}
    judged = measured.quantity in (*POLLUTANTS, "noise")
    basis = [
        " ".join(["indicative"] * (judged and not reference) + ["uncorrected"] * uncorrected)
        for reference, uncorrected in zip(
            sites.reference.tolist(), measured.uncorrected.tolist(), strict=True
        )
    ]
    columns = []
    for figure in figures:
        verdicts = (
            np.zeros(len(sites), np.int64) if figure.verdict is None else figure.verdict * ~sites.indoor
        )
        notes, raised = dict(figure.notes), np.zeros(len(sites), np.bool_)
        if (other := without.get(figure.statistic)) and figure.statistic != "capture":
            raised[marked] = _differs(figure.value[marked], other.value, figure.unit)
            if other.verdict is not None:
                flipped = (other.verdict != verdicts[marked]) & (verdicts[marked] > 0)
                raised[marked] |= flipped
                for site, verdict in zip(marked[flipped].tolist(), other.verdict[flipped], strict=True):
                    notes[site] = f"{WITHOUT_UNCONFIRMED}: {Verdict(verdict).words}"
        if figure.verdict is not None:
            notes |= dict.fromkeys(
                np.flatnonzero(sites.indoor).tolist(), "indoors, where the limit does not apply"
            )
        numbers = (
            list(map(number, each.tolist())) if isinstance(each, np.ndarray) else [number(each)] * len(sites)
            for each in (figure.value, figure.limit, figure.low, figure.high)
        )
        columns.append((figure, notes, list(zip(*numbers, verdicts.tolist(), raised.tolist(), strict=True))))
    words = [verdict.words for verdict in Verdict]
    for site, name in enumerate(sites.ids):
        for figure, notes, cells in columns:
            value, limit, low, high, verdict, rests = cells[site]
            if value is not None or verdict:
                yield StatisticRow(
                    name,
                    measured.quantity,
                    figure.statistic,
                    value,
                    limit,
                    words[verdict],
                    figure.unit,
                    number(figure.threshold),
                    low,
                    high,
                    f"{basis[site]} unconfirmed".lstrip() if rests else basis[site],
                    notes.get(site, ""),
                )


def _differs(value: Floats, sound: Floats, unit: str) -> Bools:
    """Any change in a count matters. Decibels and degrees have no natural zero to take a share from."""
    slack = 0 if unit in COUNTS else 0.1 if unit in ("dBA", "°C") else RAISED * np.abs(value)
    return np.asarray(np.isfinite(value) & ~(np.abs(value - sound) <= slack))
