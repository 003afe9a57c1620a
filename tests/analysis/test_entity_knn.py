import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airquilt import NotEnoughData, Series, Sites, compare, extrapolate, select_features, trends
from airquilt.formats.readings import read_readings
from airquilt.formats.sites import read_sites
from airquilt_agent.protocol.errors import InputError

START, DAY = np.datetime64("2020-01-01"), np.timedelta64(1, "D")
YEAR_DAYS = 365.25


def sites_of(count, **features):
    return Sites([f"s{site}" for site in range(count)], 50 + 0.01 * np.arange(count), [8] * count, features)


def two_kinds(seed=0, count=40):
    """Noisy series of unequal length and spacing. `traffic` decides the slope; no other feature matters."""
    rng = np.random.default_rng(seed)
    traffic = np.arange(count) % 2
    series = []
    for busy in traffic:
        days = np.sort(rng.choice(2000, rng.integers(25, 60), replace=False))
        series.append(
            Series(START + DAY * days, (2 * busy - 1) * (days - 450) / YEAR_DAYS + rng.normal(size=len(days)))
        )
    return series, sites_of(count, traffic=traffic, **{f"idle{n}": rng.random(count) for n in range(6)})


def errors(scores):
    return {score.method: score.rmse for score in scores if score.clock == "global"}


def test_the_papers_result_on_epa_carbon_monoxide(shared):
    folder = shared / "data/networks/epa_monthly"
    sites = read_sites(folder / "stations.csv")
    chunks = list(read_readings(folder / "readings.csv.gz"))
    column = [label.quantity for label in chunks[0].labels].index("co")
    series = [
        Series(
            np.concatenate([c.start_ms for c in chunks if c.station == site]).astype("datetime64[ms]"),
            np.concatenate([c.values[:, column] for c in chunks if c.station == site]),
        )
        for site in sites.ids
    ]
    error = errors(compare(series, sites, k=10))
    assert error["data augmentation"] <= 0.75 * error["own data alone"]
    assert error["data augmentation"] <= 0.85 * error["random entities"]
    assert error["data augmentation"] < error["model augmentation"] < error["random entities"]
    assert np.mean([trend.per_year < 0 for trend in trends(series, sites)]) > 0.9


@given(seed=st.integers(0, 999), clock=st.sampled_from(["global", "entity"]))
def test_both_augmentations_match_plain_least_squares(seed, clock):
    rng = np.random.default_rng(seed)
    days = [np.sort(rng.choice(900, rng.integers(6, 30), replace=False)) for _ in range(3)]
    covariates = [1000 + rng.normal(size=len(each)) for each in days]
    values = [rng.normal(size=len(each)) for each in days]
    zeros = [each[0] * (clock == "entity") for each in days]
    designs = [
        np.c_[np.ones(len(d)), d - zero, c] for d, zero, c in zip(days, zeros, covariates, strict=True)
    ]
    fits = {
        "data": np.linalg.lstsq(np.vstack(designs), np.concatenate(values))[0],
        "model": np.mean([np.linalg.lstsq(x, y)[0] for x, y in zip(designs, values, strict=True)], axis=0),
    }
    series = [Series(START + DAY * d, v, c) for d, v, c in zip(days, values, covariates, strict=True)]
    for name, fit in fits.items():
        got = extrapolate(
            series,
            sites_of(3),
            [START + DAY * 950],
            np.full((1, 3, 1), 1001),
            k=2,
            augmentation=name,
            clock=clock,
        )
        assert got[0] == pytest.approx([fit @ [1, 950 - zero, 1001] for zero in zeros], abs=1e-5)


def test_near_and_far_are_the_ends_of_the_last_two_fifths():
    values = np.concatenate([np.zeros(30), [1, 1], np.full(16, 2), [3, 3]])
    alone = compare([Series(START + DAY * np.arange(50), values)] * 2, sites_of(2))[0]
    assert alone[:5] == ("own data alone", "global", pytest.approx(4.2**0.5), 1, 3)


def test_selection_and_pruning_remove_false_neighbours():
    series, sites = two_kinds()
    error = errors(compare(series, sites, groups=sites.features["traffic"]))
    assert "traffic" in select_features(series, sites)
    for method in ("selected features", "pruned by group"):
        assert error[method] < 0.9 * min(error["data augmentation"], error["own data alone"])


def test_selection_never_sees_the_test_part():
    series, sites = two_kinds()
    rng = np.random.default_rng(0)
    spoiled = [
        Series(one.times, one.values + (np.arange(len(one)) >= round(0.6 * len(one))) * rng.normal(0, 50))
        for one in series
    ]
    assert compare(spoiled, sites)[-1].features == compare(series, sites)[-1].features


def test_a_site_without_observations_takes_its_neighbours_line():
    line, empty = Series(START + DAY * np.arange(5), np.arange(5)), Series([], [])
    got = extrapolate([line, empty, empty], sites_of(3), [START + DAY * 10], groups=["a", "a", "b"])
    np.testing.assert_allclose(got, [[10, 10, np.nan]], rtol=1e-6)


def seasonal(first_day, days, level, per_year=-2.0):
    day = first_day + np.arange(days)
    return Series(
        START + DAY * day, level + per_year * day / YEAR_DAYS + 20 * np.cos(2 * np.pi * day / YEAR_DAYS)
    )


def test_neither_seasons_nor_a_dirtier_late_neighbour_pass_for_a_trend():
    found = trends([seasonal(0, 900, 30), seasonal(1500, 600, 200), seasonal(2000, 60, 30)], sites_of(3))
    assert [trend.per_year for trend in found] == pytest.approx([-2, -2, -2], abs=0.3)
    assert [trend.neighbours for trend in found] == [["s1"], ["s0"], ["s0", "s1"]]
    assert [bool(trend.note) for trend in found] == [False, False, True]
    assert np.isnan(found[2].own_per_year)


def test_a_young_network_has_no_trend_and_says_so():
    for trend in trends([seasonal(0, 400, 30), Series([], [])], sites_of(2)):
        assert np.isnan(trend.per_year)
        assert trend.note == "the record is too short to tell a trend from the seasons"


def test_a_series_is_sorted_and_loses_incomplete_rows():
    series = Series(
        ["2020-03", "2020-01", "NaT", "2020-02", "2020-04"], [3, 1, 0, np.nan, 4], [0, 0, 0, 0, np.inf]
    )
    assert series.values.tolist() == [1, 3]


def test_bad_input_is_explained():
    series, sites = two_kinds(count=4)
    with pytest.raises(NotEnoughData, match="waiting for two sites"):
        compare([one.select(slice(5)) for one in series], sites)
    with pytest.raises(InputError, match="3 series for 4 sites"):
        trends(series[:3], sites)
    with pytest.raises(InputError, match="give one each"):
        Series([START], [1, 2])
    for options in (
        {"k": -1},
        {"clock": "sun"},
        {"augmentation": "no"},
        {"features": ["no"]},
        {"groups": [1]},
    ):
        with pytest.raises(InputError, match=";"):
            extrapolate(series, sites, [START], **options)
