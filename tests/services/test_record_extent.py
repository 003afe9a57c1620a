"""A refused period names the days that have readings, as the network's clocks count them."""

import pytest

from airquilt.analysis.model import NotEnoughData
from airquilt.core.periods import Period
from airquilt.services.history.periods import within_record
from airquilt.services.settings import change_settings
from airquilt.store import Store
from airquilt.store.compaction import compact
from records import START, deliver, enrol


@pytest.mark.parametrize(("zone", "midnight"), [("UTC", 0), ("America/Los_Angeles", 8), ("Asia/Tokyo", -9)])
def test_two_local_days_are_named_alike_in_any_zone(tmp_path, zone, midnight):
    with Store(tmp_path, create=True) as store:
        change_settings(store, {"timezone": zone})
        enrol(store, "a")
        deliver(store, "a", {"pm25 (ug/m3)": range(1, 49)}, start=START + midnight)
        compact(store)
        with pytest.raises(NotEnoughData, match="they run from 2022-01-08 to 2022-01-09"):
            within_record(store, Period.of_hours(0, 23))
