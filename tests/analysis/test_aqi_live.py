import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtri

from airquilt.analysis.aqi import STANDARDS, live_index, map_index
from airquilt.analysis.model import Estimate, NotEnoughData
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import conversion, make_label

NAN = np.nan
TYPICAL = {"pm25": 30, "pm10": 60, "o3": 120, "no2": 60, "so2": 300, "co": 3000}


def ppb(gas, values):
    return np.array(values) * conversion(make_label(gas, "ppb"))[0]


def now(standard, **series):
    """The last hour at one place: index, dominant, partial. Shorter series start with a gap."""
    hourly = {name: np.r_[[NAN] * 24, values][-24:, None] for name, values in series.items()}
    air = live_index(hourly, standard)
    return None if np.isnan(air.index[-1, 0]) else air.index[-1, 0], air.dominant[-1, 0], air.partial[-1, 0]


@pytest.mark.parametrize(
    ("standard", "series", "index"),
    [
        ("us-epa-2024", {"pm25": [18, 30]}, 82),
        ("us-epa-2024", {"pm25": [28, NAN, NAN, 36]}, None),
        ("us-epa-2024", {"pm25": [0, -1, 0]}, 0),
        ("us-epa-2024", {"no2": ppb("no2", [54])}, 51),
        ("us-epa-2024", {"co": ppb("co", [4500] * 5)}, None),
        ("us-epa-2024", {"co": ppb("co", [4500] * 6)}, 51),
        ("us-epa-2024", {"o3": ppb("o3", [30] * 7 + [124])}, 38),
        ("us-epa-2024", {"o3": ppb("o3", [30] * 7 + [125])}, 101),
        ("us-epa-2024", {"o3": ppb("o3", [210] * 8)}, 300),
        ("us-epa-2024", {"o3": ppb("o3", [405] * 8)}, 301),
        ("us-epa-2024", {"so2": ppb("so2", [10] * 23 + [900])}, 200),
        ("us-epa-2024", {"so2": ppb("so2", [305] * 24)}, 201),
        ("us-epa-2024", {"so2": ppb("so2", [400] * 23 + [35])}, 50),
        ("us-epa-2024", {"no2_raw": [500], "temperature": [20]}, None),
        ("cn-hj633-2026", {"so2": [1600] * 24}, 200),
        ("cn-hj633-2012", {"so2": [1600] * 24}, 300),
        ("cn-hj633-2012", {"so2": [1600]}, 200),
        ("cn-hj633-2026", {"pm25": [60], "no2": [NAN]}, 100),
        ("cn-hj633-2026", {"pm25": [60], "no2": [20, NAN]}, None),
        ("cn-hj633-2026", {"pm25": [61], "no2": [20, NAN]}, 101),
        ("cn-hj633-2012", {"pm25": [75], "no2": [20, NAN]}, 100),
        ("in-naqi", {"pm25": [45] * 16, "no2": [9] * 16, "co": [9] * 6}, 75),
        ("in-naqi", {"pm25": [45] * 15, "no2": [9] * 16, "co": [9] * 6, "so2": [9] * 16}, None),
        ("in-naqi", {"pm25": [45] * 16, "no2": [9] * 16}, None),
        ("in-naqi", {"pm25": [9] * 16, "no2": [9] * 16, "o3": [748] * 8}, 400),
        ("in-naqi", {"pm25": [9] * 16, "no2": [9] * 16, "o3": [20] * 7 + [260]}, 50),
        ("uk-daqi", {"pm25": [36] * 17}, None),
        ("uk-daqi", {"pm25": [36] * 18}, 4),
        ("uk-daqi", {"so2": [0, 267], "co": [90_000]}, 4),
    ],
)
def test_real_time_rules(standard, series, index):
    assert now(standard, **series)[0] == index


def test_dominant_and_partial():
    assert now("cn-hj633-2026", pm25=[35]) == (50, "", True)
    assert now("cn-hj633-2026", pm10=[120], pm25=[60], o3=[3]) == (100, "pm25+pm10", True)
    assert now("eu-eea-2024", pm25=[16]) == (3, "pm25", True)
    assert now("eu-eea-2024", pm25=[16], no2=[61], o3=[3]) == (4, "no2", False)
    assert now("us-epa-2024", **{name: [value] * 24 for name, value in TYPICAL.items()})[1:] == ("so2", False)
    assert now("us-epa-2024", pm25=[NAN]) == (None, "", False)


def random_hours(hours, places, gaps):
    rng = np.random.default_rng(0)
    hourly = {}
    for name, level in TYPICAL.items():
        values = level * rng.lognormal(0, 0.9, places) * rng.lognormal(0, 0.3, (hours, places))
        hourly[name] = np.where((rng.random(values.shape) < gaps) | (rng.random(places) < 0.3), NAN, values)
    return hourly


@pytest.mark.parametrize("standard", STANDARDS)
def test_a_day_of_history_is_enough(standard):
    hourly = random_hours(60, 200, gaps=0.2)
    hourly["pm25"][5] = 1e30
    whole = live_index(hourly, standard)
    day = live_index({name: values[-24:] for name, values in hourly.items()}, standard)
    assert np.isfinite(whole.index[-1]).any()
    assert_array_equal(whole.index[-1], day.index[-1])
    assert_array_equal(whole.dominant[-1], day.dominant[-1])


@pytest.mark.parametrize("standard", STANDARDS)
def test_a_certain_map_has_the_live_index_even_on_an_edge(standard):
    hourly = random_hours(24, 200, gaps=0.1)
    hourly["pm25"][:, :150] = np.arange(150) / 2
    hourly["no2"][:, 150:] = ppb("no2", 54)
    air = live_index(hourly, standard)
    found = map_index({name: Estimate(values, values, values) for name, values in hourly.items()}, standard)
    for index in found.index, found.low, found.high:
        assert_array_equal(index, air.index[-1])
    assert_array_equal(found.dominant, air.dominant[-1])
    known = ~np.isnan(found.index)
    assert (found.probability[known, STANDARDS[standard].category(found.index[known])] == 1).all()
    assert np.isnan(found.probability[~known]).all()


@pytest.mark.parametrize("standard", STANDARDS)
def test_map_probabilities_match_the_live_index_of_many_draws(standard):
    rules, places, draws = STANDARDS[standard], 60, 100
    hourly = random_hours(24, places, gaps=0)
    estimates = {name: Estimate(values, 0.7 * values, 1.8 * values) for name, values in hourly.items()}
    found = map_index(estimates, standard)
    z = ndtri((np.arange(draws) + 0.5) / draws) / ndtri(0.95)
    factors = 1 + z * np.where(z < 0, 0.3, 0.8)
    drawn = {name: (values[..., None] * factors).reshape(24, -1) for name, values in hourly.items()}
    categories = rules.category(live_index(drawn, standard).index[-1].reshape(places, draws))
    shares = (categories[..., None] == np.arange(len(rules.categories))).mean(axis=1)
    known = ~np.isnan(found.index)
    assert_allclose(found.probability[known], shares[known], atol=1.01 / draws)
    assert_allclose(found.probability[known].sum(axis=1), 1)
    assert ((found.low <= found.index) & (found.index <= found.high))[known].all()


def test_bad_input():
    with pytest.raises(InputError, match="same shape"):
        live_index({"pm25": np.ones((3, 2)), "no2": np.ones((3, 1))})
    with pytest.raises(NotEnoughData, match="waiting for a map"):
        map_index({})
