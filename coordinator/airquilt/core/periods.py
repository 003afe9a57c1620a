"""A stretch of time, which is what every reader and every change names."""

from typing import NamedTuple, Self

from airquilt.core.times import ALWAYS_MS, DAY_MS, FOREVER_MS, HOUR_MS


class Period(NamedTuple):
    """From `start_ms` up to, but not including, `end_ms`. Hours and days are UTC's, counted from 1970."""

    start_ms: int = ALWAYS_MS
    end_ms: int = FOREVER_MS

    @classmethod
    def of_hours(cls, first: int, last: int) -> Self:
        return cls(first * HOUR_MS, (last + 1) * HOUR_MS)

    @classmethod
    def of_days(cls, first: int, last: int) -> Self:
        return cls(first * DAY_MS, (last + 1) * DAY_MS)

    @property
    def hours(self) -> range:
        """Those that it touches."""
        return range(self.start_ms // HOUR_MS, -(-self.end_ms // HOUR_MS))

    @property
    def days(self) -> range:
        """Those that it touches."""
        return range(self.start_ms // DAY_MS, -(-self.end_ms // DAY_MS))


ALWAYS = Period()
