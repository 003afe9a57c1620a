import io
import re
import shutil
from pathlib import Path

import pytest

from airquilt.core.times import DAY_MS, now_ms
from airquilt.services.settings import change_settings
from airquilt.store import tokens
from airquilt.web.app import create_app

OPEN = {
    "/healthz",
    "/login",
    "/join",
    "/static/js/login.js",
    "/static/css/base.css",
    "/static/css/login.css",
    "/static/icon.svg",
}


def every_route(app):
    """As (method, path), with each static file by name."""
    static = Path(app.static_folder)
    for rule in app.url_map.iter_rules():
        if rule.endpoint == "static":
            paths = [f"/static/{file.relative_to(static)}" for file in static.rglob("*") if file.is_file()]
        else:
            paths = [re.sub("<.*?>", "1", rule.rule.replace("<table>", "readings"))]
        yield from ((method, path) for path in paths for method in rule.methods)


def status_of(client, method, path, **options):
    with client.open(path, method=method, **options) as response:
        return response.status_code


def logged_in(app, store, kind="link"):
    client = app.test_client()
    assert client.get(f"/login?token={tokens.issue(store, kind, now_ms=now_ms())}").status_code == 303
    client.csrf = re.search('name="csrf" content="(.*?)"', client.get("/").text)[1]
    return client


@pytest.mark.parametrize(
    "headers", [{}, {"Authorization": "Bearer aq_guess"}, {"Cookie": "airquilt-80=aq_guess"}]
)
def test_every_route_refuses_a_stranger(app, headers):
    client = app.test_client(use_cookies=False)
    routes = [(method, path) for method, path in every_route(app) if not path.startswith("/public")]
    assert len(routes) > 200
    assert {
        path for method, path in routes if status_of(client, method, path, headers=headers) != 401
    } == OPEN


def test_the_public_view_opens_only_itself_and_its_files(app, store):
    change_settings(store, {"public_view": True})
    client = app.test_client()
    opened = {path for method, path in every_route(app) if status_of(client, method, path) != 401} - OPEN
    assert opened == {"/public", "/public/", "/public/1"}
    for file in "js/main.js", "js/api.js", "js/public/../api.js", "../templates/index.html":
        assert status_of(client, "GET", f"/public/static/{file}") == 404


@pytest.mark.parametrize(
    "path", ["/static/css/base.css/../../js/main.js", "/static/css/../js/main.js", "/nothing"]
)
def test_a_stranger_gets_nowhere_by_another_spelling(app, path):
    assert status_of(app.test_client(), "GET", path) == 401


def test_a_link_works_until_it_expires_and_only_hashes_are_stored(app, store, folder):
    fresh, old = (tokens.issue(store, "link", now_ms=now_ms() - age) for age in (0, DAY_MS + 1))
    for _ in range(2):
        cookie = app.test_client().get(f"/login?token={fresh}").headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=Lax" in cookie
    assert app.test_client().get(f"/login?token={old}").status_code == 401
    stored = "\n".join(store.sql.iterdump())
    for secret in (fresh, re.search("=(aq_.*?);", cookie)[1]):
        assert secret not in stored
        assert secret.encode().hex().upper() not in stored


def test_each_kind_of_secret_serves_only_its_purpose(app, store):
    link, session = (tokens.issue(store, kind, now_ms=now_ms()) for kind in ("link", "session"))
    client = app.test_client(use_cookies=False)
    for secret in (link, session):
        assert client.get("/metrics", headers={"Authorization": f"Bearer {secret}"}).status_code == 401
    assert client.get("/metrics", headers={"Cookie": f"airquilt-80={link}"}).status_code == 401
    assert client.get("/metrics", headers={"Cookie": f"airquilt-80={session}"}).status_code == 200
    assert client.get(f"/login?token={session}").status_code == 401


def test_revoking_a_token_ends_it_and_its_sessions(app, api):
    secret = api.post("tokens", {"name": "script"})["token"]
    browser = app.test_client()
    browser.post("/login", data={"token": secret})
    assert browser.get("/api/v1/nodes").status_code == 200
    (number,) = [token["id"] for token in api.get("tokens") if token["name"] == "script"]
    api("DELETE", f"tokens/{number}")
    assert browser.get("/api/v1/nodes").status_code == 401
    assert browser.get("/api/v1/nodes", headers={"Authorization": f"Bearer {secret}"}).status_code == 401


def test_logging_out_ends_the_session(app, store):
    client = logged_in(app, store)
    assert client.post("/logout", headers={"X-CSRF-Token": client.csrf}).status_code == 204
    assert client.get("/").status_code == 401


def test_a_cookie_alone_changes_nothing(app, store):
    client, other = logged_in(app, store), logged_in(app, store, "api")
    changing = [
        (m, path) for m, path in every_route(app) if m not in ("GET", "HEAD", "OPTIONS") and path not in OPEN
    ]
    assert len(changing) > 25
    for headers in (
        {},
        {"X-CSRF-Token": other.csrf},
        {"X-CSRF-Token": "é"},
        {"X-CSRF-Token": client.csrf, "Origin": "http://localhost:81"},
        {"X-CSRF-Token": client.csrf, "Origin": "null"},
    ):
        assert {status_of(client, *route, headers=headers) for route in changing} == {403}
    headers = {"X-CSRF-Token": client.csrf, "Origin": "http://localhost"}
    assert client.post("/api/v1/nodes", json={"name": "new"}, headers=headers).status_code == 201


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost", "127.0.0.1:8750", "[::1]:8750", "Air.Example.org")),
        *((host, 400) for host in ("example.org", "localhost.example.org", "air.example.org.test", "[")),
    ],
)
def test_only_known_host_names_are_served(folder, host, status):
    client = create_app(folder, "https://air.example.org").test_client()
    assert client.get("/healthz", environ_overrides={"HTTP_HOST": host}).status_code == status


def test_the_policy_allows_no_inline_code_and_only_the_chosen_tile_host(app, store):
    client = logged_in(app, store)
    policy = client.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert not re.search(r"unsafe|http|\*", policy)
    change_settings(store, {"tile_url": "https://{s}.tiles.example.org/{z}/{x}/{y}.png"})
    assert (
        "img-src 'self' data: https://*.tiles.example.org;"
        in client.get("/").headers["Content-Security-Policy"]
    )


def test_no_script_of_ours_writes_markup(app):
    for file in Path(app.static_folder, "js").rglob("*.js"):
        assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|\beval\(", file.read_text()), file


def test_requests_past_a_limit_are_refused(app, api, names):
    app.config["MAX_CONTENT_LENGTH"] = 2**18
    assert "more than 0.25 MB" in api.post("nodes", {"name": "x" * 2**18}, status=413)["error"]
    api.post("plan/places", data={"file": (io.BytesIO(b"x" * 2**18), "big.csv")}, status=413)
    asked = {"node": names["first"], "quantity": "pm25", "from": "1990-01-01"}
    assert "two years" in api.get("node/series", status=400, **asked)["error"]
    assert api.client.post("/api/v1/nodes", data="[" * 100_000).status_code == 400


def test_healthz_says_why_it_fails(app, folder, monkeypatch):
    client = app.test_client()
    assert client.get("/healthz").json == {"status": "ok"}
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _, usage=shutil.disk_usage(folder): usage._replace(free=0))  # noqa: B008
        assert (client.get("/healthz").status_code, client.get("/healthz").json["error"]) == (
            503,
            "the disk is full",
        )
    broken = folder / "broken"
    broken.mkdir()
    (broken / "airquilt.db").write_bytes(b"not a database" * 100)
    client = create_app(broken).test_client()
    for answer in (client.get("/healthz"), client.get("/api/v1/nodes")):
        assert answer.status_code == 503
        assert "store" in answer.json["error"]
        assert str(folder) not in answer.text
