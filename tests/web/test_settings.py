"""No slip on the Settings page, or in its API, loses anything."""

import pytest
from playwright.sync_api import expect

from airquilt.core import zones
from airquilt.services.settings import change_settings
from airquilt.store.settings import load_settings
from browsing import press
from records import deliver

URLS = ["json://user:secret@127.0.0.1:9/a", "json://user:secret@127.0.0.1:9/b"]


def card(page, title):
    return page.locator("section.card").filter(has=page.get_by_role("heading", name=title, exact=True))


@pytest.fixture
def settings(page):
    page.get_by_role("link", name="Settings", exact=True).click()
    card(page, "Access").wait_for()
    return page


def test_enter_in_the_retention_field_asks_first(store, api, settings, names):
    deliver(store, names["first"], {"pm25": [1] * 1200}, period_s=60)
    assert api("PATCH", "settings", {"retention_days": 3}, status=409)["confirm"]
    (days := settings.get_by_label("Keep readings for")).fill("3")
    days.press("Enter")
    question = settings.get_by_role("alertdialog")
    expect(question).to_contain_text("1,200 readings of 1 node")
    settings.keyboard.press("Enter")
    expect(question).to_have_count(0)
    expect(card(settings, "Old readings").get_by_role("button")).to_be_enabled()
    assert load_settings(store).retention_days == 0
    days.press("Enter")
    press(question, "Delete")
    expect(settings.get_by_text("Saved.")).to_be_visible()
    assert load_settings(store).retention_days == 3


def test_whatever_is_saved_keeps_what_is_typed_in_the_other_cards(store, api, settings):
    settings.get_by_label("When a node is silent").fill("42")
    settings.locator("[name=tile_url]").fill("https://127.0.0.1:9/{z}/{x}/{y}.png")
    settings.get_by_label("AQI standard").select_option("uk-daqi")
    press(card(settings, "The network"), "Save")
    expect(settings.get_by_label("When the AQI is worse")).to_contain_text("Low (3) (default)")
    press(card(settings, "Map tiles"), "Save")
    settings.get_by_role("row", name="API token").get_by_role("button").click()
    expect(settings.get_by_role("row", name="API token")).to_have_count(0)
    press(settings, "Change")
    press(settings.get_by_role("dialog"), "Save")
    expect(settings.get_by_role("dialog")).to_have_count(0)
    assert load_settings(store).silent_minutes == 5

    with settings.expect_response("**/status"), settings.expect_response("**/settings"):
        press(card(settings, "Alerts"), "Save")
    saved = load_settings(store)
    assert (saved.silent_minutes, saved.standard, saved.tile_url[:5]) == (42, "uk-daqi", "https")


def test_destinations_go_only_when_they_are_ticked(store, settings):
    change_settings(store, {"notify": URLS})
    dialog = settings.get_by_role("dialog")

    def save():
        press(dialog, "Save")
        expect(dialog).to_have_count(0)
        return load_settings(store).notify

    press(settings, "Change")
    assert save() == URLS
    press(settings, "Change")
    dialog.get_by_label("Remove number 1").check()
    dialog.get_by_role("textbox").fill("xml://127.0.0.1:9/c\n")
    assert save() == [URLS[1], "xml://127.0.0.1:9/c"]
    expect(settings.get_by_text("and to json://…, xml://….")).to_be_visible()


def test_the_api_erases_destinations_only_for_an_empty_list(store, api):
    broker = "mqtt://me:secret@127.0.0.1:9"
    shown = api("PATCH", "settings", {"notify": URLS, "home_assistant_broker": broker})
    assert (shown["home_assistant_broker"], shown["home_assistant"]) == ("mqtt://me:…@127.0.0.1:9", True)
    api("PATCH", "settings", shown)
    for slip in (
        {"notify": [""]},
        {"notify": ["json://…"]},
        {"home_assistant_broker": "mqtt://me:12/secret@x"},
    ):
        assert "secret" not in api("PATCH", "settings", slip, status=400)["error"]
    api.post("settings/notify", {"remove": [2]}, status=400)
    assert (load_settings(store).notify, load_settings(store).home_assistant_broker) == (URLS, broker)
    assert api("PATCH", "settings", {"notify": []})["notify"] == []


def test_home_assistants_login_is_typed_plainly_and_never_shown(store, settings):
    dialog = settings.get_by_role("dialog")
    press(settings, "Name its broker")
    for label, text in {"Address": "127.0.0.1:9", "User": "me", "Password": "se/cret#$&@"}.items():
        dialog.get_by_label(label).first.fill(text)
    press(dialog, "Save")
    expect(settings.get_by_text("Its broker is mqtt://me:…@127.0.0.1:9.")).to_be_visible()
    expect(settings.get_by_label("Announce nodes")).to_be_checked()
    press(settings, "Name its broker")
    press(dialog, "Save")
    expect(dialog).to_have_count(0)
    assert load_settings(store).assistant_broker.password == "se/cret#$&@"


@pytest.mark.parametrize("name", ["localtime", "posixrules", "Factory", "right/UTC", "posix/Europe/Warsaw"])
def test_a_zone_that_browsers_lack_is_refused_and_a_stored_one_is_mended(store, api, name):
    assert "no time zone" in api("PATCH", "settings", {"timezone": name}, status=400)["error"]
    store.put("settings", {"timezone": name})
    assert api.get("status")["timezone"] in zones.zone_names()
    assert api("PATCH", "settings", {"silent_minutes": 9})["silent_minutes"] == 9


def test_a_stored_localtime_becomes_the_machines_zone(tmp_path, monkeypatch):
    (tmp_path / "localtime").symlink_to(tmp_path / "zoneinfo/Europe/Warsaw")
    monkeypatch.setattr(zones, "SYSTEM_ZONES", tmp_path)
    assert zones.usable_zone("localtime") == "Europe/Warsaw"


def test_a_browser_that_is_older_than_the_zone_still_draws_the_page(settings):
    def with_a_new_zone(route):
        route.fulfill(json=route.fetch().json() | {"timezone": "Europe/Atlantis"})

    settings.route("**/api/v1/status", with_a_new_zone)
    settings.reload()
    expect(settings.get_by_text("does not know the zone Europe/Atlantis")).to_be_visible()
    expect(card(settings, "Access")).to_be_visible()
    settings.unroute_all(behavior="wait")
