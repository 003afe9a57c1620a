"""What the columns of exported tables hold, for formats whose columns have types."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from airquilt.analysis.model import Times

Kind = Literal["time", "whole", "number", "text"]

# These differ between the quantities of one place and time, and so get a column for each in a wide table.
MEASURES = (
    *("value", "corrected", "raw", "low", "high", "measured"),
    *("limit", "days_over", "days_over_low", "days_over_high"),
)
REMARKS = ("flag", "basis", "borrowed_from")

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("time", "from", "to", "since", "opened", "closed"), "time"),
    **dict.fromkeys(("id", "rank", "horizon", "aqi", "region"), "whole"),
    **dict.fromkeys((*MEASURES, "lat", "lon", "period"), "number"),
    **dict.fromkeys(("gain", "total_gain", "confidence", "chance", "cost"), "number"),
}


def kind_of(column: str) -> Kind:
    return "number" if column.startswith("p_") else _KINDS.get(column, "text")


def as_times(cells: Sequence[Any]) -> Times:
    """From ISO text in UTC. None becomes NaT."""
    place = {text: at for at, text in enumerate(dict.fromkeys(cells))}
    distinct = np.array([text and text.removesuffix("Z") for text in place], "datetime64[ms]")
    return distinct[np.fromiter(map(place.__getitem__, cells), np.int64, len(cells))]
