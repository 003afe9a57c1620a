import numpy as np
import pytest

from airquilt import Cube, Sites, correct, infer
from airquilt.analysis.calibration.epa import epa_formula
from airquilt.analysis.correction.drift import departures
from airquilt.analysis.kriging import tiles
from mixed_town import mixed_town


def corrected(town):
    return correct(town.cube).values[:, 0]


@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (0, {}),
        (1, {"gain": 0.5}),
        (2, {"references": 1}),
        (3, {"references": 9, "sensors": 3}),
        (4, {"quantity": "no2", "growth": 0}),
        (5, {"days": 70}),
    ],
)
def test_sensors_come_close_to_the_truth_and_nothing_else_changes(seed, options):
    town = mixed_town(seed, **options)
    before = town.cube.values.copy()
    after = correct(town.cube).values
    assert town.error(after[:, 0]) < min(0.25 * town.error(town.readings), 0.15)
    np.testing.assert_array_equal(town.cube.values, before)
    np.testing.assert_array_equal(after[..., : town.references], before[..., : town.references])
    np.testing.assert_array_equal(after[:, 1], before[:, 1])


def test_a_correction_that_does_no_better_on_left_out_references_is_not_applied():
    town = mixed_town(gain=1, growth=0, references=2)
    town.readings[:, :2] *= [1.4, 0.7]  # One stands at a kerb, and one in a park.
    np.testing.assert_array_equal(corrected(town), town.readings)


def noise(town):
    town.readings[:, :3] = np.random.default_rng(0).uniform(5, 40, (len(town.readings), 3))


def far_away(town):
    town.cube.sites.lat[:3] += 0.5


def two_days(town):
    town.readings[48:, :3] = np.nan


def indoors(town):
    town.cube.sites.indoor[3:] = True


def nothing(town):
    town.cube.values[:] = np.nan


def zeros(town):
    town.readings[:, 3:] = 0


@pytest.mark.parametrize("spoil", [noise, far_away, two_days, indoors, nothing, zeros])
def test_with_nothing_to_go_by_the_values_are_left_alone(spoil):
    spoil(town := mixed_town())
    np.testing.assert_array_equal(corrected(town), town.readings)


@pytest.mark.parametrize(
    ("hours", "references", "times", "plus"),
    [
        (slice(-24, None), slice(3), np.nan, 0),  # All are a day late.
        (slice(240, None), slice(3), np.nan, 0),
        (slice(None), 0, 1000, 0),  # In the wrong unit.
        (slice(300, None), 0, 0, 7),  # Stuck.
        (slice(300, None), 0, 3, 0),
        (slice(100, None, 50), 0, 0, 900),
        (slice(100, 130), 1, 0, -999),
    ],
)
def test_late_silent_or_faulty_references_degrade_it_gently(hours, references, times, plus):
    town = mixed_town(references=4)
    town.readings[hours, references] = town.readings[hours, references] * times + plus
    assert town.error(corrected(town), slice(-200, None)) < 0.2


def test_a_fit_outlives_its_references_by_three_months():
    town = mixed_town(days=180)
    town.readings[24 * 20 :, :3] = np.nan
    values = corrected(town)
    assert town.error(values, slice(24 * 90, 24 * 120)) < 0.12
    np.testing.assert_array_equal(values[24 * 150 :], town.readings[24 * 150 :])


@pytest.mark.parametrize("excess", [20, 300])
@pytest.mark.parametrize("sensors", [4, 20])
def test_a_hot_spot_keeps_its_excess(excess, sensors):
    town = mixed_town(sensors=sensors)
    before = corrected(town)
    town.readings[:, 5] += excess
    rise = (corrected(town) - before).mean(axis=0)
    assert 0.85 * excess < rise[5] < 1.05 * excess
    assert np.abs(np.delete(rise, 5)).max() < 2


@pytest.mark.parametrize("smoke", [60, 150, 300])
@pytest.mark.parametrize(
    ("references", "sensors", "within"), [(3, 12, 4), (1, 12, 4), (3, 4, 2), (3, 12, 12)]
)
def test_a_plume_that_misses_the_references_is_not_corrected_away(references, sensors, within, smoke):
    town = mixed_town(sensors=sensors, references=references, growth=0)
    hours, plume = slice(-30, -24), slice(references, references + within)
    town.readings[hours, plume] += 1.7 * smoke
    values = corrected(town)
    assert (values - town.truth)[hours, plume].mean() > 0.85 * smoke
    if within < sensors:
        assert town.error(values, hours, slice(plume.stop, None)) < 0.25


def test_no_fire_is_cut_and_error_codes_stay():
    town = mixed_town()
    town.readings[100, 5] = town.readings[200, 5:7] = 1800
    town.readings[300, 5:7] = -999, 65535
    values = corrected(town)
    assert values[100, 5] > 1750
    assert (values[200, 5:7] > 1750).all()
    assert values[300, 5:7].tolist() == [-999, 65535]


def test_smoke_beyond_all_that_was_fitted_is_not_hidden_while_references_are_late():
    town = mixed_town()
    town.readings[-12:] *= 10
    town.truth[-12:] *= 10
    town.readings[-24:, :3] = np.nan
    assert town.error(corrected(town), slice(-12, None)) < 0.2


def test_another_town_is_not_corrected_by_this_ones_references():
    town = mixed_town(sensors=20)
    town.cube.sites.lat[-6:] += 3
    values = corrected(town)
    np.testing.assert_array_equal(values[:, -6:], town.readings[:, -6:])
    assert town.error(values, sites=slice(3, -6)) < 0.12


@pytest.mark.parametrize("most_stations", [200, 20])
def test_the_map_learns_to_doubt_sensors_whose_lasting_pattern_is_their_own(most_stations, monkeypatch):
    monkeypatch.setattr(tiles, "MOST_STATIONS", most_stations)
    monkeypatch.setattr(tiles, "CORE_STATIONS", 12)
    monkeypatch.setattr(tiles, "TILE_STATIONS", 20)
    town = mixed_town(days=10, sensors=40, references=14, gain=1, growth=0)
    sites = town.cube.sites
    town.readings[:, 14:] *= np.where(sites.lon[14:] > 20, 1.1, 0.9)  # Two batches, one in each half of town.
    hidden, seen = sites.select(slice(5)), town.cube.select(sites=slice(5, None))
    alike = Cube(
        seen.times, seen.quantities, Sites(seen.sites.ids, seen.sites.lat, seen.sites.lon), seen.values
    )
    mean, low, high = infer(seen, "pm25", hidden)
    truth = town.readings[:, :5]
    assert np.std(mean - truth) < 0.6 * np.std(infer(alike, "pm25", hidden).mean - truth)
    assert ((low <= truth) & (truth <= high)).mean() > 0.8


def test_smoke_that_only_sensors_see_is_on_the_map():
    town = mixed_town(days=10, sensors=60, references=8, gain=1, growth=0)
    sites = town.cube.sites
    sites.lon[:8] = np.minimum(sites.lon[:8], 40 - sites.lon[:8])
    east = Sites(["east"], [50], [20.03])
    before = infer(town.cube, "pm25", east).mean
    town.readings[-6:, sites.lon > 20.015] += 100
    assert ((infer(town.cube, "pm25", east).mean - before)[-5:] > 75).all()


def test_the_epa_formulas_give_their_published_values():
    half = np.array(50.0)
    atm = epa_formula(np.array([20, 40, 100, 235, 300.0]), half, cf1=False)
    assert atm == pytest.approx([11.92, 27.64, 80.04, 200.04, 289.53], abs=0.01)
    cf1 = epa_formula(np.array([20, 300, 1000.0]), half, cf1=True)
    assert cf1 == pytest.approx([11.92, 158.64, 816.44], abs=0.01)
    assert (np.diff(epa_formula(np.arange(5.0, 2000), half, cf1=True)) > 0).all()


def test_a_sensor_that_drifts_from_its_model_is_named():
    town = mixed_town(references=0, days=28)
    town.readings[:, 4] *= np.linspace(1, 0.6, 28 * 24)
    now, before, apart, moved = departures(town.readings, town.cube.sites)
    assert np.flatnonzero(apart).tolist() == np.flatnonzero(moved).tolist() == [4]
    assert now[4] < 0.75 < 0.85 < before[4]
