import numpy as np
import pytest

from airquilt.analysis.calibration import GainOffset
from airquilt.core.periods import ALWAYS, Period
from airquilt.quality import query as querying
from airquilt.quality.query import query, values_in_use
from airquilt.store import flags, network, overlays, removal, retention, series
from airquilt.store.compaction import compact
from airquilt_agent.protocol.errors import InputError
from records import START, deliver, enrol

THREE_DAYS = Period.of_hours(START, START + 71)


@pytest.fixture
def town(store):
    """Patchy readings, with twin boards at one node and a gas in two units at another."""
    chance = np.random.default_rng(0)

    def patchy(level):
        return np.where(chance.random(72) < 0.2, np.nan, level + chance.random(72).round(2))

    for name in "abc":
        enrol(store, name)
        deliver(store, name, {"pm25": patchy(20), "humidity": patchy(60)})
    deliver(store, "a", {"pm25": patchy(21)}, channel="second")
    deliver(store, "b", {"no2 (ppb)": patchy(10), "no2 (ug/m3)": patchy(19)}, channel="gas")
    compact(store)
    return store


def packed_days(store):
    return sorted({day - START // 24 for (day,) in store.sql.execute("SELECT day FROM day_series")})


def values(store, period=THREE_DAYS, **wanted):
    cube = query(store, period, **wanted).in_use
    return {
        (quantity, site): cube.series(quantity)[:, column]
        for quantity in cube.quantities
        for column, site in enumerate(cube.sites.ids)
    }


@pytest.mark.parametrize("seed", range(6))
def test_any_part_is_that_part_of_the_whole_whether_packed_or_not(town, seed):
    chance, whole = np.random.default_rng(seed), values(town)
    first, last = np.sort(chance.integers(0, 72, 2)).tolist()
    quantities = chance.permutation(["pm25", "no2", "humidity"])[: 1 + seed % 3].tolist()
    series.pack(town, range(START // 24 + seed % 2, START // 24 + 3))
    for sites in (None, ["a", "b"]):
        part = values(town, Period.of_hours(START + first, START + last), sites=sites, quantities=quantities)
        assert list(dict.fromkeys(quantity for quantity, _ in part)) == quantities
        np.testing.assert_equal(part, {key: whole[key][first : last + 1] for key in part})


def test_a_calibration_gets_its_inputs_though_they_were_not_asked_for(town):
    humid = GainOffset("pm25", signal="humidity")
    overlays.add_calibration(town, "c", "pm25", humid.to_json(), "", start_ms=0, fitted_ms=None, now_ms=0)
    found = values(town, quantities=["pm25"])
    assert {quantity for quantity, _ in found} == {"pm25"}
    np.testing.assert_equal(found["pm25", "c"], values(town, quantities=["humidity"])["humidity", "c"])


def test_it_writes_nothing(town):
    deliver(town, "a", {"pm25": [5]}, start=START + 72)
    before = list(town.sql.iterdump())
    query(town, Period.of_hours(START, START + 80))
    assert list(town.sql.iterdump()) == before


def test_a_late_reading_reaches_a_packed_day(town):
    series.pack(town, ALWAYS.days)
    deliver(town, "c", {"o3 (ug/m3)": [7]}, start=START + 30, channel="late")
    compact(town)
    assert packed_days(town) == [0, 2]
    assert values(town)["o3", "c"][30] == 7


def test_no_copy_outlives_its_readings(town):
    series.pack(town, ALWAYS.days)
    retention.delete_before(town, START // 24 + 1)
    assert packed_days(town) == [1, 2]
    removal.remove(town, "c")
    assert packed_days(town) == []
    assert [node.name for node in network.nodes(town)] == ["a", "b"]


@pytest.mark.parametrize("damage", ["means = zeroblob(length(means))", "keys = 7", "label = '[\"o3\"]'"])
def test_a_damaged_copy_is_passed_over(town, damage):
    whole = values(town)
    series.pack(town, ALWAYS.days)
    with town.writing() as sql:
        sql.execute(f"UPDATE day_series SET {damage} WHERE id = 2")
    np.testing.assert_equal(values(town), whole)


@pytest.mark.parametrize("period", [ALWAYS, Period(5, -5_000_000)])
def test_an_open_or_backward_period_is_refused(town, period):
    with pytest.raises(InputError, match="must end after it starts"):
        query(town, period)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_a_period_read_in_pieces_is_the_period_read_whole(town, monkeypatch):
    for name in ("late", "b twin"):
        enrol(town, name)
    deliver(town, "late", {"pm25": [9] * 20}, start=START + 50)
    deliver(town, "b twin", {"pm25": [30] * 72})
    deliver(town, "b twin", {"pm25": [32] * 24}, channel="second")
    compact(town)
    there = network.deployments(town)[-1]
    first = network.channel_ids(town, there.node_id)["json"]
    marks = [(0, ["spike"] + [""] * 22 + ["twin"]), (1, ["twin"] * 2 + [""] * 22)]
    found = [flags.DayFlags(START // 24 + day, there.id, first, "pm25", kinds) for day, kinds in marks]
    flags.replace(town, START // 24, START // 24 + 2, found)
    flags.mark_examined(town, flags.unexamined(town), START + 71)
    series.pack(town, ALWAYS.days)
    whole = query(town, THREE_DAYS, None, ["pm25", "no2"]).in_use
    monkeypatch.setattr(querying, "PIECE_VALUES", 1)
    pieces = values_in_use(town, THREE_DAYS, None, ["pm25", "no2"])
    assert pieces.sites.ids == whole.sites.ids == ["a", "b", "b twin", "c", "late"]
    np.testing.assert_equal(pieces.values, whole.values)
    # The failed twin stays left out on the day on which the other is silent.
    np.testing.assert_equal(pieces.values[[0, 1, 23, 24, 25, 26], 0, 2], [np.nan, 31, 32, np.nan, np.nan, 30])


def test_deleting_old_days_makes_results_stale_once(town):
    before = town.revision
    retention.delete_before(town, START // 24 + 1)
    assert (after := town.revision) > before
    retention.delete_before(town, START // 24 + 1)
    assert town.revision == after
