"""Revised data, saved choices, and stations that come later."""

import pytest

from airquilt.intake.files import at_stake, import_file, import_rows, undo_import
from airquilt.services import exports
from airquilt.store import network
from airquilt.store.readings import Selection
from airquilt.store.retention import delete_before, thin_before
from airquilt_agent.protocol.errors import InputError

PROVISIONAL = ["10,30,ok", "11,31,ok", "12,32,ok", "500,33,ok"]
RATIFIED = ["10,30,ok", "11.5,31,ok", "12,,ok", "500,33,invalid", "14,34,ok"]


@pytest.fixture
def write(tmp_path):
    def written(rows, name="air.csv", headings="pm25,no2 (ppb),qc"):
        lines = "".join(f"2024-05-06T0{hour}:00Z,a,{row}\n" for hour, row in enumerate(rows))
        (tmp_path / name).write_text(f"time,station,{headings}\n{lines}")
        return tmp_path / name

    return written


def stored(store, kind="readings"):
    exports.prepare(store, kind, exports.ExportRequest(), lambda _: None)
    table = exports.export(store, kind, Selection())
    names = ("quantity", "time", "value" if kind == "readings" else "raw")
    rows = (
        row
        for piece in table.pieces
        for row in zip(*(piece[table.columns.index(n)] for n in names), strict=True)
    )
    return sorted((quantity, str(time), float(value)) for quantity, time, value in rows)


def pm25(store, kind="readings"):
    return [value for quantity, _, value in stored(store, kind) if quantity == "pm25"]


def test_ratified_data_replaces_provisional_data_and_can_be_undone(store, write):
    first = import_file(store, write(PROVISIONAL))["number"]
    before = stored(store), stored(store, "hourly")
    with pytest.raises(InputError, match=r"11\.5 ug/m3 .* but 11 ug/m3 is stored.*`revise`"):
        import_file(store, ratified := write(RATIFIED))
    preview = import_file(store, ratified, revise=True, preview=True)
    assert stored(store) == before[0]

    report = import_file(store, ratified, revise=True)
    for found in (preview, report):
        assert [found[count] for count in ("added", "known", "revised", "withdrawn")] == [2, 4, 1, 3]
        assert [(one["old"], one["new"]) for one in found["largest_changes"]][::3] == [
            ("500 ug/m3", "withdrawn"),
            ("11 ug/m3", "11.5 ug/m3"),
        ]
    assert pm25(store) == pm25(store, "hourly") == [10, 11.5, 12, 14]
    assert import_file(store, ratified, revise=True)["number"] is None
    with pytest.raises(InputError, match="undo that one first"):
        undo_import(store, first)

    again = import_file(store, write(["9", "11.5"], headings="pm25"), revise=True)["number"]
    assert pm25(store) == [9, 11.5, 12, 14]
    undo_import(store, again)
    assert "brings back the 4 values" in at_stake(store, report["number"])
    undo_import(store, report["number"])
    assert (stored(store), stored(store, "hourly")) == before
    assert undo_import(store, first)["removed_stations"] == ["a"]


def test_what_retention_has_deleted_is_not_brought_back(store, write):
    import_file(store, write(PROVISIONAL))
    number = import_file(store, write(RATIFIED), revise=True)["number"]
    delete_before(store, 30_000)
    undo_import(store, number)
    assert stored(store) == []


def test_choices_are_recalled_by_the_headings_until_the_import_is_undone(store, write):
    asked = import_file(store, write(["1", "2"], headings="dust"), preview=True, ask=True, recall=True)
    assert "no analysis reads: 'dust'" in asked["notes"][0]
    assert [column["role"] for column in asked["tables"][0]["columns"]] == ["time", "station", "dust"]
    number = import_file(store, write(["1", "2"], headings="dust"), columns={"dust": "pm25"})["number"]
    later = write(["1", "2", "3"], "later.csv", "Dust")
    report = import_file(store, later, recall=True, preview=True)
    assert (report["added"], "remembered from air.csv" in report["notes"][0]) == (1, True)
    undo_import(store, number)
    assert not import_file(store, later, recall=True, preview=True)["layout"]
    asked = import_file(store, write(["1", "2"], headings="no2"), preview=True, ask=True)
    assert [question["option"] for question in asked["questions"]] == ["units"]


def test_positions_that_come_later_are_an_import_that_says_what_it_holds(store, write, tmp_path):
    import_file(store, write(PROVISIONAL))
    (stations := tmp_path / "stations.csv").write_bytes(
        "station;lat;lon;höhe\na;50;20;1,250\n".encode("cp1252")
    )
    report = import_file(store, None, stations=stations, decimal=",", encoding="cp1252")
    assert report["summary"] == "stations.csv: 1 stored site given a position or features."
    assert network.find_site(store, "a").features == {"höhe": 1.25}
    assert (
        import_rows(store)[0]["undoing"]
        == "This takes away the positions and features that it gave to 1 site."
    )
    assert "Took back what it said of 1 site" in undo_import(store, report["number"])["summary"]
    assert network.find_site(store, "a").lat is None


def test_hourly_values_are_passed_over_where_retention_has_kept_the_hours_means(store, tmp_path):
    rows = "".join(f"2024-05-06T0{n // 60}:{n % 60:02}Z,a,{50 + n % 7}\n" for n in range(120))
    (path := tmp_path / "minutes.csv").write_text(f"time,station,temperature (F)\n{rows}")
    import_file(store, path)
    hourly = "".join(f"{time},a,a,{name},{raw},{raw},°C,\n" for name, time, raw in stored(store, "hourly"))
    path.write_text(f"time,station,node,quantity,raw,corrected,unit,flag\n{hourly}", "utf-8")
    thin_before(store, 30_000)
    report = import_file(store, path)
    assert (report["added"], report["known"]) == (0, 2)
