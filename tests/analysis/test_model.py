from datetime import date, datetime, timedelta, timezone

import numpy as np
import pytest

from airquilt import Cube, Sites

TIMES = np.datetime64("2026-02-28T20") + np.arange(8).astype("timedelta64[h]")
CUBE = Cube(TIMES, ["pm25"], Sites(["a"], [0], [0]), np.ones((8, 1, 1)))


@pytest.mark.parametrize(
    "midnight",
    [
        TIMES[4],
        "2026-03",
        "2026-03-01",
        "2026-02-28 23:30",
        "2026-03-01T00:00Z",
        "2026-02-28T19:00-05:00",
        date(2026, 3, 1),
        datetime(2026, 3, 1, 8, tzinfo=timezone(timedelta(hours=8))),
    ],
)
def test_since_is_in_utc_unless_it_states_a_zone(midnight):
    assert CUBE.hour(midnight) == 4


@pytest.mark.parametrize("since", [4, -24, "last week", "", np.datetime64("NaT", "s")])
def test_since_must_be_a_time(since):
    with pytest.raises(ValueError, match="is not a time"):
        CUBE.hour(since)
