"""The page itself, and logging in and out."""

from flask import g, redirect, render_template, request
from flask.typing import ResponseReturnValue

from airquilt.core.times import now_ms
from airquilt.store import tokens
from airquilt.store.settings import load_settings
from airquilt.web import access
from airquilt.web.api.routes import Routes
from airquilt.web.context import store

blueprint = Routes("pages", __name__, enable_openapi=False)


@blueprint.get("/", role="viewer")
def index() -> ResponseReturnValue:
    g.tile_url = load_settings(store()).tile_url
    return render_template("index.html", csrf=access.csrf_token())


@blueprint.route("/login", methods=["GET", "POST"], role="anyone")
def login() -> ResponseReturnValue:
    if not (given := request.values.get("token", "").strip()):
        return render_template("login.html")
    token = tokens.check(store(), given.rpartition("token=")[2], now_ms=now_ms())  # A pasted link works too.
    if not token or token.kind not in ("api", "link"):
        return render_template("login.html", refused=True), 401
    response = redirect("./", 303)
    response.set_cookie(
        access.cookie_name(),
        tokens.open_session(store(), token, now_ms=now_ms()),
        max_age=tokens.LIFETIME_MS["session"] // 1000,
        httponly=True,
        samesite="Lax",
        secure=access.is_secure(),
    )
    return response


@blueprint.post("/logout", role="viewer")
def logout() -> ResponseReturnValue:
    if g.token.kind == "session":
        tokens.end(store(), g.token)
    return "", 204
