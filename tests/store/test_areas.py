import pytest
import shapely

from airquilt.core.areas import Area
from airquilt.store import Store
from airquilt.store.areas import delete_areas, load_areas, save_areas


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_areas_come_back_as_they_were_and_outdate_kept_answers(tmp_path, database):
    outline = shapely.box(19, 50, 19.1, 50.1) - shapely.box(19.04, 50.04, 19.06, 50.06)
    district, school = (
        Area("Dębniki'", "district", outline, 1200),
        Area("5", "place", shapely.Point(19, 50), None, "school"),
    )
    with Store(tmp_path / "data", create=True) as store:
        save_areas(store, [district._replace(population=1), school])
        revision = store.revision
        save_areas(store, [district])
        assert load_areas(store) == [district, school]
        assert store.revision > revision
        delete_areas(store, [district.name])
        assert load_areas(store) == [school]
