"""Legal limits and guidelines for outdoor air, with each one's own rules. docs/statistics.md lists them."""

from airquilt.analysis.limits.rules import Limit, LimitSet
from airquilt.analysis.limits.sets import LIMIT_SETS

__all__ = ["LIMIT_SETS", "Limit", "LimitSet"]
