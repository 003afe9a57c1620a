"""A small analysed town, the app on a copy of it, and a browser that can reach nothing but loopback."""

import re
import shutil
import threading
from contextlib import ExitStack

import pytest

from airquilt.analysis.model import Cube, Sites
from airquilt.core.periods import Period
from airquilt.core.times import HOUR_MS, now_ms
from airquilt.quality.query import query
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.cycle import cycle_if_due
from airquilt.store import Store, network, tokens
from airquilt.store.compaction import compact
from airquilt.web.app import create_app
from airquilt.web.server import make_server
from airquilt_sim import town
from airquilt_sim.troubles import BROKEN
from records import store_cube

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@pytest.fixture(scope="session")
def analysed_town(tmp_path_factory):
    """Ten nodes, one of them faulty, and a `twin` beside the first that reads PM2.5 as 1.25 x + 2."""
    folder = tmp_path_factory.mktemp("town")
    with Store(folder, create=True) as store:
        town.populate(store, 0, 10, days=10, troubles=[BROKEN])
        compact(store)
        first, last = network.deployments(store)[0], now_ms() // HOUR_MS - 1
        cube = query(store, Period.of_hours(last - 239, last), [first]).raw
        twin = Sites(["twin"], [first.site.lat], [first.site.lon], indoor=[True])
        store_cube(store, Cube(cube.times, ["pm25"], twin, 1.25 * cube.series("pm25")[:, None] + 2))
        cycle_if_due(store)
        review(store, BrokerState("", 0), now_ms=now_ms())
    return folder


@pytest.fixture
def folder(analysed_town, tmp_path):
    return shutil.copytree(analysed_town, tmp_path / "data")


@pytest.fixture
def store(folder):
    with Store(folder, create=True) as opened:
        yield opened


@pytest.fixture
def names(store):
    """The first node, which the twin stands beside, and the faulty one."""
    deployments = network.deployments(store)
    enrolled = sorted((d for d in deployments if d.node != "twin"), key=lambda d: d.id)
    return {"first": enrolled[0].node, "faulty": enrolled[BROKEN.site].node}


@pytest.fixture
def app(folder, store):
    made = create_app(folder)
    yield made
    made.extensions["jobs"].wait()


class Api:
    """Calls the API with a token. Any status but the expected one fails the test."""

    def __init__(self, app, token):
        self.app, self.token, self.client = app, token, app.test_client()
        self.client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"

    def __call__(self, method, path, body=None, *, status=None, data=None, **query):
        options = {"json": body} if data is None else {"data": data, "content_type": "multipart/form-data"}
        with self.client.open(f"/api/v1/{path}", method=method, query_string=query, **options) as response:
            response.request.input_stream.close()  # The test client leaves a large upload's file open.
            assert response.status_code == status if status else response.status_code < 300, response.text
            return response.json if response.is_json and response.data else response.text

    def get(self, path, **query):
        return self("GET", path, **query)

    def post(self, path, body=None, **options):
        return self("POST", path, body or {}, **options)

    def finished(self, job):
        self.app.extensions["jobs"].wait(job["id"])
        return self.get(f"jobs/{job['id']}")


@pytest.fixture
def api(app, store):
    return Api(app, tokens.issue(store, "api", now_ms=now_ms()))


@pytest.fixture
def served(app):
    """The app's address on waitress, with no analysis running behind it."""
    server = make_server(app, 0)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    yield f"http://127.0.0.1:{server.effective_port}"

    def close():
        for channel in [*server.active_channels.values()]:
            channel.handle_close()  # Only this closes a file that is still being sent.
        server.asyncore.close_all(server._map)

    server.task_dispatcher.shutdown()
    server.trigger.pull_trigger(close)
    thread.join()


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import expect, sync_playwright

    chromium = program("chromium")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Opens an address in a fresh browser. A console error, or a request to another host, fails the test."""
    troubles = []

    def note(message):
        """Chromium logs every 4xx answer, though a refusal or a question is no fault of the page's."""
        if message.type == "error" and not re.search("status of (400|409)", message.text):
            troubles.append(message.text)

    def open_page(address, *, width=1280, **options):
        context = browser.new_context(viewport={"width": width, "height": 800}, **options)
        stack.callback(context.close)
        page, home = context.new_page(), "/".join(address.split("/")[:3])
        page.set_default_timeout(90_000)
        page.on("console", note)
        page.on("pageerror", lambda error: troubles.append(error.stack))
        page.on("request", lambda r: r.url.startswith((home, "data:")) or troubles.append(r.url))
        page.goto(address)
        return page

    with ExitStack() as stack:
        yield open_page
        assert not troubles


@pytest.fixture
def login_link(store, served):
    return tokens.login_link(store, served, now_ms=now_ms())


@pytest.fixture
def page(login_link, visit):
    return visit(login_link)
