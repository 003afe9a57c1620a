"""What `airquilt-agent status` shows. A running agent answers from memory, which spares the card."""

import json
import queue
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from airquilt_agent.protocol import ranges
from airquilt_agent.protocol.errors import InputError

SOCKET_NAME = "status.sock"
MAX_SOCKET_PATH = 100  # In bytes.

Status = dict[str, Any]


@contextmanager
def _address(state: Path) -> Iterator[str]:
    """Enter the folder only if its path is too long: under `sudo -u`, there may be no way back."""
    if len(bytes(state / SOCKET_NAME)) <= MAX_SOCKET_PATH:
        yield str(state / SOCKET_NAME)
    else:
        with chdir(state):
            yield SOCKET_NAME


@contextmanager
def answering(state: Path, status: Callable[[], Status]) -> Iterator[None]:
    class Answer(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(OSError, queue.Empty, queue.Full):
                self.request.sendall(json.dumps(status()).encode())

    path = state / SOCKET_NAME
    try:
        path.unlink(missing_ok=True)
        with _address(state) as address:
            server = socketserver.UnixStreamServer(address, Answer)
    except OSError:  # A full disk must not stop the agent; `status` then reads the cache.
        yield
        return
    with server:
        threading.Thread(target=server.serve_forever, name="status", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
            with suppress(OSError):
                path.unlink()


def live_status(state: Path) -> Status | None:
    """None when no agent is running there."""
    try:
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(15)
            with _address(state) as address:
                link.connect(address)
            with link.makefile("rb") as answer:
                return dict(json.load(answer))
    except (FileNotFoundError, ConnectionError, TimeoutError, ValueError):
        return None


def stored_status(state: Path) -> Status:
    from airquilt_agent.cache.file import CACHE_NAME, CacheFile
    from airquilt_agent.cache.rows import UNREADABLE

    if not (state / CACHE_NAME).exists():
        raise InputError(f"no agent has run in {state}; pass the --state that the agent runs with")
    try:
        with closing(CacheFile(state / CACHE_NAME)) as file:
            file.check()
            notes, streams = file.notes(), file.streams()
    except InputError:
        raise
    except UNREADABLE as error:
        raise InputError(
            f"the cache in {state} cannot be read ({error}); run `airquilt-agent doctor`"
        ) from None
    node, advice = notes.get("node", {}), notes.get("advice", {})
    return {
        "node": node.get("name", ""),
        "running": False,
        "connected": False,
        "backlog": sum(ranges.size(stream.waiting) for stream in streams),
        "dropped": notes.get("dropped", 0),
        "cache_problem": notes.get("damage", ""),
        "advice": advice["message"] if advice and advice["node"] == node.get("id") else None,
    }


def describe(status: Status) -> list[tuple[str, str]]:
    """Rows of a heading and a sentence."""
    rows = [("Node", status["node"]), ("Agent", "running" if status["running"] else "not running")]
    if status["running"]:
        rows.append(("Coordinator", "in touch" if status["connected"] else status["problem"]))
        rows.append(("Interval", f"{status['interval_s']:g} s"))
        rows.append(("Clock", _describe_clock(status["clock_error_s"], status["clock_set"])))
    rows.append(("Backlog", f"{_count(status['backlog'], 'reading')} waiting"))
    if status["dropped"]:
        rows.append(("Dropped", f"{_count(status['dropped'], 'reading')} that had no receipt"))
    if status.get("cache_problem"):
        rows.append(("Cache", status["cache_problem"]))
    for board in status.get("boards", []):
        counts = f"{board['state']}, {_count(board['samples'], 'sample')}, {_count(board['errors'], 'error')}"
        rows.append((f"Board {board['channel']}", "; ".join(filter(None, (counts, board["problem"])))))
    advice = status["advice"]
    rows.append(("Advice", f"version {advice['version']}" if advice else "none yet"))
    if advice:
        if advice["move"]:
            rows.append(("  Move to", _describe_place(advice["move"])))
        rows += [(f"  Site {rank}", _describe_place(site)) for rank, site in enumerate(advice["sites"], 1)]
    return rows


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _describe_clock(error_s: float | None, is_set: bool) -> str:
    own = "set by a time service" if is_set else "not set by a time service"
    if error_s is None:
        return f"{own}; not yet compared with the coordinator's"
    if abs(error_s) < 2:
        return f"{own}; agrees with the coordinator's"
    return f"{own}; {abs(error_s):.0f} s {'ahead' if error_s > 0 else 'behind'}, which readings are corrected for"


def _describe_place(place: dict[str, Any]) -> str:
    return f"{place['site']} ({place['lat']:.5f}, {place['lon']:.5f}): {place['reason']}"
