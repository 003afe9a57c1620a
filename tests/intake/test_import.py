import json
import signal
import subprocess
from contextlib import contextmanager

import pytest

from airquilt.intake import files
from airquilt.store import Store
from rig import PROGRAMS, cli, csv_rows, wait_for

HEAD = "time,station,pm25\n"
TABLES = ("blocks", "channels", "nodes", "sites", "deployments", "hours", "flags", "imports")


def hours(station, first, last, value=5):
    return "".join(f"2024-01-01T{hour:02}:00Z,{station},{value}\n" for hour in range(first, last))


@pytest.fixture
def run(tmp_path):
    """Runs a command on one store. An argument with a line break in it becomes a file."""

    def command(*arguments, **options):
        given = list(arguments)
        for at, text in enumerate(arguments):
            if "\n" in str(text):
                given[at] = tmp_path / f"file{at}.csv"
                given[at].write_text(text)
        return cli(*given, "--data", tmp_path / "data", **options)

    return command


def rows_in(folder):
    with Store(folder) as store:
        return {table: store.sql.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in TABLES}


def test_a_table_with_a_column_for_each_station_is_told_its_remedy(run):
    rows = "2024-01-01T00:00Z,1,2\n2024-01-01T01:00Z,3,4\n"
    assert "each column is a station" in run("import", "time,north,south\n" + rows, fails=True)
    assert "each column is a station" not in run("import", "time,pm25,battery\n" + rows, fails=True)


def test_the_epa_formula_is_the_one_that_belongs_to_the_channel_in_use(run):
    rows = "2024-01-01T00:00Z,a,50,{0}\n2024-01-01T01:00Z,a,50,{0}\n"
    run("import", "time_stamp,name,humidity,pm2.5_cf_1\n" + rows.format(200))
    run("calibrate", "a", "--epa-humidity")
    assert [row["corrected"] for row in csv_rows(run("export", "hourly", "--quantity", "pm25"))] == [
        "106.24"
    ] * 2
    run("import", "time_stamp,name,humidity,pm2.5_atm\n" + rows.format(100))
    run("node", "use", "a", "pm25", "atm")
    corrected = [float(row["corrected"]) for row in csv_rows(run("export", "hourly", "--quantity", "pm25"))]
    assert corrected == pytest.approx([80.04, 80.04])


def test_repeating_changes_nothing_and_an_overlap_adds_the_rest(run):
    assert "4 values added and 0 known" in run("import", HEAD + hours("a", 0, 4))
    assert "0 values added and 4 known" in run("import", HEAD + hours("a", 0, 4))
    assert "2 values added and 2 known" in run("import", HEAD + hours("a", 2, 6))
    assert [row["values"] for row in csv_rows(run("imports", "--format", "csv"))] == ["2", "4"]


@pytest.mark.parametrize(
    "other", [HEAD + hours("b", 0, 4) + hours("z", 3, 6, 6), "time,station,pm25 (mg/m3)\n" + hours("z", 3, 6)]
)
def test_another_value_stops_the_whole_file(run, tmp_path, other):
    run("import", HEAD + hours("z", 0, 4))
    run("export", "hourly")
    before = rows_in(tmp_path / "data")
    assert "at 2024-01-01T03:00:00Z for z, but 5 ug/m3 is stored" in run("import", other, fails=True)
    assert rows_in(tmp_path / "data") == before


def test_a_preview_reports_alike_and_keeps_nothing(run, tmp_path):
    assert "4 values would be added" in run("import", HEAD + hours("a", 0, 4), "--preview")
    assert not (tmp_path / "data").exists()
    with Store(tmp_path / "data", create=True) as store:
        shares = []
        preview = files.import_file(store, tmp_path / "file1.csv", preview=True, progress=shares.append)
        assert not any(rows_in(tmp_path / "data").values())
        report = json.loads(json.dumps(files.import_file(store, tmp_path / "file1.csv")))
    assert {key for key in report if report[key] != preview[key]} == {"number", "preview", "summary"}
    assert (report["new_stations"], shares[-1]) == (["a"], 1)


def test_undo_takes_back_values_stations_and_positions(run, tmp_path):
    run("import", HEAD + hours("a", 0, 4))
    before = run("export", "hourly"), run("site", "list", "--format", "csv")
    run(
        "import",
        HEAD + hours("a", 4, 8, -500) + hours("b", 0, 8),
        "--stations",
        "station,lat,lon\na,40,3\nb,40.1,3\n",
    )
    assert any(row["flag"] for row in csv_rows(run("export", "hourly")))
    assert "removed 12 values and 1 station." in run("imports", "--undo", 2)
    assert (run("export", "hourly"), run("site", "list", "--format", "csv")) == before
    assert "no import 2" in run("imports", "--undo", 2, fails=True)
    run("imports", "--undo", 1)
    assert not any(rows_in(tmp_path / "data").values())


def test_a_stations_file_also_places_the_stations_of_earlier_imports(run):
    def latitudes():
        return {row["station"]: row["lat"] for row in csv_rows(run("site", "list", "--format", "csv"))}

    run("import", HEAD + hours("a", 0, 2))
    run("import", HEAD + hours("b", 0, 2), "--stations", "station,lat,lon\na,40.5,3\nb,40.1,3\nc,40.2,3\n")
    assert latitudes() == {"a": "40.5", "b": "40.1"}
    run("imports", "--undo", 2)
    assert latitudes() == {"a": ""}


def test_undo_spares_a_live_node(run):
    run("node", "add", "a", "--lat", 40, "--lon", 3, "--since", "2023-01-01")
    run("import", HEAD + hours("a", 0, 4))
    assert "and 0 stations" in run("imports", "--undo", 1)
    assert [row["name"] for row in csv_rows(run("node", "list", "--format", "csv"))] == ["a"]


def test_positions_are_compared_with_the_stored_sites(run):
    run("node", "add", "a", "--lat", 40.4, "--lon", -3.7)
    assert "wrong way round" in run(
        "import", HEAD + hours("b", 0, 2), "--stations", "station,lat,lon\nb,-3.71,40.41\n", fails=True
    )
    assert "--station" in run(
        "import", "time,station,pm25,lat,lon\n" + hours("a", 0, 2, "5,51,0.1"), fails=True
    )


def test_a_list_of_sites_is_a_stations_file(run, tmp_path):
    readings = HEAD + hours("=a", 0, 2) + hours("007", 0, 2) + hours("shed", 0, 2)
    run(
        "import",
        readings,
        "--stations",
        "station,lat,lon,reference,indoor,height\n=a,40.123,-3.5,1,0,2.125\n007,40.2,-3.4,0,1,\n",
    )
    listed = run("site", "list", "--format", "csv")
    run("imports", "--undo", 1)
    run("import", readings, "--stations", listed)
    assert "'=a,40.123,-3.5" in listed
    assert run("site", "list", "--format", "csv") == listed


@contextmanager
def import_under_way(data):
    """A real import that has committed some pieces. It reads from a pipe, so it ends only once that is closed."""
    text = "time,station," + ",".join(f"x{at}" for at in range(500)) + "\n"
    text += "".join(f"{1_000_000_000 + 86400 * day},b" + ",1" * 500 + "\n" for day in range(2600))
    command = [PROGRAMS / "airquilt", "import", "/dev/stdin", "--data", data]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdin.write(text.encode())
        process.stdin.flush()
        wait_for(lambda: rows_in(data)["blocks"] > 100)
        yield process


def test_live_readings_arrive_during_an_import(rig):
    rig.serve()
    board = rig.board()
    rig.agent(rig.enrol("a"), board)
    with import_under_way(rig.data) as process:
        board.send(pm25=7)
        assert [(row["station"], row["value"]) for row in wait_for(rig.readings)] == [("a", "7.0")]
    assert process.returncode == 0
    assert [row["values"] for row in rig.rows("imports")] == [500 * 2600]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_an_import_that_is_cut_short_leaves_nothing(run, tmp_path, how):
    run("import", HEAD + hours("a", 0, 4))
    before, data = run("export", "readings"), tmp_path / "data"
    with import_under_way(data) as process:
        process.send_signal(how)
        process.wait(60)
    assert run("export", "readings") == before
    assert "0 values added" in run("import", HEAD + hours("a", 0, 4))
    assert [rows_in(data)[table] for table in ("blocks", "channels", "nodes", "imports")] == [1, 1, 1, 1]
