"""The page as each role, and the slips that it forgives."""

import math
import re
from pathlib import Path

import pytest

from airquilt.core.times import now_ms
from airquilt.services.analysis_input import load_analysis_input
from airquilt.services.maps.recent import site_indices
from airquilt.services.settings import change_settings
from airquilt.store import alerts, network, results, tokens
from browsing import press, show
from records import deliver, enrol

expect = pytest.importorskip("playwright.sync_api").expect

PASSWORD = "three unrelated words"
EDITORS = {"Acknowledge", "Exclude", "Fit", "Find sites", "Evaluate"}
ADMINS = {"Move", "Remove", "Download its file", "Enrol a node", "Preview", "Invite", "Make a token"}


def test_an_invited_user_joins_by_keyboard_and_later_logs_in_to_the_node_of_a_link(
    page, visit, served, names
):
    show(page, "settings")
    page.get_by_label("A new user's name").fill("Ada")
    press(page, "Invite")
    hers = visit(page.locator("code.copyable").inner_text(), width=360)
    expect(hers.locator("input[autofocus]")).to_be_focused()  # Keys before the first paint are lost.
    hers.keyboard.type(PASSWORD)
    hers.keyboard.press("Tab")
    hers.keyboard.type(f"{PASSWORD}\n")
    expect(hers.locator("#freshness")).to_contain_text(re.compile(r"Ada,\sviewer"))
    show(hers, "changes")
    expect(hers.locator("main li").first).to_contain_text("Accepted their invitation.Ada")

    later = page.context.browser.new_page()  # A 401 is logged, so it is none of `visit`'s.
    later.goto(f"{served}/#/node?node={names['first']}")
    expect(later.locator("input[autofocus]")).to_be_focused()
    for keys in ("ada", "Tab", "wrong\n"):
        (later.keyboard.press if keys == "Tab" else later.keyboard.type)(keys)
    expect(later.get_by_role("alert")).to_contain_text("wrong")
    later.get_by_label("Password").fill(PASSWORD)
    later.keyboard.press("Enter")
    expect(later.locator("h1")).to_have_text(names["first"])
    later.close()


def test_a_second_click_on_join_sends_nothing(api, served, visit):
    secret = api.post("users", {"name": "Ada", "role": "viewer"})["link"].partition("=")[2]
    page = visit(f"{served}/join?token={secret}")
    submit_twice = """form => [1, 2].map(
        () => form.dispatchEvent(new Event("submit", {bubbles: true, cancelable: true}))
    )"""
    assert page.locator("form").evaluate(submit_twice) == [True, False]


@pytest.mark.parametrize(("role", "controls"), [("viewer", set()), ("editor", EDITORS)])
def test_a_role_is_refused_nothing_that_it_is_shown(store, api, served, visit, names, role, controls):
    api.post("nodes", {"name": "poster", "kind": "json"})
    page, shown = visit(tokens.login_link(store, served, role=role, now_ms=now_ms()), width=360), set()
    nodes = (f"node?node={name}" for name in (names["faulty"], "poster"))
    for address in ("nodes", *nodes, "alerts", "calibrate", "plan", "data", "feeds", "settings"):
        show(page, address)
        shown |= {*page.locator("main :is(button, .button)").all_text_contents()}
        assert page.evaluate(
            "[...document.querySelectorAll('html, .scroll')].every(e => e.scrollWidth <= e.clientWidth)"
        )
    assert shown & (EDITORS | ADMINS) == controls


def test_a_second_click_or_enter_acknowledges_no_other_alert_and_one_can_be_put_back(store, page, names):
    for cause in ("refused", "clock"):
        alerts.add(store, cause, names["first"], "Something.", {}, now_ms(), now_ms())

    def acknowledged():
        return sum(bool(alert.acknowledged_ms) for alert in alerts.open_alerts(store))

    show(page, "alerts")
    expect(page.locator(".chart")).to_have_count(0)
    page.get_by_role("button", name="Acknowledge").dblclick()
    expect(page.get_by_role("button", name="Seen 1")).to_be_visible()
    press(page, "Undo")
    expect(page.get_by_role("button", name="Seen 0")).to_be_visible()
    # The second press comes the moment that the next alert has taken the first one's place.
    page.get_by_role("button", name="Acknowledge", disabled=False).evaluate("""button => {
        const again = () => document.activeElement !== button && (watch.disconnect(), document.activeElement.click());
        const watch = new MutationObserver(again);
        watch.observe(button.closest("section"), {childList: true, subtree: true});
    }""")
    page.get_by_role("button", name="Acknowledge").press("Enter")
    expect(page.get_by_role("button", name="Seen 1")).to_be_visible()
    expect(page.get_by_role("button", name="Acknowledge")).to_be_enabled()
    assert acknowledged() == 1
    press(page, "Seen 1")
    press(page, "Put it back")
    expect(page.get_by_role("button", name="Seen 0")).to_be_visible()


def test_messages_keep_names_and_have_the_pages_controls_and_zone(store, login_link, visit):
    change_settings(store, {"timezone": "Asia/Tokyo"})
    page = visit(login_link)
    expect(page.locator("#freshness")).to_contain_text("Tokyo")

    def shown(*messages):
        return page.evaluate(
            "async all => all.map((await import('./static/js/messages.js')).sentence)", messages
        )

    assert shown("market-3 has been at a since 2026-03-01T00:00:00Z", "there is no node 'a'") == [
        "market-3 has been at a since 1 Mar 2026 09:00.",
        "There is no node 'a'.",
    ]
    source = Path(network.__file__).parents[1]
    files = [
        file
        for layer in ("services", "quality", "store", "intake")
        for file in (source / layer).rglob("*.py")
    ]
    said = [
        text
        for file in files
        for text in re.findall(r'"([^"\n]*`airquilt (?:node|site) [^"\n]*)"', file.read_text())
    ]
    assert len(said) > 10
    assert [
        text for text in shown(*said) if re.search("`airquilt|--", text) and "as `airquilt" not in text
    ] == []


def test_a_selection_outlasts_a_cycle_and_ends_with_the_readings(page, api, names):
    show(page, f"node?node={names['first']}&quantity=pm25")
    area = page.locator(".u-over").first
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.99 * box["width"], box["y"] + 50, steps=4)
    page.mouse.up()
    old = area.element_handle()
    page.evaluate("dispatchEvent(new Event('cycle'))")
    old.wait_for_element_state("hidden")
    expect(page.locator(".u-select").first).not_to_have_css("width", "0px")
    press(page, "Exclude")
    press(page.locator("dialog"), "Exclude")
    expect(page.locator("#toasts")).to_contain_text("excluded")
    assert api.get("verdicts")[0]["to"] == api.get("node", node=names["first"])["hours_to"]
    assert api.get("node/series", node=names["first"], quantity="aqi")["flags"][-1] == "excluded"


def test_a_tab_that_is_chosen_before_the_first_answer_opens_after_it(page):
    held = []
    page.route(re.compile("/api/v1/status"), lambda route: held.append(route))
    page.reload()
    page.evaluate("location.hash = '#/settings'")
    page.wait_for_timeout(500)  # Time for a page that did not wait to fail.
    page.unroute_all()
    expect(page.get_by_label("A new user's name")).to_be_visible()


def test_the_slider_waits_for_its_hours(page):
    slider = page.get_by_role("slider", name="Hour")
    expect(slider).to_be_visible()
    page.route(re.compile(r"/api/v1/map(\?|$)"), lambda _: None)  # It is never answered.
    page.reload()
    expect(page.locator(".timeline input")).to_be_attached()
    assert slider.is_hidden()


def test_a_reload_keeps_the_hour_and_the_zoom_and_a_place_names_its_pollutant(page):
    page.get_by_role("slider", name="Hour").press("End")
    expect(page.locator(".timeline output")).to_contain_text("Forecast")
    page.get_by_role("button", name="Zoom in").click()
    page.wait_for_url("**map=*")
    before, hour = page.url, page.locator(".timeline output").inner_text()
    page.reload()
    expect(page.locator(".timeline output")).to_have_text(hour)
    page.get_by_role("application").press("Enter")
    expect(page.locator("aside .card").filter(has_text="AQI at")).to_contain_text(
        re.compile("Forecast.*mostly from")
    )
    assert page.url == before


def test_a_place_just_off_the_map_has_an_estimate_and_a_distant_one_has_none(api):
    grid, north = api.get("map")["grid"], max(api.get("nodes"), key=lambda node: node["lat"])
    edge = grid["south"] + grid["rows"] * grid["lat_step"]
    inside, outside, distant = (
        api.get("map/point", quantity="pm25", lat=edge + cells * grid["lat_step"], lon=north["lon"])
        for cells in (-0.5, 0.5, 1000)
    )
    assert outside["times"] == inside["times"]
    assert all(math.isclose(*pair, rel_tol=0.1) for pair in zip(inside["mean"], outside["mean"], strict=True))
    assert {*distant["mean"]} == {None}


def test_a_new_nodes_aqi_says_that_particles_do_not_count_yet(store, page):
    enrol(store, "new")
    deliver(store, "new", {"pm25": [19], "no2 (ppb)": [28]}, start=load_analysis_input(store).last)
    results.save(store, site_indices(load_analysis_input(store)))
    show(page, "node?node=new")
    expect(page.locator(".tiles button").first).to_contain_text("AQI26")
    expect(page.get_by_text("The AQI does not count PM2.5 yet")).to_be_visible()
    show(page, "nodes")
    expect(page.get_by_text("Without PM2.5")).to_have_count(1)


def test_charts_label_their_axes_and_close_nodes_keep_one_number(page):
    found = page.evaluate("""async () => {
        const {plot} = await import("./static/js/charts/plot.js");
        const {nodeLayer} = await import("./static/js/map/nodes.js");
        const drawn = async (draw) => {
            const [texts, pen] = [[], CanvasRenderingContext2D.prototype], {fillText} = pen;
            const place = document.body.appendChild(document.createElement("div"));
            Object.assign(place.style, {width: "340px", height: "300px"});
            pen.fillText = function (text) { if (place.contains(this.canvas)) texts.push(text); };
            draw(place);
            while (!texts.length) await new Promise(requestAnimationFrame);
            pen.fillText = fillText;
            return texts;
        };
        const lines = x => [{values: x.map(() => 1), colour: "red"}];
        const chart = (x, more) => drawn(place => place.append(plot({x, lines: lines(x), ...more})));
        const nodes = [[0, 41], [1e-4, 42], [5e-3, 43]].map(([lat, value]) => ({name: `${value}`, lat, lon: 0, value}));
        return [
            await chart([200, 20000], {xLabel: "CO"}),
            await chart([1772323200000]),
            await drawn(place => {
                const map = L.map(place).setView([0, 0], 14);
                map.createPane("nodes");
                nodeLayer(map)(nodes, ({value}) => ({value, colour: "#ffffff"}));
            }),
        ];
    }""")
    scatter, hour, numbers = found
    assert "10,000" in scatter
    assert len({text for text in hour if ":" in text}) > 1
    assert {*numbers} == {"42", "43"}
