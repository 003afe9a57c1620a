"""Posts or publishes as a device does: once, with no second try."""

import base64
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from airquilt_agent.protocol.connection import Broker, Connection
from airquilt_agent.protocol.errors import InputError
from airquilt_sim.devices.messages import Sent

PATIENCE_S = 20  # An airRohr's.

Setup = Mapping[str, str]  # As `airquilt node add --format json` prints it.


def post(setup: Setup, sent: Sent) -> str:
    """Returns what went wrong, if anything did."""
    url, headers = urlsplit(setup["url"]), {"Content-Type": "application/json"}
    if "username" in setup:
        headers["Authorization"] = (
            "Basic " + base64.b64encode(f"{setup['username']}:{setup['password']}".encode()).decode()
        )
    connection = (HTTPSConnection if url.scheme == "https" else HTTPConnection)(
        url.netloc, timeout=PATIENCE_S
    )
    try:
        with closing(connection):
            connection.request("POST", url.path + sent.query, sent.body, headers)
            response = connection.getresponse()
            return "" if response.status == 200 else f"{response.status} {response.read().decode()}"
    except (OSError, HTTPException) as error:
        return f"no answer from {url.netloc} ({error})"


@contextmanager
def publisher(setup: Setup) -> Iterator[Callable[[Sent], str]]:
    broker = Broker.parse(setup["broker"], setup.get("username"), setup.get("password"), setup.get("ca"))

    def publish(sent: Sent) -> str:
        link.publish(sent.topic or setup["topic"], sent.body, retain=sent.retain)
        return link.problem

    with Connection(
        broker, f"device-{secrets.token_hex(6)}", "cmnd/simulated", on_message=lambda *_: None
    ) as link:
        deadline_s = time.monotonic() + PATIENCE_S
        while link.untried and time.monotonic() < deadline_s:
            time.sleep(0.02)
        if not link.ready:
            raise InputError(link.problem)
        yield publish


@contextmanager
def sender(setup: Setup, *, by_mqtt: bool = False) -> Iterator[Callable[[Sent], str]]:
    """A device that can do both posts, unless `by_mqtt`."""
    if "url" in setup and not (by_mqtt and "broker" in setup):
        yield partial(post, setup)
    else:
        with publisher(setup) as publish:
            yield publish
