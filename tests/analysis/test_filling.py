import numpy as np
import pytest
from scipy.signal import lfilter

import airquilt
from airquilt import Cube, NotEnoughData, Sites
from airquilt.analysis.filling.regression import Regression


def network(hours, stations, seed=0):
    """Air that the city shares, with a gain and a little air of its own at each station."""
    rng = np.random.default_rng(seed)
    shared = lfilter([0.2], [1, -0.95], rng.normal(size=(hours, 1)), axis=0)
    season = 0.6 * np.cos(np.linspace(0, 2 * np.pi, hours))[:, None]
    own = lfilter([0.05], [1, -0.8], rng.normal(size=(hours, stations)), axis=0)
    truth = 20 * rng.uniform(0.7, 1.5, stations) * np.exp(shared + season + own)
    return truth, Sites(list(map(str, range(stations))), *rng.uniform(50, 50.1, (2, stations)))


def cube_of(values, sites, quantity="pm25"):
    return Cube(np.arange(len(values)).astype("datetime64[h]"), [quantity], sites, values[:, None])


def test_gaps_are_filled_better_than_by_a_straight_line_and_the_interval_holds():
    truth, sites = network(720, 8)
    hidden = np.repeat(np.random.default_rng(1).random((120, 8)) < 0.15, 6, axis=0)
    values = np.where(hidden, np.nan, truth)
    values[:, 7], hidden[:, 7] = np.nan, False
    got = airquilt.fill(cube_of(values, sites), "pm25")

    for band in got:
        assert np.array_equal(band[~hidden], values[~hidden], equal_nan=True)
    hours, gaps = np.arange(720), hidden[:, 0]
    straight = np.interp(hours, hours[~gaps], truth[~gaps, 0])
    assert np.abs(got.mean - truth)[gaps, 0].mean() < 0.4 * np.abs(straight - truth[:, 0])[gaps].mean()
    assert 0.8 < ((got.low <= truth) & (truth <= got.high))[hidden].mean() < 0.98


@pytest.mark.parametrize(("stations", "quantity"), [(1, "pm25"), (2, "temperature"), (55, "light")])
@pytest.mark.parametrize("constant", [False, True])
def test_any_record_is_filled_with_ordered_numbers(stations, quantity, constant):
    truth, sites = network(72, stations)
    sites.lat[0] = np.nan
    values = np.where(np.random.default_rng(2).random(truth.shape) < 0.1, np.nan, 0 if constant else truth)
    values[:3] = values[-2:] = values[30:36] = np.nan
    if stations > 2:
        values[:, 1], values[40, 1] = np.nan, 5
    got = airquilt.fill(cube_of(values, sites, quantity), quantity)
    assert ((got.low <= got.mean) & (got.mean <= got.high)).all()
    assert got.mean.max() < 3 * truth.max()


def test_what_cannot_be_filled_says_why():
    truth, sites = network(30, 3)
    with pytest.raises(NotEnoughData, match="48 hours"):
        airquilt.fill(cube_of(truth, sites), "pm25")
    with pytest.raises(ValueError, match="do not average"):
        airquilt.fill(cube_of(truth, sites, "wind_direction"), "wind_direction")


def test_one_season_gives_the_year_s_mean_unless_nobody_saw_the_rest():
    truth, sites = network(8760, 10)
    values = truth.copy()
    values[2190:, 0] = np.nan
    estimate = Regression("pm25", values, sites).mean(0)
    assert np.nanmean(values[:, 0]) > 1.15 * truth[:, 0].mean()
    assert estimate.mean == pytest.approx(truth[:, 0].mean(), rel=0.02)
    assert 0.85 * estimate.mean < estimate.low < truth[:, 0].mean() < estimate.high < 1.15 * estimate.mean
    values[6000:] = np.nan
    assert Regression("pm25", values, sites).mean(0) is None
