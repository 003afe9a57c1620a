import json

import numpy as np
import pytest
import shapely

from airquilt.analysis.landuse import POI_KINDS, ROAD_CLASSES, Bounds, LandUse
from airquilt_agent.protocol.errors import InputError

PLACES = [(48.0, 11.0), (-17.0, 180.0), (78.0, 15.0)]


def degrees(km, origin):
    lat = origin[0] + km[..., 1] / 111.195
    lon = origin[1] + km[..., 0] / (111.195 * np.cos(np.radians(lat)))
    return np.stack([(lon + 180) % 360 - 180, lat], axis=-1)


def town(origin=PLACES[0], streets=60, pois=200):
    """Random streets and points of interest, also in kilometres."""
    rng = np.random.default_rng(0)
    lines = rng.uniform(-1, 1, (streets, 1, 2)) + rng.normal(0, 0.15, (streets, 5, 2)).cumsum(axis=1)
    lines[0, 1] = lines[0, 0]
    spots = rng.uniform(-1, 1, (pois, 2))
    vertices = degrees(lines, origin).reshape(-1, 2)
    land = LandUse(
        vertices=vertices,
        ends=5 * np.arange(1, streets + 1),
        road_class=np.arange(streets) % len(ROAD_CLASSES),
        pois=degrees(spots, origin),
        poi_kind=np.arange(pois) % len(POI_KINDS),
        bounds=Bounds.around(vertices[:, 1], vertices[:, 0]),
        credit="© a test",
    )
    return land, lines, spots


def points_by_class(streets):
    return {
        feature["properties"]["class"]: sum(map(len, feature["geometry"]["coordinates"]))
        for feature in streets["features"]
    }


@pytest.mark.parametrize("origin", PLACES)
def test_features_match_clipping_by_a_circle(origin):
    land, lines, spots = town(origin)
    km = np.random.default_rng(1).uniform(-0.8, 0.8, (40, 2))
    lon, lat = degrees(km, origin).T
    features = land.features(lat, lon)
    circles = shapely.buffer(shapely.points(km), 0.3, quad_segs=128)
    lengths = shapely.length(shapely.intersection(circles[:, None], shapely.linestrings(lines)))
    for number, name in enumerate(ROAD_CLASSES):
        expected = lengths[:, land.road_class == number].sum(axis=1)
        np.testing.assert_allclose(features[f"road_{name}"], expected, atol=0.004)
    distances = np.linalg.norm(km[:, None] - spots, axis=2)
    for number, kind in enumerate(POI_KINDS):
        own = distances[:, land.poi_kind == number]
        assert ((own < 0.2995).sum(axis=1) <= features[f"poi_{kind}"]).all()
        assert ((own < 0.3005).sum(axis=1) >= features[f"poi_{kind}"]).all()


def test_unmapped_places_are_unknown_and_empty_ones_are_zero():
    land = town(pois=0)[0]
    wide = LandUse(
        land.vertices, land.ends, land.road_class, land.pois, land.poi_kind, Bounds(10, 47, 12, 49), ""
    )
    np.testing.assert_equal(
        wide.features([48.025, 48.5, 50, np.nan], [11] * 4)["road_local"], [0, *[np.nan] * 3]
    )
    assert np.isnan(land.features([48.025], [11])["poi_food"]).all()
    assert land.features([], [])["poi_food"].shape == (0,)


@pytest.mark.parametrize("origin", PLACES)
def test_the_street_map_follows_the_streets(origin):
    land = town(origin)[0]
    streets = json.loads(json.dumps(land.streets_geojson()))
    assert list(points_by_class(streets)) == list(ROAD_CLASSES)
    assert streets["credit"] == land.credit
    drawn = shapely.geometry.shape(streets["features"][0]["geometry"])
    lon, lat = land.vertices.reshape(-1, 5, 2)[land.road_class == 0].T
    assert shapely.distance(drawn, shapely.points(lon.ravel() % 360, lat.ravel())).max() < 1e-4


def test_a_small_map_keeps_major_roads():
    land = town()[0]
    whole, small = (
        points_by_class(land.streets_geojson()),
        points_by_class(land.streets_geojson(max_points=100)),
    )
    assert small["motorway"] == whole["motorway"]
    assert 90 < sum(small.values()) <= 100


def test_land_use_survives_as_bytes():
    land = town()[0]
    again = LandUse.from_bytes(land.to_bytes())
    assert (again.bounds, again.credit) == (land.bounds, land.credit)
    np.testing.assert_equal(again.features([48], [11]), land.features([48], [11]))
    for damaged in (b"", b"text", land.to_bytes()[:-40]):
        with pytest.raises(InputError, match="damaged"):
            LandUse.from_bytes(damaged)
