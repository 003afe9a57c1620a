"""API tokens, login links and browser sessions. Only their hashes are stored."""

import hashlib
import secrets
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, select

from airquilt.core.times import DAY_MS, FOREVER_MS
from airquilt.store import clock
from airquilt.store.database import Store
from airquilt.store.network import NotFound
from airquilt.store.schema.access import tokens

Kind = Literal["api", "link", "session"]
LIFETIME_MS: dict[Kind, int] = {"link": DAY_MS, "session": 30 * DAY_MS}


class Token(NamedTuple):
    id: int
    kind: Kind
    name: str
    made_ms: int
    expires_ms: int


def _hash(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()  # 256 random bits need no slow hash.


def issue(store: Store, kind: Kind, name: str = "", *, now_ms: int) -> str:
    secret = "aq_" + secrets.token_urlsafe(32)
    expires_ms = now_ms + LIFETIME_MS[kind] if kind in LIFETIME_MS else FOREVER_MS
    with store.writing():
        # It leaves no record, which on a machine that runs only the page or commands would soon be out of date.
        if not (record := clock.look(store)).doubt:
            store.run(tokens.delete().where(tokens.c.expires_ms <= min(now_ms, record.proven_ms)))
        store.add(tokens, hash=_hash(secret), kind=kind, name=name, made_ms=now_ms, expires_ms=expires_ms)
    return secret


def check(store: Store, secret: str, *, now_ms: int) -> Token | None:
    return next(iter(listing(store, tokens.c.hash == _hash(secret), now_ms=now_ms)), None)


def listing(store: Store, *where: ColumnElement[bool], now_ms: int) -> list[Token]:
    query = select(*tokens.c[Token._fields]).where(tokens.c.expires_ms > now_ms, *where).order_by(tokens.c.id)
    return list(map(Token._make, store.run(query)))


def revoke(store: Store, token_id: int) -> None:
    with store.writing():
        if not 0 < token_id < 2**63 or not store.run(tokens.delete().filter_by(id=token_id)).rowcount:
            raise NotFound(f"there is no token {token_id}; `airquilt token list` shows them all")
        store.run(tokens.delete().filter_by(kind="session", name=_session_name(token_id)))


def open_session(store: Store, token: Token, *, now_ms: int) -> str:
    """Revoking the link or token that opened a session ends the session too."""
    return issue(store, "session", _session_name(token.id), now_ms=now_ms)


def _session_name(token_id: int) -> str:
    return f"from token {token_id}"


def login_link(store: Store, page_url: str, *, now_ms: int) -> str:
    return f"{page_url}/login?token={issue(store, 'link', now_ms=now_ms)}"
