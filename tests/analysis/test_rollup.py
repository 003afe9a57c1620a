import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airquilt.analysis.rollup import hourly_means
from airquilt_agent.protocol.quantities import make_label, parse_label
from airquilt_agent.sampler import Sampler

MINUTE = 60_000
NAN = np.nan


def roll(quantities, *rows):
    """Rows are (start in minutes, period in minutes, *values)."""
    table = np.array(rows, dtype=float).reshape(len(rows), 2 + len(quantities))
    start, period = (table[:, :2].T * MINUTE).astype(np.int64)
    return hourly_means(start, period, table[:, 2:], [make_label(name) for name in quantities])


def test_readings_count_in_the_hour_of_their_start_by_their_period():
    hours, means = roll(["pm25"], (59, 30, 10), (0, 10, 50), (-1, 1, 7), (5, 61, 900), (180, 60, NAN))
    assert hours.tolist() == [-1, 0, 3]
    np.testing.assert_equal(means[:, 0], [7, 20, NAN])


def test_instant_readings_weigh_alike_and_count_beside_timed_ones():
    assert roll(["pm25"], (0, 0, 1), (1, 0, 2), (50, 0, 6))[1].item() == 3
    assert roll(["pm25"], (0, 0, 9), (1, 5, 0), (6, 5, 0))[1].item() == 3


def test_nothing_gives_nothing():
    assert roll(["pm25"])[1].shape == roll(["pm25"], (0, 1440, 5))[1].shape == (0, 1)


def test_noise_averages_as_energy():
    assert roll(["noise"], (0, 1, 40), (1, 1, 80))[1].item() == pytest.approx(76.9901, abs=1e-4)
    assert roll(["noise"], (0, 1, 9999), (1, 1, -9999))[1].item() == pytest.approx(9995.99, abs=1e-2)


@pytest.mark.parametrize(
    ("winds", "direction"),
    [
        ([(350, 1), (20, 1)], 5),
        ([(0, 1), (90, 3**0.5)], 60),
        ([(0, 0), (90, 0)], 45),
        ([(0, 5), (90, NAN)], 45),
        ([(NAN, 5), (90, 1)], 90),
        ([(0, 2), (180, 2)], NAN),
    ],
)
def test_wind_averages_as_a_vector(winds, direction):
    _, means = roll(["wind_direction", "wind_speed"], *((at, 1, *wind) for at, wind in enumerate(winds)))
    np.testing.assert_allclose(means[0, 0], direction)


@given(st.floats(-1e300, 1e300), st.integers(0, 60), st.integers(1, 3))
def test_a_lone_or_steady_value_is_exact(value, period, repeats):
    rows = [(at, period, value, value, value) for at in range(repeats)]
    _, means = roll(["pm25", "noise", "wind_direction"], *rows, (9, 7, NAN, NAN, NAN))
    assert means.tolist() == [[value] * 3]


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(1, 70), st.floats(-80, 3e3) | st.just(NAN))))
def test_means_match_a_plain_loop(rows):
    hours, means = roll(["pm25"], *rows)
    assert hours.tolist() == sorted({start // 60 for start, period, _ in rows if period <= 60})
    for hour, mean in zip(hours, means[:, 0], strict=True):
        own = [(p, x) for start, p, x in rows if start // 60 == hour and p <= 60 and not np.isnan(x)]
        expected = sum(p * x for p, x in own) / sum(p for p, _ in own) if own else NAN
        np.testing.assert_allclose(mean, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("label", "values", "mean"),
    [
        ("pm25", [20, -999, 22, 65_535], 21),
        ("pm25", [500, 2500], 1500),
        ("pm25", [-999, -999], -999),
        ("temperature (°F)", [185, 90, -196.6, 100], 95),
        ("no2_ppb", [-30, 40, -99], 5),
        ("no2_ppb", [-90, -110], -100),
        ("noise", [50, 7999], 50),
        ("wind_direction", [90, -999], 90),
        ("battery", [1, -999], -499),
    ],
)
def test_error_codes_stay_out_of_a_mean_that_has_a_possible_value(label, values, mean):
    label, minutes = parse_label(label), MINUTE * np.arange(len(values))
    _, means = hourly_means(minutes, 0 * minutes, np.array(values, float)[:, None], [label])
    assert means.item() == pytest.approx(mean)
    sampler = Sampler(60_000, 0, 0)
    for value in values:
        sampler.add("json", {label: value}, 1, 0)
    assert [each.values for each in sampler.finish(2)] == [{label: mean}]
