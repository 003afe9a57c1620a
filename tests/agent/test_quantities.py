import pytest
from hypothesis import given
from hypothesis import strategies as st

from airquilt_agent.protocol.quantities import (
    QUANTITIES,
    Label,
    LabelError,
    MissingUnit,
    conversion,
    parse_label,
    units_of,
)

SPELLINGS = {
    ("pm25", "ug/m3"): ["pm25", "PM2.5", "pm2_5", "PM 2,5", "pm2p5", "PM₂.₅ (μg m⁻³)", "pm2.5_ugm3"],
    ("pm1", "ug/m3"): ["pm1", "PM1.0", "PM₁.₀", "pm1_0_ugm3", "PM1.0 [ug/m^3]"],
    ("pm10", "ug/m3"): ["PM10", "pm_10", "PM10.0", "pm10_0"],
    ("no2", "ppb"): ["no2_ppb", "NO₂ [ppb]", "NO2, ppb", "no2-ppb", "Nitrogen dioxide / ppb"],
    ("co", "mg/m3"): ["CO mg/m3", "co_mg_m3", "co(mg/m³)"],
    ("temperature", "°C"): ["Temp", "Temp°C", "temperature (℃)", "air_temperature_degC"],
    ("temperature", "°F"): ["temp_f", "Temperature (ºF)", "Temp℉"],
    ("humidity", "%"): ["RH", "RH%", "Relative Humidity (%RH)"],
    ("noise", "dBA"): ["noise dB(A)", "Noise (dB(A))", "noise_dba"],
    ("wind_speed", "km/h"): ["wind_speed_kmh", "Wind Speed (km/h)"],
    ("co_raw", "kΩ"): ["co_raw (kΩ)", "CO raw [kΩ]"],
    ("co2", "ppm"): ["co2 (ppm)"],
}


@pytest.mark.parametrize(
    ("text", "label"), [(text, label) for label, texts in SPELLINGS.items() for text in texts]
)
def test_spellings(text, label):
    assert parse_label(text) == label


@pytest.mark.parametrize(
    "name", ["battery", "nox", "co2", "pm4", "pm0.1", "pm2.50x", "pm10_2", "temperature_cpu"]
)
def test_other_names_are_kept(name):
    assert parse_label(name) == (name, "")


def test_a_gas_has_no_default_unit():
    with pytest.raises(MissingUnit, match=r"no2 \(ppb\)"):
        parse_label("NO2")


@pytest.mark.parametrize("text", ["", "pm25 (ppb)", "co (kΩ)", "a\0b", "x" * 81])
def test_what_cannot_be_a_label(text):
    with pytest.raises(LabelError):
        parse_label(text)


def test_every_label_reads_back():
    labels = [Label(quantity, unit) for quantity in QUANTITIES for unit in units_of(quantity)]
    assert [parse_label(str(label)) for label in labels] == labels


@given(st.lists(st.sampled_from(["pm", "1", "0", "²", "co", "rh", "raw", "ppb", *"_ .()[]%/"])).map("".join))
def test_any_text_is_refused_or_reads_back_as_the_same_quantity(text):
    try:
        label = parse_label(text)
    except LabelError:
        return
    assert parse_label(str(label)).quantity == label.quantity


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [("temp_f", 212, 100), ("no2_ppb", 100, 188), ("co_ppm", 1, 1145), ("pressure (kPa)", 101.3, 1013)],
)
def test_conversions(text, value, expected):
    gain, offset = conversion(parse_label(text))
    assert value * gain + offset == pytest.approx(expected, rel=1e-3)
