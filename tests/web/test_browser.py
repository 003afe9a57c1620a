"""The operator's week in Chromium."""

import re
import tomllib
from pathlib import Path

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from airquilt.core.times import HOUR_MS, now_ms
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.cycle import cycle_if_due
from airquilt.services.maps.layers import load_layer
from airquilt.services.settings import change_settings
from airquilt.store import alerts, network, overlays, results
from airquilt.store.results import CycleReport
from browsing import press, show
from records import deliver, enrol
from rig import csv_rows

MARKUP = '<img src=x onerror="document.title=1">'
PAGES = (
    "",
    "nodes",
    "enrol",
    "faults",
    "alerts",
    "patterns",
    "patterns?part=unusual",
    "calibrate",
    "plan",
    "data",
    "settings",
)


def test_from_an_empty_install_to_a_first_reading_and_confirmed_advice(rig, visit, tmp_path):
    rig.serve()
    page = visit(rig.link)
    page.get_by_role("link", name="Enrol a node").click()
    page.get_by_label("Name", exact=True).fill("gate")
    page.locator(".map.pointing").click(position={"x": 450, "y": 200})
    lat = float(page.get_by_label("Latitude").input_value())
    press(page, "Enrol")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download its file").first.click()
    download.value.save_as(config := tmp_path / "node.toml")
    assert tomllib.loads(config.read_text())["name"] == "gate"
    assert rig.node("gate")["lat"] == lat
    expect(page.get_by_text("Waiting for its first reading")).to_be_visible()
    rig.agent(config, board := rig.board())
    board.send(temperature=21.4)
    expect(page.get_by_role("button", name="Temperature")).to_contain_text("21.4")

    show(page, "plan")
    page.get_by_label("New sensors").fill("2")
    page.get_by_label("Compare both methods").uncheck()
    press(page, "Draw")
    for x, y in ((200, 100), (600, 100), (600, 380), (200, 380)):
        page.locator(".map").click(position={"x": x, "y": y})
    press(page, "Finish")
    press(page, "Find sites")
    press(page, "Save and push")
    in_force = page.get_by_label("The advice in force")
    expect(in_force).to_contain_text("Confirmed by 1 of 1 node")
    expect(in_force.get_by_role("listitem")).to_have_count(2)


def test_the_map_runs_into_the_forecast_and_answers_by_keyboard(page):
    expect(page.get_by_text("The median AQI of")).to_be_visible()
    page.get_by_label("Quantity").select_option("no2")
    expect(page.get_by_label("Legend")).to_contain_text("NO₂, µg/m³")
    page.get_by_label("Hour").press("End")
    expect(page.locator("output")).to_contain_text("Forecast")
    page.get_by_role("application").press("Enter")
    expect(page.get_by_text("Nine times in ten between")).to_be_visible()
    press(page, "Uncertainty")
    expect(page.get_by_label("Legend")).to_contain_text("±")


def test_triage(page, store, names):
    page.get_by_role("link", name=f"Sensor fault · {names['faulty']}").click()
    expect(page.get_by_text("Flagged, and left out").first).to_be_visible()
    press(page, "Exclude the period")
    press(page.get_by_role("dialog"), "Exclude")
    expect(page.locator(".key").get_by_text("Excluded").first).to_be_visible()
    (alert,) = [a for a in alerts.open_alerts(store) if (a.cause, a.node) == ("fault", names["faulty"])]
    assert {verdict.start_ms for verdict in overlays.verdicts(store)} == {alert.start_ms}
    press(page, "Acknowledge")
    expect(page.get_by_text("Acknowledged.")).to_be_visible()
    assert alerts.get_alert(store, alert.id).acknowledged_ms


def test_a_widespread_fault_names_its_nodes(store, login_link, visit):
    for name in "abcd":
        enrol(store, name)
        deliver(store, name, {"humidity": [60, 61, 63, *[130] * 5]}, start=now_ms() // HOUR_MS - 8)
    cycle_if_due(store)
    review(store, BrokerState("", 0), now_ms=now_ms())
    page = visit(login_link)
    show(page, "alerts")
    page.get_by_role("button", name="Impossible values at many nodes").click()
    expect(page.get_by_label("The nodes").get_by_role("link")).to_have_text(list("abcd"))
    expect(page.get_by_label("The chosen alert")).not_to_contain_text("`")


def test_dragging_over_a_chart_excludes_those_hours_in_the_networks_zone(store, login_link, visit, names):
    change_settings(store, {"timezone": "Asia/Kathmandu"})
    page = visit(login_link, timezone_id="America/Denver")
    show(page, f"node?node={names['first']}&quantity=pm25")
    chart = page.locator(".u-over")
    chart.hover(position={"x": 200, "y": 50})
    page.mouse.down()
    chart.hover(position={"x": 300, "y": 50})
    page.mouse.up()
    press(page, "Exclude")
    assert page.get_by_label("From").input_value().endswith(":45")
    press(page.get_by_role("dialog"), "Exclude")
    expect(page.get_by_text("Excluded: PM2.5")).to_be_visible()
    (verdict,) = overlays.verdicts(store)
    assert verdict.start_ms % HOUR_MS == 0
    assert 14 <= (verdict.end_ms - verdict.start_ms) / HOUR_MS <= 20
    press(page, "Undo")
    expect(page.get_by_text("Excluded: PM2.5")).to_have_count(0)


def test_calibrate(page, api, names):
    show(page, "calibrate?node=twin")
    page.get_by_label("Reference", exact=True).fill(names["first"])
    press(page, "Fit")
    expect(page.get_by_text("The fit can be used")).to_be_visible()
    expect(page.locator(".uplot")).to_have_count(2)
    assert api.get("calibrations") == []
    press(page, "Apply")
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    twin, truth = (api.get("node/series", node=node, quantity="pm25") for node in ("twin", names["first"]))
    assert twin["corrected"] == pytest.approx(truth["raw"], rel=0.1, abs=1)
    press(page, "Undo")
    expect(page.get_by_text("Undone", exact=True)).to_be_visible()


def test_plan_with_candidates_by_both_methods(page, store, tmp_path):
    home = network.sites(store)[0]
    rows = [f"{MARKUP[:9]}{n},{home.lat + n / 200},{home.lon - n / 300}" for n in range(1, 7)]
    (file := tmp_path / "posts.csv").write_text("\n".join(["name,lat,lon", *rows]))
    show(page, "plan")
    page.get_by_label("Candidates file").set_input_files(file)
    expect(page.get_by_text("6 places")).to_be_visible()
    page.get_by_label("New sensors").fill("3")
    page.get_by_role("combobox", name="For").select_option("pm25")
    press(page, "Find sites")
    kriging = page.get_by_role("region", name="GEM on kriging")
    expect(kriging.get_by_role("heading", name=MARKUP[:9]).nth(2)).to_be_visible()
    expect(page.get_by_role("region", name="GEM on AQInf")).to_contain_text("3 sensors would cut")
    expect(page.get_by_label("The gain curve")).to_be_visible()
    press(page, "Before")
    with page.expect_download() as download:
        press(kriging, "CSV")
    press(kriging, "Save and push")
    expect(page.get_by_label("The advice in force")).to_contain_text(MARKUP[:9])
    pushed = [site["site"] for site in results.latest_advice(store).body["sites"]]
    assert [row["site"] for row in csv_rows(Path(download.value.path()).read_text())][:3] == pushed


def test_import_with_a_preview_then_download(page, store, tmp_path):
    (file := tmp_path / "mine.csv").write_text("Time;NO2\n2020-01-01 01:00;3,5\n2020-01-01 02:00;4,5\n")
    show(page, "data")
    page.get_by_label("Readings", exact=True).set_input_files(file)
    page.get_by_text("If the file leaves something out").click()
    for label, text in (("Time zone", "Europe/Warsaw"), ("Units", "no2=ppb"), ("The station's name", "roof")):
        page.get_by_label(label).fill(text)
    press(page, "Preview")
    expect(page.get_by_text("2 values would be added")).to_be_visible()
    assert not network.find_node(store, "roof")
    press(page, "Import 2 values")
    expect(page.get_by_role("heading", name="mine.csv")).to_be_visible()
    page.get_by_role("combobox", name="What").select_option("readings")
    page.get_by_role("combobox", name="Site").fill("roof")
    with page.expect_download() as download:
        press(page, "Download")
    first = csv_rows(Path(download.value.path()).read_text())[0]
    assert (first["time"], first["value"], first["unit"]) == ("2020-01-01T00:00:00Z", "3.5", "ppb")


def test_markup_stays_text_and_every_page_fits_a_phone(store, login_link, visit, names):
    for table in ("nodes", "sites"):
        store.sql.execute(f"UPDATE {table} SET name = ? || name", (MARKUP,))
    name = MARKUP + names["faulty"]
    network.set_note(store, name, MARKUP)
    store.sql.execute("UPDATE alerts SET node = ? || node, message = ? WHERE node <> ''", (MARKUP, MARKUP))
    cycle_if_due(store)
    page = visit(login_link, width=360)
    for address in (*PAGES, f"node?node={name}"):
        show(page, address)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address
        assert not page.locator("img[src=x]").count()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    press(page, "Move")
    box = page.locator("dialog .map.pointing").bounding_box()
    for step in range(400):  # Until the pointer finds a node.
        page.mouse.move(box["x"] + box["width"] / 2 - 60 + step % 20 * 6, box["y"] + 60 + step // 20 * 6)
        if page.locator(".leaflet-tooltip").count():
            break
    expect(page.locator(".leaflet-tooltip")).to_contain_text(MARKUP)


def test_a_failed_cycle_says_so(store, login_link, visit):
    report = results.load(store, CycleReport)
    report.error, report.ended_ms = "maps: out of memory", now_ms() - 5 * HOUR_MS
    results.save(store, report)
    page = visit(login_link)
    expect(page.get_by_role("alert")).to_contain_text(re.compile("analysis failed.*out of memory"))
    expect(page.get_by_text("Analysed 5 h ago")).to_be_visible()


def test_a_fire_is_marked_asked_about_and_answered_in_one_click(store, login_link, visit, names):
    last, name = now_ms() // HOUR_MS - 1, names["first"]
    smoke = {"pm25": [20 + hour % 5 for hour in range(100)] + [180, 240, 150, 260, 210, 190]}
    enrol(
        store, "bakery", lat=network.get_site(store, name).lat + 0.01, lon=network.get_site(store, name).lon
    )
    deliver(store, "bakery", smoke, start=last + 1 - len(smoke["pm25"]))
    cycle_if_due(store)
    review(store, BrokerState("", 0), now_ms=now_ms())
    page = visit(login_link)
    expect(page.locator(".key")).to_contain_text("Unconfirmed")
    page.get_by_role("link", name="Local event or fault? · bakery").click()
    expect(page.locator(".clues")).to_contain_text("as a plume does")
    expect(page.locator("figure .key").first).to_contain_text("Unconfirmed, and in use")
    page.get_by_role("button", name="It is a local event").dblclick()
    expect(page.locator("#toasts")).to_contain_text("until the episode ends")
    assert [(v.node, v.good, v.lasting) for v in overlays.verdicts(store)] == [("bakery", True, True)]


def test_an_aqi_of_three_digits_stays_on_one_line(page):
    chip = page.locator(".chip.large").first
    height = chip.bounding_box()["height"]
    chip.evaluate("""chip => {
        chip.textContent = "105";
        chip.nextElementSibling.firstChild.textContent = "Unhealthy for Sensitive Groups";
    }""")
    assert chip.bounding_box()["height"] == height
    assert chip.evaluate("chip => chip.scrollWidth <= chip.clientWidth")


def test_sites_whose_indices_miss_what_the_map_shows_do_not_speak_for_the_town(page, store):
    air = load_layer(store, "aqi")
    results.save(store, replace(air, mean=air.mean * 0 + 420))
    page.reload()
    expect(page.locator(".lead").first).to_contain_text("420HazardousThe map's median AQI at")
