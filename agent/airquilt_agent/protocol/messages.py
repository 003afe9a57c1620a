"""What nodes and the coordinator say to each other. Each travels as JSON in a signed envelope.

A reader ignores fields that it does not know, so a later release may add fields that have defaults.
"""

import json
from dataclasses import dataclass, fields
from typing import ClassVar, Literal, NamedTuple, TypeVar

from airquilt_agent.protocol.columns import Column
from airquilt_agent.protocol.ranges import Ranges
from airquilt_agent.protocol.signing import Refused

HEARTBEAT_S = 60.0
MAX_INTERVAL_S = 3600.0  # A longer mean could not enter an hourly value.
CLOCK_ERROR_S = 120  # A node whose own clock is further off than this is reported.
BROKEN_STATES = ("silent", "unreadable", "closed")  # Of a board.


class Message:
    kind: ClassVar[str]


@dataclass
class Block:
    """Readings of one channel with the same labels. `seq`, `start_ms` and `period_ms` are steps."""

    channel: str
    labels: list[str]
    dated: bool
    seq: list[int]
    start_ms: list[int]
    period_ms: list[int]
    columns: list[Column]


@dataclass
class Batch(Message):
    """All that the node has of one stream, from sequence number `first` up to `stop`."""

    kind = "batch"
    nonce: str
    stream: str
    first: int
    stop: int
    blocks: list[Block]


class Run(NamedTuple):
    """Readings of one channel. Each row is a sequence number, start_ms, period_ms, then a value for each label."""

    channel: str
    labels: tuple[str, ...]
    dated: bool
    rows: list[tuple[float, ...]]


@dataclass
class Routine(Message):
    """A batch of a few readings, row by row. It gets no receipt, since the next heartbeat's reply says the same."""

    kind = "routine"
    stream: str
    first: int
    stop: int
    runs: list[Run]


@dataclass
class Receipt(Message):
    """The coordinator has stored these batches, and now holds these ranges of their streams."""

    kind = "receipt"
    nonces: list[str]
    held: dict[str, Ranges]


@dataclass
class BoardHealth:
    channel: str
    samples: int = 0
    errors: int = 0
    state: Literal["opening", "starting", "reading", "warming up", "silent", "unreadable", "closed"] = (
        "opening"
    )
    problem: str = ""
    driver: str = ""


@dataclass
class Health:
    version: str
    backlog: int
    dropped: int
    cache_problem: str
    free_bytes: int
    clock_set: bool
    clock_error_s: float | None  # How far the node's own clock is ahead; None until it has been measured.
    interval_s: float
    boards: list[BoardHealth]


@dataclass
class Heartbeat(Message):
    """`stream` is this start's, and `beat` counts its heartbeats. The versions confirm what the node keeps."""

    kind = "heartbeat"
    nonce: str
    stream: str
    beat: int
    running_s: float
    asks: list[str]
    advice_version: int
    command_version: int
    health: Health
    wall_ms: int | None = None  # The node's own clock, by which the coordinator checks its own.


@dataclass
class Reply(Message):
    """The answer to a heartbeat: the true time, and the ranges held of each stream that it asked about."""

    kind = "reply"
    nonce: str
    time_ms: int
    held: dict[str, Ranges]
    takes_routine: bool = False  # Coordinators before 0.5 would refuse a `Routine`.


@dataclass
class Advice(Message):
    """Where new sensors should go, best first, and where this node would do more good, if anywhere.

    Each place has `site`, `lat`, `lon`, `gain` and `reason`.
    """

    kind = "advice"
    version: int
    sites: list[dict[str, str | float]]
    move: dict[str, str | float] | None


@dataclass
class Command(Message):
    """Settings that override the node's own; None hands one back to the node."""

    kind = "command"
    version: int
    interval_s: float | None


_ENCODER = json.JSONEncoder(default=vars, separators=(",", ":"), allow_nan=False, check_circular=False)
Down = TypeVar("Down", Receipt, Reply, Advice, Command)


def encode(message: Message) -> bytes:
    return _ENCODER.encode(vars(message)).encode()


def decode(kind: type[Down], body: bytes | str) -> Down:
    """Read what the coordinator signed. The coordinator checks what nodes send far more strictly."""
    try:
        content = json.loads(body)
        return kind(**{field.name: content[field.name] for field in fields(kind) if field.name in content})
    except (ValueError, TypeError):
        raise Refused("unreadable") from None
