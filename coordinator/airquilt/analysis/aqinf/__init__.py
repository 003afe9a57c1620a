"""Affinity-graph inference (AQInf) and greedy entropy minimisation (GEM).

After Hsieh, Lin and Zheng, KDD 2015. docs/aqinf.md lists the choices that are ours.
"""

from airquilt.analysis.aqinf.gem import Ranking, rank
from airquilt.analysis.aqinf.infer import Fit, entropy, estimate

__all__ = ["Fit", "Ranking", "entropy", "estimate", "rank"]
