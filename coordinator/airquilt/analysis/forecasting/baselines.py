"""The default is measured against these methods."""

from collections.abc import Sequence

import numpy as np

from airquilt.analysis.entity_knn.neighbours import no_links
from airquilt.analysis.entity_knn.regression import augment_data
from airquilt.analysis.forecasting.history import History, Model
from airquilt.analysis.forecasting.tables import DAY, Rows, day_before
from airquilt.analysis.model import Floats


def naive(history: History, horizons: Sequence[int]) -> Model:
    """Forecast that each site stays at its latest value."""
    return Model(
        lambda rows: np.tile(rows.of(history.latest), (len(horizons), 1)), no_links(len(history.columns))
    )


def entity_knn(history: History, horizons: Sequence[int]) -> Model:
    """Fit a regression for each horizon by data augmentation, on the global clock.

    Source: Unnikrishnan and others, "Entity-level stream classification", 2019,
    doi:10.1007/s41060-019-00177-1.
    """
    fits = [_augmented(history, horizon) for horizon in horizons]

    def predict(rows: Rows) -> Floats:
        now = rows.of(history.latest)
        pairs = zip(horizons, fits, strict=True)
        return np.array(
            [now + np.einsum("ri,ir->r", fit[rows.site], _inputs(history, rows, h)) for h, fit in pairs]
        )

    return Model(predict, history.neighbours)


def _inputs(history: History, rows: Rows, horizon: int) -> list[Floats]:
    """Return 1, the time, the value now, and the last value at the target's time of day."""
    now, yesterday = rows.of(history.latest), rows.of(history.values, day_before(horizon))
    return [np.ones(now.shape), rows.hour / DAY, now, np.where(np.isnan(yesterday), now, yesterday)]


def _augmented(history: History, horizon: int) -> Floats:
    """Return the coefficients of the change from now, as (site, input)."""
    change = history.training[horizon:] - history.training[:-horizon]
    table = np.array([*_inputs(history, Rows(*np.indices(change.shape)), horizon), change])
    table[:, np.isnan(change)] = 0
    return augment_data(np.einsum("its,jts->sij", table, table), history.neighbours)
