import numpy as np
import pytest
import shapely
from scipy.spatial.distance import pdist

from airquilt import correct
from airquilt.analysis.geometry import points_km
from airquilt_sim.city import City

END = np.datetime64("2026-03-16T00:20")


@pytest.fixture(scope="module")
def city():
    return City()


@pytest.fixture(scope="module")
def sites(city):
    return city.sites(30)


def test_a_seed_fixes_the_city(city, sites):
    again = City()
    np.testing.assert_equal(again.history(again.sites(30), END, 5).values, city.history(sites, END, 5).values)
    assert not np.allclose(City(1).truth(END, sites), city.truth(END, sites))


def test_more_sites_only_add(city, sites):
    many = city.sites(2000)
    assert many.ids[:30] == sites.ids
    np.testing.assert_equal(many.lat[:30], sites.lat)
    assert shapely.contains_xy(city.area, many.lon, many.lat).all()
    assert np.isfinite(list(many.features.values())).all()
    assert len(city.sites(0)) == 0


def test_sites_keep_apart_and_leave_gaps(city, sites):
    km = points_km(sites.lat, sites.lon)
    assert pdist(km).min() > 0.4
    outline = points_km(*shapely.get_coordinates(city.area).T[::-1])
    assert 9 < pdist(outline).max() < 12
    assert np.linalg.norm(outline[:, None] - km, axis=2).min(axis=1).max() > 2


def test_truth_depends_only_on_time_and_place(city, sites):
    times = END + np.arange(48) * np.timedelta64(1, "h")
    place = city.places(sites.lat[7:8], sites.lon[7:8])
    alone = city.truth(times[20].astype("datetime64[s]").astype(float), place)
    np.testing.assert_allclose(alone[0, :, 0], city.truth(times, sites)[20, :, 7])
    assert place.features["road_local"] == pytest.approx(sites.features["road_local"][7])


def test_a_live_sensor_reads_the_truth(city, sites):
    read = city.sensor(sites, 3)
    for unix_s in (1.8e9, 1.8e9 + 3599.999, 1.8e9 + 45_030.5):
        assert tuple(read(unix_s)) == city.labels
        np.testing.assert_allclose(list(read(unix_s).values()), city.truth(unix_s, sites)[0, :, 3], rtol=2e-3)


def test_history_is_the_truth_with_a_little_noise(city, sites):
    cube = city.history(sites, END, 336)
    assert cube.times[-1] == np.datetime64("2026-03-15T23:00")
    at = cube.quantities.index("pm25")
    error = cube.series("pm25") / city.truth(cube.times + np.timedelta64(30, "m"), sites)[:, at] - 1
    assert abs(error.mean()) < 0.02
    assert 0.03 < error.std() < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_a_year_is_believable(seed):
    city = City(seed)
    hours = np.arange(0, 8760, 5)
    temperature, humidity, light, noise, co, no2, pm25, pm10 = city.truth(
        1.8e9 + 3600 * hours, city.sites(30)
    ).transpose(1, 0, 2)
    for values, low, high in [
        (temperature, -12, 40),
        (humidity, 20, 100),
        (light, 0, 1.2e5),
        (noise, 35, 85),
        (co, 50, 4000),
        (no2, 1, 350),
    ]:
        assert low <= values.min() < values.max() <= high
    assert (pm10 > pm25).all()
    good, moderate, sensitive, worse = np.histogram(pm25, [0, 9, 35.4, 55.4, np.inf])[0] / pm25.size
    assert min(good, moderate) > 0.1
    assert sensitive > 0.01 > worse
    assert np.quantile(pm25.max(axis=1) / pm25.min(axis=1), 0.1) > 2


def test_traffic_has_days_weeks_and_roads(city):
    cube = city.history(city.sites(100), "2026-03-16", 24 * 28)
    no2 = cube.series("no2").mean(axis=1).reshape(4, 7, 24).mean(axis=0)  # From a Monday; 09:00 UTC is 08:00.
    assert no2[:5, 9].mean() > 1.8 * no2[:5, 4].mean()
    assert no2[:5, 9].mean() > 1.4 * no2[5:, 9].mean()
    main_roads = cube.sites.features["road_primary"] + cube.sites.features["road_motorway"]
    assert np.corrcoef(main_roads, cube.series("no2").mean(axis=0))[0, 1] > 0.4


@pytest.mark.parametrize("quantity", ["pm25", "pm10", "no2", "co"])
def test_beside_references_the_sensors_need_correcting_and_gain_by_it(city, quantity):
    sites = city.sites(30, references=3)
    cube, row = city.history(sites, END, 14 * 24), [label.quantity for label in city.labels].index(quantity)
    truth = city.truth(cube.times + np.timedelta64(30, "m"), sites)[:, row]
    raw, corrected = (np.abs(each.series(quantity) - truth).mean(axis=0) for each in (cube, correct(cube)))
    assert raw[:3].mean() < 0.05 * truth.mean() < 0.3 * raw[3:].mean()
    assert corrected[3:].mean() < 0.7 * raw[3:].mean()
    live = city.sensor(sites, 5)(float(cube.times[-1].astype(int) + 1800))[city.labels[row]]
    assert live == pytest.approx(cube.values[-1, row, 5], rel=0.2)
