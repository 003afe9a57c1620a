import csv
from datetime import datetime, time

import numpy as np
import openpyxl
import pytest

from airquilt import read_cube
from airquilt.formats.readings import read_readings
from airquilt.formats.sites import read_sites
from airquilt_agent.protocol.errors import InputError

HOUR, DAY = 3600, 86400
PM1, PM25, PM10, NO2 = (f"{name} (ug/m3)" for name in ("pm1", "pm25", "pm10", "no2"))
C, F, RH = "temperature (°C)", "temperature (°F)", "humidity (%)"
KIT = {
    C: 26.92,
    RH: 61.17,
    "light (lx)": 5,
    "noise (dBA)": 43.34,
    "pressure (kPa)": 101.53,
    "battery (%)": None,
}
UCI = {"co (mg/m3)": 2.6, NO2: 113, "nox (ppb)": 166, C: 13.6, RH: 48.9, "co_raw": 1360}
# File, station, channel, start in UTC, period, and values; None where there must be none.
FIRST_ROWS = [
    ("smartcitizen-sd", None, "file", "2020-09-02T15:35:19", 30, KIT | {PM25: None}),
    ("smartcitizen-export-CONSTRUCTED", None, "file", "2020-09-02T15:35:19", 30, KIT),
    ("smartcitizen-sd-b", None, "file", "2018-12-06T00:00:26", 60, {C: 21.85, RH: 52.76, "light (lx)": 0}),
    ("sensor-community", "500", "SDS011 1001", "2019-03-04T00:01:52", 149, {PM10: 5.47, PM25: 0.83, PM1: None}),
    ("sensor-community-b", "500", "DHT22 1002", "2017-08-31T00:00:05", 148, {C: 17.5, RH: 68.2}),
    ("purpleair", None, "file", "2023-06-17T03:40:00", 600, {F: 69.5, RH: 76.5}),
    ("purpleair", None, "cf1", "2023-06-17T03:40:00", 600, {PM25: 38.695, PM10: 40.0765}),
    ("purpleair-b", None, "cf1", "2020-03-04T00:01:07", 120, {PM1: 9.43, PM25: 12.51, PM10: 12.87}),
    ("purpleair-b", None, "atm", "2020-03-04T00:01:07", 120, {PM25: 12.51}),
    ("purpleair-b", None, "file", "2020-03-04T00:01:07", 120, {F: 83, RH: 45}),
    ("openaq", "Bogor Selatan", "file", "2025-08-29T07:00:00", HOUR, {PM1: 10.914167, C: 30.669278}),
    ("openaq-b", "Cardiff Centre", "file", "2017-12-31T23:00:00", HOUR, {PM25: 6, "o3 (ug/m3)": 69}),
    ("epa-airdata-daily", "Freeport South Avenue I", "poc 5 88502", "2023-01-06T06:00:00", DAY, {PM25: 3.2}),
    ("epa-airdata-daily-b", "Anoka County Airport", "poc 1", "2022-01-02T06:00:00", DAY, {PM25: 13.5}),
    ("epa-airdata-daily-bulk", "North Birmingham", "poc 2 8-hr run avg end hour",
     "2021-01-01T06:00:00", DAY, {"co (ppm)": 0.126316}),
    ("epa-aqs-hourly", "Triple Oak", "poc 3", "2019-08-29T21:00:00", HOUR, {PM25: 6}),
    ("epa-airnowtech-hourly", "Burdens Creek", "poc 1", "2019-08-01T05:00:00", HOUR, {"no2 (ppb)": 3}),
    ("epa-airdata-hourly-CONSTRUCTED", "371830021", "poc 3", "2019-08-01T05:00:00", HOUR, {PM25: 9}),
    ("uci-airquality", None, "file", "2004-03-10T17:00:00", HOUR, UCI),
    ("uci-airquality-b", None, "file", "2004-03-10T17:00:00", HOUR, UCI),
    ("uci-airquality", None, "file", "2004-03-11T02:00:00", HOUR, {"co (mg/m3)": 0.6, NO2: None}),
    ("airgradient", "Ecole Notre Dame des Victoires, Diourbel", "file", "2025-08-08T00:00:00", DAY,
     {PM25: 9.3, C: 32.4, "co2 (ppm)": 399, "nox_index": 2}),
    ("airgradient-b", "Station de référence, Pikine", "file corrected", "2025-07-11T00:00:00", DAY, {C: 24.6, RH: 84}),
    ("uk-air", "Dundee Mains Loan", "file", "2024-01-01T00:00:00", HOUR, {NO2: 15.90871}),
    ("uk-air", "Dundee Mains Loan", "file", "2024-01-07T23:00:00", HOUR, {NO2: 12.25767}),
    ("uk-air-b", None, "file", "2020-01-01T00:00:00", HOUR, {NO2: 69.24236, PM10: 19.575, PM25: 16.156}),
    ("uk-air-b", None, "modelled", "2020-01-01T00:00:00", HOUR, {C: 3.1}),
]  # fmt: skip


def cells(path, **options):
    return {
        (
            chunk.station,
            chunk.channel,
            str(np.datetime64(start // 1000, "s")),
            period // 1000,
            str(label),
        ): value
        for chunk in read_readings(path, **options)
        for start, period, row in zip(
            chunk.start_ms.tolist(), chunk.period_ms.tolist(), chunk.values, strict=True
        )
        for label, value in zip(chunk.labels, row, strict=True)
        if not np.isnan(value)
    }


@pytest.fixture
def write(tmp_path):
    def written(text, name="air.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return written


@pytest.mark.parametrize(("name", "station", "channel", "start", "period", "values"), FIRST_ROWS)
def test_first_rows(shared, name, station, channel, start, period, values):
    found = cells(shared / f"data/files/{name}.csv")
    assert {
        label: found.get((station or name, channel, start, period, label)) for label in values
    } == pytest.approx(values)


@pytest.mark.parametrize("name", ["openaq", "purpleair", "airgradient", "epa-aqs-hourly", "smartcitizen-sd"])
def test_the_order_of_columns_does_not_matter(shared, tmp_path, name):
    path = shared / f"data/files/{name}.csv"
    with path.open() as source, (tmp_path / path.name).open("w") as copy:
        csv.writer(copy).writerows(row[::-1] for row in csv.reader(source))
    assert cells(tmp_path / path.name) == cells(path)


def test_a_cube_takes_its_sites_from_the_file(shared):
    cube = read_cube(shared / "data/files/uk-air.csv", station="Dundee")
    sites = cube.sites
    assert (sites.ids, sites.lat[0], sites.lon[0], sites.reference[0]) == (
        ["Dundee"],
        56.475434,
        -2.959861,
        True,
    )
    assert (len(cube.times), cube.values[0, 0, 0]) == (168, 15.90871)


def test_purpleair_counters_are_channels_and_their_mean_makes_the_cube(write):
    path = write(
        "UTCDateTime,mac_address,current_temp_f,pm2_5_cf_1,pm2_5_atm_b,pm2_5_atm,p_0_3_um\n"
        "2020/03/20T17:18:02z,aa:bb,50,60,44,42,900\n2020/03/20T18:18:02z,aa:bb,50,60,45,,900\n"
    )
    found = cells(path)
    assert [found["aa:bb", name, "2020-03-20T17:18:02", HOUR, PM25] for name in ("atm", "atm b", "cf1")] == [
        42,
        44,
        60,
    ]
    cube = read_cube(path)
    assert cube.values[:, cube.quantities.index("pm25"), 0].tolist() == [43, 45]
    assert cube.values[0, cube.quantities.index("temperature"), 0] == pytest.approx(10)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_what_may_be_fahrenheit_is_not_guessed(write, end):
    path = write("time_stamp,temperature\n1700000000,50\n1700000600,51\n".replace("\n", end))
    with pytest.raises(InputError, match="`units` temperature="):
        cells(path, station="a")
    assert {key[4] for key in cells(path, station="a", units={"temperature": "F"})} == {F}


def test_a_card_named_by_its_date_needs_a_station(write):
    text = "TIME,TEMP\nISO 8601,C\nTime,Temperature\n,55\n2020-01-01T00:00:00Z,1\n2020-01-01T00:01:00Z,2\n"
    path = write(text + text, "20-01-01.CSV")
    with pytest.raises(InputError, match="`station`"):
        cells(path)
    assert list(cells(path, station="kit").values()) == [1, 2]


def test_uk_air_with_two_sites_and_units_apart(write):
    path = write(
        "All Data GMT hour ending\nSite Name,,North,,,South,,\nLatitude,,52.1,,,51.1,,\nLongitude,,-1.1,,,-1.2,,\n"
        "Date,time,Carbon monoxide,status,unit,PM<sub>2.5</sub> particulate matter (Hourly measured),status,unit\n"
        "01-02-2024,23:00,0.3,R,mgm-3,7,R,ugm-3 (FIDAS)\n01-02-2024,24:00,0.4,R,mgm-3,,,\n"
    )
    assert cells(path) == {
        ("North", "file", "2024-02-01T22:00:00", HOUR, "co (mg/m3)"): 0.3,
        ("North", "file", "2024-02-01T23:00:00", HOUR, "co (mg/m3)"): 0.4,
        ("South", "file", "2024-02-01T22:00:00", HOUR, PM25): 7,
    }
    assert [chunk.place[:2] for chunk in read_readings(path)] == [(52.1, -1.1), (51.1, -1.2)]


def test_epa_maxima_are_not_means_and_namesakes_stay_apart(write):
    path = write(
        "Date,Site ID,POC,Daily Max 8-hour Ozone Concentration,Units,Local Site Name,AQS Parameter Code\n"
        "01/02/2023,10010001,1,0.04,ppm,Airport,44201\n01/02/2023,10010002,1,0.05,ppm,Airport,44201\n"
    )
    assert cells(path, timezone="-05:00") == {
        ("Airport", "poc 1", "2023-01-02T05:00:00", DAY, "o3_max_8h (ppm)"): 0.04,
        ("Airport (010010002)", "poc 1", "2023-01-02T05:00:00", DAY, "o3_max_8h (ppm)"): 0.05,
    }


def test_airnow_in_local_time_without_its_invalid_hours(write):
    path = write(
        "Site,Site AQS,Param,POC,Duration,Date (LST),Time (LST),Offset (LST),Value,Unit,QC Code\n"
        + "".join(
            f"a,1,O3,1,1 Hr,8/1/2019,{hour}:00,-05:00,{rest}\n"
            for hour, rest in enumerate(["3,PPB,0", "-999,PPB,0", "70,PPB,8"])
        )
    )
    assert cells(path) == {("a", "poc 1", "2019-08-01T05:00:00", HOUR, "o3 (ppb)"): 3}


def test_codes_that_were_saved_with_a_decimal_point_keep_their_meaning(write):
    path = write(
        "Site AQS,Param AQS,POC,Duration,Date (UTC),Time (UTC),Value,Unit,QC Code\n"
        "10010001.0,44201.0,1.0,1 Hr,8/1/2019,0:00,3,PPB,\n10010001.0,44201.0,1.0,1 Hr,8/1/2019,1:00,70,PPB,8.0\n"
    )
    assert cells(path) == {("010010001", "poc 1", "2019-08-01T00:00:00", HOUR, "o3 (ppb)"): 3}


def test_a_long_table_keeps_each_quantity_at_its_own_pace(write):
    text = "Date,Site,Pollutant,Value,Units,Latitude,Longitude\n"
    text += "".join(f"2024-01-01 {hour:02}:00,a,NO₂,{hour},ppb,40.1,-3.2\n" for hour in range(24))
    text += "".join(f"2024-01-0{day} 00:00,a,PM2.5,{day},,40.1,-3.2\n" for day in (1, 2, 4))
    assert {key[3:] for key in cells(write(text), timezone="UTC")} == {(HOUR, "no2 (ppb)"), (DAY, PM25)}
    with pytest.raises(InputError, match=r"line 2.*wrong way round"):
        cells(write(text.replace("40.1", "116.4")), timezone="UTC")


def test_times_in_parts_and_winds_by_name(write):
    path = write("year,month,day,hour,Mean PM2.5 in µg/m³,wind direction\n2013,3,1,0,4,NNW\n2013,3,1,1,,N\n")
    assert cells(path, station="a", timezone="+08:00") == {
        ("a", "file", "2013-02-28T16:00:00", HOUR, PM25): 4,
        ("a", "file", "2013-02-28T16:00:00", HOUR, "wind_direction (degrees)"): 337.5,
        ("a", "file", "2013-02-28T17:00:00", HOUR, "wind_direction (degrees)"): 0,
    }


def test_a_workbook_reads_as_it_shows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["station", "lat", "lon"], ["007", 40.125, -3.5]):
        book.active.append(row)
    sheet, day = book.create_sheet("March"), datetime.fromisoformat("2024-03-01")
    for row in (
        ["date", "time", "station", "pm25", "humidity"],
        [day, time(1), 7, 1.125, 0.45],
        [day, time(2), 7, "2,5"],
    ):
        sheet.append(row)
    sheet["E2"].number_format = "0%"
    sheet["C2"].number_format = sheet["C3"].number_format = "000"
    book.save(path := tmp_path / "air.xlsx")
    notes = []
    assert cells(path, timezone="UTC", notes=notes) == {
        ("007", "file", "2024-03-01T01:00:00", HOUR, PM25): 1.125,
        ("007", "file", "2024-03-01T01:00:00", HOUR, RH): 45,
        ("007", "file", "2024-03-01T02:00:00", HOUR, PM25): 2.5,
    }
    assert "sheet 'Sheet': left out" in notes[0]
    assert read_sites(path).lat.tolist() == [40.125]
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="not a whole workbook"):
        cells(path)


@pytest.mark.parametrize(
    ("headings", "row", "labels"),
    [
        ("id,time,pm25,pm25_avg", "{n},{time},1,2", {PM25, "pm25_avg"}),
        ("time,Temp in,Temp out,pm25", "{time},20,5,1", {"Temp in", "Temp out", PM25}),
        ("time,temperature,unit,NO2,unit", "{time},70,F,3,ppb", {F, "no2 (ppb)"}),
        ("created_at,entry_id,PM2.5 ATM,Temperature", "{time},{n},3,20", {PM25, C}),
    ],
)
def test_own_tables_that_are_easily_misread(write, headings, row, labels):
    rows = "".join(row.format(n=n, time=f"2024-01-01T0{n}:00Z") + "\n" for n in range(3))
    assert {key[4] for key in cells(write(f"{headings}\n{rows}"), station="a")} == labels
