"""Finds unusual hours and daily patterns by tensor decomposition. docs/outliers.md describes it for operators.

The default, `hosvd`, truncates the higher-order SVD of the scaled (time, quantity, site) tensor. With an hour's
time factors f, the centre μ and covariance S of its nearest cluster, and its cells' residuals r of usual size σ,

    T² = (f − μ)ᵀ·S⁻¹·(f − μ) and Q = Σ (r / σ)².

S is widened for the hour's gaps. An hour is unusual if either statistic passes its control limit. The ranks are
bounded, so the cost is linear in the tensor's size.

Source: Souza, Aquino and Gomes, "A method to detect data outliers from smart urban spaces via tensor analysis",
2019, of which only the abstract was used. The handling of gaps and the limits are our own.
"""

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
