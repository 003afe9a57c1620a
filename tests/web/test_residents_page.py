"""The public site and the maps' bearings, in Chromium."""

import base64
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from airquilt.analysis.model import Cube, Sites
from airquilt.core.periods import Period
from airquilt.core.times import HOUR_MS, now_ms
from airquilt.quality.query import query
from airquilt.services.cycle import cycle_if_due
from airquilt.services.maps.layers import STREETS
from airquilt.services.public.air import NOW, load_air
from airquilt.services.public.choices import Showing, show_sensor
from airquilt.services.settings import change_settings
from airquilt.store import network, results
from airquilt.store.settings import load_settings
from airquilt.web.public import cache
from browsing import press, show
from records import store_cube

WCAG_AA = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def assert_accessible(page):
    found = Axe().run(page, options={"runOnly": WCAG_AA, "resultTypes": ["violations"]})
    assert found.violations_count == 0, found.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def tab_to(page, locator):
    for _ in range(30):
        page.keyboard.press("Tab")
        if locator.evaluate("element => element === document.activeElement"):
            return
    pytest.fail("the keyboard does not reach it")


@pytest.fixture
def tile_host(monkeypatch):
    """A stand-in for OpenStreetMap's tiles. It lists each tile's (path, headers)."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(PIXEL)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        monkeypatch.setenv(
            "AIRQUILT_TILES_URL", f"http://127.0.0.1:{server.server_port}/{{z}}/{{x}}/{{y}}.png"
        )
        yield asked
        server.shutdown()


def test_a_resident_finds_the_air_at_home_by_keyboard_on_a_small_phone(store, served, visit, names):
    change_settings(store, {"public_view": True, "public_name": "Quilton <air>"})
    show_sensor(store, Showing(node=names["first"], name="Łódka School"))
    cycle_if_due(store)
    air, home = load_air(store), network.get_site(store, names["faulty"])
    here = air.grid.cell_at(home.lat, home.lon)
    air.places.index[NOW, here], air.places.unconfirmed[NOW, here] = 180, True
    results.save(store, air)
    position = {"latitude": home.lat, "longitude": home.lon}
    page = visit(f"{served}/public", width=320, geolocation=position, permissions=["geolocation"])
    expect(page.locator("#headline")).to_contain_text("This level or worse at")
    expect(page.locator("#headline")).to_contain_text("Worst on the map: Unhealthy (180, unconfirmed)")
    expect(page.get_by_role("heading", level=1)).to_have_text("Quilton <air>")

    tab_to(page, page.get_by_role("button", name="Find me"))
    page.keyboard.press("Enter")
    place = page.locator("#place")
    expect(place.get_by_role("heading", name="Where you are")).to_be_focused()
    expect(place.locator(".rating")).to_have_css("background-color", "rgb(255, 0, 0)")
    for words in (
        "180 Unhealthy Main pollutant",
        "a local event",
        "Cut down on long",
        "Noise:",
        "Temperature:",
    ):
        expect(place).to_contain_text(words)
    expect(place.get_by_role("rowheader", name="Tomorrow forecast")).to_be_visible()
    assert place.get_by_role("rowheader").count() >= 9
    assert_accessible(page)
    loaded = page.evaluate(
        "performance.getEntries().filter(each => each.transferSize).map(each => [each.name, each.transferSize])"
    )
    assert 50_000 < sum(size for _, size in loaded) < 300_000
    assert not [address for address, _ in loaded if "?" in address or "#" in address]

    search = page.get_by_role("searchbox")
    search.fill("lodka 12")
    expect(page.locator(".search button")).to_have_text(
        ["Łódka School Public sensor, Old Town"], timeout=9000
    )
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(place).to_contain_text("Measured by this sensor")
    search.fill("street 12")
    page.keyboard.press("Enter")
    expect(place.get_by_role("heading", name="Street 12", exact=True)).to_be_focused()
    page.set_viewport_size({"width": 1280, "height": 800})
    page.locator("#map").press("Enter")
    expect(place.get_by_role("heading", name="The place that you chose")).to_be_visible()
    page.go_back()
    expect(place).to_be_hidden()
    page.context.set_geolocation({"latitude": 0, "longitude": 0})
    page.reload()
    press(page, "Find me")
    expect(place).to_contain_text("No sensor is near enough")

    page.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=800))
    page.get_by_role("link", name="Polski").click()
    expect(page.locator("#notices .notice").first).to_contain_text("nieaktualne. Najnowszy pomiar")
    page.locator("#map").click()
    expect(place.get_by_role("heading", name="Poprzedzający tydzień")).to_be_visible()
    assert not [
        word for word in ("teraz", "prognoza", "Wszyscy") if word in page.locator("main").inner_text()
    ]
    assert_accessible(page)

    page.set_viewport_size({"width": 320, "height": 340})
    page.goto(f"{served}/public/widget?place=Łódka School")
    expect(page.locator(".rating")).to_contain_text("Łódka School")
    expect(page.locator(".notice").first).to_contain_text("out of date")
    assert_accessible(page)


def test_a_resident_is_told_what_is_wrong(store, served, browser, monkeypatch):
    monkeypatch.setattr(cache, "RECHECK_S", 0)
    with browser.new_context(viewport={"width": 320, "height": 600}) as context:
        page = context.new_page()
        page.goto(f"{served}/public")
        expect(page.get_by_text("not published")).to_be_visible()
        assert_accessible(page)
        change_settings(store, {"public_view": True})
        page.route("**/map.json", lambda route: route.abort(), times=1)
        page.reload()
        expect(page.get_by_text("cannot be loaded just now")).to_be_visible()
        press(page, "Try again")
        expect(page.get_by_text("no measurements to show yet")).to_be_visible()


def test_an_operator_searches_the_streets_and_chooses_what_is_public(page, store, names):
    show(page, "enrol")
    page.get_by_role("searchbox").fill("old town")
    page.keyboard.press("Enter")
    expect(page.get_by_role("searchbox")).to_have_value("Old Town")
    expect(page.get_by_label("Latitude")).to_have_value("")
    drawn = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
    assert page.locator("canvas.labels").evaluate(drawn)

    show(page, "settings")
    press(page, "Make a sensor public")
    page.locator("dialog").get_by_label("Node").fill(names["first"])
    press(page, "Make it public")
    expect(page.get_by_role("button", name="Make private")).to_be_visible()
    logo = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 4 2"><circle cx="1" cy="1" r="1"/></svg>'
    press(page, "Add a logo")
    page.get_by_label("A picture").set_input_files(
        {"name": "a.svg", "mimeType": "image/svg+xml", "buffer": logo.encode()}
    )
    press(page.locator("dialog"), "Save")
    expect(page.get_by_text("It has a logo.")).to_be_visible()
    assert results.load_asset(store, "logo").startswith(PIXEL[:8])


def test_a_resident_of_a_second_town_finds_it_on_the_map(store, served, visit):
    last = now_ms() // HOUR_MS - 1
    near = query(store, Period.of_hours(last - 239, last), network.deployments(store)[4:9]).raw
    far = Sites([f"far-{at}" for at in range(5)], near.sites.lat + 0.9, near.sites.lon + 1.6)
    store_cube(store, Cube(near.times, ["pm25"], far, near.series("pm25")[:, None]))
    change_settings(store, {"public_view": True})
    cycle_if_due(store)
    page = visit(f"{served}/public", width=320)
    for town in (far, near.sites):
        press(page, "Next town")
        page.locator("#map").press("Enter")
        expect(page.locator("#place")).to_contain_text("Main pollutant")
        assert page.evaluate("history.state.lat") == pytest.approx(town.lat.mean(), abs=0.05)


def test_one_click_brings_tiles_and_none_is_asked_for_before(store, tile_host, login_link, served, browser):
    store.sql.execute("DELETE FROM assets WHERE name = ?", (STREETS,))
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(login_link)
        show(page, "enrol")
        page.get_by_label("Name", exact=True).fill("typed")
        expect(page.locator(".offer")).to_contain_text("the areas looked at")
        offer, below = (page.locator(part).bounding_box() for part in (".offer", ".map"))
        assert offer["y"] + offer["height"] <= below["y"] + 1
        assert not tile_host
        press(page, "Show the streets")
        page.locator(".leaflet-tile-loaded").first.wait_for()
        credit = page.get_by_role("link", name="© OpenStreetMap contributors")
        expect(credit).to_have_attribute("href", "https://www.openstreetmap.org/copyright")
        expect(page.get_by_label("Name", exact=True)).to_have_value("typed")
        expect(page.get_by_label("Latitude")).to_have_value("")
    assert load_settings(store).tile_url.startswith("http://127.0.0.1")
    assert {(headers["Referer"], headers["Cache-Control"]) for _, headers in tile_host} == {
        (f"{served}/", None)
    }
    assert len({path.split("/")[1] for path, _ in tile_host}) == 1  # No other zoom is fetched ahead.
