"""The page itself, and joining, and logging in and out."""

from functools import partial

from flask import abort, g, redirect, render_template, request
from flask.typing import ResponseReturnValue

from airquilt.core.times import now_ms
from airquilt.services.maps.layers import STREETS
from airquilt.services.people import passwords
from airquilt.services.tiles import offered_url
from airquilt.store import glance, tokens, users
from airquilt.store.jobs import Busy
from airquilt.store.settings import load_settings
from airquilt.web import access
from airquilt.web.api.routes import Routes
from airquilt.web.context import store
from airquilt_agent.protocol.errors import InputError

blueprint = Routes("pages", __name__, enable_openapi=False)


@blueprint.get("/", role="viewer")
def index() -> ResponseReturnValue:
    g.tile_url = load_settings(store()).for_browser(access.may("admin")).tile_url
    if not g.tile_url and access.may("admin") and not glance.has_asset(store(), STREETS):
        g.tile_url = offered_url()  # The maps offer these tiles, and taking them must need no reload.
    return render_template("index.html", csrf=access.csrf_token())


@blueprint.route("/login", methods=["GET", "POST"], role="anyone")
def login() -> ResponseReturnValue:
    name, given = request.form.get("name", ""), request.values.get("token", "").strip()
    try:
        if given:
            return _entering(_session_from(given))
        if name:
            password, address = request.form.get("password", ""), request.remote_addr or ""
            mark = request.cookies.get(access.mark_name(), "")
            return _entering(
                passwords.log_in(store(), name, password, address=address, mark=mark, now_ms=now_ms())
            )
    except InputError as error:
        return login_page(problem=str(error), name=name), 429 if isinstance(error, Busy) else 401
    return login_page()


def _session_from(given: str) -> str:
    secret = given.rpartition("token=")[2].partition("#")[0]  # A pasted link works too.
    token = tokens.check(store(), secret, now_ms=now_ms())
    if token and token.kind == "invitation":
        abort(redirect(f"join?token={secret}", 303))
    if not token or token.kind == "session":
        raise InputError("that link or token is unknown, or has expired")
    return tokens.open_session(store(), token, now_ms=now_ms())


def login_page(*, problem: str = "", name: str = "") -> str:
    """It asks for a name only once there are users, so that one operator sees only the link."""
    return render_template("login.html", problem=problem, name=name, has_users=bool(users.listing(store())))


@blueprint.route("/join", methods=["GET", "POST"], role="anyone")
def join() -> ResponseReturnValue:
    """Opening an invitation does not use it up, since chat programs open every link that passes."""
    secret, password = request.values.get("token", ""), request.form.get("password", "")
    try:
        user = passwords.invited(store(), secret, now_ms=now_ms())
    except passwords.NotInvited as error:
        return login_page(problem=str(error)), 401
    page = partial(render_template, "join.html", user=user, token=secret, shortest=passwords.SHORTEST)
    if request.method != "POST":
        return page()
    try:
        if password != request.form.get("again", password):
            raise InputError("the two passwords differ; type them again")
        return _entering(passwords.join(store(), secret, password, now_ms=now_ms()))
    except passwords.NotInvited as error:
        return login_page(problem=str(error), name=user.name), 401
    except InputError as error:
        return page(problem=str(error)), 400


def _entering(session: str) -> ResponseReturnValue:
    """The browser keeps the part of its address after the #, and so lands on the page that it had asked for."""
    return access.with_session(redirect("./", 303), session)


@blueprint.post("/logout", role="viewer")
def logout() -> ResponseReturnValue:
    if g.token.kind == "session":
        tokens.end(store(), g.token)
    return "", 204
