"""Choosing a password and logging in with it. Each way in returns the secret of a new session."""

import math
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from pydantic import Field

from airquilt.formats.wording import count
from airquilt.services.requests import Ask
from airquilt.store import Store, activity, tokens, users
from airquilt.store.jobs import Busy
from airquilt.store.users import User
from airquilt_agent.protocol.errors import InputError

SHORTEST, LONGEST = 12, 1000
FEWEST_DIFFERENT = 5
MOST_GUESSES, GUESS_WINDOW_MS = 5, 15 * 60_000
AT_ONCE = 2  # A hash takes 64 MB and a tenth of a second, and must leave the page its other threads.

_hasher = PasswordHasher()  # Argon2id, as RFC 9106 advises where memory is short.
_turns = threading.Semaphore(AT_ONCE)


class NotInvited(InputError):
    pass


class PasswordChange(Ask):
    old: str = Field(max_length=LONGEST, repr=False)
    new: str = Field(max_length=LONGEST, repr=False)


def log_in(store: Store, name: str, password: str, *, now_ms: int) -> str:
    user = _verified(store, name, password, "that name or password is wrong", now_ms)
    with store.writing():
        if users.get(store, name).password_hash != user.password_hash:
            raise InputError("that password has just been changed")
        return tokens.issue(store, "session", owner=user.id, now_ms=now_ms)


def invited(store: Store, secret: str, *, now_ms: int) -> User:
    token = tokens.check(store, secret, now_ms=now_ms)
    if not token or token.kind != "invitation" or not token.user:
        raise NotInvited(
            "this invitation has been used, or has expired; log in, or ask an admin for a new one"
        )
    return users.get(store, token.user)


def join(store: Store, secret: str, password: str, *, now_ms: int) -> str:
    hashed = _new_hash(invited(store, secret, now_ms=now_ms), password)
    with store.writing():
        user = invited(store, secret, now_ms=now_ms)  # Another request may have used it meanwhile.
        store.author = user.name
        return _set(store, user, hashed, now_ms)


def change_password(store: Store, name: str, asked: PasswordChange, *, now_ms: int) -> str:
    user = _verified(store, name, asked.old, "the present password is wrong", now_ms)
    return _set(store, user, _new_hash(user, asked.new), now_ms)


def _set(store: Store, user: User, hashed: str, now_ms: int) -> str:
    with store.writing():
        users.change(store, user, password_hash=hashed)
        users.forget_guesses(store, user.name)
        tokens.end_all_of(store, user.id, "invitation", "session")
        activity.note(store, "Chose a new password." if user.password_hash else "Accepted their invitation.")
        return tokens.issue(store, "session", owner=user.id, now_ms=now_ms)


def _new_hash(user: User, password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise InputError(
            f"a password needs {SHORTEST} to {LONGEST:,} characters; a few unrelated words do well"
        )
    if len({*password.casefold().replace(user.name.casefold(), "")}) < FEWEST_DIFFERENT:
        raise InputError("that password would be easy to guess; a few unrelated words do well")
    with _turn():
        return _hasher.hash(_as_bytes(password))


def _verified(store: Store, name: str, password: str, refusal: str, now_ms: int) -> User:
    """A name that nobody has takes as long, and is limited alike, so that names cannot be found out."""
    with _turn():
        _count_guess(store, name, now_ms)
        user = users.find(store, name)
        if not user or not user.password_hash:
            _hasher.hash(_as_bytes(password))
            raise InputError(refusal)
        try:
            _hasher.verify(user.password_hash, _as_bytes(password))
        except VerificationError:
            raise InputError(refusal) from None
    users.forget_guesses(store, name)
    return user


def _count_guess(store: Store, name: str, now_ms: int) -> None:
    """Before it is checked, so that guesses made at once cannot pass the limit together."""
    with store.writing():
        earlier = users.guess_times(store, name, since_ms=now_ms - GUESS_WINDOW_MS, now_ms=now_ms)
        if len(earlier) >= MOST_GUESSES:
            minutes = max(1, math.ceil((earlier[0] + GUESS_WINDOW_MS - now_ms) / 60_000))
            raise Busy(
                f"there have been too many wrong passwords for this name; wait {count(minutes, 'minute')}, "
                "or ask an admin for a new invitation"
            )
        users.add_guess(store, name, now_ms=now_ms)


@contextmanager
def _turn() -> Iterator[None]:
    if not _turns.acquire(blocking=False):
        raise Busy("others are logging in just now; try again in a moment")
    try:
        yield
    finally:
        _turns.release()


def _as_bytes(password: str) -> bytes:
    """Keyboards differ in how they compose a letter with its accent."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")
