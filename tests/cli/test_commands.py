"""The command line as an operator uses it, on the simulated city."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner
from shapely.geometry import Point, mapping

import airquilt
from airquilt.cli.main import airquilt as commands
from airquilt.core import executors
from airquilt.quality.verdicts import Faults
from airquilt.services.analysis_input import load_analysis_input
from airquilt.services.cycle import cycle_if_due, is_due
from airquilt.services.maps.layers import Layer, SiteForecasts, load_layer
from airquilt.services.results import Patterns, SiteIndices, Skill, Trends
from airquilt.store import Store, results
from airquilt.store.results import CycleReport
from airquilt.store.staleness import changed
from airquilt_agent.cli import agent
from airquilt_sim.city import City
from airquilt_sim.cli import simulate
from records import deliver, enrol, store_cube
from rig import PROGRAMS, cli

END = np.datetime64("2022-03-01T00")
CITY = City(2)
SITES = CITY.sites(16)
FAULTY = SITES.ids[5]


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    cube = CITY.history(SITES, END, 24 * 12)
    cube.series("pm25")[-20:, 5] += 2400
    with Store(folder := tmp_path_factory.mktemp("city"), create=True) as store:
        store_cube(store, cube)
        cycle_if_due(store)
    return folder


@pytest.fixture
def city(rig, analysed):
    shutil.copytree(analysed, rig.data)
    return rig


def test_a_cycle_stores_every_result(city):
    with Store(city.data) as store:
        report = results.load(store, CycleReport)
        assert (report.error, report.waiting, is_due(store)) == ("", {}, False)
        assert all(results.load(store, kind) for kind in (SiteIndices, Faults, SiteForecasts, Skill, Trends))
        assert results.variants(store, Patterns) == ["hosvd", "mpca"]
        assert "aqi" in results.variants(store, Layer)
        layer = load_layer(store, "no2")
    assert (len(layer.mean), layer.now) == (48, 23)
    known = np.isfinite(layer.mean[layer.now])
    truth = CITY.truth(
        [END - np.timedelta64(30, "m")],
        CITY.places(*(c[known] for c in (layer.grid.cells().lat, layer.grid.cells().lon))),
    )
    truth = truth[0, [label.quantity for label in CITY.labels].index("no2")]
    assert np.mean((layer.low[layer.now, known] <= truth) & (truth <= layer.high[layer.now, known])) > 0.7
    assert np.isfinite(layer.mean[:, known]).all()


def test_a_flagged_value_is_kept_marked_and_left_out_of_all_that_follows(city):
    last = "--from", "2022-02-28T23:00Z", "--site", FAULTY, "--quantity", "PM2.5"
    (hour,), (reading,) = city.rows("export", "hourly", *last), city.rows("export", "readings", *last)
    assert hour["flag"] == reading["flag"] != ""
    assert hour["raw"] == reading["value"] > 2400
    assert [row["node"] for row in city.rows("faults")] == [FAULTY]
    assert city.node(FAULTY)["aqi"] < 200
    assert max(row["value"] or 0 for row in city.rows("map", "--quantity", "pm25")) < 100

    city.cli("restore", FAULTY, "--from", "2022-02-27", "--quantity", "pm25")
    assert (
        city.rows("export", "hourly", *last)[0]["flag"]
        == city.rows("export", "readings", *last)[0]["flag"]
        == ""
    )
    city.cli("export", "advice")
    assert city.node(FAULTY)["aqi"] > 300
    city.cli("exclude", FAULTY, "--from", "2022-02-28T23:30Z")
    assert (
        city.rows("export", "hourly", *last)[0]["flag"]
        == city.rows("export", "readings", *last)[0]["flag"]
        == "excluded"
    )
    for number in (1, 2):
        city.cli("verdicts", "--undo", number)
    assert city.rows("export", "hourly", *last) == [hour]


def test_the_command_the_stored_map_and_python_agree(city):
    printed = city.rows("map", "--quantity", "pm25")
    stored = city.rows("export", "map", "--quantity", "pm25")
    known = [row for row in printed if row["value"] is not None]
    assert [row["value"] for row in stored if row["value"] is not None] == pytest.approx(
        [row["value"] for row in known], rel=1e-3
    )
    assert all(
        sum(v for k, v in row.items() if k.startswith("p_")) == pytest.approx(1, abs=0.01) for row in known
    )
    with Store(city.data) as store:
        cube = load_analysis_input(store).cube
    at = airquilt.Sites(["x"], [known[0]["lat"]], [known[0]["lon"]])
    assert airquilt.infer(cube, "pm25", at).mean[-1, 0] == pytest.approx(known[0]["value"], rel=0.03)


@pytest.mark.parametrize("method", ["aqinf", "aqinf-cv", "idw"])
def test_every_method_maps(city, method):
    rows = city.rows(
        "map", "--method", method, "--cell", 1000, "--quantity", "aqi", "--at", "2022-02-25T12:00Z"
    )
    assert {row["time"] for row in rows} == {"2022-02-25T12:00:00Z"}
    assert np.mean([row["value"] is not None for row in rows]) > 0.5


def test_a_time_outside_the_record_is_told_so(city):
    assert "they start on 2022-02-17" in city.cli("map", "--at", "2010-01-01", fails=True)
    for start, empty in (("2030-01-01", True), ("2022-02-28T23:00Z", False)):
        result = CliRunner().invoke(commands, ["export", "hourly", "--from", start, "--data", str(city.data)])
        assert ("No rows match" in result.stderr, len(result.stdout.splitlines()) == 1) == (empty, empty)


def test_a_pool_of_processes_prints_the_same_map(city, monkeypatch):
    alone = city.rows("map", "--cell", 1000)
    monkeypatch.setattr(executors, "POOL_FROM_NODES", 1)
    assert city.rows("map", "--cell", 1000) == alone


def test_the_standard_is_the_networks_choice(city):
    city.cli("config", "standard", "eu-eea-2024")
    assert {row["aqi"] for row in city.rows("export", "map", "--quantity", "aqi")} <= {None, *range(1, 7)}
    assert "us-epa-2024" in city.cli("config", "standard", "epa", fails=True)
    assert "Europe/Warsaw" in city.cli("config", "timezone", "Warsaw", fails=True)


def test_advice_is_steady_and_moves_no_node(city):
    with Store(city.data) as store:
        first, sites = results.latest_advice(store), city.rows("site", "list")
        store_cube(store, CITY.history(SITES, END + np.timedelta64(3, "h"), 3))
        cycle_if_due(store)
        assert results.load(store, CycleReport).hour_ms == (END + np.timedelta64(2, "h")).astype(
            "datetime64[ms]"
        ).astype(int)
        assert results.latest_advice(store) == first
    assert city.rows("site", "list") == sites


def test_a_plan_keeps_to_its_terms_and_once_saved_is_the_cycles(city):
    posts = CITY.sites(60).select(slice(16, None))
    file = city.folder / "posts.csv"
    lines = [
        f"post {n},{lat},{lon},{n % 5}" for n, (lat, lon) in enumerate(zip(posts.lat, posts.lon, strict=True))
    ]
    file.write_text("\n".join(["name,lat,lon,Population", *lines]))
    free = city.rows("place", "--candidates", file, "-k", 3)[0]["site"]
    terms = (
        "--forbid",
        free,
        "--require",
        "post 7",
        "--weight",
        "population",
        "--quantity",
        "no2,pm25",
        "--moves",
        0,
    )
    picks = city.rows("place", "--candidates", file, "-k", 3, *terms, "--save")
    assert "post 7" in (names := [pick["site"] for pick in picks])
    assert free not in names
    assert picks[-1]["total_gain"] == pytest.approx(sum(pick["gain"] for pick in picks), abs=1e-4)
    assert [row["site"] for row in city.rows("export", "advice")] == names
    assert "no column 'height'" in city.cli("place", "--weight", "height", fails=True)
    assert len(city.rows("place", "--method", "gem-aqinf")) == 3


def test_a_network_is_planned_from_an_area_alone(rig):
    (area := rig.folder / "area.geojson").write_text(json.dumps(mapping(CITY.area)))
    picks = json.loads(rig.cli("place", "--area", area, "-k", 6, "--spacing", 1500, "--format", "geojson"))[
        "features"
    ]
    assert len(picks) == 6
    assert all(CITY.area.contains(Point(pick["geometry"]["coordinates"])) for pick in picks)


def test_forecasts_cover_a_day_name_their_lenders_and_show_their_record(city):
    rows = city.rows("forecast", "--site", SITES.ids[0])
    assert {(row["quantity"], row["horizon"]) for row in rows} >= {
        (q, h) for q in ("aqi", "noise") for h in range(1, 25)
    }
    assert all(row["low"] <= row["value"] <= row["high"] for row in rows)
    assert set(rows[0]["borrowed_from"].split("; ")) < set(SITES.ids[1:])
    stored = city.rows("export", "forecast", "--site", SITES.ids[0])
    assert [row["value"] for row in stored] == pytest.approx([row["value"] for row in rows], rel=1e-3)
    assert np.mean([row["ratio"] for row in city.rows("forecast", "--skill")]) < 1


def test_evaluate_prints_one_table_of_every_method(city):
    rows = city.rows("evaluate")
    assert {row["method"] for row in rows if row["task"] == "map"} == {"kriging", "aqinf", "aqinf-cv", "idw"}
    assert any("random" in row["method"] for row in rows if row["task"] == "trend")


@pytest.mark.parametrize(
    "command", ["map", "place", "outliers", "forecast", "evaluate", "export map", "export advice"]
)
def test_with_too_little_data_each_says_what_it_is_waiting_for(rig, command):
    assert "waiting for" in rig.cli(*command.split(), fails=True)
    with Store(rig.data, create=True) as store:
        assert "waiting for" in rig.cli(*command.split(), fails=True)
        enrol(store, "a")
        deliver(store, "a", {"pm25": [1, 2, 3]})
    assert "waiting for" in rig.cli(*command.split(), fails=True)


def test_a_part_that_fails_says_so_and_stops_no_other(city, monkeypatch):
    monkeypatch.setattr("airquilt.services.cycle.make_maps", lambda *_, **__: 1 / 0)
    with Store(city.data) as store:
        changed(store)
        results.forget(store, Patterns)
        cycle_if_due(store)
        cycle = results.load(store, CycleReport)
        assert cycle.error == "maps: division by zero"
        assert results.load(store, Patterns, "hosvd")
        assert load_layer(store, "aqi").now == 23


def test_land_use_reaches_sites_and_an_extract_of_another_city_is_refused(city, shared):
    extract = shared / "data/osm/monaco.osm.pbf"
    assert "covers none" in city.cli("landuse", extract, fails=True)
    with Store(data := city.folder / "monaco", create=True) as store:
        enrol(store, "a", 43.7384, 7.4246)
        deliver(store, "a", {"pm25": [1]})
        assert "OpenStreetMap" in cli("landuse", extract, "--data", data)
        features = load_analysis_input(store).cube.sites.features
    assert sum(column[0] for name, column in features.items() if name.startswith("road_")) > 1


def test_a_node_file_is_private_even_when_the_shell_makes_it(rig):
    with (path := rig.folder / "node.toml").open("w") as file:
        os.fchmod(file.fileno(), 0o644)
        command = [PROGRAMS / "airquilt", "node", "add", "a", "--lat", "1", "--lon", "2", "--data", rig.data]
        subprocess.run(command, stdout=file, check=True)
    assert path.stat().st_mode & 0o777 == 0o600
    assert "already" in rig.cli("node", "add", "a", fails=True)
    assert "swapped" in rig.cli("node", "add", "b", "--lat", 116.4, "--lon", 39.9, fails=True)
    assert "off the globe" in rig.cli("node", "add", "b", "--lat", "nan", "--lon", 0, fails=True)


def test_every_command_is_in_the_docs():
    docs = " ".join(path.read_text() for path in (Path(__file__).parents[2] / "docs").glob("*.md"))

    def names(prefix, group):
        for name, command in group.commands.items():
            yield f"{prefix} {name}"
            yield from names(f"{prefix} {name}", command) if isinstance(command, click.Group) else ()

    everything = [
        *names("airquilt", commands),
        *names("airquilt-agent", agent),
        *names("airquilt-sim", simulate),
    ]
    assert [name for name in everything if not re.search(rf"{name}\b", docs)] == []
