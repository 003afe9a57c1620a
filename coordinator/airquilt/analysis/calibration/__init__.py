"""Corrections to a node's readings, and fitting one beside a reference. See docs/calibration-model.md."""

from airquilt.analysis.calibration.colocation import Fit, Refused, fit_colocation
from airquilt.analysis.calibration.corrections import (
    Colocation,
    Corrected,
    Correction,
    GainOffset,
    PlantowerHumidity,
)
from airquilt.analysis.calibration.targets import Metric

__all__ = [
    "Colocation",
    "Corrected",
    "Correction",
    "Fit",
    "GainOffset",
    "Metric",
    "PlantowerHumidity",
    "Refused",
    "fit_colocation",
]
