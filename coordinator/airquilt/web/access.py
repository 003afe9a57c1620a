"""Who may ask. Every route states the role that it needs, and one that states none is for admins."""

import hashlib
import hmac
from functools import partial
from typing import Literal, TypeVar
from urllib.parse import urlsplit

from flask import Response, abort, current_app, g, request
from werkzeug.sansio import response as sansio

from airquilt.core.roles import Role, suffices, with_article
from airquilt.core.times import DAY_MS, now_ms
from airquilt.services.people.passwords import browser_mark
from airquilt.store import tokens
from airquilt.web.context import store

AnyResponse = TypeVar("AnyResponse", bound=sansio.Response)

LOOPBACK_NAMES = {"127.0.0.1", "localhost", "::1"}
SAFE_METHODS = {"GET", "HEAD", "OPTIONS"}
MARK_LIFETIME_MS = 400 * DAY_MS  # The longest that browsers keep a cookie.
CSRF_HEADER = "X-CSRF-Token"

BUILT_IN: dict[str | None, Role] = {
    "static": "viewer",
    "openapi.spec": "viewer",
    None: "viewer",
}  # None is a 404.
OPEN_FILES = {"css/base.css", "css/login.css", "js/login.js", "icon.svg"}

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:{tiles}; "
    "base-uri 'none'; form-action 'self'{framing}"
)


def admit() -> None:
    _check_host()
    if request.method not in SAFE_METHODS:
        _check_origin()
    if not _is_open():
        identify()


def identify() -> None:
    """Sets `g.token` from the headers alone, or refuses."""
    g.token = _authenticate()
    store().author = g.token.author
    if (role := stated_role(request.endpoint)) != "anyone":
        require(role or "admin")


def stated_role(endpoint: str | None) -> Role | Literal["anyone"] | None:
    return BUILT_IN.get(endpoint) or getattr(current_app.view_functions[endpoint or ""], "role", None)


def may(role: Role) -> bool:
    return suffices(g.token.role, role)


def require(role: Role) -> None:
    if not may(role):
        abort(403, f"this needs {with_article(role)}, and you are {with_article(g.token.role)}; ask an admin")


def _authenticate() -> tokens.Token:
    if request.authorization and request.authorization.type == "bearer":
        token = tokens.check(store(), request.authorization.token or "", now_ms=now_ms())
        if token and token.kind == "api":
            return token
        abort(401, "that token is unknown or revoked; `airquilt token` prints a new one")
    token = tokens.check(store(), request.cookies.get(cookie_name(), ""), now_ms=now_ms())
    if not token or token.kind != "session":
        abort(401, "log in, or send `Authorization: Bearer TOKEN`; `airquilt token` prints a token")
    if request.method not in SAFE_METHODS and not hmac.compare_digest(
        request.headers.get(CSRF_HEADER, "").encode(), csrf_token().encode()
    ):
        abort(403, "this request did not come from airquilt's page; reload the page and try again")
    return token


def _is_open() -> bool:
    file = (request.view_args or {}).get("filename") if request.endpoint == "static" else None
    return request.blueprint == "public" or stated_role(request.endpoint) == "anyone" or file in OPEN_FILES


def _check_host() -> None:
    """Another site could point a name of its own at this machine, and so read the page as its own."""
    names = LOOPBACK_NAMES | {urlsplit(current_app.config["PUBLIC_URL"]).hostname or "localhost"}
    if _hostname(f"//{request.host}") not in names:
        abort(
            400, "the page is not served under this name; give its address with `airquilt serve --public-url`"
        )


def _check_origin() -> None:
    public = urlsplit(current_app.config["PUBLIC_URL"].lower())
    ours = {None, f"http://{request.host}", f"{public.scheme}://{public.netloc.removesuffix(':443')}"}
    if request.origin not in ours:
        abort(403, "this request came from another site")


def _hostname(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


def cookie_name() -> str:
    """Browsers share cookies between ports, and two coordinators on one machine must not log each other out."""
    return f"airquilt-{request.environ['SERVER_PORT']}"


def mark_name() -> str:
    """The cookie that says that this browser has logged in before. It opens nothing, and outlasts logging out."""
    return f"{cookie_name()}-browser"


def csrf_token() -> str:
    """Follows from the session's secret, so every web process agrees on it."""
    return hashlib.sha256(b"csrf " + request.cookies.get(cookie_name(), "").encode()).hexdigest()


def page_url() -> str:
    return str(current_app.config["PUBLIC_URL"] or request.url_root).rstrip("/")


def with_session(response: AnyResponse, secret: str) -> AnyResponse:
    keep = partial(
        response.set_cookie, httponly=True, samesite="Lax", secure=page_url().lower().startswith("https:")
    )
    keep(cookie_name(), secret, max_age=tokens.LIFETIME_MS["session"] // 1000)
    if mark := browser_mark(store(), secret, now_ms=now_ms()):
        keep(mark_name(), mark, max_age=MARK_LIFETIME_MS // 1000)
    return response


def harden(response: Response) -> Response:
    tiles = urlsplit(g.get("tile_url", ""))
    source = f" {tiles.scheme}://{tiles.netloc.replace('{s}', '*')}" if tiles.netloc else ""
    framing = "" if g.get("may_be_framed") else "; frame-ancestors 'none'"
    response.headers["Content-Security-Policy"] = POLICY.format(tiles=source, framing=framing)
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Referrer-Policy"] = "same-origin"
    response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    response.headers.setdefault("Cache-Control", "no-store")
    return response
