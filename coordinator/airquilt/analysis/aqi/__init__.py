"""Air quality indices: from one mean, from live hourly means, and from an uncertain map. See docs/aqi.md."""

from airquilt.analysis.aqi.live import AirIndex, live_index
from airquilt.analysis.aqi.lookup import sub_index
from airquilt.analysis.aqi.maps import MapIndex, map_index
from airquilt.analysis.aqi.rules import NO_CATEGORY, Category, Standard
from airquilt.analysis.aqi.standards import DEFAULT_STANDARD, STANDARDS, standard_named

__all__ = [
    "DEFAULT_STANDARD",
    "NO_CATEGORY",
    "STANDARDS",
    "AirIndex",
    "Category",
    "MapIndex",
    "Standard",
    "live_index",
    "map_index",
    "standard_named",
    "sub_index",
]
