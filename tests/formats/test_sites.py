import json
from tempfile import NamedTemporaryFile

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from airquilt.formats.geojson import parse_area
from airquilt.formats.sites import read_area, read_sites
from airquilt_agent.protocol.errors import InputError

CLEAN = """station,lat,lon,reference,indoor,population
007,40.425,-3.75,1,0,12500
Café,40.5,-3.625,0,1,830.5
Shed,,,0,0,
"""
SQUARE = [[0, 0], [2, 0], [2, 2], [0, 2], [0, 0]]


def parse_sites(content, name="sites", **options):
    with NamedTemporaryFile("w", prefix=name, encoding="utf-8", newline="") as file:
        file.write(content if isinstance(content, str) else json.dumps(content))
        file.flush()
        return read_sites(file.name, **options)


def point(position, **properties):
    geometry = position and {"type": "Point", "coordinates": position}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def collection(*features):
    return {"type": "FeatureCollection", "features": list(features)}


def polygon(*rings):
    return {"type": "Polygon", "coordinates": list(rings)}


POINTS = collection(
    point([-3.75, 40.425, 650], name="007", reference=True, Population=12500, Latitude=40.425),
    point([-3.625, 40.5], name="Café", indoor="yes", population=830.5, tags={"a": 1}),
    point(None, name="Shed"),
)
SAME_AS_CLEAN = {
    "clean": CLEAN,
    "decimal commas": "\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "titles and totals": "Our network\n\n" + CLEAN + "\nTotal,80.925,-7.375,1,1,13330.5\nSource: the city\n",
    "units": CLEAN.replace("population\n", "population\n,°,°,,,people\n"),
    "spellings": CLEAN.replace("station,lat,lon", "Name,Latitude (°),LNG").replace("pop", "Pop"),
    "words": CLEAN.replace(",1,0,", ",Yes,no,").replace(",0,1,", ",,TRUE,").replace(",,,", ",n/a,NA,"),
    "angles": CLEAN.replace("40.425,-3.75", "40°25'30\"N,3°45'W"),
    "full-width digits": CLEAN.replace("40.425", "".join(chr(ord(char) + 0xFEE0) for char in "40.425")),
    "east of 180": CLEAN.replace("-3.75", "356.25"),
    "repeated row": CLEAN + CLEAN.splitlines()[1],
    "decomposed accent": CLEAN.replace("é", "e\u0301\u200b"),
    "geojson": json.dumps(POINTS),
}


@pytest.mark.parametrize("style", SAME_AS_CLEAN)
def test_sites_as_people_save_them(tmp_path, style):
    (tmp_path / "sites").write_bytes(SAME_AS_CLEAN[style].encode())
    sites = read_sites(tmp_path / "sites")
    assert sites.ids == ["007", "Café", "Shed"]
    np.testing.assert_allclose([sites.lat, sites.lon], [[40.425, 40.5, np.nan], [-3.75, -3.625, np.nan]])
    assert (sites.reference.tolist(), sites.indoor.tolist()) == ([1, 0, 0], [0, 1, 0])
    np.testing.assert_equal(sites.features, {"population": [12500, 830.5, np.nan]})


def test_candidates_need_no_names():
    assert parse_sites("lat,lon\n1,2\n3,4\n").ids == ["site-1", "site-2"]
    assert parse_sites(collection(point([1, 2], name="School"), point([3, 4]))).ids == ["School", "site-2"]


def test_text_and_asset_numbers_are_no_features():
    notes = []
    text = "name,id,lat,lon,reference,street\nTotal,1,1,2,17,Mill Lane\nb,2,1,3,18,5\nc,3,1,4,19,The Green\n"
    sites = parse_sites(text, notes=notes)
    assert (sites.ids, sites.features, sites.reference.any()) == (["1", "2", "3"], {}, False)
    assert [note.split("'")[1] for note in notes] == ["name", "reference", "street"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("station,lat\na,1\n", "needs a row of headings"),
        ("station,lat,lon\n", "lists no sites"),
        ("station,lat,lon\na,116.4,39.9\n", "line 2.*wrong way round"),
        (CLEAN + "b,40.4,-3.7,0,0,\nc,-3.7,40.4,0,0,\n", "line 6.*wrong way round"),
        ("station,y,x\na,4474000,440000\n", "not metres"),
        ("station,lat,lon\na,0,0\n", "without a fix"),
        (CLEAN.replace("-3.75", ""), "line 2.*half a position"),
        (CLEAN.replace("40.425", "40.425E"), "line 2.*not an angle"),
        (CLEAN.replace("Café", "007"), "line 3: '007' is also the name in line 2"),
        (CLEAN.replace(",0,1,", ",0,porch,"), "line 3.*neither yes nor no"),
        (CLEAN.replace("Shed,,,0,0,", "Shed,,,0,0,many"), "line 4.*'many' is not a number"),
        (CLEAN.replace("population", "LAT"), "two columns are headed 'lat'"),
        (point([39.9, 116.4]), "feature 1.*longitude first"),
        (polygon(SQUARE), "must be a Point"),
        ('{"type": "Feature",', "line 1: this is not JSON"),
        ({"sites": []}, "is not GeoJSON"),
        (POINTS | {"crs": {"properties": {"name": "EPSG:25830"}}}, "EPSG:25830.*WGS 84"),
    ],
)
def test_faults_in_sites_are_named(content, message):
    with pytest.raises(InputError, match=message):
        parse_sites(content)


def test_an_area_joins_its_polygons_and_keeps_holes(tmp_path):
    hole = [[0.5, 0.5], [1, 0.5], [1, 1], [0.5, 1]]
    islands = {"type": "MultiPolygon", "coordinates": [[SQUARE, hole], [[[5, 5, 9], [6, 5, 9], [6, 6, 9]]]]}
    document = collection({"type": "Feature", "geometry": islands, "properties": None}, point([9, 9]))
    (tmp_path / "area.geojson").write_text(json.dumps(document))
    area = read_area(tmp_path / "area.geojson")
    assert area.area == 4 - 0.25 + 0.5
    assert shapely.contains_xy(area, [0.7, 1.5], [0.7, 1.5]).tolist() == [False, True]


def test_an_outline_that_crosses_itself_keeps_both_loops():
    assert parse_area(polygon([[0, 0], [2, 2], [2, 0], [0, 2]])).area == 2


@pytest.mark.parametrize("east", [-179, 181])
def test_an_area_is_cut_at_the_date_line(east):
    area = parse_area(polygon([[179, -17], [east, -17], [east, -16], [179, -16]]))
    assert area.area == 2
    assert shapely.contains_xy(area, [179.5, -179.5, 0], -16.5).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (POINTS, "has no polygon"),
        (polygon([[0, 0], [1, 1], [2, 2]]), "has no polygon"),
        (polygon([[0, 0], [1, 1]]), "broken polygon"),
        (polygon([[39, 116], [40, 116], [40, 117]]), "off the globe"),
        (polygon([[-180, -80], [180, -80], [180, 80], [-180, 80]]), "has no polygon|half way round"),
        ("[1, 2]", "is not GeoJSON"),
        ("[" * 100_000, "is not GeoJSON"),
    ],
    ids=range(7),
)
def test_faults_in_areas_are_named(content, message):
    with pytest.raises(InputError, match=message):
        parse_area(content)


@given(
    st.sampled_from(["Point", "MultiPoint", "Polygon", "MultiPolygon"]),
    st.recursive(st.none() | st.floats() | st.integers() | st.text(max_size=2), st.lists, max_leaves=12),
    st.sampled_from([parse_sites, parse_area]),
)
def test_any_coordinates_give_a_result_or_a_message(kind, coordinates, parse):
    try:
        outcome = parse({"type": kind, "coordinates": coordinates}, "upload")
    except InputError as error:
        outcome = str(error).startswith("upload")
    assert outcome


@pytest.mark.parametrize("sums", [("300", "1 900"), ("€300", "€1900"), ("300 zł", "1 900 zł")])
def test_the_terms_of_a_plan_are_read_as_people_write_them(sums):
    rows = "name,lat,lon,Required?,is_forbidden,Cost (each)\na,50.1,20,x,,{}\nb,50.2,20,,TRUE,{}\n"
    features = parse_sites(rows.format(*sums)).features
    assert {name: list(values) for name, values in features.items()} == {
        "required": [1, 0],
        "forbidden": [0, 1],
        "cost": [300, 1900],
    }


@pytest.mark.parametrize("word", ["tak", "no power"])
def test_a_ban_in_other_words_is_refused_and_not_dropped(word):
    with pytest.raises(InputError, match=r"line 3: under 'forbidden', .* neither yes nor no"):
        parse_sites(f"name,lat,lon,forbidden\na,50.1,20,\nb,50.2,20,{word}\n")
