"""API tokens, login links, invitations and browser sessions. Only their hashes are stored."""

import hashlib
import secrets
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, select

from airquilt.core.roles import ROLES, Role
from airquilt.core.times import DAY_MS, FOREVER_MS
from airquilt.store import activity, clock
from airquilt.store.database import Store
from airquilt.store.network import NotFound
from airquilt.store.schema.access import tokens, users

Kind = Literal["api", "link", "invitation", "session"]
LIFETIME_MS: dict[Kind, int] = {"link": DAY_MS, "invitation": 7 * DAY_MS, "session": 30 * DAY_MS}


class Token(NamedTuple):
    """One that has an `owner` can do no more than that `user` can now, and ends with them."""

    id: int
    kind: Kind
    name: str
    made_ms: int
    expires_ms: int
    role: Role
    owner: int | None
    label: str
    user: str | None

    @property
    def means(self) -> str:
        """What its holder got in with. It is empty for a password."""
        named = {"api": f"token {self.name or self.id}", "link": "login link"}
        return named.get(self.kind, self.label or ("" if self.user else "login link"))

    @property
    def person(self) -> str | None:
        """The user, if it is they who logged in. Whoever holds a token of theirs may be someone else."""
        return None if self.means else self.user

    @property
    def author(self) -> str:
        """A user's name has no brackets, so no token can pass for a person."""
        return f"{self.user or 'operator'} ({self.means})" if self.means else self.user or ""


def _hash(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()  # 256 random bits need no slow hash.


def issue(
    store: Store,
    kind: Kind,
    name: str = "",
    *,
    role: Role = "admin",
    owner: int | None = None,
    label: str = "",
    now_ms: int,
) -> str:
    secret = "aq_" + secrets.token_urlsafe(32)
    expires_ms = now_ms + LIFETIME_MS[kind] if kind in LIFETIME_MS else FOREVER_MS
    with store.writing():
        # It leaves no record, which on a machine that runs only the page or commands would soon be out of date.
        if not (record := clock.look(store)).doubt:
            store.run(tokens.delete().where(tokens.c.expires_ms <= min(now_ms, record.proven_ms)))
        life = {"made_ms": now_ms, "expires_ms": expires_ms}
        number = store.add(
            tokens, hash=_hash(secret), kind=kind, name=name, role=role, owner=owner, label=label, **life
        )
        if kind in ("api", "link"):
            made = f"the token {name or number}" if kind == "api" else "a login link"
            activity.note(store, f"Made {made}, with the role {role}.")
    return secret


def check(store: Store, secret: str, *, now_ms: int) -> Token | None:
    return next(iter(listing(store, tokens.c.hash == _hash(secret), now_ms=now_ms)), None)


_TOKENS = (
    select(*tokens.c[Token._fields[:-1]], users.c.name, users.c.role).outerjoin(users).order_by(tokens.c.id)
)


def listing(store: Store, *where: ColumnElement[bool], now_ms: int) -> list[Token]:
    rows = store.run(_TOKENS.where(tokens.c.expires_ms > now_ms, *where))
    found = ((Token._make(fields), owners_role) for *fields, owners_role in rows)
    return [token._replace(role=min(token.role, most or "admin", key=ROLES.index)) for token, most in found]


def revoke(store: Store, token_id: int) -> None:
    with store.writing():
        found = listing(store, tokens.c.id == token_id, now_ms=0) if 0 < token_id < 2**63 else []
        if not found:
            raise NotFound(f"there is no token {token_id}; `airquilt token list` shows them all")
        end(store, token := found[0])
        what = (
            f"the {token.means}" if token.kind in ("api", "link") else f"the {token.kind} of {token.author}"
        )
        activity.note(store, f"Revoked {what}.")


def end(store: Store, token: Token) -> None:
    """With the sessions that it opened."""
    opened = (tokens.c.kind == "session") & (tokens.c.name == _session_name(token.id))
    store.run(tokens.delete().where((tokens.c.id == token.id) | opened))


def end_all_of(store: Store, owner: int, *kinds: Kind) -> None:
    store.run(tokens.delete().where(tokens.c.owner == owner, tokens.c.kind.in_(kinds)))


def open_session(store: Store, token: Token, *, now_ms: int) -> str:
    """Revoking the link or token that opened a session ends the session too."""
    name = _session_name(token.id)
    return issue(store, "session", name, role=token.role, owner=token.owner, label=token.means, now_ms=now_ms)


def _session_name(token_id: int) -> str:
    return f"from token {token_id}"


def login_link(store: Store, page_url: str, *, role: Role = "admin", now_ms: int) -> str:
    return f"{page_url}/login?token={issue(store, 'link', role=role, now_ms=now_ms)}"
