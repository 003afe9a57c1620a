"""The preview on the Data page, as an operator uses it."""

from playwright.sync_api import expect

from airquilt.store import network
from browsing import press, show


def logger_file(folder, day, first=3):
    rows = "".join(f"2020-01-{day} 0{hour}:00;roof;{first + hour},5\n" for hour in (1, 2))
    (path := folder / f"day-{day}.csv").write_text(f"Zeitpunkt;Box;Staub\n{rows}")
    return path


def test_columns_are_corrected_remembered_revised_and_undone(page, store, tmp_path):
    show(page, "data")
    readings = page.get_by_label("Readings", exact=True)
    readings.set_input_files([logger_file(tmp_path, 14), logger_file(tmp_path, 15)])
    press(page, "Preview")
    expect(page.get_by_text("Use “Time zone”")).to_have_count(2)
    page.get_by_label("Time zone").fill("UTC")
    press(page, "Preview")
    page.get_by_label("Role of Box").select_option("station")
    expect(page.get_by_text("no analysis reads: 'Staub'").first).to_be_visible()
    with store.lock("import"):  # The zone changes while this preview waits.
        page.get_by_label("Role of Staub").select_option("pm10 (ug/m3)")
        expect(page.locator(".working")).to_be_visible()
        page.get_by_label("Time zone").fill("+01:00")
    press(page, "Import 4 values from 2 files")
    expect(page.get_by_role("heading", name="day-15.csv")).to_be_visible()
    assert (
        page.request.get(f"{page.url.partition('#')[0]}api/v1/imports").json()[0]["first"]
        == "2020-01-15T00:00:00Z"
    )

    readings.set_input_files(logger_file(tmp_path, 15, first=7))
    page.get_by_label("Replace earlier values").check()
    press(page, "Preview")
    expect(page.get_by_text("remembered from day-15.csv")).to_be_visible()
    press(page, "Revise 2 values")
    expect(page.get_by_text("2 earlier values replaced")).to_be_visible()

    (stations := tmp_path / "places.csv").write_text("station,lat,lon\nroof,42,-15\n")
    page.get_by_label("Stations' positions").set_input_files(stations)
    press(page, "Preview")
    press(page, "Update 1 site")
    page.get_by_role("listitem").filter(has_text="places.csv").get_by_role("button", name="Undo").click()
    expect(page.get_by_text("takes away the positions and features that it gave to 1 site")).to_be_visible()
    press(page, "Undo it")
    expect(page.get_by_text("Took back what it said of 1 site")).to_be_visible()
    assert network.find_site(store, "roof").lat is None
