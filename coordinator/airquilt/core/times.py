"""Times as whole milliseconds since 1970, in UTC, and as text."""

import time
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    import numpy as np

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
FUTURE_SLACK_MS = 300_000  # A reading that starts further ahead of now than this is undated.
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The open ends of a period, near the ends of the calendar.
ALWAYS_MS, FOREVER_MS = -62_000_000_000_000, 253_000_000_000_000


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def as_datetime(ms: int) -> datetime:
    return EPOCH + timedelta(milliseconds=ms)


def iso(ms: int) -> str:
    return as_datetime(ms).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def iso_or_none(ms: int | None) -> str | None:
    return None if ms is None or not ALWAYS_MS < ms < FOREVER_MS else iso(ms)


def local(ms: int, zone: str) -> str:
    """For a sentence that a person reads."""
    return as_datetime(ms).astimezone(ZoneInfo(zone)).strftime("%a %d %b %Y %H:%M %Z")


def local_date(ms: int, zone: str) -> date:
    return as_datetime(ms).astimezone(ZoneInfo(zone)).date()


def parse_time(text: str, zone: str) -> int:
    """Read an ISO date or time. One with no offset is in `zone`."""
    try:
        moment = datetime.fromisoformat(text.strip())
        ms = ((moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))) - EPOCH) // timedelta(
            milliseconds=1
        )
    except (ValueError, OverflowError):
        raise InputError(f"'{text}' is not a time; write it like 2026-03-01 or 2026-03-01T14:00Z") from None
    return max(ALWAYS_MS, min(ms, FOREVER_MS))


def duration(ms: float) -> str:
    for unit, size_ms in (("days", DAY_MS), ("hours", HOUR_MS), ("minutes", 60_000)):
        if abs(ms) >= 2 * size_ms:
            return f"{abs(ms) / size_ms:.0f} {unit}"
    return f"{abs(ms) / 1000:.0f} s"


def to_ms(moment: "np.datetime64") -> int:
    return int(moment.astype("datetime64[ms]").astype(int))
