"""Hours, latest values and exported readings are corrected and flagged by one set of rules."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airquilt.analysis.calibration import GainOffset, PlantowerHumidity
from airquilt.analysis.faults.findings import IN_USE
from airquilt.core.times import FOREVER_MS, HOUR_MS, iso, now_ms
from airquilt.quality.verdicts import pass_verdict
from airquilt.services.analysis_input import catch_up
from airquilt.services.calibration.by_hand import apply_correction
from airquilt.services.calibration.requests import Chosen
from airquilt.services.exports import export
from airquilt.services.nodes.fleet import node_rows
from airquilt.store import Store, flags, network
from airquilt.store.compaction import compact
from airquilt.store.readings import Selection
from records import START, deliver, enrol, hourly

FIRST, HOURS = START + 22, 4  # Across midnight.
READ = {"pm25": 20.0, "humidity": 50.0, "temperature": 10.0}
CORRECTIONS = [
    GainOffset("pm25", 2),
    GainOffset("humidity", offset=5),
    GainOffset("pm10", 1.5, signal="pm25"),
    PlantowerHumidity(),
]

minutes = st.integers(-30, 60 * HOURS + 30).map(lambda minute: FIRST * HOUR_MS + 60_000 * minute)
whole_hours = st.integers(FIRST - 1, FIRST + HOURS).map(HOUR_MS.__mul__)
quantities = st.sampled_from(list(READ))


def periods(times):
    return st.lists(times, min_size=2, max_size=2, unique=True).map(sorted)


def rows(store, table):
    found = export(store, table, Selection())
    return [
        dict(zip(found.columns, row, strict=True))
        for piece in found.pieces
        for row in zip(*piece, strict=True)
    ]


def latest(store):
    return node_rows(store, now_ms=now_ms(), name="a")[0]["latest"]


def record_faults(store, faults):
    """As an examination of all the hours would. `faults` has a kind by quantity and hour."""
    compact(store)
    (channel,) = store.sql.execute("SELECT id FROM channels").fetchone()
    found = [
        flags.DayFlags(
            day,
            network.deployments(store)[0].id,
            channel,
            quantity,
            [faults.get((quantity, 24 * day + hour), "") for hour in range(24)],
        )
        for day in (FIRST // 24, FIRST // 24 + 1)
        for quantity in READ
    ]
    flags.replace(store, found[0].day, found[-1].day, found)
    store.put("examined", {"revision": 0, "hour": FIRST + HOURS})


@given(
    faults=st.dictionaries(
        st.tuples(quantities, st.integers(FIRST, FIRST + HOURS - 1)),
        st.sampled_from(["stuck", "spike", "drift"]),
    ),
    verdicts=st.lists(
        st.tuples(st.lists(quantities, max_size=1), periods(minutes), st.booleans()), max_size=3
    ),
    clones=st.lists(periods(whole_hours), max_size=1),
    calibrations=st.lists(st.tuples(st.sampled_from(CORRECTIONS), minutes), max_size=3),
    minute=st.integers(0, 59),
)
def test_a_reading_fares_as_its_hour_does(faults, verdicts, clones, calibrations, minute):
    with TemporaryDirectory() as folder, Store(Path(folder), create=True) as store:
        node, newest = enrol(store, "a"), {}
        with store.writing():
            store.load("clones", "node, start_ms, end_ms", [(node.id, *period) for period in clones])
        for about, period, good in verdicts:
            pass_verdict(store, "a", about, *period, good=good)
        for correction, since_ms in calibrations:
            apply_correction(store, Chosen(node="a"), correction, since_ms=since_ms)
        for hour in range(FIRST, FIRST + HOURS):
            deliver(store, "a", {q: [v] for q, v in READ.items()}, start=hour + minute / 60, period_s=1)
            if hour == FIRST:
                record_faults(store, faults)
            newest |= {
                (iso(hour * HOUR_MS)[:13], q): (v["value"], v["flag"]) for q, v in latest(store).items()
            }
        compact(store)
        hours = {(row["time"][:13], row["quantity"]): row for row in rows(store, "hourly")}
        readings = {(row["time"][:13], row["quantity"]): row["flag"] for row in rows(store, "readings")}

    # An export gives no corrected value for an hour that is left out.
    newest = {key: (value if flag in IN_USE else None, flag) for key, (value, flag) in newest.items()}
    assert newest == {key: (pytest.approx(row["corrected"]), row["flag"]) for key, row in hours.items()}
    assert len(readings) == HOURS * len(READ)
    for (hour, quantity), flag in readings.items():
        # A reading is exported as it came, so it has not inherited the fault of another.
        inherited = not flag and hours[hour, quantity]["corrected"] != READ[quantity]
        assert hours[hour, quantity]["flag"] == flag or (inherited and readings[hour, "humidity"])


def test_the_rules_rank_from_a_fault_through_a_clone_to_the_newest_verdict(store):
    def flag():
        return latest(store)["pm25"]["flag"]

    node = enrol(store, "a")
    deliver(store, "a", {"pm25": [20]}, start=FIRST + 0.75, period_s=60)
    record_faults(store, {("pm25", FIRST): "stuck"})
    assert flag() == "stuck"
    with store.writing():
        store.load("clones", "node, start_ms, end_ms", [(node.id, 0, FOREVER_MS)])
    assert flag() == "clone"
    first_minute = FIRST * HOUR_MS, FIRST * HOUR_MS + 60_000
    pass_verdict(store, "a", [], *first_minute, good=False)
    assert flag() == "excluded"
    pass_verdict(store, "a", ["pm25"], *first_minute, good=True)
    assert flag() == ""


def test_an_impossible_hour_is_left_out_before_it_has_been_examined(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [20, -999]})
    assert hourly(store, "pm25", 2) == {"a": [20, None]}


def test_a_reading_that_is_in_no_hour_takes_no_flag_from_one(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [-999]})
    deliver(store, "a", {"pm25": [20]}, period_s=86_400)
    catch_up(store)
    assert [row["flag"] for row in rows(store, "readings")] == ["impossible", ""]
    pass_verdict(store, "a", [], (START + 5) * HOUR_MS, (START + 6) * HOUR_MS, good=False)
    assert [row["flag"] for row in rows(store, "readings")] == ["impossible", "excluded"]
