"""Which columns of the places may inform a plan."""

import re

import numpy as np

from airquilt.analysis.landuse import FEATURES
from airquilt.analysis.model import Sites

# These columns are terms of a plan, and say nothing of the air.
REQUIRED, FORBIDDEN, COST, POPULATION = "required", "forbidden", "cost", "population"
_IDENTIFIER = re.compile(r"(^|[\W_])(id|no|nr|num|number|serial|code|ref|pole)$")


def why_unused(column: str, stations: Sites) -> str:
    """Say why a column cannot inform the kernel, or return "" if it can.

    Only readings can show how a feature bears on the air. Land use is known to, so it serves without them.
    """
    values = stations.features.get(column, np.empty(0))
    values = values[np.isfinite(values)]
    if column in FEATURES and not len(stations):
        return ""
    if column in (REQUIRED, FORBIDDEN, COST):
        return "it does not describe the air"
    if not len(values):
        return "no station has it"
    if _IDENTIFIER.search(column) and len(np.unique(values)) == len(values):
        return "it numbers the sites"
    return ""


def marked(candidates: Sites, column: str) -> list[str]:
    """Return the ids of the candidates that say yes in this column."""
    return [candidates.ids[row] for row in np.flatnonzero(candidates.features.get(column, np.empty(0)) > 0)]
