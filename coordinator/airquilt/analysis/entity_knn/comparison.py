"""The paper's experiment, and its predictions for any times."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.entity_knn.neighbours import Groups, at_random, group_numbers, nearest, static_space
from airquilt.analysis.entity_knn.regression import (
    AUGMENTATIONS,
    Clock,
    augment_data,
    mean_values,
    pooled,
    rmse,
    solve,
)
from airquilt.analysis.entity_knn.selection import select_features
from airquilt.analysis.entity_knn.series import (
    Series,
    far_future,
    future,
    long_enough,
    near_future,
    require_one_per_site,
    training,
    whole,
)
from airquilt.analysis.model import Floats, NotEnoughData, Sites
from airquilt_agent.protocol.errors import InputError

RANDOM_DRAWS = 30


class Score(NamedTuple):
    """RMSE over the last 40% of every series, and over the first and the last tenth of that."""

    method: str
    clock: str
    rmse: float
    near: float
    far: float
    features: tuple[str, ...] = ()


def compare(
    series: Sequence[Series], sites: Sites, k: int = 10, *, groups: Groups = None, seed: int = 0
) -> list[Score]:
    """Train each variant on the first 60% of each site's series, and score it on the rest.

    `groups` has a label for each site, and adds a row in which sites borrow only within their group.
    """
    kept = long_enough(series, sites)
    unpruned, pruned = (group_numbers(sites, labels)[kept] for labels in (None, groups))
    series, sites = [series[site] for site in kept], sites.select(kept)
    parts = (training, future, near_future, far_future)
    clocks = {name: Clock.of(series, name) for name in ("global", "entity")}
    moments = {name: [clock.moments(series, part) for part in parts] for name, clock in clocks.items()}
    known = moments["global"][0]
    space = static_space(sites, {"mean": mean_values(known)})
    everyone, rng = np.full(len(sites), True), np.random.default_rng(seed)

    def score(method: str, fits: list[Floats], clock: str = "global", features: Sequence[str] = ()) -> Score:
        overall, near, far = (
            float(np.mean([rmse(fit, test) for fit in fits])) for test in moments[clock][1:]
        )
        return Score(method, clock, overall, near, far, tuple(features))

    drawn = [augment_data(known, at_random(k, unpruned, rng)) for _ in range(RANDOM_DRAWS)]
    scores = [score("own data alone", [solve(known)]), score("random entities", drawn)]
    links = nearest(space, k, unpruned, everyone)
    for name, augment in AUGMENTATIONS.items():
        for clock in clocks:
            scores.append(score(f"{name} augmentation", [augment(moments[clock][0], links)], clock, [*space]))
    if groups is not None:
        fit = augment_data(known, nearest(space, k, pruned, everyone))
        scores.append(score("pruned by group", [fit], features=[*space]))
    try:
        chosen = select_features([one.select(training(len(one))) for one in series], sites, k=k, seed=seed)
    except NotEnoughData:  # The training parts are too short to be split again.
        return scores
    fit = augment_data(known, nearest({name: space[name] for name in chosen}, k, unpruned, everyone))
    return [*scores, score("selected features", [fit], features=chosen)]


def extrapolate(
    series: Sequence[Series],
    sites: Sites,
    times: ArrayLike,
    covariates: ArrayLike | None = None,
    *,
    k: int = 10,
    augmentation: str = "data",
    clock: str = "global",
    features: Sequence[str] | None = None,
    groups: Groups = None,
) -> Floats:
    """Fit on all of `series` and predict as (time, site). `covariates` is (time, site, covariate).

    `features` narrows the static space, as `select_features` advises. A site with an empty series gets
    its neighbours' line, or NaN if it has none.
    """
    require_one_per_site(series, sites)
    if augmentation not in AUGMENTATIONS:
        raise InputError(f"there is no augmentation '{augmentation}'; choose from {', '.join(AUGMENTATIONS)}")
    if not any(series):
        raise NotEnoughData("waiting for a site with observations")
    timer, stamps = Clock.of(series, clock), np.asarray(times, dtype="datetime64[s]").ravel()
    known = timer.moments(series, whole)
    shape = (len(stamps), len(sites), known.shape[1] - 3)
    given = np.empty((*shape[:2], 0)) if covariates is None else np.asarray(covariates, dtype=np.float64)
    if given.shape != shape:
        raise InputError(f"covariates has shape {given.shape}; (time, site, covariate) is {shape}")
    space = static_space(sites, {"mean": mean_values(known)})
    if features is not None:
        if not features or not space.keys() >= set(features):
            raise InputError(f"features cannot be {list(features)}; choose from {', '.join(space)}")
        space = {name: space[name] for name in features}
    counts = known[:, 0, 0]
    links = nearest(space, k, group_numbers(sites, groups), counts > 0)
    fits = AUGMENTATIONS[augmentation](known, links)
    fits[pooled(counts, links) == 0] = np.nan
    return np.column_stack(
        [timer.inputs(site, stamps, given[:, site]) @ fit for site, fit in enumerate(fits)]
    )
