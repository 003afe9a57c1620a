"""Affinity-graph inference (AQInf) and greedy entropy minimisation (GEM).

An edge weighs w = exp(−Σ π²·(a·Δf + b)), summed over the features f. Each unlabelled node holds the
weighted mean of its neighbours' distributions, P = Σ w·P[neighbour] / Σ w. Inference costs
O(hours·places·stations). GEM needs O(candidates²) memory and up to O(candidates³) time.

Source: slides on Hsieh, Lin and Zheng, "Inferring Air Quality for Station Location Recommendation Based on
Urban Big Data", KDD 2015. docs/aqinf.md lists the choices that are ours.
"""

from airquilt.analysis.aqinf.gem import Ranking, rank
from airquilt.analysis.aqinf.infer import Fit, entropy, estimate

__all__ = ["Fit", "Ranking", "entropy", "estimate", "rank"]
