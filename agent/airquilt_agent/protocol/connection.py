"""A broker connection that keeps trying, and says in plain words why it is down."""

import logging
import random
import re
import socket
import ssl
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.tls import ClockBehind, client_context, remedy

log = logging.getLogger(__name__)

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
CERTIFICATE = "-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----"
KEEPALIVE_S = 45
STOP_PATIENCE_S = 2
RAPID_LOSSES, RAPID_WITHIN_S = 4, 120


@dataclass(frozen=True)
class Broker:
    """Where a broker is and how to log in. With no `ca`, TLS trusts the system's authorities."""

    host: str
    port: int
    tls: bool = False
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca: str | None = field(default=None, repr=False)

    @classmethod
    def parse(
        cls, url: str, username: str | None = None, password: str | None = None, ca: str | None = None
    ) -> Self:
        """A login inside the URL goes before the one given beside it."""
        if re.search("//.*[/?#].*@", url):  # Part of the password would pass for the host, and be shown.
            raise InputError("in the broker's login, write / as %2F, ? as %3F and # as %23")
        try:
            parts = urlsplit(url.strip())
            port = parts.port or DEFAULT_PORTS[parts.scheme]
            host = (parts.hostname or "").encode("idna").decode()
        except (ValueError, KeyError):
            host = ""
        if not host or parts.scheme not in DEFAULT_PORTS:
            raise InputError("the broker's address must look like mqtt://HOST:1883 or mqtts://HOST:8883")
        if parts.username:
            username, password = unquote(parts.username), parts.password and unquote(parts.password)
        ca = None if ca is None else _certificates(ca)
        return cls(host, port, parts.scheme == "mqtts", username, password, ca)

    @property
    def url(self) -> str:
        """Without the login, so that it is safe to print."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def _certificates(pem: str) -> str:
    """Nothing else, since a CA is copied into node files, and a PEM file may hold a private key too."""
    certificates = "".join(f"{found}\n" for found in re.findall(CERTIFICATE, pem))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificates)
    except (ssl.SSLError, TypeError, ValueError):
        raise InputError("the broker's CA is not a PEM certificate; copy it again, whole") from None
    return certificates


def _explain(error: BaseException | None, broker: Broker) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            advice = remedy(error, has_ca=bool(broker.ca))
            return f"the certificate of {broker.url} is not trusted ({error.verify_message}); {advice}"
        case ssl.SSLError():
            return f"TLS with {broker.url} failed; if that port has no TLS, write mqtt://"
        case socket.gaierror():
            return f"the name {broker.host} cannot be looked up; check its spelling and the network"
        case ConnectionRefusedError():
            return f"nothing listens at {broker.url}; start the broker or correct the address"
    return f"{broker.url} cannot be reached ({error}); check the network and any firewall"


class Connection:
    """The callbacks run on the network thread. Messages go at QoS 0, since receipts do the guaranteeing."""

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        topic: str,
        *,
        on_message: Callable[[str, bytes], None],
        on_ready: Callable[[], None] = lambda: None,
        will: tuple[str, bytes] | None = None,
    ) -> None:
        self.broker = broker
        self.ready = False
        self.problem = f"connecting to {broker.url}"
        self._topic, self._on_ready, self._on_message = topic, on_ready, on_message
        self._thread: threading.Thread | None = None
        self._lost_s: deque[float] = deque(maxlen=RAPID_LOSSES)
        self._client_id, self._will = client_id, will
        self._tls = client_context(broker.ca) if broker.tls else None

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self.ready = False
        self._client.on_connect = self._client.on_connect_fail = self._client.on_disconnect = None
        self._client.disconnect()
        # On a dead link the network thread may be stuck in a look-up or a handshake for a minute.
        stopping = threading.Thread(target=self._client.loop_stop, daemon=True)
        stopping.start()
        stopping.join(STOP_PATIENCE_S)
        del self._client  # paho closes its sockets only as it is freed, and its callbacks form a cycle.

    @property
    def untried(self) -> bool:
        """Whether the first attempt has yet to succeed or fail."""
        return self.problem.startswith("connecting")

    def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        if self.ready:
            self._client.publish(topic, payload, retain=retain)

    def deliver(self, topic: str, payload: bytes) -> bool:
        """Publish at QoS 1, and return whether the broker took it in good time."""
        try:
            sent = self._client.publish(topic, payload, qos=1) if self.ready else None
            if sent:
                sent.wait_for_publish(5)
            return bool(sent and sent.is_published())
        except (RuntimeError, ValueError):
            return False

    def revive(self) -> None:
        """Start the network thread again if it has died. Call this now and then."""
        if self._thread and not self._thread.is_alive():
            self._report("the network thread stopped, and was started again")
            self._thread = None
            self._start()

    def _new_client(self) -> Client:
        return Client(CallbackAPIVersion.VERSION2, self._client_id)

    def _start(self) -> None:
        self._client = client = self._new_client()
        client.suppress_exceptions = True  # Or a failing callback would end the network thread.
        client.on_pre_connect = self._connecting
        client.on_connect = self._connected
        client.on_connect_fail = self._failed
        client.on_subscribe = self._subscribed
        client.on_disconnect = self._disconnected
        client.on_message = lambda _, __, message: self._received(message.topic, bytes(message.payload))
        # The jitter keeps a fleet from coming back all at once.
        jitter: Any = random.uniform(0.5, 1.0)
        client.reconnect_delay_set(jitter / 2, jitter * 16)
        if self._will:
            client.will_set(*self._will, retain=True)
        if self.broker.username:
            client.username_pw_set(self.broker.username, self.broker.password)
        if self._tls:
            client.tls_set_context(self._tls)
        client.connect_async(self.broker.host, self.broker.port, KEEPALIVE_S)
        client.loop_start()

    def _report(self, problem: str) -> None:
        self.ready, self.problem = False, problem
        log.warning("%s", problem)

    def _connecting(self, *_: object) -> None:
        self._thread = threading.current_thread()
        self._refused = False

    def _failed(self, *_: object) -> None:
        if isinstance(error := sys.exception(), ClockBehind):
            log.info(
                "this machine's clock is behind the certificate of %s; allowing for that", self.broker.url
            )
        else:
            self._report(_explain(error, self.broker))

    def _connected(self, client: Client, _data: object, _flags: object, code: ReasonCode, _: object) -> None:
        if code.is_failure:
            self._refused = True
            self._report(f"{self.broker.url} refused the login ({code}); it may be wrong or revoked")
            return
        link = client.socket()
        if isinstance(link, socket.socket):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.subscribe(self._topic)

    def _subscribed(
        self, _client: Client, _data: object, _id: int, codes: list[ReasonCode], _: object
    ) -> None:
        if codes[0].is_failure:
            self._report(f"{self.broker.url} refused {self._topic}; allow it in the broker's access rules")
            return
        self.ready, self.problem = True, ""
        log.info("connected to %s", self.broker.url)
        self._on_ready()

    def _disconnected(self, *_: object) -> None:
        if self.ready:
            self._lost_s.append(time.monotonic())
            if len(self._lost_s) == RAPID_LOSSES and self._lost_s[-1] - self._lost_s[0] < RAPID_WITHIN_S:
                self._report(
                    f"the connection to {self.broker.url} keeps dropping; check the network, the broker's "
                    "limits, and that no other client uses this login"
                )
            else:
                self._report(f"lost the connection to {self.broker.url}; trying again")
        elif not self._refused:
            self._report(f"{self.broker.url} hung up; if that port needs TLS, write mqtts://")

    def _received(self, topic: str, payload: bytes) -> None:
        try:
            self._on_message(topic, payload)
        except Exception as error:
            log.warning("a message was passed over: %r", error)
