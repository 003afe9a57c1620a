"""Who may ask what. Every route is walked as every role."""

import re

import pytest

from airquilt.core.roles import ROLES
from airquilt.core.times import now_ms
from airquilt.store import jobs, tokens
from airquilt.web import access

# Whatever is not named here is an admin's if it changes something, and a viewer's if it does not.
HOLDS_SECRETS = r"GET (tokens|users|node/file|device/setup|devices/(offers|brokers))"
VIEWERS_MAY = r"POST (export/1|/logout|me/.*)|PATCH me|DELETE jobs/1"
EDITORS_MAY = (
    r"\w+ (node/(exclude|restore)|(alerts|verdicts|advice|plan|areas|corrections|calibrations|evaluations).*)"
)


def routes(app):
    """As (method, path, the role that it states)."""
    with app.app_context():
        return [
            (method, re.sub("<.*?>", "1", rule.rule), access.stated_role(rule.endpoint))
            for rule in app.url_map.iter_rules()
            for method in rule.methods - {"HEAD", "OPTIONS"}
            if not rule.endpoint.startswith("public.")
        ]


def bearer(store, role):
    return {"Authorization": f"Bearer {tokens.issue(store, 'api', role=role, now_ms=now_ms())}"}


def test_every_route_states_the_role_that_it_should(app):
    for method, path, role in routes(app):
        asked = f"{method} {path.removeprefix('/api/v1/')}"
        assert role, f'{asked} states no role; give its decorator role="viewer", "editor" or "admin"'
        if path in ("/healthz", "/login", "/join"):
            assert role == "anyone"
        elif method == "GET":
            assert role == ("admin" if re.fullmatch(HOLDS_SECRETS, asked) else "viewer"), asked
        elif re.fullmatch(VIEWERS_MAY, asked):
            assert role == "viewer", asked
        else:
            assert role == ("editor" if re.fullmatch(EDITORS_MAY, asked) else "admin"), asked


@pytest.mark.parametrize("held", ROLES)
def test_every_route_admits_its_role_and_no_lesser(app, store, held):
    walked = [route for route in routes(app) if route[2] != "anyone"]
    assert len(walked) > 90
    app.before_request(lambda: ("admitted", 200))  # It follows the check, so no view runs.
    client, headers = app.test_client(), bearer(store, held)
    for method, path, needed in walked:
        allowed = ROLES.index(held) >= ROLES.index(needed)
        assert client.open(path, method=method, headers=headers).status_code == (200 if allowed else 403), (
            path
        )


def test_a_route_that_states_no_role_is_for_admins(app, store):
    app.add_url_rule("/forgotten", view_func=lambda: "secret")
    answers = [app.test_client().get("/forgotten", headers=bearer(store, role)) for role in ROLES]
    assert [answer.status_code for answer in answers] == [403, 403, 200]
    assert answers[0].json["error"] == "this needs an admin, and you are a viewer; ask an admin"


def test_a_session_has_the_role_of_its_token(app, store):
    client = app.test_client()
    client.get(tokens.login_link(store, "", role="viewer", now_ms=now_ms()))
    assert [client.get(f"/api/v1/{path}").status_code for path in ("nodes", "tokens")] == [200, 403]


def test_a_job_is_cancelled_only_by_a_role_that_could_start_it(app, store):
    for kind, statuses in {"history": [204], "plan": [403, 204], "import": [403, 403, 204]}.items():
        path = f"/api/v1/jobs/{jobs.add(store, kind, now_ms=now_ms())}"
        for role, status in zip(ROLES, statuses, strict=False):
            assert app.test_client().delete(path, headers=bearer(store, role)).status_code == status


def test_the_document_gives_each_operation_its_role(app):
    paths = app.spec["paths"]
    assert {operation["x-role"] for path in paths.values() for operation in path.values()} == {*ROLES}
    assert [paths["/api/v1/nodes"][method]["x-role"] for method in ("get", "post")] == ["viewer", "admin"]
