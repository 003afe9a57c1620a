"""Group hours by their time factors, and measure how far an hour lies from its group."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import ClusterError, kmeans2, vq
from scipy.spatial.distance import cdist
from scipy.special import chdtri

from airquilt.analysis.model import Bools, Floats, Ints

MAX_CLUSTERS = 6
SAMPLE_HOURS = 1000  # For k-means and the silhouette, whose cost is quadratic.
LEAST_SHARE = 0.05
LEAST_DAYS = 3  # A pattern comes back. What happens once is an event, and gets no cluster to hide in.
TRIM = 1e-4  # Hours less likely than this take no part in a cluster's shape.
PRIOR_HOURS_PER_FACTOR = 5  # How far each cluster's covariance leans on that of all clusters.


class Clusters(NamedTuple):
    centres: Floats  # (cluster, rank), the largest cluster first.
    covariances: Floats  # (cluster, rank, rank)

    def nearest(self, factors: Floats) -> Ints:
        return np.asarray(vq(factors, self.centres)[0], dtype=np.int64)

    def distance(self, factors: Floats, error: Floats, labels: Ints) -> tuple[Floats, Floats]:
        """T², the squared Mahalanobis distance from each hour's own centre, and half its gradient."""
        offset = factors - self.centres[labels]
        gradient = np.linalg.solve(self.covariances[labels] + error, offset[..., None])[..., 0]
        return np.einsum("ti,ti->t", offset, gradient), np.asarray(gradient, dtype=np.float64)


def fit_clusters(factors: Floats, error: Floats, day: Ints) -> Clusters:
    """k-means with k by silhouette, then each cluster's shape without its outliers."""
    sample = np.sort(np.random.default_rng(0).permutation(len(factors))[:SAMPLE_HOURS])
    centres = _best_centres(factors[sample], day[sample])
    sizes = np.bincount(vq(factors, centres)[0], minlength=len(centres))
    centres = centres[np.argsort(-sizes, kind="stable")]
    labels = vq(factors, centres)[0].astype(np.int64)
    # Start from the nearest hours: a covariance that had seen an outlier would call it near.
    distance = np.square(factors - centres[labels]).sum(axis=1)
    kept = distance <= np.quantile(distance, 0.75)
    rank = factors.shape[1]
    for _ in range(4):
        clusters = _shapes(factors, labels, kept, centres)
        distance = clusters.distance(factors, error, labels)[0]
        kept = distance <= chdtri(rank, TRIM) * max(1, np.median(distance) / chdtri(rank, 0.5))
    return _shapes(factors, labels, kept, centres)


def _best_centres(factors: Floats, day: Ints) -> Floats:
    distances = np.asarray(cdist(factors, factors), dtype=np.float64)
    best, best_silhouette = np.median(factors, axis=0, keepdims=True), 0.0
    for k in range(2, min(MAX_CLUSTERS, len(np.unique(factors, axis=0))) + 1):
        with suppress(ClusterError):  # A cluster ran empty, so this k is too many.
            labels = kmeans2(factors, k, iter=20, minit="++", missing="raise", rng=0)[1]
            groups = [labels == label for label in range(k)]
            groups = [group for group in groups if _recurs(group, day)]
            if len(groups) > 1 and (silhouette := _silhouette(distances, np.array(groups))) > best_silhouette:
                best = np.array([np.median(factors[group], axis=0) for group in groups])
                best_silhouette = silhouette
    return best


def _recurs(group: Bools, day: Ints) -> bool:
    enough_days = len(np.unique(day[group])) >= min(LEAST_DAYS, len(np.unique(day)) - 1)
    return bool(enough_days and group.sum() >= max(4, LEAST_SHARE * len(group)))


def _silhouette(distances: Floats, groups: Bools) -> float:
    """The mean silhouette of (cluster, hour) memberships; an hour in no cluster counts as 0."""
    to_groups = (groups @ distances) / (groups.sum(axis=1, keepdims=True) - groups)
    own = (to_groups * groups).sum(axis=0)
    other = np.where(groups, np.inf, to_groups).min(axis=0)
    return float(np.mean(groups.any(axis=0) * (other - own) / np.maximum(np.maximum(own, other), 1e-12)))


def _shapes(factors: Floats, labels: Ints, kept: Bools, centres: Floats) -> Clusters:
    offsets = [factors[kept & (labels == label)] - centre for label, centre in enumerate(centres)]
    scatters = np.array([offset.T @ offset for offset in offsets])
    counts = np.array([len(offset) for offset in offsets])
    prior = PRIOR_HOURS_PER_FACTOR * factors.shape[1]
    pooled = scatters.sum(axis=0) / counts.sum()
    return Clusters(centres, (scatters + prior * pooled) / (counts + prior)[:, None, None])
