"""An evolutionary search for the static features whose neighbours predict best."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress

import numpy as np

from airquilt.analysis.entity_knn.neighbours import Groups, group_numbers, nearest, static_space
from airquilt.analysis.entity_knn.regression import Clock, augment_data, mean_values, rmse
from airquilt.analysis.entity_knn.series import Series, future, long_enough, training
from airquilt.analysis.model import Sites

POPULATION = 16
GENERATIONS = 12
MAX_SITES = 1000  # Each candidate costs a neighbour search, so larger networks are sampled.

Genes = tuple[bool, ...]


def select_features(
    series: Sequence[Series], sites: Sites, *, k: int = 10, groups: Groups = None, seed: int = 0
) -> list[str]:
    """The best subset of "position", "mean" and the sites' features.

    A subset is judged by data augmentation on a 60/40 split of `series`, so pass training data only.
    """
    rng = np.random.default_rng(seed)
    kept = np.sort(rng.permutation(long_enough(series, sites))[:MAX_SITES])
    series, numbers = [series[site] for site in kept.tolist()], group_numbers(sites, groups)[kept]
    clock = Clock.of(series, "global")
    early, late = clock.moments(series, training), clock.moments(series, future)
    space = static_space(sites.select(kept), {"mean": mean_values(early)})

    @cache
    def error(genes: Genes) -> float:
        chosen = dict(compress(space.items(), genes))
        if not chosen:
            return np.inf
        return rmse(augment_data(early, nearest(chosen, k, numbers, np.full(len(kept), True))), late)

    return list(compress(space, _evolve(error, len(space), rng)))


def _evolve(error: Callable[[Genes], float], length: int, rng: np.random.Generator) -> Genes:
    """The better half of each generation survives, and breeds by uniform crossover and mutation."""
    population = rng.random((POPULATION, length)) < 0.5
    population[0] = True
    half = POPULATION // 2
    for _ in range(GENERATIONS):
        survivors = population[np.argsort([error(tuple(genes)) for genes in population], stable=True)[:half]]
        mothers, fathers = survivors[rng.integers(half, size=(2, half))]
        children = np.where(rng.random(mothers.shape) < 0.5, mothers, fathers)
        population = np.vstack([survivors, children ^ (rng.random(children.shape) < 1 / length)])
    return min(map(tuple, population.tolist()), key=error)
