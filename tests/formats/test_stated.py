"""What a file states in its own way: zones, last days, clocks without a colon, detection limits and indices."""

import numpy as np
import pytest

from airquilt.core.questions import Refusal
from airquilt.formats.layout import Layout
from airquilt.formats.readings import read_readings

PM25 = "pm25 (ug/m3)"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        """Each value as (start, hours, label, value)."""
        (tmp_path / "air.csv").write_text(text)
        return [
            (str(np.datetime64(start // 60_000, "m")), period / 3_600_000, str(label), value)
            for chunk in read_readings(tmp_path / "air.csv", notes=read.notes, **options)
            for start, period, row in zip(chunk.start_ms.tolist(), chunk.period_ms, chunk.values, strict=True)
            for label, value in zip(chunk.labels, row, strict=True)
        ]

    read.notes = []
    return read


@pytest.mark.parametrize(
    ("heading", "given", "hour"),
    [
        ("Time (EST)", None, "17:00"),
        ("time_est", "America/New_York", "17:00"),
        ("Time (EST)", "UTC", "17:00"),
        ("Time (EST)", "Australia/Sydney", "02:00"),
        ("Time [CST]", "America/Chicago", "18:00"),
        ("Time (Europe/Madrid)", "UTC", "10:00"),
        ("Time (+05:30)", None, "06:30"),
        ("Zeit (MEZ/MESZ)", "Europe/Berlin", "10:00"),
        ("Date/Time", "+01:00", "11:00"),
    ],
)
def test_a_heading_states_the_zone(read, heading, given, hour):
    found = read(f"{heading},site,pm25\n2024-07-01 12:00,a,4\n", timezone=given, period_s=3600)
    assert found == [(f"2024-07-01T{hour}", 1, PM25, 4)]


@pytest.mark.parametrize(
    ("headings", "cells", "options", "hour"),
    [
        ("time,timezone", "12:00,Europe/Madrid", {}, "10:00"),
        ("time,tz", "12:00,-5", {"timezone": "Europe/Madrid"}, "17:00"),
        ("time,Time Zone", "12:00,PDT", {}, "19:00"),
        ("time,timezone", "12:00,", {"timezone": "+01:00"}, "11:00"),
        ("time,timezone", "12:00Z,Europe/Madrid", {"timezone": "UTC"}, "12:00"),
        ("time,utc_offset", "12:00Z,+02:00", {}, "12:00"),
        ("time_utc,timezone", "12:00,Europe/Madrid", {}, "12:00"),
        (
            "time,timezone",
            "12:00,Europe/Madrid",
            {"timezone": "UTC", "columns": {"timezone": "ignore"}},
            "12:00",
        ),
        (
            "time,timezone",
            "12:00,Europe/Madrid",
            {"timezone": "UTC", "columns": {"timezone": "timezone"}},
            "10:00",
        ),
    ],
)
def test_a_column_states_the_zone_of_stamps_that_have_none(read, headings, cells, options, hour):
    found = read(f"{headings},site,pm25\n2024-07-01 {cells},a,4\n", period_s=3600, **options)
    assert found == [(f"2024-07-01T{hour}", 1, PM25, 4)]


def test_each_row_has_its_own_zone_and_its_own_change_of_the_clocks(read):
    rows = ["00:00,01:00,Europe/Madrid,a", "01:00,03:00,Europe/Madrid,a", "01:00,02:00,Asia/Tokyo,b"]
    found = read("date,time,end,timezone,site,pm25\n" + "".join(f"2024-03-31,{row},4\n" for row in rows))
    assert [row[:2] for row in found] == [
        ("2024-03-30T23:00", 1),
        ("2024-03-31T00:00", 1),
        ("2024-03-30T16:00", 1),
    ]


@pytest.mark.parametrize(
    ("headings", "zone", "given", "problem"),
    [
        ("time (CST),note", "x", None, "is in CST"),
        ("time (BST),note", "x", "UTC", "is in BST"),
        ("time,timezone", "IST", None, "is in IST"),
        ("time,timezone", "Asia/Tokyo", "UTC", "may be in either"),
        ("time,station_timezone", "Asia/Tokyo", None, "has no time zone"),
    ],
)
def test_a_zone_that_is_in_doubt_is_asked_about(read, headings, zone, given, problem):
    with pytest.raises(Refusal, match=problem):
        read(f"{headings},site,pm25\n2024-07-01 12:00,{zone},a,4\n", timezone=given, period_s=3600)


@pytest.mark.parametrize(
    ("periods", "days"),
    [
        (["03-01 03-31"], [31]),
        (["02-01 02-29", "04-01 04-30"], [29, 30]),
        (["03-04 03-10", "03-11 03-17"], [7, 7]),
        (["03-04 03-04", "03-07 03-07"], [1, 1]),
        (["03-01 04-01"], [31]),
        (["03-01 03-31", "03-31 04-28", "04-28 05-30"], [30, 28, 32]),
        (["03-04 03-05", "03-05 03-06", "03-06 03-07"], [1, 1, 1]),
        (["03-04 03-05", "03-07 03-08"], [1, 1]),
    ],
)
def test_the_rows_show_whether_an_end_date_is_inclusive(read, periods, days):
    rows = "".join(f"2024-{period.replace(' ', ',2024-')},a,4\n" for period in periods)
    assert [row[1] / 24 for row in read(f"start,end,site,pm25\n{rows}", timezone="UTC")] == days
    assert "its end date" in read.notes[0]


def test_months_that_are_named_by_their_last_days(read):
    found = read("end date,site,pm25\n2024-02-29,a,4\n2024-03-31,a,5\n", timezone="UTC")
    assert [row[:2] for row in found] == [("2024-02-01T00:00", 29 * 24), ("2024-03-01T00:00", 31 * 24)]


WIDE = "time,site,dust\n2024-07-01T12:00Z,a,4\n"
LONG = "time,site,parameter,value\n2024-07-01T12:00Z,a,dust,4\n"


@pytest.mark.parametrize("text", [WIDE, LONG])
@pytest.mark.parametrize("key", ["dusk", "#9"])
def test_a_column_that_is_not_there_is_refused_unless_a_layout_names_it(read, text, key):
    with pytest.raises(Refusal, match=f"no column headed '{key}'. Its headings are 'time', 'site', '"):
        read(text, columns={key: "pm25"}, period_s=3600)
    found = read(text, layout=Layout(columns={key: "pm10"}), columns={"Dust": "pm25"}, period_s=3600)
    assert found == [("2024-07-01T12:00", 1, PM25, 4)]


@pytest.mark.parametrize(("headings", "before"), [("pm25", ""), ("parameter;value", "pm25;")])
def test_a_value_below_the_detection_limit_is_half_of_it(read, headings, before):
    cells = enumerate(["<2", "< 0,5", "7,5", "<2"])
    rows = "".join(f"2024-07-01T1{hour}:00Z;a;{before}{cell}\n" for hour, cell in cells)
    assert [row[3] for row in read(f"time;site;{headings}\n{rows}")] == [1, 0.25, 7.5, 1]
    assert any(note.endswith("half of that limit: 3.") for note in read.notes)


def test_half_of_a_level_in_decibels_is_no_stand_in(read):
    with pytest.raises(Refusal, match="'<30' is not a number"):
        read("time,site,noise\n2024-07-01T12:00Z,a,<30\n", period_s=60)


@pytest.mark.parametrize("clocks", [("0015", "0100", "0145"), ("15", "100", "145")])
@pytest.mark.parametrize(
    ("headings", "date"), [("date,time", "2024-07-01"), ("year,month,day,hour", "2024,7,1")]
)
def test_a_clock_without_a_colon(read, headings, date, clocks):
    found = read(f"{headings},site,pm25\n" + "".join(f"{date},{at},a,4\n" for at in clocks), timezone="UTC")
    assert [row[0] for row in found] == ["2024-07-01T00:15", "2024-07-01T01:00", "2024-07-01T01:45"]
    assert "930 is 9:30" in read.notes[0]
    assert read("time,site,pm25\n20240701 0015,a,4\n", timezone="UTC", period_s=2700) == found[:1]


def test_an_index_that_only_the_title_names(read):
    table = "\ntime,site,pm25,no2,temperature\n2024-07-01T12:00Z,a,57,12,20\n"

    def labels(title, **options):
        return [row[2].split()[0] for row in read(title + table, period_s=3600, **options)]

    assert labels("Hourly Air Quality Index") == labels("# US AQI") == ["pm25_aqi", "no2_aqi", "temperature"]
    assert any("'pm25' holds AQI values" in note for note in read.notes)
    assert labels("AQI", units={"pm25": "ug/m3"}) == ["pm25", "no2_aqi", "temperature"]
    with pytest.raises(Refusal, match="'pm25' has no unit"):
        labels("AQI and concentrations")
    assert read("AQI\ntime,site,pm25,aqi\n2024-07-01T12:00Z,a,15,62\n", period_s=3600)[0][2] == PM25
