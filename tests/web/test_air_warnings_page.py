from airquilt.core.times import DAY_MS, now_ms
from airquilt.services.alerts.review import BrokerState, review
from airquilt.store import air_warnings
from airquilt.store.air_warnings import DayForecast


def test_the_page_and_the_api_give_tomorrow_and_the_record(store, api, page):
    today_ms = now_ms() // DAY_MS * DAY_MS
    for day, chance, measured in ((2, 0.8, None), (-1, 0.7, 41), (-2, 0.6, 20), (-3, 0.2, 30), (-4, 0.1, 9)):
        start_ms = today_ms + day * DAY_MS
        said = "EU 2030", 25, 40 * chance, chance, chance > 0.5, measured, day == -1
        air_warnings.save(store, DayForecast(start_ms, "pm25", start_ms + DAY_MS, now_ms(), *said))
    review(store, BrokerState("", 0), now_ms=now_ms())
    first, *others = [day["outcome"] for day in api.get("warnings")["days"]]
    assert [first, *others[-4:]] == ["unknown", "hit", "false alarm", "missed", "quiet"]
    assert api.get("warnings", year=2001) == {"days": [], "outcomes": {}}

    page.get_by_role("link", name="Alerts").first.click()
    page.get_by_text("The record: 1 of 2 exceedances warned of, and 1 false alarm").click()
    assert page.get_by_text("Bad air tomorrow").count()
    assert page.get_by_role("row").filter(has_text="False alarm").is_visible()
    assert "41 µg/m³" in page.get_by_role("row").filter(has_text="PM2.5, uncorrected").inner_text()
    assert page.get_by_role("row").filter(has_text="41 µg/m³").filter(has_text="25 µg/m³").is_visible()
