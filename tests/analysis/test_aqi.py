import csv
import math
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from airquilt.analysis.aqi import NO_CATEGORY, STANDARDS, live_index, sub_index
from airquilt.analysis.aqi.averages import nowcast
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import GASES, conversion, make_label

NAN = np.nan
COLUMNS = [
    (standard.name, pollutant, averaging)
    for standard in STANDARDS.values()
    for pollutant, scales in standard.scales.items()
    for averaging in scales
]


def rows(shared, name):
    with (shared / "data/aqi" / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    "name",
    ["us_epa_official.csv", "us_epa_table_edges.csv", "cn_hourly_official.csv", "cn_daily_2012_mirror.csv"],
)
def test_official_pairs_in_their_own_unit_and_through_the_cubes(shared, name):
    groups = defaultdict(list)
    for row in rows(shared, name):
        key = row["standard"], row["pollutant"], row["averaging"], row["unit"]
        groups[key].append((float(row["concentration"]), float(row["index"] or "nan")))
    assert groups
    for (standard, pollutant, averaging, unit), pairs in groups.items():
        values, expected = np.array(pairs).T
        gain, _ = conversion(make_label(pollutant, unit), STANDARDS[standard].reference_c)
        for given_values, given_unit in (values, unit), (values * gain, "µg/m³"), (np.float32(values), unit):
            found = sub_index(
                given_values, pollutant, unit=given_unit, averaging=averaging, standard=standard
            )
            assert_array_equal(found, expected)


def test_official_nowcasts(shared):
    table = rows(shared, "nowcast_pm25_official.csv")
    hourly = np.array([[float(row[f"h{lag}"] or "nan") for row in table] for lag in reversed(range(12))])
    expected = np.array([float(row["nowcast"] or "nan") for row in table])
    found = nowcast(hourly, 1)[0]
    steps = STANDARDS["us-epa-2024"].scales["pm25"]["nowcast"].steps(found)
    assert_array_equal(np.where(np.isnan(found), NAN, steps / 10), expected)
    index = sub_index(expected, "pm25", unit="ug/m3", averaging="nowcast")
    assert_array_equal(live_index({"pm25": hourly}).index[-1], index)


@pytest.mark.parametrize(
    ("standard", "pollutant", "averaging", "unit", "pairs"),
    [
        (
            "us-epa-2024",
            "pm25",
            "24h",
            "ug/m3",
            {-3: 0, 9.09: 50, 9.1: 51, 651.7: 1150, NAN: NAN, np.inf: NAN},
        ),
        ("us-epa-2024", "pm10", "24h", "ug/m3", {54.9: 50, 55: 51}),
        ("us-epa-2024", "co", "8h", "ppm", {1.1: 13, 4.49: 50}),
        ("us-epa-2024", "so2", "1h", "ppb", {35.9: 50, 305: 200, 5000: 200}),
        ("us-epa-2024", "so2", "24h", "ppb", {304.9: NAN}),
        ("us-epa-2024", "o3", "8h", "ppm", {0.072: 105, 0.201: NAN}),
        ("us-epa-2024", "o3", "1h", "ppm", {0.124: NAN, 0.162: 147}),
        ("cn-hj633-2026", "pm25", "1h", "ug/m3", {0: 0, 34.5: 49, 35.5: 52, 60: 100, 61: 101, 900: 500}),
        ("cn-hj633-2026", "so2", "1h", "ug/m3", {150: 50, 500: 100, 650: 150, 800: 200, 801: 200}),
        ("cn-hj633-2012", "so2", "1h", "ug/m3", {800: 200, 801: NAN}),
        ("cn-hj633-2026", "so2", "24h", "ug/m3", {150: 100, 475: 150, 1600: 300, 2100: 400, 2620: 500}),
        ("cn-hj633-2026", "o3", "8h", "ug/m3", {265: 200, 800: 300, 801: 300}),
        ("cn-hj633-2012", "o3", "8h", "ug/m3", {800: 300, 801: NAN}),
        (
            "cn-hj633-2026",
            "no2",
            "1h",
            "ug/m3",
            {100: 50, 200: 100, 700: 150, 1200: 200, 2340: 300, 3090: 400},
        ),
        (
            "cn-hj633-2026",
            "co",
            "1h",
            "mg/m3",
            {0.25: 2, 5: 50, 10: 100, 35: 150, 60: 200, 90: 300, 120: 400},
        ),
        ("eu-eea-2024", "pm25", "1h", "ug/m3", {-1: 1, 0: 1, 5.0: 1, 5.01: 2, 5000: 6}),
        ("in-naqi", "pm25", "24h", "ug/m3", {30.4: 50, 30.5: 51, 45: 75, 380: 500, 999: 500}),
        ("in-naqi", "o3", "8h", "ug/m3", {50: 50, 100: 100, 168: 200, 208: 300, 209: NAN}),
        ("in-naqi", "o3", "1h", "ug/m3", {208: NAN, 209: 301, 748: 400, 749: 401}),
        (
            "in-naqi",
            "co",
            "8h",
            "mg/m3",
            {1: 50, 1.1: 51, 2.1: 101, 10.1: 201, 17.1: 301, 34.1: 401, 51: 500},
        ),
        ("in-naqi", "Pb", "24h", "µg/m³", {0.5: 50, 0.6: 51, 1: 100, 2: 200, 3: 300, 3.5: 400}),
        ("uk-daqi", "pm25", "24h", "ug/m3", {0: 1, 11.49: 1, 11.5: 2, 70.5: 10}),
    ],
)
def test_rounding_and_table_ends(standard, pollutant, averaging, unit, pairs):
    found = sub_index(list(pairs), pollutant, unit=unit, averaging=averaging, standard=standard)
    assert_array_equal(found, list(pairs.values()))


BAND_EDGES = [
    "eu-eea-2024 pm25 1h 5 15 50 90 140",
    "eu-eea-2024 pm10 1h 15 45 120 195 270",
    "eu-eea-2024 no2 1h 10 25 60 100 150",
    "eu-eea-2024 o3 1h 60 100 120 160 180",
    "eu-eea-2024 so2 1h 20 40 125 190 275",
    "in-naqi pm25 24h 30 60 90 120 250",
    "in-naqi pm10 24h 50 100 250 350 430",
    "in-naqi no2 24h 40 80 180 280 400",
    "in-naqi so2 24h 40 80 380 800 1600",
    "in-naqi nh3 24h 200 400 800 1200 1800",
    "uk-daqi pm25 24h 11 23 35 41 47 53 58 64 70",
    "uk-daqi pm10 24h 16 33 50 58 66 75 83 91 100",
    "uk-daqi no2 1h 67 134 200 267 334 400 467 534 600",
    "uk-daqi o3 8h 33 66 100 120 140 160 187 213 240",
    "uk-daqi so2 15min 88 177 266 354 443 532 710 887 1064",
]


@pytest.mark.parametrize("line", BAND_EDGES)
def test_both_sides_of_each_band_edge(line):
    standard, pollutant, averaging, *tops = line.split()
    uppers = np.array([category.upper for category in STANDARDS[standard].categories[:-1]])
    for above in 0, 1:
        values = np.array(tops, dtype=float) + above
        found = sub_index(values, pollutant, unit="ug/m3", averaging=averaging, standard=standard)
        assert_array_equal(found, uppers + above)


US, CHINA, INDIA = (
    (50, 100, 150, 200, 300, 500),
    (50, 100, 150, 200, 300, 400, 500),
    (50, 100, 200, 300, 400, 500),
)
# Standard, pollutant, its averagings, unit and step; then the top of each band, and the index there.
BREAKPOINTS = {
    "us-epa-2024 pm25 24h,nowcast ug/m3 0.1": ((9.0, 35.4, 55.4, 125.4, 225.4, 325.4), US),
    "us-epa-2024 pm10 24h,nowcast ug/m3 1": ((54, 154, 254, 354, 424, 604), US),
    "us-epa-2024 co 8h ppm 0.1": ((4.4, 9.4, 12.4, 15.4, 30.4, 50.4), US),
    "us-epa-2024 no2 1h ppb 1": ((53, 100, 360, 649, 1249, 2049), US),
    "us-epa-2024 o3 8h ppm 0.001": ((0.054, 0.070, 0.085, 0.105, 0.200), US[:5]),
    "us-epa-2024 o3 1h ppm 0.001": ((0.164, 0.204, 0.404, 0.604), US[2:]),
    "us-epa-2024 so2 1h ppb 1": ((35, 75, 185, 304), US[:4]),
    "us-epa-2024 so2 24h ppb 1": ((604, 1004), US[4:]),
    "cn-hj633-2026 pm25 1h,24h ug/m3 1": ((35, 60, 115, 150, 250, 350, 500), CHINA),
    "cn-hj633-2012 pm25 1h,24h ug/m3 1": ((35, 75, 115, 150, 250, 350, 500), CHINA),
    "cn-hj633-2026 pm10 1h,24h ug/m3 1": ((50, 120, 250, 350, 420, 500, 600), CHINA),
    "cn-hj633-2012 pm10 1h,24h ug/m3 1": ((50, 150, 250, 350, 420, 500, 600), CHINA),
    **{
        f"cn-hj633-{year} {column}": (tops, CHINA[: len(tops)])
        for year in (2012, 2026)
        for column, tops in {
            "so2 24h ug/m3 1": (50, 150, 475, 800, 1600, 2100, 2620),
            "so2 1h ug/m3 1": (150, 500, 650, 800),
            "no2 24h ug/m3 1": (40, 80, 180, 280, 565, 750, 940),
            "no2 1h ug/m3 1": (100, 200, 700, 1200, 2340, 3090, 3840),
            "co 24h mg/m3 0.1": (2, 4, 14, 24, 36, 48, 60),
            "co 1h mg/m3 0.1": (5, 10, 35, 60, 90, 120, 150),
            "o3 8h ug/m3 1": (100, 160, 215, 265, 800),
            "o3 1h ug/m3 1": (160, 200, 300, 400, 800, 1000, 1200),
        }.items()
    },
    "in-naqi pm25 24h ug/m3 1": ((30, 60, 90, 120, 250, 380), INDIA),
    "in-naqi pm10 24h ug/m3 1": ((50, 100, 250, 350, 430, 510), INDIA),
    "in-naqi no2 24h ug/m3 1": ((40, 80, 180, 280, 400, 520), INDIA),
    "in-naqi so2 24h ug/m3 1": ((40, 80, 380, 800, 1600, 2400), INDIA),
    "in-naqi co 8h mg/m3 0.1": ((1, 2, 10, 17, 34, 51), INDIA),
    "in-naqi o3 8h ug/m3 1": ((50, 100, 168, 208), INDIA[:4]),
    "in-naqi o3 1h ug/m3 1": ((748,), INDIA[4:5]),
    "in-naqi nh3 24h ug/m3 1": ((200, 400, 800, 1200, 1800), INDIA[:5]),
    "in-naqi pb 24h ug/m3 0.1": ((0.5, 1, 2, 3, 3.5), INDIA[:5]),
}
LATE_STARTS = {
    "us-epa-2024 o3 1h": ("0.125", 101),
    "us-epa-2024 so2 24h": ("305", 201),
    "in-naqi o3 1h": ("209", 301),
}


@pytest.mark.parametrize("column", BREAKPOINTS)
def test_every_step_of_every_band_follows_the_standards_formula(column):
    """China draws one line through the tops and rounds up. Elsewhere a band starts a step higher, and halves go up."""
    standard, pollutant, averagings, unit, step = column.split()
    step, continuous, expected = Fraction(step), standard.startswith("cn"), {}
    low, lowest = LATE_STARTS.get(f"{standard} {pollutant} {averagings}", (0, 0))
    for top, highest in zip(*BREAKPOINTS[column], strict=True):
        low, top = Fraction(low), Fraction(str(top))
        for value in (low + step * n for n in range((top - low) // step + 1)):
            exact = lowest + (highest - lowest) * (value - low) / (top - low)
            expected[float(value)] = math.ceil(exact) if continuous else math.floor(exact + Fraction(1, 2))
        low, lowest = (top, highest) if continuous else (top + step, highest + 1)
    for averaging in averagings.split(","):
        found = sub_index(list(expected), pollutant, unit=unit, averaging=averaging, standard=standard)
        assert_array_equal(found, list(expected.values()))


def test_no_column_of_a_standard_lacks_its_breakpoints():
    lines = [line.split()[:3] for line in (*BREAKPOINTS, *BAND_EDGES)]
    checked = {(standard, pollutant, each) for standard, pollutant, some in lines for each in some.split(",")}
    assert checked == set(COLUMNS)


@pytest.mark.parametrize(
    ("pollutant", "newest_first", "concentration", "index"),
    [
        ("pm25", [12] * 12, 12, 56),
        ("pm25", [40, 30], 35.7, 101),  # A weight of 3/4: 62.5 / 1.75.
        ("pm25", [80, 8, 8], 49.1, 134),  # The weight stops at 1/2: 86 / 1.75.
        ("pm25", [10, NAN, 40], 16, 64),  # A gap keeps its place: 20 / 1.25.
        ("pm25", [NAN, 10, 40], 20, 71),  # The newest hour may be missing: 15 / 0.75.
        ("pm25", [10, NAN, NAN, 10, 10], NAN, NAN),  # Two of the newest three may not.
        ("pm25", [12, -3], 7, 39),  # A negative hour stays in the sum: 10.5 / 1.5.
        ("pm25", [-4, 1], 0, 0),
        ("pm25", [9] * 12 + [900], 9, 50),  # The thirteenth hour is too old.
        ("pm25", [9] * 11 + [900], 9.2, 51),
        ("pm10", [60, 49], 55, 51),
        ("pm10", [60, 48], 54, 50),  # 54.67 is truncated.
    ],
)
def test_nowcasts_that_can_be_worked_out_on_paper(pollutant, newest_first, concentration, index):
    hourly = np.r_[[NAN] * 12, newest_first[::-1]][:, None]
    step = STANDARDS["us-epa-2024"].scales[pollutant]["nowcast"].step
    truncated = np.floor(np.maximum(nowcast(hourly, 1)[0, 0], 0) / step + 1e-9) * step
    assert truncated == pytest.approx(concentration, nan_ok=True)
    assert_array_equal(live_index({pollutant: hourly}).index[-1], [index])


@given(st.sampled_from(COLUMNS), st.lists(st.floats(-10, 3000) | st.floats(0, 1e300), min_size=2))
def test_more_pollution_never_lowers_the_index(column, values):
    standard, pollutant, averaging = column
    index = sub_index(sorted(values), pollutant, unit="ug/m3", averaging=averaging, standard=standard)
    defined = index[~np.isnan(index)]
    assert (np.diff(defined) >= 0).all()
    assert (defined >= 0).all()
    assert (defined % 1 == 0).all()


@pytest.mark.parametrize(("standard", "gas", "averaging"), [each for each in COLUMNS if each[1] in GASES])
def test_the_unit_never_changes_the_index(standard, gas, averaging):
    rules = STANDARDS[standard]
    scale = rules.scales[gas][averaging]
    values = np.arange(8000) * scale.step / 2
    expected = sub_index(values, gas, unit=scale.unit, averaging=averaging, standard=standard)
    ugm3 = values * conversion(make_label(gas, scale.unit), rules.reference_c)[0]
    for unit in "ppb", "ppm", "mg/m3", "µg/m³":
        converted = ugm3 / conversion(make_label(gas, unit), rules.reference_c)[0]
        assert_array_equal(
            sub_index(converted, gas, unit=unit, averaging=averaging, standard=standard), expected
        )


@given(st.lists(st.integers(1, 4000), min_size=2, max_size=12))
def test_nowcast_truncates_as_exact_fractions_do(tenths):
    decay = max(Fraction(min(tenths), max(tenths)), Fraction(1, 2))
    weights = [decay**lag for lag in range(len(tenths))]
    exact = sum(weight * value for weight, value in zip(weights, tenths, strict=True)) / sum(weights)
    found = live_index({"pm25": np.array(tenths[::-1])[:, None] / 10}).index[-1, 0]
    assert found == sub_index(int(exact) / 10, "pm25", unit="ug/m3", averaging="nowcast")


def test_the_result_has_the_shape_of_the_input():
    assert isinstance(sub_index(54, "NO₂", unit="ppb", averaging="1h"), float)
    assert sub_index(np.ones((2, 3)), "PM2.5", unit="µg/m³", averaging="24h").shape == (2, 3)
    assert sub_index([], "pm25", unit="ug/m3", averaging="24h").shape == (0,)
    assert_array_equal(sub_index([None, 9], "pm25", unit="ug/m3", averaging="24h"), [NAN, 50])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"standard": "epa"}, "use one of us-epa-2024"),
        ({"unit": "kΩ"}, "cannot be in"),
        ({"unit": ""}, "has no unit"),
        ({"averaging": "24h"}, "use 1h"),
        ({"quantity": "no2_raw"}, "calibrate it first"),
        ({"quantity": "pm1", "unit": "ug/m3"}, "it covers pm25"),
        ({"quantity": "nh3", "standard": "in-naqi", "averaging": "24h"}, "nh3 cannot be in 'ppb'"),
        ({"concentrations": ["high"]}, "must be numbers"),
    ],
)
def test_bad_input_names_the_remedy(change, message):
    with pytest.raises(InputError, match=message):
        sub_index(**{"concentrations": 1, "quantity": "no2", "unit": "ppb", "averaging": "1h"} | change)


def test_categories():
    assert_array_equal(
        STANDARDS["us-epa-2024"].category([0, 50, 51, 301, 1150, NAN]), [0, 0, 1, 5, 5, NO_CATEGORY]
    )
    assert_array_equal(STANDARDS["uk-daqi"].category([1, 10]), [0, 9])
