"""Runs the coordinator: each job in a process of its own, started again if it ends."""

import fcntl
import logging
import os
import signal
import socket
import sqlite3
import threading
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple, Self

from airquilt.core.processes import LOOPBACK, Child, stop_all
from airquilt.core.times import now_ms
from airquilt.intake.broker.mosquitto import LOOPBACK_NAMES, Mosquitto
from airquilt.services.devices.listeners import remember_listeners
from airquilt.services.nodes import enrolment
from airquilt.store import Store, tokens
from airquilt.store.backup import SERVING_LOCK
from airquilt.store.database import STORAGE_ERRORS, check_room, remember_database
from airquilt.store.vitals import Vitals
from airquilt_agent.protocol.connection import DEFAULT_PORTS, Broker
from airquilt_agent.protocol.database import locked
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.watchdog import Watchdog

log = logging.getLogger(__name__)

ROLES = ("ingest", "analysis", "web")
SLOW_START_S = 30
PORT_PATIENCE_S = 3  # The workers of a coordinator that was just killed take a moment to follow it.
TICK_S = 0.25
WORKERS_LOGIN = "broker for workers"
JOBS = {  # By the function that a process runs.
    "run_embedded": "broker",
    "become_mosquitto": "broker",
    "run_listener": "broker",
    "run_ingest": "ingest",
    "run_analysis": "analysis",
    "run_watch": "watch",
    "run_web": "web",
}


class Address(NamedTuple):
    """Where devices reach a listener. Unless that is on loopback, it listens on every interface."""

    host: str
    port: int

    @property
    def loopback(self) -> bool:
        return self.host in LOOPBACK_NAMES

    def url(self, scheme: str) -> str:
        return f"{scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


@dataclass(frozen=True)
class Options:
    """A port of 0 is any free one. `broker` is "embedded", "mosquitto" or a URL."""

    data: Path
    port: int
    mqtt_port: int | None = None
    broker: str = "embedded"
    broker_ca: str | None = None
    public_host: str | None = None
    public_url: str | None = None
    roles: Collection[str] = ROLES
    dask: str | None = None
    database: str | None = field(default=None, repr=False)
    plain_http: Address | None = None
    plain_mqtt: Address | None = None
    device_port: int | None = None


def claim_port(port: int, option: str, host: str = LOOPBACK) -> int:
    """Check that a port is free, or for 0 find one that is."""
    deadline_s = time.monotonic() + PORT_PATIENCE_S
    while True:
        try:
            with socket.create_server((host, port)) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            if time.monotonic() > deadline_s:
                raise InputError(
                    f"cannot listen on port {port} ({os.strerror(error.errno or 0)}); choose another with {option}"
                ) from None
        time.sleep(0.1)


class Coordinator:
    """Entering it returns once the broker and the page answer. Then call `run`, from the same thread.

    A start takes as long as it needs, unless `stop` is set.
    """

    def __init__(self, options: Options, stop: threading.Event | None = None) -> None:
        self._options, self._stop = options, stop or threading.Event()
        self._vitals = Vitals(options.data)
        self._workers: list[Child] = []
        self._brokers: list[Child] = []
        self._clients: list[Child] = []  # The workers that connect to the broker.
        self._joined: Broker | None = None  # The Mosquitto of another `serve`.
        self._ports: dict[int, Child] = {}  # Those of the brokers.
        self._mosquitto: Mosquitto | None = None
        self.url = self.broker_url = ""

    def __enter__(self) -> Self:
        try:
            self._start()
        except (sqlite3.Error, OSError) as error:
            check_room(self._options.data)
            raise InputError(
                f"cannot start on {self._options.data.absolute()} ({error}); check its owner, and its disk's space"
            ) from None
        return self

    def _start(self) -> None:
        options, folder = self._options, self._options.data.absolute()
        if options.public_host and options.broker != "mosquitto":
            raise InputError(
                "--public-host needs --broker mosquitto; the embedded broker is for this machine only"
            )
        if options.device_port is not None and options.broker != "mosquitto":
            raise InputError("--device-port needs --broker mosquitto; without TLS, use --plain-mqtt")
        with ExitStack() as stack:
            check_room(folder)
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.callback(self._vitals.report, set())
            fcntl.flock(stack.enter_context((folder / SERVING_LOCK).open("a")), fcntl.LOCK_SH)
            self._store = stack.enter_context(Store(folder, create=True, database=options.database))
            stack.callback(stop_all, self._brokers)
            stack.callback(lambda: stop_all([*self._workers, *self._clients]))
            if set(options.roles) == set(ROLES) or options.broker == "mosquitto":
                busy = (
                    f"`airquilt serve` is running on {options.data} already; stop it, or give another --data. "
                    "To add workers to it, pass --role, without --broker mosquitto"
                )
                stack.enter_context(locked(folder / "serve.lock", busy=busy))
            if options.database:
                remember_database(folder, options.database)
            port = claim_port(options.port, "--port") if "web" in options.roles else None
            broker = None
            if set(options.roles) != {"web"} or options.broker == "mosquitto":
                broker = self._start_broker()
                self.broker_url = broker.url
            plain_http = self._start_plain_listeners()
            if port:
                self._workers.append(
                    Child("airquilt.web.server:run_web", folder, port, options.public_url, plain_http)
                )
            if "analysis" in options.roles:
                self._workers.append(Child("airquilt.runtime.analysis:run_analysis", folder, options.dask))
            for broker_port, child in self._ports.items():
                _await_port(broker_port, child, "the broker", self._stop)
            if broker:
                self._start_clients(broker)
            if port:
                _await_port(port, self._workers[0], "the page", self._stop)
                self.url = (options.public_url or f"http://{LOOPBACK}:{port}").rstrip("/")
                self._store.put("page", self.url)
            self._resources = stack.pop_all()

    def _start_plain_listeners(self) -> tuple[str, int] | None:
        """Returns what the page's process is to listen on for devices, if anything."""
        roles, http, mqtt = set(self._options.roles), self._options.plain_http, self._options.plain_mqtt
        if (http and "web" not in roles) or (mqtt and "ingest" not in roles):
            raise InputError("--plain-http needs the role web, and --plain-mqtt the role ingest")
        http = http and http._replace(port=claim_port(http.port, "--plain-http"))
        if mqtt := mqtt and mqtt._replace(port=claim_port(mqtt.port, "--plain-mqtt")):
            self._listen_for_devices(mqtt)
        if http or roles == set(ROLES):
            remember_listeners(self._store, http=http and http.url("http"))
        if mqtt or roles == set(ROLES):
            remember_listeners(self._store, mqtt=mqtt and mqtt.url("mqtt"))
        return http and (LOOPBACK if http.loopback else "0.0.0.0", http.port)

    def _run_broker(self, port: int, target: str, *arguments: object) -> None:
        self._ports[port] = Child(f"airquilt.intake.broker.{target}", *arguments)
        self._brokers.append(self._ports[port])

    def _listen_for_devices(self, at: Address, keys: Path | None = None) -> None:
        host = LOOPBACK if at.loopback else ""
        self._run_broker(at.port, "listener:run_listener", self._store.folder, host, at.port, keys)

    def _device_port(self, mqtt_port: int) -> int:
        """By default it is the first free one after Mosquitto's, since agents must not wait for it."""
        options = self._options
        if options.device_port is not None:
            return claim_port(options.device_port, "--device-port")
        ours = {options.port, *(plain.port for plain in (options.plain_http, options.plain_mqtt) if plain)}
        host = LOOPBACK if (options.public_host or LOOPBACK) in LOOPBACK_NAMES else ""
        for port in filterfalse(ours.__contains__, range(mqtt_port + 1, 2**16)):
            try:
                return claim_port(port, "--device-port", host)
            except InputError as error:
                log.warning("%s. Until then, devices with TLS must use the next one.", error)
        return claim_port(0, "--device-port")

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def login_link(self) -> str:
        return tokens.login_link(self._store, self.url, now_ms=now_ms())

    def run(self, stop: threading.Event) -> None:
        watchdog = Watchdog()
        while not stop.wait(TICK_S):
            self.tend()
            watchdog.feed()

    def tend(self) -> None:
        children = *self._brokers, *self._workers, *self._clients
        for child in children:
            child.revive()
        self._vitals.report({JOBS[child.target.partition(":")[2]] for child in children if child.failing})
        try:
            if self._mosquitto and self._mosquitto.update_logins():
                self._ports[self._mosquitto.for_nodes.port].process.send_signal(signal.SIGHUP)
            if self._joined and (broker := self._managed_broker()) != self._joined:
                stop_all(self._clients)  # Mosquitto has started afresh, with a new password.
                self._joined, self._clients = broker, []
                self._start_clients(broker)
        except STORAGE_ERRORS as error:
            log.error("cannot keep the broker's logins up to date (%s)", error)

    def _start_broker(self) -> Broker:
        """Return how the coordinator connects, and leave in the store how nodes do."""
        options = self._options
        if options.broker == "embedded":
            if set(options.roles) != set(ROLES):
                self._joined = self._managed_broker()
                return self._joined
            for_nodes = broker = Broker(LOOPBACK, self._mqtt_port("mqtt"))
            self._run_broker(broker.port, "embedded:run_embedded", self._store.folder, broker.port)
            for_devices = broker.url
        elif options.broker == "mosquitto":
            self._mosquitto = mosquitto = Mosquitto(
                self._store, options.public_host, self._mqtt_port("mqtts")
            )
            for_nodes, broker = mosquitto.for_nodes, mosquitto.for_coordinator
            self._store.put(WORKERS_LOGIN, asdict(broker))
            self._run_broker(broker.port, "mosquitto:become_mosquitto", mosquitto.program, mosquitto.folder)
            listener = Address(for_nodes.host, self._device_port(broker.port))
            self._listen_for_devices(listener, mosquitto.folder)
            log.info("devices with TLS publish to %s", for_devices := listener.url("mqtts"))
        else:
            broker = Broker.parse(options.broker, ca=options.broker_ca)
            for_nodes = replace(broker, username=None, password=None)  # The coordinator's login is its own.
            for_devices = None
        enrolment.remember_broker(self._store, for_nodes, managed=self._mosquitto is not None)
        remember_listeners(self._store, own=for_devices)
        return broker

    def _managed_broker(self) -> Broker:
        """The Mosquitto that another `serve` runs on this store."""
        for_nodes, login = enrolment.broker_for_nodes(self._store), self._store.get(WORKERS_LOGIN)
        if not (for_nodes["managed"] and login):
            raise InputError(
                "--role needs a broker that all roles share, and the embedded one cannot deal out messages; "
                "pass --broker URL, or first start one `airquilt serve --broker mosquitto`"
            )
        here = (self._store.folder / "mosquitto").exists()
        return replace(Broker(**login), host=LOOPBACK if here else Broker.parse(for_nodes["url"]).host)

    def _start_clients(self, broker: Broker) -> None:
        roles, folder = set(self._options.roles), self._store.folder
        if "ingest" in roles:
            shared = roles != set(ROLES) or self._mosquitto is not None
            self._clients.append(Child("airquilt.runtime.ingest:run_ingest", folder, broker, shared))
        if "analysis" in roles:
            self._clients.append(Child("airquilt.runtime.watch:run_watch", folder, broker))

    def _mqtt_port(self, scheme: str) -> int:
        port = self._options.mqtt_port
        return claim_port(DEFAULT_PORTS[scheme] if port is None else port, "--mqtt-port")


def _await_port(port: int, child: Child, what: str, stop: threading.Event) -> None:
    slow_s = time.monotonic() + SLOW_START_S
    while child.process.poll() is None:
        with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
            return
        if stop.wait(0.05):
            raise InputError(f"stopped while {what} was starting")
        if time.monotonic() > slow_s:
            log.info("%s is slow to start; still waiting", what)
        child.kill_if_hung()
    raise InputError(f"{what} did not start on port {port}; the lines above should say why")
