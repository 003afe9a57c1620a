"""Hours on the local clock and calendar."""

from datetime import datetime
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

import numpy as np

from airquilt.analysis.model import Ints, Times

THURSDAY = 3  # 1 January 1970, with Monday as 0.


class LocalHours(NamedTuple):
    """Each field is (time,). `day` counts local days from 1970, so a day has 23 to 25 hours."""

    day: Ints
    hour: Ints

    @classmethod
    def of(cls, times: Times, zone: str) -> Self:
        return cls(*np.divmod(wall_clock(times, zone).astype("datetime64[h]").astype(np.int64), 24))

    @property
    def weekday(self) -> Ints:
        """Monday is 0."""
        return (self.day + THURSDAY) % 7

    @property
    def month(self) -> Ints:
        """January is 0."""
        return self.day.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12

    @property
    def day_starts(self) -> Ints:
        """The row at which each day begins."""
        return np.unique(self.day, return_index=True)[1]


def wall_clock(times: Times, zone: str) -> Times:
    """What the clocks of `zone` show at these times, which are in UTC."""
    clock, seconds = ZoneInfo(zone), times.astype("datetime64[s]").astype(np.int64).tolist()
    offsets = [datetime.fromtimestamp(second, clock).utcoffset() for second in seconds]
    return np.asarray(times + np.array(offsets, "timedelta64[s]"))
