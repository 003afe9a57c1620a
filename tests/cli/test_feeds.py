"""The `feed` commands, against stand-ins."""

import json
import zipfile

import pytest

from airquilt.web.app import create_app
from airquilt_sim.feeds.faults import KEY
from airquilt_sim.feeds.server import StandIn
from airquilt_sim.feeds.world import World
from rig import cli, csv_rows


@pytest.fixture
def stand_in(rig, monkeypatch):
    for name in ("OPENAQ", "PURPLEAIR", "OPEN_METEO"):
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)
    return rig.enter_context(StandIn(World(sensors=6)))


def test_feeds_are_previewed_added_polled_listed_and_removed(rig, stand_in, monkeypatch):
    here = "--url", stand_in.url, "--days", 0
    assert "Northern Shoals" in cli("feed", "towns", "Quil", *here[:2])
    assert len(rig.rows("feed", "add", "sensor-community", "--town", "Quilton", "--dry-run", *here)) == 4
    assert rig.rows("feed", "list") == []

    refusal = rig.cli("feed", "add", "openaq", "sensor-community", "--town", "Quilton", *here, fails=True)
    assert "set OPENAQ_API_KEY" in refusal
    assert "Sensor.Community is added, with 4 stations" in refusal
    assert "ODbL" in refusal
    monkeypatch.setenv("OPENAQ_API_KEY", KEY)
    rig.cli("feed", "add", "openaq", *here)
    rig.cli("feed", "poll")  # Each has kept its stand-in's address.
    listed = rig.rows("feed", "list")
    assert [(row["kind"], row["state"], row["nodes"]) for row in listed] == [
        ("sensor-community", "following", 4),
        ("openaq", "following", 4),
    ]
    assert KEY not in str(listed)
    assert {row["quantity"] for row in rig.readings()} == {"pm10", "pm25", "temperature", "humidity"}

    stand_in.faults["sensor-community"] = {"limit"}
    assert "too many requests" in rig.cli("feed", "poll", fails=True)
    assert "--yes" in rig.cli("feed", "remove", "sensor-community", "--delete", fails=True)
    rig.cli("feed", "remove", "sensor-community", "--delete", "--yes")
    rig.cli("feed", "remove", "openaq")
    assert "no feed" in rig.cli("feed", "remove", "openaq", fails=True)
    assert [row["reference"] for row in rig.rows("node", "list")] == [True] * 4


def test_exports_carry_the_credit_even_once_the_feed_is_removed(rig, stand_in):
    rig.cli("feed", "add", "sensor-community", "--town", "Quilton", "--url", stand_in.url, "--days", 0)
    rig.cli("feed", "poll")
    rig.cli("feed", "remove", "sensor-community")
    credit = "Sensor.Community contributors (ODbL), https://sensor.community"
    for suffix in ("geojson", "parquet", "nc", "xlsx"):
        rig.cli("export", "hourly", "-o", rig.folder / f"air.{suffix}")
    rig.cli("map", "--quantity", "pm25", "--cell", 1000, "-o", rig.folder / "air.tif")
    assert json.loads((rig.folder / "air.geojson").read_text())["attribution"] == credit
    for suffix in ("parquet", "nc", "tif"):
        assert credit.encode() in (rig.folder / f"air.{suffix}").read_bytes()
    token = {"Authorization": f"Bearer {rig.cli('token').strip()}"}
    download = create_app(rig.data).test_client().get("/api/v1/export/readings?as_is=true", headers=token)
    for rows in (
        csv_rows(download.text),
        rig.rows("export", "hourly"),
        csv_rows(rig.cli("stats", "--format", "csv")),
        rig.rows("calendar"),
    ):
        assert [row["credit"] for row in rows if row["credit"]] == [rows[0]["credit"]] == [credit]
    for command in "cycles", "episodes":
        assert rig.cli(command, "--format", "csv").splitlines()[0].endswith(",credit")
    (exported := rig.folder / "air.csv").write_text(download.text)
    cli("import", exported, "--data", elsewhere := rig.folder / "elsewhere")
    imported = csv_rows(cli("export", "readings", "--as-is", "--data", elsewhere))
    assert [row["value"] for row in imported] == [row["value"] for row in csv_rows(download.text)]
    assert "credit" not in imported[0]
    with zipfile.ZipFile(rig.folder / "air.xlsx") as book:
        assert credit.encode() in book.read("xl/comments1.xml")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("sensor-community", "name its town"),
        ("sensor-community --town Nowhere", "no town is called"),
        ("sensor-community --lat 42", "both"),
        ("sensor-community --lat nan --lon 0", "off the globe"),
        ("sensor-community --town Quilton --lat 42", "either"),
        ("sensor-community --town Quilton --radius 500", "radius"),
        ("openaq purpleair --town Quilton --key k", "by itself"),
        ("purpleair --town Quilton --key k --points 5", "cannot follow"),
    ],
)
def test_a_slip_is_refused_with_its_remedy(rig, stand_in, arguments, said):
    assert said in rig.cli("feed", "add", *arguments.split(), "--url", stand_in.url, fails=True)
    assert {each.service for each in stand_in.asked} <= {"towns"}
