"""A frame for every driver, built from the makers' layouts with made-up values and none of the product's code."""

import struct

import pytest

from airquilt_agent.boards import Fault, Sample, Send, driver_names, load_driver

PM1, PM25, PM10 = (f"{name} (ug/m3)" for name in ("pm1", "pm25", "pm10"))
C, RH, NOISE, LIGHT = "temperature (°C)", "humidity (%)", "noise (dBA)", "light (lx)"


def plantower(*words):
    body = b"BM" + struct.pack(f">{len(words) + 1}h", 2 * len(words) + 2, *words)
    return body + sum(body).to_bytes(2)


def nova(text):
    kind, *body = bytes.fromhex(text)
    return bytes([0xAA, kind, *body, sum(body) % 256, 0xAB])


def shdlc(command, data=b"", state=0):
    body = bytes([0, command, state, len(data)]) + data
    body += bytes([0xFF - sum(body) % 256])
    stuffed = (bytes([0x7D, byte ^ 0x20] if byte in b"\x7e\x7d\x11\x13" else [byte]) for byte in body)
    return b"\x7e" + b"".join(stuffed) + b"\x7e"


def winsen(text):
    body = bytes.fromhex(text)
    return b"\xff" + body + bytes([-sum(body) % 256])


def modbus(text):
    body, crc = bytes.fromhex(text), 0xFFFF
    for byte in body:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return body + crc.to_bytes(2, "little")


MASS_WORDS = (21, 332, 443, 14, 275, 386)  # At CF=1, and then atmospheric.
MASSES = {PM1: 14, PM25: 275, PM10: 386}
FACTORY = {"pm1_cf1 (ug/m3)": 21, "pm25_cf1 (ug/m3)": 332, "pm10_cf1 (ug/m3)": 443}
OVER = {
    f"particles_over_{size}um (/dL)": n
    for size, n in {0.3: 9000, 0.5: 800, 1: 70, 2.5: 6, 5: 5, 10: 4}.items()
}
UP_TO = {f"particles_to_{size}um (/cm3)": n for size, n in {0.5: 61, 1: 72, 2.5: 83, 4: 94, 10: 105}.items()}
# As floats, these four hold the four bytes that SHDLC must stuff.
SENSIRION = {PM1: 9.0625, PM25: 9.1875, "pm4 (ug/m3)": 15.8125, PM10: 15.875} | UP_TO
WHOLE = {PM1: 3, PM25: 17, "pm4 (ug/m3)": 19, PM10: 300} | UP_TO
EXTRAS, SIZE = {"extras": True}, "particle_size (um)"
METER = {
    "registers": [
        {"quantity": "temperature", "address": 9, "function": 4, "register": 258, "type": "s16", "scale": 0.1}
    ]
}
REQUESTS = {"modbus": "09 04 0102 0001", "modbus-noise": "01 03 0000 0001", "modbus-light": "01 03 0007 0002"}

# Driver, options, bytes, and the values of all their samples.
WITH_A_CHECKSUM = [
    ("pms3003", {}, plantower(*MASS_WORDS, 7, 8, 9), MASSES),
    ("pms5003", {}, plantower(*MASS_WORDS, *OVER.values(), 0x1200), MASSES),
    ("pms5003", EXTRAS, plantower(*MASS_WORDS, *OVER.values(), 0x1200), MASSES | FACTORY | OVER),
    ("pms5003t", {}, plantower(*MASS_WORDS, 9000, 800, 70, 6, -84, 637, 0x1200), MASSES | {C: -8.4, RH: 63.7}),
    ("pms5003st", {}, plantower(*MASS_WORDS, *OVER.values(), 23, 191, 418, 0, 0x1200),
     MASSES | {"formaldehyde (ug/m3)": 23, C: 19.1, RH: 41.8}),
    ("sds011", {}, nova("c0 2d01 0a03 5e21"), {PM25: 30.1, PM10: 77.8}),
    ("sps30", {}, shdlc(3, struct.pack(">10f", *SENSIRION.values(), 0.625)), {PM1: 9.0625, PM25: 9.1875, PM10: 15.875}),
    ("sps30", EXTRAS, shdlc(3, struct.pack(">10f", *SENSIRION.values(), 0.625)), SENSIRION | {SIZE: 0.625}),
    ("sps30", EXTRAS, shdlc(3, struct.pack(">10H", *WHOLE.values(), 625)), WHOLE | {SIZE: 0.625}),
    ("ze07-co", {}, winsen("04 03 01 0111 1388"), {"co (ppm)": 27.3}),
    ("ze07-co", {}, winsen("86 0107 0000 0000"), {"co (ppm)": 26.3}),
    ("zphs01b", {}, winsen("86 000b 0016 0121 0262 02 01c7 003a 0018 000d 0007 000c 0000"),
     {PM1: 11, PM25: 22, PM10: 289, "co2 (ppm)": 610, "voc_grade": 2, C: -4.5, RH: 58,
      "formaldehyde (ug/m3)": 24, "co (ppm)": 1.3, "o3 (ppm)": 0.07, "no2 (ppm)": 0.12}),
    ("modbus", METER, modbus("09 04 02 ffb5"), {C: -7.5}),
    ("modbus-noise", {}, modbus("01 03 02 0247"), {NOISE: 58.3}),
    ("modbus-light", {}, modbus("01 03 04 0001 1171"), {LIGHT: 70_001}),
]  # fmt: skip
AS_TEXT = [
    ("json", {}, b'{"pm25": 6.5, "temperature": -2, "no2 (ppb)": 18}\r\n', {PM25: 6.5, C: -2, "no2 (ppb)": 18}),
    ("dgs", {"gas": "no2"}, b"010203040506, -7, 18, 52, 31000, 26000, 29000, 02, 03, 04, 05\r\n",
     {"no2 (ppb)": -7, C: 18, RH: 52}),
    ("dgs", {}, b"Gas= CO\r\n010203040506, 640, -3, 71, 31000, 26000, 29000, 00, 05, 00, 00\r\n",
     {"co (ppb)": 640, C: -3, RH: 71}),
    ("dgs2", {"gas": "o3"}, b"010203040506, 33, 1875, 5225, 31000, 26000, 29000 \r\n",
     {"o3 (ppb)": 33, C: 18.75, RH: 52.25}),
    ("sck11", {},
     b"Temperature: 24576 C RAW\r\nHumidity: 16384 % RAW\r\nLight: 310.5 lx\r\nBattery: 77.0 %\r\n"
     b"Solar Panel: 4100 mV\r\nCarbon Monxide: 180.25 kOhm\r\nNitrogen Dioxide: 12.50 kOhm\r\nNoise: 820 mV\r\n"
     b"Wifi Spots: 3\r\nUTC: 2021-05-06 07:08:09\r\n",
     {C: 12.895, RH: 38.25, LIGHT: 310.5, "battery (%)": 77, "solar_panel (mV)": 4100,
      "co_raw (kΩ)": 180.25, "no2_raw (kΩ)": 12.5, NOISE: 75}),
    ("sck2", {}, b"SCK > read Noise dBA\r\nNoise dBA: 47.25 dBA\r\nSCK > Light: 88 Lux\r\nSCK > ",
     {NOISE: 47.25, LIGHT: 88}),
    ("sck2", {"mode": "listen"},
     b"-----------\r\n2024-05-06T07:08:09Z\r\nTemperature: -1.25 C\r\nHumidity: 81.50 %\r\nBattery: -1 %\r\n"
     b"Publish interval (s): 180\r\nLPS33 Barometric pressure: 99.75 kPa\r\nSEN5X PM 2.5: 7.30 ug/m3\r\n",
     {C: -1.25, RH: 81.5, "pressure (kPa)": 99.75, PM25: 7.3}),
    # Firmware up to 0.9.7, and then from 0.9.8.
    ("sck2", {"mode": "monitor"}, b"Time\tMiliseconds\tHumidity\tPM 2.5\tPM 10.0\r\n0\t95\t44.50\tnone\t16\r\n",
     {RH: 44.5, PM10: 16}),
    ("sck2", {"mode": "monitor"},
     b"Time\tMiliseconds\tPMS PM 1.0\tLight\r\n2024-05-06T07:08:09Z\t95\t\t5\t640\r\n", {PM1: 5, LIGHT: 640}),
]  # fmt: skip
FRAMES = WITH_A_CHECKSUM + AS_TEXT


def events(driver, options, *chunks):
    kind = load_driver(driver)
    board = kind(options | ({"warm_up_s": 0} if "warm_up_s" in kind.option_names else {}))
    if driver in REQUESTS:
        assert board.tick(0) + board.tick(1) == [Send(modbus(REQUESTS[driver]))]
    return [event for chunk in chunks for event in board.feed(chunk)]


def each(cases):
    return pytest.mark.parametrize(
        ("driver", "options", "data", "values"), cases, ids=[case[0] for case in cases]
    )


def test_no_driver_lacks_a_frame():
    assert {driver for driver, *_ in FRAMES} == set(driver_names()) - {"iio"}


@each(FRAMES)
def test_a_frame_gives_its_values_however_it_is_cut(driver, options, data, values):
    whole = events(driver, options, data)
    assert {type(event) for event in whole} == {Sample}
    assert {str(label): value for sample in whole for label, value in sample.values.items()} == pytest.approx(
        values
    )
    for cut in range(len(data)):
        assert events(driver, options, data[:cut], data[cut:]) == whole
    assert events(driver, options, *(bytes([byte]) for byte in data)) == whole


@each(WITH_A_CHECKSUM)
def test_one_wrong_bit_anywhere_gives_no_sample(driver, options, data, values):
    for at in range(len(data)):
        spoiled = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
        found = events(driver, options, spoiled)
        assert not [event for event in found if isinstance(event, Sample)], at


@pytest.mark.parametrize(
    ("driver", "data"),
    [
        ("pms5003", plantower(-0x1F00)),  # E1 00.
        ("sds011", nova("c5 06010100 5e21")),
        ("sps30", shdlc(0, state=0x43)),
        ("sps30", shdlc(3)),
        ("ze07-co", winsen("78 01 0000000000")),
    ],
)
def test_an_acknowledgement_is_neither_a_sample_nor_a_fault(driver, data):
    assert events(driver, {}, data) == []


@pytest.mark.parametrize(
    ("driver", "data", "reason"),
    [
        ("sds011", nova("cf 2d01 0a03 5e21"), "SDS198"),
        ("sps30", shdlc(3, bytes(16)), "not an SPS30"),
        ("dgs2", b"010203040506, 33, 18, 52, 2100000, 26000, 29000\r\n", "another maker's"),
        ("modbus-noise", modbus("01 83 02"), "exception 2"),
        ("sck2", b"ERROR reading Light sensor!!!\r\n", "cannot read Light"),
    ],
)
def test_a_refusal_or_a_look_alike_is_a_fault_that_says_so(driver, data, reason):
    (fault,) = events(driver, {}, data)
    assert isinstance(fault, Fault)
    assert reason in fault.reason
