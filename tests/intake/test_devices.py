"""What is done with devices' messages: repeats, mapping, discovery, secrets, limits and silence."""

import queue

import pytest

from airquilt.core.basis import BASES
from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, HOUR_MS, as_datetime, iso, now_ms
from airquilt.intake.devices import committer, discovery, posts, publications
from airquilt.intake.devices.kind import Message
from airquilt.intake.devices.logins import Login, Verdict
from airquilt.quality.query import query
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.cycle import cycle_if_due
from airquilt.services.devices import brokers, enrolling, setup, traffic
from airquilt.services.devices.listeners import remember_listeners
from airquilt.services.devices.requests import Mapping, NewBroker, Rerouting
from airquilt.services.nodes.enrolment import remember_broker
from airquilt.services.nodes.fleet import node_rows
from airquilt.services.nodes.members import members
from airquilt.store import alerts, devices, glance, network, removal
from airquilt.web.device_posts import Committer
from airquilt_agent.protocol.connection import Broker
from airquilt_agent.protocol.errors import InputError
from airquilt_sim.city import City
from airquilt_sim.devices.messages import FIRMWARE, Air
from device_bench import Bench
from records import START, hourly

THEIRS = "mqtt://user:hunter2@127.0.0.1:9"


@pytest.fixture
def bench(store, monkeypatch):
    made = Bench(store)
    monkeypatch.setattr("airquilt.core.times.now_ms", lambda: made.time_ms)
    monkeypatch.setattr("airquilt_agent.protocol.machine.uptime_ms", lambda: made.time_ms)
    return made


def uplink(at_ms, device="lamp", **decoded):
    message = {"frm_payload": "AA==", "decoded_payload": decoded}
    return {"end_device_ids": {"device_id": device}, "received_at": iso(at_ms), "uplink_message": message}


def rohr(count, **values):
    pairs = {**values, "samples": count}.items()
    return {"sensordatavalues": [{"value_type": name, "value": str(value)} for name, value in pairs]}


def open_alerts(bench):
    review(bench.store, BrokerState("", 0), now_ms=bench.time_ms)
    return {(alert.cause, alert.node): alert.message for alert in alerts.open_alerts(bench.store)}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_mapping_and_its_correction_reach_the_readings_that_came_before(bench):
    device, store = bench.add("a", "ttn"), bench.store
    for hour in range(2):
        bench.post(
            device,
            uplink((START + hour) * HOUR_MS, dust=10 + hour, no2=20, temperature_1=50, pressure=99_100),
        )
        assert hourly(store, "temperature") == {"a": [50]}
    assert {row["field"]: row["label"] for row in bench.record("a")["fields"]} == {
        "dust": "",
        "no2": "",  # No gas's unit is guessed.
        "temperature_1": "temperature (°C)",
        "pressure": "pressure (Pa)",
    }
    traffic.map_fields(store, Mapping(node="a", fields={"dust": "PM10", "temperature_1": "temperature (F)"}))
    assert hourly(store, "pm10", 2) == {"a": [10, 11]}
    traffic.map_fields(
        store, Mapping(node="a", fields={"dust": "pm2.5", "no2": "no2 (ug/m3)", "pressure": ""})
    )
    bench.post(device, uplink((START + 2) * HOUR_MS, dust=12, no2=21, pressure=99_000))
    bench.post(device, uplink(START * HOUR_MS, dust=10))
    assert hourly(store, "pm25", 3) == {"a": [10, 11, 12]}
    assert hourly(store, "no2", 3) == {"a": [20, 20, 21]}
    assert hourly(store, "temperature") == {"a": [pytest.approx(10)]}
    assert {row[1] for row in bench.stored("a")} == {"pm25", "no2", "temperature", "field pressure"}
    for fields, complaint in (
        ({"dust": "no2"}, "no unit"),
        ({"dust": "soot"}, "choose from"),
        ({"x": ""}, "sent no"),
    ):
        with pytest.raises(InputError, match=complaint):
            traffic.map_fields(store, Mapping(node="a", fields=fields))
    bench.post(device, "{")
    removal.remove(store, "a")
    assert not devices.listing(store)
    assert bench.post(device, uplink(START * HOUR_MS, dust=1)).status == 401


def test_a_repeat_is_stored_once_but_steady_air_is_not_a_repeat(bench):
    counted, bare = bench.add("rohr", "airrohr"), bench.add("esp", "esphome")
    topic = bare["topic"] + "/sensor/pm25/state"
    for after_s, count in (0, 1), (0, 1), (145, 2), (600, 1), (145, 3):
        bench.time_ms += 1000 * after_s
        assert bench.post(counted, rohr(count, SDS_P2=7)) == (200, 1, "")
        bench.publish(topic, "7")
    bench.publish(topic, "8", retained=True)
    assert bench.values("rohr", "pm25") == [7] * 3
    assert bench.values("esp", "pm25") == [7] * 4

    together = [bench.as_post(counted, rohr(10 + at, SDS_P2=at)) for at in range(5)]
    bench.posts.handle(together * 2)
    assert bench.values("rohr", "pm25") == [7, 7, 7, 0, 1, 2, 3, 4]


def test_a_retained_or_queued_message_counts_by_its_own_time_alone(bench):
    topic = bench.add("a", "json")["topic"]
    for _ in range(2):
        bench.publish(topic, {"time": START * 3600, "pm25": 1}, retained=True)
    assert members(bench.store, now_ms=now_ms())[0].channels
    assert bench.record("a")["messages"] == 0
    bench.publish(topic, {"pm25": 2}, queued=True)
    assert [(row[3], row[5]) for row in bench.stored("a")] == [(1, ""), (2, "undated")]


def test_what_cannot_be_read_is_kept_counted_and_told_and_the_rest_is_stored(bench, monkeypatch):
    monkeypatch.setattr(devices, "MAX_KEPT", 3)
    device, rows = (
        bench.add("a", "json"),
        [{"time": "2026-01-15T08:00Z", "pm25": 1}, {"time": "soon", "pm25": 2}],
    )
    for body in "<html>", "[1]", {"pm25": "high"}, [{"pm25": 1}, {"pm25": 2}]:
        assert bench.post(device, body).status == 400
    answer = bench.post(device, {"readings": rows})
    assert answer[:2] == (400, 1)
    assert "'soon' is not a time" in answer.error
    record = bench.record("a")
    assert (record["messages"], record["unreadable"], len(record["kept"])) == (5, 5, 3)
    assert '"soon"' in record["kept"][0]["body"]
    assert bench.values("a", "pm25") == [1]
    assert "soon" in open_alerts(bench)["refused", "a"]
    assert "future" in bench.post(device, {"time": now_ms() + HOUR_MS, "pm25": 3}).error
    assert bench.stored("a")[-1][5] == "undated"


def test_a_webhook_writes_one_device_of_its_application_and_offers_the_others(bench):
    device = bench.add("a", "ttn")
    bench.post(device, uplink(bench.time_ms, "lamp", pm25=1))
    bench.post(device, uplink(bench.time_ms + 5000, "bridge", pm25=2))
    assert (
        bench.post(device, uplink(bench.time_ms + 9000, "lamp", pm25=3) | {"simulated": True}).status == 200
    )
    assert bench.post(device, uplink(bench.time_ms, "lamp")).status == 202
    assert "formatter" in bench.record("a")["kept"][0]["problem"]
    assert bench.values("a", "pm25") == [1]
    assert [offer["device_id"] for offer in bench.offers()] == ["bridge"]
    chirp = bench.add("b", "chirpstack")
    assert bench.post(chirp, {"deviceInfo": {"devEui": "01"}, "object": {"pm25": 1}}, event="status") == (
        200,
        0,
        "",
    )


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_webhooks_with_no_id_never_take_the_same_device(bench):
    bench.add("known", "ttn", device_id="gate", broker=THEIRS)
    hooks = bench.add("a", "ttn"), bench.add("b", "ttn")
    for value, sender in enumerate(("gate", "lamp", "bridge")):
        bench.posts.handle([bench.as_post(hook, uplink(bench.time_ms, sender, pm25=value)) for hook in hooks])
    assert [(bench.record(name)["device_id"], bench.values(name, "pm25")) for name in "ab"] == [
        ("lamp", [1]),
        ("bridge", [2]),
    ]


def test_a_login_publishes_for_its_one_node_and_each_mistake_is_told(bench, monkeypatch):
    monkeypatch.setattr("airquilt.intake.devices.receiver.REFUSALS_EVERY_S", 0)

    def publish(device, topic, body=b'{"pm02": 1}', *, local=False, **changes):
        login = Login(device.get("username", ""), (device | changes).get("password", ""), local)
        return bench.publish(topic, body, login=login)

    def refused(name):
        return [refusal["reason"] for refusal in bench.record(name)["refused"]]

    known, first, second = (
        bench.add(name, "airgradient", device_id=serial)
        for name, serial in (("k", "aa"), ("1", None), ("2", None))
    )
    for local in False, True:
        assert publish(known, known["topic"], password="mistyped", local=local) == Verdict.UNKNOWN
        assert publish(known, "airgradient/readings/ab", local=local) == Verdict.FORBIDDEN
    assert publish({}, known["topic"]) == Verdict.FORBIDDEN
    assert sorted(refused("k")) == [
        "it publishes on another topic than airgradient/readings/aa; check its id",
        "it publishes with no user name and password",
        "wrong password",
    ]
    assert [offer["device_id"] for offer in bench.offers()] == ["ab"]

    for device, serial, verdict in (
        (second, "aa", Verdict.FORBIDDEN),
        (second, "bb", Verdict.TAKEN),
        (first, "bb", Verdict.FORBIDDEN),
        (first, "cc", Verdict.TAKEN),
        (first, "dd", Verdict.FORBIDDEN),
    ):
        assert publish(device, f"airgradient/readings/{serial}") == verdict
    assert [(bench.record(name)["device_id"], bench.values(name, "pm25")) for name in "k12"] == [
        ("aa", []),
        ("cc", [1]),
        ("bb", [1]),
    ]

    plug = bench.add("plug", "tasmota")
    assert publish(plug, "tasmota/discovery/1/config") == Verdict.IGNORED
    assert publish(first, "mistyped", local=True) == Verdict.FORBIDDEN
    assert publish(second | {"username": "mistyped"}, "") == Verdict.UNKNOWN
    assert f"wrong user name or address; its own is {second['username']}" in refused("2")
    assert publish({"username": "nobody"}, plug["topic"]) == Verdict.UNKNOWN
    assert publish(bench.add("rohr", "airrohr"), "") == Verdict.UNKNOWN
    assert publish(known, known["topic"], bytes(300_000)) == Verdict.OVER_LIMIT
    assert not refused("plug")
    network.revoke(bench.store, "k")
    assert publish(known, known["topic"]) == Verdict.UNKNOWN

    monkeypatch.setattr(publications, "BURST", 1)
    monkeypatch.setattr(publications, "MESSAGES_PER_S", 0)
    bench.publications = publications.Publications(bench.store)
    verdicts = [bench.publish(plug["topic"], {}, queued=queued) for queued in (False, False, True)]
    assert verdicts == [Verdict.TAKEN, Verdict.OVER_LIMIT, Verdict.TAKEN]
    assert publish(plug, "tasmota/discovery/1/config") == Verdict.OVER_LIMIT
    assert [publish(first, "airgradient/readings/cc") for _ in range(2)] == verdicts[:2]


def test_a_secret_writes_its_one_node_within_limits(bench, monkeypatch):
    monkeypatch.setattr("airquilt.intake.devices.pace.time.monotonic", lambda: 1000.0)
    one, other = bench.add("one", "json"), bench.add("other", "json")
    assert bench.post(other, {"pm25": 1}, secret=one["password"]).status == 401
    assert bench.post(one, " " * 300_000).status == 413
    flood = [bench.as_post(one, {"time": START * 3600 + at, "pm25": at}) for at in range(posts.BURST + 5)]
    statuses = [answer.status for answer in bench.posts.handle([*flood, bench.as_post(other, {"pm25": 5})])]
    assert statuses == [200] * posts.BURST + [429] * 5 + [200]
    assert sorted(refusal["times"] for refusal in bench.record("one")["refused"]) == [1, 5]
    assert "64 fields" in bench.post(other, {f"f{at}": at for at in range(99)}).error

    network.revoke(bench.store, "other")
    assert bench.post(other, {"pm25": 6}).status == 401
    bench.publish(other["topic"], {"pm25": 7})
    network.rekey(bench.store, "other")
    assert bench.post(other, {"pm25": 8}).status == 401
    assert bench.post(setup.setup(bench.store, "other"), {"pm25": 9}).status == 200
    assert bench.values("other", "pm25") == [5, 9]


def test_discovery_offers_devices_and_says_what_they_send_without_running_a_template(bench):
    store = bench.store
    brokers.add_broker(store, NewBroker(broker=THEIRS), now_ms=0)
    (row,) = brokers.broker_rows(store)
    air = {"~": "zigbee/Air box", "stat_t": "~", "dev": {"ids": ["zigbee 0x01"], "name": "Air box"}}
    sensors = {
        "fine": ("pm25", "µg/m³", "{{ value_json.air['pm2.5'] | float(0) }}"),
        "warm": ("temperature", "°F", "{{value_json.t[1]}}"),
        "tenths": ("pm10", "µg/m³", "{{ value_json.air.pm10 / 10 }}"),
        "code": ("pm1", "µg/m³", "{{ cycler.__init__.__globals__ }}"),
    }
    parts = {
        name: {"p": "sensor", "dev_cla": c, "unit_of_meas": u, "val_tpl": t}
        for name, (c, u, t) in sensors.items()
    }
    bench.publish("homeassistant/device/box/config", air | {"cmps": parts}, broker=row["id"], retained=True)
    plug = {"stat_t": "plug", "dev_cla": "power", "unit_of_meas": "W"}
    ours = {"state_topic": "airquilt/latest/x", "device_class": "pm25", "unit_of_measurement": "µg/m³"}
    for name, config in ("plug", plug), ("ours", ours), ("junk", "["):
        bench.publish(f"homeassistant/sensor/{name}/config", config, broker=row["id"])
    (offer,) = bench.offers()
    assert (offer["title"], offer["measures"]) == ("Air box", ["pm25", "temperature"])
    assert "hunter2" not in str([offer, row])

    bench.add("a", offer["kind"], device_id=offer["device_id"], broker=offer["broker"])
    state = {"air": {"pm2.5": 12, "pm10": 250}, "t": [0, 50]}
    bench.publish("zigbee/Air box", state)  # Another broker's topic of that name is another device's.
    bench.publish("zigbee/Air box", state, broker=row["id"])
    assert [row[1:4] for row in bench.stored("a")] == [("pm25", "ug/m3", 12), ("temperature", "°F", 50)]
    assert bench.publications.directory.filters(row["id"], discover=False) == {"zigbee/Air box"}
    assert devices.brokers(store)[0].password == "hunter2"
    assert not bench.offers()
    with pytest.raises(InputError, match="a is heard on that broker"):
        brokers.remove_broker(store, row["id"])
    bench.publish("homeassistant/device/box/config", b"", broker=row["id"])
    assert not bench.publications.directory.filters(row["id"], discover=False)


def test_an_esphome_device_can_describe_only_its_own_sensors(bench):
    mine, other = bench.add("mine", "esphome")["topic"], bench.add("other", "esphome")["topic"]
    for prefix in mine, other:
        config = {"stat_t": f"{prefix}/sensor/x/state", "dev_cla": "pm25", "unit_of_meas": "µg/m³"}
        bench.publish(f"{mine}/sensor/node/{prefix}/config", config)
        bench.publish(f"{prefix}/sensor/x/state", "5")
        bench.publish(f"{prefix}/sensor/version/state", "2024.10.2 (Oct 28)")
    assert (bench.values("mine", "pm25"), bench.values("other", "pm25"), bench.values("other", "x")) == (
        [5],
        [],
        [5],
    )
    bench.publish(f"{other}/sensor/node/x/config", config)
    bench.publish(f"{other}/sensor/x/state", "6")
    assert bench.values("other", "pm25") == [6]


def test_text_where_a_number_belongs_is_unreadable_but_a_missing_mark_is_not(bench):
    esp, device = bench.add("esp", "esphome")["topic"], bench.add("rohr", "airrohr")
    for name, body in (
        ("pm25", "nan"),
        ("pm25", "None"),
        ("wifi", "home"),
        ("pm25", b"1\xff7"),
        ("pm25", "1,5"),
    ):
        bench.publish(f"{esp}/sensor/{name}/state", body)
    assert [kept["body"] for kept in bench.record("esp")["kept"]] == ["1,5", "1\ufffd7"]
    assert bench.post(device, rohr(1, SDS_P1="nan", SDS_P2=3)) == (200, 1, "")
    assert bench.post(device, rohr(2, SDS_P1="high", SDS_P2=4))[:2] == (400, 1)


def test_a_serial_number_is_asked_for_and_can_be_given_later(bench):
    assert "serial number" in bench.add("a", "airgradient")["cautions"][-1]["text"]
    bench.publish("airgradient/readings/02da3b7c5a10", {"pm02": 1})
    assert bench.offers()[0]["device_id"] == "02da3b7c5a10"
    enrolling.reroute(bench.store, Rerouting(node="a", device_id="02:DA:3B:7C:5A:10"), now_ms=0)
    bench.publish("airgradient/readings/02da3b7c5a10", {"pm02": 2})
    assert bench.values("a", "pm25") == [2]
    for kind, given, complaint in (
        ("airgradient", {"device_id": "02da3b7c5a10"}, "a is that device already"),
        ("esphome", {"device_id": "x\ntopic readwrite #"}, "cannot be a device's id"),
        ("esphome", {"device_id": "homeassistant"}, "cannot be a device's id"),
        ("json", {"topic": "airquilt/nodes/+/up/batch"}, "is taken"),
        ("ttn", {"broker": THEIRS}, "end device ID"),
        ("airrohr", {"broker": THEIRS}, "takes no device id"),
    ):
        with pytest.raises(InputError, match=complaint):
            bench.add("b", kind, **given)
    assert [node.name for node in network.nodes(bench.store)] == ["a"]
    assert not devices.brokers(bench.store)


def test_our_own_listener_is_not_taken_for_the_operators_broker_and_takes_any_topic(bench):
    remember_broker(bench.store, Broker("air.example.org", 8883, tls=True, ca="a CA"), managed=True)
    remember_listeners(bench.store, own=(ours := "mqtts://air.example.org:8884"))
    script = bench.add("a", "json", broker=ours)
    assert "--cafile ca.pem -q 1" in script["steps"][1]["code"]
    plug = bench.add("b", "tasmota", broker=ours.replace("//", "//user:word@"), topic="shed/air")
    assert "Topic: shed/air" in plug["steps"][0]["code"]
    assert not devices.brokers(bench.store)
    body = {"Time": "", "SDS0X1": {"PM2.5": 5}}
    for device, verdict in (script, Verdict.FORBIDDEN), (plug, Verdict.TAKEN):
        assert bench.publish("shed/air", body, login=Login(device["username"], device["password"])) == verdict
    assert bench.values("b", "pm25") == [5]
    other = bench.add("c", "tasmota")
    for local in False, True:
        login = Login(other["username"], other["password"], local)
        assert bench.publish("shed/air", body, login=login) == Verdict.FORBIDDEN
    bench.store.put(devices.LISTENING, bench.time_ms)
    bench.time_ms += HOUR_MS
    assert "must use port 8884" in open_alerts(bench)["silent", "b"]


def test_a_webhook_whose_id_was_mistyped_says_why_nothing_arrives(bench):
    device = bench.add("a", "ttn", device_id="lmap")
    bench.post(device, uplink(bench.time_ms, "lamp", pm25=1))
    (refusal,) = bench.record("a")["refused"]
    assert "other than 'lmap'" in refusal["reason"]
    enrolling.reroute(bench.store, Rerouting(node="a", device_id="lamp"), now_ms=0)
    for sender in "lamp", "bridge":
        bench.post(device, uplink(bench.time_ms, sender, pm25=2))
    assert bench.record("a")["refused"] == [refusal]
    assert glance.sender_count(bench.store) == 1


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_an_overheard_device_is_offered_for_a_week_and_a_revoked_one_is_not(bench, monkeypatch):
    def offered():
        return {offer["device_id"] for offer in bench.offers()}

    revoked = bench.add("a", "tasmota")["topic"]
    network.revoke(bench.store, "a")
    for topic in revoked, "tele/gone/SENSOR", "tele/stays/SENSOR":
        bench.publish(topic, {})
    assert offered() == {"gone", "stays"}
    for _ in range(2):
        bench.time_ms += 4 * DAY_MS
        bench.publish("tele/stays/SENSOR", {})
    assert offered() == {"stays"}

    monkeypatch.setattr(devices, "MAX_OVERHEARD", 2)
    bench.time_ms += DAY_MS
    bench.publish("tele/new/SENSOR", {})
    assert {sensor.sender for sensor in devices.announcements(bench.store)} == {"stays", "new"}


def test_one_device_cannot_use_up_the_room_for_announcements(bench, monkeypatch):
    monkeypatch.setattr(devices, "MAX_ANNOUNCED", 4)
    monkeypatch.setattr(discovery, "MAX_SENSORS", 2)
    webhook, loud, quiet = (bench.add(*each) for each in (("w", "ttn"), ("l", "esphome"), ("q", "esphome")))
    for at in range(9):
        bench.post(webhook, uplink(bench.time_ms, f"lamp-{at}", pm25=1))
    for prefix, name in [*((loud["topic"], at) for at in range(9)), (quiet["topic"], "x")]:
        config = {"stat_t": f"{prefix}/sensor/{name}/state", "dev_cla": "pm25", "unit_of_meas": "µg/m³"}
        bench.publish(f"{prefix}/sensor/node/{name}/config", config)
    bench.publish(config["stat_t"], "5")
    assert bench.values("q", "pm25") == [5]


def test_readings_from_before_the_nodes_start_are_told_of(bench):
    device = bench.add("a", "json")
    assert not bench.record("a")["too_early"]
    for time, too_early in ("2019-12-31T23:59Z", True), ("2020-01-01T00:00Z", False):
        bench.post(device, {"time": time, "pm25": 1})
        assert bench.record("a")["too_early"] == too_early
    assert [row[5] for row in bench.stored("a")] == ["unassigned", ""]


def test_a_new_key_ends_a_token_that_the_operator_chose(bench):
    old = bench.add("kit", "smartcitizen", device_id="a1b2c3")["topic"]
    network.revoke(bench.store, "kit")
    enrolling.rekey(bench.store, "kit")
    bench.publish(old, "{t:2026-01-15T08:05:00Z,87:1}")
    bench.publish(setup.setup(bench.store, "kit")["topic"], "{t:2026-01-15T08:06:00Z,87:2}")
    assert bench.values("kit", "pm25") == [2]


def test_silence_is_judged_by_each_devices_own_pace(bench):
    slow = [bench.add(f"slow-{at}", "ttn") for at in range(5)]
    quick = bench.add("quick", "airrohr")
    for count in range(60):
        bench.time_ms += 120_000
        bench.post(quick, rohr(count, SDS_P2=3))
        for device in slow if count % 10 == 0 else ():
            bench.post(device, uplink(bench.time_ms, device["name"], pm25=count))
    assert [bench.record(name)["pace_s"] for name in ("quick", "slow-0")] == [120, 1200]
    bench.time_ms += 6 * 60_000
    assert not open_alerts(bench)
    bench.time_ms += 2 * 60_000
    assert [*open_alerts(bench)] == [("silent", "quick")]
    bench.time_ms += 50 * 60_000
    assert [member.state for member in members(bench.store, now_ms=bench.time_ms)] == ["silent"] * 6


def test_a_sensor_that_a_living_device_leaves_out_is_told_of(bench):
    device = bench.add("a", "airrohr")
    for count in range(20):
        bench.time_ms += 145_000
        bench.post(device, rohr(count, temperature=5, **({"SDS_P2": 3} if count < 3 else {})))
    assert "Sensor SDS011 has given no value since" in open_alerts(bench)["board", "a"]


def test_a_devices_readings_are_corrected_checked_and_mapped_like_any_others(bench):
    store, city = bench.store, City()
    sites, end_ms = city.sites(6), bench.time_ms // HOUR_MS * HOUR_MS
    times_ms = range(end_ms - 72 * HOUR_MS, end_ms, HOUR_MS // 2)
    truth = city.history(sites, end_ms / 1000, 72).series("pm25").copy()
    truth[-14:, 0] = 13
    for column, name in enumerate(sites.ids):
        device = bench.add(name, "purpleair", lat=sites.lat[column], lon=sites.lon[column])
        airs = (
            Air(
                as_datetime(time_ms),
                0,
                "",
                truth[at // 2, column],
                99,
                5 + at / 19,
                50 + at % 7,
            )
            for at, time_ms in enumerate(times_ms)
        )
        bench.posts.handle([bench.as_post(device, FIRMWARE["purpleair"][0](air)[0].body) for air in airs])
    cycle_if_due(store)
    hours = query(store, Period(end_ms - HOUR_MS, end_ms), quantities=["pm25"])
    assert {BASES[code] for code in hours.basis[0, 0, 1:]} == {"formula"}
    assert (hours.measured[0, 0] > 0).all()
    rows = {row["name"]: row for row in node_rows(store, now_ms=bench.time_ms)}
    assert rows[sites.ids[1]]["aqi"] is not None
    assert rows[sites.ids[0]]["latest"]["pm25"]["flag"] == "stuck"
    assert ("fault", sites.ids[0]) in open_alerts(bench)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_a_broker_that_is_down_is_one_alert_and_its_devices_get_time_to_return(bench):
    topic = bench.add("a", "tasmota", broker=THEIRS, device_id="shed")["topic"]
    (broker,) = devices.brokers(bench.store)
    for each in topic, "tele/other/SENSOR":
        bench.publish(each, {"Time": "", "BME280": {"Temperature": 5}}, broker=broker.id)
    assert [offer["device_id"] for offer in bench.offers()] == ["other"]
    devices.report_link(bench.store, broker.id, "nothing listens", now_ms=bench.time_ms)
    bench.time_ms += HOUR_MS
    assert [*open_alerts(bench)] == [("device_broker", "")]
    devices.report_link(bench.store, broker.id, "", now_ms=bench.time_ms)
    bench.time_ms += HOUR_MS // 4
    assert not open_alerts(bench)
    bench.time_ms += HOUR_MS // 4
    assert [*open_alerts(bench)] == [("silent", "a")]


def test_while_the_clock_is_in_doubt_nothing_is_lost_or_misdated(bench):
    device, right_ms = bench.add("a", "json"), bench.time_ms
    bench.post(device, {"pm25": 1})
    bench.time_ms -= 1000 * HOUR_MS
    assert bench.post(device, {"pm25": 2}).status == 200
    assert [(row[3], row[5]) for row in bench.stored("a")] == [(2, "undated"), (1, "")]
    assert bench.stored("a")[1][4] == right_ms


def test_what_is_published_waits_unanswered_while_the_store_cannot_be_written(store, monkeypatch):
    monkeypatch.setattr(committer, "RETRY_S", 0)
    failures = [OSError("the disk is full")] * 3

    def handle(group):
        if group and failures:
            raise failures.pop()
        return ["stored"] * len(group)

    waiting = committer.Committer(store.folder, lambda _: handle, "unavailable", patient=True)
    assert waiting.submit(Message(b"1")).result(60) == "stored"
    assert not failures
    monkeypatch.setattr(committer, "MAX_WAITING_BYTES", 0)
    assert waiting.submit(Message(b"2")).result(60) == "unavailable"


def test_a_post_that_cannot_be_stored_is_not_answered_with_success(bench, tmp_path):
    answers = queue.SimpleQueue()
    Committer(tmp_path / "gone").submit(bench.as_post(bench.add("a", "json"), {"pm25": 1}), answers.put)
    assert answers.get(timeout=60).status_code == 503
