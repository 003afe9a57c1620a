"""The report's maps, which need no tiles."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import shapely
from markupsafe import Markup

from airquilt.analysis.grid import Grid
from airquilt.analysis.model import Floats
from airquilt.formats.report import svg
from airquilt.formats.report.svg import INK, drawing, element, line, text

TALLEST, KEY_HEIGHT = {"full": 420, "half": 290}, 36
MOST_LABELS = 30


class Pin(NamedTuple):
    """A site is a circle in the colour of its value, and a place is a small square."""

    name: str
    lat: float
    lon: float
    value: float = np.nan
    is_place: bool = False


class Basemap(NamedTuple):
    """What is drawn over the values, for the reader to find their way by."""

    districts: Sequence[tuple[str, shapely.Geometry]] = ()
    streets: Sequence[shapely.Geometry] = ()


class _Sheet(NamedTuple):
    grid: Grid
    cell: float  # The side of a cell, as drawn.

    def place(self, lon_lat: Floats) -> Floats:
        """From (point, 2) in degrees to (point, 2) on the sheet."""
        grid = self.grid
        east = ((lon_lat[:, 0] - grid.west + 180) % 360 - 180) / grid.lon_step
        return np.column_stack([east, grid.rows - (lon_lat[:, 1] - grid.south) / grid.lat_step]) * self.cell

    def outlines(self, shapes: Iterable[shapely.Geometry]) -> str:
        frame = 0, 0, self.grid.columns * self.cell, self.grid.rows * self.cell
        drawn = shapely.clip_by_rect(shapely.transform(np.array([*shapes], dtype=object), self.place), *frame)
        parts = shapely.get_parts(shapely.simplify(drawn, 0.4))
        return "".join(svg.trace(*shapely.get_coordinates(part).T) for part in parts)


def value_map(
    grid: Grid, values: Floats, unit: str, pins: Sequence[Pin], basemap: Basemap, share: str
) -> Markup:
    """`values` has one for each cell, or NaN. Pins come in the order in which they deserve a label."""
    known = np.append(values, [pin.value for pin in pins])
    edges = svg.round_steps(np.nanmin(known), np.nanmax(known), len(svg.SHADES))
    return Markup().join(
        _part_map(part, values[cells], edges, unit, pins, basemap, share) for part, cells in grid.parts()
    )


def _part_map(
    grid: Grid, values: Floats, edges: Floats, unit: str, pins: Sequence[Pin], basemap: Basemap, share: str
) -> Markup:
    width = svg.WIDTHS[share]
    sheet = _Sheet(grid, min(width / grid.columns, TALLEST[share] / grid.rows))
    right, bottom = grid.columns * sheet.cell, grid.rows * sheet.cell
    parts = [
        element("rect", width=right, height=bottom, fill="#f1f3f2"),
        *_cells(sheet, svg.shade_of(values, edges)),
    ]
    boundaries = [shapely.boundary(outline) for _, outline in basemap.districts]
    for shapes, opacity in ((basemap.streets, 0.3), (boundaries, 0.6)):
        if len(shapes):
            path = sheet.outlines(shapes)
            parts.append(element("path", d=path, fill="none", stroke=INK, stroke_width=0.6, opacity=opacity))
    spots = sheet.place(np.array([(pin.lon, pin.lat) for pin in pins]).reshape(-1, 2))
    radius, labels = 4.0 if len(pins) < 150 else 1.8, []
    colours = svg.shade_of(np.array([pin.value for pin in pins]), edges)
    for pin, (x, y), colour in zip(pins, spots, colours, strict=True):
        if not (0 <= x <= right and 0 <= y <= bottom):
            continue
        if pin.is_place:
            parts.append(element("rect", x=x - 2.5, y=y - 2.5, width=5, height=5, fill=INK, stroke="#fff"))
        else:
            size, fill = (radius, colour) if colour else (1.8, "#fff")
            parts.append(element("circle", cx=x, cy=y, r=size, fill=fill, stroke=INK, stroke_width=0.9))
        labels.append((pin.name, x, y - 7))
    for name, outline in basemap.districts:
        x, y = sheet.place(shapely.get_coordinates(shapely.point_on_surface(outline)))[0]
        labels.append((name, x, y))
    parts += [*_labels(labels, right, bottom), *_scale_bar(sheet, right, bottom)]
    parts += svg.colour_key(12, bottom + 8, min(width - 70, 300), edges, unit)
    return drawing(width, bottom + KEY_HEIGHT, f"Map, in {unit}", parts)


def _cells(sheet: _Sheet, colours: list[str]) -> Iterator[Markup]:
    """One path for each colour, in which a run of cells is one box."""
    grid, boxes = sheet.grid, dict[str, str]()
    for row in range(grid.rows):
        column = 0
        for colour, run in groupby(colours[row * grid.columns : (row + 1) * grid.columns]):
            length = len([*run])
            boxes[colour] = boxes.get(colour, "") + f"M{column} {grid.rows - 1 - row}h{length}v1h-{length}z"
            column += length
    scale = f"scale({sheet.cell:.4f})"
    for colour, path in boxes.items():
        if colour:
            yield element("path", d=path, fill=colour, transform=scale, shape_rendering="crispEdges")


def _labels(wanted: list[tuple[str, float, float]], right: float, bottom: float) -> Iterator[Markup]:
    """Those that fit without touching an earlier one."""
    taken: list[tuple[float, float, float]] = []
    for name, x, y in wanted:
        half = 3.1 * len(name := svg.shortened(name))
        if name and len(taken) < MOST_LABELS and 0 <= x <= right and 10 < y < bottom - 18:
            x = min(max(x, half), right - half)
            if all(abs(x - a) > half + reach + 3 or abs(y - b) > 13 for a, b, reach in taken):
                taken.append((x, y, half))
                yield text(x, y, name, look="halo")


def _scale_bar(sheet: _Sheet, right: float, bottom: float) -> list[Markup]:
    per_km = sheet.cell * 1000 / sheet.grid.cell_m
    km = svg.round_steps(0, right / per_km, 8)[1]
    return [
        line(8, bottom - 8, 8 + km * per_km, bottom - 8, INK, stroke_width=2),
        text(13 + km * per_km, bottom - 4.5, f"{km:g} km", "start", "halo"),
        text(right - 6, 14, "↑ N", "end", "halo"),
    ]
