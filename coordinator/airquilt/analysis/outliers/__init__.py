"""Unusual hours, daily patterns and faulty readings, by tensor decomposition. See docs/outliers.md."""

from airquilt.analysis.outliers.detection import DETECTORS, Detection, detect
from airquilt.analysis.outliers.factors import METHODS
from airquilt.analysis.outliers.monitoring import NO_CLUSTER, Monitoring, Statistic, unusual_hours
from airquilt.analysis.outliers.summaries import Event, Pattern, daily_patterns, unusual_events

__all__ = [
    "DETECTORS",
    "METHODS",
    "NO_CLUSTER",
    "Detection",
    "Event",
    "Monitoring",
    "Pattern",
    "Statistic",
    "daily_patterns",
    "detect",
    "unusual_events",
    "unusual_hours",
]
