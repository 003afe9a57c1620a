"""Commands ask before they destroy or go astray, and scripts with no terminal still run."""

import signal

import pytest
from click.testing import CliRunner

from airquilt.cli.main import airquilt
from airquilt.store.imports import writer
from airquilt.store.imports.history import mark_stale
from terminal import typed


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "mine.csv").write_text(
        "time,station,pm25\n2022-01-08T00:00Z,a,1\n2022-01-08T01:00Z,a,2\n"
    )
    return path


def test_undoing_an_import_asks_a_person_but_not_a_script(rig, file):
    rig.cli("import", file)
    status, shown, _ = typed("n", "imports", "--undo", 1, "--data", rig.data)
    assert (status, "2 values from mine.csv" in shown, len(rig.readings())) == (1, True, 2)
    rig.cli("imports", "--undo", 1)
    assert rig.readings() == []


def test_ctrl_c_that_comes_too_late_does_not_hide_what_was_done(rig, file, monkeypatch):
    def interrupted(*given):
        signal.raise_signal(signal.SIGINT)
        mark_stale(*given)

    monkeypatch.setattr(writer, "mark_stale", interrupted)
    result = CliRunner().invoke(airquilt, ["import", str(file), "--data", str(rig.data)])
    assert ("2 values added" in result.output, "too late" in result.output) == (True, True)
    assert len(rig.readings()) == 2
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("command", ["node add a", "import mine.csv", "token"])
def test_a_new_store_is_announced_and_a_likely_misspelling_is_named(tmp_path, file, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    first, slip = (
        CliRunner().invoke(airquilt, [*command.split(), *data]) for data in ([], ["--data", "airquilt-dta"])
    )
    assert "airquilt-data is a new folder" in first.stderr
    assert (slip.exit_code, "there is a store in airquilt-data" in slip.stderr) == (1, True)
    (tmp_path / "airquilt-dta").mkdir()
    meant = CliRunner().invoke(airquilt, [*command.split(), "--data", "airquilt-dta"])
    assert (meant.exit_code, "There is one in airquilt-data" in meant.stderr) == (0, True)


@pytest.mark.parametrize(
    ("known", "slips", "others"),
    [
        ("data", ["dta", "daat", "dsta", "dataa"], ["data2", "data-b", "data-old"]),
        ("city-a", ["cty-a"], ["city-b"]),
        ("run1", [], ["run2", "run10"]),
        ("data-north", ["data_north"], ["data-south"]),
        ("old", [], ["odd"]),
    ],
)
def test_a_script_is_stopped_only_by_one_mistyped_letter(tmp_path, known, slips, others):
    for name in (known, *slips, *others):
        result = CliRunner().invoke(airquilt, ["token", "--data", str(tmp_path / name)])
        assert (result.exit_code == 0) == (tmp_path / name).exists() == (name not in slips), name


def test_a_person_is_asked_only_about_a_folder_that_looks_misspelt(tmp_path, file):
    status, shown, _ = typed("", "import", file, cwd=tmp_path)
    assert (status, "Go ahead?" in shown) == (0, False)
    status, shown, _ = typed("", "node", "add", "a", "--data", "airquilt-dta", cwd=tmp_path)
    assert (status, "Go ahead?" in shown, (tmp_path / "airquilt-dta").exists()) == (1, True, False)
