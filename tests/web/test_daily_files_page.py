"""A network that begins with its samplers' daily files, all imported on the page."""

import pytest
from playwright.sync_api import expect

from airquilt.store import network
from browsing import press, show


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


def test_many_files_a_late_zone_later_positions_and_a_choice_of_years(page, store, tmp_path):
    def saved(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    def days(year, site):
        return "".join(f"{year}-03-{day:02},{site},{year - 2000}\n" for day in range(1, 11))

    files = [
        saved("quay.csv", "date,site,pm10\n" + days(2019, "quay")),
        saved("gas.csv", "date,site,no2\n" + days(2020, "quay")),
        saved("park.csv", "day,station,PM10\n" + days(2020, "park")),
    ]
    show(page, "data")
    page.get_by_label("Readings", exact=True).set_input_files(files)
    page.get_by_text("If the file leaves something out").click()
    zone, held = page.get_by_label("Time zone"), []
    zone.fill("Asia/Tok")
    page.route("**/api/v1/imports*", lambda route: held.append(route), times=1)
    press(page, "Preview")
    expect(page.locator(".working")).to_be_visible()
    zone.fill("Asia/Tokyo")  # The half-typed zone is still on its way.
    held[0].continue_()
    press(page, "Import 20 values from 2 files")
    expect(page.get_by_text("gas.csv was not imported.")).to_be_visible()
    expect(page.get_by_text("'no2' has no unit")).to_be_visible()
    imports = page.request.get(f"{page.url.partition('#')[0]}api/v1/imports").json()
    assert [row["first"] for row in imports] == ["2020-02-29T15:00:00Z", "2019-02-28T15:00:00Z"]

    page.get_by_label("Units").fill("no2=ppb")
    press(page, "Preview")
    press(page, "Import 10 values from 1 file")
    expect(page.get_by_role("heading", name="gas.csv")).to_be_visible()
    expect(zone).to_have_value("")

    places = saved("places.csv", "station,lat,lon\nquay,35.6,139.7\npark,35.61,139.71\n")
    page.get_by_label("Stations' positions").set_input_files(places)
    press(page, "Preview")
    press(page, "Update 2 sites")
    expect(page.get_by_role("heading", name="places.csv")).to_be_visible()
    assert network.find_site(store, "park").lat == 35.61

    show(page, "statistics")
    page.get_by_label("Period").select_option("2020")
    expect(page.get_by_role("cell", name="park").first).to_be_visible()
