"""Unusual hours and daily patterns, by tensor decomposition. See docs/outliers.md."""

from airquilt.analysis.outliers.factors import METHODS
from airquilt.analysis.outliers.monitoring import NO_CLUSTER, Monitoring, Statistic, unusual_hours
from airquilt.analysis.outliers.summaries import Event, Pattern, daily_patterns, unusual_events

__all__ = [
    "METHODS",
    "NO_CLUSTER",
    "Event",
    "Monitoring",
    "Pattern",
    "Statistic",
    "daily_patterns",
    "unusual_events",
    "unusual_hours",
]
