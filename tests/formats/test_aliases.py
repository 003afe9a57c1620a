import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airquilt.formats.aliases import is_housekeeping, label_for, recognise
from airquilt.formats.plausibility import failed_reads, is_failed_read, likelier_unit
from airquilt_agent.protocol.quantities import LabelError, MissingUnit, parse_label

NAMES = {
    "pm25 (ug/m3)": ["pm02", "SDS_P2", "PM2,5", "Mean PM2.5 in µg/m³", "Partículas < 2.5 µm", "MP2.5",
                     "PM<sub>2.5</sub> particulate matter (Hourly measured)", "PM2.5 (micrograms per cubic meter)"],
    "pm10 (ug/m3)": ["SPS30_P1", "Feinstaub (PM₁₀)", "PM 10.0", "pył zawieszony PM10", "PM10 [ug.m-3] (SDS011)"],
    "pm1 (ug/m3)": ["PM1.0", "pm01", "pm1_0"],
    "no2 (ug/m3)": ["Stickstoffdioxid (NO₂) [µg/m³]", "二氧化氮 (μg/m3)", "Dióxido de Nitrógeno ug/m3"],
    "temperature (°C)": ["air_temp", "temperature_2m (°C)", "Temperature (˚C)", "T (°C)", "Température", "tempC"],
    "temperature (°F)": ["temp_f", "tempF"],
    "humidity (%)": ["rhum", "relative_humidity_2m (%)", "Wilgotność", "BME280_humidity", "습도"],
    "pressure (mmHg)": ["BP (mmHg)"],
    "noise (dBA)": ["LEQ dB -A", "DNMS_noise_LAeq", "LAeq [dB(A)]", "Sound level"],
    "wind_speed (km/h)": ["wind_speed_10m (km/h)"],
    "None": ["P1", "T", "Temp in", "pm25_24h", "PM2.5 AQI", "NOx Index", "particles 25um", "pm100", "dew_point_2m",
             "Volatile PM10 (Hourly measured)", "noise_LA_max", "pm25_raw", ""],
}  # fmt: skip


@pytest.mark.parametrize("label", NAMES)
def test_names(label):
    assert {name: str(label_for(name)) for name in NAMES[label]} == dict.fromkeys(NAMES[label], label)


def test_units_chips_and_counters():
    assert str(label_for("Ozon", "Parts per billion")) == "o3 (ppb)"
    assert [recognise(name).chip for name in ("SDS_P1", "BME280_pressure", "pm25")] == [
        "sds011",
        "bme280",
        "",
    ]
    assert [*map(is_housekeeping, ["Min_cycle", "raw_table_id", "humid"])] == [True, True, False]
    with pytest.raises(MissingUnit):
        label_for("Ozon")
    with pytest.raises(LabelError, match="cannot be in 'particles'"):
        label_for("PM1.0 (particles)")


@given(st.lists(st.sampled_from([*"()[]_ .%°T", "pm", "2", "5", "no2", "ppb", "sds", "Feinstaub", "in"])))
def test_any_name_gives_a_label_that_can_be_stored_or_a_message(parts):
    try:
        label = label_for("".join(parts))
    except LabelError:
        label = None
    assert label is None or parse_label(str(label)) == label


@pytest.mark.parametrize(
    ("label", "values", "averaged", "failed"),
    [
        ("humidity", [60, -1, 60], True, [1]),
        ("pm25", [2, -1, -1, 3], False, [1, 2]),
        ("pm25", [2, -1, -2, 30, -1, 30], False, [4]),
        ("pm25", [2, -1, 3], True, []),
        ("temperature", [1, 0, -1, 15, -1, 15], False, [4]),
        ("current", [15, -1, 15], False, []),
    ],
)
def test_minus_one_is_a_failed_read_unless_it_can_be_true(label, values, averaged, failed):
    found = failed_reads([parse_label(label)], np.array(values, float)[:, None], averaged=averaged)
    assert np.flatnonzero(found).tolist() == failed
    assert is_failed_read(parse_label(label), -1) == (label in ("pm25", "humidity"))


@pytest.mark.parametrize(
    ("label", "values", "unit"),
    [
        ("pressure", [100900, 100910], "Pa"),
        ("pressure", [101.2, 101.3], "kPa"),
        ("pressure", [1009, 1010, 0, -999], None),
        ("temperature", [288, 290], "K"),
        ("temperature", [85, 85], None),
        ("temperature", [68, 75, 79], "°F"),
        ("temperature", [41, 52, 58], None),
        ("pressure", [101325, 101325], "Pa"),
        ("o3_ppb", [0.031, 0.04], "ppm"),
        ("o3_ppb", [0.1, 0.4, 2], None),
        ("humidity", [1, 1, 0.9], None),
        ("humidity", [0.4, 0.55], "fraction"),
        ("no2_ppm", [18, 25], "ppb"),
        ("co_ugm3", [0.3, 0.4], "mg/m3"),
    ],
)
def test_numbers_that_belong_to_another_unit(label, values, unit):
    assert likelier_unit(parse_label(label), np.array(values, float)) == unit
