"""Each publisher's layout, with its headings and habits around made-up stations and values."""

import csv
import io
from typing import NamedTuple

import numpy as np
import pytest

from airquilt.formats.publishers import READERS
from airquilt.formats.readings import read_readings

HOUR, DAY = 3600, 86400
PM1, PM25, PM10, NO2 = (f"{name} (ug/m3)" for name in ("pm1", "pm25", "pm10", "no2"))
C, F, RH, KPA = "temperature (°C)", "temperature (°F)", "humidity (%)", "pressure (kPa)"


class Export(NamedTuple):
    kind: str
    text: str
    station: str
    starts: tuple[str, str]  # In UTC.
    period_s: int
    values: dict  # By channel and label, one for each start; None where there must be none.
    position: tuple[float, float] | None = None
    file: str = "quay.csv"


EXPORTS = {
    "smart citizen card": Export(
        "a Smart Citizen SD card",
        "TIME,NOISE_A,BATT,MPL_PRESS,TEMP,PMS_PM_25,LIGHT\r\nISO 8601,dBA,%,kPa,C,ug/m3,lux\r\n"
        "Time,Noise dBA,Battery,MPL Barometric pressure,Temperature,PMS PM 2.5,Light\r\n,53,10,58,55,87,14\r\n"
        "2024-05-06T07:00:00Z,51.25,-1,99.5,11.5,null,700\r\n2024-05-06T07:01:00Z,52.75,80,99.6,none,8,710\r\n",
        "quay", ("2024-05-06T07:00", "2024-05-06T07:01"), 60,
        {"file": {"noise (dBA)": (51.25, 52.75), "battery (%)": (None, 80), KPA: (99.5, 99.6), C: (11.5, None),
                  PM25: (None, 8), "light (lx)": (700, 710)}},
    ),
    "smart citizen platform": Export(
        "a Smart Citizen export",
        "timestamp,PM 2.5 in ug/m3 (PMS5003),air temperature in ºC (SHT31),barometric pressure in K Pa (MPL3115A2),"
        "no2 in kOhm (MiCS-4514)\n2024-05-06 07:00:00 UTC,,11.5,99.5,14.5\n2024-05-06 07:01:00 UTC,8,11.75,99.6,15\n",
        "quay", ("2024-05-06T07:00", "2024-05-06T07:01"), 60,
        {"file": {PM25: (None, 8), C: (11.5, 11.75), KPA: (99.5, 99.6), "no2_raw (kΩ)": (14.5, 15)}},
    ),
    "sensor.community particles": Export(
        "a sensor.community archive",
        "sensor_id;sensor_type;location;lat;lon;timestamp;P1;durP1;ratioP1;P2;durP2;ratioP2\n"
        "71;SDS011;36;48.5;9.25;2024-05-06T07:00:00;21.40;;;9.10;;\n"
        "71;SDS011;36;48.5;9.25;2024-05-06T07:02:30;19.90;;;8.70;;\n",
        "36", ("2024-05-06T07:00", "2024-05-06T07:02:30"), 150,
        {"SDS011 71": {PM10: (21.4, 19.9), PM25: (9.1, 8.7)}}, (48.5, 9.25),
    ),
    "sensor.community weather": Export(
        "a sensor.community archive",
        "sensor_id;sensor_type;location;lat;lon;timestamp;pressure;temperature;humidity\n"
        "72;BME280;36;48.5;9.25;2024-05-06T07:00:00;97250.50;-1.20;88.00\n"
        "72;BME280;36;48.5;9.25;2024-05-06T07:02:30;97248.25;-1.10;87.50\n",
        "36", ("2024-05-06T07:00", "2024-05-06T07:02:30"), 150,
        {"BME280 72": {"pressure (Pa)": (97250.5, 97248.25), C: (-1.2, -1.1), RH: (88, 87.5)}}, (48.5, 9.25),
    ),
    "purpleair download": Export(
        "a PurpleAir export",
        "time_stamp,temperature,pm2.5_atm_a,pm2.5_atm_b,pm10.0_cf_1,humidity\n"
        "2024-05-06T07:00:00Z,41,6.5,7.5,12.25,55\n2024-05-06T07:10:00Z,42,6.25,,13,54\n",
        "4321", ("2024-05-06T07:00", "2024-05-06T07:10"), 600,
        {"file": {F: (41, 42), RH: (55, 54)}, "atm a": {PM25: (6.5, 6.25)}, "atm b": {PM25: (7.5, None)},
         "cf1": {PM10: (12.25, 13)}},
        file="4321 2024-05-06 2024-05-07 10-Minute Average.csv",
    ),
    "purpleair thingspeak": Export(
        "a PurpleAir export",
        "created_at,entry_id,PM1.0_CF1_ug/m3,UptimeMinutes,Temperature_F,Humidity_%,PM2.5_ATM_ug/m3,\n"
        "2021-05-06 07:00:00 UTC,1,3.25,60.00,41.00,55.00,6.50\n"
        "2021-05-06 07:02:00 UTC,2,3.50,62.00,42.00,54.00,6.75\n",
        "Quay", ("2021-05-06T07:00", "2021-05-06T07:02"), 120,
        {"file": {F: (41, 42), RH: (55, 54)}, "cf1": {PM1: (3.25, 3.5)}, "atm": {PM25: (6.5, 6.75)}}, (44.5, -123.25),
        file="Quay (outside) (44.5 -123.25) Primary Real Time 05_06_2021 05_07_2021.csv",
    ),
    "purpleair card": Export(
        "a PurpleAir export",
        "UTCDateTime,mac_address,firmware_ver,current_temp_f,current_humidity,pressure,pm2_5_cf_1_b,pm2_5_atm\n"
        "2024/05/06T07:00:00z,2:4:6,7.02,41,55,1003.5,9.5,6.5\n2024/05/06T07:02:00z,2:4:6,7.02,42,54,1003.25,9.75,6\n",
        "2:4:6", ("2024-05-06T07:00", "2024-05-06T07:02"), 120,
        {"file": {F: (41, 42), RH: (55, 54), "pressure (hPa)": (1003.5, 1003.25)}, "cf1 b": {PM25: (9.5, 9.75)},
         "atm": {PM25: (6.5, 6)}},
    ),
    "epa daily": Export(
        "a US EPA export",
        "Date,Site ID,POC,Daily Mean PM2.5 Concentration,Units,Daily AQI Value,Local Site Name,AQS Parameter Code,"
        "Site Latitude,Site Longitude\n05/06/2024,419990001,4,7.2,ug/m3 LC,40,Quay,88502,44.5,-123.25\n"
        "05/07/2024,419990001,4,10.4,ug/m3 LC,53,Quay,88502,44.5,-123.25\n",
        "Quay", ("2024-05-06T08:00", "2024-05-07T08:00"), DAY, {"poc 4 88502": {PM25: (7.2, 10.4)}}, (44.5, -123.25),
    ),
    "epa daily, older": Export(
        "a US EPA export",
        "Date,Site ID,POC,Daily Mean PM10 Concentration,UNITS,DAILY_AQI_VALUE,Site Name,AQS_PARAMETER_CODE,"
        "SITE_LATITUDE,SITE_LONGITUDE\n05/06/2019,419990001,1,27,ug/m3 SC,25,Quay,81102,44.5,-123.25\n"
        "05/07/2019,419990001,1,54,ug/m3 SC,50,Quay,81102,44.5,-123.25\n",
        "Quay", ("2019-05-06T08:00", "2019-05-07T08:00"), DAY, {"poc 1": {PM10: (27, 54)}}, (44.5, -123.25),
    ),
    "epa daily in bulk": Export(
        "a US EPA export",
        "State Code,County Code,Site Num,Parameter Code,POC,Latitude,Longitude,Sample Duration,Date Local,"
        "Units of Measure,Event Type,Arithmetic Mean,1st Max Value,Local Site Name\n"
        + "".join(
            f"41,999,0001,42101,1,44.5,-123.25,8-HR RUN AVG END HOUR,2024-05-0{day},Parts per million,{rest},0.9,Quay\n"
            for day, rest in ((6, "None,0.35"), (7, "Excluded,0.25"), (7, "Included,0.65"))
        ),
        "Quay", ("2024-05-06T08:00", "2024-05-07T08:00"), DAY,
        {"poc 1 8-hr run avg end hour": {"co (ppm)": (0.35, 0.65)}}, (44.5, -123.25),
    ),
    "epa hourly in bulk": Export(
        "a US EPA export",
        "State Code,County Code,Site Num,Parameter Code,POC,Date Local,Time Local,Date GMT,Time GMT,"
        "Sample Measurement,Units of Measure,MDL\n"
        "6,99,1,42602,2,2024-05-05,23:00,2024-05-06,07:00,14.5,Parts per billion,0.1\n"
        "6,99,1,42602,2,2024-05-06,00:00,2024-05-06,08:00,-0.5,Parts per billion,0.1\n",
        "060990001", ("2024-05-06T07:00", "2024-05-06T08:00"), HOUR, {"poc 2": {"no2 (ppb)": (14.5, -0.5)}},
    ),
    "epa aqs, newest first": Export(
        "a US EPA export",
        "state_code,county_code,site_number,parameter_code,poc,date_local,time_local,date_gmt,time_gmt,"
        "sample_measurement,units_of_measure,sample_duration\n"
        "41,999,0001,88101,1,2024-05-06,00:00,2024-05-06,08:00,,Micrograms/cubic meter (LC),1 HOUR\n"
        "41,999,0001,88101,1,2024-05-05,23:00,2024-05-06,07:00,11.0,Micrograms/cubic meter (LC),1 HOUR\n",
        "419990001", ("2024-05-06T07:00", "2024-05-06T08:00"), HOUR, {"poc 1": {PM25: (11, None)}},
    ),
    "airnow-tech": Export(
        "a US EPA export",
        "Site,Site AQS,Param,Param AQS,POC,Duration,Date (UTC),Time (UTC),Date (LST),Time (LST),Offset (LST),Value,"
        "Unit,QC Code\nQuay,419990001,SO2,42401,1,1 Hr,5/6/2024,7:00,5/5/2024,23:00,-08:00,4,PPB,0\n"
        "Quay,419990001,SO2,42401,1,1 Hr,5/6/2024,8:00,5/6/2024,0:00,-08:00,400,PPB,7\n",
        "Quay", ("2024-05-06T07:00", "2024-05-06T08:00"), HOUR, {"poc 1": {"so2 (ppb)": (4, None)}},
    ),
    "openaq": Export(
        "an OpenAQ export",
        "location_id,location_name,parameter,value,unit,datetimeUtc,datetimeLocal,latitude,longitude,isMonitor\n"
        + "".join(
            f"12,Quay,{what},2024-05-06T0{hour}:00:00Z,2024-05-06T1{hour - 4}:00:00+06:00,23.5,90.25,\n"
            for hour, what in ((7, "pm25,61.5,µg/m³"), (8, "pm25,-999,µg/m³"), (7, "temperature,31,c"),
                               (8, "temperature,32,c"))
        ),
        "Quay", ("2024-05-06T07:00", "2024-05-06T08:00"), HOUR, {"file": {PM25: (61.5, None), C: (31, 32)}},
        (23.5, 90.25),
    ),
    "openaq, older": Export(
        "an OpenAQ export",
        "location,city,utc,local,parameter,value,unit,latitude,longitude,attribution\n"
        + "".join(
            f"Quay,Port,2019-05-06T0{hour}:00:00.000Z,2019-05-06T0{hour + 1}:00:00+01:00,no2,{value},µg/m³,53.5,-1.25,"
            '"[{""name"":""Port, Town of""}]"\n'
            for hour, value in ((7, 38), (8, 44))
        ),
        "Quay", ("2019-05-06T07:00", "2019-05-06T08:00"), HOUR, {"file": {NO2: (38, 44)}}, (53.5, -1.25),
    ),
    "uk-air": Export(
        "a UK-AIR export",
        "Hourly data from UK-AIR\nAll Data GMT hour ending\nSite Name,,Quay,\nLatitude,,53.5,,\nLongitude,,-1.25,,\n"
        "Date,Time,Ozone,Status\n2024-05-06,23:00:00,58.5,V ugm-3\n2024-05-06,24:00:00,55.25,V ugm-3\n,,,\nEnd\n",
        "Quay", ("2024-05-06T22:00", "2024-05-06T23:00"), HOUR, {"file": {"o3 (ug/m3)": (58.5, 55.25)}}, (53.5, -1.25),
    ),
    "uk-air without its titles": Export(
        "a UK-AIR export",
        "Date,Time,Nitrogen oxides as nitrogen dioxide,Status,PM10 particulate matter (Hourly measured),Status,"
        "Modelled Temperature,Status\n06/05/2024,01:00:00,71.5,P ugm-3,No data,,8.5,N degC\n"
        "06/05/2024,02:00:00,64.25,P ugm-3,17.5,P ugm-3 (FIDAS),8.25,N degC\n",
        "quay", ("2024-05-06T00:00", "2024-05-06T01:00"), HOUR,
        {"file": {"nox (ug/m3)": (71.5, 64.25), PM10: (None, 17.5)}, "modelled": {C: (8.5, 8.25)}},
    ),
    "airgradient, newest first": Export(
        "an AirGradient export",
        "Location ID,Location Name,Location Type,Local Date/Time,UTC Date/Time,# of aggregated records,"
        "PM2.5 (μg/m³) raw,PM2.5 (μg/m³) corrected,Humidity (%) raw,NOX index,PM10 (μg/m³)\n"
        '12,"Quay, east",Outdoor,2024-05-06 10:00:00,2024-05-06T08:00:00.000Z,60,14.5,9.25,48,3,18\n'
        '12,"Quay, east",Outdoor,2024-05-06 09:00:00,2024-05-06T07:00:00.000Z,58,12.5,8.5,51,4,16\n',
        "Quay, east", ("2024-05-06T07:00", "2024-05-06T08:00"), HOUR,
        {"file": {PM25: (12.5, 14.5), RH: (51, 48), "nox_index": (4, 3), PM10: (16, 18)},
         "file corrected": {PM25: (8.5, 9.25)}},
    ),
    "uci": Export(
        "the UCI Air Quality set",
        "Date;Time;CO(GT);PT08.S1(CO);NOx(GT);NO2(GT);T;RH;;\n06/05/2004;08.00.00;1,7;1111;95;-200;17,5;61,5;;\n"
        "06/05/2004;09.00.00;-200;1222;88;72;19,0;55,5;;\n;;;;;;;;;\n",
        "quay", ("2004-05-06T07:00", "2004-05-06T08:00"), HOUR,
        {"file": {"co (mg/m3)": (1.7, None), "co_raw": (1111, 1222), "nox (ppb)": (95, 88), NO2: (None, 72),
                  C: (17.5, 19), RH: (61.5, 55.5)}},
    ),
}  # fmt: skip


def check(export, text, folder):
    (path := folder / export.file).write_text(text, encoding="utf-8", newline="")
    chunks = list(read_readings(path, notes=(notes := [])))
    assert f"read as {export.kind}" in notes[0]
    assert {chunk.station for chunk in chunks} == {export.station}
    assert {period_ms for chunk in chunks for period_ms in chunk.period_ms} == {1000 * export.period_s}
    if export.position:
        assert {chunk.place[:2] for chunk in chunks} == {export.position}
    assert {
        (chunk.channel, str(label), start_ms): value
        for chunk in chunks
        for start_ms, row in zip(chunk.start_ms.tolist(), chunk.values.tolist(), strict=True)
        for label, value in zip(chunk.labels, row, strict=True)
        if not np.isnan(value)
    } == {
        (channel, label, int(np.datetime64(start, "ms").astype(int))): value
        for channel, series in export.values.items()
        for label, pair in series.items()
        for start, value in zip(export.starts, pair, strict=True)
        if value is not None
    }


def test_no_publisher_lacks_an_export():
    assert {export.kind for export in EXPORTS.values()} == set(READERS)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_its_values_and_no_others(tmp_path, name):
    check(EXPORTS[name], EXPORTS[name].text, tmp_path)


@pytest.mark.parametrize(
    "name", ["smart citizen card", "purpleair download", "airnow-tech", "openaq", "airgradient, newest first"]
)
def test_the_order_of_columns_does_not_matter(tmp_path, name):
    csv.writer(text := io.StringIO()).writerows(
        row[::-1] for row in csv.reader(EXPORTS[name].text.splitlines())
    )
    check(EXPORTS[name], text.getvalue(), tmp_path)
