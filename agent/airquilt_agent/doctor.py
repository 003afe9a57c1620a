"""Finds out why a node does not work, and says so in plain words. It writes to no port that is not configured."""

import os
import queue
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from serial.tools.list_ports import comports

from airquilt_agent.boards import driver_names, load_driver
from airquilt_agent.boards.base import Board, Sample, WarmingUp
from airquilt_agent.clock import Clock
from airquilt_agent.config import BoardConfig, Config, load_config
from airquilt_agent.link import explain, open_port
from airquilt_agent.pi import port_advice
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.connection import Connection
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.messages import CLOCK_ERROR_S, Health, Heartbeat, Reply, decode, encode
from airquilt_agent.protocol.signing import KEY_REFUSALS, Refused, seal, unseal
from airquilt_agent.protocol.version import __version__
from airquilt_agent.status import Status, live_status, stored_status
from airquilt_agent.sysfs import chips, link_for, port_of

LOW_DISK_BYTES = 100e6
BROKER_PATIENCE_S, COORDINATOR_PATIENCE_S = 6, 5
BY_ID = Path("/dev/serial/by-id")


class Finding(NamedTuple):
    verdict: Literal["ok", "note", "PROBLEM"]
    subject: str
    text: str


def examine(
    path: Path | None, state: Path, boards: Sequence[str], broker: str | None, listen_s: float
) -> Iterator[Finding]:
    config = None
    try:
        config = load_config(path, boards=boards, broker=broker) if path else None
    except (InputError, OSError) as error:
        yield Finding("PROBLEM", "file", str(error))
    if path is None:
        yield Finding("note", "file", "none was given, so broker and key are not checked; pass --config FILE")
    elif config and path.stat().st_mode & 0o007:
        yield Finding("note", "file", f"any user can read the key in {path}; run: chmod 600 {path}")
    running = None
    with suppress(PermissionError):  # The disk check explains that.
        running = live_status(state)
    yield from _check_disk(state, running)
    if config:
        yield from _check_coordinator(config)
    elif not Clock().is_set():
        yield Finding(
            "note", "clock", "no time service has set it; readings get their time from the coordinator"
        )
    yield from _check_ports(config, running, listen_s)
    yield from unused_chips(config.boards if config else ())


def unused_chips(boards: Sequence[BoardConfig]) -> Iterator[Finding]:
    present = chips()
    for chip in present:
        if chip.address is not None and not any(board.port.lower() in chip.ports for board in boards):
            yield Finding("note", f"chip {chip.name}", f"read it with --board iio:{port_of(chip, present)}")


def _check_disk(state: Path, running: Status | None) -> Iterator[Finding]:
    existing = next(filter(os.path.exists, (state.absolute(), *state.absolute().parents)))
    free = shutil.disk_usage(existing).free
    if not os.access(existing, os.W_OK | os.X_OK):
        yield Finding(
            "PROBLEM",
            "disk",
            f"{existing} cannot be written; run as its owner, or check for a read-only card",
        )
        return
    if free < LOW_DISK_BYTES:
        yield Finding("PROBLEM", "disk", f"only {free / 1e6:.0f} MB are free in {existing}; make room")
    else:
        yield Finding("ok", "disk", f"{free / 1e9:.1f} GB are free in {existing}")
    if (state / "cache.db").exists():
        try:
            status = running or stored_status(state)
        except InputError as error:
            yield Finding(
                "PROBLEM", "cache", f"{str(error).partition(';')[0]}; the agent replaces a damaged one"
            )
            return
        if status.get("cache_problem"):
            yield Finding("PROBLEM", "cache", status["cache_problem"])
        else:
            yield Finding(
                "ok",
                "cache",
                f"{status['backlog']} readings are waiting, and {status['dropped']} were dropped",
            )


def _check_coordinator(config: Config) -> Iterator[Finding]:
    answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    down, up, nonce = (
        topics.down(config.id, Reply.kind),
        topics.up(config.id, Heartbeat.kind),
        secrets.token_hex(8),
    )
    with Connection(
        config.broker,
        f"doctor-{nonce}",
        topics.down(config.id, "+"),
        on_message=lambda _, payload: answers.put(payload),
    ) as link:
        deadline_s = time.monotonic() + BROKER_PATIENCE_S
        while link.untried and time.monotonic() < deadline_s:
            time.sleep(0.05)
        if not link.ready:
            silent = f"{config.broker.url} does not answer; check the address and any firewall"
            yield Finding("PROBLEM", "broker", silent if link.untried else link.problem)
            return
        yield Finding("ok", "broker", f"connected to {config.broker.url}")
        # Beat 0 is answered, but does not count as a sign of life.
        question = Heartbeat(
            nonce, "doctor", 0, 0, [], 0, 0, Health(__version__, 0, 0, "", 0, False, None, 0, [])
        )
        link.publish(up, seal(config.key, up, encode(question)))
        refusal = None
        reply, deadline_s = None, time.monotonic() + COORDINATOR_PATIENCE_S
        while not (reply and reply.nonce == nonce) and time.monotonic() < deadline_s:
            with suppress(queue.Empty, Refused):
                refusal = KEY_REFUSALS.get(
                    (answer := answers.get(timeout=0.1)).decode(errors="replace"), refusal
                )
                reply = decode(Reply, unseal(config.key, down, answer))
    if not reply or reply.nonce != nonce:
        yield Finding(
            "PROBLEM",
            "key",
            refusal
            or "the coordinator does not answer. Either `airquilt serve` is not running on this broker, or this key is "
            "wrong or revoked; `airquilt alerts` there says which",
        )
        return
    yield Finding("ok", "key", f"the coordinator knows {config.name}")
    error_s = time.time() - reply.time_ms / 1000
    if abs(error_s) < CLOCK_ERROR_S:
        yield Finding("ok", "clock", f"within {abs(error_s):.0f} s of the coordinator's")
    else:
        text = f"it is {abs(error_s):.0f} s off, so a boot that never connects cannot be dated; turn on a time service"
        yield Finding("PROBLEM", "clock", text)


def _check_ports(config: Config | None, running: Status | None, listen_s: float) -> Iterator[Finding]:
    boards = config.boards if config else ()
    # A running agent may have been given other boards, so its ports are not known here; they are locked, though.
    configured = {os.path.realpath(board.port) for board in boards}
    others = [port for port in sorted(comports()) if os.path.realpath(port.device) not in configured]
    if running:
        for board in running["boards"]:
            yield _board_finding(
                board["channel"], board["state"], board["problem"], f"{board['samples']} samples so far"
            )
    elif config and not boards:
        yield Finding(
            "PROBLEM", "boards", "none is configured; add a [[board]] with a driver and a port to the file"
        )
    if not others and not boards:
        yield Finding(
            "note", "ports", "no serial port was found; check the cable, or on a Pi enable the UART"
        )
    with ThreadPoolExecutor(len(boards) + len(others) + 1) as pool:
        trials = [] if running else [pool.submit(_try_board, board, listen_s) for board in boards]
        for port in others:
            name = next(
                (str(link) for link in BY_ID.glob("*") if str(link.resolve()) == port.device), port.device
            )
            trials.append(pool.submit(listen, name, listen_s / 2))
        yield from (trial.result() for trial in trials)


def _board_finding(channel: str, state: str, problem: str, reads: str) -> Finding:
    if state == "reading":
        return Finding("ok", f"board {channel}", reads + (problem and f"; its last error: {problem}"))
    if state in ("opening", "starting", "warming up"):
        return Finding("note", f"board {channel}", f"it is {state}")
    return Finding("PROBLEM", f"board {channel}", problem)


def _try_board(board: BoardConfig, listen_s: float) -> Finding:
    samples: list[Sample] = []
    link = link_for(board, lambda _, sample: samples.append(sample))
    link.start()
    deadline_s = time.monotonic() + listen_s
    while link.health.state in ("opening", "starting") and time.monotonic() < deadline_s:
        time.sleep(0.05)
    link.stopping.set()
    link.join()
    if link.health.state == "starting":
        link.diagnose()
    state, problem = link.health.state, link.health.problem
    if state == "unreadable" and board.baud and (heard := listen(board.port, listen_s / 2)).verdict == "ok":
        problem += f". {heard.text[0].upper()}{heard.text[1:]}"
    reads = ", ".join(f"{label} {value:g}" for label, value in samples[-1].values.items()) if samples else ""
    return _board_finding(board.channel, state, problem, f"it reads {reads}")


def listen(name: str, seconds: float) -> Finding:
    """Guess the board on a port from what it says unasked, at each baud rate that a driver uses."""
    drivers: dict[str, Board] = {}
    for driver in driver_names():
        with suppress(InputError):  # One that needs options cannot be guessed.
            drivers[driver] = load_driver(driver)({})
    bauds = sorted({driver.baud for driver in drivers.values()}, reverse=True)[:2]
    noise = False
    for baud in bauds:
        try:
            with open_port(name, baud) as port:
                port.timeout = seconds / len(bauds)
                heard = port.read(2048)
        except (OSError, ValueError) as error:
            return Finding("note", f"port {name}", explain(error, name))
        noise |= bool(heard)
        events = {key: driver.feed(heard) for key, driver in drivers.items() if driver.baud == baud}
        if fits := [
            key for key, found in events.items() if any(isinstance(e, Sample | WarmingUp) for e in found)
        ]:
            return Finding("ok", f"port {name}", f"it sounds like the driver {' or '.join(fits)}")
    text = "it sends bytes that no driver knows" if noise else "it says nothing unasked, as some boards do"
    return Finding("note", f"port {name}", "; ".join(filter(None, (text, port_advice(name)))))
