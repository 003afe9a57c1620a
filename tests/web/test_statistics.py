"""The Statistics page, from the first look to the report."""

import json

import shapely

from airquilt.store import network


def test_statistics_districts_gaps_and_the_report(page, store, tmp_path, api):
    from playwright.sync_api import expect

    sites = [site for site in network.sites(store) if not site.indoor]
    west, south, east, north = shapely.multipoints([(site.lon, site.lat) for site in sites]).bounds
    halves = {"<b>West</b>": (west, (west + east) / 2), "East": ((west + east) / 2, east)}
    features = [
        {
            "type": "Feature",
            "geometry": shapely.box(left, south, right, north).__geo_interface__,
            "properties": {"name": name, "population": "12,000"},
        }
        for name, (left, right) in halves.items()
    ]
    (tmp_path / "districts.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    (tmp_path / "wrong.geojson").write_text("{}")

    page.get_by_role("link", name="Statistics").click()
    expect(page.get_by_role("heading", name="PM2.5, ")).to_be_visible()
    page.get_by_role("link", name=sites[0].name, exact=True).click()
    page.get_by_role("button", name="Estimate the missing hours").click()
    expect(page.get_by_text("estimated, and not stored")).to_be_visible()

    page.get_by_role("button", name="Districts and places").click()
    page.get_by_role("button", name="Add districts or places").click()
    for file in ("wrong", "districts"):
        page.get_by_label("File").set_input_files(tmp_path / f"{file}.geojson")
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.get_by_text("is not GeoJSON" if file == "wrong" else "24,000 residents")).to_be_visible()
    expect(page.get_by_role("heading", name="PM2.5 by district")).to_be_visible()
    expect(page.get_by_role("cell", name="<b>West</b>")).to_be_visible()

    page.get_by_label("City, for the report's title").fill("Łódź")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the report").click()
    html = download.value.path().read_text(encoding="utf-8")
    assert " in Łódź, " in html
    assert "Districts and places" in html

    assert api.post("areas/remove", {"everything": True}, status=409)["confirm"]
    assert [area["population"] for area in api.get("areas")] == [12000, 12000]
