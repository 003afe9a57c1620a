"""Users, one's own account, and the history of changes."""

from typing import Literal

from flask import after_this_request, g

from airquilt.core.times import now_ms
from airquilt.services.alerts.digest import send_digest_now
from airquilt.services.alerts.subscriptions import (
    AlertChoice,
    Subscription,
    UsersAlertChoice,
    choose_alerts,
    subscription_of,
)
from airquilt.services.people import accounts, passwords
from airquilt.services.people.activity import activity_rows
from airquilt.store import users
from airquilt.store.network import NotFound
from airquilt.web import access
from airquilt.web.api.routes import Routes
from airquilt.web.context import store

blueprint = Routes("people", __name__)
blueprint.get("/users", role="admin")(accounts.user_rows)
blueprint.post("/user/role", role="admin")(accounts.set_role)
blueprint.post("/user/remove", role="admin")(accounts.remove_user)
blueprint.get("/activity", role="viewer")(activity_rows)


def _me() -> str:
    if not g.token.person:
        raise NotFound("a link or a token has no account; log in with a user's name and password")
    return str(g.token.person)


@blueprint.post("/users", role="admin")
def add_user(asked: accounts.UserWithRole) -> tuple[accounts.Invitation, Literal[201]]:
    """Add a user. The link, by which they choose a password, is shown this once."""
    return accounts.add_user(store(), asked, access.page_url(), now_ms=now_ms()), 201


@blueprint.post("/user/invite", role="admin")
def invite_user(asked: accounts.OneUser) -> accounts.Invitation:
    """Make a new link for a user who has lost theirs, or their password."""
    return accounts.invite(store(), asked, access.page_url(), now_ms=now_ms())


@blueprint.post("/user/alerts", role="admin")
def choose_users_alerts(asked: UsersAlertChoice) -> Subscription:
    """Choose which alerts reach a user, and where."""
    return choose_alerts(store(), asked.name, asked, any_url=True, now_ms=now_ms())


@blueprint.get("/me/alerts", role="viewer")
def get_my_alerts() -> Subscription:
    """Which alerts reach the user who is asking, and where."""
    return subscription_of(store(), users.get(store(), _me()))


@blueprint.post("/me/alerts", role="viewer")
def choose_my_alerts(asked: AlertChoice) -> Subscription:
    """Choose which alerts reach you, and where. Only an admin can give a URL."""
    return choose_alerts(store(), _me(), asked, any_url=access.may("admin"), now_ms=now_ms())


@blueprint.post("/me/digest", role="viewer")
def send_my_digest() -> None:
    """Have your digest sent now."""
    send_digest_now(store(), _me(), now_ms=now_ms())


@blueprint.post("/me/password", role="viewer")
def change_my_password(asked: passwords.PasswordChange) -> None:
    """Change your password. All of your sessions end, and the answer's cookie opens a new one."""
    session = passwords.change_password(store(), _me(), asked, now_ms=now_ms())
    after_this_request(lambda response: access.with_session(response, session))
