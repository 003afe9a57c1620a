"""Asks a service over HTTP, within its rate limits. No error quotes an address or a reply, which may hold the key."""

import logging
import os
import re
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import msgspec

from airquilt.core.times import DAY_MS, duration, now_ms
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.version import __version__

if TYPE_CHECKING:
    import requests

URL_VARIABLE = "AIRQUILT_FEEDS_URL"  # One stand-in for every service.
PATIENCE_S = 20.0  # For a connection, and for each piece of a reply. A whole one may take twice that.
MAX_REPLY_BYTES = 64 * 2**20  # Ten times five minutes of all of sensor.community.
USUAL_WAIT_S = 60  # After a 429 that names no time.

Reply = TypeVar("Reply")
Cells = TypeVar("Cells")
Query = Mapping[str, str | int | float]


class FeedError(InputError):
    """The service gave no usable answer. One that is `lasting` will not mend by itself."""

    def __init__(self, message: str, *, lasting: bool = False, until_ms: int = 0) -> None:
        super().__init__(message)
        self.lasting, self.until_ms = lasting, until_ms


class NoSuchPath(FeedError):
    """The service answered 404."""


class RateLimit(NamedTuple):
    calls: int
    seconds: float


class Clock(NamedTuple):
    now_ms: Callable[[], int]
    sleep: Callable[[float], object]


REAL_TIME = Clock(now_ms, time.sleep)


def stand_in(url: str = "") -> str:
    """What replaces the services' own scheme and host: `url`, or else the environment's. Empty for none."""
    url = (url or os.environ.get(URL_VARIABLE, "")).strip().rstrip("/")
    if url and not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w./~-]*)?", url, re.ASCII):
        raise InputError("a stand-in's address must be like http://127.0.0.1:8760, with no login or query")
    return url


class Client:
    """`points` counts what a service that charges has charged. Use it from one thread."""

    def __init__(
        self, title: str, *, key: str = "", url: str = "", limits: Sequence[RateLimit] = (), clock: Clock
    ) -> None:
        import requests

        logging.getLogger("urllib3").setLevel(logging.ERROR)  # Its warnings quote whole addresses.
        self.title, self.key, self.clock, self.points = title, key, clock, 0
        self._url, self._limits = stand_in(url), limits
        self._asked_ms: defaultdict[str, deque[int]] = defaultdict(
            lambda: deque(maxlen=max((limit.calls for limit in limits), default=0))
        )
        self._barred_until_ms: dict[str, int] = {}
        self._session = requests.Session()
        self._session.trust_env = not self._url.startswith(("http://127.", "http://localhost"))  # No proxy.
        self._session.headers["User-Agent"] = f"airquilt/{__version__}"

    def close(self) -> None:
        self._session.close()

    def json(self, layout: type[Reply], host: str, path: str, query: Query, *, keyed: bool = False) -> Reply:
        try:
            return msgspec.json.decode(self.get(host, path, query, keyed=keyed), type=layout, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise self.unreadable() from None

    def rows(self, layout: type[Reply], rows: Sequence[object]) -> list[Reply]:
        return [read for read, _ in self.rows_with_cells(layout, rows)]

    def rows_with_cells(self, layout: type[Reply], rows: Sequence[Cells]) -> list[tuple[Reply, Cells]]:
        """One odd row costs only itself, but a reply with no sound row has changed its layout."""
        found = []
        for row in rows:
            with suppress(msgspec.ValidationError):
                found.append((msgspec.convert(row, layout, strict=False), row))
        if rows and not found:
            raise self.unreadable()
        return found

    def unreadable(self) -> FeedError:
        return FeedError(
            f"{self.title}'s reply cannot be read; if that lasts, a proxy is in the way or it has changed"
        )

    def get(self, host: str, path: str, query: Query, *, keyed: bool = False) -> bytes:
        import requests
        import urllib3

        self._await_turn(host)
        try:
            with self._session.get(
                (self._url or f"https://{host}") + path,
                params=query,
                headers={"X-API-Key": self.key} if keyed else {},
                timeout=PATIENCE_S,
                allow_redirects=False,  # The key would follow them.
                stream=True,
            ) as response:
                self._check(host, response)
                return self._body(response)
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            raise FeedError(f"{self.title} does not answer in time") from None
        except requests.exceptions.SSLError:
            raise FeedError(
                f"{self.title}'s certificate is not accepted; check the clock and any proxy"
            ) from None
        except (requests.RequestException, urllib3.exceptions.HTTPError):
            raise FeedError(f"{self.title} cannot be reached; check this machine's network") from None

    def _await_turn(self, host: str) -> None:
        asked_ms, now = self._asked_ms[host], self.clock.now_ms()
        if 0 < self._barred_until_ms.get(host, 0) - now <= DAY_MS:
            raise self._told_to_wait(host)
        waits_s = [
            min(seconds, seconds - (now - asked_ms[-calls]) / 1000)
            for calls, seconds in self._limits
            if len(asked_ms) >= calls
        ]
        self.clock.sleep(max([0, *waits_s]))
        asked_ms.append(self.clock.now_ms())

    def _told_to_wait(self, host: str) -> FeedError:
        until_ms = self._barred_until_ms[host]
        message = f"{self.title} has had too many requests, and asks for a pause of "
        return FeedError(message + duration(until_ms - self.clock.now_ms()), until_ms=until_ms)

    def _check(self, host: str, response: "requests.Response") -> None:
        status, now = response.status_code, self.clock.now_ms()
        if status == 429 or response.headers.get("X-RateLimit-Remaining") == "0":
            wait = response.headers.get("Retry-After") or response.headers.get("X-RateLimit-Reset", "")
            self._barred_until_ms[host] = now + max(1000, min(_wait_ms(wait, now), DAY_MS))
        if status == 429:
            raise self._told_to_wait(host)
        if status in (401, 403) and self.key:
            raise FeedError(
                f"{self.title} refuses the key; add the feed again with a valid one", lasting=True
            )
        if status == 402:
            raise FeedError(f"{self.title} says that the key's account has no credit left", lasting=True)
        if status != 200:
            raise (NoSuchPath if status == 404 else FeedError)(
                f"{self.title} answers with HTTP status {status}"
            )

    def _body(self, response: "requests.Response") -> bytes:
        body, deadline_s = bytearray(), time.monotonic() + 2 * PATIENCE_S
        while piece := response.raw.read1(2**16, decode_content=True):
            body += piece
            if len(body) > MAX_REPLY_BYTES:
                raise FeedError(
                    f"{self.title}'s reply is over {MAX_REPLY_BYTES >> 20} MB; choose a smaller radius"
                )
            if time.monotonic() > deadline_s:
                raise FeedError(f"{self.title} does not answer in time")
        return bytes(body)


def _wait_ms(header: str, now: int) -> int:
    """A header gives seconds, or a date."""
    with suppress(ValueError, OverflowError):
        return round(1000 * float(header))
    with suppress(ValueError, OverflowError):
        return round(1000 * parsedate_to_datetime(header).timestamp()) - now
    return 1000 * USUAL_WAIT_S
