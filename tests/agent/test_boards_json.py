import json
from binascii import crc_hqx

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airquilt_agent.boards import Fault, Sample, load_driver
from airquilt_agent.protocol.quantities import Label

BODY = b'{"temperature": 21.4, "no2_ppb": 18}'
SAMPLE = Sample({Label("temperature", "°C"): 21.4, Label("no2", "ppb"): 18})
LIGHT = Sample({Label("light", "lx"): 4})


def feed(data, **options):
    return load_driver("json")(options).feed(data)


def signed(body):
    return b"%s*%04X" % (body, crc_hqx(body, 0xFFFF))


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize(
    "line",
    [
        BODY,
        BODY + b"*2C61",
        BODY + b" *2c61 ",
        b"\xef\xbb\xbf" + BODY,
        b"\xff\x00" + BODY,
        b"rst:0x1" + signed(BODY),
    ],
)
def test_a_line_reads_the_same_at_every_cut(line, end):
    stream = (line + end) * 2
    for cut in range(len(stream)):
        board = load_driver("json")({})
        assert board.feed(stream[:cut]) + board.feed(stream[cut:]) == [SAMPLE, SAMPLE]


def test_no_flipped_bit_changes_a_checksummed_value():
    line = signed(BODY)
    for bit in range(8 * len(line)):
        damaged = (int.from_bytes(line) ^ 1 << bit).to_bytes(len(line))
        assert all(isinstance(event, Fault) or event == SAMPLE for event in feed(damaged + b"\n"))


@pytest.mark.parametrize(
    "value",
    ["null", "NaN", "nan", "-inf", "ovf", "Infinity", "1e999", "9" * 1500, '"21"', "true", "[1]", '{"a": 1}'],
    ids=lambda value: value[:10],
)
def test_an_unusable_value_costs_only_itself(value):
    *faults, sample = feed(f'{{"temperature": {value}, "id": {value}, "light": 4}}\n'.encode())
    assert sample == LIGHT
    assert len(faults) == (value != "null")


@pytest.mark.parametrize(
    "line",
    [
        b"[" * 4000,
        b"x" * 100_000,
        b"21.4",
        b"{}",
        b'ure": 21.4}',
        b'{"temp\xe9": 3}',
        b'{"\\ud800": 3}',
        b'{"no2 (furlongs)": 3}',
        b'config: {"interval": 5}',
        BODY + b"*2C6",
        json.dumps({f"k{n}": n for n in range(65)}).encode(),
    ],
    ids=lambda line: repr(line[:12]),
)
def test_a_bad_line_costs_only_itself(line):
    fault, sample = feed(line + b"\n" + BODY + b"\n")
    assert isinstance(fault, Fault)
    assert sample == SAMPLE


def test_a_gas_without_a_unit_is_never_guessed():
    fault, sample = feed(b'{"NO2": 18}\n')
    assert sample == Sample({Label("no2_raw", ""): 18})
    assert 'units = {no2 = "ppb"}' in fault.reason


def test_stated_units_yield_to_those_in_the_line():
    units = {"no2": "ppb", "co": "ppb", "temp": "F"}
    events = feed(b'{"NO2": 18, "co_ppm": 1, "Temperature": 70}\n', units=units)
    assert events == [
        Sample({Label("no2", "ppb"): 18, Label("co", "ppm"): 1, Label("temperature", "°F"): 70})
    ]


def test_resistance_stays_a_raw_signal():
    assert feed(b'{"co_raw (kOhm)": 94.5}\n') == [Sample({Label("co_raw", "kOhm"): 94.5})]


@given(st.dictionaries(st.text(max_size=12), st.none() | st.floats() | st.integers() | st.text(max_size=3)))
def test_any_keys_leave_a_good_value_alone(fields):
    events = feed(signed(json.dumps({"light": 4} | {f"x{k}": v for k, v in fields.items()}).encode()) + b"\n")
    assert events[-1].values[Label("light", "lx")] == 4


def said(*lines, **options):
    """Each sample by quantity, and the faults."""
    events = feed("".join(json.dumps(line) + "\n" for line in lines).encode(), **options)
    samples = [event.values for event in events if isinstance(event, Sample)]
    faults = [event.reason for event in events if isinstance(event, Fault)]
    return [{label.quantity: value for label, value in values.items()} for values in samples], faults


@pytest.mark.parametrize("key", ["pm25", "pm10", "humidity", "light", "noise", "wind_speed", "co_ppm"])
def test_minus_one_is_a_failed_read_where_no_sensor_gives_it(key):
    samples, (fault,) = said({key: -1, "own": -1})
    assert samples == [{"own": -1}]
    assert "failed read" in fault


@pytest.mark.parametrize(("key", "quantity"), [("temperature", "temperature"), ("no2_ppb", "no2")])
def test_minus_one_is_true_only_when_it_is_reached_from_nearby(key, quantity):
    samples, faults = said(*({key: value} for value in (-1, 15, -1, -1, 2, -999, -1, -1)))
    assert [sample[quantity] for sample in samples] == [-1, 15, 2, -999, -1, -1]
    assert len(faults) == 2


def test_a_calibrated_sensors_small_negatives_stay():
    assert said({"pm25": -0.7}) == ([{"pm25": -0.7}], [])


@pytest.mark.parametrize("name", ["pm{}", "PM_{}", "pm{}_ugm3", "pm{} (µg/m³)"])
def test_pm10_beside_pm100_is_pm1(name):
    lines = [(0, 0, 0), (4, 8, 13), (-1, -1, -1), (5, 5, None)]
    samples, faults = said(*(dict(zip(map(name.format, (10, 25, 100)), line, strict=True)) for line in lines))
    assert samples == [
        {"pm1": 0, "pm25": 0, "pm10": 0},
        {"pm1": 4, "pm25": 8, "pm10": 13},
        {"pm1": 5, "pm25": 5},
    ]
    assert len(faults) == 3


@pytest.mark.parametrize(
    "lines",
    [
        [{"pm25": 8, "pm10": 13, "pm100": 20}, {"pm25": 8, "pm10": 8, "pm100": 20}],
        [{"pm1": 8, "pm25": 8, "pm10": 8, "pm100": 20}],
        [{"pm25": 8, "pm10": 7}],
    ],
)
def test_a_true_pm10_keeps_its_name(lines):
    assert said(*lines) == (lines, [])


def test_pm10_beside_pm100_alone_is_never_guessed():
    samples, (fault,) = said({"pm10": 4, "pm100": 13})
    assert samples == [{"pm10_raw": 4, "pm100": 13}]
    assert "pm100" in fault
