"""Users: invitations, passwords, limits on guessing, and what each may see."""

import json
import re

import pytest
from argon2 import PasswordHasher, profiles

from airquilt.core.times import DAY_MS, now_ms
from airquilt.services.people import passwords
from airquilt.store import tokens, users
from airquilt_agent.protocol.errors import InputError

PASSWORD = "café horse battery"


@pytest.fixture(autouse=True)
def quick_hashes(monkeypatch):
    monkeypatch.setattr(passwords, "_hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))


def with_csrf(client):
    client.environ_base["HTTP_X_CSRF_TOKEN"] = re.search('"csrf" content="(.*?)"', client.get("/").text)[1]
    return client


def joined(api, name, role):
    client, link = api.app.test_client(), api.post("users", {"name": name, "role": role})["link"]
    assert client.post(link, data={"password": PASSWORD}).status_code == 303
    return with_csrf(client)


def log_in(app, name, password, address="127.0.0.1", client=None):
    form, environ = {"name": name, "password": password}, {"REMOTE_ADDR": address}
    return (client or app.test_client()).post("/login", data=form, environ_overrides=environ)


def test_an_invitation_works_once_and_a_refused_password_does_not_use_it_up(app, api, store):
    link, client = api.post("users", {"name": "Ada", "role": "editor"})["link"], app.test_client()
    secret = link.partition("=")[2]
    assert [client.get(link).status_code for _ in range(2)] == [200, 200]
    assert client.get("/api/v1/nodes", headers={"Authorization": f"Bearer {secret}"}).status_code == 401
    assert client.post("/login", data={"token": link}).location == f"join?token={secret}"
    assert log_in(app, "Ada", "").status_code == 401
    for given, why in (
        ({"password": "short"}, "12 to"),
        ({"password": "adaadaada123"}, "easy to guess"),
        ({"password": PASSWORD, "again": "other"}, "differ"),
    ):
        assert why in client.post(link, data=given).text
    client.post(link, data={"password": PASSWORD})
    assert client.get("/api/v1/status").json.items() >= {"user": "Ada", "role": "editor"}.items()
    assert "has been used" in app.test_client().post(link, data={"password": 2 * PASSWORD}).text
    assert log_in(app, " ada", PASSWORD.replace("é", "e\N{COMBINING ACUTE ACCENT}")).status_code == 303
    assert users.get(store, "Ada").password_hash.startswith("$argon2id$")
    assert "horse" not in "\n".join(store.sql.iterdump())
    assert "already" in api.post("users", {"name": "ADA", "role": "admin"}, status=400)["error"]
    api.post("users", {"name": "root (command)", "role": "admin"}, status=400)


def test_whoever_loses_the_race_for_an_invitation_is_asked_to_log_in(app, api, store, monkeypatch):
    link = api.post("users", {"name": "Ada", "role": "editor"})["link"]

    def overtaken(user, _password):
        tokens.end_all_of(store, user.id, "invitation")
        return "a hash"

    monkeypatch.setattr(passwords, "_new_hash", overtaken)
    answer = app.test_client().post(link, data={"password": PASSWORD})
    assert (answer.status_code, users.get(store, "Ada").password_hash) == (401, None)
    assert 'name="name" value="Ada"' in answer.text


def test_a_new_invitation_ends_the_last_and_then_the_old_sessions(app, api, store):
    before = joined(api, "Ada", "viewer")
    first, second = (api.post("user/invite", {"name": "Ada"})["link"] for _ in range(2))
    assert app.test_client().get(first).status_code == 401
    with pytest.raises(InputError, match="expired"):
        passwords.invited(store, second.partition("=")[2], now_ms=now_ms() + 7 * DAY_MS + 1)
    assert before.get("/").status_code == 200
    app.test_client().post(second, data={"password": "quite another phrase"})
    assert [before.get("/").status_code, log_in(app, "Ada", PASSWORD).status_code] == [401, 401]


def test_guessing_is_limited_alike_for_any_name_and_locks_out_nobody_else(app, api, store):
    session, _ = joined(api, "Ada", "viewer"), joined(api, "Bo", "viewer")
    for name in ("Ada", "nobody"):
        answers = [log_in(app, spelt, "wrong") for spelt in 3 * [name, name.upper()]]
        assert [answer.status_code for answer in answers] == [401] * 5 + [429]
        assert "name or password is wrong" in answers[0].text
        assert "wait 15 minutes" in answers[-1].text
    assert log_in(app, "Ada", PASSWORD).status_code == 429
    assert (session.get("/").status_code, log_in(app, "Bo", PASSWORD).status_code) == (200, 303)
    assert passwords.log_in(store, "Ada", PASSWORD, now_ms=now_ms() + passwords.GUESS_WINDOW_MS + 1)


def test_a_strangers_guesses_shut_out_neither_a_known_browser_nor_another_address(app, api):
    known, bos = joined(api, "Ada", "viewer"), joined(api, "Bo", "viewer")
    known.post("/logout")

    def guesses(address, client=None):
        return [log_in(app, "Ada", "wrong", address, client).status_code for _ in range(6)]

    assert guesses("192.0.2.1") == [401] * 5 + [429]
    assert log_in(app, "Ada", PASSWORD, "192.0.2.2").status_code == 303
    assert sum(guesses(f"198.51.100.{n}").count(401) for n in range(12)) == passwords.MOST_FROM_STRANGERS
    assert log_in(app, "Ada", PASSWORD, "192.0.2.2").status_code == 429
    assert log_in(app, "Ada", PASSWORD, client=bos).status_code == 429
    assert log_in(app, "Ada", PASSWORD, "192.0.2.1", known).status_code == 303
    change = {"old": PASSWORD, "new": "a longer phrase"}
    assert with_csrf(known).post("/api/v1/me/password", json=change).status_code == 204
    assert guesses("192.0.2.1", known) == [401] * 5 + [429]


@pytest.mark.parametrize(
    "ending", ["{z}/{x}/{y}.png?key=hunter2", "hunter2abcdefghij0123456/{z}/{x}/{y}.png"]
)
def test_a_tile_key_reaches_only_admins_until_it_is_shared(app, api, ending):
    viewer, url = joined(api, "Ada", "viewer"), f"http://127.0.0.1:9/{ending}"

    def leaks():
        paths = ("/public", "/public/widget", "/api/v1/status", "/api/v1/settings", "/api/v1/activity")
        return [path for path in paths if "hunter2" in viewer.get(path).text]

    shown = api("PATCH", "settings", {"tile_url": url, "public_view": True})["tile_url"]
    api("PATCH", "settings", {"tile_url": shown})
    assert (leaks(), shown, api.get("status")["tile_url"]) == ([], "http://127.0.0.1:9/…", url)
    api("PATCH", "settings", {"share_tile_key": True})
    assert {*leaks()} - {"/public/widget"} == {"/public", "/api/v1/status"}
    api("PATCH", "settings", {"tile_url": f"{url}2"})
    assert leaks() == []


def test_a_new_password_needs_the_old_and_ends_other_sessions(app, api):
    here, elsewhere = joined(api, "Ada", "viewer"), app.test_client()
    elsewhere.post("/login", data={"name": "Ada", "password": PASSWORD})
    for old, status in (("wrong", 400), (PASSWORD, 204)):
        assert (
            here.post("/api/v1/me/password", json={"old": old, "new": "a longer phrase"}).status_code
            == status
        )
    assert [client.get("/").status_code for client in (here, elsewhere)] == [200, 401]


def test_sessions_and_tokens_follow_their_users_role_and_end_with_them(app, api):
    ada = joined(api, "Ada", "admin")
    script = {"Authorization": f"Bearer {ada.post('/api/v1/tokens', json={'name': 'cron'}).json['token']}"}

    def statuses(path):
        return [ada.get(path).status_code, app.test_client().get(path, headers=script).status_code]

    assert statuses("/api/v1/users") == [200, 200]
    assert statuses("/api/v1/me/alerts") == [200, 404]
    api.post("user/role", {"name": "Ada", "role": "editor"})
    assert statuses("/api/v1/users") == [403, 403]
    assert "cron" in api.post("user/remove", {"name": "Ada"}, status=409)["error"]
    api.post("user/remove", {"name": "Ada", "confirm": True})
    assert statuses("/api/v1/nodes") == [401, 401]
    assert [row["author"] for row in api.get("activity", search="ADA")][2:4] == ["Ada", "Ada"]


def test_one_operator_is_asked_for_no_name(app, api, store):
    assert 'name="name"' not in app.test_client().get("/").text
    api.post("users", {"name": "Ada", "role": "viewer"})
    assert 'name="name"' in app.test_client().get("/").text
    client = app.test_client()
    client.get(tokens.login_link(store, "", now_ms=now_ms()))
    assert client.get("/api/v1/status").json.items() >= {"user": None, "role": "admin"}.items()


def test_only_an_admin_can_have_the_coordinator_contact_a_host(api):
    viewer, url = joined(api, "Ada", "viewer"), "json://127.0.0.1:9/hunter2"
    assert "ask an admin" in viewer.post("/api/v1/me/alerts", json={"destination": url}).json["error"]
    assert "no mail account" in viewer.post("/api/v1/me/alerts", json={"destination": "a@example.org"}).text
    api.post("user/alerts", {"name": "Ada", "destination": url})
    chosen = viewer.post("/api/v1/me/alerts", json={"destination": "json://…", "topics": ["air"]}).json
    assert chosen == {"destination": "json://…", "topics": ["air"], "digest_hour": None, "problem": ""}
    assert "hunter2" not in json.dumps(api.get("users"))
