"""Any period of one made-up spring, through the commands, the API, the files, Python and the page."""

import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import tifffile
import xarray as xr
from click.testing import CliRunner

import airquilt
from airquilt.cli.main import airquilt as commands
from airquilt.core import executors
from airquilt.core.times import HOUR_MS, now_ms, parse_time
from airquilt.quality.verdicts import pass_verdict
from airquilt.services.cycle import cycle_if_due
from airquilt.services.history import answers
from airquilt.services.history.requests import SeriesRequest
from airquilt.services.history.summary import summarise
from airquilt.services.settings import change_settings
from airquilt.store import Store, flags
from airquilt.store.staleness import changed
from browsing import press, show
from records import store_cube

NAMES = ["003", "=1+1", "Rynek Główny", *"defghijk"]
SMOG_PEAK, CLOSED, STUCK = "2024-03-10T21:00:00Z", "2024-03-25", slice(24 * 14, 24 * 17)


def spring():
    """From 1 March, 45 days: smog on the 10th, worse air in east wind, `d` stuck, and `e` a fifth cleaner later."""
    chance, hour = np.random.default_rng(0), np.arange(45 * 24)
    direction = (90.0 * (hour // 30 % 4) + chance.normal(0, 4, len(hour))) % 360
    level = (
        25
        + 6 * np.cos((hour - 21) * np.pi / 12)
        + 12 * (hour // 30 % 4 == 1)
        + 200 * np.exp(-(((hour - 237) / 9) ** 2))
    )
    pm25 = (
        level[:, None]
        * np.linspace(0.9, 1.1, len(NAMES))
        * chance.lognormal(0, 0.03, (len(hour), len(NAMES)))
    )
    pm25[STUCK, 3] = 31
    pm25[24 * 24 :, 4] *= 0.8
    heat = 8 + 5 * np.sin(hour * np.pi / 12)[:, None] + chance.normal(0, 0.2, pm25.shape)
    vane = np.where(np.arange(len(NAMES)) == 0, direction[:, None], np.nan)
    sites = airquilt.Sites(
        NAMES, 50 + 0.03 * chance.random(len(NAMES)), 20 + 0.03 * chance.random(len(NAMES))
    )
    quantities = ["temperature", "wind_direction", "pm25"]
    return airquilt.Cube(
        np.datetime64("2024-03-01T00") + hour, quantities, sites, np.stack([heat, vane, pm25], 1)
    )


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("spring"), create=True) as store:
        store_cube(store, spring())
        change_settings(store, {"timezone": "Europe/Warsaw"})
        pass_verdict(
            store, "f", ["pm25"], *(parse_time(f"2024-03-0{day}", "UTC") for day in (4, 5)), good=False
        )
    return store.folder


@pytest.fixture(scope="module")
def analysed_town(imported, tmp_path_factory):
    with Store(shutil.copytree(imported, tmp_path_factory.mktemp("analysed") / "data")) as store:
        cycle_if_due(store)
    return store.folder


@pytest.fixture
def run(folder):
    def command(line, *more, fails=False):
        result = CliRunner().invoke(
            commands, [*line.split(), *map(str, more), "--data", str(folder)], catch_exceptions=False
        )
        assert bool(result.exit_code) == fails, result.output
        return json.loads(result.stdout) if "--format json" in line else result.output

    return command


def test_the_commands_find_what_was_planted(run):
    assert run("episodes --year 2024 --format json")[0]["peak"] == SMOG_PEAK
    assert (
        max(run("calendar --year 2024 --format json"), key=lambda day: day["mean"] or 0)["date"]
        == "2024-03-10"
    )
    hourly = run("cycles --by hour --from 2024-04-01 --format json")
    assert max(hourly, key=lambda row: row["mean"])["slot"] in ("22:00", "23:00", "00:00")
    winds = [row for row in run("rose --format json") if row["share"] > 0.1]
    assert max(winds, key=lambda row: row["mean"])["direction"] == "E"
    (closed,) = run(f"change --date {CLOSED} --site e --format json")
    assert (closed["outcome"], round(closed["effect"] / closed["expected"], 1)) == ("fell", -0.2)
    assert run(f"change --date {CLOSED} --site g --format json")[0]["outcome"] == "no clear change"
    stuck = [row for row in run("faults --to 2024-03-20 --format json") if row["kind"] == "stuck"]
    assert [(row["node"], row["from"], row["to"]) for row in stuck] == [
        ("d", "2024-03-15T01:00:00Z", "2024-03-18T00:00:00Z")
    ]
    worst = run("outliers --year 2024 --quantity pm25 --format json")[0]
    assert worst["peak"] == SMOG_PEAK
    assert worst["at_the_peak"].startswith("pm25 high across the network")
    assert all(
        len((row["usual_hours"] or "").split()) < 24 for row in run("outliers --patterns --format json")
    )
    assert len(run("trends").splitlines()) == 1


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("map --year 2023", "they run from 2024-03-01 to 2024-04-15"),  # By the clocks of Warsaw.
        ("map --from 2024-03-05 --to 2024-03-05", "its end is not included"),
        ("map --from 2024-03-05 --to 2024-03-01", "ends before it starts"),
        ("map --year 2024 --from 2024-03-05", "not both"),
        ("map --year 2024 --quantity aqi", "choose a pollutant"),
        ("map --year 2024 --limit 5", "name it with --quantity"),
        ("cycles --quantity no2", "it has pm25, temperature"),
        ("cycles --site nowhere", "nowhere"),
        ("change --date 2024-03-03 --site e", "7 whole days"),
        ("change --date 2024-05-01 --site e", "must lie within"),
        ("export hourly --format geotiff", "only a map"),
        ("export hourly --quantity no2 --format xlsx", "no readings of no2; it has pm25"),
        ("export hourly --year 2020 --format parquet", "they run from 2024-03-01T00:00:00Z"),
    ],
)
def test_a_slip_is_named(run, line, complaint):
    assert complaint in run(line, fails=True)


def test_a_mean_map_is_the_same_in_every_format_and_meets_the_sensors(run, tmp_path):
    line = "map --from 2024-03-02 --to 2024-04-01 --quantity pm25 --limits eu-2030"
    cells = pd.DataFrame(run(f"{line} --format json"))
    cube = spring().select(hours=slice(23, 24 * 31 - 2))
    here = cells.loc[np.hypot(cells.lat - cube.sites.lat[0], (cells.lon - cube.sites.lon[0]) * 0.64).idxmin()]
    assert here.low < here.value < here.high
    assert here.value == pytest.approx(cube.series("pm25")[:, 0].mean(), abs=0.05)
    assert (here.limit, here.basis) == (25, "uncorrected")
    run(line, "-o", tmp_path / "map.tif")
    run(line, "-o", tmp_path / "map.nc")
    with tifffile.TiffFile(tmp_path / "map.tif") as file:
        geo, band = file.geotiff_metadata, file.asarray()[0]
    (west, north), (wide, tall) = geo["ModelTiepoint"][3:5], geo["ModelPixelScale"][:2]
    assert geo["GeographicTypeGeoKey"] == 4326
    assert band[int((north - here.lat) / tall), int((here.lon - west) / wide)] == pytest.approx(here.value)
    with xr.open_dataset(tmp_path / "map.nc") as grids:
        cell = grids.sel(lat=here.lat, lon=here.lon, method="nearest")
        assert (cell.pm25.item(), cell.pm25_days_over.item()) == (here.value, here.days_over)


def test_hourly_files_keep_names_times_and_units_and_no_value_that_is_left_out(run, folder, tmp_path):
    for suffix in ("xlsx", "parquet", "nc"):
        run("export hourly --from 2024-03-04T00:00Z --to 2024-03-06T00:00Z -o", tmp_path / f"hours.{suffix}")
    sheet = openpyxl.load_workbook(tmp_path / "hours.xlsx").active
    headings, *rows = sheet.values
    assert headings[:6] == (
        "time (Europe/Warsaw)",
        "station",
        "node",
        "temperature (°C)",
        "wind_direction (degrees)",
        "pm25 (µg/m³)",
    )
    assert [row[:2] for row in rows[:3]] == [
        (datetime.fromisoformat("2024-03-04T01"), name) for name in NAMES[:3]
    ]
    assert sheet["B3"].data_type == "s"
    table = pd.read_parquet(tmp_path / "hours.parquet").query("station == 'f' and quantity == 'pm25'")
    assert (table.raw.count(), table.corrected.count(), str(table.time.iloc[0])) == (
        48,
        24,
        "2024-03-04 00:00:00+00:00",
    )
    cube = airquilt.open(folder).hourly("2024-03-04", "2024-03-06", sites=["f"], quantities=["PM2.5"])
    with xr.open_dataset(tmp_path / "hours.nc") as stations:
        assert stations.station.values.tolist() == NAMES
        for values in (
            stations.pm25.sel(station="f"),
            cube.to_xarray().pm25.sel(site="f"),
            cube.to_pandas().pm25,
        ):
            np.testing.assert_allclose(values, table.corrected)
    in_use = run("export hourly --site f --quantity pm25 --to 2024-03-06T00:00Z --in-use --format json")
    assert (len(in_use), {row["flag"] for row in in_use}) == (4 * 24, {""})


def test_open_leaves_out_faults_that_nothing_has_looked_for_yet_and_writes_nothing(imported):
    with Store(imported) as store, airquilt.open(imported) as network:
        before = store.revision, flags.unexamined(store)
        assert np.isnan(network.hourly(sites="d", quantities="pm25").values[STUCK][1:]).all()
        assert {*network.quality("2024-03-16", "2024-03-18", sites="d", quantities="pm25").flag.flat} == {
            "stuck"
        }
        assert (store.revision, flags.unexamined(store)) == before
        with pytest.raises(ValueError, match="no quantity pm52"):
            network.hourly(quantities=["pm52"])


def test_the_api_answers_an_old_hour_with_that_hour_or_not_at_all(api, run):
    hour = api.get("map", quantity="pm25", time=SMOG_PEAK)
    assert (hour["time"], hour["nodes"]["003"]) == (SMOG_PEAK, spring().series("pm25")[237, 0].round(3))
    assert min(filter(None, hour["mean"])) > 180
    point = api.get("map/point", quantity="pm25", time=SMOG_PEAK, lat=50.015, lon=20.015)
    assert point["mean"][point["times"].index(SMOG_PEAK)] > 180
    for time in ("2023-03-01", "2024-05-01"):
        assert "they run from" in api.get("map", time=time, status=409)["error"]


@pytest.mark.parametrize("line", ["export map", "map --from 2024-04-10 --format csv", "stats --format csv"])
def test_a_quantity_that_is_named_twice_counts_once(run, line):
    def rows(names):
        return [row for row in run(line, "--quantity", names).splitlines() if ",pm25," in row]

    assert rows("pm25,PM2.5") == rows("pm25") != []


def test_the_api_takes_a_quantity_once_and_fills_each_site(api):
    assert api.get("export/map", quantity=["pm25", "PM2.5"], as_is=True) == api.get(
        "export/map", quantity="pm25", as_is=True
    )
    filled = api.get("filled", site=["d", "f"], **{"from": "2024-04-10"})
    assert [each["site"] for each in filled["series"]] == ["d", "f"]


def test_an_export_runs_a_due_cycle_in_a_pool_and_gives_the_same_map(run, store, monkeypatch):
    alone, pools = run("export map"), []
    changed(store)
    monkeypatch.setattr(executors, "POOL_FROM_NODES", 1)
    monkeypatch.setattr(executors.os, "cpu_count", lambda: 2)

    class Pool(ThreadPoolExecutor):  # Processes would take seconds to start.
        def __init__(self, workers, *_):
            super().__init__(workers)

        def map(self, *task):
            pools.append(self)
            return super().map(*task)

    monkeypatch.setattr(executors, "ProcessPoolExecutor", Pool)
    assert run("export map").removeprefix("Running an analysis cycle first.\n") == alone
    assert pools


def test_an_answer_is_kept_until_the_readings_change(api, store):
    path, later = "/api/v1/history?year=2024&site=e", {"Prefer": "respond-async"}
    job = api.client.get(path, headers=later)
    assert (job.status_code, api.finished(job.json)["state"]) == (202, "done")
    assert api.client.get(path, headers=later).json["episodes"][0]["peak"] == SMOG_PEAK
    pass_verdict(store, "e", [], *(parse_time(f"2024-03-{day:02}", "UTC") for day in (9, 13)), good=False)
    assert api.client.get(path).json["episodes"][0]["highest"] < 60


def test_a_kept_answer_goes_with_the_hour_and_with_a_removed_node(store, run, monkeypatch):
    request, later_ms = SeriesRequest(), now_ms() + HOUR_MS
    answers.work_out(store, summarise, request, print)
    monkeypatch.setattr(answers, "now_ms", lambda: later_ms)
    assert answers.recall(store, summarise, request, as_is=False) is None
    assert len(answers.recall(store, summarise, request, as_is=True).sites) == len(NAMES)
    run("node remove k --yes")
    assert answers.recall(store, summarise, request, as_is=True) is None


def test_one_period_goes_from_page_to_page(page):
    from playwright.sync_api import expect

    page.get_by_label("Period").select_option("Another period…")
    page.get_by_label("From").fill("2024-03-20T00:00")
    page.get_by_label("To", exact=False).last.fill("2024-03-02T00:00")
    press(page, "Show")
    expect(page.get_by_role("dialog")).to_contain_text("must end after it starts")
    page.get_by_label("From").fill("2024-03-01T00:00")
    page.get_by_label("To", exact=False).last.fill("2024-04-01T00:00")
    press(page, "Show")
    expect(page.get_by_label("Period")).to_have_value("March 2024")
    expect(page.get_by_role("group", name="Legend")).to_contain_text("Mean PM2.5, µg/m³, uncorrected")
    press(page, "Days over")
    expect(page.get_by_role("group", name="Legend")).to_contain_text("over 15 µg/m³ (WHO), of 31")
    page.get_by_role("link", name="Nodes").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("k")
    page.get_by_role("link", name="Faults").click()
    expect(page.get_by_role("row").filter(has_text="Stuck")).to_contain_text("3 days")
    page.get_by_role("link", name="Patterns").click()
    expect(page.get_by_text("It was highest in wind from")).to_be_visible()
    page.get_by_role("link", name="Play it").first.click()
    expect(page.locator(".timeline output")).to_contain_text("10 Mar 2024")
    press(page, "Pause")
    page.go_back()
    expect(page.get_by_label("Period")).to_have_value("March 2024")
    show(page, "patterns?year=1999")
    expect(page.get_by_text("There are no readings in that period")).to_be_visible()


def test_the_page_downloads_values_in_use_and_says_why_there_are_none(page):
    from playwright.sync_api import expect

    show(page, "data")
    card = page.locator("section", has=page.get_by_role("heading", name="Download"))
    for label, text in (
        ("Site", "f"),
        ("Quantity", "pm25"),
        ("From", "2024-03-04T02:00"),
        ("To", "2024-03-04T09:00"),
    ):
        card.get_by_label(label, exact=True).fill(text)
    press(card, "Download")
    expect(card.get_by_role("alert")).to_contain_text("all are faulty or excluded")
    card.get_by_label("Also the values").check()
    card.get_by_label("Format").select_option("xlsx")
    with page.expect_download() as download:
        press(card, "Download")
    assert download.value.suggested_filename == "airquilt-hourly.xlsx"
    assert (
        pd.read_excel(io.BytesIO(download.value.path().read_bytes()), engine="openpyxl")["pm25 flag"].tolist()
        == ["excluded"] * 7
    )
