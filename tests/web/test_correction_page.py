import pytest

from airquilt.services.cycle import cycle_if_due
from airquilt.store import Store
from browsing import press, show
from mixed_town import mixed_town
from records import store_cube

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def folder(tmp_path):
    town = mixed_town(days=15, sensors=8)
    town.readings[-7 * 24 :, 4:6] *= 0.72
    with Store(tmp_path / "data", create=True) as store:
        store_cube(store, town.cube)
        cycle_if_due(store)
    return tmp_path / "data"


def test_the_page_shows_the_correction_and_calibrates_the_drifted_nodes_together(page, api):
    expect(page.get_by_text("Stations: 3 reference, 8 network-corrected")).to_be_visible()
    show(page, "node?node=s-00")
    expect(page.locator(".tiles").get_by_text("Network-corrected")).to_have_count(2)

    show(page, "calibrate")
    expect(page.get_by_text("corrected without its help: ref-0, ref-1, ref-2")).to_be_visible()
    expect(page.get_by_role("row", name="slope")).to_contain_text("✗")
    expect(page.locator(".uplot")).to_have_count(2)
    press(page, "Choose these for a co-location")
    page.get_by_label("Reference", exact=True).fill("ref-0")
    press(page, "Fit")
    expect(page.get_by_text("km from ref-0")).to_have_count(2)
    page.get_by_label("Reference", exact=True).fill("nobody")
    press(page, "Fit")
    expect(page.get_by_text("There is no site")).to_be_visible()
    expect(page.get_by_role("button", name="Apply")).to_have_count(0)

    press(page, "Gain and offset")
    page.get_by_label("Gain", exact=True).fill("0.8")
    page.get_by_role("dialog").get_by_role("button", name="Apply").dblclick()
    expect(page.get_by_text("in place of the network's correction")).to_be_visible()
    assert sorted(row["node"] for row in api.get("calibrations")) == ["s-01", "s-02"]

    press(page, "Turn it off")
    expect(page.get_by_text("Uncorrected", exact=True)).to_be_visible()
    assert set(api.get("node/series", node="s-00", quantity="pm25")["basis"]) == {"uncorrected"}
