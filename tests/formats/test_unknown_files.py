"""Tables that no publisher's layout fits: each is read right, or is refused with all that it leaves open."""

import csv
import io
import zipfile
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from airquilt.core.questions import Refusal
from airquilt.formats.layout import Layout
from airquilt.formats.readings import read_readings
from airquilt_agent.protocol.errors import InputError

PM25, PM10 = "pm25 (ug/m3)", "pm10 (ug/m3)"
TWO = {("a", "07:00", 3600, PM25): 4.5, ("a", "08:00", 3600, PM25): 6}
BOTH = TWO | {("b", "07:00", 3600, PM25): 9}
T7, T8 = "2024-05-06T07:00Z", "2024-05-06T08:00Z"


def values(path, **options):
    return {
        (chunk.station, str(np.datetime64(start // 1000, "s"))[11:16], period // 1000, str(label)): value
        for chunk in read_readings(path, **options)
        for start, period, row in zip(
            chunk.start_ms.tolist(), chunk.period_ms.tolist(), chunk.values, strict=True
        )
        for label, value in zip(chunk.labels, row, strict=True)
        if value == value
    }


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unknown")

    def read_text(text, name="air.csv", **options):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return values(folder / name, **options)

    return read_text


def minutes(headings, row, count=12):
    return f"time,station,{headings}\n" + "".join(f"2024-05-06T07:{n:02}Z,a,{row(n)}\n" for n in range(count))


def hours(first, cells):
    return ",".join(f"{hour:02}:00" for hour in range(first, first + 24)), ",".join(
        cells.get(at, "") for at in range(24)
    )


SHAPES = {
    "time by its cells": (f"id,taken,station,pm25\n1,{T7},a,4.5\n2,{T8},a,6\n", {}, TWO),
    "no heading over the time": (f",station,pm25\n{T7},a,4.5\n{T8},a,6\n", {}, TWO),
    "date and clock by their cells": (
        "D,C,site,pm25\n2024-05-06,07:00,a,4.5\n2024-05-06,08:00,a,6\n",
        {"timezone": "UTC"},
        TWO,
    ),
    "french": (
        "Date;Heure;Station;Polluant;Valeur;Unité\n6 mai 2024;9;a;PM2,5;4,5;µg/m³\n6 mai 2024;10;a;PM2,5;6;µg/m³\n",
        {"timezone": "Europe/Paris"},
        TWO,
    ),
    "chinese": (
        "时间,站点,细颗粒物\n2024年5月6日 下午3:00,a,4.5\n2024年5月6日 下午4:00,a,6\n",
        {"timezone": "+08:00"},
        TWO,
    ),
    "czech": (
        "datum;station;pm25\n6. 5. 2024 9:00;a;4,5\n6. 5. 2024 10:00;a;6\n",
        {"timezone": "Europe/Prague"},
        TWO,
    ),
    "quantity and value by their cells": (
        f"time,station,what,how much\n{T7},a,PM2.5,4.5\n{T8},a,PM2.5,6\n",
        {},
        TWO,
    ),
    "abbreviations": (
        "time,station,pm25\n2024-05-06 02:00 CDT,a,4.5\n2024-05-06 02:00 CST,a,6\n",
        {"timezone": "America/Chicago"},
        TWO,
    ),
    "ranges": (
        "date,hour,site,pm25\n2024-05-06,7:00 - 8:00,a,4.5\n2024-05-06,23:00 - 0:00,a,6\n",
        {"timezone": "UTC"},
        {("a", "07:00", 3600, PM25): 4.5, ("a", "23:00", 3600, PM25): 6},
    ),
    "ends": (
        f"start,end,site,pm25\n{T7},2024-05-06T07:14:59Z,a,4.5\n{T8},,a,6\n",
        {},
        {("a", "07:00", 900, PM25): 4.5, ("a", "08:00", 3600, PM25): 6},
    ),
    "hour ending": (
        "date,hour ending,site,pm25\n2024-05-06,8,a,4.5\n2024-05-06,9,a,6\n",
        {"timezone": "UTC"},
        TWO,
    ),
    "stations across": (f"time,a,b\n{T7},4.5,9\n{T8},6,\n", {"quantity": "pm25"}, BOTH),
    "stations across, by row": (f"time,parameter,a,b\n{T7},pm25,4.5,9\n{T8},pm25,6,\n", {}, BOTH),
    "stations across, under titles": (
        f"Station,a,b\nPollutant,PM2.5,PM2.5\nUnit,ug/m3,ug/m3\n{T7},4.5,9\n{T8},6,\n",
        {},
        BOTH,
    ),
    "hours across from 0": (
        "site,date,{}\na,2024-05-06,{}\n".format(*hours(0, {7: "4.5", 8: "6"})),
        {"quantity": "pm25", "timezone": "UTC"},
        TWO,
    ),
    "hours across from 1": (
        "Pollutant,PM2.5\nsite,date,{}\na,2024-05-06,{}\n".format(*hours(1, {7: "4.5", 8: "6"})),
        {"timezone": "UTC"},
        TWO,
    ),
    "a mark for the row": (
        f"time,site,pm25,pm10,Valid\n{T7},a,4.5,,1\n{T8},a,6,,true\n{T8},b,5,7,0\n",
        {},
        TWO,
    ),
    "a mark for each column": (
        f"time,site,pm25,pm10,pm25_flag,pm10_flag\n{T7},a,4.5,8,ok,error\n{T8},a,6,8,,invalid\n",
        {},
        TWO,
    ),
    "a mark by its cells": (
        f"time,site,pm25,x\n{T7},a,4.5,Valid\n{T8},a,6,Valid\n{T8},b,5,Invalid\n",
        {},
        TWO,
    ),
    "a column that says invalid": (
        f"time,site,pm25,invalid\n{T7},a,4.5,0\n{T8},a,6,0\n{T8},b,5,1\n",
        {},
        TWO,
    ),
    "as programs print dates": (
        "time,site,pm25Value\nMon May  6 07:00:00 UTC 2024,a,4.5\n"
        "Mon May 06 2024 09:00:00 GMT+0100 (British Summer Time),a,6\n",
        {},
        TWO,
    ),
    "marks that are listed": (
        f"time,site,pm25,flag\n{T7},a,4.5,A\n{T8},a,6,B\n{T8},b,5,X\n",
        {"invalid": ["x"]},
        TWO,
    ),
    "columns that are named": (
        f"t,box,x,pm10\n{T7},a,4.5,1\n{T8},a,6,1\n",
        {"columns": {"box": "station", "x": "pm25", "#4": "ignore"}},
        TWO,
    ),
    "one part of a date is named": (
        "year,month,päivä,hour,site,pm25\n2024,5,6,7,a,4.5\n2024,5,6,8,a,6\n",
        {"columns": {"päivä": "day"}, "timezone": "UTC"},
        TWO,
    ),
    "a logger's words for no value": (
        f"time,site,pm25\n{T7},a,4.5\n{T8},a,6\n{T7},b,InVld\n{T8},b,Calib\n",
        {},
        TWO,
    ),
    "a name and its formula": (
        f"time,site,Ozon (O₃) Ein-Stunden-Mittelwert in µg/m³\n{T7},a,40\n",
        {"period_s": 3600},
        {("a", "07:00", 3600, "o3 (ug/m3)"): 40},
    ),
    "a broken sensor in a publisher's fixed units": (
        f"sensor_id;sensor_type;location;timestamp;temperature\n1;DHT22;a;{T7};61.5\n1;DHT22;a;{T8};63\n",
        {},
        {("a", "07:00", 3600, "temperature (°C)"): 61.5, ("a", "08:00", 3600, "temperature (°C)"): 63},
    ),
    "a unit by its cells": (
        f"time,site,parameter,value,unitats\n{T7},a,pm25,0.5,mg/m3\n",
        {"period_s": 3600},
        {("a", "07:00", 3600, "pm25 (mg/m3)"): 0.5},
    ),
    "codes that are named": (
        f"time,site,parameter,value\n{T7},a,F,4.5\n{T8},a,F,6\n{T8},a,Z,1\n",
        {"columns": {"F": "pm25", "Z": "ignore"}},
        TWO,
    ),
    "a power cut within a line": (
        f"time,site,pm25\n{T7},a,4.5\n2024-05-06T07:30Z,a,1\0\0\0{T8},a,6\n",
        {},
        TWO,
    ),
    "a cut last line": (f"time,site,pm25,pm10\n{T7},a,4.5,\n{T8},a,6,\n2024-05-06T09:00Z,a,1", {}, TWO),
    "empty cells left off": (f"time,site,pm25,remark\n{T7},a,4.5,windy\n{T8},a,6\n", {}, TWO),
    "an empty gas needs no unit": (f"time,site,pm25,no2\n{T7},a,4.5,\n{T8},a,6,\n", {}, TWO),
    "another encoding": (
        f"Zeit;Station;PM2,5 [µg/m³]\n{T7};a;4,5\n{T8};a;6\n".encode("cp1252"),
        {"encoding": "cp1252"},
        TWO,
    ),
}


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("Beginn", "Ende"),
        ("period_from", "period_to"),
        ("Begindatumtijd", "Einddatumtijd"),
        ("startTime", "time_end"),
    ],
)
def test_starts_and_ends_are_known_by_the_words_of_their_headings(read, start, end):
    rows = f"2024-05-06T07:15Z,{T7},a,4.5\n2024-05-06T08:15Z,{T8},a,6\n"
    assert read(f"{end},{start},site,pm25\n{rows}") == {
        ("a", "07:00", 900, PM25): 4.5,
        ("a", "08:00", 900, PM25): 6,
    }
    assert read(f"{end},site,pm25\n{T8},a,4.5\n2024-05-06T09:00Z,a,6\n") == TWO
    assert read(f"{start},session_end,site,pm25\n{T7},2024-06-01,a,4.5\n{T8},2024-06-01,a,6\n") == TWO


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [
        ("QC Name", "Valid", "Missing"),
        ("QC Status", "Passed", "Failed"),
        ("qc_pass", "True", "False"),
        ("flag_pm25", "ok", "bad"),
        ("pm25 QC flag", "", "Calibration"),
        ("status", "Not validated", "Not valid"),
        ("Prüfung", "gültig", "ungültig"),
        ("calidad", "Válido", "Inválido"),
    ],
)
def test_a_quality_column_under_any_usual_name_is_heeded(read, heading, good, bad):
    assert read(f"time,site,pm25,{heading}\n{T7},a,4.5,{good}\n{T8},a,6,{good}\n{T8},b,5,{bad}\n") == TWO


def test_days_across_stay_within_their_month(read):
    text = f"site,month,{','.join(map(str, range(1, 32)))}\na,2023-02,{',' * 27}4.5,,,\n"
    assert read(text, quantity="pm25", timezone="UTC") == {("a", "00:00", 86400, PM25): 4.5}
    with pytest.raises(Refusal, match="'2023-02-29' is not a date"):
        read(text.replace("4.5,", "4.5,6"), quantity="pm25", timezone="UTC")


@pytest.mark.parametrize(("first", "second", "zone"), [("BST", "BST", "UTC"), ("CDT", "CST", "-06:00")])
def test_an_offset_that_cannot_be_the_abbreviations_is_refused(read, first, second, zone):
    with pytest.raises(Refusal, match=f"is in {second}"):
        read(f"time,site,pm25\n2024-05-06 02:00 {first},a,4\n2024-05-06 03:00 {second},a,6\n", timezone=zone)


def test_a_failed_read_gives_away_the_others_in_its_row(read):
    found = read(minutes("pm25,temperature", lambda n: "-1,-1" if n == 3 else f"20,{-1 if n == 5 else 2}"))
    assert [found.get(("a", f"07:0{n}", 60, "temperature (°C)")) for n in (3, 5)] == [None, -1]


def test_a_cut_line_is_seen_in_a_short_file(read):
    assert sorted(read(minutes("pm25", lambda n: 120 + n, 3) + f"{T8},a,1").values()) == [120, 121, 122]


def test_a_column_may_mark_a_station_as_indoors(tmp_path):
    (path := tmp_path / "air.csv").write_text(minutes("pm25,indoor", lambda n: "5,true"))
    assert [chunk.place.indoor for chunk in read_readings(path)] == [True]
    path.write_text(minutes("pm25,indoor", lambda n: "5,21.5"))
    assert [(chunk.place.indoor, len(chunk.labels)) for chunk in read_readings(path)] == [(False, 2)]


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_its_values(read, shape):
    text, options, expected = SHAPES[shape]
    assert read(text, **options) == expected


@pytest.mark.parametrize("shape", ["stations across, by row", "a mark for each column", "stations across"])
@pytest.mark.parametrize(
    "stamp", ["06.05.2024 %H:%M", "6-Mai-24 %H:%M", "2024. 5. 6. 오전 %H:%M", "45418,%f"]
)
def test_as_a_spreadsheet_in_another_locale_saves_it(read, shape, stamp):
    text, options, expected = SHAPES[shape]
    written = {
        f"2024-05-06T0{h}:00Z": stamp.replace("%H:%M", f"{h}:00").replace("%f", f"{h / 24:.9f}"[2:])
        for h in (7, 8)
    }
    rows = [
        [written.get(cell) or cell.replace(".", ",") or "#NV" for cell in row]
        for row in csv.reader(text.splitlines())
    ]
    csv.writer(saved := io.StringIO(), delimiter=";").writerows(rows)
    assert read("\ufeff" + saved.getvalue(), timezone="UTC", **options) == expected


@pytest.mark.parametrize(
    ("text", "problem", "answer"),
    [
        (minutes("pressure", lambda n: 100900 + n), "fits Pa but not hPa", {"units": {"pressure": "Pa"}}),
        (
            minutes("pressure (hPa)", lambda n: 100900 + n),
            "fits Pa",
            {"columns": {"pressure (hPa)": "pressure (Pa)"}},
        ),
        (
            minutes("pm25,pm10", lambda n: f"{20 + n},{9 + n}"),
            "below 'pm25' in every row",
            {"columns": {"pm10": "pm1"}},
        ),
        (minutes("pm25,flag", lambda n: f"5,{n % 2}"), "mark '1' may mean", {"invalid": ["1"]}),
        (
            minutes("pm25,rh,pressure", lambda n: "5,1001" if n == 3 else "5,50,1001"),
            "line 5.*4 cells under 5",
            {"short_rows": "skip"},
        ),
        (
            minutes("pm25,lat,lon", lambda n: f"5,{50 + n / 2000},20"),
            "moves by",
            {"columns": {"lat": "ignore"}},
        ),
        (
            minutes("pm25,lat,lon", lambda n: f"5,{50 + n // 6},20"),
            "moves by 111",
            {"columns": {"lat": "ignore"}},
        ),
        (f"time,a,b\n{T7},1,2\n{T8},1,2\n", "each column is a station", {"quantity": "pm25"}),
        (
            minutes("parameter,low,high", lambda n: f"pm25,{n},20"),
            "may hold the values",
            {"columns": {"low": "value"}},
        ),
        (minutes("pm25,status", lambda n: f"5,{n % 2 * 4}"), "marks include '0', '4'", {"invalid": ["4"]}),
        (
            minutes("pm25,gps_lat,gps_lon", lambda n: f"5,{50 + n / 100},20"),
            "moves",
            {"columns": {"#4": "ignore"}},
        ),
        (minutes("pm25,quality", lambda n: "90,Bad"), "mark 'Bad' may mean", {"invalid": ["none"]}),
        (minutes("pm25,pm25_ugm3", lambda n: "4,5"), "both hold pm25", {"columns": {"#4": "pm25"}}),
        (minutes("no2 (V)", str), "cannot be in 'V'", {"columns": {"no2 (V)": "no2_raw (V)"}}),
        (
            "date, pm25, pm10\n2024/2/1, 150, 160\n2024/2/2, 153, \n",
            "AQI values",
            {"layout": Layout(publisher="none"), "station": "a", "timezone": "UTC"},
        ),
    ],
)
def test_what_would_be_misread_is_refused_until_it_is_settled(read, text, problem, answer):
    with pytest.raises(Refusal, match=problem):
        read(text)
    assert read(text, **answer)


def test_a_refusal_asks_everything_at_once_and_shows_the_columns(read):
    with pytest.raises(Refusal) as refused:
        read(
            "Site report\nWhen;NO2;CO;pressure;Notes\n01/02/2024 10:00;5;1;99000;x\n01/02/2024 11:00;6;2;99100;\n"
        )
    assert sorted(one.option for one in refused.value.questions) == [
        "dates",
        "station",
        "timezone",
        *["units"] * 3,
    ]
    assert "Line 2 was taken as the headings: 'When' is time, 'NO2' is no2," in str(refused.value)


def test_what_is_set_aside_is_said(read):
    text = minutes("pm10,pm25,pm100,rh,fog,PM2.5 (AQI)", lambda n: f"4,8,13,{-1 if n == 2 else 60},1,33")
    found = read(text, notes=(notes := []))
    assert [found["a", "07:00", 60, label] for label in ("pm1 (ug/m3)", PM10, "pm25_aqi")] == [4, 13, 33]
    assert ("a", "07:02", 60, "humidity (%)") not in found
    for said in ("no analysis reads: 'fog'", "pm10 is taken as PM1.0", "failed read: 1, on line 4"):
        assert said in " ".join(notes)


def test_an_index_in_a_long_table_is_no_concentration(read):
    assert {key[3] for key in read(minutes("pollutant,AQI", lambda n: "PM2.5,50"))} == {"pm25_aqi"}


def test_a_last_number_that_is_cut_and_a_first_fix_that_strays(read, tmp_path):
    assert max(read(minutes("pm25", lambda n: 110 + n)[:-1]).values()) == 121
    assert min(read(minutes("pm25", lambda n: 110 + n)[:-3]).values()) == 110
    (path := tmp_path / "air.csv").write_text(minutes("pm25,lat,lon", lambda n: f"5,{50 if n else 51},20"))
    assert next(read_readings(path)).place.lat == 50


@pytest.mark.parametrize("first", [1_900_000_800, 1_999_998_000, 2_012_011_200, 2_099_991_600])
def test_unix_seconds_of_the_2030s_are_not_dates_and_hours(tmp_path, first):
    stamps = range(first, first + 48 * 3600, 3600)
    (path := tmp_path / "air.csv").write_text("time,station,pm25\n" + "".join(f"{s},a,1\n" for s in stamps))
    assert (next(read_readings(path)).start_ms // 1000).tolist() == [*stamps]
    path.write_text("time,station,pm25\n2031010122,a,1\n2031010123,a,1\n")
    assert next(read_readings(path, timezone="UTC")).start_ms[0] == np.datetime64(
        "2031-01-01T22", "ms"
    ).astype(int)


def test_parquet_and_zip(read, tmp_path):
    times = pa.array(
        [datetime(2024, 5, 6, hour, tzinfo=UTC) for hour in (7, 8)], pa.timestamp("ns", "Asia/Tokyo")
    )
    columns = {
        "time": times,
        "site": pa.array(["a", "a"]).dictionary_encode(),
        "pm25": [4.5, 6.0],
        "tags": [[1], []],
    }
    parquet.write_table(pa.table(columns), path := tmp_path / "air.parquet")
    assert values(path) == TWO
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, "year/air.parquet")
        archive.writestr("b.csv", f"time,site,pm25\n{T7},b,9\n{T8},b,\n")
        archive.writestr("__MACOSX/._b.csv", b"\xff")
        archive.writestr("readme.txt", b"\xff")
    assert read(packed.getvalue(), "all.zip") == BOTH
    for content, name in ((packed.getvalue(), "all.zip"), (path.read_bytes(), "air.parquet")):
        with pytest.raises(InputError, match="not a whole"):
            read(content[:-30], name)


def test_an_indoor_archive_stays_indoors(tmp_path):
    text = "sensor_id;sensor_type;location;timestamp;P1\n1;SDS011;2;2024-05-06T07:00:00;5\n"
    (path := tmp_path / "2024-05-06_sds011_sensor_1_indoor.csv").write_text(text)
    chunk = next(read_readings(path, period_s=150))
    assert (chunk.place.indoor, chunk.model) == (True, "sds011")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dates = 'x'", "dates"),
        ("colums = {}", "unknown field"),
        ("invalid_cells = '('", "not a pattern"),
        ("=", "not a layout"),
        ("publisher = 'x'", "no publisher"),
    ],
)
def test_a_wrong_layout_is_named(read, tmp_path, text, message):
    (path := tmp_path / "layout.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read(minutes("pm25", str), layout=path)


@settings(max_examples=150)
@given(
    st.sampled_from(sorted(SHAPES)[1:]),
    st.lists(st.tuples(st.floats(0, 1), st.text(',;"\n 0-.:(aZ\0', max_size=2)), max_size=3),
)
def test_damage_to_any_shape_gives_readings_or_a_message(read, shape, edits):
    text, options, _ = SHAPES[shape]
    text = text.decode("cp1252") if isinstance(text, bytes) else text
    for share, inserted in edits:
        text = text[: (at := int(share * len(text)))] + inserted + text[at + 1 :]
    try:
        outcome = read(text, **options) is not None
    except InputError as error:
        outcome = str(error).startswith("air.csv")
    assert outcome
