import gzip
import json

import pytest

from airquilt.formats.sites import read_area, read_sites
from airquilt_agent.protocol.errors import InputError

HEAD = b"station,lat,lon\n"


@pytest.mark.parametrize(
    ("head", "piece", "message"),
    [
        (HEAD, b"1" * 10**6, "line 2: it has over 250,000 characters"),
        (HEAD, b"".join(b"%d,1,1\n" % number for number in range(10_000)), "over 500,000 sites"),
        (b'{"features": [', b"[]," * 300_000, "200 times its size"),
    ],
    ids=["one line", "rows", "json"],
)
def test_an_endless_list_of_sites_is_refused(tmp_path, head, piece, message):
    (path := tmp_path / "sites.gz").write_bytes(gzip.compress(head) + gzip.compress(piece) * 1200)
    with pytest.raises(InputError, match=message):
        read_sites(path)


def test_points_that_each_have_other_properties_make_no_huge_table(tmp_path):
    point = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [1, 1]}}
    features = [point | {"properties": {f"k{number % 1900}": 1}} for number in range(20_000)]
    (path := tmp_path / "sites.json").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    with pytest.raises(InputError, match="20,000,000 cells"):
        read_sites(path)


def test_geojson_may_be_one_long_line(tmp_path):
    ring = [*([20 + step / 1e5, 50] for step in range(50_000)), [20, 51]]
    (path := tmp_path / "area.json").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    assert read_area(path).area == pytest.approx(0.25, abs=1e-4)
    point = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [20, 50]}}
    path.write_text("\n" + json.dumps(point | {"properties": {"name": "a", "note": "x" * 600_000}}))
    assert list(read_sites(path).ids) == ["a"]
