import json

import pytest

from airquilt.formats.areas import AreaOptions, read_areas
from airquilt_agent.protocol.errors import InputError

SQUARE = {"type": "Polygon", "coordinates": [[[19, 50], [19.1, 50], [19.1, 50.1], [19, 50.1], [19, 50]]]}
POINT = {"type": "Point", "coordinates": [19.05, 50.05]}


@pytest.fixture
def read(tmp_path):
    def read(*features, notes=None, **options):
        listed = [{"type": "Feature", "geometry": shape, "properties": fields} for shape, fields in features]
        path = tmp_path / "areas.geojson"
        path.write_text(json.dumps({"type": "FeatureCollection", "features": listed}), encoding="utf-8-sig")
        return read_areas(path, AreaOptions(**options), notes)

    return read


def test_outlines_are_districts_and_points_are_places(read):
    notes = []
    district, school, yard = read(
        (SQUARE, {"NAZWA": "Podgórze", "Ludność": 36885}),
        (POINT, {"NAZWA": "No. 5", "amenity": "school"}),
        (SQUARE, {"NAZWA": "No. 5", "amenity": "school"}),
        ({"type": "LineString", "coordinates": [[19, 50], [20, 50]]}, {}),
        notes=notes,
    )
    assert (district.name, district.kind, district.population) == ("Podgórze", "district", 36885)
    assert (school.kind, school.category, school.population) == ("place", "school", None)
    assert (yard.name, yard.geometry.geom_type) == ("No. 5 (2)", "Point")
    assert notes == ["areas.geojson: left out 1 with neither an outline nor a point."]


@pytest.mark.parametrize("cell", [12500, 12500.0, "12500", "12,500", "12.500", "12 500", "12\xa0500"])
def test_a_population_reads_however_its_thousands_are_marked(read, cell):
    assert read((SQUARE, {"name": "a", "POP": cell}))[0].population == 12500


@pytest.mark.parametrize("cell", [-1, "many", True, 1e12, [3]])
def test_what_is_no_population_is_refused(read, cell):
    with pytest.raises(InputError, match=r"feature 1: .* is not a number of people"):
        read((SQUARE, {"name": "a", "population": cell}))


def test_unusual_fields_are_found_or_can_be_named(read):
    features = [
        (SQUARE, {"code": f"0{n}", "LBL": name, "T2021": 5}) for n, name in enumerate(["Sol", "Goya"])
    ]
    notes = []
    assert [area.name for area in read(*features, notes=notes)] == ["Sol", "Goya"]
    assert "have no population" in notes[0]
    assert read(*features, name_field="code", population_field="t2021")[1][::3] == ("01", 5)
    with pytest.raises(InputError, match="choose from code, LBL, T2021"):
        read(*features, population_field="people")


def test_places_come_from_a_table_too(tmp_path):
    (tmp_path / "schools.csv").write_text("name;lat;lon;pupils\nNorth;50,08;19,93;420\nSouth;50,03;19,95;\n")
    north, south = read_areas(tmp_path / "schools.csv", AreaOptions(category="school"))
    assert (north.name, north.population, north.category, north.geometry.y) == ("North", 420, "school", 50.08)
    assert south.population is None


@pytest.mark.parametrize(
    ("people", "expected"),
    [(("1,250", "980"), [1250, 980]), (("1.250", "n/a"), [1250, None]), (("420,125", "3,5"), [420.125, 3.5])],
)
def test_a_table_of_places_has_categories_and_people_as_they_are_written(tmp_path, people, expected):
    rows = f"Park;50.08;19.93;school;{people[0]}\nPark;50.03;19.95;hospital;{people[1]}\n"
    (path := tmp_path / "places.csv").write_text(f"Name;lat;lon;Category;population\n{rows}{rows}")
    notes = []
    areas = read_areas(path, notes=notes)
    assert [(area.name, area.category) for area in areas] == [("Park", "school"), ("Park (2)", "hospital")]
    assert ([area.population for area in areas], notes) == (expected, [])
