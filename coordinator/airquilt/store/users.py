"""Named users, and the recent wrong guesses at their passwords."""

import hashlib
from typing import NamedTuple

from sqlalchemy import select

from airquilt.core.roles import Role
from airquilt.store.database import Store
from airquilt.store.network import NotFound
from airquilt.store.schema.access import guesses, tokens, users


class User(NamedTuple):
    """`password_hash` is None until they accept their invitation. Their `topics` of alerts go to `destination`."""

    id: int
    name: str
    role: Role
    password_hash: str | None
    added_ms: int
    destination: str
    topics: list[str]
    digest_hour: int | None
    digest_ms: int

    @property
    def target(self) -> str:
        """Of their notices."""
        return f"user:{self.id}"


def listing(store: Store) -> list[User]:
    return store.records(User, select(*users.c[User._fields]).order_by(users.c.name))


def find(store: Store, name: str) -> User | None:
    """Whatever its capitals, which a phone adds by itself."""
    return next((user for user in listing(store) if _key(user.name) == _key(name)), None)


def get(store: Store, name: str) -> User:
    if user := find(store, name):
        return user
    raise NotFound(f"there is no user '{name}'; `airquilt user list` shows them all")


def add(store: Store, name: str, role: Role, *, now_ms: int) -> User:
    store.add(users, name=name, role=role, added_ms=now_ms)
    return get(store, name)


def change(store: Store, user: User, **values: object) -> None:
    store.update(users, {"id": user.id, **values})


def remove(store: Store, user: User) -> None:
    with store.writing():
        store.run(tokens.delete().filter_by(owner=user.id))
        store.run(users.delete().filter_by(id=user.id))


def _key(name: str) -> bytes:
    """Hashed, since a password is sometimes typed in place of the name."""
    return hashlib.sha256(" ".join(name.split()).casefold().encode(errors="replace")).digest()


def guess_times(store: Store, name: str, *, since_ms: int, now_ms: int) -> list[int]:
    """Oldest first. Those before `since_ms` are forgotten, as are any that a wrong clock put in the future."""
    store.run(guesses.delete().where(~guesses.c.made_ms.between(since_ms, 2 * now_ms - since_ms)))
    return store.scalars(select(guesses.c.made_ms).filter_by(name_hash=_key(name)).order_by("made_ms"))


def add_guess(store: Store, name: str, *, now_ms: int) -> None:
    store.add(guesses, name_hash=_key(name), made_ms=now_ms)


def forget_guesses(store: Store, name: str) -> None:
    store.run(guesses.delete().filter_by(name_hash=_key(name)))
