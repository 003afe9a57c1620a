"""A device is enrolled, heard and mapped on the page."""

import json

from playwright.sync_api import expect

from airquilt.core.times import now_ms
from airquilt.intake.devices.publications import Publication, Publications
from airquilt_sim.devices.messages import Sent
from airquilt_sim.devices.sending import post
from browsing import press, show


def test_a_device_is_enrolled_heard_and_mapped(page, api, store, served):
    store.put("page", served)
    Publications(store).handle([Publication(0, "tele/shed/SENSOR", b"{}", now_ms())])
    show(page, "enrol")
    press(page, "Choose")
    expect(page.get_by_label("Kind", exact=False).first).to_have_value("tasmota")
    expect(page.get_by_label("Its topic or id there")).to_have_value("shed")

    page.get_by_label("Name").first.fill("<b>lamp</b>")
    page.locator("select[name=kind]").select_option("ttn")
    press(page, "Enrol")
    expect(page.get_by_text("Waiting for its first message.")).to_be_visible()
    setup = api.get("device/setup", node="<b>lamp</b>")
    expect(page.locator("code", has_text="Base URL")).to_contain_text(setup["password"])

    def uplink(decoded, **changes):
        message = {"end_device_ids": {"device_id": "lamp"}, "uplink_message": {"decoded_payload": decoded}}
        return post(setup | changes, Sent(json.dumps(message).encode()))

    assert uplink({}, password="mistyped").startswith("401")
    expect(page.get_by_text("wrong password")).to_be_visible()
    assert uplink({}).startswith("202")
    expect(page.get_by_text("give the device an uplink payload formatter")).to_be_visible()
    for _ in range(3):  # The page may be drawing itself anew, and would then miss the moment.
        page.wait_for_event("requestfinished", lambda request: "/node?" in request.url)
    assert uplink({"<i>gas</i>": 17, "battery": 3.6}) == ""
    expect(page.get_by_text("Its first reading has arrived.")).to_be_visible()
    press(page, "Say what its fields are")
    page.get_by_label("<i>gas</i>: 17").select_option("no2 (ug/m3)")
    press(page, "Save")
    expect(page.locator(".tiles button", has_text="NO")).to_contain_text("17")
    api("GET", "node/file", node="<b>lamp</b>", status=400)
