import bz2
import gzip

import pytest

from airquilt.formats.osm import read_land_use
from airquilt_agent.protocol.errors import InputError


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress)])
def test_a_packed_extract_that_is_one_endless_way_is_refused(tmp_path, suffix, pack):
    head, nodes = b'<osm version="0.6"><way id="1">', b'<nd ref="1"/>' * 10_000
    (path := tmp_path / f"city.osm.{suffix}").write_bytes(pack(head) + pack(nodes) * 9000)
    with pytest.raises(InputError, match="200 times its size"):
        read_land_use(path)
