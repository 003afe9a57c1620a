"""What the page does between cycles, and with more nodes than fit on a screen."""

from playwright.sync_api import expect

from airquilt.core.times import now_ms
from airquilt.intake.writer import Reading, write
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.alerts.surges import Lookout
from airquilt.store import network
from airquilt_agent.protocol.quantities import make_label
from browsing import press, show
from records import enrol


def test_sudden_bad_air_is_on_the_map_and_its_node_leads_a_long_list(store, login_link, visit, names):
    lookout, name = Lookout(store), names["first"]
    for ago_ms in (180_000, 60_000):
        smoke = {make_label("pm25", "ug/m3"): 640.0}
        write(store, [Reading(network.get_node(store, name).id, "smoke", now_ms() - ago_ms, 60_000, smoke)])
        lookout.look(now_ms())
    review(store, BrokerState("", 0), now_ms=now_ms())
    with store.writing():
        for number in range(60):
            enrol(store, f"spare {number}", None, None)
    page = visit(login_link)
    expect(page.locator(".map-foot .notice")).to_contain_text(f"suddenly turned bad at {name}")
    expect(page.get_by_role("link", name=f"Sudden bad air · {name}")).to_be_visible()

    show(page, "nodes")
    rows = page.locator("tbody tr")
    expect(page.get_by_text("1 to 50 of 71")).to_be_visible()
    expect(rows.filter(has_text="Sudden bad air")).to_contain_text(name)
    press(page, "Next")
    expect(rows).to_have_count(21)
    page.get_by_label("Search").fill("SPARE 5")
    expect(rows).to_have_count(15)
    press(page, "Node")
    page.locator("th[aria-sort=ascending]", has_text="Node").get_by_role("button").click()
    expect(rows.first).to_contain_text("spare 59")
    page.get_by_label("Search").fill("nothing of the kind")
    expect(page.get_by_text("No node matches.")).to_be_visible()


def test_the_brief_list_says_what_the_full_rows_do(api, store, names):
    enrol(store, "nowhere", None, None)
    api.post("node/revoke", {"node": names["faulty"]})
    brief, rows = api.get("nodes/brief"), api.get("nodes")
    assert {row["aqi_time"] for row in rows} == {brief.pop("aqi_time"), None}
    assert brief == {field: [row[field] for row in rows] for field in brief}
    assert len(brief) == 15
