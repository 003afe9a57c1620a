import csv
import gzip
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airquilt.formats import table
from airquilt.formats.readings import read_readings
from airquilt_agent.protocol.errors import InputError

HOUR, DAY = 3600, 86400
CLEAN = """time,station,pm25,no2 (ppb)
2024-03-14T22:00:00Z,007,12.5,18
2024-03-14T22:00:00Z,Old Town,1014,
2024-03-14T23:00:00Z,007,,-0.25
"""
EXPECTED = [
    ("007", "2024-03-14T22:00:00", HOUR, "no2 (ppb)", 18.0),
    ("007", "2024-03-14T22:00:00", HOUR, "pm25 (ug/m3)", 12.5),
    ("007", "2024-03-14T23:00:00", HOUR, "no2 (ppb)", -0.25),
    ("Old Town", "2024-03-14T22:00:00", HOUR, "pm25 (ug/m3)", 1014.0),
]


def flatten(chunks):
    return sorted(
        (chunk.station, str(np.datetime64(start // 1000, "s")), period / 1000, str(label), value)
        for chunk in chunks
        for start, period, row in zip(
            chunk.start_ms.tolist(), chunk.period_ms.tolist(), chunk.values.tolist(), strict=True
        )
        for label, value in zip(chunk.labels, row, strict=True)
        if not np.isnan(value)
    )


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("readings") / "air.csv"

    def read_text(text, **options):
        path.write_bytes(text.encode())
        return flatten(read_readings(path, **options))

    return read_text


@pytest.fixture
def small_slabs(monkeypatch):
    monkeypatch.setattr(table, "BLOCK_CELLS", 6)
    monkeypatch.setattr(table, "SLAB_BLOCKS", 4)


def series(stamps):
    return "time,station,pm25\n" + "".join(f'"{stamp}",a,{at}\n' for at, stamp in enumerate(stamps))


def spaced(station, offsets_s):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    return "".join(f"{(start + timedelta(seconds=s)).isoformat()},{station},1\n" for s in offsets_s)


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("1014", "1.014"),
    "thousands": CLEAN.replace("1014", '"1,014"'),
    "exponents": CLEAN.replace(",", ";").replace(".", ",").replace("1014", "1.014e3"),
    "spaces": CLEAN.replace(",", " , "),
    "titles": "Air quality, March\nDate,2024-04-01\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "a row of spaces": CLEAN.replace("18\n", "18\n , , , \n"),
    "footer": CLEAN + "Total,,1026.5,17.75\nSource: the city\n",
    "missing words": CLEAN.replace(",,", ",N/A,").replace(",\n", ",null\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "spellings": CLEAN.replace("time,station,pm25,no2 (ppb)", "Date Time,Site ID,PM2.5 [µg/m³],NO₂ ppb"),
    "row of units": CLEAN.replace(" (ppb)\n", "\n,,µg/m3,ppb\n"),
    "units in cells": CLEAN.replace(",18", ",18 ppb"),
    "joined twice": CLEAN + "\ufeff" + CLEAN,
    "zone in heading": CLEAN.replace("time", "time (UTC)").replace("Z", ""),
    "index column": "".join(f"{at or ''},{line}\n" for at, line in enumerate(CLEAN.splitlines())),
    "other order": "no2_ppb,Time,pm25,Station,Date (UTC)\n"
    "-0.25,23:00,,007,14/03/2024\n18,22:00,12.5,007,14/03/2024\n,22:00,1014,Old Town,14/03/2024\n",
}


@pytest.mark.parametrize("style", SAME_AS_CLEAN)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, style):
    assert read(SAME_AS_CLEAN[style]) == EXPECTED


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-03-14 18:30",
        "2024-03-14 18.30",
        "2024/3/14 18:30:00",
        "2024-03-14T17:30:00Z",
        "2024-03-14 17:30:00 UTC",
        "2024-03-15T01:30:00+0800",
        "14.03.2024 18.30.00",
        "14/03/2024 18:30",
        "3/14/24 6:30 PM",
        "14-Mar-24 18:30",
        "March 14th, 2024 at 6:30 p.m.",
        "Thu, 14 Mar 2024 17:30:00 GMT",
        "202403141830",
        "20240314T173000Z",
        "1710437400",
        "1710437400000",
        "45365.7708333",
    ],
)
def test_date_styles(read, stamp):
    assert read(series([stamp]), timezone="Europe/Madrid", period_s=60)[0][1] == "2024-03-14T17:30:00"


@pytest.mark.parametrize(
    ("text", "message", "options", "first"),
    [
        (CLEAN.replace("Z", ""), "line 2.*no time zone.*`timezone`", {"timezone": "UTC"}, EXPECTED[0]),
        (CLEAN.replace(" (ppb)", ""), "line 1.*`units` no2=", {"units": {"NO2": "ppb"}}, EXPECTED[0]),
        (
            "time,pm25\n2024-01-01T00:00Z,1\n2024-01-01T00:10Z,2\n",
            "`station`",
            {"station": "a"},
            ("a", "2024-01-01T00:00:00", 600, "pm25 (ug/m3)", 1),
        ),
        (series(["2024-01-01T00:00Z"]), "`period_s`", {"period_s": 0}, ("a", "2024-01-01T00:00:00", 0)),
        (
            series(["01/02/2024 10:00Z", "01/02/2024 11:00Z"]),
            "line 2.*01/02/2024.*`dates` dmy for 01 February 2024 or mdy",
            {"dates": "mdy"},
            ("a", "2024-01-02T10:00:00"),
        ),
        (
            series(["24/03/15 10:00Z", "24/03/15 11:00Z"]),
            "or ymd",
            {"dates": "ymd"},
            ("a", "2024-03-15T10:00:00"),
        ),
        (
            series(["2024-01-01 23:00Z", "2024-01-01 24:00Z"]),
            "line 3.*`stamps` end",
            {"stamps": "end"},
            ("a", "2024-01-01T22:00:00"),
        ),
        (
            "time;station;light\n2024-01-01T00:00Z;a;1,250\n2024-01-01T01:00Z;a;7\n",
            "line 2.*could be 1.25 or 1250.*`decimal`",
            {"decimal": ","},
            ("a", "2024-01-01T00:00:00", HOUR, "light (lx)", 1.25),
        ),
    ],
)
def test_what_is_ambiguous_stops_until_the_named_option_is_passed(read, text, message, options, first):
    with pytest.raises(InputError, match=f"air.csv.*{message}"):
        read(text)
    assert read(text, **options)[0][: len(first)] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("station,pm25\na,1\n", "no column holds dates"),
        ("time,station,pm25\n", "holds no readings"),
        (CLEAN.replace("-0.25", ">5"), r"line 4: under 'no2 \(ppb\)', '>5' is not a number"),
        (CLEAN.replace("12.5", "1_2"), "line 2.*not a number"),
        (CLEAN.replace("12.5", "1e999"), "line 2.*too large"),
        (CLEAN.replace("12.5", "12,5"), "line 2: the row has 5 cells"),
        (CLEAN.replace("Old Town", '"Old Town'), "line 3.*stray quote"),
        (CLEAN.replace("Old Town", ""), "line 3.*not a name"),
        (CLEAN.replace("03-14T23", "02-30T23"), "line 4.*not a date"),
        (CLEAN.replace("2024-03-14T23", "0224-03-14T23"), "line 4.*outside the years"),
        (CLEAN.replace("no2 (ppb)", "PM2.5"), "both hold pm25"),
        (CLEAN.replace("ppb", "V"), "no2 cannot be in 'V'"),
        (CLEAN + "2024-03-14T22:00:00Z,007,13,\n", "line 5: pm25 is 13, but 12.5 on line 2"),
        (CLEAN + "time,station,pm10,pm1\n", "line 5: other headings"),
        (CLEAN + "\ntime,station,pm10,pm1,pm25\n", "line 6"),
        (series(["13/01/2024 0:00Z", "01/14/2024 0:00Z"]), "line 3.*does not fit the order"),
        ("time,station,parameter,value\n2024-01-01T00:00Z,a,no2,1\n", "line 2.*`units` no2="),
    ],
)
def test_faults_are_named_with_their_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "options",
    [{"timezone": "Mars/Base"}, {"timezone": "../x"}, {"period_s": -1}, {"station": "b"}, {"dates": "d"}],
)
def test_a_wrong_option_is_named(read, options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}`"):
        read(CLEAN, **options)


def test_a_later_date_settles_the_order_of_earlier_ones(read):
    rows = read(series(["12/03/24 23:00Z", "13/03/24 00:00Z"]))
    assert [row[1] for row in rows] == ["2024-03-12T23:00:00", "2024-03-13T00:00:00"]


def test_gzip_and_unreadable_files(tmp_path):
    path = tmp_path / "air.csv.gz"
    with pytest.raises(InputError, match="check the path"):
        list(read_readings(path))
    path.write_bytes(gzip.compress(CLEAN.encode()))
    assert flatten(read_readings(path)) == EXPECTED
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="not a whole gzip"):
        list(read_readings(path))
    path.write_bytes(gzip.compress(CLEAN.encode("utf-16")))
    with pytest.raises(InputError, match="CSV UTF-8"):
        list(read_readings(path))


def test_notes_say_what_was_left_out(read):
    notes = []
    text = """time,station,lat,comment,battery,pm25
2024-01-01T00:00Z,a,40.1,fine,3.7,1
2024-01-01T01:00Z,a,40.1,,low,2
2024-01-01T02:00Z,a,40.1,,3.6,
2024-01-01T03:00Z,a,40.1,,,
"""
    assert [row[4] for row in read(text, notes=notes)] == [3.7, 1, 2, 3.6]
    assert notes == [
        "air.csv: left out columns that are not measurements: 'lat'.",
        "air.csv: left out columns with no numbers: 'comment'.",
        "air.csv: left out cells of text under 'battery': 1, on line 3.",
        "air.csv: left out rows with no value: 1, on line 5.",
    ]


@pytest.mark.parametrize(
    ("offsets_s", "period_s"),
    [
        ([0, 900, 1800, 9000, 9900, 50400], 900),
        ([0, 2 * HOUR, 5 * HOUR, 12 * HOUR], HOUR),
        ([0, 3601, 7203, 10804, 14406], HOUR),
        ([0, 59, 120, 181, 240, 300, 900], 60),
        ([*range(0, 20 * HOUR, HOUR), 5 * HOUR + 7], HOUR),
        ([0, DAY, 2 * DAY, 5 * DAY], DAY),
    ],
)
def test_the_period_is_the_spacing(read, offsets_s, period_s):
    assert {row[2] for row in read("time,station,pm25\n" + spaced("a", offsets_s))} == {period_s}


def test_stations_keep_their_own_pace_unless_they_have_few_rows(read):
    text = "time,station,pm25\n" + spaced("hourly", range(0, 200 * HOUR, HOUR))
    text += spaced("daily", range(0, 10 * DAY, DAY)) + spaced("brief", [0, 60, 120])
    text += spaced("patchy", [0, 5 * HOUR, 30 * HOUR]) + spaced("once", [0])
    periods = {(row[0], row[2]) for row in read(text)}
    assert periods == {("hourly", HOUR), ("daily", DAY), ("brief", 60), ("patchy", HOUR), ("once", HOUR)}


def test_months_have_their_own_lengths_in_any_zone(read):
    rows = read(series(["2024-01-01", "2024-02-01", "2024-03-01", "2024-06-01"]), timezone="+08:00")
    assert [row[2] / DAY for row in rows] == [31, 29, 31, 30]
    assert rows[0][1] == "2023-12-31T16:00:00"


@pytest.mark.parametrize("direction", [1, -1])
def test_the_hour_that_comes_twice_is_read_in_order(read, small_slabs, direction):
    clock = [f"{hour:02}:{minute:02}" for hour in (0, 1, 2, 2, 3, 4) for minute in (0, 20, 40)]
    rows = read(series([f"2024-10-27 {time}" for time in clock][::direction]), timezone="Europe/Madrid")
    expected = np.datetime64("2024-10-26T22:00:00") + np.arange(18) * np.timedelta64(20, "m")
    assert [row[1] for row in rows] == list(map(str, expected))
    assert [row[4] for row in rows] == list(range(18))[::direction]


def test_a_time_that_the_clocks_skipped_is_refused(read):
    with pytest.raises(InputError, match=r"line 3.*never happened.*fixed offset"):
        read(series(["2024-03-31 01:00", "2024-03-31 02:00"]), timezone="Europe/Madrid")


def test_slabs_change_nothing(read, small_slabs):
    text = "time,station,pm25\n" + spaced("a", range(0, 20 * HOUR, HOUR)) + spaced("b", [0, 7 * HOUR])
    assert [row[2] for row in read(text)] == [HOUR] * 22
    with pytest.raises(InputError, match="line 24"):
        read(text + "soon,b,1\n")


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8),
    st.sampled_from([",.", ";,", "\t."]),
)
def test_values_come_back_exactly(read, values, marks):
    separator, decimal = marks
    rows = [("time", "station", "pm25")]
    rows += [(f"2024-01-01T0{at}:00Z", "a", repr(x).replace(".", decimal)) for at, x in enumerate(values)]
    text = "\n".join(map(separator.join, rows))
    assert [row[4] for row in read(text, decimal=decimal, period_s=HOUR)] == values


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text(',;"\n 0-.:/eZ#(\0é', max_size=3)), max_size=4))
def test_damage_gives_readings_or_a_message(read, edits):
    text = CLEAN
    for at, inserted in edits:
        text = text[:at] + inserted + text[at + 1 :]
    try:
        outcome = read(text, timezone="Europe/Madrid")
    except InputError as error:
        outcome = str(error).startswith("air.csv")
    assert outcome


@pytest.mark.parametrize(
    ("network", "periods_s"),
    [("beijing2018", {HOUR}), ("logan", {900}), ("epa_monthly", {days * DAY for days in (28, 29, 30, 31)})],
)
def test_real_networks_give_every_value(shared, network, periods_s):
    path = shared / "data/networks" / network / "readings.csv.gz"
    with gzip.open(path, "rt") as file:
        rows = sorted(list(csv.reader(file))[1:], key=lambda row: (row[1], row[0]))
    chunks = sorted(read_readings(path), key=lambda chunk: chunk.station)
    expected = [[float(cell or "nan") for cell in row[2:]] for row in rows]
    np.testing.assert_array_equal(np.concatenate([chunk.values for chunk in chunks]), expected)
    starts = np.array([row[0][:-1] for row in rows], "datetime64[ms]").astype(np.int64)
    np.testing.assert_array_equal(np.concatenate([chunk.start_ms for chunk in chunks]), starts)
    assert set(np.concatenate([chunk.period_ms for chunk in chunks]) / 1000) == periods_s
