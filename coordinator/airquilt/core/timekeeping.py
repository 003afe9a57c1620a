"""Whether to believe this machine's clock, given its own past, its time service and its nodes.

It reads no clock and no store. `docs/delivery.md` gives the rules in words.
"""

from statistics import median_low
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from airquilt.core.times import DAY_MS, duration
from airquilt_agent.protocol.messages import CLOCK_ERROR_S

TOLERANCE_MS = 1000 * CLOCK_ERROR_S
MAX_DELAY_MS = 600_000  # A heartbeat may have waited this long, so a node that is less behind proves nothing.
BREAK_MS = 600_000  # After this long unwatched, the clock must be confirmed again.
# A longer break is not believed without evidence. With no agents, there is nothing to date wrongly.
LONG_BREAK_MS, LONG_BREAK_WITHOUT_AGENTS_MS = DAY_MS, 366 * DAY_MS
SERVICE_PATIENCE_MS = 600_000  # How long a time service that contradicts itself must stand by its new time.
PROBATION_MS = DAY_MS
MAX_WITNESSES = 40  # Of those with a set clock, and as many of the rest.


class Moment(NamedTuple):
    wall_ms: int
    uptime_ms: int
    boot: str
    synchronised: bool

    @property
    def offset_ms(self) -> int:
        return self.wall_ms - self.uptime_ms


class Witness(Struct, array_like=True):
    """What time a node takes it to be, as offsets from our uptime: by its own clock, and by how long it has run."""

    heard_uptime_ms: int
    clock_set: bool
    wall_offset_ms: int | None
    running_offset_ms: int | None


class Record(Struct):
    """What is remembered of one machine's clock. `doubt` is empty while it is believed."""

    believed: Moment  # The latest that was.
    checked: Moment
    highest_ms: int  # Of the times that it has shown, and that may have been stored.
    confirmed: bool = True  # Whether anything has borne it out since its last break.
    accepted: bool = False  # By the operator, since its last break.
    doubt: str = ""
    doubted_uptime_ms: int = 0
    leaps: list[tuple[int, int]] = []  # Each forward one, with what is left of its probation.
    witnesses: dict[int, Witness] = {}
    store_used_ms: int = (
        0  # In doubt, the store's latest use as of `checked`, by the clocks that are believed.
    )

    @property
    def proven_ms(self) -> int:
        """The time to delete by. A leap forward counts only once it has stood for a day of running."""
        return self.believed.wall_ms - sum(size_ms for size_ms, _ in self.leaps)


def agrees(offset_ms: int | None, now: Moment) -> bool:
    return offset_ms is not None and abs(offset_ms - now.offset_ms) <= TOLERANCE_MS


def latest_witnesses(witnesses: dict[int, Witness], uptime_ms: int) -> dict[int, Witness]:
    recent = [pair for pair in witnesses.items() if abs(uptime_ms - pair[1].heard_uptime_ms) < BREAK_MS]
    recent.sort(key=lambda pair: pair[1].heard_uptime_ms)
    kinds = ([pair for pair in recent if pair[1].clock_set == clock_set] for clock_set in (True, False))
    return dict(pair for kind in kinds for pair in kind[-MAX_WITNESSES:])


def judged(before: Record, now: Moment, heard: dict[int, Witness], *, has_agents: bool) -> Record:
    """The record after a look at the clock, with the nodes that have been `heard` since."""
    remembered = before.witnesses if _same_boot(before.checked, now) else {}
    record = replace(
        before,
        checked=now,
        highest_ms=max(before.highest_ms, now.wall_ms),
        witnesses=latest_witnesses(remembered | heard, now.uptime_ms),
    )
    if not (before.doubt and _same_boot(before.checked, now)):
        record.doubted_uptime_ms = now.uptime_ms
    if not _is_unbroken(before.believed, now):
        record.confirmed = record.accepted = False
    record.doubt, borne_out = _verdict(record, has_agents)
    return record if record.doubt else _believed(replace(record, confirmed=record.confirmed or borne_out))


def accepted(record: Record) -> Record:
    """The operator's word outweighs all else, until the next break."""
    return replace(_believed(record), doubt="", confirmed=True, accepted=True)


def _same_boot(earlier: Moment, now: Moment) -> bool:
    return earlier.boot == now.boot and now.uptime_ms > earlier.uptime_ms - TOLERANCE_MS


def _is_unbroken(earlier: Moment, now: Moment) -> bool:
    return (
        _same_boot(earlier, now)
        and agrees(earlier.offset_ms, now)
        and now.wall_ms - earlier.wall_ms < BREAK_MS
    )


def _believed(record: Record) -> Record:
    before, now, leaps = record.believed, record.checked, record.leaps
    passed_ms = now.wall_ms - before.wall_ms
    if not _is_unbroken(before, now):
        leaps = [*leaps, (passed_ms, PROBATION_MS)] if passed_ms > TOLERANCE_MS else leaps
    elif record.confirmed:
        leaps = [(size_ms, left_ms - passed_ms) for size_ms, left_ms in leaps if left_ms > passed_ms]
    return replace(record, believed=now, leaps=leaps)


def _verdict(record: Record, has_agents: bool) -> tuple[str, bool]:
    """The reason for doubt, if any, and whether evidence bears the clock out. The strongest evidence comes first."""
    now, witnesses = record.checked, record.witnesses.values()
    if record.accepted:
        return "", True
    jump = _jump(record.believed, now)
    wavering = (
        jump
        and record.believed.synchronised
        and now.uptime_ms - record.doubted_uptime_ms < SERVICE_PATIENCE_MS
    )
    set_clocks = [witness.wall_offset_ms for witness in witnesses if witness.clock_set]
    support = sum(agrees(offset_ms, now) for offset_ms in set_clocks)
    if now.synchronised and not wavering:
        support += 1 + set_clocks.count(
            None
        )  # An older agent cannot tell its time until it has been answered.
    dissent = _dissent(set_clocks, now)
    if len(dissent) > max(support, 1):
        return _against(dissent, "with a time service"), False
    if support > len(dissent) or record.confirmed:
        return "", True

    running = [witness for witness in witnesses if witness.running_offset_ms is not None]
    others = [w for w in running if not (agrees(w.running_offset_ms, now) or agrees(w.wall_offset_ms, now))]
    if len(others) < len(running) / 2:
        return "", True
    if counted := _dissent([witness.running_offset_ms for witness in others], now):
        return _against(counted, "that kept running"), False
    if len(dissent) > support:
        return _against(dissent, "with a time service"), False

    clocks = [witness.wall_offset_ms for witness in witnesses if witness.wall_offset_ms is not None]
    if sum(agrees(offset_ms, now) for offset_ms in clocks) > len(clocks) / 2:
        return "", False
    away_ms = now.wall_ms - record.believed.wall_ms
    if not has_agents and not wavering and 0 < away_ms <= LONG_BREAK_WITHOUT_AGENTS_MS:
        return "", False  # Even after a jump, since the uptime of a paused virtual machine stands still.
    if not jump and away_ms > LONG_BREAK_MS:
        return (
            f"it is {duration(away_ms)} later than when the coordinator last ran, and nothing confirms that",
            False,
        )
    return jump, False


def _jump(before: Moment, now: Moment) -> str:
    """How the clock contradicts its own past, if it does."""
    if _same_boot(before, now) and not agrees(before.offset_ms, now):
        step_ms = now.offset_ms - before.offset_ms
        return f"it has jumped {duration(step_ms)} {'ahead' if step_ms > 0 else 'back'}"
    if now.wall_ms < before.wall_ms - TOLERANCE_MS:
        return f"it is {duration(before.wall_ms - now.wall_ms)} earlier than when the coordinator last ran"
    return ""


def _dissent(offsets_ms: list[int | None], now: Moment) -> list[int]:
    """How far ahead those nodes are that disagree with our clock, and agree with each other."""
    leads_ms = [offset_ms - now.offset_ms for offset_ms in offsets_ms if offset_ms is not None]
    leads_ms = [lead_ms for lead_ms in leads_ms if not -MAX_DELAY_MS <= lead_ms <= TOLERANCE_MS]
    usual_ms = median_low(leads_ms or [0])
    return [lead_ms for lead_ms in leads_ms if abs(lead_ms - usual_ms) <= TOLERANCE_MS]


def _against(leads_ms: list[int], which: str) -> str:
    lead_ms = median_low(leads_ms)
    nodes = "a node" if len(leads_ms) == 1 else "nodes"
    return f"it is {duration(lead_ms)} {'behind' if lead_ms > 0 else 'ahead of'} {nodes} {which}"
