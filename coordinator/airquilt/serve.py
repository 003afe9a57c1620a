"""Runs the coordinator: each job in a process of its own, started again if it ends."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from airquilt import enrolment
from airquilt.mqtt.mosquitto import Mosquitto
from airquilt.processes import Child, stop_all
from airquilt.store import Store, tokens
from airquilt.times import now_ms
from airquilt_agent.protocol.connection import DEFAULT_PORTS, Broker
from airquilt_agent.protocol.errors import InputError

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
ROLES = ("ingest", "analysis", "web")
START_PATIENCE_S = 60
PORT_PATIENCE_S = 3  # The workers of a coordinator that was just killed take a moment to follow it.
TICK_S = 0.25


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


def claim_port(port: int, option: str) -> int:
    """Check that a loopback port is free, or for 0 find one that is."""
    deadline_s = time.monotonic() + PORT_PATIENCE_S
    while True:
        try:
            with socket.create_server((LOOPBACK, port)) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            if time.monotonic() > deadline_s:
                raise InputError(
                    f"cannot listen on port {port} ({os.strerror(error.errno or 0)}); choose another with {option}"
                ) from None
        time.sleep(0.1)


class Coordinator:
    """Entering it returns once the broker and the page answer. Then call `run`, from the same thread."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._workers: list[Child] = []
        self._brokers: list[Child] = []
        self._mosquitto: Mosquitto | None = None
        self.url = self.broker_url = ""

    def __enter__(self) -> Self:
        options, folder = self._options, self._options.data.absolute()
        if options.public_host and options.broker != "mosquitto":
            raise InputError(
                "--public-host needs --broker mosquitto; the embedded broker is for this machine only"
            )
        with ExitStack() as stack:
            self._store = stack.enter_context(Store(folder, create=True))
            stack.callback(stop_all, self._brokers)
            stack.callback(stop_all, self._workers)
            if set(options.roles) == set(ROLES) or options.broker == "mosquitto":
                busy = (
                    f"`airquilt serve` is running on {options.data} already; stop it, or give another --data"
                )
                stack.enter_context(self._store.lock("serve", busy=busy))
            port = claim_port(options.port, "--port") if "web" in options.roles else None
            if set(options.roles) != {"web"}:
                broker = self._start_broker()
                self.broker_url = broker.url
            if port:
                self._workers.append(Child("airquilt.web.server:run_web", folder, port, options.public_url))
            if "analysis" in options.roles:
                self._workers.append(Child("airquilt.cycle.worker:run_analysis", folder, options.dask))
            for child in self._brokers:
                _await_port(broker.port, child, "the broker")
            if "ingest" in options.roles:
                shared = set(options.roles) != set(ROLES)
                self._workers.append(Child("airquilt.mqtt.worker:run_ingest", folder, broker, shared))
            if "analysis" in options.roles:
                self._workers.append(Child("airquilt.watch:run_watch", folder, broker))
            if port:
                _await_port(port, self._workers[0], "the page")
                self.url = (options.public_url or f"http://{LOOPBACK}:{port}").rstrip("/")
                self._store.put("page", self.url)
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def login_link(self) -> str:
        return tokens.login_link(self._store, self.url, now_ms=now_ms())

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(TICK_S):
            self.tend()

    def tend(self) -> None:
        for child in (*self._brokers, *self._workers):
            child.revive()
        if self._mosquitto and self._mosquitto.update_logins():
            self._brokers[0].process.send_signal(signal.SIGHUP)

    def _start_broker(self) -> Broker:
        """Return how the coordinator connects, and leave in the store how nodes do."""
        options = self._options
        if options.broker == "embedded":
            if set(options.roles) != set(ROLES):
                raise InputError("--role needs a broker that all roles share; pass --broker URL")
            for_nodes = broker = Broker(LOOPBACK, self._mqtt_port("mqtt"))
            self._brokers.append(Child("airquilt.mqtt.embedded:run_embedded", broker.port))
        elif options.broker == "mosquitto":
            self._mosquitto = mosquitto = Mosquitto(
                self._store, options.public_host, self._mqtt_port("mqtts")
            )
            for_nodes, broker = mosquitto.for_nodes, mosquitto.for_coordinator
            self._brokers.append(
                Child("airquilt.mqtt.mosquitto:become_mosquitto", mosquitto.program, mosquitto.folder)
            )
        else:
            broker = Broker.parse(options.broker, ca=options.broker_ca)
            for_nodes = replace(broker, username=None, password=None)  # The coordinator's login is its own.
        enrolment.remember_broker(self._store, for_nodes, managed=self._mosquitto is not None)
        return broker

    def _mqtt_port(self, scheme: str) -> int:
        port = self._options.mqtt_port
        return claim_port(DEFAULT_PORTS[scheme] if port is None else port, "--mqtt-port")


def _await_port(port: int, child: Child, what: str) -> None:
    deadline_s = time.monotonic() + START_PATIENCE_S
    while child.process.poll() is None and time.monotonic() < deadline_s:
        with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
            return
        time.sleep(0.05)
    raise InputError(f"{what} did not start on port {port}; the lines above should say why")
