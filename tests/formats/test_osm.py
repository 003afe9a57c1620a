import sys

import numpy as np
import osmium
import pytest

from airquilt.analysis.landuse import ROAD_CLASSES
from airquilt.formats.osm import read_land_use
from airquilt.formats.osm_names import read_names
from airquilt_agent.protocol.errors import InputError

TINY = """<?xml version="1.0"?>
<osm version="0.6">
<bounds minlat="59.99" minlon="9.99" maxlat="60.01" maxlon="10.01"/>
<node id="1" lat="60" lon="10"/>
<node id="2" lat="60.001" lon="10"/>
<node id="3" lat="60.001" lon="10.001"/>
<node id="4" lat="60" lon="10.001"><tag k="amenity" v="cafe"/><tag k="shop" v="coffee"/></node>
<node id="5" lat="60" lon="10.002"><tag k="amenity" v="bench"/></node>
<way id="1"><nd ref="1"/><nd ref="2"/><tag k="highway" v="trunk_link"/></way>
<way id="2"><nd ref="2"/><nd ref="3"/><nd ref="99"/><nd ref="5"/><tag k="highway" v="residential"/></way>
<way id="3"><nd ref="1"/><nd ref="3"/><tag k="highway" v="footway"/></way>
<way id="4"><nd ref="1"/><nd ref="2"/><nd ref="3"/><nd ref="1"/><tag k="amenity" v="school"/></way>
</osm>
"""


def test_a_street_is_named_along_its_longest_piece_and_after_the_places(tmp_path):
    named = TINY.replace('<tag k="highway"', '<tag k="name" v="Ulica Długa"/><tag k="highway"')
    named = named.replace(
        '<tag k="amenity" v="bench"/>', '<tag k="place" v="suburb"/><tag k="name" v="Kleparz"/>'
    )
    (path := tmp_path / "tiny.osm").write_text(named, "utf-8")
    assert read_names(path, read_land_use(path).bounds)[:2] == [
        ("Kleparz", "district", 60, 10.002, 0),
        ("Ulica Długa", "motorway", 60.0005, 10, -90),
    ]


def test_a_tiny_extract(tmp_path):
    (tmp_path / "tiny.osm").write_text(TINY)
    land = read_land_use(tmp_path / "tiny.osm")
    found = {name: column[0] for name, column in land.features([60], [10]).items() if column[0]}
    expected = {"road_motorway": 0.1112, "road_local": 0.0556, "poi_food": 1, "poi_school": 1}
    assert found == pytest.approx(expected, rel=1e-3)
    assert land.bounds == (9.99, 59.99, 10.01, 60.01)
    assert "OpenStreetMap" in land.credit


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("city.osm.pbf", "<html>Not found</html>", "cannot read city.osm.pbf"),
        ("city.osm.pbf", "", "cannot read city.osm.pbf"),
        ("city.csv", "a,b", "cannot read city.csv"),
        ("city.osm", TINY[:400], "cannot read city.osm"),
        ("city.osm", TINY.replace('lat="60"', 'lat="x"'), "cannot read city.osm"),
        ("city.osm", '<osm version="0.6"/>', "has no streets"),
    ],
    ids=range(6),
)
def test_a_wrong_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_land_use(tmp_path / name)


def test_a_missing_file_or_library_is_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no file"):
        read_land_use(tmp_path / "city.osm")
    monkeypatch.setitem(sys.modules, "osmium", None)
    with pytest.raises(InputError, match=r"airquilt\[osm\]"):
        read_land_use(tmp_path / "city.osm")


def test_lengths_match_osmiums_own(shared):
    path = shared / "data/osm/monaco.osm.pbf"
    ways = osmium.FileProcessor(path).with_locations().with_filter(osmium.filter.KeyFilter("highway"))
    metres = sum(
        osmium.geom.haversine_distance(way.nodes)
        for way in ways
        if way.is_way() and way.tags["highway"] in ("primary", "primary_link")
    )
    pieces = read_land_use(path).pieces
    primary = pieces.road_class == ROAD_CLASSES.index("primary")
    assert pieces.length_km[primary].sum() == pytest.approx(metres / 1000, rel=1e-3)


def test_an_extract_with_missing_nodes(shared):
    land = read_land_use(shared / "data/osm/helsinki.osm.pbf")
    features = land.features([60.17, 60.3], [24.944, 24.944])
    assert features["poi_food"][0] > 20
    assert 0.3 < features["road_local"][0] < 6
    assert np.isnan([column[1] for column in features.values()]).all()
