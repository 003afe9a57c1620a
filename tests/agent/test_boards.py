"""Drivers by themselves: the registry, settings, hostile bytes, and faults reported from the field."""

import re
import subprocess
import sys
import tomllib
import tracemalloc
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airquilt_agent.boards import Fault, Sample, Send, WarmingUp, driver_names, load_driver
from airquilt_agent.boards.modbus import crc
from airquilt_agent.protocol.console import board_table
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label

BUILT_IN = driver_names()
NOISE, LIGHT = {"quantity": "noise", "register": 0}, {"quantity": "light", "register": 1}
# Pieces of every protocol, so that random streams get past the framing.
PIECES = [
    *(
        b"BM\x00\x1c",
        b"BM\x00\x04",
        b"\xaa\xc0",
        b"\xab",
        b"~",
        b"}",
        b"\xff\x86",
        b"\xff\x04",
        b"\x01\x03\x02",
    ),
    *(
        b"\r\n",
        b"\t",
        b"{",
        b'"no2":',
        b"-1",
        b"9" * 400,
        b", 7",
        b"042617040460",
        b"SCK > ",
        b"Gas= ",
        b"nan",
    ),
    *(b"Temperature", b"Noise", b": ", b" C", b" mV", b" (60 sec)", b"Your reading will be ready in"),
]


def started(name, **options):
    """A board that is past its opening commands and its warm-up."""
    board = load_driver(name)(({"registers": [NOISE]} if name == "modbus" else {}) | options)
    board.tick(0)
    board.tick(4000)
    return board


def values(events):
    return [{k.quantity: v for k, v in event.values.items()} for event in events if isinstance(event, Sample)]


def plantower(*words):
    body = b"BM" + b"".join((word & 0xFFFF).to_bytes(2) for word in (2 * len(words) + 2, *words))
    return body + sum(body).to_bytes(2)


def test_an_unknown_driver_lists_the_known():
    with pytest.raises(InputError, match=r"no driver 'pms'.*pms5003"):
        load_driver("pms")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("sds11", "sds011"), ("SPS30", "sps30"), ("pms503", "pms5003"), ("acme", "one of json")],
)
def test_a_board_option_refuses_a_misspelt_driver(typed, meant):
    with pytest.raises(InputError, match=f"no driver '{typed}'; use {meant}"):
        board_table(f"{typed}:/dev/ttyUSB0")


def test_a_package_adds_a_driver(tmp_path, monkeypatch):
    (tmp_path / "acme_board.py").write_text(
        "from airquilt_agent.boards import Board\nclass Acme(Board):\n    title = 'Acme'\n"
    )
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[airquilt.boards]\nacme = acme_board:Acme\nbroken = acme_gone:Acme\nodd = acme_board\njson = os\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert driver_names()[-3:] == ["acme", "broken", "odd"]
    assert load_driver("acme").title == "Acme"
    assert board_table("acme:/dev/ttyUSB0") == {"driver": "acme", "port": "/dev/ttyUSB0"}
    assert load_driver("json").baud == 115200
    for name, problem in {"broken": "cannot be loaded", "odd": "not a Board"}.items():
        with pytest.raises(InputError, match=problem):
            load_driver(name)


def test_a_built_in_driver_loads_nothing_else():
    script = "import sys, airquilt_agent.boards as b; b.load_driver('json'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "json_lines" in loaded
    assert "plantower" not in loaded
    assert "importlib.metadata" not in loaded


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("json", {"unit": {}}, "no setting 'unit'.*units"),
        ("json", {"units": "ppb"}, "must be a table"),
        ("json", {"units": {"no2": "kOhm"}}, "no2_raw"),
        ("sps30", {"every_s": 0}, "from 0.1"),
        ("sps30", {"warm_up_s": float("nan")}, "must be a number"),
        ("sps30", {"extras": "yes"}, "true or false"),
        ("dgs", {"gas": "argon"}, "one of co, no2"),
        ("sck2", {"mode": ["poll"]}, "one of poll"),
        ("modbus", {}, "needs a list"),
        ("modbus", {"registers": [3]}, "needs a quantity"),
        ("modbus", {"registers": [{"quantity": "noise"}]}, "register must be set"),
        ("modbus", {"registers": [NOISE | {"function": 6}]}, "one of 3, 4"),
        ("modbus", {"registers": [NOISE | {"gain": 2}]}, "no setting 'gain'"),
        ("modbus", {"registers": [NOISE | {"quantity": "co"}]}, "no unit"),
        ("modbus", {"registers": [NOISE, NOISE | {"address": 2}]}, "two registers"),
        ("modbus-noise", {"address": 0}, "from 1 to"),
    ],
)
def test_a_wrong_setting_names_its_remedy(name, options, message):
    with pytest.raises(InputError, match=message):
        load_driver(name)(options)


@settings(max_examples=120)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=9), max_size=30))
def test_any_bytes_give_the_same_events_however_they_are_split(chunks):
    for name in BUILT_IN:
        whole, split = started(name), started(name)
        assert [event for chunk in chunks for event in split.feed(chunk)] == whole.feed(b"".join(chunks))


@pytest.mark.parametrize("name", BUILT_IN)
def test_endless_noise_takes_no_more_memory(name):
    board, random = started(name), Random(1)
    chunks = [b"A" * 2000] * 10 + [b"".join(random.choices(PIECES, k=40)) for _ in range(15)]
    tracemalloc.start()
    try:
        for chunk in chunks:
            board.feed(chunk)
            kept = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/boards/*")])
            assert sum(trace.size for trace in kept.traces) < 12_000
    finally:
        tracemalloc.stop()


def test_clean_air_whose_checksum_ends_like_a_header_keeps_coming():
    frame = plantower(*[0] * 12, 0x9700)
    assert frame.endswith(b"B")
    assert (
        started("pms5003").feed(frame * 3)
        == [Sample({Label(q, "ug/m3"): 0 for q in ("pm1", "pm25", "pm10")})] * 3
    )


def test_a_bad_frame_is_counted_once_and_hides_no_good_one():
    good = plantower(9, 9, 9, 1, 2, 3, 500, 0, 0, 0, 0, 0, 0x9700)
    for bad in (good[:-1] + b"\x00", good[:15], b"\x07" * 20):
        fault, *rest = started("pms5003").feed(bad + good * 2)
        assert isinstance(fault, Fault)
        assert values(rest) == [{"pm1": 1, "pm25": 2, "pm10": 3}] * len(rest) == values(rest[:1]) * 2


def test_a_backlog_is_drained_in_one_call():
    frames = b"".join(plantower(0, 0, 0, 0, n, n, 9, 0, 0, 0, 0, 0, 0) for n in range(2000))
    assert [sample["pm25"] for sample in values(started("pms5003").feed(frames))] == list(range(2000))


@pytest.mark.parametrize(("tenths", "climate"), [(-53, {"temperature": -5.3}), (30000, {})])
def test_temperature_is_signed_and_checked(tenths, climate):
    events = started("pms5003st").feed(plantower(*[5] * 12, 4, tenths, 500, 0, 0x9700))
    assert values(events) == [{"pm1": 5, "pm25": 5, "pm10": 5, "formaldehyde": 4, "humidity": 50} | climate]
    assert isinstance(events[0], Fault) == (not climate)


def test_another_plantower_model_is_named():
    (fault,) = started("pms5003").feed(plantower(*[5] * 17))
    assert "pms5003st" in fault.reason


@pytest.mark.parametrize(
    "name", ["json", "pms5003", "sds011", "sps30", "dgs", "ze07-co", "zphs01b", "modbus"]
)
def test_a_wrong_baud_rate_shows_as_faults_and_silence_as_none(name):
    board = started(name)
    assert board.feed(b"") == []
    assert {type(event) for event in board.feed(Random(2).randbytes(3000))} == {Fault}
    assert board.patience_s > 9


def test_a_dgs_is_warm_by_its_own_uptime():
    board = load_driver("dgs")({"gas": "CO"})
    young, old = (
        b"042617040460, 412, 22, 46, 1, 2, 3, 00, %s, 00\r\n" % age for age in (b"00, 59", b"01, 00")
    )
    assert values(events := board.feed(young)) == [{"temperature": 22, "humidity": 46}]
    assert events[-1] == WarmingUp()
    assert board.feed(old)[0].values[Label("co", "ppb")] == 412


def test_an_unnamed_gas_stays_raw():
    sample, fault = started("dgs2").feed(b"042617040460, 37, 2314, 4652, 1, 2, 3 \r\n")
    assert sample.values[Label("gas_raw", "ppb")] == 37
    assert "set gas" in fault.reason


@pytest.mark.parametrize(
    ("millivolts", "decibels"), [(-1, 50), (1, 52.5), (430, 70), (465, 70.5), (1710, 100), (3000, 110)]
)
def test_the_old_kits_noise_follows_its_makers_curve(millivolts, decibels):
    assert values(started("sck11").feed(b"Noise: %d mV\r\n" % millivolts)) == [{"noise": decibels}]


def test_resistance_is_never_a_concentration():
    old = started("sck11").feed(b"Carbon Monxide: 94.67 kOhm\r\nNitrogen Dioxide: 3 ppm\r\nLight: 9 %\r\n")
    new = started("sck2").feed(b"SCK > Carbon monoxide resistance: 94.67 kOhm\r\n")
    assert old[0] == new[0] == Sample({Label("co_raw", "kΩ"): 94.67})
    assert values(old[1:]) == [{"light_raw": 9}]


def test_a_kits_two_sensors_of_one_quantity_stay_apart():
    events = started("sck2").feed(b"PMS PM 2.5: 3 ug/m3\r\nSEN5X PM 2.5: 9 ug/m3\r\nBattery: -1 %\r\n")
    assert values(events) == [{"pm25": 3}, {"sck_sen5x_pm_2_5": 9}]


def test_an_old_or_late_modbus_reply_never_answers_another_register():
    board = load_driver("modbus")({"registers": [NOISE | {"scale": 0.1}, LIGHT]})
    reply = bytes.fromhex("01030202c97972")
    assert board.tick(0) + board.feed(reply) == []
    assert board.tick(1) == [Send(bytes.fromhex("010300000001840a"))]
    assert "does not answer" in board.tick(2)[0].reason
    assert board.feed(reply) + board.tick(2.5) + board.tick(3) == []
    assert board.tick(3.1) == [Send(bytes.fromhex("010300010001d5ca"))]
    assert values(board.feed(reply * 2)) == [{"light": 713}]


def test_modbus_keeps_a_silence_between_frames():
    board = started("modbus", registers=[NOISE, LIGHT])
    board.feed(bytes.fromhex("01030202c97972"))
    assert board.tick(4000.001) + board.tick(4000.005) == []
    assert isinstance(board.tick(4000.05)[0], Send)


def test_an_adapters_echo_is_no_fault():
    heard = bytes.fromhex("010300000001840a 01030202c97972")
    for cut in range(len(heard)):
        board = started("modbus-noise")
        assert board.feed(heard[:cut]) + board.feed(heard[cut:]) == [Sample({Label("noise", "dBA"): 71.3})]


@pytest.mark.parametrize(
    ("register", "data", "expected"),
    [
        ({"type": "s16", "scale": 0.1}, "ffcb", [{"x": -5.3}]),
        ({"scale": 0.5, "offset": -40}, "0064", [{"x": 10}]),
        ({"type": "u32", "word_order": "little"}, "06f60002", [{"x": 132854}]),
        ({"type": "s32"}, "fffffffe", [{"x": -2}]),
        ({"type": "f32"}, "42280000", [{"x": 42}]),
        ({"type": "f32"}, "7fc00000", []),
    ],
)
def test_register_types(register, data, expected):
    body = bytes([1, 3, len(data) // 2]) + bytes.fromhex(data)
    board = started("modbus", registers=[{"quantity": "x", "register": 0} | register])
    assert values(board.feed(body + crc(body))) == expected


def test_the_manual_names_every_driver_and_its_examples_work():
    manual = (Path(__file__).resolve().parents[2] / "docs" / "boards.md").read_text(encoding="utf-8")
    for name in BUILT_IN:
        assert all(f"`{word}`" in manual for word in (name, *load_driver(name).option_names))
    for block in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL):
        for table in tomllib.loads(block).get("board", []):
            options = {k: v for k, v in table.items() if k not in ("driver", "port", "name", "baud")}
            load_driver(table["driver"])(options)
    example = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], example)
    board = example["Acme"]({})
    assert board.tick(0) + board.tick(20) == [Send(b"WAKE\r"), Send(b"READ\r")]
    assert values(board.feed(b"125\r\n")) == [{"pm25": 12.5}]
