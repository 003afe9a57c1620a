"""The Plan page, as a hurried operator uses it."""

from pathlib import Path

from playwright.sync_api import expect

from airquilt.services.placement.in_force import renew
from airquilt.services.placement.plan import load_plan
from airquilt.services.placement.planning_input import recent_input
from browsing import press, show


def test_an_outline_survives_pins_and_back_and_its_advice_is_followed_through(page, store, app):
    show(page, "plan")
    page.get_by_label("Compare both methods").uncheck()
    page.get_by_label("New sensors").fill("2")
    with page.expect_response("**/plan/trials"):
        press(page, "Find sites")
    show(page, "nodes")
    app.extensions["jobs"].wait()
    page.go_back()
    expect(page.get_by_role("button", name="Save and push")).to_have_count(1)
    page.get_by_label("Spacing").fill("90000")
    press(page, "Find sites")
    expect(page.locator("form").get_by_role("alert")).to_contain_text("leaves no room")
    expect(page.get_by_role("button", name="Save and push")).to_have_count(0)
    page.get_by_label("Spacing").fill("")

    press(page, "Draw")
    for rank in ("1", "2"):
        page.locator(".map .pin", has_text=rank).click()
    press(page, "Find sites")
    expect(page.locator("form").get_by_role("alert")).to_contain_text("three corners")
    page.locator(".map .pin", has_text="3").click()
    press(page, "Find sites")
    found = page.get_by_role("region", name="GEM on kriging")
    expect(found).to_contain_text("2 sensors would cut the map's error")
    first = found.get_by_role("heading", level=3).first.inner_text()

    press(found, "On the map")
    frame, pin = (page.locator(each).first.bounding_box() for each in (".map", ".map .pin"))
    assert abs(pin["x"] + pin["width"] / 2 - frame["x"] - frame["width"] / 2) < 3

    found.get_by_role("link", name="Enrol").first.click()
    expect(page.get_by_label("Latitude")).not_to_be_empty()
    page.go_back()
    expect(page.get_by_text("As outlined")).to_be_visible()
    expect(page.get_by_label("New sensors")).to_have_value("2")
    expect(found).to_contain_text(first)
    press(found, "Save and push")
    in_force = page.get_by_label("The advice in force")
    expect(in_force).to_contain_text(first)
    assert len(load_plan(store).area.coordinates[0]) == 4

    with page.expect_download() as download:
        press(in_force, "GPX")
    assert "<wpt" in Path(download.value.path()).read_text()
    in_force.get_by_role("button", name="Installed").first.click()
    page.get_by_label("Note").fill("On the <b>second</b> pole.")
    press(page, "Mark as installed")
    came = page.get_by_label("What came of the advice")
    expect(came).to_contain_text("On the <b>second</b> pole.")
    expect(in_force).not_to_contain_text(first.split(" · ")[0])
    expect(page.get_by_label("New sensors")).to_have_value("1")
    renew(store, recent_input(store))
    press(came, "Undo")
    expect(came).to_have_count(0)
    expect(page.get_by_label("New sensors")).to_have_value("2")
