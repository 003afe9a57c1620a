"""Choosing a password and logging in with it. Each way in returns the secret of a new session."""

import hmac
import math
import secrets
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
MOST_GUESSES, GUESS_WINDOW_MS = 5, 15 * 60_000  # At one name, from one browser or address.
MOST_FROM_STRANGERS = 50  # At one name, from all the browsers that have never logged in with it.
AT_ONCE = 2  # A hash takes 64 MB and a tenth of a second, and must leave the page its other threads.

_hasher = PasswordHasher()  # Argon2id, as RFC 9106 advises where memory is short.
_turns = threading.Semaphore(AT_ONCE)


class NotInvited(InputError):
    pass


class PasswordChange(Ask):
    old: str = Field(max_length=LONGEST, repr=False)
    new: str = Field(max_length=LONGEST, repr=False)


def log_in(store: Store, name: str, password: str, *, address: str = "", mark: str = "", now_ms: int) -> str:
    """A browser that has the user's `mark` is counted by itself, so that no stranger's guesses can shut it out."""
    user, nonce = users.find(store, name), mark.partition(".")[0]
    allowances = {f"address:{address}": MOST_GUESSES, "strangers": MOST_FROM_STRANGERS}
    if user and user.password_hash and hmac.compare_digest(_as_bytes(mark), _as_bytes(_mark(user, nonce))):
        allowances = {f"browser:{nonce}": MOST_GUESSES}
    user = _verified(store, name, password, allowances, "that name or password is wrong", now_ms)
    with store.writing():
        if users.get(store, name).password_hash != user.password_hash:
            raise InputError("that password has just been changed")
        return tokens.issue(store, "session", owner=user.id, now_ms=now_ms)


def browser_mark(store: Store, session: str, *, now_ms: int) -> str:
    """Return what a browser keeps to show that it has logged in as this session's user: OWASP's device cookie."""
    token = tokens.check(store, session, now_ms=now_ms)
    return _mark(users.get(store, token.person), secrets.token_hex(16)) if token and token.person else ""


def _mark(user: User, nonce: str) -> str:
    """It is signed with the password's salted hash, so a new password ends every earlier mark."""
    return f"{nonce}.{hmac.new(_as_bytes(user.password_hash or ''), _as_bytes(nonce), 'sha256').hexdigest()}"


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
    user = _verified(
        store, name, asked.old, {"session": MOST_GUESSES}, "the present password is wrong", now_ms
    )
    return _set(store, user, _new_hash(user, asked.new), now_ms)


def _set(store: Store, user: User, hashed: str, now_ms: int) -> str:
    with store.writing():
        users.change(store, user, password_hash=hashed)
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


def _verified(
    store: Store, name: str, password: str, allowances: dict[str, int], refusal: str, now_ms: int
) -> User:
    """`allowances` has the most wrong guesses at this name, for each source that this one counts against.

    A name that nobody has takes as long, and is limited alike, so that names cannot be found out.
    """
    counters = {f"{source} {name}": most for source, most in allowances.items()}
    with _turn():
        _count_guess(store, counters, now_ms)
        user = users.find(store, name)
        if not user or not user.password_hash:
            _hasher.hash(_as_bytes(password))
            raise InputError(refusal)
        try:
            _hasher.verify(user.password_hash, _as_bytes(password))
        except VerificationError:
            raise InputError(refusal) from None
    for counter in counters:
        users.forget_guesses(store, counter)
    return user


def _count_guess(store: Store, counters: dict[str, int], now_ms: int) -> None:
    """It is counted before it is checked, so that guesses made at once cannot pass the limit together."""
    with store.writing():
        for counter, most in counters.items():
            earlier = users.guess_times(store, counter, since_ms=now_ms - GUESS_WINDOW_MS, now_ms=now_ms)
            if len(earlier) >= most:
                minutes = max(1, math.ceil((earlier[0] + GUESS_WINDOW_MS - now_ms) / 60_000))
                raise Busy(
                    f"there have been too many wrong passwords for this name; wait {count(minutes, 'minute')}, "
                    "or ask an admin for a new invitation"
                )
            users.add_guess(store, counter, now_ms=now_ms)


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
