"""The AQI map in a terminal."""

import math

from rich.console import Console
from rich.text import Text

from airquilt.analysis.grid import Grid
from airquilt.services.maps.layers import Layer

MAX_WIDTH = 72


def draw(layer: Layer) -> None:
    for grid, cells in layer.grid.parts():
        _draw_part(layer, grid, cells)


def _draw_part(layer: Layer, grid: Grid, cells: slice) -> None:
    """North is up. Each character is two cells, one above the other."""
    console, categories = Console(), layer.standard.categories
    step = math.ceil(max(grid.columns, grid.rows) / min(MAX_WIDTH, console.width))
    picture = (
        layer.standard.category(layer.mean[layer.now, cells])
        .reshape(grid.rows, grid.columns)[::-step, ::step]
        .tolist()
    )
    colours = {at: category.colour for at, category in enumerate(categories)}
    for upper, lower in zip(picture[::2], picture[1::2], strict=False):
        pairs = zip(upper, lower, strict=True)
        console.print(
            Text.assemble(
                *(("▀", f"{colours.get(a, 'grey23')} on {colours.get(b, 'grey23')}") for a, b in pairs)
            )
        )
    seen = sorted({at for row in picture for at in row} & colours.keys())
    console.print(
        Text.assemble(*(part for at in seen for part in (("■ ", colours[at]), f"{categories[at].name}  ")))
    )
