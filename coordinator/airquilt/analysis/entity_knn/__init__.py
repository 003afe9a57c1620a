"""Learning from similar sites, as published by Unnikrishnan and others (IJDSA 2019).

A site's neighbours are found in a static space, and lend their observations to its regression on time.
"""

from airquilt.analysis.entity_knn.comparison import Score, compare, extrapolate
from airquilt.analysis.entity_knn.selection import select_features
from airquilt.analysis.entity_knn.series import Series
from airquilt.analysis.entity_knn.trend import Trend, trends

__all__ = ["Score", "Series", "Trend", "compare", "extrapolate", "select_features", "trends"]
