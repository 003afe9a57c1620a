import io
import tempfile

import pytest

from airquilt.core.times import now_ms
from airquilt.store import Store, jobs, tokens
from airquilt.web.app import create_app
from airquilt.web.jobs import runner
from rig import wait_for


def test_another_web_process_sees_a_job_and_can_cancel_it(api, store, folder):
    other = type(api)(create_app(folder), api.token)
    with store.lock("compaction"):  # The job waits for this, so it cannot finish by itself.
        job = api.post("evaluations", status=202)
        wait_for(lambda: other.get(f"jobs/{job['id']}")["progress"] == "Reading the recent weeks.")
        assert api.get("nodes")
        other("DELETE", f"jobs/{job['id']}")
        assert api.finished(job)["state"] == "cancelled"


def test_a_job_whose_process_has_gone_says_so_and_frees_its_place(api, store):
    lost = [jobs.add(store, "plan", now_ms=now_ms() - jobs.LOST_AFTER_MS) for _ in range(jobs.MAX_RUNNING)]
    assert api.get(f"jobs/{lost[0]}")["state"] == "failed"
    for _ in range(jobs.MAX_RUNNING):
        jobs.add(store, "plan", now_ms=now_ms())
    assert "running already" in api.post("evaluations", status=429)["error"]


def test_old_jobs_are_forgotten(store):
    for _ in range(3 * jobs.KEPT_OF_A_KIND):
        jobs.end(store, jobs.add(store, "plan", now_ms=0), "done", "", now_ms=0)
    assert len(jobs.listing(store, now_ms=0)) == jobs.KEPT_OF_A_KIND + 1


def test_a_refused_import_gives_its_reason_and_leaves_no_upload(api, tmp_path, monkeypatch):
    (uploads := tmp_path / "uploads").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(uploads))
    file = io.BytesIO(b"time,station,no2\n2020-01-01T00:00Z,a,3\n"), "mine.csv"
    job = api.finished(api.post("imports", data={"file": file}))
    assert job["state"] == "failed"
    assert "mine.csv" in job["progress"]
    assert "unit" in job["progress"]
    assert not list(uploads.iterdir())


def test_a_plan_maps_less_uncertainty_where_its_sensors_go(api, store):
    job = api.finished(api.post("plan/trials", {"count": 2, "quantities": ["PM2.5"]}))
    outcome = job["result"]
    found = outcome["uncertainty"]
    shares = [after / before for before, after in zip(found["before"], found["after"], strict=True) if before]
    assert min(shares) < 0.97
    assert max(shares) == pytest.approx(1, abs=0.03)
    assert api.get("plan")["count"] == 5
    adopted = api.post(f"plan/trials/{job['id']}/adopt")
    assert [row["site"] for row in adopted[:2]] == [site["site"] for site in outcome["advice"]["sites"]]
    assert api.get("plan")["count"] == 2
    api.post(f"plan/trials/{jobs.add(store, 'plan', now_ms=now_ms())}/adopt", status=404)


def test_a_budget_buys_all_that_it_can_as_it_does_by_the_command(api):
    terms = {"budget": 700, "site_cost": 100, "quantities": ["pm25"], "moves": 0}
    assert len(api.finished(api.post("plan/trials", terms))["result"]["advice"]["sites"]) == 7


def test_an_uploaded_extract_becomes_the_street_map(tmp_path, api, shared):
    with Store(tmp_path / "empty", create=True) as empty:
        fresh = type(api)(create_app(empty.folder), tokens.issue(empty, "api", now_ms=now_ms()))
    extract = min((shared / "data/osm").glob("*.pbf"), key=lambda file: file.stat().st_size)
    job = fresh.finished(
        fresh.post("landuse", data={"file": (io.BytesIO(extract.read_bytes()), extract.name)})
    )
    assert "km of streets" in job["result"]["summary"]
    assert "OpenStreetMap" in fresh.get("streets.geojson")["credit"]


@pytest.mark.parametrize(("decimal", "height"), [(",", 1.25), (".", 1250)])
def test_the_decimal_mark_reaches_the_stations_file(api, decimal, height):
    files = {
        "file": (
            io.BytesIO(b"time;station;pm25\n2024-01-01T00:00Z;mast;5\n2024-01-01T01:00Z;mast;6\n"),
            "a.csv",
        ),
        "stations": (io.BytesIO(b"station;lat;lon;height\nmast;42;-15;1,250\n"), "stations.csv"),
    }
    assert api.finished(api.post("imports", data=files | {"decimal": decimal}))["progress"] == "Done."
    assert [site["features"] for site in api.get("sites") if site["name"] == "mast"] == [{"height": height}]


def test_a_spare_process_takes_the_next_question_and_goes_when_none_comes(api, app, monkeypatch):
    started, spare = [], runner.Spare
    monkeypatch.setattr(runner, "Spare", lambda target: started.append(spare(target)) or started[-1])
    app.extensions["jobs"].keeps_spare = True
    assert api.get("history", quantity="no2")["quantity"] == "no2"
    monkeypatch.setattr(runner, "SPARE_S", 0)
    monkeypatch.setattr(runner, "Child", None)
    assert api.get("history", quantity="pm25")["quantity"] == "pm25"
    assert len(started) == 2
    wait_for(lambda: all(each.process.returncode is not None for each in started))
