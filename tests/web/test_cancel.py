"""A cancelled job has changed nothing, and one that has changed something is not called cancelled."""

import io
from functools import partial

import pytest
from playwright.sync_api import expect

from airquilt.core.times import now_ms
from airquilt.intake.files import import_file, undo_import
from airquilt.services.calibration.colocation import colocate
from airquilt.services.calibration.requests import Colocation
from airquilt.store import jobs, network
from airquilt.web.jobs.process import do
from airquilt.web.jobs.work import take_land_use
from airquilt_agent.protocol.errors import InputError
from browsing import press, show
from rig import wait_for

CSV = b"time,station,pm25\n2020-01-01T00:00Z,mine,3\n2020-01-01T01:00Z,mine,4\n"


def contents(store):
    tables = "nodes", "channels", "imports", "calibrations", "assets"
    return [store.sql.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


def test_an_undo_that_has_hidden_its_values_cannot_be_cancelled(api, store):
    number = api.get("imports")[0]["number"]
    with store.lock("compaction"):  # It needs this only once the values are gone.
        job = api("DELETE", f"imports/{number}")
        wait_for(lambda: api.get(f"jobs/{job['id']}")["committed"])
        assert "too late" in api("DELETE", f"jobs/{job['id']}", status=409)["error"]
    assert api.finished(job)["result"]["removed_stations"] == ["twin"]


@pytest.mark.parametrize("kind", ["import", "undo import", "calibrate", "landuse"])
def test_work_that_outruns_its_cancelling_stops_short_of_any_change(
    store, api, names, tmp_path, request, kind
):
    (file := tmp_path / "mine.csv").write_bytes(CSV)
    if kind == "landuse":
        file = min(
            (request.getfixturevalue("shared") / "data/osm").glob("*.pbf"), key=lambda f: f.stat().st_size
        )
        store.sql.execute("UPDATE sites SET lat = NULL, lon = NULL")
    fit = Colocation(node="twin", reference=names["first"], quantities=["pm25"], apply=True)
    work = {
        "import": partial(import_file, path=file),
        "undo import": partial(undo_import, number=api.get("imports")[0]["number"]),
        "calibrate": partial(colocate, asked=fit),
        "landuse": partial(take_land_use, file=file),
    }
    before, number = contents(store), jobs.add(store, kind, now_ms=now_ms())
    api("DELETE", f"jobs/{number}")
    with pytest.raises(InputError, match="Cancelled"):
        do(store, number, work[kind])
    assert contents(store) == before


def test_an_import_that_is_cancelled_half_way_leaves_nothing_behind(api, store):
    rows = "".join(f"2020-01-{1 + n // 4000:02}T00:00Z,s{n % 4000},3\n" for n in range(40_000))
    before = contents(store)
    file = io.BytesIO(f"time,station,pm25\n{rows}".encode()), "mine.csv"
    job = api.post("imports", data={"file": file, "preview": "true"})
    wait_for(lambda: store.sql.execute("SELECT 1 FROM channels WHERE node IS NULL").fetchall(), every=0.01)
    api("DELETE", f"jobs/{job['id']}")
    assert (api.finished(job)["state"], contents(store)) == ("cancelled", before)


def test_a_ticket_that_is_cancelled_before_its_upload_arrives_starts_nothing(api, store):
    assert api.post("jobs/cancel", {"ticket": "t1"})["state"] == "cancelled"
    api.client.environ_base["HTTP_X_JOB_TICKET"] = "t1"
    assert (
        "nothing was started"
        in api.post("imports", data={"file": (io.BytesIO(CSV), "a.csv")}, status=400)["error"]
    )
    api.client.environ_base["HTTP_X_JOB_TICKET"] = "t2"
    api.finished(api.post("imports", data={"file": (io.BytesIO(CSV), "a.csv")}))
    assert api.post("jobs/cancel", {"ticket": "t2"})["state"] == "done"


@pytest.mark.parametrize("arrived", [False, True])
def test_cancel_during_an_upload_imports_nothing(page, store, app, tmp_path, arrived):
    (file := tmp_path / "mine.csv").write_bytes(CSV + (b" " * 99 + b"\n") * 20_000)
    show(page, "data")
    page.get_by_label("Readings", exact=True).set_input_files(file)
    press(page, "Preview")
    expect(page.get_by_text("2 values would be added")).to_be_visible()
    if not arrived:
        network_of = page.context.new_cdp_session(page)
        slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 20_000}
        network_of.send("Network.enable")
        network_of.send("Network.emulateNetworkConditions", slow)
    with store.lock("import"):  # So that the job is still there to be cancelled.
        press(page, "Import 2 values")
        expect(
            page.get_by_role("status").filter(has_text="Waiting" if arrived else "Uploading")
        ).to_be_visible()
        press(page, "Cancel")
        expect(page.get_by_text("Cancelled. Nothing was changed.")).to_be_visible()
    app.extensions["jobs"].wait()
    assert not network.find_node(store, "mine")


def test_cancel_during_an_undo_is_offered_only_while_it_is_true(page, store):
    show(page, "data")
    before = contents(store)
    with store.lock("import"):
        press(page, "Undo")
        press(page, "Undo it")
        press(page.locator(".working"), "Cancel")
        expect(page.get_by_text("Cancelled. Nothing was changed.")).to_be_visible()
    assert contents(store) == before
    with store.lock("compaction"):
        press(page, "Undo")
        press(page, "Undo it")
        expect(page.get_by_text("Removing its values")).to_be_visible()
        expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    expect(page.get_by_text("test: removed")).to_be_visible()
    assert not network.find_node(store, "twin")


def test_a_dialog_that_has_been_sent_offers_no_cancel(page, store):
    show(page, "node?node=twin")
    press(page, "Note")
    page.get_by_role("textbox", name="Note").fill("On the mast")
    with store.writing():  # The request waits for this.
        press(page, "Save")
        expect(page.get_by_role("button", name="Cancel")).to_be_disabled()
    expect(page.get_by_text("The note is saved")).to_be_visible()
