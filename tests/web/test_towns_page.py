"""A town that the map is not showing has a sign, with its worst air."""

from playwright.sync_api import expect

from airquilt.analysis.model import Cube, Sites
from airquilt.core.periods import Period
from airquilt.core.times import HOUR_MS, iso, now_ms
from airquilt.quality.query import query
from airquilt.services.cycle import cycle_if_due
from airquilt.store import network
from browsing import show
from records import store_cube


def test_smoke_in_another_town_has_a_sign_that_leads_there_and_back(store, login_link, visit):
    last = now_ms() // HOUR_MS - 1
    near = query(store, Period.of_hours(last - 239, last), network.deployments(store)[:4]).raw
    smoke = near.series("pm25")[:, None].copy()
    smoke[-6:] += 300
    far = Sites([f"far {number}" for number in range(4)], near.sites.lat + 0.9, near.sites.lon)
    store_cube(store, Cube(near.times, ["pm25"], far, smoke))
    cycle_if_due(store)

    page = visit(login_link)
    signs = page.get_by_role("group", name="Out of view").get_by_role("button")
    show(page, "?quantity=pm25")
    expect(signs).to_have_count(1)
    expect(signs).to_contain_text("4 nodes")
    expect(signs).to_contain_text("km north")
    assert float(signs.locator(".chip").inner_text()) > 300
    signs.click()
    expect(signs).to_contain_text("11 nodes")
    expect(signs).to_contain_text("km south")
    signs.click()
    expect(signs).to_contain_text("4 nodes")

    for address in ("plan", f"?quantity=pm25&from={iso((last - 23) * HOUR_MS)}"):
        show(page, address)
        expect(signs).to_contain_text("4 nodes")
