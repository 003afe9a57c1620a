"""Each rule that a set of limits has, and each way in which that differs from openair's."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airquilt import Sites, read_cube
from airquilt.analysis.heat import heat_index
from airquilt.analysis.limits import LIMIT_SETS
from airquilt.analysis.statistics import climate
from airquilt.analysis.statistics.air import air_figures
from airquilt.analysis.statistics.figures import Verdict
from airquilt.analysis.statistics.noise import noise_figures
from airquilt.analysis.statistics.record import Record, Span
from airquilt.core.periods import asked_period

MET, EXCEEDED, TOO_LITTLE = "met", "exceeded", "too little data"


def span_of(year=None, start=None, end=None, zone="UTC"):
    return Span.of(asked_period(year, start, end, zone), zone)


def record_of(days, span=None):
    """From (day, hour) values, or (site, day, hour), with nothing in the days around."""
    flat = np.asarray(days, float).reshape(-1, days.shape[-2] * 24)
    return Record(np.pad(flat, ((0, 0), (24, 24)), constant_values=np.nan), span or span_of(2023))


def year(level, days=365):
    return np.full((days, 24), float(level))


def by_name(figures):
    """Each statistic's value at the first site, and its verdict."""
    return {
        f.statistic: (f.value[0], "" if f.verdict is None else Verdict(f.verdict[0]).words) for f in figures
    }


def judged(days, quantity, limits, *, indicative=False, span=None, earlier=()):
    before = [record_of(each, span_of(2023 - len(earlier) + at)) for at, each in enumerate(earlier)]
    return by_name(
        air_figures(record_of(days, span), quantity, LIMIT_SETS[limits], np.array([indicative]), before)
    )


@pytest.mark.parametrize(
    ("limits", "quantity", "within", "over"),
    [
        ("who-2021", "pm10", 45, 45.01),
        ("eu-2008", "pm10", 50.49, 50.5),  # openair does not round, and counts both.
        ("eu-2030", "co", 4.49, 4.5),
        ("us-2024", "pm10", 154.9, 155),
        ("us-2024", "pm25", 35.49, 35.5),
        ("us-2024", "o3", 0.0709, 0.071),
    ],
)
def test_each_set_rounds_in_its_own_way_before_it_compares(limits, quantity, within, over):
    assert judged(year(within), quantity, limits)["days_over"][0] == 0
    assert judged(year(over), quantity, limits)["days_over"][0] == 365


@pytest.mark.parametrize(("over", "verdict"), [(35, MET), (36, EXCEEDED)])
def test_the_eu_s_percentile_is_a_ranked_day_and_agrees_with_the_count(over, verdict):
    """openair interpolates, and among hours."""
    days = year(20)
    days[:over] = 51 + np.arange(over)[:, None]
    found = judged(days, "pm10", "eu-2008")
    assert found["days_over"] == (over, verdict)
    assert found["day_p90.4"][0] == (20 if verdict == MET else 51)


def test_ranks_of_a_full_year_are_those_that_the_laws_name():
    for limits in LIMIT_SETS.values():
        for limit in (each for each in limits.limits if each.percentile and each.allowed):
            samples = np.array(8760 if limit.averaging == "hour" else 365)
            assert limits.nth_highest(limit, samples) == limit.allowed + 1
    us = LIMIT_SETS["us-2024"]
    assert us.nth_highest(us.limit("pm25", "day"), np.array([50, 51, 350, 365])).tolist() == [1, 2, 7, 8]


def test_a_day_needs_18_hours_and_the_annual_mean_averages_hours():
    days = year(10)
    days[0], days[1] = [99] * 18 + [np.nan] * 6, [99] * 17 + [np.nan] * 7
    found = judged(days, "pm10", "eu-2008")
    assert found["days_over"][0] == 1
    assert found["mean"][0] == pytest.approx(np.nanmean(days))


def test_eight_hours_belong_to_their_last_day_in_the_eu_and_to_their_first_in_the_us():
    night = np.zeros((365, 24))
    night[9, 20:] = night[10, :4] = 1
    for limits, level, day in (("eu-2008", 130, 10), ("us-2024", 0.075, 9)):
        samples = record_of(night * level).samples(LIMIT_SETS[limits].limit("o3", "8h"))
        assert np.flatnonzero(samples[0, :, 0] >= level - 1e-9).tolist() == [day]


def test_the_first_eight_hour_means_of_a_year_reach_into_the_one_before():
    """openair starts afresh each year."""
    record = record_of(year(0))
    record.padded[0, 17:25] = 130
    assert by_name(air_figures(record, "o3", LIMIT_SETS["eu-2008"], np.array([False])))["days_over"][0] == 1


def test_us_ozone_counts_a_short_day_that_is_over_anyway_and_co_counts_no_overlap():
    days = year(0.03)
    days[100], days[101] = np.nan, np.nan
    days[100, 12:17] = 0.12
    assert judged(days, "o3", "us-2024")["days_over"][0] == 1
    days = year(1)
    days[5, :10] = 10
    assert judged(days, "co", "us-2024")["periods_over"] == (1, MET)
    days[5, :17] = 10
    assert judged(days, "co", "us-2024")["periods_over"] == (2, EXCEEDED)


@pytest.mark.parametrize(
    ("limits", "needed"), [("who-2021", 0.75), ("eu-2008", 0.9), ("eu-2030", 0.85), ("us-2024", 0.75)]
)
def test_each_set_has_its_own_capture(limits, needed):
    """openair has 75% for all, and below that gives no mean. Here the mean stays, without a verdict."""
    for share, verdict in ((needed + 0.02, MET), (needed - 0.02, TOO_LITTLE)):
        days = np.where(np.arange(8760).reshape(365, 24) % 100 < 100 * share, 3, np.nan)
        assert judged(days, "no2", limits)["mean"] == (3, verdict)


def test_from_2030_a_low_cost_sensor_needs_less_if_it_is_spread_over_the_year():
    weekly, winter = year(np.nan), year(np.nan)
    weekly[::6] = winter[:61] = 15
    assert judged(weekly, "pm25", "eu-2030", indicative=True)["mean"][1] == EXCEEDED
    assert judged(weekly, "pm25", "eu-2030")["mean"][1] == TOO_LITTLE
    assert judged(winter, "pm25", "eu-2030", indicative=True)["mean"][1] == TOO_LITTLE
    # In two days of three, 14 days over stand for 21, and the percentile says so.
    sparse = year(5)
    sparse[:21], sparse[::3] = 30, np.nan
    assert judged(sparse, "pm25", "eu-2030", indicative=True)["days_over"] == (14, EXCEEDED)


def test_eu_ozone_needs_its_summer_and_is_averaged_over_the_years_that_there_are():
    bad, clean, no_july = year(50), year(50), year(50)
    bad[150:190, 8:18], no_july[181:212] = 130, np.nan
    assert judged(no_july, "o3", "eu-2008")["days_over"] == (0, TOO_LITTLE)
    assert judged(bad, "o3", "eu-2008")["days_over"] == (40, EXCEEDED)
    found = judged(bad, "o3", "eu-2008", earlier=[clean, no_july])
    assert (found["days_over"], found["days_over_3_years"][0]) == ((40, MET), 20)


def test_us_particles_are_a_mean_of_quarters_over_three_years():
    days = year(8)
    days[:90], days[:20] = 16, np.nan
    assert judged(days, "pm25", "us-2024")["mean"] == (10, TOO_LITTLE)
    assert judged(days, "pm25", "us-2024", earlier=[year(8.5), year(8.6)])["mean"][1] == MET
    assert judged(days, "pm25", "us-2024", earlier=[year(8.6), year(8.6)])["mean"][1] == EXCEEDED
    assert judged(year(30), "pm25", "us-2024")["mean"][1] == EXCEEDED


def test_who_allows_three_days_and_has_a_peak_season_in_either_hemisphere():
    days = year(4)
    days[:3] = 16
    assert judged(days, "pm25", "who-2021")["days_over"] == (3, MET)
    days[3] = 16
    assert judged(days, "pm25", "who-2021")["day_p99"] == (16, EXCEEDED)
    southern = year(70)
    southern[90:273] = 20
    assert judged(southern, "o3", "who-2021")["peak_season"] == (pytest.approx(70, abs=0.1), EXCEEDED)


def test_a_part_of_a_year_can_only_prove_a_breach_and_several_years_are_judged_each():
    winter = span_of(None, "2023-01-01", "2023-03-01")
    assert judged(year(5, 59), "pm10", "eu-2008", span=winter)["days_over"] == (0, TOO_LITTLE)
    found = judged(year(80, 59), "pm10", "eu-2008", span=winter)
    assert (found["capture"][0], found["days_over"], found["mean"]) == (100, (59, EXCEEDED), (80, TOO_LITTLE))
    days = year(5, 730)
    days[345:385] = 80
    assert judged(days, "pm10", "eu-2008", span=span_of(None, "2022-01-01", "2024-01-01"))["days_over"] == (
        40,
        MET,
    )


@given(
    st.sampled_from(sorted(LIMIT_SETS)),
    st.sampled_from(["pm10", "no2", "o3"]),
    st.integers(0, 99),
    st.integers(100, 360),
)
def test_a_breach_that_a_patchy_record_proves_is_one_in_the_whole_record(limits, quantity, seed, lost):
    scale = LIMIT_SETS[limits].of(quantity)[0].level
    days = scale * np.random.default_rng(seed).lognormal(seed / 50 - 1.5, 0.8, (365, 1)) * np.ones(24)
    whole = judged(days, quantity, limits)
    days[:lost] = np.nan
    for name, (_, verdict) in judged(days, quantity, limits).items():
        assert verdict in ("", TOO_LITTLE) or verdict == whole[name][1] == EXCEEDED


@pytest.mark.parametrize(
    ("zone", "offset"),
    [("Europe/Madrid", 1), ("Australia/Sydney", 10), ("Europe/Dublin", 0), ("Asia/Kolkata", 5)],
)
def test_days_follow_standard_time_all_year(zone, offset):
    for span, days in (
        (span_of(2024, zone=zone), 366),
        (span_of(None, "2024-07-01", "2024-08-01", zone), 31),
    ):
        assert (span.offset_ms, span.first % 24, span.stop - span.first) == (offset * 3_600_000, 0, 24 * days)


def test_figures_agree_with_openair_s_for_beijing(shared):
    folder = shared / "data/networks/beijing2013"
    cube, found = read_cube(folder / "readings.csv.gz", folder / "stations.csv"), {}
    eu = LIMIT_SETS["eu-2008"]
    unrounded = eu._replace(limits=tuple(limit._replace(step=0) for limit in eu.limits))
    same = {"dat.cap": "capture", "mean": "mean", "median": "median", "min": "min", "max": "max"}
    same |= {"percentile.95": "p95", "percentile.99": "p99", "max_daily": "max_day", "hours": "hours_over"}
    same |= {"days": "days_over", "roll.8.O3.gt.120": "days_over"}
    compared = 0
    for row in csv.DictReader((shared / "data/reports/openair_beijing2013.csv").read_text().splitlines()):
        if (key := (row["year"], row["pollutant"])) not in found:
            span = span_of(int(row["year"]), zone="Asia/Shanghai")
            at = np.array(span.padded.hours) - cube.times[0].astype("datetime64[h]").astype(int)
            known = (at >= 0) & (at < len(cube.times))
            padded = np.where(known, cube.series(row["pollutant"])[at * known].T, np.nan)
            figures = air_figures(
                Record(padded, span), row["pollutant"], unrounded, np.zeros(len(padded), bool)
            )
            found[key] = {figure.statistic: figure.value for figure in figures}
        for theirs, ours in same.items():
            if row[theirs]:
                assert found[key][ours][cube.sites.ids.index(row["site"])] == pytest.approx(
                    float(row[theirs])
                ), (row, ours)
                compared += 1
    assert compared > 1300


def test_noise_is_averaged_as_energy_by_the_local_clock():
    assert by_name(noise_figures(record_of(year(60)), "UTC"))["lden"] == (
        pytest.approx(66.4, abs=0.01),
        EXCEEDED,
    )
    assert by_name(noise_figures(record_of(year(45)), "UTC"))["lnight"] == (pytest.approx(45), MET)
    days, july = year(40, 31), span_of(None, "2023-07-01", "2023-08-01", "Europe/Warsaw")
    days[:, 22] = 60  # 23:00 in summer time.
    found = by_name(noise_figures(record_of(days, july), "Europe/Warsaw"))
    assert found["levening"][0] == pytest.approx(40)
    assert found["lnight"] == (pytest.approx(10 * np.log10((1e6 + 7e4) / 8)), TOO_LITTLE)
    assert by_name(noise_figures(record_of(days + 10, july), "Europe/Warsaw"))["lnight"][1] == EXCEEDED


@pytest.mark.parametrize(
    ("fahrenheit", "humidity", "felt"), [(90, 70, 105.9), (70, 50, 69.05), (100, 10, 94.1), (85, 90, 101.8)]
)
def test_the_heat_index(fahrenheit, humidity, felt):
    assert 1.8 * heat_index(np.array((fahrenheit - 32) / 1.8), np.array(humidity)) + 32 == pytest.approx(
        felt, abs=0.06
    )


def test_tropical_nights_need_their_coldest_hours():
    days = year(15)
    days[200], days[201], days[202], days[200, 14:16] = 20.1, 20, [np.nan] * 6 + [25] * 18, 32.2
    found = by_name(climate.heat_figures(record_of(days), np.full((1, 8760), 70.0)))
    assert [found[name][0] for name in ("tropical_nights", "heat_index_hours")] == [1, 2]
    assert found["heat_index_max"][0] == pytest.approx(41, abs=0.1)


def test_the_heat_island_is_of_nights_and_allows_for_height():
    days = np.stack([year(12), year(10), year(10.7), year(25)])
    days[0, :, 8:18] = 30
    sites = Sites(
        ["centre", "fields", "hill", "room"],
        [50] * 4,
        [19, 19.2, 19.05, 19],
        {"altitude_m": [0, 0, 200, 0]},
        indoor=[0, 0, 0, 1],
    )
    (island,) = climate.heat_island(record_of(days), sites)
    assert island.value == pytest.approx([2, 0, 2, np.nan], nan_ok=True)
    assert island.notes[0] == "against fields, 22:00 to 05:00, corrected for height"
    assert climate.heat_island(record_of(days), sites, rural=0)[0].value[1] == pytest.approx(-2)


def test_light_at_night_follows_the_sun_at_the_site():
    days = year(3)
    days[:, 12:] = days[:, :4] = 9000  # From 04:00 to 20:00 in San Francisco.
    found = by_name(climate.light_at_night(record_of(days), Sites(["a"], [37.77], [-122.43])))
    assert found["night_median"][0] == 3
