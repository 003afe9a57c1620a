import json
import os
import subprocess

import pytest

from airquilt.formats.export import Table, as_csv, as_json
from airquilt.store import Store, arrivals, network
from airquilt.store.network import Site
from rig import PROGRAMS, cli, csv_rows

START, MINUTE = 1_704_067_200_000, 60_000
LABELS = ["pm25 (ug/m3)", "no2 (ppb)", "co_raw (kΩ)", "-Battery level", "temperature (°F)"]


def send(store, node, minutes, value, *, period=MINUTE, dated=True, labels=LABELS):
    rows = [
        (START + at * MINUTE + 7, period, 1, *(value + n / 3 for n in range(len(labels)))) for at in minutes
    ]
    arrival = arrivals.Arrival(network.get_node(store, node).id, "=json", tuple(labels), dated, rows)
    with store.writing():
        arrivals.add(store, [arrival], now_ms=START)


@pytest.fixture
def data(tmp_path):
    """One node moves, one is swapped out but keeps sending, and two share a site."""
    with Store(tmp_path / "data", create=True) as store:
        for name, site in (("=a", "=a"), ("b", "b"), ("c", 'Park, "east"'), ("d", 'Park, "east"')):
            network.enrol(store, name, Site(site, 40.0, 3.0), since_ms=START, now_ms=START)
        network.move(store, "=a", Site("school", 40.1, 3.0), at_ms=START + 2 * MINUTE, named=True)
        network.swap(store, "b", "e", at_ms=START + 2 * MINUTE, now_ms=START)
        for value, node in enumerate(["=a", "b", "c", "d"]):
            send(store, node, range(-1, 4), value)
        send(store, "e", [2, 3], 9)
        send(store, "c", [-28_000_000, 200_000_000], 1, dated=False)
        for value in (1, 2, 2):
            send(store, "d", [9], value, period=0, labels=LABELS[:1])
        send(store, "d", [10], 1, period=1500)
    return tmp_path / "data"


def readings(data, *options):
    return cli("export", "readings", "--as-is", "--data", data, *options)


def test_exported_readings_import_again_unchanged(data, tmp_path):
    (path := tmp_path / "out.csv").write_text(text := readings(data))
    assert ": 0 values added" in cli("import", path, "--data", data)
    assert readings(data) == text
    cli("import", path, "--data", tmp_path / "empty")
    again = readings(tmp_path / "empty")
    assert sorted(again.splitlines()) == sorted(text.splitlines())
    assert {row["flag"] for row in csv_rows(again)} == {"", "unassigned", "undated"}
    assert ": 0 values added" in cli("import", path, "--data", tmp_path / "empty")


def test_text_stays_text_and_numbers_stay_numbers(data):
    assert "2024-01-01T00:00:00.007Z,'=a,'=json,60,'-Battery level,1.0,,\n" in readings(data)
    table = Table.of(["a", "b"], [{"a": -1.5, "b": "x;=1"}, {"a": None, "b": "@x\n"}])
    assert "".join(as_csv(table)) == 'a,b\n-1.5,"x;=1"\n,"\'@x\n"\n'
    assert json.loads("".join(as_json(table))) == list(table.rows())


@pytest.mark.parametrize("what", ["readings", "hourly"])
def test_filters_and_formats_agree(data, what):
    command = ("export", what, "--data", data, "--site", "e", "--quantity", "NO2", "--from", "2024-01-01")
    rows = json.loads(cli(*command, "--format", "json"))
    assert {(row["station"], row["quantity"]) for row in rows} == {("b", "no2")}
    assert len(csv_rows(cli(*command))) == len(rows) == {"readings": 2, "hourly": 1}[what]
    features = json.loads(cli(*command, "--format", "geojson"))["features"]
    assert [feature["properties"] for feature in features] == rows
    assert features[0]["geometry"] == {"type": "Point", "coordinates": [3, 40]}
    assert json.loads(cli(*command[:-1], "2024-01-02", "--format", "json")) == []


def test_it_writes_utf8_in_any_locale_and_is_quiet_on_a_closed_pipe(data):
    command = [PROGRAMS / "airquilt", "export", "readings", "--as-is", "--data", data]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}, check=True
    )
    assert "°F" in done.stdout.decode()
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*command, "--site", "school"], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert done.stderr == b""
