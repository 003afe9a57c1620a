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
_HOMES = {
    "Cube": "analysis.model",
    "NotEnoughData": "analysis.model",
    "Series": "analysis.entity_knn",
    "Sites": "analysis.model",
    "backtest": "analysis.forecasting",
    "compare": "analysis.entity_knn",
    "correct": "analysis.correction",
    "detect": "analysis.detection",
    "extrapolate": "analysis.entity_knn",
    "fill": "analysis.filling",
    "forecast": "analysis.forecasting",
    "infer": "analysis.inference",
    "place": "analysis.placement",
    "read_cube": "formats.cube",
    "select_features": "analysis.entity_knn",
    "sub_index": "analysis.aqi",
    "trends": "analysis.entity_knn",
    "unusual_hours": "analysis.outliers",
}


def __getattr__(name: str) -> Any:
    if name == "open":
        return import_module("airquilt.services.reader").Reader
    if name not in _HOMES:
        raise AttributeError(f"module 'airquilt' has no attribute '{name}'")
    return getattr(import_module(f"airquilt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
