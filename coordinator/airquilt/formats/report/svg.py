"""The pieces that drawings are made of. Text that goes in is escaped."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from airquilt.analysis.model import Floats

WIDTHS = {"full": 720, "half": 350, "third": 232}
INK, MAIN, WASH, BAD, FAINT, GREY = "#1d2a2e", "#14706b", "#c9e1de", "#b3261e", "#e6eae9", "#8d9a9d"
# From light to dark, so that it survives printing in grey.
SHADES = ("#fff6d6", "#fde49b", "#fbc36a", "#f4994e", "#e16a45", "#bd4147", "#8a2549", "#531540")
LONGEST_LABEL = 20


def element(name: str, *children: str, **attributes: str | float) -> Markup:
    """An underscore in an attribute's name stands for a hyphen."""
    written = Markup().join(
        Markup(' {}="{}"').format(
            key.strip("_").replace("_", "-"), value if isinstance(value, str) else f"{value:.1f}"
        )
        for key, value in attributes.items()
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, written, Markup().join(children))


def drawing(width: float, height: float, label: str, parts: Iterable[str]) -> Markup:
    return element("svg", *parts, viewBox=f"0 0 {width:.0f} {height:.0f}", role="img", aria_label=label)


def text(x: float, y: float, words: str, anchor: str = "middle", look: str = "") -> Markup:
    return element("text", words, x=x, y=y, text_anchor=anchor, **({"class_": look} if look else {}))


def line(x1: float, y1: float, x2: float, y2: float, colour: str, **more: str | float) -> Markup:
    return element("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, **more)


def trace(x: Floats, y: Floats) -> str:
    """Path data that breaks at each NaN. A lone point is a stroke of no length, which a round cap shows."""
    known = np.isfinite(y)
    starts = known & ~np.append(False, known[:-1])
    return "".join(
        f"M{across:.1f} {down:.1f}h0" if start else f"L{across:.1f} {down:.1f}"
        for across, down, start in zip(x[known], y[known], starts[known], strict=True)
    )


def shortened(name: str) -> str:
    return name if len(name) <= LONGEST_LABEL else name[: LONGEST_LABEL - 1] + "…"


def round_steps(low: float, high: float, most: int) -> Floats:
    """Round numbers, evenly spaced, that enclose the range in `most` steps or fewer."""
    high = max(high, low + 1e-3 * max(abs(low), 1))
    unit = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(
        step
        for step in (unit * factor for factor in (1, 2, 5, 10, 20, 50))
        if math.ceil(high / step) - math.floor(low / step) <= most
    )
    return np.asarray(np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step)


class Axis(NamedTuple):
    """Puts the first tick at `start` and the last at `end`."""

    ticks: Floats
    start: float
    end: float

    @classmethod
    def over(cls, values: Sequence[Floats | float], start: float, end: float, most: int = 5) -> "Axis":
        known = np.hstack(values)
        known = known[np.isfinite(known)]
        low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
        return cls(round_steps(low, high, most), start, end)

    def at(self, values: Floats) -> Floats:
        return np.asarray(np.interp(values, self.ticks[[0, -1]], (self.start, self.end)))

    def of(self, value: float) -> float:
        return float(self.at(np.array(value)))


def shade_of(values: Floats, edges: Floats) -> list[str]:
    """Each value's colour among those that `edges` part, and "" for NaN."""
    colours = class_colours(edges)
    classes = (np.searchsorted(edges, values) - 1).clip(0, len(colours) - 1)
    return [
        colours[at] if known else "" for at, known in zip(classes.tolist(), np.isfinite(values), strict=True)
    ]


def class_colours(edges: Floats) -> list[str]:
    return [SHADES[at] for at in np.linspace(0, len(SHADES) - 1, len(edges) - 1).round().astype(int)]


def colour_key(x: float, y: float, width: float, edges: Floats, unit: str) -> list[Markup]:
    across = np.linspace(x, x + width, len(edges))
    return [
        *(
            element("rect", x=left, y=y, width=across[1] - across[0], height=9, fill=colour)
            for left, colour in zip(across, class_colours(edges), strict=False)
        ),
        *(text(at, y + 22, f"{edge:g}") for at, edge in zip(across, edges, strict=True)),
        text(x + width + 8, y + 9, unit, "start"),
    ]
