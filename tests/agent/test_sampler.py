import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airquilt_agent.protocol.quantities import parse_label
from airquilt_agent.sampler import Sampler


def mean_of(*samples):
    sampler = Sampler(60_000, 0, 0)
    for sample in samples:
        assert not sampler.add("json", {parse_label(key): value for key, value in sample.items()}, 1, 0)
    (mean,) = sampler.advance(60_000, 0)
    return {label.quantity: value for label, value in mean.values.items()}


def test_noise_averages_as_energy():
    assert mean_of({"noise": 50}, {"noise": 80}) == {"noise": 76.994}


def test_wind_direction_averages_as_a_vector_weighted_by_speed():
    assert mean_of({"wind_direction": 350}, {"wind_direction": 10}) == {"wind_direction": 0}
    gusty = mean_of({"wind_direction": 0, "wind_speed": 3}, {"wind_direction": 90, "wind_speed": 1})
    assert gusty == {"wind_direction": round(math.degrees(math.atan(1 / 3)), 3), "wind_speed": 2}
    assert mean_of({"wind_direction": 0, "pm25": 1}, {"wind_direction": 180}) == {"pm25": 1}


def test_means_keep_more_digits_than_any_board_gives():
    found = mean_of(
        {"co_ppm": 0.123, "leak": 1.5e-9, "light": 1}, {"co_ppm": 0.124, "light": 1}, {"light": 2}
    )
    assert found == {"co": 0.1235, "leak": 1.5e-9, "light": 1.333}


@given(
    st.sampled_from(["noise", "wind_direction", "pm25", "own"]),
    st.lists(st.floats(-1e308, 1e308), min_size=1),
)
def test_no_finite_sample_gives_a_mean_that_is_not(quantity, values):
    assert all(map(math.isfinite, mean_of({"light": 1}, *({quantity: value} for value in values)).values()))


@given(st.lists(st.tuples(st.integers(0, 200_000), st.integers(-(10**12), 10**12)), min_size=1, max_size=30))
def test_every_sample_is_in_one_reading_however_the_wall_clock_jumps(arrivals):
    sampler, now_ms, means, sent = Sampler(60_000, 0, 0), 0, [], {}
    for number, (wait_ms, offset_ms) in enumerate(arrivals):
        now_ms += wait_ms
        sent[label := parse_label(f"sample{number}")] = now_ms
        means += sampler.add("json", {label: 1.0}, now_ms, offset_ms)
    means += sampler.finish(now_ms)
    assert [label for mean in means for label in mean.values] == list(sent)
    for mean in means:
        assert mean.period_ms <= 60_000
        assert all(mean.start_ms <= sent[label] <= mean.start_ms + mean.period_ms for label in mean.values)


def test_intervals_line_up_with_true_minutes():
    sampler, label = Sampler(60_000, 5000, 10_000), parse_label("pm25")
    means = [
        mean
        for now_ms in range(5000, 120_000, 1000)
        for mean in sampler.add("json", {label: 1}, now_ms, 10_000)
    ]
    assert [(mean.start_ms + 10_000, mean.period_ms) for mean in means] == [
        (15_000, 45_000),
        (60_000, 60_000),
    ]


@pytest.mark.parametrize("value", [21.123456789, 0.0])
def test_an_interval_of_zero_keeps_each_sample_as_it_is(value):
    values = {parse_label("temperature"): value}
    assert Sampler(0, 0, 0).add("json", values, 7, 0) == [("json", 7, 0, values)]
