"""Every frame and line in the reference captures, cut in two at every byte."""

import json

import pytest

from airquilt_agent.boards import Fault, Sample, Send, WarmingUp, load_driver
from airquilt_agent.sampler import Sampler

COUNTS = {"0_3": "0.3", "0_5": "0.5", "1_0": "1", "2_5": "2.5", "4_0": "4", "5_0": "5", "10_0": "10"}
# The captures' names for values, and ours.
LABELS = {
    **{name: f"{name} (ug/m3)" for size in (1, 25, 4, 10) for name in (f"pm{size}", f"pm{size}_cf1")},
    **{f"n{theirs}": f"particles_over_{ours}um (/dL)" for theirs, ours in COUNTS.items()},
    **{f"nc{theirs}": f"particles_to_{ours}um (/cm3)" for theirs, ours in COUNTS.items()},
    **{f"{gas}_ppm": f"{gas} (ppm)" for gas in ("co", "co2", "o3", "no2")},
    **{f"{gas}_kohm": f"{gas}_raw (kΩ)" for gas in ("co", "no2")},
    **dict.fromkeys(("temperature_c", "Temperature"), "temperature (°C)"),
    **dict.fromkeys(("humidity_pct", "Humidity"), "humidity (%)"),
    **dict.fromkeys(("noise_db", "Noise dBA"), "noise (dBA)"),
    **dict.fromkeys(("light_lux", "Light"), "light (lx)"),
    **dict.fromkeys(("Barometric pressure", "MPL Barometric pressure"), "pressure (kPa)"),
    **dict.fromkeys(("PM 2.5", "SEN5X PM 2.5"), "pm25 (ug/m3)"),
    "PM 1.0": "pm1 (ug/m3)",
    "PM 10.0": "pm10 (ug/m3)",
    "size_um": "particle_size (um)",
    "gas_ppb": "no2 (ppb)",
    "voc_grade": "voc_grade",
    "ch2o_ug_m3": "formaldehyde (ug/m3)",
    "Battery": "battery (%)",
    "SD card": "sd_card",
    "WiFi RSSI": "wifi_rssi (dBm)",
    "AS7331 UVA": "uva (uW/cm2)",
    "Ext SHT35 Temperature": "ext_sht35_temperature (°C)",
    "VOC Gas CCS811": "voc (ppb)",
    "eCO2 Gas CCS811": "eco2 (ppm)",
}
WARM = {"warm_up_s": 0}
# The captures' board -> our driver and its options.
DRIVERS = {
    **{name: (name, WARM | {"extras": True}) for name in ("pms3003", "pms5003", "pms5003t", "sps30")},
    **{name: (name, WARM) for name in ("sds011", "ze07-co", "zphs01b")},
    **{name: (name, WARM | {"gas": "no2"}) for name in ("dgs", "dgs2")},
    "agsm": ("dgs2", WARM | {"gas": "no2"}),
    "sck2-read": ("sck2", {}),
    "sck2-monitor": ("sck2", {}),
    "sck11-serial": ("sck11", {}),
}
METERS = {
    "010300000001840a": ("modbus-noise", {}),
    "01030007000275ca": ("modbus-light", {}),
    **{
        request: ("modbus", {"registers": [{"quantity": "light", **register}]})
        for request, register in {
            "0a040000000270b0": {"address": 10, "function": 4, "register": 0, "type": "u32"},
            "0a04000100016171": {"address": 10, "function": 4, "register": 1},
            "01030002000265cb": {"register": 2, "type": "u32", "scale": 0.001},
        }.items()
    },
}
WITHOUT_A_DRIVER = {"ze03-co", "ze03-no2", "sck2-mqtt-raw", "sck2-mqtt-json"}


def start(case):
    name, options = METERS[case["request"]] if "request" in case else DRIVERS[case["board"]]
    board = load_driver(name)(options)
    if "request" in case:
        assert board.tick(0) + board.tick(1) == [Send(bytes.fromhex(case["request"]))]
    if "header" in case:
        assert board.feed(case["header"].encode() + b"\r\n") == []
    return board


def expected(case):
    values = dict(case["expect"] or {})
    if case["board"] == "agsm" or case.get("flag") == "inconsistent":
        return []  # A look-alike that must not pass for a DGS2; a frame from warm-up.
    if "title" in values:
        values = {values["title"]: values["value"]}
    if "ch2o_mg_m3" in values:
        values["ch2o_ug_m3"] = 1000 * values.pop("ch2o_mg_m3")
    values = {LABELS[name]: value for name, value in values.items() if name not in ("serial", "time")}
    return [pytest.approx(values, abs=0.001)] if values else []


@pytest.mark.parametrize(
    "maker", ["modbus", "plantower", "sds011", "smartcitizen", "spec-dgs", "sps30", "winsen"]
)
def test_each_case_decodes_to_its_value_or_is_rejected(shared, maker):
    lines = (shared / "data" / "captures" / f"{maker}.jsonl").read_text(encoding="utf-8").splitlines()
    cases = [case for case in map(json.loads, lines) if case["board"] not in WITHOUT_A_DRIVER]
    assert cases
    for case in cases:
        data = bytes.fromhex(case["hex"]) if "hex" in case else case["line"].encode()
        events = start(case).feed(data)
        samples = [event.values for event in events if isinstance(event, Sample)]
        assert [{str(k): v for k, v in values.items()} for values in samples] == expected(case), case

        faulty = any(isinstance(event, Fault) for event in events)
        if case.get("flag") == "saturated" or case["board"] == "agsm":
            assert faulty, case
        if case.get("flag") == "inconsistent":
            assert events == [WarmingUp()], case
        if case.get("note", "").startswith(("valid", "status chatter", "state 0x43", "not ready")):
            assert not faulty, case

        for cut in range(len(data)):
            board = start(case)
            assert board.feed(data[:cut]) + board.feed(data[cut:]) == events, (case, cut)
        board = start(case)
        assert [event for byte in data for event in board.feed(bytes([byte]))] == events, case


@pytest.mark.parametrize(
    ("case", "means", "errors"),
    [
        ("board-json-minus-one", {"pm25": 20, "temperature": 15, "humidity": 60}, 10),
        ("board-json-pm10-means-pm1", {"pm1": 4, "pm25": 8, "pm10": 13}, 0),
    ],
)
def test_json_boards_from_the_field_give_their_true_means(shared, case, means, errors):
    events = load_driver("json")({}).feed((shared / "data" / "cases" / case / "bytes.bin").read_bytes())
    sampler = Sampler(5000, 0, 0)
    for sample in (event for event in events if isinstance(event, Sample)):
        sampler.add("json", sample.values, 1, 0)
    (mean,) = sampler.finish(5000)
    assert {label.quantity: value for label, value in mean.values.items()} == means
    assert sum(isinstance(event, Fault) for event in events) == errors
