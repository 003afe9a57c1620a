"""airquilt's analysis on plain arrays, and its stored hourly values. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airquilt.analysis.aqi import sub_index
    from airquilt.analysis.correction import correct
    from airquilt.analysis.detection import detect
    from airquilt.analysis.entity_knn import Series, compare, extrapolate, select_features, trends
    from airquilt.analysis.filling import fill
    from airquilt.analysis.forecasting import backtest, forecast
    from airquilt.analysis.inference import infer
    from airquilt.analysis.model import Cube, NotEnoughData, Sites
    from airquilt.analysis.outliers import unusual_hours
    from airquilt.analysis.placement import place
    from airquilt.formats.cube import read_cube
    from airquilt.services.reader import Reader as open

__all__ = [
    "Cube",
    "NotEnoughData",
    "Series",
    "Sites",
    "backtest",
    "compare",
    "correct",
    "detect",
    "extrapolate",
    "fill",
    "forecast",
    "infer",
    "open",
    "place",
    "read_cube",
    "select_features",
    "sub_index",
    "trends",
    "unusual_hours",
]

# Loaded on first use, so that `airquilt --help` is quick and works without numpy.
_NAMES_IN = {
    "analysis.aqi": ["sub_index"],
    "analysis.correction": ["correct"],
    "analysis.detection": ["detect"],
    "analysis.entity_knn": ["Series", "compare", "extrapolate", "select_features", "trends"],
    "analysis.filling": ["fill"],
    "analysis.forecasting": ["backtest", "forecast"],
    "analysis.inference": ["infer"],
    "analysis.model": ["Cube", "NotEnoughData", "Sites"],
    "analysis.outliers": ["unusual_hours"],
    "analysis.placement": ["place"],
    "formats.cube": ["read_cube"],
    "services.reader": ["open"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_IN.items():
        if name in names:
            return getattr(import_module(f"airquilt.{module}"), "Reader" if name == "open" else name)
    raise AttributeError(f"module 'airquilt' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
