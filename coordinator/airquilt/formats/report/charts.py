"""The report's charts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from airquilt.analysis.history.episodes import runs_of
from airquilt.analysis.history.local_time import THURSDAY
from airquilt.analysis.model import Estimate, Floats, Times
from airquilt.formats.report import svg
from airquilt.formats.report.svg import BAD, FAINT, GREY, INK, MAIN, WIDTHS, Axis, element, line, text

LEFT, TOP, BOTTOM = 36, 18, 20


class Threshold(NamedTuple):
    value: float
    label: str


class Mark(NamedTuple):
    """A row of a ranking. One with an interval is an estimate, and is drawn hollow."""

    name: str
    value: float
    low: float = np.nan
    high: float = np.nan


def ranking(
    marks: Sequence[Mark], unit: str, limit: Threshold | None, share: str, *, from_zero: bool
) -> Markup:
    """A row for each mark, in the order given."""
    width, step = WIDTHS[share], 12 if len(marks) > 18 else 17
    left, bottom = 14 + 6.2 * max(len(svg.shortened(mark.name)) for mark in marks), 22 + step * len(marks)
    ends = np.append([mark[1:] for mark in marks], limit.value if limit else np.nan)
    axis = Axis.over([ends, 0 if from_zero else np.nan], left, width - 14)
    parts = [text(width, bottom + 27, unit, "end")]
    for tick, x in zip(axis.ticks, axis.at(axis.ticks), strict=True):
        parts += line(x, 18, x, bottom, FAINT), text(x, bottom + 13, f"{tick:g}")
    for row, mark in enumerate(marks):
        y, estimated = 22 + step * (row + 0.5), np.isfinite(mark.low)
        parts.append(text(left - 8, y + 4, svg.shortened(mark.name), "end"))
        if estimated:
            parts.append(line(axis.of(mark.low), y, axis.of(mark.high), y, MAIN))
        fill = "#fff" if estimated else MAIN
        parts.append(element("circle", cx=axis.of(mark.value), cy=y, r=3.5, stroke=MAIN, fill=fill))
    if limit:
        x = axis.of(limit.value)
        anchor = "start" if x < left + 50 else "end" if x > width - 60 else "middle"
        parts += (
            line(x, 15, x, bottom, BAD, stroke_dasharray="4 3"),
            text(x, 11, limit.label, anchor, "limit"),
        )
    return svg.drawing(width, bottom + 30, f"Ranking, in {unit}", parts)


def _frame(axis: Axis, width: float, unit: str) -> Iterator[Markup]:
    yield text(0, 9, unit, "start")
    for tick in axis.ticks:
        yield line(LEFT, axis.of(tick), width, axis.of(tick), FAINT)
        yield text(LEFT - 5, axis.of(tick) + 4, f"{tick:g}", "end")


def _curve(x: Floats, y: Floats) -> Markup:
    rounded = {"stroke_linecap": "round", "stroke_linejoin": "round"}
    return element("path", d=svg.trace(x, y), fill="none", stroke=MAIN, stroke_width=1.6, **rounded)


def _date_ticks(days: Times) -> list[tuple[int, str]]:
    dates = days.astype("datetime64[D]").tolist()
    if len(dates) < 70:
        return [(at, f"{dates[at].day} {dates[at]:%b}") for at in range(0, len(dates), len(dates) // 10 + 1)]
    firsts = [(at, day) for at, day in enumerate(dates) if day.day == 1]
    return [
        (at, f"{day:%b}" if len(dates) < 370 else f"{day:%b %Y}")
        for at, day in firsts[:: len(firsts) // 13 + 1]
    ]


def daily(days: Times, values: Floats, unit: str, limit: Threshold | None, *, from_zero: bool) -> Markup:
    """Bars from zero, of which those above the limit stand out, or else a line."""
    width, height = WIDTHS["full"], 170
    axis = Axis.over(
        [values, limit.value if limit else np.nan, 0 if from_zero else np.nan], height - BOTTOM, TOP
    )
    edges = np.linspace(LEFT, width, len(days) + 1)
    x, y, parts = (edges[1:] + edges[:-1]) / 2, axis.at(values), [*_frame(axis, width, unit)]
    if from_zero:
        over = values > (limit.value if limit else np.inf)
        for chosen, colour in ((np.isfinite(values) & ~over, "#6fa8a4"), (over, BAD)):
            bars = "".join(
                f"M{a:.1f} {axis.of(0):.1f}V{b:.1f}" for a, b in zip(x[chosen], y[chosen], strict=True)
            )
            parts.append(
                element("path", d=bars, stroke=colour, stroke_width=f"{0.85 * (edges[1] - edges[0]):.2f}")
            )
    else:
        parts.append(_curve(x, y))
    for at, label in _date_ticks(days):
        if edges[at] < width - 30:
            parts.append(line(edges[at], axis.start, edges[at], height - 6, GREY))
            parts.append(text(edges[at] + 3, height - 6, label, "start"))
    if limit:
        level = axis.of(limit.value)
        parts += [
            line(LEFT, level, width, level, INK, stroke_dasharray="4 3"),
            line(width - 24, 6, width, 6, INK, stroke_dasharray="4 3"),
            text(width - 30, 9, limit.label, "end"),
        ]
    return svg.drawing(width, height, f"Each day, in {unit}", parts)


def cycle(labels: Sequence[str], bands: Estimate, unit: str, span: Floats, share: str) -> Markup:
    """A mean and its interval in each slot. `span` has the values that the axis must hold."""
    width, height = WIDTHS[share], 135
    axis, x = Axis.over([span], height - BOTTOM, TOP, 4), np.linspace(LEFT + 8, width - 12, len(labels))
    parts = [*_frame(axis, width, unit)]
    for run in runs_of(np.flatnonzero(np.isfinite(bands.low + bands.high)), 0):
        outline = svg.trace(
            np.r_[x[run], x[run][::-1]], axis.at(np.r_[bands.low[run], bands.high[run][::-1]])
        )
        parts.append(element("path", d=outline, fill=svg.WASH))
    parts += [
        _curve(x, axis.at(bands.mean)),
        *(text(at, height - 5, label) for at, label in zip(x, labels, strict=True) if label),
    ]
    return svg.drawing(width, height, f"Mean, in {unit}", parts)


def calendar(days: Times, values: Floats, unit: str) -> Markup:
    """A square for each day, and a column for each week."""
    numbers = days.astype("datetime64[D]").astype(np.int64) + THURSDAY
    week, weekday = numbers // 7 - numbers[0] // 7, numbers % 7
    size = min((WIDTHS["full"] - LEFT) / (week[-1] + 1), 18)
    # A few extreme days would leave one colour for all the rest.
    edges = svg.round_steps(np.nanmin(values), float(np.nanquantile(values, 0.9)), len(svg.SHADES))
    parts = [
        text(LEFT - 5, TOP + size * (row + 0.8), name, "end")
        for row, name in ((0, "Mon"), (3, "Thu"), (6, "Sun"))
    ]
    parts += [text(LEFT + size * week[at], TOP - 5, label, "start") for at, label in _date_ticks(days)]
    colours, side = svg.shade_of(values, edges), size - 1
    for x, y, colour in zip(LEFT + size * week, TOP + size * weekday, colours, strict=True):
        parts.append(element("rect", x=x, y=y, width=side, height=side, fill=colour or FAINT))
    bottom = TOP + 7 * size + 8
    parts += svg.colour_key(LEFT, bottom, 260, edges, f"{unit}, or more")
    return svg.drawing(WIDTHS["full"], bottom + 26, f"Calendar, in {unit}", parts)


def rose(shares: Floats, means: Floats, unit: str) -> Markup:
    """A wedge for each direction, clockwise from north. It is as long as that wind is common."""
    width, radius = WIDTHS["half"], 92
    x, y, half = width / 2, radius + 16, 0.9 * np.pi / len(shares)
    edges = svg.round_steps(np.nanmin(means), np.nanmax(means), len(svg.SHADES))
    parts = [element("circle", cx=x, cy=y, r=radius * ring, fill="none", stroke=FAINT) for ring in (0.5, 1)]
    for sector, (share, colour) in enumerate(
        zip(shares / shares.max(), svg.shade_of(means, edges), strict=True)
    ):
        angles, reach = 2 * np.pi * sector / len(shares) + np.array([-half, half]), radius * share
        wedge = svg.trace(np.r_[x, x + reach * np.sin(angles)], np.r_[y, y - reach * np.cos(angles)])
        parts.append(element("path", d=wedge + "Z", fill=colour or "none", stroke=GREY, stroke_width=0.5))
    points = {"N": (0, -1), "E": (1, 0), "S": (0, 1), "W": (-1, 0)}
    for name, (east, south) in points.items():
        parts.append(text(x + (radius + 9) * east, y + 4 + (radius + 9) * south, name))
    parts += svg.colour_key(40, 2 * y + 6, 240, edges, unit)
    return svg.drawing(width, 2 * y + 32, f"Pollution rose, in {unit}", parts)
