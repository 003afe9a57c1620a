"""The methods that the default is measured against."""

from collections.abc import Sequence

import numpy as np

from airquilt.analysis.entity_knn.neighbours import no_links
from airquilt.analysis.entity_knn.regression import augment_data
from airquilt.analysis.forecasting.past import Model, Past
from airquilt.analysis.forecasting.tables import DAY, Rows, day_before
from airquilt.analysis.model import Floats


def naive(past: Past, horizons: Sequence[int]) -> Model:
    """The same as now."""
    return Model(lambda rows: np.tile(rows.of(past.latest), (len(horizons), 1)), no_links(len(past.columns)))


def entity_knn(past: Past, horizons: Sequence[int]) -> Model:
    """The published method: data augmentation, on the global clock, with a regression for each horizon."""
    fits = [_augmented(past, horizon) for horizon in horizons]

    def predict(rows: Rows) -> Floats:
        now = rows.of(past.latest)
        pairs = zip(horizons, fits, strict=True)
        return np.array(
            [now + np.einsum("ri,ir->r", fit[rows.site], _inputs(past, rows, h)) for h, fit in pairs]
        )

    return Model(predict, past.neighbours)


def _inputs(past: Past, rows: Rows, horizon: int) -> list[Floats]:
    """1, the time, and two covariates: the value now, and the last at the target's time of day."""
    now, yesterday = rows.of(past.latest), rows.of(past.values, day_before(horizon))
    return [np.ones(now.shape), rows.hour / DAY, now, np.where(np.isnan(yesterday), now, yesterday)]


def _augmented(past: Past, horizon: int) -> Floats:
    """The coefficients of the change from now, as (site, input)."""
    change = past.training[horizon:] - past.training[:-horizon]
    table = np.array([*_inputs(past, Rows(*np.indices(change.shape)), horizon), change])
    table[:, np.isnan(change)] = 0
    return augment_data(np.einsum("its,jts->sij", table, table), past.neighbours)
