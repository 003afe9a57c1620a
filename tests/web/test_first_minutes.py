"""From an empty install to a live map with advice, with a real `serve`, a browser and stand-ins."""

from playwright.sync_api import expect

from airquilt_sim.feeds.faults import KEY
from airquilt_sim.feeds.server import StandIn
from airquilt_sim.feeds.world import World
from browsing import press, show
from rig import wait_for


def test_a_town_is_picked_and_its_public_sensors_give_a_map(rig, visit, monkeypatch):
    stand_in = rig.enter_context(StandIn(World(sensors=12)))
    monkeypatch.setenv("AIRQUILT_FEEDS_URL", stand_in.url)
    serve = rig.serve()
    page = visit(rig.link)
    page.get_by_role("link", name="Find my town").click()
    page.get_by_label("Name").fill("Quilton")
    assert not stand_in.asked
    press(page, "Find")
    expect(page.get_by_label("Latitude")).to_have_value("42")
    page.get_by_label("OpenAQ key").fill("mistaken")
    press(page, "Show what is there")
    expect(page.get_by_text("It has 8 sensors.")).to_be_visible()
    expect(page.get_by_text("OpenAQ refuses the key")).to_be_visible()
    assert not rig.rows("node", "list")

    page.get_by_label("OpenAQ key").fill(KEY)
    press(page, "Add")
    expect(page.locator(".map .credit")).to_contain_text("Sensor.Community")
    wait_for(lambda: rig.api("/api/v1/advice"), 120, every=0.5)
    wait_for(lambda: len(rig.api("/api/v1/map?quantity=pm25").get("nodes", ())) >= 6, 120, every=0.5)
    expect(page.locator(".map .pin").first).to_be_visible()
    status = rig.api("/api/v1/status")
    assert (status["timezone"], status["nodes"]) == ("Atlantic/Azores", 12)

    show(page, "feeds")
    press(page, "Remove Sensor.Community")
    press(page.locator("dialog"), "Remove")
    expect(page.get_by_text("Off", exact=True)).to_be_visible()
    assert {row["kind"] for row in rig.rows("feed", "list")} == {"openaq", "open-meteo"}
    assert KEY not in serve.output() + page.content()
