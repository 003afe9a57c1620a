"""What the public site gives away, and what it does not."""

import csv
import json
import re
import shutil
import tomllib
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from click.testing import CliRunner

from airquilt.analysis.aqi import STANDARDS, standard_named
from airquilt.analysis.grid import snapped
from airquilt.analysis.learned import Learned
from airquilt.cli.main import airquilt
from airquilt.core.areas import Area
from airquilt.core.times import DAY_MS, HOUR_MS, now_ms
from airquilt.services.analysis_input import load_analysis_input
from airquilt.services.maps import estimation
from airquilt.services.public import places
from airquilt.services.public.air import NOW, PUBLIC_CELL_M, load_air
from airquilt.services.public.choices import PNG_SIGNATURE, Showing, show_sensor
from airquilt.services.public.making import publish
from airquilt.services.public.streets import SKETCH_POINTS, sketch
from airquilt.services.public.texts import FILES
from airquilt.services.settings import change_settings
from airquilt.store import Store, air_warnings, network
from airquilt.store.air_warnings import DayForecast
from airquilt.store.areas import save_areas
from airquilt.web.app import create_app
from airquilt.web.public import cache, documents

PATHS = [f"/public/{name}".rstrip("/") for name in documents.MAKERS if name != "logo.png"]
ATOM = "{http://www.w3.org/2005/Atom}"


def published(store, **settings):
    change_settings(store, {"public_view": True, **settings})
    publish(store, load_analysis_input(store), store.revision)
    return create_app(store.folder).test_client()


def rows_of(answer):
    return list(csv.DictReader(answer.text.splitlines()))


def within_its_cell(site):
    """The point opposite the site, through its cell's centre."""
    lat, lon = (centre[0] for centre in snapped(np.array([site.lat]), np.array([site.lon]), PUBLIC_CELL_M))
    return 2 * lat - site.lat, 2 * lon - site.lon


def test_moving_nodes_within_their_cells_changes_no_byte_of_any_document(folder, tmp_path, names):
    with Store(folder) as still:
        site = network.get_site(still, names["first"])
        save_areas(still, [Area("Old Town", "district", shapely.Point(site.lon, site.lat).buffer(0.01), 900)])
    with Store(shutil.copytree(folder, tmp_path / "moved")) as moved, Store(folder) as still:
        for site in network.sites(moved):
            if site.name == names["first"]:
                there = network.Site("there", *within_its_cell(site))
                network.move(moved, site.name, there, at_ms=now_ms() - 2 * DAY_MS, named=True)
            else:
                network.save_site(moved, network.Site(site.name, *within_its_cell(site), indoor=site.indoor))
        before, after = (
            {path: client.get(path) for path in PATHS} for client in map(published, (still, moved))
        )
        assert {answer.status_code for answer in before.values()} == {200}
        assert [path for path in PATHS if before[path].data != after[path].data] == []

        found = before["/public/map.json"].json
        assert found["grid"]["cell_m"] >= 500
        assert len(set(found["index"])) > 3
        north = max(network.sites(still), key=lambda site: site.lat)
        assert found["index"][load_air(still).grid.cell_at(north.lat + 0.015, north.lon)] > 0
        assert found["headline"]["weighs"] == "people"
        assert len(rows_of(before["/public/hours.csv"])) == 8 * 24
        assert not [
            node for node in network.nodes(still) for each in before.values() if node.name in each.text
        ]

        site = network.get_site(moved, "there")
        network.save_site(moved, network.Site("there", site.lat + 0.02, site.lon))
        assert published(moved).get("/public/week.json").data != before["/public/week.json"].data


def test_a_sensor_is_public_only_where_it_was_marked_and_since_it_came(store, api, names):
    home = network.get_site(store, node := names["first"])
    school = network.Site("yard", *within_its_cell(home))
    network.move(store, node, school, at_ms=now_ms() - DAY_MS, named=True)
    assert "outdoors" in api.post("public/show", {"node": "twin"}, status=400)["error"]
    api.post("public/show", {"node": node, "name": "=School"})
    assert (
        "another"
        in api.post("public/show", {"node": names["faulty"], "name": "=School"}, status=400)["error"]
    )
    published(store, public_credit="The council, CC BY 4.0")
    stranger = api.app.test_client()

    (sensor,) = stranger.get("/public/summary.json").json["named"]
    assert (sensor["name"], sensor["lat"], sensor["lon"]) == ("=School", school.lat, school.lon)
    rows = rows_of(stranger.get("/public/hours.csv"))
    assert 20 <= len(rows) <= 24
    assert {(row["name"], row["credit"]) for row in rows} == {("'=School", "The council, CC BY 4.0")}
    assert int(rows[-1]["aqi"]) == sensor["index"]

    api.post("public/hide", {"node": node})
    assert not [path for path in PATHS if "School" in stranger.get(path).text]
    show_sensor(store, Showing(node=node, name="=School"))
    assert load_air(store).sensors
    network.move(store, node, home, at_ms=now_ms(), named=True)
    assert load_air(store).sensors == api.get("public")["sensors"] == []


def test_the_next_hour_keeps_the_week_and_an_hour_is_worked_out_once(store, monkeypatch):
    change_settings(store, {"public_view": True})
    monkeypatch.setattr(estimation, "LARGE_NETWORK", 3)  # Whose maps are fitted to less than the site's week.
    inputs, learned = load_analysis_input(store), Learned()
    publish(
        store,
        load_analysis_input(store, until_ms=(inputs.last - 1) * HOUR_MS),
        store.revision,
        learned=learned,
    )
    before, asked, make_maps = load_air(store), [], places.make_maps
    monkeypatch.setattr(
        places, "make_maps", lambda *given, **how: asked.append(how["hours"]) or make_maps(*given, **how)
    )
    for _ in range(2):
        publish(store, inputs, store.revision, learned=learned)
    after = load_air(store)
    assert (after.last - before.last, asked) == (2, [24, 1])
    assert np.isfinite(after.places.index[: NOW + 24]).any(axis=1).all()
    np.testing.assert_array_equal(after.places.index[: NOW - 24], before.places.index[2 : NOW - 22])


def test_the_headline_weighs_people_or_sensors_and_never_land():
    us, cells = standard_named("us-epa-2024"), np.array([40.0] * 8 + [160, 160, np.nan])
    sensors, people = np.array([40, 120, 155, 170, np.nan]), np.array([1.0] * 8 + [50, 50, 20])
    found = places.headline(us, cells, people, sensors)
    assert (found.index, found.weighs, found.counts) == (160, "people", [8, 0, 0, 100, 0, 0])
    for unknown in 0 * people, np.r_[people[:-1], 500]:
        found = places.headline(us, cells, unknown, sensors)
        assert (found.index, found.weighs, found.counts) == (155, "sensors", [1, 0, 1, 2, 0, 0])
    assert places.headline(us, cells, 0 * people, np.array([np.nan])) is None


def test_the_feed_has_each_warning_once_and_no_figure_of_a_site(store, app, monkeypatch):
    monkeypatch.setattr(cache, "RECHECK_S", 0)
    start_ms = (now_ms() // DAY_MS + 3) * DAY_MS  # Past any warning that the town has of its own.
    said = DayForecast(start_ms, "pm25", start_ms + DAY_MS, now_ms(), "EU 2030", 25, 77.7, 0.8, warned=True)

    def entries(outlook):
        air_warnings.save(store, outlook)
        change_settings(store, {"public_view": True, "public_name": "A & <B>"})
        answer = app.test_client().get("/public/warnings.atom")
        assert "77" not in re.sub(r"<updated>.*</updated>", "", answer.text)
        feed = ElementTree.fromstring(answer.data)
        assert feed.findtext(f"{ATOM}title") == "A & <B>: Air warnings"
        return [
            {part.tag.removeprefix(ATOM): part.text for part in entry} for entry in feed.iter(f"{ATOM}entry")
        ]

    first = entries(said)[0]
    assert "fine particles (PM2.5)" in first["summary"]
    assert entries(said._replace(made_ms=now_ms() + HOUR_MS, chance=0.6))[0] == first
    assert "Uncorrected" not in first["summary"]
    assert "Uncorrected: some sensors" in entries(said._replace(uncorrected=True))[0]["summary"]
    assert "withdrawn" in entries(said._replace(chance=0.1))[0]["title"]


def test_strangers_are_served_from_the_cache_and_told_of_failures_in_their_words(store, api, monkeypatch):
    stranger = api.app.test_client()
    assert {stranger.get(path).status_code for path in PATHS} == {404}
    assert "not published" in stranger.get("/public").text
    assert "en, es, pl" in api("PATCH", "settings", {"public_language": "de"}, status=400)["error"]
    api("PATCH", "settings", {"public_view": True, "public_language": "es"})
    assert stranger.get("/public/map.json").json["time"] is None
    assert "no hay mediciones" in stranger.get("/public/now.csv?lang=es").text
    for asked, language in ("pl-PL,en;q=0.5", "pl"), ("de,en-GB;q=0.5", "en"), ("de", "es"):
        assert f'<html lang="{language}"' in stranger.get("/public", headers={"Accept-Language": asked}).text
    policies = {path: stranger.get(path).headers["Content-Security-Policy"] for path in PATHS[:4]}
    assert [path for path, policy in policies.items() if "frame-ancestors" not in policy] == [
        "/public/widget"
    ]

    def broken():
        raise OSError("/a/secret/path")

    monkeypatch.setattr(cache, "store", broken)
    monkeypatch.setattr(cache, "RECHECK_S", 1e9)
    answer = stranger.get("/public/summary.json")
    assert answer.headers["Access-Control-Allow-Origin"] == "*"
    assert (
        stranger.get("/public/summary.json", headers={"If-None-Match": answer.headers["ETag"]}).status_code
        == 304
    )
    monkeypatch.setattr(cache, "RECHECK_S", 0)
    for answer in stranger.get("/public"), stranger.get("/public", headers={"Host": "other.example"}):
        assert answer.status_code in (400, 503)
        assert "try again" in answer.text
        assert not re.search("secret|airquilt|token", answer.text)
    assert stranger.get("/public/static/css/public.css").status_code == 200


def test_the_logo_is_a_small_png(api, tmp_path):
    api("PATCH", "settings", {"public_view": True})
    for content, status in (b"<svg/>", 400), (PNG_SIGNATURE + bytes(40_000), 400), (PNG_SIGNATURE, 204):
        (tmp_path / "logo").write_bytes(content)
        with (tmp_path / "logo").open("rb") as file:
            api("POST", "public/logo", data={"file": file}, status=status)
    assert api.app.test_client().get("/public/logo.png").data == PNG_SIGNATURE
    api("DELETE", "public/logo")
    assert "logo.png" not in api.app.test_client().get("/public").text


@pytest.mark.parametrize("code", FILES)
def test_each_language_has_every_text_with_the_same_blanks(code):
    english, own = (tomllib.loads(FILES[each].read_text("utf-8")) for each in ("en", code))

    def blanks(texts):
        return {(s, k): set(re.findall(r"\{\w+\}", text)) for s in texts for k, text in texts[s].items()}

    assert blanks(own) == blanks(english)
    assert bool(own["language"]["machine_translated"]) == (code != "en")
    for name, standard in STANDARDS.items():
        assert name in own["standard"]
        assert {category.name.split(" (")[0] for category in standard.categories} <= own["category"].keys()
        assert set(standard.pollutants) <= own["pollutant"].keys()


def test_a_large_city_s_first_streets_are_its_main_ones():
    def roads(kind):
        return {"properties": {"class": kind}, "geometry": {"coordinates": [[[0, 0]] * 10] * 600}}

    found = sketch({"features": [roads("primary"), roads("local")]})
    kept = [10 * len(feature["geometry"]["coordinates"]) for feature in found["features"]]
    assert (kept, found["whole"]) == ([6000, SKETCH_POINTS - 6000], False)


def test_the_commands_publish_a_sensor_and_take_it_back(folder, names):
    def run(*words):
        return CliRunner().invoke(airquilt, ["public", *words, "--data", str(folder)])

    assert "shows The school at" in run("show", names["first"], "--as", "The school").output
    assert json.loads(run("list", "--format", "json").stdout)[0]["node"] == names["first"]
    assert run("hide", names["first"]).exit_code == 0
    assert json.loads(run("list", "--format", "json").stdout) == []
    assert "there is no node" in run("show", "nobody").output
    assert "either a file or --remove" in run("logo").output
