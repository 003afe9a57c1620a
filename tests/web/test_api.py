import io
import json
import tomllib

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from airquilt.core.times import HOUR_MS, iso, now_ms, parse_time
from airquilt.services.maps.layers import load_layer
from airquilt.store import Store, arrivals, network, results, tokens
from airquilt.store.results import CycleReport
from airquilt.web.app import create_app
from records import deliver
from rig import cli, csv_rows

AWKWARD = "../<b>ż &?#%2F/.."


def hour_of(series, at):
    return iso(parse_time(series["from"], "UTC") + at * HOUR_MS)


def test_the_lists_are_those_of_the_command_line(api, folder):
    assert api.get("nodes") == json.loads(cli("node", "list", "--format", "json", "--data", folder))
    for table in ("advice", "alerts", "hourly"):
        assert api.get(f"export/{table}", as_is=True) == cli("export", table, "--as-is", "--data", folder)
    advice = api.get("advice")
    assert [row["rank"] for row in advice[:5]] == [1, 2, 3, 4, 5]
    assert advice[0]["version"] > 0


def test_an_empty_install_answers_with_what_it_is_waiting_for(tmp_path):
    with Store(tmp_path, create=True) as store:
        headers = {"Authorization": f"Bearer {tokens.issue(store, 'api', now_ms=now_ms())}"}
    client = create_app(tmp_path).test_client()
    for path in ("nodes", "alerts", "advice", "forecasts", "forecasts/skill", "trends", "faults", "imports"):
        assert client.get(f"/api/v1/{path}", headers=headers).json == []
    found = client.get("/api/v1/map.geojson", headers=headers).json
    assert (found["type"], found["features"]) == ("FeatureCollection", [])
    assert "waiting" in found["waiting"]
    assert client.get("/api/v1/patterns", headers=headers).status_code == 409


def test_the_three_forms_of_the_map_agree(api, store, names):
    features, hour = api.get("map.geojson", quantity="NO₂")["features"], api.get("map", quantity="no2")
    cell = int(np.nanargmax(np.array(hour["mean"], float)))
    properties = features[cell]["properties"]
    point = api.get("map/point", quantity="no2", lat=properties["lat"], lon=properties["lon"])
    at = point["times"].index(hour["time"])
    for band, column in (("mean", "value"), ("low", "low"), ("high", "high")):
        assert point[band][at] == hour[band][cell] == pytest.approx(properties[column], abs=0.01)
    assert api.get("map.geojson")["features"][cell]["properties"]["quantity"] == "aqi"
    assert set(api.get("map/point", lat=0, lon=0)["mean"]) == {None}
    assert len(point["times"]) == len(load_layer(store, "no2").mean)


def test_the_map_shows_sound_measurements_and_then_forecasts(api, names):
    hour = api.get("map", quantity="no2")
    series = api.get("node/series", node=names["first"], quantity="no2")
    assert hour["nodes"][names["first"]] == pytest.approx(series["corrected"][-1], abs=0.01)
    assert names["faulty"] not in hour["nodes"]
    assert api.get("map")["nodes"][names["first"]] == api.get("node", node=names["first"])["aqi"]
    ahead = api.get("forecasts", site=names["first"], quantity="no2")[5]
    later = api.get("map", quantity="no2", time=ahead["time"])
    assert later["time"] == ahead["time"] > later["now"]
    assert later["nodes"][names["first"]] == pytest.approx(ahead["value"], abs=0.01)


def test_forecasts_say_who_lent_and_how_they_fared(api, names):
    asked = {"site": names["first"], "quantity": "pm25"}
    rows = api.get("forecasts", **asked)
    assert [row["horizon"] for row in rows] == list(range(1, 25))
    assert all(row["low"] <= row["value"] <= row["high"] and row["borrowed_from"] for row in rows)
    assert [row["horizon"] for row in api.get("forecasts/skill", **asked)] == [1, 6, 24]
    assert [row["site"] for row in api.get("trends", **asked)] == [names["first"]]


def test_a_node_lives_its_life_whatever_its_name(api, store):
    api("PATCH", "settings", {"timezone": "Europe/Warsaw"})
    body = {
        "name": AWKWARD,
        "lat": 50,
        "lon": 20,
        "since": "2026-07-01T12:00",
        "boards": ["json:/dev/ttyUSB0"],
    }
    assert api.post("nodes", body, status=201)["deployments"][0]["from"] == "2026-07-01T10:00:00Z"
    assert "already" in api.post("nodes", body, status=400)["error"]
    file = tomllib.loads(api.get("node/file", node=AWKWARD))
    assert (file["key"], file["board"][0]["driver"]) == (network.get_node(store, AWKWARD).key.hex(), "json")
    moved = api.post("node/move", {"node": AWKWARD, "lat": 51, "lon": 21, "at": "2026-08-01"})
    assert [deployment["lat"] for deployment in moved["deployments"]] == [50, 51]
    api("PATCH", "site", {"site": moved["site"], "indoor": True})
    assert api("PATCH", "node", {"node": AWKWARD, "note": "By the gate"})["note"] == "By the gate"
    api("PATCH", "node", {"node": AWKWARD, "note": "lost", "interval_s": -1}, status=400)
    swapped = api.post("node/swap", {"node": AWKWARD, "new": "spare"})
    assert (swapped["lat"], swapped["indoor"]) == (51, True)
    revoked = api.post("node/revoke", {"node": AWKWARD})
    assert (revoked["state"], revoked["site"], revoked["note"]) == ("revoked", None, "By the gate")
    api.get("node/file", node=AWKWARD, status=400)
    api.post("node/rekey", {"node": AWKWARD})
    assert tomllib.loads(api.get("node/file", node=AWKWARD))["key"] != file["key"]
    assert "no node" in api.get("node", node="nobody", status=404)["error"]


def test_a_misspelt_field_is_refused_rather_than_widening_the_request(api, names):
    body = {"node": names["first"], "from": "2020-01-01", "until": "2020-01-02"}
    assert "until" in api.post("node/exclude", body, status=400)["error"]
    assert api.get("verdicts") == []


def test_a_body_may_be_left_out_and_a_broken_one_is_explained(api):
    path = f"/api/v1/alerts/{api.get('alerts')[0]['id']}/snooze"
    assert "is not JSON" in api.client.post(path, data="{hours: 1}").json["error"]
    assert "hour: there is no such field" in api.client.post(path, json={"hour": 1}).json["error"]
    assert api.client.post(path).json["state"] == "snoozed"
    assert "node: Field required" in api.client.post("/api/v1/node/revoke").json["error"]


def test_alerts_are_acknowledged_and_snoozed(api, names):
    (alert,) = [alert for alert in api.get("alerts", node=names["faulty"]) if alert["cause"] == "fault"]
    assert api.post(f"alerts/{alert['id']}/acknowledge")["state"] == "acknowledged"
    assert alert["id"] not in [each["id"] for each in api.get("alerts", state="open")]
    assert api.post(f"alerts/{alert['id']}/snooze", {"hours": 2})["state"] == "snoozed"
    assert api.post(f"alerts/{alert['id']}/snooze", {"hours": 0})["state"] == "acknowledged"
    closed = [each["state"] == "closed" for each in api.get("alerts")]
    assert closed == sorted(closed)
    api.post(f"alerts/{10**30}/acknowledge", status=404)


def test_verdicts_change_the_flags_and_can_be_undone(api, names):
    asked = {"node": names["faulty"], "quantity": "no2"}
    before = api.get("node/series", **asked)
    assert before["flags"][-1]
    distances = [neighbour["distance_m"] for neighbour in before["neighbours"]]
    assert len(distances) == 4
    assert distances == sorted(distances)
    period = {"node": names["faulty"], "quantities": ["no2"]}
    made = api.post("node/exclude", period | {"from": hour_of(before, 10), "to": hour_of(before, 12)})
    made += api.post("node/restore", period | {"from": hour_of(before, 160)})
    flags = api.get("node/series", **asked)["flags"]
    assert [at for at, flag in enumerate(flags) if flag == "excluded"] == [10, 11]
    assert not any(flags[160:])
    for verdict in made:
        api("DELETE", f"verdicts/{verdict['id']}")
    assert api.get("node/series", **asked) == before


def test_a_moved_node_has_one_chart(api, store):
    start = now_ms() // HOUR_MS - 4
    api.post("nodes", {"name": "rover", "since": iso(start * HOUR_MS)})
    api.post("node/move", {"node": "rover", "lat": 1, "lon": 1, "at": iso((start + 2) * HOUR_MS)})
    deliver(store, "rover", {"battery (V)": [4, 3, 2, 1]}, start=start)
    cli("rebuild", "--data", store.folder)
    series = api.get("node/series", node="rover", quantity="battery")
    assert (series["raw"][-5:], series["unit"], series["neighbours"]) == ([None, 4, 3, 2, 1], "V", [])


def test_a_correction_shows_beside_the_raw_values_until_it_is_undone(api):
    record = api.post("calibrations/manual", {"node": "twin", "quantity": "PM2.5", "gain": 2, "offset": 1})
    series = api.get("node/series", node="twin", quantity="pm25")
    assert series["corrected"] == pytest.approx([2 * value + 1 for value in series["raw"]], abs=0.01)
    api("DELETE", f"calibrations/{record['id']}")
    assert api.get("node/series", node="twin", quantity="pm25")["corrected"] == series["raw"]
    assert api.get("calibrations", node="twin")[0]["undone"]
    assert "humidity" in api.post("calibrations/epa-humidity", {"node": "twin"}, status=400)["error"]


def test_settings_keep_their_secrets(api):
    api("PATCH", "settings", {"notify": ["json://user:secret@127.0.0.1:9/"]})
    assert "secret" not in str(api("PATCH", "settings", {"standard": "uk-daqi"})) + str(api.get("settings"))
    assert api.get("settings")["values"]["notify"] == ["json://…"]
    assert "time zone" in api("PATCH", "settings", {"timezone": "Mars"}, status=400)["error"]
    assert api("PATCH", "settings", {"aqi_alert": "Low (3)"})["aqi_alert"] == "Low (3)"


def test_an_export_takes_several_filters_and_is_brought_up_to_date(api, names):
    rows = csv_rows(api.get("export/hourly", site=[names["first"], "twin"], quantity=["pm25", "NO2"]))
    expected = {(names["first"], "pm25"), (names["first"], "no2"), ("twin", "pm25")}
    assert {(row["station"], row["quantity"]) for row in rows} == expected
    api.get("export/hourly", site="nowhere", as_is=True, status=404)


def test_an_upload_is_read_under_its_own_name_and_nowhere_else(api):
    def upload(text, **options):
        return api.post("plan/places", data={"file": (io.BytesIO(text), "../../sites.csv")}, **options)

    assert upload(b"Name;Lat;Lon\nA;50,1;19,9\n")["places"] == [
        {"name": "A", "lat": 50.1, "lon": 19.9, "features": {}}
    ]
    error = upload(b"nothing,here\n1,2\n", status=400)["error"]
    assert "sites.csv" in error
    assert "/tmp" not in error


def test_metrics(api, store):
    deliver(store, api.get("nodes")[0]["name"], {"pm25": [1]})
    with store.writing():
        arrivals.count_traffic(store, messages=3, readings=70, lag_s=1.5)
        arrivals.count_refusals(store, {("", "bad signature"): 2}, now_ms=now_ms())
    families = text_string_to_metric_families(api.client.get("/metrics").text)
    found = {
        sample.name.removeprefix("airquilt_"): sample.value
        for family in families
        for sample in family.samples
    }
    assert found.items() >= {
        *(("ingest_readings_total", 70), ("ingest_lag_seconds", 1.5), ("ingest_rejects_total", 2)),
        *(
            ("nodes_up", 1),
            ("backlog_readings", 0),
            ("cycle_seconds", results.load(store, CycleReport).total_s),
        ),
    }
