"""Statistics, districts, gaps and the report, from a store and through the commands."""

import csv
import json
import re
import shutil

import numpy as np
import pytest
import shapely
from click.testing import CliRunner

from airquilt import Cube, Sites
from airquilt.analysis.statistics.record import Span
from airquilt.cli.main import airquilt
from airquilt.core.basis import Basis
from airquilt.core.periods import Period
from airquilt.core.times import ALWAYS_MS, iso
from airquilt.services.analysis_input import load_analysis_input
from airquilt.services.history.mean_map import mean_map
from airquilt.services.history.requests import MeanMapRequest, ReportRequest, SeriesRequest, StatisticsRequest
from airquilt.services.history.summary import summarise
from airquilt.services.report import write_report
from airquilt.services.settings import change_settings
from airquilt.services.statistics.sites import site_statistics
from airquilt.store import Store, network
from records import START, deliver, enrol, store_cube

HOSTILE = "=1+1<script>"


def during(period):
    return {"from": iso(period.start_ms), "to": iso(period.end_ms)} if period else {}


def run(folder, *arguments, fails=False):
    result = CliRunner().invoke(
        airquilt, [*map(str, arguments), "--data", str(folder)], catch_exceptions=False
    )
    assert bool(result.exit_code) == fails, result.output
    return result.stderr if fails else result.stdout


def stats(folder, *arguments):
    rows = list(csv.DictReader(run(folder, "stats", "--format", "csv", *arguments).splitlines()))
    found = {(row["station"], row["quantity"], row["statistic"]): row for row in rows}
    assert len(found) == len(rows)
    return found


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    """2023 at six sites whose NO2 rises to the east. The first is a reference, and `s2` has only its winter."""
    folder, rng, hours = tmp_path_factory.mktemp("city"), np.random.default_rng(0), np.arange(8760)
    air = np.exp(0.4 * np.cos(2 * np.pi * hours / 8760) + np.repeat(rng.normal(0, 0.2, 365), 24))
    no2 = (air / air.mean())[:, None] * np.linspace(25, 55, 6) * rng.normal(1, 0.03, (8760, 6))
    no2[2160:, 2] = np.nan
    no2[4000:4006, 4] = 260
    names = ["s0", "s1", "s2", "s3", "s4", HOSTILE]
    sites = Sites(
        names, 50 + 0.01 * (np.arange(6) % 2), 19 + 0.02 * np.arange(6), reference=np.arange(6) == 0
    )
    with Store(folder, create=True) as store:
        store_cube(store, Cube(np.datetime64("2023-01-01T00") + hours, ["no2"], sites, no2[:, None]))
    run(folder, "config", "network_correction", "false")
    shapes = {
        "West": (shapely.box(18.995, 49.997, 19.02, 50.013), 1000),
        "East": (shapely.box(19.08, 49.997, 19.105, 50.013), 3000),
        "Far": (shapely.box(25, 50, 25.1, 50.1), 500),
        HOSTILE + " school": (shapely.Point(19.1, 50.01), 200),
    }
    features = [
        {
            "type": "Feature",
            "geometry": shape.__geo_interface__,
            "properties": {"name": name, "population": people},
        }
        for name, (shape, people) in shapes.items()
    ]
    (folder / "areas.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    stats(folder)
    return folder


def test_a_verdict_says_what_it_rests_on_and_an_estimate_has_none(city):
    found = stats(city, "--limits", "eu-2030")
    assert [*found["s0", "no2", "mean"]][:6] == [
        "station",
        "quantity",
        "statistic",
        "value",
        "limit",
        "verdict",
    ]
    assert [found["s0", "no2", "mean"][key] for key in ("limit", "verdict", "rests_on")] == [
        "20",
        "exceeded",
        "",
    ]
    assert found["s1", "no2", "mean"]["rests_on"] == "indicative uncorrected"
    plume = found["s4", "no2", "hours_over"]
    assert (plume["value"], plume["verdict"], plume["note"]) == (
        "6",
        "exceeded",
        "without the unconfirmed hours: met",
    )
    assert "unconfirmed" in plume["rests_on"]
    measured, estimated = found["s2", "no2", "mean"], found["s2", "no2", "estimated_mean"]
    assert float(measured["value"]) > 43
    assert (measured["verdict"], estimated["verdict"]) == ("too little data", "")
    assert float(estimated["low"]) < 37 < float(estimated["high"])
    assert float(estimated["value"]) == pytest.approx(37, rel=0.03)
    assert ("'" + HOSTILE, "no2", "mean") in found
    assert ("s3", "no2", "estimated_mean") not in found


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--year", "2032"], "no readings in that period; they run from 2023-01-01 to 2023-12-31"),
        (["--from", "2023-06-01", "--to", "2023-05-01"], "ends before it starts"),
        (["--quantity", "pm2.5"], "no hourly or daily readings of pm25 in 2023; it has no2"),
        (["--quantity", "aqi"], "aqi has no statistics"),
        (["--site", "nowhere"], "nowhere"),
    ],
)
def test_a_slip_is_explained(city, arguments, message):
    assert message in run(city, "stats", *arguments, fails=True)


@pytest.mark.parametrize(
    "period",
    [
        ["--from", "2023-03-04T05:00", "--to", "2023-03-04T08:00"],
        ["--from", "2023-12-30"],
        ["--from", "1900-01-01", "--to", "2999-01-01"],
    ],
)
def test_capture_is_of_the_period_that_was_asked_for(city, period):
    assert stats(city, *period)["s0", "no2", "capture"]["value"] == "100"


def test_districts_are_ranked_with_intervals(city, tmp_path):
    found = stats(city, "--limits", "eu-2008", "--areas", city / "areas.geojson")

    def value(name, statistic):
        return float(found[name, "no2", statistic]["value"])

    assert [value(name, "rank") for name in ("East", "West")] == [1, 2]
    assert [value(name, "people_over") for name in ("East", "West", "All districts")] == [3000, 0, 3000]
    assert value("All districts", "mean") == pytest.approx(
        (3 * value("East", "mean") + value("West", "mean")) / 4, abs=0.02
    )
    assert (
        float(found["East", "no2", "mean"]["low"])
        < value("East", "mean")
        < float(found["East", "no2", "mean"]["high"])
    )
    assert value(f"'{HOSTILE} school", "mean") == pytest.approx(55, abs=1)
    assert (value("Far", "mapped"), ("Far", "no2", "mean") in found) == (0, False)

    folder = shutil.copytree(city, tmp_path / "data")
    for _ in range(2):
        run(folder, "area", "add", city / "areas.geojson")
    assert re.findall("East|West", run(folder, "area", "rank", "--by", "people", "--limits", "eu-2008")) == [
        "East",
        "West",
    ]
    run(folder, "area", "remove", "Far")
    assert "no district or place 'Far'" in run(folder, "area", "remove", "East", "Far", fails=True)
    assert "all 3" in run(folder, "area", "remove", "--all", fails=True)
    run(folder, "area", "remove", "--all", "--yes")
    assert json.loads(run(folder, "area", "list", "--format", "json")) == []


@pytest.mark.parametrize("limits", ["who-2021", "eu-2008", "eu-2030", "us-2024"])
def test_the_report_stands_alone_and_keeps_names_as_text(city, limits):
    html = run(city, "report", "--limits", limits, "--areas", city / "areas.geojson", "--place", HOSTILE)
    assert "<h1>Air quality in =1+1&lt;script&gt;, 2023</h1>" in html
    assert not re.search(r"<script|src=|https?:|\bnan\b|\bNone\b", html)
    assert "East had the highest estimated NO₂ of 2 districts." in html
    assert (
        "At the typical site, NO₂ was 4.3 times the yearly level that WHO advises" in html
        or limits == "us-2024"
    )
    if limits == "eu-2008":
        assert "NO₂ exceeded the yearly EU limit (40\xa0µg/m³) at 3 of 6 sites." in html


def test_a_report_of_a_few_hours_claims_nothing_for_the_year(city):
    html = run(city, "report", "--from", "2023-07-01T10:00", "--to", "2023-07-01T13:00")
    assert "too little data to say that every guideline was met" in html
    assert not re.search(r"\bnan\b|\bNone\b", html)


def test_gaps_are_marked_as_estimates(city):
    period = ["--from", "2023-03-31", "--to", "2023-04-02"]
    rows = list(csv.DictReader(run(city, "fill", *period, "--site", "s2", "--format", "csv").splitlines()))
    assert [row["source"] for row in rows] == ["measured"] * 24 + ["estimated"] * 24
    assert rows[0]["low"] == ""
    assert float(rows[-1]["low"]) < float(rows[-1]["value"]) < float(rows[-1]["high"])


def test_short_hours_and_gases_in_ppb_follow_each_set(tmp_path):
    with Store(tmp_path, create=True) as store:
        enrol(store, "a")
        minutes = np.full((2, 60), 100.0)
        minutes[1, 40:] = np.nan
        deliver(store, "a", {"no2 (ppb)": minutes.ravel()}, period_s=60)

        def figures(limits):
            found = site_statistics(
                store, StatisticsRequest(**during(Period.of_hours(START, START + 1)), limits=limits), print
            )
            return {row.statistic: row.value for row in found.rows}

        who, eu, us = map(figures, ("who-2021", "eu-2008", "us-2024"))
    assert (who["capture"], eu["capture"], eu["hours_too_short"]) == (100, 50, 1)
    assert (eu["mean"], us["mean"]) == (pytest.approx(191.25, abs=0.01), 100)


def test_the_command_agrees_with_openair_for_madrid(shared, tmp_path):
    source, folder = shared / "data/networks/madrid2012", tmp_path / "data"
    heading, *stations = (source / "stations.csv").read_text().splitlines()
    (tmp_path / "stations.csv").write_text(
        "\n".join([f"{heading},reference", *(f"{line},1" for line in stations)])
    )
    run(folder, "import", source / "readings.csv.gz", "--stations", tmp_path / "stations.csv")
    run(folder, "config", "timezone", "Europe/Madrid")
    found, rounded_away = stats(folder, "--year", "2012", "--limits", "eu-2008"), 0
    for row in csv.DictReader((shared / "data/reports/openair_madrid2012.csv").read_text().splitlines()):
        ours = {
            key[2]: float(each["value"])
            for key, each in found.items()
            if key[:2] == (row["site"], row["pollutant"])
        }
        for name, theirs in {
            "capture": "dat.cap",
            "mean": "mean",
            "max_day": "max_daily",
            "hours_over": "hours",
        }.items():
            assert not row[theirs] or ours[name] == pytest.approx(float(row[theirs]), abs=1e-3), (
                row["site"],
                name,
            )
        if days := row["days"] or row["roll.8.O3.gt.120"]:
            assert 0 <= int(days) - ours["days_over"] <= 3
            rounded_away += int(days) > ours["days_over"]
    assert rounded_away == 4


def test_a_site_s_nodes_make_one_record_in_which_a_reference_prevails(tmp_path):
    with Store(tmp_path, create=True) as store:
        for node, reference, values in (
            ("cheap", False, [10, 10, 10, 10]),
            ("official", True, [np.nan, 30, np.nan, 50]),
        ):
            network.enrol(
                store, node, network.Site("square", 50, 20, reference=reference), since_ms=ALWAYS_MS, now_ms=0
            )
            deliver(store, node, {"pm10": values})

        def mean(first):
            request = StatisticsRequest(**during(Period.of_hours(START + first, START + 3)))
            (row,) = (row for row in site_statistics(store, request, print).rows if row.statistic == "mean")
            return row.station, row.value, row.rests_on

        assert mean(0) == ("square", 30, "indicative uncorrected")
        assert mean(1) == ("square", 40, "")


def test_an_open_start_begins_with_the_first_reading_and_not_in_the_year_before(tmp_path):
    with Store(tmp_path, create=True) as store:
        enrol(store, "a")
        deliver(store, "a", {"pm10": [10, 20, 30]}, start=START - 7 * 24 - 1)
    run(tmp_path, "config", "timezone", "Europe/Madrid")
    found = stats(tmp_path, "--to", "2022-01-01T03:00")
    assert (found["a", "pm10", "capture"]["value"], found["a", "pm10", "mean"]["value"]) == ("100", "20")


def test_a_map_counts_the_days_that_statistics_count(tmp_path):
    """In summer time, with gases in ppb and an AQI at 25 °C. 26.7 ppb is 51.1 µg/m³ at 20 °C, and 50.2 at 25."""
    first = START + 170 * 24 - 1
    minutes = np.full((4, 24, 60), 20.0)
    minutes[0], minutes[1] = 26.7, 40
    minutes[1, :7, 40:] = np.nan  # Too few whole hours are left.
    minutes[2], minutes[2, 23], minutes[3] = 25, 70, 25  # The peak is in the next day by the clock.
    minutes[2:, :23] += np.random.default_rng(0).normal(0, 0.05, (2, 23, 1))
    with Store(tmp_path, create=True) as store:
        for at, name in enumerate("abc"):
            site = network.Site(name, 50 + at / 50, 20 + at % 2 / 50, reference=True)
            network.enrol(store, name, site, since_ms=ALWAYS_MS, now_ms=0)
            wiggle = np.tile([0.01, -0.01], 48).repeat(60)
            deliver(store, name, {"no2 (ppb)": minutes.ravel() + wiggle}, start=first, period_s=60)
    run(tmp_path, "config", "timezone", "Europe/Warsaw")
    with Store(tmp_path) as store:
        period = Period.of_hours(first - 1, first + 94)
        rows = site_statistics(
            store, StatisticsRequest(**during(period), limits="eu-2030", site=["a"]), print
        ).rows
        found = mean_map(store, MeanMapRequest(**during(period), limits="eu-2030"), print)
    figures, cell = {row.statistic: row.value for row in rows}, found.grid.cell_at(50, 20)
    assert (figures["days_over"], found.days_over.of_sites, found.days_over.value[cell]) == (2, [2] * 3, 2)
    assert found.days_over.days == 3
    assert found.mean.value[cell] == pytest.approx(figures["mean"], abs=0.05)


def test_towns_that_lie_far_apart_each_get_their_ranks_and_their_map(tmp_path):
    chance, north = np.random.default_rng(0), np.arange(10) >= 6
    lat, lon = chance.uniform(0, 0.04, (2, 10)) + np.array([50 + 2 * north, 19 + north])
    pm10 = chance.lognormal(0, 0.3, (72, 1)) * np.where(north, 60, 20) * chance.normal(1, 0.03, (72, 10))
    with Store(tmp_path, create=True) as store:
        times = np.datetime64("2023-01-01T00") + np.arange(72)
        store_cube(store, Cube(times, ["pm10"], Sites([*"abcdefghij"], lat, lon), pm10[:, None]))
    features = [
        {
            "type": "Feature",
            "geometry": shapely.MultiPoint(np.c_[lon, lat][own]).convex_hull.__geo_interface__,
            "properties": {"name": name, "population": 1000},
        }
        for name, own in (("North", north), ("South", ~north))
    ]
    (file := tmp_path / "areas.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    found = stats(tmp_path, "--areas", file)
    for name, own, rank in ("North", north, "1"), ("South", ~north, "2"):
        assert float(found[name, "pm10", "mean"]["value"]) == pytest.approx(pm10[:, own].mean(), rel=0.02)
        assert [found[name, "pm10", "rank"][key] for key in ("low", "high")] == [rank] * 2
    html = run(tmp_path, "report", "--areas", file)
    first, second, *_ = html.split("where people live")[1].split("</svg>")
    assert (">South<" in first, ">North<" in first, ">North<" in second) == (True, False, True)


def test_a_sampler_s_daily_readings_get_the_figures_that_days_can_give(store):
    first, pm10 = START - 7 * 24 - 1, np.full(365, 30.0)  # From New Year in Madrid.
    pm10[:36], pm10[40], pm10[41] = 51, 50.4, -999
    network.enrol(
        store, "filter", network.Site("square", 50, 20, reference=True), since_ms=ALWAYS_MS, now_ms=0
    )
    deliver(store, "filter", {"pm10": pm10, "no2 (ug/m3)": np.full(365, 250.0)}, start=first, period_s=86400)
    enrol(store, "monthly")
    deliver(store, "monthly", {"pm10": [90]}, start=first + 48, period_s=30 * 86400)
    change_settings(store, {"timezone": "Europe/Madrid"})

    def figures(period=None):
        rows = site_statistics(store, StatisticsRequest(**during(period), limits="eu-2008"), print).rows
        return {(row.station, row.quantity, row.statistic): (row.value, row.verdict) for row in rows}

    found = figures()
    assert found["square", "pm10", "days_over"] == (36, "exceeded")
    assert found["square", "pm10", "mean"] == (pytest.approx(pm10[pm10 > 0].mean(), abs=1e-3), "met")
    assert found["square", "pm10", "capture"][0] == pytest.approx(100 * 364 / 365, abs=1e-3)
    assert {key[2] for key in found if key[1] == "no2"} == {"capture", "mean", "max_day"}
    assert {key[0] for key in found} == {"square"}
    assert (
        "The worst, square, had 36 days above"
        in write_report(store, ReportRequest(limits="eu-2008"), print).html
    )

    network.enrol(store, "cheap", network.Site("square", 50, 20), since_ms=ALWAYS_MS, now_ms=0)
    enrol(store, "other")
    for node in ("cheap", "other"):
        deliver(store, node, {"pm10": [10, 20, 30]})
    found = figures(Period())
    assert (found["square", "pm10", "days_over"][0], found["other", "pm10", "max"][0]) == (36, 30)


@pytest.mark.parametrize(("limits", "days"), [("who-2021", 3), ("eu-2008", 2), ("us-2024", 1)])
def test_a_map_counts_ozone_by_each_day_s_highest_8_hours(tmp_path, limits, days):
    o3 = np.full((4, 24), 30.0)
    o3[:, 10:18] = np.array([90, 120.4, 130, 150])[:, None]
    o3 = o3.reshape(-1, 1, 1) + np.tile([0.01, -0.01], 48)[:, None, None] * np.ones(3)
    sites = Sites([*"abc"], [50, 50.02, 50.04], [20, 20.02, 20], reference=np.ones(3, bool))
    with Store(tmp_path, create=True) as store:
        store_cube(store, Cube(np.datetime64("2023-07-01T00") + np.arange(96), ["o3"], sites, o3))
        found = mean_map(store, MeanMapRequest(limits=limits), print)
        brief = mean_map(
            store,
            MeanMapRequest(**during(Period(found.start_ms, found.start_ms + 1000)), limits=limits),
            print,
        )
    between = found.grid.cell_at(50.02, 20.01)
    assert (found.days_over.of_sites, found.days_over.value[between], brief.days_over) == (
        [days] * 3,
        days,
        None,
    )
    assert found.mean.value[between] == pytest.approx(o3.mean(), rel=0.01)


def test_the_hour_after_midnight_in_summer_is_not_taken_for_the_next():
    period = Period.of_hours(START + 170 * 24 - 2, START + 170 * 24 - 2)
    assert Span.of(period, "Europe/Warsaw").period == period


def test_a_summary_has_the_basis_of_the_sites_that_it_is_about(store):
    network.enrol(store, "station", network.Site("station", 50, 20, reference=True), since_ms=0, now_ms=0)
    enrol(store, "cheap", 52, 20)
    for name in ("station", "cheap"):
        deliver(store, name, {"pm10": [20, 22, 21], "noise": [50, 52, 51]})

    def bases(quantity):
        choices = ([], ["station"], ["cheap"])
        return [
            summarise(store, SeriesRequest(quantity=quantity, site=sites), print).basis for sites in choices
        ]

    assert bases("pm10") == ["uncorrected", "reference", "uncorrected"]
    assert bases("noise") == ["", "reference", ""]


def test_a_site_has_no_basis_while_any_of_its_values_has_none(store):
    network.enrol(store, "station", network.Site("station", 50, 20, reference=True), since_ms=0, now_ms=0)
    enrol(store, "cheap", 50.01, 20)
    for name in ("station", "cheap"):
        deliver(store, name, {"pm10": [20, 22, 21], "noise": [50, 52, 51]})
    inputs = load_analysis_input(store)
    assert inputs.count_bases(["pm10"], 3) == {"uncorrected": 1, "reference": 1}
    assert inputs.count_bases(["noise"], 3) == {}

    cheap = [each.node for each in inputs.deployments].index("cheap")
    inputs.basis["noise"][-1, cheap] = Basis.CALIBRATED
    assert inputs.site_basis(["noise"], 1)[cheap] == Basis.CALIBRATED
    assert inputs.site_basis(["noise"], 3)[cheap] == Basis.NONE
