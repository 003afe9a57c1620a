"""Each publisher's layout, with its headings and habits around made-up stations and values."""

import csv
import io
from typing import NamedTuple

import numpy as np
import pytest

from airquilt.formats.layout import declared
from airquilt.formats.readings import read_readings

HOUR, DAY = 3600, 86400
PM1, PM25, PM10, NO2 = (f"{name} (ug/m3)" for name in ("pm1", "pm25", "pm10", "no2"))
C, F, RH, KPA = "temperature (°C)", "temperature (°F)", "humidity (%)", "pressure (kPa)"
HOURS = "2024-05-06T07:00", "2024-05-06T08:00"


class Export(NamedTuple):
    kind: str
    text: str
    station: str
    starts: tuple[str, str]  # In UTC.
    period_s: int
    values: dict  # By channel and label, one for each start; None where there must be none.
    position: tuple[float, float] | None = None
    file: str = "quay.csv"
    options: dict | None = None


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
        "a US EPA export of daily values",
        "Date,Site ID,POC,Daily Mean PM2.5 Concentration,Units,Daily AQI Value,Local Site Name,AQS Parameter Code,"
        "Site Latitude,Site Longitude\n05/06/2024,419990001,4,7.2,ug/m3 LC,40,Quay,88502,44.5,-123.25\n"
        "05/07/2024,419990001,4,10.4,ug/m3 LC,53,Quay,88502,44.5,-123.25\n",
        "Quay", ("2024-05-06T08:00", "2024-05-07T08:00"), DAY, {"poc 4 88502": {PM25: (7.2, 10.4)}}, (44.5, -123.25),
    ),
    "epa daily, older": Export(
        "a US EPA export of daily values",
        "Date,Site ID,POC,Daily Mean PM10 Concentration,UNITS,DAILY_AQI_VALUE,Site Name,AQS_PARAMETER_CODE,"
        "SITE_LATITUDE,SITE_LONGITUDE\n05/06/2019,419990001,1,27,ug/m3 SC,25,Quay,81102,44.5,-123.25\n"
        "05/07/2019,419990001,1,54,ug/m3 SC,50,Quay,81102,44.5,-123.25\n",
        "Quay", ("2019-05-06T08:00", "2019-05-07T08:00"), DAY, {"poc 1": {PM10: (27, 54)}}, (44.5, -123.25),
    ),
    "epa daily in bulk": Export(
        "a US EPA export of daily values",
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
        "Quay", ("2024-05-06T06:00", "2024-05-06T07:00"), HOUR, {"file": {PM25: (61.5, None), C: (31, 32)}},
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
        "Quay", ("2019-05-06T06:00", "2019-05-06T07:00"), HOUR, {"file": {NO2: (38, 44)}}, (53.5, -1.25),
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
    "purpleair, downloaded before October 2019": Export(
        "a PurpleAir export",
        "created_at,entry_id,PM1.0_CF_ATM_ug/m3,PM2.5_CF_ATM_ug/m3,UptimeMinutes,PM2.5_CF_1_ug/m3,\n"
        "2019-05-06 07:00:00 UTC,1,30,60,5,45\n2019-05-06 07:02:00 UTC,2,31,61,7,46\n",
        "Quay", ("2019-05-06T07:00", "2019-05-06T07:02"), 120,
        {"cf1 b": {PM1: (30, 31), PM25: (60, 61)}, "atm b": {PM25: (45, 46)}}, (44.5, -123.25),
        file="Quay B (undefined) (44.5 -123.25) Primary Real Time 05_06_2019 05_07_2019.csv",
    ),
    "purpleair secondary, downloaded before October 2019": Export(
        "a PurpleAir export",
        "created_at,entry_id,10.0um/dl,PM1.0_CF_1_ug/m3,PM10_CF_1_ug/m3,\n"
        "2019-05-06 07:00:00 UTC,1,,20,50\n2019-05-06 07:02:00 UTC,2,,21,51\n",
        "quay", ("2019-05-06T07:00", "2019-05-06T07:02"), 120, {"atm": {PM1: (20, 21), PM10: (50, 51)}},
    ),
    "purpleair, older card": Export(
        "a PurpleAir export",
        "UTCDateTime,mac_address,uptime,pm1_0_atm,pm2_5_atm,pm2_5_cf_1,pm2_5_atm_b\n"
        "2020/05/06T07:00:00z,2:4:6,9,30,60,45,62\n2020/05/06T07:02:00z,2:4:6,129,31,61,46,63\n",
        "2:4:6", ("2020-05-06T07:00", "2020-05-06T07:02"), 120,
        {"cf1": {PM1: (30, 31), PM25: (60, 61)}, "atm": {PM25: (45, 46)}, "cf1 b": {PM25: (62, 63)}},
    ),
    "airrohr": Export(
        "an airRohr log",
        "Time;P1;SDS_P1;SDS_P2;Temp;BME280_pressure;Samples\n1714978800000000000;900;21;9;4.5;99100;7\n"
        "1714978950000000000;910;22;8;4.25;99110;7\n",
        "esp8266-12", ("2024-05-06T07:00", "2024-05-06T07:02:30"), 150,
        {"SDS011": {PM10: (21, 22), PM25: (9, 8)}, "file": {C: (4.5, 4.25)},
         "BME280": {"pressure (Pa)": (99100, 99110)}},
        file="data-esp8266-12-2024-05-06.csv",
    ),
    "airnow": Export(
        "an AirNow file of hourly observations",

                "AQSID,SiteName,Status,Latitude,Longitude,GMTOffset,ValidDate,ValidTime,OZONE_AQI,OZONE_Measured,PM25,PM25_Unit,"
        "OZONE,OZONE_Unit\n419990001,Quay,Active,44.5,-123.25,-8,05/06/2024,07:00,30,1,6.5,UG/M3,33,PPB\n"
        "419990001,Quay,Active,44.5,-123.25,-8,05/06/2024,08:00,,1,7,UG/M3,,\n",
        "Quay", HOURS, HOUR, {"file": {PM25: (6.5, 7), "o3 (ppb)": (33, None)}}, (44.5, -123.25),
    ),
    "embassy": Export(
        "an AirNow file from a US embassy",
        "Site,Parameter,Date (LT),Year,Month,Day,Hour,NowCast Conc.,AQI,Raw Conc.,Conc. Unit,Duration,QC Name\n"
        "Quay,PM2.5 - Principal,2024-05-06 01:00 PM,2024,05,06,13,40,112,44,UG/M3,1 Hr,Valid\n"
        "Quay,PM2.5 - Principal,2024-05-06 02:00 PM,2024,05,06,14,41,115,985,UG/M3,1 Hr,Suspect\n",
        "Quay", HOURS, HOUR, {"file": {PM25: (44, None)}}, options={"timezone": "+06:00"},
    ),
    "eea, as its Parquet files are headed": Export(
        "an EEA download",
        "Samplingpoint,Pollutant,Start,End,Value,Unit,AggType,Validity,Verification,ResultTime\n"
        "ZZ/SPO-ZZ0042A_00008_100,8,2024-05-06 08:00:00,2024-05-06 09:00:00,17.5,ug.m-3,hour,2,1,2025-01-01 10:00:00\n"
        "ZZ/SPO-ZZ0042A_00008_100,8,2024-05-06 09:00:00,2024-05-06 10:00:00,0,ug.m-3,hour,-99,1,2025-01-01 10:00:00\n",
        "ZZ0042A", HOURS, HOUR, {"ZZ/SPO-ZZ0042A_00008_100": {NO2: (17.5, None)}},
    ),
    "china": Export(
        "a file of China's national network",
        "date,hour,type,8001A,8002A\n20240506,15,AQI,80,\n20240506,15,CO,0.7,\n20240506,15,O3_8h,90,\n"
        "20240506,16,CO,0.9,\n",
        "8001A", HOURS, HOUR, {"file": {"co (mg/m3)": (0.7, 0.9)}},
    ),
    "india": Export(
        "a download from India's CPCB",
        "CENTRAL POLLUTION CONTROL BOARD\nStation,Quay\nParameter,\"NO2,AT,Temp\"\nFrom,06-05-2024T00:00:00Z 00:00\n"
        "From Date,To Date,NO2,AT,Temp\n06-05-2024 12:30,06-05-2024 12:45,31,38.5,24\n"
        "06-05-2024 13:30,06-05-2024 13:45,None,39,25\n",
        "Quay", HOURS, 900, {"file": {NO2: (31, None), C: (38.5, 39), "shelter_temperature": (24, 25)}},
    ),
    "india's repository": Export(
        "a file from the data repository of India's CPCB",
        "Timestamp,NO2 (µg/m³),TOT-RF (mm),BP (mmHg)\n2024-05-06 12:30:00,31,NA,990.5\n2024-05-06 13:30:00,NA,NA,991\n",
        "Old_Quay", HOURS, HOUR, {"file": {NO2: (31, None), "pressure (hPa)": (990.5, 991)}},
        file="Raw_data_1Hr_2024_site_7_Old_Quay_1Hr.csv",
    ),
    "london": Export(
        "a London Air download",
        "Site,Species,ReadingDateTime,Value,Units,Provisional or Ratified\n"
        "QY1,FINE,06/05/2024 07:00,4.5,ug/m3,P\nQY1,FINE,06/05/2024 08:00,6,ug/m3,R\n",
        "QY1", HOURS, HOUR, {"file fine": {PM25: (4.5, 6)}},
    ),
    "influxdb by tags": Export(
        "an InfluxDB query that is grouped by tags",
        "name,tags,time,pm25\nair,node=Quay,2024-05-06T07:00Z,7\nair,node=Quay,2024-05-06T08:00Z,8\n",
        "Quay", HOURS, HOUR, {"file": {PM25: (7, 8)}},
    ),
    "madrid's days": Export(
        "a file of Madrid's network",
        "PROVINCIA;MUNICIPIO;ESTACION;MAGNITUD;ANO;MES;" + ";".join(f"D{d:02};V{d:02}" for d in range(1, 32))
        + "\n28;79;7;8;2024;02;" + ";".join(f"{d:05};{'V' if d in (1, 29) else 'N'}" for d in range(1, 32)) + "\n",
        "28079007", ("2024-01-31T23:00", "2024-02-28T23:00"), DAY, {"file": {NO2: (1, 29)}},
    ),
    "poland": Export(
        "an archive of Poland's GIOŚ",
        "Kod stacji;Quay;Pier\nWskaźnik;NO2;NO2\nCzas uśredniania;1g;1g\n2024-05-06 09:00;12,5;\n"
        "2024-05-06 10:00;14;\n",
        "Quay", HOURS, HOUR, {"file": {NO2: (12.5, 14)}},
    ),
    "madrid": Export(
        "a file of Madrid's network",
        "PROVINCIA;MUNICIPIO;ESTACION;MAGNITUD;ANO;MES;DIA;" + ";".join(f"H{h:02};V{h:02}" for h in range(1, 25))

                + "\n28;79;7;06;2024;5;6;"
        + ";".join(f"00.{h:02};{'V' if h in (10, 11) else 'N'}" for h in range(1, 25)) + "\n",
        "28079007", HOURS, HOUR, {"file": {"co (mg/m3)": (0.1, 0.11)}},
    ),
    "taiwan": Export(
        "a yearly file of Taiwan's network",
        "測站,日期,測項," + ",".join(f"{h:02}" for h in range(24)) + "\n碼頭,2024/05/06 00:00:00,O3,"
        + ",".join(str(h) if h in (15, 16) else f"{h}x" for h in range(24)) + "\n",
        "碼頭", HOURS, HOUR, {"file": {"o3 (ppb)": (15, 16)}},
    ),
    "germany": Export(
        "a download from Germany's Umweltbundesamt",
        "Stationscode;Stationsname;Schadstoff;Art der Auswertung;Datum;Uhrzeit;Messwert;Einheit\n"
        + "".join(
            f"DEZZ001;Kai;Stickstoffdioxid (NO₂);Ein-Stunden-Mittelwert (1SMW);06.05.2024;'{hour}';{value};µg/m³\n"
            for hour, value in (("09:00", 12), ("10:00", "-"))
        ) + "Quelle: Umweltbundesamt\n",
        "Kai", HOURS, HOUR, {"file": {NO2: (12, None)}}, options={"timezone": "+01:00"},
    ),
    "openair": Export(
        "a network's data as openair imports it",
        "site,code,date,no2,ws,wd,air_temp\nQuay,QY1,2024-05-06 07:00:00,12,NA,90,8\n"
        "Quay,QY1,2024-05-06 08:00:00,14,2,NA,9\n",
        "Quay", HOURS, HOUR,
        {"file": {NO2: (12, 14), "wind_speed (m/s)": (None, 2), "wind_direction (degrees)": (90, None), C: (8, 9)}},
    ),
    "home assistant": Export(
        "a Home Assistant history",
        "entity_id,state,last_changed\nsensor.sun_rising,4,2024-05-06T07:00:00.000Z\n"
        "sensor.quay_pm2_5,6,2024-05-06T07:00:00.000Z\nsensor.quay_pm2_5,7,2024-05-06T08:00:00.000Z\n",
        "quay", HOURS, HOUR, {"file": {PM25: (6, 7)}}, file="history.csv",
    ),
    "aircasting": Export(
        "an AirCasting session",
        ",,,Sensor_Name,Sensor_Name\n,,,AirBeam3-F,AirBeam3-PM10\n,,,Measurement_Units,Measurement_Units\n"
        ",,,fahrenheit,microgram per cubic meter\n"
        "ObjectID,Session_Name,Timestamp,1:Measurement_Value,2:Measurement_Value\n"
        "1,Quay,2024-05-06T07:00:00.000,61,9\n2,Quay,2024-05-06T08:00:00.000,63,11\n",
        "Quay", HOURS, HOUR, {"file": {F: (61, 63), PM10: (9, 11)}}, options={"timezone": "UTC"},
    ),
    "influxdb": Export(
        "an InfluxDB query",
        "#default,_result,,,,,,\n,result,_start,_stop,_time,_value,_field,node\n"
        + "".join(f",,2024-05-01T00:00Z,2024-06-01T00:00Z,2024-05-06T0{h}:00:00Z,{h},pm25,Quay\n" for h in (7, 8)),
        "Quay", HOURS, HOUR, {"file": {PM25: (7, 8)}},
    ),
    "meteostat": Export(
        "a Meteostat download",
        "time,temp,rhum,prcp,wdir,wspd\n2024-05-06T07:00Z,,,,,14\n2024-05-06T08:00Z,,,,,18\n",
        "quay", HOURS, HOUR, {"file": {"wind_speed (km/h)": (14, 18)}},
    ),
    "array of things": Export(
        "an Array of Things archive",
        "timestamp,node_id,subsystem,sensor,parameter,value_raw,value_hrf\n"
        "2024/05/06 07:00:00,00a1,chemsense,no2,concentration,811,0.02\n"
        "2024/05/06 08:00:00,00a1,chemsense,no2,concentration,9,NA\n",
        "00a1", HOURS, HOUR, {"no2": {"no2 (ppm)": (0.02, None)}},
    ),
}  # fmt: skip


def check(export, text, folder):
    (path := folder / export.file).write_text(text, encoding="utf-8", newline="")
    chunks = list(read_readings(path, notes=(notes := []), **export.options or {}))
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
    assert {export.kind for export in EXPORTS.values()} == {
        layout.title
        for layout in declared().values()
        if layout.title and not (layout.exported or layout.refusal or layout.fallback)
    }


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
