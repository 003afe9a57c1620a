"""Slips with nodes and sites, through the API and in Chromium."""

import pytest
from playwright.sync_api import expect

from airquilt.core.times import DAY_MS, iso, now_ms
from airquilt.store import changes, network
from browsing import press, show


@pytest.fixture
def first(api, names):
    return api.get("node", node=names["first"])


def test_a_doubtful_request_changes_nothing_until_it_is_confirmed(api, first, names):
    node, swapped = {"node": first["name"]}, {"lat": first["lon"], "lon": first["lat"]}
    for method, path, body in (
        ("POST", "nodes", {"name": "new", "lat": 0, "lon": 0}),
        ("POST", "nodes", {"name": "guest", "site": "twin", "indoor": False}),
        ("POST", "node/move", node | swapped),
        ("POST", "node/swap", node | {"new": names["faulty"]}),
        ("PATCH", "site", {"site": "twin", "lat": first["lon"], "lon": first["lat"]}),
        ("POST", "node/remove", {"node": "twin"}),
    ):
        before = api.get("nodes"), api.get("sites")
        assert api(method, path, body, status=409)["confirm"]
        assert (api.get("nodes"), api.get("sites")) == before
        made = api(method, path, body | {"confirm": True})
        assert (api.get("nodes"), api.get("sites")) != before
        if "change" in made:
            api("DELETE", f"changes/{made['change']['number']}")
            assert api.get("sites") == before[1]


def test_fields_that_are_left_out_of_a_move_stay_as_they_are(api, first):
    api("PATCH", "site", {"site": first["site"], "reference": True})
    moved = api.post("node/move", {"node": first["name"], "site": "twin"})
    assert (moved["reference"], moved["indoor"], api.get("node", node="twin")["reference"]) == (
        True,
        True,
        False,
    )


def test_correcting_a_site_saves_all_of_the_form_or_none(page, api, first):
    show(page, f"node?node={first['name']}")
    press(page, "Correct the site")
    page.get_by_label("The node was at its first site since").fill("2020-01-01T00:00")
    page.get_by_label("It is a reference instrument").check()
    page.get_by_label("Longitude").fill("")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("needs both")
    assert api.get("node", node=first["name"]) == first
    page.get_by_label("Latitude").fill(str(first["lon"]))
    page.get_by_label("Longitude").fill(str(first["lat"]))
    press(page, "Save")
    expect(page.get_by_role("alertdialog")).to_contain_text("swapped")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alertdialog")).to_have_count(0)
    assert api.get("node", node=first["name"]) == first
    press(page, "Save")
    press(page, "Save it anyway")
    expect(page.get_by_text("The site is corrected")).to_be_visible()
    saved = api.get("node", node=first["name"])
    assert (saved["lat"], saved["reference"], saved["deployments"][0]["from"][:4]) == (
        first["lon"],
        True,
        "2020",
    )


def test_a_wrong_move_is_corrected_and_undone(page, api, store, first):
    show(page, f"node?node={first['name']}")
    press(page, "Move")
    page.get_by_role("combobox", name="Site").fill("twin")
    expect(page.get_by_label("It is indoors")).to_be_checked()
    page.get_by_label("When").fill("2062-01-01T00:00")
    press(page.get_by_role("dialog"), "Move")
    expect(page.locator("#toasts")).to_contain_text("in the future")
    expect(page.get_by_role("heading", name="twin", exact=True)).to_be_visible()
    press(page, "Correct the start")
    page.get_by_role("dialog").get_by_label("When").fill("2061-01-01T00:00")
    press(page, "Save")
    for count in (2, 1):
        expect(page.get_by_role("button", name="Undo")).to_have_count(count)
        assert api.get("node", node=first["name"])["deployments"][1]["from"] > f"{2062 - count}"
        page.get_by_role("button", name="Undo").first.click()
    expect(page.get_by_role("heading", name="twin", exact=True)).to_have_count(0)
    assert (api.get("node", node=first["name"])["deployments"], changes.listing(store)) == (
        first["deployments"],
        [],
    )


def test_enrol_swap_rename_and_remove_each_ask_where_they_should(page, store, names):
    show(page, "enrol")
    page.get_by_label("Name", exact=True).fill("scool")
    for label in ("Latitude", "Longitude"):
        page.get_by_label(label).fill("0")
    press(page, "Enrol")
    press(page, "Enrol it anyway")
    press(page, "Rename")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    press(page, "Rename")
    page.get_by_label("Name", exact=True).fill("school")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("school")
    press(page, "Swap")
    page.get_by_label("The other node").fill("twin")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alertdialog")).to_contain_text("twin is working at twin")
    press(page, "Swap them anyway")
    expect(page.get_by_role("heading", level=1)).to_have_text("twin")
    page.get_by_role("button", name="Remove", exact=True).evaluate("it => { it.click(); it.click() }")
    expect(page.get_by_role("alertdialog")).to_contain_text("240 readings")
    page.wait_for_timeout(500)  # For the second click's answer.
    assert page.locator("[role=alertdialog]").count() == 1
    page.keyboard.press("Escape")
    assert network.find_node(store, "twin")
    press(page, "Remove")
    press(page, "Remove it")
    expect(page.get_by_role("heading", level=1)).to_have_text("Nodes")
    assert not network.find_node(store, "twin")


def test_a_nodes_chart_is_whole_at_once_after_a_move_and_its_undo(api, first):
    def chart():
        return api.get("node/series", node=first["name"], quantity="pm25")["raw"]

    before = chart()
    at = iso(now_ms() - 2 * DAY_MS)
    moved = api.post("node/move", {"node": first["name"], "site": "twin", "at": at})
    assert chart() == before
    api("DELETE", f"changes/{moved['change']['number']}")
    assert chart() == before


def test_the_same_move_twice_makes_no_second_site(api, first):
    move = {"node": first["name"], "lat": first["lat"] + 0.01, "lon": first["lon"]}
    api("POST", "node/move", move)
    sites = api.get("sites")
    assert "at that position already" in api("POST", "node/move", move, status=400)["error"]
    assert api.get("sites") == sites
