import shutil

import numpy as np

from airquilt.analysis.grid import snapped
from airquilt.core.times import DAY_MS, now_ms
from airquilt.services.analysis_input import load_analysis_input
from airquilt.services.cycle import cycle_if_due
from airquilt.services.maps.public import PUBLIC_CELL_M, public_maps
from airquilt.services.settings import change_settings
from airquilt.store import Store, network, results
from airquilt.web.app import create_app

PATHS = ("/public", "/public/map.json", "/public/streets.geojson")


def public_part_alone(store):
    results.save(store, *public_maps(store, load_analysis_input(store)))


def published(store, analyse=public_part_alone):
    change_settings(store, {"public_view": True})
    analyse(store)
    client = create_app(store.folder).test_client()
    return [client.get(path) for path in PATHS]


def within_its_cell(site):
    """The point opposite the site, through its cell's centre."""
    lat, lon = (centre[0] for centre in snapped(np.array([site.lat]), np.array([site.lon]), PUBLIC_CELL_M))
    return 2 * lat - site.lat, 2 * lon - site.lon


def test_moving_nodes_within_their_cells_changes_nothing(folder, tmp_path, names):
    with Store(shutil.copytree(folder, tmp_path / "moved")) as moved, Store(folder) as still:
        for site in network.sites(moved):
            if site.name == names["first"]:
                there = network.Site("there", *within_its_cell(site))
                network.move(moved, site.name, there, at_ms=now_ms() - 2 * DAY_MS, named=True)
            else:
                network.save_site(moved, network.Site(site.name, *within_its_cell(site), indoor=site.indoor))
        before, after = published(still), published(moved, cycle_if_due)
        assert [answer.data for answer in before] == [answer.data for answer in after]

        found = before[1].json
        assert found.keys() == {
            "basis",
            "credits",
            "time",
            "standard",
            "grid",
            "aqi",
            "unconfirmed_cells",
            "timezone",
            "tile_url",
            "tile_credit",
        }
        assert found["grid"]["cell_m"] >= 500
        assert len({value for value in found["aqi"] if value is not None}) > 3
        assert not [node for node in network.nodes(still) for answer in before if node.name in answer.text]

        site = network.get_site(moved, "there")
        network.save_site(moved, network.Site("there", site.lat + 0.02, site.lon))
        assert published(moved)[1].data != before[1].data


def test_a_stranger_sees_the_map_until_it_is_switched_off(store, served, visit, app):
    published(store)
    page = visit(f"{served}/public", width=390)
    page.get_by_text("typical AQI of").wait_for()
    page.locator(".leaflet-image-layer").wait_for()
    change_settings(store, {"public_view": False})
    assert {app.test_client().get(path).status_code for path in PATHS} == {401}
